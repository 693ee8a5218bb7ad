//! `synth optimize`: its options, and where results go. `assembly` and `ir` do the two kinds of code.

mod assembly;
mod ir;

use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use synth::report::findings_page;
use synth_corpus::Assembly;
use synth_corpus::ir::is_module;
use synth_isa::description::Description;
use synth_isa::{Error, Machine, Source, code_bytes};
use synth_optimize::Options;
use synth_reports::{OutputFile, Row, Table, TableRow};
use synth_search::alphabet::Repertoire;
use synth_search::rewrite::Reason;

use super::batch::{Batch, RowResult};
use super::io::write_each;
use super::options::{
    AlphabetArgs, BatchArgs, Code, CodeArgs, CostArgs, FindingsArgs, HtmlArgs, JobsArgs, JsonArgs,
    LiveArgs, MachineArgs, OutputArgs, ProfileArgs, RulesArgs, by_default,
};
use super::{Io, Status, tell};

/// Makes assembly or LLVM IR cheaper, and proves that it still does the same
#[derive(clap::Args)]
#[command(
    group(clap::ArgGroup::new("ranked").args(["findings", "html"]).multiple(true)),
    mut_arg("isa", by_default("the one that the files state")),
    mut_arg("output", by_default("-")),
    mut_arg("profile", |arg| arg.requires("ranked")),
    mut_arg("batch", |arg| arg.conflicts_with_all(["output", "ranked", "diff"])),
    after_help = "Example:\n  synth optimize --cost size --trust-convention deflate.s -o smaller.s --findings missed.csv\n\n\
                  With several files, -o names a folder."
)]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    code: CodeArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    rules: RulesArgs,
    /// Applies the table, and does not search
    #[arg(long, requires = "rules")]
    no_search: bool,
    #[command(flatten)]
    live: LiveArgs,
    #[command(flatten)]
    cost: CostArgs,
    /// Lets loads and stores change, even where the machine's memory may be volatile
    #[arg(long)]
    plain_memory: bool,
    /// Assumes that all code follows the calling convention, as compiled code does by default
    #[arg(long)]
    trust_convention: bool,
    #[command(flatten)]
    alphabet: AlphabetArgs,
    /// Lets a division come in where there was none, though its time depends on its operands
    #[arg(long)]
    allow_division: bool,
    #[command(flatten)]
    findings: FindingsArgs,
    #[command(flatten)]
    html: HtmlArgs,
    #[command(flatten)]
    profile: ProfileArgs,
    /// Prints a unified diff in place of the code
    #[arg(long, conflicts_with = "json")]
    diff: bool,
    /// Shows each change and its reason, on standard error
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    batch: BatchArgs,
    #[command(flatten)]
    jobs: JobsArgs,
    #[command(flatten)]
    json: JsonArgs,
}

/// What became of one input.
struct Done {
    text: String,
    /// What `--json` prints; null without it.
    json: Value,
    /// The changes, for `--explain`, and those that were left out.
    remarks: Vec<String>,
    summary: String,
}

/// Does the rows of a batch that are for one machine.
type RowJob<'a> = Box<dyn Fn(Row<'_>) -> Result<RowResult, Error> + Sync + 'a>;

pub fn run(args: &Args, io: &mut Io) -> Result<Status> {
    let table = args.rules.read(io)?;
    let table = table.as_ref();
    let Some(path) = &args.batch.path else { return args.jobs.install(|| files(args, table, io)) };
    let writes = &[
        "id",
        "after",
        "cost_before",
        "cost_after",
        "seconds",
        "rules",
        "refuted",
        "verdict",
        "note",
    ];
    let (machine, jobs, json) = (&args.machine, &args.jobs, args.json.on);
    let batch = Batch { path, machine, jobs, json, reads: &["before"], writes };
    let prepare = |description, machine| row_job(args, table, description, machine);
    batch.run_prepared(&batch.load(io)?, io, prepare, |job, row| job(row))
}

fn row_job<'a>(
    args: &'a Args,
    table: Option<&'a Table>,
    description: &'a Description,
    machine: &'a Machine,
) -> Result<RowJob<'a>, Error> {
    Ok(if machine.values().is_some() {
        let job = ir::Job::new(args, table, description, machine);
        Box::new(move |row| job.row(row))
    } else {
        let job = assembly::Job::new(args, table, machine)?;
        Box::new(move |row| job.row(row))
    })
}

