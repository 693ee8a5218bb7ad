//! Code as a dataflow graph with names, to be drawn or exported.

use synth_isa::{Immediate, OpcodeId, Operand};

/// One side of a rewrite. Both sides have the same outputs, in the same order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flow {
    /// Each instruction with its arguments, after those whose results it uses.
    pub nodes: Vec<(OpcodeId, Vec<FlowWire>)>,
    /// The name of each place that is observed, and what ends up there.
    pub outputs: Vec<(String, FlowWire)>,
}

/// Where a value of a [`Flow`] comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FlowWire {
    /// What a register, a memory or the stack holds at the start.
    Input(String),
    /// A hard-wired register.
    Fixed(String),
    /// A constant or an expression over symbols, and what its operand can hold.
    Immediate(Operand, Immediate),
    /// A node, and one of its results.
    Result(usize, u8),
}

impl FlowWire {
    /// How the code spells it, unless it is a result.
    pub(crate) fn name(&self) -> Option<String> {
        match self {
            FlowWire::Input(name) | FlowWire::Fixed(name) => Some(name.clone()),
            FlowWire::Immediate(Operand::Constant(word), kind) => {
                Some(kind.spell(*word).to_string())
            }
            FlowWire::Immediate(Operand::Symbolic(expr), _) => Some(expr.to_string()),
            FlowWire::Immediate(Operand::Register(_), _) | FlowWire::Result(..) => None,
        }
    }
}
