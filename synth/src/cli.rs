//! The command line. A command parses its options, calls the library and prints.

mod batch;
mod check;
mod compare;
mod corpus;
mod entries;
mod export;
mod flow;
mod harvest;
mod isa;
mod learn;
mod merge;
mod optimize;
mod options;
#[cfg(target_os = "linux")]
mod profile;
mod report;
mod superopt;
mod table;
mod verify;
mod weights;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Learns proved peephole rules, and checks rewrites, for any machine described in TOML.
#[derive(Parser)]
#[command(
    name = "synth",
    version,
    args_conflicts_with_subcommands = true,
    arg_required_else_help = true,
    override_usage = "synth --isa <MACHINE> [OPTIONS]    learns a rule table\n       synth <COMMAND>",
    after_help = "Example:\n  synth --isa risc.toml"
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

/// Writes a line to standard error. A message that nobody can read is no reason to stop.
fn tell(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

pub fn main() -> ExitCode {
    let mut out = io::BufWriter::new(io::stdout());
    let cli = Cli::parse();
    let ended = match cli.command {
        None => learn::run(&cli.learn, &mut out),
        Some(Command::Check(args)) => check::run(&args, &mut out),
        Some(Command::Superopt(args)) => superopt::run(&args, &mut out),
        Some(Command::Optimize(args)) => optimize::run(&args, &mut out),
        Some(Command::Harvest(args)) => harvest::run(&args, &mut out),
        #[cfg(target_os = "linux")]
        Some(Command::Profile(args)) => profile::run(&args, &mut out),
        Some(Command::Verify(args)) => verify::run(&args, &mut out),
        Some(Command::Compare(args)) => compare::run(&args, &mut out),
        Some(Command::Merge(args)) => merge::run(&args, &mut out),
        Some(Command::Report(args)) => report::run(&args, &mut out),
        Some(Command::Export(args)) => export::run(&args, &mut out),
        Some(Command::Isa(args)) => isa::run(&args, &mut out),
    };
    let status = match ended.and_then(|status| Ok(out.flush().map(|()| status)?)) {
        Ok(status) => status,
        Err(error) => {
            match (error.downcast_ref::<io::Error>(), error.downcast_ref::<synth::isa::Error>()) {
                // As a shell reports SIGPIPE.
                (Some(error), _) if error.kind() == io::ErrorKind::BrokenPipe => return 141.into(),
                (_, Some(error)) => tell(error),
                _ => tell(format_args!("error: {error:#}")),
            }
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
