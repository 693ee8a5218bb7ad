//! `synth export`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::HumanCount;
use synth::report::export;
use synth_reports::{Format, Table};

use super::options::{JobsArgs, MachineArgs, OutputArgs, TableArgs, by_default};
use super::table::tell_caveats;
use super::{Io, Status, tell};

/// Writes a rule table for another tool: as JSON, SMT-LIB, egg rewrites or LLVM IR
#[derive(clap::Args)]
#[command(
    mut_arg("output", by_default("-")),
    after_help = "Example:\n  synth export risc-rules.csv -o risc.smt2 && z3 risc.smt2\n\n\
                  Without --isa, the machine is the one that the table names."
)]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    table: TableArgs,
    /// What to write [default: by the extension of -o: .json, .smt2, .egg, .ll]
    #[arg(
        short,
        long,
        ignore_case = true,
        value_parser = PossibleValuesParser::new(["json", "smtlib", "egg", "llvm"]).try_map(|name| name.parse::<Format>())
    )]
    format: Option<Format>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    jobs: JobsArgs,
}

pub fn run(args: &Args, io: &mut Io) -> Result<Status> {
    let path = args.output.path.as_deref().unwrap_or("-".as_ref());
    let format = args.format.or_else(|| Format::of_extension(path.extension()?.to_str()?));
    let format = format.context("say which format with --format: json, smtlib, egg or llvm")?;
    let table = Table::read(&io.read(&args.table.path)?)?;
    let machine = args.machine.or_that_of(&table, io)?.machine;
    let output = io.files.output(path)?;
    tell_caveats(&table, &machine)?;

    let export = args.jobs.install(|| Ok(export(&table, &machine, format)?))?;
    output.write(export.text.as_bytes())?;
    let all = table.rows().len();
    let [written, all] = [all - export.left_out.len(), all].map(|n| HumanCount(n as u64));
    let mut reasons = BTreeMap::<_, Vec<&str>>::new();
    export.left_out.iter().for_each(|(name, why)| reasons.entry(why).or_default().push(name));
    let rest = if reasons.is_empty() { "" } else { " Comments name each of the others:" };
    tell(format_args!("Exported {written} of {all} rules.{rest}"));
    for (why, names) in reasons {
        let count = HumanCount(names.len() as u64).to_string();
        tell(format_args!("{count:>9}  such as {}, which {why}", names[0]));
    }
    Ok(Status::Success)
}
