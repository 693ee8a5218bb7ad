//! Symbolic execution: runs code from an unknown start state, giving terms over it.

mod hazards;

pub use hazards::{Among, Hazards};

use crate::expr::{Expr, Kind, Lowerer, MemoryView, Scope, Value};
use crate::term::{MemoryId, TermId, Terms, Width};
use crate::{Diagnostic, Instruction, Machine, Operand, OperandType, Port, Reg, Word};

/// What a variable of the start state stands for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unknown {
    /// A symbolic constant, or the address of a name.
    Symbol(String),
    /// A register's value.
    Register(Reg),
    /// The value this far below the top of the stack.
    StackSlot(u32),
    /// A bit: whether a register is poison.
    IsPoison(Reg),
    /// A bit that no term depends on, for a counterexample to say that a register is undef.
    IsUndef(Reg),
    /// A free choice of some run, with a number of its own.
    Choice(u32),
}

impl Unknown {
    /// What a user calls it.
    pub fn name(&self, machine: &Machine) -> String {
        match self {
            Unknown::Symbol(name) => name.clone(),
            Unknown::Register(register) => machine[*register].name.clone(),
            Unknown::StackSlot(depth) => format!("stack[{depth}]"),
            Unknown::IsPoison(register) => format!("{} is poison", machine[*register].name),
            Unknown::IsUndef(register) => format!("{} is undef", machine[*register].name),
            Unknown::Choice(number) => format!("choice {number}"),
        }
    }
}

/// A start state, which any number of runs can share. It gains variables as they are read.
#[derive(Clone, Debug)]
pub struct Start<'m> {
    /// Whose state it is.
    pub machine: &'m Machine,
    /// The arena of every run.
    pub terms: Terms,
    /// What each variable stands for.
    unknowns: Unknowns,
    /// The registers that runs take to be undef.
    pub undef: Vec<Reg>,
}

/// One thing that an instruction did.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// It wrote a register.
    Set(Reg, TermId),
    /// What it has just written to this register is poison, unless the bit is set.
    Sound(Reg, TermId),
    /// It was undefined, unless the bit is set.
    Defined(TermId),
    /// It popped a value.
    Pop(TermId),
    /// It pushed a value.
    Push(TermId),
    /// It made this `Load` or `Store`.
    Access(MemoryId, TermId),
    /// It had a symbolic immediate, which is in range if the bit is set.
    Immediate {
        /// The immediate's value.
        value: TermId,
        /// The bit.
        fits: TermId,
    },
}

/// The state after some instructions.
#[derive(Clone, Debug)]
pub struct Run {
    registers: Vec<Option<TermId>>,
    memories: Vec<Option<TermId>>,
    /// What lies on the stack above the start state's values, from the bottom.
    pushed: Vec<TermId>,
    /// How many of the start state's values are gone.
    popped: u32,
    /// What happened, each event with the position of the instruction that caused it.
    pub events: Vec<(usize, Event)>,
    /// Empty unless the machine is partial.
    pub hazards: Hazards,
    /// The condition of the last instruction, if that is a branch. A run goes on past a jump.
    pub taken: Option<TermId>,
}

impl<'m> Start<'m> {
    /// A state of which nothing is known.
    pub fn new(machine: &'m Machine) -> Self {
        let (unknowns, undef) = Default::default();
        Start { machine, terms: Terms::with_capacity(64), unknowns, undef }
    }

    /// What each variable stands for, by [`crate::term::VarId`].
    pub fn unknowns(&self) -> impl Iterator<Item = &Unknown> {
        self.unknowns.iter()
    }

    /// The variable of `unknown`, made `width` bits wide if it is new.
    pub fn unknown(&mut self, unknown: Unknown, width: Width) -> TermId {
        variable(&mut self.unknowns, &mut self.terms, unknown, width)
    }

    /// A register's value at the start.
    pub fn register(&mut self, register: Reg) -> TermId {
        start_register(self.machine, &mut self.unknowns, &mut self.terms, register)
    }

    /// A memory's contents at the start.
    pub fn memory(&mut self, id: MemoryId) -> TermId {
        self.machine.view(&mut self.terms, id).contents
    }

    /// An expression over the start state and the symbols met so far.
    pub fn lower(&mut self, expr: &Expr, width: Width) -> Result<TermId, Diagnostic> {
        let mut scope = StartScope { machine: self.machine, unknowns: &mut self.unknowns };
        Lowerer::new(&self.machine.library, &mut self.terms, &mut scope).word(expr, width)
    }

