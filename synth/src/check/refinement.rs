//! Decides an obligation whose sides may be undefined, poison or choose.
//!
//! First no input is undef. Then those that AFTER uses more than once are, all together and each
//! as any set of words, which is the most that can be asked. Only if that fails, and less is
//! wanted, is each combination of wholly undef inputs tried.

use synth_isa::term::Question;
use synth_isa::{Obligation, Reg, Undef};
use synth_solver::{Answer, Limit, Options, decide_choosing};

/// The work for the question about sets of words, where it is only a shortcut.
const SHORTCUT_WORK: u64 = 300_000;
/// With more inputs than this, their combinations are not tried.
const MAX_COMBINED: usize = 10;

pub(super) fn decide(obligation: &Obligation<'_>, undef: Undef, options: &Options) -> Answer {
    let plain = ask(obligation, undef, options);
    let Answer::Equal(_) = plain else { return plain };
    let inputs = obligation.reused_inputs();
    if inputs.is_empty() {
        return plain;
    }
    let all = obligation.with_undef(&inputs);
    if undef == Undef::Partly {
        return ask(&all, undef, options);
    }
    let is_hurried = options.budget.work.is_some_and(|work| work <= SHORTCUT_WORK);
    match ask(&all, Undef::Partly, &capped(options, SHORTCUT_WORK)) {
        proved @ Answer::Equal(_) => return proved,
        unknown @ Answer::Unknown(_) if is_hurried => return unknown,
        _ if inputs.len() > MAX_COMBINED => return Answer::Unknown(Limit::Work),
        _ => {}
    }
    let mut combinations: Vec<u32> = (1..1 << inputs.len()).collect();
    combinations.sort_by_key(|set| set.count_ones());
    let mut answer = plain;
    for set in combinations {
        let chosen = inputs.iter().enumerate().filter(|(n, _)| set >> n & 1 == 1);
        let chosen: Vec<Reg> = chosen.map(|(_, &input)| input).collect();
        match ask(&obligation.with_undef(&chosen), undef, options) {
            Answer::Equal(_) => {}
            refuted @ Answer::Differ(_) => return refuted,
            unknown @ Answer::Unknown(_) => answer = unknown,
        }
    }
    answer
}

/// `options`, with no more than `work`.
pub(super) fn capped(options: &Options, work: u64) -> Options {
    let mut capped = options.clone();
    capped.budget.work = Some(options.budget.work.map_or(work, |own| own.min(work)));
    capped
}

fn ask(obligation: &Obligation<'_>, undef: Undef, options: &Options) -> Answer {
    if obligation.overflowed() {
        return Answer::Unknown(Limit::Work);
    }
    let decide = |question: &Question| {
        decide_choosing(question, &obligation.choices(question, undef), options)
    };
    let stronger = obligation.questions_for_all_reads();
    if let Some(proved) = stronger.iter().map(decide).find(|own| matches!(own, Answer::Equal(_))) {
        return proved;
    }
    match decide(&obligation.question()) {
        Answer::Equal(_) if !stronger.is_empty() => Answer::Unknown(Limit::Work),
        Answer::Differ(inputs) => Answer::Differ(obligation.marked(inputs)),
        other => other,
    }
}
