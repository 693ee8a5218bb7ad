//! Decides an obligation whose sides may be undefined, poison or choose.
//!
//! It is first decided with no undef input. If it holds, it is decided again with every input that
//! AFTER uses more than once taken to be undef, that is, any set of words.

use synth_isa::Obligation;
use synth_isa::term::Question;
use synth_solver::{Answer, Limit, Options, decide_exists_forall};

pub(super) fn decide(obligation: &Obligation<'_>, options: &Options) -> Answer {
    let plain = ask(obligation, options);
    let Answer::Equal(_) = plain else { return plain };
    let inputs = obligation.reused_inputs();
    if inputs.is_empty() { plain } else { ask(&obligation.with_undef(&inputs), options) }
}

/// `options`, with no more than `work`.
pub(super) fn capped(options: &Options, work: u64) -> Options {
    let mut capped = options.clone();
    capped.budget.work = Some(options.budget.work.map_or(work, |given| given.min(work)));
    capped
}

fn ask(obligation: &Obligation<'_>, options: &Options) -> Answer {
    if obligation.overflowed() {
        return Answer::Unknown(Limit::Work);
    }
    let decide = |question: &Question| {
        decide_exists_forall(question, &obligation.choices(question), options)
    };
    let stronger = obligation.questions_for_all_reads();
    if let Some(proved) =
        stronger.iter().map(decide).find(|answer| matches!(answer, Answer::Equal(_)))
    {
        return proved;
    }
    match decide(&obligation.question()) {
        Answer::Equal(_) if !stronger.is_empty() => Answer::Unknown(Limit::Work),
        Answer::Differ(inputs) => Answer::Differ(obligation.marked(inputs)),
        other => other,
    }
}
