//! SAT sweeping on words: merges equal inner terms, so that a long proof becomes many short ones.
//!
//! The question is copied term by term. Random simulation proposes an earlier term that the new one
//! may equal, and the pair is proved on a small local miter. From then on the two are one term,
//! and hash-consing carries the equality upwards.
//!
//! ```text
//! (x + x) * y  against  (x << 1) * y:  once x + x and x << 1 are merged, so are the products
//! ```

mod miter;

use miter::{BOTH, Graph, Sides};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use synth_term::budget::{Limit, Meter, Ticks};
use synth_term::{Inputs, KnownBits, Question, Term, TermId, mask};

use crate::attempt::{Attempt, Decision, attempt};
use crate::config::CONFIG;
use crate::normal::normalise;
use crate::trials::{Trial, scramble};
use crate::{portfolio, trials, value_propagation};

/// How hard to try on a pair.
#[derive(Clone, Copy)]
struct Effort {
    /// A miter that is refuted may have cut too much away, so the next one goes deeper.
    depths: &'static [u32],
    /// The most terms in a miter.
    size: usize,
    /// Whether to try the other techniques when normal forms do not decide the pair.
    is_full: bool,
}

impl Effort {
    const SHALLOW: Effort = Effort { depths: &[5], size: 20, is_full: false };
    const QUICK: Effort = Effort { depths: &[0, 2, 5, 9], size: 100, is_full: false };
    const FULL: Effort = Effort { depths: &[0, 2, 5, 9, 18, 48], size: 400, is_full: true };
}

/// Terms that simulate alike.
type Class = SmallVec<TermId, 4>;

/// What simulation showed of a term.
#[derive(Clone, Copy, Default)]
struct Signature {
    hash: u64,
    /// How often its value differed from the one before.
    changes: u32,
    last: u64,
}

#[derive(Clone, Copy)]
pub struct Sweep<'a> {
    /// The work that each technique may spend on each miter.
    pub allowance: Ticks,
    /// Whether to work hard on unlikely pairs too: those within one side, or nearly constant.
    pub thorough: bool,
    /// Whether the normal form of a miter is swept in its turn.
    pub nested: bool,
    pub meter: &'a Meter<'a>,
}

impl Sweep<'_> {
    /// A question with the same variables and counterexamples, less the pairs that were proved.
    pub fn run(self, question: &Question) -> Result<Question, Limit> {
        let terms = &question.terms;
        let (signatures, sides) = (self.signatures(question)?, sides(question));
        let mut classes = FxHashMap::<u64, Class>::default();
        let mut merger = Merger { sweep: self, graph: Graph::default(), wasted: 0 };
        let mut representatives = Vec::<TermId>::new();
        let mut copies = Vec::<Option<TermId>>::with_capacity(sides.len());
        self.meter.charge(sides.len() as Ticks * CONFIG.ticks_per_swept_term)?;
        for (id, sides) in terms.ids().zip(sides) {
            let graph = &mut merger.graph;
            let copy = match terms[id] {
                Term::Var(_) => graph.terms.var(terms.width(id)),
                _ if sides == 0 => {
                    copies.push(None);
                    continue;
                }
                term => {
                    let copied = |operand: TermId| copies[operand.index()].expect("it is used");
                    graph.terms.intern(term.map(copied), terms.width(id))
                }
            };
            if copy.index() == representatives.len() {
                graph.known.push(KnownBits::of(&graph.terms, copy, |id| graph.known[id.index()]));
                graph.sides.push(sides);
                let Signature { hash, changes, .. } = signatures[id.index()];
                representatives.push(merger.representative(
                    copy,
                    classes.entry(hash).or_default(),
                    changes > 1,
                )?);
            }
            let representative = representatives[copy.index()];
            merger.graph.sides[representative.index()] |= sides;
            copies.push(Some(representative));
        }
        let copy = |id: TermId| copies[id.index()].expect("roots are used");
        let pairs = question.pairs.iter().map(|&(a, b)| (copy(a), copy(b)));
        Ok(Question {
            terms: merger.graph.terms,
            assumptions: question.assumptions.iter().copied().map(copy).collect(),
            pairs: pairs.filter(|(a, b)| a != b).collect(),
        })
    }

    /// For each term, a hash of its values. Value propagation tells rare conditions from constants.
    fn signatures(self, question: &Question) -> Result<Vec<Signature>, Limit> {
        let terms = &question.terms;
        let start = |id| Signature { hash: terms.width(id).into(), ..Signature::default() };
        let mut signatures: Vec<_> = terms.ids().map(start).collect();
        let cost = trials::cost(question);
        for number in
            0..CONFIG.signature_trials + (self.allowance / cost).min(terms.ids().len() as u64 / 2)
        {
            self.meter.charge(2 * cost)?;
            absorb(&mut signatures, question, &Trial { terms, number });
        }
        for inputs in value_propagation::inputs(question, self.allowance, self.meter) {
            absorb(&mut signatures, question, &inputs?);
        }
        Ok(signatures)
    }

    /// Decides a miter by normal forms and tests and, if `is_full`, by every other technique.
    fn decide(self, miter: &Question, is_full: bool) -> Attempt {
        attempt!(trials::refute(miter, 0..1, self.meter));
        let mut normal = normalise(miter, self.meter)?;
        if !is_full && !normal.pairs.is_empty() {
            return trials::refute(&normal, 1..4, self.meter);
        }
        attempt!(portfolio::glance(&normal, self.allowance, self.meter));
        if self.nested {
            normal = normalise(&Sweep { nested: false, ..self }.run(&normal)?, self.meter)?;
        }
        portfolio::decide(&normal, self.allowance, self.meter)
    }
}

