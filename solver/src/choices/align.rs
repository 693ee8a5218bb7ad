//! A first witness, from the parts that the two sides have in common.
//!
//! A term's *shape* is what is left once each choice is confused with its kin. Where a term with
//! choices has the shape of one without, its choices take the kin that stand in their places.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use synth_isa::term::{Choice, CompareOp, Question, Term, TermId, Terms};

use crate::trials::scramble;

/// For each choice, the kin that it lines up with. `is_open` says which terms hold a choice.
pub fn align(question: &Question, choices: &[Choice], is_open: &[bool]) -> Vec<Option<TermId>> {
    let (terms, reached) = (&question.terms, question.terms.reachable(question.roots()));
    let used = || terms.ids().filter(|id| reached[id.index()]);
    let shapes = shapes(terms, choices);
    let mut closed = FxHashMap::<u64, Vec<TermId>>::default();
    for id in used().filter(|id| !is_open[id.index()]) {
        closed.entry(shapes[id.index()]).or_default().push(id);
    }
    // The largest parts are lined up first, and a part is used twice only if it must be.
    let mut sizes = Vec::<u32>::new();
    for id in terms.ids() {
        let operands = terms[id].operands().into_iter();
        sizes.push(operands.fold(1, |size, operand| size.saturating_add(sizes[operand.index()])));
    }
    let mut open: Vec<TermId> = used().filter(|id| is_open[id.index()]).collect();
    open.sort_by_key(|id| std::cmp::Reverse(sizes[id.index()]));
    let (mut partners, mut is_taken) = (vec![None; shapes.len()], vec![false; shapes.len()]);
    for root in open {
        let Some(alike) = closed.get(&shapes[root.index()]) else { continue };
        let spare = alike.iter().find(|id| !is_taken[id.index()]).unwrap_or(&alike[0]);
        let mut pending = vec![(root, *spare)];
        while let Some((own, other)) = pending.pop() {
            if !is_open[own.index()] || partners[own.index()].is_some() {
                continue;
            }
            (partners[own.index()], is_taken[other.index()]) = (Some(other), true);
            let [own, other] = [own, other].map(|id| ordered(terms[id], &shapes).operands());
            pending.extend(own.into_iter().zip(other));
        }
    }
    let kin = |choice: &Choice| partners[choice.var.index()].filter(|id| choice.kin.contains(id));
    choices.iter().map(kin).collect()
}

fn shapes(terms: &Terms, choices: &[Choice]) -> Vec<u64> {
    let mut families = FxHashMap::default();
    for choice in choices {
        let members = choice.kin.iter().chain([&choice.var]);
        families.extend(members.map(|&member| (member, *choice.kin.first().unwrap_or(&member))));
    }
    let mut shapes = Vec::<u64>::new();
    for id in terms.ids() {
        let term = ordered(terms[*families.get(&id).unwrap_or(&id)], &shapes);
        let operator = term.map(|_| terms.vars()[0]);
        let top = FxBuildHasher.hash_one((operator, terms.width(id)));
        let operands = term.operands().into_iter();
        shapes.push(operands.fold(top, |all, operand| scramble(all) ^ shapes[operand.index()]));
    }
    shapes
}

/// Operands that commute are put in the order of their shapes.
fn ordered(term: Term, shapes: &[u64]) -> Term {
    let is_reversed = |a: TermId, b: TermId| shapes[a.index()] > shapes[b.index()];
    match term {
        Term::Binary(op, a, b) if op.commutes() && is_reversed(a, b) => Term::Binary(op, b, a),
        Term::Compare(CompareOp::Eq, a, b) if is_reversed(a, b) => {
            Term::Compare(CompareOp::Eq, b, a)
        }
        other => other,
    }
}
