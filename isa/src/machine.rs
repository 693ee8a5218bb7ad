//! A machine, as its description defines it: state, opcodes and syntax.

pub(crate) mod effect;
pub(crate) mod encoding;
mod instruction;
mod partial;
pub(crate) mod ssa;
pub(crate) mod syntax;

use std::borrow::Cow;
use std::ops::Index;

pub use encoding::Decoded;
pub use instruction::*;
pub use partial::{Applied, Partial, Word};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
pub use ssa::{NamedValues, name_at};
use syntax::Grammar;
pub use syntax::{MAX_INSTRUCTIONS, Statement, Touches};

use crate::expr::{Library, MemoryView};
use crate::term::{MemoryId, Terms, Width};
use crate::{Cost, suggest};

/// A register, numbered across all files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub(crate) u16);

/// A position in [`Machine::files`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(pub(crate) u8);

impl Reg {
    /// The position among all registers, for side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// One register.
#[derive(Clone, Debug)]
pub struct Register {
    /// The spelling that is printed.
    pub name: String,
    /// The file that it is in.
    pub file: FileId,
    /// In bits.
    pub width: Width,
    /// It reads as 0 and ignores writes.
    pub zero: bool,
    /// It never holds a temporary.
    pub reserved: bool,
    /// These parameters leave it out. It only keeps its number, for the encodings.
    pub absent: bool,
    /// What it may hold at the start.
    pub holds: Holds,
}

impl Register {
    /// An ordinary register: not hard-wired, reserved or absent.
    pub(crate) fn new(name: String, file: FileId, width: Width, holds: Holds) -> Self {
        Register { name, file, width, zero: false, reserved: false, absent: false, holds }
    }
}

/// What a register may hold at the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    /// Any word.
    Word,
    /// Any word, or poison.
    WordOrPoison,
    /// Any word, poison or undef.
    Anything,
    /// Always poison.
    Poison,
    /// Always undef.
    Undef,
}

/// Registers that an operand chooses among. A lone register is a file of one.
#[derive(Clone, Debug)]
pub struct RegisterFile {
    /// Its key in `[state]`.
    pub name: String,
    /// The width of each register.
    pub width: Width,
    /// Its registers, by number.
    pub registers: Vec<Reg>,
    /// Those that may be taken for a temporary when dead, in order of preference.
    pub scratch: Vec<Reg>,
    /// The one that reads as 0.
    pub zero: Option<Reg>,
}

/// One memory.
#[derive(Clone, Debug)]
pub struct Memory {
    /// Its key in `[state]`.
    pub name: String,
    /// The width of an address.
    pub address: Width,
    /// The width of what one address holds.
    pub cell: Width,
    /// Whether the first cell of a wide access is its most significant.
    pub big_endian: bool,
    /// Whether an access may have effects of its own, so that a program must keep it.
    pub volatile: bool,
    /// Whether an access may fault: at a cell that is not there or is read-only, or if misaligned.
    pub faults: bool,
}

/// What calls and returns keep. A call may change any register that is not `saved`.
#[derive(Clone, Debug)]
pub struct Convention {
    /// Where a call leaves the address to return to.
    pub link: Option<Reg>,
    /// The stack pointer.
    pub stack: Option<Reg>,
    /// The frame pointer.
    pub frame: Option<Reg>,
    /// What a call may read.
    pub arguments: Vec<Reg>,
    /// What a return hands back.
    pub results: Vec<Reg>,
    /// What a function leaves as it found it.
    pub saved: Vec<Reg>,
}

/// A loaded description.
#[derive(Clone, Debug)]
pub struct Machine {
    pub(crate) name: String,
    pub(crate) params: Vec<(String, i128)>,
    /// What expressions may name. It lacks the parameters that only switch an extension on.
    pub(crate) library: Library,
    pub(crate) registers: Vec<Register>,
    /// Every spelling, in lower case.
    pub(crate) register_names: FxHashMap<String, Reg>,
    pub(crate) files: Vec<RegisterFile>,
    pub(crate) memories: Vec<Memory>,
    pub(crate) stack: Option<Width>,
    /// The straight-line ones come first.
    pub(crate) opcodes: Vec<Opcode>,
    pub(crate) straight: u16,
    pub(crate) convention: Option<Convention>,
    pub(crate) grammar: Grammar,
    pub(crate) values: Option<NamedValues>,
    pub(crate) is_partial: bool,
    pub(crate) has_variables: bool,
}

impl Machine {
    /// The name that tables record.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Each parameter with its value.
    pub fn params(&self) -> impl Iterator<Item = (&str, i128)> {
        self.params.iter().map(|(name, value)| (name.as_str(), *value))
    }

    /// The width of its main registers, and of immediates that state no other.
    pub fn word(&self) -> Width {
        self.library.word
    }

