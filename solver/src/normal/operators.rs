//! The form of each operator's result, given the forms of its operands.

use std::rc::Rc;

use synth_term::{BinaryOp, CompareOp, KnownBits, Term, TermId, UnaryOp, Width, mask};

use super::Form;
use super::anf::Anf;
use super::atoms::{AtomKind, Atoms};
use super::convert::can_multiply;
use super::sum::Sum;
use crate::config::CONFIG;

impl Atoms {
    pub fn unary(&mut self, op: UnaryOp, a: &Form, width: Width) -> Form {
        if let Some(a) = a.as_const() {
            return Form::constant(op.apply(a, width));
        }
        match (op, a) {
            (UnaryOp::Not, Form::Anf(a)) => Form::Anf(a.flip(mask(width))),
            (UnaryOp::Not, Form::Sum(a)) => Form::of_sum(&a.complement(), width),
            (UnaryOp::Neg, _) => Form::of_sum(&self.sum(a, width).scale(u64::MAX), width),
            (UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcount, _) => {
                let a = self.anf(a, width);
                let known = KnownBits::unary(op, a.known(), width);
                let operand =
                    self.term(&a, if op == UnaryOp::Popcount { self.width } else { width });
                let count = self.terms.unary(op, operand);
                self.operator_atom(count, AtomKind::Opaque, known, width)
            }
        }
    }

    pub fn binary(&mut self, op: BinaryOp, a: &Form, b: &Form, width: Width) -> Form {
        use BinaryOp::*;
        let (a, b) = match (a.as_const(), b.as_const()) {
            (Some(a), Some(b)) => return Form::constant(op.apply(a, b, width)),
            (Some(_), None) if op.commutes() => (b, a),
            _ => (a, b),
        };
        if let Some(form) = b.as_const().and_then(|b| self.with_constant(op, a, b, width)) {
            return form;
        }
        match op {
            And | Or | Xor => {
                let (a, b) = (self.anf(a, width), self.anf(b, width));
                Form::Anf(self.logic(a, b, |a, b| match op {
                    And => a.and(b),
                    Or => a.xor(b).xor(&a.and(b)),
                    _ => a.xor(b),
                }))
            }
            Add | Sub => {
                let (mut a, mut b) = (self.sum(a, width), self.sum(b, width));
                if a.monomials().len() + b.monomials().len() > CONFIG.sum_monomials {
                    (a, b) = (self.seal_sum(a, width), self.seal_sum(b, width));
                }
                Form::of_sum(&if op == Add { a.add(&b, 1) } else { a.subtract(&b) }, width)
            }
            Mul => self.multiply(a, b, width),
            UMulHigh | SMulHigh if 2 * width <= self.width => {
                let [a, b] = [a, b].map(|form| {
                    let bits = self.anf(form, width);
                    Form::Anf(
                        bits.sign_extend(width, if op == SMulHigh { 2 * width } else { width }),
                    )
                });
                let product = self.multiply(&a, &b, 2 * width);
                Form::Anf(self.anf(&product, 2 * width).field(width, width))
            }
            Shl | LShr | AShr if self.shifts_out(b, width) => {
                self.with_constant(op, a, width.into(), width).expect("constant shifts have a form")
            }
            Shl => {
                let power = self.uninterpreted(Shl, &Form::constant(1), b, width);
                if a.as_const() == Some(1) { power } else { self.multiply(a, &power, width) }
            }
            URem | SRem if a.as_const() == Some(0) => Form::constant(0),
            UDiv | SDiv if a.as_const() == Some(0) => self.if_divisor_is_not_zero(b, 0, width),
            URem | SRem if self.anf(a, width) == self.anf(b, width) => Form::constant(0),
            UDiv | SDiv if self.anf(a, width) == self.anf(b, width) => {
                self.if_divisor_is_not_zero(b, 1, width)
            }
            UMulHigh | SMulHigh | UDiv | URem | SDiv | SRem | LShr | AShr => {
                self.uninterpreted(op, a, b, width)
            }
        }
    }

    /// `quotient`, or for a divisor of 0 what 0 divided by it gives: all ones.
    fn if_divisor_is_not_zero(&mut self, divisor: &Form, quotient: u64, width: Width) -> Form {
        let word = self.anf(divisor, width);
        let is_zero = Form::Anf(self.is_zero(&word));
        self.select(&is_zero, &Form::constant(mask(width)), &Form::constant(quotient), width)
    }

    /// `bit ? a : b`.
    pub fn select(&mut self, bit: &Form, a: &Form, b: &Form, width: Width) -> Form {
        let bit = self.anf(bit, 1);
        if let Some(bit) = bit.as_const() {
            return if bit == 1 { a.clone() } else { b.clone() };
        }
        let bit = if bit.products().len() > 4 { self.seal(bit) } else { bit };
        let chosen = bit.spread(0, mask(width));
        let (a, b) = (self.anf(a, width), self.anf(b, width));
        Form::Anf(self.logic(a, b, |a, b| b.xor(&chosen.and(&a.xor(b)))))
    }

    /// Applies a bitwise function, to atoms in place of the operands if the result is large.
    pub fn logic(&mut self, mut a: Anf, mut b: Anf, f: impl Fn(&Anf, &Anf) -> Anf) -> Anf {
        for _ in 0..2 {
            self.steps += a.products().len() * b.products().len() / 4;
            let result = f(&a, &b);
            if result.products().len() <= CONFIG.anf_products {
                return result;
            }
            if a.products().len() > b.products().len() {
                a = self.seal(a);
            } else {
                b = self.seal(b);
            }
        }
        f(&a, &b)
    }

