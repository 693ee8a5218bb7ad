//! Builds a block from terms. Slots are followed symbolically, so a value that the block writes
//! and reads back never leaves the frame, and only the last write to each slot remains.

mod fold;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use synth_isa::term::{BinaryOp, CompareOp, KnownBits, Term, TermId, Terms, UnaryOp, Width};

use super::block::{Block, Exit, MicroOp, Op, Routine, Trap, Value};
use super::slots::Slot;

/// The copy of each term of another arena. Memories have none.
pub struct Copies(SmallVec<Option<TermId>, 24>);

/// A block in the making. Its terms are words: what touches memory is a variable and a micro-op.
#[derive(Debug, Default)]
pub struct Builder {
    terms: Terms,
    /// The known bits of each term that has been made.
    known: Vec<KnownBits>,
    uops: Vec<MicroOp<TermId>>,
    /// The current instruction's stores, held back so that a peek sees memory before them.
    stores: Vec<MicroOp<TermId>>,
    reads: Vec<(TermId, Slot)>,
    held: FxHashMap<Slot, TermId>,
    written: Vec<Slot>,
    required: Vec<TermId>,
    routines: Vec<Routine>,
    /// Where the current instruction starts, from the start of the block.
    offset: u16,
}

impl Builder {
    /// The terms so far.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// What `slot` holds at this point of the block.
    pub fn get(&mut self, slot: Slot, width: Width) -> TermId {
        if let Some(&held) = self.held.get(&slot) {
            return held;
        }
        let start = self.unknown(width);
        self.reads.push((start, slot));
        self.held.insert(slot, start);
        start
    }

    /// Makes `slot` hold `word` from here on.
    pub fn set(&mut self, slot: Slot, word: TermId) {
        if self.held.insert(slot, word) != Some(word) {
            self.written.push(slot);
        }
    }

    /// A new variable. A block that uses one of the caller's can be reasoned about, but not run.
    pub fn unknown(&mut self, width: Width) -> TermId {
        self.known.push(KnownBits::unknown(width));
        self.terms.var(width)
    }

    /// The low `width` bits of `value`.
    pub fn constant(&mut self, value: u64, width: Width) -> TermId {
        self.make(Term::Const(value & synth_isa::term::mask(width)), width)
    }

    /// Every bit of `a` inverted.
    pub fn not(&mut self, a: TermId) -> TermId {
        self.make(Term::Unary(UnaryOp::Not, a), self.terms.width(a))
    }

    /// `a op b`.
    pub fn binary(&mut self, op: BinaryOp, a: TermId, b: TermId) -> TermId {
        assert_eq!(self.terms.width(a), self.terms.width(b));
        self.make(Term::Binary(op, a, b), self.terms.width(a))
    }

    /// `a op constant`.
    pub fn with_constant(&mut self, op: BinaryOp, a: TermId, constant: u64) -> TermId {
        let b = self.constant(constant, self.terms.width(a));
        self.binary(op, a, b)
    }

    /// The bit `a op b`.
    pub fn compare(&mut self, op: CompareOp, a: TermId, b: TermId) -> TermId {
        assert_eq!(self.terms.width(a), self.terms.width(b));
        self.make(Term::Compare(op, a, b), 1)
    }

    /// The bit `a == constant`.
    pub fn equals(&mut self, a: TermId, constant: u64) -> TermId {
        let b = self.constant(constant, self.terms.width(a));
        self.compare(CompareOp::Eq, a, b)
    }

    /// `bit ? a : b`.
    pub fn ite(&mut self, bit: TermId, a: TermId, b: TermId) -> TermId {
        self.make(Term::Ite(bit, a, b), self.terms.width(a))
    }

    /// `width` bits of `a`, from bit `low` upwards.
    pub fn extract(&mut self, a: TermId, low: Width, width: Width) -> TermId {
        self.make(Term::Extract(a, low), width)
    }

    /// `a` cut to `width` bits, or extended with zeros.
    pub fn unsigned(&mut self, a: TermId, width: Width) -> TermId {
        let widens = width > self.terms.width(a);
        self.make(if widens { Term::ZeroExtend(a) } else { Term::Extract(a, 0) }, width)
    }

    /// `a` cut to `width` bits, or extended with its sign.
    pub fn signed(&mut self, a: TermId, width: Width) -> TermId {
        let widens = width > self.terms.width(a);
        self.make(if widens { Term::SignExtend(a) } else { Term::Extract(a, 0) }, width)
    }

    /// Copies terms that only look on: their loads never fault, and see memory as it was before
    /// the current instruction. `variable` gives what each variable becomes.
    pub fn observe(
        &mut self,
        terms: &Terms,
        variable: impl FnMut(&mut Self, TermId) -> TermId,
    ) -> Copies {
        self.import(terms, Op::Peek, variable)
    }

    /// Copies terms and makes their loads and stores.
    pub fn perform(
        &mut self,
        terms: &Terms,
        variable: impl FnMut(&mut Self, TermId) -> TermId,
    ) -> Copies {
        self.import(terms, Op::Load, variable)
    }

    /// Forgets everything, and keeps the room.
    pub fn clear(&mut self) {
        let Builder {
            terms,
            known,
            uops,
            stores,
            reads,
            held,
            written,
            required,
            routines,
            offset,
        } = self;
        terms.clear();
        known.clear();
        uops.clear();
        stores.clear();
        reads.clear();
        held.clear();
        written.clear();
        required.clear();
        routines.clear();
        *offset = 0;
    }

    /// Starts the instruction that lies `offset` bytes into the block.
    pub(super) fn begin(&mut self, offset: u16) {
        self.uops.append(&mut self.stores);
        self.offset = offset;
    }

