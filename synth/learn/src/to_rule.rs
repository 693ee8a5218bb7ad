//! Makes a rule of a pair of graphs, by allocating registers for both.

use std::collections::BTreeMap;

use synth_isa::execute::Unknown;
use synth_isa::expr::{Expr, Kind};
use synth_isa::term::simd::Lane;
use synth_isa::term::{Inputs, Valuation, VarId, mask};
use synth_isa::{Instruction, Machine, Metric, Port, Reg, Rule};
use synth_program::{Boundary, Class, Dataflow, Graph, Node, Value};
use synth_search::lower::Lowered;
use synth_search::rewrite::canonical_order;

use super::Learner;
use super::pair_evaluator::Test;

/// A rule, and the register of each of its graphs' inputs and outputs.
pub(super) struct AllocatedRule {
    pub rule: Rule,
    pub inputs: Vec<Option<Reg>>,
    outputs: Vec<Option<Reg>>,
}

impl AllocatedRule {
    /// The bits of its results that are not `demanded`.
    pub fn unused(&self, machine: &Machine, demanded: &[u64]) -> Vec<(Reg, Expr)> {
        let unused = |(&output, &bits): (&Option<Reg>, &u64)| {
            Some((output?, !bits & mask(machine[output?].width)))
        };
        let mut all: Vec<_> = self
            .outputs
            .iter()
            .zip(demanded)
            .filter_map(unused)
            .filter(|&(_, bits)| bits != 0)
            .collect();
        all.sort_unstable();
        all.into_iter()
            .map(|(register, bits)| (register, Kind::Number(bits.into()).into()))
            .collect()
    }

    /// A counterexample to the rule as a test under `naming`, and the values of its symbols and
    /// registers by name.
    pub fn read(
        &self,
        machine: &Machine,
        naming: &[u8],
        inputs: &Valuation,
    ) -> (Test, BTreeMap<String, u64>) {
        let start = self.rule.obligation(machine).expect("it has been decided").start;
        let (mut test, mut symbols) = (Test::new(), BTreeMap::new());
        for ((unknown, &var), number) in start.unknowns().zip(start.terms.vars()).zip(0..) {
            let (width, word) = (start.terms.width(var), inputs.var(VarId(number)));
            match unknown {
                Unknown::Register(register) => {
                    symbols.insert(machine.register_expr(*register).to_string(), word);
                    let input = self.inputs.iter().position(|input| *input == Some(*register));
                    test.extend(input.map(|input| (width, naming[input].into(), word)));
                }
                Unknown::StackSlot(depth) => {
                    test.push((width, Lowered::slot_unknown(*depth as usize), word))
                }
                Unknown::Symbol(name) => _ = symbols.insert(name.clone(), word),
                Unknown::IsPoison(_) | Unknown::IsUndef(_) | Unknown::Choice(_) => {}
            }
        }
        (test, symbols)
    }
}

impl<L: Lane> Learner<'_, L> {
    /// [`to_rule`], for graphs without symbols.
    pub(super) fn concrete_rule(&self, old: &Graph, new: &Graph) -> Option<AllocatedRule> {
        to_rule(self.dataflow, self.settings.metric, old, new)
    }
}

/// The rule that replaces `pattern`, if the machine can run both and it costs strictly less or
/// is canonical.
///
/// Each value gets a register of its own. Where a result is just an input, the replacement is
/// a copy; if that saves nothing, the rule is about code that works in place.
pub(super) fn to_rule(
    dataflow: &Dataflow<'_>,
    metric: Metric,
    pattern: &Graph,
    replacement: &Graph,
) -> Option<AllocatedRule> {
    let saves = |AllocatedRule { rule, .. }: &AllocatedRule| {
        let cost = |code| dataflow.machine.cost(code);
        let [before, after] = [cost(&rule.pattern), cost(&rule.replacement)];
        metric.prefers(after, before)
            || after == before && is_canonical(dataflow, pattern, replacement)
    };
    [false, true]
        .into_iter()
        .filter(|&in_place| !in_place || dataflow.machine.values().is_none())
        .filter_map(|in_place| allocate(dataflow, pattern, replacement, in_place))
        .find(saves)
}

