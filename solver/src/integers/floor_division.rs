//! Floor division of polynomials, brought to a normal form with the help of interval bounds.
//!
//! A quotient that can only have two values is a case split. It takes one of them, and the caller
//! comes back for the other: see [`FloorDivision::into_next_path`].
//!
//! ```text
//! for x in 0..256:  floor(171 * x / 512)  becomes  floor(x / 3)
//! ```

use dashu_int::IBig;
use dashu_int::ops::{Abs, DivEuclid, Gcd};
use rustc_hash::FxHashMap;

use super::polynomial::{Polynomial, Symbol};
use crate::config::CONFIG;

/// The least and the greatest value.
pub type Bounds = (IBig, IBig);

/// `numerator / divisor`, rounded down. The divisor is positive.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Floor {
    numerator: Polynomial,
    divisor: IBig,
}

struct SymbolInfo {
    bounds: Bounds,
    /// For a quotient: its normal form, and the form in which it was first asked for.
    floor: Option<[Floor; 2]>,
}

#[derive(Default)]
pub struct FloorDivision {
    symbols: Vec<SymbolInfo>,
    quotients: FxHashMap<Floor, Symbol>,
    /// What choices and products so far imply, by primitive polynomial.
    assumed: FxHashMap<Polynomial, Bounds>,
    /// Whether each two-way choice goes to the higher value.
    path: Vec<bool>,
    chosen: usize,
    /// How many monomials have been bounded, as a measure of work.
    pub steps: usize,
}

impl FloorDivision {
    /// A fresh start that makes the next combination of choices, if any is left.
    pub fn into_next_path(mut self) -> Option<FloorDivision> {
        self.path.truncate(self.path.iter().rposition(|&higher| !higher)?);
        self.path.push(true);
        Some(FloorDivision { path: self.path, ..FloorDivision::default() })
    }

    /// A new unknown from 0 to `max`.
    pub fn unknown(&mut self, max: u64) -> Polynomial {
        match max {
            0 => 0.into(),
            1 => u8::from(self.choose()).into(),
            _ => Polynomial::symbol(
                self.add(SymbolInfo { bounds: (IBig::ZERO, max.into()), floor: None }),
            ),
        }
    }

    /// `numerator / divisor`, rounded down. The divisor is positive.
    pub fn floor(&mut self, numerator: &Polynomial, divisor: &IBig) -> Polynomial {
        if divisor.is_one() {
            return numerator.clone();
        }
        let asked = Floor { numerator: numerator.clone(), divisor: divisor.clone() };
        let (low, high) = self.bounds(numerator);
        let bounds = (low.div_euclid(divisor), high.div_euclid(divisor));
        if let Some(value) = self.settle(&asked, &bounds) {
            return value.into();
        }
        let mut floor = asked.clone();
        while let Some(simpler) = self.flatten(&floor).or_else(|| self.undo_reciprocal(&floor)) {
            floor = simpler;
        }
        // From here on, what was asked for is `whole + sign * floor`.
        let mut whole = floor.take_whole();
        while let Some(coarser) = self.drop_fine_terms(&floor) {
            floor = coarser;
            whole = whole + &floor.take_whole();
        }
        let is_negative =
            floor.numerator.terms().first().is_some_and(|(_, first)| *first < IBig::ZERO);
        let sign = if is_negative { IBig::NEG_ONE } else { IBig::ONE };
        if is_negative {
            floor = floor.negated();
            whole = whole - &floor.take_whole();
        }
        let (low, high) = self.bounds(&floor.numerator);
        let bounds = (low.div_euclid(&floor.divisor), high.div_euclid(&floor.divisor));
        let quotient = if let Some(&symbol) = self.quotients.get(&floor) {
            Polynomial::symbol(symbol)
        } else if let Some(value) = self.settle(&floor, &bounds) {
            value.into()
        } else {
            let rest = Floor { numerator: asked.numerator - &(&whole * divisor), ..asked };
            let original = if is_negative { rest.negated() } else { rest };
            let symbol = self.add(SymbolInfo { bounds, floor: Some([floor.clone(), original]) });
            self.quotients.insert(floor, symbol);
            Polynomial::symbol(symbol)
        };
        whole + &(&quotient * &sign)
    }

