//! What added instructions save in programs.
//!
//! The same code is optimized for both machines, so that what the base could have gained anyway
//! is not counted. The difference at each place goes to the added opcodes that came in there.

use std::collections::BTreeMap;

use serde::Serialize;
use synth_isa::OpcodeId;
use synth_optimize::Gain;

/// What is saved. A figure is negative where it grew, and has a fraction where it is shared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Saving {
    /// At how many places.
    pub places: f64,
    /// Instructions in the code.
    pub instructions: f64,
    /// Bytes of code.
    pub bytes: f64,
    /// The sum of the instructions' times.
    pub time: f64,
    /// Instructions, each times how often it ran.
    pub executed: f64,
}

/// Savings by the opcode that made them.
#[derive(Clone, Debug, Default)]
pub struct Savings {
    /// For each added opcode that was used.
    pub by_opcode: BTreeMap<OpcodeId, Saving>,
    /// At places that got no added opcode, and still came out differently.
    pub knock_on: Saving,
}

impl Saving {
    fn add(&mut self, other: &Saving, share: f64) {
        self.places += other.places * share;
        self.instructions += other.instructions * share;
        self.bytes += other.bytes * share;
        self.time += other.time * share;
        self.executed += other.executed * share;
    }

    fn of(gain: &Gain, executions: u64) -> Self {
        let (instructions, [old, new]) =
            (gain.removed.len() as f64 - gain.added.len() as f64, gain.costs);
        Saving {
            places: 0.0,
            instructions,
            bytes: f64::from(old.size) - f64::from(new.size),
            time: f64::from(old.time) - f64::from(new.time),
            executed: instructions * executions as f64,
        }
    }
}

impl Savings {
    /// Counts one function, from its gains on the base and on the machine that has `added`. Each
    /// gain comes with how often its place ran.
    pub fn count(&mut self, base: &[(u64, Gain)], other: &[(u64, Gain)], added: &[OpcodeId]) {
        let mut places = BTreeMap::<u64, (Saving, Vec<OpcodeId>)>::new();
        for (executions, gain) in base {
            places.entry(gain.origin).or_default().0.add(&Saving::of(gain, *executions), -1.0);
        }
        for (executions, gain) in other {
            let (saving, opcodes) = places.entry(gain.origin).or_default();
            saving.add(&Saving::of(gain, *executions), 1.0);
            for gone in &gain.removed {
                opcodes
                    .iter()
                    .position(|&opcode| opcode == gone.opcode)
                    .map(|at| opcodes.remove(at));
            }
            opcodes.extend(
                gain.added.iter().map(|inst| inst.opcode).filter(|inst| added.contains(inst)),
            );
        }
        for (saving, opcodes) in places.into_values() {
            let counted = Saving { places: 1.0, ..saving };
            if opcodes.is_empty() && saving != Saving::default() {
                self.knock_on.add(&counted, 1.0);
            }
            for &opcode in &opcodes {
                self.by_opcode.entry(opcode).or_default().add(&counted, 1.0 / opcodes.len() as f64);
            }
        }
    }

    /// Of all places.
    pub fn total(&self) -> Saving {
        let mut total = self.knock_on;
        self.by_opcode.values().for_each(|saving| total.add(saving, 1.0));
        total
    }
}
