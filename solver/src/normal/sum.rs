//! The normal form of sums, products and left shifts: a polynomial modulo a power of two.
//!
//! A factor stands for the unsigned value of its term. Arithmetic here is modulo 2^64, and
//! whoever holds a sum knows how many of its low bits mean anything.

use smallvec::SmallVec;
use synth_term::{TermId, Width, mask};

/// `coefficient` times the product of `factors`.
#[derive(Debug, PartialEq, Eq)]
pub struct Monomial {
    /// Sorted. Empty for the constant.
    pub factors: SmallVec<TermId, 4>,
    pub coefficient: u64,
}

/// Monomials sorted by their factors, which are distinct. No coefficient is 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sum(SmallVec<Monomial, 3>);

impl Monomial {
    pub fn with(&self, coefficient: u64) -> Monomial {
        Monomial { factors: SmallVec::from(&self.factors[..]), coefficient }
    }
}

impl Clone for Monomial {
    fn clone(&self) -> Self {
        self.with(self.coefficient)
    }
}

impl FromIterator<Monomial> for Sum {
    fn from_iter<I: IntoIterator<Item = Monomial>>(monomials: I) -> Sum {
        let mut all = SmallVec::<Monomial, 3>::new();
        for monomial in monomials {
            if monomial.coefficient != 0 {
                all.push(monomial);
            }
        }
        if !all.is_sorted_by(|a, b| a.factors < b.factors) {
            all.sort_by(|a, b| a.factors.cmp(&b.factors));
            all.dedup_by(|next, kept| {
                let same = next.factors == kept.factors;
                if same {
                    kept.coefficient = kept.coefficient.wrapping_add(next.coefficient);
                }
                same
            });
            all.retain(|monomial| monomial.coefficient != 0);
        }
        Sum(all)
    }
}

impl Sum {
    pub fn constant(value: u64) -> Sum {
        let mut constant = Sum::default();
        constant.push(&Monomial { factors: SmallVec::new(), coefficient: value }, value);
        constant
    }

    pub fn factor(factor: TermId) -> Sum {
        Sum(SmallVec::from([Monomial { factors: SmallVec::from([factor]), coefficient: 1 }]))
    }

    pub fn monomials(&self) -> &[Monomial] {
        &self.0
    }

    /// The monomials that are not constant.
    pub fn varying(&self) -> &[Monomial] {
        &self.0[usize::from(self.constant_part() != 0)..]
    }

    pub fn constant_part(&self) -> u64 {
        self.0.first().filter(|first| first.factors.is_empty()).map_or(0, |first| first.coefficient)
    }

    pub fn degree(&self) -> usize {
        self.0.iter().map(|monomial| monomial.factors.len()).max().unwrap_or(0)
    }

    /// How many low bits are constant, because every varying coefficient is that even.
    pub fn constant_bits(&self) -> Width {
        self.varying().iter().fold(0, |all, monomial| all | monomial.coefficient).trailing_zeros()
    }

    /// Whether the first odd coefficient is negative, at `width` bits. Of a sum and its
    /// negation, this picks out one.
    pub fn leads_negative(&self, width: Width) -> bool {
        let first_odd = self.varying().iter().find(|monomial| monomial.coefficient & 1 == 1);
        first_odd.is_some_and(|monomial| monomial.coefficient >> (width - 1) & 1 == 1)
    }

    /// `self + scale * other`.
    pub fn add(&self, other: &Sum, scale: u64) -> Sum {
        let mut total = Sum::default();
        let mut ours = self.0.iter().peekable();
        for theirs in &other.0 {
            while let Some(earlier) = ours.next_if(|ours| ours.factors < theirs.factors) {
                total.0.push(earlier.clone());
            }
            let same = ours.next_if(|ours| ours.factors == theirs.factors);
            let added = theirs.coefficient.wrapping_mul(scale);
            total.push(theirs, added.wrapping_add(same.map_or(0, |same| same.coefficient)));
        }
        ours.for_each(|later| total.0.push(later.clone()));
        total
    }

    pub fn subtract(&self, other: &Sum) -> Sum {
        self.add(other, u64::MAX)
    }

    pub fn multiply(&self, other: &Sum) -> Sum {
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)));
        let product = |(a, b): (&Monomial, &Monomial)| {
            let mut product = a.with(a.coefficient.wrapping_mul(b.coefficient));
            product.factors.extend(&b.factors);
            product.factors.sort_unstable();
            product
        };
        pairs.map(product).collect()
    }

    pub fn scale(&self, by: u64) -> Sum {
        self.map(|coefficient| coefficient.wrapping_mul(by))
    }

    /// Every bit inverted.
    pub fn complement(&self) -> Sum {
        Sum::constant(u64::MAX).subtract(self)
    }

    /// Modulo 2^`width`.
    pub fn reduce(&self, width: Width) -> Sum {
        self.map(|coefficient| coefficient & mask(width))
    }

    /// With `f` applied to each coefficient.
    pub fn map(&self, f: impl Fn(u64) -> u64) -> Sum {
        let mut mapped = Sum::default();
        self.0.iter().for_each(|monomial| mapped.push(monomial, f(monomial.coefficient)));
        mapped
    }

    /// Appends the factors of `like`, which must come last.
    fn push(&mut self, like: &Monomial, coefficient: u64) {
        if coefficient != 0 {
            self.0.push(like.with(coefficient));
        }
    }
}
