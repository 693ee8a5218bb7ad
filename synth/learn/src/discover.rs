//! Finds *hits*: constants with which a pattern has a cheaper equal that no known rule reaches.

use std::cell::LazyCell;

use fastrand::Rng;
use smallvec::SmallVec;
use synth_isa::Operand;
use synth_isa::term::simd::Lane;
use synth_program::{Dataflow, Graph, Value};
use synth_search::alphabet::Domain;
use synth_search::rewrite::{Reason, Rewriter};

use super::bank::{Entry, Rank};
use super::constants::{Breadth, Tuple, constants, draw_tuple, probes};
use super::effort::Effort;
use super::pair_evaluator::{
    Context, Fingerprint, Naming, PairEvaluator, key, namings, plain_naming,
};
use super::shapes::Form;
use super::summary::Counts;
use super::to_rule::{has_spellings, is_canonical};
use super::{Learner, lenient};
use crate::config::CONFIG;

/// Constants with which a pattern passes the first tests as something cheaper.
#[derive(Clone, Debug)]
pub(super) struct Hit {
    pub tuple: Tuple,
    /// Whether all of the constants are [`Breadth::Seeds`], for which the table is complete.
    pub is_seed: bool,
    /// Whether it is one of the [`probes`], each of which gets a closer look.
    pub is_probe: bool,
    /// The graphs that it passes as, the cheapest first.
    pub matches: Vec<Match>,
}

/// A graph with the pattern's fingerprint, when the pattern's inputs are named so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Match {
    pub rank: Rank,
    /// The replacement; `None` for no code at all.
    pub entry: Option<Entry>,
    pub naming: u32,
}

impl Match {
    fn of(entry: Entry, naming: u32) -> Self {
        Match { rank: entry.rank(), entry: Some(entry), naming }
    }
}

/// A form that rules are sought for.
pub(super) struct Pattern {
    pub graph: Graph,
    pub domains: SmallVec<Domain, 4>,
    pub namings: Vec<Naming>,
    pub effort: Effort,
    /// Seeds whatever is random about it.
    pub seed: u64,
    pub context: Context,
}

impl Pattern {
    pub fn with(&self, tuple: &[u64]) -> Graph {
        let immediates = tuple.iter().copied().map(Operand::Constant).collect();
        Graph { immediates, ..self.graph.clone() }
    }
}

/// `graph` with fewer flags on one of its nodes, in every way.
pub(super) fn relaxed(dataflow: &Dataflow<'_>, graph: &Graph) -> impl Iterator<Item = Graph> {
    (0..graph.nodes.len()).flat_map(move |position| {
        dataflow.machine.relaxations(graph.nodes[position].opcode).map(move |opcode| {
            let mut relaxed = graph.clone();
            relaxed.nodes[position].opcode = opcode;
            relaxed
        })
    })
}

/// A lone copy or repeat gets a rule of its own, so that the table says all that is known.
pub(super) fn counts_for(graph: &Graph, reason: Reason) -> bool {
    match reason {
        Reason::CopyPropagation => graph.nodes.len() > 1,
        Reason::Cse => graph.nodes.len() > 2,
        Reason::Rule(_) | Reason::Search => true,
    }
}

/// Whether `rewriter` does as well as something of rank `best`. A gain that leaves the code no
/// longer is enough: what it gives is a cheaper pattern, which has had its own turn. So
/// has what a canonical rule makes of it.
pub(super) fn is_achieved<L: Lane>(
    learner: &Learner<'_, L>,
    rewriter: &Rewriter<'_>,
    graph: &Graph,
    best: Option<Rank>,
) -> bool {
    if rewriter.respells(graph) {
        return true;
    }
    let gain = rewriter.gain(graph, |next, reason| {
        counts_for(graph, reason) && (best.is_some() || next.nodes.len() <= graph.nodes.len())
    });
    let rank = |graph: Graph| learner.bank.rank(graph.cost(learner.dataflow));
    gain.is_some_and(|(next, _)| {
        next.nodes.len() <= graph.nodes.len()
            || Some(rank(learner.rewriter.improve(next, |_| true))) <= best
    })
}

