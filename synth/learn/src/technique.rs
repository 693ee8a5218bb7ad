//! Names what a rule does, from its shape.

use std::collections::BTreeSet;

use synth_isa::term::Term;
use synth_isa::{Metric, OpcodeId, Operand, Rule};
use synth_program::{Class, Dataflow, Graph};
use synth_reports::{Kind, Technique};

use crate::to_rule::is_canonical;

/// What a rule is good for, if it saves nothing at full size.
pub(super) fn kind_if_level(dataflow: &Dataflow<'_>, rule: &Rule) -> Kind {
    let (machine, live) = (dataflow.machine, rule.live(dataflow.machine));
    let [pattern, replacement] =
        [&rule.pattern, &rule.replacement].map(|code| dataflow.lift(code, &live).0);
    let cost = machine.cost(&rule.replacement);
    let is_copy = replacement.clone().without_copies(dataflow).nodes.is_empty();
    let may_shorten = machine.at_least_sizes().cost(&rule.replacement) != cost;
    let respells = is_copy || is_canonical(dataflow, &pattern, &replacement);
    if cost != machine.cost(&rule.pattern) {
        Kind::Equal
    } else if may_shorten && (rule.has_context(machine) || !respells) {
        Kind::Shorter
    } else if respells {
        Kind::Canonical
    } else {
        Kind::Equal
    }
}

pub(super) fn classify(dataflow: &Dataflow<'_>, metric: Metric, rule: &Rule) -> Technique {
    let machine = dataflow.machine;
    let live = rule.live(machine);
    let pattern = dataflow.lift(&rule.pattern, &live).0;
    let replacement = dataflow.lift(&rule.replacement, &live).0.without_copies(dataflow);
    let joins_symbols = |operand: &Operand| {
        let Operand::Symbolic(expr) = operand else { return false };
        let symbols = expr
            .names()
            .into_iter()
            .map(|(name, _)| name)
            .filter(|name| machine.is_free_name(name));
        BTreeSet::from_iter(symbols).len() > 1
    };
    let dearest =
        |graph: &Graph| graph.nodes.iter().map(|node| metric.of(machine[node.opcode].cost)).max();
    let is_new = |opcode| pattern.nodes.iter().all(|node| node.opcode != opcode);
    // Masking a shift count is not an operation of its own.
    let operators = |opcode: OpcodeId| {
        let terms = &machine[opcode].effect.terms;
        let is_count = |id| {
            terms.ids().any(|user| matches!(terms[user], Term::Binary(op, _, count) if count == id && !op.commutes()))
        };
        terms.ids().filter(|&id| !terms[id].operands().is_empty() && !is_count(id)).count()
    };
    // Where all code uses the stack or memory, that says nothing of a rule.
    let has_registers = machine.files().len() > 0;
    let constants = |graph: &Graph| {
        graph.nodes.iter().filter(|node| dataflow.pushes_constant(node.opcode)).count()
    };
    match &replacement.nodes[..] {
        _ if rule.has_context(machine) => Technique::KnownBits,
        [_] if pattern.nodes.len() == 1 && pattern.cost(dataflow) == replacement.cost(dataflow) => {
            Technique::CanonicalForm
        }
        [] if !has_registers => Technique::NullSequence,
        [only]
            if !has_registers
                && is_new(only.opcode)
                && !dataflow.pushes_constant(only.opcode)
                && constants(&pattern) > 0 =>
        {
            Technique::SpecialInstruction
        }
        [only] if dataflow.pushes_constant(only.opcode) && !has_registers => {
            Technique::ConstantFolding
        }
        _ if !has_registers
            && (1..constants(&pattern)).contains(&constants(&replacement))
            && replacement.nodes.len() < pattern.nodes.len() =>
        {
            Technique::ConstantFolding
        }
        _ if !has_registers
            && dearest(&replacement) < dearest(&pattern)
            && !pattern.inputs.iter().any(|class| matches!(class, Class::Memory(_))) =>
        {
            Technique::StrengthReduction
        }
        _ if pattern.inputs.iter().any(|class| matches!(class, Class::Memory(_))) => {
            Technique::Memory
        }
        _ if pattern.inputs.contains(&Class::Stack) => Technique::Stack,
        [] => Technique::NullSequence,
        _ if pattern.inputs.is_empty() || replacement.immediates.iter().any(joins_symbols) => {
            Technique::ConstantFolding
        }
        _ if replacement.inputs.is_empty() => Technique::AlgebraicLaw,
        _ if dearest(&replacement) < dearest(&pattern) => Technique::StrengthReduction,
        [only] if is_new(only.opcode) && operators(only.opcode) > 1 => {
            Technique::SpecialInstruction
        }
        _ => Technique::AlgebraicLaw,
    }
}
