//! Dataflow graphs. Nodes are kept in an order in which they could run.

mod bits;
mod lift;
mod order;
mod regalloc;
mod signature;

pub use bits::{Around, GraphBits};
pub use lift::{Boundary, MAX_BLOCK};
pub use signature::{Class, Dataflow, Location, Signature, Slot};
use smallvec::SmallVec;
use synth_isa::{Cost, FileId, OpcodeId, Operand, Reg};

/// An argument of a node, or an output of a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    /// A position in [`Graph::inputs`].
    Input(u16),
    /// A node, and one of its results.
    Result(u16, u8),
    /// The hard-wired zero of a file.
    Zero(FileId),
    /// A position in [`Graph::immediates`].
    Immediate(u16),
}

/// An instruction over values.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    /// What it does.
    pub opcode: OpcodeId,
    /// One for each of [`crate::Signature::args`].
    pub args: SmallVec<Value, 4>,
    /// The register that its first result would rather have.
    pub home: Option<Reg>,
}

/// Straight-line code as a pure function from inputs to outputs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Graph {
    /// What is read before it is written.
    pub inputs: SmallVec<Class, 8>,
    /// Constants and symbolic expressions.
    pub immediates: SmallVec<Operand, 4>,
    /// Each after those whose results it uses.
    pub nodes: SmallVec<Node, 4>,
    /// What is observed at the end.
    pub outputs: SmallVec<Value, 4>,
}

impl Graph {
    /// The cost of the nodes. Copies that registers may need are not in it.
    pub fn cost(&self, dataflow: &Dataflow<'_>) -> Cost {
        self.nodes.iter().map(|node| dataflow.machine[node.opcode].cost).sum()
    }

    /// The class of a value; `None` for an immediate.
    pub fn class(&self, dataflow: &Dataflow<'_>, value: Value) -> Option<Class> {
        match value {
            Value::Input(input) => Some(self.inputs[usize::from(input)]),
            Value::Result(node, result) => Some(
                dataflow.signature(self.nodes[usize::from(node)].opcode).results
                    [usize::from(result)]
                .1,
            ),
            Value::Zero(file) => Some(Class::Register(file)),
            Value::Immediate(_) => None,
        }
    }

    /// The results of the node at `position`, with their classes.
    pub fn results(
        &self,
        dataflow: &Dataflow<'_>,
        position: usize,
    ) -> impl Iterator<Item = (Value, Class)> {
        let results = &dataflow.signature(self.nodes[position].opcode).results;
        results
            .iter()
            .zip(0..)
            .map(move |(&(_, class), result)| (Value::Result(position as u16, result), class))
    }

    /// Whether it computes one register from registers and immediates alone.
    pub fn is_expression(&self, dataflow: &Dataflow<'_>) -> bool {
        self.outputs.len() == 1 && self.nodes.iter().all(|node| dataflow.is_pure(node.opcode))
    }

    /// The operand behind an `Immediate`.
    pub fn immediate(&self, value: Value) -> Option<&Operand> {
        if let Value::Immediate(index) = value {
            Some(&self.immediates[usize::from(index)])
        } else {
            None
        }
    }

    /// Adds an immediate.
    pub fn add_immediate(&mut self, operand: Operand) -> Value {
        let known = self.immediates.iter().position(|known| *known == operand);
        Value::Immediate(known.unwrap_or_else(|| {
            self.immediates.push(operand);
            self.immediates.len() - 1
        }) as u16)
    }

    /// Changes every use of a value, by nodes and as an output.
    pub fn redirect(&mut self, mut change: impl FnMut(Value) -> Value) {
        let args = self.nodes.iter_mut().flat_map(|node| &mut node.args);
        args.chain(&mut self.outputs).for_each(|value| *value = change(*value));
    }

    /// The value that a node only copies.
    pub fn copied_by(&self, dataflow: &Dataflow<'_>, node: &Node) -> Option<Value> {
        if !dataflow.is_copy(node.opcode) {
            return None;
        }
        let mut others =
            node.args.iter().filter(|&&arg| self.immediate(arg) != Some(&Operand::Constant(0)));
        others.next().copied().filter(|_| others.next().is_none())
    }

    /// The same function without nodes that only copy.
    pub fn without_copies(mut self, dataflow: &Dataflow<'_>) -> Graph {
        for position in 0..self.nodes.len() {
            if let Some(source) = self.copied_by(dataflow, &self.nodes[position]) {
                self.redirect(|value| {
                    if value == Value::Result(position as u16, 0) { source } else { value }
                });
            }
        }
        self.without_dead_nodes()
    }

    /// The same function without the nodes that no output depends on.
    pub fn without_dead_nodes(self) -> Graph {
        let needed = self.needed();
        let order: SmallVec<u16, 16> =
            (0..self.nodes.len() as u16).filter(|&n| needed[usize::from(n)]).collect();
        self.arranged(&order)
    }

    /// For each node, whether an output depends on it. The nodes may be in any order.
    pub fn needed(&self) -> SmallVec<bool, 16> {
        let mut needed = SmallVec::from_iter(std::iter::repeat_n(false, self.nodes.len()));
        let mut pending = SmallVec::<Value, 16>::from(&self.outputs[..]);
        while let Some(value) = pending.pop() {
            if let Value::Result(node, _) = value
                && !std::mem::replace(&mut needed[usize::from(node)], true)
            {
                pending.extend(&self.nodes[usize::from(node)].args);
            }
        }
        needed
    }

    /// Only the nodes in `order`, which must be all that are used.
    pub(crate) fn arranged(mut self, order: &[u16]) -> Graph {
        let mut moved_to =
            SmallVec::<u16, 16>::from_iter(std::iter::repeat_n(u16::MAX, self.nodes.len()));
        for (&old, new) in order.iter().zip(0..) {
            moved_to[usize::from(old)] = new;
        }
        self.nodes = order.iter().map(|&old| self.nodes[usize::from(old)].clone()).collect();
        self.redirect(|value| match value {
            Value::Result(node, result) => Value::Result(moved_to[usize::from(node)], result),
            other => other,
        });
        self
    }
}
