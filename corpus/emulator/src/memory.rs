//! The program's address space: one reserved range of the host's, and what each page allows.
//!
//! The range starts with three tables, by page. Two hold *limits*, for reading and for writing:
//! an access of up to a page is allowed exactly if its last byte lies below the limit of its
//! first byte's page. That is one comparison, and it also stops addresses beyond the space.

use std::io;
use std::ops::Range;

use memmap2::{MmapMut, MmapOptions};

use super::host;

pub const PAGE: u64 = 4096;
/// The size of the address space. Its last page is never mapped, so no allowed access wraps.
pub const SPACE: u64 = 1 << 36;
pub const PAGES: u64 = SPACE / PAGE;

/// Where each part starts in the host's range.
pub const READ_LIMITS: usize = 0;
pub const WRITE_LIMITS: usize = 8 * PAGES as usize;
const PERMISSIONS: usize = 16 * PAGES as usize;
pub const BYTES: usize = 17 * PAGES as usize;

/// What a page allows, with the bits of `mmap`.
pub type Permissions = u8;
pub const READ: Permissions = 1;
pub const WRITE: Permissions = 2;
pub const EXECUTE: Permissions = 4;
const MAPPED: Permissions = 8;

/// Nothing is mapped below this, so that a null pointer faults.
const LOWEST: u64 = PAGE;

/// Unmapped pages hold zeros.
pub struct Memory {
    host: MmapMut,
    /// Nothing is mapped from here on.
    top: u64,
    changes: CodeChanges,
}

/// Why translations may have gone out of date.
#[derive(Clone, Copy, Debug, Default)]
pub struct CodeChanges {
    /// An executable page was unmapped, or changed its permissions.
    pub remapped: bool,
    /// The program says that it has written code.
    pub written: bool,
}

impl Memory {
    /// An empty space for addresses of `width` bits.
    pub fn new(width: u32) -> io::Result<Self> {
        let size = usize::try_from(BYTES as u64 + SPACE + PAGE).map_err(io::Error::other)?;
        let host = MmapOptions::new().len(size).no_reserve_swap().map_anon()?;
        Ok(Memory {
            host,
            top: (1 << width.min(SPACE.ilog2())) - PAGE,
            changes: CodeChanges::default(),
        })
    }

    /// A little-endian word of up to 8 bytes, if it may be read.
    #[inline]
    pub fn load(&self, address: u64, size: u8) -> Option<u64> {
        self.is_below_limit(READ_LIMITS, address, size).then(|| self.peek(address, size))
    }

    /// As [`Memory::load`], but it never fails: addresses wrap at the end of the space.
    #[inline]
    pub fn peek(&self, address: u64, size: u8) -> u64 {
        self.host_word(BYTES + (address % SPACE) as usize) & u64::MAX >> (64 - 8 * size)
    }

    /// Writes the low `size` bytes of `word`, if that is allowed.
    #[inline]
    pub fn store(&mut self, address: u64, size: u8, word: u64) -> Option<()> {
        self.is_below_limit(WRITE_LIMITS, address, size).then(|| {
            let at = BYTES + address as usize;
            let kept = self.host_word(at) & !(u64::MAX >> (64 - 8 * size));
            self.set_host_word(at, kept | word & u64::MAX >> (64 - 8 * size));
        })
    }

    /// The bytes at `address`, if all of them have the `needed` permissions.
    pub fn bytes(&self, address: u64, length: u64, needed: Permissions) -> Option<&[u8]> {
        Some(&self.host[self.checked(address, length, needed)?])
    }

    /// As [`Memory::bytes`]. The loader, which needs no permission, passes 0.
    pub fn bytes_mut(&mut self, address: u64, length: u64, needed: u8) -> Option<&mut [u8]> {
        let range = self.checked(address, length, needed)?;
        Some(&mut self.host[range])
    }

