//! Enumerates shapes: dataflow graphs whose immediates are still open.
//!
//! This is orderly generation. Each shape is listed once, in its canonical spelling: the least among
//! all orders of its nodes, namings of its inputs and exchanges of operands. A prefix of a canonical
//! spelling is canonical too, so shapes form a tree.

mod outline;

use std::ops::Range;

use fastrand::Rng;
use outline::PlainNode;
pub(super) use outline::{Outline, mix};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use synth_isa::{OpcodeId, Operand, Port};
use synth_program::{Class, Dataflow, Graph, Node, Slot, Value};
use synth_search::alphabet::Domain;

use crate::config::CONFIG;

/// How many of a shape's results can be told live from dead.
pub(super) const OBSERVABLE: usize = 10;

/// What shapes are made of.
#[derive(Clone, Copy)]
pub(super) struct Grammar<'a> {
    pub dataflow: &'a Dataflow<'a>,
    pub opcodes: &'a [OpcodeId],
    pub max_length: usize,
    /// The most inputs from one register file.
    pub max_inputs: usize,
}

/// A shape, and a bit for each of its observable results that is live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Form {
    pub shape: u32,
    pub live: u16,
}

pub(super) struct Shapes<'a> {
    pub grammar: Grammar<'a>,
    /// Each shape as the one before its last node, and that node's place in `nodes`.
    tree: Vec<(Option<u32>, u32)>,
    nodes: Vec<Node>,
    /// The shapes of each length from 1.
    levels: Vec<Range<u32>>,
}

/// What one more length adds to [`Shapes`].
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Level {
    tree: Vec<(Option<u32>, u32)>,
    nodes: Vec<PlainNode>,
}

impl<'a> Shapes<'a> {
    pub fn new(grammar: Grammar<'a>) -> Self {
        Shapes { grammar, tree: Vec::new(), nodes: Vec::new(), levels: Vec::new() }
    }

    /// The shapes that are one node longer.
    pub fn next_level(&self) -> Level {
        let parents: Vec<Option<u32>> =
            self.levels.last().map_or(vec![None], |level| level.clone().map(Some).collect());
        let (mut level, mut places) = (Level::default(), FxHashMap::default());
        for parents in parents.chunks(4096) {
            let extend = |&parent: &Option<u32>| {
                let nodes = self
                    .grammar
                    .extensions(&parent.map_or_else(Graph::default, |id| self.graph(id)));
                nodes.into_iter().map(move |node| (parent, node))
            };
            let children: Vec<_> = parents.par_iter().flat_map_iter(extend).collect();
            for (parent, node) in children {
                let place = places.entry(node).or_insert_with_key(|node| {
                    level.nodes.push(PlainNode::new(self.grammar.dataflow.machine, node));
                    (self.nodes.len() + level.nodes.len() - 1) as u32
                });
                level.tree.push((parent, *place));
            }
        }
        level
    }

    /// Adds the next level, and returns its shapes.
    pub fn push(&mut self, level: Level) -> Range<u32> {
        let start = self.tree.len() as u32;
        self.tree.extend(level.tree);
        self.nodes.extend(level.nodes.iter().map(|step| step.node(self.grammar.dataflow.machine)));
        self.levels.push(start..self.tree.len() as u32);
        start..self.tree.len() as u32
    }

    pub fn length(&self, shape: u32) -> usize {
        1 + self.levels.partition_point(|level| level.end <= shape)
    }

    /// A shape with no outputs, and 0 for each immediate.
    pub fn graph(&self, shape: u32) -> Graph {
        let (parent, node) = self.tree[shape as usize];
        let mut graph = parent.map_or_else(Graph::default, |parent| self.graph(parent));
        self.grammar.push(&mut graph, self.nodes[node as usize].clone());
        graph
    }

    /// A shape with its outputs.
    pub fn form(&self, form: Form) -> Graph {
        let mut graph = self.graph(form.shape);
        graph.outputs = self.grammar.outputs(&graph, form.live);
        graph
    }
}

