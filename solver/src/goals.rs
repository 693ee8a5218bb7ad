//! Splits a question with many assumptions and many goals, and proves each goal alone.
//!
//! A refinement assumes that no instruction of BEFORE made poison, and must show the same for each
//! of AFTER's. Most of those goals need few of the assumptions, and the rest only slow the solver.
//! SAT sweeping misses terms that are equal only under the assumptions, and SAT cannot make up for
//! that under a multiplication. So the operands of such operators are proved equal first.

use synth_term::budget::{Limit, Meter, Ticks};
use synth_term::{BinaryOp, Question, Term, TermId, Terms};

use crate::attempt::{Attempt, Decision, attempt, within};
use crate::config::CONFIG;
use crate::normal::normalise;
use crate::{cases, strategy, trials};

type Goal = (TermId, TermId);

struct Parts<'a> {
    terms: Terms,
    /// The assumptions, each with its number of multiplications and divisions, the fewest first.
    facts: Vec<(usize, TermId)>,
    meter: &'a Meter<'a>,
}

pub fn decide(question: &Question, meter: &Meter) -> Result<Decision, Limit> {
    let mut allowance = CONFIG.goal_allowance;
    let whole = |allowance, part: &Question| {
        meter.within(allowance, || strategy::decide(part, meter).map(Some))
    };
    let evaluations = CONFIG.goal_evaluations * trials::cost(question);
    attempt!(whole((2 * allowance).max(evaluations), question));
    // A rule's symbol may have few values, and the question be easy for each.
    let each_case = |case: &Question| whole(2 * allowance, case);
    let split = || cases::decide_with(&normalise(question, meter)?, meter, each_case);
    attempt!(within("hard cases", 64 * allowance, meter, split));
    let terms = &question.terms;
    let with_weight = |bit| (hard_operators(terms, [bit]).count(), bit);
    let mut facts: Vec<_> =
        terms.conjuncts(&question.assumptions).into_iter().map(with_weight).collect();
    facts.sort_unstable();
    let mut parts = Parts { terms: terms.clone(), facts, meter };
    let mut goals = Vec::new();
    for (a, b) in parts.merged(question)? {
        let is_bit = parts.terms.width(a) == 1 && parts.terms.as_const(a) == Some(1);
        let bits = if is_bit { parts.terms.conjuncts(&[b]) } else { vec![b] };
        let is_open =
            |&b: &TermId| a != b && !(is_bit && parts.facts.iter().any(|fact| fact.1 == b));
        goals.extend(bits.into_iter().filter(is_open).map(|b| (a, b)));
    }
    while !goals.is_empty() {
        for goal in std::mem::take(&mut goals) {
            match parts.prove(&[goal], allowance)? {
                Some(Decision::Equal) => {}
                Some(refuted) => return Ok(refuted),
                None => goals.push(goal),
            }
        }
        allowance = allowance.saturating_mul(CONFIG.growth).min(Ticks::MAX >> 8);
    }
    Ok(Decision::Equal)
}

impl Parts<'_> {
    /// Tries `goals` under no assumption, then under more and more. A refutation needs them all.
    fn prove(&self, goals: &[Goal], allowance: Ticks) -> Attempt {
        let mut counts = vec![0];
        for alike in self.facts.chunk_by(|a, b| a.0 == b.0) {
            counts.push(counts[counts.len() - 1] + alike.len());
        }
        for count in counts {
            let _span = tracing::debug_span!("goal", assumptions = count).entered();
            let assumptions = self.facts[..count].iter().map(|fact| fact.1).collect();
            let part = Question { terms: self.terms.clone(), assumptions, pairs: goals.to_vec() };
            let search = || strategy::decide(&part.compacted(), self.meter).map(Some);
            match self.meter.within(allowance, search)? {
                Some(Decision::Differ(_)) if count < self.facts.len() => {}
                None => {}
                decided => return Ok(decided),
            }
        }
        Ok(None)
    }

    /// The pairs, with each hard operator on the right replaced by one of the left or of the
    /// assumptions, if their operands are proved equal.
    fn merged(&mut self, question: &Question) -> Result<Vec<Goal>, Limit> {
        let old = &question.terms;
        let left =
            question.pairs.iter().map(|pair| pair.0).chain(question.assumptions.iter().copied());
        let known: Vec<TermId> = hard_operators(old, left).collect();
        let is_right = old.reachable(question.pairs.iter().map(|pair| pair.1));
        let mut copies = Vec::<TermId>::new();
        for id in old.ids() {
            let term = old[id].map(|operand| copies[operand.index()]);
            let mut copy =
                if is_right[id.index()] { self.terms.intern(term, old.width(id)) } else { id };
            if let Term::Binary(op, a, b) = term
                && is_right[id.index()]
                && is_hard(&self.terms, copy)
                && !known.contains(&copy)
            {
                for &other in known.iter().filter(|&&other| old.width(other) == old.width(id)) {
                    let Term::Binary(other_op, x, y) = old[other] else { continue };
                    let orders = [[(x, a), (y, b)], [(y, a), (x, b)]];
                    let tries = usize::from(other_op == op) << usize::from(op.commutes());
                    for goals in &orders[..tries] {
                        if copy != other
                            && let Some(Decision::Equal) =
                                self.prove(goals, 4 * CONFIG.goal_allowance)?
                        {
                            copy = other;
                        }
                    }
                }
            }
            copies.push(copy);
        }
        Ok(question.pairs.iter().map(|&(a, b)| (a, copies[b.index()])).collect())
    }
}

/// Whether it multiplies or divides, and not by a power of two.
fn is_hard(terms: &Terms, id: TermId) -> bool {
    use BinaryOp::*;
    let is_easy = |operand| terms.as_const(operand).is_some_and(|word| word.count_ones() <= 1);
    matches!(terms[id], Term::Binary(Mul | UMulHigh | SMulHigh | UDiv | URem | SDiv | SRem, a, b)
        if !is_easy(a) && !is_easy(b))
}

fn hard_operators(
    terms: &Terms,
    roots: impl IntoIterator<Item = TermId>,
) -> impl Iterator<Item = TermId> {
    let reached = terms.reachable(roots);
    terms.ids().filter(move |&id| reached[id.index()] && is_hard(terms, id))
}
