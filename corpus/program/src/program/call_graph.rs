//! Which functions of a file call, jump or run into which.

use petgraph::Direction::Incoming;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, DfsPostOrder, EdgeRef, Reversed};
use rustc_hash::FxHashMap;
use synth_isa::{Live, Machine};

use super::{Draft, Item};
use crate::Function;
use crate::liveness::{BitLiveness, unite};

/// A node for each draft. An edge has the statement of its call, or `None` if the callee returns
/// in the caller's place.
pub(super) struct CallGraph(DiGraph<(), Option<u64>>);

/// `f@plt` is a way to reach `f`.
pub(super) fn symbol(target: &str) -> &str {
    target.split_once('@').map_or(target, |(name, _)| name)
}

impl CallGraph {
    pub fn new(drafts: &[Draft]) -> Self {
        let (mut graph, mut holders) = (DiGraph::new(), FxHashMap::default());
        for draft in drafts {
            let node = graph.add_node(());
            holders.extend(draft.items.iter().filter_map(|(_, item)| match item {
                Item::Label(label) if label.is_entry => Some((&*label.name, node)),
                _ => None,
            }));
        }
        for (caller, draft) in graph.node_indices().zip(drafts) {
            for (origin, item) in &draft.items {
                let callee = item.label().and_then(|label| holders.get(label));
                if let Some(&callee) = callee.filter(|&&callee| callee != caller || item.is_call())
                {
                    graph.add_edge(caller, callee, item.is_call().then_some(*origin));
                }
            }
            let jumps_away =
                matches!(draft.items.last(), Some((_, Item::Transfer(jump))) if jump.ends_block());
            if draft.runs_on && !jumps_away {
                graph.add_edge(caller, NodeIndex::new(caller.index() + 1), None);
            }
        }
        CallGraph(graph)
    }

    pub fn has_edges(&self) -> bool {
        self.0.edge_count() > 0
    }

    /// Whether the file's own code leads to a function.
    pub fn is_reached(&self, function: usize) -> bool {
        self.0.edges_directed(NodeIndex::new(function), Incoming).next().is_some()
    }

    /// The functions that `is_wanted`, and those that lead to one.
    pub fn leading_to(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut search = Dfs::empty(Reversed(&self.0));
        search.stack.extend(self.0.node_indices().filter(|node| is_wanted(node.index())));
        std::iter::from_fn(|| search.next(Reversed(&self.0))).map(NodeIndex::index).collect()
    }

    /// Every function, each after those that it leads to, but for recursion.
    pub fn callees_first(&self) -> Vec<usize> {
        let (mut order, mut search) = (Vec::new(), DfsPostOrder::empty(&self.0));
        for root in self.0.node_indices() {
            search.move_to(root);
            order.extend(std::iter::from_fn(|| search.next(&self.0)).map(NodeIndex::index));
        }
        order
    }

    /// For each function, what its callers go on to read. `functions` must be built as if code in
    /// other files read nothing.
    pub fn results_read(&self, machine: &Machine, functions: &[Function]) -> Vec<Live> {
        let mut results = vec![Live::none(machine); functions.len()];
        let (mut pending, mut is_pending) = (self.callees_first(), vec![true; functions.len()]);
        while let Some(caller) = pending.pop() {
            is_pending[caller] = false;
            let mut edges = self.0.edges(NodeIndex::new(caller)).peekable();
            if edges.peek().is_none() {
                continue;
            }
            let (function, returned) = (&functions[caller], results[caller].clone());
            let mut demands = BitLiveness::of(machine, function);
            demands.settle_exits(machine, function, &returned);
            let mut after_calls = FxHashMap::default();
            for block in function.blocks.node_indices() {
                let steps = function.blocks[block].steps.iter();
                let lives = demands.within(machine, function, block).into_iter().skip(1);
                after_calls.extend(
                    steps
                        .zip(lives)
                        .filter(|(step, _)| step.instruction().is_none())
                        .map(|(step, live)| (step.origin, live)),
                );
            }
            let all = Live::all(machine);
            for edge in edges {
                let read = match edge.weight() {
                    _ if function.frozen.is_some() => &all,
                    Some(origin) => &after_calls[origin],
                    None => &returned,
                };
                let callee = edge.target().index();
                let old = results[callee].clone();
                unite(machine, &mut results[callee], read);
                if results[callee] != old && !std::mem::replace(&mut is_pending[callee], true) {
                    pending.push(callee);
                }
            }
        }
        results
    }
}
