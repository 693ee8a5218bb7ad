//! Proves equalities by reading words as integers: polynomials, with quotients rounded down.
//!
//! Shifts, masks, high halves of products and divisions by constants are all such quotients.
//! In their normal form a multiplication by a reciprocal is the division that it stands for,
//! and a product assembled from halves is the whole product. SAT can do neither.

mod floor_division;
mod polynomial;

use dashu_int::IBig;
use floor_division::FloorDivision;
use polynomial::Polynomial;
use rustc_hash::FxHashMap;
use synth_term::budget::{Limit, Meter, Ticks};
use synth_term::{
    BinaryOp, CompareOp, KnownBits, Question, Term, TermId, Terms, UnaryOp, Width, mask, to_signed,
};

use crate::attempt::{Attempt, Decision};
use crate::config::CONFIG;
use crate::normal::normalise;

/// Proves a normal question that multiplies or divides, or says nothing.
pub fn prove(question: &Question, meter: &Meter) -> Attempt {
    use BinaryOp::*;
    let terms = &question.terms;
    let used = terms.reachable(question.pairs.iter().flat_map(|&(a, b)| [a, b]));
    let operators = || terms.ids().filter(|id| used[id.index()]).map(|id| terms[id]);
    let is_hard = |term| {
        matches!(term, Term::Binary(Mul | UMulHigh | SMulHigh | UDiv | URem | SDiv | SRem, ..))
    };
    if !operators().any(is_hard) || question.pairs.iter().any(|&(a, _)| terms[a].is_memory()) {
        return Ok(None);
    }
    let dividends = operators().filter_map(|term| match term {
        Term::Binary(UDiv | URem | SDiv | SRem, dividend, _) => Some(dividend),
        _ => None,
    });
    let renamed = name_last_sum(question, dividends, meter)?;
    for question in renamed.iter().chain([question]) {
        let used = question.terms.reachable(question.pairs.iter().flat_map(|&(a, b)| [a, b]));
        let (cuts, whole) = (cuts(&question.terms, &used), vec![0; used.len()]);
        // Pieces are needed to bound a product, and can hide a dividend.
        if holds_on_every_path(question, &used, &cuts, meter)?
            || holds_on_every_path(question, &used, &whole, meter)?
        {
            return Ok(Some(Decision::Equal));
        }
    }
    Ok(None)
}

/// The question with a new variable for the last sum under `dividends`. The normaliser solves
/// for one of the old variables, so copies of the sum that were merged into others go too.
fn name_last_sum(
    question: &Question,
    dividends: impl Iterator<Item = TermId>,
    meter: &Meter,
) -> Result<Option<Question>, Limit> {
    let terms = &question.terms;
    let under = terms.reachable(dividends);
    let is_sum = |id: &TermId| {
        matches!(terms[*id], Term::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, ..))
    };
    let Some(sum) = terms.ids().rev().filter(|id| under[id.index()]).find(is_sum) else {
        return Ok(None);
    };
    let mut renamed = question.clone();
    let name = renamed.terms.var(terms.width(sum));
    renamed.assumptions = vec![renamed.terms.compare(CompareOp::Eq, sum, name)];
    normalise(&renamed, meter).map(Some)
}

fn holds_on_every_path(
    question: &Question,
    used: &[bool],
    cuts: &[u64],
    meter: &Meter,
) -> Result<bool, Limit> {
    let (terms, known) = (&question.terms, question.terms.known_bits());
    let mut next = Some(FloorDivision::default());
    while let Some(division) = next {
        let values = Vec::with_capacity(used.len());
        let mut reader =
            Reader { terms, known: &known, cuts, division, values, opaque: <_>::default() };
        for id in terms.ids() {
            let value = if used[id.index()] { reader.value(id) } else { Polynomial::default() };
            meter.charge(
                (std::mem::take(&mut reader.division.steps) + value.terms().len()) as Ticks
                    * CONFIG.ticks_per_integer_step
                    + 10,
            )?;
            reader.values.push(value);
        }
        for &(a, b) in &question.pairs {
            let difference = reader.values[a.index()].clone() - &reader.values[b.index()];
            let possible = known[a.index()].possible | known[b.index()].possible;
            let difference = reader.low_bits(&difference, u64::BITS - possible.leading_zeros());
            if reader.division.bounds(&difference).1 > IBig::ZERO {
                return Ok(false);
            }
        }
        next = reader.division.into_next_path();
    }
    Ok(true)
}