impl<L: Lane> Learner<'_, L> {
    pub(super) fn pattern(&self, form: Form) -> Pattern {
        let graph = self.shapes.form(form);
        let domains =
            self.shapes.grammar.immediates(&graph).into_iter().map(|(_, domain)| domain).collect();
        let effort = Effort::new(self.shapes.grammar, &graph);
        let namings = namings(self.dataflow, &graph.inputs);
        Pattern {
            graph,
            domains,
            namings,
            effort,
            seed: self.shapes.seed(form),
            context: Context::default(),
        }
    }

    /// The tuples to try `pattern` with, each with whether it is made of seeds. Those come last.
    fn tuples(&self, pattern: &Pattern) -> Vec<(Tuple, bool)> {
        let graph = &pattern.graph;
        let immediates = self.shapes.grammar.immediates(graph);
        let seeds = self.pools.product(&immediates, Breadth::Seeds);
        let mut others: Vec<Tuple> = if graph.nodes.len() <= 2
            && graph.outputs.len() == 1
            && (immediates.len() == 1
                || pattern.domains.iter().all(|domain| domain.counts().is_some()))
        {
            self.pools.product(&immediates, pattern.effort.breadth).tuples().collect()
        } else {
            let mut rng = Rng::with_seed(pattern.seed);
            let count = if self.settings.constants { pattern.effort.draws } else { 0 };
            (0..count)
                .map(|_| draw_tuple(&mut rng, &pattern.domains, CONFIG.related_share, false))
                .collect()
        };
        others.extend(
            probes(&pattern.domains).filter(|_| pattern.effort.probes && self.settings.constants),
        );
        others.retain(|tuple| {
            let mut uses = tuple.iter().zip(&immediates);
            !uses.any(|(&word, &(opcode, _))| self.pools.is_pointless(opcode, word))
                && !tuple.iter().zip(&seeds.0).all(|(word, pool)| pool.contains(word))
        });
        others.sort_unstable();
        others.dedup();
        let others = others.into_iter().map(|tuple| (tuple, false));
        others.chain(seeds.tuples().map(|tuple| (tuple, true))).collect()
    }

    pub(super) fn hits(
        &self,
        pattern: &Pattern,
        pair: &mut PairEvaluator<L>,
        counts: &mut Counts,
    ) -> Vec<Hit> {
        let rank = self.bank.rank(pattern.graph.cost(self.dataflow));
        let limit = rank + Rank::from(has_spellings(self.dataflow, &pattern.graph));
        let is_better = |found: &Match| {
            found.rank < rank
                || found.entry.is_some_and(|entry| {
                    is_canonical(self.dataflow, &pattern.graph, &self.shapes.form(entry.form()))
                })
        };
        pair.load(self.dataflow, &pattern.graph, None);
        let tuples = self.tuples(pattern);
        counts.tested += tuples.len() as u64;
        let has_flags = relaxed(self.dataflow, &pattern.graph).next().is_some();
        // `None` once a known rule is seen to apply.
        let mut found: Vec<Option<Vec<Match>>> = vec![Some(Vec::new()); tuples.len()];
        for (naming, number) in pattern.namings.iter().zip(0..) {
            pair.feed(&self.tests.blocks[0], naming);
            let givens = pair.givens(self.dataflow, &pattern.graph.inputs, u64::MAX);
            for ((tuple, _), slot) in tuples.iter().zip(&mut found) {
                let Some(matches) = slot else { continue };
                pair.run(tuple, &[]);
                let care = pair.care();
                if care.count_ones() < CONFIG.fewest_defined_tests {
                    continue;
                }
                // With flags, only what holds because of them is news.
                let exact = (!has_flags)
                    .then(|| self.look_up(&pair.fingerprints(u64::MAX), &givens, limit, number));
                let lenient = (care != u64::MAX)
                    .then(|| self.look_up_leniently(pattern, pair, limit, number));
                let mut found = exact
                    .into_iter()
                    .flatten()
                    .chain(lenient.into_iter().flatten())
                    .filter(is_better)
                    .peekable();
                let is_first = matches.is_empty();
                if is_first
                    && found.peek().is_some()
                    && is_achieved(self, &self.rewriter, &pattern.with(tuple), None)
                {
                    *slot = None;
                } else {
                    matches.extend(found);
                }
            }
        }
        let probes = LazyCell::new(|| Vec::from_iter(probes(&pattern.domains)));
        let mut hits = Vec::new();
        for ((tuple, is_seed), matches) in tuples.into_iter().zip(found) {
            match matches {
                Some(matches) if matches.is_empty() => counts.tested_out += 1,
                Some(mut matches) => {
                    matches.sort_unstable_by_key(|found| {
                        (found.rank, found.entry.map(Entry::form), *found)
                    });
                    matches.truncate(CONFIG.matches_per_tuple);
                    let best = Some(matches[0].rank);
                    if is_achieved(self, &self.rewriter, &pattern.with(&tuple), best) {
                        counts.known += 1;
                    } else {
                        let is_probe = probes.contains(&tuple);
                        hits.push(Hit { tuple, is_seed, is_probe, matches });
                    }
                }
                None => counts.known += 1,
            }
        }
        hits
    }

    /// An output that equals an input or another output needs no node. Tests alone can be wrong
    /// about that, so the outputs are also looked up as they are.
    #[inline]
    fn look_up(
        &self,
        fingerprints: &[Fingerprint],
        givens: &[(Value, Fingerprint)],
        limit: Rank,
        naming: u32,
    ) -> impl Iterator<Item = Match> + use<'_, L> {
        let is_needed = |&(position, fingerprint): &(usize, &Fingerprint)| {
            !fingerprints[..position].contains(fingerprint)
                && givens.iter().all(|given| given.1 != *fingerprint)
        };
        let needed: SmallVec<Fingerprint, 4> = fingerprints
            .iter()
            .enumerate()
            .filter(is_needed)
            .map(|(_, &fingerprint)| fingerprint)
            .collect();
        let nothing =
            (needed.is_empty() && naming == 0).then_some(Match { rank: 0, entry: None, naming });
        let fewer = (1..fingerprints.len()).contains(&needed.len()).then(|| key(&needed));
        let bank = &self.bank;
        let entries = std::iter::once(key(fingerprints))
            .chain(fewer)
            .flat_map(move |key| bank.cheaper(key, limit));
        nothing.into_iter().chain(entries.map(move |entry| Match::of(entry, naming)))
    }

    /// What agrees with the last run only where that was defined and gave no poison.
    fn look_up_leniently(
        &self,
        pattern: &Pattern,
        pair: &PairEvaluator<L>,
        limit: Rank,
        naming: u32,
    ) -> SmallVec<Match, 4> {
        let care = pair.care();
        let is_given = |care| {
            let givens = pair.givens(self.dataflow, &pattern.graph.inputs, care);
            pair.fingerprints(care)
                .iter()
                .all(|fingerprint| givens.iter().any(|given| given.1 == *fingerprint))
        };
        if is_given(care) {
            let nothing = Match { rank: 0, entry: None, naming };
            return (naming == 0 && !is_given(u64::MAX)).then_some(nothing).into_iter().collect();
        }
        let entries = self.lenient.cheaper(&lenient::results(pair.outputs()), care, limit);
        entries.into_iter().map(|entry| Match::of(entry, naming)).collect()
    }

    /// A match as a graph over the pattern's inputs, with an output for each of the pattern's.
    /// `None` if it reads something that the pattern does not.
    pub(super) fn replacement(
        &self,
        pattern: &Pattern,
        tuple: &[u64],
        found: Match,
        pair: &mut PairEvaluator<L>,
    ) -> Option<Graph> {
        let (inputs, naming) = (&pattern.graph.inputs, &pattern.namings[found.naming as usize]);
        let mut graph =
            found.entry.map_or_else(Graph::default, |entry| self.bank.graph(&self.shapes, entry));
        let input =
            |(&class, &name)| (0..inputs.len()).find(|&n| inputs[n] == class && naming[n] == name);
        let names = plain_naming(self.dataflow, &graph.inputs);
        let renamed: SmallVec<usize, 8> =
            graph.inputs.iter().zip(&names).map(input).collect::<Option<_>>()?;
        graph.redirect(|value| match value {
            Value::Input(n) => Value::Input(renamed[usize::from(n)] as u16),
            other => other,
        });
        graph.inputs = inputs.clone();

        pair.load(self.dataflow, &pattern.graph, Some(&graph));
        pair.feed(&self.tests.blocks[0], naming);
        pair.run(tuple, &constants(&graph));
        let care = pair.care();
        let offer = |(&value, &id): (&Value, _)| {
            Some((value, (graph.class(self.dataflow, value)?, pair.fingerprint(id, care))))
        };
        let mut offered: SmallVec<(Value, Fingerprint), 8> =
            graph.outputs.iter().zip(&pair.second.outputs).filter_map(offer).collect();
        let computed = offered.len();
        offered.extend(pair.givens(self.dataflow, inputs, care));
        let output = |fingerprint: &Fingerprint| {
            let position = offered.iter().position(|offer| offer.1 == *fingerprint)?;
            let value = offered[position].0;
            // Another output with this fingerprint should take another value, if there is one.
            offered[position..computed.max(position + 1)].rotate_left(1);
            Some(value)
        };
        graph.outputs = pair.fingerprints(care).iter().map(output).collect::<Option<_>>()?;
        graph.needed().iter().all(|&needed| needed).then_some(graph)
    }
}
