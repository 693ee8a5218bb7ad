//! Calls that map memory. A file is mapped by reading it, so only private mappings are whole.

use std::ops::Range;

use rustix::fs::{self, FileType, OFlags, Stat};
use rustix::io::Errno;

use super::load::{Image, Loaded};
use super::paths::path_of;
use super::{Answer, Call, unsupported};
use crate::ending::Cause;
use crate::memory::{EXECUTE, PAGE, Permissions, READ, WRITE};
use crate::objects::Object;

const SHARED: u64 = 0x1;
const PRIVATE: u64 = 0x2;
const FIXED: u64 = 0x10;
const ANONYMOUS: u64 = 0x20;
const FIXED_IF_FREE: u64 = 0x10_0000;
/// `MAP_DENYWRITE`, `EXECUTABLE`, `LOCKED`, `NORESERVE`, `POPULATE`, `NONBLOCK` and `STACK`.
const HINTS: u64 = 0x3_f800;
const MAY_MOVE: u64 = 1;

const SHARED_WRITE: &str = "writing to a file through a shared mapping";
pub const SHARED_CHANGE: &str = "changing a file that has a shared mapping";

/// The mappings that are more than private zeros.
pub(super) struct Copies(Vec<Copied>);

struct Copied {
    span: Range<u64>,
    is_shared: bool,
    /// Whether it may differ from its file by now.
    was_writable: bool,
    /// The device and inode, of a file that the program mapped itself.
    file: Option<(u64, u64)>,
    /// Its whole pages beyond the file's end, which cannot be touched.
    beyond: Range<u64>,
}

impl Copies {
    pub fn new(loaded: &Loaded) -> Self {
        let copied = |(span, permissions): &(Range<u64>, Permissions)| Copied {
            span: span.clone(),
            is_shared: false,
            was_writable: permissions & WRITE != 0,
            file: None,
            beyond: span.end..span.end,
        };
        Copies(loaded.iter().map(copied).collect())
    }

    /// Linux tells a fault beyond the end of a mapped file from any other.
    pub fn explain(&self, cause: Cause) -> Cause {
        match cause {
            Cause::Read(at) | Cause::Write(at)
                if self.0.iter().any(|copied| copied.beyond.contains(&at)) =>
            {
                Cause::BeyondFile(at)
            }
            other => other,
        }
    }

    /// Whether a change to a file would have to show in memory.
    pub fn is_shared(&self, file: impl Fn() -> Option<Stat>) -> bool {
        let mut shared = self.0.iter().filter(|copied| copied.is_shared && copied.file.is_some());
        shared.any(|copied| copied.file == file().as_ref().map(identity))
    }

    fn within(&self, span: &Range<u64>) -> impl Iterator<Item = &Copied> {
        self.0.iter().filter(|copied| copied.overlaps(span))
    }
}

impl Copied {
    fn overlaps(&self, span: &Range<u64>) -> bool {
        self.span.start < span.end && span.start < self.span.end
    }
}

fn identity(file: &Stat) -> (u64, u64) {
    (file.st_dev, file.st_ino)
}

impl Call<'_, '_> {
    pub fn is_mapped_shared(&self, file: u64) -> bool {
        self.kernel.copies.is_shared(|| fs::fstat(self.file(file).ok()?).ok())
    }

    pub fn brk(&mut self, end: u64) -> Answer {
        let heap = &mut self.kernel.heap;
        let mapped = heap.end.next_multiple_of(PAGE);
        let wanted =
            end.checked_sub(heap.start).and_then(|size| self.memory.span(heap.start, size));
        match wanted {
            Some(wanted) if wanted.end <= mapped => self.memory.unmap(&(wanted.end..mapped)),
            Some(wanted) if self.memory.is_free(&(mapped..wanted.end)) => {
                self.memory.map(&(mapped..wanted.end), READ | WRITE);
            }
            _ => return Ok(heap.end),
        }
        heap.end = end;
        Ok(end)
    }

