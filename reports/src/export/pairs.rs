//! Rules of LLVM IR as `@src` and `@tgt` functions, as Alive2 and `synth check` read them.
//!
//! IR has no symbolic constants, so a rule with symbols is written as its example. A rule with
//! several results gets a pair for each.

use std::collections::BTreeSet;

use synth_isa::{Error, Instruction, Machine, Operand, Reg, Rule};

use super::{Entry, Export, Unfit, each};
use crate::RuleText;

const HEADING: &str = "Each @tgt refines its @src.";

pub(super) fn export(machine: &Machine, entries: &[Entry<'_>]) -> Result<Export, Error> {
    if machine.values().is_none() {
        return Err(Error::new(format!(
            "only rules for llvm can be written as LLVM IR, not {}'s",
            machine.name()
        )));
    }
    let mut export = each(machine, entries, HEADING, |entry| rule(machine, entry))?;
    let declarations: BTreeSet<String> = export.text.lines().filter_map(declaration).collect();
    export.text.push('\n');
    export.text.extend(declarations);
    Ok(export)
}

fn rule(machine: &Machine, entry: &Entry<'_>) -> Result<Result<String, Unfit>, Error> {
    let is_concrete = |rule: &Rule| {
        let mut operands =
            rule.pattern.iter().chain(&rule.replacement).flat_map(|inst| &inst.operands);
        rule.condition.is_none() && !operands.any(|operand| matches!(operand, Operand::Symbolic(_)))
    };
    let (mut rule, mut text) = (entry.rule.clone(), String::new());
    if rule.has_context(machine) {
        return Ok(Err("holds only in a context"));
    } else if !is_concrete(&rule) {
        let general = entry.row.text();
        text = format!("\n; An example of {}", general.to_string().replace(char::is_control, " "));
        let [pattern, replacement] = ["example_pattern", "example_replacement"]
            .map(|column| entry.row.0.cell(column).into());
        let example = RuleText { pattern, replacement, condition: String::new(), ..general };
        match example.parse(machine) {
            Ok(example) if !example.pattern.is_empty() && is_concrete(&example) => rule = example,
            _ => return Ok(Err("has symbols, and no example")),
        }
    }
    let mut parameters = inputs(machine, &rule.pattern);
    parameters.extend(inputs(machine, &rule.replacement));
    let typed =
        |&register: &Reg| format!("i{} {}", machine[register].width, machine[register].name);
    let parameters = parameters.iter().map(typed).collect::<Vec<_>>().join(", ");
    let mut results = machine.written(&rule.pattern);
    results.retain(|register| !rule.dead.contains(register));
    if results.is_empty()
        || !results.iter().all(|reg| machine.written(&rule.replacement).contains(reg))
    {
        return Ok(Err("has no result, or a side that does not define one"));
    }
    for (result, number) in results.iter().zip(1..) {
        let suffix = if results.len() > 1 { format!("_{number}") } else { String::new() };
        for (side, code) in [("src", &rule.pattern), ("tgt", &rule.replacement)] {
            let (width, name) = (machine[*result].width, entry.name());
            text += &format!("\ndefine i{width} @{side}_{name}{suffix}({parameters}) {{\n");
            for instruction in machine.single_assignment(code, &rule.dead) {
                text += &format!("  {}\n", machine.print(&instruction));
            }
            text += &format!("  ret {}\n}}\n", typed(result));
        }
    }
    Ok(Ok(text))
}

/// The values that are used and not defined. `poison` and `undef` are not values with a name.
fn inputs(machine: &Machine, code: &[Instruction]) -> BTreeSet<Reg> {
    let defined = machine.written(code);
    let input = |operand: &Operand| match *operand {
        Operand::Register(reg) if !defined.contains(&reg) && machine[reg].name.starts_with('%') => {
            Some(reg)
        }
        _ => None,
    };
    code.iter().flat_map(|inst| &inst.operands).filter_map(input).collect()
}

/// The declaration of the intrinsic that `line` calls, if it calls one.
fn declaration(line: &str) -> Option<String> {
    let (callee, arguments) = line.strip_prefix(' ')?.split_once(" call ")?.1.split_once('(')?;
    let types = arguments.split(',').filter_map(|argument| argument.split_whitespace().next());
    Some(format!("declare {callee}({})\n", types.collect::<Vec<_>>().join(", ")))
}
