//! Patterns: shapes of code, each with an invariant that makes it redundant where it holds.

use smallvec::SmallVec;

use crate::term::{TermId, Terms};
use crate::{OpcodeId, Operand, Reg};

/// One `[[pattern]]`, or one member of its family.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// Its name, which several patterns may share.
    pub name: String,
    /// Each instruction but the last writes a named register that a later one reads.
    pub shape: Vec<(OpcodeId, SmallVec<Part, 3>)>,
    /// How many names the shape has.
    pub names: usize,
    /// A bit over the immediates, without which the shape does not match.
    pub guard: Option<Formula>,
    /// A bit that must be set every time.
    pub always: Option<Formula>,
    /// A word that must be the same every time.
    pub same: Option<Formula>,
}

/// An operand of a shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// This register or number.
    Fixed(Operand),
    /// A pattern variable, by number: any operand, but the same one at each use.
    Named(usize),
}

/// An expression of a pattern.
#[derive(Clone, Debug)]
pub struct Formula {
    /// As it was written.
    pub text: String,
    /// Its own small arena.
    pub terms: Terms,
    /// Its value.
    pub root: TermId,
    /// What each variable stands for.
    pub inputs: Vec<Input>,
}

/// A variable of a [`Formula`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// A pattern variable: an immediate, or the word that the shape reads from a register, or
    /// else the word that it writes there.
    Named(usize),
    /// What a register holds before the shape's last instruction.
    Register(Reg),
}
