//! `synth compare`.

mod print;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rayon::prelude::*;
use synth::compare::{OwnRule, Proposal, Savings, added, own_rules, propose};
use synth::corpus::{Census, Dataflow, MAX_WINDOW, Step};
use synth::improve::{Gain, Improved, Improver};
use synth::isa::description::Description;
use synth::isa::{Error, Machine, Metric, OpcodeId, Rule};
use synth::learn::{MAX_LENGTH, Settings, learn};
use synth::optimize::Optimizer;
use synth::prove::dataflow;
use synth::reports::{RuleText, Table};
use synth::rewrite::Rewriter;

use super::corpus::{self, Code};
use super::options::{ParamArgs, RunArgs, locate, read};
use super::weights::Weights;
use super::{Status, table, tell};

/// Says what one machine's instructions save over another's, and proposes more
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  synth compare risc risc-plus.toml\n  \
                        synth compare rv64gc rv64gc_zba --no-rules --corpus *.s --profile counts.csv\n  \
                        synth compare rv64gc --corpus *.s")]
pub struct Args {
    /// The machine to start from: a TOML file or a bundled name
    #[arg(value_name = "BASE")]
    base: String,
    /// The machine to compare it with; without one, instructions are only proposed
    #[arg(value_name = "OTHER", required_unless_present = "corpus")]
    other: Option<String>,
    #[command(flatten)]
    params: ParamArgs,
    /// Code for BASE: assembly, ELF files, archives or objdump listings
    #[arg(long, value_name = "FILE", num_args = 1..)]
    corpus: Vec<PathBuf>,
    /// How often that code ran, from `synth profile --counts`
    #[arg(long, value_name = "COUNTS.csv", requires = "corpus")]
    profile: Option<PathBuf>,
    /// What to lower: time, size or memory
    #[arg(long, default_value = "time")]
    cost: Metric,
    /// The most instructions on either side of the rules that are learned
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..=MAX_LENGTH as i64))]
    max_length: u8,
    /// Learns with only these instructions, and those that the machines do not share
    #[arg(long, value_name = "MNEMONICS", value_delimiter = ',')]
    only: Vec<String>,
    /// Compares these tables, in place of learning
    #[arg(long, value_names = ["BASE.csv", "OTHER.csv"], num_args = 2, requires = "other", conflicts_with_all = ["only", "max_length"], action = clap::ArgAction::Set)]
    rules: Vec<PathBuf>,
    /// Compares no rules
    #[arg(long, conflicts_with_all = ["rules", "only", "max_length"])]
    no_rules: bool,
    /// How many rules to show, and how many instructions to propose
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: u16,
    #[command(flatten)]
    run: RunArgs,
}

/// One of the two machines.
struct Side {
    description: Description,
    machine: Machine,
    /// The opcodes that the other lacks.
    own: Vec<OpcodeId>,
}

/// How often each place ran, and what `optimize` gained there, in one function.
type Gains = Vec<(u64, Gain)>;

