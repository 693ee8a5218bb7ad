//! Cuts of a dataflow graph, as in the rewriting of logic circuits: a root, some leaves that it is
//! computed from, and the nodes between them that die if it is computed another way.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};
use synth_isa::term::mask;
use synth_isa::term::simd::Lane;
use synth_program::{Class, Dataflow, Graph, Value};

use super::operation::Price;
use super::synthesis_problem::Goal;
use super::trace::Trace;
use crate::config::CONFIG;

/// A part of a graph that can be replaced.
#[derive(Clone, Debug)]
pub struct Cut {
    pub root: usize,
    /// The root, and the nodes that only it needs: its fanout-free cone within the cut.
    pub dying: Vec<usize>,
    /// The price of the dying nodes.
    pub price: Price,
    /// What a replacement may read: first what the cut does, then values that stay anyway.
    pub given: Vec<Value>,
    /// How many of `given` a long replacement is taken to need.
    pub needed: usize,
    /// A hash that is the same for the same computation in another graph.
    pub key: u64,
}

/// The cuts of the traced graph, the smaller first.
pub fn cuts<L: Lane>(trace: &Trace<'_, L>) -> Vec<Cut> {
    let graph = &trace.setting.fragment.graph;
    let hashes = structure(trace.setting.operations.dataflow, graph);
    let (mut cuts, mut seen) = (Vec::new(), FxHashSet::default());
    for root in 0..graph.nodes.len() {
        let cones = cones(trace, root).into_iter().map(|cone| Cut::new(trace, &cone, &hashes));
        cuts.extend(cones.filter(|cut| seen.insert((root, cut.key))));
    }
    cuts.sort_by_key(|cut| cut.dying.len());
    cuts
}

/// For each node, a hash of the expression that it computes.
pub fn structure(dataflow: &Dataflow<'_>, graph: &Graph) -> Vec<u64> {
    let mut hashes = Vec::new();
    for node in &graph.nodes {
        let mut args: Vec<u64> =
            node.args.iter().map(|&arg| hash_of(graph, &hashes, arg)).collect();
        if let Some((a, b)) =
            dataflow.signature(node.opcode).commutes.filter(|&(a, b)| args[a] > args[b])
        {
            args.swap(a, b);
        }
        hashes.push(FxBuildHasher.hash_one((node.opcode, args)).mix());
    }
    hashes
}

fn hash_of(graph: &Graph, hashes: &[u64], value: Value) -> u64 {
    match value {
        Value::Result(node, result) => hashes[usize::from(node)] ^ u64::from(result),
        Value::Immediate(_) => FxBuildHasher.hash_one(graph.immediate(value)),
        Value::Input(_) | Value::Zero(_) => FxBuildHasher.hash_one(value),
    }
}

fn producer(value: Value) -> Option<usize> {
    if let Value::Result(node, _) = value { Some(node.into()) } else { None }
}

/// What the nodes of `cone` read from outside it.
fn leaves(graph: &Graph, cone: &[usize]) -> Vec<Value> {
    let is_leaf = |value: &Value| match *value {
        Value::Input(_) => true,
        Value::Result(node, _) => !cone.contains(&node.into()),
        Value::Zero(_) | Value::Immediate(_) => false,
    };
    let mut leaves: Vec<Value> =
        cone.iter().flat_map(|&node| &graph.nodes[node].args).copied().filter(is_leaf).collect();
    leaves.sort();
    leaves.dedup();
    leaves
}

/// Sets of nodes that feed `root`, each in order and with the constants that it reads.
fn cones<L: Lane>(trace: &Trace<'_, L>, root: usize) -> Vec<Vec<usize>> {
    let graph = &trace.setting.fragment.graph;
    let closed = |mut cone: Vec<usize>, absorbs: &dyn Fn(Value) -> bool| {
        while let Some(node) =
            leaves(graph, &cone).into_iter().filter(|&leaf| absorbs(leaf)).find_map(producer)
        {
            cone.push(node);
        }
        cone.sort_unstable();
        cone
    };
    let is_constant = |value| trace.values.constant(trace.id(value)).is_some();
    let (mut cones, mut next) = (vec![closed(vec![root], &is_constant)], 0);
    while next < cones.len() && cones.len() < CONFIG.cuts_per_root {
        for node in leaves(graph, &cones[next]).into_iter().rev().filter_map(producer) {
            let wider = closed([&cones[next][..], &[node]].concat(), &is_constant);
            if leaves(graph, &wider).len() <= CONFIG.cut_leaves && !cones.contains(&wider) {
                cones.push(wider);
            }
        }
        next += 1;
    }
    let whole = closed(vec![root], &|_| true);
    if leaves(graph, &whole).len() <= CONFIG.cut_leaves {
        cones.push(whole);
    }
    cones
}

