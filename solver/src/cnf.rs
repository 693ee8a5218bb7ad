//! Gates as clauses (the Tseitin encoding), added only as far as some wire needs them.

use crate::gates::{Cone, Gate, Gates, Wire};

/// A literal as DIMACS writes it: a variable from 1 upwards, negative if negated.
pub type Literal = i32;

/// Remembers which gates have been given a variable and clauses.
#[derive(Default)]
pub struct Encoder {
    /// By gate; 0 if it has none.
    variables: Vec<Literal>,
    count: Literal,
    encoded: Cone,
}

impl Encoder {
    /// The literal for `wire`, after emitting the clauses of all new gates under it.
    pub fn encode(
        &mut self,
        gates: &Gates,
        wire: Wire,
        mut emit: impl FnMut(&[Literal]),
    ) -> Literal {
        self.variables.resize(gates.all().len(), 0);
        for index in self.encoded.extend(gates, wire) {
            self.count += 1;
            self.variables[index] = self.count;
            self.define(self.count, gates.all()[index], &mut emit);
        }
        self.literal(wire)
    }

    /// The literal for `wire`; 0 if it has not been encoded.
    pub fn literal(&self, wire: Wire) -> Literal {
        let variable = self.variables.get(wire.index()).copied().unwrap_or(0);
        if wire.is_inverted() { -variable } else { variable }
    }

    fn define(&self, out: Literal, gate: Gate, emit: &mut impl FnMut(&[Literal])) {
        let literal = |wire| self.literal(wire);
        match gate {
            Gate::False => emit(&[-out]),
            Gate::Input(_) => {}
            Gate::And(a, b) => {
                let [a, b] = [a, b].map(literal);
                emit(&[-out, a]);
                emit(&[-out, b]);
                emit(&[out, -a, -b]);
            }
            Gate::Xor(a, b) => {
                let [a, b] = [a, b].map(literal);
                for sign in [1, -1] {
                    emit(&[-out, sign * a, sign * b]);
                    emit(&[out, sign * a, -sign * b]);
                }
            }
            Gate::Mux(select, a, b) => {
                let [select, a, b] = [select, a, b].map(literal);
                for sign in [1, -1] {
                    emit(&[-sign * out, -select, sign * a]);
                    emit(&[-sign * out, select, sign * b]);
                    // Implied, but it propagates before `select` is chosen.
                    emit(&[-sign * out, sign * a, sign * b]);
                }
            }
            Gate::Majority(a, b, c) => {
                for pair in [[a, b], [a, c], [b, c]] {
                    let [x, y] = pair.map(literal);
                    emit(&[-out, x, y]);
                    emit(&[out, -x, -y]);
                }
            }
        }
    }
}
