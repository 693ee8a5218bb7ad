//! The changes to some files as findings: what was missed, where, and what it was worth.

use std::collections::BTreeSet;

use synth_corpus::harvest::Weights;
use synth_isa::Machine;
use synth_reports::{Findings, Missed, Place};

use super::{AssemblyOptimizer, Optimized};
use crate::findings::{RuleNames, findings};
use crate::log::Gain;
use crate::replacement::Replacement;

impl AssemblyOptimizer<'_> {
    /// Groups the changes, and ranks them by their saving, times how often each ran if that is known.
    /// The `check` of each place is left empty.
    pub fn findings(
        &self,
        all: &[Optimized<'_>],
        names: &RuleNames<'_>,
        weights: Option<&Weights>,
    ) -> Findings {
        let (machine, metric) = (self.book.machine(), self.book.metric());
        let mut places = Vec::new();
        for done in all {
            for (function, log) in done.functions.iter().zip(&done.logs) {
                places.extend(log.gains.iter().map(|gain| (done, &*function.name, gain)));
            }
        }
        let executed = |at: usize| {
            let (done, function, gain) = places[at];
            weights.map(|weights| weights.of(function, done.assembly.source_line(gain.origin)))
        };
        let saving =
            |at: usize| metric.of(places[at].2.costs[0]) - metric.of(places[at].2.costs[1]);
        let place = |at: usize, case: &Replacement| {
            let (done, function, gain) = places[at];
            Place {
                saving: saving(at),
                executed: executed(at),
                file: done.source.name.clone(),
                line: done.assembly.line(gain.origin),
                lines: done.lines(gain).iter().map(usize::to_string).collect::<Vec<_>>().join(" "),
                function: function.into(),
                source: done
                    .assembly
                    .source_line(gain.origin)
                    .map_or(String::new(), |(file, line)| format!("{file}:{line}")),
                before: machine.print_all(&case.before),
                after: machine.print_all(&case.after),
                assume: assumed(machine, case),
                live_out: case.live.print(machine, machine.registers()),
                table_rules: self.fired(gain).join(" "),
                check: String::new(),
            }
        };
        let gains: Vec<&Gain> = places.iter().map(|place| place.2).collect();
        let ranked = findings(machine, &gains, names, |at| {
            u64::from(saving(at)).saturating_mul(executed(at).unwrap_or(1))
        });
        let missed = ranked.into_iter().map(|finding| Missed {
            rule: finding.rule,
            total_saving: finding.saving,
            places: finding.places.iter().map(|(at, case)| place(*at, case)).collect(),
        });
        Findings {
            machine: machine.name().into(),
            cost: metric.to_string(),
            missed: missed.collect(),
        }
    }
}

impl Optimized<'_> {
    /// The lines of the original that a change altered.
    fn lines(&self, gain: &Gain) -> BTreeSet<usize> {
        gain.origins.iter().map(|&origin| self.assembly.line(origin)).collect()
    }

    /// Whether one of its functions ran.
    pub fn ran(&self, weights: &Weights) -> bool {
        self.functions.iter().any(|function| weights.knows(&function.name))
    }
}

fn assumed(machine: &Machine, case: &Replacement) -> String {
    case.assumptions.iter().map(|known| known.text(machine)).collect::<Vec<_>>().join(" && ")
}
