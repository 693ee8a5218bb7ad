//! Hash-consed Boolean gates. Operands precede their users, and gate 0 is the constant false.
//!
//! A builder folds constants and repeated operands, and puts operands in one order and
//! polarity, so that a gate asked for twice is built once.

mod arithmetic;
mod cone;

use std::hash::BuildHasher;
use std::ops::{BitXor, Not};

pub use cone::Cone;
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

/// The output of a gate, perhaps inverted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Wire(u32);

/// The wires of a word, least significant first.
pub type Bus = Vec<Wire>;

impl Wire {
    pub const FALSE: Wire = Wire(0);
    pub const TRUE: Wire = Wire(1);

    /// The plain output of the gate at `index`.
    pub fn of(index: usize) -> Wire {
        Wire(index as u32 * 2)
    }

    /// The position of its gate, for side tables.
    pub fn index(self) -> usize {
        self.0 as usize / 2
    }

    pub fn is_inverted(self) -> bool {
        self.0 & 1 == 1
    }

    /// Its 64 values, given those of every gate.
    pub fn read(self, values: &[u64]) -> u64 {
        values[self.index()] ^ u64::from(self.is_inverted()).wrapping_neg()
    }
}

impl Not for Wire {
    type Output = Wire;

    fn not(self) -> Wire {
        self ^ true
    }
}

impl BitXor<bool> for Wire {
    type Output = Wire;

    fn bitxor(self, invert: bool) -> Wire {
        Wire(self.0 ^ u32::from(invert))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gate {
    False,
    /// With its position in its word.
    Input(u8),
    And(Wire, Wire),
    Xor(Wire, Wire),
    /// `Mux(select, if_true, if_false)`.
    Mux(Wire, Wire, Wire),
    Majority(Wire, Wire, Wire),
}

impl Gate {
    pub fn operands(self) -> SmallVec<Wire, 3> {
        match self {
            Gate::False | Gate::Input(_) => SmallVec::new(),
            Gate::And(a, b) | Gate::Xor(a, b) => SmallVec::from([a, b]),
            Gate::Mux(a, b, c) | Gate::Majority(a, b, c) => SmallVec::from([a, b, c]),
        }
    }

    /// Its 64 values, given those of earlier gates, and `input` if it is one.
    #[inline]
    pub fn compute(self, values: &[u64], input: impl FnOnce() -> u64) -> u64 {
        let read = |wire: Wire| wire.read(values);
        match self {
            Gate::False => 0,
            Gate::Input(_) => input(),
            Gate::And(a, b) => read(a) & read(b),
            Gate::Xor(a, b) => read(a) ^ read(b),
            Gate::Mux(select, a, b) => read(select) & read(a) | !read(select) & read(b),
            Gate::Majority(a, b, c) => read(a) & read(b) | read(c) & (read(a) | read(b)),
        }
    }
}

pub struct Gates {
    gates: Vec<Gate>,
    interned: HashTable<u32>,
}

impl Gates {
    pub fn new() -> Self {
        Gates { gates: vec![Gate::False], interned: HashTable::with_capacity(512) }
    }

    pub fn all(&self) -> &[Gate] {
        &self.gates
    }

    /// 64 values of every gate, given those of each input by its position.
    pub fn simulate(&self, mut input: impl FnMut(usize) -> u64) -> Vec<u64> {
        let mut values = Vec::with_capacity(self.gates.len());
        for (index, gate) in self.gates.iter().enumerate() {
            values.push(gate.compute(&values, || input(index)));
        }
        values
    }

    /// A new input, distinct from all others.
    pub fn input(&mut self, position: u8) -> Wire {
        self.gates.push(Gate::Input(position));
        Wire::of(self.gates.len() - 1)
    }

    pub fn and(&mut self, a: Wire, b: Wire) -> Wire {
        let (a, b) = (a.min(b), a.max(b));
        if a == Wire::FALSE || a == !b {
            Wire::FALSE
        } else if a == Wire::TRUE || a == b {
            b
        } else {
            self.intern(Gate::And(a, b))
        }
    }

    pub fn or(&mut self, a: Wire, b: Wire) -> Wire {
        !self.and(!a, !b)
    }

    pub fn xor(&mut self, a: Wire, b: Wire) -> Wire {
        let invert = a.is_inverted() != b.is_inverted();
        let (a, b) = (Wire::of(a.min(b).index()), Wire::of(a.max(b).index()));
        let plain = if a == b {
            Wire::FALSE
        } else if a == Wire::FALSE {
            b
        } else {
            self.intern(Gate::Xor(a, b))
        };
        plain ^ invert
    }

    /// `select ? a : b`.
    pub fn mux(&mut self, select: Wire, a: Wire, b: Wire) -> Wire {
        let (select, a, b) = if select.is_inverted() { (!select, b, a) } else { (select, a, b) };
        if select == Wire::FALSE || a == b {
            b
        } else if a == !b {
            self.xor(select, b)
        } else if a == Wire::TRUE || a == select {
            self.or(select, b)
        } else if a == Wire::FALSE || a == !select {
            self.and(!select, b)
        } else if b == Wire::TRUE || b == !select {
            self.or(!select, a)
        } else if b == Wire::FALSE || b == select {
            self.and(select, a)
        } else {
            let invert = a.is_inverted();
            self.intern(Gate::Mux(select, a ^ invert, b ^ invert)) ^ invert
        }
    }

    pub fn majority(&mut self, a: Wire, b: Wire, c: Wire) -> Wire {
        let mut sorted = [a, b, c];
        sorted.sort_unstable();
        let invert = sorted[0].is_inverted();
        let [a, b, c] = sorted.map(|wire| wire ^ invert);
        let plain = if a == b || b == !c {
            a
        } else if b == c || a == !b {
            c
        } else if a == Wire::FALSE {
            self.and(b, c)
        } else {
            self.intern(Gate::Majority(a, b, c))
        };
        plain ^ invert
    }

    /// Whether any of `wires` is true.
    pub fn any(&mut self, wires: impl IntoIterator<Item = Wire>) -> Wire {
        wires.into_iter().fold(Wire::FALSE, |so_far, wire| self.or(so_far, wire))
    }

    fn intern(&mut self, gate: Gate) -> Wire {
        let Gates { gates, interned } = self;
        let entry = interned.entry(
            FxBuildHasher.hash_one(gate),
            |&index| gates[index as usize] == gate,
            |&index| FxBuildHasher.hash_one(gates[index as usize]),
        );
        let add = || {
            gates.push(gate);
            gates.len() as u32 - 1
        };
        Wire::of(*entry.or_insert_with(add).get() as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folding_keeps_the_function_of_every_gate() {
        let mut gates = Gates::new();
        let plain = [Wire::FALSE, gates.input(0), gates.input(1), gates.input(2)];
        let wires = || plain.into_iter().flat_map(|wire| [wire, !wire]);
        for (a, b) in wires().flat_map(|a| wires().map(move |b| (a, b))) {
            for c in wires() {
                let built = [
                    (Gate::And(a, b), gates.and(a, b)),
                    (Gate::Xor(a, b), gates.xor(a, b)),
                    (Gate::Mux(a, b, c), gates.mux(a, b, c)),
                    (Gate::Majority(a, b, c), gates.majority(a, b, c)),
                ];
                let values = gates.simulate(|input| [0xaa, 0xcc, 0xf0][input - 1]);
                for (gate, wire) in built {
                    assert_eq!(wire.read(&values), gate.compute(&values, || 0), "{gate:?}");
                }
            }
        }
    }
}
