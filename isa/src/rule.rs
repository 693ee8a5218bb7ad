//! A rewrite rule, and what must hold for it.

mod text;

pub use text::RuleText;

use crate::expr::Expr;
use crate::{Claim, Error, Instruction, Live, Machine, Obligation, Reg};

/// Wherever `pattern` occurs, its symbolic immediates meet `condition` and the `dead`
/// registers are not read afterwards, `replacement` does the same.
///
/// A value of this type is only a claim until it is proved.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    /// The code to look for. Its registers stand for any registers.
    pub pattern: Vec<Instruction>,
    /// The code to put in its place.
    pub replacement: Vec<Instruction>,
    /// A one-bit expression over the pattern's symbols.
    pub condition: Option<Expr>,
    /// The temporaries, which the two sides may leave different.
    pub dead: Vec<Reg>,
}

impl Rule {
    /// The registers that matter afterwards.
    pub fn live(&self, machine: &Machine) -> Live {
        let mut live = Live::all(machine);
        for &register in &self.dead {
            live.set(register, 0);
        }
        live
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
        Ok(obligation)
    }
}
