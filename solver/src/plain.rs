//! The plain path, which every shortcut is tested against: bit-blast, and ask varisat once.

use synth_term::Question;
use synth_term::budget::{Limit, Meter};

use crate::attempt::Decision;
use crate::blast::Circuit;
use crate::sat::Sat;

pub fn decide(question: &Question, meter: &Meter) -> Result<Decision, Limit> {
    let mut circuit = Circuit::new(question, meter)?;
    let refuted = circuit.refuted();
    let mut sat = Sat::new(meter);
    sat.assert(&circuit.gates, refuted)?;
    Ok(match sat.solve(&circuit.gates, &[])? {
        Some(model) => Decision::Differ(circuit.valuation(|input| model[input])),
        None => Decision::Equal,
    })
}
