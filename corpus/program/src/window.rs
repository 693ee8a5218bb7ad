//! Windows: an instruction with those whose results only it needs, however far apart they stand.

use smallvec::SmallVec;
use synth_isa::term::mask;
use synth_isa::{Instruction, Live, Machine, Port, Reg};

use crate::Step;
use crate::{Boundary, Class, Dataflow, Graph, Node, Slot, Value};

/// The most instructions in a window.
pub const MAX_WINDOW: usize = 6;

/// How far above its last instruction a window reaches.
const REACH: usize = 48;

/// Some steps of a block that compute one register from others. Without the last of them,
/// nothing reads what the rest compute.
#[derive(Clone, Debug)]
pub struct Window {
    /// Their positions, in order.
    pub members: SmallVec<usize, MAX_WINDOW>,
    /// The same for every naming, order and spacing of them.
    pub graph: Graph,
    /// For each input, its register, and a member that reads it there.
    pub inputs: SmallVec<(Reg, usize), 4>,
    /// What the last member writes.
    pub output: Reg,
}

/// A block's steps, with what is live before each and after the last.
#[derive(Clone, Copy, Debug)]
pub struct Windows<'a> {
    /// The machine.
    pub dataflow: &'a Dataflow<'a>,
    /// The steps.
    pub steps: &'a [Step],
    /// One more than there are steps.
    pub live: &'a [Live],
}

impl Windows<'_> {
    /// The window of up to `limit` steps that ends at `root`, nearer producers first.
    pub fn at(&self, root: usize, limit: usize) -> Option<Window> {
        let output = self.result(root)?;
        let mut members = SmallVec::<usize, MAX_WINDOW>::from([root]);
        let mut rounds = 0;
        // A producer with two users can join only after both have.
        while members.len() < limit && std::mem::replace(&mut rounds, members.len()) < members.len()
        {
            for user in members.clone() {
                for register in crate::reads(self.dataflow.machine, self.steps[user].free()?) {
                    if let Some(producer) =
                        self.producer(register, user).filter(|own| !members.contains(own))
                        && members.len() < limit
                        && root - producer <= REACH
                        && self.result(producer) == Some(register)
                        && self.only_feeds(producer, register, &members)
                    {
                        members.push(producer);
                    }
                }
            }
        }
        members.sort_unstable();
        let mut window =
            Window { members, graph: Graph::default(), inputs: SmallVec::new(), output };
        let result = self.add(&mut window, root, &mut SmallVec::new());
        window.graph.outputs.push(result);
        Some(window)
    }

    /// The register that a step writes, if it may change and does nothing else.
    fn result(&self, position: usize) -> Option<Reg> {
        let instruction = self.steps[position].free()?;
        let signature = self.dataflow.signature(instruction.opcode);
        let is_pure = |&(port, _): &(Port, Slot)| matches!(port, Port::Operand(_));
        match signature.results[..] {
            [(port @ Port::Operand(_), _)] if signature.args.iter().all(is_pure) => {
                instruction.register(port)
            }
            _ => None,
        }
    }

    /// The step above `user` that gives `register` its value, with only straight-line code between.
    fn producer(&self, register: Reg, user: usize) -> Option<usize> {
        let above = (user.saturating_sub(REACH)..user)
            .rev()
            .take_while(|&at| self.steps[at].straight().is_some());
        above.into_iter().find(|&at| self.steps[at].writes(self.dataflow.machine, register))
    }

    fn only_feeds(&self, producer: usize, register: Reg, members: &[usize]) -> bool {
        let machine = self.dataflow.machine;
        for (at, step) in self.steps.iter().enumerate().skip(producer + 1) {
            let is_member = members.contains(&at);
            if !self.live[at].contains(register) || is_member && step.writes(machine, register) {
                return true;
            } else if !is_member
                && (step.reads(machine, register) || step.writes(machine, register))
            {
                return false;
            }
        }
        !self.live[self.steps.len()].contains(register)
    }

    /// Adds a member's node after those that it uses. `added` has the member of each node.
    fn add(
        &self,
        window: &mut Window,
        member: usize,
        added: &mut SmallVec<usize, MAX_WINDOW>,
    ) -> Value {
        if let Some(node) = added.iter().position(|&own| own == member) {
            return Value::Result(node as u16, 0);
        }
        let (machine, instruction) =
            (self.dataflow.machine, self.steps[member].free().expect("a member is free"));
        let signature = self.dataflow.signature(instruction.opcode);
        let mut ports: SmallVec<Port, 4> = signature.args.iter().map(|arg| arg.0).collect();
        let inner = |window: &Window, port| {
            self.producer(instruction.register(port)?, member)
                .filter(|own| window.members.contains(own))
        };
        if let Some((a, b)) = signature.commutes {
            let key = |port| {
                inner(window, port).and_then(|own| self.steps[own].free()).map(|own| own.opcode)
            };
            if key(ports[a]) < key(ports[b]) {
                ports.swap(a, b);
            }
        }
        let mut args = SmallVec::new();
        for port in ports {
            args.push(match (port, instruction.register(port), inner(window, port)) {
                (_, _, Some(producer)) => self.add(window, producer, added),
                (_, Some(register), _) if machine[register].zero => {
                    Value::Zero(machine[register].file)
                }
                (_, Some(register), _) => self.input(window, register, member),
                (Port::Operand(at), None, _) => {
                    window.graph.add_immediate(instruction.operands[usize::from(at)].clone())
                }
                _ => unreachable!("a member reads only its operands"),
            });
        }
        window.graph.nodes.push(Node { opcode: instruction.opcode, args, home: None });
        added.push(member);
        Value::Result(added.len() as u16 - 1, 0)
    }

    fn input(&self, window: &mut Window, register: Reg, reader: usize) -> Value {
        let machine = self.dataflow.machine;
        let is_same = |&(own, other): &(Reg, usize)| {
            own == register
                && !self.steps[other.min(reader)..other.max(reader)]
                    .iter()
                    .any(|step| step.writes(machine, register))
        };
        Value::Input(window.inputs.iter().position(is_same).unwrap_or_else(|| {
            window.inputs.push((register, reader));
            window.graph.inputs.push(Class::Register(machine[register].file));
            window.inputs.len() - 1
        }) as u16)
    }
}

