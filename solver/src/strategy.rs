//! The order in which the techniques are tried.
//!
//! Cheap ones run once. The rest take turns, each with an allowance of work that grows from
//! round to round, since nothing tells in advance which of them will finish.

use synth_isa::term::Question;

use crate::blast::Circuit;
use crate::budget::{Limit, MICROSECOND, Meter, Ticks};
use crate::normal::normalise;
use crate::{Outcome, aim, bdd, bit_by_bit, cases, exhaustive, integers, sweep, trials};

const FIRST_ALLOWANCE: Ticks = 400 * MICROSECOND;

/// `None` if the allowance was too small, or the technique does not apply.
pub type Attempt = Result<Option<Outcome>, Limit>;

/// Returns from the caller as soon as an [`Attempt`] decides.
macro_rules! attempt {
    ($attempt:expr) => {
        if let Some(outcome) = $attempt? {
            return Ok(outcome.into());
        }
    };
}

pub fn decide(question: &Question, meter: &Meter) -> Result<Outcome, Limit> {
    attempt!(trials::refute(question, 0..2, meter));
    let mut normal = normalise(question, meter)?;
    attempt!(glance(&normal, meter));
    let mut allowance = FIRST_ALLOWANCE;
    let mut next_trial = 64;
    loop {
        // The code as written and its normal form offer different places to cut.
        for source in [Some(question), None] {
            normal = sweep::sweep(source.unwrap_or(&normal), allowance, meter)?;
            if normal.pairs.is_empty() {
                return Ok(Outcome::Equal);
            }
        }
        let trials = next_trial..next_trial + trials::affordable(&normal, allowance / 16);
        next_trial = trials.end;
        attempt!(trials::refute(&normal, trials, meter));
        attempt!(directly(&normal, allowance, meter));
        allowance = allowance.saturating_mul(4);
    }
}

/// What a few microseconds can tell about a question in normal form.
pub fn glance(normal: &Question, meter: &Meter) -> Attempt {
    if normal.pairs.is_empty() {
        return Ok(Some(Outcome::Equal));
    }
    attempt!(trials::refute(normal, 2..10, meter));
    attempt!(aim::refute(normal, meter));
    trials::refute(normal, 10..40, meter)
}

/// Each technique that takes a normal question whole, with about `allowance` for each.
pub fn directly(normal: &Question, allowance: Ticks, meter: &Meter) -> Attempt {
    attempt!(meter.within(4 * allowance, || integers::prove(normal, meter)));
    attempt!(meter.within(64 * allowance, || cases::split(normal, meter, |_| Ok(None))));
    let Some(mut circuit) =
        meter.within(4 * allowance, || Circuit::new(normal, meter).map(Some))?
    else {
        return Ok(None);
    };
    attempt!(exhaustive::decide(&mut circuit, allowance / 4, meter));
    for order in bdd::Order::ALL {
        attempt!(meter.within(allowance / 2, || bdd::decide(&circuit, order, meter)));
    }
    attempt!(exhaustive::decide(&mut circuit, 4 * allowance, meter));
    attempt!(meter.within(2 * allowance, || bit_by_bit::decide(&circuit, meter).map(Some)));
    if allowance <= FIRST_ALLOWANCE {
        return Ok(None);
    }
    let each_case = |case: &Question| directly(case, allowance / 16, meter);
    meter.within(4 * allowance, || cases::split(normal, meter, each_case))
}
