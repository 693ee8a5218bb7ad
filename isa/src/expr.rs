//! The expression language of effects, assumptions, conditions and symbolic immediates.
//!
//! Text is split by `lex`, shaped by `parse`, and width-checked and turned into terms by
//! `lower`. An expression prints as text that parses back to it.

mod builtin;
pub(crate) mod lex;
mod lower;
pub(crate) mod parse;
mod value;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

pub(crate) use builtin::is_builtin;
pub(crate) use lower::{Function, Library, Lowerer, MemoryView, Scope};
pub(crate) use value::{Value, fits};

/// A syntax tree. Equality ignores where it was written.
#[derive(Clone, Debug)]
pub struct Expr(Arc<Node>);

#[derive(Debug)]
struct Node {
    kind: Kind,
    span: Range<usize>,
    depth: u32,
}

/// The top of an expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A literal, which takes its width from its surroundings.
    Number(i128),
    /// A register, operand, parameter or symbol.
    Name(String),
    /// `-a`, `~a`, `!a`.
    Prefix(Prefix, Expr),
    /// `a + b` and the like.
    Infix(Infix, Expr, Expr),
    /// `c ? a : b`.
    Choice(Expr, Expr, Expr),
    /// `f(a, b)`.
    Call(String, Vec<Expr>),
    /// `word[bit]`, `memory[address]` or `memory[address, bits]`.
    Index(Expr, Expr, Option<Expr>),
    /// `word[high:low]`.
    Slice(Expr, Expr, Expr),
}

/// An operator in front of its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prefix {
    /// `-`
    Minus,
    /// `~`
    Invert,
    /// `!`
    Not,
}

/// An operator between its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "`SPELLINGS` says it all")]
pub enum Infix {
    Mul,
    Div,
    Rem,
    Add,
    Sub,
    Shl,
    Shr,
    And,
    Xor,
    Or,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Both,
    Either,
}

/// How tightly operators bind. The order is Rust's.
pub(crate) mod level {
    pub(crate) const CHOICE: u8 = 0;
    pub(crate) const COMPARISON: u8 = 3;
    pub(crate) const SUM: u8 = 8;
    pub(crate) const PRODUCT: u8 = 9;
    pub(crate) const PREFIX: u8 = 10;
    pub(crate) const POSTFIX: u8 = 11;
}

impl Prefix {
    const SPELLINGS: [(Prefix, &str); 3] =
        [(Prefix::Minus, "-"), (Prefix::Invert, "~"), (Prefix::Not, "!")];
}

impl Infix {
    /// In the order of the variants.
    const SPELLINGS: [(Infix, &str, u8); 18] = [
        (Infix::Mul, "*", level::PRODUCT),
        (Infix::Div, "/", level::PRODUCT),
        (Infix::Rem, "%", level::PRODUCT),
        (Infix::Add, "+", level::SUM),
        (Infix::Sub, "-", level::SUM),
        (Infix::Shl, "<<", 7),
        (Infix::Shr, ">>", 7),
        (Infix::And, "&", 6),
        (Infix::Xor, "^", 5),
        (Infix::Or, "|", 4),
        (Infix::Eq, "==", level::COMPARISON),
        (Infix::Ne, "!=", level::COMPARISON),
        (Infix::Lt, "<", level::COMPARISON),
        (Infix::Le, "<=", level::COMPARISON),
        (Infix::Gt, ">", level::COMPARISON),
        (Infix::Ge, ">=", level::COMPARISON),
        (Infix::Both, "&&", 2),
        (Infix::Either, "||", 1),
    ];

    fn spelling(self) -> &'static str {
        Self::SPELLINGS[self as usize].1
    }

    fn level(self) -> u8 {
        Self::SPELLINGS[self as usize].2
    }

    /// Rust, C and assemblers each bind the bit operators in an order of their own.
    fn is_unclear_beside(self, side: &Expr) -> bool {
        let is_bitwise = |op: Infix| (level::COMPARISON + 1..level::SUM).contains(&op.level());
        matches!(*side.kind(), Kind::Infix(inner, ..) if inner != self && (is_bitwise(self) || is_bitwise(inner)))
    }
}

