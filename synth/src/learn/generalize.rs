//! From a rewrite that works for some constants to a rule that is proved for many.
//!
//! Sample constants are drawn around the witness. `formulas` proposes expressions for the
//! replacement's immediates, and the ones that work on most samples are taken. `condition`
//! then separates those samples from the rest. Wider tests and the solver each send their
//! counterexamples back as new samples.

mod condition;
mod decompile;
mod formulas;
mod samples;

use std::time::Instant;

use fastrand::Rng;
use rustc_hash::FxHashMap;
use synth_corpus::Graph;
use synth_isa::execute::Unknown;
use synth_isa::term::{Inputs, Valuation, VarId};
use synth_isa::{Operand, Rule};

use super::Learner;
use super::bench::{Bench, Test};
use super::constants::{Product, Tuple};
use super::discover::{Pattern, constants};
use super::settle::Harvest;
use super::spell::{Spelled, spell};
use crate::alphabet::Domain;
use crate::check::Verdict;
use crate::prove::{Proved, prove, within};
use crate::simd::{Block, LANES, Lane, Lowered};
use condition::{Atom, Condition};
use decompile::{Decompiler, symbol_names};
use formulas::{Formula, Formulas};
use samples::{Samples, Set};

/// How often a guess is mended before a symbol is given up for a constant.
const ROUNDS: usize = 3;

/// How many choices of expressions are tried on the first samples, and then on all.
const SHORTLIST: usize = 240;
const FINALISTS: usize = 3;
const FIRST_SAMPLES: usize = 40;

/// A rule is common if it covers this share of the constants that programs have.
const COMMON_PERCENT: usize = 14;

/// How many more tuples that meet a condition are tested before the solver is asked.
const WIDER_TESTS: usize = 160;

/// The solver's allowance for a rule with symbols, for the first of a short pattern, and for one
/// without symbols.
const SHORT_WORK: u64 = 300_000;
const GENERAL_WORK: u64 = 8_000;
const CONCRETE_WORK: u64 = 200_000;

/// How little a rule may cover and still be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// The witness alone. A general rule must be common, or cover a relative too.
    Always,
    /// The witness alone, and any general rule is better.
    AlwaysGeneral,
    /// Anything but a general rule that failed, cut down to its witness.
    IfGeneral,
    /// A fair share of the constants that programs have.
    IfCommon,
}

pub(super) enum Outcome {
    /// With samples that it covers.
    Proved(Proved<Rule>, Vec<Tuple>),
    /// The replacement does not work even for the witness.
    Wrong,
    /// Even that could not be decided.
    Undecided,
    /// The rule would cover too little.
    Rare,
}

/// Why no rule with a symbol came out.
enum Stuck {
    /// The constants work only as they are, as do two shifts that make an extension.
    Isolated,
    /// Every guess was wrong, undecided or too narrow.
    Failed,
}

/// Generalizes the rewrites of one pattern.
pub(super) struct Generalizer<'a, L: Lane> {
    learner: &'a Learner<'a, L>,
    pattern: &'a Pattern,
    rng: Rng,
    /// The first tests, with this pattern's counterexamples in the last lanes.
    block: Block<L>,
    joined: usize,
    /// Rules that the solver gave up on. Other witnesses often lead to them again.
    undecided: Vec<Rule>,
}

/// One rewrite on its way to a rule.
struct Attempt<'a, L: Lane> {
    bench: &'a mut Bench<L>,
    replacement: &'a Graph,
    /// Of the replacement's immediates.
    domains: Vec<Domain>,
    samples: Samples,
    /// Tuples and replacement constants that are known to fail, whatever the tests say.
    failures: Vec<(Tuple, Tuple)>,
    /// Symbols that must keep the witness's value.
    pinned: Vec<usize>,
}

/// A candidate for a rule.
struct Guess {
    immediates: Vec<Formula>,
    condition: Condition,
}

