//! Splits a question on a term that has few values, and normalises each case.
//!
//! With a shift count, a narrow factor or a selector made constant, the normal forms can see
//! through operators that were opaque to them.

use synth_isa::term::{BinaryOp, CompareOp, Question, Term, TermId, Terms, UnaryOp};

use crate::blast::Circuit;
use crate::budget::{Limit, MICROSECOND, Meter};
use crate::normal::normalise;
use crate::strategy::Attempt;
use crate::{Outcome, bdd, trials};

/// Enough for every power of two and its negation.
const MAX_CASES: usize = 130;
/// How many splits may nest.
const MAX_DEPTH: u32 = 3;

/// Decides a normal question case by case. `fallback` gets each case that is left open.
pub fn split(
    question: &Question,
    meter: &Meter,
    fallback: impl Fn(&Question) -> Attempt,
) -> Attempt {
    split_within(question, MAX_DEPTH, meter, &fallback)
}

fn split_within(
    question: &Question,
    depth: u32,
    meter: &Meter,
    fallback: &dyn Fn(&Question) -> Attempt,
) -> Attempt {
    let Some(split) = choose(question, meter)? else { return Ok(None) };
    for value in split.values.iter().copied().map(Some).chain(split.rest_from.map(|_| None)) {
        let mut case = question.clone();
        let condition = split.condition(&mut case.terms, value);
        // First, so that the other assumptions are simplified by it.
        case.assumptions.insert(0, condition);
        let case = normalise(&case, meter)?;
        if case.pairs.is_empty() {
            continue;
        }
        let mut outcome = trials::refute(&case, 0..4, meter)?;
        if outcome.is_none() && depth > 1 {
            outcome = split_within(&case, depth - 1, meter, &|_| Ok(None))?;
        }
        if outcome.is_none() {
            outcome = fallback(&case)?;
        }
        if !matches!(outcome, Some(Outcome::Equal)) {
            return Ok(outcome);
        }
    }
    Ok(Some(Outcome::Equal))
}

/// Under the assumptions, `term` is one of `values`, or at least `rest_from`.
struct Split {
    term: TermId,
    values: Vec<u64>,
    rest_from: Option<u64>,
}

impl Split {
    /// That the term has `value`, or with none, that it is among the rest.
    fn condition(&self, terms: &mut Terms, value: Option<u64>) -> TermId {
        let bound = value.or(self.rest_from).expect("only a split with a rest has that case");
        let bound = terms.constant(bound, terms.width(self.term));
        if value.is_some() {
            return terms.compare(CompareOp::Eq, self.term, bound);
        }
        let below = terms.compare(CompareOp::ULt, self.term, bound);
        terms.unary(UnaryOp::Not, below)
    }
}

fn choose(question: &Question, meter: &Meter) -> Result<Option<Split>, Limit> {
    use BinaryOp::*;
    let terms = &question.terms;
    let used = terms.reachable(question.pairs.iter().flat_map(|&(a, b)| [a, b]));
    let varies = |id| terms.as_const(id).is_none();
    let (mut counts, mut factors, mut selectors) = (Vec::new(), Vec::new(), Vec::new());
    for id in terms.ids().filter(|id| used[id.index()]) {
        match terms[id] {
            Term::Binary(Shl | LShr | AShr, _, count) if varies(count) => counts.push(count),
            Term::Binary(Mul | UMulHigh | SMulHigh, a, b) if varies(a) && varies(b) => {
                factors.extend([a, b])
            }
            Term::Binary(UDiv | URem | SDiv | SRem, _, b) if varies(b) => factors.push(b),
            Term::SignExtend(bit) if terms.width(bit) == 1 => selectors.push(bit),
            _ => {}
        }
    }
    if counts.is_empty() && factors.is_empty() {
        return Ok(None);
    }
    for &var in terms.vars().iter().filter(|var| used[var.index()]) {
        if let Some(values) = allowed_values(question, var, meter)? {
            return Ok(Some(Split { term: var, values, rest_from: None }));
        }
    }
    let known = terms.known_bits();
    let few_values = |term: TermId| {
        let known = known[term.index()];
        let next = |&bits: &u64| (bits != 0).then(|| (bits - 1) & known.varying());
        let values =
            std::iter::successors(Some(known.varying()), next).map(|bits| bits | known.certain);
        (known.varying().count_ones() <= 6).then(|| Split {
            term,
            values: values.collect(),
            rest_from: None,
        })
    };
    if let Some(&count) = counts.iter().min() {
        let width = u64::from(terms.width(count));
        let values = (0..width).rev().collect();
        return Ok(few_values(count).or(Some(Split {
            term: count,
            values,
            rest_from: Some(width),
        })));
    }
    Ok(selectors.into_iter().chain(factors).find_map(few_values))
}

/// The values that the assumptions about `var` alone leave it, if they are few.
fn allowed_values(
    question: &Question,
    var: TermId,
    meter: &Meter,
) -> Result<Option<Vec<u64>>, Limit> {
    let terms = &question.terms;
    let is_about_var = |&bit: &TermId| {
        let used = terms.reachable([bit]);
        terms.vars().iter().all(|&other| used[other.index()] == (other == var))
    };
    let assumptions: Vec<TermId> =
        question.assumptions.iter().copied().filter(is_about_var).collect();
    let Term::Var(index) = terms[var] else { unreachable!("only variables are asked about") };
    if assumptions.is_empty() {
        return Ok(None);
    }
    // The pair puts every bit of the variable in the circuit.
    let about_var = Question { terms: terms.clone(), assumptions, pairs: vec![(var, var)] };
    meter.within(4000 * MICROSECOND, || {
        let circuit = Circuit::new(&about_var, meter)?;
        bdd::values(&circuit, &circuit.vars[index.index()], MAX_CASES, meter)
    })
}
