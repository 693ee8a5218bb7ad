//! Draws the words that code is tested on: corner cases, constants such as programs have, and
//! words related to another. Uniformly random words alone would miss most special cases.
//!
//! Learned tables depend on the order of the draws here, so changing it changes them.

use fastrand::Rng;

use crate::{Width, mask};

/// A word that is likelier than most to be a special case.
pub fn interesting(rng: &mut Rng, width: Width) -> u64 {
    let (bit, random) = (rng.u32(0..width), rng.u64(..));
    let word = match rng.u8(0..10) {
        0 => near(rng, 0, 2),
        1 => rng.u64(0..=width.into()),
        2 => 1 << bit,
        3 => mask(bit + 1),
        4 => random >> (63 - bit),
        5 => random << bit,
        6 => near(rng, 1 << (width - 1), 1),
        7 => random & rng.u64(..) & rng.u64(..),
        _ => random,
    };
    (if rng.u8(0..4) == 0 { !word } else { word }) & mask(width)
}

/// A word at most `distance` from `word`. It is not masked.
pub fn near(rng: &mut Rng, word: u64, distance: i64) -> u64 {
    word.wrapping_add(rng.i64(-distance..=distance) as u64)
}

/// What an instruction's immediate stands for.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    /// A number or a mask.
    Word,
    /// A shift count, or the like, below this.
    Count(u64),
    /// The address of one of so many variables.
    Variable(u64),
}

/// An immediate of `bits` bits such as programs have. With `dense`, it may be any word at all.
pub fn immediate(rng: &mut Rng, role: Role, bits: Width, dense: bool) -> u64 {
    let bit = rng.u32(0..bits);
    match (role, rng.u8(0..if dense { 20 } else { 16 })) {
        (Role::Count(limit), 0) => limit - 1,
        (Role::Count(_), 1) => 1,
        (Role::Count(limit) | Role::Variable(limit), _) => rng.u64(0..limit),
        (Role::Word, 0..=3) => rng.i64(-4..=8) as u64,
        (Role::Word, 4) => near(rng, 0, 17),
        (Role::Word, 5..=7) => 1 << bit,
        (Role::Word, 8..=11) => mask(bit + 1),
        (Role::Word, 12..=14) => !mask(bit),
        (Role::Word, 15) => !(1 << bit),
        (Role::Word, 16) => near(rng, 0, 300),
        (Role::Word, 17) => interesting(rng, bits),
        (Role::Word, _) => rng.u64(..),
    }
}

/// A word in some simple relation to `other`, such as the mask that a shift by it leaves. For
/// `other` and then for the result, `counts` has the number of values if that is a shift count.
pub fn related(rng: &mut Rng, other: u64, counts: [Option<u64>; 2], width: Width) -> u64 {
    let options = match counts {
        [Some(_), None] => {
            let count = other.min(64) as u32;
            let (below, above) = (mask(count), mask(width).unbounded_shr(count));
            let [low, high] = [below, above].map(|bits| rng.u64(..) & bits);
            [below, !below, above, !above, below.wrapping_add(1), other, low, high]
        }
        [None, Some(_)] => {
            let [low, high] = [other.trailing_zeros(), 64 - other.leading_zeros()].map(u64::from);
            let rest = |count| u64::from(width).wrapping_sub(count);
            [low, high, rest(low), rest(high), other, low, high, rest(high)]
        }
        [Some(limit), Some(_)] => {
            let rest = limit - other;
            [other, other, rest, rest - 1, other + 1, other.wrapping_sub(1), other, rest]
        }
        [None, None] => {
            let close = near(rng, other, 8);
            let next = other.wrapping_add(if rng.bool() { 1 } else { u64::MAX });
            let [subset, disjoint] = [other, !other].map(|bits| bits & rng.u64(..));
            [other, other, other.wrapping_neg(), !other, close, next, subset, disjoint]
        }
    };
    options[rng.usize(..options.len())]
}

/// A corner case that depends on `seed` alone, so that it need not be stored. It is not masked.
pub fn corner(seed: u64, width: Width) -> u64 {
    let random = scramble(seed);
    let bit = 1u64 << ((seed >> 8) % u64::from(width));
    let boundary = 1u64 << ((8 << (seed >> 16 & 3)).min(width) - 1);
    let nudge = (random % 3).wrapping_sub(1);
    let magnitude = match seed >> 1 & 7 {
        0 => 0,
        1 => random & 3,
        2 => random % u64::from(2 * width),
        3 => bit,
        4 => bit.wrapping_add(nudge),
        5 => boundary.wrapping_add(nudge),
        6 => random & (bit - 1),
        _ => random,
    };
    if seed & 0x30 == 0 { !magnitude } else { magnitude }
}

/// The SplitMix64 finaliser.
pub fn scramble(seed: u64) -> u64 {
    let z = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}
