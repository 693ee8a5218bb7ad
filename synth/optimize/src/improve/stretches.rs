//! Hands whole runs of steps to the optimizer of straight-line code, which also reasons about
//! memory, the stack and instructions with several results.

use std::ops::Range;

use synth_isa::{Error, Instruction, Live};
use synth_program::{Action, Program, Step};

use super::editor::{Edit, Editor};
use super::simplify::only_result;
use super::{Improver, Why};
use crate::optimize::Change;

impl Improver<'_> {
    /// Straight-line code after the quick ways to improve it, which count real bytes.
    pub fn polish(&self, code: Vec<Instruction>, live: &Live) -> Result<Vec<Instruction>, Error> {
        let program = Program::straight(self.machine(), code, live);
        let improved = self.function(&program.functions[0], false)?;
        Ok(improved.function.steps().filter_map(Step::instruction).cloned().collect())
    }
}

impl Editor<'_> {
    /// In a large program, a run in which windows see all that there is, is left to them.
    pub fn rewrite_stretches(&mut self, is_small: bool) -> Result<(), Error> {
        let mut end = self.steps.len();
        while end > 0 {
            let is_open = |step: &&Step| step.free().is_some_and(|own| !self.is_volatile(own));
            let start = end - self.steps[..end].iter().rev().take_while(is_open).count();
            let code: Vec<Instruction> =
                self.steps[start..end].iter().filter_map(Step::free).cloned().collect();
            let is_simple = |own: &Instruction| {
                only_result(self.machine, own).is_some()
                    && self.machine[own.opcode].effect.accesses.is_empty()
            };
            if !code.is_empty() && (is_small || !code.iter().all(is_simple)) {
                self.rewrite_stretch(start..end, &code, is_small)?;
            }
            end = start.saturating_sub(1);
        }
        Ok(())
    }

    fn rewrite_stretch(
        &mut self,
        range: Range<usize>,
        code: &[Instruction],
        is_small: bool,
    ) -> Result<(), Error> {
        let (optimizer, live) =
            (self.tools.optimizer, self.occupied(range.end, &self.machine.written(code)));
        let searched = || {
            let mut result = optimizer.optimize(code, &live)?;
            let repertoire = &self.tools.permissions.repertoire;
            let opcodes = repertoire.opcodes(self.machine, self.tools.divides(code))?;
            optimizer.search(&mut result, &live, &opcodes);
            Ok(result)
        };
        let result = match is_small && self.tools.searcher.is_some() {
            true => self.tools.stretches.get((code.to_vec(), live.clone()), searched)?,
            false => optimizer.optimize(code, &live)?,
        };
        self.log.refuted += result.refuted;
        self.log.undecided += result.undecided;
        let old = &self.steps[range.clone()];
        let placed = |own: Change| (old[own.position.min(old.len() - 1)].origin, own);
        let why = Why::Stretch(result.changes.into_iter().map(placed).collect());
        let steps = with_origins(old, result.code);
        self.commit(Edit { range, steps, why, uses_facts: false, is_guess: false });
        Ok(())
    }
}

/// Gives each instruction that stays its own statement, and the others one between those.
fn with_origins(old: &[Step], new: Vec<Instruction>) -> Vec<Step> {
    let before: Vec<&Instruction> = old.iter().filter_map(Step::free).collect();
    let after: Vec<&Instruction> = new.iter().collect();
    let mut origins = Vec::with_capacity(new.len());
    for change in similar::capture_diff_slices(
        similar::Algorithm::Myers,
        &keys(&before, &before),
        &keys(&after, &before),
    ) {
        let (from, count) = (change.old_range(), change.new_range().len());
        let place = |back: usize| {
            from.end.saturating_sub(back).max(from.start.min(from.end.saturating_sub(1)))
        };
        origins.extend((1..=count).rev().map(|back| old[place(back)].origin));
    }
    new.into_iter()
        .zip(origins)
        .map(|(own, origin)| Step { origin, action: Action::Free(own) })
        .collect()
}

/// Each instruction as the position of its first equal in `known`.
fn keys(code: &[&Instruction], known: &[&Instruction]) -> Vec<Option<usize>> {
    code.iter().map(|own| known.iter().position(|other| other == own)).collect()
}
