//! Arithmetic on numbers as the GNU and LLVM assemblers do it: on signed 64-bit words, with -1 for
//! a comparison that holds and zeros shifted in from the left.

use crate::expr::{Expr, Infix, Kind, Prefix, fits};
use crate::term::mask;
use crate::{Diagnostic, Immediate};

impl Expr {
    /// Whether it is only numbers and the operators that assemblers have.
    pub(super) fn is_arithmetic(&self) -> bool {
        matches!(self.kind(), Kind::Number(_) | Kind::Prefix(..) | Kind::Infix(..))
            && self.kind().children().into_iter().all(Expr::is_arithmetic)
    }

    /// What those assemblers make of an arithmetic expression in `operand`.
    pub(super) fn assembled(&self, operand: &Immediate) -> Result<i128, Diagnostic> {
        let value = i128::from(self.evaluate(|a, count| (a as u64 >> count) as i64)?);
        // The GNU assembler cuts a constant to the word, so `-16 >> 2` is -4 on 32 bits. Where
        // that drops more than the zeros that were shifted in, the value stays out of range.
        let signed = self.evaluate(|a, count| a >> count).map_or(value, i128::from);
        let is_cut = operand.is_any_word()
            && fits(signed, operand.width)
            && (signed ^ value) as u64 & mask(operand.width) == 0;
        Ok(if is_cut { signed } else { value })
    }

    fn evaluate(&self, shift_right: fn(i64, i64) -> i64) -> Result<i64, Diagnostic> {
        let (op, a, b) = match self.kind() {
            Kind::Number(value) => return Ok(*value as i64),
            Kind::Prefix(op, a) => {
                let a = a.evaluate(shift_right)?;
                return Ok(match op {
                    Prefix::Minus => a.wrapping_neg(),
                    Prefix::Invert => !a,
                    Prefix::Not => (a == 0).into(),
                });
            }
            Kind::Infix(op, a, b) => (op, a.evaluate(shift_right)?, b.evaluate(shift_right)?),
            _ => unreachable!("not arithmetic"),
        };
        let disputed = |what| Diagnostic::new(self.span(), format!("assemblers differ on {what}"));
        Ok(match op {
            Infix::Div | Infix::Rem if a.checked_div(b).is_none() => {
                return Err(disputed("a division by zero, or one that overflows"));
            }
            Infix::Shl | Infix::Shr if !(0..64).contains(&b) => {
                return Err(disputed("a shift count that is not from 0 to 63"));
            }
            Infix::Mul => a.wrapping_mul(b),
            Infix::Div => a / b,
            Infix::Rem => a % b,
            Infix::Add => a.wrapping_add(b),
            Infix::Sub => a.wrapping_sub(b),
            Infix::Shl => a << b,
            Infix::Shr => shift_right(a, b),
            Infix::And => a & b,
            Infix::Xor => a ^ b,
            Infix::Or => a | b,
            Infix::Eq => -i64::from(a == b),
            Infix::Ne => -i64::from(a != b),
            Infix::Lt => -i64::from(a < b),
            Infix::Le => -i64::from(a <= b),
            Infix::Gt => -i64::from(a > b),
            Infix::Ge => -i64::from(a >= b),
            Infix::Both => (a != 0 && b != 0).into(),
            Infix::Either => (a != 0 || b != 0).into(),
        })
    }
}
