//! `synth --isa MACHINE`: the main job.

use std::cmp::Reverse;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use synth::isa::{Machine, Metric, Operand, Source};
use synth::learn::{Learned, MAX_LENGTH, Progress, Settings, Stage, Table, learn};
use synth::reports::{self, NewRow, Origin, OutputFile, RuleText, write_table};

use super::Status;
use super::options::{MachineArgs, RunArgs};

/// How many undecided candidates the summary shows.
const SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    /// Where to write the table [default: <MACHINE>-rules.csv]
    #[arg(short, long, value_name = "RULES.csv")]
    output: Option<PathBuf>,
    /// The most instructions on either side of a rule
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=MAX_LENGTH as i64))]
    max_length: u8,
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
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<Status> {
    let (description, params) = (args.machine.description()?, &args.machine.params.settings);
    let machine = description.build(params)?;
    let origin = Origin::new(&machine, args.cost, args.options());
    let path = args.output.clone().map_or_else(|| default_path(&origin), Ok)?;
    let output = OutputFile::new(&path, description.paths())?;
    let settings = Settings {
        max_length: args.max_length.into(),
        max_inputs: args.max_inputs,
        metric: args.cost,
        only: args.only.clone(),
        without: args.without.clone(),
        constants: !args.no_constants,
        complete: args.complete,
        equal_cost: args.equal_cost,
        memory: available_memory(),
    };
    let bar = Bar::new();
    let table = args.run.install(|| Ok(learn(&description, params, &settings, &bar)?));
    bar.0.finish_and_clear();
    let table = table?;
    let rows = table.rules.iter().map(|own| NewRow {
        rule: &own.rule,
        example: &own.example,
        technique: own.technique,
        widths: &own.widths,
    });
    output.write(&write_table(&machine, &origin, rows))?;
    if args.run.json {
        writeln!(out, "{}", to_json(&machine, &table, &path))?;
    } else {
        summarize(&machine, &table, args.cost, &path, out)?;
    }
    Ok(Status::Success)
}

