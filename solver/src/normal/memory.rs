//! Memory as a list of writes, each at a constant offset from a base address.
//!
//! Accesses with one base overlap exactly as their offsets say. They are merged, sorted,
//! forwarded and dropped on that ground alone. Accesses with different bases may overlap in
//! any way, and keep their order. Offsets are grouped in chunks as wide as an atom, so the
//! widths of the accesses leave no trace.

use std::rc::Rc;

use smallvec::SmallVec;
use synth_term::{BinaryOp, Term, TermId, Width, mask};

use super::Form;
use super::anf::Anf;
use super::atoms::{AtomKind, Atoms};
use super::sum::Sum;

#[derive(Clone)]
pub struct WriteLog {
    start: TermId,
    address_width: Width,
    cell: Width,
    /// Oldest first. No two with one place share a cell, and neighbours with one base are
    /// in order of offset.
    writes: Vec<Rc<Write>>,
}

/// Where a chunk starts.
#[derive(Clone, Copy, PartialEq, Eq)]
struct ChunkAddress {
    base: TermId,
    offset: u64,
}

struct Write {
    place: ChunkAddress,
    /// The bits of the chunk that are written.
    covered: u64,
    value: Anf,
    /// The address and value of each unbroken stretch.
    stores: SmallVec<(TermId, TermId), 1>,
}

/// The share of an access that falls in one chunk.
struct Share {
    place: ChunkAddress,
    covered: u64,
    /// The chunk's bit 0 is this bit of the access.
    shift: i32,
}

impl WriteLog {
    pub fn new(start: TermId, address_width: Width, cell: Width) -> Self {
        WriteLog { start, address_width, cell, writes: Vec::new() }
    }

    /// A power of two, so that chunks tile the addresses.
    fn cells_per_chunk(&self, atoms: &Atoms) -> Width {
        1 << (atoms.width / self.cell).ilog2().min(self.address_width)
    }

    /// The term for the whole memory.
    pub fn term(&self, atoms: &mut Atoms) -> TermId {
        self.after(atoms, self.writes.iter())
    }

    pub fn load(&self, atoms: &mut Atoms, address: &Form, width: Width) -> Anf {
        let mut loaded = Anf::default();
        for Share { place, covered, shift } in self.shares(atoms, address, width) {
            loaded = loaded.xor(&self.read(atoms, place, covered).slide(-shift, mask(width)));
        }
        loaded
    }

    pub fn store(&mut self, atoms: &mut Atoms, address: &Form, value: &Anf, width: Width) {
        for Share { place, covered, shift } in self.shares(atoms, address, width) {
            let value = value.slide(shift, covered);
            let is_loaded = value
                .as_source()
                .is_some_and(|(source, _)| matches!(atoms.terms[source.atom], Term::Load(..)));
            if !is_loaded || self.read(atoms, place, covered) != value {
                self.write(atoms, place, covered, value);
            }
        }
    }

    fn read(&self, atoms: &mut Atoms, place: ChunkAddress, mut wanted: u64) -> Anf {
        let is_foreign = |write: &&Rc<Write>| write.place.base != place.base;
        let mut value = Anf::default();
        for (index, write) in self.writes.iter().enumerate() {
            let found = write.covered & wanted;
            if write.place == place && found != 0 {
                let mut later = self.writes[index..].iter().filter(is_foreign).peekable();
                value = value.xor(&if later.peek().is_some() {
                    self.chunk(atoms, place, [write].into_iter().chain(later)).keep(found)
                } else {
                    write.value.keep(found)
                });
                wanted &= !found;
            }
        }
        if wanted == 0 {
            return value;
        }
        value.xor(&self.chunk(atoms, place, self.writes.iter().filter(is_foreign)).keep(wanted))
    }

    fn write(&mut self, atoms: &mut Atoms, place: ChunkAddress, covered: u64, value: Anf) {
        atoms.steps += self.writes.len() / 8;
        for index in (0..self.writes.len()).rev() {
            let old = &self.writes[index];
            let left = old.covered & !covered;
            if old.place == place && left == 0 {
                self.writes.remove(index);
            } else if old.place == place && left != old.covered {
                self.writes[index] = self.new_write(atoms, place, left, old.value.keep(left));
            }
        }
        let write = self.new_write(atoms, place, covered, value);
        self.writes.push(write);
        for run in self.writes.chunk_by_mut(|a, b| a.place.base == b.place.base) {
            run.sort_by_key(|write| write.place.offset);
        }
        for index in (1..self.writes.len()).rev() {
            let (a, b) = (&self.writes[index - 1], &self.writes[index]);
            if a.place == b.place {
                let value = a.value.xor(&b.value);
                self.writes[index - 1] =
                    self.new_write(atoms, a.place, a.covered | b.covered, value);
                self.writes.remove(index);
            }
        }
    }

    fn new_write(
        &self,
        atoms: &mut Atoms,
        place: ChunkAddress,
        covered: u64,
        value: Anf,
    ) -> Rc<Write> {
        let mut stores = SmallVec::new();
        let mut left = covered;
        while left != 0 {
            let low = left.trailing_zeros();
            let width = (left >> low).trailing_ones();
            let address = self.address(atoms, place, low / self.cell);
            stores.push((address, atoms.term(&value.field(low, width), width)));
            left &= !mask(low + width);
        }
        Rc::new(Write { place, covered, value, stores })
    }

    /// The chunk at `place`, after only `writes`.
    fn chunk<'a>(
        &self,
        atoms: &mut Atoms,
        place: ChunkAddress,
        writes: impl Iterator<Item = &'a Rc<Write>>,
    ) -> Anf {
        let width = self.cells_per_chunk(atoms) * self.cell;
        let (memory, address) = (self.after(atoms, writes), self.address(atoms, place, 0));
        let load = atoms.terms.load(memory, address, width);
        atoms.opaque(load, AtomKind::Opaque, mask(width))
    }

    fn after<'a>(&self, atoms: &mut Atoms, writes: impl Iterator<Item = &'a Rc<Write>>) -> TermId {
        atoms.steps += self.writes.len() / 4;
        let stores = writes.flat_map(|write| &write.stores);
        stores
            .fold(self.start, |memory, &(address, value)| atoms.terms.store(memory, address, value))
    }

    fn address(&self, atoms: &mut Atoms, place: ChunkAddress, cells: Width) -> TermId {
        let offset = atoms.terms.constant(place.offset + u64::from(cells), self.address_width);
        atoms.terms.binary(BinaryOp::Add, place.base, offset)
    }

    fn shares(&self, atoms: &mut Atoms, address: &Form, width: Width) -> SmallVec<Share, 2> {
        let address = atoms.sum(address, self.address_width);
        let address = atoms.narrow_factors(&address, self.address_width);
        let offset = address.constant_part();
        let base = atoms.anf_of_sum(&address.subtract(&Sum::constant(offset)), self.address_width);
        let base = atoms.term(&base, self.address_width);
        let cells = u64::from(self.cells_per_chunk(atoms));
        let chunk_width = cells as Width * self.cell;
        let mut shares = SmallVec::new();
        let mut place = ChunkAddress { base, offset: offset & !(cells - 1) };
        let mut shift = -(((offset - place.offset) as Width * self.cell) as i32);
        while shift < width as i32 {
            let covered = Anf::constant(mask(width)).slide(shift, mask(chunk_width)).support();
            shares.push(Share { place, covered, shift });
            place.offset = place.offset.wrapping_add(cells) & mask(self.address_width);
            shift += chunk_width as i32;
        }
        shares
    }
}
