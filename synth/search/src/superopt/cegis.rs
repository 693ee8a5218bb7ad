//! Counterexample-guided inductive synthesis (CEGIS), after Solar-Lezama and others (2006).
//!
//! A search proposes code that is right on some samples, which is cheap to test. The solver then
//! proves it for all inputs, or finds one on which it is wrong. That counterexample joins the
//! samples, so the search does not make the same mistake again:
//!
//! ```text
//! samples 0, 8:      `srai x, 3` passes for `divu x, 8`; the solver refutes it with x = -1
//! samples 0, 8, -1:  `srli x, 3` passes, and the solver proves it
//! ```
//!
//! Code becomes a result only through [`Cegis::verify`].

use std::fmt;

use synth_check::{Verdict, check};
use synth_isa::term::budget::{Meter, Ticks};
use synth_isa::{Claim, Instruction};
use synth_program::Value;
use synth_solver::{Limit, Options};
use tracing::debug;

use super::cut::structure;
use super::fragment::Fragment;
use super::operation::{Operations, Price};
use super::samples::{Sample, Samples};
use super::{Progress, Pruning};
use crate::config::CONFIG;

/// What became of a candidate that passed the samples.
#[derive(Clone, Debug)]
pub enum Decision {
    Proved(Vec<Instruction>),
    Refuted(Sample),
    Undecided(Vec<Instruction>),
    /// The registers do not let it run as it is, or it adds poison or undefined behaviour.
    Unusable,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Decision::Proved(_) => "is proved",
            Decision::Refuted(_) => "is refuted",
            Decision::Undecided(_) => "is undecided: its proof ran out of work or time",
            Decision::Unusable => "adds poison or undefined behaviour",
        })
    }
}

/// The state of the CEGIS loop, which every search for candidates shares.
pub struct Cegis<'a> {
    pub operations: &'a Operations<'a>,
    pub original: &'a Fragment<'a>,
    pub samples: Samples,
    /// The cheapest code that is proved.
    pub best: Vec<Instruction>,
    /// Other proved code of the same cost.
    pub equals: Vec<Vec<Instruction>>,
    /// Code that costs no more, and is neither proved nor refuted.
    pub undecided: Vec<Vec<Instruction>>,
    /// How many undecided candidates were refuted when they were tried again.
    pub refuted_later: usize,
    /// The work for one proof.
    pub allowance: Ticks,
    pub threads: usize,
    pub pruning: Pruning,
    pub progress: &'a (dyn Fn(Progress<'_>) + Sync),
}

