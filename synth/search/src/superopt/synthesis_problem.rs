//! A problem of synthesis from examples: to compute goal values from given ones on every sample,
//! with the instructions and immediates that are offered.

use std::cmp::Reverse;

use synth_isa::Operand;
use synth_isa::term::mask;
use synth_isa::term::simd::{LANES, Lane, Lanes};
use synth_program::{Class, Graph, Slot, Value};

use super::immediates::Immediates;
use super::operation::{Operation, Operations, PROHIBITIVE, Price};
use super::trace::Trace;
use super::values::{Sources, ValueId, Values};
use crate::alphabet::Domain;

/// The most arguments of an instruction that is searched with.
const MAX_ARGS: usize = 6;

/// How many given values get a bit in [`Sources`]. The other bits are for instructions.
pub const GIVEN_BITS: usize = 48;

/// The arguments of an instruction, padded.
pub type Args = [ValueId; MAX_ARGS];

/// A value to reach.
#[derive(Clone, Debug)]
pub struct Goal<V = ValueId> {
    pub value: V,
    /// The bits that matter. For a register, none lies beyond its width.
    pub care: u64,
    /// The given values that may stand for it with no instruction.
    pub holders: Vec<V>,
}

/// What may fill an argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Choice {
    Value(Class),
    Immediate(Domain, Vec<ValueId>),
}

/// Operations that take the same arguments.
#[derive(Clone, Debug)]
pub struct Shape<'a> {
    pub slots: Vec<Choice>,
    commutes: Option<(usize, usize)>,
    pub operations: Vec<&'a Operation<'a>>,
}

/// What the arguments of an instruction must read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    /// One argument must be a held value from this position on, unless it is 0.
    pub fresh: usize,
    pub all_of: Sources,
    pub none_of: Sources,
}

/// A search problem on the samples.
pub struct SynthesisProblem<'a, L> {
    pub operations: &'a Operations<'a>,
    /// The graph that solutions extend. It has every immediate that they may name.
    pub base: Graph,
    pub values: Values<'a, L>,
    pub given: Vec<ValueId>,
    /// The given values that every solution reads or leaves as a goal.
    pub needed: Sources,
    pub goals: Vec<Goal>,
    pub shapes: Vec<Shape<'a>>,
    /// Every lane, those that tell the most first.
    pub probes: Vec<usize>,
    /// Pairs of lanes with different goals and the same immediates, if there is one goal and
    /// every operation is plain.
    pub contrasts: Vec<(usize, usize)>,
    /// The price of the cheapest operation that is of use beside another.
    pub cheapest: Price,
}

impl<'a, L: Lane> SynthesisProblem<'a, L> {
    /// The values are those of `trace`. The first `needed` of `given` must be read.
    pub fn new(
        trace: &Trace<'a, L>,
        mut base: Graph,
        (given, needed): (&[Value], usize),
        goals: &[Goal<Value>],
        immediates: &Immediates,
    ) -> Self {
        let (operations, mut values) = (trace.setting.operations, trace.values.empty());
        let machine = operations.dataflow.machine;
        let mut adopt = |value: Value, source| {
            let id = values
                .push(trace.values[trace.id(value)].class, trace.values.rows(trace.id(value)));
            values.label(id, value, source);
            id
        };
        let zeros = machine.files().filter(|&file| machine[file].zero.is_some()).map(Value::Zero);
        let names: Vec<Value> = given.iter().copied().chain(zeros).collect();
        let needed = needed.min(GIVEN_BITS);
        let source = |n: usize| if n < needed { 1u64 << n } else { 0 };
        let given: Vec<_> =
            names.iter().enumerate().map(|(n, &value)| adopt(value, source(n))).collect();
        let adopt_goal = |goal: &Goal<Value>| {
            let holders = names.iter().zip(&given).filter(|(name, _)| goal.holders.contains(name));
            let holders = holders.map(|(_, &id)| id).collect();
            Goal { value: adopt(goal.value, 0), care: goal.care, holders }
        };
        let mut goals: Vec<Goal> = goals.iter().map(adopt_goal).collect();
        for Goal { value, care, holders } in &mut goals {
            holders.retain(|&holder| values.agree(holder, *value, *care));
        }
        base.outputs.clear();
        let mut problem = SynthesisProblem {
            operations,
            base,
            values,
            given,
            needed: mask(needed as u32),
            goals,
            shapes: Vec::new(),
            probes: Vec::new(),
            contrasts: Vec::new(),
            cheapest: PROHIBITIVE,
        };
        operations.searched().for_each(|operation| problem.admit(operation, trace, immediates));
        problem.probes = problem.rank_lanes(trace.setting.samples.hard_lanes());
        if let [Goal { value, care, .. }] = problem.goals[..]
            && matches!(problem.values[value].class, Some(Class::Register(_)))
            && problem.alphabet().all(|operation| operation.plain.is_some())
        {
            let goal = problem.values.word(value);
            let differ = |&(a, b): &(usize, usize)| (goal[a].get() ^ goal[b].get()) & care != 0;
            problem.contrasts = trace.setting.samples.neighbours().filter(differ).collect();
        }
        problem
    }

