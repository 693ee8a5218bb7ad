//! What the solver is asked, with no machine in sight.

use crate::{Inputs, Term, TermId, Terms};

/// Whenever all `assumptions` hold, are the two sides of every pair equal?
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Question {
    /// The arena. It may hold terms that nothing below depends on.
    pub terms: Terms,
    /// One-bit terms.
    pub assumptions: Vec<TermId>,
    /// Two words of one width, or two states of one memory.
    pub pairs: Vec<(TermId, TermId)>,
}

/// A variable of a [`Question`] that may be chosen once all the others are known.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The variable.
    pub var: TermId,
    /// Variables that it is likely to have to equal. None of them is a choice.
    pub kin: Vec<TermId>,
    /// Whether it may be any word. If not, it must equal one of `kin`.
    pub is_free: bool,
}

impl Question {
    /// The same question over the same variables, with no other term that it does not need.
    pub fn compacted(&self) -> Question {
        let (old, mut terms) = (&self.terms, Terms::default());
        old.vars().iter().for_each(|&var| _ = terms.var(old.width(var)));
        let reached = old.reachable(self.roots());
        let mut copies = Vec::<TermId>::with_capacity(reached.len());
        for id in old.ids() {
            copies.push(match old[id] {
                Term::Var(var) => terms.vars()[var.index()],
                _ if !reached[id.index()] => id,
                term => terms.intern(term.map(|operand| copies[operand.index()]), old.width(id)),
            });
        }
        let copy = |id: TermId| copies[id.index()];
        Question {
            terms,
            assumptions: self.assumptions.iter().copied().map(copy).collect(),
            pairs: self.pairs.iter().map(|&(a, b)| (copy(a), copy(b))).collect(),
        }
    }

    /// The assumptions, then both sides of every pair.
    pub fn roots(&self) -> impl Iterator<Item = TermId> {
        self.assumptions.iter().copied().chain(self.pairs.iter().flat_map(|&(a, b)| [a, b]))
    }

    /// Whether `inputs` meet the assumptions and tell some pair apart.
    pub fn is_refuted_by(&self, inputs: &impl Inputs) -> bool {
        let values = self.terms.evaluate(inputs);
        self.assumptions.iter().all(|&bit| values.word(bit) == 1)
            && self.pairs.iter().any(|&(a, b)| !values.equal(a, b))
    }
}
