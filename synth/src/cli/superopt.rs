//! `synth superopt`.

use std::borrow::Cow;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::{Value, json};
use synth::alphabet::proposed;
use synth::corpus::Dataflow;
use synth::improve::Improver;
use synth::isa::{Claim, Cost, Error, Instruction, Machine, Metric, OpcodeId, Source};
use synth::optimize::Optimizer;
use synth::reports::{Row, Table};
use synth::rewrite::Rewriter;
use synth::solver::{Budget, Limit};
use synth::superopt::{Aim, Options, Outcome, Progress, Searched, Superoptimizer};

use super::batch::Batch;
use super::options::{CodeArgs, MachineArgs, RunArgs, read, seconds};
use super::{Status, table, tell};

/// Finds the cheapest code that does what CODE does
#[derive(clap::Args)]
#[command(
    override_usage = "synth superopt --isa <MACHINE> [OPTIONS] <CODE>\n       synth superopt --batch <CASES.csv> [OPTIONS]",
    after_help = "Example:\n  synth superopt --isa risc -e 'mul r0, r1, 9' --live-out r0\n\n\
                  On time-out or Ctrl-C it prints the cheapest code that is proved so far."
)]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    code: CodeArgs,
    /// The registers that matter afterwards, such as a0,a1[31:0], or none [default: all]
    #[arg(long, value_name = "REGS")]
    live_out: Option<String>,
    /// Something that holds at the start, such as 'a0 & 3 == 0'; may be repeated
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    assume: Vec<String>,
    /// What to lower: time, size or memory; the other two break ties
    #[arg(long, value_name = "COST", default_value = "time")]
    cost: Metric,
    /// Searches with only these instructions
    #[arg(long, value_name = "MNEMONICS", value_delimiter = ',')]
    only: Vec<String>,
    /// Searches without these instructions
    #[arg(long, value_name = "MNEMONICS", value_delimiter = ',')]
    without: Vec<String>,
    /// A table of rules to apply first
    #[arg(long, value_name = "RULES.csv")]
    rules: Option<PathBuf>,
    /// Lists every cheapest form
    #[arg(long)]
    all: bool,
    /// Stops after this long, for each fragment
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// Searches for each row of a CSV file with the columns id, isa, before, live_out, assume
    #[arg(long, value_name = "CASES.csv", conflicts_with_all = ["files", "inline", "live_out", "assume"])]
    batch: Option<PathBuf>,
    #[command(flatten)]
    run: RunArgs,
}

/// What is needed to search the code of one machine.
struct Tools<'a> {
    args: &'a Args,
    table: Option<&'a Table>,
    dataflow: Dataflow<'a>,
    rewriter: Rewriter<'a>,
    opcodes: Vec<OpcodeId>,
    /// All but the deadline.
    options: Options,
}

/// One search, and when it found its result.
struct Found {
    before: Vec<Instruction>,
    outcome: Outcome,
    to_best: Duration,
}

pub fn run(args: &Args, out: &mut (impl Write + Send)) -> Result<Status> {
    let table = args.rules.as_deref().map(|path| Table::read(&read(path)?)).transpose()?;
    let Some(path) = &args.batch else { return single(args, table.as_ref(), out) };
    let mut writes = vec![
        "id",
        "after",
        "cost_before",
        "cost_after",
        "optimal",
        "seconds_to_best",
        "seconds",
        "searched_length",
    ];
    writes.extend(args.all.then_some("all"));
    writes.extend(args.run.json.then_some("scope"));
    writes.extend(["verdict", "note"]);
    let batch =
        Batch { path, machine: &args.machine, run: &args.run, reads: &["before"], writes: &writes };
    let cases = batch.load()?;
    let options = args.options(args.run.threads() / cases.count().max(1))?;
    batch.run_prepared(
        &cases,
        out,
        |machine| Tools::new(args, table.as_ref(), machine, options.clone()),
        Tools::row,
    )
}

