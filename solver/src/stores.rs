//! Takes the stores out of a question, by the read-over-write axioms of arrays and nothing else.
//!
//! A load picks each cell from the latest store to its address, or else from the start
//! memory. Two memories differ if they differ at a new variable, the probe address.

use synth_term::budget::{Limit, Meter};
use synth_term::{BinaryOp, CompareOp, Question, Term, TermId, Terms, Width};

use crate::config::CONFIG;

/// Whether the question has a store, or compares memories.
pub fn are_in(question: &Question) -> bool {
    let (terms, used) = (&question.terms, question.terms.reachable(question.roots()));
    terms.ids().any(|id| used[id.index()] && matches!(terms[id], Term::Store(..)))
        || question.pairs.iter().any(|&(a, _)| terms[a].is_memory())
}

/// A question whose pairs are words and whose loads read start memories. Less the probes,
/// which come after the other variables, its counterexamples are those of `question`.
pub fn eliminate(question: &Question, meter: &Meter) -> Result<Question, Limit> {
    let (source, used) = (&question.terms, question.terms.reachable(question.roots()));
    let mut terms = Terms::with_capacity(used.len());
    let mut copies = Vec::<TermId>::with_capacity(used.len());
    for id in source.ids() {
        let (term, width) = (source[id].map(|operand| copies[operand.index()]), source.width(id));
        copies.push(match term {
            Term::Var(_) => terms.var(width),
            Term::Load(memory, address) if used[id.index()] => {
                let mut loaded = cell(&mut terms, memory, address, meter)?;
                for distance in 1..width / terms.width(memory) {
                    let address = offset(&mut terms, address, distance);
                    let next = cell(&mut terms, memory, address, meter)?;
                    loaded = terms.concat(next, loaded);
                }
                loaded
            }
            _ => terms.intern(term, width),
        });
    }
    let mut pairs = Vec::new();
    for (a, b) in question.pairs.iter().map(|(a, b)| (copies[a.index()], copies[b.index()])) {
        pairs.push(match terms.address_width(a).map(|width| terms.var(width)) {
            Some(probe) => (cell(&mut terms, a, probe, meter)?, cell(&mut terms, b, probe, meter)?),
            None => (a, b),
        });
    }
    let assumptions = question.assumptions.iter().map(|bit| copies[bit.index()]).collect();
    Ok(Question { terms, assumptions, pairs })
}

/// What `memory` holds at `address`.
fn cell(
    terms: &mut Terms,
    memory: TermId,
    address: TermId,
    meter: &Meter,
) -> Result<TermId, Limit> {
    let width = terms.width(memory);
    let stores: Vec<_> = terms.stores(memory).collect();
    let start = terms.memory(terms.memory_of(memory), terms.width(address), width);
    let mut held = terms.load(start, address, width);
    for &(first, value) in stores.iter().rev() {
        for distance in 0..terms.width(value) / width {
            meter.charge(CONFIG.ticks_per_stored_cell)?;
            let written = offset(terms, first, distance);
            let is_hit = terms.compare(CompareOp::Eq, written, address);
            let part = terms.extract(value, distance * width, width);
            held = terms.ite(is_hit, part, held);
        }
    }
    Ok(held)
}

fn offset(terms: &mut Terms, address: TermId, distance: Width) -> TermId {
    if distance == 0 {
        return address;
    }
    let distance = terms.constant(distance.into(), terms.width(address));
    terms.binary(BinaryOp::Add, address, distance)
}
