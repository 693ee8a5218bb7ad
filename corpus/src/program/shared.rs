//! Finds the registers that a file shares with other code, whatever the convention says of them.
//! That is what a global register variable looks like once it is compiled.

use petgraph::Direction::{Incoming, Outgoing};
use synth_isa::{Convention, Machine, Reg};

use super::{Action, BlockId, Function, Program, Step, reads, writes};
use crate::worklist::Worklist;

/// The most that may become of a register's value from some point on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Overwritten,
    /// It lasts until a call or a return that the convention does not give it to.
    Abandoned,
    /// A call, a return or a barrier may read it.
    Passed,
    /// An instruction reads it.
    Read,
}

struct Detective<'a> {
    machine: &'a Machine,
    convention: &'a Convention,
    is_compiled: bool,
    /// By register.
    is_shared: Vec<bool>,
}

impl Program {
    /// The registers that some function uses against the convention: it reads one that nothing gave
    /// it, or uses a saved one without saving it. If the program `is_compiled`, a value that is left
    /// behind unused counts too, since a compiler would have dropped it.
    pub(crate) fn shared_registers(&self, machine: &Machine, is_compiled: bool) -> Vec<Reg> {
        let Some(convention) = machine.convention() else { return Vec::new() };
        let is_shared = vec![false; machine.registers().len()];
        let mut detective = Detective { machine, convention, is_compiled, is_shared };
        self.functions.iter().for_each(|function| detective.examine(function));
        let is_fixed =
            |own| [convention.stack, convention.link].contains(&Some(own)) || machine[own].zero;
        machine
            .registers()
            .filter(|&own| detective.is_shared[own.index()] && !is_fixed(own))
            .collect()
    }
}

impl Detective<'_> {
    fn examine(&mut self, function: &Function) {
        let (machine, Convention { arguments, saved, stack, .. }) = (self.machine, self.convention);
        let [mut is_read, mut is_written, mut is_stored] =
            [(); 3].map(|()| vec![false; self.is_shared.len()]);
        for own in function.steps().filter_map(Step::instruction) {
            let stores = writes(machine, own).next().is_none()
                && !machine[own.opcode].effect.accesses.is_empty()
                && reads(machine, own).any(|read| Some(read) == *stack);
            writes(machine, own).for_each(|written| is_written[written.index()] = true);
            for read in reads(machine, own) {
                is_read[read.index()] = true;
                is_stored[read.index()] |= stores;
            }
        }
        for own in saved.iter().map(|own| own.index()) {
            self.is_shared[own] |= (is_read[own] || is_written[own]) && !is_stored[own];
        }
        let starts = self.fates(function);
        for block in function.blocks.node_indices() {
            let mut fates = self.at_end(function, block, &starts);
            for step in function.blocks[block].steps.iter().rev() {
                self.note(step, &fates);
                self.step_back(step, &mut fates);
            }
            // Code with no label takes its inputs anywhere. A later entry gets what the rest left.
            let is_given = |own: &Reg| {
                function.name.is_empty()
                    || arguments.contains(own)
                    || saved.contains(own)
                    || (block.index() > 0 && is_written[own.index()])
            };
            if function.blocks[block].is_entry {
                for own in machine.registers().filter(|own| fates[own.index()] == Fate::Read) {
                    self.is_shared[own.index()] |= !is_given(&own);
                }
            }
        }
    }

    /// `fates` are those after the step.
    fn note(&mut self, step: &Step, fates: &[Fate]) {
        if let Action::Barrier(barrier) = &step.action {
            for own in barrier.ends.iter().filter(|own| fates[own.index()] == Fate::Read) {
                self.is_shared[own.index()] |= !self.convention.results.contains(own);
            }
        } else if let Some(instruction) = step.instruction().filter(|_| self.is_compiled) {
            for own in writes(self.machine, instruction).map(Reg::index) {
                self.is_shared[own] |= fates[own] == Fate::Abandoned;
            }
        }
    }

    /// At the start of each block.
    fn fates(&self, function: &Function) -> Vec<Vec<Fate>> {
        let blocks = &function.blocks;
        let mut starts = vec![vec![Fate::Overwritten; self.is_shared.len()]; blocks.node_count()];
        let mut pending = Worklist::new(function.reverse_postorder().into_iter().rev().collect());
        while let Some(block) = pending.pop() {
            let mut fates = self.at_end(function, block, &starts);
            blocks[block].steps.iter().rev().for_each(|step| self.step_back(step, &mut fates));
            if fates != starts[block.index()] {
                starts[block.index()] = fates;
                blocks.neighbors_directed(block, Incoming).for_each(|own| pending.push(own));
            }
        }
        starts
    }

    fn at_end(&self, function: &Function, block: BlockId, starts: &[Vec<Fate>]) -> Vec<Fate> {
        let leaving = |own| match &function.blocks[block].exit {
            Some(live) if live.contains(own) => Fate::Passed,
            Some(_) => Fate::Abandoned,
            None => Fate::Overwritten,
        };
        let mut fates: Vec<Fate> = self.machine.registers().map(leaving).collect();
        for next in function.blocks.neighbors_directed(block, Outgoing) {
            fates
                .iter_mut()
                .zip(&starts[next.index()])
                .for_each(|(own, &later)| *own = later.max(*own));
        }
        fates
    }

    fn step_back(&self, step: &Step, fates: &mut [Fate]) {
        let machine = self.machine;
        if let Action::Barrier(barrier) = &step.action {
            barrier.ends.iter().for_each(|own| fates[own.index()] = Fate::Abandoned);
            for own in machine.registers().filter(|&own| barrier.reads.contains(own)) {
                let fate = &mut fates[own.index()];
                // What is read later may be the barrier's own result.
                if *fate < Fate::Passed || barrier.spoils.contains(&own) {
                    *fate = Fate::Passed;
                }
            }
        } else if let Some(instruction) = step.instruction() {
            writes(machine, instruction).for_each(|own| fates[own.index()] = Fate::Overwritten);
            reads(machine, instruction).for_each(|own| fates[own.index()] = Fate::Read);
        }
    }
}
