//! Opcodes, which a description defines, and instructions, which give them operands.

use smallvec::SmallVec;

use super::syntax::Syntax;
use crate::expr::Expr;
use crate::term::{
    BinaryOp, CompareOp, MemoryId, Term, TermId, Terms, UnaryOp, Width, mask, to_signed,
};
use crate::{Cost, FileId, Partial, Reg};

/// A position in [`crate::Machine::opcodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OpcodeId(pub(crate) u16);

impl OpcodeId {
    /// The position, for side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// One `[[instruction]]` of a description.
#[derive(Clone, Debug)]
pub struct Opcode {
    pub(crate) syntax: Syntax,
    /// What it does.
    pub effect: Effect,
    /// What it costs.
    pub cost: Cost,
    /// Whether a search may propose it.
    pub searched: bool,
    /// The longest sequence that learning enumerates with it.
    pub reach: u8,
    /// The parameters that its `when` names, such as the extensions that have it.
    pub enabled_by: Vec<String>,
}

impl Opcode {
    /// The first word of its syntax. Several opcodes may share one.
    pub fn mnemonic(&self) -> &str {
        &self.syntax.mnemonic
    }

    /// Its syntax as the description gives it.
    pub fn pattern(&self) -> &str {
        &self.syntax.pattern
    }

    /// What each operand may be, in the order of the syntax.
    pub fn operands(&self) -> &[OperandType] {
        &self.syntax.operands
    }

    /// Whether it takes no time, and only gives its one argument a name.
    pub fn is_free_copy(&self) -> bool {
        let Effect { reads, writes, partial, .. } = &self.effect;
        let copies =
            matches!((&reads[..], &writes[..]), ([read], [written]) if read.1 == written.1);
        self.cost.time == 0 && partial.is_none() && copies
    }

    /// Whether it divides by an operand. That takes a time which depends on the values.
    pub fn divides(&self) -> bool {
        use BinaryOp::{SDiv, SRem, UDiv, URem};
        let terms = &self.effect.terms;
        terms.ids().any(|id| match terms[id] {
            Term::Binary(UDiv | URem | SDiv | SRem, _, by) => !matches!(terms[by], Term::Const(_)),
            _ => false,
        })
    }

    /// The position of its operand that names a place in the program.
    pub fn label(&self) -> Option<usize> {
        self.operands().iter().position(|kind| matches!(kind, OperandType::Immediate(i) if i.label))
    }

    /// Why straight-line code may not hold it, such as "a branch".
    pub fn obstacle(&self) -> Option<&'static str> {
        match self.effect.control {
            Some(Control { jump: Some(Jump { condition: Some(_), .. }), .. }) => Some("a branch"),
            Some(Control { jump: Some(_), .. }) => Some("a jump"),
            Some(_) => Some("dependent on its own address"),
            None => self.label().map(|_| "dependent on the address of a label"),
        }
    }
}

/// An opcode as a function from what it reads to what it writes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Effect {
    /// Its own small arena.
    pub terms: Terms,
    /// The port of each variable and start memory, in the order of the ports.
    pub reads: Vec<(Port, TermId)>,
    /// In the order in which they take effect.
    pub writes: Vec<(Port, TermId)>,
    /// Each `Load` and `Store`, in order.
    pub accesses: Vec<(MemoryId, TermId)>,
    /// Only if it jumps or reads its own address.
    pub control: Option<Control>,
    /// Only if it may be undefined, give poison or choose. The rest is then one behaviour that it
    /// allows, and [`Effect::apply`] gives them all.
    pub partial: Option<Box<Partial>>,
}

/// How an opcode depends on where it stands, and where it goes on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Control {
    /// The variable for its own address.
    pub pc: Option<TermId>,
    /// The variable for the address of what follows it.
    pub next_pc: Option<TermId>,
    /// Its `goto`.
    pub jump: Option<Jump>,
}

/// A transfer of control, after all else that the opcode does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Jump {
    /// The address.
    pub target: TermId,
    /// The bit that says whether it is taken.
    pub condition: Option<TermId>,
}

/// A place that an opcode reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Port {
    /// The register or immediate at this position of the syntax.
    Operand(u8),
    /// A register that the syntax does not mention, such as a flag.
    Register(Reg),
    /// The nth value popped or, among the writes, pushed.
    Stack(u8),
    /// A whole memory.
    Memory(MemoryId),
}

/// What an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandType {
    /// Any register of a file.
    Register(FileId),
    /// A number in a range.
    Immediate(Immediate),
}

