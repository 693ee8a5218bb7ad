//! `synth optimize` on assembly, and what it says of its work.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, bail};
use rayon::prelude::*;
use serde_json::{Value, json};
use synth_corpus::Assembly;
use synth_corpus::harvest::Weights;
use synth_isa::description::Description;
use synth_isa::{Claim, Error, Instruction, Live, Machine, Source};
use synth_optimize::assembly::{self, AssemblyOptimizer, Optimized};
use synth_optimize::{Gain, Pass};
use synth_program::{Function, Surroundings};
use synth_reports::{Findings, Place, Row, Table};

use super::{Args, Done, describe, explain, left_out};
use crate::cli::batch::RowResult;
use crate::cli::options::Code;
use crate::cli::table::rulebook;
use crate::cli::{Status, tell};

/// How many mnemonics or functions the summary names in one list.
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
    (isa, description, machine): (&str, &Description, &Machine),
    sources: &[Source],
    weights: Option<&Weights>,
) -> Result<(Vec<Done>, Option<Findings>)> {
    let uncompressed = without_short_forms(args, description, machine, sources)?;
    let machine = uncompressed.as_ref().unwrap_or(machine);
    let live_out = Live::parse(machine, &args.live.source())?;
    let surroundings = Surroundings { live_out, trusts_convention: args.trust_convention };
    let is_inline = |code: &Code| matches!(code, Code::Inline(_));
    let read = |(source, code)| {
        let straight = is_inline(code)
            .then(|| Assembly::read_straight(machine, source, &surroundings.live_out).ok());
        let whole = || assembly::read(machine, source, &surroundings, args.cost.metric);
        Ok((source, straight.flatten().map_or_else(whole, Ok)?))
    };
    let (job, files) = rayon::join(
        || Job::new(args, table, machine),
        || sources.par_iter().zip(&args.code.0).map(read).collect::<Vec<_>>(),
    );
    let (files, job) = (Error::all(files)?, job?);
    let all = job.optimizer.optimize(files)?;
    let done = |(file, code): (&Optimized<'_>, &Code)| {
        let (mut text, summary) = rayon::join(|| file.text(machine), || job.summary(file));
        text.extend((is_inline(code) && !text.is_empty() && !text.ends_with('\n')).then_some('\n'));
        Done {
            json: if args.json.on { job.json(file, &text) } else { Value::Null },
            remarks: job.remarks(file, &file.source.name),
            summary,
            text,
        }
    };
    let is_ranked = args.findings.path.is_some() || args.html.path.is_some();
    Ok((
        all.iter().zip(&args.code.0).map(done).collect(),
        is_ranked.then(|| job.findings(&all, weights, isa)),
    ))
}

/// The machine without the C extension, if the files state that they are built without it.
/// Instructions keep their text, so nothing would make the assembler shorten them.
fn without_short_forms(
    args: &Args,
    description: &Description,
    machine: &Machine,
    sources: &[Source],
) -> Result<Option<Machine>> {
    if args.machine.isa.is_none() || !machine.has_short_forms() {
        return Ok(None);
    }
    let lacks_c = |source: &&Source| {
        Assembly::stated_architecture(&source.text).is_some_and(|stated| !stated.has("c"))
    };
    let (lacking, others): (Vec<&Source>, Vec<&Source>) = sources.iter().partition(lacks_c);
    match (&lacking[..], &others[..]) {
        ([], _) => Ok(None),
        ([first, ..], []) => {
            tell(format_args!(
                "{} is built without the C extension, so short forms are not counted.",
                first.name
            ));
            Ok(Some(
                description
                    .build(&[&args.machine.params.settings[..], &[("C".into(), 0)]].concat())?,
            ))
        }
        ([first, ..], [other, ..]) => {
            bail!(
                "{} is built without the C extension, and {} may have it: optimize them apart",
                first.name,
                other.name
            )
        }
    }
}

impl<'a> Job<'a> {
    pub fn new(
        args: &'a Args,
        table: Option<&'a Table>,
        machine: &'a Machine,
    ) -> Result<Self, Error> {
        let book = rulebook(machine, table, args.cost.metric)?;
        Ok(Job { args, machine, optimizer: AssemblyOptimizer::new(book, args.options()) })
    }

