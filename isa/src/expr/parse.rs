//! Precedence climbing from tokens to expressions and statements.

use std::ops::Range;

use super::lex::{Token, TokenKind, lex};
use super::{Expr, Infix, Kind, Prefix, level};
use crate::Diagnostic;

/// The deepest expression. It keeps every recursive walk well inside the stack.
const MAX_DEPTH: u32 = 128;

type Parsed<T> = Result<T, Diagnostic>;

/// One step of an instruction's effect.
pub(crate) enum EffectStatement {
    /// `let name = value`
    Let(String, Expr),
    /// `place = value`
    Assign(Expr, Expr),
    /// `push(value)`
    Push(Expr),
    /// `goto target`, or `goto target if condition`
    Goto(Expr, Option<Expr>),
    /// `undefined if condition`
    Undefined(Expr),
    /// `poison if condition`
    Poison(Expr),
}

impl Expr {
    /// Reads a whole text as one expression.
    pub fn parse(text: &str) -> Parsed<Expr> {
        Self::parse_part(text, 0..text.len())
    }

    pub(crate) fn parse_part(text: &str, part: Range<usize>) -> Parsed<Expr> {
        let tokens = lex(text, part.clone())?;
        let mut parser = Parser::new(text, &tokens, part.end, &|_| true);
        let expr = parser.expression(level::CHOICE)?;
        parser.finish()?;
        Ok(expr)
    }
}

/// Reads statements that are separated by `;` or line ends, each on its own.
pub(crate) fn statements(text: &str) -> impl Iterator<Item = Parsed<EffectStatement>> {
    let mut parts = Vec::new();
    let (mut start, mut open) = (0, 0i64);
    for (at, byte) in text.bytes().enumerate() {
        open += i64::from(matches!(byte, b'(' | b'[')) - i64::from(matches!(byte, b')' | b']'));
        if byte == b';' || (byte == b'\n' && open <= 0) {
            parts.push(start..at);
            (start, open) = (at + 1, 0);
        }
    }
    parts.push(start..text.len());
    parts.retain(|part| !text[part.clone()].trim().is_empty());
    let read = move |part: Range<usize>| {
        let tokens = lex(text, part.clone())?;
        let mut parser = Parser::new(text, &tokens, part.end, &|_| true);
        let statement = parser.statement()?;
        parser.finish()?;
        Ok(statement)
    };
    parts.into_iter().map(read)
}

