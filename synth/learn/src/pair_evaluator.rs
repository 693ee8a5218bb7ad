//! Runs a graph, or a pattern and its replacement, on blocks of tests, and compares the outputs.

use smallvec::SmallVec;
use synth_isa::Reg;
use synth_isa::term::simd::{Block, Evaluator, Lane, Lanes};
use synth_isa::term::{TermId, Width};
use synth_program::{Class, Dataflow, Graph, Value};
use synth_search::lower::{Lowered, LoweredGraph};

/// Which unknown of a block each input of a graph is.
pub(super) type Naming = SmallVec<u8, 8>;

/// A value for some unknowns of a block, as [`Block::put`] takes them.
pub(super) type Test = Vec<(Width, usize, u64)>;

/// The class and fingerprint of a value.
pub(super) type Fingerprint = (Class, u64);

/// How many unknowns of a block a register file has to itself.
const UNKNOWNS_PER_FILE: usize = 8;

#[derive(Default)]
pub(super) struct PairEvaluator<L: Lane> {
    pub lowered: Lowered,
    pub evaluator: Evaluator<L>,
    /// The graph that was loaded first.
    pub first: LoweredGraph,
    /// The graph that it is compared with, over the same inputs.
    pub second: LoweredGraph,
    classes: SmallVec<Class, 4>,
}

/// What a rule may ask of the code around it. An enumerated pattern asks nothing.
#[derive(Default)]
pub(super) struct Context {
    /// The inputs that the condition may name, each with its register. Their values end each tuple.
    pub inputs: Vec<(usize, Reg)>,
    /// The bits of each output that matter; all, if this is empty.
    pub demanded: SmallVec<u64, 4>,
}

/// The inputs of each file take its unknowns in order.
pub(super) fn plain_naming(dataflow: &Dataflow<'_>, inputs: &[Class]) -> Naming {
    let machine = dataflow.machine;
    let name = |(position, &class): (usize, &Class)| {
        let Class::Register(file) = class else { return 0 };
        let earlier = machine
            .files()
            .filter(|&other| other < file && machine[other].width == machine[file].width);
        let base: usize =
            earlier.map(|other| machine[other].registers.len().min(UNKNOWNS_PER_FILE)).sum();
        (base + inputs[..position].iter().filter(|&&earlier| earlier == class).count()) as u8
    };
    inputs.iter().enumerate().map(name).collect()
}

/// Every way to exchange the unknowns of inputs of one class, the plain way first.
pub(super) fn namings(dataflow: &Dataflow<'_>, inputs: &[Class]) -> Vec<Naming> {
    let mut namings = vec![plain_naming(dataflow, inputs)];
    for late in 1..inputs.len() {
        let known = namings.len();
        for early in (0..late).filter(|&early| inputs[early] == inputs[late]) {
            namings.extend_from_within(..known);
            namings.iter_mut().rev().take(known).for_each(|naming| naming.swap(early, late));
        }
    }
    namings
}

/// One number for a set of outputs, whatever their order.
pub(super) fn key(fingerprints: &[Fingerprint]) -> u64 {
    let salt = |class| match class {
        Class::Register(_) => 0,
        Class::Stack => 1,
        Class::Memory(id) => 2 + u64::from(id.0),
    };
    fingerprints.iter().fold(0, |sum: u64, &(class, fingerprint)| {
        sum.wrapping_add((fingerprint ^ salt(class)).mix())
    })
}

impl<L: Lane> PairEvaluator<L> {
    /// Loads `first`, and `second` if there is one. Both need inputs and constants before a run.
    pub fn load(&mut self, dataflow: &Dataflow<'_>, first: &Graph, second: Option<&Graph>) {
        self.lowered.reset(dataflow.machine, &first.inputs);
        self.first = self.lowered.add(dataflow, first);
        self.second =
            second.map_or_else(LoweredGraph::default, |second| self.lowered.add(dataflow, second));
        self.classes =
            first.outputs.iter().filter_map(|&output| first.class(dataflow, output)).collect();
        self.evaluator.load(&self.lowered.terms);
    }

    /// Has the loaded pair take the inputs of `context` as more constants, and compare only the bits
    /// that it demands.
    pub fn restrict(&mut self, context: &Context) {
        let Lowered { terms, inputs, .. } = &mut self.lowered;
        self.first
            .immediates
            .extend(context.inputs.iter().filter_map(|&(input, _)| inputs[input].take()));
        for outputs in [&mut self.first.outputs, &mut self.second.outputs] {
            for (output, &bits) in
                outputs.iter_mut().zip(&context.demanded).filter(|(_, bits)| **bits != u64::MAX)
            {
                let bits = terms.constant(bits, terms.width(*output));
                *output = terms.binary(synth_isa::term::BinaryOp::And, *output, bits);
            }
        }
        self.evaluator.load(terms);
    }

