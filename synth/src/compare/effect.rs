//! What some code computes, as an expression of the description language.

use synth_check::within;
use synth_isa::Machine;
use synth_isa::execute::Start;
use synth_isa::expr::{Expr, Infix, Kind, Prefix};
use synth_isa::term::{
    BinaryOp, CompareOp, KnownBits, Question, Term, TermId, Terms, UnaryOp, Width, to_signed,
};
use synth_program::WindowCode;
use synth_solver::{Answer, decide};

use crate::config::CONFIG;

/// The window's result over `names`, one for each input, if the expression is proved to be that.
pub(super) fn effect(machine: &Machine, window: &WindowCode, names: &[String]) -> Option<Expr> {
    let (mut start, output) = (Start::new(machine), window.outputs[0]?);
    let inputs: Vec<TermId> =
        window.inputs.iter().flatten().map(|&reg| start.register(reg)).collect();
    let result = start.run(&window.code).ok()?.register(&mut start, output);
    let registers: Vec<&str> =
        window.inputs.iter().flatten().map(|&reg| &*machine[reg].name).collect();
    let mut writer = Writer {
        terms: &start.terms,
        known: start.terms.known_bits(),
        inputs: inputs.into_iter().zip(registers.iter().copied()).collect(),
        left: CONFIG.effect_terms,
    };
    let expr = writer.write(result)?;

    let read = Expr::parse(&expr.to_string()).ok()?;
    let pairs = vec![(result, start.lower(&read, machine[output].width).ok()?)];
    let question = Question { terms: start.terms, assumptions: Vec::new(), pairs };
    let name = |register: &str| {
        Some(Expr::name(&names[registers.iter().position(|&name| name == register)?]))
    };
    matches!(decide(&question, &within(CONFIG.effect_work)), Answer::Equal(_))
        .then(|| expr.substitute(&name))
}

struct Writer<'a> {
    terms: &'a Terms,
    known: Vec<KnownBits>,
    inputs: Vec<(TermId, &'a str)>,
    left: usize,
}

fn number(value: impl Into<i128>) -> Expr {
    Kind::Number(value.into()).into()
}

fn signed(expr: &Expr) -> Expr {
    Expr::call("signed", &[expr])
}

fn slice(word: Expr, high: Width, low: Width) -> Expr {
    Kind::Slice(word, number(high), number(low)).into()
}

impl Writer<'_> {
    fn constant(&self, id: TermId) -> Option<u64> {
        self.known[id.index()].as_const()
    }

    fn write(&mut self, id: TermId) -> Option<Expr> {
        self.left = self.left.checked_sub(1)?;
        let width = self.terms.width(id);
        if let Some(word) = self.constant(id) {
            return Some(number(word));
        }
        Some(match self.terms[id] {
            Term::Var(_) => Expr::name(self.inputs.iter().find(|input| input.0 == id)?.1),
            Term::Unary(op, a) => match (op, self.write(a)?) {
                (UnaryOp::Not, a) => Kind::Prefix(Prefix::Invert, a).into(),
                (UnaryOp::Neg, a) => Kind::Prefix(Prefix::Minus, a).into(),
                (UnaryOp::Clz, a) => Expr::call("clz", &[&a]),
                (UnaryOp::Ctz, a) => Expr::call("ctz", &[&a]),
                (UnaryOp::Popcount, a) => Expr::call("popcount", &[&a]),
            },
            Term::Binary(op, a, b) => self.binary(op, a, b)?,
            Term::Compare(op, a, b) => match (op, self.write(a)?, self.write(b)?) {
                (CompareOp::Eq, a, b) => Expr::infix(Infix::Eq, &a, &b),
                (CompareOp::ULt, a, b) => Expr::infix(Infix::Lt, &a, &b),
                (CompareOp::SLt, a, b) => Expr::infix(Infix::Lt, &signed(&a), &signed(&b)),
            },
            Term::Ite(bit, a, b) => match self.constant(bit) {
                Some(bit) => self.write(if bit == 1 { a } else { b })?,
                None => Kind::Choice(self.write(bit)?, self.sized(a)?, self.write(b)?).into(),
            },
            Term::Extract(a, low) => match self.terms[a] {
                Term::ZeroExtend(inner) | Term::SignExtend(inner)
                    if low == 0 && self.terms.width(inner) == width =>
                {
                    self.write(inner)?
                }
                _ => slice(self.write(a)?, low + width - 1, low),
            },
            Term::ZeroExtend(a) => Expr::call("zext", &[&self.write(a)?, &number(width)]),
            Term::SignExtend(a) => Expr::call("sext", &[&self.write(a)?, &number(width)]),
            Term::Concat(high, low) => {
                Expr::call("concat", &[&self.sized(high)?, &self.sized(low)?])
            }
            Term::Const(_) | Term::Memory(..) | Term::Load(..) | Term::Store(..) => return None,
        })
    }

    /// For a place that gives a number no width.
    fn sized(&mut self, id: TermId) -> Option<Expr> {
        let (expr, width) = (self.write(id)?, self.terms.width(id));
        Some(if self.constant(id).is_some() { slice(expr, width - 1, 0) } else { expr })
    }

    fn binary(&mut self, op: BinaryOp, a: TermId, b: TermId) -> Option<Expr> {
        use BinaryOp::*;
        let width = self.terms.width(a);
        match (op, self.terms[a], self.constant(a), self.constant(b)) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, _, _, Some(0)) => return self.write(a),
            (Add | Or | Xor, _, Some(0), _) => return self.write(b),
            (Add, _, _, Some(word)) if to_signed(word, width) < 0 => {
                let less = number(to_signed(word, width).unsigned_abs());
                return Some(Expr::infix(Infix::Sub, &self.write(a)?, &less));
            }
            // Up and down again picks out a field.
            (LShr | AShr, Term::Binary(Shl, word, up), _, Some(down)) if down < width.into() => {
                if let Some(up) = self.constant(up).filter(|up| (1..=down).contains(up)) {
                    let field =
                        slice(self.write(word)?, width - 1 - up as Width, (down - up) as Width);
                    let extend = if op == LShr { "zext" } else { "sext" };
                    return Some(Expr::call(extend, &[&field, &number(width)]));
                }
            }
            _ => {}
        }
        let is_shift = matches!(op, Shl | LShr | AShr);
        let (a, b) = (if is_shift { self.sized(a)? } else { self.write(a)? }, self.write(b)?);
        let (infix, a) = match op {
            UMulHigh => return Some(Expr::call("umulh", &[&a, &b])),
            SMulHigh => return Some(Expr::call("smulh", &[&a, &b])),
            And => (Infix::And, a),
            Or => (Infix::Or, a),
            Xor => (Infix::Xor, a),
            Add => (Infix::Add, a),
            Sub => (Infix::Sub, a),
            Mul => (Infix::Mul, a),
            UDiv => (Infix::Div, a),
            URem => (Infix::Rem, a),
            SDiv => (Infix::Div, signed(&a)),
            SRem => (Infix::Rem, signed(&a)),
            Shl => (Infix::Shl, a),
            LShr => (Infix::Shr, a),
            AShr => (Infix::Shr, signed(&a)),
        };
        Some(Expr::infix(infix, &a, &b))
    }
}