/// A position in some tokens.
#[derive(Clone)]
pub(crate) struct Parser<'a> {
    text: &'a str,
    tokens: &'a [Token],
    next: usize,
    end: usize,
    nesting: u32,
    /// Tells the call `log2(C)` from the offset and base `C(a0)`.
    is_function: &'a dyn Fn(&str) -> bool,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(
        text: &'a str,
        tokens: &'a [Token],
        end: usize,
        is_function: &'a dyn Fn(&str) -> bool,
    ) -> Self {
        Parser { text, tokens, next: 0, end, nesting: 0, is_function }
    }

    /// How many tokens have been read.
    pub(crate) fn position(&self) -> usize {
        self.next
    }

    /// The token `ahead` places on, and its text.
    pub(crate) fn peek(&self, ahead: usize) -> Option<(TokenKind, &'a str)> {
        let token = self.tokens.get(self.next + ahead)?;
        Some((token.kind, &self.text[token.span.clone()]))
    }

    pub(crate) fn skip(&mut self, tokens: usize) {
        self.next += tokens;
    }

    /// The span of the next token.
    pub(crate) fn here(&self) -> Range<usize> {
        self.tokens.get(self.next).map_or(self.end..self.end, |token| token.span.clone())
    }

    /// From `start` to the end of the last token read.
    pub(crate) fn since(&self, start: usize) -> Range<usize> {
        start..self.tokens[..self.next].last().map_or(start, |token| token.span.end.max(start))
    }

    pub(crate) fn eat(&mut self, text: &str) -> bool {
        let found = self.peek(0).is_some_and(|(_, next)| next.eq_ignore_ascii_case(text));
        self.next += usize::from(found);
        found
    }

    pub(crate) fn expected(&self, what: &str) -> Diagnostic {
        let found = self.peek(0).map_or("nothing".into(), |(_, text)| format!("`{text}`"));
        Diagnostic::new(self.here(), format!("expected {what}, found {found}"))
    }

    fn expect(&mut self, mark: &str) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    fn finish(&self) -> Parsed<()> {
        match self.peek(0) {
            None => Ok(()),
            Some((_, "=")) => Err(self.expected("an operator").help("equality is `==`".to_owned())),
            Some(_) => Err(self.expected("an operator or the end")),
        }
    }

    fn statement(&mut self) -> Parsed<EffectStatement> {
        if let (Some((_, "let")), Some((TokenKind::Name, name))) = (self.peek(0), self.peek(1)) {
            self.skip(2);
            self.expect("=")?;
            return Ok(EffectStatement::Let(name.into(), self.expression(level::CHOICE)?));
        }
        if let (Some((_, word @ ("undefined" | "poison"))), Some((_, "if"))) =
            (self.peek(0), self.peek(1))
        {
            self.skip(2);
            let statement =
                if word == "poison" { EffectStatement::Poison } else { EffectStatement::Undefined };
            return self.expression(level::CHOICE).map(statement);
        }
        if self.eat("goto") {
            let target = self.expression(level::CHOICE)?;
            let condition = self.eat("if").then(|| self.expression(level::CHOICE)).transpose()?;
            return Ok(EffectStatement::Goto(target, condition));
        }
        let place = self.expression(level::POSTFIX)?;
        if let Kind::Call(name, arguments) = place.kind()
            && let ("push", [value]) = (name.as_str(), arguments.as_slice())
        {
            return Ok(EffectStatement::Push(value.clone()));
        }
        self.expect("=")?;
        Ok(EffectStatement::Assign(place, self.expression(level::CHOICE)?))
    }

    /// The longest expression whose operators bind at least as tightly as `least`.
    pub(crate) fn expression(&mut self, least: u8) -> Parsed<Expr> {
        self.nesting += 1;
        if self.nesting > MAX_DEPTH {
            return Err(too_deep(self.here()));
        }
        let start = self.here().start;
        let first = self.operand()?;
        let expr = self.rest(first, start, least)?;
        self.nesting -= 1;
        Ok(expr)
    }

    /// What is added to a base, as in `base - a / 2 + 1`. Its `-` subtracts a whole product.
    pub(crate) fn offset(&mut self) -> Parsed<Expr> {
        let start = self.here().start;
        if !self.eat("-") {
            return self.expression(level::SUM);
        }
        let product = self.expression(level::PRODUCT)?;
        let first = self.prefixed(Prefix::Minus, product, start)?;
        self.rest(first, start, level::SUM)
    }

    /// Goes on with an expression that began at `start` with `left`.
    fn rest(&mut self, mut left: Expr, start: usize, least: u8) -> Parsed<Expr> {
        let mut compared = false;
        while let Some((TokenKind::Mark, mark)) = self.peek(0)
            && let Some(&(op, _, binding)) = Infix::SPELLINGS.iter().find(|entry| entry.1 == mark)
            && binding >= least
        {
            if compared && binding == level::COMPARISON {
                let fault = Diagnostic::new(self.here(), "comparisons do not chain");
                return Err(fault.help("join them with `&&`".to_owned()));
            }
            compared = binding == level::COMPARISON;
            self.skip(1);
            let right = self.expression(binding + 1)?;
            left = self.node(Kind::Infix(op, left, right), start)?;
        }
        if least == level::CHOICE && self.eat("?") {
            let then = self.expression(level::CHOICE)?;
            self.expect(":")?;
            let otherwise = self.expression(level::CHOICE)?;
            left = self.node(Kind::Choice(left, then, otherwise), start)?;
        }
        Ok(left)
    }

    fn prefixed(&self, op: Prefix, operand: Expr, start: usize) -> Parsed<Expr> {
        match (op, operand.kind()) {
            (Prefix::Minus, Kind::Number(value)) => self.node(Kind::Number(-value), start),
            _ => self.node(Kind::Prefix(op, operand), start),
        }
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let start = self.here().start;
        if let Some(&(op, _)) = Prefix::SPELLINGS.iter().find(|(_, mark)| self.eat(mark)) {
            let operand = self.expression(level::PREFIX)?;
            return self.prefixed(op, operand, start);
        }
        let mut expr = self.atom()?;
        while self.eat("[") {
            let first = self.expression(level::CHOICE)?;
            let kind = if self.eat(":") {
                Kind::Slice(expr, first, self.expression(level::CHOICE)?)
            } else {
                let bits = self.eat(",").then(|| self.expression(level::CHOICE)).transpose()?;
                Kind::Index(expr, first, bits)
            };
            self.expect("]")?;
            expr = self.node(kind, start)?;
        }
        Ok(expr)
    }

    /// A number, a name, a call or a bracketed expression.
    pub(crate) fn atom(&mut self) -> Parsed<Expr> {
        let start = self.here().start;
        let kind = match self.peek(0) {
            Some((TokenKind::Number(value), _)) => {
                self.skip(1);
                Kind::Number(value.into())
            }
            Some((TokenKind::Name, name)) => {
                self.skip(1);
                if (self.is_function)(name) && self.eat("(") {
                    Kind::Call(name.into(), self.arguments()?)
                } else {
                    Kind::Name(name.into())
                }
            }
            Some((TokenKind::Mark, "(")) => {
                self.skip(1);
                let inner = self.expression(level::CHOICE)?;
                self.expect(")")?;
                return Ok(inner);
            }
            _ => return Err(self.expected("a value")),
        };
        self.node(kind, start)
    }

    fn arguments(&mut self) -> Parsed<Vec<Expr>> {
        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() && !self.eat(",") {
                return Err(self.expected("`,` or `)`"));
            }
            arguments.push(self.expression(level::CHOICE)?);
        }
        Ok(arguments)
    }

    fn node(&self, kind: Kind, start: usize) -> Parsed<Expr> {
        let expr = Expr::at(kind, self.since(start));
        if expr.0.depth > MAX_DEPTH { Err(too_deep(expr.span())) } else { Ok(expr) }
    }
}

fn too_deep(span: Range<usize>) -> Diagnostic {
    Diagnostic::limit(span, format!("the expression is more than {MAX_DEPTH} levels deep"))
}
