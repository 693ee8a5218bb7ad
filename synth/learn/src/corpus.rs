//! Learns from the windows of real programs, after Bansal and Aiken: each is superoptimized, and
//! what comes of that is generalized. Short windows go first, so that a long one is searched only
//! if their rules do nothing for it.

use std::collections::BTreeMap;
use std::time::Instant;

use rayon::prelude::*;
use synth_check::within;
use synth_isa::term::simd::Lane;
use synth_isa::{Claim, Error, Metric, Operand};
use synth_program::{Census, Dataflow, Graph, Value};
use synth_reports::Kind;
use synth_search::rewrite::{Reason, Rewriter};
use synth_search::superopt::{Aim, Options, Superoptimizer};

use super::constants::{Tuple, constants, with_unshared_immediates};
use super::discover::{Pattern, counts_for};
use super::effort::Effort;
use super::generalize::{General, Generalization, Generalizer, Need, general_rules};
use super::pair_evaluator::{PairEvaluator, plain_naming};
use super::record::{Found, Inferred, Record};
use super::shapes::{Grammar, Outline};
use super::{Findings, Learned, Learner, Stage};
use crate::config::CONFIG;

impl<L: Lane> Learner<'_, L> {
    /// Learns from the first `most` windows of `census`.
    pub(super) fn study(mut self, census: &Census, most: usize) -> Result<Findings, Error> {
        let opcodes = self.shapes.grammar.opcodes;
        let is_wanted = |graph: &&Graph| {
            graph.nodes.len() <= self.settings.max_length
                && graph.is_expression(self.dataflow)
                && self.settings.max_inputs.is_none_or(|most| graph.inputs.len() <= most)
                && graph.nodes.iter().all(|node| opcodes.contains(&node.opcode))
                && graph.immediates.iter().all(|operand| matches!(operand, Operand::Constant(_)))
        };
        let mut shapes = BTreeMap::<Outline, Vec<Tuple>>::new();
        let windows = census.ranked().into_iter().map(|(graph, _)| graph);
        for graph in
            windows.filter(is_wanted).take(most).map(|window| as_pattern(self.dataflow, window))
        {
            let outline = Outline::of_window(self.dataflow.machine, &graph);
            shapes.entry(outline).or_default().push(constants(&graph));
        }
        let searcher = Superoptimizer::new(self.dataflow, opcodes, self.settings.metric);
        let (shapes, mut whole) = (Vec::from_iter(shapes), Record::default());
        for length in 1..=self.settings.max_length {
            let started = Instant::now();
            let shapes: Vec<_> =
                shapes.iter().filter(|(outline, _)| outline.length == length).collect();
            let steps = shapes.iter().map(|(_, tuples)| tuples.len()).sum();
            self.progress.begin(Stage::Learn, Some(length), steps);
            // What the shorter windows taught is part of the question.
            let memo = self.memo.within(("corpus", whole.key()));
            let study = |(outline, tuples): &(Outline, Vec<Tuple>)| {
                let record = memo.once((outline, tuples), || {
                    self.record(self.study_shape(&searcher, outline, tuples))
                })?;
                self.progress.advance(tuples.len());
                self.announce(&record).map(|()| record)
            };
            for record in
                shapes.into_par_iter().with_max_len(1).map(study).collect::<Result<Vec<_>, _>>()?
            {
                self.absorb(&record)?;
                whole += record;
            }
            self.times.add(Stage::Learn, started);
        }
        Ok(Findings { shorter: whole, longest: Vec::new(), times: self.times })
    }

    /// The windows of one shape, the most frequent first.
    fn study_shape(
        &self,
        searcher: &Superoptimizer<'_>,
        outline: &Outline,
        tuples: &[Tuple],
    ) -> Inferred {
        let (grammar, metric) = (self.shapes.grammar, self.settings.metric);
        let graph = grammar.graph(outline);
        let pattern = Pattern {
            domains: grammar.immediates(&graph).into_iter().map(|(_, domain)| domain).collect(),
            namings: vec![plain_naming(self.dataflow, &graph.inputs)],
            effort: Effort::new(grammar, &graph),
            seed: 0,
            context: Default::default(),
            graph,
        };
        let (mut inferred, mut pair) = (Inferred::default(), PairEvaluator::default());
        let (mut new_rules, mut generalizer) =
            (Rewriter::new(self.dataflow, metric), Generalizer::new(self.setting(), &pattern));
        inferred.counts.graphs += 1;
        for tuple in tuples {
            let (window, started) = (pattern.with(tuple), Instant::now());
            inferred.counts.tested += 1;
            let improves = |rules: &Rewriter<'_>| {
                rules.gain(&window, |_, reason| counts_for(&window, reason)).is_some()
            };
            if improves(&self.rewriter) || improves(&new_rules) {
                inferred.counts.known += 1;
                continue;
            }
            let cheaper = self.superoptimized(searcher, &window);
            inferred.counts.testing += started.elapsed();
            let saves = |graph: &Graph| self.concrete_rule(&window, graph).is_some();
            let Some(replacement) = cheaper.filter(saves) else {
                inferred.counts.tested_out += 1;
                continue;
            };
            let (started, proving) = (Instant::now(), inferred.counts.proving);
            let need = Need::AlwaysGeneral;
            let outcome =
                generalizer.generalize(tuple, need, &replacement, &[], &mut pair, &mut inferred);
            inferred.counts.generalizing +=
                started.elapsed().saturating_sub(inferred.counts.proving - proving);
            if let Generalization::Proved(rule, example, mut covers) = outcome {
                new_rules.add(&rule);
                covers.push(tuple.clone());
                inferred.rules.push(Found { rule, example, outline: outline.clone(), covers });
            }
        }
        inferred
    }

    /// A cheaper graph over the same inputs.
    fn superoptimized(&self, searcher: &Superoptimizer<'_>, window: &Graph) -> Option<Graph> {
        let (machine, spelled) = (self.dataflow.machine, self.dataflow.window_code(window)?);
        let live = spelled.live(machine);
        let (before, after) = (spelled.code.clone(), spelled.code.clone());
        let claim = Claim { before, after, live, assumptions: Vec::new() };
        let budget = within(CONFIG.search_work * window.nodes.len() as u64).budget;
        let options = Options { budget, aim: Aim::Cheaper, ..Options::default() };
        let found = searcher.search(&claim, &options, &|_| {}).ok()?;
        Some(with_unshared_immediates(
            self.dataflow,
            &self.dataflow.replacement(window, &spelled, &found.code)?,
        ))
    }
}

