//! Every value of a fragment, on the samples.

use synth_isa::execute::Unknown;
use synth_isa::term::budget::Ticks;
use synth_isa::term::simd::{LANES, Lane, Lanes};
use synth_isa::term::{Inputs, mask};
use synth_program::{Class, Value};

use super::fragment::Fragment;
use super::operation::Operations;
use super::samples::Samples;
use super::values::{Footprint, ValueId, Values};

/// A fragment's start state on the samples.
pub struct Setting<'a, L> {
    pub operations: &'a Operations<'a>,
    pub fragment: &'a Fragment<'a>,
    pub samples: &'a Samples,
    footprint: Footprint,
    inputs: Vec<Vec<Lanes<L>>>,
    immediates: Vec<Lanes<L>>,
}

/// A fragment, run from a [`Setting`].
#[derive(Clone)]
pub struct Trace<'a, L> {
    pub setting: &'a Setting<'a, L>,
    pub values: Values<'a, L>,
    /// The first of the inputs, of the immediates, and of the zeros of the files.
    firsts: [ValueId; 3],
    /// The first result of each node.
    results: Vec<ValueId>,
}

impl<'a, L: Lane> Setting<'a, L> {
    pub fn new(
        operations: &'a Operations<'a>,
        fragment: &'a Fragment<'a>,
        samples: &'a Samples,
    ) -> Self {
        let Fragment { graph, boundary, start, run, .. } = fragment;
        let column = |unknown: Unknown| {
            Lanes(std::array::from_fn(|lane| L::new(samples.lanes[lane].word(&unknown))))
        };
        let input = |(&class, register): (&Class, &Option<_>)| match (class, *register) {
            (Class::Stack, _) => {
                (0..run.popped()).rev().map(Unknown::StackSlot).map(column).collect()
            }
            (_, register) => register.map(Unknown::Register).map(column).into_iter().collect(),
        };
        let mut inputs: Vec<Vec<_>> =
            graph.inputs.iter().zip(&boundary.inputs).map(input).collect();
        let mut immediates = vec![Lanes::default(); fragment.immediates.len()];
        let mut footprint = Footprint::default();
        for (lane, sample) in samples.lanes.iter().enumerate() {
            let state = sample.bind(start);
            let values = start.terms.evaluate(&state);
            for (lanes, &term) in immediates.iter_mut().zip(&fragment.immediates) {
                lanes[lane] = L::new(values.word(term));
            }
            for (rows, &class) in inputs.iter_mut().zip(&graph.inputs) {
                let Class::Memory(id) = class else { continue };
                let mut row = 0;
                for address in run.accesses(id).flat_map(|access| values.addresses(access)) {
                    if *footprint.entry((id, lane, address)).or_insert(row) == row {
                        rows.resize(rows.len().max(row + 1), Lanes::default());
                        rows[row][lane] =
                            L::new(state.cell(id, address) & mask(start.machine[id].cell));
                        row += 1;
                    }
                }
            }
        }
        Setting { operations, fragment, samples, footprint, inputs, immediates }
    }

    /// The work of making this and a trace.
    pub fn work(&self) -> Ticks {
        (8 * LANES * self.fragment.start.terms.ids().len() + 60 * self.footprint.len()) as Ticks
    }

    pub fn trace(&'a self) -> Trace<'a, L> {
        let mut values = Values::new(&self.footprint, self.operations.scratch());
        let inputs = values.next();
        for (rows, &class) in self.inputs.iter().zip(&self.fragment.graph.inputs) {
            values.push(Some(class), rows);
        }
        let immediates = values.next();
        self.immediates.iter().for_each(|&lanes| _ = values.push(None, &[lanes]));
        let zeros = values.next();
        for file in self.fragment.start.machine.files() {
            values.push(Some(Class::Register(file)), &[Lanes::default()]);
        }
        let firsts = [inputs, immediates, zeros];
        let mut trace = Trace { setting: self, values, firsts, results: Vec::new() };
        trace.run_to_end().expect("a fragment stays in its own footprint");
        trace
    }
}

impl<L: Lane> Trace<'_, L> {
    pub fn id(&self, value: Value) -> ValueId {
        match value {
            Value::Input(input) => self.firsts[0].plus(input.into()),
            Value::Immediate(index) => self.firsts[1].plus(index.into()),
            Value::Zero(file) => self.firsts[2].plus(
                self.setting
                    .fragment
                    .start
                    .machine
                    .files()
                    .take_while(|&other| other != file)
                    .count(),
            ),
            Value::Result(node, result) => self.results[usize::from(node)].plus(result.into()),
        }
    }

    /// The bits of the graph's `n`th output that are observed.
    pub fn live_bits(&self, n: usize) -> u64 {
        let fragment = self.setting.fragment;
        fragment.boundary.outputs[n].map_or(u64::MAX, |register| fragment.claim.live.bits(register))
    }

    /// Whether an output changes on some sample, if noise is put in `bits` of the result `value`.
    pub fn is_sensitive(&self, value: Value, bits: u64) -> bool {
        let Value::Result(node, _) = value else { return true };
        let (mut noisy, node) = (self.clone(), usize::from(node));
        for (lane, word) in noisy.values.word_mut(self.id(value)).iter_mut().enumerate() {
            let noise = if lane % 2 == 0 { u64::MAX } else { (lane as u64).mix() };
            *word = L::new(word.get() ^ noise & bits);
        }
        noisy.results.truncate(node + 1);
        let outputs = &self.setting.fragment.graph.outputs;
        noisy.run_to_end().is_none()
            || outputs.iter().enumerate().any(|(n, &output)| {
                let old = noisy
                    .values
                    .push(self.values[self.id(output)].class, self.values.rows(self.id(output)));
                !noisy.values.agree(old, noisy.id(output), self.live_bits(n))
            })
    }

    fn run_to_end(&mut self) -> Option<()> {
        for node in &self.setting.fragment.graph.nodes[self.results.len()..] {
            let args: Vec<ValueId> = node.args.iter().map(|&arg| self.id(arg)).collect();
            self.results.push(self.values.apply(self.setting.operations.get(node.opcode), &args)?);
        }
        Some(())
    }
}
