//! The RISC-V instructions that are run but never reasoned about, and so have no description:
//! floating point, atomics, status registers, fences and system calls.

mod atomic;
mod float;
mod routines;
mod softfloat;
mod status;

use synth_isa::term::{TermId, Width};
use synth_isa::{Error, Machine, Reg};

use super::block::Request;
use super::builder::Builder;
use super::slots::Slot;

mod opcode {
    pub const LOAD_FLOAT: u32 = 0x07;
    pub const FENCE: u32 = 0x0f;
    pub const STORE_FLOAT: u32 = 0x27;
    pub const ATOMIC: u32 = 0x2f;
    pub const FUSED: [u32; 4] = [0x43, 0x47, 0x4b, 0x4f];
    pub const FLOAT: u32 = 0x53;
    pub const SYSTEM: u32 = 0x73;
}

const SYSTEM_CALL: u32 = 0x73;
pub const SYSTEM_CALL_SIZE: u64 = 4;
const BREAKPOINTS: [u32; 2] = [0x0010_0073, 0x9002];

/// The integer registers of a description, by number.
#[derive(Clone, Debug)]
pub struct Integers {
    registers: Vec<Reg>,
    pub width: Width,
}

/// An instruction's bits, of either size.
#[derive(Clone, Copy, Debug)]
pub struct Fields(u32);

/// What a lowered instruction leaves to its caller.
pub struct Lowered {
    /// Not yet made. A system call's result is written later, so its word here is the old one.
    pub write: Option<(Reg, TermId)>,
    pub sequel: Sequel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sequel {
    Continues,
    EndsBlock,
    Requests(Request),
}

struct Lowering<'a> {
    block: &'a mut Builder,
    registers: &'a [Reg],
    width: Width,
    write: Option<(Reg, TermId)>,
}

impl Integers {
    /// Fails unless `machine` has RISC-V's registers and memory, at `width` bits.
    pub fn of(machine: &Machine, width: Width) -> Result<Self, Error> {
        let name = machine.name();
        let registers: Option<Vec<Reg>> =
            (0..32).map(|number| machine.register(&format!("x{number}"))).collect();
        let is_bytes = machine.memories().next().is_some_and(|memory| machine[memory].cell == 8);
        let Some(registers) = registers.filter(|_| is_bytes) else {
            return Err(Error::new(format!(
                "only RISC-V programs can be run, and {name} is not RISC-V or an extension of it"
            )));
        };
        match machine[registers[1]].width {
            bits if bits == width => Ok(Integers { registers, width }),
            bits => Err(Error::new(format!("the program has {width} bits, and {name} has {bits}"))),
        }
    }

    pub fn stack_pointer(&self) -> Slot {
        Slot::register(self.registers[2])
    }

    /// `a0` to `a7`.
    pub fn argument(&self, number: usize) -> Slot {
        Slot::register(self.registers[10 + number])
    }

    /// Adds an instruction to `block`. `None` if it is not one of these.
    pub fn lower(&self, block: &mut Builder, word: Fields) -> Option<Lowered> {
        let mut lowering =
            Lowering { block, registers: &self.registers, width: self.width, write: None };
        let mut sequel = Sequel::Continues;
        match word.opcode() {
            _ if word.size() == 2 => lowering.compressed_float(word)?,
            opcode::LOAD_FLOAT | opcode::STORE_FLOAT | opcode::FLOAT => lowering.float(word)?,
            fused if opcode::FUSED.contains(&fused) => lowering.float(word)?,
            opcode::ATOMIC => lowering.atomic(word)?,
            opcode::FENCE if word.funct3() == 0 => {}
            opcode::FENCE if word.funct3() == 1 => sequel = Sequel::Requests(Request::Refetch),
            opcode::SYSTEM if word.0 == SYSTEM_CALL => {
                let old = lowering.integer(10, self.width);
                lowering.set_integer(10, old);
                sequel = Sequel::Requests(Request::SystemCall);
            }
            opcode::SYSTEM => {
                lowering.status_register(word)?;
                sequel = Sequel::EndsBlock;
            }
            _ => return None,
        }
        Some(Lowered { write: lowering.write, sequel })
    }
}

impl Fields {
    /// The instruction that starts `bytes`, if it is all there.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let half = Fields(u16::from_le_bytes(*bytes.first_chunk()?).into());
        if half.size() == 2 {
            Some(half)
        } else {
            Some(Fields(u32::from_le_bytes(*bytes.first_chunk()?)))
        }
    }

    pub fn size(self) -> u8 {
        if self.bits(0, 2) == 3 { 4 } else { 2 }
    }

    pub fn word(self) -> u32 {
        self.0
    }

    pub fn is_breakpoint(self) -> bool {
        BREAKPOINTS.contains(&self.0)
    }

    fn bits(self, low: u32, count: u32) -> u32 {
        self.0 >> low & ((1 << count) - 1)
    }

    fn opcode(self) -> u32 {
        self.bits(0, 7)
    }

    fn rd(self) -> u32 {
        self.bits(7, 5)
    }

    fn funct3(self) -> u32 {
        self.bits(12, 3)
    }

    fn rs1(self) -> u32 {
        self.bits(15, 5)
    }

    fn rs2(self) -> u32 {
        self.bits(20, 5)
    }

    fn funct5(self) -> u32 {
        self.bits(27, 5)
    }
}

impl Lowering<'_> {
    /// The low `width` bits of a register.
    fn integer(&mut self, number: u32, width: Width) -> TermId {
        if number == 0 {
            return self.block.constant(0, width);
        }
        let whole = self.block.get(Slot::register(self.registers[number as usize]), self.width);
        self.block.unsigned(whole, width)
    }

    /// A narrower word is extended with its sign.
    fn set_integer(&mut self, number: u32, word: TermId) -> Option<()> {
        let whole = self.block.signed(word, self.width);
        self.write = (number != 0).then_some((self.registers[number as usize], whole));
        Some(())
    }
}
