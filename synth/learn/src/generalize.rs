//! Generalization: from a rewrite that works for one tuple of constants, the *witness*, to a rule
//! that is proved for many.
//!
//! Sample tuples are drawn around the witness. `formulas` proposes expressions for the
//! replacement's immediates, and the ones that work on most samples are taken.
//! `condition_inference` then separates those samples from the rest. As in CEGIS, wider tests and
//! the solver each send their counterexamples back as new samples.

mod attempt;
mod condition_inference;
mod decompile;
mod formulas;
mod rewrite;
mod samples;
mod weakest;

use std::collections::BTreeMap;
use std::time::Instant;

use attempt::{Attempt, Guess};
use decompile::Decompiler;
pub(super) use decompile::symbol_names;
use fastrand::Rng;
use formulas::Formulas;
pub use rewrite::{General, general_rules, generalize};
use samples::{Samples, Set};
use synth_check::{Proved, Verdict, prove, within};
use synth_isa::expr::Expr;
use synth_isa::term::simd::{Block, LANES, Lane, Tests};
use synth_isa::{Instruction, Metric, Operand, Port, Rule, RuleText};
use synth_program::{Dataflow, Graph};
use synth_search::alphabet::{Domain, domains};
use tracing::debug;
pub use weakest::{Coverage, coverage};

use super::Learner;
use super::constants::{Tuple, constants, mutate};
use super::discover::Pattern;
use super::pair_evaluator::{PairEvaluator, Test};
use super::record::Inferred;
use super::to_rule::{AllocatedRule, allocate, to_rule};
use crate::config::CONFIG;

/// How little a rule may cover and still be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// The witness alone. A general rule must be common, or cover a relative too.
    Always,
    /// The witness alone, and any general rule is better.
    AlwaysGeneral,
    /// Any general rule, or the witness alone if the rewrite works for no other constants.
    IfGeneral,
    /// A fair share of the constants that programs have.
    IfCommon,
}

#[expect(clippy::large_enum_variant, reason = "it is matched as soon as it is returned")]
pub(super) enum Generalization {
    /// The rule, an instance of it, and samples that it covers.
    Proved(Proved<Rule>, Rule, Vec<Tuple>),
    /// The replacement does not work even for the witness.
    Wrong,
    /// The solver could not decide the rule even for the witness.
    Undecided,
    /// The rule would cover too little.
    Rare,
}

/// Why no rule with a symbol came out.
#[derive(Debug, PartialEq, Eq)]
enum Stuck {
    /// The constants work only as they are, as do two shifts that make an extension.
    Isolated,
    /// Every guess was wrong, undecided or too narrow.
    Failed,
}

/// What generalization needs besides a pattern.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a, L: Lane> {
    dataflow: &'a Dataflow<'a>,
    tests: &'a Tests<L>,
    /// The cost that a rule must lower, if any.
    metric: Option<Metric>,
    has_constants: bool,
}

impl<L: Lane> Learner<'_, L> {
    pub(super) fn setting(&self) -> Setting<'_, L> {
        let (metric, has_constants) = (Some(self.settings.metric), self.settings.constants);
        Setting { dataflow: self.dataflow, tests: &self.tests, metric, has_constants }
    }
}

/// Generalizes the rewrites of one pattern.
pub(super) struct Generalizer<'a, L: Lane> {
    setting: Setting<'a, L>,
    pattern: &'a Pattern,
    rng: Rng,
    /// The first tests, with this pattern's counterexamples in the last lanes.
    pub block: Block<L>,
    joined: usize,
    /// Rules that the solver gave up on. Other witnesses often lead to them again.
    undecided: Vec<Rule>,
}

impl<'a, L: Lane> Generalizer<'a, L> {
    pub fn new(setting: Setting<'a, L>, pattern: &'a Pattern) -> Self {
        Generalizer {
            setting,
            pattern,
            rng: Rng::with_seed(!pattern.seed),
            block: setting.tests.blocks[0].clone(),
            joined: 0,
            undecided: Vec::new(),
        }
    }

    /// Whether the pattern has proved too hard to go on with any but its seeds.
    pub fn is_spent(&self) -> bool {
        self.undecided.len() > 2 * CONFIG.undecided
    }

