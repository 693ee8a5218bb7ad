//! What `optimize` found, as CSV: a row for each place, grouped by rule, the greatest saving first.

use std::collections::BTreeMap;

use synth_isa::{Error, Source};

use crate::Sheet;
use crate::sheet::csv_of;

/// The version of the format that this release reads and writes.
const FINDINGS_FORMAT: u64 = 1;

const COLUMNS: [&str; 20] = [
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
    "lines",
];

/// A missed optimization: the changes that one rule describes.
#[derive(Clone, Debug)]
pub struct Missed {
    /// The rule that the changes have in common.
    pub rule: String,
    /// The sum of each place's saving, times its executions where they are known.
    pub total_saving: u64,
    /// Each change.
    pub places: Vec<Place>,
}

/// One change.
#[derive(Clone, Debug)]
pub struct Place {
    /// What it saves, in the chosen cost.
    pub saving: u32,
    /// How often it runs, by a profile.
    pub executed: Option<u64>,
    /// The assembly file.
    pub file: String,
    /// The last line of that file that it changed.
    pub line: usize,
    /// All such lines, separated by spaces.
    pub lines: String,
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

/// All that one run found.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The machine's name. A file with no findings does not say it.
    pub machine: String,
    /// The cost that the changes lower.
    pub cost: String,
    /// The missed optimizations, the greatest saving first.
    pub missed: Vec<Missed>,
}

impl Findings {
    /// The columns by which such a file is known.
    pub const REQUIRED: [&str; 6] = ["rank", "rule", "total_saving", "saving", "before", "after"];

    /// The file's contents.
    pub fn to_csv(&self) -> Vec<u8> {
        let row = |rank: u64, missed: &Missed, place: &Place| {
            let executed = place.executed.map_or(String::new(), |count| count.to_string());
            let cells: [&dyn ToString; 20] = [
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
                &self.cost,
                &self.machine,
                &FINDINGS_FORMAT,
                &place.lines,
            ];
            cells.map(ToString::to_string)
        };
        let ranked = self.missed.iter().zip(1..);
        csv_of(
            &COLUMNS,
            ranked.flat_map(|(missed, rank)| {
                missed.places.iter().map(move |place| row(rank, missed, place))
            }),
        )
    }

    /// Reads what [`Findings::to_csv`] wrote, in any order of rows.
    pub fn read(source: &Source) -> Result<Self, Error> {
        let (mut findings, mut ranked) = (Findings::default(), BTreeMap::new());
        for row in Sheet::read(source, &Self::REQUIRED)?.rows() {
            row.check_format(FINDINGS_FORMAT)?;
            let text = |column| row.cell(column).to_owned();
            (findings.machine, findings.cost) = (text("machine"), text("cost"));
            let optional =
                |column| (!row.cell(column).is_empty()).then(|| row.number(column)).transpose();
            let place = Place {
                saving: row
                    .number("saving")?
                    .try_into()
                    .map_err(|_| row.fault("`saving` is too large"))?,
                executed: optional("executed")?,
                file: text("file"),
                line: optional("line")?.unwrap_or(0) as usize,
                lines: text("lines"),
                function: text("function"),
                source: text("source"),
                before: text("before"),
                after: text("after"),
                assume: text("assume"),
                live_out: text("live_out"),
                table_rules: text("table_rules"),
                check: text("check"),
            };
            let (rule, total_saving) = (text("rule"), row.number("total_saving")?);
            let missed = ranked.entry((row.number("rank")?, rule.clone()));
            missed.or_insert(Missed { rule, total_saving, places: Vec::new() }).places.push(place);
        }
        Ok(Findings { missed: ranked.into_values().collect(), ..findings })
    }
}
