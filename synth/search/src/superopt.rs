//! The superoptimizer: finds the cheapest code that does what a fragment does.
//!
//! Candidates are dataflow graphs, which the loop of `cegis` tests on 64 `samples` and then proves.
//! `iterative_deepening` searches for the whole fragment, length by length, and can show that
//! nothing is cheaper. `local_search` replaces one `cut` of it at a time. Both pose a
//! `synthesis_problem`, which `enumerate` solves. `schedule` shares the work out between them.

mod backward;
mod cegis;
mod constant;
mod cut;
mod enumerate;
mod exact_regalloc;
mod fragment;
mod immediates;
mod index;
mod iterative_deepening;
mod local_search;
mod operation;
mod parallel;
mod samples;
mod schedule;
mod scope;
mod synthesis_problem;
mod trace;
mod values;

use cegis::Cegis;
use fragment::Fragment;
use operation::Operations;
use samples::Samples;
pub use scope::Scope;
use synth_isa::term::budget::Meter;
use synth_isa::{Claim, Error, Instruction, Metric, OpcodeId};
use synth_program::Dataflow;
use synth_solver::{Budget, Limit};

use crate::config::CONFIG;
use crate::lower::Lowered;

/// The most instructions in a fragment.
pub const MAX_FRAGMENT: usize = 256;

/// Searches the code of one machine, with some of its instructions.
#[derive(Debug)]
pub struct Superoptimizer<'m> {
    operations: Operations<'m>,
    /// Whether every word fits in 32 bits.
    is_narrow: bool,
}

/// How to search.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// When to give up. With only work for a budget, every run gives the same outcome.
    pub budget: Budget,
    /// What to search for, and so when to stop before the budget runs out.
    pub aim: Aim,
    /// Threads to use besides the caller's. They change nothing but the time taken.
    pub helpers: usize,
    /// Which shortcuts to take.
    pub pruning: Pruning,
}

/// What a search is after.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Aim {
    /// Whatever quick, local replacements gain.
    Cheaper,
    /// Code that nothing in the scope beats.
    #[default]
    Cheapest,
    /// All code that nothing in the scope beats.
    Every,
}

/// Shortcuts that change no cost that a finished search finds. All are on by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pruning {
    /// Keep one of the instructions that do the same on the samples.
    pub merge: bool,
    /// Run the last instruction backwards.
    pub meet: bool,
    /// Give up on code that cannot come to read every input and result that it must.
    pub unread: bool,
}

impl Default for Pruning {
    fn default() -> Self {
        Pruning { merge: true, meet: true, unread: true }
    }
}

/// News from a search under way.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// This code is proved, and is cheaper than any before it.
    Improved(&'a [Instruction]),
    /// All code in the scope of up to this many instructions has been tried.
    Searched(usize),
}

/// What a search found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The cheapest code that was proved; the original unless it costs strictly less.
    pub code: Vec<Instruction>,
    /// Other proved code of the same cost, under [`Aim::Every`].
    pub equals: Vec<Vec<Instruction>>,
    /// How far the search got.
    pub searched: Searched,
}

/// How far a search got.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Searched {
    /// Everything cheaper in the scope was ruled out, with no candidate undecided.
    pub optimal: bool,
    /// All graphs in the scope that cost the same are listed, each with one choice of registers.
    pub listed_all: bool,
    /// The search ended, but it held a result to its word even where that is poison.
    pub may_be_poison: bool,
    /// All code in the scope with fewer instructions than this was tried.
    pub lengths: usize,
    /// The candidates, no dearer than the result, that were neither proved nor refuted.
    pub undecided: usize,
    /// What the exhaustive search tried; `None` if none began.
    pub scope: Option<Scope>,
    /// The part of the budget that ran out.
    pub stopped: Option<Limit>,
}

impl<'m> Superoptimizer<'m> {
    /// A superoptimizer that proposes only `opcodes`, and lowers `metric`.
    pub fn new(dataflow: &'m Dataflow<'m>, opcodes: &[OpcodeId], metric: Metric) -> Self {
        let is_narrow = Lowered::widest(dataflow.machine) <= u32::BITS;
        Superoptimizer { operations: Operations::new(dataflow, opcodes, metric), is_narrow }
    }

    /// Searches for code to replace `claim.before`. `claim.after` is a first candidate, such as
    /// what a rule table made of it; like any other, it counts only once it is proved.
    pub fn search(
        &self,
        claim: &Claim,
        options: &Options,
        progress: &(dyn Fn(Progress<'_>) + Sync),
    ) -> Result<Outcome, Error> {
        if claim.before.len() > MAX_FRAGMENT {
            let length = claim.before.len();
            return Err(Error::limit(format!(
                "{length} instructions are too many to search at once, which takes {MAX_FRAGMENT}; `synth optimize` takes any number"
            )));
        }
        let (operations, meter) = (&self.operations, Meter::new(&options.budget));
        let original = &Fragment::new(operations.dataflow, claim, &claim.before)?;
        let solving =
            synth_solver::Options { budget: options.budget.clone(), ..Default::default() };
        let is_hopeless = claim.assumptions.is_empty() && operations.dataflow.machine.is_partial();
        let samples = Samples::new(original, &solving).map_err(|error| match is_hopeless {
            true => Error::new("the code is always undefined or poison, so any code refines it"),
            false => error,
        });
        let samples = match samples? {
            Ok(samples) => samples,
            Err(limit) => {
                let searched = Searched { stopped: Some(limit), ..Searched::default() };
                return Ok(Outcome { code: claim.before.clone(), equals: Vec::new(), searched });
            }
        };
        let mut cegis = Cegis {
            operations,
            original,
            samples,
            best: claim.before.clone(),
            equals: Vec::new(),
            undecided: Vec::new(),
            refuted_later: 0,
            allowance: CONFIG.proof_work,
            threads: options.helpers + 1,
            pruning: options.pruning,
            progress,
        };
        let dataflow = operations.dataflow;
        let without_dead_code =
            dataflow.regalloc(&original.graph, &original.boundary).map(|(code, _)| code);
        for code in [claim.after.clone()].into_iter().chain(without_dead_code) {
            cegis.consider(code, &meter);
        }
        let search = if self.is_narrow { schedule::search::<u32> } else { schedule::search::<u64> };
        let searched = search(&mut cegis, options.aim, &meter);
        // Free copies have a price here, so code that has some may cost less than it seemed to.
        let [found, old] = [&cegis.best, &claim.before].map(|code| dataflow.machine.cost(code));
        if operations.metric.prefers(old, found) {
            (cegis.best, cegis.equals) = (claim.before.clone(), Vec::new());
        }
        Ok(Outcome { code: cegis.best, equals: cegis.equals, searched })
    }
}
