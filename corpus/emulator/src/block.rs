//! A translated block, and the interpreter that runs it until it is worth compiling.
//!
//! A block reads some slots, runs its micro-ops, and only then writes slots. So a block that
//! faults changes none, and its writes are the summary of all its instructions.

use synth_isa::term::{BinaryOp, CompareOp, UnaryOp, Width, mask, to_signed};

use super::memory::Memory;
use super::slots::{Slot, Slots};

/// A position in a block's frame. Each is assigned once.
pub type Value = u16;

/// Room for the values of any block.
pub type Frame = [u64; 1 << Value::BITS];

/// What the description does not define: three operands, a rounding mode and the status word.
pub type Routine = extern "C" fn(u64, u64, u64, u64, &mut u64) -> u64;

/// Straight-line code with one entry.
#[derive(Clone, Debug)]
pub struct Block {
    pub start: u64,
    /// The first values.
    pub constants: Box<[u64]>,
    /// How many values there are in all.
    pub values: Value,
    pub reads: Box<[(Value, Slot)]>,
    pub uops: Box<[MicroOp]>,
    pub writes: Box<[(Slot, Value)]>,
    pub routines: Box<[Routine]>,
    pub exit: Exit<Value>,
}

/// One operation. Values are masked to their width, and a narrow one may stand for a wide one.
#[derive(Clone, Copy, Debug)]
pub struct MicroOp<V = Value> {
    pub op: Op,
    /// The width of the result; of the operands for `Compare`, and of the word for `Store`.
    pub width: u8,
    /// Where its instruction starts, from the start of the block.
    pub offset: u16,
    pub result: V,
    /// An operator with fewer than three operands repeats the first.
    pub operands: [V; 3],
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// A shift whose count is known to be below the width.
    Shift(BinaryOp),
    Compare(CompareOp),
    Ite,
    Extract {
        low: u8,
    },
    SignExtend {
        from: u8,
    },
    Concat {
        low_width: u8,
    },
    /// A load of 1, 2, 4 or 8 bytes from an address.
    Load,
    /// A load that never faults.
    Peek,
    Store,
    /// Faults unless its first operand is 1. The second is the address to report.
    Require(Trap),
    /// One of the block's routines, by position.
    Call {
        routine: u8,
        rounding: u8,
    },
}

/// Why a micro-op faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    /// A load from memory that may not be read.
    Read,
    /// A store to memory that may not be written.
    Write,
    /// An atomic access that is not aligned.
    Misaligned,
    /// Arithmetic under a rounding mode that does not exist.
    Rounding,
}

/// A micro-op that faulted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub trap: Trap,
    pub pc: u64,
    pub address: u64,
}

/// Where a block leads.
#[derive(Clone, Copy, Debug)]
pub enum Exit<V> {
    Jump(u64),
    Branch {
        condition: V,
        taken: u64,
        next: u64,
    },
    Computed(V),
    /// The emulator has work to do before it goes on at the address.
    Request(Request, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    SystemCall,
    /// The program has written code, and is about to run it.
    Refetch,
}

impl Trap {
    pub const ALL: [Trap; 4] = [Trap::Read, Trap::Write, Trap::Misaligned, Trap::Rounding];
}

impl Op {
    /// Whether it must run even if nothing uses its result.
    pub fn has_effect(self) -> bool {
        matches!(self, Op::Load | Op::Store | Op::Require(_) | Op::Call { .. })
    }

    /// The result of an operator that depends on its operands alone.
    #[inline(always)]
    pub fn apply(self, [a, b, c]: [u64; 3], width: Width) -> Option<u64> {
        Some(match self {
            Op::Unary(op) => op.apply(a, width),
            Op::Binary(op) | Op::Shift(op) => op.apply(a, b, width),
            Op::Compare(op) => op.apply(a, b, width).into(),
            Op::Ite => std::hint::select_unpredictable(a == 1, b, c),
            Op::Extract { low } => a >> low & mask(width),
            Op::SignExtend { from } => to_signed(a, from.into()) as u64 & mask(width),
            Op::Concat { low_width } => a << low_width | b,
            Op::Load | Op::Peek | Op::Store | Op::Require(_) | Op::Call { .. } => return None,
        })
    }
}

impl<V: Copy> Exit<V> {
    pub fn map<W>(self, mut f: impl FnMut(V) -> W) -> Exit<W> {
        match self {
            Exit::Jump(to) => Exit::Jump(to),
            Exit::Branch { condition, taken, next } => {
                Exit::Branch { condition: f(condition), taken, next }
            }
            Exit::Computed(target) => Exit::Computed(f(target)),
            Exit::Request(request, next) => Exit::Request(request, next),
        }
    }

    /// The addresses that it is known to lead to.
    pub fn successors(self) -> impl Iterator<Item = u64> {
        let known = match self {
            Exit::Jump(to) => [Some(to), None],
            Exit::Branch { taken, next, .. } => [Some(next), Some(taken)],
            Exit::Computed(_) | Exit::Request(..) => [None, None],
        };
        known.into_iter().flatten()
    }
}

impl Block {
    /// Runs the block once, and gives the next address.
    pub fn interpret(
        &self,
        frame: &mut Frame,
        slots: &mut Slots,
        memory: &mut Memory,
    ) -> Result<u64, Fault> {
        // In a large program each part is a cache miss. This starts them all at once.
        std::hint::black_box((
            self.reads.first().copied(),
            self.uops.first().map(|uop| uop.width),
            self.uops.last().map(|uop| uop.width),
            self.writes.first().copied(),
        ));
        frame[..self.constants.len()].copy_from_slice(&self.constants);
        for &(value, slot) in &self.reads {
            frame[value as usize] = slots[slot];
        }
        for uop in &self.uops {
            let operands @ [a, b, c] = uop.operands.map(|value| frame[value as usize]);
            let size = uop.width / 8;
            let fault =
                |trap, address| Fault { trap, pc: self.start + u64::from(uop.offset), address };
            frame[uop.result as usize] = match uop.op {
                Op::Load => memory.load(a, size).ok_or_else(|| fault(Trap::Read, a))?,
                Op::Peek => memory.peek(a, size),
                Op::Store => {
                    memory.store(a, size, b).ok_or_else(|| fault(Trap::Write, a))?;
                    continue;
                }
                Op::Require(_) if a == 1 => continue,
                Op::Require(trap) => return Err(fault(trap, b)),
                Op::Call { routine, rounding } => self.routines[usize::from(routine)](
                    a,
                    b,
                    c,
                    rounding.into(),
                    &mut slots[Slot::FLOAT_STATUS],
                ),
                pure => pure.apply(operands, uop.width.into()).expect("the rest are pure"),
            };
        }
        for &(slot, value) in &self.writes {
            slots[slot] = frame[value as usize];
        }
        Ok(match self.exit {
            Exit::Branch { condition, taken, .. } if frame[condition as usize] == 1 => taken,
            Exit::Jump(next) | Exit::Branch { next, .. } | Exit::Request(_, next) => next,
            Exit::Computed(target) => frame[target as usize],
        })
    }
}
