//! Rule inference: covers the hits of one pattern with as few proved rules as it can.
//!
//! It is a greedy set cover. The replacement that most hits share is generalized from one of them,
//! the hits that the new rule improves are dropped, and so on until none is left.

use std::time::Instant;

use rustc_hash::FxHashMap;
use synth_isa::term::mask;
use synth_isa::term::simd::{Block, Lane};
use synth_isa::{Holds, Operand, OperandType, Rule, RuleText};
use synth_program::{Class, Graph, Value};
use synth_search::alphabet::Domain;
use synth_search::rewrite::Rewriter;

use super::Learner;
use super::constants::{Tuple, constants};
use super::discover::{Hit, Match, Pattern, is_achieved, relaxed};
use super::generalize::{Generalization, Generalizer, Need};
use super::pair_evaluator::PairEvaluator;
use super::record::{Found, Inferred};
use super::shapes::Form;
use super::summary::Counts;
use crate::config::CONFIG;

/// What hits must share for one rule to cover them: the replacement, but for its constants.
type Family = (Option<Form>, u32);

fn families(hit: &Hit) -> impl Iterator<Item = (Family, Match)> {
    let cheapest = hit.matches.iter().take_while(|found| found.rank == hit.matches[0].rank);
    cheapest.map(|&found| ((found.entry.map(|entry| entry.form()), found.naming), found))
}

