//! Syntactic dependences, by which a processor orders its accesses.
//!
//! After `lw a2, 0(a0); xor t0, a2, a2; add a1, a1, t0`, a load through `a1` waits for the first,
//! though `t0` is always 0. No proof about values sees that, so it is checked apart.

use std::collections::BTreeSet;

use synth_isa::{Instruction, Live, Machine, Reg};

use super::AbstractState;
use crate::{Step, reads, writes};

/// What a value depends on. Two values with one source depend on the same loads and inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Source {
    /// 0 for a value that depends on nothing.
    pub id: u32,
    /// Whether a load or a call of this function may be among them.
    pub is_loaded: bool,
}

impl Source {
    pub const NONE: Source = Source { id: 0, is_loaded: false };
}

/// What the registers depend on after some steps, and what each access and jump on the way did.
struct Flow {
    registers: Vec<BTreeSet<Source>>,
    sinks: Vec<BTreeSet<Source>>,
}

fn is_access(machine: &Machine, instruction: &Instruction) -> bool {
    machine[instruction.opcode].effect.accesses.iter().any(|&(memory, _)| machine[memory].volatile)
}

impl AbstractState {
    /// Gives the results of `instruction` their source.
    pub(super) fn pass_sources(&mut self, machine: &Machine, instruction: &Instruction) {
        let mut source = Source::NONE;
        for input in reads(machine, instruction)
            .map(|reg| self.sources[reg.index()])
            .collect::<smallvec::SmallVec<_, 4>>()
        {
            if source.id == 0 {
                source = input;
            } else if input.id != 0 && input.id != source.id {
                source =
                    Source { id: self.family(), is_loaded: source.is_loaded || input.is_loaded };
            }
        }
        if is_access(machine, instruction) {
            source = Source { id: self.family(), is_loaded: true };
        }
        writes(machine, instruction).for_each(|reg| self.sources[reg.index()] = source);
    }

    /// Whether `new` keeps the dependences of `old`, both starting here. One must be kept if it
    /// leads to an access or a jump: among the steps, or later through a register that is
    /// `consumed`. One on a load must also be kept in a register that is `passed_on`.
    pub fn keeps_dependences(
        &self,
        machine: &Machine,
        [old, new]: [&[Step]; 2],
        passed_on: &Live,
        consumed: impl Fn(Reg) -> bool,
    ) -> bool {
        let [old, new] = [old, new].map(|steps| self.flow(machine, steps));
        let is_kept = |reg: Reg| {
            let mut lost = old.registers[reg.index()].difference(&new.registers[reg.index()]);
            lost.all(|source| !(source.is_loaded && passed_on.contains(reg)) && !consumed(reg))
        };
        old.sinks.len() == new.sinks.len()
            && old.sinks.iter().zip(&new.sinks).all(|(old, new)| old.is_subset(new))
            && machine.registers().all(is_kept)
    }

    fn flow(&self, machine: &Machine, steps: &[Step]) -> Flow {
        let single = |source: &Source| BTreeSet::from_iter((source.id != 0).then_some(*source));
        let mut flow =
            Flow { registers: self.sources.iter().map(single).collect(), sinks: Vec::new() };
        for instruction in steps.iter().filter_map(Step::instruction) {
            let inputs = reads(machine, instruction).flat_map(|reg| &flow.registers[reg.index()]);
            let mut sources: BTreeSet<Source> = inputs.copied().collect();
            if is_access(machine, instruction)
                || machine[instruction.opcode].effect.control.is_some()
            {
                let loaded = Source { id: u32::MAX - flow.sinks.len() as u32, is_loaded: true };
                flow.sinks.push(std::mem::replace(&mut sources, BTreeSet::from([loaded])));
            }
            writes(machine, instruction)
                .for_each(|reg| flow.registers[reg.index()] = sources.clone());
        }
        flow
    }
}
