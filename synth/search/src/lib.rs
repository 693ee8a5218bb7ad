//! Finds cheaper code: [`rewrite`] applies known rules to a dataflow graph, and [`superopt`]
//! searches without any.

pub mod alphabet;
mod config;
pub mod lower;
pub mod rewrite;
pub mod superopt;
