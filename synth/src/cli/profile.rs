//! `synth profile`. Standard output and the exit status are the program's.

mod summary;

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};
use synth::corpus::emulate::{self, COMPILE_AFTER, Cause, Launch, Object};
use synth::isa::Source;
use synth::profile::{self, Patterns, Program, State};
use synth::reports::{OutputFile, Page, Profile};

use super::options::{MachineArgs, RunArgs, locate};
use super::report::HtmlArgs;
use super::{Status, tell};

/// Runs a RISC-V program, and finds what it computes in vain
#[derive(clap::Args)]
#[command(
    override_usage = "synth profile [OPTIONS] <PROGRAM> [ARG]...\n       synth profile --compare <FINDINGS>...",
    after_help = "The program can read and write your files, as it could under QEMU.\n\n\
                  Example:\n  synth profile --findings found.csv ./bzip2 -k big.tar"
)]
pub struct Args {
    /// The program, then its arguments
    #[arg(value_name = "PROGRAM", required_unless_present = "compare", trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    machine: MachineArgs,
    /// Where a dynamically linked program's libraries are, as /usr/riscv64-linux-gnu
    #[arg(long, value_name = "FOLDER")]
    sysroot: Option<PathBuf>,
    /// Writes every finding as CSV
    #[arg(long, value_name = "FILE")]
    findings: Option<PathBuf>,
    /// Writes how often each instruction ran, for the --profile of other commands
    #[arg(long, value_name = "FILE")]
    counts: Option<PathBuf>,
    #[command(flatten)]
    html: HtmlArgs,
    /// Adds this run to those kept in FILE, and reports on them all
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Looks for the patterns of a TOML file too
    #[arg(long, value_name = "FILE")]
    patterns: Vec<PathBuf>,
    /// Looks only for the patterns of these names, or for `none`
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    only: Option<Vec<String>>,
    /// How many findings to show, or functions to compare
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Runs nothing, and sets the findings of several builds side by side
    #[arg(
        long,
        value_name = "FINDINGS",
        num_args = 2..,
        conflicts_with_all = ["command", "isa", "sysroot", "findings", "counts", "html", "state", "patterns", "only"]
    )]
    compare: Vec<PathBuf>,
    /// How often a block is interpreted before it is compiled
    #[arg(long, value_name = "N", default_value_t = COMPILE_AFTER, hide_short_help = true)]
    compile_after: u64,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<Status> {
    let Some((path, arguments)) = args.command.split_first() else { return compare(args, out) };
    let object = Object::read(path.as_ref())?;
    let own_machine = object.machine()?;
    let description = locate(args.machine.isa.as_ref().unwrap_or(&own_machine))?;
    let machine = description.build(&args.machine.params.settings)?;
    emulate::check(&machine, &object)?;
    let files = args.patterns.iter().map(|path| Source::open(path));
    let mut patterns = Patterns::read(&machine, &files.collect::<Result<Vec<_>, _>>()?)?;
    args.only.as_ref().map(|names| patterns.keep(names)).transpose()?;

    let mut taken: Vec<PathBuf> = description.paths().map(Into::into).collect();
    taken.extend(args.patterns.iter().cloned().chain([path.into()]));
    let [findings_file, counts_file, state_file, html_file] = args.outputs(&taken)?;
    let _turn = args.state.as_deref().map(take_turn).transpose()?;
    let mut state = State::new(&machine, &patterns, object);
    if let Some(path) =
        args.state.as_ref().filter(|path| path.metadata().is_ok_and(|m| m.len() > 0))
    {
        state = state.resume(&Source::open(path)?)?;
    }

    let launch = args.launch(arguments)?;
    let ending = profile::run(&machine, &patterns, &launch, &mut state, &*interrupt()?)?;

    let program = Program::new(&machine, &state);
    let profile = program.profile(&patterns);
    let place = ending.place.map_or(format!("{:#x}", ending.pc), |place| program.describe(place));
    let trouble = match ending.cause {
        Cause::Exit(_) => None,
        Cause::Instruction(_) => Some(format!(
            "{} at {place}; the machine is {}, and --isa chooses another",
            ending.cause,
            machine.name()
        )),
        _ => Some(format!("{}, at {place}", ending.cause)),
    };
    let status = ending.cause.exit_status();
    let report = summary::Report {
        profile: &profile,
        patterns: patterns.names(),
        runs: state.runs(),
        trouble,
        status,
    };
    tell(if args.run.json { report.json().to_string() } else { report.text(args.top) });
    // Each file is tried, whatever becomes of the others.
    let written = [
        state_file.map(|file| file.write(&state.to_json())),
        findings_file.map(|file| file.write(&profile.to_csv())),
        html_file.map(|file| file.write(Page::of_profile(&profile).to_html().as_bytes())),
        counts_file.map(|file| file.write(&program.counts().to_csv())),
    ];
    written.into_iter().flatten().collect::<Result<(), _>>()?;
    Ok(Status::Program(status))
}

impl Args {
    fn outputs(&self, inputs: &[PathBuf]) -> Result<[Option<OutputFile>; 4]> {
        let paths =
            [&self.findings, &self.counts, &self.state, &self.html.html].map(Option::as_deref);
        let mut seen = Vec::new();
        for path in paths.into_iter().flatten() {
            let whole = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            ensure!(!seen.contains(&whole), "{} is named for two outputs", path.display());
            seen.push(whole);
        }
        let inputs = || inputs.iter().map(PathBuf::as_path);
        let [a, b, c, d] =
            paths.map(|path| path.map(|path| OutputFile::new(path, inputs())).transpose());
        Ok([a?, b?, c?, d?])
    }

    fn launch(&self, arguments: &[OsString]) -> Result<Launch> {
        if let Some(sysroot) = &self.sysroot {
            ensure!(sysroot.is_dir(), "the sysroot {} is not a folder", sysroot.display());
        }
        let variable = |(name, value): (OsString, OsString)| [name, value].join("=".as_ref());
        Ok(Launch {
            arguments: arguments.to_vec(),
            environment: std::env::vars_os().map(variable).collect(),
            sysroot: self.sysroot.clone(),
            compile_after: self.compile_after,
        })
    }
}

/// Waits until no other run is using the state at `path`, and keeps others out while it is held.
fn take_turn(path: &Path) -> Result<File> {
    let fault = || format!("cannot lock {}", path.display());
    loop {
        let file = File::options().append(true).create(true).open(path).with_context(fault)?;
        if file.try_lock().is_err() {
            tell(format_args!("Waiting for another run to finish with {}.", path.display()));
            file.lock().with_context(fault)?;
        }
        // The run before may have put a new file in its place.
        if file.metadata()?.ino() == path.metadata().with_context(fault)?.ino() {
            return Ok(file);
        }
    }
}

/// A flag that Ctrl-C and SIGTERM set.
fn interrupt() -> Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, flag.clone()).context("cannot catch Ctrl-C")?;
    }
    Ok(flag)
}

fn compare(args: &Args, out: &mut impl Write) -> Result<Status> {
    let read =
        |path: &PathBuf| Ok((path.display().to_string(), Profile::read(&Source::open(path)?)?));
    let builds = args.compare.iter().map(read).collect::<Result<Vec<_>>>()?;
    match args.run.json {
        true => writeln!(out, "{}", summary::comparison_json(&builds))?,
        false => writeln!(out, "{}", summary::comparison(&builds, args.top))?,
    }
    Ok(Status::Success)
}
