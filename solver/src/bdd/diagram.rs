//! Reduced, ordered binary decision diagrams with inverted edges.
//!
//! Node 0 is the constant false, at level 0, and a node's children are at lower levels. The
//! edge to a `low` child is never inverted, so each function has exactly one edge.

use std::hash::BuildHasher;
use std::ops::Not;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use synth_term::budget::{Limit, Meter};

use crate::config::CONFIG;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Edge(u32);

impl Edge {
    pub const FALSE: Edge = Edge(0);
    pub const TRUE: Edge = Edge(1);

    pub fn invert_if(self, invert: bool) -> Edge {
        Edge(self.0 ^ u32::from(invert))
    }

    fn is_inverted(self) -> bool {
        self.0 & 1 == 1
    }
}

impl Not for Edge {
    type Output = Edge;

    fn not(self) -> Edge {
        self.invert_if(true)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct BddNode {
    level: u32,
    low: Edge,
    high: Edge,
}

pub struct Diagram<'a> {
    nodes: Vec<BddNode>,
    interned: HashTable<u32>,
    /// Recent results of `choose`, placed by hash. Its length is a power of two.
    recent: Vec<([Edge; 3], Edge)>,
    meter: &'a Meter<'a>,
}

impl<'a> Diagram<'a> {
    pub fn new(meter: &'a Meter) -> Self {
        let (interned, recent) = (HashTable::with_capacity(1024), vec![Default::default(); 1024]);
        Diagram { nodes: vec![BddNode::default()], interned, recent, meter }
    }

    pub fn variable(&mut self, level: u32) -> Edge {
        self.node(level, Edge::FALSE, Edge::TRUE)
    }

    pub fn and(&mut self, a: Edge, b: Edge) -> Result<Edge, Limit> {
        self.choose(a.min(b), a.max(b), Edge::FALSE)
    }

    /// `select ? a : b`.
    pub fn choose(&mut self, select: Edge, a: Edge, b: Edge) -> Result<Edge, Limit> {
        let (select, a, b) = if select.is_inverted() { (!select, b, a) } else { (select, a, b) };
        let given = |value: Edge, arm: Edge| match arm {
            _ if arm == select => value,
            _ if arm == !select => !value,
            _ => arm,
        };
        if select == Edge::FALSE {
            return Ok(b);
        }
        let (a, b) = (given(Edge::TRUE, a), given(Edge::FALSE, b));
        if a == b {
            return Ok(a);
        }
        let invert = b.is_inverted();
        let key = [select, a.invert_if(invert), b.invert_if(invert)];
        if key[1..] == [Edge::TRUE, Edge::FALSE] {
            return Ok(select.invert_if(invert));
        }
        let hash = FxBuildHasher.hash_one((key[0], key[1], key[2])) as usize;
        let (remembered, result) = self.recent[hash & (self.recent.len() - 1)];
        if remembered == key {
            return Ok(result.invert_if(invert));
        }
        self.meter.charge(CONFIG.ticks_per_bdd_step)?;
        if self.nodes.len() >= CONFIG.bdd_nodes {
            return Err(Limit::Work);
        }
        let level = key.map(|edge| self.top(edge).level).into_iter().fold(0, u32::max);
        let [select, a, b] = key.map(|edge| self.children(edge, level));
        let low = self.choose(select.0, a.0, b.0)?;
        let high = self.choose(select.1, a.1, b.1)?;
        let result = self.node(level, low, high);
        let slot = hash & (self.recent.len() - 1);
        self.recent[slot] = (key, result);
        Ok(result.invert_if(invert))
    }

    /// The levels that are true in some solution; the rest are false.
    pub fn example(&self, mut edge: Edge) -> Option<Vec<u32>> {
        let mut set = Vec::new();
        while let level @ 1.. = self.top(edge).level {
            let (low, high) = self.children(edge, level);
            if low == Edge::FALSE {
                set.push(level);
            }
            edge = if low == Edge::FALSE { high } else { low };
        }
        (edge == Edge::TRUE).then_some(set)
    }

    fn top(&self, edge: Edge) -> BddNode {
        self.nodes[edge.0 as usize / 2]
    }

    /// The function with the input at `level` false, and true.
    fn children(&self, edge: Edge, level: u32) -> (Edge, Edge) {
        let (node, invert) = (self.top(edge), edge.is_inverted());
        if node.level == level {
            (node.low.invert_if(invert), node.high.invert_if(invert))
        } else {
            (edge, edge)
        }
    }

    fn node(&mut self, level: u32, low: Edge, high: Edge) -> Edge {
        if low == high {
            return low;
        }
        let invert = low.is_inverted();
        let node = BddNode { level, low: low.invert_if(invert), high: high.invert_if(invert) };
        let Diagram { nodes, interned, recent, .. } = self;
        if nodes.len() > recent.len() {
            // Doubling by copy leaves each entry in whichever slot its hash now picks.
            recent.extend_from_within(..);
        }
        let entry = interned.entry(
            FxBuildHasher.hash_one(node),
            |&index| nodes[index as usize] == node,
            |&index| FxBuildHasher.hash_one(nodes[index as usize]),
        );
        let add = || {
            nodes.push(node);
            nodes.len() as u32 - 1
        };
        Edge(*entry.or_insert_with(add).get() * 2).invert_if(invert)
    }
}
