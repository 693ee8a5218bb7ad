//! Each opcode as a pure function of values, and the facts about it that graphs rely on.
//! All of them are derived from its effect, and proved.

use std::sync::Arc;

use smallvec::SmallVec;
use synth_isa::term::{BinaryOp, MemoryId, Question, TermId, Terms};
use synth_isa::{
    FileId, Immediate, Instruction, Machine, Opcode, OpcodeId, Operand, OperandType, Port, Reg,
};

/// Where a value can be kept. A whole memory, or the whole stack, is one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    /// A register of this file.
    Register(FileId),
    /// This memory.
    Memory(MemoryId),
    /// The stack.
    Stack,
}

/// A register, a memory or the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// What it can hold.
    pub class: Class,
    /// `None` for a memory and the stack.
    pub register: Option<Reg>,
}

impl Location {
    pub(crate) fn of(instruction: &Instruction, port: Port, class: Class) -> Self {
        Location { class, register: instruction.register(port) }
    }
}

/// What an argument of a node may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// A value of this class.
    Value(Class),
    /// An immediate, and the number modulo which it is read, if there is a small one.
    Immediate(Immediate, Option<u64>),
}

impl Slot {
    pub(crate) fn class(self) -> Option<Class> {
        if let Slot::Value(class) = self { Some(class) } else { None }
    }
}

/// The arguments and results of an opcode's nodes.
#[derive(Clone, Debug)]
pub struct Signature {
    /// Operands in the order of the syntax, then whatever else it reads.
    pub args: Vec<(Port, Slot)>,
    /// What it writes.
    pub results: Vec<(Port, Class)>,
    /// Two arguments that can be exchanged.
    pub commutes: Option<(usize, usize)>,
}

/// A machine with the signatures of its opcodes. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Dataflow<'m> {
    /// The machine.
    pub machine: &'m Machine,
    signatures: Arc<[Signature]>,
    /// The cheapest opcode of each file that copies a register when its immediates are 0.
    copies: Arc<[(FileId, OpcodeId)]>,
}

impl<'m> Dataflow<'m> {
    /// Works out the signatures. `holds` says whether a question was proved.
    pub fn new(machine: &'m Machine, holds: impl Fn(&Question) -> bool) -> Self {
        let signatures: Arc<[_]> =
            machine.opcodes().map(|id| Signature::new(machine, &machine[id], &holds)).collect();
        let copy = |file: FileId| {
            let mut opcodes: Vec<OpcodeId> = machine
                .opcodes()
                .filter(|&id| machine[id].searched && machine[id].effect.partial.is_none())
                .collect();
            opcodes.sort_by_key(|&id| {
                (machine[id].cost.time, machine[id].cost.size, signatures[id.index()].args.len())
            });
            let copies = |&id: &OpcodeId| signatures[id.index()].copies(&machine[id], file, &holds);
            Some((file, opcodes.into_iter().find(copies)?))
        };
        Dataflow { machine, copies: machine.files().filter_map(copy).collect(), signatures }
    }

