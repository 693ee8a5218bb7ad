//! Values on the samples, one sample in each lane, and running operations on them.
//!
//! A register or an immediate is one row of lanes. The stack is a row for each slot, from the
//! deepest that the fragment pops. A memory is a row for each cell that the fragment touches, so
//! an access to any other address fails at once.

use std::ops::{Index, Range};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use synth_isa::Port;
use synth_isa::term::simd::{LANES, Lane, Lanes};
use synth_isa::term::{MemoryId, Term, TermId, Terms, mask};
use synth_program::{Class, Slot, Value};

use super::operation::{Operation, is_access};

/// A position in [`Values`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ValueId(u32);

/// The row of each cell that may be touched, by memory, lane and address.
pub type Footprint = FxHashMap<(MemoryId, usize, u64), usize>;

/// A set of the instructions and given values that something reads, a bit for each.
pub type Sources = u64;

/// One value.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Where it is kept; `None` for an immediate.
    pub class: Option<Class>,
    /// What a graph calls it.
    pub name: Value,
    /// The bit of what made it, or none.
    pub source: Sources,
    rows: Range<usize>,
}

/// A stack of values.
#[derive(Clone, Debug)]
pub struct Values<'a, L> {
    footprint: &'a Footprint,
    entries: Vec<Entry>,
    rows: Vec<Lanes<L>>,
    pub scratch: Vec<Lanes<L>>,
}

impl ValueId {
    /// The `n`th value after this one. The results of an operation are consecutive.
    pub fn plus(self, n: usize) -> Self {
        ValueId(self.0 + n as u32)
    }
}

impl<L> Index<ValueId> for Values<'_, L> {
    type Output = Entry;

    #[inline]
    fn index(&self, id: ValueId) -> &Entry {
        &self.entries[id.0 as usize]
    }
}

impl<'a, L: Lane> Values<'a, L> {
    pub fn new(footprint: &'a Footprint, scratch: Vec<Lanes<L>>) -> Self {
        Values { footprint, entries: Vec::new(), rows: Vec::new(), scratch }
    }

    /// No values, on the same samples.
    pub fn empty(&self) -> Self {
        Values::new(self.footprint, self.scratch.clone())
    }

    /// The id that the next value will get.
    pub fn next(&self) -> ValueId {
        ValueId(self.entries.len() as u32)
    }

    pub fn push(&mut self, class: Option<Class>, rows: &[Lanes<L>]) -> ValueId {
        self.rows.extend_from_slice(rows);
        self.close(class, rows.len())
    }

    /// Makes a value of the last `rows` rows.
    fn close(&mut self, class: Option<Class>, rows: usize) -> ValueId {
        let (id, rows) = (self.next(), self.rows.len() - rows..self.rows.len());
        self.entries.push(Entry { class, name: Value::Input(0), source: 0, rows });
        id
    }

    /// Forgets `first` and every later value.
    pub fn truncate(&mut self, first: ValueId) {
        self.entries.truncate(first.0 as usize);
        self.rows.truncate(self.entries.last().map_or(0, |last| last.rows.end));
    }

    pub fn label(&mut self, id: ValueId, name: Value, source: Sources) {
        let entry = &mut self.entries[id.0 as usize];
        (entry.name, entry.source) = (name, source);
    }

    #[inline]
    pub fn rows(&self, id: ValueId) -> &[Lanes<L>] {
        &self.rows[self[id].rows.clone()]
    }

    /// The lanes of a register or an immediate.
    #[inline]
    pub fn word(&self, id: ValueId) -> &Lanes<L> {
        &self.rows[self[id].rows.start]
    }

    pub fn word_mut(&mut self, id: ValueId) -> &mut Lanes<L> {
        &mut self.rows[self.entries[id.0 as usize].rows.start]
    }

    /// The word that a register or an immediate is on every sample, if it is one.
    pub fn constant(&self, id: ValueId) -> Option<u64> {
        if matches!(self[id].class, Some(Class::Memory(_) | Class::Stack)) {
            return None;
        }
        let lanes = self.word(id);
        lanes.iter().all(|&lane| lane == lanes[0]).then(|| lanes[0].get())
    }

    /// Whether two values agree in the bits `care` on every sample.
    #[inline]
    pub fn agree(&self, a: ValueId, b: ValueId, care: u64) -> bool {
        let (rows, others) = (self.rows(a), self.rows(b));
        let same = |(a, b): (&Lanes<L>, &Lanes<L>)| {
            a.iter().zip(b.iter()).all(|(a, b)| (a.get() ^ b.get()) & care == 0)
        };
        self[a].class == self[b].class
            && rows.len() == others.len()
            && rows.iter().zip(others).all(same)
    }

