//! Comparisons. Each becomes a test for zero or an unsigned less-than, on as few bits as
//! possible, so that the many ways to write one condition share an atom.

use std::rc::Rc;

use synth_term::{BinaryOp, CompareOp, Width, mask, to_signed};

use super::Form;
use super::anf::{Anf, BitSource, Product, bit_length};
use super::atoms::{AtomKind, Atoms};
use super::sum::{Monomial, Sum};
use crate::modular::gcd;

impl Atoms {
    /// The bit `a op b`, where `width` is that of the operands.
    pub fn compare(&mut self, op: CompareOp, a: &Form, b: &Form, width: Width) -> Anf {
        if op == CompareOp::Eq {
            let (a, b) = self.cancel(a, b, width);
            return self.is_zero(&a.xor(&b));
        }
        let addend = if op == CompareOp::ULt { self.simpler_addend(a, b, width) } else { None };
        let (a, b) = (self.anf(a, width), self.anf(addend.as_ref().unwrap_or(b), width));
        // Sign extension keeps both orders, and flipping the sign turns one into the other.
        let length = a.signed_length(width).max(b.signed_length(width));
        let sign = u64::from(op == CompareOp::SLt) << (length - 1);
        let [a, b] = [a, b].map(|bits| bits.keep(mask(length)).flip(sign));
        self.is_below(&a, &b)
    }

    /// `a + b < a` and `a + b < b` both test the carry. Gives the other addend, if it ranks first.
    fn simpler_addend(&mut self, sum: &Form, addend: &Form, width: Width) -> Option<Form> {
        let Form::Sum(sum) = sum else { return None };
        let addend = self.sum(addend, width).reduce(width);
        let other = sum.subtract(&addend).reduce(width);
        let parts = other.monomials().len() + addend.monomials().len();
        let rank =
            |sum: &Sum| (sum.varying().len(), sum.varying().first().map(|m| m.factors.clone()));
        (parts <= sum.monomials().len() && rank(&other) < rank(&addend))
            .then(|| Form::of_sum(&other, width))
    }

    /// Whether exactly one bit is set. Unlike a count of ones, this yields facts about bits.
    pub fn is_power_of_two(&mut self, word: &Form, width: Width) -> Anf {
        let previous = self.binary(BinaryOp::Sub, word, &Form::constant(1), width);
        let others = self.binary(BinaryOp::And, word, &previous, width);
        let [is_zero, is_alone] = [word, &others]
            .map(|form| self.compare(CompareOp::Eq, form, &Form::constant(0), width));
        self.logic(is_zero.flip(1), is_alone, Anf::and)
    }

    /// Two words that are equal exactly when `a` and `b` are, less what these have in common.
    pub fn cancel(&mut self, a: &Form, b: &Form, width: Width) -> (Anf, Anf) {
        let (difference, width) = if let (Form::Anf(a), Form::Anf(b)) = (a, b) {
            let differing = without_sign_copies(&a.xor(b));
            match self.as_difference(&differing) {
                Some(difference) => difference,
                None => {
                    let only_a = differing.remask(|product| product.mask & a.mask_of(product));
                    return (only_a.clone(), differing.xor(&only_a));
                }
            }
        } else {
            (self.sum(a, width).subtract(&self.sum(b, width)), width)
        };
        let difference = self.narrow_factors(&difference, width);
        let low = difference.constant_bits().min(width);
        if low == width || difference.constant_part() & mask(low) != 0 {
            return (Anf::constant(u64::from(difference != Sum::default())), Anf::default());
        }
        let width = width - low;
        let signed = difference.map(|coefficient| to_signed(coefficient >> low, width) as u64);
        let sizes = signed.monomials().iter().map(|term| (term.coefficient as i64).unsigned_abs());
        // The divisor is odd, so dividing by it loses nothing.
        let divisor = sizes.fold(0, gcd) as i64 * if signed.leads_negative(64) { -1 } else { 1 };
        let signed = signed.map(|coefficient| (coefficient as i64).wrapping_div(divisor) as u64);
        self.balance(&signed, width)
    }

    /// Two words whose difference is `sum`. If it came from two words with no carries in them,
    /// these are those words, so that `a - b == 0` and `a ^ b == 0` meet.
    fn balance(&mut self, sum: &Sum, width: Width) -> (Anf, Anf) {
        let is_positive = |monomial: &&Monomial| monomial.coefficient as i64 > 0;
        let count = if sum.varying().len() == 2 { 1 } else { usize::MAX };
        let left: Sum = sum.varying().iter().filter(is_positive).take(count).cloned().collect();
        // A sign bit weighs against the rest of its word, so it may belong on the other side.
        let is_bit =
            |monomial: &&Monomial| matches!(monomial.factors[..], [bit] if self[bit].possible == 1);
        let bits: Vec<&Monomial> = sum.varying().iter().filter(is_bit).take(3).collect();
        for moved in (0..1 << bits.len()).rev() {
            let moved = bits.iter().enumerate().filter(|(index, _)| moved >> index & 1 == 1);
            let left = moved.fold(left.clone(), |left, (_, &bit)| {
                let alone = Sum::from_iter([bit.clone()]);
                if left.varying().contains(bit) {
                    left.subtract(&alone)
                } else {
                    left.add(&alone, 1)
                }
            });
            if let Some(a) = self.without_carries(&left.reduce(width), width)
                && let Some(b) = self.without_carries(&left.subtract(sum).reduce(width), width)
            {
                return (a, b);
            }
        }
        (self.anf_of_sum(&left, width), self.anf_of_sum(&left.subtract(sum), width))
    }

