//! Simplifies each term as it is made. A description spells out every case, and an instruction's
//! constants settle most of them. The solver's normal forms would do more, but far too slowly.

use synth_isa::term::{BinaryOp, KnownBits, Term, TermId, Width, mask};

use super::Builder;
use crate::block::Op;

impl Builder {
    /// A term equal to `term`, with a micro-op for it if it is new.
    pub(super) fn make(&mut self, term: Term, width: Width) -> TermId {
        if let Some(simpler) = self.simplify(term, width) {
            return simpler;
        }
        let id = self.terms.intern(term, width);
        if id.index() == self.known.len() {
            self.known.push(KnownBits::of(&self.terms, id, |operand| self.known[operand.index()]));
            if let Some((op, width)) = self.operator(term, width) {
                self.uops.push(self.uop(op, width, id, &term.operands()));
            }
        }
        match self.known[id.index()].as_const() {
            Some(value) if self.terms.as_const(id).is_none() => self.constant(value, width),
            _ => id,
        }
    }

    /// The micro-op that computes `term`, and the width that it works at.
    fn operator(&self, term: Term, width: Width) -> Option<(Op, Width)> {
        use BinaryOp::{AShr, LShr, Shl};
        let op = match term {
            Term::Unary(op, _) => Op::Unary(op),
            Term::Binary(op @ (Shl | LShr | AShr), _, count)
                if self.known[count.index()].possible < width.into() =>
            {
                Op::Shift(op)
            }
            Term::Binary(op, ..) => Op::Binary(op),
            Term::Compare(op, a, _) => return Some((Op::Compare(op), self.terms.width(a))),
            Term::Ite(..) => Op::Ite,
            Term::Extract(_, low) => Op::Extract { low: low as u8 },
            Term::SignExtend(a) => Op::SignExtend { from: self.terms.width(a) as u8 },
            Term::Concat(_, low) => Op::Concat { low_width: self.terms.width(low) as u8 },
            Term::Const(_) | Term::ZeroExtend(_) => return None,
            Term::Var(_) | Term::Memory(..) | Term::Load(..) | Term::Store(..) => {
                unreachable!("not made from operands alone")
            }
        };
        Some((op, width))
    }

    fn simplify(&mut self, term: Term, width: Width) -> Option<TermId> {
        let mut constants = [0; 3];
        let all_constant = term.operands().iter().zip(&mut constants).all(|(&operand, word)| {
            self.terms.as_const(operand).map(|constant| *word = constant).is_some()
        });
        if all_constant && let Some((op, at)) = self.operator(term, width) {
            return op.apply(constants, at).map(|value| self.constant(value, width));
        }
        match term {
            Term::Binary(op, a, b) if op.commutes() && self.terms.as_const(a).is_some() => {
                Some(self.binary(op, b, a))
            }
            Term::Binary(BinaryOp::And | BinaryOp::Or, a, b) if a == b => Some(a),
            Term::Binary(op, a, b) => self.with_known_right(op, a, self.terms.as_const(b)?),
            Term::Compare(op, a, b) if a == b => Some(self.constant(op.apply(0, 0, 1).into(), 1)),
            Term::Ite(bit, a, b) => self.terms.as_const(bit).map(|bit| [b, a][bit as usize]),
            Term::Extract(a, _) if self.terms.width(a) == width => Some(a),
            Term::Extract(a, low) => match self.terms[a] {
                Term::SignExtend(inner) | Term::ZeroExtend(inner) | Term::Concat(_, inner)
                    if low + width <= self.terms.width(inner) =>
                {
                    Some(self.extract(inner, low, width))
                }
                _ => None,
            },
            // `finish` relies on there being no chain of these.
            Term::ZeroExtend(a) => match self.terms[a] {
                Term::ZeroExtend(inner) => Some(self.unsigned(inner, width)),
                _ => None,
            },
            _ => None,
        }
    }

    fn with_known_right(&mut self, op: BinaryOp, a: TermId, b: u64) -> Option<TermId> {
        use BinaryOp::*;
        match op {
            Add | Sub | Or | Xor | Shl | LShr | AShr if b == 0 => Some(a),
            And if b == mask(self.terms.width(a)) => Some(a),
            URem if b.is_power_of_two() => Some(self.with_constant(And, a, b - 1)),
            _ => None,
        }
    }
}
