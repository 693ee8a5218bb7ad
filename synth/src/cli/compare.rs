//! `synth compare`.

mod print;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use synth::compare::{Request, Rules, Side};
use synth_learn::Settings;
use synth_reports::Table;

use super::options::{
    AlphabetArgs, CorpusArgs, CostArgs, JobsArgs, JsonArgs, LengthArgs, OutputArgs, ParamArgs,
    ProfileArgs, TopArgs, by_default,
};
use super::table::tell_caveats;
use super::{Io, Status, tell};

/// Says what one machine's instructions save over another's, and proposes more
#[derive(clap::Args)]
#[command(
    mut_arg("profile", |arg| arg.requires("corpus")),
    mut_arg("max_length", by_default("2")),
    mut_arg("output", by_default("-")),
    mut_arg("top", |arg| arg.default_value("10")),
    group(clap::ArgGroup::new("learning").args(["max_length", "only", "without"]).multiple(true).requires("other")),
    after_help = "Examples:\n  synth compare risc risc-plus.toml\n  \
                  synth compare rv64gc rv64gc_zba --no-rules --corpus *.s --profile counts.csv\n  \
                  synth compare rv64gc --corpus *.s\n\n\
                  Instructions that the machines do not share are always added to --only."
)]
pub struct Args {
    /// The machine to start from: a TOML file or a bundled name
    #[arg(value_name = "BASE")]
    base: String,
    /// The machine to compare it with; without one, instructions are only proposed
    #[arg(value_name = "OTHER")]
    other: Option<String>,
    #[command(flatten)]
    params: ParamArgs,
    #[command(flatten)]
    corpus: CorpusArgs,
    #[command(flatten)]
    profile: ProfileArgs,
    #[command(flatten)]
    cost: CostArgs,
    #[command(flatten)]
    length: LengthArgs,
    #[command(flatten)]
    alphabet: AlphabetArgs,
    /// Compares these tables, in place of learning
    #[arg(long, value_names = ["BASE.csv", "OTHER.csv"], num_args = 2, requires = "other", conflicts_with = "learning", action = clap::ArgAction::Set)]
    rules: Vec<PathBuf>,
    /// Compares no rules
    #[arg(long, conflicts_with_all = ["rules", "learning"])]
    no_rules: bool,
    #[command(flatten)]
    top: TopArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    jobs: JobsArgs,
    #[command(flatten)]
    json: JsonArgs,
}

pub fn run(args: &Args, io: &mut Io) -> Result<Status> {
    ensure!(
        args.other.is_some() || !args.corpus.paths.is_empty(),
        "give a second machine, or --corpus"
    );
    let base = io.locate(&args.base)?;
    let other = args.other.as_ref().map_or(Ok(base.clone()), |name| io.locate(name))?;
    let sides = &Side::pair([base, other], &args.params.settings)?;
    let mut tables = Vec::new();
    for (path, side) in args.rules.iter().zip(sides) {
        let table = Table::read(&io.read(path)?)?;
        tell_caveats(&table, &side.machine)?;
        tables.push(table);
    }
    let rules = match tables.as_array() {
        Some(tables) => Rules::Given(tables),
        None if args.no_rules || args.other.is_none() => Rules::None,
        None => Rules::Learned,
    };
    let weights = args.profile.read(io)?;
    let request = Request {
        sides,
        settings: &Settings {
            max_length: args.length.or(2),
            ..super::learn::settings(&args.cost, &args.alphabet)
        },
        rules,
        corpus: &io.read_corpus(&args.corpus.paths)?,
        weights: weights.as_ref(),
        savings: args.other.is_some(),
        proposals: args.top.count(),
        progress: &tell,
    };
    let (output, mut text) = (args.output.or_standard(io)?, Vec::new());
    let comparison = args.jobs.install(|| Ok(request.run()?))?;
    if args.json.on {
        writeln!(text, "{}", print::to_json(args, sides, &comparison))?;
    } else {
        print::write(args, sides, &comparison, &mut text)?;
    }
    output.write(&text)?;
    Ok(Status::Success)
}
