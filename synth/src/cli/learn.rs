//! `synth --isa MACHINE`: the main job.

mod job;
mod memory;
mod replace;
mod summary;
mod watch;

use std::path::{Path, PathBuf};

use anyhow::Result;
pub use job::Job;
use synth_check::dataflow;
use synth_corpus::harvest;
use synth_isa::Machine;
use synth_learn::{Run, Settings, Shard};
use synth_program::{Census, MAX_WINDOW};
use synth_reports::Origin;

use super::options::{
    AlphabetArgs, CorpusArgs, CostArgs, DroppedArgs, HtmlArgs, JobsArgs, JsonArgs, LengthArgs,
    MachineArgs, OutputArgs, ProfileArgs, StateArgs, WidthsArgs, by_default,
};
use super::{Io, Status, tell};

const CORPUS: &str = "Learning from programs";
const LONG_RUNS: &str = "Long runs";

#[derive(clap::Args)]
#[command(
    mut_arg("output", by_default("<MACHINE>-rules.csv")),
    mut_arg("max_length", by_default("3, or 6 from a corpus")),
    mut_arg("corpus", |arg| arg.help_heading(CORPUS).conflicts_with_all(["complete", "equal_cost", "no_constants", "shard", "prepare"])),
    mut_arg("profile", |arg| arg.help_heading(CORPUS).requires("corpus")),
    mut_arg("state", |arg| arg.help_heading(LONG_RUNS))
)]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    length: LengthArgs,
    /// The most registers that a pattern reads [default: any number]
    #[arg(long, value_name = "N")]
    max_inputs: Option<usize>,
    #[command(flatten)]
    cost: CostArgs,
    #[command(flatten)]
    alphabet: AlphabetArgs,
    /// Leaves out immediates, but for address offsets of 0
    #[arg(long)]
    no_constants: bool,
    /// Keeps every rule about the immediates 0, 1, -1 and width-1, however seldom it applies
    #[arg(long, conflicts_with = "no_constants")]
    complete: bool,
    /// Also learns equalities that save nothing, such as associativity
    #[arg(long)]
    equal_cost: bool,
    #[command(flatten)]
    widths: WidthsArgs,
    #[command(flatten)]
    dropped: DroppedArgs,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// Searches only so many windows, the most frequent
    #[arg(long, value_name = "N", default_value_t = 20_000, requires = "corpus", help_heading = CORPUS)]
    max_windows: usize,
    /// Learns only rules that hold anywhere, which takes less time
    #[arg(long, requires = "corpus", help_heading = CORPUS)]
    no_context: bool,
    #[command(flatten)]
    profile: ProfileArgs,
    #[command(flatten)]
    html: HtmlArgs,
    #[command(flatten)]
    state: StateArgs,
    /// Does part K of N, counted from 0, for `synth merge` [default -o: <MACHINE>-K-of-N.part]
    #[arg(long, value_name = "K/N", conflicts_with_all = ["html", "dropped"], help_heading = LONG_RUNS)]
    shard: Option<Shard>,
    /// Does only the work that all shards need, and leaves it in the --state file
    #[arg(long, requires = "state", conflicts_with_all = ["shard", "output", "html", "dropped"], help_heading = LONG_RUNS)]
    prepare: bool,
    /// Also takes work from this state file, which is only read
    #[arg(long, value_name = "FILE", help_heading = LONG_RUNS)]
    prepared: Option<PathBuf>,
    #[command(flatten)]
    jobs: JobsArgs,
    #[command(flatten)]
    json: JsonArgs,
}

pub fn run(args: &Args, io: &mut Io) -> Result<Status> {
    let (description, params) = (&args.machine.description(io)?, &args.machine.params.settings);
    let (machine, settings) = (&description.build(params)?, &args.settings());
    let prepared = args.prepared(io)?;
    let census = args.census(machine, settings, io)?;
    let mut options = settings.options();
    if let Some((census, _)) = &census {
        let digest = synth::harvest::digest(&dataflow(machine), census);
        options += &format!(" corpus={digest} max-windows={}", args.max_windows);
        options += if args.no_context { " no-context" } else { "" };
    }
    let job = Job {
        machine,
        origin: Origin::new(machine, settings.metric, options),
        output: args.output.path.as_deref(),
        html: &args.html,
        dropped: &args.dropped,
        state: args.state.path.as_deref(),
        prepared,
        jobs: &args.jobs,
        json: args.json.on,
    };
    let run = Run { description, params, settings, progress: &(), memo: &Default::default() };
    match (args.shard, &census) {
        (Some(shard), _) => job.part(run, shard, io)?,
        _ if args.prepare => job.prepare(run, io)?,
        (_, Some((census, files))) => job.table(io, |progress, memo| {
            let mut table = Run { progress, memo, ..run }.corpus(census, args.max_windows)?;
            if !args.no_context {
                run.add_rewrites(
                    &mut table,
                    &synth::harvest::rewrites(machine, files, settings.metric)?,
                )?;
            }
            Ok(table)
        })?,
        _ => job.table(io, |progress, memo| Run { progress, memo, ..run }.table())?,
    }
    Ok(Status::Success)
}

/// The defaults, but for the options that every command which learns has.
pub fn settings(cost: &CostArgs, alphabet: &AlphabetArgs) -> Settings {
    Settings {
        metric: cost.metric,
        only: alphabet.only.clone(),
        without: alphabet.without.clone(),
        memory: memory::available().unwrap_or(Settings::default().memory),
        ..Settings::default()
    }
}

impl Args {
    fn settings(&self) -> Settings {
        let base = settings(&self.cost, &self.alphabet);
        let default = if self.corpus.paths.is_empty() { base.max_length } else { MAX_WINDOW };
        Settings {
            max_length: self.length.or(default),
            max_inputs: self.max_inputs,
            constants: !self.no_constants,
            complete: self.complete,
            equal_cost: self.equal_cost,
            all_widths: self.widths.all,
            ..base
        }
    }

    fn census(
        &self,
        machine: &Machine,
        settings: &Settings,
        io: &mut Io,
    ) -> Result<Option<(Census, Vec<harvest::CorpusFile>)>> {
        if self.corpus.paths.is_empty() {
            return Ok(None);
        }
        let (weights, files) = (self.profile.read(io)?, io.read_corpus(&self.corpus.paths)?);
        let limit = settings.max_length.min(MAX_WINDOW);
        let census = self.jobs.install(|| {
            Ok(harvest::census(&dataflow(machine), &files, limit, weights.as_ref())?)
        })?;
        Ok(Some((census, files)))
    }

    /// Unless it is missing, or is the state, which is read anyway.
    fn prepared(&self, io: &mut Io) -> Result<Option<&Path>> {
        let real = |path: &Path| std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let is_apart = |path: &&Path| self.state.path.as_deref().map(real) != Some(real(path));
        let Some(path) = self.prepared.as_deref().filter(is_apart) else { return Ok(None) };
        io.files.input(path)?;
        if !path.exists() {
            tell(format_args!("There is no file {}: doing that work here.", path.display()));
        }
        Ok(path.exists().then_some(path))
    }
}
