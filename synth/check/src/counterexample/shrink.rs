//! Shrinks a counterexample's values. Every step is replayed, so it stays a counterexample.

use synth_isa::term::{Inputs, MemoryId, Question, TermId, Valuation, Width, mask, to_signed};
use synth_solver::Budget;

use crate::config::CONFIG;

struct Shrinker<'a> {
    question: &'a Question,
    accesses: &'a [(MemoryId, TermId)],
    best: Valuation,
    tries_left: usize,
    budget: &'a Budget,
}

/// A counterexample to `question` that is at least as simple as `inputs`. It lists exactly
/// the cells that `accesses` touch. It stops early at the deadline of `budget`.
pub(super) fn shrink(
    question: &Question,
    accesses: &[(MemoryId, TermId)],
    mut inputs: Valuation,
    budget: &Budget,
) -> Valuation {
    let terms = &question.terms;
    inputs.vars.resize(terms.vars().len(), 0);
    let tries_left = CONFIG.shrink_terms / terms.ids().len();
    let mut shrinker = Shrinker { question, accesses, best: inputs, tries_left, budget };
    if shrinker.is_spent() {
        return shrinker.best;
    }
    shrinker.best = shrinker.carry_cells(shrinker.best.clone());
    loop {
        let before = shrinker.best.clone();
        (0..terms.vars().len()).for_each(|var| shrinker.shrink_var(var));
        shrinker.best.cells.clone().into_keys().for_each(|cell| shrinker.shrink_cell(cell));
        if shrinker.best == before {
            assert!(question.is_refuted_by(&before));
            return before;
        }
    }
}

/// Lower is simpler: 0, 1, -1, 2, and so on, then by the number of runs of ones.
fn complexity(value: u64, width: Width) -> (u32, u64, bool) {
    let signed = to_signed(value, width);
    let edges = if signed.unsigned_abs() <= 256 { 0 } else { (value ^ (value >> 1)).count_ones() };
    (edges, signed.unsigned_abs(), signed < 0)
}

/// Values simpler than `value`, the simplest first.
fn simpler(value: u64, width: Width) -> Vec<u64> {
    let small = (0..=8u64).flat_map(|n| [n, n.wrapping_neg()]);
    let edits = (0..width)
        .flat_map(|n| [1 << n, mask(n), value & mask(n), value & !mask(n), value ^ (1 << n)]);
    let mut values: Vec<u64> = small.chain(edits).map(|word| word & mask(width)).collect();
    values.retain(|&word| complexity(word, width) < complexity(value, width));
    values.sort_by_key(|&word| complexity(word, width));
    values.dedup();
    values
}

impl Shrinker<'_> {
    fn width(&self, var: usize) -> Width {
        self.question.terms.width(self.question.terms.vars()[var])
    }

    fn is_spent(&self) -> bool {
        self.tries_left == 0 || self.budget.poll().is_err()
    }

    fn shrink_var(&mut self, var: usize) {
        if self.is_spent() {
            return;
        }
        let (old, width) = (self.best.vars[var], self.width(var));
        for new in simpler(old, width) {
            let mut alone = self.best.clone();
            alone.vars[var] = new;
            // Later variables move along, so each step simplifies the earliest one it changes.
            let mut together = alone.clone();
            for (other, value) in together.vars.iter_mut().enumerate().skip(var + 1) {
                let distance = value.wrapping_sub(old) & mask(width);
                if self.width(other) == width
                    && to_signed(distance, width).unsigned_abs() < CONFIG.shrink_distance
                {
                    *value = new.wrapping_add(distance) & mask(width);
                }
            }
            let differs = together != alone;
            if self.attempt(alone) || (differs && self.attempt(together)) || self.is_spent() {
                return;
            }
        }
    }

    fn shrink_cell(&mut self, cell: (MemoryId, u64)) {
        if self.is_spent() {
            return;
        }
        let terms = &self.question.terms;
        let touches = |(memory, _): &&(MemoryId, TermId)| *memory == cell.0;
        let access = self.accesses.iter().find(touches).expect("an access touched it").1;
        let memory = terms[access].operands()[0];
        for new in simpler(self.best.cell(cell.0, cell.1), terms.width(memory)) {
            let mut changed = self.best.clone();
            changed.cells.insert(cell, new);
            if self.attempt_exactly(changed) || self.is_spent() {
                return;
            }
        }
    }

    fn attempt(&mut self, inputs: Valuation) -> bool {
        !self.is_spent() && self.attempt_exactly(self.carry_cells(inputs))
    }

    fn attempt_exactly(&mut self, inputs: Valuation) -> bool {
        let cost = 3 + self.accesses.len().isqrt();
        self.tries_left = self.tries_left.saturating_sub(cost);
        let works = self.tries_left > 0 && self.question.is_refuted_by(&inputs);
        if works {
            self.best = inputs;
        }
        works
    }

    /// `inputs`, with what each access found at its old address moved to its new one.
    fn carry_cells(&self, inputs: Valuation) -> Valuation {
        let terms = &self.question.terms;
        let (old, new) = (terms.evaluate(&self.best), terms.evaluate(&inputs));
        let mut cells = std::collections::BTreeMap::new();
        for &(memory, access) in self.accesses {
            for (from, to) in old.addresses(access).zip(new.addresses(access)) {
                cells.entry((memory, to)).or_insert(self.best.cell(memory, from));
            }
        }
        Valuation { vars: inputs.vars.clone(), cells }
    }
}
