//! Opcodes as the search sees them: priced, and ready to run on lanes.

use smallvec::SmallVec;
use synth_isa::term::simd::{self, LANES, Lane, Lanes};
use synth_isa::term::{BinaryOp, Term, TermId, Terms, Width};
use synth_isa::{Cost, Effect, Instruction, Metric, Opcode, OpcodeId};
use synth_program::{Class, Dataflow, Signature, Slot};

/// A cost as one number, ties broken. Prices add up and compare as costs do.
pub type Price = u128;

/// More than any code costs.
pub const PROHIBITIVE: Price = 1 << 120;

/// One opcode.
#[derive(Debug)]
pub struct Operation<'m> {
    pub opcode: OpcodeId,
    pub effect: &'m Effect,
    pub signature: &'m Signature,
    pub price: Price,
    /// Whether it only gives a name to what its users could take as it is.
    pub only_names: bool,
    /// For each argument, the term that stands for it, if the effect reads it.
    pub leaves: SmallVec<Option<TermId>, 4>,
    /// The class of its result, if it only computes one register from others of that class and
    /// from immediates. Such a *plain* operation can be run backwards.
    pub plain: Option<Class>,
    /// For each argument, whether so few of its bits are read that each value gets a lane.
    pub is_count: SmallVec<bool, 4>,
    /// The terms that are neither arguments nor accesses, cut at each access.
    pub stretches: Vec<Vec<TermId>>,
}

/// Every opcode of a machine, and those of them that may be proposed.
#[derive(Debug)]
pub struct Operations<'m> {
    pub dataflow: &'m Dataflow<'m>,
    pub metric: Metric,
    /// The width of the widest register or immediate that a searched operation reads.
    pub width: Width,
    all: Vec<Operation<'m>>,
    searched: Vec<OpcodeId>,
}

impl<'m> Operations<'m> {
    pub fn new(dataflow: &'m Dataflow<'m>, searched: &[OpcodeId], metric: Metric) -> Self {
        let all = dataflow.machine.opcodes().map(|id| Operation::new(dataflow, id, metric));
        let effects = searched.iter().map(|&id| &dataflow.machine[id].effect);
        let widths =
            effects.flat_map(|effect| effect.reads.iter().map(|read| effect.terms.width(read.1)));
        let width = widths.max().unwrap_or(dataflow.machine.word());
        let searched = searched.iter().copied().filter(|&id| dataflow.commuted(id).is_none());
        Operations { dataflow, metric, width, all: all.collect(), searched: searched.collect() }
    }

    pub fn get(&self, opcode: OpcodeId) -> &Operation<'m> {
        &self.all[opcode.index()]
    }

    pub fn searched(&self) -> impl Iterator<Item = &Operation<'m>> + Clone {
        self.searched.iter().map(|&opcode| self.get(opcode))
    }

    pub fn price(&self, code: &[Instruction]) -> Price {
        code.iter().map(|instruction| self.get(instruction.opcode).price).sum()
    }

    /// Room for the terms of any one effect.
    pub fn scratch<L: Lane>(&self) -> Vec<Lanes<L>> {
        let terms = self.all.iter().map(|operation| operation.effect.terms.ids().len());
        vec![Lanes::default(); terms.max().unwrap_or(0)]
    }
}

/// Were a copy free, no length would bound a search. So it is only the cheapest thing there is.
fn price(metric: Metric, opcode: &Opcode) -> Price {
    let is_free = opcode.is_free_copy() && metric != Metric::Size;
    let cost = if is_free { Cost { time: 1, ..Cost::default() } } else { opcode.cost };
    metric.rank(cost).into_iter().fold(0, |price, part| price << 36 | Price::from(part))
}

impl<'m> Operation<'m> {
    fn new(dataflow: &'m Dataflow<'m>, opcode: OpcodeId, metric: Metric) -> Self {
        let (effect, signature) = (&dataflow.machine[opcode].effect, dataflow.signature(opcode));
        let terms = &effect.terms;
        let leaf = |port| effect.reads.iter().find(|read| read.0 == port).map(|read| read.1);
        let leaves: SmallVec<Option<TermId>, 4> =
            signature.args.iter().map(|&(port, _)| leaf(port)).collect();
        let reads_only = |class| {
            signature.args.iter().all(|arg| !matches!(arg.1, Slot::Value(other) if other != class))
        };
        let plain = match signature.results[..] {
            [(_, class @ Class::Register(_))] if reads_only(class) => Some(class),
            _ => None,
        };
        let computed =
            terms.ids().filter(|&id| !matches!(terms[id], Term::Var(_) | Term::Memory(..)));
        let computed: Vec<TermId> = computed.collect();
        Operation {
            opcode,
            effect,
            signature,
            price: price(metric, &dataflow.machine[opcode]),
            only_names: dataflow.machine.values().is_some()
                && dataflow.machine[opcode].is_free_copy(),
            is_count: leaves
                .iter()
                .map(|leaf| leaf.is_some_and(|id| is_count(effect, id)))
                .collect(),
            leaves,
            plain,
            stretches: computed.split(|&id| is_access(terms, id)).map(Vec::from).collect(),
        }
    }

    /// The classes of the values that it takes.
    pub fn reads(&self) -> impl Iterator<Item = Class> {
        let class =
            |arg: &(_, Slot)| if let Slot::Value(class) = arg.1 { Some(class) } else { None };
        self.signature.args.iter().filter_map(class)
    }

    /// The classes of its results.
    pub fn writes(&self) -> impl Iterator<Item = Class> {
        self.signature.results.iter().map(|&(_, class)| class)
    }

    /// The term of a plain operation's result.
    #[inline]
    pub fn result(&self) -> TermId {
        self.effect.writes[0].1
    }

    /// The width of a plain operation's result.
    pub fn width(&self) -> Width {
        self.effect.terms.width(self.result())
    }

    /// Runs a plain operation on the lanes that `fill` gives each argument.
    #[inline(always)]
    pub fn run<'s, L: Lane>(
        &self,
        scratch: &'s mut [Lanes<L>],
        mut fill: impl FnMut(usize, &mut Lanes<L>),
    ) -> &'s Lanes<L> {
        for (position, leaf) in self.leaves.iter().enumerate() {
            if let Some(leaf) = leaf {
                fill(position, &mut scratch[leaf.index()]);
            }
        }
        self.run_stretch(0, scratch);
        &scratch[self.result().index()]
    }

    #[inline(never)]
    pub fn run_stretch<L: Lane>(&self, stretch: usize, scratch: &mut [Lanes<L>]) {
        simd::compute(&self.effect.terms, self.stretches[stretch].iter().copied(), scratch);
    }
}

pub fn is_access(terms: &Terms, id: TermId) -> bool {
    matches!(terms[id], Term::Load(..) | Term::Store(..))
}

/// Whether `word` matters only modulo the number of lanes.
fn is_count(effect: &Effect, word: TermId) -> bool {
    let terms = &effect.terms;
    let is_small = |id| terms.as_const(id).is_some_and(|bits| bits < LANES as u64);
    let narrows = |user: TermId| match terms[user] {
        Term::Binary(BinaryOp::And, a, b) => is_small(a) || is_small(b),
        Term::Extract(_, 0) => is_count(effect, user),
        _ => false,
    };
    terms.width(word) <= LANES.ilog2()
        || (effect.writes.iter().all(|write| write.1 != word)
            && terms.ids().filter(|&id| terms[id].operands().contains(&word)).all(narrows))
}
