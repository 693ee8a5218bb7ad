//! What the solver is asked, with no machine in sight.

use super::{Inputs, TermId, Terms};

/// Whenever all `assumptions` hold, are the two sides of every pair equal?
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// The arena. It may hold terms that nothing below depends on.
    pub terms: Terms,
    /// One-bit terms.
    pub assumptions: Vec<TermId>,
    /// Two words of one width, or two states of one memory.
    pub pairs: Vec<(TermId, TermId)>,
}

impl Question {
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
