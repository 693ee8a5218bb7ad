//! Writes instructions as text that the parser reads back.

use std::fmt::Write;

use super::Syntax;
use crate::expr::{level, number};
use crate::{Instruction, Machine, Operand, OperandType};

impl Machine {
    /// One instruction, through an alias where the description prefers one.
    pub fn print(&self, instruction: &Instruction) -> String {
        if self.values.is_some() {
            return self.print_value(instruction);
        }
        let opcode = &self[instruction.opcode];
        let aliases = self.grammar.aliases.iter().filter(|alias| {
            let leads_here = |(mnemonic, _): &(std::ops::Range<usize>, _)| {
                alias.means[mnemonic.clone()].eq_ignore_ascii_case(opcode.mnemonic())
            };
            alias.printed && alias.lines.first().is_some_and(leads_here)
        });
        aliases
            .filter_map(|alias| self.print_as(&alias.syntax, instruction, &mut Vec::new()))
            .next()
            .unwrap_or_else(|| self.fill_in(&opcode.syntax, &instruction.operands))
    }

    /// A sequence on one line, with `; ` between instructions.
    pub fn print_all(&self, code: &[Instruction]) -> String {
        code.iter().map(|instruction| self.print(instruction)).collect::<Vec<_>>().join("; ")
    }

    /// Tries the instruction's operands in the alias's places until the text reads back right.
    fn print_as(
        &self,
        alias: &Syntax,
        instruction: &Instruction,
        chosen: &mut Vec<Operand>,
    ) -> Option<String> {
        let Some(wanted) = alias.operands.get(chosen.len()) else {
            let text = self.fill_in(alias, chosen);
            let mut read = Vec::new();
            self.parse_line(&text, 0..text.len(), &mut read).ok()?;
            return (read == std::slice::from_ref(instruction)).then_some(text);
        };
        let is_register = matches!(wanted, OperandType::Register(_));
        let suits = |operand: &&Operand| matches!(operand, Operand::Register(_)) == is_register;
        instruction.operands.iter().filter(suits).find_map(|operand| {
            chosen.push(operand.clone());
            let text = self.print_as(alias, instruction, chosen);
            chosen.pop();
            text
        })
    }

    pub(crate) fn fill_in(&self, syntax: &Syntax, operands: &[Operand]) -> String {
        let mut text = syntax.mnemonic.clone();
        for (position, gap) in syntax.gaps.iter().enumerate() {
            text += &gap.text;
            let value = match (operands.get(position), syntax.operands.get(position)) {
                (Some(Operand::Register(register)), _) => self[*register].name.clone(),
                (Some(Operand::Constant(0)), _) if gap.sign_follows => continue,
                (Some(&Operand::Constant(word)), Some(OperandType::Immediate(immediate))) => {
                    number(immediate.spell(word)).to_string()
                }
                (Some(Operand::Symbolic(expr)), _) => {
                    let next = syntax.after(position);
                    let delimited = !gap.sign_follows && next.is_none_or(|mark| mark == ",");
                    expr.within(if delimited { level::CHOICE } else { level::PREFIX }).to_string()
                }
                _ => break,
            };
            let sign = if gap.sign_follows && !value.starts_with('-') { "+" } else { "" };
            write!(text, "{sign}{value}").expect("a string accepts any write");
        }
        text
    }
}
