//! `synth harvest`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::HumanCount;
use serde_json::json;
use synth_check::dataflow;
use synth_corpus::harvest::census;
use synth_program::MAX_WINDOW;

use super::batch::printer;
use super::options::{
    JobsArgs, JsonArgs, LengthArgs, MachineArgs, OutputArgs, ProfileArgs, TopArgs, by_default,
};
use super::{Io, Status, tell};

/// Lists the dataflow windows of programs as CSV, the most frequent first
#[derive(clap::Args)]
#[command(
    mut_arg("isa", by_default("the one that the files state")),
    mut_arg("max_length", by_default("6, the most")),
    mut_arg("output", by_default("-")),
    mut_arg("top", by_default("all")),
    after_help = "Example:\n  synth harvest --isa rv64gc --top 20 libc.a"
)]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    /// Assembly, ELF files, archives or objdump listings
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    /// The fewest instructions in a window [default: 2]
    #[arg(long, value_name = "N")]
    min_length: Option<usize>,
    #[command(flatten)]
    length: LengthArgs,
    #[command(flatten)]
    top: TopArgs,
    #[command(flatten)]
    profile: ProfileArgs,
    #[command(flatten)]
    jobs: JobsArgs,
    #[command(flatten)]
    json: JsonArgs,
}

pub fn run(args: &Args, io: &mut Io) -> Result<Status> {
    let most = args.length.or(MAX_WINDOW);
    let least = args.min_length.unwrap_or(most.min(2));
    ensure!(most <= MAX_WINDOW, "--max-length {most} is more than a window has, {MAX_WINDOW}");
    ensure!(least <= most, "--min-length {least} is more than --max-length {most}");
    let (files, weights) = (io.read_corpus(&args.files)?, args.profile.read(io)?);
    let stated =
        files.iter().map(|file| (&*file.name, file.architecture().map(|stated| stated.name)));
    let machine =
        io.locate(&args.machine.or_stated(stated)?)?.build(&args.machine.params.settings)?;
    let dataflow = dataflow(&machine);
    let output = args.output.or_standard(io)?;
    let census = args.jobs.install(|| Ok(census(&dataflow, &files, most, weights.as_ref())?))?;
    let mut windows = census.ranked();
    windows.retain(|(graph, _)| graph.nodes.len() >= least);
    tell(format_args!(
        "{} instructions hold {} distinct windows.",
        HumanCount(census.steps),
        HumanCount(windows.len() as u64)
    ));
    let coded = windows.iter().filter_map(|&(graph, tally)| {
        Some((dataflow.window_code(graph)?, graph.nodes.len(), tally))
    });
    let columns = ["id", "count", "executed", "length", "before", "live_out", "example"];
    let mut text = Vec::new();
    let mut print = printer(&columns, args.json.on, &mut text)?;
    for ((window, length, tally), rank) in coded.take(args.top.count()).zip(1u64..) {
        print(&json!({
            "id": format!("w{rank}"),
            "count": tally.count,
            "executed": weights.as_ref().map(|_| tally.weight),
            "length": length,
            "before": machine.print_all(&window.code),
            "live_out": window.live(&machine).print(&machine, machine.registers()),
            "example": tally.example,
        }))?;
    }
    drop(print);
    output.write(&text)?;
    Ok(Status::Success)
}
