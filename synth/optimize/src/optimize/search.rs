//! Searches the windows of straight-line code for what no rule found.

use synth_isa::{Claim, Instruction, Live, OpcodeId};

use super::{Change, Optimized, Optimizer, live_before};
use synth_check::within;
use synth_search::rewrite::Reason;
use synth_search::superopt::{Aim, MAX_FRAGMENT, Options, Superoptimizer};

/// How many instructions are searched together. Stretches overlap by a quarter.
const STRETCH: usize = 32;

/// The work for each instruction: a few hundredths of a second at most.
const WORK: u64 = 30_000;

impl Optimizer<'_> {
    /// What the rules make of `code`, not yet proved, for a search to start from.
    pub fn propose(&self, code: &[Instruction], live: &Live) -> Vec<Instruction> {
        if code.len() > MAX_FRAGMENT {
            code.to_vec()
        } else {
            self.descend(code, live, |_, _| true).0
        }
    }

    /// Improves `result` further, with the same outcome on every run.
    pub fn search(&self, result: &mut Optimized, live: &Live, opcodes: &[OpcodeId]) {
        let machine = self.dataflow.machine;
        let superoptimizer = Superoptimizer::new(self.dataflow, opcodes, self.metric);
        // From the end, so that what a change makes dead is seen by the stretch before it.
        let (mut end, mut live) = (result.code.len(), live.clone());
        while end > 0 {
            let start = end.saturating_sub(STRETCH);
            let before = result.code[start..end].to_vec();
            let budget = within(WORK * before.len() as u64).budget;
            let claim = Claim { after: before.clone(), before, live, assumptions: Vec::new() };
            let options = Options { budget, aim: Aim::Cheaper, ..Options::default() };
            // It fails only on code that is always undefined, which a program may jump over.
            let Ok(found) = superoptimizer.search(&claim, &options, &|_| {}) else { break };
            result.undecided += found.searched.undecided;
            if found.code != claim.before {
                let change = Change::between(&claim.before, &found.code, vec![Reason::Search]);
                result.changes.push(change.moved(start));
            }
            let overlap = if start == 0 { 0 } else { found.code.len() / 4 };
            live = live_before(machine, &found.code[overlap..], claim.live);
            result.code.splice(start..end, found.code);
            end = start + overlap;
        }
    }
}
