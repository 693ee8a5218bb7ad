//! Exact register allocation and scheduling, by backtracking over every order and register.
//!
//! [`Dataflow::regalloc`] is quick and may add a copy that was not needed. To rule a small graph
//! out, a search must know for sure that it cannot run without one.

use smallvec::SmallVec;
use synth_isa::{Instruction, Operand, Port, Reg};
use synth_program::{Boundary, Class, Dataflow, Graph, Value};

struct Allocator<'a> {
    dataflow: &'a Dataflow<'a>,
    graph: &'a Graph,
    boundary: &'a Boundary,
    /// The value in each register.
    holds: Vec<Option<Value>>,
    order: Vec<u16>,
    code: Vec<Instruction>,
}

/// Code for `graph` within `boundary` with one instruction for each node, if there is any.
pub fn exact_regalloc(
    dataflow: &Dataflow<'_>,
    graph: &Graph,
    boundary: &Boundary,
) -> Option<Vec<Instruction>> {
    let machine = dataflow.machine;
    let held = |register: Reg| match boundary.inputs.iter().position(|&reg| reg == Some(register)) {
        Some(input) => Some(Value::Input(input as u16)),
        None => machine[register].zero.then_some(Value::Zero(machine[register].file)),
    };
    let holds = machine.registers().map(held).collect();
    let mut allocator =
        Allocator { dataflow, graph, boundary, holds, order: Vec::new(), code: Vec::new() };
    allocator.extend().then_some(allocator.code)
}

impl Allocator<'_> {
    fn extend(&mut self) -> bool {
        let pending: Vec<u16> = self.pending().collect();
        if pending.is_empty() {
            return self.dataflow.can_run(self.graph, &self.order)
                && self
                    .duties()
                    .all(|(value, register)| self.holds[register.index()] == Some(value));
        }
        pending.into_iter().any(|position| {
            let node = &self.graph.nodes[usize::from(position)];
            let exchanged = self.dataflow.signature(node.opcode).commutes.map(|(a, b)| {
                let mut args = node.args.clone();
                args.swap(a, b);
                args
            });
            self.order.push(position);
            let fits = [node.args.clone()].into_iter().chain(exchanged).any(|args| {
                self.read(position, &args)
                    .is_some_and(|mut instruction| self.write(position, &mut instruction, 0))
            });
            self.order.pop();
            fits
        })
    }

    fn pending(&self) -> impl Iterator<Item = u16> {
        (0..self.graph.nodes.len() as u16).filter(|node| !self.order.contains(node))
    }

    fn duties(&self) -> impl Iterator<Item = (Value, Reg)> {
        let outputs = self.graph.outputs.iter().zip(&self.boundary.outputs);
        outputs.filter_map(|(&value, &register)| Some((value, register?)))
    }

    fn is_needed(&self, value: Value) -> bool {
        self.graph.outputs.contains(&value)
            || self.pending().any(|node| self.graph.nodes[usize::from(node)].args.contains(&value))
    }

    /// The instruction of a node with the operands that it reads, if they are all there.
    fn read(&self, node: u16, args: &[Value]) -> Option<Instruction> {
        let (machine, opcode) = (self.dataflow.machine, self.graph.nodes[usize::from(node)].opcode);
        let blank = machine[opcode].operands().iter().map(|_| Operand::Constant(0));
        let mut operands = SmallVec::from_iter(blank);
        for (&arg, &(port, _)) in args.iter().zip(&self.dataflow.signature(opcode).args) {
            let holds = |register: &Reg| self.holds[register.index()] == Some(arg);
            match port {
                Port::Operand(position) => {
                    let register = || machine.registers().find(holds).map(Operand::Register);
                    operands[usize::from(position)] =
                        self.graph.immediate(arg).cloned().or_else(register)?;
                }
                Port::Register(fixed) if !holds(&fixed) => return None,
                Port::Register(_) | Port::Memory(_) | Port::Stack(_) => {}
            }
        }
        Some(Instruction { opcode, operands })
    }

    /// Tries each register for the node's results from `result` on, and then the other nodes.
    fn write(&mut self, node: u16, instruction: &mut Instruction, result: u8) -> bool {
        let (machine, signature) =
            (self.dataflow.machine, self.dataflow.signature(instruction.opcode));
        let Some(&(port, class)) = signature.results.get(usize::from(result)) else {
            self.code.push(instruction.clone());
            return self.extend() || self.code.pop().is_none();
        };
        let (Class::Register(file), value) = (class, Value::Result(node, result)) else {
            return self.write(node, instruction, result + 1);
        };
        let is_chosen =
            matches!(port, Port::Operand(_)) && signature.args.iter().all(|arg| arg.0 != port);
        let mut options: Vec<Reg> = if is_chosen {
            let is_allowed = |&reg: &Reg| {
                machine[reg].file == file
                    && (!machine[reg].reserved || self.duties().any(|duty| duty == (value, reg)))
            };
            let writable = self.boundary.writable.iter().copied();
            writable.filter(is_allowed).chain(machine[file].zero).collect()
        } else {
            instruction.register(port).into_iter().collect()
        };
        options.retain(|&register| match self.holds[register.index()] {
            Some(Value::Zero(_)) => !self.is_needed(value),
            held => {
                self.boundary.writable.contains(&register)
                    && held.is_none_or(|held| !self.is_needed(held))
            }
        });
        // One free register that nothing singles out is as good as another.
        let mut ordinary = 0;
        options.retain(|&register| {
            ordinary += usize::from(!self.is_special(register));
            ordinary <= 1 || self.is_special(register)
        });
        options.into_iter().any(|register| {
            if let (Port::Operand(position), true) = (port, is_chosen) {
                instruction.operands[usize::from(position)] = Operand::Register(register);
            }
            let old = self.holds[register.index()];
            self.holds[register.index()] = if machine[register].zero { old } else { Some(value) };
            let fits = self.write(node, instruction, result + 1);
            self.holds[register.index()] = old;
            fits
        })
    }

    fn is_special(&self, register: Reg) -> bool {
        let names_it = |node: &synth_program::Node| {
            let signature = self.dataflow.signature(node.opcode);
            let read = signature.args.iter().map(|arg| arg.0);
            read.chain(signature.results.iter().map(|result| result.0))
                .any(|port| port == Port::Register(register))
        };
        self.boundary.outputs.contains(&Some(register)) || self.graph.nodes.iter().any(names_it)
    }
}
