//! IEEE 754 arithmetic with RISC-V's choices: five rounding modes, one NaN for every result,
//! and tininess judged after rounding. Each operation is exact up to a sticky bit, and
//! [`Environment::round`] is the one place that rounds.

use std::cmp::Ordering;

pub const INEXACT: u64 = 1;
const UNDERFLOW: u64 = 2;
const OVERFLOW: u64 = 4;
const DIVIDED_BY_ZERO: u64 = 8;
pub const INVALID: u64 = 16;

/// Where significands are lined up. A sum still fits, and a product keeps 20 spare bits.
const TOP: u32 = 125;

/// In the order of their encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Down,
    Up,
    NearestAway,
}

/// The sizes of a format's fields.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub exponent: u32,
    pub fraction: u32,
}

/// A number taken apart.
#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub negative: bool,
    pub size: Size,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Zero,
    /// `Finite(significand, exponent)`: the significand, never 0, times 2 to the exponent.
    Finite(u128, i32),
    Infinite,
    NaN {
        signals: bool,
    },
}

/// What an operation rounds to and how, and the flags that it raises.
pub struct Environment<'a> {
    pub format: Format,
    pub rounding: Rounding,
    pub flags: &'a mut u64,
}

impl Format {
    pub const fn sign(self) -> u64 {
        1 << (self.exponent + self.fraction)
    }

    pub const fn nan(self) -> u64 {
        self.infinity() | 1 << (self.fraction - 1)
    }

    const fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction)
    }

    /// The exponent of the least normal number.
    const fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent - 1))
    }

    #[inline]
    pub fn unpack(self, bits: u64) -> Number {
        let magnitude = bits & (self.sign() - 1);
        let field = (magnitude >> self.fraction).saturating_sub(1);
        let size = match magnitude.cmp(&self.infinity()) {
            Ordering::Greater => Size::NaN { signals: magnitude < self.nan() },
            Ordering::Equal => Size::Infinite,
            Ordering::Less if magnitude == 0 => Size::Zero,
            Ordering::Less => Size::Finite(
                (magnitude - (field << self.fraction)).into(),
                field as i32 + self.least_exponent() - self.fraction as i32,
            ),
        };
        Number { negative: bits & self.sign() != 0, size }
    }
}

impl Number {
    pub fn is_nan(self) -> bool {
        matches!(self.size, Size::NaN { .. })
    }

    pub fn signals(self) -> bool {
        self.size == Size::NaN { signals: true }
    }

    /// The exact product. An invalid one is a signalling NaN, so that packing it raises the flag.
    pub fn times(self, other: Number) -> Number {
        use Size::*;
        let size = match (self.size, other.size) {
            (NaN { .. }, _) | (_, NaN { .. }) => return self.nan_with(other),
            (Zero, Infinite) | (Infinite, Zero) => NaN { signals: true },
            (Infinite, _) | (_, Infinite) => Infinite,
            (Zero, _) | (_, Zero) => Zero,
            (Finite(a, x), Finite(b, y)) => Finite(a * b, x + y),
        };
        Number { negative: self.negative != other.negative, size }
    }

    pub fn root(self) -> Number {
        let size = match self.size {
            Size::Finite(..) | Size::Infinite if self.negative => Size::NaN { signals: true },
            Size::Finite(a, x) => {
                let (a, x) = lined_up(a, x);
                let square = a << (x & 1);
                let root = square.isqrt();
                Size::Finite(root | u128::from(root * root != square), x >> 1)
            }
            other => other,
        };
        Number { size, ..self }
    }

    fn nan_with(self, other: Number) -> Number {
        Number { negative: false, size: Size::NaN { signals: self.signals() || other.signals() } }
    }
}

