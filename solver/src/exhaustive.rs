//! Tries every input, 64 at a time, where few bits matter.

use synth_term::budget::{Meter, Ticks};

use crate::attempt::{Attempt, Decision};
use crate::blast::Circuit;
use crate::config::CONFIG;
use crate::gates::{Cone, Gate};

/// Across 64 lanes, these run through every assignment to six inputs.
const LANES: [u64; 6] = [
    0xaaaa_aaaa_aaaa_aaaa,
    0xcccc_cccc_cccc_cccc,
    0xf0f0_f0f0_f0f0_f0f0,
    0xff00_ff00_ff00_ff00,
    0xffff_0000_ffff_0000,
    0xffff_ffff_0000_0000,
];

/// Decides the question if that will take no more than `allowance`.
pub fn decide(circuit: &mut Circuit, allowance: Ticks, meter: &Meter) -> Attempt {
    let refuted = circuit.refuted();
    let gates = circuit.gates.all();
    let cone = Cone::default().extend(&circuit.gates, refuted);
    let (inputs, inner): (Vec<usize>, Vec<usize>) =
        cone.into_iter().partition(|&index| matches!(gates[index], Gate::Input(_)));
    let passes = 2u64.saturating_pow(inputs.len().saturating_sub(LANES.len()) as u32);
    let ticks_per_pass = (inner.len() + inputs.len()) as Ticks * CONFIG.ticks_per_simulated_gate;
    if passes.saturating_mul(ticks_per_pass) > allowance {
        return Ok(None);
    }
    let mut values = vec![0; gates.len()];
    for pass in 0..passes {
        meter.charge(ticks_per_pass)?;
        for (position, &input) in inputs.iter().enumerate() {
            let from_pass = || (pass >> (position - LANES.len()) & 1).wrapping_neg();
            values[input] = LANES.get(position).copied().unwrap_or_else(from_pass);
        }
        for &index in &inner {
            values[index] = gates[index].compute(&values, || unreachable!("inputs are set above"));
        }
        if let lane @ ..64 = refuted.read(&values).trailing_zeros() {
            let inputs = circuit.valuation(|input| values[input] >> lane & 1 == 1);
            return Ok(Some(Decision::Differ(inputs)));
        }
    }
    Ok(Some(Decision::Equal))
}
