//! A block's values in the host's 64-bit registers, and the pure micro-ops over them.
//!
//! A narrow result is masked only when a later micro-op depends on its upper bits.

use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData};
use synth_isa::term::{BinaryOp, CompareOp, UnaryOp, Width, mask, to_signed};

use crate::block::{Block, MicroOp, Op, Value};
use crate::slots::Slot;

/// Where a value is.
#[derive(Clone, Copy)]
pub enum Word {
    Constant(u64),
    /// Not loaded yet.
    InSlot(Slot),
    Masked(ir::Value),
    /// The bits beyond the width are anything.
    Unmasked(ir::Value, Width),
}

pub struct Words<'f> {
    pub cursor: FuncCursor<'f>,
    pub slots_needed: usize,
    slots: ir::Value,
    frame: Vec<Word>,
}

impl<'f> Words<'f> {
    /// `slots` is the address of the first.
    pub fn new(cursor: FuncCursor<'f>, slots: ir::Value) -> Self {
        Words { cursor, slots_needed: 0, slots, frame: Vec::new() }
    }

    pub fn begin(&mut self, block: &Block) {
        self.frame = vec![Word::Constant(0); block.values.into()];
        for (value, &constant) in (0..block.values).zip(&block.constants) {
            self.define(value, Word::Constant(constant));
        }
        block.reads.iter().for_each(|&(value, slot)| self.define(value, Word::InSlot(slot)));
    }

    pub fn define(&mut self, value: Value, word: Word) {
        self.frame[value as usize] = word;
    }

    /// The result of a pure micro-op.
    pub fn compute(&mut self, uop: &MicroOp) -> Word {
        let ([a, b, c], width) = (uop.operands, Width::from(uop.width));
        match uop.op {
            Op::Unary(op) => self.unary(op, a, width),
            Op::Shift(op) => self.shift(op, a, b, width),
            Op::Binary(op) => self.binary(op, a, b, width),
            Op::Compare(op) => {
                let (test, [a, b]) = match op {
                    CompareOp::Eq => (IntCC::Equal, [a, b].map(|v| self.unsigned(v))),
                    CompareOp::ULt => (IntCC::UnsignedLessThan, [a, b].map(|v| self.unsigned(v))),
                    CompareOp::SLt => {
                        (IntCC::SignedLessThan, [a, b].map(|v| self.signed(v, width)))
                    }
                };
                let bit = self.ins().icmp(test, a, b);
                Word::Masked(self.ins().uextend(I64, bit))
            }
            Op::Ite => {
                let [bit, b, c] = [a, b, c].map(|value| self.unsigned(value));
                Word::Masked(self.ins().select(bit, b, c))
            }
            Op::Extract { low: 0 } => Word::Unmasked(self.low_bits(a, width), width),
            Op::Extract { low } => {
                let a = self.low_bits(a, Width::from(low) + width);
                let low = self.constant(low.into());
                Word::Unmasked(self.ins().ushr(a, low), width)
            }
            Op::SignExtend { from } => Word::Unmasked(self.signed(a, from.into()), width),
            Op::Concat { low_width } => {
                let (high, low) = (self.unsigned(a), self.unsigned(b));
                let low_width = self.constant(low_width.into());
                let high = self.ins().ishl(high, low_width);
                Word::Masked(self.ins().bor(high, low))
            }
            Op::Load | Op::Peek | Op::Store | Op::Require(_) | Op::Call { .. } => {
                unreachable!("not pure")
            }
        }
    }

    /// Writes all slots as if at once.
    pub fn write_slots(&mut self, writes: &[(Slot, Value)]) {
        for &(_, value) in writes {
            if let Word::InSlot(_) = self.frame[value as usize] {
                self.unsigned(value);
            }
        }
        for &(slot, value) in writes {
            let word = self.unsigned(value);
            self.store_slot(slot, word);
        }
    }