/// What was found. A part is `None` if it was not asked for.
#[derive(Default)]
struct Comparison {
    /// Those lost, and those gained.
    rules: Option<[Vec<OwnRule>; 2]>,
    savings: Option<Savings>,
    proposals: Option<Vec<Proposal>>,
    /// The number of instructions in the corpus.
    size: u64,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<Status> {
    let load = |name: &str| -> Result<Side> {
        let description = locate(name)?;
        Ok(Side {
            machine: description.build(&args.params.settings)?,
            description,
            own: Vec::new(),
        })
    };
    let mut sides = [load(&args.base)?, load(args.other.as_ref().unwrap_or(&args.base))?];
    for (own, other) in [(0, 1), (1, 0)] {
        sides[own].own = added(&sides[own].machine, &sides[other].machine);
    }
    let weights = Weights::read(args.profile.as_deref())?;
    let comparison = args.run.install(|| args.compare(&sides, weights.as_ref()))?;
    if args.run.json {
        writeln!(out, "{}", print::to_json(args, &sides, &comparison))?;
    } else {
        print::write(args, &sides, &comparison, out)?;
    }
    Ok(Status::Success)
}

impl Args {
    /// The corpus comes first, so that a bad file is found before the long work.
    fn compare(&self, sides: &[Side; 2], weights: Option<&Weights>) -> Result<Comparison> {
        let (mut comparison, mut windows) = (Comparison::default(), None);
        let dataflows = sides.each_ref().map(|side| dataflow(&side.machine));
        if !self.corpus.is_empty() {
            if self.corpus.iter().any(|path| path == Path::new("-")) {
                bail!("the corpus is read more than once, so it cannot be standard input");
            }
            let census = corpus::census(&dataflows[1], &self.corpus, MAX_WINDOW, weights)?;
            (comparison.size, windows) = (census.steps, Some(census));
        }
        if self.other.is_some() && !self.no_rules {
            let own = |own: usize, other: usize| -> Result<_> {
                let rules = self.rules_of(&sides[own], self.rules.get(own))?;
                Ok(own_rules(&sides[own].machine, &rules, &sides[other].machine, self.cost))
            };
            comparison.rules = Some([own(0, 1)?, own(1, 0)?]);
        }
        if self.other.is_some() && !self.corpus.is_empty() {
            let (base, _) = self.optimize(&dataflows[0], weights)?;
            let (other, left) = self.optimize(&dataflows[1], weights)?;
            let mut savings = Savings::default();
            if base.len() != other.len() {
                bail!("the two machines do not read the corpus alike");
            }
            base.iter()
                .zip(&other)
                .for_each(|(base, other)| savings.count(base, other, &sides[1].own));
            comparison.savings = Some(savings);
            // Parts of what the added instructions already do are not worth proposing.
            windows = Some(left);
        }
        if let Some(census) = windows {
            comparison.proposals =
                Some(propose(&dataflows[1], &census, self.cost, self.top.into())?);
        }
        Ok(comparison)
    }

    fn rules_of(&self, side: &Side, table: Option<&PathBuf>) -> Result<Vec<(RuleText, Rule)>> {
        let Side { description, machine, own } = side;
        if let Some(path) = table {
            let table = Table::read(&read(path)?)?;
            return Ok(table::rules(&table, machine)?
                .into_iter()
                .map(|(row, rule)| (row.text(), rule))
                .collect());
        }
        let mut only = self.only.clone();
        if !only.is_empty() {
            let searched = own.iter().filter(|&&id| machine[id].searched);
            only.extend(searched.map(|&id| machine[id].mnemonic().to_owned()));
        }
        tell(format_args!("Learning the rules of {}", machine.name()));
        let settings = Settings {
            max_length: self.max_length.into(),
            metric: self.cost,
            only,
            ..Settings::default()
        };
        let rules = learn(description, &self.params.settings, &settings, &())?.rules;
        Ok(rules
            .iter()
            .map(|own| (RuleText::new(machine, &own.rule), Rule::clone(&own.rule)))
            .collect())
    }

    /// The gains of each function of the corpus, and the windows that are left.
    fn optimize(
        &self,
        dataflow: &Dataflow<'_>,
        weights: Option<&Weights>,
    ) -> Result<(Vec<Gains>, Census), Error> {
        tell(format_args!("Optimizing the corpus for {}", dataflow.machine.name()));
        let (rewriter, least) =
            (Rewriter::new(dataflow, self.cost), dataflow.machine.at_least_sizes());
        let (optimizer, least) = (
            Optimizer { dataflow, rewriter: &rewriter, metric: self.cost },
            dataflow.repriced(&least),
        );
        let improver = Improver::new(optimizer, Some(&least), false)?;
        let of_file = |Code { programs, weight, place }: Code<'_>| {
            let (mut gains, mut census) = (Vec::<Gains>::new(), Census::default());
            for program in programs {
                for Improved { function, log } in improver.program(program)? {
                    let runs = |origin| weights.map_or(1, |own| weight(own, &function, origin));
                    gains.push(log.gains.into_iter().map(|own| (runs(own.origin), own)).collect());
                    let place = |step: &Step| place(&function, step.origin);
                    census.add(dataflow, &function, MAX_WINDOW, |step| runs(step.origin), place);
                }
            }
            Ok((gains, census))
        };
        let files = self.corpus.par_iter().with_max_len(1);
        let files: Vec<_> =
            files.map(|path| corpus::open(dataflow.machine, path, of_file)?).collect();
        let (gains, windows): (Vec<_>, Vec<_>) = Error::all(files)?.into_iter().unzip();
        Ok((
            gains.into_iter().flatten().collect(),
            windows.into_iter().fold(Census::default(), Census::merged),
        ))
    }
}
