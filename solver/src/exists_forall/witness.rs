//! Local search for witnesses that work on many test inputs. None is trusted: CEGIS proves them.

use smallvec::SmallVec;
use synth_term::budget::{Limit, Meter};
use synth_term::{BinaryOp, Choice, Question, Term, TermId, Terms, UnaryOp, Valuation, mask};

use super::align::align;
use crate::config::CONFIG;
use crate::trials::{self, Trial};

/// For each choice, a term that holds no choice.
pub type Witness = Vec<TermId>;

pub struct Witnesses<'a> {
    pub question: &'a Question,
    choices: &'a [Choice],
    /// The question's terms, and then those that only witnesses use.
    pub terms: Terms,
    /// For each of the question's terms, whether it holds a choice.
    is_open: Vec<bool>,
    /// For each choice, the candidate terms.
    options: Vec<Vec<TermId>>,
    /// The test inputs. The last one outweighs all the others together.
    samples: Vec<Valuation>,
}

impl<'a> Witnesses<'a> {
    pub fn new(question: &'a Question, choices: &'a [Choice]) -> Self {
        let mut terms = question.terms.clone();
        let is_open = holding(&terms, |id| choices.iter().any(|choice| choice.var == id));
        let reached = terms.reachable(question.roots());
        let options = |choice: &Choice| {
            let (mut options, width) = (choice.kin.clone(), terms.width(choice.var));
            if choice.is_free {
                options.splice(0..0, refrozen(&question.terms, &mut terms, choice.var, &is_open));
                let suits = |id: &TermId| {
                    reached[id.index()] && !is_open[id.index()] && !terms[*id].is_memory()
                };
                let as_wide = question.terms.ids().rev().filter(|&id| terms.width(id) == width);
                options.extend(as_wide.filter(suits).take(CONFIG.witness_terms));
                let corners = [0, u64::MAX, 1, 1 << (width - 1), mask(width - 1)];
                options.extend(corners.map(|word| terms.constant(word, width)));
            }
            options
        };
        let options = choices.iter().map(options).collect();
        let trial = |number| trials::write_out(question, &Trial { terms: &question.terms, number });
        let samples = (0..CONFIG.witness_samples).map(trial).collect();
        Witnesses { question, choices, terms, is_open, options, samples }
    }

    /// A first guess, from the structure that the two sides share.
    pub fn first(&self) -> Witness {
        let aligned = align(self.question, self.choices, &self.is_open);
        aligned.iter().zip(&self.options).map(|(kin, options)| kin.unwrap_or(options[0])).collect()
    }

    /// The question's terms with `witness` for the choices, in an arena that extends ours.
    pub fn substitute(&self, terms: &mut Terms, witness: &Witness) -> SmallVec<TermId, 24> {
        terms.import(&self.question.terms, |_, leaf| {
            self.choices.iter().position(|choice| choice.var == leaf).map_or(leaf, |n| witness[n])
        })
    }

    /// `inputs`, with the choices that `witness` makes for them.
    pub fn chosen(&self, witness: &Witness, inputs: &Valuation) -> Valuation {
        let values = self.terms.evaluate(inputs);
        self.with_words(inputs, witness.iter().map(|&term| values.word(term)))
    }

    pub fn serves(&self, witness: &Witness, inputs: &Valuation) -> bool {
        !self.question.is_refuted_by(&self.chosen(witness, inputs))
    }

    /// A sample that none of `witnesses` serves.
    pub fn unserved(
        &self,
        witnesses: &[Witness],
        meter: &Meter,
    ) -> Result<Option<Valuation>, Limit> {
        let tests = (self.samples.len() * witnesses.len()) as u64;
        meter.charge(tests * trials::cost(self.question))?;
        let is_unserved =
            |inputs: &&_| !witnesses.iter().any(|witness| self.serves(witness, inputs));
        Ok(self.samples.iter().find(is_unserved).cloned())
    }

    /// From now on `improve` gives up anything to serve `inputs`.
    pub fn must_serve(&mut self, inputs: Valuation) {
        self.samples.retain(|known| *known != inputs);
        self.samples.push(inputs);
    }

    /// Changes one choice at a time, for as long as more samples are served.
    pub fn improve(&self, mut witness: Witness, meter: &Meter) -> Result<Witness, Limit> {
        let values: Vec<_> =
            self.samples.iter().map(|sample| self.terms.evaluate(sample)).collect();
        let cost = trials::cost(self.question);
        // The weight of the samples that fail, counted no further than `enough`.
        let failures = |witness: &Witness, enough: usize| {
            let mut failed = 0;
            for (n, (inputs, values)) in self.samples.iter().zip(&values).rev().enumerate() {
                meter.charge(cost)?;
                let chosen = self.with_words(inputs, witness.iter().map(|&id| values.word(id)));
                if self.question.is_refuted_by(&chosen) {
                    failed += if n == 0 { self.samples.len() } else { 1 };
                }
                if failed >= enough {
                    break;
                }
            }
            Ok(failed)
        };
        let mut least = failures(&witness, usize::MAX)?;
        let mut before = usize::MAX;
        while least < before {
            before = least;
            for (position, options) in self.options.iter().enumerate() {
                for &option in options {
                    if least == 0 {
                        return Ok(witness);
                    }
                    let mut changed = witness.clone();
                    changed[position] = option;
                    // Whichever choice had this option takes the one that is given up.
                    let mut swapped = changed.clone();
                    let rival = (0..witness.len()).find(|&other| {
                        witness[other] == option && self.options[other].contains(&witness[position])
                    });
                    rival.inspect(|&other| swapped[other] = witness[position]);
                    for next in [Some(changed), rival.map(|_| swapped)].into_iter().flatten() {
                        if next != witness
                            && let failed = failures(&next, least)?
                            && failed < least
                        {
                            (witness, least) = (next, failed);
                        }
                    }
                }
            }
        }
        Ok(witness)
    }

