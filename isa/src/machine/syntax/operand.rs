//! Matches the operands of one instruction against one syntax.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use smallvec::SmallVec;

use super::Syntax;
use super::alias::Filling;
use crate::config::CONFIG;
use crate::expr::lex::{Token, TokenKind, lex};
use crate::expr::parse::Parser;
use crate::expr::{Expr, Kind, Lowerer, Prefix, Scope, Value, fits, level, number};
use crate::term::{Terms, Valuation, Width};
use crate::{Diagnostic, FileId, Immediate, Machine, Operand, OperandType};

/// Why a syntax does not match. Most mismatches are never shown, so they are worded late.
pub(super) enum Mismatch<'a> {
    Text(&'a str),
    Register(FileId),
    Number,
    End,
    /// The shape is right and the value is not.
    Value(Diagnostic),
}

pub(super) struct Matcher<'a> {
    machine: &'a Machine,
    parser: Parser<'a>,
    /// What the `Hole` tokens stand for.
    holes: &'a [Filling],
    /// Whether each operand so far means the same to every assembler.
    pub is_portable: bool,
}

impl Machine {
    /// Whether `expr` can be written in an operand of this kind. Not every kind takes every name.
    pub fn can_spell(&self, kind: &Immediate, expr: &Expr) -> bool {
        expr.names().iter().all(|(name, _)| self.is_constant(kind, name))
    }

    fn is_constant(&self, kind: &Immediate, name: &str) -> bool {
        self.library.params.contains_key(name)
            || (kind.names || name.starts_with(|c: char| c.is_ascii_uppercase()))
                && !self.resembles_register(name)
                && self.memory(name).is_none()
    }
}

/// The width of each symbol of an immediate.
struct SymbolWidths<'a>(BTreeMap<&'a str, Width>);

impl Scope for SymbolWidths<'_> {
    fn value(&mut self, terms: &mut Terms, name: &str) -> Option<Value> {
        Some(Value::Word(terms.var(*self.0.get(name)?)))
    }
}

impl Machine {
    /// The operands, if `tokens` match `syntax`.
    pub(crate) fn matching(
        &self,
        syntax: &Syntax,
        text: &str,
        tokens: &[Token],
    ) -> Option<SmallVec<Operand, 3>> {
        let is_function = |name: &str| self.is_function(name);
        let parser = Parser::new(text, tokens, text.len(), &is_function);
        Matcher::new(self, parser, &[]).operands(syntax).ok()
    }

    /// Reads all of `text[span]` as one immediate.
    pub(crate) fn immediate(
        &self,
        text: &str,
        span: Range<usize>,
        kind: &Immediate,
    ) -> Result<Operand, Diagnostic> {
        let (tokens, is_function) = (lex(text, span.clone())?, |name: &str| self.is_function(name));
        let parser = Parser::new(text, &tokens, span.end, &is_function);
        let mut matcher = Matcher::new(self, parser, &[]);
        match matcher.immediate(kind, false, None) {
            Ok(operand) if matcher.parser.peek(0).is_none() => Ok(operand),
            Err(Mismatch::Value(fault)) => Err(fault),
            _ => Err(Diagnostic::new(span, "expected a number, or a name that starts with `%`")),
        }
    }
}

impl<'a> Matcher<'a> {
    pub(super) fn new(machine: &'a Machine, parser: Parser<'a>, holes: &'a [Filling]) -> Self {
        Matcher { machine, parser, holes, is_portable: true }
    }

