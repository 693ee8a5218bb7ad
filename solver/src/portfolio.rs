//! The techniques that take a question in normal form whole, each in turn.

use synth_term::Question;
use synth_term::budget::{Meter, Ticks};

use crate::attempt::{Attempt, Decision, attempt};
use crate::blast::Circuit;
use crate::config::CONFIG;
use crate::normal::normalise;
use crate::{bdd, bit_by_bit, cases, exhaustive, integers, stores, trials, value_propagation};

/// What a few microseconds can tell about a question in normal form.
pub fn glance(normal: &Question, allowance: Ticks, meter: &Meter) -> Attempt {
    if normal.pairs.is_empty() {
        return Ok(Some(Decision::Equal));
    }
    attempt!(trials::refute(normal, 2..10, meter));
    attempt!(value_propagation::refute(normal, allowance, meter));
    trials::refute(normal, 10..40, meter)
}

/// Each technique that takes a normal question whole, with about `allowance` for each.
pub fn decide(normal: &Question, allowance: Ticks, meter: &Meter) -> Attempt {
    if normal.pairs.is_empty() {
        return Ok(Some(Decision::Equal));
    }
    if stores::are_in(normal) {
        let eliminate = || normalise(&stores::eliminate(normal, meter)?, meter).map(Some);
        if let Some(without_stores) = meter.within(2 * allowance, eliminate)? {
            return decide(&without_stores, allowance, meter);
        }
    }
    attempt!(on_words(normal, allowance, 4 * allowance, meter));
    attempt!(on_gates(normal, allowance, meter));
    if allowance <= CONFIG.first_allowance {
        return Ok(None);
    }
    let each_case = |case: &Question| decide(case, allowance / 16, meter);
    meter.within(4 * allowance, || cases::decide_with(normal, meter, each_case))
}

pub fn on_words(normal: &Question, allowance: Ticks, for_cases: Ticks, meter: &Meter) -> Attempt {
    attempt!(meter.within(2 * allowance, || integers::prove(normal, meter)));
    meter.within(for_cases, || cases::decide(normal, meter))
}

pub fn on_gates(normal: &Question, allowance: Ticks, meter: &Meter) -> Attempt {
    let blast = || Circuit::new(normal, meter).map(Some);
    let Some(mut circuit) = meter.within(4 * allowance, blast)? else { return Ok(None) };
    attempt!(exhaustive::decide(&mut circuit, allowance / 8, meter));
    // Diagrams that are not small soon are seldom small at all.
    let share = (allowance / 2).min(allowance / 16 + 4 * CONFIG.first_allowance);
    for order in bdd::Order::ALL {
        attempt!(meter.within(share, || bdd::decide(&circuit, order, meter)));
    }
    attempt!(exhaustive::decide(&mut circuit, 4 * allowance, meter));
    meter.within(2 * allowance, || bit_by_bit::decide(&circuit, meter).map(Some))
}
