//! CSV as people and spreadsheets save it, and CSV that is safe to open in a spreadsheet.

use std::borrow::Cow;
use std::io::{self, Read};

use csv::{ReaderBuilder, StringRecord, Trim};
use synth_isa::{Error, Source};

const SEPARATORS: [u8; 4] = *b",;\t|";

/// How many rows may stand above the header.
const MAX_TITLE_ROWS: usize = 20;

/// A cell that starts with one of these is a formula to a spreadsheet.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// A line that is read after the text. An open quote swallows it, as it does the rows before.
const END: &str = "\n\0";

/// A table whose columns are found by name.
#[derive(Debug)]
pub struct Sheet {
    name: String,
    columns: Vec<String>,
    required: Vec<String>,
    /// With the line on which each starts.
    rows: Vec<(usize, StringRecord)>,
}

/// One row of a [`Sheet`].
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    sheet: &'a Sheet,
    line: usize,
    cells: &'a StringRecord,
}

impl Sheet {
    /// Reads the table under the first row that names all of `required`. That row also
    /// settles the separator. Blank rows, and the header repeated, are passed over.
    pub fn read(source: &Source, required: &[&str]) -> Result<Self, Error> {
        let mut missing = required.to_vec();
        for separator in SEPARATORS {
            let mut records = records(source, separator);
            for _ in 0..=MAX_TITLE_ROWS {
                let Some(header) = records.next() else { break };
                let columns: Vec<String> = header.iter().map(column_name).collect();
                let mut absent = required.to_vec();
                absent.retain(|name| !columns.iter().any(|column| column == name));
                if absent.is_empty() {
                    let mut rows =
                        numbered(&source.text, records.filter(|record| *record != header));
                    let last = rows.pop();
                    if last.as_ref().is_none_or(|(_, cells)| cells.as_slice() != END.trim()) {
                        let line = last.map_or(String::new(), |(line, _)| format!(", line {line}"));
                        return Err(Error::new(format!(
                            "{}{line}: a quote is never closed",
                            source.name
                        )));
                    }
                    let required = required.iter().map(|&name| name.into()).collect();
                    return Sheet { name: source.name.clone(), columns, required, rows }
                        .unambiguous();
                }
                missing = std::cmp::min_by_key(missing, absent, Vec::len);
            }
        }
        Err(Error::new(format!(
            "{} has no header with the column `{}`",
            source.name,
            missing.join("`, `")
        )))
    }

    /// Whether [`Sheet::read`] would find a header with these columns.
    pub fn has_header(source: &Source, required: &[&str]) -> bool {
        let is_header = |row: StringRecord| {
            required.iter().all(|&name| row.iter().any(|cell| column_name(cell) == name))
        };
        SEPARATORS.iter().any(|&own| records(source, own).take(MAX_TITLE_ROWS + 1).any(is_header))
    }

    fn unambiguous(self) -> Result<Self, Error> {
        let mut seen = std::collections::HashSet::new();
        match self.columns.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            Some(name) => Err(Error::new(format!("{} has two columns named `{name}`", self.name))),
            None => Ok(self),
        }
    }

    /// The rows under the header.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.rows.len()).map(|position| self.row(position))
    }

    /// The row at `position` among them.
    pub fn row(&self, position: usize) -> Row<'_> {
        let (line, cells) = &self.rows[position];
        Row { sheet: self, line: *line, cells }
    }
}

/// The rows that are not blank, and then [`END`].
fn records(source: &Source, separator: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).trim(Trim::All).delimiter(separator);
    let records = builder.from_reader(source.text.as_bytes().chain(END.as_bytes())).into_records();
    let records = records.map(|record| record.expect("valid text, in memory, of any shape"));
    records.filter(|record| record.iter().any(|cell| !cell.is_empty()))
}

fn column_name(cell: &str) -> String {
    cell.to_lowercase().replace([' ', '-'], "_")
}

/// The reader's own line numbers are those of the blank lines that it passed over.
fn numbered(text: &str, records: impl Iterator<Item = StringRecord>) -> Vec<(usize, StringRecord)> {
    let (mut line, mut counted) = (1, 0);
    let number = |record: StringRecord| {
        let start = record.position().map_or(counted, |position| position.byte() as usize);
        let start = start.min(text.len());
        let start = text.len() - text[start..].trim_start_matches(['\r', '\n']).len();
        let passed = &text[counted..start];
        line += passed.matches(['\r', '\n']).count() - passed.matches("\r\n").count();
        counted = start;
        (line, record)
    };
    records.map(number).collect()
}

impl<'a> Row<'a> {
    /// The file and line, for messages.
    pub fn place(&self) -> String {
        format!("{}, line {}", self.sheet.name, self.line)
    }

    /// An error about this row.
    pub fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(format!("{}: {cause}", self.place()))
    }

    /// Fails if the cells do not line up with the header.
    pub fn check_shape(&self) -> Result<(), Error> {
        let Sheet { columns, required, .. } = self.sheet;
        if self.cells.iter().skip(columns.len()).any(|cell| !cell.is_empty()) {
            return Err(self.fault("the row has more cells than the header; put code in quotes"));
        }
        let cut_off = columns.iter().skip(self.cells.len()).find(|name| required.contains(name));
        cut_off.map_or(Ok(()), |name| Err(self.fault(format!("the row ends before `{name}`"))))
    }

    /// The text in `column`; empty if there is no such column.
    pub fn cell(&self, column: &str) -> &'a str {
        let position = self.sheet.columns.iter().position(|name| name == column);
        let cell = position.and_then(|position| self.cells.get(position)).unwrap_or("");
        cell.strip_prefix('\'').filter(|rest| needs_mark(rest)).unwrap_or(cell)
    }

    /// A cell to parse, named after its column. [`Row::locate`] places its errors.
    pub fn source(&self, column: &str) -> Source {
        Source::new(column, self.cell(column))
    }

    /// An error in one of this row's cells, with the file and line in front.
    pub fn locate(&self, error: &Error) -> Error {
        self.fault(error.brief())
    }
}

/// Writes CSV in which no cell is taken for a formula.
#[derive(Debug)]
pub struct SheetWriter<W: io::Write>(csv::Writer<W>);

impl<W: io::Write> SheetWriter<W> {
    /// Starts with the header.
    pub fn new(out: W, columns: &[&str]) -> io::Result<Self> {
        let mut writer = SheetWriter(csv::Writer::from_writer(out));
        writer.row(columns)?;
        Ok(writer)
    }

    /// Adds a row.
    pub fn row(&mut self, cells: &[impl AsRef<str>]) -> io::Result<()> {
        let cells: Vec<Cow<'_, str>> = cells.iter().map(|cell| as_text(cell.as_ref())).collect();
        self.0.write_record(cells.iter().map(|cell| cell.as_bytes())).map_err(|error| {
            match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => unreachable!("a row has as many cells as the header: {other:?}"),
            }
        })
    }

    /// Passes on what is buffered.
    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn as_text(cell: &str) -> Cow<'_, str> {
    if needs_mark(cell) && cell.parse::<i64>().is_err() {
        format!("'{cell}").into()
    } else {
        cell.into()
    }
}

/// Whether it is a formula, or would be read back as one that was marked as text.
fn needs_mark(cell: &str) -> bool {
    cell.trim_start_matches('\'').starts_with(FORMULA_STARTS)
}
