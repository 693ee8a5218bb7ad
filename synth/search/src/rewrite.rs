//! Applies rules to dataflow graphs until none gains anything.
//!
//! Each step lowers the graph's cost, or keeps it and lowers its depth, so this always ends.

mod canonical;
mod compiled_rule;
mod context;
mod index;

use std::borrow::Cow;
use std::cell::LazyCell;
use std::cmp::{Ordering, Reverse};

pub use canonical::canonical_order;
use canonical::{Change, Respelled};
pub use compiled_rule::CompiledRule;
use context::Discharge;
use index::{Index, Match, alike};
use smallvec::SmallVec;
use synth_isa::{Metric, Rule};
use synth_program::{Around, Dataflow, Graph, GraphBits, Value};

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

/// A rule that matches all of a graph, and what it makes of that.
#[derive(Clone, Debug)]
pub struct WholeMatch {
    /// The rule.
    pub rule: RuleId,
    /// Its replacement, over the graph's inputs.
    pub graph: Graph,
    /// Whether known bits settle its condition. If not, it takes a proof.
    pub is_settled: bool,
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
    has_contexts: bool,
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
            has_contexts: false,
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
        self.has_contexts |= compiled.as_ref().is_some_and(CompiledRule::has_context);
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

    /// Every rule whose pattern is all of `graph` and whose context may hold, whatever it costs.
    pub fn whole_matches(&self, graph: &Graph, around: Around<'_>) -> Vec<WholeMatch> {
        let applied = |(found, discharge): (Match, _)| {
            let is_settled = discharge == Discharge::Wholly;
            Some(WholeMatch { rule: found.rule, graph: self.apply(graph, &found)?, is_settled })
        };
        self.whole(graph, around).into_iter().filter_map(applied).collect()
    }

    /// Whether some rule has all of `graph` as its pattern, and is known to hold there.
    pub fn applies_to_all_of(&self, graph: &Graph, around: Around<'_>) -> bool {
        self.whole(graph, around).iter().any(|(_, discharge)| *discharge == Discharge::Wholly)
    }

    /// Whether a canonical rule respells a node of `graph`, whatever its context.
    pub fn respells(&self, graph: &Graph) -> bool {
        !self.matches(graph, |rule, _| rule.is_canonical && !rule.has_context()).is_empty()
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
        let mut gains = |next: Option<Graph>, reason, may_level: bool| {
            let next = next?;
            match self.metric.rank(next.cost(&self.dataflow)).cmp(&self.metric.rank(cost)) {
                Ordering::Less if accept(&next, reason) => return Some((next, reason)),
                Ordering::Equal if may_level && depth(&next) < depth(graph) => {
                    level.push((next, reason))
                }
                _ => {}
            }
            None
        };
        let mut bypasses =
            (0..graph.nodes.len()).filter_map(|position| self.bypass(graph, position));
        let cheaper = bypasses.find_map(|(next, reason)| gains(next, reason, true)).or_else(|| {
            let (respelled, matches) = self.candidates(graph);
            let freed = respelled.iter().flat_map(|respelled| self.freed(graph, respelled));
            let applied = matches.iter().map(|(found, is_respelled)| match &respelled {
                Some(respelled) if *is_respelled => {
                    (self.apply(&respelled.only(graph, &found.nodes), found), found.rule, true)
                }
                _ => (self.apply(graph, found), found.rule, true),
            });
            let mut steps = freed.map(|(next, rule)| (next, rule, false)).chain(applied);
            steps.find_map(|(next, rule, may_level)| gains(next, Reason::Rule(rule), may_level))
        });
        cheaper.or_else(|| level.into_iter().find(|(next, reason)| accept(next, *reason)))
    }

