//! The floating-point operations as [`Routine`]s, over numbers that are not NaN-boxed.
//!
//! Once a program has raised the inexact flag, a normal result of the host's own arithmetic
//! raises nothing new. Most operations of most programs take that way.

use std::ops::{Add, Div, Mul};

use super::softfloat::{Environment, Format, INEXACT, INVALID, Number, Rounding, Size};
use crate::block::Routine;

/// The rounding mode that stands for the one in the status word.
pub const DYNAMIC: u8 = 7;
/// Where the status word holds it.
pub const ROUNDING_SHIFT: u32 = 5;
pub const ROUNDINGS: [Rounding; 5] = {
    use Rounding::*;
    [NearestEven, TowardZero, Down, Up, NearestAway]
};

/// The operations of one format.
pub struct Routines {
    pub format: Format,
    pub add: Routine,
    pub multiply: Routine,
    pub divide: Routine,
    pub root: Routine,
    pub multiply_add: Routine,
    /// The minimum and the maximum.
    pub extremes: [Routine; 2],
    /// At most, less, and equal.
    pub comparisons: [Routine; 3],
    pub classify: Routine,
    /// Takes a number, then the least and the greatest integer.
    pub to_integer: Routine,
    /// Takes 64 bits, then 1 if they are signed.
    pub from_integer: Routine,
    pub from_other_format: Routine,
}

pub const SINGLE: Routines = routines::<f32, f64>();
pub const DOUBLE: Routines = routines::<f64, f32>();

const fn routines<F: Float, Other: Float>() -> Routines {
    Routines {
        format: F::FORMAT,
        add: add::<F>,
        multiply: multiply::<F>,
        divide: divide::<F>,
        root: root::<F>,
        multiply_add: multiply_add::<F>,
        extremes: [extreme::<F, false>, extreme::<F, true>],
        comparisons: [
            compare::<F, true, true>,
            compare::<F, true, false>,
            compare::<F, false, true>,
        ],
        classify: classify::<F>,
        to_integer: to_integer::<F>,
        from_integer: from_integer::<F>,
        from_other_format: convert::<Other, F>,
    }
}

/// A format that the host has.
trait Float: Copy + PartialOrd + Add<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    const FORMAT: Format;
    fn new(bits: u64) -> Self;
    /// Its bits, if it is so far within range that it cannot have overflowed or underflowed.
    fn ordinary(self) -> Option<u64>;
    fn root(self) -> Self;
    fn fused(self, factor: Self, addend: Self) -> Self;
}

