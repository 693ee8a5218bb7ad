//! The only unsafe code of the project: calling compiled code, giving pages back, and copying
//! inherited descriptors.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};

use memmap2::{Mmap, MmapMut, UncheckedAdvice};
use rustix::io::{FdFlags, fcntl_getfd};

use super::compile::MachineCode;
use super::memory::Memory;
use super::slots::Slots;

/// A multiple of every host's page size.
const HOST_PAGE: usize = 64 << 10;

/// Regions share mappings of this size, which spares the host's TLB. Only x86 keeps its
/// instruction cache in micro-op with a page that is written again, so elsewhere each has its own.
const SHARED_MAPPING: usize = if cfg!(target_arch = "x86_64") { 256 << 10 } else { 0 };
const ALIGNMENT: usize = 64;

/// Compiled regions, in memory that is never both writable and executable.
#[derive(Default)]
pub struct Native {
    mappings: Vec<Mmap>,
    /// Of the last mapping.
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
        type Function = unsafe extern "C" fn(*mut u64, *mut u8, u32) -> u64;
        let Region { code, slots_needed } = self.regions[region as usize];
        let slots = &mut slots.words_mut()[..slots_needed];
        // SAFETY: `code` points to a `MachineCode` in a mapping that `self` owns and never moves.
        // Only `compile` makes one: a function of this type, with no relocations, that takes any
        // `entry`. It touches slots at fixed positions below `slots_needed`. It touches `memory`
        // at positions that it has masked to a table or to the space, or has compared with a
        // limit, and no limit lies beyond the space. Both are borrowed exclusively. It calls
        // only `Routine`s, which are safe functions.
        unsafe {
            let function = std::mem::transmute::<*const u8, Function>(code);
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

/// A copy of the descriptor `number`, if this process inherited it. Those that the process opens
/// itself are all close-on-exec.
pub fn inherited(number: u32) -> io::Result<Option<OwnedFd>> {
    let number = i32::try_from(number).map_err(io::Error::other)?;
    // SAFETY: the number is not -1. Asking for flags changes nothing, and fails if it is not open.
    // Only an inherited descriptor is used further, and nothing here owns or closes those.
    let file = unsafe { BorrowedFd::borrow_raw(number) };
    let is_inherited = fcntl_getfd(file).is_ok_and(|flags| !flags.contains(FdFlags::CLOEXEC));
    is_inherited.then(|| file.try_clone_to_owned()).transpose()
}
