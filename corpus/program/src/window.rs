//! Cuts windows: small dataflow subgraphs that end in one instruction, the root.
//!
//! A window grows backwards from its root along def-use edges, through registers, flags, the stack
//! and memory. A producer joins only if nothing else needs its value, so that it dies with the root:
//!
//! ```text
//! slli t0, a0, 48     member: only the root reads t0
//! ld   a1, 0(a2)      not in the window
//! srli a0, t0, 48     root
//! ```

mod code;

pub use code::WindowCode;
use smallvec::SmallVec;
use synth_isa::{Instruction, Live, Port};

use crate::config::CONFIG;
use crate::{Class, Dataflow, Graph, Location, Node, Step, Value};

/// The most instructions in a window.
pub const MAX_WINDOW: usize = 6;

type Positions = SmallVec<usize, MAX_WINDOW>;

/// Some steps of a basic block, and the function that they compute.
#[derive(Clone, Debug, Default)]
pub struct Window {
    /// The positions of the steps that a replacement removes, in order. The last is the root.
    pub members: Positions,
    /// Those of the steps that feed a member but stay, since other code needs them too.
    pub context: Positions,
    /// The same for every naming and spacing of these steps.
    pub graph: Graph,
    /// For each input of the graph, where it is held, and a step that reads it there.
    pub inputs: SmallVec<(Location, usize), 4>,
    /// For each output of the graph, where it is left, and the step that writes it. The context's
    /// come last, one for each step.
    pub outputs: SmallVec<(Location, usize), 2>,
}

/// Cuts windows out of a basic block.
#[derive(Clone, Copy, Debug)]
pub struct Windows<'a> {
    /// The machine.
    pub dataflow: &'a Dataflow<'a>,
    /// The block's steps.
    pub steps: &'a [Step],
    /// What is live before each step, and after the last.
    pub live: &'a [Live],
    /// Whether accesses to volatile memory stay out of windows.
    pub keeps_accesses: bool,
}

/// What becomes of a value between its producer and the root.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    /// Only members read it.
    Dies,
    /// Code after the root reads it too, so the root's replacement can produce it.
    Escapes,
    /// Another step needs it before the root.
    Shared,
}

impl Window {
    /// The position of its last step.
    pub fn root(&self) -> usize {
        self.members[self.members.len() - 1]
    }

    fn has(&self, position: usize) -> bool {
        self.members.contains(&position) || self.context.contains(&position)
    }
}