    /// A symbolic immediate. Symbols that are new take its width.
    pub fn immediate(&mut self, expr: &Expr, width: Width) -> Result<TermId, Diagnostic> {
        for (name, _) in expr.names() {
            if !self.machine.library.params.contains_key(name) {
                self.unknown(Unknown::Symbol(name.into()), width);
            }
        }
        let mut scope = Symbols(&self.unknowns);
        let mut lowerer = Lowerer::new(&self.machine.library, &mut self.terms, &mut scope);
        lowerer.word(expr, width).map_err(|fault| match expr.kind() {
            Kind::Name(name) => Diagnostic {
                message: format!("`{name}` is used at two widths: {}", fault.message),
                ..fault
            },
            _ => fault,
        })
    }

    /// Runs `code`. It fails only if one symbol is used at two widths.
    pub fn run(&mut self, code: &[Instruction]) -> Result<Run, Diagnostic> {
        let mut run = Run {
            registers: vec![None; self.machine.registers.len()],
            memories: vec![None; self.machine.memories.len()],
            pushed: Vec::new(),
            popped: 0,
            events: Vec::with_capacity(code.len()),
            hazards: Hazards::default(),
            taken: None,
        };
        for (position, instruction) in code.iter().enumerate() {
            run.step(self, position, instruction)?;
        }
        Ok(run)
    }
}

impl Run {
    /// A register's value now.
    pub fn register(&self, start: &mut Start<'_>, register: Reg) -> TermId {
        self.registers[register.index()].unwrap_or_else(|| start.register(register))
    }

    /// One use of a register now, on a partial machine.
    pub fn observe(&mut self, start: &mut Start<'_>, register: Reg) -> Word {
        self.hazards.read(start, register, &mut Vec::new())
    }

    /// Whether the run wrote `register`.
    pub fn wrote(&self, register: Reg) -> bool {
        self.registers[register.index()].is_some()
    }

    /// A memory's contents now.
    pub fn memory(&self, start: &mut Start<'_>, id: MemoryId) -> TermId {
        self.memories[usize::from(id.0)].unwrap_or_else(|| start.memory(id))
    }

    /// How much deeper the stack is than at the start.
    pub(crate) fn stack_growth(&self) -> i64 {
        self.pushed.len() as i64 - i64::from(self.popped)
    }

    /// How many values at the top of the stack the run put there.
    pub fn pushed(&self) -> u32 {
        self.pushed.len() as u32
    }

    /// How many of the start state's values the run took.
    pub fn popped(&self) -> u32 {
        self.popped
    }

    /// The value that is now `depth` below the top of the stack.
    pub(crate) fn stack_slot(&self, start: &mut Start<'_>, depth: u32) -> TermId {
        self.pushed.iter().rev().nth(depth as usize).copied().unwrap_or_else(|| {
            let width = start.machine.stack.expect("only a machine with a stack pops");
            start.unknown(Unknown::StackSlot(depth - self.pushed() + self.popped), width)
        })
    }

    /// Its loads and stores of one memory.
    pub fn accesses(&self, memory: MemoryId) -> impl Iterator<Item = TermId> {
        self.events.iter().filter_map(move |&(_, event)| match event {
            Event::Access(id, access) if id == memory => Some(access),
            _ => None,
        })
    }

