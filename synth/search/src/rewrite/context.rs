//! What a rule asks of the code around its match, judged by known and demanded bits.

use smallvec::SmallVec;
use synth_isa::execute::{Start, Unknown};
use synth_isa::term::{KnownBits, Term, TermId, Terms, mask};
use synth_isa::{Operand, Rule};
use synth_program::{Boundary, Dataflow, Graph, Value};

use crate::alphabet::immediates;

/// The parts of a rule that name its inputs and results, ready to evaluate.
#[derive(Clone, Debug)]
pub(super) struct Context {
    terms: Terms,
    /// For each variable, the input or the immediate of the pattern that it is.
    values: Vec<Value>,
    /// The conjuncts of the condition that name inputs.
    condition: Option<TermId>,
    /// Results of the pattern, each with the bits that nothing may read.
    unused: Vec<(Value, TermId)>,
}

/// How far the analyses discharge a context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Discharge {
    No,
    /// But for a condition that known bits do not settle.
    Partly,
    Wholly,
}

impl Context {
    /// `None` if it names something that a match does not bind.
    pub fn new(
        dataflow: &Dataflow<'_>,
        rule: &Rule,
        pattern: &Graph,
        boundary: &Boundary,
    ) -> Option<Self> {
        let (machine, mut values) = (dataflow.machine, Vec::new());
        let mut start = Start::new(machine);
        for (index, kind) in immediates(dataflow, pattern) {
            if let Operand::Symbolic(symbol) = &pattern.immediates[index] {
                start.immediate(symbol, kind.width).ok()?;
                values.resize(start.terms.vars().len(), Value::Immediate(index as u16));
            }
        }
        let [_, condition] = rule.condition_parts(machine);
        let condition = condition.map(|condition| start.lower(&condition, 1)).transpose().ok()?;
        let mut unused = Vec::new();
        for (register, bits) in &rule.unused {
            let output = boundary.outputs.iter().position(|&output| output == Some(*register))?;
            unused
                .push((pattern.outputs[output], start.lower(bits, machine[*register].width).ok()?));
        }
        for unknown in start.unknowns().skip(values.len()) {
            let &Unknown::Register(register) = unknown else { return None };
            values.push(Value::Input(
                boundary.inputs.iter().position(|&input| input == Some(register))? as u16,
            ));
        }
        Some(Context { terms: start.terms, values, condition, unused })
    }

    /// Both functions take a value of the pattern.
    pub fn discharge(
        &self,
        known: impl Fn(Value) -> Option<KnownBits>,
        demanded: impl Fn(Value) -> u64,
    ) -> Discharge {
        let mut all = SmallVec::<KnownBits, 16>::new();
        for id in self.terms.ids() {
            let given = if let Term::Var(var) = self.terms[id] {
                known(self.values[var.index()])
            } else {
                None
            };
            all.push(match given {
                Some(given) => given.within(mask(self.terms.width(id))),
                None => KnownBits::of(&self.terms, id, |operand| all[operand.index()]),
            });
        }
        if self
            .unused
            .iter()
            .any(|&(result, bits)| all[bits.index()].possible & demanded(result) != 0)
        {
            return Discharge::No;
        }
        match self.condition.map_or(Some(1), |bit| all[bit.index()].as_const()) {
            Some(0) => Discharge::No,
            Some(_) => Discharge::Wholly,
            None => Discharge::Partly,
        }
    }
}