/// Rules for those of `rewrites` that the grammar allows, and that no `known` rule improves.
pub(super) fn in_context(
    grammar: Grammar<'_>,
    metric: Metric,
    known: &[Learned],
    rewrites: &[Claim],
) -> Vec<Learned> {
    let (dataflow, mut rewriter) = (grammar.dataflow, Rewriter::new(grammar.dataflow, metric));
    known.iter().for_each(|learned| rewriter.add(&learned.rule));
    let is_wanted = |claim: &&Claim| {
        claim.before.len() <= grammar.max_length
            && claim
                .before
                .iter()
                .chain(&claim.after)
                .all(|inst| grammar.opcodes.contains(&inst.opcode))
            && {
                let (graph, _) = dataflow.lift(&claim.before, &claim.live);
                graph.is_expression(dataflow)
                    && graph.inputs.len() <= grammar.max_inputs
                    && rewriter.gain(&graph, |_, _| true).is_none()
            }
    };
    let claims: Vec<Claim> = rewrites.par_iter().filter(is_wanted).cloned().collect();
    let learned = |general: General| {
        let occurrences = Some(general.covers.len() as u64);
        Learned {
            occurrences,
            ..Learned::new(dataflow, metric, general.rule, general.example, Kind::Shorter)
        }
    };
    general_rules(dataflow, &claims).into_iter().map(learned).collect()
}

/// Sets how many windows of `census` each rule improves as a whole.
pub(super) fn count(rewriter: &mut Rewriter<'_>, census: &Census, rules: &mut [Learned]) {
    rules.iter().for_each(|learned| rewriter.add(&learned.rule));
    let rule_of = |&(graph, tally): &(&Graph, &synth_program::Tally)| {
        let is_whole = |reason: Reason| {
            reason.rule().is_some_and(|rule| rules[rule].rule.pattern.len() == graph.nodes.len())
        };
        Some((rewriter.step(graph, |_, reason| is_whole(reason))?.1.rule()?, tally.count))
    };
    let matches: Vec<_> = census.ranked().par_iter().filter_map(rule_of).collect();
    rules.iter_mut().for_each(|learned| learned.occurrences = Some(0));
    matches
        .into_iter()
        .for_each(|(rule, count)| *rules[rule].occurrences.get_or_insert(0) += count);
    rules.sort_by_key(|learned| std::cmp::Reverse(learned.occurrences));
}

/// As an enumerated pattern is: its inputs in the order of their first use.
fn as_pattern(dataflow: &Dataflow<'_>, window: &Graph) -> Graph {
    let (mut graph, mut order) = (with_unshared_immediates(dataflow, window), Vec::new());
    graph.redirect(|value| match value {
        Value::Input(input) => {
            order.extend((!order.contains(&input)).then_some(input));
            Value::Input(order.iter().take_while(|&&earlier| earlier != input).count() as u16)
        }
        other => other,
    });
    graph.inputs = order.iter().map(|&input| window.inputs[usize::from(input)]).collect();
    graph
}