    pub fn mmap(
        &mut self,
        address: u64,
        length: u64,
        access: u64,
        flags: u64,
        file: u64,
        offset: u64,
    ) -> Answer {
        let permissions = permissions(access);
        let writes_through = flags & SHARED != 0 && permissions & WRITE != 0;
        let unknown = flags & !(SHARED | PRIVATE | FIXED | ANONYMOUS | FIXED_IF_FREE | HINTS);
        if length == 0 || !offset.is_multiple_of(PAGE) || flags & (SHARED | PRIVATE) == 0 {
            return Err(Errno::INVAL.into());
        } else if unknown != 0 {
            return unsupported(format!("`mmap` with flags {unknown:#x}"));
        }
        let is_file = flags & ANONYMOUS == 0 && self.has_contents(file, writes_through)?;
        let span = match self.span(address, length) {
            Ok(asked) if flags & FIXED != 0 || self.memory.is_free(&asked) => asked,
            Ok(_) if flags & FIXED_IF_FREE != 0 => return Err(Errno::EXIST.into()),
            Err(failure) if flags & (FIXED | FIXED_IF_FREE) != 0 => return Err(failure),
            _ => self.memory.find_free(length).ok_or(Errno::NOMEM)?,
        };
        self.release(&span);
        self.memory.map(&span, permissions);
        let mut copied = Copied {
            span: span.clone(),
            is_shared: flags & SHARED != 0,
            was_writable: permissions & WRITE != 0,
            file: None,
            beyond: span.end..span.end,
        };
        if is_file {
            copied.file = Some(identity(&fs::fstat(self.file(file)?)?));
            copied.beyond = self.fill(&span, file, offset).inspect_err(|_| self.release(&span))?;
            if permissions & EXECUTE != 0 {
                self.note_code(&span, file, offset);
            }
        }
        self.kernel.copies.0.extend((is_file || copied.is_shared).then_some(copied));
        Ok(span.start)
    }

    /// Whether a file that is to be mapped is more than zeros. Fails if it cannot be mapped.
    fn has_contents(&self, number: u64, writes_through: bool) -> Answer<bool> {
        let file = self.file(number)?;
        let (status, mode) = (fs::fstat(file)?, fs::fcntl_getfl(file)? & OFlags::ACCMODE);
        if mode == OFlags::WRONLY || (writes_through && mode != OFlags::RDWR) {
            return Err(Errno::ACCESS.into());
        }
        let [null, zero] = [3, 5].map(|minor| status.st_rdev == fs::makedev(1, minor));
        match FileType::from_raw_mode(status.st_mode) {
            FileType::RegularFile if writes_through => unsupported(SHARED_WRITE),
            FileType::RegularFile => Ok(true),
            FileType::CharacterDevice if zero => Ok(false),
            FileType::CharacterDevice if null => Err(Errno::NODEV.into()),
            FileType::CharacterDevice | FileType::BlockDevice => unsupported("mapping a device"),
            _ => Err(Errno::NODEV.into()),
        }
    }

    pub fn munmap(&mut self, address: u64, length: u64) -> Answer {
        if length == 0 {
            return Err(Errno::INVAL.into());
        }
        self.release(&self.span(address, length)?);
        Ok(0)
    }

    pub fn mprotect(&mut self, address: u64, length: u64, access: u64) -> Answer {
        // Above the permissions, only `PROT_SEM` is taken, and it means nothing.
        if access > 0xf {
            return Err(Errno::INVAL.into());
        }
        let (span, permissions) = (self.mapped(address, length)?, permissions(access));
        let copies = &self.kernel.copies;
        if permissions & WRITE != 0
            && copies.within(&span).any(|copied| copied.is_shared && copied.file.is_some())
        {
            return unsupported(SHARED_WRITE);
        }
        self.memory.map(&span, permissions);
        for copied in self.kernel.copies.0.iter_mut().filter(|copied| copied.overlaps(&span)) {
            copied.was_writable |= permissions & WRITE != 0;
            let beyond = copied.beyond.start.max(span.start)..copied.beyond.end.min(span.end);
            (!beyond.is_empty()).then(|| self.memory.map(&beyond, 0));
        }
        Ok(0)
    }

    pub fn madvise(&mut self, address: u64, length: u64, advice: u64) -> Answer {
        let span = self.mapped(address, length)?;
        match advice {
            // `MADV_DONTNEED` and `MADV_DONTNEED_LOCKED`.
            4 | 24 => self.discard(&span),
            // These are hints, or matter only to a child process or a core dump.
            0..=3 | 8 | 10..=23 | 25 => Ok(0),
            _ => unsupported(format!("`madvise` with advice {advice}")),
        }
    }

    /// Private pages go back to zeros or to their file's contents. Shared ones are kept.
    fn discard(&mut self, span: &Range<u64>) -> Answer {
        let mut kept: Vec<&Copied> = self.kernel.copies.within(span).collect();
        if kept.iter().any(|copied| copied.was_writable && !copied.is_shared) {
            return unsupported("discarding changes to a mapped file");
        }
        kept.sort_by_key(|copied| copied.span.start);
        let mut start = span.start;
        for kept in kept.iter().map(|copied| &copied.span).chain([&(span.end..span.end)]) {
            if start < kept.start {
                self.memory.clear(&(start..kept.start));
            }
            start = kept.end;
        }
        Ok(0)
    }

