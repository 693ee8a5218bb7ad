//! A small set of equalities that, with the cheaper rules, generates all that hold between
//! short expressions.
//!
//! Expressions are built size by size from one of each behaviour. Where two that test equal
//! are not yet joined by instances of known equalities, the simplest such pair is proved and
//! becomes one. Immediates are left out: the cheaper rules tie them to the register forms.

mod egraph;

use std::time::Instant;

use rustc_hash::FxHashMap;
use synth_corpus::{Class, Graph, Node, Slot, Value};
use synth_isa::execute::Unknown;
use synth_isa::term::{Inputs, VarId};
use synth_isa::{FileId, OpcodeId, Rule};

use super::bench::{Bench, Test};
use super::pools::alone;
use super::spell::{Spelled, place};
use super::{Learner, Rules};
use crate::check::Verdict;
use crate::prove::{Proved, prove, within};
use crate::simd::{Lane, Lanes, Tests};
use egraph::{EGraph, Tree};

const VARIABLES: usize = 3;
const BLOCKS: usize = 8;
const WORK: u64 = 1_000_000;

/// Each counterexample starts the search again. After this many, they count as undecided.
const MAX_RESTARTS: usize = 256;

/// `None` for an equality that the solver gave up on.
type Decided = FxHashMap<Rule, Option<Proved<Rule>>>;

impl<L: Lane> Learner<'_, L> {
    pub(super) fn equalities(&mut self) -> Rules {
        let mut rules = Rules::new();
        for file in self
            .dataflow
            .machine
            .files()
            .filter(|&file| !self.dataflow.is_exclusive(Class::Register(file)))
        {
            let (mut decided, mut restarts) = (Decided::default(), 0);
            let mut tests = Tests::<L>::new(&[self.dataflow.machine[file].width], BLOCKS);
            let found = loop {
                match self.generate(file, &tests, &mut decided, restarts < MAX_RESTARTS) {
                    Ok(found) => break found,
                    Err(test) => tests.join(&test),
                }
                self.counts.refuted += 1;
                restarts += 1;
            };
            for rule in found {
                match decided.remove(&rule).flatten() {
                    Some(proved) => rules.push((proved, rule)),
                    None => self.counts.undecided.push(rule),
                }
            }
        }
        self.counts.proved += rules.len() as u64;
        rules
    }

    /// The opcodes that are functions within `file`.
    fn operators(&self, file: FileId) -> Vec<OpcodeId> {
        let class = Class::Register(file);
        let is_operator = |&opcode: &OpcodeId| {
            let signature = self.dataflow.signature(opcode);
            let is_flag = |&(_, own): &(_, Class)| {
                matches!(own, Class::Register(_)) && self.dataflow.is_exclusive(own)
            };
            signature.args.iter().all(|&(_, slot)| slot == Slot::Value(class))
                && signature
                    .results
                    .split_first()
                    .is_some_and(|(first, rest)| first.1 == class && rest.iter().all(is_flag))
                && !self.dataflow.is_copy(opcode)
        };
        self.shapes.grammar.opcodes.iter().copied().filter(is_operator).collect()
    }

    /// Fails with a test that tells two expressions apart which the others did not.
    fn generate(
        &mut self,
        file: FileId,
        tests: &Tests<L>,
        decided: &mut Decided,
        may_restart: bool,
    ) -> Result<Vec<Rule>, Test> {
        let (dataflow, operators) = (self.dataflow, self.operators(file));
        let width = dataflow.machine[file].width;
        let variables = self.settings.max_inputs.unwrap_or(VARIABLES).min(2 * VARIABLES);
        let lanes =
            |variable| std::array::from_fn(|block| *tests.blocks[block].lanes(width, variable));
        let mut values: Vec<[Lanes<L>; BLOCKS]> = (0..variables).map(lanes).collect();
        let mut classes: FxHashMap<u64, usize> = values.iter().map(fingerprint).zip(0..).collect();
        let mut egraph = EGraph::new(variables);
        let (mut known, mut rules, mut bench) =
            (Vec::<(Tree, Tree)>::new(), Vec::new(), Bench::<L>::default());
        for size in 1..=self.settings.max_length {
            let first = egraph.start_size();
            for &opcode in &operators {
                bench.load(dataflow, &alone(self.shapes.grammar, opcode), None);
                for children in egraph.operands(bench.lowered.inputs.len(), size - 1) {
                    let result = std::array::from_fn(|block| {
                        let inputs = bench.lowered.inputs.iter().flatten().zip(&children);
                        inputs.for_each(|(&var, &class)| {
                            bench.evaluator.set(var, &values[class][block])
                        });
                        bench.run(&[], &[]);
                        *bench.evaluator.lanes(bench.first.outputs[0])
                    });
                    let fresh = classes.len();
                    let class = *classes.entry(fingerprint(&result)).or_insert(fresh);
                    values.extend(
                        (class == fresh && size < self.settings.max_length).then_some(result),
                    );
                    egraph.add(opcode, children, class);
                }
            }
            known.iter().for_each(|(left, right)| egraph.apply(left, right));
            for (node, tree) in egraph.strays(first) {
                let anchor = egraph.anchor(node);
                if anchor.is_some_and(|anchor| egraph.are_joined(node, anchor))
                    || self.rewriter.gain(&graphs(file, [&tree])[0], |_, _| true).is_some()
                {
                    continue;
                }
                let Some(anchor) = anchor else {
                    egraph.set_anchor(node);
                    continue;
                };
                let other = egraph.tree(anchor);
                let (left, right) = if other.variables().len() > tree.variables().len() {
                    (other, tree)
                } else {
                    (tree, other)
                };
                let [pattern, replacement] = graphs(file, [&left, &right]);
                if let Some(spelled) = place(dataflow, &pattern, &replacement, false)
                    .or_else(|| place(dataflow, &pattern, &replacement, true))
                {
                    if !decided.contains_key(&spelled.rule) {
                        let started = Instant::now();
                        let verdict = prove(dataflow.machine, spelled.rule.clone(), &within(WORK))
                            .expect("a rule without symbols runs");
                        self.counts.proving += started.elapsed();
                        if let (Err(Verdict::Different(inputs)), true) = (&verdict, may_restart) {
                            return Err(self.test_of(
                                &spelled,
                                &Tree::variables_of(&[&left, &right]),
                                inputs,
                            ));
                        }
                        decided.insert(spelled.rule.clone(), verdict.ok());
                    }
                    rules.push(spelled.rule);
                }
                egraph.apply(&left, &right);
                known.push((left, right));
                self.progress.advance(1);
            }
        }
        Ok(rules)
    }

    /// A counterexample to a rule whose input n is the variable `variables[n]`.
    fn test_of(&self, spelled: &Spelled, variables: &[usize], inputs: &impl Inputs) -> Test {
        let machine = self.dataflow.machine;
        let start = spelled.rule.obligation(machine).expect("it was just decided").start;
        let value = |(unknown, number): (&Unknown, u32)| {
            let &Unknown::Register(register) = unknown else { return None };
            let input = spelled.inputs.iter().position(|&own| own == Some(register))?;
            Some((machine[register].width, variables[input], inputs.var(VarId(number))))
        };
        start.unknowns().zip(0..).filter_map(value).collect()
    }
}

