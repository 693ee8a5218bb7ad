//! Decides a [`Claim`], and explains the answer.

mod refinement;

use synth_isa::term::{Question, Valuation};
use synth_isa::{Claim, Error, Holds, Live, Machine, Obligation, Observed, Port};
use synth_solver::{Answer, Limit, Options, Proof, decide};
use tracing::{debug, debug_span};

use crate::config::CONFIG;

/// What is known about a claim.
#[must_use]
#[derive(Clone, Debug)]
pub enum Verdict {
    /// From every start state, the observed end states are the same.
    Equivalent,
    /// AFTER does only what BEFORE may do, and the converse was not proved.
    Refines,
    /// These values of the start state's unknowns tell the two apart. They have been replayed.
    Different(Valuation),
    /// The budget ran out.
    Unknown(Limit),
}

impl Verdict {
    /// The solver's `answer` as a verdict, which is `proved` for a proof.
    fn of(answer: Answer<'_>, proved: Verdict) -> Verdict {
        match answer {
            Answer::Equal(_) => proved,
            Answer::Differ(inputs) => Verdict::Different(inputs),
            Answer::Unknown(limit) => Verdict::Unknown(limit),
        }
    }

    /// Whether AFTER is proved to stand for BEFORE.
    pub fn holds(&self) -> bool {
        matches!(self, Verdict::Equivalent | Verdict::Refines)
    }

    /// The word for it in output.
    pub fn name(&self) -> &'static str {
        match self {
            Verdict::Equivalent => "equivalent",
            Verdict::Refines => "refines",
            Verdict::Different(_) => "different",
            Verdict::Unknown(_) => "unknown",
        }
    }
}

/// Decides whether AFTER can stand for BEFORE anywhere in a program. The converse is not tried.
/// Assumptions that nothing satisfies are an error, never a proof.
pub fn check(obligation: &Obligation<'_>, options: &Options) -> Result<Verdict, Error> {
    let verdict = match obligation.is_symmetric() {
        true => Verdict::of(decide(&obligation.question(), options), Verdict::Equivalent),
        false => refinement::decide(obligation, options),
    };
    debug!(observed = obligation.pairs.len(), "verdict: {}", verdict.name());
    if verdict.holds() { if_satisfiable(obligation, options) } else { Ok(verdict) }
}

/// As [`check`], but it also tries the converse of a refinement.
pub fn compare(
    claim: &Claim,
    obligation: &Obligation<'_>,
    options: &Options,
) -> Result<Verdict, Error> {
    // Most functions come through a pass unchanged, and their choices may be too many to follow.
    if claim.before == claim.after && obligation.assumptions.is_empty() {
        return Ok(Verdict::Equivalent);
    }
    let verdict = check(obligation, options)?;
    let Verdict::Refines = verdict else { return Ok(verdict) };
    let _span = debug_span!("converse").entered();
    if has_one_behaviour(obligation, options) {
        return Ok(Verdict::Equivalent);
    }
    let converse =
        Claim { before: claim.after.clone(), after: claim.before.clone(), ..claim.clone() };
    let converse = converse.obligation(obligation.start.machine)?;
    let converse =
        refinement::decide(&converse, &refinement::capped(options, CONFIG.converse_work));
    Ok(if converse.holds() { Verdict::Equivalent } else { Verdict::Refines })
}

/// Whether BEFORE is proved to be a total function, so that whatever refines it equals it.
fn has_one_behaviour(obligation: &Obligation<'_>, options: &Options) -> bool {
    let machine = obligation.start.machine;
    let has_poison = machine.registers().any(|reg| machine[reg].holds != Holds::Word);
    if has_poison || !obligation.before.hazards.choices.is_empty() {
        return false;
    }
    let mut terms = obligation.start.terms.clone();
    let pairs = obligation.premises.iter().map(|&bit| (terms.constant(1, 1), bit)).collect();
    let question = Question { terms, assumptions: obligation.assumptions.clone(), pairs };
    matches!(
        decide(&question.compacted(), &refinement::capped(options, CONFIG.note_work)),
        Answer::Equal(_)
    )
}

