//! Case splitting: gives a term each of its few values in turn, and normalises each case.
//!
//! With a shift count, a narrow factor or a selector made constant, the normal forms can see
//! through operators that were opaque to them. A split is dropped at its first case that stays
//! open, and the most ordinary case goes first, so a split that does not help costs little.

use synth_term::budget::Meter;
use synth_term::{BinaryOp, CompareOp, Question, Term, TermId, Terms, UnaryOp};

use crate::attempt::{Attempt, Decision, attempt};
use crate::config::CONFIG;
use crate::normal::normalise;
use crate::trials;

/// Decides a normal question by normal forms alone, case by case.
pub fn decide(question: &Question, meter: &Meter) -> Attempt {
    let splits = Split::all(question);
    for split in splits.iter().take(CONFIG.splits) {
        attempt!(split.run(question, meter, |_| Ok(None)));
    }
    let Some(first) = splits.first() else { return Ok(None) };
    first.run(question, meter, |case| nested(case, CONFIG.split_depth - first.price, meter))
}

/// Splits on a word that is assumed to have few values: a power of two such as `c + 1`, or a
/// small distance such as `c - d`. Normal forms hide that, so this takes the question as asked.
pub fn decide_by_assumption(
    question: &Question,
    meter: &Meter,
    solve: impl Fn(&Question) -> Attempt,
) -> Attempt {
    let terms = &question.terms;
    let mut holding = question.assumptions.clone();
    let mut seen = rustc_hash::FxHashSet::default();
    while let Some(bit) = holding.pop() {
        if let Term::Binary(BinaryOp::And, a, b) = terms[bit] {
            holding.extend([a, b].into_iter().filter(|&part| seen.insert(part)));
        } else if let Some((word, values)) = confined_by(terms, bit) {
            return Split::new(Subject::Value(word), values.into_iter(), None)
                .run(question, meter, solve);
        }
    }
    Ok(None)
}

/// A word, and every value that it can have when `bit` is 1.
fn confined_by(terms: &Terms, bit: TermId) -> Option<(TermId, Vec<u64>)> {
    let Term::Compare(op, left, right) = terms[bit] else { return None };
    match (op, terms[left], terms.as_const(right)?) {
        (CompareOp::Eq, Term::Unary(UnaryOp::Popcount, word), 1)
            if !matches!(terms[word], Term::Var(_)) =>
        {
            Some((word, (0..terms.width(word)).map(|bit| 1 << bit).collect()))
        }
        (CompareOp::ULt, _, bound) if bound <= CONFIG.split_bound => {
            Some((left, (0..bound).collect()))
        }
        _ => None,
    }
}

/// Makes one split, and hands `solve` each case that normal forms leave open.
pub fn decide_with(
    question: &Question,
    meter: &Meter,
    solve: impl Fn(&Question) -> Attempt,
) -> Attempt {
    Split::all(question).first().map_or(Ok(None), |split| split.run(question, meter, solve))
}

fn nested(question: &Question, depth: u32, meter: &Meter) -> Attempt {
    let splits = Split::all(question);
    let Some(split) = splits.first().filter(|split| split.price <= depth) else { return Ok(None) };
    split.run(question, meter, |case| nested(case, depth - split.price, meter))
}

/// The cases are that `subject` has each of `values`, and that it is at least `rest_from`.
#[derive(PartialEq)]
struct Split {
    subject: Subject,
    values: Vec<u64>,
    rest_from: Option<u64>,
    price: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Value(TermId),
    Count(UnaryOp, TermId),
}