    /// `replacement` works for `witness`; each of `relatives` is another tuple with constants
    /// that make it work.
    pub fn generalize(
        &mut self,
        witness: &Tuple,
        need: Need,
        replacement: &Graph,
        relatives: &[(Tuple, Tuple)],
        pair: &mut PairEvaluator<L>,
        inferred: &mut Inferred,
    ) -> Generalization {
        let (setting, pattern) = (self.setting, self.pattern);
        pair.load(setting.dataflow, &pattern.graph, Some(replacement));
        if setting.has_constants
            && !witness.is_empty()
            && (need != Need::Always || relatives.len() > 1)
        {
            let mut attempt = self.attempt(witness, replacement, relatives, pair);
            let stuck = match self.with_symbols(&mut attempt, need, relatives, inferred) {
                Ok(generalization) => return generalization,
                Err(stuck) => stuck,
            };
            debug!(?stuck, ?need, pattern = ?self.show(witness), "a rewrite was not generalized");
            let is_kept = stuck == Stuck::Isolated && pattern.effort.keeps_isolated;
            if need == Need::IfCommon || (need == Need::IfGeneral && !is_kept) {
                return Generalization::Rare;
            }
        }
        let allocated = self.allocate(&pattern.with(witness), replacement, None);
        let allocated = allocated.expect("it made a rule when it was tested");
        match self.prove(&allocated, pattern.effort.concrete_work, inferred) {
            Ok(rule) => Generalization::Proved(rule, allocated.rule, vec![witness.clone()]),
            Err(Some(_)) => Generalization::Wrong,
            Err(None) => {
                inferred.counts.undecided.push(allocated.rule);
                Generalization::Undecided
            }
        }
    }

    /// A rule with symbols for a rewrite that is known to be right, and its instance for `witness`.
    fn given(
        &mut self,
        witness: &Tuple,
        replacement: &Graph,
        relatives: &[(Tuple, Tuple)],
    ) -> Option<(Proved<Rule>, Rule)> {
        let mut pair = PairEvaluator::default();
        pair.load(self.setting.dataflow, &self.pattern.graph, Some(replacement));
        pair.restrict(&self.pattern.context);
        let mut attempt = self.attempt(witness, replacement, relatives, &mut pair);
        match self.with_symbols(
            &mut attempt,
            Need::AlwaysGeneral,
            relatives,
            &mut Inferred::default(),
        ) {
            Ok(Generalization::Proved(rule, example, _)) => Some((rule, example)),
            _ => None,
        }
    }