/// The values of an immediate operand: `min`, `min + step`, and so on up to `max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Immediate {
    /// The width of the word that the effect sees.
    pub width: Width,
    /// The least value.
    pub min: i128,
    /// The greatest value.
    pub max: i128,
    /// A power of two.
    pub step: u64,
    /// Whether any name may stand for it, as for an address.
    pub names: bool,
    /// Whether it may be left out to mean 0.
    pub optional: bool,
    /// Whether it is written as a label, whose word only the assembler or linker knows.
    pub label: bool,
    /// Whether it is a variable's address, so that different names are different words.
    pub variable: bool,
}

impl Immediate {
    /// Every word of `width` bits.
    pub fn any_word(width: Width) -> Self {
        let (min, max) = (-(1 << (width - 1)), (1 << width) - 1);
        Immediate {
            width,
            min,
            max,
            step: 1,
            names: false,
            optional: false,
            label: false,
            variable: false,
        }
    }

    /// How far the greatest value is above the least, as words.
    fn extent(&self) -> u64 {
        (self.max - self.min).min(mask(self.width).into()) as u64
    }

    /// Whether it can hold every word.
    pub fn is_any_word(&self) -> bool {
        self.extent() == mask(self.width) && self.step == 1
    }

    /// Whether it can hold `word`.
    #[inline]
    pub fn accepts(&self, word: u64) -> bool {
        let offset = word.wrapping_sub(self.min as u64) & mask(self.width);
        offset <= self.extent() && offset & (self.step - 1) == 0
    }

    /// [`Immediate::accepts`] as a one-bit term.
    pub fn accepts_term(&self, terms: &mut Terms, word: TermId) -> TermId {
        let [min, extent, low_bits, zero] = [self.min as u64, self.extent(), self.step - 1, 0]
            .map(|c| terms.constant(c, self.width));
        let offset = terms.binary(BinaryOp::Sub, word, min);
        let beyond = terms.compare(CompareOp::ULt, extent, offset);
        let within = terms.unary(UnaryOp::Not, beyond);
        if self.step == 1 {
            return within;
        }
        let remainder = terms.binary(BinaryOp::And, offset, low_bits);
        let aligned = terms.compare(CompareOp::Eq, remainder, zero);
        terms.binary(BinaryOp::And, within, aligned)
    }

    /// Whether it is as wide as `other`, and is known to hold all that `other` holds.
    pub(crate) fn includes(&self, other: &Immediate) -> bool {
        let covers = self.min <= other.min && other.max <= self.max && self.step <= other.step;
        let aligned = self.accepts(other.min as u64 & mask(self.width));
        self.width == other.width && (self.is_any_word() || (covers && aligned))
    }

    /// The number that `word` stands for: negative only if the range has no other.
    pub(crate) fn value(&self, word: u64) -> i128 {
        if i128::from(word) > self.max { to_signed(word, self.width).into() } else { word.into() }
    }

    /// `word` as a person would write it: negative if it is a small negative number.
    pub fn spell(&self, word: u64) -> i128 {
        let signed = i128::from(to_signed(word, self.width));
        let small = signed >= -0x1_0000 && signed >= self.min;
        if small { signed } else { self.value(word) }
    }
}

/// The value of an operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A register.
    Register(Reg),
    /// A word, masked to the operand's width.
    Constant(u64),
    /// An expression over named unknown constants.
    Symbolic(Expr),
}

/// An opcode with operands of the types that it asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    /// What to do.
    pub opcode: OpcodeId,
    /// In the order of the syntax.
    pub operands: SmallVec<Operand, 3>,
}

/// What an instruction gives to one variable of its opcode's effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// The value of a register.
    Register(Reg),
    /// An immediate.
    Constant(u64),
    /// An immediate that only the assembler or the linker knows.
    Symbolic,
    /// A value that is popped, or a whole memory.
    State,
}

impl Instruction {
    /// What it binds to `term` of its opcode's `effect`; `None` if that is no input.
    pub fn binding(&self, effect: &Effect, term: TermId) -> Option<Binding> {
        let &(port, _) = effect.reads.iter().find(|read| read.1 == term)?;
        Some(match port {
            Port::Register(register) => Binding::Register(register),
            Port::Stack(_) | Port::Memory(_) => Binding::State,
            Port::Operand(position) => match self.operands[usize::from(position)] {
                Operand::Register(register) => Binding::Register(register),
                Operand::Constant(word) => Binding::Constant(word),
                Operand::Symbolic(_) => Binding::Symbolic,
            },
        })
    }

    /// The register behind one of its opcode's ports, if it is one.
    pub fn register(&self, port: Port) -> Option<Reg> {
        match port {
            Port::Operand(position) => match self.operands[usize::from(position)] {
                Operand::Register(register) => Some(register),
                Operand::Constant(_) | Operand::Symbolic(_) => None,
            },
            Port::Register(register) => Some(register),
            Port::Stack(_) | Port::Memory(_) => None,
        }
    }
}
