//! Guesses a first witness, by matching the parts that the two sides have in common.
//!
//! A choice's *kin* are the variables that it is likely to have to equal. The question is simulated
//! with each choice equal to all of its kin, and both sides are walked from the top. Where an
//! *open* term (one with choices) simulates like a closed one, their operands are matched in turn,
//! down to a choice and one of its kin.

use synth_term::{Choice, Inputs, Question, Term, TermId, Terms, Valuation, VarId};

use crate::config::CONFIG;
use crate::trials::{Trial, scramble};

struct Aligner<'a> {
    terms: &'a Terms,
    is_open: &'a [bool],
    /// For each term that varies, a hash of its values.
    fingerprints: Vec<Option<u64>>,
    /// For each open term that has been visited, the term that it is lined up with, if any.
    partners: Vec<Option<Option<TermId>>>,
    is_taken: Vec<bool>,
}

/// For each choice, the kin that it lines up with. `is_open` says which terms hold a choice.
pub fn align(question: &Question, choices: &[Choice], is_open: &[bool]) -> Vec<Option<TermId>> {
    let (terms, count) = (&question.terms, is_open.len());
    let (fingerprints, partners) = (simulate(terms, choices), vec![None; count]);
    let mut aligner =
        Aligner { terms, is_open, fingerprints, partners, is_taken: vec![false; count] };
    for &(open, other) in question.pairs.iter().rev() {
        aligner.under(open, &aligner.closed([other]));
    }
    let all = aligner.closed(question.roots());
    question.roots().for_each(|root| aligner.under(root, &all));
    let partner = |choice: &Choice| aligner.partners[choice.var.index()].flatten();
    choices.iter().map(|choice| partner(choice).filter(|id| choice.kin.contains(id))).collect()
}

impl Aligner<'_> {
    /// The terms under `roots` that hold no choice, the latest first.
    fn closed(&self, roots: impl IntoIterator<Item = TermId>) -> Vec<TermId> {
        let reached = self.terms.reachable(roots);
        self.terms
            .ids()
            .rev()
            .filter(|id| reached[id.index()] && !self.is_open[id.index()])
            .collect()
    }

    /// Lines `root` up, or else what lies under it, with some of `others`.
    fn under(&mut self, root: TermId, others: &[TermId]) {
        let mut pending = vec![(root, std::rc::Rc::<[TermId]>::from(others))];
        while let Some((term, mut others)) = pending.pop() {
            if !self.is_open[term.index()] || self.partners[term.index()].is_some() {
                continue;
            }
            let is_var = |id: TermId| matches!(self.terms[id], Term::Var(_));
            let fingerprint = self.fingerprints[term.index()];
            let alike = others.iter().copied().filter(|&other| {
                fingerprint.is_some()
                    && self.fingerprints[other.index()] == fingerprint
                    && (is_var(other) || !is_var(term))
            });
            // A part is used twice only if it must be.
            let partner = alike.min_by_key(|other| self.is_taken[other.index()]);
            self.partners[term.index()] = Some(partner);
            if let Some(partner) = partner {
                self.is_taken[partner.index()] = true;
                others = self.closed([partner]).into();
            }
            let operands = self.terms[term].operands().into_iter();
            pending.extend(operands.map(|operand| (operand, others.clone())));
        }
    }
}

fn simulate(terms: &Terms, choices: &[Choice]) -> Vec<Option<u64>> {
    let mut fingerprints: Vec<u64> = terms.ids().map(|id| terms.width(id).into()).collect();
    let (mut first, mut varies) = (Vec::new(), vec![false; fingerprints.len()]);
    for number in 0..CONFIG.signature_trials {
        let trial = Trial { terms, number };
        let vars = (0..terms.vars().len() as u32).map(|var| trial.var(VarId(var)));
        let mut inputs = Valuation { vars: vars.collect(), ..Valuation::default() };
        for choice in choices {
            for &member in choice.kin.iter().chain([&choice.var]) {
                if let (Term::Var(var), Some(Term::Var(eldest))) =
                    (terms[member], choice.kin.first().map(|&id| terms[id]))
                {
                    inputs.vars[var.index()] = inputs.vars[eldest.index()];
                }
            }
        }
        let values = terms.evaluate(&inputs);
        for (id, fingerprint) in terms.ids().zip(&mut fingerprints) {
            first.extend((number == 0).then(|| values.word(id)));
            varies[id.index()] |= values.word(id) != first[id.index()];
            *fingerprint = scramble(*fingerprint ^ values.word(id));
        }
    }
    fingerprints
        .into_iter()
        .zip(varies)
        .map(|(fingerprint, varies)| varies.then_some(fingerprint))
        .collect()
}
