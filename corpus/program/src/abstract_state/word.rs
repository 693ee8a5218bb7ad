//! What is known of one word, and how that passes through a term.

use synth_isa::term::{BinaryOp, KnownBits, Term, TermId, Terms, UnaryOp, Width, mask};

/// The family of the constants. A constant's offset is its value.
const CONSTANTS: u32 = 0;

/// What is known of one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact {
    /// Its bits.
    pub known: KnownBits,
    /// How many of its top bits are equal; at least 1.
    pub signs: Width,
    /// Words of one family differ as their offsets do.
    pub(super) family: u32,
    pub(super) offset: u64,
}

impl Fact {
    pub(super) fn constant(word: u64, width: Width) -> Self {
        Fact { known: KnownBits::constant(word), signs: 1, family: CONSTANTS, offset: word }
            .tidied(width)
    }

    /// `self - other`, if that is known.
    pub fn minus(self, other: Fact, width: Width) -> Option<u64> {
        (self.family == other.family).then(|| self.offset.wrapping_sub(other.offset) & mask(width))
    }

    /// Whether anything is known of its bits.
    pub fn has_bits(self, width: Width) -> bool {
        self.signs > 1 || self.known != KnownBits::unknown(width)
    }

    /// The fact of a term, given those of the terms before it and a family that is new.
    pub(super) fn of(terms: &Terms, id: TermId, facts: &[Fact], new: u32) -> Self {
        let (width, of) = (terms.width(id), |operand: TermId| facts[operand.index()]);
        let shifted =
            |a: TermId, by: u64| (of(a).family, of(a).offset.wrapping_add(by) & mask(width));
        let distance = |a: TermId, b: TermId| of(a).minus(of(b), terms.width(a));
        let (family, offset) = match terms[id] {
            Term::Binary(BinaryOp::Sub, a, b) if let Some(by) = distance(a, b) => {
                return Fact::constant(by, width);
            }
            Term::Binary(BinaryOp::Xor, a, b) if distance(a, b) == Some(0) => {
                return Fact::constant(0, width);
            }
            Term::Binary(BinaryOp::Add, a, b) if let Some(by) = of(b).known.as_const() => {
                shifted(a, by)
            }
            Term::Binary(BinaryOp::Add, a, b) if let Some(by) = of(a).known.as_const() => {
                shifted(b, by)
            }
            Term::Binary(BinaryOp::Sub, a, b) if let Some(by) = of(b).known.as_const() => {
                shifted(a, by.wrapping_neg())
            }
            _ => (new, 0),
        };
        let known = KnownBits::of(terms, id, |operand| of(operand).known);
        Fact { known, signs: signs(terms, id, facts).clamp(1, width), family, offset }.tidied(width)
    }

    /// With what its known bits say of its signs and its family.
    pub(super) fn tidied(self, width: Width) -> Self {
        let KnownBits { certain, possible } = self.known;
        let run = (possible << (64 - width))
            .leading_zeros()
            .max((certain << (64 - width)).leading_ones());
        let (family, offset) =
            self.known.as_const().map_or((self.family, self.offset), |word| (CONSTANTS, word));
        Fact { signs: self.signs.max(run.min(width)), family, offset, ..self }
    }
}

fn signs(terms: &Terms, id: TermId, facts: &[Fact]) -> Width {
    use BinaryOp::*;
    let (width, of) = (terms.width(id), |operand: TermId| facts[operand.index()].signs);
    let count = |operand: TermId| facts[operand.index()].known;
    let capped = |count: u64| count.min(width.into()) as Width;
    match terms[id] {
        Term::Unary(UnaryOp::Not, a) => of(a),
        Term::Unary(UnaryOp::Neg, a) => of(a) - 1,
        Term::Binary(And | Or | Xor, a, b) | Term::Ite(_, a, b) => of(a).min(of(b)),
        Term::Binary(Add | Sub, a, b) => of(a).min(of(b)) - 1,
        Term::Binary(Mul, a, b) => (of(a) + of(b)).saturating_sub(width + 1),
        Term::Binary(Shl, a, b) => of(a).saturating_sub(capped(count(b).possible)),
        Term::Binary(AShr, a, b) => of(a) + capped(count(b).certain),
        Term::SignExtend(a) => of(a) + width - terms.width(a),
        Term::Extract(a, low) => of(a).saturating_sub(terms.width(a) - width - low),
        Term::Concat(high, _) => of(high),
        Term::Unary(UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcount, _)
        | Term::Binary(UMulHigh | SMulHigh | UDiv | URem | SDiv | SRem | LShr, ..)
        | Term::Const(_)
        | Term::Var(_)
        | Term::Compare(..)
        | Term::ZeroExtend(_)
        | Term::Memory(..)
        | Term::Load(..)
        | Term::Store(..) => 1,
    }
}
