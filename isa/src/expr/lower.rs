//! Checks the widths of an expression and builds its term.

use std::ops::Range;

use indexmap::IndexMap;

use super::builtin::{self, BUILTINS};
use super::value::{Located, Value, uniform};
use super::{Expr, Infix, Kind, Prefix};
use crate::fuel::Fuel;
use crate::term::{BinaryOp, CompareOp, MAX_WIDTH, TermId, Terms, UnaryOp, Width, mask};
use crate::{Diagnostic, suggest};

/// Limits on an expression once its functions are expanded.
const MAX_STEPS: u32 = 20_000;
const MAX_NESTING: u32 = 256;
/// Open values are built by recursion, and nested calls chain them deeper than they nest.
const MAX_OPEN: u32 = 512;

pub(super) type Lowered<T = Value> = Result<T, Diagnostic>;

/// What a description defines for all of its expressions.
#[derive(Clone, Debug)]
pub(crate) struct Library {
    pub params: IndexMap<String, i128>,
    pub functions: IndexMap<String, Function>,
    /// The width of whatever nothing else gives a width.
    pub word: Width,
    /// Bounded only while a file is being read.
    pub fuel: Fuel,
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub parameters: Vec<String>,
    pub body: Expr,
}

/// A memory as an expression sees it.
#[derive(Clone, Copy)]
pub(crate) struct MemoryView {
    pub contents: TermId,
    pub address: Width,
    pub big_endian: bool,
}

/// What names mean where an expression stands. By default, nothing.
pub(crate) trait Scope {
    fn value(&mut self, _terms: &mut Terms, _name: &str) -> Option<Value> {
        None
    }

    fn memory(&mut self, _terms: &mut Terms, _name: &str) -> Option<MemoryView> {
        None
    }

    fn pop(&mut self, _terms: &mut Terms) -> Option<TermId> {
        None
    }

    /// A new variable that is any word or, unless that is poison, `frozen`.
    fn choose(&mut self, _: &mut Terms, _: Width, _frozen: Option<TermId>) -> Option<TermId> {
        None
    }

    /// For suggestions.
    fn names(&self) -> Vec<&str> {
        Vec::new()
    }
}

impl Scope for () {}

impl Library {
    /// The value of an expression over parameters alone.
    pub(crate) fn number(&self, expr: &Expr) -> Lowered<i128> {
        match Lowerer::new(self, &mut Terms::default(), &mut ()).lower(expr)?.value {
            Value::Number(value) => Ok(value),
            Value::Word(_) | Value::Open(_) => {
                Err(Diagnostic::new(expr.span(), "expected a plain number"))
            }
        }
    }
}

pub(crate) struct Lowerer<'a, S> {
    pub library: &'a Library,
    pub terms: &'a mut Terms,
    pub scope: &'a mut S,
    /// The arguments of the function being expanded.
    arguments: Vec<(&'a str, Value)>,
    conditional: bool,
    steps: u32,
    nesting: u32,
    open: u32,
}

impl<'a, S: Scope> Lowerer<'a, S> {
    pub(crate) fn new(library: &'a Library, terms: &'a mut Terms, scope: &'a mut S) -> Self {
        Lowerer {
            library,
            terms,
            scope,
            arguments: vec![],
            conditional: false,
            steps: 0,
            nesting: 0,
            open: 0,
        }
    }

    /// The term of an expression that must be `width` bits wide.
    pub(crate) fn word(&mut self, expr: &Expr, width: Width) -> Lowered<TermId> {
        self.lower(expr)?.at(self.terms, width)
    }

    pub(crate) fn lower(&mut self, expr: &Expr) -> Lowered<Located> {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.nesting >= MAX_NESTING || self.open > MAX_OPEN {
            let fault =
                Diagnostic::limit(expr.span(), "the expression expands without end, or too far");
            return Err(fault.help("a function may not call itself for ever".to_owned()));
        }
        self.library.fuel.spend(1, expr.span())?;
        self.nesting += 1;
        let value = match expr.kind() {
            Kind::Number(value) => Ok(Value::Number(*value)),
            Kind::Name(name) => self.name(name, expr.span()),
            Kind::Prefix(op, a) => self.prefix(*op, a),
            Kind::Infix(op, a, b) => self.infix(*op, a, b),
            Kind::Choice(bit, a, b) => self.choice(bit, a, b),
            Kind::Call(name, arguments) => self.call(name, arguments, expr.span()),
            Kind::Index(of, at, bits) => self.index(of, at, bits.as_ref()),
            Kind::Slice(of, high, low) => self.slice(of, high, low),
        };
        self.nesting -= 1;
        self.open += u32::from(matches!(value, Ok(Value::Open(_))));
        Ok(Located { value: value?, span: expr.span() })
    }