    /// `a * b`, unless that is too large. Its bounds are noted, since multiplying out loses them.
    pub fn product(&mut self, a: &Polynomial, b: &Polynomial) -> Option<Polynomial> {
        if a.terms().len() * b.terms().len() > CONFIG.integer_monomials
            || a.degree() + b.degree() > CONFIG.degree
        {
            return None;
        }
        let product = a * b;
        if a.as_const().is_none() && b.as_const().is_none() {
            let bounds = times(&self.bounds(a), &self.bounds(b));
            self.confine(&product, bounds);
        }
        Some(product)
    }

    /// Bounds on a polynomial. A quotient is within 1 of the exact ratio, and putting that in
    /// its place lets what they have in common cancel, as in `x - 8 * (x / 8)`.
    pub fn bounds(&mut self, polynomial: &Polynomial) -> Bounds {
        let (mut low, mut high) = self.interval(polynomial);
        // Throughout, `scale * polynomial` is `rest` plus something within `slack`.
        let (mut rest, mut scale, mut slack) = (polynomial.clone(), IBig::ONE, Bounds::default());
        while low < high {
            let Some((symbol, weight, [floor, _])) = self.quotients_in(&rest).next() else { break };
            let others = rest.clone() - &(&Polynomial::symbol(symbol) * weight);
            let lost = scaled(&(IBig::ZERO, &floor.divisor - 1), &-weight);
            slack = (slack.0 * &floor.divisor + lost.0, slack.1 * &floor.divisor + lost.1);
            scale *= &floor.divisor;
            rest = &others * &floor.divisor + &(&floor.numerator * weight);
            let (least, greatest) = self.interval(&rest);
            low = low.max(ceiling(least + &slack.0, &scale));
            high = high.min((greatest + &slack.1).div_euclid(&scale));
        }
        (low, high)
    }

    /// Bounds from those of each symbol alone, and from the choices made.
    fn interval(&mut self, polynomial: &Polynomial) -> Bounds {
        self.steps += 1 + polynomial.terms().len();
        let constant = &polynomial.constant;
        let (mut low, mut high) = (constant.clone(), constant.clone());
        for (monomial, coefficient) in polynomial.terms() {
            let factors = monomial.iter().map(|symbol| &self.symbols[symbol.0 as usize].bounds);
            let start = (coefficient.clone(), coefficient.clone());
            let (least, greatest) = factors.fold(start, |so_far, next| times(&so_far, next));
            (low, high) = (low + least, high + greatest);
        }
        if !self.assumed.is_empty() && polynomial.as_const().is_none() {
            let (scale, core) = polynomial.primitive();
            if let Some((least, greatest)) =
                self.assumed.get(&core).map(|bounds| scaled(bounds, &scale))
            {
                (low, high) = (low.max(least + constant), high.min(greatest + constant));
            }
        }
        (low, high)
    }

    /// The value of a quotient within `bounds`, if there is one, or a choice of two.
    fn settle(&mut self, floor: &Floor, (low, high): &Bounds) -> Option<IBig> {
        if high - low > IBig::ONE {
            return None;
        } else if high <= low {
            return Some(low.clone());
        }
        let value = low + u8::from(self.choose());
        let first = &value * &floor.divisor;
        self.confine(&floor.numerator, (first.clone(), first + &floor.divisor - 1));
        Some(value)
    }

    /// Notes that a polynomial, which is not constant, lies within bounds.
    fn confine(&mut self, polynomial: &Polynomial, (low, high): Bounds) {
        let ((scale, core), constant) = (polynomial.primitive(), &polynomial.constant);
        let (least, greatest) = scaled(&(low - constant, high - constant), &scale.signum());
        let (size, known) = (scale.abs(), self.bounds(&core));
        let narrowed =
            (known.0.max(ceiling(least, &size)), known.1.min(greatest.div_euclid(&size)));
        if let [(monomial, _)] = core.terms()
            && let [symbol] = monomial[..]
        {
            self.symbols[symbol.0 as usize].bounds = narrowed;
        } else {
            self.assumed.insert(core, narrowed);
        }
    }

    /// `(a + b / c) / d` is `(a * c + b) / (c * d)`.
    fn flatten(&self, outer: &Floor) -> Option<Floor> {
        let mut quotients = self.quotients_in(&outer.numerator);
        let (symbol, weight, [_, inner]) =
            quotients.find(|(_, weight, _)| (*weight).abs().is_one())?;
        let others = outer.numerator.clone() - &(&Polynomial::symbol(symbol) * weight);
        let inner = if weight.is_one() { inner.clone() } else { inner.negated() };
        let numerator = &others * &inner.divisor + &inner.numerator;
        Some(Floor { numerator, divisor: &outer.divisor * inner.divisor })
    }

