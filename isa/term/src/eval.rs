//! The plain evaluator. Every faster path is tested against it, and every counterexample
//! is replayed on it.

use std::collections::BTreeMap;

use crate::{MemoryId, Term, TermId, Terms, VarId, Width, mask, to_signed};

/// Values for the unknowns of some terms. The evaluator masks them to their widths.
pub trait Inputs {
    /// The value of a variable.
    fn var(&self, var: VarId) -> u64;
    /// What a cell holds at the start.
    fn cell(&self, memory: MemoryId, address: u64) -> u64;
}

/// Inputs written out. Whatever is not listed is 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Valuation {
    /// By [`VarId`].
    pub vars: Vec<u64>,
    /// By memory and address.
    pub cells: BTreeMap<(MemoryId, u64), u64>,
}

impl Inputs for Valuation {
    fn var(&self, var: VarId) -> u64 {
        self.vars.get(var.index()).copied().unwrap_or(0)
    }

    fn cell(&self, memory: MemoryId, address: u64) -> u64 {
        self.cells.get(&(memory, address)).copied().unwrap_or(0)
    }
}

/// The value of every term of an arena under some inputs.
pub struct Values<'a, I> {
    terms: &'a Terms,
    inputs: &'a I,
    words: Vec<u64>,
}

impl Terms {
    /// Evaluates every term.
    pub fn evaluate<'a, I: Inputs>(&'a self, inputs: &'a I) -> Values<'a, I> {
        let words = Vec::with_capacity(self.ids().len());
        let mut values = Values { terms: self, inputs, words };
        for id in self.ids() {
            let word = values.compute(id);
            values.words.push(word);
        }
        values
    }
}

impl<I: Inputs> Values<'_, I> {
    /// The value of a word.
    pub fn word(&self, id: TermId) -> u64 {
        self.words[id.index()]
    }

    /// What `memory` holds at `address`.
    pub fn cell(&self, mut memory: TermId, address: u64) -> u64 {
        let cell = self.terms.width(memory);
        while let Term::Store(earlier, start, value) = self.terms[memory] {
            let offset = address.wrapping_sub(self.word(start)) & mask(self.terms.width(start));
            if offset < 64 && offset as u32 * cell < self.terms.width(value) {
                return (self.word(value) >> (offset as u32 * cell)) & mask(cell);
            }
            memory = earlier;
        }
        let Term::Memory(id, _) = self.terms[memory] else { unreachable!("not a memory") };
        self.inputs.cell(id, address) & mask(cell)
    }

    /// The `width` bits that `memory` holds from `address` on.
    pub fn load(&self, mut memory: TermId, address: u64, width: Width) -> u64 {
        let cell = self.terms.width(memory);
        let wrap = mask(self.terms.address_width(memory).expect("a memory"));
        let reaches = |from: u64, to: u64, bits: Width| {
            (to.wrapping_sub(from) & wrap).saturating_mul(cell.into()) < bits.into()
        };
        // Stores that miss every cell are passed once, not once for each.
        while let Term::Store(earlier, start, value) = self.terms[memory]
            && !reaches(address, self.word(start), width)
            && !reaches(self.word(start), address, self.terms.width(value))
        {
            memory = earlier;
        }
        let part =
            |n: Width| self.cell(memory, address.wrapping_add(n.into()) & wrap) << (n * cell);
        (0..width / cell).fold(0, |whole, n| whole | part(n))
    }

    /// The addresses that a `Load` or `Store` covers, in order; none for any other term.
    pub fn addresses(&self, access: TermId) -> impl Iterator<Item = u64> + use<I> {
        let terms = self.terms;
        let (address, cells) = if let Term::Load(memory, address) = terms[access] {
            (address, terms.width(access) / terms.width(memory))
        } else if let Term::Store(memory, address, value) = terms[access] {
            (address, terms.width(value) / terms.width(memory))
        } else {
            (access, 0)
        };
        let (start, wrap) = (self.word(address), mask(terms.width(address)));
        (0..u64::from(cells)).map(move |offset| start.wrapping_add(offset) & wrap)
    }

    /// The addresses at which two states of one memory differ, in order.
    pub fn differing_cells(&self, a: TermId, b: TermId) -> Vec<u64> {
        let mut written = BTreeMap::<u64, [Option<u64>; 2]>::new();
        let mut start = a;
        for (side, mut memory) in [a, b].into_iter().enumerate() {
            let cell = self.terms.width(memory);
            while let Term::Store(earlier, _, value) = self.terms[memory] {
                for (address, position) in self.addresses(memory).zip(0..) {
                    let part = (self.word(value) >> (position * cell)) & mask(cell);
                    written.entry(address).or_default()[side].get_or_insert(part);
                }
                memory = earlier;
            }
            start = memory;
        }
        written.retain(|&address, sides| {
            let [a, b] = sides.map(|last| last.unwrap_or_else(|| self.cell(start, address)));
            a != b
        });
        written.into_keys().collect()
    }

    /// Whether two words, or two states of one memory, are equal.
    pub fn equal(&self, a: TermId, b: TermId) -> bool {
        if a != b && self.terms[a].is_memory() {
            self.differing_cells(a, b).is_empty()
        } else {
            self.word(a) == self.word(b)
        }
    }

    fn compute(&self, id: TermId) -> u64 {
        let (terms, width) = (self.terms, self.terms.width(id));
        let word = |id| self.word(id);
        match terms[id] {
            Term::Const(value) => value,
            Term::Var(var) => self.inputs.var(var) & mask(width),
            Term::Unary(op, a) => op.apply(word(a), width),
            Term::Binary(op, a, b) => op.apply(word(a), word(b), width),
            Term::Compare(op, a, b) => u64::from(op.apply(word(a), word(b), terms.width(a))),
            Term::Ite(bit, a, b) => word(if word(bit) == 1 { a } else { b }),
            Term::Extract(a, low) => (word(a) >> low) & mask(width),
            Term::ZeroExtend(a) => word(a),
            Term::SignExtend(a) => to_signed(word(a), terms.width(a)) as u64 & mask(width),
            Term::Concat(high, low) => word(high) << terms.width(low) | word(low),
            Term::Load(memory, address) => self.load(memory, word(address), width),
            Term::Memory(..) | Term::Store(..) => 0,
        }
    }
}