    fn attempt<'p>(
        &mut self,
        witness: &Tuple,
        replacement: &'p Graph,
        relatives: &[(Tuple, Tuple)],
        pair: &'p mut PairEvaluator<L>,
    ) -> Attempt<'p, L> {
        let tuples = relatives.iter().map(|(tuple, _)| tuple);
        let samples = Samples::around(&mut self.rng, &self.pattern.domains, witness, tuples);
        let (domains, (failures, pinned)) =
            (domains(self.setting.dataflow, replacement).collect(), Default::default());
        Attempt { pair, replacement, domains, samples, failures, pinned }
    }

    fn with_symbols(
        &mut self,
        attempt: &mut Attempt<'_, L>,
        need: Need,
        relatives: &[(Tuple, Tuple)],
        inferred: &mut Inferred,
    ) -> Result<Generalization, Stuck> {
        let (witness, solution) =
            (attempt.samples.tuples[0].clone(), constants(attempt.replacement));
        let mut formulas = Formulas::new(
            self.setting.dataflow.machine,
            &self.pattern.domains,
            &self.pattern.context,
            &attempt.domains,
            attempt.pair,
            &solution,
            &attempt.samples,
        );
        let (mut rounds, effort) = (0, self.pattern.effort);
        let is_short = matches!(need, Need::AlwaysGeneral | Need::IfGeneral);
        while attempt.pinned.len() < witness.len() {
            attempt.pair.feed(&self.block, &self.pattern.namings[0]);
            if !attempt.works(&witness, &solution) {
                return Ok(Generalization::Wrong);
            }
            formulas.evaluate(&attempt.samples);
            let relatives_at: Vec<(usize, &Tuple)> = relatives
                .iter()
                .filter_map(|(tuple, solution)| Some((attempt.samples.position(tuple)?, solution)))
                .collect();
            let (natural, related) =
                (attempt.samples.natural, Set::of(relatives_at.iter().map(|relative| relative.0)));
            let attempt_ties = attempt.samples.with_ties();
            let percent = |covered: Set| 100 * (covered & natural).len() / natural.len().max(1);
            // Real code repeats a constant far more often than chance would.
            let is_tied =
                |covered: Set| attempt_ties.len() > 1 && (attempt_ties & !covered).len() == 0;
            let is_worthy = |covered: Set| match need {
                _ if is_tied(covered) => true,
                Need::AlwaysGeneral | Need::IfGeneral => true,
                Need::Always if (covered & related).len() > 1 => true,
                Need::Always | Need::IfCommon => percent(covered) >= effort.common_percent,
            };
            let guess = attempt
                .guess(&formulas, &solution, &relatives_at, is_worthy)
                .ok_or(Stuck::Failed)?;
            let covered = guess.condition.holds;
            if guess.condition.pins(witness.len()).len() == witness.len() {
                return Err(if rounds == 0 { Stuck::Isolated } else { Stuck::Failed });
            }
            let is_narrow = percent(covered) < effort.short_percent;
            let is_lone = self.pattern.graph.nodes.len() <= 1;
            if need == Need::IfGeneral && is_narrow && !guess.condition.is_plain() && !is_lone {
                return Err(Stuck::Failed);
            }
            let work = if is_short && !is_narrow && self.undecided.is_empty() {
                effort.short_work
            } else {
                effort.general_work
            };
            let mut counterexample = self.test_widely(attempt, &formulas, &guess);
            if counterexample.is_none() {
                let (allocated, names) =
                    self.to_rule(attempt, &formulas, &guess).ok_or(Stuck::Failed)?;
                let symbols = match self.prove(&allocated, work, inferred) {
                    Ok(rule) => {
                        let example =
                            self.instance(attempt, &formulas, &guess).ok_or(Stuck::Failed)?;
                        let covers = covered.members().step_by(covered.len().div_ceil(48));
                        let covers = covers.map(|sample| attempt.samples.tuples[sample].clone());
                        return Ok(Generalization::Proved(rule, example, covers.collect()));
                    }
                    Err(symbols) => symbols,
                };
                let domains = &self.pattern.domains;
                counterexample = symbols.map(|symbols| {
                    let values: Vec<u64> =
                        names.iter().map(|name| symbols.get(name).copied().unwrap_or(0)).collect();
                    guess.condition.complete(domains, &witness, &values)
                });
            }
            rounds += 1;
            inferred.counts.narrowed += u64::from(counterexample.is_none());
            if counterexample.is_none() && (!is_short || self.undecided.len() > CONFIG.undecided) {
                return Err(Stuck::Failed);
            } else if counterexample.is_none() || rounds % CONFIG.rounds == 0 {
                attempt.pin_another(&guess.condition);
            }
            if let Some(tuple) = counterexample {
                let values = formulas.at(&tuple);
                let solution = guess.immediates.iter().map(|formula| formula.at(&values)).collect();
                attempt.failures.push((tuple.clone(), solution));
                attempt.samples.add_around(&mut self.rng, &tuple);
            }
        }
        Err(Stuck::Failed)
    }

    /// A tuple that meets the condition and fails on some other block of tests.
    fn test_widely(
        &mut self,
        attempt: &mut Attempt<'_, L>,
        formulas: &Formulas<L>,
        guess: &Guess,
    ) -> Option<Tuple> {
        let (blocks, naming) = (&self.setting.tests.blocks, &self.pattern.namings[0]);
        let covered: Vec<usize> = guess.condition.holds.members().collect();
        let mut tested = 0;
        for _ in 0..3 * CONFIG.wider_tests {
            let mut tuple =
                attempt.samples.tuples[covered[self.rng.usize(..covered.len())]].clone();
            mutate(&mut self.rng, &self.pattern.domains, &mut tuple);
            guess.condition.enforce(&mut tuple);
            let values = formulas.at(&tuple);
            if !guess.condition.holds_at(&values) {
                continue;
            }
            let solution: Tuple =
                guess.immediates.iter().map(|formula| formula.at(&values)).collect();
            attempt.pair.feed(&blocks[tested % blocks.len()], naming);
            if !attempt.works(&tuple, &solution) {
                attempt.pair.disagreement(naming).inspect(|test| self.join(test));
                return Some(tuple);
            }
            tested += 1;
            if tested == CONFIG.wider_tests {
                break;
            }
        }
        None
    }

    /// The rule, and the names of its free symbols.
    fn to_rule(
        &self,
        attempt: &Attempt<'_, L>,
        formulas: &Formulas<L>,
        guess: &Guess,
    ) -> Option<(AllocatedRule, Vec<String>)> {
        let decompiler = Decompiler::new(
            self.setting.dataflow.machine,
            formulas,
            self.pattern,
            &guess.condition,
        );
        let immediates =
            (0..self.pattern.domains.len()).map(|symbol| decompiler.symbol(symbol)).collect();
        let pattern = Graph { immediates, ..self.pattern.graph.clone() };
        let immediate = |(&formula, &domain)| decompiler.operand(formula, domain);
        let immediates: smallvec::SmallVec<Operand, 4> =
            guess.immediates.iter().zip(&attempt.domains).map(immediate).collect();
        let replacement = Graph { immediates, ..attempt.replacement.clone() };
        Some((
            self.allocate(&pattern, &replacement, decompiler.condition())?,
            decompiler.free_names(),
        ))
    }

    fn allocate(
        &self,
        pattern: &Graph,
        replacement: &Graph,
        condition: Option<Expr>,
    ) -> Option<AllocatedRule> {
        let Setting { dataflow, metric, .. } = self.setting;
        let mut allocated = match metric {
            Some(metric) => to_rule(dataflow, metric, pattern, replacement)?,
            None => allocate(dataflow, pattern, replacement, false)?,
        };
        allocated.rule.unused = allocated.unused(dataflow.machine, &self.pattern.context.demanded);
        allocated.rule.condition = condition;
        Some(allocated)
    }

    /// The guess at the first sample that it covers. The constants that the witness came with
    /// will not do: they have only passed tests.
    fn instance(
        &self,
        attempt: &Attempt<'_, L>,
        formulas: &Formulas<L>,
        guess: &Guess,
    ) -> Option<Rule> {
        let tuple = &attempt.samples.tuples[guess.condition.holds.members().next()?];
        let values = formulas.at(tuple);
        let immediates =
            guess.immediates.iter().map(|formula| Operand::Constant(formula.at(&values))).collect();
        let replacement = Graph { immediates, ..attempt.replacement.clone() };
        let dataflow = self.setting.dataflow;
        let mut rule = self.allocate(&self.pattern.with(tuple), &replacement, None)?.rule;
        // A formula gives a whole word, of which its operand may hold or read only a part.
        for Instruction { opcode, operands } in &mut rule.replacement {
            for &(port, slot) in &dataflow.signature(*opcode).args {
                if let (Port::Operand(at), Some(domain)) = (port, Domain::of(slot))
                    && let Operand::Constant(word) = &mut operands[usize::from(at)]
                {
                    *word = domain.admit(*word)?;
                }
            }
        }
        Some(rule)
    }

    /// Fails with the values of the symbols in a counterexample, or with `None` if undecided.
    fn prove(
        &mut self,
        allocated: &AllocatedRule,
        work: u64,
        inferred: &mut Inferred,
    ) -> Result<Proved<Rule>, Option<BTreeMap<String, u64>>> {
        if self.undecided.contains(&allocated.rule) {
            return Err(None);
        }
        let (machine, started) = (self.setting.dataflow.machine, Instant::now());
        let verdict = prove(machine, allocated.rule.clone(), &within(work));
        inferred.counts.proving += started.elapsed();
        match verdict {
            Ok(Ok(rule)) => {
                inferred.counts.proved += 1;
                Ok(rule)
            }
            Ok(Err(Verdict::Different(inputs))) => {
                debug!(rule = %RuleText::new(machine, &allocated.rule), "a candidate is refuted");
                inferred.counts.refuted += 1;
                let (test, symbols) = allocated.read(machine, &self.pattern.namings[0], &inputs);
                self.join(&test);
                inferred.counterexamples.push(test);
                Err(Some(symbols))
            }
            Ok(Err(Verdict::Equivalent | Verdict::Refines | Verdict::Unknown(_))) | Err(_) => {
                debug!(rule = %RuleText::new(machine, &allocated.rule), work, "a candidate is undecided");
                self.undecided.push(allocated.rule.clone());
                Err(None)
            }
        }
    }

    /// The pattern's code with these constants, for the log.
    fn show(&self, tuple: &[u64]) -> Option<String> {
        let dataflow = self.setting.dataflow;
        Some(dataflow.machine.print_all(&dataflow.window_code(&self.pattern.with(tuple))?.code))
    }

    fn join(&mut self, test: &Test) {
        self.block.put(LANES - 1 - 2 * (self.joined % 12), test);
        self.joined += 1;
    }
}
