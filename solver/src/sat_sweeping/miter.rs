//! A local miter: the tops of two terms, with what lies below a cut replaced by fresh unknowns.
//!
//! If the two are equal in the miter they are equal outside it. The converse fails, since the
//! unknowns are independent and the terms that they stand for are not.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use synth_term::{BinaryOp, KnownBits, MemoryId, Question, Term, TermId, Terms, UnaryOp, mask};

/// Which sides of a pair depend on a term: bit 0 for the left, and bit 1 for the right.
pub type Sides = u8;
pub const BOTH: Sides = 3;

/// Terms, and what is known of each.
#[derive(Default)]
pub struct Graph {
    pub terms: Terms,
    pub known: Vec<KnownBits>,
    /// Which sides of the whole question use the term.
    pub sides: Vec<Sides>,
}

pub struct Miter {
    pub question: Question,
    /// Whether a greater depth would show more.
    pub can_deepen: bool,
}

impl Graph {
    /// The miter of a pair. Each path from the top may spend `depth` on the terms it keeps:
    /// 3 for one that the pair share, 1 for one that only the whole question shares.
    /// It keeps about `size` terms at most. `None` if it would need too many memories.
    pub fn miter(&self, [a, b]: [TermId; 2], depth: u32, size: usize) -> Option<Miter> {
        let terms = &self.terms;
        let forks = self.stores_since_fork(a, b);
        let mut pending = BTreeMap::from([(a, (1, depth + 1)), (b, (2, depth + 1))]);
        let (mut kept, mut cut, mut can_deepen) = (Vec::new(), Vec::new(), false);
        // Users come after their operands, so a term is taken once all have reached it.
        while let Some((id, (sides, depth))) = pending.pop_last() {
            let is_forced = forks.contains(&id) || terms.as_const(id).is_some();
            let price = match sides {
                _ if is_forced || is_wiring(terms, id) => 0,
                BOTH => 3,
                _ => u32::from(self.sides[id.index()] == BOTH),
            };
            let is_unknown = matches!(terms[id], Term::Var(_) | Term::Memory(..));
            if is_unknown || !is_forced && kept.len() >= size + forks.len() {
                cut.push(id);
            } else if price >= depth {
                cut.push(id);
                can_deepen = true;
            } else {
                kept.push(id);
                for operand in terms[id].operands() {
                    let below: &mut (Sides, u32) = pending.entry(operand).or_default();
                    *below = (below.0 | sides, below.1.max(depth - price));
                }
            }
        }
        let mut miter = Terms::with_capacity(kept.len() + 3 * cut.len());
        let mut copies = FxHashMap::default();
        let mut memories = (0..=u8::MAX).map(MemoryId);
        for &id in cut.iter().rev() {
            let unknown = match terms.address_width(id) {
                Some(bits) => miter.memory(memories.next()?, bits, terms.width(id)),
                None => self.stand_in(id, &mut miter),
            };
            copies.insert(id, unknown);
        }
        for &id in kept.iter().rev() {
            let copy = terms[id].map(|operand| copies[&operand]);
            copies.insert(id, miter.intern(copy, terms.width(id)));
        }
        let pairs = vec![(copies[&a], copies[&b])];
        Some(Miter {
            question: Question { terms: miter, assumptions: Vec::new(), pairs },
            can_deepen,
        })
    }

    /// A variable with the known bits of a word.
    fn stand_in(&self, id: TermId, miter: &mut Terms) -> TermId {
        let (width, known) = (self.terms.width(id), self.known[id.index()]);
        let mut word = miter.var(width);
        for (op, bits, idle) in
            [(BinaryOp::And, known.possible, mask(width)), (BinaryOp::Or, known.certain, 0)]
        {
            if bits != idle {
                let bits = miter.constant(bits, width);
                word = miter.binary(op, word, bits);
            }
        }
        word
    }

    /// The stores of two memories since the last state they share. These cannot be cut, since
    /// a pair of memories must have one start.
    fn stores_since_fork(&self, mut a: TermId, mut b: TermId) -> FxHashSet<TermId> {
        let mut stores = FxHashSet::default();
        while let (true, Term::Store(earlier, ..)) = (a != b, self.terms[a.max(b)]) {
            stores.insert(a.max(b));
            (a, b) = (a.min(b), earlier);
        }
        stores
    }
}

/// Whether a term only moves, masks or offsets one word. Cutting there would hide much and
/// save little.
fn is_wiring(terms: &Terms, id: TermId) -> bool {
    use BinaryOp::*;
    match terms[id] {
        Term::Extract(..) | Term::ZeroExtend(_) | Term::SignExtend(_) => true,
        Term::Unary(op, _) => op == UnaryOp::Not,
        Term::Binary(op, _, b) => {
            matches!(op, And | Or | Xor | Add | Shl | LShr | AShr) && terms.as_const(b).is_some()
        }
        Term::Const(_) | Term::Var(_) | Term::Compare(..) | Term::Ite(..) | Term::Concat(..) => {
            false
        }
        Term::Memory(..) | Term::Load(..) | Term::Store(..) => false,
    }
}
