//! `synth export`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indicatif::HumanCount;
use synth::isa::{Machine, Rule};
use synth::prove::{prove, within};
use synth::reports::{Format, OutputFile, Table};

use super::options::{MachineArgs, read};
use super::{Status, entries, table, tell};

/// Writes a rule table for another tool: as JSON, SMT-LIB, egg rewrites or LLVM IR
#[derive(clap::Args)]
#[command(after_help = "Example:\n  synth export risc-rules.csv -o risc.smt2 && z3 risc.smt2\n\n\
                        Without --isa, the machine is the one that the table names.")]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    /// The table, or - for standard input
    #[arg(value_name = "RULES.csv")]
    rules: PathBuf,
    /// json, smtlib, egg or llvm [default: by the extension of -o: .json, .smt2, .egg, .ll]
    #[arg(short, long)]
    format: Option<Format>,
    /// Where to write it [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<Status> {
    let by_extension = || Format::of_extension(args.output.as_ref()?.extension()?.to_str()?);
    let format = args.format.or_else(by_extension);
    let format = format.context("say which format with --format: json, smtlib, egg or llvm")?;
    let table = Table::read(&read(&args.rules)?)?;
    let (description, machine) = entries::machine(&table, &args.machine)?;
    let inputs = || description.paths().chain([args.rules.as_path()]);
    let open = |path: &Path| OutputFile::new(path, inputs());
    let output = args.output.as_deref().map(open).transpose()?;

    let machine = table::fitted(&table, &machine);
    let entries = entries::entries(&table, &machine)?;
    let export = format.export(&machine, &entries, |rule| is_two_way(&machine, rule))?;
    match output {
        Some(file) => file.write(export.text.as_bytes())?,
        None => out.write_all(export.text.as_bytes())?,
    }
    let [written, all] =
        [entries.len() - export.left_out.len(), entries.len()].map(|n| HumanCount(n as u64));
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

/// Whether the pattern can stand for the replacement too, given that the rule holds.
fn is_two_way(machine: &Machine, rule: &Rule) -> bool {
    const WORK: u64 = 100_000;
    let Rule { pattern, replacement, .. } = rule.clone();
    let converse = Rule { pattern: replacement, replacement: pattern, ..rule.clone() };
    rule.obligation(machine).is_ok_and(|own| own.is_symmetric())
        || matches!(prove(machine, converse, &within(WORK)), Ok(Ok(_)))
}
