//! The functions that every description has.

use std::ops::Range;

use super::Expr;
use super::lower::{Lowered, Lowerer, Scope};
use super::value::{Located, Value, uniform};
use crate::Diagnostic;
use crate::term::{BinaryOp, CompareOp, MAX_WIDTH, TermId, Terms, UnaryOp, Width};

/// Each name, and how it is used.
pub(super) const BUILTINS: [(&str, &str); 22] = [
    ("zext", "`zext(x)` or `zext(x, width)`"),
    ("sext", "`sext(x)` or `sext(x, width)`"),
    ("concat", "`concat(high, …, low)`"),
    ("reverse", "`reverse(x, bits)`"),
    ("width", "`width(x)`"),
    ("clz", "`clz(x)`"),
    ("ctz", "`ctz(x)`"),
    ("popcount", "`popcount(x)`"),
    ("log2", "`log2(x)`"),
    ("is_pow2", "`is_pow2(x)`"),
    ("fits_signed", "`fits_signed(x, bits)`"),
    ("rotl", "`rotl(x, count)`"),
    ("rotr", "`rotr(x, count)`"),
    ("umulh", "`umulh(a, b)`"),
    ("smulh", "`smulh(a, b)`"),
    ("min", "`min(a, b)`"),
    ("max", "`max(a, b)`"),
    (
        "signed",
        "`signed(x)` only beside `<`, `<=`, `>`, `>=`, `/`, `%`, before `>>`, or in `min` or `max`",
    ),
    ("any", "`any()` or `any(width)`"),
    ("freeze", "`freeze(x)`"),
    ("pop", "`pop()`"),
    ("push", "`push(x)` as a statement of its own"),
];

pub(crate) fn is_builtin(name: &str) -> bool {
    BUILTINS.iter().any(|(known, _)| *known == name)
}

