//! What a run of the learner did.

use std::ops::AddAssign;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use synth_isa::Rule;

use super::Learned;

/// The funnel from patterns to rules. Times are summed over threads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    /// Dataflow graphs, each with a choice of live results.
    pub graphs: u64,
    /// Graphs with constants filled in that were run as possible replacements.
    pub replacements: u64,
    /// Graphs with constants filled in that were run as patterns.
    pub tested: u64,
    /// Patterns that the tests told apart from everything cheaper.
    pub tested_out: u64,
    /// Patterns that another rule improves.
    pub known: u64,
    /// Patterns with drawn constants whose rule would apply too seldom.
    pub rare: u64,
    /// Rules that were proved.
    pub proved: u64,
    /// Candidates that passed the tests and failed to prove.
    pub refuted: u64,
    /// Candidates that the solver gave up on.
    #[serde(skip)]
    pub undecided: Vec<Rule>,
    /// Generalizations that the solver gave up on, which were then made narrower.
    pub narrowed: u64,
    /// Proved rules that others made needless.
    pub redundant: u64,
    /// Proved rules that would apply too seldom.
    #[serde(skip)]
    pub seldom: u64,
    /// The time spent running patterns and looking them up.
    pub testing: Duration,
    /// The time spent finding expressions and conditions.
    pub generalizing: Duration,
    /// The time spent in the solver.
    pub proving: Duration,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Counts) {
        self.graphs += other.graphs;
        self.replacements += other.replacements;
        self.tested += other.tested;
        self.tested_out += other.tested_out;
        self.known += other.known;
        self.rare += other.rare;
        self.proved += other.proved;
        self.refuted += other.refuted;
        self.undecided.extend(other.undecided);
        self.narrowed += other.narrowed;
        self.redundant += other.redundant;
        self.testing += other.testing;
        self.generalizing += other.generalizing;
        self.proving += other.proving;
    }
}

/// A part of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// Listing graphs.
    Enumerate,
    /// Running graphs as replacements.
    Fingerprint,
    /// Testing graphs as patterns, generalizing and proving.
    Learn,
    /// Finding equalities that save nothing.
    Equalities,
    /// Dropping rules that others achieve.
    Minimize,
    /// Proving rules at other widths.
    Widths,
}

impl Stage {
    /// A word for it.
    pub fn name(self) -> &'static str {
        match self {
            Stage::Enumerate => "enumerate",
            Stage::Fingerprint => "fingerprint",
            Stage::Learn => "learn",
            Stage::Equalities => "equalities",
            Stage::Minimize => "minimize",
            Stage::Widths => "widths",
        }
    }
}

/// Is told how a run is getting on.
pub trait Progress: Sync {
    /// A stage begins, for graphs of `length` if it has one, with `steps` steps.
    fn begin(&self, _stage: Stage, _length: Option<usize>, _steps: usize) {}

    /// Some steps are done.
    fn advance(&self, _steps: usize) {}

    /// A rule is proved, though others may yet make it needless. It may be told more than once.
    fn proved(&self, _rule: &Learned) {}
}

impl Progress for () {}

/// The time that each stage has taken on the clock.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Times(pub Vec<(Stage, Duration)>);

impl Times {
    pub(super) fn add(&mut self, stage: Stage, since: std::time::Instant) {
        self.extend([(stage, since.elapsed())]);
    }

    pub(super) fn extend(&mut self, times: impl IntoIterator<Item = (Stage, Duration)>) {
        for (stage, time) in times {
            match self.0.iter_mut().find(|(known, _)| *known == stage) {
                Some((_, total)) => *total += time,
                None => self.0.push((stage, time)),
            }
        }
    }
}
