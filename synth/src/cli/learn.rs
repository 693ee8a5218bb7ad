//! `synth --isa MACHINE`: the main job.

mod summary;
mod watch;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use indicatif::HumanCount;
use serde_json::json;
use synth::corpus::{Census, MAX_WINDOW};
use synth::isa::{Error, Machine, Metric, Source};
use synth::learn::{Learned, MAX_LENGTH, Progress, Run, Settings, Shard, Table};
use synth::prove::dataflow;
use synth::reports::{self, NewRow, Origin, OutputFile, write_table};
use synth::state::Memo;

use super::options::{MachineArgs, RunArgs};
use super::report::{HtmlArgs, rules_page};
use super::weights::Weights;
use super::{Status, corpus, tell};
use watch::Watch;

const CORPUS: &str = "Learning from programs";
const LONG_RUNS: &str = "Long runs";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    /// Where to write the table [default: <MACHINE>-rules.csv]
    #[arg(short, long, value_name = "RULES.csv")]
    output: Option<PathBuf>,
    /// The most instructions on either side of a rule [default: 3, or 6 from a corpus]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=MAX_LENGTH as i64))]
    max_length: Option<u8>,
    /// The most registers that a pattern reads [default: any number]
    #[arg(long, value_name = "N")]
    max_inputs: Option<usize>,
    /// What rules must lower: time, size or memory
    #[arg(long, default_value = "time")]
    cost: Metric,
    /// Uses only these instructions
    #[arg(long, value_name = "MNEMONICS", value_delimiter = ',')]
    only: Vec<String>,
    /// Leaves these instructions out
    #[arg(long, value_name = "MNEMONICS", value_delimiter = ',')]
    without: Vec<String>,
    /// Leaves out immediates, but for address offsets of 0
    #[arg(long)]
    no_constants: bool,
    /// Keeps every rule about the immediates 0, 1, -1 and width-1, however seldom it applies
    #[arg(long, conflicts_with = "no_constants")]
    complete: bool,
    /// Also learns equalities that save nothing, such as associativity
    #[arg(long)]
    equal_cost: bool,
    /// Learns from the windows of these programs: assembly, ELF files, archives or listings
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["complete", "equal_cost", "no_constants", "shard", "prepare"], help_heading = CORPUS)]
    corpus: Vec<PathBuf>,
    /// Searches only so many windows, the most frequent
    #[arg(long, value_name = "N", default_value_t = 20_000, requires = "corpus", help_heading = CORPUS)]
    max_windows: usize,
    /// Takes the windows that ran most often, from `synth profile --counts`
    #[arg(long, value_name = "COUNTS.csv", requires = "corpus", help_heading = CORPUS)]
    profile: Option<PathBuf>,
    #[command(flatten)]
    html: HtmlArgs,
    /// Keeps progress and proofs in this SQLite file, so that the same command resumes
    #[arg(long, value_name = "FILE", help_heading = LONG_RUNS)]
    state: Option<PathBuf>,
    /// Does part K of N, counted from 0, for `synth merge` [default -o: <MACHINE>-K-of-N.part]
    #[arg(long, value_name = "K/N", conflicts_with = "html", help_heading = LONG_RUNS)]
    shard: Option<Shard>,
    /// Does only the work that all shards need, and leaves it in the --state file
    #[arg(long, requires = "state", conflicts_with_all = ["shard", "output", "html"], help_heading = LONG_RUNS)]
    prepare: bool,
    /// Also takes work from this state file, which is only read
    #[arg(long, value_name = "FILE", help_heading = LONG_RUNS)]
    prepared: Option<PathBuf>,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<Status> {
    let (description, params) = (&args.machine.description()?, &args.machine.params.settings);
    let (machine, settings) = (&description.build(params)?, &args.settings());
    let memo = &args.memo()?;
    let census = (!args.corpus.is_empty()).then(|| args.census(machine, settings)).transpose()?;
    // SQLite keeps these beside its file, and deletes them at the end.
    let beside = |state: &PathBuf| {
        ["-wal", "-shm"].map(|end| PathBuf::from(format!("{}{end}", state.display())))
    };
    let journals: Vec<PathBuf> = args.state.iter().flat_map(beside).collect();
    let given = args
        .state
        .iter()
        .chain(&journals)
        .chain(&args.prepared)
        .chain(&args.corpus)
        .chain(&args.profile);
    let job = Job {
        machine,
        origin: Origin::new(
            machine,
            args.cost,
            settings.options() + census.as_ref().map_or("", |own| &own.1),
        ),
        inputs: description.paths().chain(given.map(PathBuf::as_path)).collect(),
        output: args.output.as_deref(),
        html: &args.html,
        memo,
        run: &args.run,
    };
    let run = Run { description, params, settings, progress: &(), memo };
    match (args.shard, &args.state) {
        (Some(shard), _) => part(&job, run, shard, out)?,
        (None, Some(state)) if args.prepare => prepare(&job, run, state, out)?,
        _ if let Some((census, _)) = &census => {
            job.table(|progress| Run { progress, ..run }.corpus(census, args.max_windows), out)?
        }
        _ => job.table(|progress| Run { progress, ..run }.table(), out)?,
    }
    if let Some(prepared) = args.prepared().filter(|path| path.exists() && memo.reused() == 0) {
        tell(format_args!(
            "Nothing in {} was of use: it is for another machine, options or build of synth.",
            prepared.display()
        ));
    }
    Ok(Status::Success)
}

