//! The backward half of the bidirectional search. An *end* is a last instruction that could give a
//! goal, with a hole for the value before it: for the goal `x & (x - 1)`, one is `and x, _`.
//!
//! A *probe* is a sample, in the order in which they tell the most. Running an end backwards on the
//! first probes rules most out. For most of the rest it gives a *key*: the value that the hole must
//! have on the first probe, by which candidates for the hole are looked up.

use smallvec::SmallVec;
use synth_isa::term::mask;
use synth_isa::term::simd::{LANES, Lane, Lanes};
use synth_program::Value;

use super::{Enumerator, Position};
use crate::config::CONFIG;
use crate::superopt::backward::Wanted;
use crate::superopt::index::Index;
use crate::superopt::operation::Operation;
use crate::superopt::synthesis_problem::{Args, Demand, SynthesisProblem};
use crate::superopt::values::{Sources, ValueId, Values};

/// The source of the hole.
const HOLE: Sources = 1 << 63;

/// A last instruction.
#[derive(Clone, Copy)]
pub struct End<'a> {
    pub operation: &'a Operation<'a>,
    pub args: Args,
    /// What it reads besides the hole.
    pub reads: Sources,
    /// What the hole must be on the first probe, if enough of that is known.
    pub key: Option<u64>,
}

/// The ends of one goal, over the first few held values.
pub struct Ends<'a> {
    goal: usize,
    /// For each goal, a stand-in of its class.
    holes: Vec<ValueId>,
    /// The bits of a word that make its key.
    key_bits: u64,
    pub all: Vec<End<'a>>,
    pub by_key: Index,
    /// The positions of the ends that have no key.
    pub loose: Vec<usize>,
    /// The first end that reads no held value, and then the first that reads each.
    starts: Vec<usize>,
}

impl<'a> Ends<'a> {
    pub fn new<L: Lane>(problem: &SynthesisProblem<'_, L>, values: &mut Values<'_, L>) -> Self {
        let mut hole = |goal: ValueId| {
            let hole = values.push(values[goal].class, &[Lanes::default()]);
            values.label(hole, Value::Input(0), HOLE);
            hole
        };
        Ends {
            goal: 0,
            holes: problem.goals.iter().map(|goal| hole(goal.value)).collect(),
            // Half a 64-bit word is plenty, and is all that an instruction on halves pins down.
            key_bits: problem.goals.iter().fold(u32::MAX.into(), |bits, goal| bits & goal.care),
            all: Vec::new(),
            by_key: Index::default(),
            loose: Vec::new(),
            starts: Vec::new(),
        }
    }

    #[inline]
    pub fn hole(&self) -> ValueId {
        self.holes[self.goal]
    }

    #[inline(always)]
    pub fn key(&self, word: u64) -> u64 {
        word & self.key_bits
    }

    /// The first end that reads the held value at `position` or a later one.
    pub fn first_reading(&self, position: usize) -> usize {
        self.starts.get(position + 1).copied().unwrap_or(self.all.len())
    }

    /// Drops the ends that read any but the first `held` values.
    #[inline]
    pub fn keep(&mut self, held: usize) {
        self.truncate(held + 1);
    }

    fn truncate(&mut self, groups: usize) {
        if let Some(&first) = self.starts.get(groups) {
            self.starts.truncate(groups);
            self.all.truncate(first);
            self.by_key.truncate(first);
            self.loose.truncate(self.loose.partition_point(|&position| position < first));
        }
    }

    fn push(&mut self, end: End<'a>) {
        self.loose.extend(end.key.is_none().then_some(self.all.len()));
        self.by_key.push(end.key.unwrap_or(u64::MAX));
        self.all.push(end);
    }
}

impl<'a, L: Lane> Enumerator<'a, L> {
    /// Brings the ends up to date with `goal` and the held values.
    pub(super) fn update_ends(&mut self, goal: usize) {
        if std::mem::replace(&mut self.ends.goal, goal) != goal {
            self.ends.truncate(0);
        }
        let (problem, mut tuples) = (self.problem, std::mem::take(&mut self.tuples));
        let class = self.values[self.ends.hole()].class;
        let alone = Position { spent: 0, ..self.root() };
        while self.ends.starts.len() <= self.held.len() {
            let fresh = self.ends.starts.len();
            self.ends.starts.push(self.ends.all.len());
            let mut held = SmallVec::<ValueId, 16>::from(&self.held[..fresh]);
            held.insert(0, self.ends.hole());
            let probes = if fresh <= problem.given.len() { LANES } else { CONFIG.end_probes };
            let demand = Demand { fresh, all_of: HOLE, none_of: 0 };
            for shape in &problem.shapes {
                tuples.clear();
                shape.fill(&self.values, &held, demand, &mut tuples);
                for &operation in &shape.operations {
                    if operation.plain == class && self.may_use(alone, operation) {
                        for &(args, reads) in &tuples {
                            let end = End { operation, args, reads: reads & !HOLE, key: None };
                            self.consider(end, probes);
                        }
                    }
                }
            }
        }
        self.tuples = tuples;
    }

    fn consider(&mut self, mut end: End<'a>, probes: usize) -> Option<()> {
        let problem = self.problem;
        let is_hole = |position: &usize| end.args[*position] == self.ends.hole();
        let mut holes = (0..end.operation.leaves.len()).filter(is_hole);
        if holes.all(|position| end.operation.is_count[position]) {
            if !problem.probes[..probes].iter().all(|&lane| self.has_count(end, lane)) {
                return None;
            }
        } else {
            let first = self.wanted_of(end, problem.probes[0])?;
            end.key = (self.ends.key(!first.care) == 0).then(|| self.ends.key(first.bits));
            if end.key.is_none() {
                problem.probes[1..probes]
                    .iter()
                    .try_for_each(|&lane| self.wanted_of(end, lane).map(drop))?;
            }
        }
        self.ends.push(end);
        Some(())
    }

    /// What the goal must be in `lane`.
    #[inline]
    pub(super) fn wanted(&self, goal: usize, lane: usize) -> Wanted {
        let goal = &self.problem.goals[goal];
        Wanted::new(self.values.word(goal.value)[lane].get(), goal.care)
    }

    /// What the hole must be in `lane`.
    pub(super) fn wanted_of(&mut self, end: End<'_>, lane: usize) -> Option<Wanted> {
        let (hole, wanted) = (self.ends.hole(), self.wanted(self.ends.goal, lane));
        let arg =
            |n: usize| (end.args[n] != hole).then(|| self.values.word(end.args[n])[lane].get());
        self.backward.solve(end.operation, arg, wanted)
    }

    /// Whether any count in the hole gives the goal in `lane`.
    fn has_count(&mut self, end: End<'_>, lane: usize) -> bool {
        let terms = &end.operation.effect.terms;
        let position = end.args.iter().position(|&arg| arg == self.ends.hole()).expect("a hole");
        let low_bits = mask(end.operation.leaves[position].map_or(0, |leaf| terms.width(leaf)));
        let counts: [L; LANES] = std::array::from_fn(|count| L::new(count as u64 & low_bits));
        self.hits(end, self.ends.goal, lane, &counts) != 0
    }
}