    /// A value with zeros above it.
    pub fn unsigned(&mut self, value: Value) -> ir::Value {
        let masked = match self.frame[value as usize] {
            // Made afresh for each use, so that it becomes an immediate.
            Word::Constant(constant) => return self.constant(constant),
            Word::InSlot(slot) => self.load_slot(slot),
            Word::Masked(word) | Word::Unmasked(word, 64) => word,
            Word::Unmasked(word, width @ (8 | 16 | 32)) => {
                let narrow = self.ins().ireduce(integer(width), word);
                self.ins().uextend(I64, narrow)
            }
            Word::Unmasked(word, width) => self.and(word, mask(width)),
        };
        self.define(value, Word::Masked(masked));
        masked
    }

    /// A value that is right in its low `width` bits.
    pub fn low_bits(&mut self, value: Value, width: Width) -> ir::Value {
        match self.frame[value as usize] {
            Word::Unmasked(word, right) if right >= width => word,
            _ => self.unsigned(value),
        }
    }

    /// A value of `width` bits, with its sign above it.
    fn signed(&mut self, value: Value, width: Width) -> ir::Value {
        if let Word::Constant(constant) = self.frame[value as usize] {
            return self.constant(to_signed(constant, width) as u64);
        }
        let word = self.low_bits(value, width);
        match width {
            64 => word,
            8 | 16 | 32 => {
                let narrow = self.ins().ireduce(integer(width), word);
                self.ins().sextend(I64, narrow)
            }
            _ => {
                let spare = self.constant((64 - width).into());
                let raised = self.ins().ishl(word, spare);
                self.ins().sshr(raised, spare)
            }
        }
    }

    fn unary(&mut self, op: UnaryOp, a: Value, width: Width) -> Word {
        let a = match op {
            UnaryOp::Not | UnaryOp::Neg | UnaryOp::Ctz => self.low_bits(a, width),
            UnaryOp::Clz | UnaryOp::Popcount => self.unsigned(a),
        };
        match op {
            UnaryOp::Not => Word::Unmasked(self.ins().bnot(a), width),
            UnaryOp::Neg => Word::Unmasked(self.ins().ineg(a), width),
            UnaryOp::Clz => {
                let zeros = self.ins().clz(a);
                Word::Masked(self.add(zeros, u64::from(width).wrapping_sub(64)))
            }
            UnaryOp::Ctz => {
                let above = self.constant(!mask(width));
                let bounded = self.ins().bor(a, above);
                Word::Masked(self.ins().ctz(bounded))
            }
            UnaryOp::Popcount => Word::Masked(self.ins().popcnt(a)),
        }
    }

    fn binary(&mut self, op: BinaryOp, a: Value, b: Value, width: Width) -> Word {
        use BinaryOp::*;
        let is_masked = |value: Value| !matches!(self.frame[value as usize], Word::Unmasked(..));
        let masked = match op {
            And => is_masked(a) || is_masked(b),
            Or | Xor => is_masked(a) && is_masked(b),
            _ => false,
        };
        let [x, y] = [a, b].map(|value| match op {
            And | Or | Xor | Add | Sub | Mul => self.low_bits(value, width),
            SMulHigh | SDiv | SRem => self.signed(value, width),
            UMulHigh | UDiv | URem | Shl | LShr | AShr => self.unsigned(value),
        });
        let word = match op {
            And => self.ins().band(x, y),
            Or => self.ins().bor(x, y),
            Xor => self.ins().bxor(x, y),
            Add => self.ins().iadd(x, y),
            Sub => self.ins().isub(x, y),
            Mul => self.ins().imul(x, y),
            UMulHigh | SMulHigh => {
                // With one factor at the top of the register, the high half is the host's.
                let spare = self.constant((64 - width).into());
                let x = if width == 64 { x } else { self.ins().ishl(x, spare) };
                if op == UMulHigh { self.ins().umulhi(x, y) } else { self.ins().smulhi(x, y) }
            }
            UDiv | URem | SDiv | SRem => self.divide(op, x, y),
            Shl | LShr | AShr => {
                let (Word::Masked(near) | Word::Unmasked(near, _)) = self.shift(op, a, b, width)
                else {
                    unreachable!("a shift is computed")
                };
                let far = if op == AShr { self.sign_mask(a, width) } else { self.constant(0) };
                let is_near = self.test(IntCC::UnsignedLessThan, y, width.into());
                self.ins().select(is_near, near, far)
            }
        };
        if masked { Word::Masked(word) } else { Word::Unmasked(word, width) }
    }

