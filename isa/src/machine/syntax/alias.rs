//! Aliases and pseudo-instructions: other ways to write one or more instructions.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Syntax, holes, mnemonic};
use crate::expr::lex::{Token, TokenKind, Tokens, lex};
use crate::expr::{Expr, Kind, Lowerer, Scope, Value};
use crate::term::{TermId, Terms, Valuation, Values};
use crate::{Diagnostic, Immediate, Machine, Operand, OperandType};

/// The most instructions in what an alias means.
const MAX_LINES: usize = 64;

/// One `[[alias]]` of a description.
#[derive(Clone, Debug)]
pub(crate) struct Alias {
    pub syntax: Syntax,
    /// Whether the printer prefers it.
    pub printed: bool,
    pub(super) means: String,
    /// The mnemonic and operand tokens of each instruction in `means`.
    pub(super) lines: Vec<(Range<usize>, Tokens)>,
    holes: Vec<Hole>,
    /// Holds the computed holes and the condition. Variable n is operand n.
    terms: Terms,
    condition: Option<TermId>,
}

#[derive(Clone, Debug)]
enum Hole {
    Operand(usize),
    Computed(TermId),
}

/// What stands in a hole, and the type that it had there.
pub(super) type Filling = (Operand, OperandType);
type Fillings = SmallVec<Filling, 4>;

/// Expressions in an alias see its immediates. Its condition also sees its registers' numbers.
struct Numbers<'a> {
    syntax: &'a Syntax,
    registers: bool,
}

impl Scope for Numbers<'_> {
    fn value(&mut self, terms: &mut Terms, name: &str) -> Option<Value> {
        let position = self.syntax.names.iter().position(|known| known == name)?;
        self.sees(position).then(|| Value::Word(terms.vars()[position]))
    }

    fn names(&self) -> Vec<&str> {
        let names = self.syntax.names.iter().enumerate();
        names.filter(|&(position, _)| self.sees(position)).map(|(_, name)| name.as_str()).collect()
    }
}

impl Numbers<'_> {
    fn sees(&self, position: usize) -> bool {
        self.registers || matches!(self.syntax.operands[position], OperandType::Immediate(_))
    }
}

impl Alias {
    /// Reads `means`, in which spans of faults lie.
    pub(crate) fn new(
        machine: &Machine,
        syntax: Syntax,
        means: &str,
        printed: bool,
    ) -> Result<Self, Diagnostic> {
        let mut terms = Terms::default();
        for operand in &syntax.operands {
            terms.var(match operand {
                OperandType::Immediate(immediate) => immediate.width,
                OperandType::Register(_) => machine.word().max(8),
            });
        }
        let (lines, holes) = (Vec::new(), Vec::new());
        let mut alias =
            Alias { syntax, printed, means: means.into(), lines, holes, terms, condition: None };
        let mut start = 0;
        for line in means.split([';', '\n']) {
            if !line.trim().is_empty() {
                alias.add_line(machine, means, start..start + line.len())?;
            }
            start += line.len() + 1;
        }
        Ok(alias)
    }

    fn add_line(
        &mut self,
        machine: &Machine,
        means: &str,
        line: Range<usize>,
    ) -> Result<(), Diagnostic> {
        if self.lines.len() == MAX_LINES {
            return Err(Diagnostic::limit(
                line,
                format!("an alias means at most {MAX_LINES} instructions"),
            ));
        }
        let mnemonic = mnemonic(means, line.clone());
        let mut tokens = Tokens::new();
        let mut start = mnemonic.end;
        for hole in holes(&means[start..line.end]).map_err(|fault| fault.shifted(mnemonic.end))? {
            let hole = mnemonic.end + hole.start..mnemonic.end + hole.end;
            let Ok(index) = self.holes.len().try_into() else {
                return Err(Diagnostic::limit(
                    hole,
                    "an alias has at most 256 operands in what it means",
                ));
            };
            tokens.extend(lex(means, start..hole.start - 1)?);
            tokens.push(Token { kind: TokenKind::Hole(index), span: hole.clone() });
            start = hole.end + 1;
            let expr = Expr::parse_part(means, hole)?;
            let is_named =
                |name: &String| matches!(expr.kind(), Kind::Name(found) if found == name);
            if let Some(position) = self.syntax.names.iter().position(is_named) {
                self.holes.push(Hole::Operand(position));
                continue;
            }
            let mut scope = Numbers { syntax: &self.syntax, registers: false };
            let value = Lowerer::new(&machine.library, &mut self.terms, &mut scope).lower(&expr)?;
            let word = value.settled(&mut self.terms, machine.word())?;
            self.holes.push(Hole::Computed(word));
        }
        tokens.extend(lex(means, start..line.end)?);
        self.lines.push((mnemonic, tokens));
        Ok(())
    }

