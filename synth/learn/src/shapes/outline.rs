//! Shapes as plain data, which means the same in every run on one machine.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use synth_isa::{Instruction, Machine};
use synth_program::{Dataflow, Graph, Node, Value};

use super::{Form, Grammar, Shapes};

/// A [`Form`] that needs no tree. Shorter ones sort first.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Outline {
    pub length: usize,
    steps: Vec<PlainNode>,
    pub live: u16,
}

/// A [`Node`], by numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct PlainNode {
    opcode: u16,
    args: SmallVec<Arg, 4>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Arg {
    Input(u16),
    Result(u16, u8),
    Zero(u8),
    Immediate(u16),
}

impl Shapes<'_> {
    pub fn outline(&self, form: Form) -> Outline {
        let machine = self.grammar.dataflow.machine;
        let nodes = self.graph(form.shape).nodes;
        let steps = nodes.iter().map(|node| PlainNode::new(machine, node)).collect();
        Outline { length: nodes.len(), steps, live: form.live }
    }

    /// Seeds whatever is random about a form. Its number would not do: that depends on the
    /// longest length of the run.
    pub fn seed(&self, form: Form) -> u64 {
        let Outline { steps, live, .. } = self.outline(form);
        let code = |&arg: &Arg| match arg {
            Arg::Input(input) => u64::from(input) << 2,
            Arg::Result(node, result) => (u64::from(node) << 8 | u64::from(result)) << 2 | 1,
            Arg::Zero(file) => u64::from(file) << 2 | 2,
            Arg::Immediate(_) => 3,
        };
        let codes =
            steps.iter().flat_map(|step| step.args.iter().map(code).chain([step.opcode.into()]));
        codes.fold(live.into(), mix)
    }
}

impl Grammar<'_> {
    /// The graph of an outline, with 0 for each immediate.
    pub fn graph(&self, outline: &Outline) -> Graph {
        let mut graph = Graph::default();
        for step in &outline.steps {
            self.push(&mut graph, step.node(self.dataflow.machine));
        }
        graph.outputs = self.outputs(&graph, outline.live);
        graph
    }
}

impl Outline {
    /// Whether its numbers stand for the opcodes of `pattern`, which may have copies besides.
    pub fn fits(&self, dataflow: &Dataflow<'_>, pattern: &[Instruction]) -> bool {
        let is = |step: &PlainNode, inst: &Instruction| {
            usize::from(step.opcode) == inst.opcode.index()
                && step.args.len() == dataflow.signature(inst.opcode).args.len()
        };
        let has_step = |inst: &Instruction| self.steps.iter().any(|step| is(step, inst));
        self.steps.iter().all(|step| pattern.iter().any(|inst| is(step, inst)))
            && pattern.iter().all(|inst| has_step(inst) || dataflow.is_copy(inst.opcode))
    }

    /// The outline of a graph whose one output is its last node's one result.
    pub fn of_window(machine: &Machine, graph: &Graph) -> Self {
        let steps: Vec<PlainNode> =
            graph.nodes.iter().map(|node| PlainNode::new(machine, node)).collect();
        Outline { length: steps.len(), live: 1 << (steps.len() - 1), steps }
    }
}

impl PlainNode {
    pub fn new(machine: &Machine, node: &Node) -> Self {
        let arg = |&value: &Value| match value {
            Value::Input(input) => Arg::Input(input),
            Value::Result(node, result) => Arg::Result(node, result),
            Value::Zero(file) => {
                Arg::Zero(machine.files().take_while(|&other| other != file).count() as u8)
            }
            Value::Immediate(index) => Arg::Immediate(index),
        };
        PlainNode { opcode: node.opcode.index() as u16, args: node.args.iter().map(arg).collect() }
    }

    pub fn node(&self, machine: &Machine) -> Node {
        const SAME: &str = "saved work is keyed by its machine";
        let value = |&arg: &Arg| match arg {
            Arg::Input(input) => Value::Input(input),
            Arg::Result(node, result) => Value::Result(node, result),
            Arg::Zero(file) => Value::Zero(machine.files().nth(file.into()).expect(SAME)),
            Arg::Immediate(index) => Value::Immediate(index),
        };
        let opcode = machine.opcodes().nth(self.opcode.into()).expect(SAME);
        Node { opcode, args: self.args.iter().map(value).collect(), home: None }
    }
}

/// Adds a word to a hash that is the same on every platform.
pub(crate) fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(23) ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
