//! What a claim asks of AFTER's accesses: which cells they touch, and how they are aligned.
//!
//! Most accesses are settled by their base and constant offset. The rest become one pair of
//! memories, so that the terms grow with the number of accesses and not with its square:
//!
//! ```text
//! fill AFTER's cells with zeros in one copy of the memory, and with ones in another;
//! overwrite BEFORE's cells in both; the copies now differ just where only AFTER has been.
//! ```

use rustc_hash::FxHashSet;

use super::{Obligation, Observed};
use crate::execute::Run;
use crate::term::{BinaryOp, CompareOp, MemoryId, Term, TermId, Terms, UnaryOp, mask};

/// A term and a constant that is added to it. A constant address has no base.
type BaseOffset = (Option<TermId>, u64);

#[derive(Clone, Copy)]
struct Access {
    address: TermId,
    place: BaseOffset,
    cells: u32,
    is_store: bool,
}

impl Obligation<'_> {
    /// Also requires that `after` touches no address that `before` does not. Of a memory that can
    /// fault every obligation requires that, and more.
    pub fn observe_footprint(&mut self) {
        let machine = self.start.machine;
        machine.memories().filter(|&id| !machine[id].faults).for_each(|id| self.observe_cells(id));
    }

    /// Requires that `after` touches only what `before` touches. If the memory can fault, it must
    /// also write only what `before` writes, and be aligned whenever all of `before` is.
    pub(super) fn observe_cells(&mut self, memory: MemoryId) {
        if self.after.accesses(memory).next().is_none() {
            return;
        }
        let (contents, faults) = (self.start.memory(memory), self.start.machine[memory].faults);
        let terms = &mut self.start.terms;
        let places = places(terms);
        let [mut old, mut new] =
            [&self.before, &self.after].map(|run| accesses(terms, &places, run, memory));
        let mut require = |observed, pair: Option<(TermId, TermId)>| {
            self.pairs.extend(pair.map(|(a, b)| (observed, a, b)));
        };
        require(Observed::Touched(memory), covered(terms, contents, &old, &new));
        if faults {
            require(Observed::Aligned(memory), aligned(terms, &old, &new));
            old.retain(|access| access.is_store);
            new.retain(|access| access.is_store);
            require(Observed::Written(memory), covered(terms, contents, &old, &new));
        }
    }
}

/// What the address of an access of so many cells must be a multiple of.
pub fn alignment(cells: u32) -> u64 {
    1 << cells.trailing_zeros()
}

/// Each term as a base and an offset.
fn places(terms: &Terms) -> Vec<BaseOffset> {
    let mut places = Vec::<BaseOffset>::with_capacity(terms.ids().len());
    for id in terms.ids() {
        let (base, offset) = match terms[id] {
            Term::Const(word) => (None, word),
            Term::Binary(op, a, b) => match (op, places[a.index()], places[b.index()]) {
                (BinaryOp::Add, (base, x), (None, y)) | (BinaryOp::Add, (None, x), (base, y)) => {
                    (base, x.wrapping_add(y))
                }
                (BinaryOp::Sub, (base, x), (None, y)) => (base, x.wrapping_sub(y)),
                _ => (Some(id), 0),
            },
            _ => (Some(id), 0),
        };
        places.push((base, offset & mask(terms.width(id))));
    }
    places
}

fn accesses(terms: &Terms, places: &[BaseOffset], run: &Run, memory: MemoryId) -> Vec<Access> {
    let access = |id: TermId| {
        let operands = terms[id].operands();
        let (address, stored) = (operands[1], operands.get(2));
        let cells = terms.width(*stored.unwrap_or(&id)) / terms.width(operands[0]);
        Access { address, place: places[address.index()], cells, is_store: stored.is_some() }
    };
    run.accesses(memory).map(access).collect()
}

/// Two memories that differ at each cell of `new` that is no cell of `old`. `None` if there is
/// plainly no such cell.
fn covered(
    terms: &mut Terms,
    contents: TermId,
    old: &[Access],
    new: &[Access],
) -> Option<(TermId, TermId)> {
    let (wrap, cell) = (mask(terms.address_width(contents)?), terms.width(contents));
    let cells = |&Access { place: (base, offset), cells, .. }: &Access| {
        (0..cells).map(move |n| (base, offset.wrapping_add(n.into()) & wrap))
    };
    let known: FxHashSet<BaseOffset> = old.iter().flat_map(cells).collect();
    let mut open = new.to_vec();
    open.retain(|access| cells(access).any(|place| !known.contains(&place)));
    if open.is_empty() {
        return None;
    }
    let mut fill = |memory, accesses: &[Access], word| {
        accesses.iter().fold(memory, |memory, access| {
            let value = terms.constant(word, access.cells * cell);
            terms.store(memory, access.address, value)
        })
    };
    let [zeros, ones] = [0, u64::MAX].map(|word| fill(contents, &open, word));
    Some((fill(zeros, old, 0), fill(ones, old, 0)))
}

/// Two bits that differ if all of `old` is aligned and some of `new` is not. `None` if that is
/// plainly never so.
fn aligned(terms: &mut Terms, old: &[Access], new: &[Access]) -> Option<(TermId, TermId)> {
    // Accesses that agree in base and in the low bits of the offset are aligned together.
    let mut settled = FxHashSet::default();
    let mut all_aligned = |terms: &mut Terms, accesses: &[Access]| {
        let mut all = None;
        for &Access { address, place: (base, offset), cells, .. } in accesses {
            let bits = alignment(cells).ilog2();
            let class = |bits| (base, bits, offset & mask(bits));
            if bits > 0 && !settled.contains(&class(bits)) {
                settled.extend((1..=bits).map(class));
                let (low, zero) = (terms.extract(address, 0, bits), terms.constant(0, bits));
                let is_aligned = terms.compare(CompareOp::Eq, low, zero);
                all = terms.both(all, Some(is_aligned));
            }
        }
        all
    };
    let (old, new) = (all_aligned(terms, old), all_aligned(terms, new)?);
    let misaligned = terms.unary(UnaryOp::Not, new);
    Some((terms.constant(0, 1), terms.both(old, Some(misaligned))?))
}
