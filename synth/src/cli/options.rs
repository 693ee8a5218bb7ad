//! The options that several commands have. Each is defined once, so it means the same in all.
//! A command may narrow one with `mut_arg`: give it a default, or say what it conflicts with.

mod code;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint, value_parser};
pub use code::{Code, CodeArgs};
use synth_corpus::harvest::Weights;
use synth_isa::description::Description;
use synth_isa::{Error, Machine, Metric, Source};
use synth_learn::MAX_LENGTH;
use synth_reports::{Counts, OutputFile, Table};
use synth_solver::{Budget, Options};

use super::Io;

#[derive(Args)]
pub struct MachineArgs {
    /// The machine: a TOML file, or a bundled name such as risc or rv64gc_zba
    #[arg(long, value_name = "MACHINE", value_hint = ValueHint::FilePath)]
    pub isa: Option<String>,
    #[command(flatten)]
    pub params: ParamArgs,
}

impl MachineArgs {
    pub fn description(&self, io: &mut Io) -> Result<Description> {
        let name =
            self.isa.as_deref().context("say which machine with --isa; `synth isa` lists them")?;
        Ok(io.locate(name)?)
    }

    /// `--isa`, or else the machine that all the files state. Each comes with its name.
    pub fn or_stated<'f>(
        &self,
        files: impl Iterator<Item = (&'f str, Option<String>)>,
    ) -> Result<String> {
        if let Some(name) = &self.isa {
            return Ok(name.clone());
        }
        let mut first = None;
        for (file, stated) in files {
            let stated = stated.with_context(|| format!("{file} does not state its machine: say which with --isa; `synth isa` lists them"))?;
            let (other, known) = first.get_or_insert((file, stated.clone()));
            ensure!(
                *known == stated,
                "{other} is for {known}, and {file} for {stated}: take them apart, or choose with --isa"
            );
        }
        first.map(|(_, name)| name).context("say which machine with --isa; `synth isa` lists them")
    }

    pub fn load(&self, io: &mut Io) -> Result<Machine> {
        Ok(self.description(io)?.build(&self.params.settings)?)
    }

    /// The machine of `--isa`, or else `name`: a file in this folder, or a bundled one. If it is
    /// `name` either way, it has `params` where `--set` does not say otherwise.
    pub fn or_named(&self, name: &str, params: &str, io: &mut Io) -> Result<Chosen> {
        let description = match &self.isa {
            None if !name.is_empty() => {
                let advice =
                    || format!("the file is about {name}; say where that is described with --isa");
                io.declare(Description::locate(&format!("{name}.toml")).ok().with_context(advice)?)?
            }
            _ => self.description(io)?,
        };
        let machine = description.build(&self.params.settings)?;
        let mut settings: Vec<_> =
            params.split(' ').filter_map(|text| setting(text).ok()).collect();
        settings.retain(|(param, _)| {
            machine.name() == name && machine.params().any(|(known, _)| known == param)
        });
        settings.extend(self.params.settings.iter().cloned());
        Ok(Chosen { machine: description.build(&settings)?, description, settings })
    }

    /// The machine of `--isa`, or else the one that `table` names.
    pub fn or_that_of(&self, table: &Table, io: &mut Io) -> Result<Chosen> {
        let (name, params) = synth_optimize::rules::machine_of(table)?;
        self.or_named(&name, &params, io)
    }
}

/// A machine, and what it was built from.
pub struct Chosen {
    pub description: Description,
    pub settings: Vec<(String, i128)>,
    pub machine: Machine,
}

#[derive(Args)]
pub struct ParamArgs {
    /// Changes a parameter of the machine, as in --set W=8
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    pub settings: Vec<(String, i128)>,
}

#[derive(Args)]
pub struct LiveArgs {
    /// The registers that matter after the code, such as a0,a1[31:0], or none [default: all]
    #[arg(long, value_name = "REGS")]
    pub live_out: Option<String>,
}

impl LiveArgs {
    pub fn source(&self) -> Source {
        Source::new("--live-out", self.live_out.as_deref().unwrap_or(""))
    }
}

#[derive(Args)]
pub struct AssumeArgs {
    /// Something that holds at the start, such as 'a0 & 3 == 0'; may be repeated
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    assume: Vec<String>,
}

impl AssumeArgs {
    pub fn sources(&self) -> Vec<Source> {
        self.assume.iter().map(|text| Source::new("--assume", text)).collect()
    }
}

#[derive(Args)]
pub struct CostArgs {
    /// What to lower; the other two break ties
    #[arg(
        long = "cost",
        value_name = "COST",
        default_value = "time",
        ignore_case = true,
        value_parser = PossibleValuesParser::new(["time", "size", "memory"]).try_map(|name| name.parse::<Metric>())
    )]
    pub metric: Metric,
}

#[derive(Args)]
pub struct AlphabetArgs {
    /// Proposes only these instructions
    #[arg(long, value_name = "MNEMONICS", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Proposes none of these instructions
    #[arg(long, value_name = "MNEMONICS", value_delimiter = ',')]
    pub without: Vec<String>,
}

#[derive(Args)]
pub struct LengthArgs {
    /// The most instructions in a window, or on either side of a rule
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=MAX_LENGTH as i64))]
    max_length: Option<u8>,
}

impl LengthArgs {
    pub fn or(&self, default: usize) -> usize {
        self.max_length.map_or(default, usize::from)
    }
}

