//! `synth harvest`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::HumanCount;
use serde_json::json;
use synth::corpus::MAX_WINDOW;
use synth::prove::dataflow;
use synth::reports::SheetWriter;

use super::options::{MachineArgs, RunArgs};
use super::weights::Weights;
use super::{Status, corpus, tell};

/// Lists the dataflow windows of programs as CSV, the most frequent first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  synth harvest --isa rv64gc --top 20 libc.a")]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    /// Assembly, ELF files, archives or objdump listings
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The fewest instructions in a window [default: 2]
    #[arg(long, value_name = "N")]
    min_length: Option<usize>,
    /// The most instructions in a window
    #[arg(long, value_name = "N", default_value_t = MAX_WINDOW as u8, value_parser = clap::value_parser!(u8).range(1..=MAX_WINDOW as i64))]
    max_length: u8,
    /// Lists only so many [default: all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Ranks by how often each ran, from `synth profile --counts`
    #[arg(long, value_name = "COUNTS.csv")]
    profile: Option<PathBuf>,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<Status> {
    let (machine, weights) = (args.machine.load()?, Weights::read(args.profile.as_deref())?);
    let (dataflow, most) = (dataflow(&machine), usize::from(args.max_length));
    let least = args.min_length.unwrap_or(most.min(2));
    ensure!(least <= most, "--min-length {least} is more than --max-length {most}");
    let census =
        args.run.install(|| Ok(corpus::census(&dataflow, &args.files, most, weights.as_ref())?))?;
    let mut windows = census.ranked();
    windows.retain(|(graph, _)| graph.nodes.len() >= least);
    tell(format_args!(
        "{} instructions hold {} distinct windows.",
        HumanCount(census.steps),
        HumanCount(windows.len() as u64)
    ));
    let spelled = windows
        .iter()
        .filter_map(|&(graph, tally)| Some((dataflow.spell(graph)?, graph.nodes.len(), tally)));
    let rows = spelled.take(args.top.unwrap_or(usize::MAX)).zip(1u64..).map(|((window, length, tally), rank)| {
        json!({
            "id": format!("w{rank}"), "count": tally.count, "executed": weights.as_ref().map(|_| tally.weight), "length": length,
            "before": machine.print_all(&window.code), "live_out": machine[window.output].name, "example": tally.example,
        })
    });
    if args.run.json {
        return Ok(rows
            .into_iter()
            .try_for_each(|row| writeln!(out, "{row}"))
            .map(|()| Status::Success)?);
    }
    let columns = ["id", "count", "executed", "length", "before", "live_out", "example"];
    let mut sheet = SheetWriter::new(out, &columns)?;
    for row in rows {
        sheet.row(&columns.map(|column| super::batch::text(&row[column])))?;
    }
    sheet.flush()?;
    Ok(Status::Success)
}