impl Cegis<'_> {
    /// The price to beat.
    pub fn bound(&self) -> Price {
        self.operations.price(&self.best)
    }

    /// Whether `code` can replace `known`, which is the original or is proved to replace it.
    /// `None` if it is among the undecided already, or uses a symbol at another width.
    pub fn verify(
        &self,
        known: &[Instruction],
        code: Vec<Instruction>,
        meter: &Meter<'_>,
    ) -> Option<Decision> {
        let code = self.operations.dataflow.machine.single_assignment(&code, &[]);
        if self.undecided.contains(&code) {
            return None;
        }
        if !self.original.can_supply(&code) {
            return Some(Decision::Unusable);
        }
        let decision = self
            .ask(known, &code, meter)
            .or_else(|| self.ask(self.original.code(), &code, meter))?;
        // Code that is hard to compare with the original may be close to the best.
        if matches!(decision, Decision::Undecided(_))
            && known != self.best
            && let proved @ Some(Decision::Proved(_)) = self.ask(&self.best, &code, meter)
        {
            return proved;
        }
        Some(decision)
    }

    fn ask(
        &self,
        known: &[Instruction],
        code: &[Instruction],
        meter: &Meter<'_>,
    ) -> Option<Decision> {
        let claim =
            Claim { before: known.to_vec(), after: code.to_vec(), ..self.original.claim.clone() };
        let mut obligation = claim.obligation(self.operations.dataflow.machine).ok()?;
        obligation.observe_footprint();
        meter.record(CONFIG.question_work);
        let options = Options { budget: meter.budget(self.allowance), ..Options::default() };
        let decision = match check(&obligation, &options).ok()? {
            Verdict::Equivalent | Verdict::Refines => Decision::Proved(claim.after),
            // Samples hold words, so none would tell it from code that is right.
            Verdict::Different(inputs) if !obligation.differs_in_words(&inputs) => {
                Decision::Unusable
            }
            Verdict::Different(inputs) => Decision::Refuted(Sample::of(&obligation.start, inputs)),
            Verdict::Unknown(_) => {
                meter.record(self.allowance);
                Decision::Undecided(claim.after)
            }
        };
        debug!(code = ?self.operations.dataflow.machine.print_all(code), "a candidate {decision}");
        Some(decision)
    }

    /// Whether an earlier counterexample refutes `code`.
    pub fn is_refuted(&self, code: &[Instruction], meter: &Meter<'_>) -> bool {
        let claim = Claim { after: code.to_vec(), ..self.original.claim.clone() };
        claim.obligation(self.operations.dataflow.machine).is_ok_and(|mut obligation| {
            obligation.observe_footprint();
            let question = obligation.question();
            self.samples.counterexamples.iter().rev().any(|sample| {
                meter.record(10 * question.terms.ids().len() as Ticks);
                question.is_refuted_by(&sample.bind(&obligation.start))
            })
        })
    }

    /// Whether `code` is the best or its equal, but for order and registers.
    pub fn has_listed(&self, code: &[Instruction]) -> bool {
        let identity = self.identity(code);
        self.equals.iter().chain([&self.best]).any(|listed| self.identity(listed) == identity)
    }

    /// A hash of the graph of `code`.
    pub fn identity(&self, code: &[Instruction]) -> u64 {
        let dataflow = self.operations.dataflow;
        let (mut graph, boundary) = dataflow.lift(code, &self.original.claim.live);
        let by_register = |input: u16| {
            boundary.inputs[usize::from(input)].map_or(u16::MAX, |register| register.index() as u16)
        };
        graph.redirect(|value| {
            if let Value::Input(input) = value { Value::Input(by_register(input)) } else { value }
        });
        structure(dataflow, &graph).into_iter().fold(0, u64::wrapping_add)
    }

    /// Takes `code` if it is cheaper and can be proved.
    pub fn consider(&mut self, code: Vec<Instruction>, meter: &Meter<'_>) {
        if self.operations.price(&code) < self.bound()
            && let Some(decision) = self.verify(self.original.code(), code, meter)
        {
            self.record(decision);
        }
    }

    pub fn record(&mut self, decision: Decision) {
        match decision {
            Decision::Proved(code) if self.operations.price(&code) < self.bound() => {
                (self.progress)(Progress::Improved(&code));
                let (operations, price) = (self.operations, self.operations.price(&code));
                self.undecided.retain(|code| operations.price(code) <= price);
                self.equals.clear();
                self.best = code;
            }
            Decision::Proved(code) if self.operations.price(&code) == self.bound() => {
                self.equals.push(code)
            }
            Decision::Proved(_) | Decision::Unusable => {}
            Decision::Refuted(sample) => self.samples.join(sample),
            Decision::Undecided(code) => self.undecided.push(code),
        }
    }

    /// Whether some code that costs less than `bound` is undecided.
    pub fn has_undecided(&self, bound: Price) -> bool {
        self.undecided.iter().any(|code| self.operations.price(code) < bound)
    }

    /// Tries again to prove the undecided candidates, the cheapest first.
    pub fn retry_undecided(&mut self, meter: &Meter<'_>) -> Result<(), Limit> {
        let operations = self.operations;
        self.undecided.sort_by_key(|code| operations.price(code));
        for code in self.undecided.clone() {
            meter.check()?;
            if let Some(position) = self.undecided.iter().position(|other| *other == code) {
                self.undecided.remove(position);
                if let Some(decision) = self.verify(self.original.code(), code, meter) {
                    self.refuted_later += usize::from(matches!(decision, Decision::Refuted(_)));
                    self.record(decision);
                }
            }
        }
        Ok(())
    }
}