    /// Every operation that is searched with.
    pub fn alphabet(&self) -> impl Iterator<Item = &'a Operation<'a>> {
        self.shapes.iter().flat_map(|shape| shape.operations.iter().copied())
    }

    /// The least that `length` instructions cost if they solve the problem.
    pub fn floor(&self, length: usize) -> Price {
        let open = self.goals.iter().filter(|goal| goal.holders.is_empty());
        let writers = open.map(|goal| self.cheapest_writer(goal, length));
        let readers = self.given.iter().map(|&id| &self.values[id]).filter_map(|given| {
            let class = given
                .class
                .filter(|class| given.source != 0 && matches!(class, Class::Memory(_)))?;
            Some(self.cheapest_of(|operation| operation.reads().any(|read| read == class)))
        });
        let dearest = writers.chain(readers).max().unwrap_or(0);
        let dearest = if length > 1 { dearest.max(self.cheapest) } else { dearest };
        length.checked_sub(1).map_or(0, |others| others as Price * self.cheapest + dearest)
    }

    /// The least price of an operation that can write `goal` in code of `length` instructions.
    pub fn cheapest_writer(&self, goal: &Goal, length: usize) -> Price {
        self.cheapest_of(|operation| {
            self.has_use_for(operation, length)
                && operation.writes().any(|class| Some(class) == self.values[goal.value].class)
        })
    }

    /// Whether `operation` can be of use among `length` instructions.
    #[inline]
    pub fn has_use_for(&self, operation: &Operation<'_>, length: usize) -> bool {
        !operation.only_names || length == 1 || self.goals.len() > 1
    }

