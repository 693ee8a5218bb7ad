//! Drops each rule whose every known instance the other rules improve as much.

use rayon::prelude::*;
use synth_isa::term::simd::Lane;
use synth_isa::{Operand, RuleText};
use synth_program::Graph;
use synth_search::rewrite::{Reason, RuleId, depth};

use super::constants::Tuple;
use super::discover::counts_for;
use super::record::Found;
use super::shapes::Outline;
use super::{Dropped, Learner, Stage, dropped};

type Instance = (Outline, Tuple);

impl<L: Lane> Learner<'_, L> {
    /// The rules that are left, in the order of their patterns, and the others.
    pub(super) fn minimize(&mut self) -> (Vec<Found>, Vec<Dropped>) {
        self.progress.begin(Stage::Minimize, None, self.found.len());
        let instances = |found: &Found| {
            found.covers.iter().map(|tuple| (found.outline.clone(), tuple.clone())).collect()
        };
        let mut duties: Vec<Vec<Instance>> = self.found.iter().map(instances).collect();
        // This merges families of narrow rules into the rule with context that covers them.
        let is_minor = |found: &Found| {
            let is_low = || self.generality.is_low(&found.rule, self.generality.of(&found.rule));
            !self.settings.complete && found.outline.length == 2 && is_low()
        };
        let minor: Vec<bool> = self.found.par_iter().map(is_minor).collect();
        let is_suspect = |&rule: &RuleId| {
            self.progress.advance(1);
            !duties[rule].is_empty()
                && duties[rule]
                    .iter()
                    .all(|instance| self.stand_ins(rule, minor[rule], instance).is_some())
        };
        let mut suspects: Vec<RuleId> =
            (0..self.found.len()).into_par_iter().filter(is_suspect).collect();
        // Two rules can each make the other needless, so they go one at a time, the narrowest
        // first, and those that stand in for a rule take over its instances.
        suspects.sort_by_key(|&rule| duties[rule].len());
        let mut kept = vec![true; self.found.len()];
        let mut needless = Vec::new();
        for rule in suspects {
            let stand_ins: Option<Vec<_>> = duties[rule]
                .iter()
                .map(|instance| self.stand_ins(rule, minor[rule], instance))
                .collect();
            let Some(stand_ins) = stand_ins else { continue };
            let text = |rule: RuleId| RuleText::new(self.dataflow.machine, &self.found[rule].rule);
            let others = stand_ins[0].iter().copied().map(text).collect();
            needless.push(Dropped { rule: text(rule), reason: dropped::Reason::Needless(others) });
            for (instance, others) in std::mem::take(&mut duties[rule]).into_iter().zip(stand_ins) {
                others.into_iter().for_each(|other| duties[other].push(instance.clone()));
            }
            self.rewriter.remove(rule);
            kept[rule] = false;
            self.counts.redundant += 1;
        }
        let found = std::mem::take(&mut self.found).into_iter().zip(kept);
        let mut found: Vec<_> = found.filter_map(|(found, kept)| kept.then_some(found)).collect();
        found.sort_by(|a, b| a.outline.cmp(&b.outline));
        (found, needless)
    }

    /// The rules that improve an instance as much without `rule` as all do, if there are such.
    /// That must also be so where the pattern's inner results have other users, unless it `is_minor`.
    fn stand_ins(
        &self,
        rule: RuleId,
        is_minor: bool,
        (form, tuple): &Instance,
    ) -> Option<Vec<RuleId>> {
        let immediates = tuple.iter().copied().map(Operand::Constant).collect();
        let mut graph = Graph { immediates, ..self.shapes.grammar.graph(form) };
        let cost = |graph: &Graph| self.settings.metric.rank(graph.cost(self.dataflow));
        let (mut used, mut is_served) = (Vec::new(), true);
        self.shapes.grammar.for_each_live(&mut graph, |live, graph| {
            if is_served && live & form.live == form.live && (live == form.live || !is_minor) {
                let mut rest = graph.clone();
                while let Some((next, path)) = self.rewriter.gain(&rest, |_, reason| {
                    reason != Reason::Rule(rule) && (rest != *graph || counts_for(graph, reason))
                }) {
                    used.extend(path.into_iter().filter_map(Reason::rule));
                    rest = next;
                }
                let without = cost(&rest);
                let with = self.rewriter.improve(graph.clone(), |_| true);
                // Where a short rule saves nothing, other rules may count on its step to a shallower graph.
                let is_as_shallow = || {
                    without < cost(graph)
                        || graph.nodes.len() > 2
                        || depth(
                            &self.rewriter.improve(rest, |reason| reason != Reason::Rule(rule)),
                        ) <= depth(&with)
                };
                is_served = without <= cost(&with)
                    && if live == form.live { without < cost(graph) } else { is_as_shallow() };
            }
        });
        used.sort_unstable();
        used.dedup();
        is_served.then_some(used)
    }
}
