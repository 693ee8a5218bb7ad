//! Aliases and pseudo-instructions: other ways to write one or more instructions.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Syntax, holes, mnemonic};
use crate::expr::lex::{Token, TokenKind, Tokens, lex};
use crate::expr::{Expr, Kind, Lowerer, Scope, Value};
use crate::term::{TermId, Terms, Valuation};
use crate::{Diagnostic, Machine, Operand, OperandType};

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
    Computed(Expr, TermId),
}

/// Expressions in an alias see its immediates.
struct Immediates<'a>(&'a Syntax);

impl Scope for Immediates<'_> {
    fn value(&mut self, terms: &mut Terms, name: &str) -> Option<Value> {
        let position = self.0.names.iter().position(|known| known == name)?;
        let is_immediate = matches!(self.0.operands[position], OperandType::Immediate(_));
        is_immediate.then(|| Value::Word(terms.vars()[position]))
    }

    fn names(&self) -> Vec<&str> {
        self.0.names.iter().map(String::as_str).collect()
    }
}

impl Alias {
    /// Reads `means`, in which spans of faults lie.
    pub fn new(
        machine: &Machine,
        syntax: Syntax,
        means: &str,
        printed: bool,
    ) -> Result<Self, Diagnostic> {
        let mut terms = Terms::default();
        for operand in &syntax.operands {
            terms.var(match operand {
                OperandType::Immediate(immediate) => immediate.width,
                OperandType::Register(file) => machine[*file].width,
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
        let mnemonic = mnemonic(means, line.clone());
        let mut tokens = Tokens::new();
        let mut start = mnemonic.end;
        for hole in holes(&means[start..line.end]).map_err(|fault| fault.shifted(mnemonic.end))? {
            let hole = mnemonic.end + hole.start..mnemonic.end + hole.end;
            let Ok(index) = self.holes.len().try_into() else {
                return Err(Diagnostic::new(
                    hole,
                    "an alias has at most 256 operands in what it means",
                ));
            };
            tokens.extend(lex(means, start..hole.start - 1)?);
            tokens.push(Token { kind: TokenKind::Hole(index), span: hole.clone() });
            start = hole.end + 1;
            let expr = Expr::parse_part(means, hole)?;
            let is_named = |name: &String| matches!(expr.kind(), Kind::Name(own) if own == name);
            if let Some(position) = self.syntax.names.iter().position(is_named) {
                self.holes.push(Hole::Operand(position));
                continue;
            }
            let mut scope = Immediates(&self.syntax);
            let value = Lowerer::new(&machine.library, &mut self.terms, &mut scope).lower(&expr)?;
            let word = value.settled(&mut self.terms, machine.word())?;
            self.holes.push(Hole::Computed(expr, word));
        }
        tokens.extend(lex(means, start..line.end)?);
        self.lines.push((mnemonic, tokens));
        Ok(())
    }

    /// Limits the alias to immediates for which `condition` holds.
    pub fn restrict(&mut self, machine: &Machine, condition: &Expr) -> Result<(), Diagnostic> {
        let mut scope = Immediates(&self.syntax);
        let mut lowerer = Lowerer::new(&machine.library, &mut self.terms, &mut scope);
        self.condition = Some(lowerer.word(condition, 1)?);
        Ok(())
    }

    /// What fills each hole, or `None` unless the condition is known to hold.
    pub(super) fn fill(&self, operands: &[Operand]) -> Option<SmallVec<[Operand; 4]>> {
        let symbolic = operands.iter().any(|operand| matches!(operand, Operand::Symbolic(_)));
        let computes = self.terms.ids().len() > operands.len() && !symbolic;
        let constant =
            |operand: &Operand| if let Operand::Constant(word) = operand { *word } else { 0 };
        let inputs = computes.then(|| Valuation {
            vars: operands.iter().map(constant).collect(),
            ..Valuation::default()
        });
        let values = inputs.as_ref().map(|inputs| self.terms.evaluate(inputs));
        if let Some(condition) = self.condition
            && values.as_ref()?.word(condition) == 0
        {
            return None;
        }
        let meaning =
            |name: &str| match &operands[self.syntax.names.iter().position(|n| n == name)?] {
                Operand::Symbolic(expr) => Some(expr.clone()),
                other => Some(Kind::Number(constant(other).into()).into()),
            };
        let fill = |hole: &Hole| match (hole, &values) {
            (Hole::Operand(position), _) => operands[*position].clone(),
            (Hole::Computed(_, word), Some(values)) => Operand::Constant(values.word(*word)),
            (Hole::Computed(expr, _), None) if symbolic => {
                Operand::Symbolic(expr.substitute(&meaning))
            }
            (Hole::Computed(_, word), None) => {
                let position = self.terms.vars().iter().position(|var| var == word);
                operands[position.expect("the arena holds only variables")].clone()
            }
        };
        Some(self.holes.iter().map(fill).collect())
    }
}
