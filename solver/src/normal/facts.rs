//! What assumptions say about atoms.
//!
//! An assumption that a word `d` is 0 allows any atom `v` to be replaced by `v ^ d` or
//! `v - d`. The choice of `v` only matters for usefulness: the best is one that cancels.

use synth_isa::term::{Term, TermId, mask};

use super::atoms::{Atoms, Origin};
use super::bits::{Bits, Source, Tap};
use super::sum::Sum;
use crate::modular::inverse;

impl Atoms {
    /// From now on, forms need only be right when `bit` is 1.
    pub fn assume(&mut self, bit: &Bits) {
        for source in bit.sources() {
            let (if_clear, change) = bit.factor(source);
            let value = if if_clear.as_const() == Some(0) {
                1
            } else if if_clear == change {
                0
            } else {
                continue;
            };
            self.assume_zero(&Bits::source(source, 1).flip(value));
            if let (1, Origin::ZeroTest(word)) = (value, self[source.atom].origin.clone()) {
                self.assume_zero(&word);
            }
        }
    }

    fn assume_zero(&mut self, word: &Bits) {
        // The latest source that is a product by itself is likeliest to cancel.
        let rank = |source: &Source| {
            let is_alone = word.varying().iter().any(|product| product.sources[..] == [*source]);
            (is_alone, self.is_variable(source.atom), source.atom, source.bit_at(64))
        };
        let sliding = word.sources().into_iter().filter(|s| matches!(s.tap, Tap::Sliding(_)));
        let Some(source @ Source { tap: Tap::Sliding(offset), atom }) = sliding.max_by_key(rank)
        else {
            return;
        };
        if let Some((difference, width)) = self.as_difference(word) {
            let solvable = difference.varying().iter().find(|monomial| {
                let is_unit = monomial.coefficient & 1 == 1;
                matches!(monomial.factors[..], [factor]
                    if is_unit && self.is_variable(factor) && self[factor].possible == mask(width))
            });
            if let Some(monomial) = solvable {
                let variable = monomial.factors[0];
                let value = Sum::factor(variable)
                    .add(&difference, inverse(monomial.coefficient).wrapping_neg());
                let value = self.bits_of_sum(&value, width);
                self.facts.insert(variable, value);
                return;
            }
        }
        let change = word.keep(word.uses(source)).slide(-i32::from(offset), self[atom].possible);
        let whole = Bits::atom(atom, self[atom].possible);
        let value = self.facts.get(&atom).unwrap_or(&whole).xor(&change);
        self.facts.insert(atom, value);
    }

    fn is_variable(&self, atom: TermId) -> bool {
        let inner = if let Term::ZeroExtend(inner) = self.terms[atom] { inner } else { atom };
        matches!(self.terms[inner], Term::Var(_))
    }
}
