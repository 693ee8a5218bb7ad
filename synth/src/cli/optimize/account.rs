//! Says what `optimize` did: as a summary, change by change, and as findings.

use std::cmp::Reverse;

use serde_json::{Value, json};
use synth::corpus::Function;
use synth::improve::{Case, Gain, Why, findings};
use synth::isa::{Instruction, Machine};
use synth::reports::{Findings, Missed, Place, TableRow};
use synth::rewrite::Reason;

use super::{Done, Tools};
use crate::cli::tell;
use crate::cli::weights::Weights;

/// How many mnemonics the summary names of those that were not reasoned about.
const MAX_NAMED: usize = 4;

pub struct Account<'a> {
    pub tools: &'a Tools<'a>,
    pub done: &'a Done<'a>,
}

impl Account<'_> {
    /// Before and after.
    pub fn costs(&self) -> [u64; 2] {
        let cost = |function: &Function| {
            u64::from(self.tools.args.cost.of(function.cost(self.tools.dataflow.machine)))
        };
        [&self.done.assembly.program.functions, &self.done.functions]
            .map(|all| all.iter().map(cost).sum())
    }

    pub fn refuted(&self) -> usize {
        self.done.logs.iter().map(|log| log.refuted).sum()
    }

    /// The id of each rule that fired, in order.
    pub fn fired(&self) -> Vec<String> {
        self.gains().flat_map(|gain| self.tools.fired(gain)).collect()
    }

    pub fn json(&self, text: &str) -> Value {
        let (Done { source, assembly, .. }, [before, after]) = (self.done, self.costs());
        let machine = self.tools.dataflow.machine;
        let code = if machine.parse(source).is_ok() {
            machine.print_all(&self.done.code())
        } else {
            text.into()
        };
        json!({
            "name": source.name, "after": code, "cost_before": before, "cost_after": after, "changes": self.gains().count(),
            "rules": self.fired(), "refuted": self.refuted(), "barriers": assembly.program.unread, "frozen": self.frozen(),
        })
    }

    pub fn summary(&self) -> String {
        let [before, after] = self.costs();
        let mut text =
            format!("{}: {} {before} -> {after}", self.done.source.name, self.tools.args.cost);
        let mut unread: Vec<_> = self.done.assembly.program.unread.iter().collect();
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
        if let frozen @ [_, ..] = &self.frozen()[..] {
            text +=
                &format!("; left alone, as it may depend on its own layout: {}", frozen.join(", "));
        }
        text
    }

    /// With `--explain` each change, and always what was left out.
    pub fn tell_changes(&self, name: &str) {
        for gain in self.gains().filter(|_| self.tools.args.explain) {
            let assembly = &self.done.assembly;
            let place = |origin: u64| match assembly.is_fragment() {
                true => format!("instruction {}", origin + 1),
                false => format!("line {}", assembly.line(origin)),
            };
            let explain = |origin, why: String, removed: &[Instruction], added: &[Instruction]| {
                let lines = |sign, code: &[_]| {
                    code.iter()
                        .map(|own| format!("\n  {sign} {}", self.tools.dataflow.machine.print(own)))
                        .collect::<String>()
                };
                tell(format_args!(
                    "{name}: at {}: {why}{}{}",
                    place(origin),
                    lines('-', removed),
                    lines('+', added)
                ));
            };
            let why = match &gain.why {
                Why::Stretch(changes) => {
                    changes.iter().for_each(|(origin, own)| {
                        explain(
                            *origin,
                            self.tools.describe(&own.reasons),
                            &own.removed,
                            &own.added,
                        )
                    });
                    continue;
                }
                Why::Unused => self.tools.describe(&[]),
                Why::Window(reasons) => self.tools.describe(reasons),
                Why::RunningSum => "a multiple of the counter becomes a running sum".into(),
                Why::Bypass => "another register has the value".into(),
                Why::Substitution => "a cheaper instruction does as well here".into(),
                Why::Renaming => "the value is cheaper to have in another register".into(),
            };
            explain(gain.origin, why, &gain.removed, &gain.added);
        }
        if let refuted @ 1.. = self.refuted() {
            tell(format_args!(
                "{name}: {refuted} changes failed their proof and were left out; `synth verify` checks the table"
            ));
        }
        if let undecided @ 1.. = self.done.logs.iter().map(|log| log.undecided).sum::<usize>() {
            tell(format_args!(
                "{name}: {undecided} changes could not be decided and were left out"
            ));
        }
    }

    fn gains(&self) -> impl Iterator<Item = &Gain> {
        self.done.logs.iter().flat_map(|log| &log.gains)
    }

    fn frozen(&self) -> Vec<&str> {
        let frozen = self
            .done
            .functions
            .iter()
            .filter(|own| own.frozen && own.steps().any(|step| step.instruction().is_some()));
        frozen
            .map(|own| if own.name.is_empty() { "code with no label" } else { &own.name })
            .collect()
    }
}