    fn step(
        &mut self,
        start: &mut Start<'_>,
        position: usize,
        instruction: &Instruction,
    ) -> Result<(), Diagnostic> {
        let machine = start.machine;
        let opcode = &machine[instruction.opcode];
        let effect = &opcode.effect;
        let mut immediates = smallvec::SmallVec::<Option<TermId>, 4>::new();
        for (operand, kind) in instruction.operands.iter().zip(opcode.operands()) {
            immediates.push(match (operand, kind) {
                (Operand::Constant(word), OperandType::Immediate(kind)) => {
                    Some(start.terms.constant(*word, kind.width))
                }
                (Operand::Symbolic(expr), OperandType::Immediate(kind)) => {
                    let value = start.immediate(expr, kind.width)?;
                    if !kind.is_any_word() {
                        let fits = kind.accepts_term(&mut start.terms, value);
                        self.events.push((position, Event::Immediate { value, fits }));
                    }
                    Some(value)
                }
                _ => None,
            });
        }
        let (mut args, mut loose) = (smallvec::SmallVec::<Word, 4>::new(), Vec::new());
        for &(port, _) in &effect.reads {
            args.push(match (port, instruction.register(port)) {
                (_, Some(register)) if machine.is_partial() => {
                    self.hazards.read(start, register, &mut loose)
                }
                (_, Some(register)) => self.register(start, register).into(),
                (Port::Operand(index), None) => {
                    immediates[usize::from(index)].expect("an immediate").into()
                }
                (Port::Memory(id), None) => self.memory(start, id).into(),
                (Port::Stack(_) | Port::Register(_), None) => self.pop(start, position).into(),
            });
        }
        let Start { terms, unknowns, .. } = start;

        let applied = effect.apply(terms, &args, |terms, width| {
            self.hazards.choose(unknowns, terms, Among::Words, width)
        });
        if effect.partial.as_ref().is_some_and(|partial| partial.chooses()) {
            let operand = args.first().filter(|_| loose.is_empty()).map(|arg| arg.value);
            self.hazards.fixed.extend(applied.writes.iter().map(|&word| (word, operand)));
            loose.clear();
        }
        self.taken = applied.taken;
        self.hazards.defined = terms.both(self.hazards.defined, applied.defined);
        self.events.extend(applied.defined.map(|bit| (position, Event::Defined(bit))));
        for (&(memory, _), &access) in effect.accesses.iter().zip(&applied.accesses) {
            self.events.push((position, Event::Access(memory, access)));
        }
        for (&(port, _), &word) in effect.writes.iter().zip(&applied.writes) {
            let value = word.value;
            match (port, instruction.register(port)) {
                (_, Some(register)) if machine[register].zero => {}
                (_, Some(register)) => {
                    self.registers[register.index()] = Some(value);
                    self.events.push((position, Event::Set(register, value)));
                    if machine.is_partial() {
                        self.hazards.write(register, word, &loose);
                        let sound = word.sound.map(|bit| (position, Event::Sound(register, bit)));
                        self.events.extend(sound);
                    }
                }
                (Port::Memory(id), None) => self.memories[usize::from(id.0)] = Some(value),
                (Port::Stack(_) | Port::Operand(_) | Port::Register(_), None) => {
                    self.pushed.push(value);
                    self.events.push((position, Event::Push(value)));
                }
            }
        }
        Ok(())
    }

    fn pop(&mut self, start: &mut Start<'_>, position: usize) -> TermId {
        let top = self.stack_slot(start, 0);
        if self.pushed.pop().is_none() {
            self.popped += 1;
        }
        self.events.push((position, Event::Pop(top)));
        top
    }
}

type Unknowns = indexmap::IndexSet<Unknown, rustc_hash::FxBuildHasher>;

fn variable(unknowns: &mut Unknowns, terms: &mut Terms, unknown: Unknown, width: Width) -> TermId {
    let (index, is_new) = unknowns.insert_full(unknown);
    if is_new { terms.var(width) } else { terms.vars()[index] }
}

fn start_register(
    machine: &Machine,
    unknowns: &mut Unknowns,
    terms: &mut Terms,
    register: Reg,
) -> TermId {
    let width = machine[register].width;
    if machine[register].zero {
        return terms.constant(0, width);
    }
    variable(unknowns, terms, Unknown::Register(register), width)
}

/// An immediate sees only symbols, even through a function that names a register.
struct Symbols<'a>(&'a Unknowns);

impl Scope for Symbols<'_> {
    fn value(&mut self, terms: &mut Terms, name: &str) -> Option<Value> {
        Some(Value::Word(terms.vars()[self.0.get_index_of(&Unknown::Symbol(name.into()))?]))
    }
}

/// Assumptions and conditions see registers, memories and symbols.
struct StartScope<'a> {
    machine: &'a Machine,
    unknowns: &'a mut Unknowns,
}

impl Scope for StartScope<'_> {
    fn value(&mut self, terms: &mut Terms, name: &str) -> Option<Value> {
        let Some(register) = self.machine.register(name) else {
            return Symbols(self.unknowns).value(terms, name);
        };
        Some(Value::Word(start_register(self.machine, self.unknowns, terms, register)))
    }

    fn memory(&mut self, terms: &mut Terms, name: &str) -> Option<MemoryView> {
        Some(self.machine.view(terms, self.machine.memory(name)?))
    }

    fn names(&self) -> Vec<&str> {
        let symbols = self.unknowns.iter().filter_map(|unknown| match unknown {
            Unknown::Symbol(name) => Some(name.as_str()),
            _ => None,
        });
        self.machine
            .registers
            .iter()
            .map(|register| register.name.as_str())
            .chain(symbols)
            .collect()
    }
}
