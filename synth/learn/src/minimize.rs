//! Drops each rule whose every known instance the other rules improve as much.

use rayon::prelude::*;
use synth_isa::Operand;
use synth_isa::term::simd::Lane;
use synth_program::Graph;
use synth_search::rewrite::{Reason, RuleId};

use super::constants::Tuple;
use super::discover::counts_for;
use super::record::Found;
use super::shapes::Outline;
use super::{Learner, Rules, Stage};

type Instance = (Outline, Tuple);

impl<L: Lane> Learner<'_, L> {
    /// The rules that are left, each with its example, in the order of their patterns.
    pub(super) fn minimize(&mut self) -> Rules {
        self.progress.begin(Stage::Minimize, None, self.found.len());
        let instances = |found: &Found| {
            found.covers.iter().map(|tuple| (found.outline.clone(), tuple.clone())).collect()
        };
        let mut duties: Vec<Vec<Instance>> = self.found.iter().map(instances).collect();
        let is_suspect = |&rule: &RuleId| {
            self.progress.advance(1);
            !duties[rule].is_empty()
                && duties[rule].iter().all(|instance| self.stand_ins(rule, instance).is_some())
        };
        let mut suspects: Vec<RuleId> =
            (0..self.found.len()).into_par_iter().filter(is_suspect).collect();
        // Two rules can each make the other needless, so they go one at a time, the narrowest
        // first, and those that stand in for a rule take over its instances.
        suspects.sort_by_key(|&rule| duties[rule].len());
        let mut kept = vec![true; self.found.len()];
        for rule in suspects {
            let stand_ins: Option<Vec<_>> =
                duties[rule].iter().map(|instance| self.stand_ins(rule, instance)).collect();
            let Some(stand_ins) = stand_ins else { continue };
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
        found.into_iter().map(|found| (found.rule, found.example)).collect()
    }

    /// The rules that improve an instance as much without `rule` as all do, if there are such.
    /// That must also be so where the pattern's inner results have other users.
    fn stand_ins(&self, rule: RuleId, (form, tuple): &Instance) -> Option<Vec<RuleId>> {
        let immediates = tuple.iter().copied().map(Operand::Constant).collect();
        let mut graph = Graph { immediates, ..self.shapes.grammar.graph(form) };
        let cost = |graph: &Graph| self.settings.metric.rank(graph.cost(self.dataflow));
        let (mut used, mut is_served) = (Vec::new(), true);
        self.shapes.grammar.for_each_live(&mut graph, |live, graph| {
            if is_served && live & form.live == form.live {
                let mut rest = graph.clone();
                while let Some((next, path)) = self.rewriter.gain(&rest, |_, reason| {
                    reason != Reason::Rule(rule) && (rest != *graph || counts_for(graph, reason))
                }) {
                    used.extend(path.into_iter().filter_map(Reason::rule));
                    rest = next;
                }
                let without = cost(&rest);
                let with = cost(&self.rewriter.improve(graph.clone(), |_| true));
                is_served = without <= with && (live != form.live || without < cost(graph));
            }
        });
        used.sort_unstable();
        used.dedup();
        is_served.then_some(used)
    }
}
