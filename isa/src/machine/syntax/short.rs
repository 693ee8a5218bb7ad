//! Short forms: aliases with an encoding, read backwards to see which instructions have one.

use smallvec::SmallVec;

use super::Alias;
use crate::expr::lex::TokenKind;
use crate::term::{mask, to_signed};
use crate::{Diagnostic, Instruction, Machine, Operand, OperandType};

type Operands = SmallVec<Operand, 3>;

/// How an alias's operands become those of the one instruction that it means.
#[derive(Clone, Debug)]
pub(crate) struct Short {
    pub alias: usize,
    /// In bytes.
    pub size: u32,
    /// The instruction, with the operands that the alias fixes.
    pub sample: Instruction,
    /// For each operand of the instruction, the alias's operand that gives it.
    sources: Vec<Option<usize>>,
}

impl Short {
    pub(crate) fn new(machine: &Machine, index: usize, size: u32) -> Result<Self, Diagnostic> {
        let alias = &machine.grammar.aliases[index];
        let least = |(position, &kind): (usize, &OperandType)| {
            let (least, ..) = alias.syntax.numbers(machine, position);
            match kind {
                OperandType::Register(file) => {
                    Operand::Register(machine[file].registers[least as usize])
                }
                OperandType::Immediate(kind) => Operand::Constant(least as u64 & mask(kind.width)),
            }
        };
        let operands: Operands = alias.syntax.operands.iter().enumerate().map(least).collect();
        let mut code = Vec::new();
        machine.expand(alias, &alias.fill_holes(&operands, None), &mut code, &mut 0)?;
        let sources = |sample: &Instruction| sources(machine, alias, sample);
        match (&code[..], code.first().and_then(sources)) {
            ([sample], Some(sources)) => {
                Ok(Short { alias: index, size, sample: sample.clone(), sources })
            }
            _ => Err(Diagnostic::new(
                0..alias.means.len(),
                "an alias with an encoding means one instruction, and hands it each operand unchanged",
            )),
        }
    }

    /// The instruction that the alias means with these operands, if it allows them.
    pub(crate) fn expand(&self, machine: &Machine, operands: &[Operand]) -> Option<Instruction> {
        let (alias, kinds) =
            (&machine.grammar.aliases[self.alias], machine[self.sample.opcode].operands());
        alias.fill(machine, operands)?;
        let mut instruction = self.sample.clone();
        for (position, source) in self.sources.iter().enumerate() {
            if let Some(source) = *source {
                instruction.operands[position] =
                    resized(&operands[source], alias.syntax.operands[source], kinds[position])?;
            }
        }
        Some(instruction)
    }

    /// The alias's operands with which it means `instruction`.
    fn operands(&self, machine: &Machine, instruction: &Instruction) -> Option<Operands> {
        let alias = &machine.grammar.aliases[self.alias];
        let kinds = machine[instruction.opcode].operands();
        let mut given: SmallVec<Option<Operand>, 3> =
            SmallVec::from_iter(std::iter::repeat_n(None, alias.syntax.operands.len()));
        for (position, operand) in instruction.operands.iter().enumerate() {
            let fits = match self.sources[position] {
                None => *operand == self.sample.operands[position],
                Some(source) => {
                    let operand = resized(operand, kinds[position], alias.syntax.operands[source])?;
                    alias.syntax.allows(machine, source, &operand)
                        && *given[source].get_or_insert_with(|| operand.clone()) == operand
                }
            };
            if !fits {
                return None;
            }
        }
        let operands: Operands = given.into_iter().collect::<Option<_>>()?;
        alias.admits(machine, &operands).then_some(operands)
    }
}

/// The same number as an operand of another width, if that can hold it.
fn resized(operand: &Operand, from: OperandType, to: OperandType) -> Option<Operand> {
    match (operand, from, to) {
        (&Operand::Constant(word), OperandType::Immediate(from), OperandType::Immediate(to))
            if from.width != to.width =>
        {
            let readings = [from.value(word), to_signed(word, from.width).into()];
            let is_held =
                |value: &i128| [from, to].iter().all(|imm| (imm.min..=imm.max).contains(value));
            Some(Operand::Constant(readings.into_iter().find(is_held)? as u64 & mask(to.width)))
        }
        _ => Some(operand.clone()),
    }
}

/// Walks what the alias means beside the syntax of the instruction that it gave.
fn sources(machine: &Machine, alias: &Alias, sample: &Instruction) -> Option<Vec<Option<usize>>> {
    let syntax = &machine[sample.opcode].syntax;
    let (mnemonic, tokens) = &alias.lines[0];
    let mut tokens =
        tokens.iter().filter(|token| !["+", "-"].contains(&&alias.means[token.span.clone()]));
    let mut sources = Vec::new();
    for gap in &syntax.gaps[..syntax.operands.len()] {
        let marks = gap.tokens.iter().filter(|mark| !["+", "-"].contains(&mark.as_str()));
        sources.push(match tokens.nth(marks.count())?.kind {
            TokenKind::Hole(hole) => Some(alias.operand_in(hole)?),
            TokenKind::Name | TokenKind::Number(_) | TokenKind::Mark => None,
        });
    }
    let all_used =
        (0..alias.syntax.operands.len()).all(|position| sources.contains(&Some(position)));
    let direct = alias.means[mnemonic.clone()].eq_ignore_ascii_case(&syntax.mnemonic);
    (all_used && direct).then_some(sources)
}

impl Machine {
    pub(crate) fn short_forms(&self) -> impl Iterator<Item = &Short> {
        self.grammar.shorts.iter().flatten()
    }

    /// The smallest short form of `instruction`, with its operands.
    pub(crate) fn shortest(&self, instruction: &Instruction) -> Option<(&Short, Operands)> {
        let shorts = self.grammar.shorts.get(instruction.opcode.index())?;
        shorts.iter().find_map(|short| Some((short, short.operands(self, instruction)?)))
    }
}
