//! The command line. A command parses its options, calls the library and prints.

mod batch;
mod check;
mod compare;
mod export;
mod generalize;
mod harvest;
mod io;
mod isa;
mod learn;
mod manual;
mod merge;
mod optimize;
mod options;
#[cfg(target_os = "linux")]
mod profile;
mod report;
mod superopt;
mod table;
#[cfg(test)]
mod tests;
mod verify;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use io::{Io, is_closed_pipe, tell, tell_error};
use signal_hook::consts::{SIGINT, SIGTERM};
use synth_reports::OutputFile;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Learns proved peephole rules, and checks rewrites, for any machine described in TOML.
#[derive(Parser)]
#[command(
    name = "synth",
    version,
    args_conflicts_with_subcommands = true,
    arg_required_else_help = true,
    override_usage = "synth --isa <MACHINE> [OPTIONS]    learns a rule table\n       synth <COMMAND>",
    after_help = "Examples:\n  synth --isa risc.toml\n  synth --isa rv64im_zba --max-length 2 --cost size -o rv64.csv"
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    learn: learn::Args,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Args),
    Superopt(superopt::Args),
    Generalize(generalize::Args),
    Optimize(optimize::Args),
    Harvest(harvest::Args),
    #[cfg(target_os = "linux")]
    Profile(profile::Args),
    Verify(verify::Args),
    Compare(compare::Args),
    Merge(merge::Args),
    Report(report::Args),
    Export(export::Args),
    Isa(isa::Args),
    Completions(manual::CompletionsArgs),
    Man(manual::ManArgs),
}

/// How a command ended. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Success,
    Unknown,
    Different,
    BadInput,
    /// That of a program that was run.
    #[cfg(target_os = "linux")]
    Program(u8),
}

pub fn main() -> ExitCode {
    let mut io = Io::new();
    let ended = run(&Cli::parse(), &mut io);
    let flushed = io.flush();
    let status = match ended.and_then(|status| Ok(flushed.map(|()| status)?)) {
        Ok(status) => status,
        // As a shell reports SIGPIPE.
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => return 141.into(),
        Err(error) => {
            tell_error(&error);
            Status::BadInput
        }
    };
    ExitCode::from(match status {
        Status::Success => 0,
        Status::Different => 1,
        Status::BadInput => 2,
        Status::Unknown => 3,
        #[cfg(target_os = "linux")]
        Status::Program(status) => status,
    })
}

fn run(cli: &Cli, io: &mut Io) -> Result<Status> {
    start_log()?;
    // Any command may print, and should not find out only at its end that it cannot.
    OutputFile::new("-".as_ref())?;
    match &cli.command {
        None => learn::run(&cli.learn, io),
        Some(Command::Check(args)) => check::run(args, io),
        Some(Command::Superopt(args)) => superopt::run(args, io),
        Some(Command::Generalize(args)) => generalize::run(args, io),
        Some(Command::Optimize(args)) => optimize::run(args, io),
        Some(Command::Harvest(args)) => harvest::run(args, io),
        #[cfg(target_os = "linux")]
        Some(Command::Profile(args)) => profile::run(args, io),
        Some(Command::Verify(args)) => verify::run(args, io),
        Some(Command::Compare(args)) => compare::run(args, io),
        Some(Command::Merge(args)) => merge::run(args, io),
        Some(Command::Report(args)) => report::run(args, io),
        Some(Command::Export(args)) => export::run(args, io),
        Some(Command::Isa(args)) => isa::run(args, io),
        Some(Command::Completions(args)) => manual::completions(args, io),
        Some(Command::Man(args)) => manual::man(args, io),
    }
}

/// `SYNTH_LOG` has a level, or levels for crates as in `synth_optimize=debug,synth_solver=trace`.
fn start_log() -> Result<()> {
    let Ok(filter) = std::env::var("SYNTH_LOG") else { return Ok(()) };
    let targets: Targets = filter.parse().context("SYNTH_LOG should be a level, such as debug")?;
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).without_time();
    Ok(tracing_subscriber::registry().with(lines).with(targets).try_init()?)
}

/// A flag that Ctrl-C and SIGTERM set from now on, in place of ending the process.
fn interruption() -> Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&flag))?;
    }
    Ok(flag)
}
