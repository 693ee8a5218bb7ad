//! Improves assembly and LLVM IR, with a proof of each change.
//!
//! There is one driver, the [`Optimizer`], over one kind of function. [`assembly`] and [`ir`] are
//! its front ends, from text to text. Its passes only propose changes: each becomes a
//! [`Replacement`], which the checker proves before the code is touched.

pub mod assembly;
mod config;
mod findings;
pub mod ir;
mod log;
mod memo;
mod optimizer;
mod replacement;
pub mod rules;
mod superoptimize;

pub use findings::{RuleNames, minimized};
pub use log::{Gain, Log, Pass};
pub use optimizer::{Improved, Optimizer, Options};
pub use replacement::Replacement;
pub use superoptimize::superoptimize;
