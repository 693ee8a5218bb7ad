//! Tables that synth reads and writes, and their reports and exports.

#![warn(unreachable_pub)]

mod config;
mod counts;
mod export;
mod findings;
mod flow;
mod html;
mod output;
mod profile;
mod sheet;
mod table;

pub use counts::{Counts, FunctionCount, InstructionCount};
pub use export::{Entry, Export, Format, Unfit};
pub use findings::{Findings, Missed, Place};
pub use flow::{Flow, FlowWire};
pub use html::Page;
pub use output::{Files, OutputFile};
pub use profile::{PatternTotal, Profile, ProfileFinding};
pub use sheet::{Row, Sheet, SheetWriter, csv_of};
pub use synth_isa::RuleText;
pub use table::{Kind, NewRow, Origin, Table, TableRow, Technique, is_unedited, write_table};