    /// `(m * y + c) / D` is `(y + b) / d` if both step up at the same values of `y`. Where the
    /// first steps is a rounded linear function, so it is enough to compare the ends.
    fn undo_reciprocal(&mut self, floor: &Floor) -> Option<Floor> {
        floor.numerator.terms().first()?;
        let (scale, core) = floor.numerator.primitive();
        let (y, m) = (&core * &scale.signum(), scale.abs());
        let (c, big) = (&floor.numerator.constant, &floor.divisor);
        let d: IBig = (big * 2 + &m) / (&m * 2);
        if m.is_one() || d.is_zero() {
            return None;
        }
        let (low, high) = self.bounds(&y);
        let [first, last] = [&low, &high].map(|y| (&m * y + c).div_euclid(big));
        let offset = |quotient: &IBig| quotient * &d - ceiling(quotient * big - c, &m);
        let b = offset(&last);
        let agrees = offset(&(&first + 1)) == b
            && (low + &b).div_euclid(&d) == first
            && (high + &b).div_euclid(&d) == last;
        agrees.then(|| Floor { numerator: y + &b.into(), divisor: d })
    }

    /// `(g * a + b) / (g * d)` is `(a + b / g) / d`, which is simpler if `b / g` is constant.
    fn drop_fine_terms(&mut self, floor: &Floor) -> Option<Floor> {
        let coefficients = floor.numerator.terms().iter().map(|(_, coefficient)| coefficient);
        let mut units: Vec<IBig> = coefficients.map(|c| c.gcd(&floor.divisor).into()).collect();
        units.sort_unstable();
        units.dedup();
        units.into_iter().rev().filter(|unit| !unit.is_one()).find_map(|unit| {
            let coarse =
                floor.numerator.map(|c| if (c % &unit).is_zero() { c / &unit } else { IBig::ZERO });
            let (low, high) = self.bounds(&(floor.numerator.clone() - &(&coarse * &unit)));
            let carry = low.div_euclid(&unit);
            let is_constant = carry == high.div_euclid(&unit);
            is_constant.then(|| Floor {
                numerator: coarse + &carry.into(),
                divisor: &floor.divisor / unit,
            })
        })
    }

    /// The quotients that are monomials of `polynomial`, latest first, with their coefficients.
    fn quotients_in<'a>(
        &'a self,
        polynomial: &'a Polynomial,
    ) -> impl Iterator<Item = (Symbol, &'a IBig, &'a [Floor; 2])> {
        polynomial.linear_terms().filter_map(|(symbol, weight)| {
            Some((symbol, weight, self.symbols[symbol.0 as usize].floor.as_ref()?))
        })
    }

    fn choose(&mut self) -> bool {
        if self.chosen == self.path.len() {
            self.path.push(false);
        }
        self.chosen += 1;
        self.path[self.chosen - 1]
    }

    fn add(&mut self, info: SymbolInfo) -> Symbol {
        self.symbols.push(info);
        Symbol(self.symbols.len() as u32 - 1)
    }
}

impl Floor {
    /// The quotient whose value is minus this one's.
    fn negated(&self) -> Floor {
        let numerator = Polynomial::from(&self.divisor - 1) - &self.numerator;
        Floor { numerator, divisor: self.divisor.clone() }
    }

    /// Takes out the nearest multiple of the divisor from each coefficient, and returns the
    /// part of the quotient that they make.
    fn take_whole(&mut self) -> Polynomial {
        let (divisor, half): (_, IBig) = (&self.divisor, (&self.divisor - 1) / 2);
        let mut whole = self.numerator.map(|coefficient| (coefficient + &half).div_euclid(divisor));
        whole.constant = (&self.numerator.constant).div_euclid(divisor);
        self.numerator = std::mem::take(&mut self.numerator) - &(&whole * divisor);
        whole
    }
}

fn scaled((low, high): &Bounds, by: &IBig) -> Bounds {
    if *by < IBig::ZERO { (high * by, low * by) } else { (low * by, high * by) }
}

fn times(a: &Bounds, b: &Bounds) -> Bounds {
    let (by_low, by_high) = (scaled(a, &b.0), scaled(a, &b.1));
    (by_low.0.min(by_high.0), by_low.1.max(by_high.1))
}

fn ceiling(numerator: IBig, divisor: &IBig) -> IBig {
    -(-numerator).div_euclid(divisor)
}
