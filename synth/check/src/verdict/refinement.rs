//! Decides an obligation whose sides may be undefined, poison or choose.
//!
//! It is first decided with no undef input. If it holds, it is decided again with every input that
//! AFTER uses more than once taken to be undef, that is, any set of words.

use synth_isa::Obligation;
use synth_isa::term::Question;
use synth_solver::{Limit, Options, decide_exists_forall};
use tracing::{debug, debug_span};

use super::Verdict;

pub(super) fn decide(obligation: &Obligation<'_>, options: &Options) -> Verdict {
    let plain = ask(obligation, options);
    if !plain.holds() {
        return plain;
    }
    let inputs = obligation.reused_inputs();
    let _span = debug_span!("undef", inputs = inputs.len()).entered();
    if inputs.is_empty() { plain } else { ask(&obligation.with_undef(&inputs), options) }
}

/// `options`, with no more than `work`.
pub(super) fn capped(options: &Options, work: u64) -> Options {
    let mut capped = options.clone();
    capped.budget.work = Some(options.budget.work.map_or(work, |given| given.min(work)));
    capped
}

fn ask(obligation: &Obligation<'_>, options: &Options) -> Verdict {
    if obligation.overflowed() {
        debug!("undef values are used too often to follow");
        return Verdict::Unknown(Limit::Work);
    }
    let decide = |question: &Question| {
        let choices = obligation.choices(question);
        Verdict::of(decide_exists_forall(question, &choices, options), Verdict::Refines)
    };
    let stronger = obligation.questions_for_all_reads();
    if stronger.iter().any(|question| decide(question).holds()) {
        return Verdict::Refines;
    }
    match decide(&obligation.question()) {
        Verdict::Refines if !stronger.is_empty() => {
            debug!("proved for two reads of an undef result, but not for any number");
            Verdict::Unknown(Limit::Work)
        }
        Verdict::Different(inputs) => Verdict::Different(obligation.marked(inputs)),
        other => other,
    }
}
