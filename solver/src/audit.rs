//! The plain bit-blast as a file that other solvers read, and certificates that it has no
//! solution.

use std::fmt::Write;

use synth_term::Question;
use synth_term::budget::{Budget, Limit, Meter};

use crate::blast::Circuit;
use crate::cnf::{Encoder, Literal};
use crate::lrat::{self, Rejection};
use crate::{Proof, sat};

/// A formula, and a refutation of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    /// In DIMACS form.
    pub cnf: String,
    /// In textual LRAT form.
    pub lrat: String,
}

/// A formula in DIMACS form that is satisfiable exactly when `question` can be refuted.
pub fn dimacs(question: &Question, budget: &Budget) -> Result<String, Limit> {
    Ok(print(&clauses(question, &Meter::new(budget))?))
}

impl Certificate {
    /// Has varisat refute the formula for `question`; `None` if it has a solution.
    /// The result proves nothing until it is checked.
    pub fn find(question: &Question, budget: &Budget) -> Result<Option<Certificate>, Limit> {
        let meter = Meter::new(budget);
        let clauses = clauses(question, &meter)?;
        Ok(sat::refute(&clauses, &meter)?.map(|lrat| Certificate { cnf: print(&clauses), lrat }))
    }

    /// Checks that the formula is the one for `question`, and that it is refuted. No solver runs.
    pub fn check<'q>(&self, question: &'q Question) -> Result<Proof<'q>, Rejection> {
        let expected = dimacs(question, &Budget::default()).expect("there is no limit");
        if !self.cnf.split_ascii_whitespace().eq(expected.split_ascii_whitespace()) {
            return Err(Rejection::OtherFormula);
        }
        lrat::check(&expected, &self.lrat).map(|()| Proof { question, has_choices: false })
    }
}

fn clauses(question: &Question, meter: &Meter) -> Result<Vec<Vec<Literal>>, Limit> {
    let mut circuit = Circuit::new(question, meter)?;
    let (refuted, mut clauses) = (circuit.refuted(), Vec::new());
    let goal =
        Encoder::default().encode(&circuit.gates, refuted, |clause| clauses.push(clause.to_vec()));
    clauses.push(vec![goal]);
    Ok(clauses)
}

fn print(clauses: &[Vec<Literal>]) -> String {
    let variables = clauses.iter().flatten().map(|literal| literal.abs()).max().unwrap_or(0);
    let mut text = format!("p cnf {variables} {}\n", clauses.len());
    for clause in clauses {
        for literal in clause {
            write!(text, "{literal} ").expect("a string has room");
        }
        text.push_str("0\n");
    }
    text
}
