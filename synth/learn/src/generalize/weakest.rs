//! Decides whether a rule's condition is its weakest precondition. That takes one quantifier
//! alternation: for all symbols that fail the condition, some input tells the two sides apart.

use synth_check::{prove, within};
use synth_isa::execute::Unknown;
use synth_isa::expr::{Expr, Infix, Kind};
use synth_isa::term::{
    BinaryOp, Choice, CompareOp, Inputs, Question, Term, TermId, UnaryOp, VarId,
};
use synth_isa::{Machine, Obligation, Observed, Rule};
use synth_solver::{Answer, decide_exists_forall};

use crate::config::CONFIG;

/// How much of what a rule's two sides allow its condition takes in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// All: wherever the condition is false, the replacement is wrong.
    Weakest,
    /// The replacement is also proved for these values of the symbols and inputs.
    Misses(Vec<(String, u64)>),
    /// Neither was shown within the budget.
    Unknown,
}

/// Of the inputs, only those that the condition names count as known to it.
pub fn coverage(machine: &Machine, rule: &Rule) -> Coverage {
    let Some(condition) = &rule.condition else { return Coverage::Weakest };
    let bare = Rule { condition: None, ..rule.clone() };
    let Ok(mut obligation) = bare.obligation(machine) else { return Coverage::Unknown };
    let Ok(holds) = obligation.start.lower(condition, 1) else { return Coverage::Unknown };
    let differs = difference(&mut obligation);
    let Obligation { start, mut assumptions, .. } = obligation;
    let (named, mut fixed, mut choices) = (start.terms.reachable([holds]), Vec::new(), Vec::new());
    for ((unknown, &var), number) in start.unknowns().zip(start.terms.vars()).zip(0..) {
        match unknown {
            Unknown::Symbol(name) => fixed.push((Expr::name(name), VarId(number))),
            &Unknown::Register(reg) if named[var.index()] => {
                fixed.push((machine.register_expr(reg), VarId(number)))
            }
            // The pattern's own choices would be one more alternation.
            Unknown::Choice(_) if machine.is_partial() => return Coverage::Unknown,
            _ => choices.push(Choice { var, kin: Vec::new(), is_free: true }),
        }
    }
    let mut terms = start.terms;
    assumptions.push(terms.unary(UnaryOp::Not, holds));
    let question = Question { pairs: vec![(terms.constant(1, 1), differs)], terms, assumptions };
    match decide_exists_forall(&question, &choices, &within(CONFIG.weakest_work)) {
        Answer::Equal(_) => Coverage::Weakest,
        Answer::Unknown(_) => Coverage::Unknown,
        // Memory is no choice, so the instance may only seem to work.
        Answer::Differ(inputs) => {
            let value =
                |&(_, var): &(Expr, VarId)| Expr::from(Kind::Number(inputs.var(var).into()));
            let equations =
                fixed.iter().map(|fixed| Expr::infix(Infix::Eq, &fixed.0, &value(fixed)));
            let condition = Expr::conjunction(equations);
            match prove(machine, Rule { condition, ..bare }, &within(CONFIG.weakest_work)) {
                Ok(Ok(_)) => Coverage::Misses(
                    fixed
                        .iter()
                        .map(|(name, var)| (name.to_string().replace('$', "%"), inputs.var(*var)))
                        .collect(),
                ),
                _ => Coverage::Unknown,
            }
        }
    }
}

/// The bit that the pattern is defined, and the two sides end differently.
fn difference(obligation: &mut Obligation<'_>) -> TermId {
    let Obligation { start, before, after, pairs, premises, .. } = obligation;
    let (terms, mut words) = (&mut start.terms, Vec::new());
    for &(observed, a, b) in pairs.iter() {
        match observed {
            Observed::Memory(id) => {
                for access in before.accesses(id).chain(after.accesses(id)) {
                    if let Term::Store(_, address, value) = terms[access] {
                        words.push(
                            [a, b].map(|memory| terms.load(memory, address, terms.width(value))),
                        );
                    }
                }
            }
            _ if terms[a].is_memory() => {}
            _ => words.push([a, b]),
        }
    }
    let mut same = terms.constant(1, 1);
    for [a, b] in words {
        let equal = terms.compare(CompareOp::Eq, a, b);
        same = terms.binary(BinaryOp::And, same, equal);
    }
    let differs = terms.unary(UnaryOp::Not, same);
    premises.iter().fold(differs, |all, &premise| terms.binary(BinaryOp::And, all, premise))
}
