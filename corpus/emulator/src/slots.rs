//! All state outside memory, as one array of words: registers, counters, and an observer's own.

use std::ops::{Index, IndexMut};

use synth_isa::{Machine, Reg};

/// A position in [`Slots`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u32);

impl Slot {
    /// How many more loop iterations may run before the emulator looks up from its work.
    pub(super) const FUEL: Slot = Slot(0);
    /// How compiled code reports a fault: 0, or a code for its kind and its instruction.
    pub(super) const TRAP: Slot = Slot(1);
    pub(super) const TRAP_ADDRESS: Slot = Slot(2);
    /// The rounding mode and exception flags. Only routines write it.
    pub(super) const FLOAT_STATUS: Slot = Slot(3);
    /// One more than the address of the last load-reserved, or 0.
    pub(super) const RESERVATION: Slot = Slot(4);
    const FLOATS: u32 = 5;
    const REGISTERS: u32 = Self::FLOATS + 32;

    pub(super) fn float(number: u32) -> Slot {
        Slot(Self::FLOATS + number % 32)
    }

    /// Where a register of the description is kept.
    pub fn register(register: Reg) -> Slot {
        Slot(Self::REGISTERS + register.index() as u32)
    }

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The words. Each is masked to the width at which it is read.
#[derive(Clone, Debug)]
pub struct Slots(Vec<u64>);

impl Slots {
    pub(super) fn new(machine: &Machine) -> Self {
        Slots(vec![0; Slot::REGISTERS as usize + machine.registers().len()])
    }

    /// A new slot that holds `word`.
    pub fn add(&mut self, word: u64) -> Slot {
        self.0.push(word);
        Slot(u32::try_from(self.0.len() - 1).expect("fewer slots than bytes of code"))
    }

    pub(super) fn words_mut(&mut self) -> &mut [u64] {
        &mut self.0
    }
}

impl Index<Slot> for Slots {
    type Output = u64;

    #[inline]
    fn index(&self, slot: Slot) -> &u64 {
        &self.0[slot.index()]
    }
}

impl IndexMut<Slot> for Slots {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut u64 {
        &mut self.0[slot.index()]
    }
}