fn fingerprint<L: Lane>(blocks: &[Lanes<L>; BLOCKS]) -> u64 {
    blocks.iter().fold(0, |sum: u64, lanes| sum.mix() ^ lanes.fingerprint())
}

/// Expressions as graphs over the same inputs, numbered as they first occur.
fn graphs<const N: usize>(file: FileId, trees: [&Tree; N]) -> [Graph; N] {
    fn add(graph: &mut Graph, variables: &[usize], tree: &Tree) -> Value {
        let (opcode, children) = match tree {
            Tree::Variable(own) => {
                return Value::Input(
                    variables.iter().position(|known| known == own).expect("listed") as u16,
                );
            }
            Tree::Apply(opcode, children) => (*opcode, children),
        };
        let node = Node {
            opcode,
            args: children.iter().map(|child| add(graph, variables, child)).collect(),
            home: None,
        };
        let position = graph.nodes.iter().position(|known| *known == node).unwrap_or_else(|| {
            graph.nodes.push(node);
            graph.nodes.len() - 1
        });
        Value::Result(position as u16, 0)
    }
    let variables = Tree::variables_of(&trees);
    trees.map(|tree| {
        let mut graph = Graph {
            inputs: variables.iter().map(|_| Class::Register(file)).collect(),
            ..Graph::default()
        };
        let output = add(&mut graph, &variables, tree);
        graph.outputs.push(output);
        graph
    })
}