/// For each term, the bits at which some mask or shift divides it. An unknown is split there,
/// so that each piece has bounds of its own, even inside a product.
fn cuts(terms: &Terms, used: &[bool]) -> Vec<u64> {
    let mut cuts = vec![0u64; used.len()];
    for id in terms.ids().rev().filter(|id| used[id.index()]) {
        let above = cuts[id.index()];
        let (operand, inherited) = match terms[id] {
            Term::Binary(op, a, b) => match (op, terms.as_const(b)) {
                (BinaryOp::And, Some(kept)) => (a, above | (kept ^ kept << 1)),
                (BinaryOp::LShr, Some(count @ ..64)) => (a, (above | 1) << count),
                _ => continue,
            },
            Term::Extract(a, low) => (a, (above | 1 | 1u64.unbounded_shl(terms.width(id))) << low),
            Term::ZeroExtend(a) => (a, above),
            _ => continue,
        };
        cuts[operand.index()] |= inherited;
    }
    cuts
}

/// Gives each term a polynomial that equals it modulo 2 to its width.
struct Reader<'a> {
    terms: &'a Terms,
    known: &'a [KnownBits],
    cuts: &'a [u64],
    division: FloorDivision,
    values: Vec<Polynomial>,
    /// The unknowns for operators that have no polynomial.
    opaque: FxHashMap<Term, Polynomial>,
}