    /// The same for a `machine` that differs only in its costs.
    pub fn repriced<'n>(&self, machine: &'n Machine) -> Dataflow<'n> {
        Dataflow { machine, signatures: self.signatures.clone(), copies: self.copies.clone() }
    }

    /// The signature of `opcode`.
    #[inline]
    pub fn signature(&self, opcode: OpcodeId) -> &Signature {
        &self.signatures[opcode.index()]
    }

    /// The locations that `instruction` reads.
    pub fn reads(&self, instruction: &Instruction) -> impl Iterator<Item = Location> {
        let args = self.signature(instruction.opcode).args.iter();
        args.filter_map(|&(port, slot)| self.location(instruction, port, slot.class()?))
    }

    /// The locations that `instruction` writes.
    pub fn writes(&self, instruction: &Instruction) -> impl Iterator<Item = Location> {
        let results = self.signature(instruction.opcode).results.iter();
        results.filter_map(|&(port, class)| self.location(instruction, port, class))
    }

    /// Whether `instruction` reads or writes `location`.
    pub fn touches(&self, instruction: &Instruction, location: Location) -> bool {
        self.reads(instruction).chain(self.writes(instruction)).any(|other| other == location)
    }

    fn location(&self, instruction: &Instruction, port: Port, class: Class) -> Option<Location> {
        Some(Location::of(instruction, port, class))
            .filter(|location| location.register.is_none_or(|reg| !self.machine[reg].zero))
    }

    /// Whether `opcode` only computes one of its operands from its operands.
    pub fn is_pure(&self, opcode: OpcodeId) -> bool {
        let Signature { args, results, .. } = self.signature(opcode);
        matches!(results[..], [(Port::Operand(_), _)])
            && args.iter().all(|(port, _)| matches!(port, Port::Operand(_)))
    }

    /// If `opcode` has its constant first and could as well have it second: the opcode that does.
    pub fn commuted(&self, opcode: OpcodeId) -> Option<OpcodeId> {
        let (exchanged, plain) = self.machine.exchanged(opcode)?;
        self.signature(plain).commutes.map(|_| exchanged)
    }

    /// Whether only one value of `class` can exist at a time.
    pub fn is_exclusive(&self, class: Class) -> bool {
        !matches!(class, Class::Register(file) if self.machine[file].registers.len() > 1)
    }

    /// Whether `opcode` only pushes an immediate, as a stack machine must to use one.
    pub fn pushes_constant(&self, opcode: OpcodeId) -> bool {
        let effect = &self.machine[opcode].effect;
        let is_constant =
            |arg: &(Port, Slot)| !matches!(arg.1, Slot::Value(class) if class != Class::Stack);
        matches!(effect.writes[..], [(Port::Stack(_), _)])
            && effect.reads.iter().all(|read| matches!(read.0, Port::Operand(_)))
            && self.signature(opcode).args.iter().all(is_constant)
    }

    /// Whether `opcode` is the one that copies registers, given immediates of 0.
    pub fn is_copy(&self, opcode: OpcodeId) -> bool {
        self.copies.iter().any(|&(_, copy)| copy == opcode)
    }

    /// The instruction that copies `from` to `to`, if the machine has one.
    pub fn copy(&self, to: Reg, from: Reg) -> Option<Instruction> {
        let &(_, opcode) = self.copies.iter().find(|&&(file, _)| file == self.machine[to].file)?;
        let written = self.signature(opcode).results[0].0;
        let operand = |(kind, position): (&OperandType, u8)| match kind {
            OperandType::Immediate(_) => Operand::Constant(0),
            OperandType::Register(_) => {
                Operand::Register(if written == Port::Operand(position) { to } else { from })
            }
        };
        Some(Instruction {
            opcode,
            operands: self.machine[opcode].operands().iter().zip(0..).map(operand).collect(),
        })
    }
}

impl Signature {
    /// Whether a result overwrites an operand that is read.
    pub fn is_two_address(&self) -> bool {
        let is_read = |written| self.args.iter().any(|&(port, _)| port == written);
        self.results.iter().any(|&(port, _)| matches!(port, Port::Operand(_)) && is_read(port))
    }

