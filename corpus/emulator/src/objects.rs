//! The ELF files whose code is mapped, and from an address in memory to its place in one.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use synth_isa::{Error, ErrorKind};

/// The largest file that is read.
const MAX_BYTES: u64 = 4 << 30;

/// A program or a shared library.
#[derive(Clone, Debug)]
pub struct Object {
    /// Where it was read from.
    pub path: PathBuf,
    /// All of the file.
    pub bytes: Arc<[u8]>,
}

/// An instruction's address as its file numbers it, which is the same in every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// A position in the list of objects. The program is 0.
    pub object: usize,
    /// Before the file is moved to where it is loaded.
    pub address: u64,
}

#[derive(Debug)]
pub struct Objects {
    list: Vec<Object>,
    /// A later span hides an earlier one.
    spans: Vec<(Range<u64>, Option<Origin>)>,
}

/// The place of a span's start, and its offset in the file.
type Origin = (Place, u64);

impl Object {
    /// Reads a file, after a look at its start that spares reading one of another kind.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let fault = |kind, cause: String| {
            Error::of(kind, format!("cannot run {}: {cause}", path.display()))
        };
        let about =
            path.metadata().map_err(|error| fault(ErrorKind::Io, error.kind().to_string()))?;
        if !about.is_file() {
            return Err(fault(ErrorKind::Input, "it is not a file".into()));
        } else if about.len() > MAX_BYTES {
            return Err(fault(
                ErrorKind::Limit,
                format!("it is larger than {} GiB", MAX_BYTES >> 30),
            ));
        }
        let mut bytes = Vec::new();
        let is_elf = File::open(path).and_then(|mut file| {
            file.by_ref().take(4).read_to_end(&mut bytes)?;
            Ok(bytes == object::elf::ELFMAG && file.read_to_end(&mut bytes)? > 0)
        });
        match is_elf.map_err(|error| fault(ErrorKind::Io, error.kind().to_string()))? {
            true => Ok(Object { path: path.into(), bytes: bytes.into() }),
            false => Err(fault(ErrorKind::Input, "it is not an ELF file".into())),
        }
    }
}

impl Objects {
    pub fn new(list: Vec<Object>) -> Self {
        Objects { list, spans: Vec::new() }
    }

    /// Notes that `span` holds `object` from `offset` on, which the file numbers as `address`.
    pub fn map(&mut self, span: Range<u64>, object: &Object, address: u64, offset: u64) {
        let known = self.list.iter().position(|known| known.bytes == object.bytes);
        let object = known.unwrap_or_else(|| {
            self.list.push(object.clone());
            self.list.len() - 1
        });
        self.unmap(&span);
        self.spans.push((span, Some((Place { object, address }, offset))));
    }

    /// Notes that `span` no longer holds what it did.
    pub fn unmap(&mut self, span: &Range<u64>) {
        self.spans.retain(|(old, _)| old.start < span.start || span.end < old.end);
        if self.overlaps(span) {
            self.spans.push((span.clone(), None));
        }
    }

    /// Where `code`, which lies at `pc`, is from. Code that the program has changed is in no file.
    pub fn place(&self, pc: u64, code: &[u8]) -> Option<Place> {
        let (span, start) = self.spans.iter().rfind(|(span, _)| span.contains(&pc))?;
        let ((start, offset), into) = ((*start)?, pc - span.start);
        let original = self.list[start.object].bytes.get((offset + into) as usize..)?;
        let address = start.address.wrapping_add(into);
        original.starts_with(code).then_some(Place { address, ..start })
    }

    pub fn list(&self) -> &[Object] {
        &self.list
    }

    pub fn into_list(self) -> Vec<Object> {
        self.list
    }

    fn overlaps(&self, span: &Range<u64>) -> bool {
        let mut placed = self.spans.iter().filter(|(_, place)| place.is_some());
        placed.any(|(old, _)| old.start < span.end && span.start < old.end)
    }
}
