//! Unit propagation: one-bit variables that the assumptions fix, as when an input must not be
//! poison. Left in, each would make half of all random tests miss the assumptions.

use rustc_hash::FxHashSet;
use synth_term::{BinaryOp, Choice, Question, Term, TermId, Terms, UnaryOp, Valuation, VarId};

pub struct Units(Vec<(VarId, u64)>);

impl Units {
    pub fn of(question: &Question, choices: &[Choice]) -> Self {
        let (mut units, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending: Vec<(TermId, u64)> =
            question.assumptions.iter().map(|&bit| (bit, 1)).collect();
        while let Some((bit, value)) = pending.pop() {
            match (question.terms[bit], value) {
                _ if !seen.insert(bit) => {}
                (Term::Var(var), _) if choices.iter().all(|choice| choice.var != bit) => {
                    units.push((var, value))
                }
                (Term::Unary(UnaryOp::Not, a), _) => pending.push((a, 1 - value)),
                (Term::Binary(BinaryOp::And, a, b), 1) | (Term::Binary(BinaryOp::Or, a, b), 0) => {
                    pending.extend([(a, value), (b, value)])
                }
                _ => {}
            }
        }
        Units(units)
    }

    /// The question with a constant for each fixed variable. Its arena extends the old one.
    pub fn applied(&self, question: &Question) -> Question {
        let (old, mut terms) = (&question.terms, question.terms.clone());
        let mut copies = Vec::<TermId>::with_capacity(old.ids().len());
        for id in old.ids() {
            let unit = self.0.iter().find(|unit| old[id] == Term::Var(unit.0));
            let term = old[id].map(|operand| copies[operand.index()]);
            let term = unit.map_or(term, |unit| Term::Const(unit.1));
            copies.push(
                folded(&mut terms, term).unwrap_or_else(|| terms.intern(term, old.width(id))),
            );
        }
        let copy = |id: TermId| copies[id.index()];
        let assumptions = question.assumptions.iter().copied().map(copy);
        Question {
            assumptions: assumptions.filter(|&bit| terms.as_const(bit) != Some(1)).collect(),
            pairs: question.pairs.iter().map(|&(a, b)| (copy(a), copy(b))).collect(),
            terms,
        }
    }

    /// A counterexample to the applied `question`, as one to the original.
    pub fn restored(&self, question: &Question, mut inputs: Valuation) -> Valuation {
        inputs.vars.resize(question.terms.vars().len(), 0);
        self.0.iter().for_each(|&(var, value)| inputs.vars[var.index()] = value);
        inputs
    }
}

/// Folds logic on a constant bit.
fn folded(terms: &mut Terms, term: Term) -> Option<TermId> {
    let bit = |id| terms.as_const(id).filter(|_| terms.width(id) == 1);
    match term {
        Term::Unary(UnaryOp::Not, a) => bit(a).map(|value| terms.constant(!value, 1)),
        Term::Binary(BinaryOp::And, a, b) if bit(a) == Some(1) => Some(b),
        Term::Binary(BinaryOp::And, a, b) if bit(b) == Some(1) => Some(a),
        Term::Ite(_, a, b) if a == b => Some(a),
        Term::Ite(test, a, b) => bit(test).map(|value| if value == 1 { a } else { b }),
        _ => None,
    }
}
