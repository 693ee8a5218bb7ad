//! Do two terms differ? [`decide`] answers a [`Question`] under a [`Budget`].
//!
//! `strategy` and `portfolio` call the techniques in order, each from a file of its own. `plain` is
//! the path with none of them, which they are tested against and `audit` exports and certifies.

mod attempt;
mod audit;
mod bdd;
mod bit_by_bit;
mod blast;
mod cases;
mod cnf;
mod config;
mod exhaustive;
mod exists_forall;
mod gates;
mod goals;
mod integers;
mod lrat;
mod modular;
mod normal;
mod plain;
mod portfolio;
mod sat;
mod sat_sweeping;
mod stores;
mod strategy;
#[cfg(test)]
mod tests;
mod trials;
mod value_propagation;

use attempt::{Decision, Summary};
pub use audit::{Certificate, dimacs};
pub use lrat::Rejection;
pub use modular::inverse;
pub use synth_term::budget::{Budget, Limit};
use synth_term::budget::{MICROSECOND, Meter};
use synth_term::{Choice, Question, TermId, Terms, Valuation};

/// How to go about a question.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// When to give up.
    pub budget: Budget,
    /// Use only the plain bit-blast and varisat: no tests, and no reasoning on words.
    pub sat_only: bool,
}

/// What became of a question.
#[derive(Clone, Debug)]
#[must_use]
pub enum Answer<'q> {
    /// Every pair is equal whenever the assumptions hold, which may be never.
    Equal(Proof<'q>),
    /// Inputs that refute the question, replayed on the evaluator.
    Differ(Valuation),
    /// The budget ran out.
    Unknown(Limit),
}

/// Evidence that a question was proved. Only this crate makes one. It borrows its question, which
/// therefore cannot change while the proof lives.
#[derive(Clone, Copy, Debug)]
pub struct Proof<'q> {
    question: &'q Question,
    /// Whether it holds only for some values of some variables, and not for all.
    has_choices: bool,
}

impl Proof<'_> {
    /// Whether this shows that no input refutes `question`.
    pub fn proves(&self, question: &Question) -> bool {
        !self.has_choices && self.question == question
    }
}

/// Decides `question`. With only work for a budget, the answer is the same on every run.
pub fn decide<'q>(question: &'q Question, options: &Options) -> Answer<'q> {
    let search = if options.sat_only { plain::decide } else { strategy::decide };
    answer(question, &[], options, |meter| search(question, meter))
}

/// Decides whether, whatever the other variables are, some values of `choices` keep `question`
/// from being refuted. A counterexample is proved to defeat every choice, and replayed with one.
pub fn decide_exists_forall<'q>(
    question: &'q Question,
    choices: &[Choice],
    options: &Options,
) -> Answer<'q> {
    let search = options.search_in_parts();
    answer(question, choices, options, |meter| {
        exists_forall::decide(question, choices, search, meter)
    })
}

/// Whether `inputs` are proved to refute `question` for all values of `choices`.
pub fn defeats(
    inputs: &Valuation,
    question: &Question,
    choices: &[Choice],
    options: &Options,
) -> bool {
    let meter = Meter::new(&options.budget);
    exists_forall::answer(question, choices, inputs, options.search_in_parts(), &meter) == Ok(None)
}

impl Options {
    fn search_in_parts(&self) -> exists_forall::Search {
        if self.sat_only { plain::decide } else { goals::decide }
    }
}

/// Runs `search` under the budget, logs it, and replays its counterexample.
fn answer<'q>(
    question: &'q Question,
    choices: &[Choice],
    options: &Options,
    search: impl FnOnce(&Meter) -> Result<Decision, Limit>,
) -> Answer<'q> {
    let (terms, pairs) = (question.terms.ids().len(), question.pairs.len());
    let (assumptions, choices) = (question.assumptions.len(), choices.len());
    let _span = tracing::debug_span!("question", terms, pairs, assumptions, choices).entered();
    let meter = Meter::new(&options.budget);
    let decision = search(&meter);
    tracing::debug!(work = meter.spent() / MICROSECOND, "in all: {}", decision.summary());
    match decision {
        Ok(Decision::Equal) => Answer::Equal(Proof { question, has_choices: choices > 0 }),
        Ok(Decision::Differ(mut inputs)) => {
            inputs.vars.resize(question.terms.vars().len(), 0);
            assert!(question.is_refuted_by(&inputs), "a counterexample failed its replay");
            Answer::Differ(inputs)
        }
        Err(limit) => Answer::Unknown(limit),
    }
}

/// The normal forms of `roots`, in a new arena with the same variables.
pub fn simplify(terms: &Terms, roots: &[TermId]) -> (Terms, Vec<TermId>) {
    normal::simplify(terms, roots)
}
