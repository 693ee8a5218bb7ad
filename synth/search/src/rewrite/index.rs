//! A discrimination tree: a trie of patterns, so that matching takes time for the graph and not
//! for the table.
//!
//! A pattern is a string of tokens. It starts at the last node, and goes on to nodes that produce
//! or use a value which was seen already. At each it names the opcode, and then says of each
//! argument and result whether it is new, seen before, or a literal.

use smallvec::SmallVec;
use synth_isa::{OpcodeId, Operand};
use synth_program::{Dataflow, Graph, Node, Slot, Value};

use super::{CompiledRule, RuleId};
use crate::config::CONFIG;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Token {
    /// Go to the node that makes the nth value seen.
    Producer(u8),
    /// Go to a node that uses the nth value seen.
    User(u8),
    /// Go to any node nearby.
    Other,
    Opcode(OpcodeId),
    New,
    Seen(u8),
    Literal(u64),
    Zero,
}

/// A value that a match has seen. Constants are held reduced to what their opcode reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bound {
    Value(Value),
    Constant(u64),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Match {
    pub rule: RuleId,
    /// The values, in the order in which the pattern's tokens first see them.
    pub bound: SmallVec<Bound, 12>,
    /// The nodes that it has visited, all different.
    pub nodes: SmallVec<u16, 4>,
}

impl Match {
    pub fn last(&self) -> u16 {
        self.nodes.iter().copied().max().unwrap_or(0)
    }
}

#[derive(Clone, Debug, Default)]
struct State {
    /// The transitions, sorted by token.
    next: Vec<(Token, u32)>,
    rules: Vec<RuleId>,
}

#[derive(Clone, Debug)]
pub(super) struct Index(Vec<State>);

impl Default for Index {
    fn default() -> Self {
        Index(vec![State::default()])
    }
}

fn arguments(dataflow: &Dataflow<'_>, graph: &Graph, node: &Node) -> SmallVec<Bound, 6> {
    let bound = |(&arg, &(_, slot)): (&Value, &(_, Slot))| match (graph.immediate(arg), slot) {
        (Some(&Operand::Constant(word)), Slot::Immediate(_, period)) => {
            Bound::Constant(period.map_or(word, |period| word % period))
        }
        _ => Bound::Value(arg),
    };
    node.args.iter().zip(&dataflow.signature(node.opcode).args).map(bound).collect()
}

/// The arguments and then the results of a node.
fn values(dataflow: &Dataflow<'_>, graph: &Graph, position: usize) -> SmallVec<Bound, 6> {
    let mut values = arguments(dataflow, graph, &graph.nodes[position]);
    values.extend(graph.results(dataflow, position).map(|(result, _)| Bound::Value(result)));
    values
}

/// Whether two nodes over the values of `graph` compute the same.
pub(super) fn alike(dataflow: &Dataflow<'_>, graph: &Graph, a: &Node, b: &Node) -> bool {
    if a.opcode != b.opcode {
        return false;
    }
    let (args, mut other) = (arguments(dataflow, graph, a), arguments(dataflow, graph, b));
    let is_same = args == other;
    dataflow.signature(a.opcode).commutes.inspect(|&(first, second)| other.swap(first, second));
    is_same || args == other
}

impl Index {
    /// Adds a pattern, and tells `compiled` the order in which its values are seen.
    pub fn insert(
        &mut self,
        dataflow: &Dataflow<'_>,
        compiled: &mut CompiledRule,
        rule: RuleId,
    ) -> Option<()> {
        let pattern = &compiled.pattern;
        let mut unvisited: Vec<usize> = (0..pattern.nodes.len()).collect();
        let (mut tokens, mut seen) = (Vec::new(), Vec::<Value>::new());
        let mut position = unvisited.pop()?;
        loop {
            tokens.push(Token::Opcode(pattern.nodes[position].opcode));
            for value in values(dataflow, pattern, position) {
                tokens.push(match value {
                    Bound::Constant(word) => Token::Literal(word),
                    Bound::Value(Value::Zero(_)) => Token::Zero,
                    Bound::Value(value) => match seen.iter().position(|&known| known == value) {
                        Some(known) => Token::Seen(known.try_into().ok()?),
                        None => {
                            seen.push(value);
                            Token::New
                        }
                    },
                });
            }
            if unvisited.is_empty() {
                break;
            }
            let links = |link: fn(u8) -> Token, joins: &dyn Fn(usize, Value) -> bool| {
                let node = |(&value, n): (&Value, u8)| {
                    Some((link(n), unvisited.iter().position(|&node| joins(node, value))?))
                };
                seen.iter().zip(0..=u8::MAX).find_map(node)
            };
            let makes =
                |node, value| matches!(value, Value::Result(from, _) if usize::from(from) == node);
            let uses = |node: usize, value| {
                !matches!(value, Value::Immediate(_)) && pattern.nodes[node].args.contains(&value)
            };
            let link = links(Token::Producer, &makes).or_else(|| links(Token::User, &uses));
            let (link, next) = link.unwrap_or((Token::Other, 0));
            tokens.push(link);
            position = unvisited.remove(next);
        }
        let end = tokens.into_iter().fold(0, |state, token| self.child(state, token));
        self.0[end].rules.push(rule);
        compiled.seen = seen;
        Some(())
    }

