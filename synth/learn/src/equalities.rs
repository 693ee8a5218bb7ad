//! A small set of equalities that, with the cheaper rules, generates all that hold between
//! short expressions.
//!
//! Expressions are built size by size from one of each behaviour. Where two that test equal
//! are not yet joined by instances of known equalities, the simplest such pair is proved and
//! becomes one. Immediates are left out: the cheaper rules tie them to the register forms.

mod egraph;

use std::collections::BTreeMap;
use std::time::Instant;

use egraph::{EGraph, Tree};
use rustc_hash::FxHashMap;
use synth_check::{Proved, Verdict, prove, within};
use synth_isa::term::simd::{Lane, Lanes, Tests};
use synth_isa::{FileId, OpcodeId, Rule};
use synth_program::{Class, Graph, Node, Slot, Value};

use super::pair_evaluator::{PairEvaluator, Test};
use super::pools::alone;
use super::record::{Found, Inferred};
use super::to_rule::allocate;
use super::{Counts, Learner};
use crate::config::CONFIG;

/// The values of an expression on all tests.
type Values<L> = [Lanes<L>; CONFIG.equality_blocks];

/// The search within one register file, and what it keeps from pass to pass.
struct Search<'a, L: Lane> {
    learner: &'a Learner<'a, L>,
    file: FileId,
    tests: Tests<L>,
    /// `None` for an equality that the solver gave up on.
    decided: FxHashMap<Rule, Option<Proved<Rule>>>,
    counts: Counts,
}

/// The expressions of one pass.
struct Pass<L: Lane> {
    egraph: EGraph,
    /// The values of each class that can still be an operand.
    values: Vec<Values<L>>,
    /// The class of each fingerprint.
    classes: FxHashMap<u64, usize>,
    equalities: Vec<(Tree, Tree)>,
    rules: Vec<Rule>,
    /// Classes in which two expressions turned out to differ, and an input on which they do.
    refuted: BTreeMap<usize, Test>,
}

impl<L: Lane> Learner<'_, L> {
    pub(super) fn equalities(&self) -> Inferred {
        let (machine, mut inferred) = (self.dataflow.machine, Inferred::default());
        for file in
            machine.files().filter(|&file| !self.dataflow.is_exclusive(Class::Register(file)))
        {
            let tests = Tests::new(&[machine[file].width], CONFIG.equality_blocks);
            let (decided, counts) = Default::default();
            let mut search = Search { learner: self, file, tests, decided, counts };
            let found = (1..=CONFIG.equality_passes)
                .find_map(|pass| search.pass(pass == CONFIG.equality_passes));
            let Search { mut decided, mut counts, .. } = search;
            for rule in found.into_iter().flatten() {
                match decided.remove(&rule).flatten() {
                    Some(proved) => {
                        let (outline, covers) = Default::default();
                        inferred.rules.push(Found { rule: proved, example: rule, outline, covers });
                    }
                    None => counts.undecided.push(rule),
                }
            }
            inferred.counts += counts;
        }
        inferred.counts.proved += inferred.rules.len() as u64;
        inferred
    }
}

