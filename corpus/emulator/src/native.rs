//! Maps compiled code and calls it. This and `host` hold all of the project's unsafe code.
#![allow(unsafe_code)]

use std::io;

use memmap2::{Mmap, MmapMut};

use super::compile::MachineCode;
use super::memory::Memory;
use super::slots::Slots;

/// Regions share mappings of this size, which spares the host's TLB. Only x86 keeps its
/// instruction cache in step with a page that is written again, so elsewhere each has its own.
const SHARED_MAPPING: usize = if cfg!(target_arch = "x86_64") { 256 << 10 } else { 0 };
const ALIGNMENT: usize = 64;

/// Compiled regions, in memory that is never both writable and executable.
#[derive(Default)]
pub struct Native {
    mappings: Vec<Mmap>,
    /// How many bytes of the last mapping are taken.
    used: usize,
    regions: Vec<Region>,
}

/// Where a region's code starts, in one of the mappings.
struct Region {
    code: *const u8,
    slots_needed: usize,
}

impl Native {
    /// Adds a region, and gives its number. On failure, all regions are gone.
    pub fn add(&mut self, compiled: &MachineCode) -> io::Result<u32> {
        let Native { mut mappings, used, mut regions } = std::mem::take(self);
        let bytes = compiled.bytes();
        let (mut mapping, start) = match mappings.pop_if(|last| used + bytes.len() <= last.len()) {
            Some(last) => (last.make_mut()?, used),
            None => (MmapMut::map_anon(bytes.len().max(SHARED_MAPPING))?, 0),
        };
        mapping[start..][..bytes.len()].copy_from_slice(bytes);
        let mapping = mapping.make_exec()?;
        regions.push(Region {
            code: mapping[start..].as_ptr(),
            slots_needed: compiled.slots_needed(),
        });
        mappings.push(mapping);
        *self =
            Native { mappings, used: (start + bytes.len()).next_multiple_of(ALIGNMENT), regions };
        Ok(self.regions.len() as u32 - 1)
    }

    /// Runs a region from its block at position `entry` until control leaves it, and gives the
    /// next address.
    #[inline]
    pub fn run(&self, region: u32, entry: u32, slots: &mut Slots, memory: &mut Memory) -> u64 {
        type Entry = unsafe extern "C" fn(*mut u64, *mut u8, u32) -> u64;
        let Region { code, slots_needed } = self.regions[region as usize];
        let slots = &mut slots.words_mut()[..slots_needed];
        // SAFETY: `code` points to a `MachineCode` in a mapping that `self` owns and never moves.
        // Only `compile` makes one: a function of this type, with no relocations, that takes any
        // `entry`. It touches slots at fixed positions below `slots_needed`. It touches `memory`
        // at positions that it has masked to a table or to the space, or has compared with a
        // limit, and no limit lies beyond the space. Both are borrowed exclusively. It calls
        // only `Routine`s, which are safe functions.
        unsafe {
            let function = std::mem::transmute::<*const u8, Entry>(code);
            function(slots.as_mut_ptr(), memory.as_mut_ptr(), entry)
        }
    }
}
