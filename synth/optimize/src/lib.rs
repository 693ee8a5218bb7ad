//! Improves assembly and LLVM IR, with a proof of each change.

pub mod assembly;
pub mod improve;
pub mod ir;
pub mod optimize;
pub mod rules;
mod seeded;

pub use seeded::superoptimize;