impl<'a, L: Lane> Generalizer<'a, L> {
    pub fn new(learner: &'a Learner<'a, L>, pattern: &'a Pattern) -> Self {
        Generalizer {
            learner,
            pattern,
            rng: Rng::with_seed(!pattern.seed),
            block: learner.tests.blocks[0].clone(),
            joined: 0,
            undecided: Vec::new(),
        }
    }

    /// `replacement` works for `witness`; each of `relatives` is another tuple with constants
    /// that make it work.
    pub fn generalize(
        &mut self,
        witness: &Tuple,
        need: Need,
        replacement: &Graph,
        relatives: &[(Tuple, Tuple)],
        bench: &mut Bench<L>,
        harvest: &mut Harvest,
    ) -> Outcome {
        let (learner, pattern) = (self.learner, self.pattern);
        bench.load(learner.dataflow, &pattern.graph, Some(replacement));
        if learner.settings.constants
            && !witness.is_empty()
            && (need != Need::Always || relatives.len() > 1)
        {
            let samples = Samples::around(
                &mut self.rng,
                &pattern.domains,
                witness,
                relatives.iter().map(|(tuple, _)| tuple),
            );
            let domains = learner
                .shapes
                .grammar
                .immediates(replacement)
                .into_iter()
                .map(|(_, domain)| domain)
                .collect();
            let mut attempt = Attempt {
                bench,
                replacement,
                domains,
                samples,
                failures: Vec::new(),
                pinned: Vec::new(),
            };
            match (self.with_symbols(&mut attempt, need, relatives, harvest), need) {
                (Ok(outcome), _) => return outcome,
                (Err(_), Need::IfCommon) | (Err(Stuck::Failed), Need::IfGeneral) => {
                    return Outcome::Rare;
                }
                (Err(_), _) => {}
            }
        }
        let spelled = spell(
            learner.dataflow,
            learner.settings.metric,
            &pattern.with(witness),
            replacement,
            None,
        );
        let spelled = spelled.expect("it was spelled when it was tested");
        match self.prove(&spelled, CONCRETE_WORK, harvest) {
            Ok(rule) => Outcome::Proved(rule, vec![witness.clone()]),
            Err(Some(_)) => Outcome::Wrong,
            Err(None) => {
                harvest.counts.undecided.push(spelled.rule);
                Outcome::Undecided
            }
        }
    }

