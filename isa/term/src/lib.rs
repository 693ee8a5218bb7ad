//! Bit-vector terms, and all that needs nothing else: evaluators, known bits, SMT-LIB and budgets.

pub mod budget;
mod eval;
pub mod inputs;
mod known_bits;
mod op;
mod question;
pub mod simd;
mod smtlib;
mod terms;

pub use eval::{Inputs, Valuation, Values};
pub use known_bits::KnownBits;
pub use op::{BinaryOp, CompareOp, UnaryOp, Width, mask, to_signed};
pub use question::{Choice, Question};
pub use terms::{MAX_WIDTH, MemoryId, Term, TermId, Terms, VarId};
