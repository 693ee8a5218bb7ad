//! Reads one instruction of a program.

use synth_isa::expr::{Expr, Kind};
use synth_isa::{Control, Diagnostic, Instruction, Machine, Operand, OperandType};
use synth_program::Item;

use super::reference::without_relocations;
use super::scan::is_name_char;
use super::symbols::Symbols;

/// What it expands to; `None` if its operands could mean something else to the assembler.
pub(super) fn parse(
    machine: &Machine,
    text: &str,
    symbols: &Symbols<'_>,
) -> Result<Option<Vec<Item>>, Diagnostic> {
    let plain = without_relocations(text);
    let code = match machine.parse_statement(plain.as_deref().unwrap_or(text)) {
        Ok(statement) if statement.is_portable => statement.code,
        Ok(_) => return Ok(None),
        Err(fault) => vec![with_odd_label(machine, text).ok_or(fault)?],
    };
    // On a machine with encodings, the assembler picks a form by the value of a name.
    let picks_form = machine.least_size().is_some();
    let item = |instruction: Instruction| {
        let kinds = machine[instruction.opcode].operands();
        let (mut target, mut is_placed) = (None, plain.is_some());
        for (operand, kind) in instruction.operands.iter().zip(kinds) {
            let (Operand::Symbolic(expr), OperandType::Immediate(kind)) = (operand, kind) else {
                continue;
            };
            let mut names = expr.names().into_iter().map(|(name, _)| name);
            if kind.label {
                target = Some(if let Kind::Name(name) = expr.kind() {
                    name.clone()
                } else {
                    return None;
                });
            } else if picks_form
                && plain.is_none()
                && names.clone().any(|name| symbols.may_be_anything(name))
            {
                return None;
            } else {
                // A name that is assigned may have another value on another line.
                is_placed |= picks_form || names.any(|name| symbols.get(name).is_assigned);
            }
        }
        Some(Item::of(machine, instruction, target, is_placed))
    };
    Ok(code.into_iter().map(item).collect())
}

/// An instruction that ends in a label such as `1f`, or in one that has a register's name.
fn with_odd_label(machine: &Machine, text: &str) -> Option<Instruction> {
    let head = text.trim_end_matches(is_name_char);
    let label = &text[head.len()..];
    let is_label = super::reference::numeric(label).is_some() || machine.register(label).is_some();
    if !is_label || !head.ends_with([',', ' ', '\t']) {
        return None;
    }
    let code = machine.parse_statement(&format!("{head}Label")).ok()?.code;
    let [mut instruction] = <[Instruction; 1]>::try_from(code).ok()?;
    let position = machine[instruction.opcode].label()?;
    let operand = &mut instruction.operands[position];
    if *operand != Operand::Symbolic(Expr::name("Label")) {
        return None;
    }
    *operand = Operand::Symbolic(Expr::name(label));
    Some(instruction)
}

/// Whether it finds a place by a distance or an address that is written as a number.
pub(super) fn is_relative(machine: &Machine, instruction: &Instruction) -> bool {
    let opcode = &machine[instruction.opcode];
    let skips = |control: Control| {
        control
            .jump
            .zip(control.next_pc)
            .is_some_and(|(jump, next)| opcode.effect.terms.reachable([jump.target])[next.index()])
    };
    let is_control =
        |control: Control| control.pc.is_some() || opcode.label().is_some() || skips(control);
    opcode.effect.control.is_some_and(is_control)
        && !instruction.operands.iter().any(|operand| matches!(operand, Operand::Symbolic(_)))
}
