//! The control and status registers that a user program has: `fcsr` and the counters.

use synth_isa::term::{BinaryOp, mask};

use super::routines::ROUNDING_SHIFT;
use super::{Fields, Lowering};

impl Lowering<'_> {
    /// `None` if the word is no such instruction.
    pub(super) fn status_register(&mut self, word: Fields) -> Option<()> {
        const WRITE: u32 = 1;
        const SET: u32 = 2;
        const CLEAR: u32 = 3;
        let (action, number) = (word.funct3() % 4, word.0 >> 20);
        let zero = self.block.constant(0, 64);
        let (low, bits) = match number {
            _ if action == 0 => return None,
            1 => (0, ROUNDING_SHIFT),
            2 => (ROUNDING_SHIFT, 3),
            3 => (0, ROUNDING_SHIFT + 3),
            0xc00..=0xc02 | 0xc80..=0xc82 if action != WRITE && word.rs1() == 0 => {
                let low = if number < 0xc80 { 0 } else { 32 };
                if low + self.width > 64 {
                    return None;
                }
                let time = self.block.call(nanoseconds, 0, &[zero], 64);
                let part = self.block.extract(time, low, self.width);
                return self.set_integer(word.rd(), part);
            }
            _ => return None,
        };
        let given = match word.funct3() / 4 {
            0 => self.integer(word.rs1(), bits),
            _ => self.block.constant(word.rs1().into(), bits),
        };
        let block = &mut *self.block;
        let given = block.unsigned(given, 64);
        let given = block.with_constant(BinaryOp::Shl, given, low.into());
        let cleared_and_set = match action {
            SET => [zero, given],
            CLEAR => [given, zero],
            _ => [block.constant(mask(bits) << low, 64), given],
        };
        let old = block.call(exchange, 0, &cleared_and_set, 64);
        let field = block.extract(old, low, bits);
        let field = block.unsigned(field, self.width);
        self.set_integer(word.rd(), field)
    }
}

extern "C" fn exchange(cleared: u64, set: u64, _: u64, _: u64, status: &mut u64) -> u64 {
    std::mem::replace(status, *status & !cleared | set)
}

/// Cycles, time and retired instructions all follow the host's clock, as under QEMU.
extern "C" fn nanoseconds(_: u64, _: u64, _: u64, _: u64, _: &mut u64) -> u64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
