//! Decides whether one piece of code can stand for another. Only this crate makes a [`Proved`] rule.

mod config;
mod counterexample;
mod proved;
mod verdict;
mod widths;

pub use counterexample::{Counterexample, Difference, Fault, TraceLine, extra_access};
pub use proved::{Proved, ProvedText, dataflow, prove, tightened, within};
pub use verdict::{Verdict, caveat, check, compare, satisfy, unless_vacuous, without_temporaries};
pub use widths::{ByWidth, Widths};
