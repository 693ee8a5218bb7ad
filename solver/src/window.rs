//! The top of two terms, with what lies below replaced by fresh unknowns.
//!
//! If the two are equal in the window they are equal outside it. The converse fails, since
//! the unknowns are free of each other and the terms they stand for are not.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use synth_isa::term::{BinaryOp, MemoryId, Question, Term, TermId, Terms, UnaryOp};

use crate::budget::{Limit, Meter, Ticks};
use crate::normal::Normaliser;

/// How many terms a window may keep. There are ids enough to cut a memory under each.
const MAX_TERMS: usize = 250;
const TICKS_PER_TERM: Ticks = 80;

pub struct Window {
    pub question: Question,
    /// Whether a greater depth would show more.
    pub can_deepen: bool,
}

/// How a term was reached from above.
#[derive(Clone, Copy, Default)]
struct Reach {
    /// One bit for each of the two terms.
    sides: u8,
    /// How many more levels of shared terms may be kept.
    depth: u32,
}

impl Window {
    /// Cuts `depth` levels below where the two normal terms first share an operand.
    pub fn new(
        normaliser: &Normaliser,
        [a, b]: [TermId; 2],
        depth: u32,
        meter: &Meter,
    ) -> Result<Window, Limit> {
        let terms = normaliser.terms();
        let mut pending =
            BTreeMap::from([(a, Reach { sides: 1, depth }), (b, Reach { sides: 2, depth })]);
        let (mut kept, mut cut, mut can_deepen) = (Vec::new(), Vec::new(), false);
        // Users come after their operands, so a term is taken once all have reached it.
        while let Some((id, reach)) = pending.pop_last() {
            let is_boundary = reach.sides == 3 && !is_wiring(terms, id);
            if matches!(terms[id], Term::Const(_)) {
                kept.push(id);
            } else if matches!(terms[id], Term::Var(_) | Term::Memory(..))
                || kept.len() >= MAX_TERMS
            {
                cut.push(id);
            } else if is_boundary && reach.depth == 0 {
                cut.push(id);
                can_deepen = true;
            } else {
                kept.push(id);
                for operand in terms[id].operands() {
                    let below = pending.entry(operand).or_default();
                    below.sides |= reach.sides;
                    below.depth = below.depth.max(reach.depth - u32::from(is_boundary));
                }
            }
        }
        meter.charge((kept.len() + cut.len()) as Ticks * TICKS_PER_TERM)?;

        let mut question = Question::default();
        let mut copies = FxHashMap::default();
        let mut memories = (0..=u8::MAX).map(MemoryId);
        for &id in cut.iter().rev() {
            let (window, width) = (&mut question.terms, terms.width(id));
            let unknown = match terms.address_width(id) {
                Some(bits) => {
                    window.memory(memories.next().expect("windows are small"), bits, width)
                }
                None => {
                    let (var, possible) =
                        (window.var(width), window.constant(normaliser.possible(id), width));
                    window.binary(BinaryOp::And, var, possible)
                }
            };
            copies.insert(id, unknown);
        }
        for &id in kept.iter().rev() {
            let copy = terms[id].map(|operand| copies[&operand]);
            copies.insert(id, question.terms.intern(copy, terms.width(id)));
        }
        question.pairs.push((copies[&a], copies[&b]));
        Ok(Window { question, can_deepen })
    }
}

/// Whether a term only moves, masks or combines bits. Cutting there would hide much and
/// save little.
fn is_wiring(terms: &Terms, id: TermId) -> bool {
    use BinaryOp::*;
    match terms[id] {
        Term::Extract(..) | Term::ZeroExtend(_) | Term::SignExtend(_) | Term::Concat(..) => true,
        Term::Unary(op, _) => op == UnaryOp::Not,
        Term::Binary(And | Or | Xor, ..) => true,
        Term::Binary(op, _, b) => matches!(op, Shl | LShr | AShr) && terms.as_const(b).is_some(),
        Term::Const(_) | Term::Var(_) | Term::Compare(..) | Term::Ite(..) => false,
        Term::Memory(..) | Term::Load(..) | Term::Store(..) => false,
    }
}
