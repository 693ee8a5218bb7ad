//! Applies rules to dataflow graphs until none gains anything.
//!
//! Each step lowers the graph's cost, or keeps it and lowers its depth, so this always ends.

mod compiled_rule;
mod index;

use std::borrow::Cow;
use std::cmp::{Ordering, Reverse};

pub use compiled_rule::CompiledRule;
use index::{Index, Match, alike};
use smallvec::SmallVec;
use synth_isa::{Metric, Rule};
use synth_program::{Dataflow, Graph, Value};

use crate::config::CONFIG;

/// A position among the rules that were given to a [`Rewriter`].
pub type RuleId = usize;

/// Why a graph became cheaper.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// A rule applied.
    Rule(RuleId),
    /// A copy's users now read its source.
    CopyPropagation,
    /// Common subexpression elimination: two nodes computed the same.
    Cse,
    /// A search found cheaper code.
    Search,
}

impl Reason {
    /// The rule of the table, if it is one.
    pub fn rule(self) -> Option<RuleId> {
        if let Reason::Rule(rule) = self { Some(rule) } else { None }
    }
}

/// Rules, indexed for matching.
#[derive(Clone, Debug)]
pub struct Rewriter<'a> {
    dataflow: Dataflow<'a>,
    metric: Metric,
    /// The rewriter that this is a layer over, whose rules come first.
    base: Option<&'a Rewriter<'a>>,
    /// The id of this layer's first rule.
    first: RuleId,
    rules: Vec<Option<CompiledRule>>,
    index: Index,
}

impl<'a> Rewriter<'a> {
    /// A rewriter with no rules. It still propagates copies and eliminates common subexpressions.
    pub fn new(dataflow: &Dataflow<'a>, metric: Metric) -> Self {
        Rewriter {
            dataflow: dataflow.clone(),
            metric,
            base: None,
            first: 0,
            rules: Vec::new(),
            index: Index::default(),
        }
    }

    /// A rewriter that starts with all the rules of this one, without copying them.
    pub fn layer(&'a self) -> Self {
        let first = self.first + self.rules.len();
        Rewriter { base: Some(self), first, ..Rewriter::new(&self.dataflow, self.metric) }
    }

    /// Adds the next rule. It will never fire if it makes no [`CompiledRule`].
    pub fn add(&mut self, rule: &Rule) {
        self.add_compiled(CompiledRule::new(&self.dataflow, rule));
    }

    /// Adds the next rule, as [`CompiledRule::new`] prepared it.
    pub fn add_compiled(&mut self, compiled: Option<CompiledRule>) {
        let id = self.first + self.rules.len();
        self.rules.push(compiled.and_then(|mut compiled| {
            self.index.insert(&self.dataflow, &mut compiled, id).map(|()| compiled)
        }));
    }

    /// Stops a rule from firing. It must be one of this layer.
    pub fn remove(&mut self, rule: RuleId) {
        self.rules[rule - self.first] = None;
    }

    /// Rewrites `graph` to a fixed point, by steps whose reasons are `allowed`.
    pub fn improve(&self, mut graph: Graph, mut allowed: impl FnMut(Reason) -> bool) -> Graph {
        while let Some((next, _)) = self.step(&graph, |_, reason| allowed(reason)) {
            graph = next;
        }
        graph
    }

    /// A cheaper graph and the steps to it. It looks behind every step that saves nothing, so
    /// the answer does not hang on the order of the rules; that suits only short graphs.
    pub fn gain(
        &self,
        graph: &Graph,
        accept: impl Fn(&Graph, Reason) -> bool,
    ) -> Option<(Graph, Vec<Reason>)> {
        let cost = graph.cost(&self.dataflow);
        let mut level = vec![(Cow::Borrowed(graph), Vec::new())];
        for visited in 0..CONFIG.level_graphs {
            let (graph, path) = level.get(visited)?.clone();
            let via = |reason| path.iter().copied().chain([reason]).collect();
            let found = self.step(&graph, |next, reason| {
                let (allowed, saves) = (accept(next, reason), next.cost(&self.dataflow) != cost);
                if allowed && !saves && level.iter().all(|(known, _)| **known != *next) {
                    level.push((Cow::Owned(next.clone()), via(reason)));
                }
                allowed && saves
            });
            if let Some((next, reason)) = found {
                return Some((next, via(reason)));
            }
        }
        None
    }