/// Whether one instruction may be respelled as another. Flags for poison would be lost on the way.
pub(super) fn is_canonical(dataflow: &Dataflow<'_>, pattern: &Graph, replacement: &Graph) -> bool {
    let ([old], [new]) = (&pattern.nodes[..], &replacement.nodes[..]) else { return false };
    has_spellings(dataflow, pattern)
        && replacement.is_expression(dataflow)
        && canonical_order(new) < canonical_order(old)
}

/// Whether canonical rules are sought for a pattern.
pub(super) fn has_spellings(dataflow: &Dataflow<'_>, pattern: &Graph) -> bool {
    pattern.nodes.len() == 1 && pattern.is_expression(dataflow) && !dataflow.machine.is_partial()
}

/// The two graphs on registers, whatever they cost.
pub(super) fn allocate(
    dataflow: &Dataflow<'_>,
    pattern: &Graph,
    replacement: &Graph,
    in_place: bool,
) -> Option<AllocatedRule> {
    let machine = dataflow.machine;
    let mut taken: Vec<Reg> =
        (0..pattern.inputs.len()).filter_map(|input| pin(dataflow, pattern, input)).collect();
    let mut fresh = |class| {
        let Class::Register(file) = class else { return None };
        let registers = if dataflow.is_exclusive(class) {
            &machine[file].registers
        } else {
            &machine[file].scratch
        };
        let register = registers.iter().copied().find(|register| !taken.contains(register));
        taken.extend(register);
        register
    };
    let mut inputs = Vec::new();
    for (input, &class) in pattern.inputs.iter().enumerate() {
        let register = pin(dataflow, pattern, input).or_else(|| fresh(class));
        if register.is_none() && matches!(class, Class::Register(_)) {
            return None;
        }
        inputs.push(register);
    }
    let mut pattern = pattern.clone();
    let stays = |&output: &Value| match output {
        Value::Input(input) if in_place => inputs[usize::from(input)],
        _ => None,
    };
    let mut outputs: Vec<Option<Reg>> = replacement.outputs.iter().map(stays).collect();
    (1..outputs.len()).for_each(|n| {
        outputs[n] = outputs[n].filter(|register| !outputs[..n].contains(&Some(*register)))
    });
    for node in &mut pattern.nodes {
        let signature = dataflow.signature(node.opcode);
        let is_chosen = |&&(port, _): &&(Port, Class)| {
            matches!(port, Port::Operand(_)) && signature.args.iter().all(|arg| arg.0 != port)
        };
        node.home =
            signature.results.first().filter(is_chosen).and_then(|&(_, class)| fresh(class));
    }
    let all = machine.files().flat_map(|file| machine[file].scratch.iter().copied());
    let mut boundary = Boundary { inputs, outputs, writable: all.collect() };
    let (before, outputs) = dataflow.regalloc(&pattern, &boundary)?;

    let written = machine.written(&before);
    boundary.outputs = outputs;
    boundary.writable.retain(|register| {
        written.contains(register)
            || !boundary.inputs.contains(&Some(*register))
            || dataflow.is_exclusive(Class::Register(machine[*register].file))
    });
    boundary.writable.sort_by_key(|register| !written.contains(register));
    let (after, _) = dataflow.regalloc(replacement, &boundary)?;
    let used = [boundary.inputs.iter().flatten().copied().collect(), written].concat();
    let after = machine.single_assignment(&after, &used);
    let both: Vec<Instruction> = before.iter().chain(&after).cloned().collect();
    let mut dead = machine.written(&both);
    dead.retain(|&register| !boundary.outputs.contains(&Some(register)));
    dead.sort();
    let rule =
        Rule { pattern: before, replacement: after, condition: None, dead, unused: Vec::new() };
    Some(AllocatedRule { rule, inputs: boundary.inputs, outputs: boundary.outputs })
}

/// The register that an instruction reads `input` from without naming it.
fn pin(dataflow: &Dataflow<'_>, graph: &Graph, input: usize) -> Option<Reg> {
    let slots = |node: &Node| &dataflow.signature(node.opcode).args;
    let mut args = graph.nodes.iter().flat_map(|node| node.args.iter().zip(slots(node)));
    match args.find(|&(&arg, _)| arg == Value::Input(input as u16))? {
        (_, &(Port::Register(register), _)) => Some(register),
        _ => None,
    }
}
