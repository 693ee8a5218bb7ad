//! The known bits and the demanded bits of a graph's values, which discharge a rule's context.

use smallvec::SmallVec;
use synth_isa::term::{KnownBits, TermId, mask};
use synth_isa::{Operand, Port};

use crate::liveness::demand_operands;
use crate::{Class, Dataflow, Graph, Node, Value};

/// What the code around a graph tells of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Around<'a> {
    /// By input. Nothing is known of those past the end.
    pub known: &'a [KnownBits],
    /// By output. Those past the end are wholly demanded.
    pub demanded: &'a [u64],
}

/// For each node, the bits of its first result. Other results are unknown and wholly demanded.
#[derive(Clone, Debug)]
pub struct GraphBits {
    inputs: SmallVec<KnownBits, 8>,
    known: SmallVec<KnownBits, 8>,
    demanded: SmallVec<u64, 8>,
}

const UNKNOWN: KnownBits = KnownBits { certain: 0, possible: u64::MAX };

impl GraphBits {
    /// Runs both analyses. Nothing passes through a node that may give poison.
    pub fn of(dataflow: &Dataflow<'_>, graph: &Graph, around: Around<'_>) -> Self {
        let mut bits = GraphBits {
            inputs: around.known.into(),
            known: SmallVec::new(),
            demanded: graph.nodes.iter().map(|_| 0).collect(),
        };
        for node in &graph.nodes {
            let terms = known_terms(dataflow, node, |arg| bits.known(graph, arg));
            let known = first_result(dataflow, node).map_or(UNKNOWN, |id| terms[id.index()]);
            bits.known.push(known);
        }
        for (position, &output) in graph.outputs.iter().enumerate() {
            bits.demand(output, around.demanded.get(position).copied().unwrap_or(u64::MAX));
        }
        for (position, node) in graph.nodes.iter().enumerate().rev() {
            if node.args.iter().any(|arg| matches!(arg, Value::Result(..))) {
                bits.demand_arguments(dataflow, graph, position);
            }
        }
        bits
    }

    /// What is known of a value. Bits past its width may seem to be unknown.
    pub fn known(&self, graph: &Graph, value: Value) -> KnownBits {
        match (value, graph.immediate(value)) {
            (Value::Input(input), _) => {
                self.inputs.get(usize::from(input)).copied().unwrap_or(UNKNOWN)
            }
            (Value::Result(node, 0), _) => self.known[usize::from(node)],
            (Value::Zero(_), _) => KnownBits::constant(0),
            (_, Some(&Operand::Constant(word))) => KnownBits::constant(word),
            (Value::Result(..) | Value::Immediate(_), _) => UNKNOWN,
        }
    }

    /// The bits of a value that can affect an output.
    pub fn demanded(&self, value: Value) -> u64 {
        if let Value::Result(node, 0) = value { self.demanded[usize::from(node)] } else { u64::MAX }
    }

    fn demand(&mut self, value: Value, bits: u64) {
        if let Value::Result(node, 0) = value {
            self.demanded[usize::from(node)] |= bits;
        }
    }

    /// Only immediates count as known here. Else each operand of `and x, x` could excuse the other.
    fn demand_arguments(&mut self, dataflow: &Dataflow<'_>, graph: &Graph, position: usize) {
        let node = &graph.nodes[position];
        let effect = &dataflow.machine[node.opcode].effect;
        let immediate =
            |arg| if graph.immediate(arg).is_some() { self.known(graph, arg) } else { UNKNOWN };
        let known = known_terms(dataflow, node, immediate);
        let mut demanded: SmallVec<u64, 24> = known.iter().map(|_| 0).collect();
        let first = first_result(dataflow, node);
        for (&(_, id), result) in effect.writes.iter().zip(0..) {
            demanded[id.index()] |=
                if result == 0 && first.is_some() { self.demanded[position] } else { u64::MAX };
        }
        effect.accesses.iter().for_each(|&(_, id)| demanded[id.index()] = u64::MAX);
        demand_operands(&effect.terms, &known, &mut demanded);
        for (&arg, &(port, _)) in node.args.iter().zip(&dataflow.signature(node.opcode).args) {
            let leaf =
                effect.reads.iter().find(|read| read.0 == port && !dataflow.machine.is_partial());
            self.demand(arg, leaf.map_or(u64::MAX, |&(_, id)| demanded[id.index()]));
        }
    }
}

/// The term of a node's first result, if that is a register and a total function.
fn first_result(dataflow: &Dataflow<'_>, node: &Node) -> Option<TermId> {
    let &(port, id) = dataflow.machine[node.opcode].effect.writes.first()?;
    let is_first = matches!(dataflow.signature(node.opcode).results.first(), Some(&(first, Class::Register(_))) if first == port);
    (is_first && !dataflow.machine.is_partial()).then_some(id)
}

/// What is known of each term of a node's effect.
fn known_terms(
    dataflow: &Dataflow<'_>,
    node: &Node,
    of: impl Fn(Value) -> KnownBits,
) -> SmallVec<KnownBits, 24> {
    let (effect, args) =
        (&dataflow.machine[node.opcode].effect, &dataflow.signature(node.opcode).args);
    let mut known = SmallVec::<KnownBits, 24>::new();
    for id in effect.terms.ids() {
        let read = effect
            .reads
            .iter()
            .find(|read| read.1 == id && matches!(read.0, Port::Operand(_) | Port::Register(_)));
        known.push(match read.and_then(|read| args.iter().position(|arg| arg.0 == read.0)) {
            Some(arg) => of(node.args[arg]).within(mask(effect.terms.width(id))),
            None => KnownBits::of(&effect.terms, id, |operand| known[operand.index()]),
        });
    }
    known
}