    /// Reads `p ^ q`, where `p` is a sum, as `p - q` of some width: both are 0 together.
    pub fn as_difference(&mut self, bits: &Anf) -> Option<(Sum, Width)> {
        let is_sum = |source: &BitSource| matches!(self[source.atom].kind, AtomKind::Sum(_));
        let is_whole =
            |product: &&Product| matches!(product.sources[..], [source] if is_sum(&source));
        let p = bits
            .varying()
            .iter()
            .filter(is_whole)
            .max_by_key(|product| product.mask.count_ones())?;
        let low = bits.support().trailing_zeros();
        let width = bit_length(bits.support()) - low;
        let atom = p.sources[0].atom;
        let p = bits.remask(|product| {
            if matches!(product.sources[..], [s] if s.atom == atom) { product.mask } else { 0 }
        });
        if bits.support() >> low != mask(width)
            || p.support() >> low & 1 == 0
            || bits.products().len() > 8
        {
            return None;
        }
        let [p, q] =
            [&p, &bits.xor(&p)].map(|side| self.sum_of_anf(&side.field(low, width), width));
        Some((p.subtract(&q), width))
    }

    pub fn is_zero(&mut self, bits: &Anf) -> Anf {
        let bits = without_sign_copies(&self.narrow_atoms(bits.clone()));
        let known = bits.known();
        if known.certain != 0 || known.possible == 0 {
            return Anf::constant(u64::from(known.possible == 0));
        }
        let bits = bits.field(known.possible.trailing_zeros(), 64);
        if known.possible.is_power_of_two() {
            return bits.flip(1);
        }
        let (word, zero) = (self.write(&bits), self.constant(0));
        let test = self.terms.compare(CompareOp::Eq, word, zero);
        self.opaque(test, AtomKind::ZeroTest(Rc::new(bits)), 1)
    }

    /// Unsigned `a < b`.
    pub fn is_below(&mut self, a: &Anf, b: &Anf) -> Anf {
        // Positions at which the two always agree decide nothing.
        let differing = a.xor(b).support();
        let low = differing.trailing_zeros();
        let width = bit_length(differing).saturating_sub(low);
        let (a, b) = (a.field(low, width), b.field(low, width));
        let (known_a, known_b) = (a.known(), b.known());
        if known_a.possible < known_b.certain || known_a.certain >= known_b.possible {
            return Anf::constant(u64::from(known_a.possible < known_b.certain));
        }
        match (a.as_const(), b.as_const()) {
            (_, Some(limit)) => self.is_below_constant(&a, limit),
            (Some(limit), _) => self.is_below_constant(&b, limit + 1).flip(1),
            _ if width == 1 => a.flip(1).and(&b),
            _ => self.below_atom(&a, &b),
        }
    }

    /// `a < limit`, which known bits do not settle.
    fn is_below_constant(&mut self, a: &Anf, limit: u64) -> Anf {
        let zeros = a.support().trailing_zeros();
        let limit = limit.div_ceil(1 << zeros);
        let a = a.field(zeros + limit.trailing_zeros(), 64);
        let limit = limit >> limit.trailing_zeros();
        let width = bit_length(a.support());
        let mut equals = |value| {
            let (a, value) = (Form::Anf(a.clone()), Form::Anf(Anf::constant(value)));
            self.compare(CompareOp::Eq, &a, &value, width)
        };
        if limit == 1 {
            equals(0)
        } else if limit == a.support() {
            equals(limit).flip(1)
        } else {
            self.below_atom(&a, &Anf::constant(limit))
        }
    }

    fn below_atom(&mut self, a: &Anf, b: &Anf) -> Anf {
        let [x, y] = [a, b].map(|side| self.term(side, self.width));
        let test = self.terms.compare(CompareOp::ULt, x, y);
        self.opaque(test, AtomKind::Below(Rc::new([a.clone(), b.clone()])), 1)
    }
}

/// Drops the leading positions that repeat the one below them.
pub fn without_sign_copies(bits: &Anf) -> Anf {
    bits.keep(mask(bits.signed_length(bit_length(bits.support()))))
}