    /// Writes `bytes`, if that is allowed.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        self.bytes_mut(address, bytes.len() as u64, WRITE).map(|to| to.copy_from_slice(bytes))
    }

    /// What the page at `address` allows, if it is mapped.
    pub fn permissions(&self, address: u64) -> Option<Permissions> {
        let bits = *self.pages().get(usize::try_from(address / PAGE).ok()?)?;
        (bits & MAPPED != 0).then_some(bits & !MAPPED)
    }

    /// Each run of mapped pages that allow the same.
    pub fn mappings(&self) -> impl Iterator<Item = (Range<u64>, Permissions)> {
        let mut end = 0;
        self.pages().chunk_by(u8::eq).filter_map(move |run| {
            let start = end;
            end += run.len() as u64 * PAGE;
            (run[0] != 0).then_some((start..end, run[0] & !MAPPED))
        })
    }

    pub fn is_writable(&self, address: u64) -> bool {
        self.is_below_limit(WRITE_LIMITS, address, 1)
    }

    /// The whole pages that hold `length` bytes from `address`, if they can be mapped.
    pub fn span(&self, address: u64, length: u64) -> Option<Range<u64>> {
        let end = address.checked_add(length)?.checked_next_multiple_of(PAGE)?;
        (address >= LOWEST && end <= self.top).then_some(address / PAGE * PAGE..end)
    }

    /// The highest unmapped span of `length` bytes.
    pub fn find_free(&self, length: u64) -> Option<Range<u64>> {
        let mut end = self.top;
        loop {
            let span = self.span(end.checked_sub(length)? / PAGE * PAGE, length)?;
            match self.pages()[numbers(&span)].iter().position(|&bits| bits != 0) {
                Some(taken) => end = span.start + taken as u64 * PAGE,
                None => return Some(span),
            }
        }
    }

    /// Whether no page of a [`Memory::span`] is mapped.
    pub fn is_free(&self, span: &Range<u64>) -> bool {
        self.pages()[numbers(span)].iter().all(|&bits| bits == 0)
    }

    /// Maps a [`Memory::span`]. Pages that were mapped keep their contents.
    pub fn map(&mut self, span: &Range<u64>, permissions: Permissions) {
        let implied = if permissions & WRITE == 0 { 0 } else { READ };
        self.set_pages(span, MAPPED | permissions | implied);
    }

    /// Unmaps a [`Memory::span`].
    pub fn unmap(&mut self, span: &Range<u64>) {
        if !self.is_free(span) {
            self.set_pages(span, 0);
            self.clear(span);
        }
    }

    /// Fills a [`Memory::span`] with zeros.
    pub fn clear(&mut self, span: &Range<u64>) {
        host::release(&mut self.host, BYTES + span.start as usize..BYTES + span.end as usize);
    }

    /// Copies the contents of a [`Memory::span`] to one that is as long.
    pub fn copy(&mut self, from: &Range<u64>, to: u64) {
        let from = BYTES + from.start as usize..BYTES + from.end as usize;
        self.host.copy_within(from, BYTES + to as usize);
    }

    pub fn note_code_written(&mut self) {
        self.changes.written = true;
    }

    /// The changes to code since this was last called.
    pub fn take_code_changes(&mut self) -> CodeChanges {
        std::mem::take(&mut self.changes)
    }

    /// The start of the host's range, for compiled code.
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.host.as_mut_ptr()
    }

    fn checked(&self, address: u64, length: u64, needed: Permissions) -> Option<Range<usize>> {
        if length == 0 {
            return Some(0..0);
        }
        let needed = needed | MAPPED;
        let pages = &self.pages()[numbers(&self.span(address, length)?)];
        let start = BYTES + address as usize;
        pages.iter().all(|bits| bits & needed == needed).then(|| start..start + length as usize)
    }

    #[inline]
    fn is_below_limit(&self, limits: usize, address: u64, size: u8) -> bool {
        let limit = self.host_word(limits + 8 * (address / PAGE % PAGES) as usize);
        address.wrapping_add(u64::from(size) - 1) < limit
    }

    fn set_pages(&mut self, span: &Range<u64>, bits: u8) {
        let pages = numbers(span);
        for old in &mut self.host[PERMISSIONS..][pages.clone()] {
            self.changes.remapped |= *old & EXECUTE != 0 && *old != bits;
            *old = bits;
        }
        for page in pages.start - 1..pages.end {
            for (limits, needed) in [(READ_LIMITS, READ), (WRITE_LIMITS, WRITE)] {
                let this_and_next = self.pages()[page..page + 2].iter();
                let allowed = this_and_next.take_while(|&bits| bits & needed != 0).count();
                let limit = if allowed == 0 { 0 } else { (page + allowed) as u64 * PAGE };
                // Writing only what changes leaves the host's pages untouched for a reservation.
                if self.host_word(limits + 8 * page) != limit {
                    self.set_host_word(limits + 8 * page, limit);
                }
            }
        }
    }

    fn pages(&self) -> &[u8] {
        &self.host[PERMISSIONS..BYTES]
    }

    #[inline]
    fn host_word(&self, at: usize) -> u64 {
        u64::from_le_bytes(*self.host[at..].first_chunk().expect("a page follows the space"))
    }

    #[inline]
    fn set_host_word(&mut self, at: usize, word: u64) {
        self.host[at..at + 8].copy_from_slice(&word.to_le_bytes());
    }
}

fn numbers(span: &Range<u64>) -> Range<usize> {
    (span.start / PAGE) as usize..(span.end / PAGE) as usize
}
