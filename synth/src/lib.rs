//! Checks rewrites and learns peephole rules, for any machine that a TOML file describes.

pub mod alphabet;
pub mod check;
pub mod compare;
pub mod improve;
pub mod ir;
pub mod learn;
pub mod optimize;
#[cfg(target_os = "linux")]
pub mod profile;
pub mod prove;
pub mod rewrite;
pub mod simd;
pub mod state;
pub mod superopt;

pub use synth_corpus as corpus;
pub use synth_isa as isa;
pub use synth_reports as reports;
pub use synth_solver as solver;
