//! Improves straight-line code with a rule table, and proves the result in place.

mod descent;
mod search;

use synth_isa::{Claim, Error, Instruction, Live, Machine, Metric};
use synth_program::Dataflow;

use descent::Descent;
use synth_check::within;
use synth_check::{Verdict, check};
use synth_search::rewrite::{Reason, Rewriter};

/// Longer code is improved in overlapping stretches, so that time grows with its length.
const STRETCH: usize = 256;

/// The work allowed for one proof.
const PROOF_WORK: u64 = 2_000_000;

/// Code that is proved to do what the original did.
#[derive(Clone, Debug, Default)]
pub struct Optimized {
    /// The original, unless this costs strictly less.
    pub code: Vec<Instruction>,
    /// What was done, in order.
    pub changes: Vec<Change>,
    /// Changes that were refuted, and left out. Each is a bug in a rule or in the rewriter.
    pub refuted: usize,
    /// Changes that could not be proved within the budget, and were left out.
    pub undecided: usize,
}

/// One step of an optimization.
#[derive(Clone, Debug)]
pub struct Change {
    /// Several if only their last step paid. None where results were never used.
    pub reasons: Vec<Reason>,
    /// The position of the first changed instruction, in the code as it then stood.
    pub position: usize,
    /// The instructions that went away.
    pub removed: Vec<Instruction>,
    /// Those that came.
    pub added: Vec<Instruction>,
}

/// Applies rules to code.
#[derive(Clone, Copy, Debug)]
pub struct Optimizer<'a> {
    /// The machine.
    pub dataflow: &'a Dataflow<'a>,
    /// The rules.
    pub rewriter: &'a Rewriter<'a>,
    /// The cost to lower.
    pub metric: Metric,
}

impl Optimizer<'_> {
    /// Rewrites `code` until nothing more is gained. `live` is what is read after it.
    pub fn optimize(&self, code: &[Instruction], live: &Live) -> Result<Optimized, Error> {
        let machine = self.dataflow.machine;
        let mut result = Optimized { code: code.to_vec(), ..Optimized::default() };
        // From the end, so that what a change makes dead is seen by the stretch before it.
        loop {
            let (changes, whole) = (result.changes.len(), result.code.len() <= STRETCH);
            let (mut end, mut live) = (result.code.len(), live.clone());
            loop {
                let start = end.saturating_sub(STRETCH);
                let better = self.stretch(start..end, &live, &mut result)?;
                let overlap = better.len() / 2;
                live = live_before(machine, &better[overlap..], live);
                result.code.splice(start..end, better);
                end = start + overlap;
                if start == 0 {
                    break;
                }
            }
            if whole || result.changes.len() == changes {
                return Ok(result);
            }
        }
    }

    /// One proof nearly always settles it. If not, each step is proved, and bad ones are left out.
    fn stretch(
        &self,
        range: std::ops::Range<usize>,
        live: &Live,
        result: &mut Optimized,
    ) -> Result<Vec<Instruction>, Error> {
        let (machine, code) = (self.dataflow.machine, &result.code[range.clone()]);
        let (mut better, mut changes) = self.descend(code, live, |_, _| true);
        if !changes.is_empty() && !replaces(machine, code, &better, live)?.holds() {
            (better, changes) = self.descend(code, live, |before, after| {
                let verdict = replaces(machine, before, after, live);
                result.refuted +=
                    usize::from(matches!(verdict, Ok(Verdict::Different(_)) | Err(_)));
                result.undecided += usize::from(matches!(verdict, Ok(Verdict::Unknown(_))));
                verdict.is_ok_and(|verdict| verdict.holds())
            });
        }
        result.changes.extend(changes.into_iter().map(|change| change.moved(range.start)));
        Ok(better)
    }

    /// Takes every step that `allow` agrees to and that, with its copies, costs no more.
    pub(crate) fn descend(
        &self,
        code: &[Instruction],
        live: &Live,
        allow: impl FnMut(&[Instruction], &[Instruction]) -> bool,
    ) -> (Vec<Instruction>, Vec<Change>) {
        let (graph, boundary) = self.dataflow.lift(code, live);
        Descent::new(*self, code, boundary, allow).run(graph)
    }
}

impl Change {
    fn moved(self, by: usize) -> Self {
        Change { position: self.position + by, ..self }
    }

    fn between(before: &[Instruction], after: &[Instruction], reasons: Vec<Reason>) -> Self {
        let position = before.iter().zip(after).take_while(|(a, b)| a == b).count();
        let mut added = after[position..].to_vec();
        let mut removed = before[position..].to_vec();
        removed.retain(|old| {
            added.iter().position(|new| new == old).map(|kept| added.remove(kept)).is_none()
        });
        Change { reasons, position, removed, added }
    }
}

/// Whether `after` does what `before` does, and touches no other address.
fn replaces(
    machine: &Machine,
    before: &[Instruction],
    after: &[Instruction],
    live: &Live,
) -> Result<Verdict, Error> {
    let claim = Claim {
        before: before.to_vec(),
        after: after.to_vec(),
        live: live.clone(),
        assumptions: Vec::new(),
    };
    let mut obligation = claim.obligation(machine)?;
    obligation.observe_footprint();
    check(&obligation, &within(PROOF_WORK))
}

/// What is live before `code`, given what is live after it.
fn live_before(machine: &Machine, code: &[Instruction], mut live: Live) -> Live {
    for instruction in code.iter().rev() {
        synth_program::transfer_backward(machine, instruction, &mut live);
    }
    live
}