    /// `a op b` where the constant `b` makes it simple.
    fn with_constant(&mut self, op: BinaryOp, a: &Form, b: u64, width: Width) -> Option<Form> {
        use BinaryOp::*;
        let count = b.min(width.into()) as Width;
        Some(match (op, a) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr | URem | SRem, _) if b == 0 => a.clone(),
            (Xor, _) if b == mask(width) => self.unary(UnaryOp::Not, a, width),
            (And, _) => Form::Anf(self.anf(a, width).keep(b)),
            (Shl, Form::Sum(a)) => Form::of_sum(&a.scale(1u64.unbounded_shl(count)), width),
            (Shl, Form::Anf(a)) => Form::Anf(a.raise(count, width)),
            (LShr, _) => Form::Anf(self.anf(a, width).field(count, width)),
            (AShr, _) => {
                let count = count.min(width - 1);
                Form::Anf(self.anf(a, width).field(count, width).sign_extend(width - count, width))
            }
            (Mul, _) if b.is_power_of_two() => {
                self.with_constant(Shl, a, b.ilog2().into(), width)?
            }
            (UDiv, _) if b.is_power_of_two() => {
                self.with_constant(LShr, a, b.ilog2().into(), width)?
            }
            (URem, _) if b.is_power_of_two() => self.with_constant(And, a, b - 1, width)?,
            _ => return None,
        })
    }

    fn multiply(&mut self, a: &Form, b: &Form, width: Width) -> Form {
        for (bit, other) in [(a, b), (b, a)] {
            if matches!(bit, Form::Anf(bit) if bit.support() == 1) && other.as_const().is_none() {
                return self.select(bit, other, &Form::constant(0), width);
            }
        }
        let (mut a, mut b) = (self.sum(a, width), self.sum(b, width));
        if !can_multiply(&a, &b) {
            (a, b) = (self.seal_sum(a, width), self.seal_sum(b, width));
        }
        Form::of_sum(&self.with_known_products(a.multiply(&b), width), width)
    }

    /// Whether the assumptions put a shift count at the width or beyond.
    fn shifts_out(&mut self, count: &Form, width: Width) -> bool {
        !self.facts.is_empty()
            && width > 1
            && self.compare(CompareOp::ULt, count, &Form::constant(width.into()), width).as_const()
                == Some(0)
    }

    /// An atom for `a op b`, at the width of all atoms where that gives the same low bits.
    fn uninterpreted(&mut self, op: BinaryOp, a: &Form, b: &Form, width: Width) -> Form {
        use BinaryOp::*;
        let (a, b) = (self.anf(a, width), self.anf(b, width));
        let is_positive = |bits: &Anf| bits.support() >> (width - 1) == 0;
        let op = match op {
            AShr if is_positive(&a) => LShr,
            SDiv if is_positive(&a) && is_positive(&b) => UDiv,
            SRem if is_positive(&a) && is_positive(&b) => URem,
            SMulHigh if is_positive(&a) && is_positive(&b) => UMulHigh,
            _ => op,
        };
        let wide = if matches!(op, UMulHigh | SMulHigh) { width } else { self.width };
        let a = if matches!(op, AShr | SDiv | SRem) { a.sign_extend(width, wide) } else { a };
        let b = if matches!(op, SDiv | SRem) { b.sign_extend(width, wide) } else { b };
        let known = KnownBits::binary(op, a.known(), b.known(), wide);
        let (x, y) = (self.term(&a, wide), self.term(&b, wide));
        let (x, y) = if op.commutes() { (x.min(y), x.max(y)) } else { (x, y) };
        let result = match self.terms[x] {
            // Two shifts one way commute.
            Term::Binary(inner, word, count)
                if inner == op && matches!(op, LShr | AShr) && count > y =>
            {
                let first = self.terms.binary(op, word, y);
                self.terms.binary(op, first, count)
            }
            _ => self.terms.binary(op, x, y),
        };
        let kind = if matches!(op, URem | SRem) {
            let divide = if op == URem { UDiv } else { SDiv };
            AtomKind::Remainder(Rc::new((divide, Form::Anf(a), Form::Anf(b))))
        } else {
            AtomKind::Opaque
        };
        self.operator_atom(result, kind, known, width)
    }

    fn operator_atom(
        &mut self,
        id: TermId,
        kind: AtomKind,
        known: KnownBits,
        width: Width,
    ) -> Form {
        match known.as_const() {
            Some(value) => Form::constant(value & mask(width)),
            None => Form::Anf(self.opaque(id, kind, known.possible).keep(mask(width))),
        }
    }

    /// The same word as a single atom.
    fn seal(&mut self, bits: Anf) -> Anf {
        if bits.varying().is_empty() {
            return bits;
        }
        let bits = self.narrow_atoms(bits);
        Anf::atom(self.factor(&bits, self.width), bits.support())
    }

    /// The same sum as a single factor, unless it is small.
    fn seal_sum(&mut self, sum: Sum, width: Width) -> Sum {
        if sum.monomials().len() <= 2 && sum.degree() <= 2 {
            return sum;
        }
        let bits = self.anf_of_sum(&sum, width);
        bits.as_const().map_or_else(|| Sum::factor(self.factor(&bits, width)), Sum::constant)
    }
}
