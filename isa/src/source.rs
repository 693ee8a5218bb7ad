//! Text that a user wrote, with the name by which messages refer to it.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::Error;

/// The largest input that is read.
const MAX_BYTES: u64 = 256 << 20;

/// A named text.
#[derive(Clone, Debug)]
pub struct Source {
    /// A path, or a label such as `BEFORE`.
    pub name: String,
    /// The text, without any byte order mark.
    pub text: String,
}

impl Source {
    /// Text that is already in memory.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Source { name: name.into(), text: text.into() }
    }

    /// Reads a file of UTF-8, or of UTF-16 with a byte order mark.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|e| Error::new(format!("cannot read {name}: {e}")))?;
        Self::read(name, file)
    }

    /// Reads a stream to its end, as [`Source::open`] reads a file.
    pub fn read(name: String, stream: impl Read) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        let mut limited = stream.take(MAX_BYTES + 1);
        DecodeReaderBytesBuilder::new()
            .build(&mut limited)
            .read_to_end(&mut bytes)
            .map_err(|e| Error::new(format!("cannot read {name}: {e}")))?;
        if limited.limit() == 0 {
            return Err(Error::new(format!("{name} is larger than {} MiB", MAX_BYTES >> 20)));
        }
        let text = String::from_utf8(bytes).map_err(|error| {
            let line = 1 + line_ends(&error.as_bytes()[..error.utf8_error().valid_up_to()]);
            Error::new(format!("cannot read {name}: line {line} is not UTF-8 text"))
        })?;
        Ok(Source { name, text })
    }
}

/// Where `part`, a slice of `text`, lies in it.
pub fn span_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// How many lines end in `text`, with LF, CR or both.
pub fn line_ends(text: &[u8]) -> usize {
    let count = |end: u8| text.iter().filter(|&&byte| byte == end).count();
    match count(b'\r') {
        0 => count(b'\n'),
        returns => returns + count(b'\n') - text.windows(2).filter(|own| own == b"\r\n").count(),
    }
}
