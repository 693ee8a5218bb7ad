//! Value propagation: inputs that meet conditions which random ones almost never do.
//!
//! To give a term a value, pick one operand, compute the inverse value that it needs while the
//! others stay as they are, and go on down to a variable. This is the move of propagation-based
//! local search (Niemetz, Preiner and Biere). It can miss, so the evaluator judges the result.
//!
//! ```text
//! (x + 3) ^ y == 10   with y = 6   needs x + 3 = 12, and so x = 9
//! ```

use fastrand::Rng;
use synth_term::budget::{Limit, Meter, Ticks};
use synth_term::{
    BinaryOp, CompareOp, Question, Term, TermId, Terms, UnaryOp, Valuation, Values, mask,
};

use crate::attempt::{Attempt, Decision};
use crate::config::CONFIG;
use crate::modular::inverse;
use crate::trials::{self, Trial, write_out};

pub fn refute(question: &Question, allowance: Ticks, meter: &Meter) -> Attempt {
    for inputs in inputs(question, allowance, meter) {
        let inputs = inputs?;
        if question.is_refuted_by(&inputs) {
            return Ok(Some(Decision::Differ(inputs)));
        }
    }
    Ok(None)
}

/// Asks `solve` for inputs that flip each of a few rare conditions. One condition can be far
/// easier than the question around it.
pub fn refute_by_solving(question: &Question, solve: impl Fn(&Question) -> Attempt) -> Attempt {
    let usual = Trial { terms: &question.terms, number: 0 };
    let usual = question.terms.evaluate(&usual);
    for test in comparisons(question).0.into_iter().take(CONFIG.solved_targets) {
        let mut stays = question.clone();
        stays.pairs = vec![(test, stays.terms.constant(usual.word(test), 1))];
        if let Some(Decision::Differ(inputs)) = solve(&stays)?
            && question.is_refuted_by(&inputs)
        {
            return Ok(Some(Decision::Differ(inputs)));
        }
    }
    Ok(None)
}

/// The comparisons that a few random inputs never flip, and those that they do, latest first.
fn comparisons(question: &Question) -> (Vec<TermId>, Vec<TermId>) {
    let terms = &question.terms;
    let used = terms.reachable(question.roots());
    let is_comparison = |id: &TermId| used[id.index()] && matches!(terms[*id], Term::Compare(..));
    let mut comparisons = terms.ids().rev().filter(is_comparison).peekable();
    if comparisons.peek().is_none() {
        return Default::default();
    }
    let trials = [0, 4, 8, 12, 16].map(|number| Trial { terms, number });
    let runs = trials.each_ref().map(|trial| terms.evaluate(trial));
    let is_rare = |&test: &TermId| runs.iter().all(|run| run.word(test) == runs[0].word(test));
    comparisons.partition(is_rare)
}

/// Inputs that try to meet the assumptions, and to flip each comparison in turn.
pub fn inputs<'a>(
    question: &'a Question,
    allowance: Ticks,
    meter: &'a Meter,
) -> impl Iterator<Item = Result<Valuation, Limit>> + 'a {
    let terms = &question.terms;
    let (mut targets, common) = comparisons(question);
    let most = allowance / CONFIG.ticks_per_target_term / (1 + terms.ids().len() as Ticks);
    let most = most.min(CONFIG.propagation_targets as Ticks) as usize;
    targets.truncate(most);
    // A flip lands on the boundary, which is where a wrong comparison shows.
    targets.extend(common.into_iter().take(most / 4));
    let cost = trials::cost(question);
    let rounds = if targets.len() < 4 { 3 } else { 1 };
    (0..rounds * targets.len()).map(move |number| {
        let trial = Trial { terms, number: 4 * number as u64 };
        meter.charge(cost)?;
        let mut inputs = write_out(question, &trial);
        let mut rng = Rng::with_seed(trial.number);
        let (target, mut flipped) = (targets[number % targets.len()], None);
        for _ in
            0..CONFIG.propagation_moves + question.assumptions.len().min(CONFIG.propagation_targets)
        {
            meter.charge(cost)?;
            let values = terms.evaluate(&inputs);
            let flipped = *flipped.get_or_insert(values.word(target) ^ 1);
            // The target gives way if it is, or is at odds with, an assumption.
            let objectives = question.assumptions.iter().map(|&bit| (bit, 1));
            let mut objectives = objectives
                .chain((!question.assumptions.contains(&target)).then_some((target, flipped)));
            let Some((term, value)) = objectives.find(|&(bit, value)| values.word(bit) != value)
            else {
                break;
            };
            let leaf = backtrace(terms, &values, Objective { term, value, care: 1 }, &mut rng);
            let word = values.word(leaf.term) & !leaf.care | leaf.value & leaf.care;
            let addresses = values.addresses(leaf.term);
            if let Term::Var(var) = terms[leaf.term] {
                inputs.vars[var.index()] = word;
            } else if let Term::Load(memory, _) = terms[leaf.term] {
                let (id, cell) = (terms.memory_of(memory), terms.width(memory));
                let cells =
                    addresses.zip(0..).map(|(at, n)| ((id, at), word >> (n * cell) & mask(cell)));
                inputs.cells.extend(cells);
            }
        }
        Ok(inputs)
    })
}

