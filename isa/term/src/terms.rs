//! Hash-consed bit-vector terms: the one form in which an instruction's meaning is held.
//!
//! Operands precede their users, so index order is evaluation order. Constants are stored
//! masked to their width. Building a term never simplifies it.

use std::hash::BuildHasher;
use std::ops::Index;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::op::{BinaryOp, CompareOp, UnaryOp, Width, mask};

/// The widest term, in bits.
pub const MAX_WIDTH: Width = 64;

/// A term in a [`Terms`] arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TermId(u32);

/// An unknown word. Variables are numbered from 0 in order of creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VarId(pub u32);

/// One of a machine's memories.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemoryId(pub u8);

impl TermId {
    /// The position in the arena, for side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl VarId {
    /// The position among the variables, for side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An operator and its operands. `Memory` and `Store` stand for a whole memory, and their
/// width is that of one cell. All others are words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// A known word.
    Const(u64),
    /// An unknown word.
    Var(VarId),
    /// As wide as its operand.
    Unary(UnaryOp, TermId),
    /// As wide as each of its operands.
    Binary(BinaryOp, TermId, TermId),
    /// One bit.
    Compare(CompareOp, TermId, TermId),
    /// `Ite(bit, if_one, if_zero)`, on words only.
    Ite(TermId, TermId, TermId),
    /// `Extract(word, low)`: the bits from `low` upwards.
    Extract(TermId, Width),
    /// Strictly wider than its operand.
    ZeroExtend(TermId),
    /// Strictly wider than its operand.
    SignExtend(TermId),
    /// `Concat(high, low)`.
    Concat(TermId, TermId),
    /// `Memory(id, address_width)`: the unknown contents at the start.
    Memory(MemoryId, Width),
    /// `Load(memory, address)`: a whole number of cells, the first least significant.
    /// Addresses wrap.
    Load(TermId, TermId),
    /// `Store(memory, address, value)`: the memory afterwards. Cells are laid out as for
    /// `Load`, and one access never covers an address twice.
    Store(TermId, TermId, TermId),
}

impl Term {
    /// The operands, in order.
    #[inline]
    pub fn operands(self) -> SmallVec<TermId, 3> {
        use Term::*;
        match self {
            Const(_) | Var(_) | Memory(..) => SmallVec::new(),
            Unary(_, a) | Extract(a, _) | ZeroExtend(a) | SignExtend(a) => SmallVec::from([a]),
            Binary(_, a, b) | Compare(_, a, b) | Concat(a, b) | Load(a, b) => {
                SmallVec::from([a, b])
            }
            Ite(a, b, c) | Store(a, b, c) => SmallVec::from([a, b, c]),
        }
    }

    /// The same operator on other operands.
    #[inline]
    pub fn map(self, mut f: impl FnMut(TermId) -> TermId) -> Term {
        use Term::*;
        match self {
            Const(_) | Var(_) | Memory(..) => self,
            Unary(op, a) => Unary(op, f(a)),
            Binary(op, a, b) => Binary(op, f(a), f(b)),
            Compare(op, a, b) => Compare(op, f(a), f(b)),
            Ite(c, a, b) => Ite(f(c), f(a), f(b)),
            Extract(a, low) => Extract(f(a), low),
            ZeroExtend(a) => ZeroExtend(f(a)),
            SignExtend(a) => SignExtend(f(a)),
            Concat(high, low) => Concat(f(high), f(low)),
            Load(memory, address) => Load(f(memory), f(address)),
            Store(memory, address, value) => Store(f(memory), f(address), f(value)),
        }
    }

    /// Whether this stands for a memory, not a word.
    #[inline]
    pub fn is_memory(self) -> bool {
        matches!(self, Term::Memory(..) | Term::Store(..))
    }
}

/// An arena in which equal terms have equal ids. The builders panic on mismatched widths:
/// users' text is checked before it gets here.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    nodes: Vec<(Term, Width)>,
    interned: HashTable<TermId>,
    vars: Vec<TermId>,
}

impl PartialEq for Terms {
    fn eq(&self, other: &Self) -> bool {
        self.nodes == other.nodes
    }
}

impl Index<TermId> for Terms {
    type Output = Term;

