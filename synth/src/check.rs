//! Decides a [`Claim`], and explains the answer.

mod counterexample;
mod shrink;

pub use counterexample::{Counterexample, Difference, Step};
use synth_isa::term::{Question, Valuation};
use synth_isa::{Claim, Error, Live, Machine, Obligation, Observed, Port};
use synth_solver::{Answer, Limit, Options, Proof, decide};

/// What is known about a claim.
#[must_use]
#[derive(Clone, Debug)]
pub enum Verdict {
    /// From every start state, the observed end states are the same.
    Equivalent,
    /// These values of the start state's unknowns tell the two apart. They have been replayed.
    Different(Valuation),
    /// The budget ran out.
    Unknown(Limit),
}

impl Verdict {
    /// The word for it in output.
    pub fn name(&self) -> &'static str {
        match self {
            Verdict::Equivalent => "equivalent",
            Verdict::Different(_) => "different",
            Verdict::Unknown(_) => "unknown",
        }
    }
}

/// Decides an obligation. Assumptions that nothing satisfies are an error, never a proof.
pub fn check(obligation: &Obligation<'_>, options: &Options) -> Result<Verdict, Error> {
    let question = obligation.question();
    match decide(&question, options) {
        Answer::Differ(inputs) => Ok(Verdict::Different(inputs)),
        Answer::Unknown(limit) => Ok(Verdict::Unknown(limit)),
        Answer::Equal(proof) => unless_vacuous(proof, question, options),
    }
}

/// The verdict on a question that has been proved, once some state meets its assumptions.
pub fn unless_vacuous(_: Proof, question: Question, options: &Options) -> Result<Verdict, Error> {
    if question.assumptions.is_empty() {
        return Ok(Verdict::Equivalent);
    }
    Ok(satisfy(question, options)?.map_or_else(Verdict::Unknown, |_| Verdict::Equivalent))
}

/// Inputs that meet the assumptions of `question`. It is an error if there are none.
pub(crate) fn satisfy(
    mut question: Question,
    options: &Options,
) -> Result<Result<Valuation, Limit>, Error> {
    // With one pair that always differs, a counterexample is whatever meets the assumptions.
    question.pairs = vec![(question.terms.constant(0, 1), question.terms.constant(1, 1))];
    match decide(&question, options) {
        Answer::Differ(inputs) => Ok(Ok(inputs)),
        Answer::Unknown(limit) => Ok(Err(limit)),
        Answer::Equal(_) => {
            Err(Error::new("no start state meets the assumptions, so they would prove anything"))
        }
    }
}

/// The same obligation about nothing but the addresses that AFTER touches; `None` if each of
/// its accesses is plainly one of BEFORE's.
pub fn footprint<'m>(obligation: &Obligation<'m>) -> Option<Obligation<'m>> {
    let accesses = |id| obligation.after.accesses(id).next().is_some();
    obligation.start.machine.memories().any(accesses).then_some(())?;
    let mut footprint = obligation.clone();
    footprint.pairs.clear();
    footprint.observe_footprint();
    (!footprint.pairs.is_empty()).then_some(footprint)
}

/// If only temporaries keep `claim` from holding: the live registers without them, under which
/// it is proved. Any register may be a temporary but the one that BEFORE ends by computing.
pub fn without_temporaries(machine: &Machine, claim: &Claim, options: &Options) -> Option<Live> {
    let is_result = |register| {
        claim.before.last().is_some_and(|last| {
            let writes = machine[last.opcode].effect.writes.iter().map(|&(port, _)| port);
            writes
                .filter(|port| matches!(port, Port::Operand(_)))
                .any(|port| last.register(port) == Some(register))
        })
    };
    let mut claim = claim.clone();
    loop {
        let obligation = claim.obligation(machine).ok()?;
        let inputs = match check(&obligation, options).ok()? {
            Verdict::Equivalent => return Some(claim.live),
            Verdict::Unknown(_) => return None,
            Verdict::Different(inputs) => inputs,
        };
        let values = obligation.start.terms.evaluate(&inputs);
        for (observed, ..) in obligation.pairs.iter().filter(|&&(_, a, b)| !values.equal(a, b)) {
            match *observed {
                Observed::Register(register) if !is_result(register) => claim.live.set(register, 0),
                _ => return None,
            }
        }
    }
}