    /// A cheaper graph that `accept` agrees to, from the rule that promises most. Failing that,
    /// a shallower one of the same cost: where a pattern's inner value has other users, its
    /// rule saves nothing, but may bring another within reach.
    pub fn step(
        &self,
        graph: &Graph,
        mut accept: impl FnMut(&Graph, Reason) -> bool,
    ) -> Option<(Graph, Reason)> {
        let cost = graph.cost(&self.dataflow);
        let mut level = Vec::new();
        let mut gains = |next: Option<Graph>, reason| {
            let next = next?;
            match self.metric.rank(next.cost(&self.dataflow)).cmp(&self.metric.rank(cost)) {
                Ordering::Less if accept(&next, reason) => return Some((next, reason)),
                Ordering::Equal if depth(&next) < depth(graph) => level.push((next, reason)),
                _ => {}
            }
            None
        };
        let mut bypasses =
            (0..graph.nodes.len()).filter_map(|position| self.bypass(graph, position));
        let cheaper = bypasses.find_map(|(next, reason)| gains(next, reason)).or_else(|| {
            let mut matches = self.matches(graph).into_iter();
            matches.find_map(|found| gains(self.apply(graph, &found), Reason::Rule(found.rule)))
        });
        cheaper.or_else(|| level.into_iter().find(|(next, reason)| accept(next, *reason)))
    }

    fn compiled(&self, rule: RuleId) -> Option<&CompiledRule> {
        match rule.checked_sub(self.first) {
            Some(position) => self.rules[position].as_ref(),
            None => self.base?.compiled(rule),
        }
    }

    fn matches(&self, graph: &Graph) -> Vec<Match> {
        let mut matches = Vec::new();
        for layer in std::iter::successors(Some(self), |layer| layer.base) {
            layer.index.matches(&self.dataflow, graph, |found| {
                if layer.compiled(found.rule).is_some_and(|compiled| compiled.applies(&found.bound))
                {
                    matches.push(found.clone());
                }
            });
        }
        let saving = |found: &Match| self.compiled(found.rule).map(|rule| rule.saving(self.metric));
        matches.sort_by_key(|found| (Reverse(saving(found)), found.rule));
        matches
    }

    /// Takes out the node at `position` if it is a copy, or repeats an earlier node.
    fn bypass(&self, graph: &Graph, position: usize) -> Option<(Option<Graph>, Reason)> {
        let node = &graph.nodes[position];
        let source = graph.copied_by(&self.dataflow, node);
        let is_twin = |other| alike(&self.dataflow, graph, node, other);
        let twin = graph.nodes[..position].iter().rposition(is_twin);
        let stand_in = |result| source.or(twin.map(|twin| Value::Result(twin as u16, result)));
        stand_in(0)?;
        let mut next = graph.clone();
        next.redirect(|value| match value {
            Value::Result(node, result) if usize::from(node) == position => {
                stand_in(result).unwrap_or(value)
            }
            other => other,
        });
        let next = self.dataflow.schedule(next, 0..graph.nodes.len() as u16, &[]);
        Some((next, if source.is_some() { Reason::CopyPropagation } else { Reason::Cse }))
    }

    /// `graph` with the match's outputs computed by the replacement, where its last node was.
    fn apply(&self, graph: &Graph, found: &Match) -> Option<Graph> {
        let next = self.compiled(found.rule)?.instantiate(&self.dataflow, graph, found)?;
        let (old, all) = (graph.nodes.len() as u16, next.nodes.len() as u16);
        let order = (0..=found.last()).chain(old..all).chain(found.last() + 1..old);
        self.dataflow.schedule(next, order, &[])
    }
}

/// The sum, over all arguments, of the longest chain of nodes that leads to each.
fn depth(graph: &Graph) -> usize {
    let (mut depths, mut sum) = (SmallVec::<usize, 16>::new(), 0);
    for node in &graph.nodes {
        let of = |arg: &Value| {
            if let Value::Result(node, _) = *arg { depths[usize::from(node)] } else { 0 }
        };
        sum += node.args.iter().map(of).sum::<usize>();
        depths.push(1 + node.args.iter().map(of).max().unwrap_or(0));
    }
    sum
}