impl Environment<'_> {
    pub fn sum(&self, first: Number, second: Number) -> Number {
        use Size::*;
        let opposed = first.negative != second.negative;
        let cancelled = Number { negative: self.rounding == Rounding::Down, size: Zero };
        match (first.size, second.size) {
            (NaN { .. }, _) | (_, NaN { .. }) => first.nan_with(second),
            (Infinite, Infinite) if opposed => Number { size: NaN { signals: true }, ..first },
            (Zero, Zero) if opposed => cancelled,
            (Infinite, _) | (_, Zero) => first,
            (_, Infinite) | (Zero, _) => second,
            (Finite(a, x), Finite(b, y)) => {
                let ((a, x), (b, y)) = (lined_up(a, x), lined_up(b, y));
                let exponent = x.max(y);
                let (a, b) = (sticky_shift(a, exponent - x), sticky_shift(b, exponent - y));
                let negative = if a > b { first.negative } else { second.negative };
                match if opposed { a.abs_diff(b) } else { a + b } {
                    0 => cancelled,
                    sum => Number { negative, size: Finite(sum, exponent) },
                }
            }
        }
    }

    pub fn quotient(&mut self, dividend: Number, divisor: Number) -> Number {
        use Size::*;
        let size = match (dividend.size, divisor.size) {
            (NaN { .. }, _) | (_, NaN { .. }) => return dividend.nan_with(divisor),
            (Zero, Zero) | (Infinite, Infinite) => NaN { signals: true },
            (Infinite, _) => Infinite,
            (Zero, _) | (_, Infinite) => Zero,
            (_, Zero) => {
                *self.flags |= DIVIDED_BY_ZERO;
                Infinite
            }
            (Finite(a, x), Finite(b, y)) => {
                let (a, x) = lined_up(a, x);
                Finite((a / b) | u128::from(a % b != 0), x - y)
            }
        };
        Number { negative: dividend.negative != divisor.negative, size }
    }

    /// The nearest number of the format.
    #[inline]
    pub fn pack(&mut self, Number { negative, size }: Number) -> u64 {
        let magnitude = match size {
            Size::Zero => 0,
            Size::Finite(significand, exponent) => self.round(negative, significand, exponent),
            Size::Infinite => self.format.infinity(),
            Size::NaN { signals } => {
                *self.flags |= if signals { INVALID } else { 0 };
                return self.format.nan();
            }
        };
        magnitude | if negative { self.format.sign() } else { 0 }
    }

    /// The nearest integer from `least` to `most`.
    pub fn integer(&mut self, Number { negative, size }: Number, least: i128, most: i128) -> i128 {
        let (magnitude, inexact) = match size {
            Size::Zero => (0, false),
            Size::Finite(significand, exponent @ ..=64) => {
                self.rounded_shift(negative, significand, -exponent)
            }
            Size::Finite(..) | Size::Infinite | Size::NaN { .. } => (1 << TOP, false),
        };
        let is_below = negative && !matches!(size, Size::NaN { .. });
        let exact = if is_below { -(magnitude as i128) } else { magnitude as i128 };
        let integer = exact.clamp(least, most);
        *self.flags |= if integer == exact { u64::from(inexact) * INEXACT } else { INVALID };
        integer
    }

    fn round(&mut self, negative: bool, significand: u128, exponent: i32) -> u64 {
        let Format { fraction, .. } = self.format;
        let (leading, least) =
            (exponent + significand.ilog2() as i32, self.format.least_exponent());
        let rounded = |leading: i32| {
            self.rounded_shift(negative, significand, leading - fraction as i32 - exponent)
        };
        let (kept, inexact) = rounded(leading.max(least));
        // A carry out of the significand lands in the exponent field, as it should.
        let magnitude = (((leading.max(least) - least) as u128) << fraction) + kept;
        if magnitude >= self.format.infinity().into() {
            *self.flags |= OVERFLOW | INEXACT;
            let stops_short = !self.rounds_away(negative, false, Ordering::Greater);
            return self.format.infinity() - u64::from(stops_short);
        }
        if inexact {
            let is_tiny =
                leading < least && leading + i32::from(rounded(leading).0 == 2 << fraction) < least;
            *self.flags |= if is_tiny { UNDERFLOW | INEXACT } else { INEXACT };
        }
        magnitude as u64
    }

    /// `magnitude >> count`, rounded, and whether anything was lost.
    fn rounded_shift(&self, negative: bool, magnitude: u128, count: i32) -> (u128, bool) {
        if count <= 0 {
            return (magnitude << -count, false);
        }
        let (kept, lost) = match count {
            ..128 => (magnitude >> count, magnitude << (128 - count)),
            _ => (0, 1),
        };
        let away = lost != 0 && self.rounds_away(negative, kept & 1 == 1, lost.cmp(&(1 << 127)));
        (kept + u128::from(away), lost != 0)
    }

    /// Whether an inexact number rounds away from zero, by how what is lost compares with a half.
    fn rounds_away(&self, negative: bool, odd: bool, against_half: Ordering) -> bool {
        match self.rounding {
            Rounding::NearestEven => against_half.is_gt() || (against_half.is_eq() && odd),
            Rounding::TowardZero => false,
            Rounding::Down => negative,
            Rounding::Up => !negative,
            Rounding::NearestAway => against_half.is_ge(),
        }
    }
}

/// The same number with its leading bit at [`TOP`].
fn lined_up(significand: u128, exponent: i32) -> (u128, i32) {
    let count = TOP - significand.ilog2();
    (significand << count, exponent - count as i32)
}

/// A right shift that sets the lowest bit if it loses any.
fn sticky_shift(significand: u128, count: i32) -> u128 {
    let count = count.min(127);
    significand >> count | u128::from(significand & ((1 << count) - 1) != 0)
}
