//! SAT, on one output bit at a time from the low end.
//!
//! What the solver learns about the carries into one bit is most of what it needs for the
//! next, and gates are only encoded once some bit depends on them.

use synth_term::budget::{Limit, Meter};

use crate::attempt::Decision;
use crate::blast::Circuit;
use crate::gates::Wire;
use crate::sat::Sat;

pub fn decide(circuit: &Circuit, meter: &Meter) -> Result<Decision, Limit> {
    let gates = &circuit.gates;
    let mut sat = Sat::new(meter);
    sat.assert(gates, circuit.assumed)?;
    for &difference in circuit.differences.iter().filter(|&&wire| wire != Wire::FALSE) {
        if let Some(model) = sat.solve(gates, &[difference])? {
            return Ok(Decision::Differ(circuit.valuation(|input| model[input])));
        }
        sat.assert(gates, !difference)?;
    }
    Ok(Decision::Equal)
}