    pub fn cheapest_of(&self, qualifies: impl Fn(&Operation<'_>) -> bool) -> Price {
        let qualified = self.alphabet().filter(|operation| qualifies(operation));
        qualified.map(|operation| operation.price).min().unwrap_or(PROHIBITIVE)
    }

    /// Adds `operation`, unless it reads a memory or stack that is not given, or changes one that
    /// is no goal.
    fn admit(
        &mut self,
        operation: &'a Operation<'a>,
        trace: &Trace<'_, L>,
        immediates: &Immediates,
    ) {
        let among = |class, mut ids: Vec<ValueId>| {
            ids.retain(|&id| self.values[id].class == Some(class));
            matches!(class, Class::Register(_)) || !ids.is_empty()
        };
        if operation.signature.args.len() > MAX_ARGS
            || operation.signature.results.is_empty()
            || !operation.reads().all(|class| among(class, self.given.clone()))
            || !operation
                .writes()
                .all(|class| among(class, self.goals.iter().map(|goal| goal.value).collect()))
        {
            return;
        }
        if self.has_use_for(operation, 2) {
            self.cheapest = self.cheapest.min(operation.price);
        }
        let choice = |&(_, slot): &(_, Slot)| match (slot, Domain::of(slot)) {
            (_, Some(domain)) => Choice::Immediate(domain, self.offer(domain, trace, immediates)),
            (Slot::Value(class), None) => Choice::Value(class),
            (Slot::Immediate(..), None) => unreachable!("an immediate has a domain"),
        };
        let slots: Vec<Choice> = operation.signature.args.iter().map(choice).collect();
        let commutes = operation.signature.commutes;
        let is_alike = |shape: &&mut Shape<'_>| shape.slots == slots && shape.commutes == commutes;
        match self.shapes.iter_mut().find(is_alike) {
            Some(shape) => shape.operations.push(operation),
            None => self.shapes.push(Shape { slots, commutes, operations: vec![operation] }),
        }
    }

    /// The immediates of a domain: words, and the fragment's symbols that are sure to fit.
    fn offer(
        &mut self,
        domain: Domain,
        trace: &Trace<'_, L>,
        immediates: &Immediates,
    ) -> Vec<ValueId> {
        for slot in self.shapes.iter().flat_map(|shape| &shape.slots) {
            if let Choice::Immediate(known, offered) = slot
                && *known == domain
            {
                return offered.clone();
            }
        }
        let fragment = trace.setting.fragment;
        let literal = |word| (Operand::Constant(word), Lanes::splat(word));
        let mut offered: Vec<_> = immediates.select(domain).into_iter().map(literal).collect();
        for ((operand, &term), index) in
            fragment.graph.immediates.iter().zip(&fragment.immediates).zip(0..)
        {
            if let Operand::Symbolic(expr) = operand
                && fragment.start.machine.can_spell(&domain.kind, expr)
                && fragment.always_fits(term, domain.kind)
            {
                offered
                    .push((operand.clone(), *trace.values.word(trace.id(Value::Immediate(index)))));
            }
        }
        let add = |(operand, lanes)| {
            let id = self.values.push(None, &[lanes]);
            self.base.immediates.push(operand);
            self.values.label(id, Value::Immediate(self.base.immediates.len() as u16 - 1), 0);
            id
        };
        offered.into_iter().map(add).collect()
    }

    /// Lanes with rare and irregular goal values come first, since few candidates hit those by
    /// chance. Then come the `hard` ones, which have refuted a candidate.
    fn rank_lanes(&self, hard: std::ops::Range<usize>) -> Vec<usize> {
        let is_word = |id: &ValueId| matches!(self.values[*id].class, Some(Class::Register(_)));
        let words = |ids: &[ValueId]| {
            ids.iter().copied().filter(is_word).map(|id| self.values.word(id)).collect::<Vec<_>>()
        };
        let goals: Vec<ValueId> = self.goals.iter().map(|goal| goal.value).collect();
        let (goals, given) = (words(&goals), words(&self.given));
        let mut lanes: Vec<usize> = (0..LANES).collect();
        lanes.sort_by_cached_key(|&lane| {
            let edges = |lanes: &&Lanes<L>| {
                (lanes[lane].get() ^ lanes[lane].get() >> 1).count_ones().min(12)
            };
            Reverse(goals.iter().chain(&given).map(edges).sum::<u32>())
        });
        let alike = |a: usize, among: &[usize]| {
            among.iter().filter(|&&b| goals.iter().all(|goal| goal[a] == goal[b])).count()
        };
        let rank =
            |(n, &lane): (usize, &usize)| (alike(lane, &lanes[..n]), alike(lane, &lanes), n, lane);
        let mut ranked: Vec<_> = lanes.iter().enumerate().map(rank).collect();
        ranked.sort_unstable();
        ranked[2..].sort_by_key(|&(.., lane)| !hard.contains(&lane));
        ranked.into_iter().map(|(.., lane)| lane).collect()
    }
}

impl Shape<'_> {
    /// Adds each way to fill the arguments from `held` that meets `demand`, with the sources that
    /// it reads. Of two that only exchange arguments that commute, it adds one.
    pub fn fill<L: Lane>(
        &self,
        values: &Values<'_, L>,
        held: &[ValueId],
        demand: Demand,
        out: &mut Vec<(Args, Sources)>,
    ) {
        let open = self.slots.iter().filter(|slot| matches!(slot, Choice::Value(_))).count() as u32;
        if demand.all_of.count_ones() <= open && (demand.fresh == 0 || open > 0) {
            let mut filler =
                Filler { shape: self, values, held, demand, out, args: Args::default() };
            filler.fill(0, open, 0, demand.fresh == 0);
        }
    }
}

struct Filler<'a, L> {
    shape: &'a Shape<'a>,
    values: &'a Values<'a, L>,
    held: &'a [ValueId],
    demand: Demand,
    out: &'a mut Vec<(Args, Sources)>,
    args: Args,
}

impl<L: Lane> Filler<'_, L> {
    /// `open` slots from `slot` on take values.
    fn fill(&mut self, slot: usize, open: u32, reads: Sources, is_fresh: bool) {
        match self.shape.slots.get(slot) {
            None => self.out.push((self.args, reads)),
            Some(Choice::Immediate(_, offered)) if slot + 1 == self.shape.slots.len() => {
                let mut args = self.args;
                self.out.extend(offered.iter().map(|&id| {
                    args[slot] = id;
                    (args, reads)
                }));
            }
            Some(Choice::Immediate(_, offered)) => {
                for &id in offered {
                    self.args[slot] = id;
                    self.fill(slot + 1, open, reads, is_fresh);
                }
            }
            Some(&Choice::Value(class)) => {
                let Demand { fresh, all_of, none_of } = self.demand;
                let partner =
                    self.shape.commutes.filter(|pair| pair.1 == slot).map(|pair| self.args[pair.0]);
                for position in (if is_fresh || open > 1 { 0 } else { fresh })..self.held.len() {
                    let (id, entry) = (self.held[position], &self.values[self.held[position]]);
                    if entry.class == Some(class)
                        && entry.source & none_of == 0
                        && (all_of & !reads & !entry.source).count_ones() < open
                        && partner.is_none_or(|partner| partner <= id)
                    {
                        self.args[slot] = id;
                        let is_fresh = is_fresh || position >= fresh;
                        self.fill(slot + 1, open - 1, reads | entry.source, is_fresh);
                    }
                }
            }
        }
    }
}