    fn new(machine: &Machine, opcode: &Opcode, holds: &impl Fn(&Question) -> bool) -> Self {
        let effect = &opcode.effect;
        let slot = |port| match port {
            Port::Operand(position) => match opcode.operands()[usize::from(position)] {
                OperandType::Register(file) => Slot::Value(Class::Register(file)),
                OperandType::Immediate(kind) => {
                    Slot::Immediate(kind, period(opcode, port, kind, holds))
                }
            },
            Port::Register(register) => Slot::Value(Class::Register(machine[register].file)),
            Port::Memory(id) => Slot::Value(Class::Memory(id)),
            Port::Stack(_) => Slot::Value(Class::Stack),
        };
        let ports = |list: &[(Port, TermId)]| -> Vec<Port> {
            list.iter()
                .map(|&(port, _)| port)
                .filter(|port| !matches!(port, Port::Stack(_)))
                .collect()
        };
        let (mut read, mut written) = (ports(&effect.reads), ports(&effect.writes));
        let uses_stack = read.len() + written.len() < effect.reads.len() + effect.writes.len();
        read.extend(
            (0..opcode.operands().len() as u8)
                .map(Port::Operand)
                .filter(|port| !written.contains(port)),
        );
        if uses_stack {
            read.push(Port::Stack(0));
            written.push(Port::Stack(0));
        }
        read.sort();
        read.dedup();
        let args: Vec<(Port, Slot)> = read.into_iter().map(|port| (port, slot(port))).collect();
        let result = |port| Some((port, slot(port).class()?));
        let registers =
            (0..args.len()).filter(|&n| matches!(args[n], (Port::Operand(_), Slot::Value(_))));
        let registers: Vec<usize> = registers.collect();
        let pairs = registers
            .iter()
            .flat_map(|&b| registers.iter().take_while(move |&&a| a < b).map(move |&a| (a, b)));
        let exchanges = |&(a, b): &(usize, usize)| {
            let (Some(x), Some(y)) = (leaf(opcode, args[a].0), leaf(opcode, args[b].0)) else {
                return false;
            };
            let swap = |_: &mut Terms, id| {
                if id == x {
                    y
                } else if id == y {
                    x
                } else {
                    id
                }
            };
            args[a].1 == args[b].1 && holds(&unchanged_by(opcode, swap))
        };
        let commutes = pairs.into_iter().find(exchanges);
        Signature { results: written.into_iter().filter_map(result).collect(), commutes, args }
    }

    fn copies(&self, opcode: &Opcode, file: FileId, holds: &impl Fn(&Question) -> bool) -> bool {
        let class = Class::Register(file);
        let is_zeroable =
            |(_, slot): &&(Port, Slot)| matches!(slot, Slot::Immediate(kind, _) if kind.accepts(0));
        let others: SmallVec<_, 4> = self.args.iter().filter(|arg| !is_zeroable(arg)).collect();
        let (&[&(from @ Port::Operand(_), slot)], &[(to @ Port::Operand(_), result)]) =
            (&others[..], &self.results[..])
        else {
            return false;
        };
        let Some(source) = leaf(opcode, from)
            .filter(|_| from != to && slot == Slot::Value(class) && result == class)
        else {
            return false;
        };
        let mut question = unchanged_by(opcode, |terms, id| {
            if id == source { id } else { terms.constant(0, terms.width(id)) }
        });
        question.pairs[0].0 = source;
        holds(&question)
    }
}

fn leaf(opcode: &Opcode, port: Port) -> Option<TermId> {
    opcode.effect.reads.iter().find(|&&(read, _)| read == port).map(|&(_, leaf)| leaf)
}

/// Does the opcode do the same, at the same addresses, once `change` is applied to its inputs?
fn unchanged_by(opcode: &Opcode, change: impl FnMut(&mut Terms, TermId) -> TermId) -> Question {
    let effect = &opcode.effect;
    let mut terms = effect.terms.clone();
    let changed = terms.import(&effect.terms, change);
    let addresses = effect.accesses.iter().map(|&(_, access)| effect.terms[access].operands()[1]);
    let observed = effect.writes.iter().map(|&(_, value)| value).chain(addresses);
    Question {
        pairs: observed.map(|id| (id, changed[id.index()])).collect(),
        terms,
        assumptions: Vec::new(),
    }
}

/// A shift count is read modulo the width, or a power of two near it.
fn period(
    opcode: &Opcode,
    port: Port,
    kind: Immediate,
    holds: &impl Fn(&Question) -> bool,
) -> Option<u64> {
    let value = leaf(opcode, port)?;
    let is_period = |&period: &u64| {
        let reduce = |terms: &mut Terms, id| {
            let (op, operand) = if period.is_power_of_two() {
                (BinaryOp::And, period - 1)
            } else {
                (BinaryOp::URem, period)
            };
            let operand = terms.constant(operand, kind.width);
            if id == value { terms.binary(op, id, operand) } else { id }
        };
        kind.accepts(0)
            && kind.step == 1
            && i128::from(period) <= kind.max
            && holds(&unchanged_by(opcode, reduce))
    };
    let width = u64::from(kind.width);
    [width / 2, width, 32, 64].into_iter().filter(|&period| period > 1).find(is_period)
}
