//! Do two terms differ? [`decide`] answers a [`Question`] under a [`Budget`].
//!
//! `strategy` calls the techniques in order, each from a file of its own. `plain` is the path
//! with none of them, which they are tested against and which `audit` exports and certifies.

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

use synth_term::budget::Meter;
use synth_term::{Choice, Question, TermId, Terms, Valuation};

use attempt::Decision;
pub use audit::{Certificate, dimacs};
pub use lrat::Rejection;
pub use modular::inverse;
pub use synth_term::budget::{Budget, Limit};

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
pub enum Answer {
    /// Every pair is equal whenever the assumptions hold, which may be never.
    Equal(Proof),
    /// Inputs that refute the question, replayed on the evaluator.
    Differ(Valuation),
    /// The budget ran out.
    Unknown(Limit),
}

/// Evidence that a question was proved. Only this crate makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proof(());

/// Decides `question`. With only work for a budget, the answer is the same on every run.
pub fn decide(question: &Question, options: &Options) -> Answer {
    let search = if options.sat_only { plain::decide } else { strategy::decide };
    answer(question, search(question, &Meter::new(&options.budget)))
}

/// Decides whether, whatever the other variables are, some values of `choices` keep `question`
/// from being refuted. A counterexample is proved to defeat every choice, and replayed with one.
pub fn decide_exists_forall(question: &Question, choices: &[Choice], options: &Options) -> Answer {
    let meter = Meter::new(&options.budget);
    answer(question, exists_forall::decide(question, choices, options.search_in_parts(), &meter))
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

fn answer(question: &Question, decision: Result<Decision, Limit>) -> Answer {
    match decision {
        Ok(Decision::Equal) => Answer::Equal(Proof(())),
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
