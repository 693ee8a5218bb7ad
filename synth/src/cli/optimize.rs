//! `synth optimize`.

mod account;
mod ir;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use serde_json::json;
use synth::corpus::{Assembly, Dataflow, Function, Step};
use synth::improve::{Improver, Log};
use synth::isa::{Error, Instruction, Live, Machine, Metric, Source};
use synth::optimize::Optimizer;
use synth::prove::dataflow;
use synth::reports::{OutputFile, Row, Table};
use synth::rewrite::Rewriter;

use super::batch::{Batch, Outcome};
use super::options::{Code, CodeArgs, MachineArgs, RunArgs, read};
use super::report::{HtmlArgs, findings_page};
use super::weights::Weights;
use super::{Status, table, tell};
use account::Account;

/// Makes assembly cheaper, and proves that it still does the same
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("ranked").args(["findings", "html"]).multiple(true)), after_help = "Example:\n  synth optimize --isa rv64gc --cost size deflate.s -o smaller.s --findings missed.csv"
)]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    code: CodeArgs,
    /// Where to write the code; a folder if there are several files [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// A table of rules to apply
    #[arg(long, value_name = "RULES.csv")]
    rules: Option<PathBuf>,
    /// Applies the table, and does not search
    #[arg(long, requires = "rules")]
    no_search: bool,
    /// The registers that matter where the code runs off its end, or none [default: all]
    #[arg(long, value_name = "REGS")]
    live_out: Option<String>,
    /// What to lower: time, size or memory
    #[arg(long, default_value = "time")]
    cost: Metric,
    /// Lets loads and stores change, even where the machine's memory may be volatile
    #[arg(long)]
    plain_memory: bool,
    /// Writes each change to a CSV file, grouped by rule and ranked by saving
    #[arg(long, value_name = "F.csv")]
    findings: Option<PathBuf>,
    #[command(flatten)]
    html: HtmlArgs,
    /// Ranks the findings by how often each ran, from `synth profile --counts`
    #[arg(long, value_name = "COUNTS.csv", requires = "ranked")]
    profile: Option<PathBuf>,
    /// Prints a unified diff in place of the code
    #[arg(long, conflicts_with = "json")]
    diff: bool,
    /// Shows each change and its reason, on standard error
    #[arg(long)]
    explain: bool,
    /// Optimizes each row of a CSV file with the columns id, isa, before, live_out
    #[arg(long, value_name = "CASES.csv", conflicts_with_all = ["files", "inline", "live_out", "output", "findings", "html", "diff"])]
    batch: Option<PathBuf>,
    #[command(flatten)]
    run: RunArgs,
}

/// What is needed to optimize code for one machine.
struct Tools<'a> {
    args: &'a Args,
    table: Option<&'a Table>,
    dataflow: Dataflow<'a>,
    rewriter: Rewriter<'a>,
    /// The machine as the search prices it.
    least: Option<Machine>,
}

/// One input, improved.
struct Done<'a> {
    source: &'a Source,
    assembly: Assembly<'a>,
    functions: Vec<Function>,
    /// By function.
    logs: Vec<Log>,
}

pub fn run(args: &Args, out: &mut (impl Write + Send)) -> Result<Status> {
    let table = args.rules.as_deref().map(|path| Table::read(&read(path)?)).transpose()?;
    let Some(path) = &args.batch else {
        return args.run.install(|| files(args, table.as_ref(), out));
    };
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
    let batch = Batch { path, machine: &args.machine, run: &args.run, reads: &["before"], writes };
    batch.run_prepared(
        &batch.load()?,
        out,
        |machine| Tools::new(args, table.as_ref(), machine),
        Tools::row,
    )
}

fn files(args: &Args, table: Option<&Table>, out: &mut impl Write) -> Result<Status> {
    let description = args.machine.description()?;
    let machine = description.build(&args.machine.params.settings)?;
    let sources = Error::all(args.code.0.iter().map(|code| code.read("CODE")))?;
    let given = description.paths().chain(args.rules.as_deref()).chain(args.profile.as_deref());
    let mut taken: Vec<&Path> = given.chain(args.code.0.iter().filter_map(Code::path)).collect();
    if machine.values().is_some() {
        let job = ir::Job { args, table, machine: &machine };
        return job.files(&description, &sources, &args.outputs(&taken)?, out);
    }
    let live =
        Live::parse(&machine, &Source::new("--live-out", args.live_out.as_deref().unwrap_or("")))?;
    let read = |(source, code)| args.read(&machine, source, code, &live);
    let (tools, assemblies) = rayon::join(
        || Tools::new(args, table, &machine),
        || sources.par_iter().zip(&args.code.0).map(read).collect::<Vec<_>>(),
    );
    let (assemblies, tools) = (Error::all(assemblies)?, tools?);
    let weights = Weights::read(args.profile.as_deref())?;
    let outputs = args.outputs(&taken)?;
    taken.extend(outputs.iter().flatten().map(OutputFile::path));
    let findings =
        args.findings.as_ref().map(|path| OutputFile::new(path, taken.clone())).transpose()?;
    let html = args.html.file(taken.into_iter().chain(args.findings.as_deref()))?;

    let done = tools.improve(sources.iter().zip(assemblies).collect())?;
    for ((done, output), code) in done.iter().zip(&outputs).zip(&args.code.0) {
        let account = Account { tools: &tools, done };
        let mut text = done.assembly.rewritten(&machine, &done.functions);
        let is_open = matches!(code, Code::Inline(_)) && !text.is_empty() && !text.ends_with('\n');
        text.extend(is_open.then_some('\n'));
        output.as_ref().map(|file| file.write(text.as_bytes())).transpose()?;
        if args.run.json {
            writeln!(out, "{}", account.json(&text))?;
        } else if args.diff {
            let (name, diff) =
                (&done.source.name, similar::TextDiff::from_lines(&done.source.text, &text));
            write!(out, "{}", diff.unified_diff().header(name, name))?;
        } else if output.is_none() {
            write!(out, "{text}")?;
        }
        out.flush()?;
        account.tell_changes(&done.source.name);
        if !args.run.json {
            tell(account.summary());
        }
    }
    if findings.is_some() || html.is_some() {
        let found = account::missed(&tools, &done, weights.as_ref());
        findings.map(|file| file.write(&found.to_csv())).transpose()?;
        html.map(|file| file.write(findings_page(&found, &machine).to_html().as_bytes()))
            .transpose()?;
    }
    Ok(Status::Success)
}

