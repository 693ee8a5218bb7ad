//! `synth verify`.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Value, json};
use synth::check::{Counterexample, Verdict, check};
use synth::isa::{Error, Machine, Rule};
use synth::learn::Widths;

use synth::reports::{Table, TableRow};
use synth::solver::{Budget, Options};

use super::check::status;
use super::options::{MachineArgs, RunArgs, read, seconds};
use super::{Status, table};

/// Proves every rule of a table again, at each width that it lists, and checks its costs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  synth verify --isa risc.toml risc-rules.csv\n\n\
                        Exits with 0 if all hold, 1 if one is wrong, 2 on bad input, 3 if one is unknown.")]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    /// The table, or - for standard input
    #[arg(value_name = "RULES.csv")]
    rules: PathBuf,
    /// Gives up after this long, for each question
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    timeout: Duration,
    /// Uses only the plain bit-blast and varisat
    #[arg(long)]
    sat_only: bool,
    #[command(flatten)]
    run: RunArgs,
}

/// What is wrong with a rule, or not known.
struct Fault {
    status: Status,
    cause: String,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<Status> {
    let (description, params) = (args.machine.description()?, &args.machine.params.settings);
    let machine = description.build(params)?;
    let table = Table::read(&read(&args.rules)?)?;
    let machine = table::fitted(&table, &machine);
    let widths = Widths::new(&description, params, &machine);
    let faults: Vec<(TableRow<'_>, Option<Fault>)> = args.run.install(|| {
        let examine = |(row, rule)| Ok((row, args.fault(&machine, &widths, row, rule)?));
        Ok(table::rules(&table, &machine)?
            .into_par_iter()
            .with_max_len(8)
            .map(examine)
            .collect::<Result<_, Error>>()?)
    })?;
    let total = faults.len();
    let faults: Vec<(TableRow<'_>, Fault)> =
        faults.into_iter().filter_map(|(row, fault)| Some((row, fault?))).collect();
    let unknown = faults.iter().filter(|(_, fault)| fault.status == Status::Unknown).count();
    let (proved, wrong) = (total - faults.len(), faults.len() - unknown);
    if args.run.json {
        let faults: Value = faults
            .iter()
            .map(|(row, fault)| json!({"id": row.name(), "cause": fault.cause}))
            .collect();
        writeln!(
            out,
            "{}",
            json!({"proved": proved, "wrong": wrong, "unknown": unknown, "faults": faults})
        )?;
    } else {
        for (row, fault) in &faults {
            writeln!(
                out,
                "{}: {}\n  {}\n",
                row.name(),
                row.text(),
                fault.cause.trim_end().replace('\n', "\n  ")
            )?;
        }
        writeln!(out, "{proved} proved, {wrong} wrong, {unknown} unknown")?;
    }
    Ok(faults.iter().map(|(_, fault)| fault.status).max().unwrap_or(Status::Success))
}

impl Args {
    fn options(&self) -> Options {
        let budget = Budget { deadline: Some(Instant::now() + self.timeout), ..Budget::default() };
        Options { budget, sat_only: self.sat_only }
    }

    fn fault(
        &self,
        machine: &Machine,
        widths: &Widths<'_>,
        row: TableRow<'_>,
        rule: Rule,
    ) -> Result<Option<Fault>, Error> {
        let wrong = |cause| Ok(Some(Fault { status: Status::Different, cause }));
        let (before, after) = (machine.cost(&rule.pattern), machine.cost(&rule.replacement));
        let (metric, wrong_cost) = (row.origin()?.metric, row.wrong_cost(machine, &rule));
        let mut unknown = None;
        let obligation = rule.obligation(machine).map_err(|error| row.0.locate(&error))?;
        let Ok(verdict) = check(&obligation, &self.options()) else {
            return wrong("has a condition that nothing meets".into());
        };
        match verdict {
            Verdict::Different(inputs) => {
                return wrong(format!(
                    "is wrong\n{}",
                    Counterexample::new(&rule.claim(machine), &obligation, inputs)
                ));
            }
            Verdict::Unknown(_) => unknown = Some("is not decided in the time allowed".to_owned()),
            Verdict::Equivalent | Verdict::Refines => {}
        }
        if let Some(column) = wrong_cost {
            return wrong(format!("does not cost what `{column}` says"));
        } else if !row.is_equality() && !metric.prefers(after, before) {
            return wrong(format!("saves no {metric}, and is not marked `equal`"));
        }
        for width in row.widths()?.into_iter().filter(|&width| width != machine.word()) {
            match widths.decide(&row.text(), width, &self.options()).map(|verdict| status(&verdict))
            {
                Ok(Status::Success) => {}
                Ok(Status::Unknown) => {
                    unknown = unknown
                        .or(Some(format!("is not decided at {width} bits in the time allowed")))
                }
                Ok(_) => return wrong(format!("is wrong at {width} bits")),
                Err(error) => {
                    return wrong(format!("cannot be read at {width} bits: {}", error.brief()));
                }
            }
        }
        Ok(unknown.map(|cause| Fault { status: Status::Unknown, cause }))
    }
}
