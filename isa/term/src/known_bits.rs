//! Which bits of a word are the same for all inputs. The answer errs towards unknown.

use crate::{BinaryOp, CompareOp, Term, TermId, Terms, UnaryOp, Width, mask, to_signed};

/// The bits of a word that are certainly set, and those that may be. Read as numbers, they
/// are also its least and greatest unsigned values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownBits {
    /// Set for all inputs. A subset of `possible`.
    pub certain: u64,
    /// Not known to be clear. None lies beyond the word's width.
    pub possible: u64,
}

impl Terms {
    /// What is known of every term, by [`TermId::index`].
    pub fn known_bits(&self) -> Vec<KnownBits> {
        let mut known = Vec::with_capacity(self.ids().len());
        for id in self.ids() {
            known.push(KnownBits::of(self, id, |operand| known[operand.index()]));
        }
        known
    }
}

impl KnownBits {
    /// A word of which nothing is known.
    pub fn unknown(width: Width) -> Self {
        KnownBits { certain: 0, possible: mask(width) }
    }

    /// A word that is wholly known.
    pub fn constant(value: u64) -> Self {
        KnownBits { certain: value, possible: value }
    }

    /// With every bit outside `bits` cleared.
    pub fn within(self, bits: u64) -> Self {
        self.map(|word| word & bits)
    }

    /// The bits that may be either.
    pub fn varying(self) -> u64 {
        self.certain ^ self.possible
    }

    /// The value, if every bit is known.
    pub fn as_const(self) -> Option<u64> {
        (self.varying() == 0).then_some(self.certain)
    }

    /// Whether `value` agrees with what is known.
    pub fn admits(self, value: u64) -> bool {
        value & !self.varying() == self.certain
    }

    /// What is known of one term, given what is `known` of its operands.
    #[inline]
    pub fn of(terms: &Terms, id: TermId, known: impl Fn(TermId) -> KnownBits) -> Self {
        let width = terms.width(id);
        match terms[id] {
            Term::Const(value) => Self::constant(value),
            Term::Var(_) | Term::Load(..) | Term::Memory(..) | Term::Store(..) => {
                Self::unknown(width)
            }
            Term::Unary(op, a) => Self::unary(op, known(a), width),
            Term::Binary(op, a, b) => Self::binary(op, known(a), known(b), width),
            Term::Compare(op, a, b) => Self::compare(op, known(a), known(b), terms.width(a)),
            Term::Ite(bit, a, b) => match known(bit).as_const() {
                Some(bit) => known(if bit == 1 { a } else { b }),
                None => known(a).either(known(b)),
            },
            Term::Extract(a, low) => known(a).map(|bits| bits >> low & mask(width)),
            Term::ZeroExtend(a) => known(a),
            Term::SignExtend(a) => {
                known(a).map(|bits| to_signed(bits, terms.width(a)) as u64 & mask(width))
            }
            Term::Concat(high, low) => {
                known(high).zip(known(low), |above, below| above << terms.width(low) | below)
            }
        }
    }

    /// What is known of `op a`.
    pub fn unary(op: UnaryOp, a: Self, width: Width) -> Self {
        let at = |bits| op.apply(bits, width);
        match op {
            UnaryOp::Not => KnownBits { certain: at(a.possible), possible: at(a.certain) },
            UnaryOp::Neg => Self::binary(BinaryOp::Sub, Self::constant(0), a, width),
            UnaryOp::Clz | UnaryOp::Ctz => Self::between(at(a.possible), at(a.certain)),
            UnaryOp::Popcount => Self::between(at(a.certain), at(a.possible)),
        }
    }

    /// What is known of `a op b`.
    #[inline]
    pub fn binary(op: BinaryOp, a: Self, b: Self, width: Width) -> Self {
        use BinaryOp::*;
        let at = |a, b| op.apply(a, b, width);
        if let (Some(a), Some(b)) = (a.as_const(), b.as_const()) {
            return Self::constant(at(a, b));
        }
        let both_positive = (a.possible | b.possible) >> (width - 1) == 0;
        match op {
            And | Or => a.zip(b, at),
            Xor => Self::around(a.certain ^ b.certain, a.varying() | b.varying()),
            Add => a.add(b, 0, width),
            Sub => a.add(Self::unary(UnaryOp::Not, b, width), 1, width),
            Mul => {
                let zeros = a.possible.trailing_zeros() + b.possible.trailing_zeros();
                let exact = mask((a.varying() | b.varying()).trailing_zeros()) | mask(zeros);
                let greatest = a.possible.saturating_mul(b.possible).min(mask(width));
                Self::around(at(a.certain, b.certain), Self::between(0, greatest).possible & !exact)
            }
            SMulHigh | SDiv | SRem if !both_positive => Self::unknown(width),
            UMulHigh | SMulHigh => {
                Self::between(at(a.certain, b.certain), at(a.possible, b.possible))
            }
            UDiv | SDiv => Self::between(at(a.certain, b.possible), at(a.possible, b.certain)),
            URem | SRem if b.certain == 0 => Self::between(0, a.possible),
            URem | SRem => Self::between(0, a.possible.min(b.possible - 1)),
            Shl | LShr | AShr => {
                // As a barrel shifter does, one stage for each bit of the count that may be either.
                let shifted = |word: Self, count| word.map(|bits| at(bits, count));
                let (mut word, mut open) = (shifted(a, b.certain), b.varying());
                while open != 0 {
                    let stage = open.isolate_lowest_one();
                    word = word.either(shifted(word, stage));
                    open = if stage < width.into() { open ^ stage } else { 0 };
                }
                word
            }
        }
    }

