//! Names that stand for variables: different names are different addresses.

use std::hash::BuildHasher;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Claim, Obligation};
use crate::execute::Unknown;
use crate::expr::Kind;
use crate::term::{CompareOp, Term, TermId, UnaryOp, Width, mask};
use crate::{Error, Operand, OperandType};

/// The most variables that are assumed to differ pair by pair.
const MAX_APART: usize = 1024;

impl Obligation<'_> {
    /// Assumes that each variable of `claim` differs from the others, and from those that it
    /// gives by number.
    pub(super) fn keep_variables_apart(&mut self, claim: &Claim) -> Result<(), Error> {
        let machine = self.start.machine;
        if !machine.has_variables() {
            return Ok(());
        }
        let (mut names, mut taken) = (IndexMap::<&str, Width>::new(), IndexSet::new());
        for instruction in claim.before.iter().chain(&claim.after) {
            for pair in instruction.operands.iter().zip(machine[instruction.opcode].operands()) {
                match pair {
                    (Operand::Constant(word), OperandType::Immediate(kind)) if kind.variable => {
                        taken.insert(*word);
                    }
                    (Operand::Symbolic(expr), OperandType::Immediate(kind)) => match expr.kind() {
                        Kind::Name(name) if kind.variable && machine.is_free_name(name) => {
                            names.insert(name, kind.width);
                        }
                        _ => {}
                    },
                    _ => {}
                }
            }
        }
        let count = names.len() + taken.len();
        // If nothing can tell one address from another, any will do, and known ones are quickest.
        let any_will_do = self.sees_only_variables(&names)
            && names.values().all(|&width| count as u64 <= mask(width));
        if !any_will_do && !names.is_empty() && count > MAX_APART {
            return Err(Error::limit(format!(
                "code that computes with addresses has at most {MAX_APART} variables"
            )));
        }
        let mut earlier = Vec::new();
        for (name, width) in names {
            let variable = self.start.unknown(Unknown::Symbol(name.into()), width);
            self.variables.push(variable);
            let terms = &mut self.start.terms;
            if any_will_do {
                // By its name, so that it keeps its address from one claim to the next.
                let first = FxBuildHasher.hash_one(name) >> 8;
                let mut addresses = (first..).map(|address| address & mask(width));
                let address = addresses.find(|&address| taken.insert(address)).expect("room");
                let address = terms.constant(address, width);
                self.assumptions.push(terms.compare(CompareOp::Eq, variable, address));
                continue;
            }
            let numbered: Vec<_> = taken.iter().map(|&word| terms.constant(word, width)).collect();
            for other in earlier.iter().copied().chain(numbered) {
                if terms.width(other) == width {
                    let same = terms.compare(CompareOp::Eq, variable, other);
                    self.assumptions.push(terms.unary(UnaryOp::Not, same));
                }
            }
            earlier.push(variable);
        }
        Ok(())
    }

    /// Whether `names` serve as addresses and as nothing else, and no other address is computed.
    fn sees_only_variables(&self, names: &IndexMap<&str, Width>) -> bool {
        let terms = &self.start.terms;
        let unknowns = self.start.unknowns().zip(terms.vars());
        let is_named = |unknown: &Unknown| matches!(unknown, Unknown::Symbol(name) if names.contains_key(name.as_str()));
        let variables: FxHashSet<TermId> =
            unknowns.filter(|pair| is_named(pair.0)).map(|pair| *pair.1).collect();
        let is_variable = |id: &TermId| variables.contains(id);
        let is_plain = |id: TermId| match terms[id] {
            Term::Load(memory, address) => {
                is_variable(&address) && terms.width(id) == terms.width(memory)
            }
            Term::Store(memory, address, value) => {
                is_variable(&address)
                    && !is_variable(&value)
                    && terms.width(value) == terms.width(memory)
            }
            other => !other.operands().iter().any(is_variable),
        };

        terms.ids().all(is_plain)
            && !self.pairs.iter().any(|(_, a, b)| is_variable(a) || is_variable(b))
    }
}