impl Kind {
    pub(crate) fn children(&self) -> Vec<&Expr> {
        match self {
            Kind::Number(_) | Kind::Name(_) => vec![],
            Kind::Prefix(_, a) => vec![a],
            Kind::Infix(_, a, b) | Kind::Index(a, b, None) => vec![a, b],
            Kind::Choice(a, b, c) | Kind::Slice(a, b, c) | Kind::Index(a, b, Some(c)) => {
                vec![a, b, c]
            }
            Kind::Call(_, arguments) => arguments.iter().collect(),
        }
    }
}

impl From<Kind> for Expr {
    fn from(kind: Kind) -> Self {
        Expr::at(kind, 0..0)
    }
}

impl Expr {
    pub(crate) fn at(kind: Kind, span: Range<usize>) -> Self {
        let depth = 1 + kind.children().iter().map(|child| child.0.depth).max().unwrap_or(0);
        Expr(Arc::new(Node { kind, span, depth }))
    }

    /// `a op b`.
    pub fn infix(op: Infix, a: &Expr, b: &Expr) -> Self {
        Kind::Infix(op, a.clone(), b.clone()).into()
    }

    /// `function(arguments)`.
    pub fn call(function: &str, arguments: &[&Expr]) -> Self {
        Kind::Call(function.into(), arguments.iter().copied().cloned().collect()).into()
    }

    /// A bare name.
    pub fn name(name: impl Into<String>) -> Self {
        Kind::Name(name.into()).into()
    }

    /// The top operator.
    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    /// Where it was written.
    pub fn span(&self) -> Range<usize> {
        self.0.span.clone()
    }

    /// Every use of a name, left to right.
    pub fn names(&self) -> Vec<(&str, Range<usize>)> {
        if let Kind::Name(name) = self.kind() {
            return vec![(name, self.span())];
        }
        self.kind().children().into_iter().flat_map(Expr::names).collect()
    }

    /// `parts` joined by `&&`; `None` if there are none.
    pub fn conjunction(parts: impl Iterator<Item = Expr>) -> Option<Expr> {
        parts.reduce(|all, next| Expr::infix(Infix::Both, &all, &next))
    }

    /// The parts that `&&` joins.
    pub fn conjuncts(&self) -> Vec<&Expr> {
        match self.kind() {
            Kind::Infix(Infix::Both, a, b) => [a.conjuncts(), b.conjuncts()].concat(),
            _ => vec![self],
        }
    }

    /// A copy in which the names that `meaning` knows are replaced.
    pub fn substitute(&self, meaning: &impl Fn(&str) -> Option<Expr>) -> Expr {
        self.replace_leaves(&|leaf| if let Kind::Name(name) = leaf { meaning(name) } else { None })
    }

    /// A copy in which the names and numbers that `meaning` knows are replaced.
    pub fn replace_leaves(&self, meaning: &impl Fn(&Kind) -> Option<Expr>) -> Expr {
        let go = |child: &Expr| child.replace_leaves(meaning);
        let kind = match self.kind() {
            leaf @ (Kind::Number(_) | Kind::Name(_)) => {
                return meaning(leaf).unwrap_or_else(|| self.clone());
            }
            Kind::Prefix(op, a) => Kind::Prefix(*op, go(a)),
            Kind::Infix(op, a, b) => Kind::Infix(*op, go(a), go(b)),
            Kind::Choice(c, a, b) => Kind::Choice(go(c), go(a), go(b)),
            Kind::Call(name, arguments) => {
                Kind::Call(name.clone(), arguments.iter().map(go).collect())
            }
            Kind::Index(of, at, bits) => Kind::Index(go(of), go(at), bits.as_ref().map(go)),
            Kind::Slice(of, high, low) => Kind::Slice(go(of), go(high), go(low)),
        };
        Expr::at(kind, self.span())
    }