struct Merger<'a> {
    sweep: Sweep<'a>,
    graph: Graph,
    wasted: Ticks,
}

impl Merger<'_> {
    /// A member of `class` that is proved equal to `new`; else `new`, which joins it.
    fn representative(
        &mut self,
        new: TermId,
        class: &mut Class,
        varies: bool,
    ) -> Result<TermId, Limit> {
        let Graph { terms, sides, .. } = &self.graph;
        let memory = |id: TermId| terms[id].is_memory().then(|| terms.memory_of(id));
        let has_operands = !terms[new].operands().is_empty();
        let fits = |&earlier: &TermId| {
            has_operands
                && terms.width(earlier) == terms.width(new)
                && memory(earlier) == memory(new)
        };
        let is_counterpart = |earlier: &TermId| sides[earlier.index()] ^ sides[new.index()] == BOTH;
        let (counterparts, others): (Class, Class) =
            class.iter().rev().copied().filter(fits).partition(is_counterpart);
        let counterparts = &counterparts[..counterparts.len().min(CONFIG.sweep_candidates)];
        // Other pairs mostly differ, on rare inputs that are costly to find, and seldom matter.
        let thorough = self.sweep.thorough;
        let others =
            &others[..others.len().min(usize::from(thorough || sides[new.index()] != BOTH))];
        let allowances = CONFIG.sweep_waste * (1 + new.index() / CONFIG.long_terms) as Ticks;
        let is_full = (varies || thorough) && self.wasted / allowances < self.sweep.allowance;
        let passes = [
            (others, Effort::SHALLOW),
            // With a choice of candidates, normal forms may tell which one is right.
            (if counterparts.len() > 1 || !is_full { counterparts } else { &[] }, Effort::QUICK),
            (if is_full { counterparts } else { &[] }, Effort::FULL),
            (if is_full && thorough { others } else { &[] }, Effort::FULL),
        ];
        for (candidates, effort) in passes {
            for &earlier in candidates {
                let before = self.sweep.meter.spent();
                if self.proves([earlier, new], effort)? {
                    return Ok(earlier);
                }
                self.wasted += (self.sweep.meter.spent() - before) * Ticks::from(effort.is_full);
            }
        }
        class.push(new);
        Ok(new)
    }

    fn proves(&self, pair: [TermId; 2], effort: Effort) -> Result<bool, Limit> {
        for &depth in effort.depths {
            let Some(miter) = self.graph.miter(pair, depth, effort.size) else { break };
            self.sweep
                .meter
                .charge(miter.question.terms.ids().len() as Ticks * CONFIG.ticks_per_swept_term)?;
            match self.sweep.decide(&miter.question, effort.is_full)? {
                Some(Decision::Equal) => return Ok(true),
                Some(Decision::Differ(_)) if miter.can_deepen => {}
                Some(Decision::Differ(_)) | None => break,
            }
        }
        Ok(false)
    }
}

/// Which sides of the pairs use each term. Assumptions count as both.
fn sides(question: &Question) -> Vec<Sides> {
    let assumptions = || question.assumptions.iter().copied();
    let left =
        question.terms.reachable(question.pairs.iter().map(|pair| pair.0).chain(assumptions()));
    let right =
        question.terms.reachable(question.pairs.iter().map(|pair| pair.1).chain(assumptions()));
    left.into_iter()
        .zip(right)
        .map(|(left, right)| Sides::from(left) | Sides::from(right) << 1)
        .collect()
}

/// Mixes each term's value into its hash. A memory's value is a hash of the cells it changes.
fn absorb(signatures: &mut [Signature], question: &Question, inputs: &impl Inputs) {
    let (terms, values) = (&question.terms, question.terms.evaluate(inputs));
    let mut memories = FxHashMap::<TermId, u64>::default();
    for id in terms.ids() {
        let mut value = values.word(id);
        if let Term::Store(earlier, start, stored) = terms[id] {
            let (cell, new) = (terms.width(id), values.word(stored));
            let old = values.load(earlier, values.word(start), terms.width(stored));
            let changes = values.addresses(id).zip(0..).map(|(address, n)| {
                let hash =
                    |word: u64| scramble(scramble(address) ^ word >> (n * cell) & mask(cell));
                hash(old) ^ hash(new)
            });
            value = changes
                .fold(memories.get(&earlier).copied().unwrap_or(0), |all, change| all ^ change);
            memories.insert(id, value);
        }
        let Signature { hash, changes, last } = signatures[id.index()];
        let changes = changes + u32::from(value != last);
        signatures[id.index()] = Signature { hash: scramble(hash ^ value), changes, last: value };
    }
}