impl Grammar<'_> {
    fn push(&self, graph: &mut Graph, node: Node) {
        for (&arg, &(_, slot)) in node.args.iter().zip(&self.dataflow.signature(node.opcode).args) {
            match slot {
                Slot::Value(class) if arg == Value::Input(graph.inputs.len() as u16) => {
                    graph.inputs.push(class)
                }
                Slot::Value(_) => {}
                Slot::Immediate(..) => graph.immediates.push(Operand::Constant(0)),
            }
        }
        graph.nodes.push(node);
    }

    /// The opcode and domain of each immediate of a shape.
    pub fn immediates(&self, graph: &Graph) -> SmallVec<(OpcodeId, Domain), 4> {
        let of_node = |node: &Node| {
            let (opcode, slots) = (node.opcode, &self.dataflow.signature(node.opcode).args);
            slots.iter().filter_map(move |&(_, slot)| Some((opcode, Domain::of(slot)?)))
        };
        graph.nodes.iter().flat_map(of_node).collect()
    }

    /// The results that still exist at the end, with their classes.
    fn surviving(&self, graph: &Graph) -> SmallVec<(Value, Class), 8> {
        let mut results = SmallVec::<(Value, Class), 8>::new();
        for (value, class) in
            (0..graph.nodes.len()).flat_map(|node| graph.results(self.dataflow, node))
        {
            results.retain(|&(_, other)| other != class || !self.dataflow.is_exclusive(class));
            results.push((value, class));
        }
        results
    }

    /// Memory and the stack, and the registers that `live` picks.
    fn outputs(&self, graph: &Graph, live: u16) -> SmallVec<Value, 4> {
        let mut bits = (0..).map(|bit| live.unbounded_shr(bit) & 1 == 1);
        let mut is_live = |class| !matches!(class, Class::Register(_)) || bits.next() == Some(true);
        let surviving = self.surviving(graph).into_iter();
        surviving.filter(|&(_, class)| is_live(class)).map(|(value, _)| value).collect()
    }

    /// How many outputs take a register that an instruction could choose.
    pub fn results(&self, graph: &Graph) -> usize {
        let classes = graph.outputs.iter().filter_map(|&output| graph.class(self.dataflow, output));
        classes.filter(|&class| !self.dataflow.is_exclusive(class)).count()
    }

    /// Calls `visit` with each choice of live results under which every node is needed.
    pub fn for_each_live(&self, graph: &mut Graph, mut visit: impl FnMut(u16, &mut Graph)) {
        let surviving = self.surviving(graph);
        let registers = surviving.iter().filter(|it| matches!(it.1, Class::Register(_))).count();
        for live in 0..1 << registers.min(OBSERVABLE) {
            graph.outputs = self.outputs(graph, live);
            let is_simple = graph.nodes.len() <= self.longest_with_several_results()
                || self.results(graph) <= 1;
            if is_simple && graph.needed().iter().all(|&needed| needed) {
                visit(live, graph);
            }
        }
    }

    /// Named values are never overwritten, so each can be improved on its own.
    fn longest_with_several_results(&self) -> usize {
        if self.dataflow.machine.values().is_some() { 1 } else { CONFIG.several_results_length }
    }

    /// Every node that makes `graph` a longer shape.
    fn extensions(&self, graph: &Graph) -> Vec<Node> {
        let mut found = Vec::new();
        let mut longer = graph.clone();
        let surviving = self.surviving(graph);
        let reaches =
            |opcode: OpcodeId| usize::from(self.dataflow.machine[opcode].reach) > graph.nodes.len();
        let can_grow = graph.nodes.iter().all(|node| reaches(node.opcode));
        for &opcode in self.opcodes.iter().filter(|&&opcode| can_grow && reaches(opcode)) {
            let mut node = Node { opcode, args: SmallVec::new(), home: None };
            self.fill(&mut longer, &surviving, &mut node, &mut |longer| {
                if self.is_plain(longer) && self.can_finish(longer) && self.is_canonical(longer) {
                    found.extend(longer.nodes.last().cloned());
                }
            });
        }
        found
    }

    /// Some nodes occur only on their own. The rewriter takes out copies and repeats by itself,
    /// and no program computes a constant from the zero register other than by loading it.
    fn is_plain(&self, graph: &Graph) -> bool {
        let is_idle = |node: &Node| {
            let is_known = |arg: &Value| matches!(arg, Value::Zero(_) | Value::Immediate(_));
            match self.dataflow.is_copy(node.opcode) {
                _ if self.dataflow.machine[node.opcode].is_free_copy() => true,
                true => node.args.len() == 1,
                false => {
                    node.args.iter().all(is_known)
                        && node.args.iter().any(|arg| matches!(arg, Value::Zero(_)))
                }
            }
        };
        let nodes = &graph.nodes;
        let repeats = |late: usize| nodes[..late].contains(&nodes[late]);
        // Hardly a rule needs two flags, and patterns with more match those with fewer.
        let flags =
            || nodes.iter().flat_map(|node| self.dataflow.machine.relaxations(node.opcode)).count();
        (nodes.len() <= 1 || (!nodes.iter().any(is_idle) && flags() <= 1))
            && (nodes.len() <= 2 || !(1..nodes.len()).any(repeats))
    }

    /// Gives `node` the rest of its arguments in every way.
    fn fill(
        &self,
        graph: &mut Graph,
        surviving: &[(Value, Class)],
        node: &mut Node,
        visit: &mut impl FnMut(&Graph),
    ) {
        let Some(&(port, slot)) = self.dataflow.signature(node.opcode).args.get(node.args.len())
        else {
            graph.nodes.push(node.clone());
            visit(graph);
            graph.nodes.pop();
            return;
        };
        let mut with = |graph: &mut Graph, arg| {
            node.args.push(arg);
            self.fill(graph, surviving, node, visit);
            node.args.pop();
        };
        let Slot::Value(class) = slot else {
            graph.immediates.push(Operand::Constant(0));
            with(graph, Value::Immediate(graph.immediates.len() as u16 - 1));
            graph.immediates.pop();
            return;
        };
        let inputs =
            graph.inputs.iter().zip(0..).map(|(&other, input)| (Value::Input(input), other));
        let known: SmallVec<Value, 12> = inputs
            .chain(surviving.iter().copied())
            .filter(|&(_, other)| other == class)
            .map(|(value, _)| value)
            .collect();
        let exclusive = self.dataflow.is_exclusive(class);
        if let (true, Some(&latest)) = (exclusive, known.last()) {
            return with(graph, latest);
        }
        known.into_iter().for_each(|value| with(graph, value));
        let inputs = graph.inputs.iter().filter(|&&other| other == class).count();
        let room = match class {
            Class::Register(file) if !exclusive => {
                if self.dataflow.machine[file].zero.is_some() && matches!(port, Port::Operand(_)) {
                    with(graph, Value::Zero(file));
                }
                self.max_inputs.min(self.dataflow.machine[file].scratch.len())
            }
            _ => 1,
        };
        if inputs < room {
            graph.inputs.push(class);
            with(graph, Value::Input(graph.inputs.len() as u16 - 1));
            graph.inputs.pop();
        }
    }

    /// Whether the nodes still to come could use up all results but one, where they must.
    fn can_finish(&self, graph: &Graph) -> bool {
        let is_loose = |&position: &usize| {
            graph.results(self.dataflow, position).all(|(value, class)| {
                !self.dataflow.is_exclusive(class)
                    && !graph.nodes.iter().any(|node| node.args.contains(&value))
            })
        };
        let arity = |&opcode| self.dataflow.signature(opcode).args.len();
        let widest = || self.opcodes.iter().map(arity).max().unwrap_or(0);
        let length = graph.nodes.len();
        length <= self.longest_with_several_results()
            || (0..length).filter(is_loose).count()
                <= 1 + (self.max_length - length)
                    * if length < self.max_length { widest() } else { 0 }
    }

    fn is_canonical(&self, graph: &Graph) -> bool {
        let touches = |node: &Node, class| {
            let signature = self.dataflow.signature(node.opcode);
            signature.args.iter().any(|arg| arg.1 == Slot::Value(class))
                || signature.results.iter().any(|result| result.1 == class)
        };
        let overwrites = |writer: &Node, other: &Node| {
            let results = &self.dataflow.signature(writer.opcode).results;
            results
                .iter()
                .any(|&(_, class)| self.dataflow.is_exclusive(class) && touches(other, class))
        };
        let must_follow = |(late, node): (usize, &Node)| {
            let waits = |&(early, other): &(usize, &Node)| {
                node.args
                    .iter()
                    .any(|arg| matches!(arg, Value::Result(from, _) if usize::from(*from) == early))
                    || overwrites(node, other)
                    || overwrites(other, node)
            };
            let earlier = graph.nodes[..late].iter().enumerate();
            earlier.filter(waits).fold(0, |bits, (early, _)| bits | 1 << early)
        };
        let after: SmallVec<u16, 8> = graph.nodes.iter().enumerate().map(must_follow).collect();
        !self.has_lesser_spelling(graph, &after, &Spelling::default())
    }

    /// Whether `so_far`, which agrees with the graph's own spelling, can go on to a lesser one.
    fn has_lesser_spelling(&self, graph: &Graph, after: &[u16], so_far: &Spelling) -> bool {
        let Some(listed) = graph.nodes.get(so_far.order.len()) else { return false };
        let placed = so_far.order.iter().fold(0u16, |bits, &node| bits | 1 << node);
        let is_ready = |&node: &usize| placed >> node & 1 == 0 && after[node] & !placed == 0;
        (0..graph.nodes.len()).filter(is_ready).any(|position| {
            let node = &graph.nodes[position];
            if node.opcode != listed.opcode {
                return node.opcode < listed.opcode;
            }
            let swap = self.dataflow.signature(node.opcode).commutes;
            std::iter::once(None).chain(swap.map(Some)).any(|swap| {
                let (mut next, mut args) = (so_far.clone(), node.args.clone());
                swap.inspect(|&(a, b)| args.swap(a, b));
                args.iter_mut()
                    .zip(&listed.args)
                    .for_each(|(arg, &listed)| *arg = next.rename(*arg).unwrap_or(listed));
                next.order.push(position as u16);
                args < listed.args
                    || (args == listed.args && self.has_lesser_spelling(graph, after, &next))
            })
        })
    }

    /// Roughly how many shapes there are, and the sum of `weight` over them, by Knuth's random
    /// descents of the tree.
    pub fn estimate(&self, weight: impl Fn(&mut Graph) -> f64 + Sync) -> (f64, f64) {
        let descend = |seed| {
            let (mut rng, mut graph) = (Rng::with_seed(seed), Graph::default());
            let (mut alike, mut shapes, mut total) = (1.0, 0.0, 0.0);
            while graph.nodes.len() < self.max_length {
                let nodes = self.extensions(&graph);
                alike *= nodes.len() as f64;
                let Some(node) = rng.choice(nodes) else { break };
                self.push(&mut graph, node);
                (shapes, total) = (shapes + alike, total + alike * weight(&mut graph));
            }
            (shapes / CONFIG.size_descents as f64, total / CONFIG.size_descents as f64)
        };
        let descents: Vec<(f64, f64)> =
            (0..CONFIG.size_descents).into_par_iter().map(descend).collect();
        descents.into_iter().fold((0.0, 0.0), |sum, one| (sum.0 + one.0, sum.1 + one.1))
    }
}

