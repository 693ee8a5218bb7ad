//! What instructions are worth: those that one machine adds to another, and those that it could.

mod effect;
mod propose;
mod rules;
mod run;
mod savings;

use std::collections::HashSet;

pub use propose::{Proposal, propose};
pub use rules::{OwnRule, own_rules};
pub use run::{Comparison, Request, Rules, Side};
pub use savings::{Saving, Savings};
use synth_isa::{Machine, OpcodeId};

/// The opcodes of `machine` that `other` lacks, or has with another meaning. Costs do not count.
pub fn added(machine: &Machine, other: &Machine) -> Vec<OpcodeId> {
    let meaning = |machine: &Machine, id: OpcodeId| {
        let opcode = &machine[id];
        synth_learn::state::digest((opcode.pattern(), opcode.operands(), &opcode.effect))
    };
    let known: HashSet<_> = other.opcodes().map(|id| meaning(other, id)).collect();
    machine.opcodes().filter(|&id| !known.contains(&meaning(machine, id))).collect()
}
