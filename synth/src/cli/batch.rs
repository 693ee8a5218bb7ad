//! `--batch`: one job for each row of a CSV file, on all threads, with results in order.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Map, Value, json};
use synth::isa::{Error, Machine};
use synth::reports::{Row, Sheet, SheetWriter};

use super::options::{MachineArgs, RunArgs, locate, read};
use super::{Status, tell};

/// How many rows are worked on before their results are written.
const CHUNK: usize = 256;

/// What a command does with a file of cases.
pub struct Batch<'a> {
    pub path: &'a Path,
    pub machine: &'a MachineArgs,
    pub run: &'a RunArgs,
    /// The columns that it must have.
    pub reads: &'a [&'a str],
    /// The columns of the result. `id` and `seconds` are filled in here, and for a bad row
    /// `verdict` and `note`.
    pub writes: &'a [&'a str],
}

/// A file of cases, and the machines that it names.
pub struct Cases {
    sheet: Sheet,
    machines: HashMap<String, Result<Machine, Error>>,
}

/// The result of one row: a JSON object with some of the columns.
pub type Outcome = (Status, Value);

impl Cases {
    pub fn count(&self) -> usize {
        self.sheet.rows().len()
    }
}

impl Batch<'_> {
    pub fn run(
        &self,
        out: &mut (impl Write + Send),
        job: impl Fn(&Machine, Row<'_>) -> Result<Outcome, Error> + Sync,
    ) -> Result<Status> {
        self.run_prepared(&self.load()?, out, Ok, |machine, row| job(machine, row))
    }

    pub fn load(&self) -> Result<Cases> {
        let sheet = Sheet::read(&read(self.path)?, self.reads)?;
        Ok(Cases { machines: self.machines(&sheet)?, sheet })
    }

    /// Like `run`, but each job gets what `prepare` made of its machine, once for all rows.
    pub fn run_prepared<'c, T: Sync>(
        &self,
        cases: &'c Cases,
        out: &mut (impl Write + Send),
        prepare: impl Fn(&'c Machine) -> Result<T, Error>,
        job: impl Fn(&T, Row<'_>) -> Result<Outcome, Error> + Sync,
    ) -> Result<Status> {
        let rows: Vec<Row<'_>> = cases.sheet.rows().collect();
        let mut machines = HashMap::new();
        for name in rows.iter().map(|row| row.cell("isa")) {
            let machine = cases.machines[name].as_ref();
            machines.entry(name).or_insert_with(|| prepare(machine.map_err(Error::clone)?));
        }
        let work = |&row: &Row<'_>| {
            let started = Instant::now();
            let outcome = row.check_shape().and_then(|()| {
                let machine =
                    machines[row.cell("isa")].as_ref().map_err(|error| row.locate(error))?;
                job(machine, row).map_err(|error| row.locate(&error))
            });
            let seconds = started.elapsed().as_secs_f64();
            let bad = |error: Error| {
                (Status::BadInput, json!({"verdict": "error", "note": error.brief()}))
            };
            let (status, mut cells) = outcome.unwrap_or_else(bad);
            cells["id"] = row.cell("id").into();
            cells["seconds"] = seconds.into();
            (
                status,
                self.writes.iter().map(|&column| (column.into(), cells[column].take())).collect(),
            )
        };
        self.run.install(|| {
            let mut results =
                rows.chunks(CHUNK).flat_map(|chunk| chunk.par_iter().map(work).collect::<Vec<_>>());
            let mut print = self.printer(out)?;
            results.try_fold(Status::Success, |worst, (status, cells): (_, Map<_, _>)| {
                if status == Status::BadInput {
                    tell(format_args!("error: {}", text(&cells["note"])));
                }
                print(&cells)?;
                Ok(worst.max(status))
            })
        })
    }

    /// Each machine that a row names; `--isa` stands for an empty cell.
    fn machines(&self, sheet: &Sheet) -> Result<HashMap<String, Result<Machine, Error>>> {
        let fallback = self.machine.isa.is_some().then(|| self.machine.load()).transpose()?;
        let fallback =
            fallback.ok_or_else(|| Error::new("no machine: fill in `isa`, or give --isa"));
        let mut machines = HashMap::from([(String::new(), fallback)]);
        for name in sheet.rows().map(|row| row.cell("isa")) {
            machines
                .entry(name.into())
                .or_insert_with(|| locate(name)?.build(&self.machine.params.settings));
        }
        Ok(machines)
    }

    /// Writes a row as CSV, or as one line of JSON.
    fn printer<'o>(&self, out: &'o mut impl Write) -> Result<Printer<'o>> {
        if self.run.json {
            return Ok(Box::new(|cells| Ok(writeln!(out, "{}", json!(cells))?)));
        }
        let mut writer = SheetWriter::new(out, self.writes)?;
        Ok(Box::new(move |cells| {
            writer.row(&cells.values().map(text).collect::<Vec<_>>())?;
            Ok(writer.flush()?)
        }))
    }
}

type Printer<'o> = Box<dyn FnMut(&Map<String, Value>) -> Result<()> + 'o>;

/// A value as a CSV cell.
pub fn text(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(seconds) if seconds.is_f64() => {
            format!("{:.6}", seconds.as_f64().unwrap_or(0.0))
        }
        other => other.to_string(),
    }
}
