//! Why a run ended, in words and as an exit status.

use std::fmt;

use super::block::{Fault, Trap};
use super::objects::Place;

/// How and where a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    /// Why.
    pub cause: Cause,
    /// The address of the instruction.
    pub pc: u64,
    /// The same, if it is in a file.
    pub place: Option<Place>,
}

/// Why a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The program exited with this status.
    Exit(u8),
    /// The program was sent this signal, and has no handler for it.
    Signal(u8),
    /// It read this address, and may not.
    Read(u64),
    /// It wrote this address, and may not.
    Write(u64),
    /// It touched this address, which lies beyond the end of a mapped file.
    BeyondFile(u64),
    /// It went where there is no code.
    Fetch,
    /// An atomic access at this address is not aligned.
    Misaligned(u64),
    /// It calculated under a rounding mode that does not exist.
    Rounding,
    /// It reached `ebreak`.
    Breakpoint,
    /// The machine has no instruction with these bits.
    Instruction(u32),
    /// It asked the system for this, which is not emulated.
    Unsupported(String),
    /// The user stopped it.
    Interrupted,
}

impl Cause {
    /// The status that a shell would see. What is not emulated counts as bad input.
    pub fn exit_status(&self) -> u8 {
        let signal = match self {
            Cause::Exit(status) => return *status,
            Cause::Unsupported(_) => return 2,
            Cause::Signal(signal) => *signal,
            Cause::Interrupted => 2,
            Cause::Instruction(_) | Cause::Rounding => 4,
            Cause::Breakpoint => 5,
            Cause::Misaligned(_) | Cause::BeyondFile(_) => 7,
            Cause::Read(_) | Cause::Write(_) | Cause::Fetch => 11,
        };
        128 + signal
    }
}

impl From<Fault> for Cause {
    fn from(Fault { trap, address, .. }: Fault) -> Self {
        match trap {
            Trap::Read => Cause::Read(address),
            Trap::Write => Cause::Write(address),
            Trap::Misaligned => Cause::Misaligned(address),
            Trap::Rounding => Cause::Rounding,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cause::Exit(status) => write!(f, "the program exited with status {status}"),
            Cause::Signal(6) => write!(f, "the program aborted"),
            Cause::Signal(13) => write!(f, "the program wrote to a closed pipe"),
            Cause::Signal(signal) => write!(f, "the program was ended by signal {signal}"),
            Cause::Read(address) => write!(f, "segmentation fault: cannot read {address:#x}"),
            Cause::Write(address) => write!(f, "segmentation fault: cannot write {address:#x}"),
            Cause::Fetch => write!(f, "segmentation fault: there is no code to run"),
            Cause::Misaligned(address) => {
                write!(f, "bus error: an atomic access to {address:#x} is not aligned")
            }
            Cause::BeyondFile(address) => {
                write!(f, "bus error: {address:#x} is beyond the end of a mapped file")
            }
            Cause::Rounding => write!(f, "illegal instruction: the rounding mode does not exist"),
            Cause::Breakpoint => write!(f, "the program reached a breakpoint"),
            Cause::Instruction(bits) => write!(f, "unsupported instruction {bits:#06x}"),
            Cause::Unsupported(what) => write!(f, "{what} is not supported"),
            Cause::Interrupted => write!(f, "interrupted"),
        }
    }
}