impl<L: Lane> Search<'_, L> {
    /// `None` if the tests were too weak. They have then been strengthened.
    fn pass(&mut self, is_last: bool) -> Option<Vec<Rule>> {
        let (settings, width) =
            (self.learner.settings, self.learner.dataflow.machine[self.file].width);
        let variables = settings
            .max_inputs
            .unwrap_or(CONFIG.equality_variables)
            .min(2 * CONFIG.equality_variables);
        let lanes = |variable| {
            std::array::from_fn(|block| *self.tests.blocks[block].lanes(width, variable))
        };
        let values: Vec<Values<L>> = (0..variables).map(lanes).collect();
        let classes = values.iter().map(fingerprint).zip(0..).collect();
        let (equalities, rules, refuted) = Default::default();
        let mut pass =
            Pass { egraph: EGraph::new(variables), values, classes, equalities, rules, refuted };
        for size in 1..=settings.max_length {
            let first = pass.egraph.start_size();
            self.operators().into_iter().for_each(|opcode| self.build(&mut pass, opcode, size));
            pass.equalities.iter().for_each(|(left, right)| pass.egraph.apply(left, right));
            for (node, tree) in pass.egraph.strays(first) {
                self.join(&mut pass, node, tree, is_last);
            }
            if !pass.refuted.is_empty() {
                self.counts.refuted += pass.refuted.len() as u64;
                pass.refuted.values().for_each(|test| self.tests.join(test));
                return None;
            }
        }
        Some(pass.rules)
    }

    /// The opcodes that are functions within the file.
    fn operators(&self) -> Vec<OpcodeId> {
        let (dataflow, class) = (self.learner.dataflow, Class::Register(self.file));
        let is_flag = |&(_, result): &(_, Class)| {
            matches!(result, Class::Register(_)) && dataflow.is_exclusive(result)
        };
        let is_operator = |&opcode: &OpcodeId| {
            let signature = dataflow.signature(opcode);
            signature.args.iter().all(|&(_, slot)| slot == Slot::Value(class))
                && signature
                    .results
                    .split_first()
                    .is_some_and(|(first, rest)| first.1 == class && rest.iter().all(is_flag))
                && !dataflow.is_copy(opcode)
        };
        self.learner.shapes.grammar.opcodes.iter().copied().filter(is_operator).collect()
    }

    /// Adds every expression of `size` with `opcode` on top.
    fn build(&self, pass: &mut Pass<L>, opcode: OpcodeId, size: usize) {
        let mut pair = PairEvaluator::<L>::default();
        pair.load(self.learner.dataflow, &alone(self.learner.shapes.grammar, opcode), None);
        for children in pass.egraph.operands(pair.lowered.inputs.len(), size - 1) {
            let result = std::array::from_fn(|block| {
                for (&var, &class) in pair.lowered.inputs.iter().flatten().zip(&children) {
                    pair.evaluator.set(var, &pass.values[class][block]);
                }
                pair.run(&[], &[]);
                *pair.evaluator.lanes(pair.first.outputs[0])
            });
            let fresh = pass.classes.len();
            let class = *pass.classes.entry(fingerprint(&result)).or_insert(fresh);
            if class == fresh && size < self.learner.settings.max_length {
                pass.values.push(result);
            }
            pass.egraph.add(opcode, children, class);
        }
    }

    /// Makes an equality of `node` and its class's anchor, unless known rules lead there.
    fn join(&mut self, pass: &mut Pass<L>, node: usize, tree: Tree, is_last: bool) {
        let (dataflow, class, anchor) =
            (self.learner.dataflow, pass.egraph.class(node), pass.egraph.anchor(node));
        if pass.refuted.contains_key(&class)
            || anchor.is_some_and(|anchor| pass.egraph.are_joined(node, anchor))
            || self.learner.rewriter.gain(&graphs(self.file, [&tree])[0], |_, _| true).is_some()
        {
            return;
        }
        let Some(other) = anchor.map(|anchor| pass.egraph.tree(anchor)) else {
            return pass.egraph.set_anchor(node);
        };
        let (left, right) = if other.variables().len() > tree.variables().len() {
            (other, tree)
        } else {
            (tree, other)
        };
        let [pattern, replacement] = graphs(self.file, [&left, &right]);
        if let Some(allocated) = [false, true]
            .into_iter()
            .find_map(|in_place| allocate(dataflow, &pattern, &replacement, in_place))
        {
            if !self.decided.contains_key(&allocated.rule) {
                let started = Instant::now();
                let verdict =
                    prove(dataflow.machine, allocated.rule.clone(), &within(CONFIG.patient_work))
                        .expect("a rule without symbols runs");
                self.counts.proving += started.elapsed();
                if let (Err(Verdict::Different(inputs)), false) = (&verdict, is_last) {
                    let variables = Tree::variables_of(&[&left, &right]);
                    let naming: Vec<u8> = variables.into_iter().map(|n| n as u8).collect();
                    pass.refuted.insert(class, allocated.read(dataflow.machine, &naming, inputs).0);
                    return;
                }
                self.decided.insert(allocated.rule.clone(), verdict.ok());
            }
            pass.rules.push(allocated.rule);
        }
        pass.egraph.apply(&left, &right);
        pass.equalities.push((left, right));
        self.learner.progress.advance(1);
    }
}

fn fingerprint<L: Lane>(blocks: &Values<L>) -> u64 {
    blocks.iter().fold(0, |sum: u64, lanes| sum.mix() ^ lanes.fingerprint())
}

/// Expressions as graphs over the same inputs, numbered as they first occur.
fn graphs<const N: usize>(file: FileId, trees: [&Tree; N]) -> [Graph; N] {
    fn add(graph: &mut Graph, variables: &[usize], tree: &Tree) -> Value {
        let (opcode, children) = match tree {
            Tree::Variable(variable) => {
                let input = variables.iter().position(|known| known == variable);
                return Value::Input(input.expect("listed") as u16);
            }
            Tree::Apply(opcode, children) => (*opcode, children),
        };
        let args = children.iter().map(|child| add(graph, variables, child)).collect();
        let node = Node { opcode, args, home: None };
        let position = graph.nodes.iter().position(|known| *known == node).unwrap_or_else(|| {
            graph.nodes.push(node);
            graph.nodes.len() - 1
        });
        Value::Result(position as u16, 0)
    }
    let variables = Tree::variables_of(&trees);
    trees.map(|tree| {
        let inputs = variables.iter().map(|_| Class::Register(file)).collect();
        let mut graph = Graph { inputs, ..Graph::default() };
        let output = add(&mut graph, &variables, tree);
        graph.outputs.push(output);
        graph
    })
}