impl<L: Lane> Learner<'_, L> {
    pub(super) fn infer_rules(
        &self,
        form: Form,
        pair: &mut PairEvaluator<L>,
        inferred: &mut Inferred,
    ) {
        let started = Instant::now();
        let pattern = self.pattern(form);
        let mut hits = self.hits(&pattern, pair, &mut inferred.counts);
        inferred.counts.testing += started.elapsed();
        if hits.is_empty() {
            return;
        }
        let (started, proving) = (Instant::now(), inferred.counts.proving);
        let mut new_rules = Rewriter::new(self.dataflow, self.settings.metric);
        let mut generalizer = Generalizer::new(self.setting(), &pattern);
        let mut attempts = 0;
        while let Some((family, witness)) = self.choose(&pattern, &hits) {
            let member = |hit: &Hit| Some(families(hit).find(|&(other, _)| other == family)?.1);
            let tuple = hits[witness].tuple.clone();
            let found = member(&hits[witness]).expect("it was chosen for that");
            let Some(replacement) =
                self.tested_replacement(&pattern, &tuple, found, &generalizer.block, pair)
            else {
                discard(&mut hits, witness, found, &mut inferred.counts);
                continue;
            };
            let relative = |hit: &Hit| {
                let graph = member(hit)?.entry.map(|entry| self.bank.graph(&self.shapes, entry));
                Some((hit.tuple.clone(), graph.as_ref().map_or_else(Tuple::new, constants)))
            };
            let members: Vec<&Hit> = hits.iter().filter(|hit| member(hit).is_some()).collect();
            let spread = members.iter().step_by(members.len().div_ceil(CONFIG.relatives));
            let relatives: Vec<(Tuple, Tuple)> = spread.filter_map(|hit| relative(hit)).collect();
            let need = self.need(&pattern, &hits[witness], family);
            attempts += 1;
            match generalizer.generalize(&tuple, need, &replacement, &relatives, pair, inferred) {
                Generalization::Proved(rule, ..) if self.numbers_a_variable(&rule) => {
                    drop(hits.remove(witness))
                }
                Generalization::Proved(rule, example, mut covers) => {
                    new_rules.add(&rule);
                    hits.remove(witness);
                    let before = hits.len();
                    let is_covered = |hit: &mut Hit| {
                        let best = Some(hit.matches[0].rank);
                        is_achieved(self, &new_rules, &pattern.with(&hit.tuple), best)
                    };
                    covers.extend(hits.extract_if(.., is_covered).map(|hit| hit.tuple));
                    inferred.counts.known += (before - hits.len()) as u64;

                    let outline = self.shapes.outline(form);
                    inferred.rules.push(Found { rule, example, outline, covers });
                }
                Generalization::Wrong => discard(&mut hits, witness, found, &mut inferred.counts),
                Generalization::Undecided => drop(hits.remove(witness)),
                Generalization::Rare => {
                    let rule = self.concrete_rule(&pattern.with(&tuple), &replacement);
                    inferred
                        .narrow
                        .extend(rule.map(|it| RuleText::new(self.dataflow.machine, &it.rule)));
                    let before = hits.len();
                    match need {
                        Need::IfCommon => hits.retain(|hit| {
                            member(hit).is_none()
                                || self.need(&pattern, hit, family) != Need::IfCommon
                        }),
                        _ => drop(hits.remove(witness)),
                    }
                    inferred.counts.rare += (before - hits.len()) as u64;
                }
            }
            if attempts >= CONFIG.attempts || generalizer.is_spent() {
                let dropped = hits.extract_if(.., |hit| !hit.is_seed).count() as u64;
                tracing::debug!(attempts, dropped, "a pattern is too hard for any but its seeds");
                inferred.counts.rare += dropped;
            }
        }
        inferred.counts.rare += hits.len() as u64;
        inferred.counts.generalizing +=
            started.elapsed().saturating_sub(inferred.counts.proving - proving);
    }

    /// The match as a replacement, if it passes all tests and makes a rule that saves something.
    fn tested_replacement(
        &self,
        pattern: &Pattern,
        tuple: &[u64],
        found: Match,
        first_block: &Block<L>,
        pair: &mut PairEvaluator<L>,
    ) -> Option<Graph> {
        let replacement = self.replacement(pattern, tuple, found, pair)?;
        let mut passes = |graph: &Graph| {
            pair.load(self.dataflow, graph, Some(&replacement));
            std::iter::once(first_block).chain(&self.tests.blocks[1..]).all(|block| {
                pair.feed(block, &pattern.namings[0]);
                pair.run(tuple, &constants(&replacement));
                pair.agree()
            })
        };
        let is_sound = passes(&pattern.graph) && !self.spreads_undef(&pattern.graph, &replacement);
        // A rule for the pattern with fewer flags applies to this one too.
        if !is_sound || relaxed(self.dataflow, &pattern.graph).any(|graph| passes(&graph)) {
            return None;
        }
        self.concrete_rule(&pattern.with(tuple), &replacement).map(|_| replacement)
    }

    /// Programs name their variables, so such a rule would never apply.
    fn numbers_a_variable(&self, rule: &Rule) -> bool {
        rule.pattern.iter().any(|inst| {
            let mut operands = inst.operands.iter().zip(self.dataflow.machine[inst.opcode].operands());
            operands.any(|pair| matches!(pair, (Operand::Constant(_), OperandType::Immediate(kind)) if kind.variable))
        })
    }

    /// Whether the replacement makes more uses of an input that may be undef. No test shows that,
    /// and hardly any such rule holds.
    fn spreads_undef(&self, pattern: &Graph, replacement: &Graph) -> bool {
        fn uses(graph: &Graph, of: Value, by: &[Value]) -> usize {
            let through = |&value: &Value| match value {
                Value::Result(node, _) => uses(graph, of, &graph.nodes[usize::from(node)].args),
                _ => usize::from(value == of),
            };
            by.iter().map(through).sum()
        }
        let machine = self.dataflow.machine;
        pattern.inputs.iter().zip(0..).any(|(class, input)| {
            let count = |graph: &Graph| uses(graph, Value::Input(input), &graph.outputs);
            matches!(*class, Class::Register(file) if machine[machine[file].registers[0]].holds == Holds::Anything)
                && count(replacement) > count(pattern)
        })
    }

    fn need(&self, pattern: &Pattern, hit: &Hit, (form, _): Family) -> Need {
        let (mut length, shorter) =
            (pattern.graph.nodes.len(), form.map_or(0, |form| self.shapes.length(form.shape)));
        // A constant and its user are one instruction on any other machine.
        length -= usize::from(
            length == 2 && self.dataflow.pushes_constant(pattern.graph.nodes[0].opcode),
        );
        let is_unit = |(&word, domain): (&u64, &Domain)| {
            domain.kind.variable || word <= 1 || word == mask(domain.width())
        };
        let is_basic = self.shapes.grammar.results(&pattern.graph) <= 1
            && hit.tuple.iter().zip(&pattern.domains).all(is_unit);
        let is_complete = match self.dataflow.machine.values() {
            // Poison makes endless narrow rules, about code that is hardly ever defined.
            Some(_) if length > 1 => {
                hit.tuple.is_empty()
                    || (is_basic && relaxed(self.dataflow, &pattern.graph).next().is_none())
            }
            _ => {
                length <= 2
                    || hit.tuple.is_empty()
                    || is_basic && !self.generality.is_rare_with(&pattern.graph, &hit.tuple)
            }
        } || self.settings.complete;
        match (hit.is_seed && is_complete, length == 1 || (length == 2 && shorter < 2)) {
            (true, true) => Need::AlwaysGeneral,
            (true, false) => Need::Always,
            (false, true) => Need::IfGeneral,
            (false, false) => Need::IfCommon,
        }
    }

    /// The family with the most hits that may be worth a rule, and its least special hit.
    fn choose(&self, pattern: &Pattern, hits: &[Hit]) -> Option<(Family, usize)> {
        let mut tally = FxHashMap::<Family, (usize, bool)>::default();
        for hit in hits {
            for (family, _) in families(hit) {
                let (count, needed) = tally.entry(family).or_default();
                *count += 1;
                *needed |= *count >= CONFIG.common_hits
                    || hit.is_probe
                    || self.need(pattern, hit, family) != Need::IfCommon;
            }
        }
        tally.retain(|_, (_, needed)| *needed);
        // Among near equals, the one whose instructions the description lists first.
        let most = tally.values().map(|&(count, _)| count).max()?;
        let family = *tally.iter().filter(|(_, (count, _))| count * 10 >= most * 9).min()?.0;
        let members = hits
            .iter()
            .enumerate()
            .filter(|(_, hit)| families(hit).any(|(other, _)| other == family));
        Some((family, members.max_by_key(|(_, hit)| plainness(&hit.tuple))?.0))
    }
}

/// Constants that are neither special nor alike tell the most about a rule, and read well.
fn plainness(tuple: &[u64]) -> (usize, std::cmp::Reverse<u64>) {
    let magnitude = |word: u64| {
        u64::from((word as i32).unsigned_abs().min((word as i16).unsigned_abs().into()).max(1))
            | word >> 32
    };
    let is_plain = |(position, &word): (usize, &u64)| {
        (2..31).contains(&magnitude(word)) && !tuple[..position].contains(&word)
    };
    let plain = tuple.iter().enumerate().filter(|&entry| is_plain(entry)).count();
    (plain, std::cmp::Reverse(tuple.iter().map(|&word| word.abs_diff(6).min(1 << 40)).sum()))
}

/// Takes a match that has failed from its hit, and the hit too if that was its last.
fn discard(hits: &mut Vec<Hit>, position: usize, failed: Match, counts: &mut Counts) {
    hits[position].matches.retain(|&found| found != failed);
    if hits[position].matches.is_empty() {
        hits.remove(position);
        counts.tested_out += 1;
    }
}