/// Every file is written before anything is printed, so that a closed pipe costs none of them.
fn files(args: &Args, table: Option<&Table>, io: &mut Io) -> Result<Status> {
    ensure!(!args.code.0.is_empty(), "expected code: a file, - or -e TEXT");
    let sources = Error::all(args.code.0.iter().map(|code| code.read("CODE", io)))?;
    let stated = |source: &Source| {
        let architecture = Assembly::stated_architecture(&source.text).map(|stated| stated.name);
        architecture.or_else(|| is_module(&source.text).then(|| "llvm".into()))
    };
    let isa =
        &args.machine.or_stated(sources.iter().map(|source| (&*source.name, stated(source))))?;
    let description = &io.locate(isa)?;
    let machine = &description.build(&args.machine.params.settings)?;
    let weights = args.profile.read(io)?;
    let (findings, html) = (io.optional(&args.findings.path)?, io.optional(&args.html.path)?);
    let outputs = args.outputs(io)?;

    let (done, found) = match machine.values() {
        Some(_) => (ir::Job::new(args, table, description, machine).files(&sources)?, None),
        None => {
            assembly::files(args, table, (isa, description, machine), &sources, weights.as_ref())?
        }
    };
    let csv = found.as_ref().map(|found| found.to_csv());
    let page =
        found.filter(|_| html.is_some()).map(|found| findings_page(&found, machine).to_html());
    let texts: Vec<Vec<u8>> = done.iter().map(|done| code_bytes(&done.text)).collect();
    let code = outputs.iter().zip(&texts).map(|(file, text)| Some((file, &text[..])));
    let reports = [
        findings.as_ref().zip(csv.as_deref()),
        html.as_ref().zip(page.as_deref().map(str::as_bytes)),
    ];
    write_each(code.chain(reports))?;
    for (Source { name, text, .. }, done) in sources.iter().zip(&done) {
        if args.json.on {
            writeln!(io, "{}", done.json)?;
        } else if args.diff {
            let diff = similar::TextDiff::from_lines(text, &done.text);
            io.write_all(&code_bytes(&diff.unified_diff().header(name, name).to_string()))?;
        }
        io.flush()?;
        done.remarks.iter().chain((!args.json.on).then_some(&done.summary)).for_each(tell);
    }
    Ok(Status::Success)
}

impl Args {
    fn options(&self) -> Options {
        let (only, without) = (self.alphabet.only.clone(), self.alphabet.without.clone());
        let repertoire = Repertoire { only, without, allows_division: self.allow_division };
        Options { searches: !self.no_search, plain_memory: self.plain_memory, repertoire }
    }

    /// Where each input's result goes; nowhere, if only a diff or JSON is printed.
    fn outputs(&self, io: &mut Io) -> Result<Vec<OutputFile>> {
        match (&self.code.0[..], self.output.path.as_deref()) {
            (_, None) if self.json.on || self.diff => Ok(Vec::new()),
            ([_], None) => Ok(vec![io.files.output("-".as_ref())?]),
            ([_], Some(output)) if !output.is_dir() => Ok(vec![io.files.output(output)?]),
            (all, Some(folder)) if folder != "-" => {
                let place = |code: &Code| match code {
                    Code::File(path) if path != "-" => Some(folder.join(path.file_name()?)),
                    _ => None,
                };
                let paths: Option<Vec<_>> = all.iter().map(place).collect();
                let paths = paths.context("only files can have their results in a folder")?;
                io.make_folder(folder)?;
                Ok(Error::all(paths.iter().map(|path| io.files.output(path)))?)
            }
            _ => bail!("several inputs need a folder for their results: give -o FOLDER"),
        }
    }
}

/// One change, for `--explain`.
fn explain(place: String, why: &str, removed: &[String], added: &[String]) -> String {
    let lines = |sign, code: &[String]| {
        code.iter().map(|line| format!("\n  {sign} {line}")).collect::<String>()
    };
    format!("{place}: {why}{}{}", lines('-', removed), lines('+', added))
}

/// What to say of the changes that were left out.
fn left_out(name: &str, refuted: usize, undecided: usize) -> impl Iterator<Item = String> {
    let remarks = [
        (refuted, "failed their proof and were left out; `synth verify` checks the table"),
        (undecided, "could not be decided and were left out"),
    ];
    remarks
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(move |(count, what)| format!("{name}: {count} changes {what}"))
}

/// The steps of a change in words. `rule` finds the row that one applied.
fn describe<'t>(reasons: &[Reason], rule: impl Fn(Reason) -> Option<TableRow<'t>>) -> String {
    let describe = |&reason: &Reason| match (rule(reason), reason) {
        (Some(row), _) => format!("{}, {}", row.name(), row.text()),
        (None, Reason::CopyPropagation) => "a needless copy".into(),
        (None, Reason::Cse) => "a repeated instruction".into(),
        (None, Reason::Search | Reason::Rule(_)) => "found by search".into(),
    };
    let all = reasons.iter().map(describe).reduce(|all, next| format!("{all}, then {next}"));
    all.unwrap_or_else(|| "results that nothing uses".into())
}
