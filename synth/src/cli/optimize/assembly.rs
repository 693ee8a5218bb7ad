//! `synth optimize` on assembly, and what it says of its work.

use std::cmp::Reverse;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Value, json};
use synth::assembly::{self, AssemblyOptimizer, Optimized};
use synth::corpus::Assembly;
use synth::harvest::Weights;
use synth::improve::Why;
use synth::isa::{Error, Instruction, Live, Machine, Source};
use synth::reports::{Findings, Place, Row, Table};

use super::{Args, Done, describe, explain};
use crate::cli::batch::Outcome;
use crate::cli::options::Code;
use crate::cli::table::rulebook;
use crate::cli::{Status, tell};

/// How many mnemonics the summary names of those that were not reasoned about.
const MAX_NAMED: usize = 4;

pub struct Job<'a> {
    args: &'a Args,
    machine: &'a Machine,
    optimizer: AssemblyOptimizer<'a>,
}

/// What became of each of `sources`, and the findings if they are wanted.
pub fn files(
    args: &Args,
    table: Option<&Table>,
    machine: &Machine,
    sources: &[Source],
    weights: Option<&Weights>,
) -> Result<(Vec<Done>, Option<Findings>)> {
    let live = Live::parse(machine, &args.live.source())?;
    let is_inline = |code: &Code| matches!(code, Code::Inline(_));
    let read = |(source, code)| {
        let straight =
            is_inline(code).then(|| Assembly::read_straight(machine, source, &live).ok());
        let whole = || assembly::read(machine, source, &live, args.cost.metric);
        Ok((source, straight.flatten().map_or_else(whole, Ok)?))
    };
    let (job, files) = rayon::join(
        || Job::new(args, table, machine),
        || sources.par_iter().zip(&args.code.0).map(read).collect::<Vec<_>>(),
    );
    let (files, job) = (Error::all(files)?, job?);
    let all = job.optimizer.optimize(files)?;
    let done = |(own, code): (&Optimized<'_>, &Code)| {
        let mut text = own.text(machine);
        text.extend((is_inline(code) && !text.is_empty() && !text.ends_with('\n')).then_some('\n'));
        Done {
            json: if args.json.on { job.json(own, &text) } else { Value::Null },
            remarks: job.remarks(own, &own.source.name),
            summary: job.summary(own),
            text,
        }
    };
    let is_ranked = args.findings.path.is_some() || args.html.path.is_some();
    Ok((
        all.iter().zip(&args.code.0).map(done).collect(),
        is_ranked.then(|| job.findings(&all, weights)),
    ))
}

impl<'a> Job<'a> {
    pub fn new(
        args: &'a Args,
        table: Option<&'a Table>,
        machine: &'a Machine,
    ) -> Result<Self, Error> {
        let book = rulebook(machine, table, args.cost.metric)?;
        Ok(Job {
            args,
            machine,
            optimizer: AssemblyOptimizer::new(book, !args.no_search, args.plain_memory),
        })
    }

    pub fn row(&self, row: Row<'_>) -> Result<Outcome, Error> {
        let (machine, source) = (self.machine, row.source("before"));
        let live = Live::parse(machine, &row.source("live_out"))?;
        let assembly = Assembly::read_straight(machine, &source, &live)?;
        let done = &self.optimizer.optimize(vec![(&source, assembly)])?[0];
        self.remarks(done, &row.place()).into_iter().for_each(tell);
        let is_plain = done.gains().next().is_none() && !source.text.contains(['\n', '\r']);
        let [before, after] = done.costs(machine, self.args.cost.metric);
        let cells = json!({
            "after": if is_plain { source.text.clone() } else { machine.print_all(&done.code()) },
            "cost_before": before,
            "cost_after": after,
            "rules": self.fired(done).join(" "),
            "refuted": refuted(done),
        });
        Ok((Status::Success, cells))
    }

    fn fired(&self, done: &Optimized<'_>) -> Vec<String> {
        done.gains().flat_map(|gain| self.optimizer.fired(gain)).collect()
    }

    fn json(&self, done: &Optimized<'_>, text: &str) -> Value {
        let [before, after] = done.costs(self.machine, self.args.cost.metric);
        let is_straight = self.machine.parse(done.source).is_ok();
        json!({
            "name": done.source.name,
            "after": if is_straight { self.machine.print_all(&done.code()) } else { text.into() },
            "cost_before": before,
            "cost_after": after,
            "changes": done.gains().count(),
            "rules": self.fired(done),
            "refuted": refuted(done),
            "barriers": done.assembly.program.unread,
            "frozen": frozen(done),
        })
    }