impl Windows<'_> {
    /// The window of up to `limit` members that ends at `root`, nearer producers first.
    pub fn at(&self, root: usize, limit: usize) -> Option<Window> {
        let members = self
            .grow(root, limit, |producer, link, members| self.can_move(producer, link, members))?;
        self.window(members, &[])
    }

    /// A small window that ends at `root` and has some context, if there is one.
    pub fn with_context(&self, root: usize) -> Option<Window> {
        let cone = self.grow(root, CONFIG.context_window, |_, _, _| true)?;
        let (mut members, mut context) = (Positions::from([root]), Vec::new());
        for &producer in cone.iter().rev().skip(1) {
            let link = self.writes(producer).next()?;
            if self.can_move(producer, link, &members) {
                members.push(producer);
            } else if self.dataflow.is_pure(self.instruction(producer).opcode) {
                context.push((link, producer));
            } else {
                return None;
            }
        }
        members.reverse();
        if context.is_empty() { None } else { self.window(members, &context) }
    }

    /// `root` and the producers behind it that `joins` lets in, in order.
    fn grow(
        &self,
        root: usize,
        limit: usize,
        joins: impl Fn(usize, Location, &[usize]) -> bool,
    ) -> Option<Positions> {
        if !self.may_change(root) {
            return None;
        }
        let (mut members, mut known) = (Positions::from([root]), 0);
        // A producer with two users can join only after both have.
        while members.len() < limit && std::mem::replace(&mut known, members.len()) < members.len()
        {
            for user in members.clone() {
                for link in self.dataflow.reads(self.instruction(user)) {
                    if members.len() < limit
                        && let Some(producer) = self.producer(link, user)
                        && !members.contains(&producer)
                        && root - producer <= CONFIG.window_reach
                        && self.may_change(producer)
                        && self.are_related(producer, link, user)
                        && joins(producer, link, &members)
                    {
                        members.push(producer);
                    }
                }
            }
        }
        members.sort_unstable();
        Some(members)
    }

    fn instruction(&self, position: usize) -> &Instruction {
        self.steps[position].straight().expect("a window spans only straight-line code")
    }

    fn writes(&self, position: usize) -> impl Iterator<Item = Location> {
        self.dataflow.writes(self.instruction(position))
    }

    /// An instruction that makes a choice, as `freeze` does, must make the same one for all users.
    fn may_change(&self, position: usize) -> bool {
        let machine = self.dataflow.machine;
        self.steps[position].free().is_some_and(|inst| {
            let partial = &machine[inst.opcode].effect.partial;
            !(self.keeps_accesses && crate::is_volatile(machine, inst))
                && !partial.as_ref().is_some_and(|partial| partial.chooses())
        })
    }

    /// The step above `user` that last wrote `location`, with only straight-line code between.
    fn producer(&self, location: Location, user: usize) -> Option<usize> {
        let above = (user.saturating_sub(CONFIG.window_reach)..user).rev();
        above
            .take_while(|&at| self.steps[at].straight().is_some())
            .find(|&at| self.writes(at).any(|written| written == location))
    }

    /// Every access depends on the last store, but they are worth a search only if they share an operand.
    fn are_related(&self, producer: usize, link: Location, user: usize) -> bool {
        let [stored, used] = [producer, user].map(|at| &self.instruction(at).operands);
        let is_named = |operand: &&_| !matches!(operand, synth_isa::Operand::Constant(_));
        !matches!(link.class, Class::Memory(_))
            || stored.iter().filter(is_named).any(|operand| used.contains(operand))
    }

    /// Whether `producer` can sink to the root, which is the first of `members`.
    fn can_move(&self, producer: usize, link: Location, members: &[usize]) -> bool {
        self.writes(producer).all(|location| {
            match self.fate(producer, location, members, members[0]) {
                Fate::Dies => true,
                Fate::Escapes => location != link || link.register.is_none(),
                Fate::Shared => false,
            }
        })
    }

    fn fate(&self, producer: usize, location: Location, members: &[usize], root: usize) -> Fate {
        let is_dead = |at: usize| location.register.is_some_and(|reg| !self.live[at].contains(reg));
        for at in producer + 1..=root {
            let is_member = members.contains(&at);
            if is_dead(at) || is_member && self.writes(at).any(|written| written == location) {
                return Fate::Dies;
            } else if !is_member && self.dataflow.touches(self.instruction(at), location) {
                return Fate::Shared;
            }
        }
        if is_dead(root + 1) { Fate::Dies } else { Fate::Escapes }
    }

    fn window(&self, members: Positions, context: &[(Location, usize)]) -> Option<Window> {
        let positions = context.iter().map(|&(_, at)| at).collect();
        let mut window = Window { members, context: positions, ..Window::default() };
        let root = window.root();
        for &member in window.members.iter().rev() {
            for location in self.writes(member) {
                if self.fate(member, location, &window.members, root) == Fate::Escapes
                    && !window.outputs.contains(&(location, member))
                {
                    window.outputs.push((location, member));
                }
            }
        }
        if window.outputs.is_empty() {
            window.outputs.push((self.writes(root).next()?, root));
        }
        window.outputs.extend(context.iter().copied());

        // Depth-first order hides how the code was scheduled. But flags, memory and the stack hold
        // one value at a time, so code that uses them keeps its order.
        let mut steps: Positions = window.members.iter().chain(&window.context).copied().collect();
        let mut nodes = Positions::new();
        if !steps.iter().all(|&at| self.dataflow.is_pure(self.instruction(at).opcode)) {
            steps.sort_unstable();
            steps.into_iter().for_each(|at| _ = self.node(&mut window, at, &mut nodes));
        }
        for (location, writer) in window.outputs.clone() {
            let value = self.result(&mut window, writer, location, &mut nodes);
            window.graph.outputs.push(value);
        }
        Some(window)
    }

    /// The value that the step at `writer` leaves in `location`.
    fn result(
        &self,
        window: &mut Window,
        writer: usize,
        location: Location,
        nodes: &mut Positions,
    ) -> Value {
        let instruction = self.instruction(writer);
        let results = &self.dataflow.signature(instruction.opcode).results;
        let result = results
            .iter()
            .rposition(|&(port, class)| Location::of(instruction, port, class) == location);
        Value::Result(self.node(window, writer, nodes), result.expect("it is written there") as u8)
    }

    /// The node of a step, which is added after those that it uses. `nodes` has the step of each.
    fn node(&self, window: &mut Window, position: usize, nodes: &mut Positions) -> u16 {
        if let Some(node) = nodes.iter().position(|&at| at == position) {
            return node as u16;
        }
        let (machine, instruction) = (self.dataflow.machine, self.instruction(position));
        let (mut opcode, signature) =
            (instruction.opcode, self.dataflow.signature(instruction.opcode));
        let mut slots = SmallVec::<_, 4>::from(&signature.args[..]);
        let inner = |window: &Window, (port, slot): (Port, crate::Slot)| {
            let location = Location::of(instruction, port, slot.class()?);
            Some((self.producer(location, position).filter(|&at| window.has(at))?, location))
        };
        // Commutative operands go in one order, with a constant on the right as in rules.
        if let Some(commuted) = self.dataflow.commuted(opcode) {
            opcode = commuted;
            slots.swap(0, 1);
        } else if let Some((a, b)) = signature.commutes.filter(|_| !signature.is_two_address()) {
            let key = |slot| inner(window, slot).map(|(at, _)| self.instruction(at).opcode);
            if key(slots[a]) < key(slots[b]) {
                slots.swap(a, b);
            }
        }
        let mut args = SmallVec::new();
        for (port, slot) in slots {
            args.push(match (slot.class(), instruction.register(port), port) {
                (None, _, Port::Operand(at)) => {
                    window.graph.add_immediate(instruction.operands[usize::from(at)].clone())
                }
                (None, ..) => unreachable!("an immediate is an operand"),
                (_, Some(reg), _) if machine[reg].zero => Value::Zero(machine[reg].file),
                (Some(class), ..) => match inner(window, (port, slot)) {
                    Some((producer, location)) => self.result(window, producer, location, nodes),
                    None => self.input(window, Location::of(instruction, port, class), position),
                },
            });
        }
        window.graph.nodes.push(Node { opcode, args, home: None });
        nodes.push(position);
        nodes.len() as u16 - 1
    }

    fn input(&self, window: &mut Window, location: Location, reader: usize) -> Value {
        let is_same = |&(known, other): &(Location, usize)| {
            let mut between = other.min(reader)..other.max(reader);
            known == location
                && !between.any(|at| self.writes(at).any(|written| written == location))
        };
        Value::Input(window.inputs.iter().position(is_same).unwrap_or_else(|| {
            window.inputs.push((location, reader));
            window.graph.inputs.push(location.class);
            window.inputs.len() - 1
        }) as u16)
    }
}
