//! CSV as people and spreadsheets save it.

mod write;

use std::collections::HashSet;
use std::io::Read;
use std::ops::Range;

use csv::{Reader, ReaderBuilder, StringRecord};
use synth_isa::{Error, ErrorKind, Source, Span, line_ends};
pub use write::SheetWriter;
pub use write::csv_of;
use write::needs_mark;

use crate::config::CONFIG;

const SEPARATORS: [u8; 4] = *b",;\t|";

const MAX_COLUMNS: usize = 16_384;
const MAX_ROWS: usize = 5_000_000;
const MAX_CELLS: usize = 50_000_000;
/// In bytes. The reader holds a row at a time, at many times its size.
const MAX_LINE: usize = 8 << 20;

/// A line that is read after the text. An open quote swallows it, as it does the rows before.
const END: &str = "\n\0";

/// A table whose columns are found by name.
#[derive(Debug, Default)]
pub struct Sheet {
    name: String,
    columns: Vec<String>,
    /// The positions of the columns that each row must reach.
    required: Vec<usize>,
    /// All cells, end to end.
    text: String,
    /// Where each cell starts in `text`, and where the last ends.
    bounds: Vec<u32>,
    /// For each row: its first line, its bytes in the source, and its part of `bounds`.
    rows: Vec<(usize, Range<usize>, Range<u32>)>,
}

/// One row of a [`Sheet`].
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    sheet: &'a Sheet,
    line: usize,
    bytes: &'a Range<usize>,
    bounds: &'a [u32],
}

/// The rows of a text that are not blank, and then [`END`].
struct Records<R> {
    reader: Reader<R>,
    current: StringRecord,
}

impl Sheet {
    /// Reads the table under the first row that names all of `required`. That row also
    /// settles the separator. Blank rows, and the header repeated, are passed over.
    pub fn read(source: &Source, required: &[&str]) -> Result<Self, Error> {
        let (columns, mut records) = header(source, required)?;
        let name = &source.name;
        let mut seen = HashSet::new();
        if let Some(twice) = columns.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            return Err(Error::new(format!("{name} has two columns named `{twice}`")));
        }
        let required = (0..columns.len()).filter(|&at| required.contains(&&*columns[at])).collect();
        let mut sheet =
            Sheet { name: name.clone(), columns, required, bounds: vec![0], ..Sheet::default() };
        let (header, text) = (records.current.clone(), source.text.as_bytes());
        let (mut line, mut counted) = (1, 0);
        while records.next().is_some() {
            let (record, end) = (&records.current, records.reader.position().byte() as usize);
            // The reader's own line numbers are those of the blank lines that it passed over.
            let start = record.position().map_or(counted, |at| at.byte() as usize).min(text.len());
            let start =
                start + text[start..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
            line += line_ends(&text[std::mem::replace(&mut counted, start)..start]);
            if !trimmed(record).eq(trimmed(&header)) {
                let length = text[start..end.clamp(start, text.len())].trim_ascii_end().len();
                sheet.push(line, start..start + length, record)?;
            }
        }
        let last = sheet.rows().next_back();
        if last.is_none_or(|row| !row.all_cells().eq([END.trim()])) {
            let cause = "a quote is never closed";
            return Err(last.map_or(Error::new(format!("{name}: {cause}")), |row| row.fault(cause)));
        }
        sheet.rows.pop();
        Ok(sheet)
    }

    /// Whether [`Sheet::read`] would find a header with these columns.
    pub fn has_header(source: &Source, required: &[&str]) -> bool {
        header(source, required).is_ok()
    }

    /// A sentence for each of the `optional` columns that it lacks, and has nearly by name.
    pub fn mistyped(&self, optional: &[&str]) -> Vec<String> {
        let slip = |&meant: &&str| {
            let (name, typed) = (&self.name, slip_for(meant, &self.columns)?);
            Some(format!("{name} has the column `{typed}`; did you mean `{meant}`?"))
        };
        optional.iter().filter_map(slip).collect()
    }

    /// The rows under the header.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + DoubleEndedIterator {
        (0..self.rows.len()).map(|position| self.row(position))
    }

    /// The row at `position` among them.
    pub fn row(&self, position: usize) -> Row<'_> {
        let (line, bytes, cells) = &self.rows[position];
        Row {
            sheet: self,
            line: *line,
            bytes,
            bounds: &self.bounds[cells.start as usize..cells.end as usize],
        }
    }

    fn push(
        &mut self,
        line: usize,
        bytes: Range<usize>,
        record: &StringRecord,
    ) -> Result<(), Error> {
        let too_large = || {
            let name = &self.name;
            Error::limit(format!("{name} has more than {MAX_ROWS} rows or {MAX_CELLS} cells"))
        };
        if self.rows.len() > MAX_ROWS || self.bounds.len() + record.len() > MAX_CELLS {
            return Err(too_large());
        }
        let first = self.bounds.len() as u32 - 1;
        for cell in trimmed(record) {
            self.text += cell;
            self.bounds.push(self.text.len().try_into().map_err(|_| too_large())?);
        }
        self.rows.push((line, bytes, first..self.bounds.len() as u32));
        Ok(())
    }
}

