//! `synth superopt`.

mod print;

use std::borrow::Cow;
use std::io::Write;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use synth_isa::{Claim, Error, Instruction, Machine, OpcodeId, Source};
use synth_optimize::rules::Rulebook;
use synth_optimize::superoptimize;
use synth_reports::{Row, Table};
use synth_search::alphabet::proposed;
use synth_search::superopt::{Aim, Options, Outcome, Progress};
use synth_solver::Budget;

use super::batch::{self, Batch, assumptions};
use super::options::{
    AlphabetArgs, AssumeArgs, BatchArgs, CodeArgs, CostArgs, JobsArgs, JsonArgs, LiveArgs,
    MachineArgs, RulesArgs, TimeoutArgs,
};
use super::table::rulebook;
use super::{Io, Status, interruption, tell};

/// Finds the cheapest code that does what CODE does
#[derive(clap::Args)]
#[command(
    mut_arg("batch", |arg| arg.conflicts_with("assume")),
    mut_arg("timeout", |arg| arg.default_value("60")),
    override_usage = "synth superopt --isa <MACHINE> [OPTIONS] <CODE>\n       synth superopt --batch <CASES.csv> [OPTIONS]",
    after_help = "Example:\n  synth superopt --isa risc -e 'mul r0, r1, 9' --live-out r0\n\n\
                  On time-out or Ctrl-C it prints the cheapest code that is proved so far."
)]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    code: CodeArgs,
    #[command(flatten)]
    live: LiveArgs,
    #[command(flatten)]
    assume: AssumeArgs,
    #[command(flatten)]
    cost: CostArgs,
    #[command(flatten)]
    alphabet: AlphabetArgs,
    #[command(flatten)]
    rules: RulesArgs,
    /// Lists every cheapest form
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    timeout: TimeoutArgs,
    #[command(flatten)]
    batch: BatchArgs,
    #[command(flatten)]
    jobs: JobsArgs,
    #[command(flatten)]
    json: JsonArgs,
}

/// What is needed to search the code of one machine.
struct Tools<'a> {
    args: &'a Args,
    table: Option<&'a Table>,
    book: Rulebook<'a>,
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

pub fn run(args: &Args, io: &mut Io) -> Result<Status> {
    let table = args.rules.read(io)?;
    let Some(path) = &args.batch.path else {
        return args.jobs.install(|| single(args, table.as_ref(), io));
    };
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
    writes.extend(args.json.on.then_some("scope"));
    writes.extend(["verdict", "note"]);
    let batch = Batch {
        path,
        machine: &args.machine,
        jobs: &args.jobs,
        json: args.json.on,
        reads: &["before"],
        writes: &writes,
    };
    let cases = batch.load(io)?;
    let options = args.options(args.jobs.threads() / cases.count().max(1))?;
    batch.run_prepared(
        &cases,
        io,
        |_, machine| Tools::new(args, table.as_ref(), machine, options.clone()),
        Tools::row,
    )
}

fn single(args: &Args, table: Option<&Table>, io: &mut Io) -> Result<Status> {
    let [code] = &args.code.0[..] else {
        bail!("expected one piece of code: a file, - or -e TEXT")
    };
    let (machine, code) = (args.machine.load(io)?, code.read("CODE", io)?);
    let machine = machine.for_search(&code)?;
    let tools = Tools::new(args, table, &machine, args.options(args.jobs.threads())?)?;
    let (live, assumptions, metric) = (args.live.source(), args.assume.sources(), args.cost.metric);
    let started = Instant::now();
    let found = tools.search(&code, &live, &assumptions, &|news, elapsed| {
        let seconds = elapsed.as_secs_f64();
        match news {
            Progress::Improved(code) => {
                let cost = metric.of(machine.exact_total(code));
                tell(format_args!("{seconds:8.3} s  {metric} {cost}: {}", machine.print_all(code)));
            }
            Progress::Searched(length) if seconds > 1.0 && length > 2 => {
                tell(format_args!("{seconds:8.3} s  searched length {length}"))
            }
            Progress::Searched(_) => {}
        }
    })?;
    if args.json.on {
        let mut cells = found.cells(&machine, metric);
        cells["seconds"] = started.elapsed().as_secs_f64().into();
        writeln!(io, "{cells}")?;
    } else {
        found.print(&machine, args, io)?;
    }
    Ok(Status::Success)
}

impl Args {
    /// From here on, Ctrl-C and SIGTERM end the searches and not the process.
    fn options(&self, threads: usize) -> Result<Options> {
        Ok(Options {
            budget: Budget { cancel: Some(interruption()?), ..Budget::default() },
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
        let opcodes = proposed(machine, &args.alphabet.only, &args.alphabet.without)?;
        Ok(Tools {
            args,
            table,
            book: rulebook(machine, table, args.cost.metric)?,
            opcodes,
            options,
        })
    }

    fn row(&self, row: Row<'_>) -> Result<batch::RowResult, Error> {
        match self.book.machine().for_search(&row.source("before"))? {
            Cow::Borrowed(_) => self.search_row(row),
            Cow::Owned(machine) => {
                Tools::new(self.args, self.table, &machine, self.options.clone())?.search_row(row)
            }
        }
    }

    fn search_row(&self, row: Row<'_>) -> Result<batch::RowResult, Error> {
        let [before, live] = ["before", "live_out"].map(|column| row.source(column));
        let found = self.search(&before, &live, &assumptions(row), &|_, _| {})?;
        let mut cells = found.cells(self.book.machine(), self.book.metric());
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
        let (started, mut options) = (Instant::now(), self.options.clone());
        let claim = Claim::read(self.book.machine(), code, None, live, assumptions)?.1;
        options.budget.deadline = Some(started + self.args.timeout.limit);
        let to_best = Mutex::new(Duration::ZERO);
        let progress = |news: Progress<'_>| {
            if let Progress::Improved(_) = news {
                *to_best.lock().expect("no panic") = started.elapsed();
            }
            show(news, started.elapsed());
        };
        let outcome = superoptimize(&self.book, &self.opcodes, &claim, &options, &progress)?;
        Ok(Found {
            before: claim.before,
            outcome,
            to_best: to_best.into_inner().expect("no panic"),
        })
    }
}
