//! What assumptions say about atoms.
//!
//! An assumption that a word `d` is 0 allows any atom `v` to be replaced by `v ^ d` or
//! `v - d`. The choice of `v` only matters for usefulness: the best is one that cancels.

use synth_term::{BinaryOp, Term, TermId, UnaryOp, Width, mask};

use super::anf::{Anf, BitSource, Tap};
use super::atoms::{AtomKind, Atoms};
use super::sum::{Monomial, Sum};
use crate::config::CONFIG;
use crate::modular::inverse;

/// That a product of factors equals a sum, in its low `width` bits.
pub struct ProductFact {
    factors: Vec<TermId>,
    value: Sum,
    width: Width,
}

impl ProductFact {
    /// What `monomial` is worth at `width` bits, if this fact says.
    fn apply(&self, monomial: &Monomial, width: Width) -> Option<Sum> {
        let mut rest = monomial.clone();
        for factor in &self.factors {
            rest.factors.remove(rest.factors.iter().position(|other| other == factor)?);
        }
        (width <= self.width).then(|| self.value.multiply(&Sum::from_iter([rest])))
    }
}

impl Atoms {
    /// `sum`, with what is known of products put in.
    pub fn with_known_products(&self, sum: Sum, width: Width) -> Sum {
        if self.products.is_empty() {
            return sum;
        }
        sum.monomials().iter().fold(Sum::default(), |total, monomial| {
            let known = self.products.iter().find_map(|fact| fact.apply(monomial, width));
            total.add(&known.unwrap_or_else(|| Sum::from_iter([monomial.clone()])), 1)
        })
    }

    /// From now on, forms need only be right when `bit` is 1.
    pub fn assume(&mut self, bit: &Anf) {
        for source in bit.sources() {
            let (if_clear, change) = bit.factor(source);
            let value = if if_clear.as_const() == Some(0) {
                1
            } else if if_clear == change {
                0
            } else {
                continue;
            };
            self.assume_zero(&Anf::source(source, 1).flip(value));
            match (self[source.atom].kind.clone(), value) {
                (AtomKind::ZeroTest(word), 1) => self.assume_zero(&word),
                (AtomKind::Below(words), _) => self.assume_order(&words, value == 1),
                _ => {}
            }
        }
    }

    /// Takes `word`, of `width` bits, to have `count` zeros at one end, and then a one.
    pub fn assume_zero_count(&mut self, op: UnaryOp, word: &Anf, width: Width, count: u64) {
        let shift = if op == UnaryOp::Ctz { BinaryOp::Shl } else { BinaryOp::LShr };
        let [from_one, beyond] =
            [count, count.saturating_add(1)].map(|by| shift.apply(mask(width), by, width));
        self.assume_zero(&word.keep(!beyond).flip(from_one ^ beyond));
    }

    /// Exactly one of `a < b`, `b < a` and `a == b` holds.
    fn assume_order(&mut self, [a, b]: &[Anf; 2], is_below: bool) {
        let is_above = self.is_below(b, a);
        if is_below {
            let is_equal = self.is_zero(&a.xor(b));
            self.assume_zero(&is_above);
            self.assume_zero(&is_equal);
        } else if is_above.as_const() == Some(0) {
            self.assume_zero(&a.xor(b));
        }
    }

    fn assume_zero(&mut self, word: &Anf) {
        // The latest source that is in no larger product is likeliest to cancel.
        let is_alone = |source: &BitSource| word.factor(*source).1.as_const().is_some();
        let rank = |source: &BitSource| {
            (is_alone(source), self.is_variable(source.atom), source.atom, source.bit_at(64))
        };
        let sliding = word.sources().into_iter().filter(|s| matches!(s.tap, Tap::Sliding(_)));
        let Some(source @ BitSource { tap: Tap::Sliding(offset), atom }) = sliding.max_by_key(rank)
        else {
            return;
        };
        // Putting `x & ~(x - 1)` for `x` would be right, and would only obscure it.
        let has_sums =
            word.sources().iter().any(|source| matches!(self[source.atom].kind, AtomKind::Sum(_)));
        let helps = is_alone(&source) || !has_sums;
        if self.solve_difference(word).is_none() && helps {
            let change =
                word.keep(word.uses(source)).slide(-i32::from(offset), self[atom].possible);
            self.replace(atom, Anf::atom(atom, self[atom].possible).xor(&change));
        }
    }

    /// If `word` is 0 when some sum is, solves that for the low bits of one of its unknowns.
    fn solve_difference(&mut self, word: &Anf) -> Option<()> {
        let (difference, width) = self.as_difference(word)?;
        let is_free = |factor: &TermId| {
            matches!(self[*factor].kind, AtomKind::Opaque)
                && mask(width) & !self[*factor].possible == 0
        };
        let odd = || difference.varying().iter().filter(|monomial| monomial.coefficient & 1 == 1);
        let linear =
            odd().find(|monomial| monomial.factors.len() == 1 && is_free(&monomial.factors[0]));
        let solved = linear.or_else(|| odd().find(|monomial| monomial.factors.len() > 1))?;
        let low = Sum::from_iter([solved.with(1)])
            .add(&difference, inverse(solved.coefficient).wrapping_neg());
        let [unknown] = solved.factors[..] else {
            self.products.push(ProductFact { factors: solved.factors.to_vec(), value: low, width });
            return None;
        };
        let high = Anf::atom(unknown, self[unknown].possible & !mask(width));
        let value = self.anf_of_sum(&low, width).xor(&high);
        self.replace(unknown, value);
        Some(())
    }

    fn replace(&mut self, atom: TermId, value: Anf) {
        let value = self.facts.get(&atom).map_or(value.clone(), |old| old.substitute(atom, &value));
        if value.products().len() <= CONFIG.anf_products {
            self.facts.insert(atom, value);
        }
    }

    fn is_variable(&self, atom: TermId) -> bool {
        let inner = if let Term::ZeroExtend(inner) = self.terms[atom] { inner } else { atom };
        matches!(self.terms[inner], Term::Var(_))
    }
}
