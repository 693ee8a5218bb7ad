//! Comparisons. Each becomes a test for zero or an unsigned less-than, on as few bits as
//! possible, so that the many ways to write one condition share an atom.

use std::rc::Rc;

use synth_isa::term::{CompareOp, Width, mask, to_signed};

use super::Form;
use super::atoms::{Atoms, Origin};
use super::bits::{Bits, Source, bit_length};
use super::sum::{Monomial, Sum};
use crate::modular::gcd;

impl Atoms {
    /// The bit `a op b`, where `width` is that of the operands.
    pub fn compare(&mut self, op: CompareOp, a: &Form, b: &Form, width: Width) -> Bits {
        if op == CompareOp::Eq {
            let (a, b) = self.cancel(a, b, width);
            return self.is_zero(&a.xor(&b));
        }
        let (a, b) = (self.bits(a, width), self.bits(b, width));
        // Sign extension keeps both orders, and flipping the sign turns one into the other.
        let length = a.signed_length(width).max(b.signed_length(width));
        let sign = u64::from(op == CompareOp::SLt) << (length - 1);
        let [a, b] = [a, b].map(|bits| bits.keep(mask(length)).flip(sign));
        self.is_below(&a, &b)
    }

    /// Two words that are equal exactly when `a` and `b` are, less what these have in common.
    pub fn cancel(&mut self, a: &Form, b: &Form, width: Width) -> (Bits, Bits) {
        let (difference, width) = if let (Form::Bits(a), Form::Bits(b)) = (a, b) {
            let differing = without_sign_copies(&a.xor(b));
            match self.as_difference(&differing) {
                Some(difference) => difference,
                None => return (a.keep(differing.support()), b.keep(differing.support())),
            }
        } else {
            (self.sum(a, width).subtract(&self.sum(b, width)), width)
        };
        let difference = self.narrow_factors(&difference, width);
        let low = difference.constant_bits().min(width);
        if low == width || difference.constant_part() & mask(low) != 0 {
            return (Bits::constant(u64::from(difference != Sum::default())), Bits::default());
        }
        let width = width - low;
        let signed = difference.map(|coefficient| to_signed(coefficient >> low, width) as u64);
        let sizes = signed.monomials().iter().map(|term| (term.coefficient as i64).unsigned_abs());
        // The divisor is odd, so dividing by it loses nothing.
        let divisor = sizes.fold(0, gcd) as i64 * if signed.leads_negative(64) { -1 } else { 1 };
        let signed = signed.map(|coefficient| (coefficient as i64).wrapping_div(divisor) as u64);
        let is_positive = |monomial: &&Monomial| monomial.coefficient as i64 > 0;
        let count = if signed.varying().len() == 2 { 1 } else { usize::MAX };
        let left: Sum = signed.varying().iter().filter(is_positive).take(count).cloned().collect();
        (self.bits_of_sum(&left, width), self.bits_of_sum(&left.subtract(&signed), width))
    }

    /// Reads `p ^ q`, where either is a sum, as `p - q` of some width: both are 0 together.
    pub fn as_difference(&mut self, bits: &Bits) -> Option<(Sum, Width)> {
        let (first, support) = (bits.varying().first()?, bits.support());
        let low = support.trailing_zeros();
        let width = bit_length(support) - low;
        let is_sum = |source: &Source| matches!(self[source.atom].origin, Origin::Sum(_));
        if bits.varying().len() > 2
            || support >> low != mask(width)
            || !bits.sources().iter().any(is_sum)
        {
            return None;
        }
        let p: Bits = [first.clone()].into_iter().collect();
        let [p, q] =
            [&p, &bits.xor(&p)].map(|side| self.sum_of_bits(&side.field(low, width), width));
        Some((p.subtract(&q), width))
    }

    fn is_zero(&mut self, bits: &Bits) -> Bits {
        let bits = without_sign_copies(&self.narrow_atoms(bits.clone()));
        let known = bits.known();
        if known.certain != 0 || known.possible == 0 {
            return Bits::constant(u64::from(known.possible == 0));
        }
        let bits = bits.field(known.possible.trailing_zeros(), 64);
        if known.possible.is_power_of_two() {
            return bits.flip(1);
        }
        let (word, zero) = (self.write(&bits), self.constant(0));
        let test = self.terms.compare(CompareOp::Eq, word, zero);
        self.opaque(test, Origin::ZeroTest(Rc::new(bits)), 1)
    }

    /// Unsigned `a < b`.
    fn is_below(&mut self, a: &Bits, b: &Bits) -> Bits {
        // Positions at which the two always agree decide nothing.
        let differing = a.xor(b).support();
        let low = differing.trailing_zeros();
        let width = bit_length(differing).saturating_sub(low);
        let (a, b) = (a.field(low, width), b.field(low, width));
        let (known_a, known_b) = (a.known(), b.known());
        if known_a.possible < known_b.certain || known_a.certain >= known_b.possible {
            return Bits::constant(u64::from(known_a.possible < known_b.certain));
        }
        match (a.as_const(), b.as_const()) {
            (_, Some(limit)) => self.is_below_constant(&a, limit),
            (Some(limit), _) => self.is_below_constant(&b, limit + 1).flip(1),
            _ if width == 1 => a.flip(1).and(&b),
            _ => self.below_atom(&a, &b),
        }
    }

    /// `a < limit`, which known bits do not settle.
    fn is_below_constant(&mut self, a: &Bits, limit: u64) -> Bits {
        let zeros = a.support().trailing_zeros();
        let limit = limit.div_ceil(1 << zeros);
        let a = a.field(zeros + limit.trailing_zeros(), 64);
        let limit = limit >> limit.trailing_zeros();
        let width = bit_length(a.support());
        let mut equals = |value| {
            let (a, value) = (Form::Bits(a.clone()), Form::Bits(Bits::constant(value)));
            self.compare(CompareOp::Eq, &a, &value, width)
        };
        if limit == 1 {
            equals(0)
        } else if limit == a.support() {
            equals(limit).flip(1)
        } else {
            self.below_atom(&a, &Bits::constant(limit))
        }
    }

    fn below_atom(&mut self, a: &Bits, b: &Bits) -> Bits {
        let [a, b] = [a, b].map(|side| self.term(side, self.width));
        let test = self.terms.compare(CompareOp::ULt, a, b);
        self.opaque(test, Origin::Opaque, 1)
    }
}

/// Drops the leading positions that repeat the one below them.
pub fn without_sign_copies(bits: &Bits) -> Bits {
    bits.keep(mask(bits.signed_length(bit_length(bits.support()))))
}
