//! What instructions are worth: those that one machine adds to another, and those that it could.

mod effect;
mod propose;
mod rules;
mod run;
mod savings;

pub use propose::{Proposal, propose};
pub use rules::{OwnRule, own_rules};
pub use run::{Comparison, Request, Rules, Side};
pub use savings::{Saving, Savings};
use synth_isa::{Effect, Machine, Opcode, OpcodeId, OperandType};

/// The opcodes of `machine` that `other` lacks, or has with another meaning. Costs do not count.
pub fn added(machine: &Machine, other: &Machine) -> Vec<OpcodeId> {
    fn meaning(opcode: &Opcode) -> (&str, &[OperandType], &Effect) {
        (opcode.pattern(), opcode.operands(), &opcode.effect)
    }
    let known: Vec<_> = other.opcodes().map(|id| meaning(&other[id])).collect();
    machine.opcodes().filter(|&id| !known.contains(&meaning(&machine[id]))).collect()
}