/// A window's graph as code of its own.
#[derive(Clone, Debug)]
pub struct Spelled {
    /// Its instructions.
    pub code: Vec<Instruction>,
    /// The register of each input.
    pub inputs: Vec<Reg>,
    /// That of the result, which is no input's.
    pub output: Reg,
}

impl Spelled {
    /// These bits of its result, and nothing else.
    pub fn live(&self, machine: &Machine, bits: u64) -> Live {
        let mut live = Live::none(machine);
        live.set(self.output, bits & mask(machine[self.output].width));
        live
    }
}

impl Dataflow<'_> {
    /// Other `code` for a spelled window, as a graph over the window's inputs. `None` if it is the
    /// same code, or reads anything else.
    pub fn replacement(
        &self,
        window: &Graph,
        spelled: &Spelled,
        code: &[Instruction],
    ) -> Option<Graph> {
        (code != spelled.code).then_some(())?;
        let (graph, boundary) = self.lift(code, &spelled.live(self.machine, u64::MAX));
        (boundary.outputs == [Some(spelled.output)]).then_some(())?;
        let position = |&own| spelled.inputs.iter().position(|&input| Some(input) == own);
        let inputs: Vec<usize> = boundary.inputs.iter().map(position).collect::<Option<_>>()?;
        let mut graph = Graph { inputs: window.inputs.clone(), ..graph.without_copies(self) };
        graph.redirect(|value| {
            if let Value::Input(own) = value {
                Value::Input(inputs[usize::from(own)] as u16)
            } else {
                value
            }
        });
        graph.nodes.iter_mut().for_each(|node| node.home = None);
        Some(graph)
    }

    /// Gives a graph with one output the first scratch registers: the result, then the inputs.
    pub fn spell(&self, graph: &Graph) -> Option<Spelled> {
        let machine = self.machine;
        let mut spare: Vec<Reg> =
            machine.files().flat_map(|file| &machine[file].scratch).copied().collect();
        let mut take =
            |class| {
                Some(spare.remove(
                    spare.iter().position(|&own| Class::Register(machine[own].file) == class)?,
                ))
            };
        let output = take(graph.class(self, graph.outputs[0])?)?;
        let inputs: Vec<Reg> =
            graph.inputs.iter().map(|&class| take(class)).collect::<Option<_>>()?;
        spare.insert(0, output);
        let boundary = Boundary {
            inputs: inputs.iter().copied().map(Some).collect(),
            outputs: vec![Some(output)],
            writable: spare,
        };
        Some(Spelled { code: self.regalloc(graph, &boundary)?.0, inputs, output })
    }
}