#[derive(Args)]
pub struct RulesArgs {
    /// A table of rules to apply before searching
    #[arg(long, value_name = "RULES.csv")]
    rules: Option<PathBuf>,
}

impl RulesArgs {
    pub fn read(&self, io: &mut Io) -> Result<Option<Table>, Error> {
        self.rules.as_ref().map(|path| Table::read(&io.read(path)?)).transpose()
    }
}

#[derive(Args)]
pub struct TableArgs {
    /// The rule table, or - for standard input
    #[arg(id = "table", value_name = "RULES.csv")]
    pub path: PathBuf,
}

#[derive(Args)]
pub struct CorpusArgs {
    /// Programs to work from: assembly, ELF files, archives or objdump listings
    #[arg(id = "corpus", long, value_name = "FILE", num_args = 1..)]
    pub paths: Vec<PathBuf>,
}

#[derive(Args)]
pub struct ProfileArgs {
    /// Weighs code by how often it ran, from `synth profile --counts`
    #[arg(id = "profile", long, value_name = "COUNTS.csv")]
    pub path: Option<PathBuf>,
}

impl ProfileArgs {
    pub fn read(&self, io: &mut Io) -> Result<Option<Weights>, Error> {
        let read = |path: &PathBuf| Ok(synth::harvest::weights(&Counts::read(&io.read(path)?)?));
        self.path.as_ref().map(read).transpose()
    }
}

#[derive(Args)]
pub struct BatchArgs {
    /// Takes each row of a CSV file as a case, and prints a row for each
    #[arg(id = "batch", long, value_name = "CASES.csv", conflicts_with_all = ["files", "inline", "live_out"])]
    pub path: Option<PathBuf>,
}

#[derive(Args)]
pub struct TimeoutArgs {
    /// Gives up on a question or a search after this long
    #[arg(id = "timeout", long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    pub limit: Duration,
}

#[derive(Args)]
pub struct SolverArgs {
    #[command(flatten)]
    timeout: TimeoutArgs,
    /// Uses only the plain bit-blast and varisat: no tests, and no reasoning on words
    #[arg(long)]
    sat_only: bool,
}

impl SolverArgs {
    /// For a question that is asked now.
    pub fn options(&self) -> Options {
        let deadline = Some(Instant::now() + self.timeout.limit);
        Options { budget: Budget { deadline, ..Budget::default() }, sat_only: self.sat_only }
    }
}

#[derive(Args)]
pub struct OutputArgs {
    /// Where to write the result, or - for standard output
    #[arg(id = "output", short, long, value_name = "OUT")]
    pub path: Option<PathBuf>,
}

impl OutputArgs {
    pub fn or_standard(&self, io: &mut Io) -> Result<OutputFile, Error> {
        io.files.output(self.path.as_deref().unwrap_or("-".as_ref()))
    }
}

#[derive(Args)]
pub struct FindingsArgs {
    /// Writes all that was found as CSV, the weightiest first
    #[arg(id = "findings", long, value_name = "FINDINGS.csv")]
    pub path: Option<PathBuf>,
}

#[derive(Args)]
pub struct HtmlArgs {
    /// Also writes a report to look at, as one HTML file
    #[arg(id = "html", long, value_name = "REPORT.html")]
    pub path: Option<PathBuf>,
}

#[derive(Args)]
pub struct StateArgs {
    /// Keeps the work in this file, and goes on from what is there
    #[arg(id = "state", long, value_name = "FILE")]
    pub path: Option<PathBuf>,
}

#[derive(Args)]
pub struct TopArgs {
    /// Shows only so many of each list
    #[arg(long, value_name = "N")]
    top: Option<usize>,
}

impl TopArgs {
    pub fn count(&self) -> usize {
        self.top.unwrap_or(usize::MAX)
    }
}

#[derive(Args)]
pub struct JsonArgs {
    /// Prints JSON, for scripts
    #[arg(id = "json", long)]
    pub on: bool,
}

#[derive(Args)]
pub struct JobsArgs {
    /// How many threads to use [default: all]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

impl JobsArgs {
    /// Runs `work` with as many threads as were asked for.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        self.pool().build()?.install(work)
    }

    pub fn pool(&self) -> rayon::ThreadPoolBuilder {
        rayon::ThreadPoolBuilder::new().num_threads(self.threads())
    }

    pub fn threads(&self) -> usize {
        let all = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.jobs.map_or_else(all, usize::from)
    }
}

/// For `mut_arg`: says what a command does without the option, where that is no plain value.
pub fn by_default(what: &'static str) -> impl Fn(clap::Arg) -> clap::Arg {
    move |arg| {
        let help = format!("{} [default: {what}]", arg.get_help().expect("every option has help"));
        arg.help(help)
    }
}

fn setting(text: &str) -> Result<(String, i128), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    let value = value.trim().parse().map_err(|_| format!("`{value}` is not a whole number"))?;
    Ok((name.trim().into(), value))
}

fn seconds(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds @ 0.0..=1e9) if seconds > 0.0 => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("expected a number of seconds above 0".into()),
    }
}

#[derive(clap::Args)]
pub struct WidthsArgs {
    /// Proves rules at every width from 1 to 64 that the machine has [default: 8, 16, 32 and 64]
    #[arg(long = "all-widths")]
    pub all: bool,
}

#[derive(clap::Args)]
pub struct DroppedArgs {
    /// Lists the rules that were left out, and why, as CSV
    #[arg(id = "dropped", long, value_name = "FILE")]
    pub path: Option<PathBuf>,
}
