//! Guesses a rule from samples: the expressions that work on most, and a condition for those.

use rustc_hash::FxHashMap;
use synth_isa::term::UnaryOp;
use synth_isa::term::simd::Lane;
use synth_program::Graph;
use synth_search::alphabet::Domain;

use super::condition_inference::{Atom, Condition};
use super::formulas::{Formula, Formulas};
use super::samples::{Samples, Set};
use crate::config::CONFIG;
use crate::constants::{Product, Tuple};
use crate::pair_evaluator::PairEvaluator;

/// One rewrite on its way to a rule.
pub(super) struct Attempt<'a, L: Lane> {
    pub pair: &'a mut PairEvaluator<L>,
    pub replacement: &'a Graph,
    /// The domains of the replacement's immediates.
    pub domains: Vec<Domain>,
    pub samples: Samples,
    /// Tuples and replacement constants that are known to fail, whatever the tests say.
    pub failures: Vec<(Tuple, Tuple)>,
    /// Symbols that must keep the witness's value.
    pub pinned: Vec<usize>,
}

/// A candidate for a rule.
pub(super) struct Guess {
    pub immediates: Vec<Formula>,
    pub condition: Condition,
}

impl<L: Lane> Attempt<'_, L> {
    /// Whether the replacement with the constants `solution` passes the tests for `tuple`.
    pub fn works(&mut self, tuple: &[u64], solution: &[u64]) -> bool {
        let admitted: Option<Tuple> =
            solution.iter().zip(&self.domains).map(|(&word, domain)| domain.admit(word)).collect();
        admitted.is_some_and(|admitted| {
            self.pair.run(tuple, &admitted);
            let is_this = |(a, b): &(Tuple, Tuple)| a[..] == *tuple && b[..] == *solution;
            self.pair.agree() && !self.failures.iter().any(is_this)
        })
    }

    pub fn guess(
        &mut self,
        formulas: &Formulas<L>,
        solution: &Tuple,
        relatives: &[(usize, &Tuple)],
        is_worthy: impl Fn(Set) -> bool,
    ) -> Option<Guess> {
        let allowed = self.samples.with_pins(&self.pinned);
        let mut choices = self.choices(formulas, solution, relatives);
        let all_choices = choices.clone();
        let first = Set::of(allowed.members().take(CONFIG.first_samples));
        for (samples, keep) in [(first, CONFIG.finalists), (allowed, 1)] {
            if choices.len() > keep {
                let successes = self.successes(formulas, &choices, samples);
                let mut ranked: Vec<_> = successes.into_iter().zip(choices).collect();
                ranked.sort_by_key(|(set, _)| std::cmp::Reverse(set.len()));
                choices = ranked.into_iter().take(keep).map(|(_, choice)| choice).collect();
            }
        }
        let working = self.successes(formulas, &choices, allowed)[0];
        if !is_worthy(working) {
            return None;
        }
        let ranges: Vec<(Formula, Domain)> =
            choices[0].iter().copied().zip(self.domains.iter().copied()).collect();
        let condition = Condition::infer(formulas, &self.samples, working, &self.pinned, &ranges);
        if !is_worthy(condition.holds) {
            return None;
        }

        // Under the condition, a shorter expression may do.
        let shorter = &all_choices
            [..all_choices.iter().position(|choice| *choice == choices[0]).unwrap_or(0)];
        let needs_range = condition.atoms.iter().any(|atom| matches!(atom, Atom::Fits(..)));
        let suffices = |choice: &&Vec<Formula>| {
            condition.holds.members().all(|sample| {
                let solution = formulas.solution(choice, sample);
                self.works(&self.samples.tuples[sample].clone(), &solution)
            })
        };
        let mut immediates =
            shorter.iter().filter(|_| !needs_range).find(suffices).unwrap_or(&choices[0]).clone();
        // A person would write the logarithm of what the condition calls a power of two.
        for atom in condition.atoms.iter().filter(|_| !needs_range) {
            let &Atom::PowerOfTwo(power @ Formula { outer: None, .. }) = atom else { continue };
            let logarithm = Formula { outer: Some(UnaryOp::Ctz), ..power };
            let is_it = |formula: Formula| {
                let mut samples = condition.holds.members();
                formula.outer > Some(UnaryOp::Neg)
                    && samples.all(|sample| {
                        formulas.sample(formula, sample) == formulas.sample(logarithm, sample)
                    })
            };
            immediates
                .iter_mut()
                .filter(|formula| is_it(**formula))
                .for_each(|formula| *formula = logarithm);
        }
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
        let per_slot =
            (CONFIG.formula_shortlist as f64).powf(1.0 / solution.len().max(1) as f64) as usize;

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
                let value = |sample| domain.admit(formulas.sample(formula, sample));
                known.iter().filter(|(sample, words)| value(*sample) == Some(words[slot])).count()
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
            let picks = product.get(index).into_iter().zip(&lists);
            picks.map(|(position, list)| list[position as usize]).collect()
        };
        let mut choices: Vec<Vec<Formula>> = (0..product.count()).map(choice).collect();
        choices.retain(|choice| self.works(&witness, &formulas.solution(choice, 0)));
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
                let solution = formulas.solution(choice, sample);
                let key = solution.iter().fold(0, |key: u64, &word| key.mix() ^ word);
                if *verdicts.entry(key).or_insert_with(|| self.works(&tuple, &solution)) {
                    set.insert(sample);
                }
            }
        }
        sets
    }

    /// Gives up the symbol whose loss costs the fewest samples.
    pub fn pin_another(&mut self, condition: &Condition) {
        let symbols = self.samples.domains.len();
        self.pinned = condition.pins(symbols);
        let free = (0..symbols).filter(|symbol| !self.pinned.contains(symbol));
        let next =
            free.max_by_key(|&symbol| (self.samples.with_pins(&[symbol]) & condition.holds).len());
        self.pinned.extend(next);
    }
}