    /// What is known of the bit `a op b`, where `width` is that of the operands.
    pub fn compare(op: CompareOp, a: Self, b: Self, width: Width) -> Self {
        let (always, never) = match op {
            CompareOp::Eq => (
                a == b && a.varying() == 0,
                a.certain & !b.possible != 0 || b.certain & !a.possible != 0,
            ),
            CompareOp::ULt => (a.possible < b.certain, a.certain >= b.possible),
            CompareOp::SLt => {
                let flip = |x: Self| Self::around(x.certain ^ 1 << (width - 1), x.varying());
                return Self::compare(CompareOp::ULt, flip(a), flip(b), width);
            }
        };
        KnownBits { certain: u64::from(always), possible: u64::from(!never) }
    }

    /// `value`, except for the bits `varying`.
    fn around(value: u64, varying: u64) -> Self {
        KnownBits { certain: value & !varying, possible: value | varying }
    }

    /// The leading bits that all of `low..=high` share.
    fn between(low: u64, high: u64) -> Self {
        Self::around(low, mask(u64::BITS - (low ^ high).leading_zeros()))
    }

    fn either(self, other: Self) -> Self {
        KnownBits {
            certain: self.certain & other.certain,
            possible: self.possible | other.possible,
        }
    }

    /// A carry is known where the least and the greatest operands give the same one.
    fn add(self, other: Self, carry: u64, width: Width) -> Self {
        let sums = self.zip(other, |a, b| a.wrapping_add(b).wrapping_add(carry) & mask(width));
        Self::around(sums.certain, sums.varying() | self.varying() | other.varying())
    }

    /// Applies a function in which setting a bit of the operand clears none of the result.
    fn map(self, f: impl Fn(u64) -> u64) -> Self {
        KnownBits { certain: f(self.certain), possible: f(self.possible) }
    }

    fn zip(self, other: Self, f: impl Fn(u64, u64) -> u64) -> Self {
        KnownBits {
            certain: f(self.certain, other.certain),
            possible: f(self.possible, other.possible),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every state of knowledge about a word, with each value that it admits.
    fn words(width: Width) -> Vec<(KnownBits, u64)> {
        let values = || 0..=mask(width);
        values().flat_map(|v| values().map(move |open| (KnownBits::around(v, open), v))).collect()
    }

    #[test]
    fn every_result_is_admitted_at_small_widths() {
        for width in 1..=4 {
            let check = |known: KnownBits, value, case: &dyn std::fmt::Debug| {
                assert!(known.admits(value) && known.possible <= mask(width), "{case:?}");
            };
            let words = words(width);
            for &(a, x) in &words {
                for op in UnaryOp::ALL {
                    check(KnownBits::unary(op, a, width), op.apply(x, width), &(op, a));
                }
                for &(b, y) in &words {
                    for op in BinaryOp::ALL {
                        let known = KnownBits::binary(op, a, b, width);
                        check(known, op.apply(x, y, width), &(op, a, b));
                    }
                    for op in CompareOp::ALL {
                        let known = KnownBits::compare(op, a, b, width);
                        check(known, op.apply(x, y, width).into(), &(op, a, b));
                    }
                }
            }
        }
    }

    #[test]
    fn knowledge_flows_through_a_graph() {
        let mut terms = Terms::default();
        let (byte, two) = (terms.var(8), terms.constant(2, 32));
        let wide = terms.zero_extend(byte, 32);
        let scaled = terms.binary(BinaryOp::Shl, wide, two);
        let sum = terms.binary(BinaryOp::Add, scaled, two);
        let extended = terms.sign_extend(sum, 64);
        assert_eq!(terms.known_bits()[extended.index()], KnownBits { certain: 2, possible: 0x3fe });
    }
}