impl Args {
    fn read<'t>(
        &self,
        machine: &Machine,
        source: &'t Source,
        code: &Code,
        live: &Live,
    ) -> Result<Assembly<'t>, Error> {
        if matches!(code, Code::Inline(_)) {
            let straight = Assembly::read_straight(machine, source, live);
            if straight.is_ok() {
                return straight;
            }
        }
        let assembly = Assembly::read(machine, source, live)?;
        let is_compressed = assembly.architecture.as_ref().is_some_and(|own| own.has("c"));
        if self.cost == Metric::Size && is_compressed && !machine.has_short_forms() {
            let (name, machine) = (&source.name, machine.name());
            return Err(Error::new(format!(
                "{name} is built with the C extension, so its bytes cannot be counted on {machine}; add `c` to `--isa`"
            )));
        }
        Ok(assembly)
    }

    /// Where each input's result goes. None of them may be among `inputs`.
    fn outputs(&self, inputs: &[&Path]) -> Result<Vec<Option<OutputFile>>> {
        let file = |path: &Path| Ok(Some(OutputFile::new(path, inputs.iter().copied())?));
        match (&self.code.0[..], &self.output) {
            ([], _) => bail!("expected code: a file, - or -e TEXT"),
            ([_], None) => Ok(vec![None]),
            ([_], Some(output)) if !output.is_dir() => Ok(vec![file(output)?]),
            (all, None) if self.run.json || self.diff => Ok(all.iter().map(|_| None).collect()),
            (_, None) => bail!("several inputs need a folder for their results: give -o FOLDER"),
            (all, Some(folder)) => {
                let names = all
                    .iter()
                    .map(|code| code.path().filter(|_| !code.is_standard_input())?.file_name());
                let names: Vec<_> = names
                    .collect::<Option<_>>()
                    .context("only files can have their results in a folder")?;
                if let Some(twice) = (1..names.len()).find(|&n| names[..n].contains(&names[n])) {
                    bail!(
                        "two inputs are named {}, and would have one result file",
                        names[twice].display()
                    );
                }
                std::fs::create_dir_all(folder)
                    .with_context(|| format!("cannot make {}", folder.display()))?;
                names.into_iter().map(|name| file(&folder.join(name))).collect()
            }
        }
    }
}

impl<'a> Tools<'a> {
    fn new(args: &'a Args, table: Option<&'a Table>, machine: &'a Machine) -> Result<Self, Error> {
        let dataflow = dataflow(machine);
        let least = (!args.no_search).then(|| machine.at_least_sizes());
        Ok(Tools {
            args,
            table,
            rewriter: table::rewriter(
                table.filter(|_| machine.values().is_none()),
                &dataflow,
                args.cost,
            )?,
            dataflow,
            least,
        })
    }

    fn improve<'t>(&self, inputs: Vec<(&'t Source, Assembly<'t>)>) -> Result<Vec<Done<'t>>, Error> {
        let optimizer = Optimizer {
            dataflow: &self.dataflow,
            rewriter: &self.rewriter,
            metric: self.args.cost,
        };
        let least = self.least.as_ref().map(|machine| self.dataflow.repriced(machine));
        let improver = Improver::new(optimizer, least.as_ref(), self.args.plain_memory)?;
        let improve = |(source, assembly): (&'t Source, Assembly<'t>)| {
            let improved = improver.program(&assembly.program)?;
            let (functions, logs) = improved.into_iter().map(|own| (own.function, own.log)).unzip();
            Ok(Done { source, assembly, functions, logs })
        };
        inputs.into_par_iter().with_max_len(1).map(improve).collect()
    }

    fn row(&self, row: Row<'_>) -> Result<Outcome, Error> {
        let (machine, source) = (self.dataflow.machine, row.source("before"));
        if machine.values().is_some() {
            return ir::Job { args: self.args, table: self.table, machine }.row(row);
        }
        let assembly = Assembly::read_straight(
            machine,
            &source,
            &Live::parse(machine, &row.source("live_out"))?,
        )?;
        let done = &self.improve(vec![(&source, assembly)])?[0];
        let account = Account { tools: self, done };
        account.tell_changes(&row.place());
        let is_plain = !done.is_changed() && !source.text.contains(['\n', '\r']);
        let after = if is_plain { source.text.clone() } else { machine.print_all(&done.code()) };
        let ([cost_before, cost_after], rules) = (account.costs(), account.fired().join(" "));
        Ok((
            Status::Success,
            json!({"after": after, "cost_before": cost_before, "cost_after": cost_after, "rules": rules, "refuted": account.refuted()}),
        ))
    }
}

impl Done<'_> {
    fn is_changed(&self) -> bool {
        self.logs.iter().any(|log| !log.gains.is_empty())
    }

    fn code(&self) -> Vec<Instruction> {
        self.functions
            .iter()
            .flat_map(Function::steps)
            .filter_map(Step::instruction)
            .cloned()
            .collect()
    }
}
