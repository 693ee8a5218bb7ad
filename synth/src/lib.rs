//! Checks rewrites, finds the cheapest code and learns peephole rules, for any machine that a
//! TOML file describes. The `synth` command is a thin layer over this crate.
//!
//! # Checking a pair
//!
//! ```
//! use synth::check::{Counterexample, Verdict, compare};
//! use synth::isa::{Claim, Error, Machine, Source};
//! use synth::prove::within;
//!
//! fn main() -> Result<(), Error> {
//!     let machine = Machine::load("rv64im")?;
//!     let live = Source::new("live", "a0");
//!     let before = Source::new("before", "li t0, 8; divu a0, a0, t0");
//!     for (after, is_right) in [("srli a0, a0, 3", true), ("srai a0, a0, 3", false)] {
//!         let claim = Claim::parse(&machine, &before, &Source::new("after", after), &live, &[])?;
//!         let obligation = claim.obligation(&machine)?;
//!         let verdict = compare(&claim, &obligation, &within(1_000_000))?;
//!         assert_eq!(verdict.holds(), is_right);
//!         if let Verdict::Different(start) = verdict {
//!             println!("{}", Counterexample::new(&claim, &obligation, start));
//!         }
//!     }
//!     Ok(())
//! }
//! ```
//!
//! # Learning rules
//!
//! ```
//! use synth::isa::{Error, description::Description};
//! use synth::learn::{Settings, learn, to_csv};
//! use synth::reports::{Origin, RuleText};
//!
//! fn main() -> Result<(), Error> {
//!     let description = Description::locate("risc")?;
//!     let machine = description.build(&[])?;
//!     let only = vec!["mul".into(), "shl".into()];
//!     let settings = Settings { max_length: 1, only, ..Settings::default() };
//!     let table = learn(&description, &[], &settings, &())?;
//!
//!     let mut rules = table.rules.iter().map(|learned| RuleText::new(&machine, &learned.rule));
//!     assert!(rules.any(|rule| rule.replacement == "shl r1, r0, log2(C)"));
//!
//!     let origin = Origin::new(&machine, settings.metric, settings.options());
//!     print!("{}", String::from_utf8_lossy(&to_csv(&machine, &origin, &table.rules)));
//!     Ok(())
//! }
//! ```
//!
//! # Where to look
//!
//! | To | Use |
//! | --- | --- |
//! | Read a machine, and its code | [`isa::description::Description`], [`isa::Machine`] |
//! | Check a pair | [`check::compare`], [`check::Case`] |
//! | Learn rules | [`learn::learn`]; [`learn::Run`] to resume, shard or learn from a corpus |
//! | Generalize a rewrite | [`learn::generalize`], [`learn::coverage`] |
//! | Verify or apply a table | [`rules::verify`], [`rules::Rulebook`] |
//! | Find the cheapest code | [`superopt::superoptimize`] |
//! | Optimize files | [`assembly::AssemblyOptimizer`], [`ir::IrOptimizer`] |
//! | Count the windows of programs | [`harvest::census`] |
//! | Compare two machines | [`compare::Request`] |
//! | Make a report or an export | [`report`] |
//!
//! Bad input is an [`isa::Error`], which displays with its line. Nothing here prints. Searches run
//! on the current rayon pool; with a budget in work, their results do not depend on its size.

pub mod check;
pub mod compare;
mod config;
pub mod harvest;
pub mod report;
mod verify;

pub use synth_corpus as corpus;
pub use synth_isa as isa;
pub use synth_program as program;
pub use synth_reports as reports;
pub use synth_solver as solver;

/// Optimizes assembly.
pub mod assembly {
    pub use synth_optimize::Options;
    pub use synth_optimize::assembly::{AssemblyOptimizer, Optimized, read};
    pub use synth_search::alphabet::Repertoire;
}

/// Optimizes LLVM IR.
pub mod ir {
    pub use synth_optimize::ir::{Change, IrOptimizer, Rewritten};
}

/// Learns a rule table.
pub mod learn {
    pub use synth_learn::state::Memo;
    pub use synth_learn::{
        Coverage, General, Learned, Part, Parts, Progress, Run, Settings, Shard, Stage, Table,
        coverage, generalize, learn, to_csv,
    };
}

/// Runs a program, and finds what it computes in vain.
#[cfg(all(feature = "cranelift", target_os = "linux"))]
pub mod profile {
    pub use synth_emulator::{Ending, Launch, Object};
    pub use synth_profile::{Patterns, Program, State, run};
}

/// Proofs, and budgets for them.
pub mod prove {
    pub use synth_check::{Proved, dataflow, prove, within};
}

/// Verifies or applies a rule table.
pub mod rules {
    pub use synth_optimize::rules::Rulebook;

    pub use crate::verify::{Fault, verify};
}

/// Finds the cheapest code.
pub mod superopt {
    pub use synth_optimize::superoptimize;
    pub use synth_search::alphabet::proposed;
    pub use synth_search::superopt::{Aim, Options, Outcome, Progress, Scope, Searched};
}
