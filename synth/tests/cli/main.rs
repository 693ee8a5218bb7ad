//! The commands, as a user runs them.

#[cfg(target_os = "linux")]
#[path = "../profile/assembler.rs"]
mod assembler;
#[path = "../binary/mod.rs"]
mod binary;
mod cases;
mod check;
mod compare;
mod docs;
mod fuzz;
mod generalize;
mod help;
mod isa;
mod limits;
mod long_runs;
mod mixed_widths;
mod outputs;
mod reports;
mod rules;
mod shell;
mod superopt;
mod verify;
