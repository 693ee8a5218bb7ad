//! Tables that synth reads and writes.

mod counts;
mod output;
mod profile;
mod sheet;
mod table;

pub use counts::{Counts, FunctionCount, InstructionCount};
pub use output::OutputFile;
pub use profile::{PROFILE_FORMAT, PatternTotal, Profile, ProfileFinding};
pub use sheet::{Row, Sheet, SheetWriter};
pub use table::{NewRow, Origin, RuleText, TABLE_FORMAT, Table, TableRow, Technique, write_table};
