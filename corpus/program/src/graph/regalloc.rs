//! Register allocation for straight-line code, by one greedy linear scan with no spilling: gives each
//! value of a dataflow graph a register, and adds the copies that it must.
//!
//! A value goes where the boundary wants it, else where it was before, else to a dead register.
//! Outputs that end up elsewhere are resolved as parallel moves.
//! A graph that was only lifted comes back as the code that it was.

use smallvec::SmallVec;
use synth_isa::{FileId, Instruction, Operand, Port, Reg};

use crate::{Boundary, Class, Dataflow, Graph, Node, Slot, Value};

/// The time at which outputs are used. Node n runs at time n.
const END: usize = usize::MAX;

struct Allocator<'a> {
    dataflow: &'a Dataflow<'a>,
    graph: &'a Graph,
    boundary: &'a Boundary,
    /// By register.
    holds: Vec<Option<Value>>,
    /// By [`Allocator::index`]; `None` if it is never used.
    last_use: Vec<Option<usize>>,
    results_per_node: usize,
    code: Vec<Instruction>,
}

impl Dataflow<'_> {
    /// Code for `graph` within `boundary`, with the register that each output is left in.
    /// `None` if the registers do not suffice, or an operand does not take the name that it is given.
    pub fn regalloc(
        &self,
        graph: &Graph,
        boundary: &Boundary,
    ) -> Option<(Vec<Instruction>, Vec<Option<Reg>>)> {
        let in_order = Allocator::new(self, graph, boundary).run();
        if in_order.as_ref().is_some_and(|(code, _)| code.len() == graph.nodes.len()) {
            return in_order;
        }
        let reordered = self
            .readers_first(graph, boundary)
            .and_then(|graph| Allocator::new(self, &graph, boundary).run());
        in_order.into_iter().chain(reordered).min_by_key(|(code, _)| code.len())
    }

    /// Moves the users of each input ahead of the output that takes its register.
    fn readers_first(&self, graph: &Graph, boundary: &Boundary) -> Option<Graph> {
        let mut constraints = Vec::new();
        for (&output, register) in graph.outputs.iter().zip(&boundary.outputs) {
            if let Value::Result(writer, _) = output
                && let Some(input) = boundary
                    .inputs
                    .iter()
                    .position(|held_in| held_in.is_some() && held_in == register)
            {
                let reads =
                    |(node, _): &(&Node, u16)| node.args.contains(&Value::Input(input as u16));
                constraints.extend(
                    graph.nodes.iter().zip(0..).filter(reads).map(|(_, reader)| (reader, writer)),
                );
            }
        }
        if constraints.iter().all(|(reader, writer)| reader <= writer) {
            return None;
        }
        self.schedule(graph.clone(), 0..graph.nodes.len() as u16, &constraints)
    }
}

impl<'a> Allocator<'a> {
    fn new(dataflow: &'a Dataflow<'a>, graph: &'a Graph, boundary: &'a Boundary) -> Self {
        let results = graph.nodes.iter().map(|node| dataflow.signature(node.opcode).results.len());
        let results_per_node = results.max().unwrap_or(0);
        let mut allocator = Allocator {
            dataflow,
            graph,
            boundary,
            holds: vec![None; dataflow.machine.registers().len()],
            last_use: vec![None; graph.inputs.len() + graph.nodes.len() * results_per_node],
            results_per_node,
            code: Vec::with_capacity(graph.nodes.len()),
        };
        let uses = graph
            .nodes
            .iter()
            .enumerate()
            .flat_map(|(time, node)| node.args.iter().map(move |&arg| (arg, time)));
        for (value, time) in uses.chain(graph.outputs.iter().map(|&output| (output, END))) {
            if let Some(index) = allocator.index(value) {
                allocator.last_use[index] = Some(time);
            }
        }
        for (register, input) in boundary.inputs.iter().zip(0..) {
            register
                .inspect(|register| allocator.holds[register.index()] = Some(Value::Input(input)));
        }
        allocator
    }

    fn run(mut self) -> Option<(Vec<Instruction>, Vec<Option<Reg>>)> {
        (0..self.graph.nodes.len()).try_for_each(|time| self.emit(time))?;
        self.settle_outputs()?;
        let place =
            |(&value, &fixed): (&Value, &Option<Reg>)| fixed.or_else(|| self.register_of(value));
        let places = self.graph.outputs.iter().zip(&self.boundary.outputs).map(place).collect();
        Some((self.code, places))
    }