impl Args {
    fn settings(&self) -> Settings {
        Settings {
            max_length: self
                .max_length
                .map_or(if self.corpus.is_empty() { 3 } else { MAX_WINDOW }, usize::from),
            max_inputs: self.max_inputs,
            metric: self.cost,
            only: self.only.clone(),
            without: self.without.clone(),
            constants: !self.no_constants,
            complete: self.complete,
            equal_cost: self.equal_cost,
            memory: available_memory(),
        }
    }

    /// With what the table's options say of it, which tells one corpus from another.
    fn census(&self, machine: &Machine, settings: &Settings) -> Result<(Census, String)> {
        let (weights, limit) =
            (Weights::read(self.profile.as_deref())?, settings.max_length.min(MAX_WINDOW));
        let census = self.run.install(|| {
            Ok(corpus::census(&dataflow(machine), &self.corpus, limit, weights.as_ref())?)
        })?;
        let mut hash = blake3::Hasher::new();
        for (graph, tally) in census.ranked() {
            write!(hash, "{:?}", (&graph.nodes, &graph.immediates, tally.count))?;
        }
        let option =
            format!(" corpus={} max-windows={}", &hash.finalize().to_hex()[..12], self.max_windows);
        Ok((census, option))
    }

    /// Unless it is the state, which is read anyway.
    fn prepared(&self) -> Option<&Path> {
        let real = |path: &Path| std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
        self.prepared.as_deref().filter(|own| self.state.as_deref().map(real) != Some(real(own)))
    }

    fn memo(&self) -> Result<Memo> {
        let mut prepared = self.prepared();
        if let Some(path) = prepared.take_if(|path| !path.exists()) {
            tell(format_args!("There is no file {}: doing that work here.", path.display()));
        }
        Ok(Memo::open(self.state.as_deref(), prepared)?)
    }
}

/// What learning and merging have in common.
pub struct Job<'a> {
    pub machine: &'a Machine,
    pub origin: Origin,
    /// Files that must not be written over.
    pub inputs: Vec<&'a Path>,
    pub output: Option<&'a Path>,
    pub html: &'a HtmlArgs,
    pub memo: &'a Memo,
    pub run: &'a RunArgs,
}

