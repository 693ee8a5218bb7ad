//! The textbook circuit for each operator on words.

use synth_term::{BinaryOp, CompareOp, UnaryOp};

use super::{Bus, Gates, Wire};

impl Gates {
    /// The low `width` bits of `value`.
    pub fn constant(value: u64, width: usize) -> Bus {
        (0..width).map(|bit| Wire::FALSE ^ (value >> bit & 1 == 1)).collect()
    }

    /// `a` widened with zeros, or with copies of its top bit.
    pub fn extend(a: &[Wire], width: usize, signed: bool) -> Bus {
        let mut wide = a.to_vec();
        wide.resize(width, if signed { sign(a) } else { Wire::FALSE });
        wide
    }

    pub fn unary(&mut self, op: UnaryOp, a: &[Wire]) -> Bus {
        match op {
            UnaryOp::Not => invert(a),
            UnaryOp::Neg => self.negate_if(Wire::TRUE, a),
            UnaryOp::Clz => self.zeros_before_a_one(&reverse(a)),
            UnaryOp::Ctz => self.zeros_before_a_one(a),
            UnaryOp::Popcount => {
                let mut count = self.count_ones(a);
                count.resize(a.len(), Wire::FALSE);
                count
            }
        }
    }

    pub fn binary(&mut self, op: BinaryOp, a: &[Wire], b: &[Wire]) -> Bus {
        match op {
            BinaryOp::And => self.pairwise(a, b, Gates::and),
            BinaryOp::Or => self.pairwise(a, b, Gates::or),
            BinaryOp::Xor => self.pairwise(a, b, Gates::xor),
            BinaryOp::Add => self.add(a, b, Wire::FALSE).0,
            BinaryOp::Sub => self.add(a, &invert(b), Wire::TRUE).0,
            BinaryOp::Mul => self.multiply(a, b),
            BinaryOp::UMulHigh => self.multiply_high(a, b, false),
            BinaryOp::SMulHigh => self.multiply_high(a, b, true),
            BinaryOp::UDiv => self.divide(a, b).0,
            BinaryOp::URem => self.divide(a, b).1,
            BinaryOp::SDiv => {
                let (quotient, _) = self.divide_magnitudes(a, b);
                let negative = self.xor(sign(a), sign(b));
                self.negate_if(negative, &quotient)
            }
            BinaryOp::SRem => {
                let (_, remainder) = self.divide_magnitudes(a, b);
                self.negate_if(sign(a), &remainder)
            }
            BinaryOp::Shl => reverse(&self.shift_right(&reverse(a), b, Wire::FALSE)),
            BinaryOp::LShr => self.shift_right(a, b, Wire::FALSE),
            BinaryOp::AShr => self.shift_right(a, b, sign(a)),
        }
    }

    pub fn compare(&mut self, op: CompareOp, a: &[Wire], b: &[Wire]) -> Wire {
        if op == CompareOp::Eq {
            let differences = self.pairwise(a, b, Gates::xor);
            return !self.any(differences);
        }
        (0..a.len()).fold(Wire::FALSE, |less, bit| {
            let is_sign = op == CompareOp::SLt && bit == a.len() - 1;
            self.majority(!a[bit] ^ is_sign, b[bit] ^ is_sign, less)
        })
    }

    /// `select ? a : b`.
    pub fn select(&mut self, select: Wire, a: &[Wire], b: &[Wire]) -> Bus {
        self.pairwise(a, b, |gates, a, b| gates.mux(select, a, b))
    }

    fn pairwise(
        &mut self,
        a: &[Wire],
        b: &[Wire],
        mut gate: impl FnMut(&mut Gates, Wire, Wire) -> Wire,
    ) -> Bus {
        a.iter().zip(b).map(|(&a, &b)| gate(self, a, b)).collect()
    }

    /// The sum and its carry.
    fn add(&mut self, a: &[Wire], b: &[Wire], mut carry: Wire) -> (Bus, Wire) {
        let sum = self.pairwise(a, b, |gates, a, b| {
            let half = gates.xor(a, b);
            let bit = gates.xor(half, carry);
            carry = gates.majority(a, b, carry);
            bit
        });
        (sum, carry)
    }

    fn negate_if(&mut self, negate: Wire, a: &[Wire]) -> Bus {
        let flipped: Bus = a.iter().map(|&bit| self.xor(bit, negate)).collect();
        self.add(&flipped, &vec![Wire::FALSE; a.len()], negate).0
    }

    fn multiply(&mut self, a: &[Wire], b: &[Wire]) -> Bus {
        // A zero in `b` saves a row. Ties are broken so that `a * b` and `b * a` are one circuit.
        let rows = |bus: &[Wire]| bus.iter().filter(|&&bit| bit != Wire::FALSE).count();
        let (a, b) = if (rows(a), a) < (rows(b), b) { (b, a) } else { (a, b) };
        let mut product = vec![Wire::FALSE; a.len()];
        for (shift, &factor) in b.iter().enumerate().filter(|&(_, &bit)| bit != Wire::FALSE) {
            let row: Bus = a[..a.len() - shift].iter().map(|&bit| self.and(bit, factor)).collect();
            let (sum, _) = self.add(&product[shift..], &row, Wire::FALSE);
            product[shift..].copy_from_slice(&sum);
        }
        product
    }

