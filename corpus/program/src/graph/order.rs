//! Finds an order in which a changed graph can run.
//!
//! Values must exist before they are used. Beyond that, a memory, the stack or a flag holds
//! one value at a time, so its readers must come before whatever writes it next.

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;
use smallvec::SmallVec;

use crate::{Class, Dataflow, Graph, Value};

impl Dataflow<'_> {
    /// The needed nodes of `graph`, as near to the order `preferred` as they can run.
    /// Each `(early, late)` of `constraints` is kept if that is possible.
    pub fn schedule(
        &self,
        graph: Graph,
        preferred: impl IntoIterator<Item = u16>,
        constraints: &[(u16, u16)],
    ) -> Option<Graph> {
        let needed = graph.needed();
        let mut order: SmallVec<u16, 16> =
            preferred.into_iter().filter(|&n| needed[usize::from(n)]).collect();
        if !constraints.is_empty() || !self.can_run(&graph, &order) {
            order = self.dependencies_first(&graph, &order, constraints);
            if !self.can_run(&graph, &order) {
                return None;
            }
        }
        Some(graph.arranged(&order))
    }

    /// Whether every value is there when it is used, with the nodes run in `order`.
    pub fn can_run(&self, graph: &Graph, order: &[u16]) -> bool {
        let mut done =
            SmallVec::<bool, 16>::from_iter(std::iter::repeat_n(false, graph.nodes.len()));
        let mut latest = SmallVec::<(Class, Value), 4>::new();
        let is_there = |value, done: &[bool], latest: &[(Class, Value)]| {
            let overwritten = |&(class, held): &(Class, Value)| {
                held != value && graph.class(self, value) == Some(class)
            };
            !matches!(value, Value::Result(node, _) if !done[usize::from(node)])
                && !latest.iter().any(overwritten)
        };
        for position in order.iter().map(|&position| usize::from(position)) {
            if !graph.nodes[position].args.iter().all(|&arg| is_there(arg, &done, &latest)) {
                return false;
            }
            done[position] = true;
            for (value, class) in
                graph.results(self, position).filter(|&(_, class)| self.is_exclusive(class))
            {
                latest.retain(|&(other, _)| other != class);
                latest.push((class, value));
            }
        }
        graph.outputs.iter().all(|&output| is_there(output, &done, &latest))
    }

    fn dependencies_first(
        &self,
        graph: &Graph,
        order: &[u16],
        constraints: &[(u16, u16)],
    ) -> SmallVec<u16, 16> {
        let mut waits_for =
            DiGraph::<(), (), u32>::with_capacity(graph.nodes.len(), 2 * order.len());
        graph.nodes.iter().for_each(|_| _ = waits_for.add_node(()));
        let index = |node: u16| NodeIndex::new(node.into());
        let uses = |node: u16, value| graph.nodes[usize::from(node)].args.contains(&value);
        for &node in order {
            for &arg in &graph.nodes[usize::from(node)].args {
                if let Value::Result(producer, _) = arg {
                    waits_for.add_edge(index(node), index(producer), ());
                }
                let class = graph.class(self, arg).filter(|&class| self.is_exclusive(class));
                if graph.results(self, node.into()).any(|(_, written)| Some(written) == class) {
                    for &reader in order.iter().filter(|&&other| other != node && uses(other, arg))
                    {
                        waits_for.add_edge(index(node), index(reader), ());
                    }
                }
            }
        }
        for &(early, late) in constraints {
            if !petgraph::algo::has_path_connecting(&waits_for, index(early), index(late), None) {
                waits_for.add_edge(index(late), index(early), ());
            }
        }
        let mut search = DfsPostOrder::empty(&waits_for);
        let mut sorted = SmallVec::new();
        for &node in order {
            search.move_to(index(node));
            sorted.extend(
                std::iter::from_fn(|| search.next(&waits_for)).map(|found| found.index() as u16),
            );
        }
        sorted
    }
}
