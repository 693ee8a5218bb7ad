//! The commands, as a user runs them.

#[path = "../binary/mod.rs"]
mod binary;
mod cases;
mod check;
mod compare;
mod isa;
mod long_runs;
mod reports;
mod rules;
mod superopt;