    pub(super) fn load(&mut self, address: TermId, width: Width) -> TermId {
        self.read(Op::Load, address, width)
    }

    pub(super) fn store(&mut self, address: TermId, word: TermId) {
        let width = self.terms.width(word);
        if width.is_power_of_two() {
            return self.stores.push(self.uop(Op::Store, width, word, &[address, word]));
        }
        for byte in 0..width / 8 {
            let at = self.with_constant(BinaryOp::Add, address, byte.into());
            let part = self.extract(word, 8 * byte, 8);
            self.store(at, part);
        }
    }

    /// Faults at `address` unless `bit` is 1.
    pub(super) fn require(&mut self, bit: TermId, trap: Trap, address: TermId) {
        if self.terms.as_const(bit) != Some(1) && !self.required.contains(&bit) {
            self.required.push(bit);
            self.uops.push(self.uop(Op::Require(trap), 1, bit, &[bit, address]));
        }
    }

    /// What `routine` gives, which must fit in `width` bits.
    pub(super) fn call(
        &mut self,
        routine: Routine,
        rounding: u8,
        operands: &[TermId],
        width: Width,
    ) -> TermId {
        let result = self.unknown(width);
        let position = u8::try_from(self.routines.len()).expect("at most one for each instruction");
        self.routines.push(routine);
        self.uops.push(self.uop(Op::Call { routine: position, rounding }, width, result, operands));
        result
    }

    /// The block, without the micro-ops that nothing needs. `None` if no frame can hold it.
    pub(super) fn finish(&mut self, start: u64, exit: Exit<TermId>) -> Option<Block> {
        self.uops.append(&mut self.stores);
        self.written.sort_unstable();
        self.written.dedup();
        let Builder { terms, uops, reads, held, written, .. } = &*self;
        // A value is held masked, so extending it with zeros takes no micro-op.
        let position = |term: TermId| match terms[term] {
            Term::ZeroExtend(narrow) => narrow.index(),
            _ => term.index(),
        };
        let mut needed = vec![false; terms.ids().len()];
        written.iter().for_each(|slot| needed[position(held[slot])] = true);
        exit.map(|term| needed[position(term)] = true);
        for uop in uops.iter().rev() {
            if uop.op.has_effect() || needed[uop.result.index()] {
                let used = uop.operands.into_iter().chain([uop.result]);
                used.for_each(|term| needed[position(term)] = true);
            }
        }

        let mut values: Vec<Value> = vec![0; needed.len()];
        let kept = || terms.ids().filter(|term| needed[term.index()]);
        let of_kind =
            |is_constant| kept().filter(move |&term| terms.as_const(term).is_some() == is_constant);
        let count = Value::try_from(kept().count()).ok()?;
        of_kind(true)
            .chain(of_kind(false))
            .zip(0..count)
            .for_each(|(term, value)| values[term.index()] = value);
        let value = |term| values[position(term)];
        let reads = reads.iter().filter(|(term, _)| needed[term.index()]);
        let uops = uops.iter().filter(|uop| needed[position(uop.result)]);
        let uops = uops.map(|&MicroOp { op, width, offset, result, operands }| MicroOp {
            op,
            width,
            offset,
            result: value(result),
            operands: operands.map(value),
        });
        Some(Block {
            start,
            constants: exactly(kept().filter_map(|term| terms.as_const(term))),
            values: count,
            reads: exactly(reads.map(|&(term, slot)| (value(term), slot))),
            uops: exactly(uops),
            writes: written.iter().map(|slot| (*slot, value(held[slot]))).collect(),
            routines: self.routines[..].into(),
            exit: exit.map(value),
        })
    }

    fn import(
        &mut self,
        terms: &Terms,
        load: Op,
        mut variable: impl FnMut(&mut Self, TermId) -> TermId,
    ) -> Copies {
        let mut copies = Copies(SmallVec::new());
        for id in terms.ids() {
            let copy = match terms[id] {
                Term::Memory(..) => None,
                Term::Store(_, address, word) => {
                    self.store(copies.of(address), copies.of(word));
                    None
                }
                Term::Var(_) => Some(variable(self, id)),
                Term::Load(_, address) => {
                    Some(self.read(load, copies.of(address), terms.width(id)))
                }
                word => Some(self.make(word.map(|operand| copies.of(operand)), terms.width(id))),
            };
            copies.0.push(copy);
        }
        copies
    }

    fn read(&mut self, load: Op, address: TermId, width: Width) -> TermId {
        if !width.is_power_of_two() {
            let low = self.read(load, address, 8);
            let next = self.with_constant(BinaryOp::Add, address, 1);
            let high = self.read(load, next, width - 8);
            return self.make(Term::Concat(high, low), width);
        }
        if load.has_effect() {
            self.uops.append(&mut self.stores);
        }
        let word = self.unknown(width);
        self.uops.push(self.uop(load, width, word, &[address]));
        word
    }

    /// A micro-op that gives nothing names one of its operands as its `result`.
    fn uop(&self, op: Op, width: Width, result: TermId, operands: &[TermId]) -> MicroOp<TermId> {
        let operands = std::array::from_fn(|at| *operands.get(at).unwrap_or(&operands[0]));
        MicroOp { op, width: width as u8, offset: self.offset, result, operands }
    }
}

/// Allocated once, so that the parts of a block lie close together.
fn exactly<T: Copy>(items: impl Iterator<Item = T>) -> Box<[T]> {
    items.collect::<SmallVec<T, 32>>()[..].into()
}

impl Copies {
    /// What a word of the other arena became.
    pub fn of(&self, word: TermId) -> TermId {
        self.0[word.index()].expect("a word")
    }
}