    fn multiply_high(&mut self, a: &[Wire], b: &[Wire], signed: bool) -> Bus {
        let [wide_a, wide_b] = [a, b].map(|bus| Gates::extend(bus, 2 * bus.len(), signed));
        self.multiply(&wide_a, &wide_b).split_off(a.len())
    }

    /// Long division: the quotient and the remainder.
    fn divide(&mut self, a: &[Wire], b: &[Wire]) -> (Bus, Bus) {
        let mut quotient = vec![Wire::FALSE; a.len()];
        let mut remainder = Bus::new();
        for bit in (0..a.len()).rev() {
            remainder.insert(0, a[bit]);
            let (low, high) = b.split_at(remainder.len());
            let (less_divisor, no_borrow) = self.add(&remainder, &invert(low), Wire::TRUE);
            let too_wide = self.any(high.iter().rev().copied());
            quotient[bit] = self.and(no_borrow, !too_wide);
            remainder = self.select(quotient[bit], &less_divisor, &remainder);
        }
        (quotient, remainder)
    }

    fn divide_magnitudes(&mut self, a: &[Wire], b: &[Wire]) -> (Bus, Bus) {
        let [a, b] = [a, b].map(|bus| self.negate_if(sign(bus), bus));
        self.divide(&a, &b)
    }

    fn shift_right(&mut self, a: &[Wire], count: &[Wire], fill: Wire) -> Bus {
        let stages = a.len().next_power_of_two().ilog2() as usize;
        let mut result = a.to_vec();
        for (stage, &select) in count[..stages].iter().enumerate() {
            let mut shifted = result[1 << stage..].to_vec();
            shifted.resize(a.len(), fill);
            result = self.select(select, &shifted, &result);
        }
        let too_far = self.any(count[stages..].iter().copied());
        self.select(too_far, &vec![fill; a.len()], &result)
    }

    fn zeros_before_a_one(&mut self, a: &[Wire]) -> Bus {
        (0..a.len()).rev().fold(Gates::constant(a.len() as u64, a.len()), |count, bit| {
            self.select(a[bit], &Gates::constant(bit as u64, a.len()), &count)
        })
    }

    /// Adds halves, so the result is only as wide as it needs to be.
    fn count_ones(&mut self, a: &[Wire]) -> Bus {
        if a.len() == 1 {
            return a.to_vec();
        }
        let (low, high) = a.split_at(a.len() / 2);
        let (low, high) = (self.count_ones(low), self.count_ones(high));
        let (mut sum, carry) =
            self.add(&Gates::extend(&low, high.len(), false), &high, Wire::FALSE);
        sum.push(carry);
        sum
    }
}

fn sign(a: &[Wire]) -> Wire {
    a[a.len() - 1]
}

fn invert(a: &[Wire]) -> Bus {
    a.iter().map(|&bit| !bit).collect()
}

fn reverse(a: &[Wire]) -> Bus {
    a.iter().rev().copied().collect()
}

#[cfg(test)]
mod tests {
    use synth_term::{Width, mask};

    use super::*;
    use crate::trials::scramble;

    /// Compares a circuit with `expected`: on all operands up to 6 bits, then on samples.
    fn check(
        name: impl std::fmt::Debug,
        build: impl Fn(&mut Gates, &[Wire], &[Wire]) -> Bus,
        expected: impl Fn(u64, u64, Width) -> u64,
    ) {
        for width in [1, 2, 3, 4, 5, 6, 13, 32, 64] {
            let mut gates = Gates::new();
            let inputs: Bus = (0..2 * width).map(|_| gates.input(0)).collect();
            let (a, b) = inputs.split_at(width as usize);
            let result = build(&mut gates, a, b);
            let sample = |seed: u64| (scramble(seed) as i64 >> (scramble(!seed) % 64)) as u64;
            for case in 0..if width <= 6 { 1 << (2 * width) } else { 300 } {
                let operands = match width {
                    ..=6 => [case, case >> width],
                    _ => [sample(2 * case), sample(2 * case + 1)],
                };
                let [a, b] = operands.map(|operand| operand & mask(width));
                let both = u128::from(b) << width | u128::from(a);
                let values = gates.simulate(|input| (both >> (input - 1)) as u64);
                let actual = result.iter().rfold(0, |high, bit| high << 1 | bit.read(&values) & 1);
                assert_eq!(actual, expected(a, b, width), "{name:?} of {a}, {b} at {width} bits");
            }
        }
    }

    #[test]
    fn every_circuit_agrees_with_the_evaluator() {
        for op in UnaryOp::ALL {
            check(op, |gates, a, _| gates.unary(op, a), |a, _, width| op.apply(a, width));
        }
        for op in BinaryOp::ALL {
            check(op, |gates, a, b| gates.binary(op, a, b), |a, b, width| op.apply(a, b, width));
            check(op, |gates, a, _| gates.binary(op, a, a), |a, _, width| op.apply(a, a, width));
        }
        for op in CompareOp::ALL {
            let expected = |a, b, width| u64::from(op.apply(a, b, width));
            check(op, |gates, a, b| vec![gates.compare(op, a, b)], expected);
        }
    }
}
