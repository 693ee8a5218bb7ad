//! Tables that synth reads and writes.

mod output;
mod sheet;

pub use output::OutputFile;
pub use sheet::{Row, Sheet, SheetWriter};
