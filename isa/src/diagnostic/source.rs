//! Text that a user wrote, with the name by which messages refer to it.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Error, Span};

/// The largest input that is read.
const MAX_BYTES: u64 = 256 << 20;

/// The first of 256 characters for private use that stand for bytes.
const ESCAPES: u32 = 0x10_fe00;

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
        Self::read(path.display().to_string(), open(path)?)
    }

    /// Reads a stream to its end, as [`Source::open`] reads a file.
    pub fn read(name: String, stream: impl Read) -> Result<Self, Error> {
        let text = String::from_utf8(decoded(&name, stream)?).map_err(|error| {
            let span = byte_at(&name, error.as_bytes(), error.utf8_error().valid_up_to());
            Error::new(format!("cannot read {name}: line {} is not UTF-8 text", span.line)).at(span)
        })?;
        Ok(Source { name, text })
    }

    /// As [`Source::read_code`], from a file.
    pub fn open_code(path: &Path) -> Result<Self, Error> {
        Self::read_code(path.display().to_string(), open(path)?)
    }

    /// Reads code, whose comments and strings may hold any bytes. Each that is not UTF-8 becomes a
    /// private character, which [`code_bytes`] turns back.
    pub fn read_code(name: String, stream: impl Read) -> Result<Self, Error> {
        let bytes = decoded(&name, stream)?;
        if let Some(at) = bytes.iter().position(|&byte| byte == 0) {
            let span = byte_at(&name, &bytes, at);
            let message = format!("{name} is no text: line {} has a zero byte", span.line);
            return Err(Error::new(message).at(span));
        }
        let escape = |byte: u8| char::from_u32(ESCAPES + u32::from(byte)).expect("a character");
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            for part in chunk.valid().split_inclusive(is_escape) {
                let plain = part.trim_end_matches(is_escape);
                text += plain;
                text.extend(part[plain.len()..].bytes().map(escape));
            }
            text.extend(chunk.invalid().iter().copied().map(escape));
        }
        Ok(Source { name, text })
    }
}

/// The bytes of a text that came from [`Source::read_code`].
pub fn code_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for part in text.split_inclusive(is_escape) {
        let plain = part.trim_end_matches(is_escape);
        bytes.extend(plain.as_bytes());
        bytes.extend(part[plain.len()..].chars().map(|c| (u32::from(c) - ESCAPES) as u8));
    }
    bytes
}

fn byte_at(name: &str, text: &[u8], at: usize) -> Span {
    Span { source: name.into(), line: 1 + line_ends(&text[..at]), bytes: at..at + 1 }
}

fn is_escape(c: char) -> bool {
    (ESCAPES..ESCAPES + 0x100).contains(&c.into())
}

fn open(path: &Path) -> Result<File, Error> {
    File::open(path).map_err(|e| Error::io(format!("cannot read {}: {e}", path.display())))
}

/// The stream without its byte order mark, and as UTF-8 if that was UTF-16's.
fn decoded(name: &str, stream: impl Read) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let mut limited = stream.take(MAX_BYTES + 1);
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(&mut limited)
        .read_to_end(&mut bytes)
        .map_err(|e| Error::io(format!("cannot read {name}: {e}")))?;
    if limited.limit() == 0 {
        return Err(Error::limit(format!("{name} is larger than {} MiB", MAX_BYTES >> 20)));
    }
    Ok(bytes)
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
        returns => returns + count(b'\n') - text.windows(2).filter(|pair| pair == b"\r\n").count(),
    }
}