impl Reader<'_> {
    fn value(&mut self, id: TermId) -> Polynomial {
        let (terms, width) = (self.terms, self.terms.width(id));
        let value = match terms[id] {
            Term::Const(value) => Some(to_signed(value, width).into()),
            Term::Unary(UnaryOp::Not, a) => Some(Polynomial::from(-1) - &self.values[a.index()]),
            Term::Unary(UnaryOp::Neg, a) => Some(-&self.values[a.index()]),
            Term::Binary(op, a, b) => self.binary(op, a, b),
            Term::Compare(op, a, b) => {
                let (a, b) = match op {
                    CompareOp::Eq => {
                        let difference = self.values[a.index()].clone() - &self.values[b.index()];
                        (self.low_bits(&difference, terms.width(a)), 1.into())
                    }
                    CompareOp::ULt => (self.unsigned(a), self.unsigned(b)),
                    CompareOp::SLt => (self.signed(a), self.signed(b)),
                };
                Some(-&self.division.floor(&(a - &b), &power(64)))
            }
            Term::Extract(a, low) => Some(self.field(a, low, low + width)),
            Term::ZeroExtend(a) => Some(self.unsigned(a)),
            Term::SignExtend(a) => Some(self.signed(a)),
            Term::Memory(..) | Term::Store(..) => Some(0.into()),
            Term::Unary(UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcount, _) => None,
            // Normal terms have no `Ite` or `Concat`.
            Term::Var(_) | Term::Load(..) | Term::Ite(..) | Term::Concat(..) => None,
        };
        let is_small = |value: &Polynomial| value.terms().len() <= CONFIG.integer_monomials;
        value.filter(is_small).unwrap_or_else(|| self.pieces(id))
    }

    fn binary(&mut self, op: BinaryOp, a: TermId, b: TermId) -> Option<Polynomial> {
        use BinaryOp::*;
        let width = self.terms.width(a);
        let (x, y) = (self.values[a.index()].clone(), self.values[b.index()].clone());
        let constant = self.constant(b);
        let count = constant.map(|count| count.min(width.into()) as Width);
        Some(match op {
            Add => x + &y,
            Sub => x - &y,
            Mul => self.division.product(&x, &y)?,
            And => self.and(a, b),
            Or => x + &y - &self.and(a, b),
            Xor => x + &y - &(&self.and(a, b) * &power(1)),
            Shl => &x * &power(count?),
            LShr => self.field(a, count?, width),
            AShr => {
                let (count, x) = (count?, self.signed(a));
                self.division.floor(&x, &power(count))
            }
            UMulHigh | SMulHigh => {
                let [x, y] = [a, b]
                    .map(|id| if op == SMulHigh { self.signed(id) } else { self.unsigned(id) });
                let product = self.division.product(&x, &y)?;
                self.division.floor(&product, &power(width))
            }
            UDiv => {
                let (divisor, x) = (constant.filter(|&divisor| divisor != 0)?, self.unsigned(a));
                self.division.floor(&x, &divisor.into())
            }
            SDiv => {
                let divisor = to_signed(constant.filter(|&divisor| divisor != 0)?, width);
                let x = self.signed(a);
                let is_negative = !self.division.floor(&x, &power(width)).as_const()?.is_zero();
                let sign = IBig::from(if is_negative { -1 } else { 1 });
                let magnitude = self.division.floor(&(&x * &sign), &divisor.unsigned_abs().into());
                &magnitude * &(sign * divisor.signum())
            }
            URem | SRem => {
                let quotient = self.binary(if op == URem { UDiv } else { SDiv }, a, b)?;
                x - &self.division.product(&quotient, &y)?
            }
        })
    }

    fn and(&mut self, a: TermId, b: TermId) -> Polynomial {
        let possible = self.known[a.index()].possible & self.known[b.index()].possible;
        let (word, mut kept) = match (self.constant(a), self.constant(b)) {
            _ if possible == 0 => return 0.into(),
            (_, Some(kept)) => (a, kept),
            (Some(kept), _) => (b, kept),
            (None, None) => {
                let key = Term::Binary(BinaryOp::And, a.min(b), a.max(b));
                return self
                    .opaque
                    .entry(key)
                    .or_insert_with(|| self.division.unknown(possible))
                    .clone();
            }
        };
        let mut total = Polynomial::default();
        while kept != 0 {
            let low = kept.trailing_zeros();
            let high = low + (kept >> low).trailing_ones();
            total = total + &(&self.field(word, low, high) * &power(low));
            kept &= !mask(high);
        }
        total
    }

    /// A new unknown for a term, as the sum of its pieces.
    fn pieces(&mut self, id: TermId) -> Polynomial {
        let (mut total, mut high) = (Polynomial::default(), self.terms.width(id));
        while high > 0 {
            let low = (self.cuts[id.index()] & mask(high) | 1).ilog2();
            let piece =
                self.division.unknown((self.known[id.index()].possible & mask(high)) >> low);
            total = total + &(&piece * &power(low));
            high = low;
        }
        total
    }

    /// The value of a term that is constant on this path.
    fn constant(&self, id: TermId) -> Option<u64> {
        let value = self.values[id.index()].as_const()? & IBig::from(mask(self.terms.width(id)));
        value.try_into().ok()
    }

    fn unsigned(&mut self, id: TermId) -> Polynomial {
        self.field(id, 0, self.terms.width(id))
    }

    fn signed(&mut self, id: TermId) -> Polynomial {
        let width = self.terms.width(id);
        let half = Polynomial::from(power(width - 1));
        self.low_bits(&(self.values[id.index()].clone() + &half), width) - &half
    }

    /// Exactly the bits `low..high` of a term.
    fn field(&mut self, id: TermId, low: Width, high: Width) -> Polynomial {
        let (value, wraps) = self.unwrap(&self.values[id.index()].clone(), high);
        // A sign bit is best chosen for the word as a whole, and a quotient is best
        // recognised without the wraps.
        if high - low == 1 && high == self.terms.width(id) {
            return self.division.floor(&(value - &(&wraps * &power(high))), &power(low));
        }
        self.division.floor(&value, &power(low)) - &(&wraps * &power(high - low))
    }

    /// Exactly `value` modulo 2^`width`.
    fn low_bits(&mut self, value: &Polynomial, width: Width) -> Polynomial {
        let (value, wraps) = self.unwrap(value, width);
        value - &(&wraps * &power(width))
    }

    /// The part of `value` that matters modulo 2^`width`, and how often that wraps around.
    fn unwrap(&mut self, value: &Polynomial, width: Width) -> (Polynomial, Polynomial) {
        let matters = |c: &IBig| c.trailing_zeros().is_some_and(|zeros| zeros < width as usize);
        let value = value.map(|c| if matters(c) { c.clone() } else { IBig::ZERO });
        let wraps = self.division.floor(&value, &power(width));
        (value, wraps)
    }
}

fn power(exponent: Width) -> IBig {
    IBig::ONE << exponent as usize
}