    /// Right only for a count below the width.
    fn shift(&mut self, op: BinaryOp, a: Value, count: Value, width: Width) -> Word {
        let count = self.unsigned(count);
        match op {
            BinaryOp::Shl => {
                let a = self.low_bits(a, width);
                Word::Unmasked(self.ins().ishl(a, count), width)
            }
            BinaryOp::LShr => {
                let a = self.unsigned(a);
                Word::Masked(self.ins().ushr(a, count))
            }
            _ => {
                let a = self.signed(a, width);
                Word::Unmasked(self.ins().sshr(a, count), width)
            }
        }
    }

    /// The host traps on a divisor of 0, and on -1 if signed. Those divide by 1 and are mended.
    fn divide(&mut self, op: BinaryOp, x: ir::Value, y: ir::Value) -> ir::Value {
        let by_zero = self.test(IntCC::Equal, y, 0);
        let is_special = if matches!(op, BinaryOp::SDiv | BinaryOp::SRem) {
            let above = self.add(y, 1);
            self.test(IntCC::UnsignedLessThan, above, 2)
        } else {
            by_zero
        };
        let (one, ones) = (self.constant(1), self.constant(u64::MAX));
        let divisor = self.ins().select(is_special, one, y);
        let (usual, for_zero) = match op {
            BinaryOp::UDiv => (self.ins().udiv(x, divisor), ones),
            BinaryOp::URem => (self.ins().urem(x, divisor), x),
            BinaryOp::SRem => (self.ins().srem(x, divisor), x),
            _ => {
                let (quotient, negated) = (self.ins().sdiv(x, divisor), self.ins().ineg(x));
                let is_negative = self.test(IntCC::SignedLessThan, x, 0);
                let for_zero = self.ins().select(is_negative, one, ones);
                (self.ins().select(is_special, negated, quotient), for_zero)
            }
        };
        self.ins().select(by_zero, for_zero, usual)
    }

    fn sign_mask(&mut self, value: Value, width: Width) -> ir::Value {
        let (word, top) = (self.signed(value, width), self.constant(63));
        self.ins().sshr(word, top)
    }

    pub fn load_slot(&mut self, slot: Slot) -> ir::Value {
        let offset = self.offset(slot);
        self.cursor.ins().load(I64, MemFlagsData::trusted(), self.slots, offset)
    }

    pub fn store_slot(&mut self, slot: Slot, word: ir::Value) {
        let offset = self.offset(slot);
        self.cursor.ins().store(MemFlagsData::trusted(), word, self.slots, offset);
    }

    pub fn slot_address(&mut self, slot: Slot) -> ir::Value {
        let offset = self.offset(slot);
        self.add(self.slots, offset as u64)
    }

    fn offset(&mut self, slot: Slot) -> i32 {
        self.slots_needed = self.slots_needed.max(slot.index() + 1);
        i32::try_from(8 * slot.index()).expect("fewer slots than that fit in memory")
    }

    pub fn ins(&mut self) -> impl InstBuilder<'_> {
        self.cursor.ins()
    }

    pub fn constant(&mut self, constant: u64) -> ir::Value {
        self.ins().iconst(I64, constant as i64)
    }

    pub fn and(&mut self, word: ir::Value, constant: u64) -> ir::Value {
        let constant = self.constant(constant);
        self.ins().band(word, constant)
    }

    pub fn add(&mut self, word: ir::Value, constant: u64) -> ir::Value {
        if constant == 0 {
            return word;
        }
        let constant = self.constant(constant);
        self.ins().iadd(word, constant)
    }

    fn test(&mut self, test: IntCC, word: ir::Value, constant: u64) -> ir::Value {
        let constant = self.constant(constant);
        self.ins().icmp(test, word, constant)
    }
}

fn integer(width: Width) -> ir::Type {
    ir::Type::int(width as u16).expect("a width of the host's")
}