fn is_used(graph: &Graph, value: Value, by: impl Fn(usize) -> bool) -> bool {
    graph.outputs.contains(&value)
        || graph.nodes.iter().enumerate().any(|(user, node)| node.args.contains(&value) && by(user))
}

impl Cut {
    fn new<L: Lane>(trace: &Trace<'_, L>, cone: &[usize], hashes: &[u64]) -> Self {
        let (graph, operations) = (&trace.setting.fragment.graph, trace.setting.operations);
        let results =
            |node: usize| graph.results(operations.dataflow, node).map(|(value, _)| value);
        let (&root, inner) = cone.split_last().expect("a root");
        let (mut dying, mut staying) = (vec![root], Vec::new());
        for &node in inner.iter().rev() {
            let stays =
                results(node).any(|value| is_used(graph, value, |user| !dying.contains(&user)));
            if stays { staying.push(node) } else { dying.push(node) }
        }
        let mut given = leaves(graph, cone);
        let needed = if staying.is_empty() { given.len() } else { 0 };
        given.extend(staying.into_iter().take(CONFIG.cut_leaves).flat_map(results));
        let is_neighbour = |node: &usize| {
            !cone.contains(node)
                && leaves(graph, &[*node]).iter().all(|leaf| given.contains(leaf))
                && results(*node).all(|value| !given.contains(&value))
        };
        let neighbours: Vec<usize> =
            (0..graph.nodes.len()).filter(is_neighbour).take(CONFIG.cut_neighbours).collect();
        given.extend(neighbours.into_iter().flat_map(results));
        let price = dying.iter().map(|&node| operations.get(graph.nodes[node].opcode).price).sum();
        let reads: Vec<u64> = given.iter().map(|&value| hash_of(graph, hashes, value)).collect();
        let key = FxBuildHasher.hash_one((hashes[root], price, reads));
        Cut { root, dying, price, given, needed, key }
    }

    /// Every value that is computed without the root.
    pub fn independent(&self, dataflow: &Dataflow<'_>, graph: &Graph) -> Vec<Value> {
        let mut values: Vec<Value> = (0..graph.inputs.len() as u16).map(Value::Input).collect();
        for node in (0..graph.nodes.len()).filter(|&node| node != self.root) {
            if leaves(graph, &[node]).iter().all(|leaf| values.contains(leaf)) {
                values.extend(graph.results(dataflow, node).map(|(value, _)| value));
            }
        }
        values
    }

    /// The root's results that are used. With `trims`, the bits at either end that no sample
    /// shows to matter are left free.
    pub fn goals<L: Lane>(
        &self,
        trace: &Trace<'_, L>,
        given: &[Value],
        trims: bool,
    ) -> Vec<Goal<Value>> {
        let (graph, dataflow) = (&trace.setting.fragment.graph, trace.setting.operations.dataflow);
        let goal = |(value, class)| {
            let care = match class {
                Class::Register(file) if trims => {
                    let width = dataflow.machine[file].width;
                    let counts: Vec<u32> = (1..width).collect();
                    let free = |end: &dyn Fn(u32) -> u64| {
                        end(counts.partition_point(|&count| !trace.is_sensitive(value, end(count)))
                            as u32)
                    };
                    mask(width) & !free(&mask) & !free(&|count| mask(width) & !mask(width - count))
                }
                Class::Register(file) => mask(dataflow.machine[file].width),
                Class::Memory(_) | Class::Stack => u64::MAX,
            };
            Goal { value, care, holders: given.to_vec() }
        };
        let results = graph.results(dataflow, self.root);
        results.filter(|&(value, _)| is_used(graph, value, |_| true)).map(goal).collect()
    }

    /// `old` with the outputs of `extended`, which has more nodes, in place of `goals`.
    pub fn splice(
        &self,
        dataflow: &Dataflow<'_>,
        old: &Graph,
        mut extended: Graph,
        goals: &[Goal<Value>],
    ) -> Option<Graph> {
        let stand_ins = std::mem::replace(&mut extended.outputs, old.outputs.clone());
        extended.redirect(|value| {
            goals.iter().position(|goal| goal.value == value).map_or(value, |n| stand_ins[n])
        });
        let (root, old, all) =
            (self.root as u16, old.nodes.len() as u16, extended.nodes.len() as u16);
        dataflow.schedule(extended, (0..root).chain(old..all).chain(root..old), &[])
    }
}