fn single(args: &Args, table: Option<&Table>, out: &mut impl Write) -> Result<Status> {
    let [code] = &args.code.0[..] else {
        bail!("expected one piece of code: a file, - or -e TEXT")
    };
    let (machine, code) = (args.machine.load()?, code.read("CODE")?);
    let machine = machine.for_search(&code)?;
    let tools = Tools::new(args, table, &machine, args.options(args.run.threads())?)?;
    let live = Source::new("--live-out", args.live_out.as_deref().unwrap_or(""));
    let assumptions: Vec<Source> =
        args.assume.iter().map(|text| Source::new("--assume", text)).collect();
    let started = Instant::now();
    let found = tools.search(&code, &live, &assumptions, &|news, elapsed| {
        let seconds = elapsed.as_secs_f64();
        match news {
            Progress::Improved(code) => {
                let cost = args.cost.of(exact_cost(&machine, code));
                tell(format_args!(
                    "{seconds:8.3} s  {} {cost}: {}",
                    args.cost,
                    machine.print_all(code)
                ));
            }
            Progress::Searched(length) if seconds > 1.0 && length > 2 => {
                tell(format_args!("{seconds:8.3} s  searched length {length}"))
            }
            Progress::Searched(_) => {}
        }
    })?;
    if args.run.json {
        let mut cells = found.cells(&machine, args.cost);
        cells["seconds"] = started.elapsed().as_secs_f64().into();
        writeln!(out, "{cells}")?;
    } else {
        found.print(&machine, args, out)?;
    }
    Ok(Status::Success)
}

impl Args {
    /// From here on, Ctrl-C ends the searches and not the process.
    fn options(&self, threads: usize) -> Result<Options> {
        let cancel = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&cancel);
        ctrlc::set_handler(move || flag.store(true, Ordering::Relaxed))?;
        Ok(Options {
            budget: Budget { cancel: Some(cancel), ..Budget::default() },
            aim: if self.all { Aim::Every } else { Aim::Cheapest },
            helpers: threads.saturating_sub(1),
            ..Options::default()
        })
    }
}

impl<'a> Tools<'a> {
    fn new(
        args: &'a Args,
        table: Option<&'a Table>,
        machine: &'a Machine,
        options: Options,
    ) -> Result<Self, Error> {
        let opcodes = synth::alphabet::proposed(machine, &args.only, &args.without)?;
        let dataflow = synth::prove::dataflow(machine);
        Ok(Tools {
            args,
            table,
            rewriter: table::rewriter(table, &dataflow, args.cost)?,
            dataflow,
            opcodes,
            options,
        })
    }

    fn row(&self, row: Row<'_>) -> Result<(Status, Value), Error> {
        match self.dataflow.machine.for_search(&row.source("before"))? {
            Cow::Borrowed(_) => self.search_row(row),
            Cow::Owned(machine) => {
                Tools::new(self.args, self.table, &machine, self.options.clone())?.search_row(row)
            }
        }
    }

    fn search_row(&self, row: Row<'_>) -> Result<(Status, Value), Error> {
        let [before, live, assume] =
            ["before", "live_out", "assume"].map(|column| row.source(column));
        let assumptions = if assume.text.is_empty() { &[][..] } else { &[assume] };
        let found = self.search(&before, &live, assumptions, &|_, _| {})?;
        let mut cells = found.cells(self.dataflow.machine, self.args.cost);
        if found.outcome.code == found.before && !before.text.contains(['\n', '\r']) {
            cells["after"] = row.cell("before").into();
        }
        Ok((Status::Success, cells))
    }

    fn search(
        &self,
        code: &Source,
        live: &Source,
        assumptions: &[Source],
        show: &(dyn Fn(Progress<'_>, Duration) + Sync),
    ) -> Result<Found, Error> {
        let (started, dataflow, metric) = (Instant::now(), &self.dataflow, self.args.cost);
        let mut claim = Claim::read(dataflow.machine, code, None, live, assumptions)?.1;
        let mut options = self.options.clone();
        options.budget.deadline = Some(started + self.args.timeout);
        let optimizer = Optimizer { dataflow, rewriter: &self.rewriter, metric };
        let rewritten = optimizer.propose(&claim.before, &claim.live);
        // A rule may bring in an instruction that was ruled out.
        let is_allowed = |new: &Instruction| {
            self.opcodes.contains(&new.opcode)
                || claim.before.iter().any(|old| old.opcode == new.opcode)
        };
        claim.after =
            if rewritten.iter().all(is_allowed) { rewritten } else { claim.before.clone() };
        let to_best = Mutex::new(Duration::ZERO);
        let progress = |news: Progress<'_>| {
            if let Progress::Improved(_) = news {
                *to_best.lock().expect("no panic") = started.elapsed();
            }
            show(news, started.elapsed());
        };
        let mut outcome = Superoptimizer::new(dataflow, &self.opcodes, metric)
            .search(&claim, &options, &progress)?;
        if dataflow.machine.has_short_forms() {
            shorten(optimizer, self.opcodes.len(), &claim, &mut outcome)?;
        }
        Ok(Found {
            before: claim.before,
            outcome,
            to_best: to_best.into_inner().expect("no panic"),
        })
    }
}

/// The search counts every instruction at its full size. This picks among its result and the
/// original by real bytes, once each has taken what short forms it can.
fn shorten(
    optimizer: Optimizer<'_>,
    opcodes: usize,
    claim: &Claim,
    outcome: &mut Outcome,
) -> Result<(), Error> {
    let (machine, metric) = (optimizer.dataflow.machine, optimizer.metric);
    let mut options = vec![claim.before.clone(), outcome.code.clone()];
    // Polishing may bring in any instruction.
    if metric == Metric::Size && opcodes == proposed(machine, &[], &[])?.len() {
        let least = machine.at_least_sizes();
        let searcher = optimizer.dataflow.repriced(&least);
        let improver = Improver::new(optimizer, Some(&searcher), true)?;
        options.extend(Error::all(
            options.clone().into_iter().map(|code| improver.polish(code, &claim.live)),
        )?);
    }
    let best = options
        .into_iter()
        .min_by_key(|code| metric.rank(exact_cost(machine, code)))
        .expect("there are two");
    if metric == Metric::Size {
        (outcome.searched.optimal, outcome.searched.listed_all) = (false, false);
        outcome.equals.retain(|code| {
            *code != best && exact_cost(machine, code) == exact_cost(machine, &best)
        });
    }
    outcome.code = best;
    Ok(())
}

fn exact_cost(machine: &Machine, code: &[Instruction]) -> Cost {
    code.iter().map(|own| machine.exact_cost(own)).sum()
}

impl Found {
    fn forms(&self) -> impl Iterator<Item = &Vec<Instruction>> {
        [&self.outcome.code].into_iter().chain(&self.outcome.equals)
    }

