//! The passes. Each proposes edits to one basic block, but for strength reduction, which takes loops.

mod copy_propagation;
mod dead_code;
mod peephole;
mod renaming;
mod strength_reduction;
mod substitution;
mod windows;

pub use strength_reduction::loop_cost;
pub use windows::{WindowSolver, window_search};

use super::editor::Editor;

impl Editor<'_> {
    /// Takes every gain that the passes find. Each lowers the cost, so this ends.
    pub fn run_passes(&mut self) {
        self.sweep(Self::eliminate_dead_code);
        // In SSA form a value may be read only where it dominates, as a window's operands do.
        if !self.optimizer.is_ssa() {
            self.rewrite_runs();
        }
        loop {
            let done = self.log.gains.len();
            self.rewrite_windows();
            self.sweep(Self::apply_contextual_rules);
            if self.optimizer.has_state() && self.optimizer.options.searches {
                self.sweep(|editor, at| editor.propagate_copy(at) || editor.substitute(at));
                self.sweep(Self::rename);
            }
            if self.log.gains.len() == done {
                break;
            }
            self.sweep(Self::eliminate_dead_code);
        }
    }

    /// From the end, so that what a change makes dead is seen by the steps before it.
    fn sweep(&mut self, attempt: impl Fn(&mut Self, usize) -> bool) {
        for position in (0..self.steps.len()).rev() {
            while position < self.steps.len() && attempt(self, position) {}
        }
    }
}