impl<S: Scope> Lowerer<'_, S> {
    pub(super) fn builtin(
        &mut self,
        name: &str,
        arguments: &[Expr],
        span: Range<usize>,
    ) -> Lowered {
        let word = self.library.word;
        match (name, arguments) {
            ("zext" | "sext", [x, width @ ..]) if width.len() < 2 => {
                self.extend(name == "sext", x, width.first())
            }
            ("concat", [high, rest @ ..]) => self.concat(high, rest),
            ("reverse", [x, bits]) => {
                let x = self.lower(x)?.settled(self.terms, word)?;
                let bits = self.lower(bits)?;
                let part = bits.number("the size of a part", 1..=self.terms.width(x))?;
                if !self.terms.width(x).is_multiple_of(part) {
                    return Err(bits.fault("the parts must fill the word"));
                }
                Ok(Value::Word(reverse(self.terms, x, part)))
            }
            ("width", [x]) => {
                Ok(Value::Number(self.lower(x)?.width(self.terms).unwrap_or(word).into()))
            }
            ("clz", [x]) => self.unary(UnaryOp::Clz, x),
            ("ctz", [x]) => self.unary(UnaryOp::Ctz, x),
            ("popcount", [x]) => self.unary(UnaryOp::Popcount, x),
            ("log2", [x]) => self.log2(x),
            ("is_pow2", [x]) => {
                let x = self.lower(x)?.settled(self.terms, word)?;
                let ones = self.terms.unary(UnaryOp::Popcount, x);
                let one = self.terms.constant(1, self.terms.width(x));
                Ok(Value::Word(self.terms.compare(CompareOp::Eq, ones, one)))
            }
            ("fits_signed", [x, bits]) => {
                let x = self.lower(x)?.settled(self.terms, word)?;
                let width = self.terms.width(x);
                let bits = self.lower(bits)?.number("the number of bits", 1..=MAX_WIDTH)?;
                let low = self.terms.extract(x, 0, bits.min(width));
                let extended = self.terms.sign_extend(low, width);
                Ok(Value::Word(self.terms.compare(CompareOp::Eq, x, extended)))
            }
            ("rotl", [x, by]) => self.rotate([BinaryOp::Shl, BinaryOp::LShr], x, by),
            ("rotr", [x, by]) => self.rotate([BinaryOp::LShr, BinaryOp::Shl], x, by),
            ("umulh" | "smulh", [a, b]) => {
                let op = if name == "umulh" { BinaryOp::UMulHigh } else { BinaryOp::SMulHigh };
                let operands = [self.lower(a)?, self.lower(b)?];
                uniform(self.terms, operands, move |terms, [a, b]| Ok(terms.binary(op, a, b)))
            }
            ("any", []) => self.choose(word, None, span),
            ("any", [width]) => {
                let width = self.lower(width)?.number("a width", 1..=MAX_WIDTH)?;
                self.choose(width, None, span)
            }
            ("freeze", [x]) => {
                let x = self.lower(x)?.settled(self.terms, word)?;
                self.choose(self.terms.width(x), Some(x), span)
            }
            ("min" | "max", [a, b]) => self.extremum(name == "min", a, b),
            _ => {
                let usage = BUILTINS.iter().find(|(known, _)| *known == name).expect("a builtin").1;
                Err(Diagnostic::new(span, format!("expected {usage}")))
            }
        }
    }

    fn choose(&mut self, width: Width, frozen: Option<TermId>, span: Range<usize>) -> Lowered {
        let chosen = self.scope.choose(self.terms, width, frozen).map(Value::Word);
        chosen.ok_or_else(|| Diagnostic::new(span, "only an instruction's effect can choose"))
    }

    fn unary(&mut self, op: UnaryOp, x: &Expr) -> Lowered {
        let x = self.lower(x)?;
        uniform(self.terms, [x], move |terms, [x]| Ok(terms.unary(op, x)))
    }

    fn extend(&mut self, signed: bool, x: &Expr, width: Option<&Expr>) -> Lowered {
        let x = self.lower(x)?;
        let extend = move |terms: &mut Terms, width| {
            let narrow = x.settled(terms, width)?;
            if terms.width(narrow) > width {
                let message = format!("cannot extend {} bits to {width}", terms.width(narrow));
                return Err(x
                    .fault(message)
                    .help(format!("take the low bits with `[{}:0]`", width - 1)));
            }
            Ok(if signed {
                terms.sign_extend(narrow, width)
            } else {
                terms.zero_extend(narrow, width)
            })
        };
        let Some(width) = width else { return Ok(Value::open(extend)) };
        let width = self.lower(width)?.number("a width", 1..=MAX_WIDTH)?;
        extend(self.terms, width).map(Value::Word)
    }

    fn concat(&mut self, high: &Expr, rest: &[Expr]) -> Lowered {
        let mut whole = self.part(high)?;
        for low in rest {
            let part = self.part(low)?;
            if self.terms.width(whole) + self.terms.width(part) > MAX_WIDTH {
                return Err(Diagnostic::new(
                    low.span(),
                    format!("a word has at most {MAX_WIDTH} bits"),
                ));
            }
            whole = self.terms.concat(whole, part);
        }
        Ok(Value::Word(whole))
    }

    fn part(&mut self, expr: &Expr) -> Lowered<TermId> {
        let part = self.lower(expr)?;
        let Value::Word(word) = part.value else {
            let fault = part.fault("each part of a `concat` needs a width of its own");
            return Err(fault.help("state one, as in `zext(0, 8)`".to_owned()));
        };
        Ok(word)
    }

    fn log2(&mut self, x: &Expr) -> Lowered {
        let x = self.lower(x)?;
        if let Value::Number(value @ 1..) = x.value {
            return Ok(Value::Number(value.ilog2().into()));
        }
        uniform(self.terms, [x], |terms, [x]| {
            let width = terms.width(x);
            let top = terms.constant(u64::from(width - 1), width);
            let zeros = terms.unary(UnaryOp::Clz, x);
            Ok(terms.binary(BinaryOp::Sub, top, zeros))
        })
    }

    fn rotate(&mut self, [forth, back]: [BinaryOp; 2], x: &Expr, by: &Expr) -> Lowered {
        let (x, by) = (self.lower(x)?, self.lower(by)?);
        uniform(self.terms, [x], move |terms, [x]| {
            let width = terms.width(x);
            let by = count(terms, &by, width)?;
            let whole = terms.constant(width.into(), width);
            let by = if width.is_power_of_two() {
                let low_bits = terms.constant(u64::from(width - 1), width);
                terms.binary(BinaryOp::And, by, low_bits)
            } else {
                terms.binary(BinaryOp::URem, by, whole)
            };
            let rest = terms.binary(BinaryOp::Sub, whole, by);
            let (kept, wrapped) = (terms.binary(forth, x, by), terms.binary(back, x, rest));
            Ok(terms.binary(BinaryOp::Or, kept, wrapped))
        })
    }

    fn extremum(&mut self, least: bool, a: &Expr, b: &Expr) -> Lowered {
        let (a, b, signed) = self.signed_or_not(a, b)?;
        if let (&Value::Number(x), &Value::Number(y), false) = (&a.value, &b.value, signed) {
            return Ok(Value::Number(if least { x.min(y) } else { x.max(y) }));
        }
        let less = if signed { CompareOp::SLt } else { CompareOp::ULt };
        uniform(self.terms, [a, b], move |terms, [a, b]| {
            let a_is_less = terms.compare(less, a, b);
            Ok(if least { terms.ite(a_is_less, a, b) } else { terms.ite(a_is_less, b, a) })
        })
    }
}

/// A shift count for a word of `width` bits. It may be narrower than the word.
pub(super) fn count(terms: &mut Terms, count: &Located, width: Width) -> Lowered<TermId> {
    let bits = count.width(terms).map_or(width, |bits| bits.min(width));
    let count = count.at(terms, bits)?;
    Ok(terms.zero_extend(count, width))
}

/// `word` with its parts of `part` bits in the opposite order.
pub(super) fn reverse(terms: &mut Terms, word: TermId, part: Width) -> TermId {
    let lowest = terms.extract(word, 0, part);
    (1..terms.width(word) / part).fold(lowest, |high, position| {
        let low = terms.extract(word, position * part, part);
        terms.concat(high, low)
    })
}