/// The names in the header, and the rows from there on.
fn header<'s>(
    source: &'s Source,
    required: &[&str],
) -> Result<(Vec<String>, Records<impl Read + use<'s>>), Error> {
    let (name, text) = (&source.name, source.text.as_bytes());
    if text.split(|byte| b"\r\n".contains(byte)).any(|line| line.len() > MAX_LINE) {
        return Err(Error::limit(format!("{name} has a line of over {} MiB", MAX_LINE >> 20)));
    }
    let (mut missing, mut help) = (required.to_vec(), None);
    for separator in SEPARATORS {
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator);
        let reader = builder.from_reader(text.chain(END.as_bytes()));
        let mut records = Records { reader, current: StringRecord::new() };
        for _ in 0..=CONFIG.title_rows {
            let Some(record) = records.next().filter(|record| record.len() <= MAX_COLUMNS) else {
                break;
            };
            let column = |cell: &str| cell.to_lowercase().replace([' ', '-'], "_");
            let columns: Vec<String> = trimmed(record).map(column).collect();
            let mut absent = required.to_vec();
            absent.retain(|name| !columns.iter().any(|column| column == name));
            if absent.is_empty() {
                return Ok((columns, records));
            } else if absent.len() < missing.len()
                || (absent.len() == missing.len() && help.is_none())
            {
                help = absent.iter().find_map(|meant| {
                    Some(format!("; did you mean `{meant}` by `{}`?", slip_for(meant, &columns)?))
                });
                missing = absent;
            }
        }
    }
    let (missing, help) = (missing.join("`, `"), help.unwrap_or_default());
    Err(Error::new(format!("{name} has no header with the column `{missing}`{help}")))
}

/// The one of `columns` that was probably meant to be `meant`.
fn slip_for<'c>(meant: &str, columns: &'c [String]) -> Option<&'c str> {
    // Other columns are free, so a name that is merely alike is no slip.
    let is_near = |name: &&str| {
        name.len() < 2 * meant.len()
            && name.get(..1) == meant.get(..1)
            && strsim::osa_distance(name, meant) <= 1 + meant.len() / 8
    };
    columns
        .iter()
        .all(|name| name != meant)
        .then(|| columns.iter().map(String::as_str).find(is_near))?
}

impl<R: Read> Records<R> {
    fn next(&mut self) -> Option<&StringRecord> {
        while self.reader.read_record(&mut self.current).expect("text in memory, of any shape") {
            if trimmed(&self.current).any(|cell| !cell.is_empty()) {
                return Some(&self.current);
            }
        }
        None
    }
}

fn trimmed(record: &StringRecord) -> impl Iterator<Item = &str> {
    record.iter().map(str::trim)
}

impl<'a> Row<'a> {
    /// The file and line, for messages.
    pub fn place(&self) -> String {
        format!("{}, line {}", self.sheet.name, self.line)
    }

    /// An error about this row.
    pub fn fault(&self, cause: impl std::fmt::Display) -> Error {
        self.error(ErrorKind::Input, cause)
    }

    fn error(&self, kind: ErrorKind, cause: impl std::fmt::Display) -> Error {
        let (source, bytes) = (self.sheet.name.clone(), self.bytes.clone());
        let span = Span { source, line: self.line, bytes };
        Error::of(kind, format!("{}: {cause}", self.place())).at(span)
    }

    /// Fails if the cells do not line up with the header.
    pub fn check_shape(&self) -> Result<(), Error> {
        let Sheet { columns, required, .. } = self.sheet;
        if self.all_cells().skip(columns.len()).any(|cell| !cell.is_empty()) {
            return Err(self.fault("the row has more cells than the header; put code in quotes"));
        }
        let cut_off =
            required.iter().find(|&&at| at >= self.all_cells().len()).map(|&at| &columns[at]);
        cut_off.map_or(Ok(()), |name| Err(self.fault(format!("the row ends before `{name}`"))))
    }

    /// Fails if the row is out of shape, or its `format` is another than `known`.
    pub(crate) fn check_format(&self, known: u64) -> Result<(), Error> {
        self.check_shape()?;
        if self.number("format").is_ok_and(|format| (1..=known).contains(&format)) {
            return Ok(());
        }
        let format = self.cell("format");
        Err(self.fault(format!(
            "the format is `{format}`; this release of synth reads up to format {known}"
        )))
    }

    /// The whole number in `column`: decimal, or hexadecimal after `0x`.
    pub(crate) fn number(&self, column: &str) -> Result<u64, Error> {
        let cell = self.cell(column);
        let number = match cell.strip_prefix("0x").or(cell.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16),
            // As pandas writes a column that has a gap.
            None => cell.strip_suffix(".0").unwrap_or(cell).parse(),
        };
        number
            .map_err(|_| self.fault(format!("`{column}` is `{cell}`, which is not a whole number")))
    }

    fn all_cells(&self) -> impl ExactSizeIterator<Item = &'a str> + use<'a> {
        let text = &self.sheet.text;
        self.bounds.windows(2).map(|ends| &text[ends[0] as usize..ends[1] as usize])
    }

    /// The text in `column`; empty if there is no such column.
    pub fn cell(&self, column: &str) -> &'a str {
        let position = self.sheet.columns.iter().position(|name| name == column);
        let cell = position.and_then(|position| self.bounds.get(position..=position + 1));
        let cell = cell.map_or("", |ends| &self.sheet.text[ends[0] as usize..ends[1] as usize]);
        cell.strip_prefix('\'').filter(|rest| needs_mark(rest)).unwrap_or(cell)
    }

    /// A cell to parse, named after its column. [`Row::locate`] places its errors.
    pub fn source(&self, column: &str) -> Source {
        Source::new(column, self.cell(column))
    }

    /// An error in one of this row's cells, with the file and line in front.
    pub fn locate(&self, error: &Error) -> Error {
        self.error(error.kind(), error.brief())
    }
}
