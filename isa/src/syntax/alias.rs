//! Aliases and pseudo-instructions: other ways to write one or more instructions.

use std::cell::LazyCell;
use std::ops::Range;

use smallvec::SmallVec;

use super::{Syntax, holes, mnemonic};
use crate::expr::lex::{Token, TokenKind, Tokens, lex};
use crate::expr::{Expr, Kind, Lowerer, Scope, Value};
use crate::term::{TermId, Terms, Valuation};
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

/// Expressions in an alias see its immediates.
struct Immediates<'a>(&'a Syntax);

impl Scope for Immediates<'_> {
    fn value(&mut self, terms: &mut Terms, name: &str) -> Option<Value> {
        let position = self.0.names.iter().position(|known| known == name)?;
        let is_immediate = matches!(self.0.operands[position], OperandType::Immediate(_));
        is_immediate.then(|| Value::Word(terms.vars()[position]))
    }

    fn names(&self) -> Vec<&str> {
        let typed = self.0.names.iter().zip(&self.0.operands);
        let immediates = typed.filter(|(_, kind)| matches!(kind, OperandType::Immediate(_)));
        immediates.map(|(name, _)| name.as_str()).collect()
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
        if self.lines.len() == MAX_LINES {
            return Err(Diagnostic::new(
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
            self.holes.push(Hole::Computed(word));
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

    /// What fills each hole, or `None` unless the condition holds. Nothing is computed from a
    /// symbolic immediate, since an operand could not keep the widths of the computation.
    pub(super) fn fill(&self, operands: &[Operand]) -> Option<SmallVec<[Filling; 4]>> {
        let computed = self.holes.iter().filter_map(|hole| match *hole {
            Hole::Computed(word) => Some(word),
            Hole::Operand(_) => None,
        });
        let roots: SmallVec<[TermId; 4]> = computed.chain(self.condition).collect();
        let mut inputs = Valuation::default();
        if !roots.is_empty() {
            let is_used = |var: TermId| self.terms.reachable(roots.iter().copied())[var.index()];
            for (operand, &var) in operands.iter().zip(self.terms.vars()) {
                inputs.vars.push(match *operand {
                    Operand::Constant(word) => word,
                    Operand::Symbolic(_) if is_used(var) => return None,
                    Operand::Symbolic(_) | Operand::Register(_) => 0,
                });
            }
        }
        let values = LazyCell::new(|| self.terms.evaluate(&inputs));
        let fill = |hole: &Hole| match *hole {
            Hole::Operand(position) => (operands[position].clone(), self.syntax.operands[position]),
            Hole::Computed(word) => {
                let kind = Immediate::any_word(self.terms.width(word));
                (Operand::Constant(values.word(word)), OperandType::Immediate(kind))
            }
        };
        let holds = self.condition.is_none_or(|condition| values.word(condition) == 1);
        holds.then(|| self.holes.iter().map(fill).collect())
    }
}
