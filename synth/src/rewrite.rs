//! Applies rules to dataflow graphs until none gains anything.
//!
//! Each step lowers the graph's cost, and costs are whole numbers, so this always ends.

mod index;
mod recipe;

use smallvec::SmallVec;
use synth_corpus::{Dataflow, Graph, Node, Value};
use synth_isa::{Metric, Rule};

use index::{Index, Match};
pub use recipe::Recipe;

/// A position among the rules that were given to a [`Rewriter`].
pub type RuleId = usize;

/// Why a graph became cheaper.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// A rule applied.
    Rule(RuleId),
    /// A copy's users now read its source.
    Copy,
    /// Two nodes did the same.
    Repeat,
}

/// Rules, indexed for matching.
#[derive(Clone, Debug)]
pub struct Rewriter<'a> {
    dataflow: &'a Dataflow<'a>,
    metric: Metric,
    recipes: Vec<Option<Recipe>>,
    index: Index,
}

impl<'a> Rewriter<'a> {
    /// One with no rules. It still removes copies and repeated nodes.
    pub fn new(dataflow: &'a Dataflow<'a>, metric: Metric) -> Self {
        Rewriter { dataflow, metric, recipes: Vec::new(), index: Index::default() }
    }

    /// Adds the next rule. It will never fire if its pattern is not one connected graph.
    pub fn add(&mut self, rule: &Rule) {
        self.add_recipe(Recipe::new(self.dataflow, rule));
    }

    pub(crate) fn add_recipe(&mut self, recipe: Option<Recipe>) {
        let id = self.recipes.len();
        self.recipes.push(recipe.and_then(|mut recipe| {
            self.index.insert(self.dataflow, &mut recipe, id).map(|()| recipe)
        }));
    }

    /// Stops a rule from firing.
    pub fn remove(&mut self, rule: RuleId) {
        self.recipes[rule] = None;
    }

    /// The cheapest graph that repeated steps reach.
    pub fn improve(&self, mut graph: Graph, without: Option<RuleId>) -> Graph {
        while let Some((next, _)) =
            self.step(&graph, |_, reason| without.is_none_or(|rule| reason != Reason::Rule(rule)))
        {
            graph = next;
        }
        graph
    }

    /// A cheaper graph that `accept` agrees to. Rules that promise more are tried first.
    pub fn step(
        &self,
        graph: &Graph,
        mut accept: impl FnMut(&Graph, Reason) -> bool,
    ) -> Option<(Graph, Reason)> {
        let cost = graph.cost(self.dataflow);
        let mut gains = |next: Option<Graph>, reason| {
            let next = next.filter(|next| {
                self.metric.prefers(next.cost(self.dataflow), cost) && accept(next, reason)
            });
            Some((next?, reason))
        };
        for position in 0..graph.nodes.len() {
            if let Some((next, reason)) = self.bypass(graph, position)
                && let found @ Some(_) = gains(next, reason)
            {
                return found;
            }
        }
        let mut matches = SmallVec::<[(_, Match); 4]>::new();
        self.index.matches(self.dataflow, graph, |found| {
            if let Some(recipe) = &self.recipes[found.rule]
                && recipe.applies(&found.bound)
            {
                matches.push((
                    (recipe.saving(self.metric), std::cmp::Reverse(found.rule)),
                    found.clone(),
                ));
            }
        });
        matches.sort_by_key(|&(promise, _)| std::cmp::Reverse(promise));
        matches
            .iter()
            .find_map(|(_, found)| gains(self.apply(graph, found), Reason::Rule(found.rule)))
    }

    /// Takes out the node at `position` if it is a copy, or repeats an earlier node.
    fn bypass(&self, graph: &Graph, position: usize) -> Option<(Option<Graph>, Reason)> {
        let node = &graph.nodes[position];
        let source = graph.copied_by(self.dataflow, node);
        let swap = self.dataflow.signature(node.opcode).commutes;
        let repeats = |earlier: &Node| {
            let same = |a: usize, b: usize| graph.same(node.args[a], earlier.args[b]);
            let swapped = |n| {
                swap.map_or(n, |(a, b)| {
                    if n == a {
                        b
                    } else if n == b {
                        a
                    } else {
                        n
                    }
                })
            };
            earlier.opcode == node.opcode
                && ((0..node.args.len()).all(|n| same(n, n))
                    || (0..node.args.len()).all(|n| same(n, swapped(n))))
        };
        let twin = graph.nodes[..position].iter().rposition(repeats);
        let stand_in = |result| source.or(twin.map(|twin| Value::Result(twin as u16, result)));
        stand_in(0)?;
        let mut next = graph.clone();
        next.redirect(|value| match value {
            Value::Result(own, result) if usize::from(own) == position => {
                stand_in(result).unwrap_or(value)
            }
            other => other,
        });
        let next = self.dataflow.schedule(next, 0..graph.nodes.len() as u16, &[]);
        Some((next, if source.is_some() { Reason::Copy } else { Reason::Repeat }))
    }

    /// `graph` with the match's outputs computed by the replacement, where its last node was.
    fn apply(&self, graph: &Graph, found: &Match) -> Option<Graph> {
        let next = self.recipes[found.rule].as_ref()?.instantiate(graph, &found.bound)?;
        let (old, all) = (graph.nodes.len() as u16, next.nodes.len() as u16);
        self.dataflow.schedule(
            next,
            (0..=found.last).chain(old..all).chain(found.last + 1..old),
            &[],
        )
    }
}