    fn index(&self, value: Value) -> Option<usize> {
        match value {
            Value::Input(input) => Some(input.into()),
            Value::Result(node, result) => Some(
                self.graph.inputs.len()
                    + usize::from(node) * self.results_per_node
                    + usize::from(result),
            ),
            Value::Zero(_) | Value::Immediate(_) => None,
        }
    }

    fn last_use(&self, value: Value) -> Option<usize> {
        self.last_use[self.index(value)?]
    }

    fn holders(&self, value: Value) -> impl Iterator<Item = Reg> {
        self.dataflow
            .machine
            .registers()
            .filter(move |register| self.holds[register.index()] == Some(value))
    }

    fn register_of(&self, value: Value) -> Option<Reg> {
        if let Value::Zero(file) = value {
            self.dataflow.machine[file].zero
        } else {
            self.holders(value).next()
        }
    }

    /// Each output that has a register, and that register.
    fn duties(&self) -> impl Iterator<Item = (Value, Reg)> + use<'a> {
        self.graph
            .outputs
            .iter()
            .zip(&self.boundary.outputs)
            .filter_map(|(&value, &register)| Some((value, register?)))
    }

    /// Whether `register` may be overwritten, given that nothing before `time` still reads.
    fn is_free(&self, register: Reg, time: usize) -> bool {
        let is_spare = |value| {
            self.last_use(value).is_none_or(|last| last < time)
                || (self.holders(value).count() > 1
                    && !self.duties().any(|duty| duty == (value, register)))
        };
        self.boundary.writable.contains(&register)
            && self.holds[register.index()].is_none_or(is_spare)
    }

    /// A register for `value` from `time` on: where it must end up, where it was, or a spare.
    fn choose(
        &self,
        value: Value,
        file: FileId,
        home: Option<Reg>,
        time: usize,
        taken: &[Reg],
    ) -> Option<Reg> {
        let machine = self.dataflow.machine;
        let last_use = self.last_use(value);
        if last_use.is_none() && home.is_some_and(|home| machine[home].zero) {
            return home;
        }
        let goals = self.duties().filter(|&(duty, _)| duty == value).map(|(_, register)| register);
        let spare =
            self.boundary.writable.iter().copied().filter(|&register| !machine[register].reserved);
        let usable = |&register: &Reg| {
            machine[register].file == file
                && !taken.contains(&register)
                && self.is_free(register, time)
        };
        let mut options = goals.chain(home).chain(spare).filter(usable).peekable();
        let blocks = |register: Reg| {
            self.duties().any(|(other, goal)| {
                goal == register
                    && other != value
                    && !matches!(other, Value::Result(node, _) if Some(node.into()) >= last_use)
            })
        };
        let first = *options.peek()?;
        Some(options.find(|&register| !blocks(register)).unwrap_or(first))
    }

    fn copy(&mut self, to: Reg, value: Value) -> Option<()> {
        self.code.push(self.dataflow.copy(to, self.register_of(value)?)?);
        self.holds[to.index()] = Some(value);
        Some(())
    }

    /// Frees `register` from `until` on, by copying its value elsewhere at `time`.
    fn evacuate(&mut self, register: Reg, time: usize, until: usize, taken: &[Reg]) -> Option<()> {
        if self.is_free(register, until) {
            return Some(());
        }
        let value =
            self.holds[register.index()].filter(|_| self.boundary.writable.contains(&register))?;
        let taken: SmallVec<Reg, 8> = taken.iter().copied().chain([register]).collect();
        self.copy(
            self.choose(value, self.dataflow.machine[register].file, None, time, &taken)?,
            value,
        )
    }

    /// If an output's register holds another output, moves that one to its own register now.
    fn make_way(&mut self, result: Value, time: usize) {
        for (_, goal) in self.duties().filter(|&(duty, _)| duty == result) {
            if let Some(occupant) =
                self.holds[goal.index()].filter(|_| !self.is_free(goal, time + 1))
                && let Some((_, target)) = self
                    .duties()
                    .find(|&(duty, target)| duty == occupant && self.is_free(target, time))
            {
                self.copy(target, occupant);
            }
        }
    }

    fn emit(&mut self, time: usize) -> Option<()> {
        let (graph, dataflow) = (self.graph, self.dataflow);
        let node = &graph.nodes[time];
        let signature = dataflow.signature(node.opcode);
        let results =
            || graph.results(dataflow, time).zip(signature.results.iter().map(|&(port, _)| port));
        results().for_each(|((result, _), _)| self.make_way(result, time));

        let mut operands = SmallVec::from_iter(std::iter::repeat_n(
            Operand::Constant(0),
            dataflow.machine[node.opcode].operands().len(),
        ));
        let mut read = SmallVec::<Reg, 4>::new();
        for (&arg, &(port, slot)) in node.args.iter().zip(&signature.args) {
            match (port, graph.immediate(arg)) {
                (Port::Operand(position), Some(immediate)) => {
                    if let (Operand::Symbolic(expr), Slot::Immediate(kind, _)) = (immediate, slot)
                        && !dataflow.machine.can_spell(&kind, expr)
                    {
                        return None;
                    }
                    operands[usize::from(position)] = immediate.clone()
                }
                (Port::Operand(position), None) => {
                    let mut register = self.register_of(arg)?;
                    // A two-address form overwrites this operand, so it may need a copy to work on.
                    if let Some(((result, _), _)) = results().find(|&(_, written)| written == port)
                        && !self.is_free(register, time + 1)
                    {
                        register = self.choose(
                            result,
                            dataflow.machine[register].file,
                            node.home,
                            time,
                            &read,
                        )?;
                        self.copy(register, arg)?;
                    }
                    operands[usize::from(position)] = Operand::Register(register);
                    read.push(register);
                }
                (Port::Register(fixed), _) => {
                    if self.holds[fixed.index()] != Some(arg)
                        && self.register_of(arg) != Some(fixed)
                    {
                        if read.contains(&fixed) {
                            return None;
                        }
                        self.evacuate(fixed, time, time, &read)?;
                        self.copy(fixed, arg)?;
                    }
                    read.push(fixed);
                }
                (Port::Memory(_) | Port::Stack(_), _) => {}
            }
        }

        let mut instruction = Instruction { opcode: node.opcode, operands };
        let is_given = |port| {
            !matches!(port, Port::Operand(_))
                || signature.args.iter().any(|&(read, _)| read == port)
        };
        let mut written = SmallVec::<Reg, 4>::new();
        for register in results()
            .filter(|&(_, port)| is_given(port))
            .filter_map(|(_, port)| instruction.register(port))
        {
            if !dataflow.machine[register].zero {
                self.evacuate(register, time, time + 1, &[&read[..], &written].concat())?;
            }
            written.push(register);
        }
        // Last first: a result that nothing uses may share the register of one written after it.
        let mut later = None;
        for ((result, class), port) in results().collect::<SmallVec<_, 4>>().into_iter().rev() {
            if let (Port::Operand(position), Class::Register(file), false) =
                (port, class, is_given(port))
            {
                let shared = later.filter(|&reg: &Reg| {
                    dataflow.machine[reg].file == file && self.last_use(result).is_none()
                });
                let home = node.home.filter(|_| matches!(result, Value::Result(_, 0)));
                let register = shared
                    .filter(|_| shared == home)
                    .or_else(|| self.choose(result, file, home, time + 1, &written))
                    .or(shared)?;
                instruction.operands[usize::from(position)] = Operand::Register(register);
                written.push(register);
                later = Some(register);
            }
        }
        for ((result, _), port) in results() {
            instruction
                .register(port)
                .inspect(|register| self.holds[register.index()] = Some(result));
        }
        self.code.push(instruction);
        Some(())
    }

    /// Copies each output to its register, going through a spare one to break a cycle.
    fn settle_outputs(&mut self) -> Option<()> {
        loop {
            let pending = self
                .duties()
                .filter(|&(value, register)| self.holds[register.index()] != Some(value));
            let pending: SmallVec<(Value, Reg), 4> = pending.collect();
            let Some(&first) = pending.first() else { return Some(()) };
            let (value, register) = pending
                .into_iter()
                .find(|&(_, register)| self.is_free(register, END))
                .unwrap_or(first);
            self.evacuate(register, END, END, &[])?;
            self.copy(register, value)?;
        }
    }
}
