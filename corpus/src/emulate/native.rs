//! The only unsafe code of the project: calling compiled code, and giving pages back.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;

use memmap2::{Mmap, MmapMut, UncheckedAdvice};

use super::compile::MachineCode;
use super::memory::Memory;
use super::slots::Slots;

/// A multiple of every host's page size.
const HOST_PAGE: usize = 64 << 10;

/// Compiled blocks, ready to run.
pub struct Native {
    code: Mmap,
    slots_needed: usize,
}

impl Native {
    /// Puts the code in memory that can be executed, and no longer written.
    pub fn new(compiled: &MachineCode) -> io::Result<Self> {
        let mut code = MmapMut::map_anon(compiled.bytes().len())?;
        code.copy_from_slice(compiled.bytes());
        Ok(Native { code: code.make_exec()?, slots_needed: compiled.slots_needed() })
    }

    /// Runs from the block at position `entry` until control leaves, and gives the next address.
    #[inline]
    pub fn run(&self, entry: u32, slots: &mut Slots, memory: &mut Memory) -> u64 {
        type Function = unsafe extern "C" fn(*mut u64, *mut u8, u32) -> u64;
        let slots = &mut slots.words_mut()[..self.slots_needed];
        // SAFETY: only `compile` makes a `MachineCode`: a function of this type, with no
        // relocations, that takes any `entry`. It touches slots at fixed positions below
        // `slots_needed`. It touches `memory` at positions that it has masked to a table or to
        // the space, or has compared with a limit, and no limit lies beyond the space. Both are
        // borrowed exclusively. It calls only `Routine`s, which are safe functions.
        unsafe {
            let function = std::mem::transmute::<*const u8, Function>(self.code.as_ptr());
            function(slots.as_mut_ptr(), memory.as_mut_ptr(), entry)
        }
    }
}

/// Fills a range of private, anonymous memory with zeros, and frees the pages behind it.
pub fn release(memory: &mut MmapMut, range: Range<usize>) {
    let whole = range.start.next_multiple_of(HOST_PAGE)..range.end / HOST_PAGE * HOST_PAGE;
    assert!(range.end <= memory.len());
    // SAFETY: the advice acts as a write of zeros to whole pages within `memory`, which is
    // borrowed exclusively.
    let freed = !whole.is_empty()
        && unsafe {
            memory.unchecked_advise_range(UncheckedAdvice::DontNeed, whole.start, whole.len())
        }
        .is_ok();
    if freed {
        memory[range.start..whole.start].fill(0);
        memory[whole.end..range.end].fill(0);
    } else {
        memory[range].fill(0);
    }
}
