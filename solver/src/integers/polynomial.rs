//! Polynomials over the integers, with no limit on the size of coefficients.

use std::ops::{Add, Mul, Neg, Sub};

use dashu_int::IBig;
use dashu_int::ops::Gcd;
use smallvec::SmallVec;

/// An integer unknown. One that is defined in terms of others has a greater number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(pub u32);

/// A product of symbols, sorted.
pub type PowerProduct = SmallVec<Symbol, 4>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polynomial {
    /// Sorted by monomial, which are distinct and not empty. No coefficient is 0.
    terms: Vec<(PowerProduct, IBig)>,
    pub constant: IBig,
}

impl<T: Into<IBig>> From<T> for Polynomial {
    fn from(constant: T) -> Self {
        Polynomial { terms: Vec::new(), constant: constant.into() }
    }
}

impl Polynomial {
    pub fn symbol(symbol: Symbol) -> Self {
        Polynomial { terms: vec![(SmallVec::from([symbol]), IBig::ONE)], constant: IBig::ZERO }
    }

    pub fn terms(&self) -> &[(PowerProduct, IBig)] {
        &self.terms
    }

    pub fn as_const(&self) -> Option<&IBig> {
        self.terms.is_empty().then_some(&self.constant)
    }

    pub fn degree(&self) -> usize {
        self.terms.iter().map(|(monomial, _)| monomial.len()).max().unwrap_or(0)
    }

    /// Each symbol that is a monomial by itself, latest first, with its coefficient.
    pub fn linear_terms(&self) -> impl Iterator<Item = (Symbol, &IBig)> {
        let linear = self.terms.iter().rev().filter(|(monomial, _)| monomial.len() == 1);
        linear.map(|(monomial, coefficient)| (monomial[0], coefficient))
    }

    /// With `f` applied to each coefficient, and to the constant.
    pub fn map(&self, f: impl Fn(&IBig) -> IBig) -> Self {
        let terms = self.terms.iter().map(|(monomial, old)| (monomial.clone(), f(old)));
        Polynomial {
            terms: terms.filter(|(_, new)| !new.is_zero()).collect(),
            constant: f(&self.constant),
        }
    }

    /// `(scale, core)` such that this is `scale * core + constant`, and `core` has no
    /// constant, no common factor, and a positive first coefficient. It must not be constant.
    pub fn primitive(&self) -> (IBig, Polynomial) {
        let common = |so_far: IBig, (_, next): &(PowerProduct, IBig)| IBig::from(so_far.gcd(next));
        let scale = self.terms.iter().fold(IBig::ZERO, common) * self.terms[0].1.signum();
        let core =
            Polynomial { constant: IBig::ZERO, ..self.map(|coefficient| coefficient / &scale) };
        (scale, core)
    }

    fn collect(mut terms: Vec<(PowerProduct, IBig)>, constant: IBig) -> Self {
        terms.sort_by(|a, b| a.0.cmp(&b.0));
        terms.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            if same {
                kept.1 += &next.1;
            }
            same
        });
        terms.retain(|(_, coefficient)| !coefficient.is_zero());
        Polynomial { terms, constant }
    }
}

impl Add<&Polynomial> for Polynomial {
    type Output = Polynomial;

    fn add(mut self, other: &Polynomial) -> Polynomial {
        self.terms.extend_from_slice(&other.terms);
        Polynomial::collect(self.terms, self.constant + &other.constant)
    }
}

impl Sub<&Polynomial> for Polynomial {
    type Output = Polynomial;

    fn sub(mut self, other: &Polynomial) -> Polynomial {
        self.terms.extend(other.terms.iter().map(|(monomial, value)| (monomial.clone(), -value)));
        Polynomial::collect(self.terms, self.constant - &other.constant)
    }
}

impl Neg for &Polynomial {
    type Output = Polynomial;

    fn neg(self) -> Polynomial {
        self.map(|coefficient| -coefficient)
    }
}

impl Mul<&IBig> for &Polynomial {
    type Output = Polynomial;

    fn mul(self, scale: &IBig) -> Polynomial {
        self.map(|coefficient| coefficient * scale)
    }
}

impl Mul for &Polynomial {
    type Output = Polynomial;

    fn mul(self, other: &Polynomial) -> Polynomial {
        let mut terms = [(self * &other.constant).terms, (other * &self.constant).terms].concat();
        for (a, x) in &self.terms {
            for (b, y) in &other.terms {
                let mut monomial: PowerProduct = a.iter().chain(b).copied().collect();
                monomial.sort_unstable();
                terms.push((monomial, x * y));
            }
        }
        Polynomial::collect(terms, &self.constant * &other.constant)
    }
}
