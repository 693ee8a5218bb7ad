//! What a machine is, and what it means for one piece of its code to replace another.
//!
//! A [`description`] becomes a [`Machine`]. The machine reads text as [`Instruction`]s, and
//! [`execute`] turns those into [`term`]s. A [`Claim`] about two sequences becomes the
//! [`term::Question`] that a solver must answer.

#![warn(unreachable_pub)]

mod claim;
mod config;
mod cost;
pub mod description;
mod diagnostic;
pub mod execute;
pub mod expr;
mod fuel;
mod live;
mod machine;
mod pattern;
mod rule;

pub use claim::{Claim, Obligation, Observed, alignment};
pub use cost::{Cost, Metric};
pub use description::Overlap;
pub use diagnostic::{
    Diagnostic, Error, ErrorKind, Source, Span, code_bytes, line_ends, span_in, suggest,
};
pub use live::Live;
pub use machine::{
    Applied, Binding, Control, Convention, Decoded, Effect, FileId, Holds, Immediate, Instruction,
    Jump, MAX_INSTRUCTIONS, Machine, Memory, NamedValues, Opcode, OpcodeId, Operand, OperandType,
    Partial, Port, Reg, Register, RegisterFile, Statement, Touches, Word, name_at,
};
pub use pattern::{Formula, Input, Part, Pattern};
pub use rule::{Rule, RuleText};
pub use synth_term as term;
