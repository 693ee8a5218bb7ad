//! The start states that candidates are tested on, one for each lane. All meet the assumptions.
//!
//! First come three corners, then triples that show an input to matter, then random states, which
//! counterexamples replace from the end.

use std::collections::BTreeMap;

use fastrand::Rng;
use synth_check::satisfy;
use synth_isa::execute::{Start, Unknown};
use synth_isa::term::inputs::{interesting, near};
use synth_isa::term::simd::{LANES, Lane};
use synth_isa::term::{Inputs, MemoryId, Question, Valuation, VarId, Width, mask};
use synth_isa::{Error, Operand};
use synth_program::Class;
use synth_solver::{Limit, Options};

use super::fragment::Fragment;
use crate::config::CONFIG;

/// What every unknown is in the first lanes, where the assumptions allow.
const CORNERS: [u64; 3] = [0, 1, u64::MAX];

/// One start state.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    words: BTreeMap<Unknown, u64>,
    cells: BTreeMap<(MemoryId, u64), u64>,
    /// Decides the cells that are not listed.
    seed: u64,
}

/// A sample as values for the variables of one start state.
pub struct Bound<'a>(Vec<u64>, &'a Sample);

/// The samples of a fragment.
#[derive(Clone, Debug)]
pub struct Samples {
    pub lanes: Vec<Sample>,
    /// The positions of graph inputs that any code must read to pass: two lanes differ in that
    /// input alone, and in the result.
    pub needed: Vec<usize>,
    /// Every state that has refuted a candidate.
    pub counterexamples: Vec<Sample>,
}

impl Sample {
    /// The state that the solver's `inputs` describe.
    pub fn of(start: &Start<'_>, inputs: Valuation) -> Self {
        let words = start.unknowns().cloned().zip(inputs.vars).collect();
        Sample { words, cells: inputs.cells, seed: 0 }
    }

    pub fn word(&self, unknown: &Unknown) -> u64 {
        self.words.get(unknown).copied().unwrap_or(0)
    }

    pub fn bind(&self, start: &Start<'_>) -> Bound<'_> {
        Bound(start.unknowns().map(|unknown| self.word(unknown)).collect(), self)
    }
}

impl Inputs for Bound<'_> {
    fn var(&self, var: VarId) -> u64 {
        self.0[var.index()]
    }

    fn cell(&self, memory: MemoryId, address: u64) -> u64 {
        let Sample { cells, seed, .. } = self.1;
        let random = ((seed ^ u64::from(memory.0)).mix() ^ address).mix().mix().rotate_left(32);
        let kept = if seed % 8 == 7 { 3 } else { u64::MAX };
        cells.get(&(memory, address)).copied().unwrap_or(random & kept)
    }
}

impl Samples {
    /// The budget may run out before the solver finds a state that meets the assumptions.
    pub fn new(fragment: &Fragment<'_>, options: &Options) -> Result<Result<Self, Limit>, Error> {
        let (terms, assumptions) = (fragment.start.terms.clone(), fragment.assumptions.clone());
        let first = satisfy(Question { terms, assumptions, pairs: Vec::new() }, options)?;
        Ok(first.map(|inputs| Samples::around(fragment, Sample::of(&fragment.start, inputs))))
    }

    fn around(fragment: &Fragment<'_>, last: Sample) -> Self {
        let mut source = Source { fragment, rng: Rng::with_seed(0x5a3), last };
        let mut lanes: Vec<Sample> =
            CORNERS.iter().map(|&word| source.state(|_, _| word)).collect();
        let mut random: Vec<Sample> =
            (lanes.len()..LANES).map(|lane| source.random(lane)).collect();
        let mut needed = Vec::new();
        for input in 0..fragment.graph.inputs.len() {
            if needed.len() < CONFIG.witnesses
                && let Some(triple) = random.iter().find_map(|sample| source.witness(input, sample))
            {
                lanes.extend(triple);
                needed.push(input);
                random.rotate_left(1);
            }
        }
        lanes.extend(random.into_iter().take(LANES - lanes.len()));
        Samples { lanes, needed, counterexamples: Vec::new() }
    }

    /// How many counterexamples the lanes can hold.
    pub fn room(&self) -> usize {
        LANES - CORNERS.len() - 3 * self.needed.len() - 4
    }

    /// Pairs of lanes that differ in one input alone.
    pub fn neighbours(&self) -> impl Iterator<Item = (usize, usize)> {
        let bases = (0..self.needed.len()).map(|n| CORNERS.len() + 3 * n);
        bases.flat_map(|base| [(base, base + 1), (base, base + 2)])
    }

    /// The lanes that hold counterexamples.
    pub fn hard_lanes(&self) -> std::ops::Range<usize> {
        LANES - self.counterexamples.len().min(self.room())..LANES
    }