    /// The matches of all but canonical rules, the most promising first, each with whether it is in
    /// the respelled graph.
    fn candidates(&self, graph: &Graph) -> (Option<Respelled>, Vec<(Match, bool)>) {
        // A lone node has no context, and its own rules say more plainly what becomes of it.
        let mut matches =
            self.matches(graph, |rule, _| graph.nodes.len() > 1 || !rule.has_context());
        let mut respelled = None;
        for found in matches.extract_if(.., |found| {
            self.rule(found).is_canonical && !self.rule(found).has_context()
        }) {
            respelled.get_or_insert_with(|| Respelled::new(graph)).apply(self.rule(&found), &found);
        }
        // So far each node computes what it did, and the analyses see more in its canonical form.
        let plain = respelled.as_ref().map_or(graph, |respelled| &respelled.graph);
        let needs_bits = graph.nodes.len() > 1 && self.has_contexts();
        let bits = needs_bits.then(|| GraphBits::of(&self.dataflow, plain, Around::default()));
        let holds = |rule: &CompiledRule, found: &Match| {
            !rule.has_context()
                || bits.as_ref().is_some_and(|bits| {
                    rule.discharge(graph, &found.bound, || bits) == Discharge::Wholly
                })
        };
        matches.retain(|found| holds(self.rule(found), found));
        for found in matches.extract_if(.., |found| self.rule(found).is_canonical) {
            respelled.get_or_insert_with(|| Respelled::new(graph)).apply(self.rule(&found), &found);
        }
        let mut all: Vec<_> = matches.into_iter().map(|found| (found, false)).collect();
        if let Some(respelled) = &respelled {
            let is_new = |rule: &CompiledRule, found: &Match| {
                !rule.is_canonical && respelled.serves(rule, found) && holds(rule, found)
            };
            all.extend(
                self.matches(&respelled.graph, is_new).into_iter().map(|found| (found, true)),
            );
        }
        all.sort_by_key(|(found, is_respelled)| {
            (Reverse(self.rule(found).saving(self.metric)), *is_respelled, found.rule)
        });
        (respelled, all)
    }

    /// What comes of one respelling alone, where it frees a node or makes two alike.
    fn freed(
        &self,
        graph: &Graph,
        respelled: &Respelled,
    ) -> impl Iterator<Item = (Option<Graph>, RuleId)> {
        let (nodes, all) = (&respelled.graph.nodes, || 0..graph.nodes.len() as u16);
        respelled.changes.iter().flat_map(move |&Change { node, rule, .. }| {
            let (old, new) = (&graph.nodes[usize::from(node)], &nodes[usize::from(node)]);
            let frees = old
                .args
                .iter()
                .any(|arg| matches!(arg, Value::Result(..)) && !new.args.contains(arg));
            let freed =
                frees.then(|| self.dataflow.schedule(respelled.only(graph, &[node]), all(), &[]));
            let is_twin = |&other: &u16| {
                other != node
                    && alike(&self.dataflow, &respelled.graph, new, &nodes[usize::from(other)])
            };
            let twin = all().find(is_twin).filter(|&twin| respelled.can_combine(&[node, twin]));
            let merged = twin.and_then(|twin| {
                self.bypass(&respelled.only(graph, &[node, twin]), node.max(twin).into())
            });
            freed.into_iter().chain(merged.map(|(next, _)| next)).map(move |next| (next, rule))
        })
    }

    fn has_contexts(&self) -> bool {
        self.has_contexts || self.base.is_some_and(Rewriter::has_contexts)
    }

    fn compiled(&self, rule: RuleId) -> Option<&CompiledRule> {
        match rule.checked_sub(self.first) {
            Some(position) => self.rules[position].as_ref(),
            None => self.base?.compiled(rule),
        }
    }

    fn rule(&self, found: &Match) -> &CompiledRule {
        self.compiled(found.rule).expect("it has matched")
    }

    fn whole(&self, graph: &Graph, around: Around<'_>) -> Vec<(Match, Discharge)> {
        let bits = LazyCell::new(|| GraphBits::of(&self.dataflow, graph, around));
        let judged = |found: Match| {
            let discharge = self.rule(&found).discharge(graph, &found.bound, || &bits);
            (discharge != Discharge::No).then_some((found, discharge))
        };
        let mut matches = self.matches(graph, |_, found| found.nodes.len() == graph.nodes.len());
        matches.sort_by_key(|found| (Reverse(self.rule(found).saving(self.metric)), found.rule));
        matches.into_iter().filter_map(judged).collect()
    }

    /// Those that are `wanted` and whose symbols suit.
    fn matches(&self, graph: &Graph, wanted: impl Fn(&CompiledRule, &Match) -> bool) -> Vec<Match> {
        let mut matches = Vec::new();
        for layer in std::iter::successors(Some(self), |layer| layer.base) {
            layer.index.matches(&self.dataflow, graph, |found| {
                if layer
                    .compiled(found.rule)
                    .is_some_and(|rule| wanted(rule, found) && rule.applies(&found.bound))
                {
                    matches.push(found.clone());
                }
            });
        }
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
pub fn depth(graph: &Graph) -> usize {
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
