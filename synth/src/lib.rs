//! Checks rewrites and learns peephole rules, for any machine that a TOML file describes.

pub mod check;

pub use synth_isa as isa;
pub use synth_reports as reports;
pub use synth_solver as solver;