    fn child(&mut self, state: usize, token: Token) -> usize {
        let fresh = self.0.len();
        let next = &mut self.0[state].next;
        match next.binary_search_by_key(&token, |&(known, _)| known) {
            Ok(found) => next[found].1 as usize,
            Err(place) => {
                next.insert(place, (token, fresh as u32));
                self.0.push(State::default());
                fresh
            }
        }
    }

    /// Reports every place where a pattern fits. Conditions are not looked at.
    pub fn matches(&self, dataflow: &Dataflow<'_>, graph: &Graph, report: impl FnMut(&Match)) {
        let mut matcher = Matcher { index: self, dataflow, graph, found: Match::default(), report };
        (0..graph.nodes.len()).for_each(|position| matcher.visit(&self.0[0], position));
    }
}

struct Matcher<'a, F> {
    index: &'a Index,
    dataflow: &'a Dataflow<'a>,
    graph: &'a Graph,
    found: Match,
    report: F,
}

impl<'a, F: FnMut(&Match)> Matcher<'a, F> {
    fn follow(&self, state: &State, token: Token) -> Option<&'a State> {
        let found = state.next.binary_search_by_key(&token, |&(known, _)| known).ok()?;
        Some(&self.index.0[state.next[found].1 as usize])
    }

    /// A node also matches a pattern that has fewer flags, since that refines it.
    fn visit(&mut self, state: &State, position: usize) {
        let (machine, opcode) = (self.dataflow.machine, self.graph.nodes[position].opcode);
        self.visit_as(opcode, state, position);
        if machine.values().is_some() {
            machine.relaxations(opcode).for_each(|relaxed| self.visit_as(relaxed, state, position));
        }
    }

    fn visit_as(&mut self, opcode: OpcodeId, state: &State, position: usize) {
        let Some(state) = self.follow(state, Token::Opcode(opcode)) else { return };
        if self.found.nodes.contains(&(position as u16)) {
            return;
        }
        self.found.nodes.push(position as u16);
        let mut values = values(self.dataflow, self.graph, position);
        self.read(state, &values);
        if let Some((a, b)) =
            self.dataflow.signature(opcode).commutes.filter(|&(a, b)| values[a] != values[b])
        {
            values.swap(a, b);
            self.read(state, &values);
        }
        self.found.nodes.pop();
    }

    /// Matches what is left of one node's values, in every way that they can be read.
    fn read(&mut self, state: &'a State, values: &[Bound]) {
        let Some((&value, rest)) = values.split_first() else { return self.leave(state) };
        let exact = match value {
            Bound::Constant(word) => self.follow(state, Token::Literal(word)),
            Bound::Value(Value::Zero(_)) => self.follow(state, Token::Zero),
            Bound::Value(_) => None,
        };
        exact.inspect(|next| self.read(next, rest));
        for &(token, next) in
            state.next.iter().take_while(|(token, _)| matches!(token, Token::New | Token::Seen(_)))
        {
            let next = &self.index.0[next as usize];
            match token {
                Token::Seen(known) if self.found.bound[usize::from(known)] == value => {
                    self.read(next, rest)
                }
                Token::New => {
                    self.found.bound.push(value);
                    self.read(next, rest);
                    self.found.bound.pop();
                }
                _ => {}
            }
        }
    }

    /// Reports the patterns that end here, and goes on to the next node of the others.
    fn leave(&mut self, state: &'a State) {
        for &rule in &state.rules {
            self.found.rule = rule;
            (self.report)(&self.found);
        }
        let (nodes, last) = (&self.graph.nodes, usize::from(self.found.last()));
        let near =
            last.saturating_sub(CONFIG.match_reach)..nodes.len().min(last + CONFIG.match_reach);
        for &(link, next) in &state.next {
            let next = &self.index.0[next as usize];
            let seen = |known: u8| self.found.bound[usize::from(known)];
            match link {
                Token::Producer(known) => {
                    if let Bound::Value(Value::Result(node, _)) = seen(known) {
                        self.visit(next, node.into());
                    }
                }
                Token::User(known) => {
                    let Bound::Value(value) = seen(known) else { continue };
                    let users = near.clone().filter(|&node| nodes[node].args.contains(&value));
                    users.for_each(|node| self.visit(next, node));
                }
                Token::Other => near.clone().for_each(|node| self.visit(next, node)),
                _ => {}
            }
        }
    }
}
