//! What the optimizer did to a function.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use synth_isa::{Cost, Instruction};
use synth_program::Step;
use synth_search::rewrite::Reason;

use crate::replacement::Replacement;

/// The changes to one function, and those that were left out.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// In the order in which they were made.
    pub gains: Vec<Gain>,
    /// How many changes were refuted. Each is a bug in a rule or in synth.
    pub refuted: usize,
    /// How many could not be proved within the budget.
    pub undecided: usize,
    /// For each step that a change made, the statements of the original whose work it does.
    ancestors: FxHashMap<(u64, Instruction), Vec<u64>>,
}

/// One proved change.
#[derive(Clone, Debug)]
pub struct Gain {
    /// The last of `origins`.
    pub origin: u64,
    /// The statements of the original that it changed, in order.
    pub origins: Vec<u64>,
    /// The pass that found it.
    pub pass: Pass,
    /// The rules or the search behind it, in the passes that use those.
    pub reasons: Vec<Reason>,
    /// What was proved.
    pub replacement: Arc<Replacement>,
    /// The instructions that went away.
    pub removed: Vec<Instruction>,
    /// The instructions that came in.
    pub added: Vec<Instruction>,
    /// The cost of the changed code, before and after.
    pub costs: [Cost; 2],
}

/// A way to find changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Nothing uses the result.
    DeadCode,
    /// Rules rewrite a run of straight-line code.
    Peephole,
    /// Rules or the superoptimizer replace a window.
    Windows,
    /// A value's users can find it in another register.
    CopyPropagation,
    /// Another register, or another opcode, does as well.
    Substitution,
    /// A value is cheaper to have in another register.
    Renaming,
    /// A multiple of a loop's counter becomes a running sum. The replacement is of one iteration.
    StrengthReduction,
}

impl Pass {
    /// Whether its changes are what a rule could say. The others are about registers or loops.
    pub fn rewrites_expressions(self) -> bool {
        matches!(self, Pass::Peephole | Pass::Windows | Pass::Substitution)
    }

    /// As reports write it.
    pub fn name(self) -> &'static str {
        match self {
            Pass::DeadCode => "dead code",
            Pass::Peephole => "peephole",
            Pass::Windows => "windows",
            Pass::CopyPropagation => "copy propagation",
            Pass::Substitution => "substitution",
            Pass::Renaming => "renaming",
            Pass::StrengthReduction => "strength reduction",
        }
    }
}

impl Log {
    /// The statements of the original that change if `new` replaces `old`. A step's own origin says
    /// only where it is printed, which may be far from the line that it came from.
    pub(crate) fn trace_origins(&mut self, old: &[Step], new: &[Step]) -> Vec<u64> {
        let key = |step: &Step| Some((step.origin, step.instruction()?.clone()));
        let ancestry = |key: (u64, Instruction)| {
            (self.ancestors.get(&key).cloned().unwrap_or_else(|| vec![key.0]), key.1)
        };
        let mut gone: Vec<_> =
            old.iter().filter(|step| !new.contains(step)).filter_map(key).map(ancestry).collect();
        let mut made = Vec::new();
        for key in new.iter().filter(|step| !old.contains(step)).filter_map(key) {
            match gone.iter().position(|(_, instruction)| *instruction == key.1) {
                Some(moved) => _ = self.ancestors.insert(key, gone.remove(moved).0),
                None => made.push(key),
            }
        }
        let origins: BTreeSet<u64> =
            gone.iter().flat_map(|(origins, _)| origins).copied().collect();
        for key in made {
            let alike = gone.iter().find(|(_, instruction)| instruction.opcode == key.1.opcode);
            self.ancestors.insert(
                key,
                alike.map_or_else(|| origins.iter().copied().collect(), |alike| alike.0.clone()),
            );
        }
        origins.into_iter().collect()
    }
}
