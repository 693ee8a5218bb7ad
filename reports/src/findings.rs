//! What `optimize` found, as CSV: a row for each place, grouped by rule, the greatest saving first.

use std::io;

use crate::SheetWriter;

/// The version of the format that this release writes.
pub const FINDINGS_FORMAT: u32 = 1;

const COLUMNS: [&str; 19] = [
    "rank",
    "rule",
    "places",
    "total_saving",
    "saving",
    "executed",
    "file",
    "line",
    "function",
    "source",
    "before",
    "after",
    "assume",
    "live_out",
    "table_rules",
    "check",
    "cost",
    "machine",
    "format",
];

/// Changes that do alike for alike reasons.
#[derive(Clone, Debug)]
pub struct Missed {
    /// What they have in common.
    pub rule: String,
    /// The sum of each place's saving, times its executions where they are known.
    pub total_saving: u64,
    /// Each change.
    pub places: Vec<Place>,
}

/// One change.
#[derive(Clone, Debug)]
pub struct Place {
    /// By the chosen cost.
    pub saving: u32,
    /// How often it runs, by a profile.
    pub executed: Option<u64>,
    /// The assembly file.
    pub file: String,
    /// In that file.
    pub line: usize,
    /// The function's symbol.
    pub function: String,
    /// `file:line` of the source that it was compiled from, or nothing.
    pub source: String,
    /// The original code.
    pub before: String,
    /// Its replacement.
    pub after: String,
    /// What is known at the start, or nothing.
    pub assume: String,
    /// What matters at the end.
    pub live_out: String,
    /// The ids of the table's rules that fired.
    pub table_rules: String,
    /// The command that proves it.
    pub check: String,
}

/// Writes `findings`, which are ranked by `cost` on `machine`.
pub fn write_findings(
    out: impl io::Write,
    machine: &str,
    cost: &str,
    findings: &[Missed],
) -> io::Result<()> {
    let mut sheet = SheetWriter::new(out, &COLUMNS)?;
    for (missed, rank) in findings.iter().zip(1u64..) {
        for place in &missed.places {
            let executed = place.executed.map_or(String::new(), |count| count.to_string());
            let cells: [&dyn ToString; 19] = [
                &rank,
                &missed.rule,
                &missed.places.len(),
                &missed.total_saving,
                &place.saving,
                &executed,
                &place.file,
                &place.line,
                &place.function,
                &place.source,
                &place.before,
                &place.after,
                &place.assume,
                &place.live_out,
                &place.table_rules,
                &place.check,
                &cost,
                &machine,
                &FINDINGS_FORMAT,
            ];
            sheet.row(&cells.map(ToString::to_string))?;
        }
    }
    sheet.flush()
}