    fn cells(&self, machine: &Machine, metric: Metric) -> Value {
        let Outcome { code, searched, .. } = &self.outcome;
        let scope = searched.scope.as_ref().map(|scope| {
            let words = scope.immediates.iter().map(i128::to_string).chain(scope.symbols.iter().cloned());
            json!({"instructions": scope.instructions, "immediates": words.collect::<Value>(), "cost": metric.to_string()})
        });
        json!({
            "after": machine.print_all(code),
            "cost_before": metric.of(exact_cost(machine, &self.before)),
            "cost_after": metric.of(exact_cost(machine, code)),
            "optimal": if searched.optimal { "yes" } else { "no" },
            "seconds_to_best": self.to_best.as_secs_f64(),
            "searched_length": searched.lengths.checked_sub(1),
            "undecided": searched.undecided,
            "all": self.forms().map(|code| machine.print_all(code)).collect::<Value>(),
            "listed_all": searched.listed_all,
            "scope": scope,
        })
    }

    /// The code, and then comments, so that the whole can be read back as code.
    fn print(&self, machine: &Machine, args: &Args, out: &mut impl Write) -> Result<()> {
        let Outcome { code, searched, equals } = &self.outcome;
        for (n, form) in self.forms().enumerate() {
            (n > 0).then(|| writeln!(out, "\n# or")).transpose()?;
            form.iter()
                .try_for_each(|instruction| writeln!(out, "{}", machine.print(instruction)))?;
        }
        let [old, new] = [&self.before, code].map(|code| exact_cost(machine, code));
        let mut notes = vec![if *code == self.before {
            format!("nothing cheaper was found than {} {}", args.cost, args.cost.of(old))
        } else {
            format!(
                "time {} -> {}, size {} -> {}, memory {} -> {}",
                old.time, new.time, old.size, new.size, old.memory, new.memory
            )
        }];
        if args.all {
            let extent =
                if searched.listed_all { "all that the scope has" } else { "there may be more" };
            notes.push(format!("forms: {}, {extent}", equals.len() + 1));
        }
        notes.push(match args.cost {
            Metric::Size if machine.has_short_forms() => "optimal: no; the search does not try every choice of registers, which decides the short forms".into(),
            _ => verdict(searched),
        });
        notes.extend(searched.scope.iter().map(|scope| scope.to_string()));
        writeln!(out)?;
        Ok(notes
            .iter()
            .flat_map(|note| note.lines())
            .try_for_each(|line| writeln!(out, "# {line}"))?)
    }
}

fn verdict(searched: &Searched) -> String {
    if searched.optimal {
        return "optimal: yes; nothing cheaper exists in this scope".into();
    }
    let why = match searched.stopped {
        Some(Limit::Cancelled) => "interrupted",
        Some(Limit::Deadline | Limit::Work) => "out of time",
        None => "longer code is beyond the search",
    };
    let reach = match searched.lengths {
        0 => "no length was searched in full".into(),
        lengths => format!("searched this scope in full up to length {}", lengths - 1),
    };
    let doubt = if searched.undecided > 0 {
        format!(", with {} undecided", searched.undecided)
    } else {
        String::new()
    };
    format!("optimal: no; {why}; {reach}{doubt}")
}