    pub fn feed(&mut self, block: &Block<L>, naming: &[u8]) {
        self.lowered.feed(&mut self.evaluator, block, naming);
    }

    /// Runs with these constants in the first graph and the second.
    pub fn run(&mut self, first: &[u64], second: &[u64]) {
        let constants = self.first.immediates.iter().zip(first);
        let constants = constants.chain(self.second.immediates.iter().zip(second));
        constants.for_each(|(&var, &word)| self.evaluator.set_all(var, word));
        self.evaluator.run(&self.lowered.terms);
    }

    /// The fingerprints of the first graph's outputs, in the lanes `care`.
    pub fn fingerprints(&self, care: u64) -> SmallVec<Fingerprint, 4> {
        let outputs = self.classes.iter().zip(&self.first.outputs);
        outputs.map(|(&class, &id)| (class, self.fingerprint(id, care))).collect()
    }

    /// The lanes of the first graph's outputs.
    pub fn outputs(&self) -> impl Iterator<Item = (Class, &Lanes<L>)> {
        let outputs = self.classes.iter().zip(&self.first.outputs);
        outputs.map(|(&class, &id)| (class, self.evaluator.lanes(id)))
    }

    /// A bit for each lane in which the first graph is defined and gives no poison.
    #[inline]
    pub fn care(&self) -> u64 {
        self.defined(&self.first)
    }

    #[inline]
    fn defined(&self, lowered: &LoweredGraph) -> u64 {
        lowered.care.map_or(u64::MAX, |bit| self.evaluator.lanes(bit).agreement(&Lanes::splat(1)))
    }

    /// The fingerprint of a term in the lanes `care`.
    pub fn fingerprint(&self, id: TermId, care: u64) -> u64 {
        let lanes = self.evaluator.lanes(id);
        let kept = |lane: usize| if care >> lane & 1 == 1 { lanes[lane] } else { L::new(0) };
        if care == u64::MAX {
            lanes.fingerprint()
        } else {
            Lanes(std::array::from_fn(kept)).fingerprint()
        }
    }

    /// The values that cost nothing to have, with their fingerprints: the inputs and the zeros.
    pub fn givens(
        &self,
        dataflow: &Dataflow<'_>,
        inputs: &[Class],
        care: u64,
    ) -> SmallVec<(Value, Fingerprint), 8> {
        let unchanged = Lanes::<L>::default().fingerprint();
        let input = |((&class, &term), input): ((&Class, &Option<_>), u16)| {
            let term = term.filter(|_| matches!(class, Class::Register(_)));
            (
                Value::Input(input),
                (class, term.map_or(unchanged, |term| self.fingerprint(term, care))),
            )
        };
        let zeros = dataflow.machine.files().filter(|&file| dataflow.machine[file].zero.is_some());
        let zeros = zeros.map(|file| (Value::Zero(file), (Class::Register(file), unchanged)));
        inputs.iter().zip(&self.lowered.inputs).zip(0..).map(input).chain(zeros).collect()
    }

    /// Whether, in the last run, the second graph did what the first may do.
    pub fn agree(&self) -> bool {
        if self.first.care.is_some() || self.second.care.is_some() {
            return self.failing_lane().is_none();
        }
        let mut outputs = self.first.outputs.iter().zip(&self.second.outputs);
        outputs.all(|(&a, &b)| self.evaluator.lanes(a) == self.evaluator.lanes(b))
    }

    fn failing_lane(&self) -> Option<usize> {
        let lanes = |id| self.evaluator.lanes(id);
        let outputs = self.first.outputs.iter().zip(&self.second.outputs);
        let passing = outputs.map(|(&a, &b)| lanes(a).agreement(lanes(b)));
        let mut failing =
            passing.chain([self.defined(&self.second)]).map(|bits| !bits & self.care());
        failing.find(|&bits| bits != 0).map(|bits| bits.trailing_zeros() as usize)
    }

    /// The inputs of a lane in which the last run did not agree.
    pub fn disagreement(&self, naming: &[u8]) -> Option<Test> {
        let (lane, lanes) = (self.failing_lane()?, |id| self.evaluator.lanes(id));
        let value =
            |(var, unknown)| (self.lowered.terms.width(var), unknown, lanes(var)[lane].get());
        Some(self.lowered.unknowns(naming).map(value).collect())
    }
}