    fn with_symbols(
        &mut self,
        attempt: &mut Attempt<'_, L>,
        need: Need,
        relatives: &[(Tuple, Tuple)],
        harvest: &mut Harvest,
    ) -> Result<Outcome, Stuck> {
        let (witness, solution) =
            (attempt.samples.tuples[0].clone(), constants(attempt.replacement));
        let mut formulas = Formulas::new(
            self.learner.dataflow.machine,
            &self.pattern.domains,
            attempt.bench,
            &solution,
            &attempt.samples,
        );
        let mut rounds = 0;
        let is_short = matches!(need, Need::AlwaysGeneral | Need::IfGeneral);
        while attempt.pinned.len() < witness.len() {
            attempt.bench.feed(&self.block, &self.pattern.namings[0]);
            if !attempt.works(&witness, &solution) {
                return Ok(Outcome::Wrong);
            }
            formulas.evaluate(&attempt.samples);
            let relatives_at: Vec<(usize, &Tuple)> = relatives
                .iter()
                .filter_map(|(tuple, solution)| Some((attempt.samples.position(tuple)?, solution)))
                .collect();
            let (natural, related) =
                (attempt.samples.natural, Set::of(relatives_at.iter().map(|relative| relative.0)));
            let is_worthy = |covered: Set| {
                let is_common = (covered & natural).len() * 100 >= natural.len() * COMMON_PERCENT;
                match need {
                    Need::AlwaysGeneral | Need::IfGeneral => true,
                    Need::Always => is_common || (covered & related).len() > 1,
                    Need::IfCommon => is_common,
                }
            };
            let guess = attempt
                .guess(&formulas, &solution, &relatives_at, is_worthy)
                .ok_or(Stuck::Failed)?;
            let covered = guess.condition.holds;
            if guess.condition.pins(witness.len()).len() == witness.len() {
                return Err(if rounds == 0 { Stuck::Isolated } else { Stuck::Failed });
            }
            let work =
                if is_short && self.undecided.is_empty() { SHORT_WORK } else { GENERAL_WORK };
            let counterexample = match self.test_widely(attempt, &formulas, &guess) {
                Some(tuple) => Some(tuple),
                None => match self.prove(
                    &self.spell(attempt, &formulas, &guess).ok_or(Stuck::Failed)?,
                    work,
                    harvest,
                ) {
                    Ok(rule) => {
                        let covers = covered.members().step_by(covered.len().div_ceil(48));
                        return Ok(Outcome::Proved(
                            rule,
                            covers.map(|sample| attempt.samples.tuples[sample].clone()).collect(),
                        ));
                    }
                    Err(symbols) => symbols.map(|symbols| {
                        guess.condition.complete(&self.pattern.domains, &witness, &symbols)
                    }),
                },
            };
            rounds += 1;
            harvest.counts.narrowed += u64::from(counterexample.is_none());
            if counterexample.is_none() && !is_short {
                return Err(Stuck::Failed);
            } else if counterexample.is_none() || rounds % ROUNDS == 0 {
                attempt.pin_another(&guess.condition);
            }
            if let Some(tuple) = counterexample {
                let values = formulas.at(&tuple);
                attempt.failures.push((
                    tuple.clone(),
                    guess.immediates.iter().map(|formula| formula.at(&values)).collect(),
                ));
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
        let (blocks, naming) = (&self.learner.tests.blocks, &self.pattern.namings[0]);
        let covered: Vec<usize> = guess.condition.holds.members().collect();
        let mut tested = 0;
        for _ in 0..3 * WIDER_TESTS {
            let mut tuple =
                attempt.samples.tuples[covered[self.rng.usize(..covered.len())]].clone();
            samples::mutate(&mut self.rng, &self.pattern.domains, &mut tuple);
            guess.condition.enforce(&mut tuple);
            let values = formulas.at(&tuple);
            if !guess.condition.holds_at(&values) {
                continue;
            }
            let solution: Tuple =
                guess.immediates.iter().map(|formula| formula.at(&values)).collect();
            attempt.bench.feed(&blocks[tested % blocks.len()], naming);
            if !attempt.works(&tuple, &solution) {
                attempt.bench.disagreement(naming).inspect(|test| self.join(test));
                return Some(tuple);
            }
            tested += 1;
            if tested == WIDER_TESTS {
                break;
            }
        }
        None
    }

    fn spell(
        &self,
        attempt: &Attempt<'_, L>,
        formulas: &Formulas<L>,
        guess: &Guess,
    ) -> Option<Spelled> {
        let decompiler = Decompiler::new(
            self.learner.dataflow.machine,
            formulas,
            &self.pattern.domains,
            &guess.condition,
        );
        let immediates =
            (0..self.pattern.domains.len()).map(|symbol| decompiler.symbol(symbol)).collect();
        let pattern = Graph { immediates, ..self.pattern.graph.clone() };
        let immediate = |(&formula, &domain)| decompiler.operand(formula, domain);
        let immediates: smallvec::SmallVec<[Operand; 4]> =
            guess.immediates.iter().zip(&attempt.domains).map(immediate).collect();
        let replacement = Graph { immediates, ..attempt.replacement.clone() };
        spell(
            self.learner.dataflow,
            self.learner.settings.metric,
            &pattern,
            &replacement,
            decompiler.condition(),
        )
    }

    /// Fails with the values of the rule's symbols in a counterexample, or with `None` if undecided.
    fn prove(
        &mut self,
        spelled: &Spelled,
        work: u64,
        harvest: &mut Harvest,
    ) -> Result<Proved<Rule>, Option<Vec<u64>>> {
        if self.undecided.contains(&spelled.rule) {
            return Err(None);
        }
        let (machine, started) = (self.learner.dataflow.machine, Instant::now());
        let verdict = prove(machine, spelled.rule.clone(), &within(work));
        harvest.counts.proving += started.elapsed();
        match verdict {
            Ok(Ok(rule)) => {
                harvest.counts.proved += 1;
                Ok(rule)
            }
            Ok(Err(Verdict::Different(inputs))) => {
                harvest.counts.refuted += 1;
                let (test, symbols) = self.read_counterexample(spelled, &inputs);
                self.join(&test);
                harvest.counterexamples.push(test);
                Err(Some(symbols))
            }
            Ok(Err(Verdict::Equivalent | Verdict::Unknown(_))) | Err(_) => {
                self.undecided.push(spelled.rule.clone());
                Err(None)
            }
        }
    }

    fn read_counterexample(&self, spelled: &Spelled, inputs: &Valuation) -> (Test, Vec<u64>) {
        let machine = self.learner.dataflow.machine;
        let start = spelled.rule.obligation(machine).expect("it was just decided").start;
        let (mut test, mut symbols) = (Test::new(), vec![0; self.pattern.domains.len()]);
        let count =
            start.unknowns().filter(|unknown| matches!(unknown, Unknown::Symbol(_))).count();
        for ((unknown, &var), number) in start.unknowns().zip(start.terms.vars()).zip(0..) {
            let (width, word) = (start.terms.width(var), inputs.var(VarId(number)));
            match unknown {
                Unknown::Register(register) => {
                    let input = spelled.inputs.iter().position(|own| *own == Some(*register));
                    test.extend(
                        input.map(|input| (width, self.pattern.namings[0][input].into(), word)),
                    );
                }
                Unknown::StackSlot(depth) => {
                    test.push((width, Lowered::slot_unknown(*depth as usize), word))
                }
                Unknown::Symbol(name) => {
                    symbols[symbol_names(machine, count)
                        .iter()
                        .position(|own| own == name)
                        .expect("one of ours")] = word
                }
            }
        }
        (test, symbols)
    }

    fn join(&mut self, test: &Test) {
        self.block.put(LANES - 1 - 2 * (self.joined % 12), test);
        self.joined += 1;
    }
}

impl<L: Lane> Attempt<'_, L> {
    /// Whether the replacement with the constants `solution` passes the tests for `tuple`.
    fn works(&mut self, tuple: &[u64], solution: &[u64]) -> bool {
        let admitted: Option<Tuple> =
            solution.iter().zip(&self.domains).map(|(&word, domain)| domain.admit(word)).collect();
        admitted.is_some_and(|admitted| {
            self.bench.run(tuple, &admitted);
            self.bench.agree()
                && !self
                    .failures
                    .iter()
                    .any(|failure| failure.0[..] == *tuple && failure.1[..] == *solution)
        })
    }

    fn guess(
        &mut self,
        formulas: &Formulas<L>,
        solution: &Tuple,
        relatives: &[(usize, &Tuple)],
        is_worthy: impl Fn(Set) -> bool,
    ) -> Option<Guess> {
        let allowed = self.samples.with_pins(&self.pinned);
        let mut choices = self.choices(formulas, solution, relatives);
        let all_choices = choices.clone();
        let first = Set::of(allowed.members().take(FIRST_SAMPLES));
        for (samples, keep) in [(first, FINALISTS), (allowed, 1)] {
            if choices.len() > keep {
                let successes = self.successes(formulas, &choices, samples);
                let mut ranked: Vec<_> = successes.into_iter().zip(choices).collect();
                ranked.sort_by_key(|(set, _)| std::cmp::Reverse(set.len()));
                choices = ranked.into_iter().take(keep).map(|(_, choice)| choice).collect();
            }
        }
        let working = self.successes(formulas, &choices, allowed)[0];
        is_worthy(working).then_some(())?;
        let ranges: Vec<(Formula, Domain)> =
            choices[0].iter().copied().zip(self.domains.iter().copied()).collect();
        let condition = Condition::infer(formulas, &self.samples, working, &self.pinned, &ranges);

        is_worthy(condition.holds).then_some(())?;

        // Under the condition, a shorter expression may do.
        let shorter = &all_choices
            [..all_choices.iter().position(|choice| *choice == choices[0]).unwrap_or(0)];
        let needs_range = condition.atoms.iter().any(|atom| matches!(atom, Atom::Fits(..)));
        let suffices = |choice: &&Vec<Formula>| {
            condition.holds.members().all(|sample| {
                let solution: Tuple =
                    choice.iter().map(|&formula| formulas.sample(formula, sample)).collect();
                self.works(&self.samples.tuples[sample].clone(), &solution)
            })
        };
        let immediates =
            shorter.iter().filter(|_| !needs_range).find(suffices).unwrap_or(&choices[0]).clone();
        Some(Guess { immediates, condition })
    }

    /// Expressions for all immediates that work for the witness, the shortest first.
    fn choices(
        &mut self,
        formulas: &Formulas<L>,
        solution: &Tuple,
        known: &[(usize, &Tuple)],
    ) -> Vec<Vec<Formula>> {
        let witness = self.samples.tuples[0].clone();
        let per_slot = (SHORTLIST as f64).powf(1.0 / solution.len().max(1) as f64) as usize;

        let mut lists = Vec::new();
        for slot in 0..solution.len() {
            let (domain, mut verdicts) = (self.domains[slot], FxHashMap::default());
            let mut list = formulas.candidates(|word| {
                domain.admit(word).is_some_and(|word| {
                    *verdicts.entry(word).or_insert_with(|| {
                        let mut changed = solution.clone();
                        changed[slot] = word;
                        self.works(&witness, &changed)
                    })
                })
            });
            let agrees = |formula: Formula| {
                known
                    .iter()
                    .filter(|(sample, solution)| {
                        domain.admit(formulas.sample(formula, *sample)) == Some(solution[slot])
                    })
                    .count()
            };
            if list.len() > per_slot {
                list[per_slot / 2..]
                    .sort_by_cached_key(|&formula| std::cmp::Reverse(agrees(formula)));
                list.truncate(per_slot);
            }
            list.push(formulas.literal(solution[slot]));
            lists.push(list);
        }
        let positions: Vec<Vec<u64>> =
            lists.iter().map(|list| (0..list.len() as u64).collect()).collect();
        let product = Product(positions.iter().map(Vec::as_slice).collect());
        let choice = |index| {
            product
                .get(index)
                .iter()
                .zip(&lists)
                .map(|(&position, list)| list[position as usize])
                .collect()
        };
        let mut choices: Vec<Vec<Formula>> = (0..product.count()).map(choice).collect();
        choices.retain(|choice| {
            self.works(
                &witness,
                &choice.iter().map(|&formula| formulas.sample(formula, 0)).collect::<Tuple>(),
            )
        });
        choices.sort_by_key(|choice| choice.iter().map(|formula| formula.size).sum::<u32>());
        choices
    }

    /// For each choice, those of `samples` on which it works.
    fn successes(
        &mut self,
        formulas: &Formulas<L>,
        choices: &[Vec<Formula>],
        samples: Set,
    ) -> Vec<Set> {
        let mut sets = vec![Set::default(); choices.len()];
        let mut verdicts = FxHashMap::default();
        for sample in samples.members() {
            let tuple = self.samples.tuples[sample].clone();
            verdicts.clear();
            for (choice, set) in choices.iter().zip(&mut sets) {
                let solution: Tuple =
                    choice.iter().map(|&formula| formulas.sample(formula, sample)).collect();
                let key = solution.iter().fold(0, |key: u64, &word| key.mix() ^ word);
                if *verdicts.entry(key).or_insert_with(|| self.works(&tuple, &solution)) {
                    set.insert(sample);
                }
            }
        }
        sets
    }

    /// Gives up the symbol whose loss costs the fewest samples.
    fn pin_another(&mut self, condition: &Condition) {
        let symbols = self.samples.domains.len();
        self.pinned = condition.pins(symbols);
        let free = (0..symbols).filter(|symbol| !self.pinned.contains(symbol));
        let next =
            free.max_by_key(|&symbol| (self.samples.with_pins(&[symbol]) & condition.holds).len());
        self.pinned.extend(next);
    }
}
