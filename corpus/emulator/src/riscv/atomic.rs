//! The A extension. With one thread, each instruction is a load and a store.

use synth_isa::term::{BinaryOp, CompareOp};

use super::{Fields, Lowering};
use crate::block::Trap;
use crate::slots::Slot;

/// What becomes of the word in memory.
enum Update {
    Reserve,
    IfReserved,
    Swap,
    Combine(BinaryOp),
    Lesser(CompareOp),
    Greater(CompareOp),
}

impl Lowering<'_> {
    /// `None` if the word is no such instruction.
    pub(super) fn atomic(&mut self, word: Fields) -> Option<()> {
        let width = 8 << word.funct3();
        let update = match word.funct5() {
            _ if width < 32 || width > self.width => return None,
            0 => Update::Combine(BinaryOp::Add),
            1 => Update::Swap,
            2 if word.rs2() == 0 => Update::Reserve,
            3 => Update::IfReserved,
            4 => Update::Combine(BinaryOp::Xor),
            8 => Update::Combine(BinaryOp::Or),
            12 => Update::Combine(BinaryOp::And),
            16 => Update::Lesser(CompareOp::SLt),
            20 => Update::Greater(CompareOp::SLt),
            24 => Update::Lesser(CompareOp::ULt),
            28 => Update::Greater(CompareOp::ULt),
            _ => return None,
        };
        let (address, given) =
            (self.integer(word.rs1(), self.width), self.integer(word.rs2(), width));
        let block = &mut *self.block;
        let excess = block.with_constant(BinaryOp::And, address, (width / 8 - 1).into());
        let is_aligned = block.equals(excess, 0);
        block.require(is_aligned, Trap::Misaligned, address);
        let old = block.load(address, width);
        let reservation = block.with_constant(BinaryOp::Add, address, 1);
        let (new, result) = match update {
            Update::Reserve => {
                block.set(Slot::RESERVATION, reservation);
                return self.set_integer(word.rd(), old);
            }
            Update::IfReserved => {
                let held = block.get(Slot::RESERVATION, self.width);
                let succeeds = block.compare(CompareOp::Eq, held, reservation);
                let (none, fails) = (block.constant(0, self.width), block.not(succeeds));
                block.set(Slot::RESERVATION, none);
                (block.ite(succeeds, given, old), block.unsigned(fails, width))
            }
            Update::Swap => (given, old),
            Update::Combine(op) => (block.binary(op, old, given), old),
            Update::Lesser(less) => {
                let stays = block.compare(less, old, given);
                (block.ite(stays, old, given), old)
            }
            Update::Greater(less) => {
                let stays = block.compare(less, given, old);
                (block.ite(stays, old, given), old)
            }
        };
        block.store(address, new);
        self.set_integer(word.rd(), result)
    }
}
