//! The two calls to the host that need unsafe code: freeing pages, and copying descriptors.
#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};

use memmap2::{MmapMut, UncheckedAdvice};
use rustix::io::{FdFlags, fcntl_getfd};

/// A multiple of every host's page size.
const HOST_PAGE: usize = 64 << 10;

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