    /// No mapping writes to a file, so there is nothing to write back.
    pub fn msync(&self, address: u64, length: u64, flags: u64) -> Answer {
        const ASYNC_AND_SYNC: u64 = 0b101;
        if flags > 0b111 || flags & ASYNC_AND_SYNC == ASYNC_AND_SYNC {
            return Err(Errno::INVAL.into());
        }
        self.mapped(address, length).map(|_| 0)
    }

    pub fn mremap(&mut self, address: u64, old: u64, new: u64, flags: u64) -> Answer {
        if flags & !MAY_MOVE != 0 {
            return unsupported(format!("`mremap` with flags {flags:#x}"));
        } else if old == 0 {
            return unsupported("duplicating a mapping");
        } else if new == 0 {
            return Err(Errno::INVAL.into());
        }
        let old = self.mapped(address, old)?;
        let permissions = self.memory.permissions(address).expect("a mapped page");
        match self.memory.span(address, new) {
            Some(new) if new.end <= old.end => self.release(&(new.end..old.end)),
            _ if self.kernel.copies.within(&old).next().is_some() => {
                return unsupported("enlarging a mapping that is shared or of a file");
            }
            _ if old
                .clone()
                .step_by(PAGE as usize)
                .any(|page| self.memory.permissions(page) != Some(permissions)) =>
            {
                return Err(Errno::FAULT.into());
            }
            Some(new) if self.memory.is_free(&(old.end..new.end)) => {
                self.memory.map(&(old.end..new.end), permissions);
            }
            _ => {
                let moved = self.memory.find_free(new).filter(|_| flags == MAY_MOVE);
                let moved = moved.ok_or(Errno::NOMEM)?;
                self.memory.map(&moved, permissions);
                self.memory.copy(&old, moved.start);
                self.release(&old);
                return Ok(moved.start);
            }
        }
        Ok(address)
    }

    fn span(&self, address: u64, length: u64) -> Answer<Range<u64>> {
        Ok(self
            .memory
            .span(address, length)
            .filter(|span| span.start == address)
            .ok_or(Errno::INVAL)?)
    }

    fn mapped(&self, address: u64, length: u64) -> Answer<Range<u64>> {
        let span = self.span(address, length)?;
        Ok(self.memory.bytes(address, length, 0).map(|_| span).ok_or(Errno::NOMEM)?)
    }

    fn release(&mut self, span: &Range<u64>) {
        self.memory.unmap(span);
        self.objects.unmap(span);
        // What lies on either side of the span stays.
        let copies = &mut self.kernel.copies.0;
        for copied in copies.extract_if(.., |copied| copied.overlaps(span)).collect::<Vec<_>>() {
            for span in [copied.span.start..span.start, span.end..copied.span.end] {
                let beyond = copied.beyond.start.max(span.start)..span.end;
                copies.extend((!span.is_empty()).then_some(Copied { span, beyond, ..copied }));
            }
        }
    }

    /// Gives the whole pages that lie beyond the file's end.
    fn fill(&mut self, span: &Range<u64>, file: u64, mut offset: u64) -> Answer<Range<u64>> {
        let file = self.kernel.descriptors.get(file)?;
        let mut rest = self.memory.bytes_mut(span.start, span.end - span.start, 0).expect("mapped");
        while let read @ 1.. = rustix::io::pread(file, &mut *rest, offset)? {
            (rest, offset) = (&mut rest[read..], offset + read as u64);
        }
        let beyond = span.end - rest.len() as u64 / PAGE * PAGE..span.end;
        self.memory.map(&beyond, 0);
        Ok(beyond)
    }

    /// If the file is a library, its instructions get places.
    fn note_code(&mut self, span: &Range<u64>, file: u64, offset: u64) -> Option<()> {
        let library = Object::read(&path_of(self.file(file).ok()?).ok()?).ok()?;
        let mut segments = Image::parse(&library).ok()?.segments.into_iter();
        let code = segments.find(|segment| {
            segment.permissions & EXECUTE != 0
                && offset < segment.offset + segment.contents.len() as u64
        })?;
        let address = code.address.wrapping_sub(code.offset).wrapping_add(offset);
        self.objects.map(span.clone(), &library, address, offset);
        Some(())
    }
}

fn permissions(access: u64) -> Permissions {
    access as Permissions & (READ | WRITE | EXECUTE)
}
