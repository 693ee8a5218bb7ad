//! Applies the rules to whole runs of straight-line code. Unlike a window, a match may have parts
//! that do not feed each other, as two loads of one address do not. Common subexpressions go too.

use std::ops::Range;

use synth_isa::Instruction;
use synth_program::{Action, Step};
use synth_search::rewrite::Reason;

use crate::config::CONFIG;
use crate::log::Pass;
use crate::optimizer::editor::{Edit, Editor, Rejection};

impl Editor<'_> {
    /// From the end, so that what a change makes dead is seen by the runs before it.
    pub fn rewrite_runs(&mut self) {
        let mut end = self.steps.len();
        while end > 0 {
            let length = (0..end).rev().map_while(|at| self.changeable(at)).count();
            // A window sees all that there is to one instruction.
            if length > 1 {
                self.rewrite_run(end - length..end);
            }
            end = (end - length).saturating_sub(1);
        }
    }

    /// A rule whose use is turned down is banned from the run, so that it holds up no other.
    fn rewrite_run(&mut self, mut run: Range<usize>) {
        let mut banned = Vec::new();
        'descent: loop {
            let code: Vec<_> =
                self.steps[run.clone()].iter().filter_map(Step::free).cloned().collect();
            let live = self.occupied(run.end, &self.machine.written(&code));
            let mut reasons = Vec::new();
            for rewrite in self.optimizer.book.descend(&code, &live, &banned) {
                reasons.extend(rewrite.reasons);
                match self.replace_run(&run, &rewrite.code, &reasons) {
                    Ok(()) => (run.end, reasons) = (run.start + rewrite.code.len(), Vec::new()),
                    // It loses short forms, which later steps may make up for.
                    Err(Rejection::NoGain) => {}
                    Err(_) if reasons.is_empty() => return,
                    Err(_) => {
                        banned.extend(reasons);
                        continue 'descent;
                    }
                }
            }
            return;
        }
    }

    /// Proves only the part that differs if it can. A rule may also rely on steps that it keeps.
    fn replace_run(
        &mut self,
        run: &Range<usize>,
        code: &[Instruction],
        reasons: &[Reason],
    ) -> Result<(), Rejection> {
        let old = &self.steps[run.clone()];
        let is_same = |&(step, inst): &(&Step, &Instruction)| step.free() == Some(inst);
        let head = old.iter().zip(code).take_while(is_same).count();
        let tail =
            old[head..].iter().rev().zip(code[head..].iter().rev()).take_while(is_same).count();
        let (start, end) = (run.start + head, run.end - tail);
        if start == end {
            return Err(Rejection::NoGain);
        }
        let changed = with_origins(&self.steps[start..end], &code[head..code.len() - tail]);
        let pass = if reasons.is_empty() { Pass::DeadCode } else { Pass::Peephole };
        for margin in CONFIG.proof_margins {
            let range = start - margin.min(head)..end + margin.min(tail);
            let steps =
                [&self.steps[range.start..start], &changed, &self.steps[end..range.end]].concat();
            let is_guess = range != *run;
            match self.commit(Edit {
                reasons: reasons.to_vec(),
                is_guess,
                ..Edit::new(pass, range, steps)
            }) {
                Err(Rejection::Unproved | Rejection::Forbidden) if is_guess => {}
                outcome => return outcome,
            }
        }
        unreachable!("the last margin takes in the whole run")
    }
}

/// Gives each instruction that stays its old statement, and the others one between those.
fn with_origins(old: &[Step], new: &[Instruction]) -> Vec<Step> {
    let key = |inst| old.iter().position(|step| step.free() == Some(inst));
    let before: Vec<_> = old.iter().filter_map(Step::free).map(key).collect();
    let after: Vec<_> = new.iter().map(key).collect();
    let mut origins = Vec::with_capacity(new.len());
    for change in similar::capture_diff_slices(similar::Algorithm::Myers, &before, &after) {
        let (from, count) = (change.old_range(), change.new_range().len());
        let first = from.start.min(from.end.saturating_sub(1));
        origins.extend(
            (1..=count).rev().map(|back| old[from.end.saturating_sub(back).max(first)].origin),
        );
    }
    let step =
        |(inst, origin): (&Instruction, u64)| Step { origin, action: Action::Free(inst.clone()) };
    new.iter().zip(origins).map(step).collect()
}