    /// Limits the alias to operands for which `condition` holds.
    pub(crate) fn restrict(
        &mut self,
        machine: &Machine,
        condition: &Expr,
    ) -> Result<(), Diagnostic> {
        let mut scope = Numbers { syntax: &self.syntax, registers: true };
        let mut lowerer = Lowerer::new(&machine.library, &mut self.terms, &mut scope);
        self.condition = Some(lowerer.word(condition, 1)?);
        Ok(())
    }

    /// How many terms it takes to fill its holes.
    pub(super) fn size(&self) -> usize {
        self.terms.ids().len()
    }

    /// What fills each hole, or `None` unless the condition holds.
    pub(super) fn fill(&self, machine: &Machine, operands: &[Operand]) -> Option<Fillings> {
        let is_plain = self.holes.iter().all(|hole| matches!(hole, Hole::Operand(_)));
        if is_plain && self.condition.is_none() {
            return Some(self.fill_holes(operands, None));
        }
        let inputs = self.inputs(machine, operands)?;
        let values = self.terms.evaluate(&inputs);
        let holds = self.condition.is_none_or(|condition| values.word(condition) == 1);
        holds.then(|| self.fill_holes(operands, Some(&values)))
    }

    /// Whether the condition holds.
    pub(super) fn admits(&self, machine: &Machine, operands: &[Operand]) -> bool {
        self.condition.is_none() || self.fill(machine, operands).is_some()
    }

    /// Without `values`, what is computed is 0.
    pub(super) fn fill_holes(
        &self,
        operands: &[Operand],
        values: Option<&Values<'_, Valuation>>,
    ) -> Fillings {
        let fill = |hole: &Hole| match *hole {
            Hole::Operand(position) => (operands[position].clone(), self.syntax.operands[position]),
            Hole::Computed(word) => {
                let kind = Immediate::any_word(self.terms.width(word));
                let value = values.map_or(0, |values| values.word(word));
                (Operand::Constant(value), OperandType::Immediate(kind))
            }
        };
        self.holes.iter().map(fill).collect()
    }

    /// The operand that stands in a hole, unless the hole is computed.
    pub(super) fn operand_in(&self, hole: u8) -> Option<usize> {
        match self.holes[usize::from(hole)] {
            Hole::Operand(position) => Some(position),
            Hole::Computed(_) => None,
        }
    }

    /// Nothing is computed from a symbolic immediate, since an operand could not keep the
    /// widths of the computation.
    fn inputs(&self, machine: &Machine, operands: &[Operand]) -> Option<Valuation> {
        let is_used = |var: TermId| {
            let computed = self.holes.iter().filter_map(|hole| match *hole {
                Hole::Computed(word) => Some(word),
                Hole::Operand(_) => None,
            });
            self.terms.reachable(computed.chain(self.condition))[var.index()]
        };
        let value =
            |(operand, &var)| machine.number(operand).or_else(|| (!is_used(var)).then_some(0));
        let vars = operands.iter().zip(self.terms.vars()).map(value).collect::<Option<_>>()?;
        Some(Valuation { vars, ..Valuation::default() })
    }
}