impl Job<'_> {
    /// Has `learn` make a table, writes it and prints its summary.
    pub fn table(
        &self,
        learn: impl FnOnce(&dyn Progress) -> Result<Table, Error> + Send,
        out: &mut impl Write,
    ) -> Result<()> {
        let Job { machine, origin, .. } = self;
        let path = self.output.map_or_else(|| default_path(origin), |path| Ok(path.into()))?;
        let output = self.file(&path)?;
        let html = self.html.file(self.inputs.iter().copied().chain([path.as_path()]))?;
        let (table, bytes) = self.watch(&path, |progress| {
            let table = learn(progress)?;
            let bytes = table_bytes(machine, origin, &table.rules);
            output.write(&bytes)?;
            Ok((table, bytes))
        })?;
        let mut summary = summary::to_json(machine, &table, &path);
        if let Some(file) = html {
            let rows =
                reports::Table::read(&Source::read(path.display().to_string(), &bytes[..])?)?;
            let page = self.run.install(|| Ok(rules_page(&rows, machine, &summary)?))?;
            file.write(page.to_html().as_bytes())?;
        }
        if self.run.json {
            summary["reused"] = self.memo.reused().into();
            Ok(writeln!(out, "{summary}")?)
        } else {
            summary::summarize(machine, &table, origin.metric, &path, out)
        }
    }

    fn file(&self, path: &Path) -> Result<OutputFile, Error> {
        OutputFile::new(path, self.inputs.iter().copied())
    }

    fn watch<T: Send>(
        &self,
        output: &Path,
        work: impl FnOnce(&dyn Progress) -> Result<T, Error> + Send,
    ) -> Result<T> {
        let watch = Watch::new(self.machine, &self.origin, output);
        let result = watch.over(|| self.run.install(|| Ok(work(&watch)?)))?;
        if let pieces @ 1.. = self.memo.reused() {
            tell(format_args!("Reused {} pieces of saved work.", HumanCount(pieces)));
        }
        Ok(result)
    }
}

fn part(job: &Job<'_>, run: Run<'_>, shard: Shard, out: &mut impl Write) -> Result<()> {
    let (index, count) = shard.place();
    let default = PathBuf::from(format!("{}-{index}-of-{count}.part", job.machine.name()));
    let path = job.output.unwrap_or(&default);
    let output = job.file(path)?;
    if path.is_file() && Source::open(path).is_ok_and(|old| reports::Table::read(&old).is_ok()) {
        bail!(
            "{} is a rule table, and a shard writes a part; give -o another file",
            path.display()
        );
    }
    let rules = job.watch(path, |progress| {
        let part = Run { progress, ..run }.part(shard)?;
        output.write(part.to_text().as_bytes())?;
        Ok(part.rule_count())
    })?;
    let path = path.display().to_string();
    if job.run.json {
        let reused = job.memo.reused();
        writeln!(
            out,
            "{}",
            json!({"shard": shard, "part": path, "rules": rules, "reused": reused})
        )?;
    } else {
        writeln!(out, "Shard {shard} proved {} rules, in {path}", HumanCount(rules as u64))?;
    }
    Ok(())
}

fn prepare(job: &Job<'_>, run: Run<'_>, state: &Path, out: &mut impl Write) -> Result<()> {
    let rules = job.watch(state, |progress| Run { progress, ..run }.prepare())?;
    let state = state.display().to_string();
    if job.run.json {
        writeln!(out, "{}", json!({"state": state, "rules": rules, "reused": job.memo.reused()}))?;
    } else {
        let rules = HumanCount(rules as u64);
        writeln!(
            out,
            "Prepared {rules} shorter rules and all graphs; give shards `--prepared {state}`"
        )?;
    }
    Ok(())
}

fn table_bytes(machine: &Machine, origin: &Origin, rules: &[Learned]) -> Vec<u8> {
    let rows = rules.iter().map(|own| NewRow {
        rule: &own.rule,
        example: &own.example,
        technique: own.technique,
        widths: &own.widths,
        occurrences: own.occurrences,
    });
    write_table(machine, origin, rows)
}

fn default_name(origin: &Origin) -> PathBuf {
    format!("{}-rules.csv", origin.machine).into()
}

/// `<machine>-rules.csv`, unless that holds something which this run would not make again.
fn default_path(origin: &Origin) -> Result<PathBuf> {
    let path = default_name(origin);
    if path.is_file() {
        let table = reports::Table::read(&Source::open(&path)?);
        if !table
            .is_ok_and(|table| table.rows().all(|row| row.origin().is_ok_and(|own| own == *origin)))
        {
            let path = path.display();
            bail!(
                "{path} was not made with these options; give `-o {path}` to replace it, or -o another file"
            );
        }
    }
    Ok(path)
}

fn available_memory() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    if total == 0 { Settings::default().memory } else { total }
}
