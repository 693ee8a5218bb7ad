//! What an exhaustive search tries, and so what `optimal` is about.

use std::fmt;

use synth_isa::term::simd::Lane;
use synth_isa::{Metric, Operand};

use super::synthesis_problem::{Choice, SynthesisProblem};

/// The code that a search considers: these instructions, over the registers that the fragment
/// reads and those that it may overwrite.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// The mnemonics.
    pub instructions: Vec<String>,
    /// Each is tried in every operand that can hold it. So is every shift count.
    pub immediates: Vec<i128>,
    /// The fragment's symbolic immediates.
    pub symbols: Vec<String>,
    /// What is compared first.
    pub metric: Metric,
}

impl Scope {
    pub(super) fn of<L: Lane>(problem: &SynthesisProblem<'_, L>) -> Self {
        let machine = problem.operations.dataflow.machine;
        let mut scope = Scope { metric: problem.operations.metric, ..Scope::default() };
        let mut opcodes: Vec<_> = problem.alphabet().map(|operation| operation.opcode).collect();
        opcodes.sort();
        opcodes
            .iter()
            .for_each(|&opcode| add(&mut scope.instructions, machine[opcode].mnemonic().into()));
        for slot in problem.shapes.iter().flat_map(|shape| &shape.slots) {
            let Choice::Immediate(domain, offered) = slot else { continue };
            for operand in
                offered.iter().filter_map(|&id| problem.base.immediate(problem.values[id].name))
            {
                match operand {
                    Operand::Constant(word) if domain.counts().is_none() => {
                        add(&mut scope.immediates, domain.kind.spell(*word))
                    }
                    Operand::Symbolic(expr) => add(&mut scope.symbols, expr.to_string()),
                    Operand::Constant(_) | Operand::Register(_) => {}
                }
            }
        }
        scope.immediates.sort_unstable();
        scope
    }
}

fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.immediates.iter().map(i128::to_string).chain(self.symbols.iter().cloned());
        let immediates: Vec<String> =
            ["every shift count".into()].into_iter().chain(words).collect();
        let metrics = [Metric::Time, Metric::Size, Metric::Memory];
        let ties = metrics.iter().filter(|&&metric| metric != self.metric);
        let ties: Vec<String> = ties.map(Metric::to_string).collect();
        writeln!(f, "instructions: {}", self.instructions.join(" "))?;
        writeln!(f, "immediates:   {}", immediates.join(", "))?;
        write!(f, "cost:         {}, then {}", self.metric, ties.join(", then "))
    }
}