/// The start of another way to spell a graph: its nodes and inputs in a new order.
#[derive(Clone, Default)]
struct Spelling {
    order: SmallVec<u16, 8>,
    inputs: SmallVec<u16, 16>,
}

impl Spelling {
    /// `None` for an immediate, which is always a new one.
    fn rename(&mut self, value: Value) -> Option<Value> {
        let position =
            |list: &[u16], item| list.iter().position(|&known| known == item).map(|at| at as u16);
        match value {
            Value::Input(input) => {
                Some(Value::Input(position(&self.inputs, input).unwrap_or_else(|| {
                    self.inputs.push(input);
                    self.inputs.len() as u16 - 1
                })))
            }
            Value::Result(node, result) => {
                Some(Value::Result(position(&self.order, node)?, result))
            }
            Value::Zero(_) => Some(value),
            Value::Immediate(_) => None,
        }
    }
}

/// Whether all nodes are joined through the values that they make and use.
pub(super) fn is_connected(graph: &Graph) -> bool {
    let joined = |a: usize, b: usize| {
        graph.nodes[a].args.iter().any(|&arg| match arg {
            Value::Result(node, _) if usize::from(node) == b => true,
            Value::Input(_) | Value::Result(..) => graph.nodes[b].args.contains(&arg),
            Value::Zero(_) | Value::Immediate(_) => false,
        })
    };
    let mut reached = SmallVec::<usize, 8>::from([0]);
    let is_next = |node: usize, reached: &[usize]| {
        !reached.contains(&node)
            && reached.iter().any(|&other| joined(node, other) || joined(other, node))
    };
    while let Some(next) = (0..graph.nodes.len()).find(|&node| is_next(node, &reached)) {
        reached.push(next);
    }
    reached.len() == graph.nodes.len()
}
