//! The operators on words, and the one definition of what each computes.
//!
//! They follow SMT-LIB. Operands and results are masked to their width.

/// A number of bits.
pub type Width = u32;

/// The word whose low `width` bits are set.
#[inline(always)]
pub const fn mask(width: Width) -> u64 {
    if width >= 64 { u64::MAX } else { (1 << width) - 1 }
}

/// A word of `width` bits read as two's complement.
#[inline(always)]
pub const fn to_signed(value: u64, width: Width) -> i64 {
    ((value << (64 - width)) as i64) >> (64 - width)
}

/// An operator from one word to a word of the same width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum UnaryOp {
    /// Inverts every bit.
    Not,
    /// Two's complement.
    Neg,
    /// Counts leading zeros; the width for 0.
    Clz,
    /// Counts trailing zeros; the width for 0.
    Ctz,
    /// Counts ones.
    Popcount,
}

/// An operator from two words to a word, all of one width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum BinaryOp {
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
    /// Wrapping sum.
    Add,
    /// Wrapping difference.
    Sub,
    /// The low half of the product.
    Mul,
    /// The high half of the unsigned product.
    UMulHigh,
    /// The high half of the signed product.
    SMulHigh,
    /// Unsigned quotient; all ones for a divisor of 0.
    UDiv,
    /// Unsigned remainder; the dividend for a divisor of 0.
    URem,
    /// Signed quotient, rounded to zero; for a divisor of 0, 1 if the dividend is negative, else -1.
    SDiv,
    /// Signed remainder with the dividend's sign; the dividend for a divisor of 0.
    SRem,
    /// Shift left; 0 from the width on.
    Shl,
    /// Logical shift right; 0 from the width on.
    LShr,
    /// Arithmetic shift right; all sign bits from the width on.
    AShr,
}

/// An operator from two words of one width to a bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CompareOp {
    /// Equal.
    Eq,
    /// Less, unsigned.
    ULt,
    /// Less, signed.
    SLt,
}

impl UnaryOp {
    /// Every operator.
    pub const ALL: [Self; 5] = [Self::Not, Self::Neg, Self::Clz, Self::Ctz, Self::Popcount];

    /// The result on a word of `width` bits.
    #[inline(always)]
    pub fn apply(self, a: u64, width: Width) -> u64 {
        match self {
            Self::Not => !a & mask(width),
            Self::Neg => a.wrapping_neg() & mask(width),
            Self::Clz => u64::from(a.leading_zeros() - (64 - width)),
            Self::Ctz => u64::from(a.trailing_zeros().min(width)),
            Self::Popcount => u64::from(a.count_ones()),
        }
    }
}

impl BinaryOp {
    /// Every operator.
    pub const ALL: [Self; 15] = {
        use BinaryOp::*;
        [And, Or, Xor, Add, Sub, Mul, UMulHigh, SMulHigh, UDiv, URem, SDiv, SRem, Shl, LShr, AShr]
    };

    /// The result on words of `width` bits.
    #[inline(always)]
    pub fn apply(self, a: u64, b: u64, width: Width) -> u64 {
        let (signed_a, signed_b) = (to_signed(a, width), to_signed(b, width));
        let wide = match self {
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::UMulHigh => ((u128::from(a) * u128::from(b)) >> width) as u64,
            Self::SMulHigh => ((i128::from(signed_a) * i128::from(signed_b)) >> width) as u64,
            Self::UDiv => a.checked_div(b).unwrap_or(u64::MAX),
            Self::URem => a.checked_rem(b).unwrap_or(a),
            Self::SDiv if b == 0 && signed_a < 0 => 1,
            Self::SDiv if b == 0 => u64::MAX,
            Self::SDiv => signed_a.wrapping_div(signed_b) as u64,
            Self::SRem if b == 0 => a,
            Self::SRem => signed_a.wrapping_rem(signed_b) as u64,
            Self::Shl | Self::LShr if b >= 64 => 0,
            Self::Shl => a << b,
            Self::LShr => a >> b,
            Self::AShr => (signed_a >> b.min(63)) as u64,
        };
        wide & mask(width)
    }

    /// Whether the operands can be exchanged.
    pub fn commutes(self) -> bool {
        use BinaryOp::*;
        match self {
            And | Or | Xor | Add | Mul | UMulHigh | SMulHigh => true,
            Sub | UDiv | URem | SDiv | SRem | Shl | LShr | AShr => false,
        }
    }
}

impl CompareOp {
    /// Every operator.
    pub const ALL: [Self; 3] = [Self::Eq, Self::ULt, Self::SLt];

    /// The result on words of `width` bits.
    #[inline(always)]
    pub fn apply(self, a: u64, b: u64, width: Width) -> bool {
        match self {
            Self::Eq => a == b,
            Self::ULt => a < b,
            Self::SLt => to_signed(a, width) < to_signed(b, width),
        }
    }
}