/// The bits `care` of `term` should equal those of `value`.
#[derive(Clone, Copy)]
struct Objective {
    term: TermId,
    value: u64,
    care: u64,
}

fn backtrace(
    terms: &Terms,
    values: &Values<Valuation>,
    mut objective: Objective,
    rng: &mut Rng,
) -> Objective {
    while let Some(next) = inverse_value(terms, values, objective, rng) {
        objective = Objective { care: next.care & mask(terms.width(next.term)), ..next };
    }
    objective
}

/// What one operand must be to meet `objective`; `None` at a leaf, or where no inverse is known.
fn inverse_value(
    terms: &Terms,
    values: &Values<Valuation>,
    objective: Objective,
    rng: &mut Rng,
) -> Option<Objective> {
    use BinaryOp::*;
    let width = terms.width(objective.term);
    let (care, value) = (
        objective.care,
        values.word(objective.term) & !objective.care | objective.value & objective.care,
    );
    let mut either = |a, b| {
        let first = terms.as_const(b).is_some() || terms.as_const(a).is_none() && rng.bool();
        if first { (a, values.word(b), true) } else { (b, values.word(a), false) }
    };
    let (term, value, care) = match terms[objective.term] {
        Term::Const(_) | Term::Var(_) | Term::Load(..) | Term::Memory(..) | Term::Store(..) => {
            return None;
        }
        Term::Unary(op, a) => match op {
            UnaryOp::Not | UnaryOp::Neg => (a, op.apply(value, width), !0),
            UnaryOp::Clz => (a, LShr.apply(mask(width), value, width), !0),
            UnaryOp::Ctz => (a, Shl.apply(mask(width), value, width), !0),
            UnaryOp::Popcount => {
                let ones = value.min(width.into()) as u32;
                (a, mask(ones).unbounded_shl(rng.u32(0..=width - ones)), !0)
            }
        },
        Term::Binary(op, a, b) => {
            let (term, other, _) =
                if op.commutes() || op == Sub { either(a, b) } else { (a, values.word(b), true) };
            match op {
                And => (term, value, care & (other | value)),
                Or => (term, value, care & !(other & value)),
                Xor => (term, value ^ other, care),
                Add => (term, value.wrapping_sub(other), !0),
                Sub if term == a => (term, value.wrapping_add(other), !0),
                Sub => (term, other.wrapping_sub(value), !0),
                Mul if other != 0 => {
                    let zeros = other.trailing_zeros();
                    (
                        term,
                        (value >> zeros).wrapping_mul(inverse(other >> zeros)),
                        mask(width - zeros),
                    )
                }
                Shl => (term, LShr.apply(value, other, width), LShr.apply(care, other, width)),
                LShr | AShr => {
                    (term, Shl.apply(value, other, width), Shl.apply(care, other, width))
                }
                UDiv | SDiv => (term, value.wrapping_mul(other), !0),
                URem | SRem => (term, value, !0),
                Mul | UMulHigh | SMulHigh => return None,
            }
        }
        Term::Compare(op, a, b) => {
            let (term, other, is_left) = either(a, b);
            let step = match op {
                CompareOp::Eq => value ^ 1,
                CompareOp::ULt | CompareOp::SLt if is_left => value.wrapping_neg(),
                CompareOp::ULt | CompareOp::SLt => value,
            };
            (term, other.wrapping_add(step), !0)
        }
        Term::Ite(bit, a, b) => (if values.word(bit) == 1 { a } else { b }, value, care),
        Term::Extract(a, low) => (a, value << low, care << low),
        Term::ZeroExtend(a) => (a, value, care),
        Term::SignExtend(a) if terms.width(a) == 1 => (a, u64::from(value & care != 0), 1),
        Term::SignExtend(a) => (a, value, care),
        Term::Concat(high, low) => match either(high, low) {
            (_, _, true) => (high, value >> terms.width(low), care >> terms.width(low)),
            _ => (low, value, care),
        },
    };
    Some(Objective { term, value, care })
}
