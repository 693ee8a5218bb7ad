//! Calls that map memory. A file is mapped by reading it, so only private mappings are whole.

use std::ops::Range;

use rustix::fs::{self, FileType, Stat};
use rustix::io::Errno;

use super::paths::path_of;
use super::{Answer, Call, unsupported};
use crate::emulate::ending::Cause;
use crate::emulate::load::Image;
use crate::emulate::memory::{EXECUTE, PAGE, Permissions, READ, WRITE};
use crate::emulate::objects::Object;

const SHARED: u64 = 0x1;
const FIXED: u64 = 0x10;
const ANONYMOUS: u64 = 0x20;
const FIXED_IF_FREE: u64 = 0x10_0000;
const MAY_MOVE: u64 = 1;
const DISCARD: u64 = 4;

const SHARED_WRITE: &str = "writing to a file through a shared mapping";
pub const SHARED_CHANGE: &str = "changing a file that has a shared mapping";

/// The mappings that are more than private zeros.
#[derive(Default)]
pub(super) struct Copies(Vec<Copied>);

struct Copied {
    span: Range<u64>,
    is_shared: bool,
    /// The device and inode.
    file: Option<(u64, u64)>,
    /// Its whole pages beyond the file's end, which cannot be touched.
    beyond: Range<u64>,
}

impl Copies {
    /// Linux tells a fault beyond the end of a mapped file from any other.
    pub fn explain(&self, cause: Cause) -> Cause {
        match cause {
            Cause::Read(at) | Cause::Write(at)
                if self.0.iter().any(|own| own.beyond.contains(&at)) =>
            {
                Cause::BeyondFile(at)
            }
            other => other,
        }
    }

    /// Whether a change to a file would have to show in memory.
    pub fn is_shared(&self, file: impl Fn() -> Option<Stat>) -> bool {
        let mut shared = self.0.iter().filter(|own| own.is_shared && own.file.is_some());
        shared.any(|own| own.file == file().as_ref().map(identity))
    }

    fn within(&self, span: &Range<u64>) -> impl DoubleEndedIterator<Item = &Copied> {
        self.0.iter().filter(|own| own.span.start < span.end && span.start < own.span.end)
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
        let (permissions, is_file) = (permissions(access), flags & ANONYMOUS == 0);
        if length == 0 || !offset.is_multiple_of(PAGE) {
            return Err(Errno::INVAL.into());
        } else if is_file
            && !FileType::from_raw_mode(fs::fstat(self.file(file)?)?.st_mode).is_file()
        {
            return Err(Errno::NODEV.into());
        } else if is_file && flags & SHARED != 0 && permissions & WRITE != 0 {
            return unsupported(SHARED_WRITE);
        }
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

    pub fn munmap(&mut self, address: u64, length: u64) -> Answer {
        self.release(&self.span(address, length)?);
        Ok(0)
    }

    pub fn mprotect(&mut self, address: u64, length: u64, access: u64) -> Answer {
        let (span, permissions) = (self.mapped(address, length)?, permissions(access));
        let copies = &self.kernel.copies;
        if permissions & WRITE != 0
            && copies.within(&span).any(|own| own.is_shared && own.file.is_some())
        {
            return unsupported(SHARED_WRITE);
        }
        self.memory.map(&span, permissions);
        for own in copies.within(&span) {
            let beyond = own.beyond.start.max(span.start)..own.beyond.end.min(span.end);
            (!beyond.is_empty()).then(|| self.memory.map(&beyond, 0));
        }
        Ok(0)
    }

    pub fn madvise(&mut self, address: u64, length: u64, advice: u64) -> Answer {
        let span = self.mapped(address, length)?;
        // Pages that are read-only cannot have changed, and shared ones are kept.
        if advice == DISCARD && self.memory.is_writable(address) {
            match self.kernel.copies.within(&span).next_back() {
                None => self.memory.clear(&span),
                Some(own) if own.is_shared => {}
                Some(_) => return unsupported("discarding changes to a mapped file"),
            }
        }
        Ok(0)
    }

    pub fn mremap(&mut self, address: u64, old: u64, new: u64, flags: u64) -> Answer {
        if flags & !MAY_MOVE != 0 || old == 0 || new == 0 {
            return Err(Errno::INVAL.into());
        }
        let old = self.mapped(address, old)?;
        let permissions = self.memory.permissions(address).expect("a mapped page");
        match self.memory.span(address, new) {
            Some(new) if new.end <= old.end => self.release(&(new.end..old.end)),
            _ if self.kernel.copies.within(&old).next().is_some() => {
                return unsupported("enlarging a mapping that is shared or of a file");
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
        let overlaps = |own: &mut Copied| own.span.start < span.end && span.start < own.span.end;
        for own in copies.extract_if(.., overlaps).collect::<Vec<_>>() {
            for span in [own.span.start..span.start, span.end..own.span.end] {
                let beyond = own.beyond.start.max(span.start)..span.end;
                copies.extend((!span.is_empty()).then_some(Copied { span, beyond, ..own }));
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