impl<'a> Tools<'a> {
    fn rule(&self, reason: Reason) -> Option<TableRow<'a>> {
        Some(self.table?.row(reason.rule()?))
    }

    fn fired(&self, gain: &Gain) -> Vec<String> {
        gain.why
            .reasons()
            .into_iter()
            .filter_map(|reason| Some(self.rule(reason)?.name()))
            .collect()
    }

    fn describe(&self, reasons: &[Reason]) -> String {
        let describe = |&reason: &Reason| match (self.rule(reason), reason) {
            (Some(row), _) => format!("{}, {}", row.name(), row.text()),
            (None, Reason::Copy) => "a needless copy".into(),
            (None, Reason::Repeat) => "a repeated instruction".into(),
            (None, Reason::Search | Reason::Rule(_)) => "found by search".into(),
        };
        let all = reasons.iter().map(describe).reduce(|all, next| format!("{all}, then {next}"));
        all.unwrap_or_else(|| "results that nothing uses".into())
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

pub fn missed(tools: &Tools<'_>, all: &[Done<'_>], weights: Option<&Weights>) -> Findings {
    let (machine, metric) = (tools.dataflow.machine, tools.args.cost);
    let mut places = Vec::new();
    for done in all {
        for (function, log) in done.functions.iter().zip(&done.logs) {
            places.extend(log.gains.iter().map(|gain| (done, &*function.name, gain)));
        }
    }
    let mut functions = all.iter().flat_map(|done| &done.functions);
    if weights.is_some_and(|weights| !functions.any(|own| weights.knows(&own.name))) {
        tell("No function of this code ran in the profile, so every finding weighs 0.");
    }
    let executed = |at: usize| {
        let (done, function, gain) = places[at];
        weights.map(|weights| weights.of(function, done.assembly.source_line(gain.origin)))
    };
    let saving = |at: usize| metric.of(places[at].2.costs[0]) - metric.of(places[at].2.costs[1]);
    let place = |at: usize, case: &Case| {
        let (done, function, gain) = places[at];
        let mut place = Place {
            saving: saving(at),
            executed: executed(at),
            file: done.source.name.clone(),
            line: done.assembly.line(gain.origin),
            function: function.into(),
            source: done
                .assembly
                .source_line(gain.origin)
                .map_or(String::new(), |(file, line)| format!("{file}:{line}")),
            before: machine.print_all(&case.before),
            after: machine.print_all(&case.after),
            assume: assumed(machine, case),
            live_out: case.live.print(machine, machine.registers()),
            table_rules: tools.fired(gain).join(" "),
            check: String::new(),
        };
        place.check = tools.command(&place);
        place
    };
    let gains: Vec<&Gain> = places.iter().map(|place| place.2).collect();
    let ranked = findings(machine, &gains, |at| {
        u64::from(saving(at)).saturating_mul(executed(at).unwrap_or(1))
    });
    let missed = ranked.into_iter().map(|finding| Missed {
        rule: finding.rule,
        total_saving: finding.saving,
        places: finding.places.iter().map(|(at, case)| place(*at, case)).collect(),
    });
    Findings { machine: machine.name().into(), cost: metric.to_string(), missed: missed.collect() }
}

fn assumed(machine: &Machine, case: &Case) -> String {
    case.assumptions.iter().map(|own| own.text(machine)).collect::<Vec<_>>().join(" && ")
}
