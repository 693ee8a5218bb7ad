//! Each term operator as a loop over lanes, written so that the compiler vectorizes it.

use std::fmt::Debug;
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::vectorized;
use crate::{BinaryOp, CompareOp, Term, TermId, Terms, UnaryOp, Width, mask};

/// How many inputs run side by side.
pub const LANES: usize = 64;

/// The integer that holds a word in one lane. Narrow machines get twice the lanes a vector.
pub trait Lane: Copy + Default + Debug + Eq + Send + Sync + 'static {
    /// Its width.
    const BITS: Width;
    /// The low bits of `word`.
    fn new(word: u64) -> Self;
    /// With zeros above.
    fn get(self) -> u64;
    /// A shift with a result of `width` bits, without the detour through 64.
    fn shift(self, op: BinaryOp, count: Self, width: Width) -> Self;
    /// Stirs the bits, one to one.
    fn mix(self) -> Self;
}

macro_rules! lane {
    ($unsigned:ty, $signed:ty) => {
        impl Lane for $unsigned {
            const BITS: Width = <$unsigned>::BITS;

            #[inline(always)]
            fn new(word: u64) -> Self {
                word as Self
            }

            #[inline(always)]
            fn get(self) -> u64 {
                self as u64
            }

            #[inline(always)]
            fn shift(self, op: BinaryOp, count: Self, width: Width) -> Self {
                let (top, spare) = (Self::BITS as Self - 1, Self::BITS - width);
                let shifted = match op {
                    BinaryOp::AShr => {
                        (((self << spare) as $signed >> spare) >> count.min(top)) as Self
                    }
                    _ if count > top => 0,
                    BinaryOp::Shl => self << count,
                    _ => self >> count,
                };
                shifted & (Self::MAX >> spare)
            }

            #[inline(always)]
            fn mix(self) -> Self {
                let stirred = (self ^ (self >> (Self::BITS / 2)))
                    .wrapping_mul(0x9e37_79b9_85eb_ca6b_u64 as Self);
                (stirred ^ (stirred >> 15)).wrapping_mul(0xd6e8_feb8_c2b2_ae35_u64 as Self)
            }
        }
    };
}

lane!(u32, i32);
lane!(u64, i64);

/// One word in each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(64))]
pub struct Lanes<L>(pub [L; LANES]);

impl<L: Lane> Default for Lanes<L> {
    fn default() -> Self {
        Self::splat(0)
    }
}

impl<L> Deref for Lanes<L> {
    type Target = [L; LANES];

    #[inline(always)]
    fn deref(&self) -> &[L; LANES] {
        &self.0
    }
}

impl<L> DerefMut for Lanes<L> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [L; LANES] {
        &mut self.0
    }
}

/// Arbitrary odd numbers, two for each lane.
const KEYS: [[u32; LANES]; 2] = {
    let (mut keys, mut state, mut n) = ([[0; LANES]; 2], 0x2545_f491_4f6c_dd1d_u64, 0);
    while n < 2 * LANES {
        state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        keys[n / LANES][n % LANES] = (state >> 32) as u32 | 1;
        n += 1;
    }
    keys
};

/// The bits that a cell may have at the start, in each lane.
const KEPT: [i32; LANES] = {
    let (mut kept, mut lane) = ([-1; LANES], 3);
    while lane < LANES {
        kept[lane] = (KEYS[1][lane] >> 29) as i32;
        lane += 4;
    }
    kept
};

/// Sets each lane of `$out` to a word that is computed from its index.
macro_rules! each {
    ($out:expr, |$lane:ident| $word:expr) => {
        for $lane in 0..LANES {
            $out[$lane] = L::new($word);
        }
    };
}

/// Repeats `$body` with `$op` a constant, so that each operator gets a loop of its own.
macro_rules! specialize {
    ($op:ident: $type:ident { $($variant:ident)* } => $body:expr) => {
        match $op { $($type::$variant => { let $op = $type::$variant; $body })* }
    };
}