    fn summary(&self, done: &Optimized<'_>) -> String {
        let metric = self.args.cost.metric;
        let [before, after] = done.costs(self.machine, metric);
        let mut text = format!("{}: {metric} {before} -> {after}", done.source.name);
        let mut unread: Vec<_> = done.assembly.program.unread.iter().collect();
        unread.sort_by_key(|&(_, &count)| Reverse(count));
        if !unread.is_empty() {
            let mut names: Vec<String> = unread
                .iter()
                .take(MAX_NAMED)
                .map(|(name, count)| format!("{count} {name}"))
                .collect();
            names.extend((unread.len() > MAX_NAMED).then(|| "…".into()));
            let count: usize = unread.iter().map(|(_, count)| **count).sum();
            text += &format!(
                "; {count} not reasoned about, and kept as barriers ({})",
                names.join(", ")
            );
        }
        if let frozen @ [_, ..] = &frozen(done)[..] {
            text +=
                &format!("; left alone, as it may depend on its own layout: {}", frozen.join(", "));
        }
        text
    }

    /// With `--explain` each change, and always what was left out.
    fn remarks(&self, done: &Optimized<'_>, name: &str) -> Vec<String> {
        let mut remarks = Vec::new();
        let describe = |reasons| describe(reasons, |own| self.optimizer.book().row(own));
        let print =
            |code: &[Instruction]| Vec::from_iter(code.iter().map(|own| self.machine.print(own)));
        let mut add = |origin: u64, why: &str, removed, added| {
            let place = match done.assembly.is_fragment() {
                true => format!("{name}: at instruction {}", origin + 1),
                false => format!("{name}: at line {}", done.assembly.line(origin)),
            };
            remarks.push(explain(place, why, &print(removed), &print(added)));
        };
        for gain in done.gains().filter(|_| self.args.explain) {
            let why = match &gain.why {
                Why::Stretch(changes) => {
                    for (origin, own) in changes {
                        add(*origin, &describe(&own.reasons), &own.removed, &own.added);
                    }
                    continue;
                }
                Why::Unused => &describe(&[]),
                Why::Window(reasons) => &describe(reasons),
                Why::RunningSum => "a multiple of the counter becomes a running sum",
                Why::Bypass => "another register has the value",
                Why::Substitution => "a cheaper instruction does as well here",
                Why::Renaming => "the value is cheaper to have in another register",
            };
            add(gain.origin, why, &gain.removed, &gain.added);
        }
        if let count @ 1.. = refuted(done) {
            remarks.push(format!(
                "{name}: {count} changes failed their proof and were left out; `synth verify` checks the table"
            ));
        }
        if let count @ 1.. = done.logs.iter().map(|log| log.undecided).sum::<usize>() {
            remarks.push(format!("{name}: {count} changes could not be decided and were left out"));
        }
        remarks
    }

    fn findings(&self, all: &[Optimized<'_>], weights: Option<&Weights>) -> Findings {
        if weights.is_some_and(|weights| !all.iter().any(|own| own.ran(weights))) {
            tell("No function of this code ran in the profile, so every finding weighs 0.");
        }
        let mut findings = self.optimizer.findings(all, weights);
        for place in findings.missed.iter_mut().flat_map(|own| &mut own.places) {
            place.check = self.command(place);
        }
        findings
    }

    /// The command that proves a case.
    fn command(&self, place: &Place) -> String {
        let machine = &self.args.machine;
        let settings =
            machine.params.settings.iter().map(|(name, value)| format!("{name}={value}"));
        let mut options = vec![("--isa", machine.isa.clone().unwrap_or_default())];
        options.extend(settings.map(|setting| ("--set", setting)));
        options.extend([
            ("-e", place.before.clone()),
            ("-e", place.after.clone()),
            ("--live-out", place.live_out.clone()),
        ]);
        options.extend((!place.assume.is_empty()).then(|| ("--assume", place.assume.clone())));
        options.iter().fold("synth check".into(), |line, (option, value)| {
            format!("{line} {option} {}", shell_words::quote(value))
        })
    }
}

fn refuted(done: &Optimized<'_>) -> usize {
    done.logs.iter().map(|log| log.refuted).sum()
}

fn frozen<'d>(done: &'d Optimized<'_>) -> Vec<&'d str> {
    let frozen = done
        .functions
        .iter()
        .filter(|own| own.frozen && own.steps().any(|step| step.instruction().is_some()));
    frozen.map(|own| if own.name.is_empty() { "code with no label" } else { &own.name }).collect()
}