impl Args {
    /// The options that decide what is in the table, in one spelling.
    fn options(&self) -> String {
        let list = |name, mnemonics: &[String]| {
            let mnemonics: std::collections::BTreeSet<String> =
                mnemonics.iter().map(|own| own.trim().to_lowercase()).collect();
            (!mnemonics.is_empty())
                .then(|| format!("{name}={}", Vec::from_iter(mnemonics).join(",")))
        };
        let options = [
            Some(format!("max-length={}", self.max_length)),
            self.max_inputs.map(|inputs| format!("max-inputs={inputs}")),
            list("only", &self.only),
            list("without", &self.without),
            self.no_constants.then(|| "no-constants".into()),
            self.complete.then(|| "complete".into()),
            self.equal_cost.then(|| "equal-cost".into()),
        ];
        options.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

/// `<machine>-rules.csv`, unless that holds something which this run would not make again.
fn default_path(origin: &Origin) -> Result<PathBuf> {
    let path = PathBuf::from(format!("{}-rules.csv", origin.machine));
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

/// Draws only on a terminal.
struct Bar(ProgressBar);

impl Bar {
    fn new() -> Self {
        let style = ProgressStyle::with_template(
            "{msg:22} {wide_bar} {human_pos}/{human_len}  {rate}/s  {eta} left",
        );
        let rate = |state: &indicatif::ProgressState, out: &mut dyn std::fmt::Write| {
            _ = write!(out, "{}", HumanCount(state.per_sec() as u64))
        };
        Bar(ProgressBar::new(0).with_style(style.expect("a valid template").with_key("rate", rate)))
    }
}

impl Progress for Bar {
    fn begin(&self, stage: Stage, length: Option<usize>, steps: usize) {
        self.0.reset();
        self.0.set_length(steps as u64);
        self.0
            .set_message(length.map_or(stage.name().into(), |length| {
                format!("{}, length {length}", stage.name())
            }));
    }

    fn advance(&self, steps: usize) {
        self.0.inc(steps as u64);
    }
}

/// For each technique, the short rule that holds most widely and saves the most.
fn best<'a>(machine: &Machine, table: &'a Table, metric: Metric) -> Vec<&'a Learned> {
    let mut rules: Vec<&Learned> = table.rules.iter().collect();
    rules.sort_by_cached_key(|own| {
        let rule = &own.rule;
        let saving = metric
            .of(machine.cost(&rule.pattern))
            .saturating_sub(metric.of(machine.cost(&rule.replacement)));
        let operands = || rule.pattern.iter().flat_map(|instruction| &instruction.operands);
        let symbols = operands().filter(|own| matches!(own, Operand::Symbolic(_))).count();
        let text = RuleText::new(machine, rule).to_string();
        let is_special = operands().any(|own| matches!(own, Operand::Constant(_)));
        let generality =
            (is_special, rule.pattern.len(), rule.condition.is_some(), Reverse(symbols));
        (own.technique, generality, Reverse(saving), text.len())
    });
    rules.dedup_by_key(|own| own.technique);
    rules
}

fn summarize(
    machine: &Machine,
    table: &Table,
    metric: Metric,
    path: &Path,
    out: &mut impl Write,
) -> Result<()> {
    let counts = &table.counts;
    writeln!(
        out,
        "Learned {} rules for {}, in {}\n",
        HumanCount(table.rules.len() as u64),
        machine.name(),
        path.display()
    )?;
    let lines = [
        (
            "enumerated",
            counts.graphs,
            format!("graphs, run as {} patterns", HumanCount(counts.tested)),
        ),
        ("tested out", counts.tested_out, "have nothing cheaper".into()),
        (
            "known",
            counts.known,
            format!("follow from other rules; {} more are too rare", HumanCount(counts.rare)),
        ),
        (
            "proved",
            counts.proved,
            format!("rules, of which {} proved needless", HumanCount(counts.redundant)),
        ),
        ("refuted", counts.refuted, "passed the tests, and not the solver".into()),
        (
            "undecided",
            counts.undecided.len() as u64,
            format!("left out; {} more were proved only in part", HumanCount(counts.narrowed)),
        ),
    ];
    for (name, count, remark) in lines {
        writeln!(out, "  {name:11}{:>12}  {remark}", HumanCount(count).to_string())?;
    }
    for rule in counts.undecided.iter().take(SHOWN) {
        writeln!(out, "      ? {}", RuleText::new(machine, rule))?;
    }
    let times: Vec<String> = table
        .times
        .0
        .iter()
        .map(|(stage, time)| format!("{} {:.1} s", stage.name(), time.as_secs_f64()))
        .collect();
    writeln!(out, "\n  {}", times.join(", "))?;
    let [testing, generalizing, proving] =
        [counts.testing, counts.generalizing, counts.proving].map(|time| time.as_secs_f64());
    writeln!(
        out,
        "  learning, over all threads: test {testing:.1} s, generalize {generalizing:.1} s, prove {proving:.1} s\n"
    )?;
    for own in best(machine, table, metric) {
        writeln!(out, "  {:20}{}", own.technique, RuleText::new(machine, &own.rule))?;
    }
    Ok(())
}

fn to_json(machine: &Machine, table: &Table, path: &Path) -> Value {
    let counts = &table.counts;
    let parts =
        [("test", counts.testing), ("generalize", counts.generalizing), ("prove", counts.proving)];
    json!({
        "machine": machine.name(),
        "table": path.display().to_string(),
        "rules": table.rules.len(),
        "graphs": counts.graphs,
        "replacements": counts.replacements,
        "patterns": counts.tested,
        "tested_out": counts.tested_out,
        "known": counts.known,
        "rare": counts.rare,
        "proved": counts.proved,
        "redundant": counts.redundant,
        "refuted": counts.refuted,
        "narrowed": counts.narrowed,
        "undecided": counts.undecided.iter().map(|rule| RuleText::new(machine, rule).to_string()).collect::<Value>(),
        "seconds": table.times.0.iter().map(|(stage, time)| (stage.name(), time.as_secs_f64())).collect::<Value>(),
        "thread_seconds": parts.into_iter().map(|(name, time)| (name, time.as_secs_f64())).collect::<Value>(),
    })
}
