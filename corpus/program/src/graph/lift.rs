//! From code to its dataflow graph.

use synth_isa::{Instruction, Live, Port, Reg};

use crate::{Dataflow, Graph, Location, Node, Slot, Value};

/// The most instructions in one graph.
pub const MAX_BLOCK: usize = 2048;

/// How a graph meets the code around it. Memories and the stack have no register.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Boundary {
    /// Where each input arrives.
    pub inputs: Vec<Option<Reg>>,
    /// Where each output must be left. For a register's class, `None` is anywhere.
    pub outputs: Vec<Option<Reg>>,
    /// The registers that may be written, in order of preference for temporaries.
    pub writable: Vec<Reg>,
}

impl Dataflow<'_> {
    /// The graph of at most [`MAX_BLOCK`] instructions. Its outputs are what the code writes
    /// of memory, the stack and the `live` registers.
    pub fn lift(&self, code: &[Instruction], live: &Live) -> (Graph, Boundary) {
        assert!(code.len() <= MAX_BLOCK);
        let machine = self.machine;
        let (mut graph, mut boundary) = (Graph::default(), Boundary::default());
        let mut held = std::collections::BTreeMap::<Location, Value>::new();
        for (instruction, position) in code.iter().zip(0..) {
            let signature = self.signature(instruction.opcode);
            let mut read =
                |&(port, slot): &(Port, Slot)| match (slot, port, instruction.register(port)) {
                    (Slot::Value(_), _, Some(register)) if machine[register].zero => {
                        Value::Zero(machine[register].file)
                    }
                    (Slot::Value(class), _, register) => {
                        *held.entry(Location { class, register }).or_insert_with(|| {
                            graph.inputs.push(class);
                            boundary.inputs.push(register);
                            Value::Input(graph.inputs.len() as u16 - 1)
                        })
                    }
                    (Slot::Immediate(..), Port::Operand(index), _) => {
                        graph.add_immediate(instruction.operands[usize::from(index)].clone())
                    }
                    (Slot::Immediate(..), ..) => unreachable!("an immediate is an operand"),
                };
            let args = signature.args.iter().map(&mut read).collect();
            let home = signature.results.first().and_then(|&(port, _)| instruction.register(port));
            graph.nodes.push(Node { opcode: instruction.opcode, args, home });
            for (&(port, class), result) in signature.results.iter().zip(0..) {
                held.insert(
                    Location::of(instruction, port, class),
                    Value::Result(position, result),
                );
            }
        }
        for (Location { register, .. }, value) in held {
            let observed =
                register.is_none_or(|register| live.contains(register) && !machine[register].zero);
            if observed && matches!(value, Value::Result(..)) {
                graph.outputs.push(value);
                boundary.outputs.push(register);
            }
        }
        boundary.writable = machine.written(code);
        let scratch = machine.files().flat_map(|file| &machine[file].scratch);
        let spare: Vec<Reg> = scratch
            .copied()
            .filter(|r| !live.contains(*r) && !boundary.writable.contains(r))
            .collect();
        boundary.writable.extend(spare);
        (graph, boundary)
    }
}