impl<L: Lane> Lanes<L> {
    /// `word` in every lane.
    #[inline(always)]
    pub fn splat(word: u64) -> Self {
        Lanes([L::new(word); LANES])
    }

    /// A hash of all lanes.
    pub fn fingerprint(&self) -> u64 {
        let sum = vectorized(
            #[inline(always)]
            || {
                // Products of pairs of keyed halves: different vectors all but never agree.
                let half = |lane: usize, part: usize| {
                    u64::from(
                        ((self[lane].get() >> (32 * part)) as u32).wrapping_add(KEYS[part][lane]),
                    )
                };
                let mut sum = 0u64;
                for part in 0..L::BITS as usize / 32 {
                    for lane in 0..LANES / 2 {
                        sum = sum.wrapping_add(half(lane, part) * half(lane + LANES / 2, part));
                    }
                }
                sum
            },
        );
        sum.mix()
    }

    /// Sets this to `op a`.
    #[inline(always)]
    pub fn unary(&mut self, op: UnaryOp, a: &Self, width: Width) {
        specialize!(op: UnaryOp { Not Neg Clz Ctz Popcount } => each!(self, |n| op.apply(a[n].get(), width)));
    }

    /// Sets this to `a op b`.
    #[inline(always)]
    pub fn binary(&mut self, op: BinaryOp, a: &Self, b: &Self, width: Width) {
        let low_bits = L::new(mask(width));
        specialize!(op: BinaryOp { And Or Xor Add Sub Mul UMulHigh SMulHigh UDiv URem SDiv SRem Shl LShr AShr } => {
            use BinaryOp::*;
            match op {
                Shl | LShr | AShr => each!(self, |n| a[n].shift(op, b[n], width).get()),
                // Low bits depend only on low bits, and a constant width lets the lanes stay narrow.
                And | Or | Xor | Add | Sub | Mul => each!(self, |n| op.apply(a[n].get(), b[n].get(), L::BITS) & low_bits.get()),
                _ if width == L::BITS => each!(self, |n| op.apply(a[n].get(), b[n].get(), L::BITS)),
                _ => each!(self, |n| op.apply(a[n].get(), b[n].get(), width)),
            }
        });
    }

    /// Sets this to the bit `a op b`.
    #[inline(always)]
    pub fn compare(&mut self, op: CompareOp, a: &Self, b: &Self, width: Width) {
        let to_top =
            |word: L| word.shift(BinaryOp::Shl, L::new((L::BITS - width).into()), L::BITS).get();
        specialize!(op: CompareOp { Eq ULt SLt } => each!(self, |n| op.apply(to_top(a[n]), to_top(b[n]), L::BITS).into()));
    }

    /// A bit for each lane in which the two are equal.
    #[inline(always)]
    pub fn agreement(&self, other: &Self) -> u64 {
        let mut bits = 0;
        for lane in 0..LANES {
            bits |= u64::from(self[lane] == other[lane]) << lane;
        }
        bits
    }
}

