//! Dead code elimination.

use crate::log::Pass;
use crate::optimizer::editor::{Edit, Editor};

impl Editor<'_> {
    /// Deletes the step at `position` if nothing reads its results.
    pub fn eliminate_dead_code(&mut self, position: usize) -> bool {
        let Some(instruction) = self.changeable(position) else { return false };
        let live = &self.live[position + 1];
        let mut results = self.dataflow.writes(instruction).map(|location| location.register);
        let is_dead = results.all(|register| register.is_some_and(|reg| !live.contains(reg)));
        drop(results);
        is_dead
            && self.commit(Edit::new(Pass::DeadCode, position..position + 1, Vec::new())).is_ok()
    }
}
