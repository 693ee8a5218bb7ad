//! Copy propagation, by value: an instruction goes if its users can find its result in another
//! register, exactly or but for a constant that their immediates make up.
//!
//! ```text
//! addi t0, sp, 16
//! lw   a0, 4(t0)      =>  lw a0, 20(sp)
//! ```

use synth_isa::{Instruction, Reg};
use synth_program::{AbstractState, Action, Fact, reads};

use super::substitution::{agree, substitutions};
use crate::log::Pass;
use crate::optimizer::editor::{Edit, Editor};

impl Editor<'_> {
    /// Deletes the step at `position` if some register has its result already.
    pub fn propagate_copy(&mut self, position: usize) -> bool {
        let Some((result, sources)) = self.copy_sources(position) else { return false };
        let value = self.state(position + 1).get(result);
        self.forward(position, result, value)
            || sources.into_iter().any(|source| {
                let value = self.state(position).get(source);
                self.forward(position, result, value)
            })
    }

    /// The result of a pure step, and the registers that seem to have all its live bits already.
    pub(super) fn copy_sources(&mut self, position: usize) -> Option<(Reg, Vec<Reg>)> {
        let (machine, dataflow, instruction) =
            (self.machine, self.dataflow, self.steps[position].free()?.clone());
        let result = self
            .only_result(&instruction)
            .filter(|_| machine[instruction.opcode].effect.accesses.is_empty())?;
        let (demanded, value) =
            (self.live[position + 1].bits(result), self.state(position + 1).get(result));
        let state = self.state(position);
        let equals = machine
            .registers()
            .filter(|&reg| value.minus(state.get(reg), machine[result].width) == Some(0));
        let agrees = |copy: Instruction| agree(machine, state, [&instruction, &copy], demanded);
        let passed_on = reads(machine, &instruction).filter(|&reg| {
            machine[reg].file == machine[result].file
                && dataflow.copy(result, reg).is_some_and(agrees)
        });
        Some((result, equals.chain(passed_on).collect()))
    }

    /// Deletes the step that writes `result`, and has its users find `value` elsewhere.
    fn forward(&mut self, position: usize, result: Reg, value: Fact) -> bool {
        let machine = self.machine;
        let distance =
            |state: &AbstractState, reg: Reg| value.minus(state.get(reg), machine[reg].width);
        let edit = |end, steps| Edit::guess(Pass::CopyPropagation, position..end, steps);
        let state = self.state(position);
        if distance(state, result) == Some(0) {
            return self.commit(edit(position + 1, Vec::new())).is_ok();
        } else if machine.registers().all(|reg| distance(state, reg).is_none()) {
            return false;
        }
        let (mut state, users) = (state.clone(), self.users(position, result).unwrap_or_default());
        let Some(&last) = users.last() else { return false };
        let mut steps = self.steps[position + 1..=last].to_vec();
        for (at, step) in (position + 1..).zip(&mut steps) {
            if let (Action::Free(user) | Action::Jump(user), true) =
                (&mut step.action, users.contains(&at))
            {
                let options = substitutions(machine, &state, user, result, value);
                let Some(cheapest) = options.min_by_key(|inst| machine.exact_cost(inst).size)
                else {
                    return false;
                };
                *user = cheapest;
            }
            state.step(machine, step);
        }
        self.commit(edit(last + 1, steps)).is_ok()
    }
}
