//! The cone of influence: the gates that some wires depend on.

use super::{Gates, Wire};

/// A set of gates that holds the operands of each of its members.
#[derive(Default)]
pub struct Cone(Vec<bool>);

impl Cone {
    pub fn contains(&self, gate: usize) -> bool {
        self.0.get(gate) == Some(&true)
    }

    /// Adds the gates under `wire`. Returns those that are new, operands first.
    pub fn extend(&mut self, gates: &Gates, wire: Wire) -> Vec<usize> {
        self.extend_by(gates, wire, |_| 0)
    }

    /// As [`Cone::extend`], following each gate's operands in order of falling `priority`.
    pub fn extend_by(
        &mut self,
        gates: &Gates,
        wire: Wire,
        priority: impl Fn(usize) -> u32,
    ) -> Vec<usize> {
        self.0.resize(gates.all().len(), false);
        let (mut added, mut pending) = (Vec::new(), vec![wire.index()]);
        while let Some(&gate) = pending.last() {
            let operands = gates.all()[gate].operands().into_iter().map(Wire::index);
            if let Some(operand) =
                operands.filter(|&gate| !self.0[gate]).max_by_key(|&gate| priority(gate))
            {
                pending.push(operand);
                continue;
            }
            pending.pop();
            if !std::mem::replace(&mut self.0[gate], true) {
                added.push(gate);
            }
        }
        added
    }
}