    #[inline]
    fn index(&self, id: TermId) -> &Term {
        &self.nodes[id.index()].0
    }
}

impl Terms {
    /// Both of two bits, where `None` stands for 1.
    pub fn both(&mut self, a: Option<TermId>, b: Option<TermId>) -> Option<TermId> {
        match (a, b) {
            (Some(a), Some(b)) if a != b => Some(self.binary(BinaryOp::And, a, b)),
            _ => a.or(b),
        }
    }

    /// An arena with room for `capacity` terms.
    pub fn with_capacity(capacity: usize) -> Self {
        Terms {
            nodes: Vec::with_capacity(capacity),
            interned: HashTable::with_capacity(capacity),
            vars: Vec::new(),
        }
    }

    /// Forgets every term, and keeps the room.
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.interned.clear();
        self.vars.clear();
    }

    /// Every term, operands first.
    #[inline]
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = TermId> + ExactSizeIterator + use<> {
        (0..self.nodes.len() as u32).map(TermId)
    }

    /// The term of each variable, by [`VarId`].
    #[inline]
    pub fn vars(&self) -> &[TermId] {
        &self.vars
    }

    /// The bits in a word, or in one cell of a memory.
    #[inline]
    pub fn width(&self, id: TermId) -> Width {
        self.nodes[id.index()].1
    }

    /// The value of a `Const`.
    #[inline]
    pub fn as_const(&self, id: TermId) -> Option<u64> {
        if let Term::Const(value) = self[id] { Some(value) } else { None }
    }

    /// For each term, whether one of `roots` depends on it.
    pub fn reachable(&self, roots: impl IntoIterator<Item = TermId>) -> Vec<bool> {
        let mut reached = vec![false; self.nodes.len()];
        for root in roots {
            reached[root.index()] = true;
        }
        for id in self.ids().rev() {
            if reached[id.index()] {
                for operand in self[id].operands() {
                    reached[operand.index()] = true;
                }
            }
        }
        reached
    }

    /// The bits that `bits` are the conjunction of, each once, from left to right.
    pub fn conjuncts(&self, bits: &[TermId]) -> Vec<TermId> {
        let mut pending: Vec<TermId> = bits.iter().rev().copied().collect();
        let (mut seen, mut parts) = (rustc_hash::FxHashSet::default(), Vec::new());
        while let Some(bit) = pending.pop() {
            match self[bit] {
                _ if !seen.insert(bit) => {}
                Term::Binary(BinaryOp::And, a, b) => pending.extend([b, a]),
                _ => parts.push(bit),
            }
        }
        parts
    }

    /// Adds a term whose widths are known to be right, such as a copy from another arena.
    pub fn intern(&mut self, term: Term, width: Width) -> TermId {
        assert!((1..=MAX_WIDTH).contains(&width));
        let Terms { nodes, interned, .. } = self;
        let node = (term, width);
        let entry = interned.entry(
            FxBuildHasher.hash_one(node),
            |id| nodes[id.index()] == node,
            |id| FxBuildHasher.hash_one(nodes[id.index()]),
        );
        let add = || {
            nodes.push(node);
            TermId(nodes.len() as u32 - 1)
        };
        *entry.or_insert_with(add).get()
    }

    /// Copies all of `other`, with `leaf` giving what each of its variables and start
    /// memories becomes. Returns the new id of each of its terms.
    pub fn import(
        &mut self,
        other: &Terms,
        mut leaf: impl FnMut(&mut Terms, TermId) -> TermId,
    ) -> SmallVec<TermId, 24> {
        let mut copies = SmallVec::<TermId, 24>::with_capacity(other.nodes.len());
        for (id, &(term, width)) in other.ids().zip(&other.nodes) {
            let copy = if matches!(term, Term::Var(_) | Term::Memory(..)) {
                leaf(self, id)
            } else {
                self.intern(term.map(|operand| copies[operand.index()]), width)
            };
            assert_eq!(self.width(copy), width);
            copies.push(copy);
        }
        copies
    }

    /// The low `width` bits of `value`.
    pub fn constant(&mut self, value: u64, width: Width) -> TermId {
        self.intern(Term::Const(value & mask(width)), width)
    }

    /// A new variable, distinct from all others.
    pub fn var(&mut self, width: Width) -> TermId {
        let id = self.intern(Term::Var(VarId(self.vars.len() as u32)), width);
        self.vars.push(id);
        id
    }

    /// `op a`.
    pub fn unary(&mut self, op: UnaryOp, a: TermId) -> TermId {
        self.intern(Term::Unary(op, a), self.width(a))
    }

    /// `a op b`.
    pub fn binary(&mut self, op: BinaryOp, a: TermId, b: TermId) -> TermId {
        self.intern(Term::Binary(op, a, b), self.common_width(a, b))
    }

    /// The bit `a op b`.
    pub fn compare(&mut self, op: CompareOp, a: TermId, b: TermId) -> TermId {
        self.common_width(a, b);
        self.intern(Term::Compare(op, a, b), 1)
    }

    /// `bit ? a : b`.
    pub fn ite(&mut self, bit: TermId, a: TermId, b: TermId) -> TermId {
        assert_eq!(self.width(bit), 1);
        self.intern(Term::Ite(bit, a, b), self.common_width(a, b))
    }

    /// `width` bits of `a`, from bit `low` upwards.
    pub fn extract(&mut self, a: TermId, low: Width, width: Width) -> TermId {
        assert!(low + width <= self.width(a));
        if width == self.width(a) { a } else { self.intern(Term::Extract(a, low), width) }
    }

    /// `a` with zeros above it.
    pub fn zero_extend(&mut self, a: TermId, width: Width) -> TermId {
        assert!(width >= self.width(a));
        if width == self.width(a) { a } else { self.intern(Term::ZeroExtend(a), width) }
    }

    /// `a` with copies of its top bit above it.
    pub fn sign_extend(&mut self, a: TermId, width: Width) -> TermId {
        assert!(width >= self.width(a));
        if width == self.width(a) { a } else { self.intern(Term::SignExtend(a), width) }
    }

    /// `high` above `low`.
    pub fn concat(&mut self, high: TermId, low: TermId) -> TermId {
        self.intern(Term::Concat(high, low), self.width(high) + self.width(low))
    }

    /// A memory's contents at the start.
    pub fn memory(&mut self, id: MemoryId, address_width: Width, cell: Width) -> TermId {
        self.intern(Term::Memory(id, address_width), cell)
    }

    /// The `width` bits that start at `address`.
    pub fn load(&mut self, memory: TermId, address: TermId, width: Width) -> TermId {
        self.check_access(memory, address, width);
        self.intern(Term::Load(memory, address), width)
    }

    /// `memory` after writing `value` at `address`.
    pub fn store(&mut self, memory: TermId, address: TermId, value: TermId) -> TermId {
        self.check_access(memory, address, self.width(value));
        self.intern(Term::Store(memory, address, value), self.width(memory))
    }

    /// The `(address, value)` of each store that made `memory`, latest first.
    pub fn stores(&self, mut memory: TermId) -> impl Iterator<Item = (TermId, TermId)> {
        std::iter::from_fn(move || {
            let Term::Store(earlier, address, value) = self[memory] else { return None };
            memory = earlier;
            Some((address, value))
        })
    }

    /// The memory that a `Load`, `Store` or `Memory` is about.
    pub fn memory_of(&self, mut access: TermId) -> MemoryId {
        loop {
            match self[access] {
                Term::Memory(id, _) => return id,
                other => access = other.operands()[0],
            }
        }
    }

    /// The width of a memory's addresses; `None` for a word.
    pub fn address_width(&self, id: TermId) -> Option<Width> {
        match self[id] {
            Term::Memory(_, width) => Some(width),
            Term::Store(_, address, _) => Some(self.width(address)),
            _ => None,
        }
    }

    fn common_width(&self, a: TermId, b: TermId) -> Width {
        assert_eq!(self.width(a), self.width(b));
        self.width(a)
    }

    fn check_access(&self, memory: TermId, address: TermId, width: Width) {
        let cell = self.width(memory);
        assert!(self[memory].is_memory() && width.is_multiple_of(cell));
        assert!(u64::from(width / cell - 1) <= mask(self.width(address)));
    }
}
