//! What a machine is, and what it means for one piece of its code to replace another.
//!
//! A [`description`] becomes a [`Machine`]. The machine reads text as [`Instruction`]s, and
//! [`execute`] turns those into [`term`]s. A [`Claim`] about two sequences becomes the
//! [`term::Question`] that a solver must answer.

#![warn(unreachable_pub)]

mod claim;
mod cost;
pub mod description;
mod diagnostic;
mod encoding;
pub mod execute;
pub mod expr;
mod fuel;
mod instruction;
mod live;
mod machine;
mod partial;
mod pattern;
mod rule;
mod source;
mod ssa;
mod syntax;

pub use claim::{Claim, Obligation, Observed, alignment};
pub use cost::{Cost, Metric};
pub use diagnostic::{Diagnostic, Error, suggest};
pub use encoding::Decoded;
pub use instruction::{
    Binding, Control, Effect, Immediate, Instruction, Jump, Opcode, OpcodeId, Operand, OperandType,
    Port,
};
pub use live::Live;
pub use machine::{Convention, FileId, Holds, Machine, Memory, Reg, Register, RegisterFile};
pub use partial::{Applied, Partial, Word};
pub use pattern::{Formula, Input, Part, Pattern};
pub use rule::{Rule, RuleText};
pub use source::{Source, code_bytes, line_ends, span_in};
pub use ssa::{NamedValues, name_at};
pub use syntax::{MAX_INSTRUCTIONS, Overlap, Statement, Touches};
pub use synth_term as term;
