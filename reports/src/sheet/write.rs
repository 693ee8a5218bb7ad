//! CSV that is safe to open in a spreadsheet.

use std::borrow::Cow;
use std::io;

/// A cell that starts with one of these is a formula to a spreadsheet.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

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

/// The bytes of a whole file.
pub fn csv_of<const N: usize>(
    columns: &[&str; N],
    mut rows: impl Iterator<Item = [String; N]>,
) -> Vec<u8> {
    let mut csv = Vec::new();
    let written = SheetWriter::new(&mut csv, columns).and_then(|mut sheet| {
        rows.try_for_each(|row| sheet.row(&row))?;
        sheet.flush()
    });
    written.expect("memory accepts any write");
    csv
}

fn as_text(cell: &str) -> Cow<'_, str> {
    if needs_mark(cell) && cell.parse::<i64>().is_err() {
        format!("'{cell}").into()
    } else {
        cell.into()
    }
}

/// Whether it is a formula, or would be read back as one that was marked as text.
pub(super) fn needs_mark(cell: &str) -> bool {
    cell.trim_start_matches('\'').starts_with(FORMULA_STARTS)
}