/// Computes `id` into `out`, given the lanes of all terms before it.
#[inline(always)]
pub(super) fn compute<L: Lane>(terms: &Terms, id: TermId, values: &[Lanes<L>], out: &mut Lanes<L>) {
    let width = terms.width(id);
    let of = |id: TermId| &values[id.index()];
    let by = |count: Width| L::new(count.into());
    match terms[id] {
        Term::Const(word) => *out = Lanes::splat(word),
        Term::Var(_) => {}
        Term::Unary(op, a) => out.unary(op, of(a), width),
        Term::Binary(op, a, b) => out.binary(op, of(a), of(b), width),
        Term::Compare(op, a, b) => out.compare(op, of(a), of(b), terms.width(a)),
        Term::Ite(bit, a, b) => {
            let (bit, a, b) = (of(bit), of(a), of(b));
            each!(out, |n| b[n].get() ^ (bit[n].get().wrapping_neg() & (a[n].get() ^ b[n].get())));
        }
        Term::Extract(a, low) => {
            let a = of(a);
            each!(out, |n| a[n].shift(BinaryOp::LShr, by(low), width).get());
        }
        Term::ZeroExtend(a) => *out = *of(a),
        Term::SignExtend(a) => {
            let (sign, low_bits, a) = (1 << (terms.width(a) - 1), mask(width), of(a));
            each!(out, |n| (a[n].get() ^ sign).wrapping_sub(sign) & low_bits);
        }
        Term::Concat(high, low) => {
            let (count, high, low) = (by(terms.width(low)), of(high), of(low));
            each!(out, |n| high[n].shift(BinaryOp::Shl, count, width).get() | low[n].get());
        }
        Term::Memory(..) => *out = Lanes::splat(0),
        Term::Load(memory, address) => {
            let cells = 0..width / terms.width(memory);
            let mut word = Lanes::<L>::splat(0);
            for position in cells.rev() {
                let (cell, up) = (
                    cell_at(terms, memory, address, position, values).1,
                    2u64 << (terms.width(memory) - 1),
                );
                each!(word, |n| word[n].get().wrapping_mul(up) | cell[n].get());
            }
            *out = word;
        }
        // The sum of a hash of each cell, less that sum at the start: equal memories have equal
        // sums, whatever stores made them.
        Term::Store(memory, address, value) => {
            let mut sum = *of(memory);
            for position in 0..terms.width(value) / width {
                let (place, old) = cell_at(terms, memory, address, position, values);
                let (mut new, count) =
                    (Lanes::<L>::splat(0), Lanes::splat((position * width).into()));
                new.binary(BinaryOp::LShr, of(value), &count, width);
                each!(sum, |n| {
                    let place = place[n].mix().get();
                    let (new, old) = (new[n], old[n]);
                    sum[n]
                        .get()
                        .wrapping_add(L::new(place ^ new.get()).mix().get())
                        .wrapping_sub(L::new(place ^ old.get()).mix().get())
                });
            }
            *out = sum;
        }
    }
}

/// What a cell holds at the start in lane `lane`. Some lanes hold only small values.
#[inline(always)]
pub(super) fn start_cell<L: Lane>(memory: u8, address: L, lane: usize) -> u64 {
    let random = L::new(address.get() ^ u64::from(KEYS[0][lane]) ^ u64::from(memory) << 20)
        .mix()
        .mix()
        .get();
    (random ^ L::new(random).shift(BinaryOp::LShr, L::new(13), L::BITS).get())
        & L::new(i64::from(KEPT[lane]) as u64).get()
}

/// The address `position` cells after `address`, and what `memory` holds there.
#[inline(always)]
fn cell_at<L: Lane>(
    terms: &Terms,
    memory: TermId,
    address: TermId,
    position: Width,
    values: &[Lanes<L>],
) -> (Lanes<L>, Lanes<L>) {
    let (width, wrap) = (terms.width(memory), mask(terms.width(address)));
    let (id, low_bits, address) =
        (terms.memory_of(memory).0, mask(width), &values[address.index()]);
    let (mut place, mut cell) = (Lanes::<L>::splat(0), Lanes::<L>::splat(0));
    each!(place, |n| address[n].get().wrapping_add(position.into()) & wrap);
    each!(cell, |n| start_cell(id, place[n], n) & low_bits);
    let stores: SmallVec<(TermId, TermId), 4> = terms.stores(memory).collect();
    for &(start, value) in stores.iter().rev() {
        let (cells, start, value) =
            (terms.width(value) / width, &values[start.index()], &values[value.index()]);
        each!(cell, |n| {
            let offset = L::new(place[n].get().wrapping_sub(start[n].get()) & wrap).get();
            let part =
                value[n].shift(BinaryOp::LShr, L::new(offset.wrapping_mul(width.into())), width);
            if offset < cells.into() { part.get() } else { cell[n].get() }
        });
    }
    (place, cell)
}