/// What a user should know of a refinement that [`compare`] has proved.
pub fn caveat(obligation: &Obligation<'_>, options: &Options) -> Option<&'static str> {
    let options = refinement::capped(options, CONFIG.note_work);
    let is_never = |bits: &[_]| {
        let assumptions = [&obligation.assumptions[..], bits].concat();
        let question = Question { assumptions, ..obligation.question() };
        !bits.is_empty() && satisfy(question, &options).is_err()
    };
    if is_never(obligation.before.hazards.defined.as_slice()) {
        Some("BEFORE is always undefined, so any code refines it.")
    } else if is_never(&obligation.premises) {
        Some("BEFORE's result is always poison, so any value refines it.")
    } else {
        None
    }
}

/// The verdict on an obligation that has a `proof`, once some state meets its assumptions.
///
/// # Panics
///
/// Unless one question decides the obligation, and `proof` is of that question.
pub fn unless_vacuous(
    proof: Proof<'_>,
    obligation: &Obligation<'_>,
    options: &Options,
) -> Result<Verdict, Error> {
    assert!(proof.proves(&obligation.question()), "the proof is of another question");
    assert!(obligation.is_one_question(), "no one question decides the obligation");
    if_satisfiable(obligation, options)
}

/// The verdict on a proved obligation. It is an error if no state meets its assumptions.
fn if_satisfiable(obligation: &Obligation<'_>, options: &Options) -> Result<Verdict, Error> {
    let proved = if obligation.is_symmetric() { Verdict::Equivalent } else { Verdict::Refines };
    if obligation.assumptions.is_empty() {
        return Ok(proved);
    }
    let question =
        Question { assumptions: obligation.assumptions.clone(), ..obligation.question() };
    Ok(satisfy(question, options)?.map_or_else(Verdict::Unknown, |_| proved))
}

/// Inputs that meet the assumptions of `question`. It is an error if there are none.
pub fn satisfy(
    mut question: Question,
    options: &Options,
) -> Result<Result<Valuation, Limit>, Error> {
    let _span = debug_span!("satisfiability").entered();
    // With one pair that always differs, a counterexample is whatever meets the assumptions.
    question.pairs = vec![(question.terms.constant(0, 1), question.terms.constant(1, 1))];
    match decide(&question.compacted(), options) {
        Answer::Differ(inputs) => Ok(Ok(inputs)),
        Answer::Unknown(limit) => Ok(Err(limit)),
        Answer::Equal(_) => {
            Err(Error::new("no start state meets the assumptions, so they would prove anything"))
        }
    }
}

/// If only temporaries keep `claim` from holding: the live registers without them, under which
/// it is proved. A temporary is not saved, not reserved, and not what BEFORE ends by computing.
pub fn without_temporaries(machine: &Machine, claim: &Claim, options: &Options) -> Option<Live> {
    let is_result = |register| {
        claim.before.last().is_some_and(|last| {
            let writes = machine[last.opcode].effect.writes.iter().map(|&(port, _)| port);
            writes
                .filter(|port| matches!(port, Port::Operand(_)))
                .any(|port| last.register(port) == Some(register))
        })
    };
    let is_temporary = |register| {
        let is_saved = machine.convention().is_some_and(|calls| calls.saved.contains(&register));
        !is_saved && !machine[register].reserved && !is_result(register)
    };
    if machine.values().is_some() {
        return None;
    }
    let _span = debug_span!("temporaries").entered();
    let (mut claim, options) =
        (claim.clone(), &refinement::capped(options, CONFIG.temporaries_work));
    loop {
        options.budget.poll().ok()?;
        let obligation = claim.obligation(machine).ok()?;
        let inputs = match check(&obligation, options).ok()? {
            Verdict::Equivalent | Verdict::Refines => return Some(claim.live),
            Verdict::Unknown(_) => return None,
            Verdict::Different(inputs) => inputs,
        };
        let values = obligation.start.terms.evaluate(&inputs);
        for (observed, ..) in obligation.pairs.iter().filter(|&&(_, a, b)| !values.equal(a, b)) {
            match *observed {
                Observed::Register(register) | Observed::Sound(register)
                    if is_temporary(register) =>
                {
                    claim.live.set(register, 0)
                }
                _ => return None,
            }
        }
    }
}
