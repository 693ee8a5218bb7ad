//! `synth optimize`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::json;
use synth::corpus::Dataflow;
use synth::isa::{Error, Instruction, Live, Machine, Metric, Source};
use synth::optimize::{Change, Optimized, Optimizer};
use synth::prove::dataflow;
use synth::reports::{OutputFile, Row, Table, TableRow};
use synth::rewrite::{Reason, Rewriter};

use super::batch::{Batch, Outcome};
use super::options::{Code, CodeArgs, MachineArgs, RunArgs, read};
use super::{Status, table, tell};

/// Makes straight-line code cheaper, and proves that it still does the same
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  synth optimize --isa risc --rules risc-rules.csv --no-search --live-out r0 \\\n      \
                        -e 'add r2, r1, 7; sub r0, r2, 5'"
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
    /// The registers that matter afterwards, or none [default: all]
    #[arg(long, value_name = "REGS")]
    live_out: Option<String>,
    /// What to lower: time, size or memory
    #[arg(long, default_value = "time")]
    cost: Metric,
    /// Lets loads and stores change, even where the machine's memory may be volatile
    #[arg(long)]
    plain_memory: bool,
    /// Shows which rule fired where, on standard error
    #[arg(long)]
    explain: bool,
    /// Optimizes each row of a CSV file with the columns id, isa, before, live_out
    #[arg(long, value_name = "CASES.csv", conflicts_with_all = ["files", "inline", "live_out", "output"])]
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
    let live =
        Live::parse(&machine, &Source::new("--live-out", args.live_out.as_deref().unwrap_or("")))?;
    let mut errors = Error::default();
    let mut read = |code: &Code| {
        let read = code.read("CODE").and_then(|source| Ok((machine.parse(&source)?, source)));
        read.map_err(|error| errors.merge(error)).ok()
    };
    let inputs: Vec<_> = args.code.0.iter().filter_map(&mut read).collect();
    let inputs = errors.or(inputs)?;
    let outputs = args.outputs(description.paths().chain(args.rules.as_deref()).collect())?;
    let tools = Tools::new(args, table, &machine)?;
    for ((code, source), output) in inputs.iter().zip(outputs) {
        let result = tools.optimize(&source.name, code, &live)?;
        let lines =
            || result.code.iter().map(|instruction| machine.print(instruction) + "\n").collect();
        let mut text: String =
            if result.changes.is_empty() { source.text.clone() } else { lines() };
        text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
        let [before, after] = [code, &result.code].map(|code| args.cost.of(machine.cost(code)));
        output.as_ref().map(|file| file.write(text.as_bytes())).transpose()?;
        if args.run.json {
            let (after_code, rules) = (machine.print_all(&result.code), tools.fired(&result));
            let report = json!({"name": source.name, "after": after_code, "cost_before": before, "cost_after": after, "rules": rules, "refuted": result.refuted});
            writeln!(out, "{report}")?;
        } else {
            output.is_none().then(|| write!(out, "{text}")).transpose()?;
            out.flush()?;
            tell(format_args!("{}: {} {before} -> {after}", source.name, args.cost));
        }
    }
    Ok(Status::Success)
}

impl Args {
    /// Where each input's result goes. None of them may be an input.
    fn outputs<'a>(&'a self, mut inputs: Vec<&'a Path>) -> Result<Vec<Option<OutputFile>>> {
        let path =
            |code: &'a Code| if let Code::File(path) = code { Some(path.as_path()) } else { None };
        inputs.extend(self.code.0.iter().filter_map(path));
        let file = |path: &Path| Ok(Some(OutputFile::new(path, inputs.iter().copied())?));
        match (&self.code.0[..], &self.output) {
            ([], _) => bail!("expected code: a file, - or -e TEXT"),
            ([_], None) => Ok(vec![None]),
            ([_], Some(output)) if !output.is_dir() => Ok(vec![file(output)?]),
            (_, None) if self.run.json => Ok(self.code.0.iter().map(|_| None).collect()),
            (_, None) => bail!("several inputs need a folder for their results: give -o FOLDER"),
            (all, Some(folder)) => {
                let names = all
                    .iter()
                    .map(|code| path(code).filter(|_| !code.is_standard_input())?.file_name());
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
        Ok(Tools { args, table, rewriter: table::rewriter(table, &dataflow, args.cost)?, dataflow })
    }

    fn row(&self, row: Row<'_>) -> Result<Outcome, Error> {
        let machine = self.dataflow.machine;
        let code = machine.parse(&row.source("before"))?;
        let result =
            self.optimize(&row.place(), &code, &Live::parse(machine, &row.source("live_out"))?)?;
        let is_plain = result.changes.is_empty() && !row.cell("before").contains(['\n', '\r']);
        let after =
            if is_plain { row.cell("before").into() } else { machine.print_all(&result.code) };
        let [cost_before, cost_after] =
            [&code, &result.code].map(|code| self.args.cost.of(machine.cost(code)));
        let rules = self.fired(&result).join(" ");
        Ok((
            Status::Success,
            json!({"after": after, "cost_before": cost_before, "cost_after": cost_after, "rules": rules, "refuted": result.refuted}),
        ))
    }

    fn optimize(&self, name: &str, code: &[Instruction], live: &Live) -> Result<Optimized, Error> {
        let optimizer = Optimizer {
            dataflow: &self.dataflow,
            rewriter: &self.rewriter,
            metric: self.args.cost,
        };
        let improve = |code: &[Instruction], live: &Live| {
            let mut result = optimizer.optimize(code, live)?;
            if !self.args.no_search {
                optimizer.search(&mut result, live)?;
            }
            Ok(result)
        };
        let result = if self.args.plain_memory {
            improve(code, live)?
        } else {
            optimizer.around_volatile(code, live, improve)?
        };
        if self.args.explain {
            result
                .changes
                .iter()
                .for_each(|change| tell(format_args!("{name}: {}", self.explain(change))));
        }
        if result.refuted > 0 {
            tell(format_args!(
                "{name}: {} changes failed their proof and were left out; `synth verify` checks the table",
                result.refuted
            ));
        }
        if result.undecided > 0 {
            tell(format_args!(
                "{name}: {} changes could not be decided and were left out",
                result.undecided
            ));
        }
        Ok(result)
    }

    fn rule(&self, reason: Reason) -> Option<TableRow<'a>> {
        Some(self.table?.row(reason.rule()?))
    }

    /// The id of each rule that fired, in order.
    fn fired(&self, result: &Optimized) -> Vec<String> {
        let reasons = result.changes.iter().flat_map(|change| &change.reasons);
        reasons.filter_map(|&reason| Some(self.rule(reason)?.name())).collect()
    }

    fn explain(&self, change: &Change) -> String {
        let describe = |&reason: &Reason| match (self.rule(reason), reason) {
            (Some(row), _) => format!("{}, {}", row.name(), row.text()),
            (None, Reason::Copy) => "a needless copy".into(),
            (None, Reason::Repeat) => "a repeated instruction".into(),
            (None, Reason::Search | Reason::Rule(_)) => "found by search".into(),
        };
        let why =
            change.reasons.iter().map(describe).reduce(|all, next| format!("{all}, then {next}"));
        let why = why.unwrap_or_else(|| "results that nothing uses".into());
        let machine = self.dataflow.machine;
        let lines = |sign, code: &[_]| {
            code.iter().map(|own| format!("\n  {sign} {}", machine.print(own))).collect::<String>()
        };
        format!(
            "at instruction {}: {why}{}{}",
            change.position + 1,
            lines('-', &change.removed),
            lines('+', &change.added)
        )
    }
}
