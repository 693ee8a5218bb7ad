//! The techniques that take a question in normal form whole, each in turn.

use synth_term::Question;
use synth_term::budget::{Meter, Ticks};

use crate::attempt::{Attempt, Decision, attempt, logged, within};
use crate::blast::Circuit;
use crate::config::CONFIG;
use crate::normal::normalise;
use crate::{bdd, bit_by_bit, cases, exhaustive, integers, stores, trials, value_propagation};

/// What a few microseconds of tests can tell about a question in normal form.
pub fn glance(normal: &Question, allowance: Ticks, meter: &Meter) -> Attempt {
    if normal.pairs.is_empty() {
        return Ok(Some(Decision::Equal));
    }
    let test = |numbers| logged("trials", meter, || trials::refute(normal, numbers, meter));
    attempt!(test(2..10));
    let propagate = || value_propagation::refute(normal, allowance, meter);
    attempt!(logged("value propagation", meter, propagate));
    test(10..40)
}

/// Each technique that takes a normal question whole, with about `allowance` for each.
pub fn decide(normal: &Question, allowance: Ticks, meter: &Meter) -> Attempt {
    if normal.pairs.is_empty() {
        return Ok(Some(Decision::Equal));
    }
    if stores::are_in(normal) {
        let eliminate = || normalise(&stores::eliminate(normal, meter)?, meter).map(Some);
        if let Some(without_stores) = within("stores", 2 * allowance, meter, eliminate)? {
            return decide(&without_stores, allowance, meter);
        }
    }
    attempt!(on_words(normal, allowance, 4 * allowance, meter));
    attempt!(on_gates(normal, allowance, meter));
    if allowance <= CONFIG.first_allowance {
        return Ok(None);
    }
    let each_case = |case: &Question| decide(case, allowance / 16, meter);
    within("hard cases", 4 * allowance, meter, || cases::decide_with(normal, meter, each_case))
}

/// The techniques that reason on whole words.
pub fn on_words(normal: &Question, allowance: Ticks, for_cases: Ticks, meter: &Meter) -> Attempt {
    attempt!(within("integers", 2 * allowance, meter, || integers::prove(normal, meter)));
    within("cases", for_cases, meter, || cases::decide(normal, meter))
}

/// The techniques that reason on the bit-blasted circuit.
pub fn on_gates(normal: &Question, allowance: Ticks, meter: &Meter) -> Attempt {
    let blast = || Circuit::new(normal, meter).map(Some);
    let Some(mut circuit) = within("bit-blasting", 4 * allowance, meter, blast)? else {
        return Ok(None);
    };
    let every_input = |circuit: &mut Circuit, allowance| {
        logged("every input", meter, || exhaustive::decide(circuit, allowance, meter))
    };
    attempt!(every_input(&mut circuit, allowance / 8));
    // Diagrams that are not small soon are seldom small at all.
    let share = (allowance / 2).min(allowance / 16 + 4 * CONFIG.first_allowance);
    for order in bdd::Order::ALL {
        attempt!(within("BDD", share, meter, || bdd::decide(&circuit, order, meter)));
    }
    attempt!(every_input(&mut circuit, 4 * allowance));
    within("SAT", 2 * allowance, meter, || bit_by_bit::decide(&circuit, meter).map(Some))
}
