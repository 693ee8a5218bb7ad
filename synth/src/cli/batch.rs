//! `--batch`: one job for each row of a CSV file, on all threads, with results in order.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Map, Value, json};
use synth_isa::description::Description;
use synth_isa::{Error, Machine, Source};
use synth_reports::{Row, Sheet, SheetWriter};

use super::options::{JobsArgs, MachineArgs};
use super::{Io, Status, tell};

/// How many rows are worked on before their results are written.
const CHUNK: usize = 256;

/// What a command does with a file of cases.
pub struct Batch<'a> {
    pub path: &'a Path,
    pub machine: &'a MachineArgs,
    pub jobs: &'a JobsArgs,
    pub json: bool,
    /// The columns that it must have.
    pub reads: &'a [&'a str],
    /// The columns of the result. `id` and `seconds` are filled in here, and for a bad row
    /// `verdict` and `note`.
    pub writes: &'a [&'a str],
}

/// A file of cases, and the machines that it names.
pub struct Cases {
    sheet: Sheet,
    machines: Machines,
}

type Machines = HashMap<String, Result<(Description, Machine), Error>>;

/// The result of one row: a JSON object with some of the columns.
pub type RowResult = (Status, Value);

impl Cases {
    pub fn count(&self) -> usize {
        self.sheet.rows().len()
    }
}

impl Batch<'_> {
    pub fn load(&self, io: &mut Io) -> Result<Cases> {
        let sheet = Sheet::read(&io.read(self.path)?, self.reads)?;
        for slip in sheet.mistyped(&["isa", "live_out", "assume"]) {
            tell(format_args!("warning: {slip} It is ignored."));
        }
        Ok(Cases { machines: self.machines(&sheet, io)?, sheet })
    }

    /// Runs `job` on each row. It gets what `prepare` made of its machine, once for all rows.
    pub fn run_prepared<'c, T: Sync>(
        &self,
        cases: &'c Cases,
        io: &mut Io,
        prepare: impl Fn(&'c Description, &'c Machine) -> Result<T, Error>,
        job: impl Fn(&T, Row<'_>) -> Result<RowResult, Error> + Sync,
    ) -> Result<Status> {
        let rows: Vec<Row<'_>> = cases.sheet.rows().collect();
        let mut machines = HashMap::new();
        for name in rows.iter().map(|row| row.cell("isa")) {
            machines.entry(name).or_insert_with(|| {
                let (description, machine) = cases.machines[name].as_ref().map_err(Error::clone)?;
                prepare(description, machine)
            });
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
            (status, self.writes.iter().map(|&column| (column, cells[column].take())).collect())
        };
        self.jobs.install(|| {
            let mut results =
                rows.chunks(CHUNK).flat_map(|chunk| chunk.par_iter().map(work).collect::<Vec<_>>());
            let mut print = printer(self.writes, self.json, io)?;
            results.try_fold(Status::Success, |worst, (status, cells): RowResult| {
                if status == Status::BadInput {
                    tell(format_args!("error: {}", text(&cells["note"])));
                }
                print(&cells)?;
                Ok(worst.max(status))
            })
        })
    }

    /// Each machine that a row names; `--isa` stands for an empty cell.
    fn machines(&self, sheet: &Sheet, io: &mut Io) -> Result<Machines, Error> {
        let mut load = |name: &str| {
            let description = io.locate(name)?;
            description.build(&self.machine.params.settings).map(|machine| (description, machine))
        };
        let fallback = self.machine.isa.as_deref().map(&mut load).transpose()?;
        let fallback =
            fallback.ok_or_else(|| Error::new("no machine: fill in `isa`, or give --isa"));
        let mut machines = HashMap::from([(String::new(), fallback)]);
        for name in sheet.rows().map(|row| row.cell("isa")) {
            machines.entry(name.into()).or_insert_with(|| load(name));
        }
        Ok(machines)
    }
}

/// What a row's `assume` says.
pub fn assumptions(row: Row<'_>) -> Vec<Source> {
    Vec::from_iter(Some(row.source("assume")).filter(|cell| !cell.text.is_empty()))
}

/// Writes rows as CSV, or each as one line of JSON.
pub fn printer<'o>(columns: &[&str], json: bool, out: &'o mut impl Write) -> Result<Printer<'o>> {
    if json {
        return Ok(Box::new(|cells| Ok(writeln!(out, "{cells}")?)));
    }
    let mut writer = SheetWriter::new(out, columns)?;
    writer.flush()?;
    Ok(Box::new(move |cells| {
        let cells = cells.as_object().into_iter().flat_map(Map::values);
        writer.row(&cells.map(text).collect::<Vec<_>>())?;
        Ok(writer.flush()?)
    }))
}

/// Takes an object with the columns in their order.
type Printer<'o> = Box<dyn FnMut(&Value) -> Result<()> + 'o>;

/// A value as a CSV cell.
fn text(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(seconds) if seconds.is_f64() => {
            format!("{:.6}", seconds.as_f64().unwrap_or(0.0))
        }
        other => other.to_string(),
    }
}
