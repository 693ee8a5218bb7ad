//! Canonical rules respell one instruction at the same cost. They are never applied for their own
//! sake: other rules are matched against the respelled graph, and only what they use of it stays.
//!
//! ```text
//! sub x, 3; add x, 5   is seen as   add x, -3; add x, 5   and becomes   add x, 2
//! ```

use smallvec::SmallVec;
use synth_program::{Graph, Node, Value};

use super::index::Match;
use super::{CompiledRule, RuleId};

/// The well-founded order that canonical rules go down: fewer registers read, then fewer operands,
/// then fewer zero registers, then the opcode that the description lists first.
pub fn canonical_order(node: &Node) -> impl Ord + use<> {
    let zeros = node.args.iter().filter(|arg| matches!(arg, Value::Zero(_))).count();
    (reads(node), node.args.len(), zeros, node.opcode)
}

fn reads(node: &Node) -> usize {
    node.args.iter().filter(|arg| matches!(arg, Value::Input(_) | Value::Result(..))).count()
}

/// A graph in which some nodes are respelled. Each change is right without the others.
pub(super) struct Respelled {
    pub graph: Graph,
    pub changes: SmallVec<Change, 4>,
}

#[derive(Clone, Copy)]
pub(super) struct Change {
    pub node: u16,
    pub rule: RuleId,
    /// Whether it relies on the node's context, so that it may compute something else.
    in_context: bool,
}

impl Respelled {
    pub fn new(graph: &Graph) -> Self {
        Respelled { graph: graph.clone(), changes: SmallVec::new() }
    }

    /// Takes the spelling that a match in the original gives, if it is the least so far.
    pub fn apply(&mut self, rule: &CompiledRule, found: &Match) {
        let (node, new) = (found.last(), rule.respelled(&mut self.graph, found));
        let old = &mut self.graph.nodes[usize::from(node)];
        if let Some(new) = new.filter(|new| canonical_order(new) < canonical_order(old)) {
            *old = new;
            self.changes.retain(|change| change.node != node);
            self.changes.push(Change { node, rule: found.rule, in_context: rule.has_context() });
        }
    }

    fn changes_to(&self, nodes: &[u16]) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| nodes.contains(&change.node))
    }

    /// Whether the changes to `nodes` are right together. One in context may read bits that another
    /// takes to be unused, unless it reads nothing.
    pub fn can_combine(&self, nodes: &[u16]) -> bool {
        let in_context = || self.changes_to(nodes).filter(|change| change.in_context);
        in_context().count() <= 1
            || in_context().all(|change| reads(&self.graph.nodes[usize::from(change.node)]) == 0)
    }

    /// Whether a match in the respelled graph is new, and can be used.
    pub fn serves(&self, rule: &CompiledRule, found: &Match) -> bool {
        let changes = || self.changes_to(&found.nodes);
        changes().next().is_some()
            && self.can_combine(&found.nodes)
            && !(rule.has_context() && changes().any(|change| change.in_context))
    }

    /// `original` with only `nodes` respelled.
    pub fn only(&self, original: &Graph, nodes: &[u16]) -> Graph {
        let mut graph = Graph { immediates: self.graph.immediates.clone(), ..original.clone() };
        for node in nodes.iter().map(|&node| usize::from(node)) {
            graph.nodes[node].clone_from(&self.graph.nodes[node]);
        }
        graph
    }
}
