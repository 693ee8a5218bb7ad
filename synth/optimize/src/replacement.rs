//! A change in its context, as a question for the checker. Every pass proves its changes this way.

use synth_check::{Verdict, check, within};
use synth_isa::term::{MemoryId, Term};
use synth_isa::{Claim, Instruction, Live, Machine, Obligation, Observed};
use synth_program::Assumption;

use crate::config::CONFIG;

/// Given the assumptions, `after` does what `before` does, and touches no other address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Replacement {
    /// The original.
    pub before: Vec<Instruction>,
    /// Its replacement.
    pub after: Vec<Instruction>,
    /// Of the registers that either writes, the bits that matter.
    pub live: Live,
    /// What is known at the start.
    pub assumptions: Vec<Assumption>,
    /// Whether both must make the same accesses to volatile memory, in the same order.
    pub keeps_accesses: bool,
}

/// What the checker says of a replacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ruling {
    Proved,
    Refuted,
    Undecided,
}

impl Replacement {
    /// As `synth check` takes it.
    pub fn claim(&self, machine: &Machine) -> Claim {
        Claim {
            before: self.before.clone(),
            after: self.after.clone(),
            live: self.live.clone(),
            assumptions: self.assumptions.iter().map(|known| known.expr(machine)).collect(),
        }
    }

    pub(crate) fn decide(&self, machine: &Machine) -> Ruling {
        let Ok(mut obligation) = self.claim(machine).obligation(machine) else {
            return Ruling::Undecided;
        };
        if self.keeps_accesses && !observe_accesses(&mut obligation) {
            return Ruling::Refuted;
        }
        let is_plain = |id: MemoryId| !self.keeps_accesses || !machine[id].volatile;
        if machine.memories().any(is_plain) {
            obligation.observe_footprint();
        }
        match check(&obligation, &within(CONFIG.proof_work * (4 + self.before.len() as u64))) {
            Ok(Verdict::Different(_)) => Ruling::Refuted,
            // Facts that contradict each other are of code that never runs.
            Ok(Verdict::Unknown(_)) | Err(_) => Ruling::Undecided,
            Ok(_) => Ruling::Proved,
        }
    }
}

/// Requires the same address, and the same stored value, of each pair of volatile accesses.
/// False if they do not even pair up.
fn observe_accesses(obligation: &mut Obligation<'_>) -> bool {
    let Obligation { start, before, after, pairs, .. } = obligation;
    let (machine, terms) = (start.machine, &start.terms);
    machine.memories().filter(|&id| machine[id].volatile).all(|id| {
        before.accesses(id).count() == after.accesses(id).count()
            && before.accesses(id).zip(after.accesses(id)).all(|(old, new)| {
                let observed = Observed::Access(id, new);
                match (terms[old], terms[new]) {
                    (Term::Load(_, a), Term::Load(_, b))
                        if terms.width(old) == terms.width(new) =>
                    {
                        pairs.push((observed, a, b));
                    }
                    (Term::Store(_, a, x), Term::Store(_, b, y))
                        if terms.width(x) == terms.width(y) =>
                    {
                        pairs.extend([(observed, a, b), (observed, x, y)]);
                    }
                    _ => return false,
                }
                true
            })
    })
}
