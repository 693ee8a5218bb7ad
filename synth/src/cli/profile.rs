//! `synth profile`. Standard output and the exit status are the program's.

mod summary;

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use synth_emulator::{COMPILE_AFTER, Cause, Launch, Object};
use synth_isa::Source;
use synth_profile::{Patterns, Program, State};
use synth_reports::{OutputFile, Page, Profile};

use super::io::write_each;
use super::options::{FindingsArgs, HtmlArgs, JobsArgs, JsonArgs, MachineArgs, StateArgs, TopArgs};
use super::{Io, Status, interruption, tell};

/// Runs a RISC-V program, and finds what it computes in vain
#[derive(clap::Args)]
#[command(
    mut_arg("top", |arg| arg.default_value("10")),
    override_usage = "synth profile [OPTIONS] <PROGRAM> [ARG]...\n       synth profile --compare <FINDINGS>...",
    after_help = "The program can read and write your files, as it could under QEMU. The summary goes to \
                  standard error, with --json too. --state adds this run to the earlier ones.\n\n\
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
    #[command(flatten)]
    findings: FindingsArgs,
    /// Writes how often each instruction ran, for the --profile of other commands
    #[arg(long, value_name = "COUNTS.csv")]
    counts: Option<PathBuf>,
    #[command(flatten)]
    html: HtmlArgs,
    #[command(flatten)]
    state: StateArgs,
    /// Looks for the patterns of a TOML file too
    #[arg(long, value_name = "FILE")]
    patterns: Vec<PathBuf>,
    /// Looks only for the patterns of these names, or for `none`
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    look_for: Option<Vec<String>>,
    #[command(flatten)]
    top: TopArgs,
    /// Runs nothing, and sets the findings of several builds side by side
    #[arg(
        long,
        value_name = "FINDINGS",
        num_args = 2..,
        conflicts_with_all = ["command", "isa", "settings", "sysroot", "findings", "counts", "html", "state", "patterns", "look_for", "compile_after", "jobs"]
    )]
    compare: Vec<PathBuf>,
    /// How often a block is interpreted before it is compiled
    #[arg(long, value_name = "N", default_value_t = COMPILE_AFTER, hide_short_help = true)]
    compile_after: u64,
    #[command(flatten)]
    jobs: JobsArgs,
    #[command(flatten)]
    json: JsonArgs,
}

pub fn run(args: &Args, io: &mut Io) -> Result<Status> {
    let Some((path, arguments)) = args.command.split_first() else { return compare(args, io) };
    io.files.input(path.as_ref())?;
    let object = Object::read(path.as_ref())?;
    let own_machine = object.machine()?;
    let description = io.locate(args.machine.isa.as_ref().unwrap_or(&own_machine))?;
    let machine = description.build(&args.machine.params.settings)?;
    synth_emulator::check(&machine, &object)?;
    let files = args.patterns.iter().map(|path| io.read(path));
    let mut patterns = Patterns::read(&machine, &files.collect::<Result<Vec<_>, _>>()?)?;
    args.look_for.as_ref().map(|names| patterns.keep(names)).transpose()?;

    // The program may read any file that it is told of, and its standard input.
    arguments.iter().map(Path::new).chain(["-".as_ref()]).for_each(|path| io.files.spare(path));
    let findings = io.optional(&args.findings.path)?;
    let (counts, html) = (io.optional(&args.counts)?, io.optional(&args.html.path)?);
    let saved = args.state.path.as_ref().map(|path| io.state(path)).transpose()?;
    let _turn = args.state.path.as_deref().map(take_turn).transpose()?;
    let mut state = State::new(&description, &machine, &patterns, object)?;
    if let Some(path) =
        args.state.path.as_ref().filter(|path| path.metadata().is_ok_and(|m| m.len() > 0))
    {
        state = state.resume(&Source::open(path)?, &machine, &patterns)?;
    }

    let launch = args.launch(arguments)?;
    let (ending, opened) =
        synth_profile::run(&machine, &patterns, &launch, &mut state, &*interruption()?)?;

    // Threads start only now, so that a signal reaches the one that runs the program.
    args.jobs.pool().build_global()?;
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
    tell(if args.json.on { report.json().to_string() } else { report.text(args.top.count()) });
    let mut outputs = [
        saved.as_ref().map(|file| (file, state.to_json())),
        findings.as_ref().map(|file| (file, profile.to_csv())),
        html.as_ref().map(|file| (file, Page::of_profile(&profile).to_html().into())),
        counts.as_ref().map(|file| (file, program.counts().to_csv())),
    ];
    let is_opened = |(file, _): &mut (&OutputFile, _)| {
        file.is_file() && file.path().canonicalize().is_ok_and(|path| opened.contains(&path))
    };
    let spared: Vec<_> =
        outputs.iter_mut().filter_map(|output| output.take_if(is_opened)).collect();
    write_each(outputs)?;
    if let Some((file, _)) = spared.first() {
        bail!(
            "cannot write {}: the program opened it, so it is also an input",
            file.path().display()
        );
    }
    Ok(Status::Program(status))
}

impl Args {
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

fn compare(args: &Args, io: &mut Io) -> Result<Status> {
    let read = |path: &PathBuf| Ok((path.display().to_string(), Profile::read(&io.read(path)?)?));
    let builds = args.compare.iter().map(read).collect::<Result<Vec<_>>>()?;
    match args.json.on {
        true => writeln!(io, "{}", summary::comparison_json(&builds))?,
        false => writeln!(io, "{}", summary::comparison(&builds, args.top.count()))?,
    }
    Ok(Status::Success)
}