    /// A part that was written without brackets, and that other languages group otherwise.
    pub(crate) fn unclear_part(&self) -> Option<&Expr> {
        if let Kind::Infix(op, a, b) = self.kind() {
            // A span leaves out its own brackets, but not those of its parts.
            let bare =
                [(a, a.span().start == self.span().start), (b, b.span().end == self.span().end)];
            if bare.iter().any(|&(side, bare)| bare && op.is_unclear_beside(side)) {
                return Some(self);
            }
        }
        self.kind().children().into_iter().find_map(Expr::unclear_part)
    }

    /// Whether it has no operator that assemblers evaluate in different ways, or lack.
    pub(crate) fn is_portable(&self) -> bool {
        use Infix::{Add, And, Mul, Or, Shl, Sub, Xor};
        let is_agreed = match self.kind() {
            Kind::Infix(op, ..) => matches!(op, Add | Sub | Mul | Shl | And | Or | Xor),
            Kind::Prefix(op, _) => *op != Prefix::Not,
            Kind::Number(_) | Kind::Name(_) => true,
            Kind::Choice(..) | Kind::Call(..) | Kind::Index(..) | Kind::Slice(..) => false,
        };
        is_agreed && self.kind().children().into_iter().all(Expr::is_portable)
    }

    fn level(&self) -> u8 {
        match self.kind() {
            Kind::Choice(..) => level::CHOICE,
            Kind::Infix(op, ..) => op.level(),
            Kind::Prefix(..) | Kind::Number(..0) => level::PREFIX,
            Kind::Number(_)
            | Kind::Name(_)
            | Kind::Call(..)
            | Kind::Index(..)
            | Kind::Slice(..) => level::POSTFIX,
        }
    }

    /// Prints in parentheses if it binds less tightly than `level`.
    pub(crate) fn within(&self, level: u8) -> impl fmt::Display {
        fmt::from_fn(
            move |f| {
                if self.level() < level { write!(f, "({self})") } else { write!(f, "{self}") }
            },
        )
    }
}

/// Small numbers in decimal, and bit patterns in hexadecimal.
pub(crate) fn number(value: i128) -> impl fmt::Display {
    fmt::from_fn(move |f| match value {
        -9999..=9999 => write!(f, "{value}"),
        ..-9999 => write!(f, "-{:#x}", value.unsigned_abs()),
        _ => write!(f, "{value:#x}"),
    })
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            Kind::Number(value) => write!(f, "{}", number(*value)),
            Kind::Name(name) => f.write_str(name),
            Kind::Prefix(op, a) => {
                write!(f, "{}{}", Prefix::SPELLINGS[*op as usize].1, a.within(level::PREFIX))
            }
            Kind::Infix(op, a, b) => {
                let needed = |side: &Expr, least| {
                    if op.is_unclear_beside(side) { level::PREFIX } else { least }
                };
                let chains = op.level() != level::COMPARISON;
                let left = needed(a, op.level() + u8::from(!chains));
                let right = needed(b, op.level() + 1);
                write!(f, "{} {} {}", a.within(left), op.spelling(), b.within(right))
            }
            Kind::Choice(c, a, b) => write!(f, "{} ? {} : {b}", c.within(1), a.within(1)),
            Kind::Call(name, arguments) => {
                let arguments: Vec<String> = arguments.iter().map(Expr::to_string).collect();
                write!(f, "{name}({})", arguments.join(", "))
            }
            Kind::Index(of, at, None) => write!(f, "{}[{at}]", of.within(level::POSTFIX)),
            Kind::Index(of, at, Some(bits)) => {
                write!(f, "{}[{at}, {bits}]", of.within(level::POSTFIX))
            }
            Kind::Slice(of, high, low) => {
                write!(f, "{}[{}:{low}]", of.within(level::POSTFIX), high.within(1))
            }
        }
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.kind() == other.kind()
    }
}

impl Eq for Expr {}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.kind().hash(state);
    }
}
