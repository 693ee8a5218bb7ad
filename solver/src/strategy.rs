//! The order in which the techniques are tried.
//!
//! Cheap ones run once. The rest take turns, each with an allowance of work that grows from
//! round to round, since nothing tells in advance which of them will finish.

use synth_term::BinaryOp::{AShr, LShr, Shl};
use synth_term::budget::{Limit, Meter, Ticks};
use synth_term::{Question, Term};

use crate::attempt::{Decision, attempt, logged, within};
use crate::config::CONFIG;
use crate::normal::normalise;
use crate::portfolio::{self};
use crate::sat_sweeping::Sweep;
use crate::{cases, plain, trials, value_propagation};

/// Years of work, and still far from overflow.
const LAST_ALLOWANCE: Ticks = 1 << 56;

pub fn decide(question: &Question, meter: &Meter) -> Result<Decision, Limit> {
    let (terms, first) = (&question.terms, CONFIG.first_allowance);
    attempt!(logged("trials", meter, || trials::refute(question, 0..2, meter)));
    // The normal form of a long block can be large, and sweeping may not need it.
    let normal_within = |allowance, question: &Question| {
        within("normal forms", allowance, meter, || normalise(question, meter).map(Some))
    };
    let is_long = terms.ids().len() > CONFIG.long_terms;
    let normal = normal_within(if is_long { first / 4 } else { 2 * first }, question)?;
    if let Some(question) = normal.as_ref().or((!is_long).then_some(question)) {
        attempt!(portfolio::glance(question, first, meter));
    }
    let each_case = |case: &Question| portfolio::decide(case, first, meter);
    let split = || cases::decide_by_assumption(question, meter, each_case);
    attempt!(within("cases of an assumption", 16 * first, meter, split));
    if let Some(normal) = normal.filter(|normal| normal.terms.ids().len() <= CONFIG.small_terms) {
        // Rules about symbolic constants come with assumptions, and can take thousands of cases.
        let for_cases = if normal.assumptions.is_empty() { 8 } else { 256 } * first;
        attempt!(portfolio::on_words(&normal, first, for_cases, meter));
    }
    // Nested shifts of a few words have too many cases, and are easy for varisat as they stand.
    let is_unknown_shift = |id| matches!(terms[id], Term::Binary(Shl | LShr | AShr, _, count) if terms.as_const(count).is_none());
    let shifts_by_unknowns = terms.ids().len() <= CONFIG.small_terms
        && terms.ids().filter(|&id| is_unknown_shift(id)).count() > 1;
    let mut left = question.clone();
    let (mut allowance, mut next_trial) = (first, 64);
    loop {
        // Whatever the other techniques make of a question, it is never far harder than for plain SAT.
        let for_plain = match allowance / first {
            2.. if shifts_by_unknowns => 32 * allowance,
            64.. => 8 * allowance,
            _ => 0,
        };
        if for_plain > 0 {
            let solve = || plain::decide(question, meter).map(Some);
            attempt!(within("plain SAT", for_plain, meter, solve));
        }
        let sweep = |question: &Question, nested| {
            let sweep = Sweep { allowance, thorough: allowance > 4 * first, nested, meter };
            logged("SAT sweeping", meter, || sweep.run(question))
        };
        left = sweep(&left, true)?;
        let mut simplest = normal_within(16 * allowance, &left)?.unwrap_or_else(|| left.clone());
        attempt!(portfolio::glance(&simplest, allowance, meter));
        // Local miters know nothing of assumptions, but the normal form has made use of them.
        if !simplest.assumptions.is_empty() {
            simplest = sweep(&simplest, false)?;
        }
        let trials = next_trial..next_trial + allowance / 8 / trials::cost(&simplest);
        next_trial = trials.end;
        attempt!(logged("trials", meter, || trials::refute(&simplest, trials, meter)));
        attempt!(portfolio::decide(&simplest, allowance, meter));
        let solve = |test: &Question| portfolio::on_gates(test, allowance / 2, meter);
        let flip = || value_propagation::refute_by_solving(&simplest, solve);
        attempt!(logged("rare comparisons", meter, flip));
        allowance = LAST_ALLOWANCE.min(CONFIG.growth * allowance);
    }
}
