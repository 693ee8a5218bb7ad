//! `synth merge`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use synth::isa::{Error, Source};
use synth::learn::{Part, Parts};
use synth::reports::Origin;
use synth::state::Memo;

use super::Status;
use super::learn::Job;
use super::options::{MachineArgs, RunArgs};
use super::report::HtmlArgs;

/// Joins the parts that `--shard` made into the table that a single run gives
#[derive(clap::Args)]
#[command(after_help = "Example:\n  synth merge --isa risc risc-*-of-16.part -o risc-rules.csv")]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    /// One part for each shard, in any order
    #[arg(value_name = "PART", required = true)]
    parts: Vec<PathBuf>,
    /// Where to write the table [default: <MACHINE>-rules.csv]
    #[arg(short, long, value_name = "RULES.csv")]
    output: Option<PathBuf>,
    #[command(flatten)]
    html: HtmlArgs,
    /// Keeps progress and proofs in this SQLite file, so that the same command resumes
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<Status> {
    let description = args.machine.description()?;
    let read = |path: &PathBuf| Ok((path.display().to_string(), Part::read(&Source::open(path)?)?));
    let parts = Error::all(args.parts.iter().map(read))?;
    let parts = Parts::new(&description, &args.machine.params.settings, parts)?;
    let (machine, settings) = (&description.build(parts.params())?, parts.settings());
    let memo = &Memo::open(args.state.as_deref(), None)?;
    let files = args.parts.iter().chain(&args.state).map(PathBuf::as_path);
    let job = Job {
        machine,
        origin: Origin::new(machine, settings.metric, settings.options()),
        inputs: description.paths().chain(files).collect(),
        output: args.output.as_deref(),
        html: &args.html,
        memo,
        run: &args.run,
    };
    job.table(|progress| parts.merge(progress, memo), out)?;
    Ok(Status::Success)
}
