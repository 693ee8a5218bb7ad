//! The F and D extensions. Moves, signs and NaN-boxing are terms; arithmetic calls a routine.

use synth_isa::term::{BinaryOp, CompareOp, TermId, Width, mask};

use super::routines::{DOUBLE, DYNAMIC, ROUNDING_SHIFT, ROUNDINGS, Routines, SINGLE};
use super::{Fields, Lowering, opcode};
use crate::block::{Routine, Trap};
use crate::slots::Slot;

impl Lowering<'_> {
    /// `None` if the word is no such instruction.
    pub(super) fn float(&mut self, word: Fields) -> Option<()> {
        let signed_field = |field: u32| i64::from((field << 20) as i32 >> 20) as u64;
        match word.opcode() {
            opcode::LOAD_FLOAT => {
                self.load_float(word.rd(), word.rs1(), signed_field(word.0 >> 20), word.funct3())
            }
            opcode::STORE_FLOAT => {
                let offset = signed_field(word.bits(25, 7) << 5 | word.rd());
                self.store_float(word.rs2(), word.rs1(), offset, word.funct3())
            }
            opcode::FLOAT => self.operate(word),
            fused => {
                let (routines, width) = format(word)?;
                let rounding = self.rounding(word)?;
                let [a, b, c] =
                    [word.rs1(), word.rs2(), word.funct5()].map(|r| self.unboxed(r, width));
                let a = if fused & 8 == 0 { a } else { self.negated(a) };
                let c = if fused & 4 == 0 { c } else { self.negated(c) };
                let result = self.block.call(routines.multiply_add, rounding, &[a, b, c], width);
                self.set_float(word.rd(), result)
            }
        }
    }

    /// The loads and stores of the C extension.
    pub(super) fn compressed_float(&mut self, half: Fields) -> Option<()> {
        const STACK_POINTER: u32 = 2;
        let (is_store, is_single) = (half.bits(15, 1) == 1, half.bits(14, 1) == 1);
        if half.bits(13, 1) == 0 || (is_single && self.width != 32) {
            return None;
        }
        // An offset's top bits are stored at the bottom of its field.
        let size = if is_single { 2 } else { 3 };
        let offset = |field: u32, bits: u32| {
            let wrapped = field % (1 << size);
            u64::from(field - wrapped + (wrapped << bits))
        };
        let (register, base, offset) = match (half.bits(0, 2), is_store) {
            (0, _) if is_single => {
                let offset = half.bits(10, 3) << 3 | half.bits(6, 1) << 2 | half.bits(5, 1) << 6;
                (8 + half.bits(2, 3), 8 + half.bits(7, 3), offset.into())
            }
            (0, _) => {
                let field = half.bits(10, 3) << 3 | half.bits(5, 2);
                (8 + half.bits(2, 3), 8 + half.bits(7, 3), offset(field, 6))
            }
            (2, false) => {
                (half.rd(), STACK_POINTER, offset(half.bits(12, 1) << 5 | half.bits(2, 5), 6))
            }
            (2, true) => (half.bits(2, 5), STACK_POINTER, offset(half.bits(7, 6), 6)),
            _ => return None,
        };
        let access = if is_store { Self::store_float } else { Self::load_float };
        access(self, register, base, offset, size)
    }

    fn operate(&mut self, word: Fields) -> Option<()> {
        let (routines, width) = format(word)?;
        let [a, b] = [word.rs1(), word.rs2()].map(|register| self.unboxed(register, width));
        let (variant, selector) = (word.funct3() as usize, word.rs2());
        let result = match (word.funct5(), selector) {
            (0, _) => self.rounded(word, routines.add, &[a, b], width)?,
            (1, _) => {
                let b = self.negated(b);
                self.rounded(word, routines.add, &[a, b], width)?
            }
            (2, _) => self.rounded(word, routines.multiply, &[a, b], width)?,
            (3, _) => self.rounded(word, routines.divide, &[a, b], width)?,
            (4, _) => self.with_sign(a, b, variant)?,
            (5, _) => self.block.call(*routines.extremes.get(variant)?, 0, &[a, b], width),
            (8, 0..2) if 32 << selector != width => {
                let other = self.unboxed(word.rs1(), 32 << selector);
                self.rounded(word, routines.from_other_format, &[other], width)?
            }
            (11, 0) => self.rounded(word, routines.root, &[a], width)?,
            (20, _) => {
                let bit = self.block.call(*routines.comparisons.get(variant)?, 0, &[a, b], 64);
                return self.set_integer(word.rd(), bit);
            }
            (24, _) => {
                let (bits, is_signed) = self.integer_type(selector)?;
                let most = mask(bits - Width::from(is_signed));
                let bounds = [if is_signed { !most } else { 0 }, most];
                let [least, most] = bounds.map(|bound| self.block.constant(bound, 64));
                let integer = self.rounded(word, routines.to_integer, &[a, least, most], 64)?;
                let integer = self.block.unsigned(integer, bits);
                return self.set_integer(word.rd(), integer);
            }
            (26, _) => {
                let (bits, is_signed) = self.integer_type(selector)?;
                let integer = self.integer(word.rs1(), bits);
                let integer = match is_signed {
                    true => self.block.signed(integer, 64),
                    false => self.block.unsigned(integer, 64),
                };
                let is_signed = self.block.constant(is_signed.into(), 64);
                self.rounded(word, routines.from_integer, &[integer, is_signed], width)?
            }
            (28, 0) if variant == 0 && width <= self.width => {
                let bits = self.float_bits(word.rs1(), width);
                return self.set_integer(word.rd(), bits);
            }
            (28, 0) if variant == 1 => {
                let class = self.block.call(routines.classify, 0, &[a], 64);
                return self.set_integer(word.rd(), class);
            }
            (30, 0) if variant == 0 && width <= self.width => self.integer(word.rs1(), width),
            _ => return None,
        };
        self.set_float(word.rd(), result)
    }

    fn load_float(&mut self, register: u32, base: u32, offset: u64, size: u32) -> Option<()> {
        let (address, width) = self.float_access(base, offset, size)?;
        let loaded = self.block.load(address, width);
        self.set_float(register, loaded)
    }

    fn store_float(&mut self, register: u32, base: u32, offset: u64, size: u32) -> Option<()> {
        let (address, width) = self.float_access(base, offset, size)?;
        let bits = self.float_bits(register, width);
        self.block.store(address, bits);
        Some(())
    }

    fn float_access(&mut self, base: u32, offset: u64, size: u32) -> Option<(TermId, Width)> {
        let base = self.integer(base, self.width);
        let address = self.block.with_constant(BinaryOp::Add, base, offset);
        matches!(size, 2 | 3).then_some((address, 8 << size))
    }

    fn with_sign(&mut self, a: TermId, b: TermId, variant: usize) -> Option<TermId> {
        let differs = self.block.binary(BinaryOp::Xor, a, b);
        let flips = match variant {
            0 => differs,
            1 => self.block.not(differs),
            2 => b,
            _ => return None,
        };
        let flip = self.block.with_constant(BinaryOp::And, flips, self.sign(a));
        Some(self.block.binary(BinaryOp::Xor, a, flip))
    }

    fn negated(&mut self, number: TermId) -> TermId {
        self.block.with_constant(BinaryOp::Xor, number, self.sign(number))
    }

    fn sign(&self, number: TermId) -> u64 {
        1 << (self.block.terms().width(number) - 1)
    }

    fn rounded(
        &mut self,
        word: Fields,
        routine: Routine,
        operands: &[TermId],
        width: Width,
    ) -> Option<TermId> {
        let rounding = self.rounding(word)?;
        Some(self.block.call(routine, rounding, operands, width))
    }

    fn rounding(&mut self, word: Fields) -> Option<u8> {
        let rounding = word.funct3() as u8;
        if rounding == DYNAMIC {
            // The mode is the same throughout a block, since changing it ends one.
            let status = self.block.get(Slot::FLOAT_STATUS, 64);
            let beyond = self.block.constant((ROUNDINGS.len() as u64) << ROUNDING_SHIFT, 64);
            let exists = self.block.compare(CompareOp::ULt, status, beyond);
            self.block.require(exists, Trap::Rounding, status);
        }
        (rounding == DYNAMIC || usize::from(rounding) < ROUNDINGS.len()).then_some(rounding)
    }

    /// The width of a conversion's integer, and whether it is signed.
    fn integer_type(&self, selector: u32) -> Option<(Width, bool)> {
        let bits = 32 << (selector / 2);
        (bits <= self.width).then_some((bits, selector.is_multiple_of(2)))
    }

    fn float_bits(&mut self, register: u32, width: Width) -> TermId {
        let whole = self.block.get(Slot::float(register), 64);
        self.block.unsigned(whole, width)
    }

    /// A single whose upper half is not all ones reads as NaN.
    fn unboxed(&mut self, register: u32, width: Width) -> TermId {
        let (bits, whole) = (self.float_bits(register, width), self.float_bits(register, 64));
        if width == 64 {
            return bits;
        }
        let upper = self.block.extract(whole, 32, 32);
        let is_boxed = self.block.equals(upper, mask(32));
        let nan = self.block.constant(SINGLE.format.nan(), 32);
        self.block.ite(is_boxed, bits, nan)
    }

    fn set_float(&mut self, register: u32, number: TermId) -> Option<()> {
        let upper = !mask(self.block.terms().width(number));
        let whole = self.block.unsigned(number, 64);
        let boxed = self.block.with_constant(BinaryOp::Or, whole, upper);
        self.block.set(Slot::float(register), boxed);
        Some(())
    }
}

fn format(word: Fields) -> Option<(&'static Routines, Width)> {
    [(&SINGLE, 32), (&DOUBLE, 64)].get(word.bits(25, 2) as usize).copied()
}