    /// A witness that chooses `words` for `inputs`, as like `near` as may be. From now on each
    /// free choice may also be whatever undoes the operators around it.
    pub fn generalize(&mut self, words: &[u64], inputs: &Valuation, near: &Witness) -> Witness {
        let values = self.terms.evaluate(inputs);
        let known = |((&word, &near), options): ((&u64, &TermId), &Vec<TermId>)| {
            [near].into_iter().chain(options.iter().copied()).find(|&id| values.word(id) == word)
        };
        let known: Vec<_> = words.iter().zip(near).zip(&self.options).map(known).collect();
        let term = |((known, &word), choice): ((Option<TermId>, &u64), &Choice)| {
            known.unwrap_or_else(|| self.terms.constant(word, self.terms.width(choice.var)))
        };
        let witness: Witness = known.into_iter().zip(words).zip(self.choices).map(term).collect();
        let mut terms = std::mem::take(&mut self.terms);
        let mut copies = None;
        for (position, choice) in self.choices.iter().enumerate() {
            if !choice.is_free
                || self.options[position].len() > choice.kin.len() + 2 * CONFIG.witness_terms
            {
                continue;
            }
            let holds = holding(&self.question.terms, |id| id == choice.var);
            let copies = copies.get_or_insert_with(|| self.substitute(&mut terms, &witness));
            for &(open, other) in self.question.pairs.iter().filter(|pair| holds[pair.0.index()]) {
                let inverse = invert(&mut terms, open, copies[other.index()], &holds, copies);
                self.options[position].extend(inverse);
            }
        }
        self.terms = terms;
        witness
    }

    fn with_words(&self, inputs: &Valuation, words: impl Iterator<Item = u64>) -> Valuation {
        let mut chosen = inputs.clone();
        for (choice, word) in self.choices.iter().zip(words) {
            if let Term::Var(var) = self.terms[choice.var] {
                chosen.vars[var.index()] = word;
            }
        }
        chosen
    }
}

/// If `var` is what `freeze` gives for a poison word: that word, recomputed from the other side's
/// frozen copies of its operands.
fn refrozen(old: &Terms, terms: &mut Terms, var: TermId, is_open: &[bool]) -> Option<TermId> {
    let frozen = |id: TermId| match old[id] {
        Term::Ite(_, word, instead) if matches!(old[instead], Term::Var(_)) => {
            Some((word, instead))
        }
        _ => None,
    };
    let (word, _) = old
        .ids()
        .rev()
        .filter_map(frozen)
        .find(|pair| pair.1 == var && !is_open[pair.0.index()])?;
    let under = old.reachable([word]);
    let mut copies = Vec::<TermId>::new();
    for id in old.ids().take(word.index() + 1) {
        let is_its_freeze = |&user: &TermId| {
            !is_open[user.index()]
                && !under[user.index()]
                && frozen(user).is_some_and(|pair| pair.0 == id)
        };
        let copy = || terms.intern(old[id].map(|operand| copies[operand.index()]), old.width(id));
        let copy = if under[id.index()] {
            old.ids().rfind(is_its_freeze).unwrap_or_else(copy)
        } else {
            id
        };
        copies.push(copy);
    }
    copies.pop()
}

/// For each term, whether it or a term under it is `wanted`.
fn holding(terms: &Terms, wanted: impl Fn(TermId) -> bool) -> Vec<bool> {
    let mut holds = Vec::<bool>::with_capacity(terms.ids().len());
    for id in terms.ids() {
        let is_it = matches!(terms[id], Term::Var(_)) && wanted(id);
        holds.push(is_it || terms[id].operands().iter().any(|operand| holds[operand.index()]));
    }
    holds
}

/// What the variable that `id` holds must be, if `id` is to equal `goal`. `copies` gives the
/// other operands.
fn invert(
    terms: &mut Terms,
    mut id: TermId,
    mut goal: TermId,
    holds: &[bool],
    copies: &[TermId],
) -> Option<TermId> {
    use BinaryOp::{AShr, Add, And, LShr, Or, Shl, Sub, Xor};
    loop {
        (id, goal) = match terms[id] {
            Term::Var(_) => return Some(goal),
            Term::Unary(op @ (UnaryOp::Not | UnaryOp::Neg), a) => (a, terms.unary(op, goal)),
            Term::Binary(op @ (Add | Sub | Xor | And | Or), a, b) => {
                let (open, other) = if holds[a.index()] { (a, b) } else { (b, a) };
                let other = copies[other.index()];
                let goal = match op {
                    Add => terms.binary(Sub, goal, other),
                    Sub if open == a => terms.binary(Add, goal, other),
                    Sub => terms.binary(Sub, other, goal),
                    Xor => terms.binary(Xor, goal, other),
                    _ => goal,
                };
                (open, goal)
            }
            Term::Binary(op @ (Shl | LShr | AShr), a, by) if holds[a.index()] => {
                (a, terms.binary(if op == Shl { LShr } else { Shl }, goal, copies[by.index()]))
            }
            Term::Ite(_, a, b) => ([a, b].into_iter().find(|arm| holds[arm.index()])?, goal),
            Term::Extract(a, 0) => (a, terms.zero_extend(goal, terms.width(a))),
            Term::ZeroExtend(a) | Term::SignExtend(a) => {
                (a, terms.extract(goal, 0, terms.width(a)))
            }
            _ => return None,
        };
    }
}
