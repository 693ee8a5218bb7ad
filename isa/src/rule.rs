//! A rewrite rule, and what must hold for it.

mod text;

pub use text::RuleText;

use crate::expr::{Expr, Kind};
use crate::term::BinaryOp;
use crate::{Claim, Error, Instruction, Live, Machine, Obligation, Observed, Operand, Reg};

/// Wherever `pattern` occurs, its symbols and inputs meet `condition`, and neither the `dead`
/// registers nor the `unused` bits are read afterwards, `replacement` does the same.
///
/// A value of this type is only a claim until it is proved.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    /// The code to look for. Its registers stand for any registers.
    pub pattern: Vec<Instruction>,
    /// The code to put in its place.
    pub replacement: Vec<Instruction>,
    /// A one-bit expression over the pattern's symbols and the registers at its start.
    pub condition: Option<Expr>,
    /// The temporaries, which the two sides may leave different.
    pub dead: Vec<Reg>,
    /// Results, each with the bits that the two sides may leave different: a number, or an
    /// expression over the same names as the condition.
    pub unused: Vec<(Reg, Expr)>,
}

impl Rule {
    /// The bits that may matter afterwards.
    pub fn live(&self, machine: &Machine) -> Live {
        let mut live = Live::all(machine);
        for &register in &self.dead {
            live.set(register, 0);
        }
        for (register, bits) in &self.unused {
            if let &Kind::Number(bits) = bits.kind() {
                live.set(*register, live.bits(*register) & !(bits as u64));
            }
        }
        live
    }

    /// Whether it applies only where analyses know something of its inputs or its results.
    pub fn has_context(&self, machine: &Machine) -> bool {
        !self.unused.is_empty() || self.names_inputs(machine)
    }

    /// Whether its condition speaks of a register.
    pub fn names_inputs(&self, machine: &Machine) -> bool {
        self.condition_parts(machine)[1].is_some()
    }

    /// The conjuncts of its condition that speak only of symbols, and those that speak of registers.
    pub fn condition_parts(&self, machine: &Machine) -> [Option<Expr>; 2] {
        let names_register =
            |part: &Expr| part.names().iter().any(|(name, _)| machine.register(name).is_some());
        [false, true].map(|wanted| {
            let parts = self
                .condition
                .iter()
                .flat_map(Expr::conjuncts)
                .filter(|part| names_register(part) == wanted);
            Expr::conjunction(parts.cloned())
        })
    }

    /// The rule for two sides that have numbers for its symbols. Only its context is left to ask.
    pub fn instance(
        &self,
        machine: &Machine,
        pattern: Vec<Instruction>,
        replacement: Vec<Instruction>,
    ) -> Rule {
        let number = |name: &str| {
            self.pattern.iter().zip(&pattern).find_map(|(general, inst)| {
                let position = general
                    .operands
                    .iter()
                    .position(|operand| *operand == Operand::Symbolic(Expr::name(name)))?;
                let (&Operand::Constant(word), crate::OperandType::Immediate(kind)) =
                    (inst.operands.get(position)?, machine[general.opcode].operands()[position])
                else {
                    return None;
                };
                let [word, width] =
                    [word, kind.width.into()].map(|number| Expr::from(Kind::Number(number.into())));
                Some(Expr::call("zext", &[&word, &width]))
            })
        };
        let [_, context] = self.condition_parts(machine);
        let condition = context.map(|context| context.substitute(&number));
        let unused = self
            .unused
            .iter()
            .map(|(register, bits)| (*register, bits.substitute(&number)))
            .collect();
        Rule { pattern, replacement, condition, dead: self.dead.clone(), unused }
    }

    /// That the replacement gives the pattern's results.
    pub fn claim(&self, machine: &Machine) -> Claim {
        Claim {
            before: self.pattern.clone(),
            after: self.replacement.clone(),
            live: self.live(machine),
            assumptions: self.condition.iter().cloned().collect(),
        }
    }

    /// What must hold: the claim, even if two symbols are one variable, and no address that the
    /// pattern does not touch.
    pub fn obligation<'m>(&self, machine: &'m Machine) -> Result<Obligation<'m>, Error> {
        let mut obligation = self.claim(machine).shared(machine)?;
        obligation.observe_footprint();
        let Obligation { start, pairs, .. } = &mut obligation;
        for (register, bits) in
            self.unused.iter().filter(|(_, bits)| !matches!(bits.kind(), Kind::Number(_)))
        {
            let unused = start
                .lower(bits, machine[*register].width)
                .map_err(|fault| Error::new(fault.message))?;
            for (_, a, b) in pairs.iter_mut().filter(|pair| pair.0 == Observed::Register(*register))
            {
                [*a, *b] = [*a, *b].map(|word| start.terms.binary(BinaryOp::Or, word, unused));
            }
        }
        Ok(obligation)
    }
}