    /// Pushes the results of `operation`, and gives the first. `None` if on some sample it
    /// leaves the footprint, or pops deeper than the fragment does.
    pub fn apply(&mut self, operation: &Operation<'_>, args: &[ValueId]) -> Option<ValueId> {
        let first = self.next();
        if operation.plain.is_some() {
            let Values { entries, rows, scratch, .. } = self;
            let row = |position: usize| entries[args[position].0 as usize].rows.start;
            let result = operation.run(scratch, |position, lanes| *lanes = rows[row(position)]);
            rows.push(*result);
            return Some(self.close(operation.plain, 1));
        }
        let applied = self.apply_to_state(operation, args);
        if applied.is_none() {
            self.truncate(first);
        }
        applied.map(|()| first)
    }

    fn apply_to_state(&mut self, operation: &Operation<'_>, args: &[ValueId]) -> Option<()> {
        let effect = operation.effect;
        let (mut memories, mut stack) = (Memories::new(), 0..0);
        for ((&arg, &leaf), &(_, slot)) in
            args.iter().zip(&operation.leaves).zip(&operation.signature.args)
        {
            let rows = self[arg].rows.clone();
            match (slot, leaf) {
                (Slot::Value(Class::Stack), _) => stack = rows,
                (Slot::Value(Class::Memory(_)), Some(leaf)) => memories.push((leaf, rows)),
                (_, Some(leaf)) => self.scratch[leaf.index()] = self.rows[rows.start],
                (_, None) => {}
            }
        }
        for &(_, leaf) in effect.reads.iter().filter(|read| matches!(read.0, Port::Stack(_))) {
            self.scratch[leaf.index()] = self.rows[stack.next_back()?];
        }
        operation.run_stretch(0, &mut self.scratch);
        let accesses = effect.terms.ids().filter(|&id| is_access(&effect.terms, id));
        for (access, stretch) in accesses.zip(1..) {
            self.access(&effect.terms, access, &mut memories)?;
            operation.run_stretch(stretch, &mut self.scratch);
        }
        for &(port, class) in &operation.signature.results {
            let start = self.rows.len();
            if class == Class::Stack {
                self.rows.extend_from_within(stack.clone());
            }
            for &(written, value) in &effect.writes {
                match (written, port) {
                    (Port::Memory(_), _) if written == port => {
                        self.rows.extend_from_within(rows_of(&memories, value));
                    }
                    (Port::Stack(_), Port::Stack(_)) => self.rows.push(self.scratch[value.index()]),
                    _ if written == port => self.rows.push(self.scratch[value.index()]),
                    _ => {}
                }
            }
            self.close(Some(class), self.rows.len() - start);
        }
        Some(())
    }

    /// Carries out a `Load` or a `Store`.
    fn access(&mut self, terms: &Terms, access: TermId, memories: &mut Memories) -> Option<()> {
        let operands = terms[access].operands();
        let (id, cell, address) = (terms.memory_of(access), terms.width(operands[0]), operands[1]);
        let (mut rows, stored) = (rows_of(memories, operands[0]), operands.get(2));
        let cells = terms.width(*stored.unwrap_or(&access)) / cell;
        for lane in 0..LANES {
            let (start, mut loaded) = (self.scratch[address.index()][lane].get(), 0);
            for position in 0..cells {
                let place = start.wrapping_add(position.into()) & mask(terms.width(address));
                let row = *self.footprint.get(&(id, lane, place))?;
                let Some(value) = stored else {
                    loaded |= self.rows[rows.start + row][lane].get() << (position * cell);
                    continue;
                };
                // Copied only now, since nearly every candidate misses the footprint at once.
                if (lane, position) == (0, 0) {
                    self.rows.extend_from_within(rows.clone());
                    rows = self.rows.len() - rows.len()..self.rows.len();
                }
                let part = self.scratch[value.index()][lane].get() >> (position * cell);
                self.rows[rows.start + row][lane] = L::new(part & mask(cell));
            }
            self.scratch[access.index()][lane] = L::new(loaded);
        }
        memories.extend(matches!(terms[access], Term::Store(..)).then_some((access, rows)));
        Some(())
    }
}

/// The rows of each term of an effect that stands for a memory.
type Memories = SmallVec<(TermId, Range<usize>), 2>;

fn rows_of(memories: &Memories, memory: TermId) -> Range<usize> {
    memories.iter().find(|known| known.0 == memory).expect("a memory before its use").1.clone()
}
