//! `synth merge`.

use std::path::PathBuf;

use anyhow::Result;
use synth_isa::Error;
use synth_learn::{Part, Parts};
use synth_reports::Origin;

use super::learn::Job;
use super::options::{
    DroppedArgs, HtmlArgs, JobsArgs, JsonArgs, MachineArgs, OutputArgs, StateArgs, by_default,
};
use super::{Io, Status, tell};

/// Joins the parts that `--shard` made into the table that a single run gives
#[derive(clap::Args)]
#[command(
    mut_arg("output", by_default("<MACHINE>-rules.csv")),
    after_help = "Example:\n  synth merge --isa risc risc-*-of-16.part -o risc-rules.csv"
)]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    /// One part for each shard, in any order
    #[arg(value_name = "PART", required = true)]
    parts: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    html: HtmlArgs,
    #[command(flatten)]
    dropped: DroppedArgs,
    #[command(flatten)]
    state: StateArgs,
    #[command(flatten)]
    jobs: JobsArgs,
    #[command(flatten)]
    json: JsonArgs,
}

pub fn run(args: &Args, io: &mut Io) -> Result<Status> {
    let description = args.machine.description(io)?;
    let read = |path: &PathBuf| Ok((path.display().to_string(), Part::read(&io.read(path)?)?));
    let parts = Error::all(args.parts.iter().map(read))?;
    let parts = Parts::new(&description, &args.machine.params.settings, parts)?;
    if let Some(build) = parts.other_build() {
        tell(format_args!(
            "The parts were made by synth {build}, so their rules are proved again."
        ));
    }
    let (machine, settings) = (&description.build(parts.params())?, parts.settings());
    let job = Job {
        machine,
        origin: Origin::new(machine, settings.metric, settings.options()),
        output: args.output.path.as_deref(),
        html: &args.html,
        dropped: &args.dropped,
        state: args.state.path.as_deref(),
        prepared: None,
        jobs: &args.jobs,
        json: args.json.on,
    };
    job.table(io, |progress, memo| parts.merge(progress, memo))?;
    Ok(Status::Success)
}