    /// On a mismatch the parser is left where it was found.
    pub(super) fn operands(
        &mut self,
        syntax: &'a Syntax,
    ) -> Result<SmallVec<Operand, 3>, Mismatch<'a>> {
        let mut operands = SmallVec::new();
        for (position, gap) in syntax.gaps.iter().enumerate() {
            if let Some(text) = gap.tokens.iter().find(|text| !self.parser.eat(text)) {
                return Err(Mismatch::Text(text));
            }
            operands.push(match syntax.operands.get(position) {
                None => break,
                Some(&OperandType::Register(file)) => self.register(file, syntax, position)?,
                Some(OperandType::Immediate(immediate)) if immediate.label => {
                    self.label(immediate, syntax.after(position))?
                }
                Some(OperandType::Immediate(immediate)) => {
                    self.immediate(immediate, gap.sign_follows, syntax.after(position))?
                }
            });
        }
        if self.parser.peek(0).is_some() { Err(Mismatch::End) } else { Ok(operands) }
    }

    /// Orders mismatches by how near they came. One within an operand has more to say.
    pub(super) fn progress(&self, mismatch: &Mismatch<'_>) -> (usize, bool) {
        (self.parser.position(), !matches!(mismatch, Mismatch::Text(_) | Mismatch::End))
    }

    pub(super) fn explain(&self, mismatch: Mismatch<'_>) -> Diagnostic {
        let (machine, parser) = (self.machine, &self.parser);
        match (mismatch, parser.peek(0)) {
            (Mismatch::Value(fault), _) => fault,
            (Mismatch::Text(text), _) => parser.expected(&format!("`{text}`")),
            (Mismatch::End, _) => parser.expected("the end of the instruction"),
            (Mismatch::Register(_) | Mismatch::Number, Some((TokenKind::Name, name)))
                if machine.register(name).is_none() =>
            {
                let help = machine.suggest_register(name).unwrap_or_else(|| {
                    "a symbolic constant starts with a capital, as `C1` does".into()
                });
                let message =
                    format!("`{name}` is neither a register of {} nor a number", machine.name);
                Diagnostic::new(parser.here(), message).help(help)
            }
            (Mismatch::Register(_), _) if machine.files.len() == 1 => parser.expected("a register"),
            (Mismatch::Register(file), _) => {
                parser.expected(&format!("a register of `{}`", machine[file].name))
            }
            (Mismatch::Number, _) => parser.expected("a number"),
        }
    }

    fn register_at(&self, ahead: usize) -> Option<crate::Reg> {
        match self.parser.peek(ahead)? {
            (TokenKind::Name, name) => self.machine.register(name),
            (TokenKind::Hole(index), _) => match self.holes[usize::from(index)].0 {
                Operand::Register(register) => Some(register),
                Operand::Constant(_) | Operand::Symbolic(_) => None,
            },
            (TokenKind::Number(_) | TokenKind::Mark, _) => None,
        }
    }

    fn register(
        &mut self,
        file: FileId,
        syntax: &Syntax,
        position: usize,
    ) -> Result<Operand, Mismatch<'a>> {
        let register = self.register_at(0).filter(|&register| self.machine[register].file == file);
        let register = Operand::Register(register.ok_or(Mismatch::Register(file))?);
        if !syntax.ranges.is_empty() && !syntax.allows(self.machine, position, &register) {
            let (least, most, _) = syntax.numbers(self.machine, position);
            let [first, last] =
                [least, most].map(|n| &self.machine[self.machine[file].registers[n as usize]].name);
            return Err(Mismatch::Value(
                self.parser.expected(&format!("a register from `{first}` to `{last}`")),
            ));
        }
        self.parser.skip(1);
        Ok(register)
    }

    /// Reads a number, or a name with whatever follows it, as in `f@plt` and `table+8`.
    fn label(
        &mut self,
        immediate: &Immediate,
        next: Option<&str>,
    ) -> Result<Operand, Mismatch<'a>> {
        let mut name = String::new();
        match self.parser.peek(0) {
            Some((TokenKind::Name, first)) if self.machine.register(first).is_none() => {}
            _ => return self.immediate(immediate, false, next),
        }
        while let Some((kind, text)) =
            self.parser.peek(0).filter(|(_, text)| ![",", "(", ")"].contains(text))
        {
            self.is_portable &=
                kind != TokenKind::Mark || !text.is_ascii() || ["+", "-", "@"].contains(&text);
            name += text;
            self.parser.skip(1);
        }
        Ok(Operand::Symbolic(Kind::Name(name).into()))
    }

    /// Reads an immediate that `next` follows. With `signed`, a `+` or `-` comes first.
    fn immediate(
        &mut self,
        immediate: &Immediate,
        signed: bool,
        next: Option<&str>,
    ) -> Result<Operand, Mismatch<'a>> {
        let start = self.parser.here().start;
        let first = self.parser.peek(0).map(|(_, text)| text);
        let left_out = first == next && (next != Some("(") || self.register_at(1).is_some());
        if left_out && (signed || immediate.optional) {
            return self.constant(immediate, 0, start);
        }
        if !self.parser.eat("+") && signed && first != Some("-") {
            return Err(Mismatch::Text("+"));
        }
        let negative = self.parser.peek(0).is_some_and(|(_, text)| text == "-");
        let digits = usize::from(negative);
        let ends = self.parser.peek(digits + 1).map(|(_, text)| text) == next;
        let expr = match self.parser.peek(digits) {
            Some((TokenKind::Number(magnitude), _)) if ends => {
                self.parser.skip(digits + 1);
                let value = if negative { -i128::from(magnitude) } else { magnitude.into() };
                return self.constant(immediate, value, start);
            }
            Some((TokenKind::Hole(index), _)) if !negative && self.register_at(0).is_none() => {
                self.parser.skip(1);
                return self.passed_on(immediate, &self.holes[usize::from(index)], start);
            }
            Some((TokenKind::Name, name)) if !self.may_start(immediate, name) => {
                return Err(Mismatch::Number);
            }
            None | Some((TokenKind::Hole(_), _)) => return Err(Mismatch::Number),
            Some((TokenKind::Mark, mark)) if !["(", "~", "-"].contains(&mark) => {
                return Err(Mismatch::Number);
            }
            // An operator that the syntax has next must not be read as part of the value.
            Some(_) if !matches!(next, None | Some("," | "(" | ")" | "]")) => {
                self.parser.skip(digits);
                let atom = self.parser.atom().map_err(Mismatch::Value)?;
                if negative { Kind::Prefix(Prefix::Minus, atom).into() } else { atom }
            }
            Some(_) if signed => self.parser.offset().map_err(Mismatch::Value)?,
            Some(_) => self.parser.expression(level::CHOICE).map_err(Mismatch::Value)?,
        };
        // To an assembler, a parameter's name is a symbol like any other.
        let is_parameter = |(name, _): &(&str, _)| self.machine.library.params.contains_key(*name);
        self.is_portable &= expr.is_portable()
            && !(self.machine.grammar.has_gnu_arithmetic && expr.names().iter().any(is_parameter));
        self.computed(immediate, expr, start)
    }

    /// An immediate that an alias hands to one of its instructions.
    fn passed_on(
        &self,
        to: &Immediate,
        filling: &Filling,
        start: usize,
    ) -> Result<Operand, Mismatch<'a>> {
        let (operand, OperandType::Immediate(from)) = filling else { return Err(Mismatch::Number) };
        match *operand {
            Operand::Constant(word) if *from == Immediate::any_word(to.width) => {
                self.word(to, word, start)
            }
            Operand::Constant(word) => self.constant(to, from.value(word), start),
            // The instruction's range is all that a symbol is held to afterwards.
            _ if from.includes(to) || (from.label && to.label) => Ok(operand.clone()),
            _ => {
                let message =
                    "a symbol cannot pass through an alias that changes its width or range";
                Err(Mismatch::Value(Diagnostic::new(self.parser.since(start), message)))
            }
        }
    }

    fn may_start(&self, immediate: &Immediate, name: &str) -> bool {
        self.machine.is_function(name) || self.machine.is_constant(immediate, name)
    }

    fn computed(
        &self,
        immediate: &Immediate,
        expr: Expr,
        start: usize,
    ) -> Result<Operand, Mismatch<'a>> {
        let library = &self.machine.library;
        let mut symbols = expr.names();
        symbols.retain(|(name, _)| !library.params.contains_key(*name));
        if let Some((name, span)) =
            symbols.iter().find(|(name, _)| !self.machine.is_constant(immediate, name))
        {
            return Err(Mismatch::Value(Diagnostic::new(
                span.clone(),
                format!("`{name}` is not a constant"),
            )));
        }
        if !symbols.is_empty() {
            let names = symbols.into_iter().map(|(name, _)| name).collect();
            self.check_widths(&expr, &names, immediate.width).map_err(Mismatch::Value)?;
            return Ok(Operand::Symbolic(expr));
        }
        if let Some(part) = expr.unclear_part() {
            let fault =
                Diagnostic::new(part.span(), "assemblers differ on the order of these operators");
            return Err(Mismatch::Value(fault.help(format!("add brackets, as in `{part}`"))));
        }
        if self.machine.grammar.has_gnu_arithmetic && expr.is_arithmetic() {
            let value = expr.assembled(immediate).map_err(Mismatch::Value)?;
            return self.constant(immediate, value, start);
        }
        let mut terms = Terms::default();
        let lowered =
            Lowerer::new(library, &mut terms, &mut ()).lower(&expr).map_err(Mismatch::Value)?;
        if let Value::Number(value) = lowered.value {
            return self.constant(immediate, value, start);
        }
        let word = lowered.at(&mut terms, immediate.width).map_err(Mismatch::Value)?;
        self.word(immediate, terms.evaluate(&Valuation::default()).word(word), start)
    }

    /// Checks that `expr` can have `width` bits. Its `symbols` may come from operands of other
    /// widths, as `C[15:8]` suits a byte: only running the whole code shows where they come from.
    fn check_widths(
        &self,
        expr: &Expr,
        symbols: &BTreeSet<&str>,
        width: Width,
    ) -> Result<(), Diagnostic> {
        let lower = |widths: &[Width], mut choice: usize| {
            let mut scope = SymbolWidths(BTreeMap::new());
            for &name in symbols {
                scope.0.insert(name, widths[choice % widths.len()]);
                choice /= widths.len();
            }
            Lowerer::new(&self.machine.library, &mut Terms::default(), &mut scope).word(expr, width)
        };
        let Err(fault) = lower(&[width], 0) else { return Ok(()) };
        let mut widths = BTreeSet::from([width]);
        for kind in self.machine.opcodes.iter().flat_map(|opcode| opcode.operands()) {
            if let OperandType::Immediate(kind) = kind {
                widths.insert(kind.width);
            }
        }
        let widths = Vec::from_iter(widths);
        let mut choices =
            0..widths.len().saturating_pow(symbols.len() as u32).min(CONFIG.symbol_width_tries);
        if choices.any(|choice| lower(&widths, choice).is_ok()) { Ok(()) } else { Err(fault) }
    }

    fn word(
        &self,
        immediate: &Immediate,
        word: u64,
        start: usize,
    ) -> Result<Operand, Mismatch<'a>> {
        self.constant(immediate, immediate.spell(word), start)
    }

    fn constant(
        &self,
        immediate: &Immediate,
        value: i128,
        start: usize,
    ) -> Result<Operand, Mismatch<'a>> {
        let word = value as u64 & crate::term::mask(immediate.width);
        let Immediate { min, max, step, width, .. } = *immediate;
        // A whole word may be written with either sign. A narrower one may be extended, and then
        // 255 is not -1.
        let is_whole_word = width == self.machine.word() && fits(value, width);
        if (is_whole_word || (min..=max).contains(&value)) && immediate.accepts(word) {
            return Ok(Operand::Constant(word));
        }
        let steps = if step > 1 { format!(" in steps of {step}") } else { String::new() };
        let message =
            format!("{} is not from {} to {}{steps}", number(value), number(min), number(max));
        Err(Mismatch::Value(Diagnostic::new(self.parser.since(start), message)))
    }
}