    /// Every register.
    pub fn registers(&self) -> impl ExactSizeIterator<Item = Reg> + use<> {
        (0..self.registers.len() as u16).map(Reg)
    }

    /// Every register file.
    pub fn files(&self) -> impl ExactSizeIterator<Item = FileId> + use<> {
        (0..self.files.len() as u8).map(FileId)
    }

    /// Every memory.
    pub fn memories(&self) -> impl ExactSizeIterator<Item = MemoryId> + use<> {
        (0..self.memories.len() as u8).map(MemoryId)
    }

    /// Whether an access to some memory may have effects of its own.
    pub fn has_volatile_memory(&self) -> bool {
        self.memories.iter().any(|memory| memory.volatile)
    }

    /// The same machine with memory that never faults, so that claims ignore where accesses go.
    pub fn ignoring_accesses(mut self) -> Self {
        self.memories.iter_mut().for_each(|memory| memory.faults = false);
        self
    }

    /// The width of a stack slot, if there is a stack.
    pub fn stack(&self) -> Option<Width> {
        self.stack
    }

    /// Whether its code may be undefined, meet poison or choose.
    #[inline]
    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// Whether some operand is a variable.
    pub(crate) fn has_variables(&self) -> bool {
        self.has_variables
    }

    /// The calling convention, if the description has one.
    pub fn convention(&self) -> Option<&Convention> {
        self.convention.as_ref()
    }

    /// What starts a comment in its code.
    pub fn comment(&self) -> &str {
        &self.grammar.comment
    }

    /// Every opcode, with those that jump or depend on an address in the code last.
    pub fn all_opcodes(&self) -> impl ExactSizeIterator<Item = OpcodeId> + use<> {
        (0..self.opcodes.len() as u16).map(OpcodeId)
    }

    /// Every opcode of straight-line code.
    pub fn opcodes(&self) -> impl ExactSizeIterator<Item = OpcodeId> + use<> {
        (0..self.straight).map(OpcodeId)
    }

    /// The register of this name, in any spelling and letter case.
    pub fn register(&self, name: &str) -> Option<Reg> {
        match &self.values {
            Some(values) => values.register(name),
            None => self.register_names.get(&*lower_case(name)).copied(),
        }
    }

    pub(crate) fn memory(&self, name: &str) -> Option<MemoryId> {
        self.memories().find(|&id| self[id].name == name)
    }

    /// A memory as it is at the start.
    pub(crate) fn view(&self, terms: &mut Terms, id: MemoryId) -> MemoryView {
        let Memory { address, cell, big_endian, .. } = self[id];
        MemoryView { contents: terms.memory(id, address, cell), address, big_endian }
    }

    /// Whether `name` is a register's, or is numbered as registers are. Such a name is never
    /// taken for a symbol, so that a mistyped register is an error.
    pub(crate) fn resembles_register(&self, name: &str) -> bool {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let numbered_alike = || (0..2).any(|n| self.register(&format!("{stem}{n}")).is_some());
        self.register(name).is_some() || (stem.len() < name.len() && numbered_alike())
    }

    /// Whether a symbol may have this name.
    pub fn is_free_name(&self, name: &str) -> bool {
        !self.resembles_register(name)
            && self.memory(name).is_none()
            && !self.library.params.contains_key(name)
    }

    pub(crate) fn suggest_register(&self, typed: &str) -> Option<String> {
        suggest(typed, self.register_names.keys().map(String::as_str))
    }

    /// The sum of the opcodes' costs, whatever their operands. See [`Machine::exact_cost`].
    pub fn cost(&self, code: &[Instruction]) -> Cost {
        code.iter().map(|instruction| self[instruction.opcode].cost).sum()
    }

    /// The registers that `code` writes, each once, in order of first write.
    pub fn written(&self, code: &[Instruction]) -> Vec<Reg> {
        let zeros = std::iter::repeat_n(0, self.registers.len().div_ceil(64));
        let (mut written, mut seen) = (Vec::new(), SmallVec::<u64, 4>::from_iter(zeros));
        for instruction in code {
            let writes = &self[instruction.opcode].effect.writes;
            for register in writes.iter().filter_map(|&(port, _)| instruction.register(port)) {
                let (word, bit) = (&mut seen[register.index() / 64], 1 << (register.index() % 64));
                if !self[register].zero && *word & bit == 0 {
                    *word |= bit;
                    written.push(register);
                }
            }
        }
        written
    }
}

pub(crate) fn lower_case(text: &str) -> Cow<'_, str> {
    if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.to_ascii_lowercase().into()
    } else {
        text.into()
    }
}

macro_rules! index_by {
    ($($id:ty => $field:ident: $item:ty),*) => {$(
        impl Index<$id> for Machine {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$field[usize::from(id.0)]
            }
        }
    )*};
}

index_by!(
    Reg => registers: Register,
    FileId => files: RegisterFile,
    MemoryId => memories: Memory,
    OpcodeId => opcodes: Opcode
);
