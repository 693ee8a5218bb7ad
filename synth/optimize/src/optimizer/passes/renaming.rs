//! Register renaming and coalescing: moves a value that lives within a block to another register, where that saves a copy or
//! lets instructions take a short form.

use synth_isa::{Instruction, Operand, Port, Reg};
use synth_program::{Action, Step, reads};

use super::substitution::reading;
use crate::config::CONFIG;
use crate::log::Pass;
use crate::optimizer::editor::{Edit, Editor};

impl Editor<'_> {
    /// Tries the value that the step at `position` computes, alone and with those that follow it.
    pub fn rename(&mut self, position: usize) -> bool {
        let machine = self.machine;
        let result = |at: usize| self.only_result(self.steps[at].free()?);
        let Some(from) = result(position) else { return false };
        let (mut writers, mut users, mut best) = (vec![position], Vec::new(), None);
        while writers.len() <= CONFIG.renaming_chain
            && let Some(more) = self.users(writers[writers.len() - 1], from)
            && let Some(&last) = more.last()
        {
            users.extend(more);
            let is_costly = |&at: &usize| {
                let inst = self.steps[at].instruction().expect("a user is an instruction");
                self.copied(inst).is_some()
                    || machine.exact_cost(inst).size > machine.least_size().unwrap_or(u32::MAX)
            };
            let homes = writers
                .iter()
                .chain(&users)
                .any(is_costly)
                .then(|| self.homes(&writers, last, from));
            for to in homes.into_iter().flatten() {
                let Some(steps) = self.renamed(&writers, &users, from, to) else { continue };
                let [old, new] = self
                    .costs(&self.steps[position..=last], &steps)
                    .map(|cost| self.metric.rank(cost));
                let saving = [0, 1, 2].map(|part| i64::from(old[part]) - i64::from(new[part]));
                if saving > best.as_ref().map_or([0; 3], |(most, _, _)| *most) {
                    best = Some((saving, last, steps));
                }
            }
            if result(last) != Some(from) {
                break;
            }
            writers.push(last);
        }
        best.is_some_and(|(_, last, steps)| {
            self.commit(Edit::guess(Pass::Renaming, position..last + 1, steps)).is_ok()
        })
    }

    /// The registers that could hold the values from the first of `writers` to the step at `last`.
    /// One that gets a copy of the last value will do.
    fn homes(&self, writers: &[usize], last: usize, from: Reg) -> Vec<Reg> {
        let (first, settled) = (writers[0], writers[writers.len() - 1]);
        let (machine, steps) = (self.machine, &self.steps[first..=last]);
        let written =
            machine.written(&steps.iter().filter_map(Step::free).cloned().collect::<Vec<_>>());
        let occupied = self.occupied(first + 1, &written);
        let is_free = |&to: &Reg| {
            let is_clobbered_at = |at: usize| {
                let copied = self.steps[at].free().and_then(|inst| self.copied(inst));
                self.steps[at].writes(machine, to) && !(at > settled && copied == Some(from))
            };
            to != from
                && machine[to].file == machine[from].file
                && !machine[to].reserved
                && !occupied.contains(to)
                && !(first + 1..last).any(is_clobbered_at)
        };
        written
            .iter()
            .chain(self.function.scratch.iter().filter(|reg| !written.contains(reg)))
            .copied()
            .filter(is_free)
            .collect()
    }

    /// The steps from the first writer to the last user, with `to` for `from`.
    fn renamed(&self, writers: &[usize], users: &[usize], from: Reg, to: Reg) -> Option<Vec<Step>> {
        let (machine, mut steps) = (self.machine, Vec::new());
        for at in writers[0]..=users[users.len() - 1] {
            let mut step = self.steps[at].clone();
            if let Action::Free(inst) | Action::Jump(inst) = &mut step.action {
                if users.contains(&at) {
                    *inst = reading(machine, inst, from, to)?;
                }
                if writers.contains(&at) {
                    let Port::Operand(written) = machine[inst.opcode].effect.writes[0].0 else {
                        return None;
                    };
                    inst.operands[usize::from(written)] = Operand::Register(to);
                }
                if self.copied(inst) == Some(to) && self.only_result(inst) == Some(to) {
                    continue;
                }
            }
            steps.push(step);
        }
        Some(steps)
    }

    /// The register that `instruction` only copies.
    fn copied(&self, instruction: &Instruction) -> Option<Reg> {
        let from = reads(self.machine, instruction)
            .next()
            .filter(|_| self.dataflow.is_copy(instruction.opcode))?;
        (self.dataflow.copy(self.only_result(instruction)?, from)? == *instruction).then_some(from)
    }
}
