//! `synth verify`.

use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};
use synth::rules::{Fault, verify};
use synth_reports::Table;

use super::options::{JobsArgs, JsonArgs, MachineArgs, SolverArgs, TableArgs};
use super::table::tell_caveats;
use super::{Io, Status};

/// Proves every rule of a table again, at each width that it lists, and checks its costs and examples
#[derive(clap::Args)]
#[command(after_help = "Example:\n  synth verify --isa risc.toml risc-rules.csv\n\n\
                        Without --isa, the machine is the one that the table names.\n\
                        Exits with 0 if all hold, 1 if one is wrong, 2 on bad input, 3 if one is unknown.")]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    table: TableArgs,
    #[command(flatten)]
    solver: SolverArgs,
    #[command(flatten)]
    jobs: JobsArgs,
    #[command(flatten)]
    json: JsonArgs,
}

pub fn run(args: &Args, io: &mut Io) -> Result<Status> {
    let table = Table::read(&io.read(&args.table.path)?)?;
    let chosen = match args.machine.isa {
        Some(_) => args.machine.or_named("", "", io)?,
        None => args.machine.or_that_of(&table, io)?,
    };
    tell_caveats(&table, &chosen.machine)?;
    let options = || args.solver.options();
    let faults = args
        .jobs
        .install(|| Ok(verify(&chosen.description, &chosen.settings, &table, &options)?))?;
    let unknown = faults.iter().filter(|(_, fault)| matches!(fault, Fault::Unknown(_))).count();
    let (proved, wrong) = (table.rows().len() - faults.len(), faults.len() - unknown);
    let causes =
        faults.iter().map(|(row, Fault::Wrong(cause) | Fault::Unknown(cause))| (row, cause));
    if args.json.on {
        let faults: Value =
            causes.map(|(row, cause)| json!({"id": row.name(), "cause": cause})).collect();
        let summary =
            json!({"proved": proved, "wrong": wrong, "unknown": unknown, "faults": faults});
        writeln!(io, "{summary}")?;
    } else {
        for (row, cause) in causes {
            let cause = cause.trim_end().replace('\n', "\n  ");
            writeln!(io, "{}: {}\n  {cause}\n", row.name(), row.text())?;
        }
        writeln!(io, "{proved} proved, {wrong} wrong, {unknown} unknown")?;
    }
    Ok(match (wrong, unknown) {
        (0, 0) => Status::Success,
        (0, _) => Status::Unknown,
        _ => Status::Different,
    })
}
