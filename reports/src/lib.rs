//! Tables that synth reads and writes.

mod output;
mod sheet;
mod table;

pub use output::OutputFile;
pub use sheet::{Row, Sheet, SheetWriter};
pub use table::{NewRow, Origin, RuleText, TABLE_FORMAT, Table, TableRow, Technique, write_table};