impl Split {
    /// The splits that may help, the likeliest first.
    fn all(question: &Question) -> Vec<Split> {
        use BinaryOp::*;
        let terms = &question.terms;
        let (used, known) = (terms.reachable(question.roots()), terms.known_bits());
        let in_pairs = terms.reachable(question.pairs.iter().flat_map(|&(a, b)| [a, b]));
        let varies = |id| terms.as_const(id).is_none();
        let [mut zeros, mut counts, mut selectors, mut factors] = [const { Vec::new() }; 4];
        for id in terms.ids().filter(|id| used[id.index()]) {
            match terms[id] {
                Term::Unary(UnaryOp::Ctz | UnaryOp::Clz, _) => zeros.push(id),
                Term::Binary(Shl | LShr | AShr, _, count) if varies(count) => counts.push(count),
                _ if !in_pairs[id.index()] => {}
                Term::Binary(Mul | UMulHigh | SMulHigh, a, b) if varies(a) && varies(b) => {
                    factors.extend([b, a])
                }
                Term::Binary(UDiv | URem | SDiv | SRem, _, b) if varies(b) => factors.push(b),
                Term::SignExtend(bit) if terms.width(bit) == 1 => selectors.push(bit),
                _ => {}
            }
        }
        counts.sort_unstable();
        let few_values = |&term: &TermId| {
            let (known, varying) = (known[term.index()], known[term.index()].varying());
            let next =
                |&bits: &u64| (bits != varying).then(|| bits.wrapping_sub(varying) & varying);
            let values = std::iter::successors(Some(0), next).map(|bits| bits | known.certain);
            (varying.count_ones() <= CONFIG.split_bits)
                .then(|| Split::new(Subject::Value(term), values, None))
        };
        let zero_count =
            |op, word| Split::new(Subject::Count(op, word), 0..=terms.width(word).into(), None);
        let shift_count = |count: &TermId| {
            let width = u64::from(terms.width(*count));
            few_values(count)
                .unwrap_or_else(|| Split::new(Subject::Value(*count), 0..width, Some(width)))
        };
        let selector = |bit: &TermId| {
            let under = std::iter::successors(Some(*bit), |&id| match terms[id] {
                Term::Extract(inner, _) | Term::ZeroExtend(inner) => Some(inner),
                _ => None,
            });
            let is_equality = under
                .last()
                .is_some_and(|id| matches!(terms[id], Term::Compare(CompareOp::Eq, ..)));
            Some(Split {
                price: if is_equality { 1 } else { CONFIG.split_price },
                ..few_values(bit)?
            })
        };
        let counted = zeros.iter().filter_map(|&id| match terms[id] {
            Term::Unary(op, word) if !counts.is_empty() || !factors.is_empty() => {
                Some(zero_count(op, word))
            }
            _ => None,
        });
        let mut splits: Vec<Split> = (counted.take(1))
            .chain(counts.iter().take(2).map(shift_count))
            .chain(selectors.iter().filter_map(selector).take(1))
            .chain(factors.iter().filter_map(few_values).take(1))
            .chain(factors.iter().take(2).map(|&factor| zero_count(UnaryOp::Ctz, factor)))
            .collect();
        splits.dedup();
        splits
    }

    fn new(subject: Subject, values: impl Iterator<Item = u64>, rest_from: Option<u64>) -> Split {
        let mut values: Vec<u64> = values.collect();
        let ordinary = values.len() / 6;
        values.rotate_left(ordinary);
        Split { subject, values, rest_from, price: CONFIG.split_price }
    }

    fn run(
        &self,
        question: &Question,
        meter: &Meter,
        solve: impl Fn(&Question) -> Attempt,
    ) -> Attempt {
        let equalities = self.values.iter().map(|&value| (CompareOp::Eq, value));
        for (op, value) in equalities.chain(self.rest_from.map(|bound| (CompareOp::ULt, bound))) {
            let mut case = question.clone();
            let subject = match self.subject {
                Subject::Value(term) => term,
                Subject::Count(op, word) => case.terms.unary(op, word),
            };
            let value = case.terms.constant(value, case.terms.width(subject));
            let test = case.terms.compare(op, subject, value);
            let holds =
                if op == CompareOp::Eq { test } else { case.terms.unary(UnaryOp::Not, test) };
            // First, so that the other assumptions are simplified by it.
            case.assumptions.insert(0, holds);
            let normal = normalise(&case, meter)?;
            if normal.pairs.is_empty() {
                continue;
            }
            attempt!(trials::refute(&normal, 0..2, meter));
            match solve(&normal)? {
                Some(Decision::Equal) => {}
                open_or_refuted => return Ok(open_or_refuted),
            }
        }
        Ok(Some(Decision::Equal))
    }
}