    fn argument(&self, name: &str) -> Option<&Value> {
        self.arguments.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    fn name(&mut self, name: &str, span: Range<usize>) -> Lowered {
        if let Some(value) = self.argument(name) {
            return Ok(value.clone());
        }
        if let Some(&value) = self.library.params.get(name) {
            return Ok(Value::Number(value));
        }
        if self.scope.memory(self.terms, name).is_some() {
            return Err(Diagnostic::new(
                span,
                format!("`{name}` is a memory: write `{name}[address]`"),
            ));
        }
        self.scope.value(self.terms, name).ok_or_else(|| {
            let params = self.library.params.keys().map(String::as_str);
            let known = self.scope.names().into_iter().chain(params);
            let known = known.chain(self.arguments.iter().map(|(name, _)| *name));
            Diagnostic::new(span, format!("unknown name `{name}`")).help(suggest(name, known))
        })
    }

    fn prefix(&mut self, op: Prefix, a: &Expr) -> Lowered {
        let a = self.lower(a)?;
        let op = match (op, &a.value) {
            (Prefix::Minus, Value::Number(value)) => {
                return Ok(Value::Number(value.saturating_neg()));
            }
            (Prefix::Invert, Value::Number(value)) => return Ok(Value::Number(!value)),
            (Prefix::Not, Value::Number(value)) => return Ok(Value::Number((*value == 0).into())),
            (Prefix::Not, _) => {
                let bit = a.at(self.terms, 1)?;
                return Ok(Value::Word(self.terms.unary(UnaryOp::Not, bit)));
            }
            (Prefix::Minus, _) => UnaryOp::Neg,
            (Prefix::Invert, _) => UnaryOp::Not,
        };
        uniform(self.terms, [a], move |terms, [a]| Ok(terms.unary(op, a)))
    }

    /// Lowers `x` or `signed(x)`, and says which it was.
    fn maybe_signed(&mut self, expr: &Expr) -> Lowered<(Located, bool)> {
        match expr.kind() {
            Kind::Call(name, inner) if name == "signed" && inner.len() == 1 => {
                Ok((self.lower(&inner[0])?, true))
            }
            _ => Ok((self.lower(expr)?, false)),
        }
    }

    /// The operands of an operator that is signed if either is in `signed(…)`, and whether it is.
    pub(super) fn signed_or_not(
        &mut self,
        a: &Expr,
        b: &Expr,
    ) -> Lowered<(Located, Located, bool)> {
        let ((a, a_signed), (b, b_signed)) = (self.maybe_signed(a)?, self.maybe_signed(b)?);
        let signed = a_signed || b_signed;
        let negative = [&a, &b].into_iter().find(|side| matches!(side.value, Value::Number(..0)));
        if let (Some(negative), false) = (negative, signed) {
            let help = "put either side in `signed(…)`, or make it a word with `zext(…)`";
            return Err(negative
                .fault("a negative number in an unsigned operation")
                .help(help.to_owned()));
        }
        Ok((a, b, signed))
    }

    fn infix(&mut self, op: Infix, a: &Expr, b: &Expr) -> Lowered {
        use Infix::*;
        let (a, b, signed) = match op {
            Div | Rem | Lt | Le | Gt | Ge => self.signed_or_not(a, b)?,
            Shr => {
                let (a, signed) = self.maybe_signed(a)?;
                (a, self.lower(b)?, signed)
            }
            _ => (self.lower(a)?, self.lower(b)?, false),
        };
        if let (Value::Number(x), Value::Number(y), false) = (&a.value, &b.value, signed)
            && let Some(value) = exact(op, *x, *y)
        {
            return Ok(Value::Number(value));
        }
        let either = |if_signed, if_not| if signed { if_signed } else { if_not };
        let op = match op {
            Add => BinaryOp::Add,
            Sub => BinaryOp::Sub,
            Mul => BinaryOp::Mul,
            And => BinaryOp::And,
            Xor => BinaryOp::Xor,
            Or => BinaryOp::Or,
            Div => either(BinaryOp::SDiv, BinaryOp::UDiv),
            Rem => either(BinaryOp::SRem, BinaryOp::URem),
            Shl => return self.shift(BinaryOp::Shl, a, b),
            Shr => return self.shift(either(BinaryOp::AShr, BinaryOp::LShr), a, b),
            Both | Either => {
                let (a, b) = (a.at(self.terms, 1)?, b.at(self.terms, 1)?);
                let op = if op == Both { BinaryOp::And } else { BinaryOp::Or };
                return Ok(Value::Word(self.terms.binary(op, a, b)));
            }
            Eq | Ne | Lt | Le | Gt | Ge => return self.compare(op, signed, a, b),
        };
        uniform(self.terms, [a, b], move |terms, [a, b]| Ok(terms.binary(op, a, b)))
    }

    fn shift(&mut self, op: BinaryOp, a: Located, count: Located) -> Lowered {
        uniform(self.terms, [a], move |terms, [a]| {
            let count = builtin::count(terms, &count, terms.width(a))?;
            Ok(terms.binary(op, a, count))
        })
    }

    fn compare(&mut self, op: Infix, signed: bool, a: Located, b: Located) -> Lowered {
        let equality = matches!(op, Infix::Eq | Infix::Ne);
        let width = a.width(self.terms).or(b.width(self.terms)).unwrap_or(self.library.word);
        let (a, b) = (a.at(self.terms, width)?, b.at(self.terms, width)?);
        let (a, b) = if matches!(op, Infix::Gt | Infix::Le) { (b, a) } else { (a, b) };
        let test = match (equality, signed) {
            (true, _) => CompareOp::Eq,
            (false, true) => CompareOp::SLt,
            (false, false) => CompareOp::ULt,
        };
        let bit = self.terms.compare(test, a, b);
        let inverted = matches!(op, Infix::Ne | Infix::Le | Infix::Ge);
        Ok(Value::Word(if inverted { self.terms.unary(UnaryOp::Not, bit) } else { bit }))
    }

    fn choice(&mut self, bit: &Expr, a: &Expr, b: &Expr) -> Lowered {
        let bit = self.lower(bit)?;
        // The other arm need not make sense under these parameters.
        if let Value::Number(fixed) = bit.value {
            return Ok(self.lower(if fixed != 0 { a } else { b })?.value);
        }
        let bit = bit.at(self.terms, 1)?;
        let outer = std::mem::replace(&mut self.conditional, true);
        let arms = [self.lower(a), self.lower(b)];
        self.conditional = outer;
        let [a, b] = arms;
        uniform(self.terms, [a?, b?], move |terms, [a, b]| Ok(terms.ite(bit, a, b)))
    }

    fn call(&mut self, name: &str, arguments: &[Expr], span: Range<usize>) -> Lowered {
        let library = self.library;
        let fault = |message: String| Diagnostic::new(span.clone(), message);
        if name == "pop" && arguments.is_empty() {
            if self.conditional {
                return Err(fault("`pop()` cannot depend on a condition".into()));
            }
            let top = self.scope.pop(self.terms);
            return top
                .map(Value::Word)
                .ok_or_else(|| fault("there is no stack to pop here".into()));
        }
        if builtin::is_builtin(name) {
            return self.builtin(name, arguments, span);
        }
        let Some(Function { parameters, body }) = library.functions.get(name) else {
            let known = library.functions.keys().map(String::as_str);
            let known = known.chain(BUILTINS.iter().map(|(name, _)| *name));
            return Err(fault(format!("unknown function `{name}`")).help(suggest(name, known)));
        };
        if parameters.len() != arguments.len() {
            return Err(fault(format!("expected `{name}({})`", parameters.join(", "))));
        }
        let mut bound = Vec::new();
        for (parameter, argument) in parameters.iter().zip(arguments) {
            bound.push((parameter.as_str(), self.lower(argument)?.value));
        }
        let outer = std::mem::replace(&mut self.arguments, bound);
        let result = self.lower(body);
        self.arguments = outer;
        // The body is written elsewhere, so its faults are shown at the outermost call.
        let prefix = format!("in `{name}`: ");
        let at_call = move |inner: Diagnostic| {
            let placed = inner.message.starts_with("in `");
            let message = if placed { inner.message } else { format!("{prefix}{}", inner.message) };
            Diagnostic { span: span.clone(), message, ..inner }
        };
        let result = result.map_err(&at_call)?;
        Ok(match result.value {
            Value::Open(_) => {
                Value::open(move |terms, width| result.at(terms, width).map_err(&at_call))
            }
            settled => settled,
        })
    }

    /// If `of` names a memory: that, with the address and the width of the access.
    pub(crate) fn access(
        &mut self,
        of: &Expr,
        at: &Expr,
        bits: Option<&Expr>,
    ) -> Lowered<Option<(MemoryView, TermId, Width)>> {
        let Kind::Name(name) = of.kind() else { return Ok(None) };
        if self.argument(name).is_some() {
            return Ok(None);
        }
        let Some(memory) = self.scope.memory(self.terms, name) else { return Ok(None) };
        let address = self.word(at, memory.address)?;
        let cell = self.terms.width(memory.contents);
        let Some(bits) = bits else { return Ok(Some((memory, address, cell))) };
        let bits = self.lower(bits)?;
        let width = bits.number("the bits of an access", cell..=MAX_WIDTH)?;
        if width % cell != 0 || u64::from(width / cell - 1) > mask(memory.address) {
            return Err(
                bits.fault(format!("{width} bits are not some {cell}-bit cells of `{name}`"))
            );
        }
        Ok(Some((memory, address, width)))
    }

    fn index(&mut self, of: &Expr, at: &Expr, bits: Option<&Expr>) -> Lowered {
        if let Some((memory, address, width)) = self.access(of, at, bits)? {
            let loaded = self.terms.load(memory.contents, address, width);
            return Ok(Value::Word(memory.ordered(self.terms, loaded)));
        }
        if bits.is_some() {
            self.lower(of)?;
            return Err(Diagnostic::new(of.span(), format!("`{of}` is not a memory")));
        }
        self.slice(of, at, at)
    }

    fn slice(&mut self, of: &Expr, high: &Expr, low: &Expr) -> Lowered {
        let of = self.lower(of)?;
        let default = if let Value::Number(_) = of.value { MAX_WIDTH } else { self.library.word };
        let word = of.settled(self.terms, default)?;
        let high = self.lower(high)?.number("a bit's position", 0..=self.terms.width(word) - 1)?;
        let low = self.lower(low)?.number("the low end of a slice", 0..=high)?;
        Ok(Value::Word(self.terms.extract(word, low, high - low + 1)))
    }
}

impl MemoryView {
    /// Converts between a value and its cells in address order, either way.
    pub(crate) fn ordered(self, terms: &mut Terms, value: TermId) -> TermId {
        if self.big_endian {
            builtin::reverse(terms, value, terms.width(self.contents))
        } else {
            value
        }
    }
}

/// Integer arithmetic, wherever it agrees with arithmetic on words of every width.
fn exact(op: Infix, a: i128, b: i128) -> Option<i128> {
    let natural = a >= 0 && b >= 0;
    match op {
        Infix::Add => a.checked_add(b),
        Infix::Sub => a.checked_sub(b),
        Infix::Mul => a.checked_mul(b),
        Infix::Div => a.checked_div(b).filter(|_| natural),
        Infix::Rem => a.checked_rem(b).filter(|_| natural),
        Infix::Shl => (0..=64).contains(&b).then(|| a.checked_mul(1 << b))?,
        Infix::Shr => natural.then(|| a >> b.min(127)),
        Infix::And => Some(a & b),
        Infix::Xor => Some(a ^ b),
        Infix::Or => Some(a | b),
        Infix::Eq => (natural || a == b).then_some((a == b).into()),
        Infix::Ne => (natural || a == b).then_some((a != b).into()),
        Infix::Lt => natural.then_some((a < b).into()),
        Infix::Le => natural.then_some((a <= b).into()),
        Infix::Gt => natural.then_some((a > b).into()),
        Infix::Ge => natural.then_some((a >= b).into()),
        Infix::Both => Some((a != 0 && b != 0).into()),
        Infix::Either => Some((a != 0 || b != 0).into()),
    }
}