    pub fn join(&mut self, mut counterexample: Sample) {
        // What its question did not mention must still be in range.
        for (unknown, &word) in &self.lanes[0].words {
            counterexample.words.entry(unknown.clone()).or_insert(word);
        }
        let lane = LANES - 1 - self.counterexamples.len() % self.room();
        self.lanes[lane] = counterexample.clone();
        self.counterexamples.push(counterexample);
    }
}

/// Draws states. Where a draw breaks an assumption, it walks on from the last state instead.
struct Source<'a> {
    fragment: &'a Fragment<'a>,
    rng: Rng,
    last: Sample,
}

impl Source<'_> {
    fn random(&mut self, lane: usize) -> Sample {
        let constant = |operand: &Operand| {
            if let Operand::Constant(word) = *operand { Some(word) } else { None }
        };
        let constants: Vec<u64> =
            self.fragment.graph.immediates.iter().filter_map(constant).collect();
        let shared = interesting(&mut self.rng, self.fragment.start.machine.word());
        self.state(|rng, width| match lane % 8 {
            3 | 4 => rng.u64(..),
            // Equal and nearly equal words make comparisons hold and accesses overlap.
            5 if rng.u8(0..4) > 0 => shared,
            6 => near(rng, shared, 4),
            7 if rng.bool() => {
                let word = rng.choice(&constants).copied().unwrap_or(0);
                let word = if rng.bool() { word } else { word.wrapping_neg() };
                near(rng, word, 1)
            }
            _ => interesting(rng, width),
        })
    }

    fn state(&mut self, mut draw: impl FnMut(&mut Rng, Width) -> u64) -> Sample {
        let fragment = self.fragment;
        let word = |(unknown, width): (&Unknown, _)| {
            (unknown.clone(), draw(&mut self.rng, width) & mask(width))
        };
        let words = fragment.unknowns().map(word).collect();
        let drawn = Sample { words, cells: BTreeMap::new(), seed: self.rng.u64(..) };
        if !self.step_to(drawn.clone()) {
            self.step_to(Sample { seed: drawn.seed, ..self.last.clone() });
            for (unknown, width) in fragment.unknowns() {
                let (old, new) = (self.last.word(unknown), drawn.word(unknown));
                // Takes as many of the drawn bits as it may.
                let parts = [0, 1, 2, 3, 4, 5, 6, 7].map(|_| interesting(&mut self.rng, width));
                [u64::MAX].into_iter().chain(parts).any(|part| {
                    let mut next = self.last.clone();
                    next.words.insert(unknown.clone(), old & !part | new & part);
                    next.word(unknown) != old && self.step_to(next)
                });
            }
        }
        self.last.clone()
    }

    fn step_to(&mut self, next: Sample) -> bool {
        let allowed = self.fragment.assumptions.is_empty() || self.results(&next).is_some();
        if allowed {
            self.last = next;
        }
        allowed
    }

    /// What the fragment leaves in its live registers, if the assumptions hold.
    fn results(&self, sample: &Sample) -> Option<Vec<u64>> {
        let Fragment { start, assumptions, results, .. } = self.fragment;
        let inputs = sample.bind(start);
        let values = start.terms.evaluate(&inputs);
        let holds = assumptions.iter().all(|&bit| values.word(bit) == 1);
        holds.then(|| results.iter().map(|&result| values.word(result)).collect())
    }

    /// `sample`, and two with other results that differ from it only in `input`: if possible in
    /// its lowest bit that matters, and in its highest.
    fn witness(&mut self, input: usize, sample: &Sample) -> Option<[Sample; 3]> {
        let mut other = sample.clone();
        match (self.fragment.graph.inputs[input], self.fragment.boundary.inputs[input]) {
            (_, Some(register)) => {
                let word = interesting(&mut self.rng, self.fragment.start.machine[register].width);
                other.words.insert(Unknown::Register(register), word);
            }
            // The seed changes every memory at once.
            (Class::Memory(_), _) if self.fragment.start.machine.memories().len() == 1 => {
                other.seed ^= 8
            }
            _ => return None,
        }
        let results = self.results(sample)?;
        let differs =
            |other: &Sample| self.results(other).is_some_and(|changed| changed != results);
        if !differs(&other) {
            return None;
        }
        let register = self.fragment.boundary.inputs[input];
        let flipped = |bit: Width| {
            let (mut flipped, unknown) = (sample.clone(), Unknown::Register(register?));
            *flipped.words.get_mut(&unknown)? ^= 1 << bit;
            Some(flipped).filter(differs)
        };
        let bits = 0..register.map_or(0, |register| self.fragment.start.machine[register].width);
        let [low, high] = [bits.clone().find_map(flipped), bits.rev().find_map(flipped)];
        Some([sample.clone(), low.unwrap_or_else(|| other.clone()), high.unwrap_or(other)])
    }
}