macro_rules! float {
    ($($host:ty: $exponent:literal, $fraction:literal;)*) => {$(
        impl Float for $host {
            const FORMAT: Format = Format { exponent: $exponent, fraction: $fraction };

            fn new(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            fn ordinary(self) -> Option<u64> {
                (self.is_finite() && self.abs() > Self::MIN_POSITIVE).then(|| self.to_bits().into())
            }

            fn root(self) -> Self {
                self.sqrt()
            }

            fn fused(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    )*};
}

float!(f32: 8, 23; f64: 11, 52;);

#[inline(always)]
fn environment<F: Float>(rounding: u64, status: &mut u64) -> Environment<'_> {
    let rounding = if rounding == DYNAMIC.into() { *status >> ROUNDING_SHIFT } else { rounding };
    // A block has faulted before it gets here with any other mode.
    let rounding = *ROUNDINGS.get(rounding as usize).unwrap_or(&Rounding::NearestEven);
    Environment { format: F::FORMAT, rounding, flags: status }
}

#[inline(always)]
fn arithmetic<F: Float>(
    operands: [u64; 3],
    mut environment: Environment<'_>,
    on_host: impl Fn([F; 3]) -> F,
    exactly: impl Fn(&mut Environment<'_>, [Number; 3]) -> Number,
) -> u64 {
    if environment.rounding == Rounding::NearestEven
        && *environment.flags & INEXACT != 0
        && let Some(result) = on_host(operands.map(F::new)).ordinary()
    {
        return result;
    }
    let exact = exactly(&mut environment, operands.map(|bits| F::FORMAT.unpack(bits)));
    environment.pack(exact)
}

macro_rules! arithmetic {
    ($($name:ident: $on_host:expr, $exactly:expr;)*) => {$(
        extern "C" fn $name<F: Float>(a: u64, b: u64, c: u64, mode: u64, status: &mut u64) -> u64 {
            arithmetic::<F>([a, b, c], environment::<F>(mode, status), $on_host, $exactly)
        }
    )*};
}

arithmetic! {
    add: |[a, b, _]| a + b, |exact, [a, b, _]| exact.sum(a, b);
    multiply: |[a, b, _]| a * b, |_, [a, b, _]| a.times(b);
    divide: |[a, b, _]| a / b, |exact, [a, b, _]| exact.quotient(a, b);
    root: |[a, ..]| a.root(), |_, [a, ..]| a.root();
    multiply_add: |[a, b, c]| a.fused(b, c), |exact, [a, b, c]| exact.sum(a.times(b), c);
}

extern "C" fn extreme<F: Float, const GREATER: bool>(
    a: u64,
    b: u64,
    _: u64,
    _: u64,
    status: &mut u64,
) -> u64 {
    let [first, second] = [a, b].map(|bits| F::FORMAT.unpack(bits));
    *status |= if first.signals() || second.signals() { INVALID } else { 0 };
    let is_less = F::new(a) < F::new(b) || (first.negative && !second.negative);
    match (first.is_nan(), second.is_nan()) {
        (true, true) => F::FORMAT.nan(),
        (false, true) => a,
        (false, false) if is_less != GREATER => a,
        _ => b,
    }
}

extern "C" fn compare<F: Float, const LESS: bool, const EQUAL: bool>(
    a: u64,
    b: u64,
    _: u64,
    _: u64,
    status: &mut u64,
) -> u64 {
    let Some(order) = F::new(a).partial_cmp(&F::new(b)) else {
        let signals = [a, b].into_iter().any(|bits| F::FORMAT.unpack(bits).signals());
        *status |= if LESS || signals { INVALID } else { 0 };
        return 0;
    };
    ((LESS && order.is_lt()) || (EQUAL && order.is_eq())).into()
}

extern "C" fn classify<F: Float>(a: u64, _: u64, _: u64, _: u64, _: &mut u64) -> u64 {
    let Number { negative, size } = F::FORMAT.unpack(a);
    let from_zero = match size {
        Size::Zero => 0,
        Size::Finite(significand, _) if significand >> F::FORMAT.fraction == 0 => 1,
        Size::Finite(..) => 2,
        Size::Infinite => 3,
        Size::NaN { signals } => return 1 << if signals { 8 } else { 9 },
    };
    1 << if negative { 3 - from_zero } else { 4 + from_zero }
}

extern "C" fn to_integer<F: Float>(
    a: u64,
    least: u64,
    most: u64,
    mode: u64,
    status: &mut u64,
) -> u64 {
    let (least, most) = ((least as i64).into(), most.into());
    environment::<F>(mode, status).integer(F::FORMAT.unpack(a), least, most) as u64
}

extern "C" fn from_integer<F: Float>(
    a: u64,
    signed: u64,
    _: u64,
    mode: u64,
    status: &mut u64,
) -> u64 {
    let negative = signed == 1 && (a as i64) < 0;
    let magnitude = if negative { a.wrapping_neg() } else { a };
    let size = if magnitude == 0 { Size::Zero } else { Size::Finite(magnitude.into(), 0) };
    environment::<F>(mode, status).pack(Number { negative, size })
}

extern "C" fn convert<From: Float, To: Float>(
    a: u64,
    _: u64,
    _: u64,
    mode: u64,
    status: &mut u64,
) -> u64 {
    environment::<To>(mode, status).pack(From::FORMAT.unpack(a))
}