    pub fn row(&self, row: Row<'_>) -> Result<RowResult, Error> {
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
        let mut passes = BTreeMap::<&str, usize>::new();
        done.gains().for_each(|gain| *passes.entry(gain.pass.name()).or_default() += 1);
        let left_alone = |&(function, line, reason): &(&str, usize, &str)| json!({"function": function, "line": line, "reason": reason});
        let frozen = frozen(done);
        json!({
            "name": done.source.name,
            "after": if is_straight { self.machine.print_all(&done.code()) } else { text.into() },
            "cost_before": before,
            "cost_after": after,
            "changes": done.gains().count(),
            "rules": self.fired(done),
            "refuted": refuted(done),
            "barriers": done.assembly.program.unread,
            "frozen": frozen.iter().map(|function| function.0).collect::<Value>(),
            "left_alone": frozen.iter().map(left_alone).collect::<Value>(),
            "extensions_added": done.assembly.added_extensions(self.machine, &done.functions),
            "passes": passes,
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
        if let added @ [_, ..] = &done.assembly.added_extensions(self.machine, &done.functions)[..]
        {
            text += &format!("; now needs {}, which its `.attribute arch` says", added.join(", "));
        }
        for group in frozen(done).chunk_by(|a, b| (a.1, a.2) == (b.1, b.2)) {
            let ((_, line, reason), name) = (group[0], &done.source.name);
            let mut functions: Vec<&str> =
                group.iter().take(MAX_NAMED).map(|function| function.0).collect();
            let more = format!("{} more", group.len().saturating_sub(MAX_NAMED));
            functions.extend((group.len() > MAX_NAMED).then_some(&*more));
            text += &format!(
                "\n{name}:{line}: left alone because of {reason}: {}",
                functions.join(", ")
            );
        }
        text
    }

    /// With `--explain` each change, and always what was left out.
    fn remarks(&self, done: &Optimized<'_>, name: &str) -> Vec<String> {
        let print =
            |code: &[Instruction]| Vec::from_iter(code.iter().map(|inst| self.machine.print(inst)));
        let remark = |gain: &Gain| {
            let place = match done.assembly.is_fragment() {
                true => format!("{name}: at instruction {}", gain.origin + 1),
                false => format!("{name}: at line {}", done.assembly.line(gain.origin)),
            };
            let why = match gain.pass {
                Pass::DeadCode | Pass::Peephole | Pass::Windows => {
                    &describe(&gain.reasons, |reason| self.optimizer.book().row(reason))
                }
                Pass::StrengthReduction => "a multiple of the counter becomes a running sum",
                Pass::CopyPropagation => "another register has the value",
                Pass::Substitution => "a cheaper instruction does as well here",
                Pass::Renaming => "the value is cheaper to have in another register",
            };
            explain(place, why, &print(&gain.removed), &print(&gain.added))
        };
        let undecided = done.logs.iter().map(|log| log.undecided).sum();
        done.gains()
            .filter(|_| self.args.explain)
            .map(remark)
            .chain(left_out(name, refuted(done), undecided))
            .collect()
    }

    fn findings(&self, all: &[Optimized<'_>], weights: Option<&Weights>, isa: &str) -> Findings {
        if weights.is_some_and(|weights| !all.iter().any(|file| file.ran(weights))) {
            tell("No function of this code ran in the profile, so every finding weighs 0.");
        }
        let names =
            |claims: &[Claim]| synth::harvest::rule_names(self.optimizer.book().dataflow(), claims);
        let mut findings = self.optimizer.findings(all, &names, weights);
        for place in findings.missed.iter_mut().flat_map(|missed| &mut missed.places) {
            place.check = self.command(place, isa);
        }
        findings
    }

    /// The command that proves a case.
    fn command(&self, place: &Place, isa: &str) -> String {
        let machine = &self.args.machine;
        let settings =
            machine.params.settings.iter().map(|(name, value)| format!("{name}={value}"));
        let mut options = vec![("--isa", isa.to_owned())];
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

/// Each function that is left alone, with the line at fault and the reason.
fn frozen<'d>(done: &'d Optimized<'_>) -> Vec<(&'d str, usize, &'static str)> {
    let describe = |function: &'d Function| {
        let frozen = function
            .frozen
            .filter(|_| function.steps().any(|step| step.instruction().is_some()))?;
        let name = match &*function.name {
            "" => "code with no label",
            name if name.contains(' ') => "code under a numeric label",
            name => name,
        };
        Some((name, done.assembly.line(frozen.origin), frozen.reason))
    };
    done.functions.iter().filter_map(describe).collect()
}
