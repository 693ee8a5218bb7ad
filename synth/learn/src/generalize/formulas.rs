//! Expressions over a pattern's symbols, for its replacement's immediates and its condition.
//!
//! The leaves are the symbols, a few literals, the masks that shift counts make, and what the
//! two graphs themselves compute from inputs of 0, -1 and 1. A formula is a leaf or one more
//! operator. So what is tried derives from the description, and no identity is written here.

use rustc_hash::{FxHashMap, FxHashSet};
use synth_isa::Machine;
use synth_isa::term::simd::{Evaluator, LANES, Lane, Lanes};
use synth_isa::term::{BinaryOp, Term, TermId, Terms, UnaryOp, Valuation, Width, mask};
use synth_search::alphabet::Domain;

use super::samples::Samples;
use crate::config::CONFIG;
use crate::constants::Tuple;
use crate::pair_evaluator::{Context, PairEvaluator};

/// `outer(a op b)`, where each part may be absent, over positions among the leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Formula {
    pub outer: Option<UnaryOp>,
    pub op: Option<BinaryOp>,
    pub a: u8,
    pub b: u8,
    /// Roughly how many tokens it is written with.
    pub size: u32,
}

/// The value of each leaf for one tuple.
pub(super) struct LeafValues(Vec<u64>, Width);

#[derive(Default)]
pub(super) struct Formulas<L: Lane> {
    /// The terms of the leaves, in which variable n is symbol n.
    pub terms: Terms,
    /// The width of every formula: that of the word, or of the widest immediate on either side.
    pub width: Width,
    /// For each term, the shortest one that has the same values on all samples.
    pub shortest: Vec<TermId>,
    /// The term and the size of each leaf. The symbols come first.
    pub leaves: Vec<(TermId, u32)>,
    /// Every formula, the shortest first.
    pub all: Vec<Formula>,
    /// For each block of samples, the lanes of each leaf.
    pub blocks: Vec<Vec<Lanes<L>>>,
    /// For each leaf, whether it depends on an input, which no immediate can.
    is_dynamic: Vec<bool>,
    /// The leaves alone, in a small arena.
    compact: (Terms, Vec<TermId>),
    evaluator: Evaluator<L>,
}

impl Formula {
    pub fn leaf(leaf: usize, size: u32) -> Self {
        Formula { outer: None, op: None, a: leaf as u8, b: leaf as u8, size }
    }

    #[inline]
    fn apply(self, a: u64, b: u64, width: Width) -> u64 {
        let inner = self.op.map_or(a, |op| op.apply(a, b, width));
        self.outer.map_or(inner, |op| op.apply(inner, width))
    }

    pub fn at(self, values: &LeafValues) -> u64 {
        self.apply(values.0[usize::from(self.a)], values.0[usize::from(self.b)], values.1)
    }

    /// Its value in each lane, given those of the leaves.
    #[inline(always)]
    pub fn lanes<L: Lane>(self, leaves: &[Lanes<L>], width: Width) -> Lanes<L> {
        let mut lanes = leaves[usize::from(self.a)];
        if let Some(op) = self.op {
            lanes.binary(op, &leaves[usize::from(self.a)], &leaves[usize::from(self.b)], width);
        }
        if let Some(op) = self.outer {
            let inner = lanes;
            lanes.unary(op, &inner, width);
        }
        lanes
    }
}

impl LeafValues {
    pub fn width(&self) -> Width {
        self.1
    }
}

impl<L: Lane> Formulas<L> {
    /// `pair` holds the pattern, and `solution` is the replacement's constants for the witness.
    /// `domains` are of the pattern's immediates and then of the inputs of `context`, and `targets` of the
    /// replacement's immediates.
    pub fn new(
        machine: &Machine,
        domains: &[Domain],
        context: &Context,
        targets: &[Domain],
        pair: &PairEvaluator<L>,
        solution: &[u64],
        samples: &Samples,
    ) -> Self {
        let widths = domains.iter().chain(targets).map(|domain| domain.width());
        let width = widths.fold(machine.word(), Width::max);
        let mut terms = Terms::with_capacity(256);
        let vars: Vec<TermId> = domains.iter().map(|domain| terms.var(domain.width())).collect();
        let symbols: Vec<TermId> = vars.iter().map(|&var| terms.zero_extend(var, width)).collect();
        let mut plain = symbols.clone();
        let bounds = domains.iter().filter_map(|domain| domain.counts()).chain([width.into()]);
        let literals = [0, 1, u64::MAX, 2]
            .into_iter()
            .chain(bounds.flat_map(|bound| [bound, bound - 1]))
            .chain([1 << (width - 1)]);
        plain.extend(
            literals
                .chain(solution.iter().chain(&context.demanded).copied())
                .map(|word| terms.constant(word, width)),
        );
        for (&symbol, domain) in symbols.iter().zip(domains) {
            plain.extend(variants(&mut terms, symbol, domain.counts()));
        }
        // Three shifts add up to one, which takes two operators.
        let counts = Vec::from_iter(
            symbols
                .iter()
                .zip(domains)
                .filter(|(_, domain)| domain.counts().is_some())
                .map(|(&count, _)| count),
        );
        if let [first, second, _, ..] = counts[..] {
            plain.extend([BinaryOp::Add, BinaryOp::Sub].map(|op| terms.binary(op, first, second)));
        }
        let probes = probes(&mut terms, &vars, pair, targets, width);
        let mut formulas = Formulas { terms, width, ..Formulas::default() };
        let sizes = formulas.find_shortest(samples);
        let shortest = |list: Vec<TermId>| {
            list.into_iter().map(|id| formulas.shortest[id.index()]).collect::<Vec<_>>()
        };
        let (plain, mut probes) = (shortest(plain), shortest(probes));
        probes.retain(|id| {
            sizes[id.index()] <= CONFIG.leaf_size
                && !plain.contains(id)
                && formulas.terms.as_const(*id).is_none()
        });
        probes.sort_by_key(|id| (sizes[id.index()], *id));
        probes.dedup();
        let mut seen = FxHashSet::default();
        let others = plain
            .into_iter()
            .skip(symbols.len())
            .chain(probes.into_iter().take(CONFIG.computed_leaves));
        let leaves = symbols
            .iter()
            .copied()
            .chain(others.filter(|id| !symbols.contains(id) && seen.insert(*id)));
        formulas.leaves = leaves.map(|id| (id, sizes[id.index()])).collect();
        // The solution's own values must be there, even if a symbol has them on all samples.
        for &word in solution {
            let id = formulas.terms.constant(word, width);
            formulas
                .leaves
                .extend((!formulas.leaves.iter().any(|leaf| leaf.0 == id)).then_some((id, 2)));
        }
        formulas.all = formulas.combine(symbols.len());
        formulas.compact = formulas.compacted();
        let (terms, leaves) = &formulas.compact;
        let is_dynamic = |&leaf: &TermId| {
            terms.vars()[domains.len() - context.inputs.len()..]
                .iter()
                .any(|var| terms.reachable([leaf])[var.index()])
        };
        formulas.is_dynamic = leaves.iter().map(is_dynamic).collect();
        formulas
    }

    /// Fills in `shortest`, and returns each term's size.
    fn find_shortest(&mut self, samples: &Samples) -> Vec<u32> {
        let mut fingerprints = vec![0u64; self.terms.ids().len()];
        let mut constant: Vec<Option<u64>> = Vec::new();
        self.evaluator.load(&self.terms);
        for (block, tuples) in samples.tuples.chunks(LANES).take(3).enumerate() {
            run(&mut self.evaluator, &self.terms, tuples);
            for id in self.terms.ids() {
                let lanes = self.evaluator.lanes(id);
                fingerprints[id.index()] = fingerprints[id.index()].mix() ^ lanes.fingerprint();
                constant.extend((block == 0).then_some(Some(lanes[0].get())));
                constant[id.index()] =
                    constant[id.index()].filter(|&word| *lanes == Lanes::splat(word));
            }
        }
        let (mut sizes, mut best) =
            (Vec::<u32>::new(), FxHashMap::<(u64, Width), TermId>::default());
        let ids: Vec<TermId> = self.terms.ids().collect();
        for &id in &ids {
            let term = self.terms[id];
            let size = |operand: &TermId| sizes[self.shortest[operand.index()].index()];
            let written = match term {
                Term::Const(word) if word > 64 && word != mask(self.terms.width(id)) => 2,
                _ => 1 + term.operands().iter().map(size).sum::<u32>(),
            };
            let folds = constant[id.index()].is_some() && !matches!(term, Term::Var(_));
            sizes.push(if folds { written.min(2) } else { written });
            let known = best.entry((fingerprints[id.index()], self.terms.width(id))).or_insert(id);
            if sizes[id.index()] < sizes[known.index()] {
                *known = id;
            }
            self.shortest.push(if matches!(term, Term::Var(_)) { id } else { *known });
        }
        for id in ids {
            if let (Some(word), false) =
                (constant[id.index()], matches!(self.terms[id], Term::Var(_)))
            {
                self.shortest[id.index()] = self.terms.constant(word, self.terms.width(id));
            }
        }
        let added = self.terms.ids().skip(sizes.len());
        self.shortest.extend(added);
        sizes.resize(self.shortest.len(), 2);
        sizes
    }

    /// Each leaf as a formula.
    pub fn leaf_formulas(&self) -> impl Iterator<Item = Formula> {
        self.leaves.iter().enumerate().map(|(leaf, &(_, size))| Formula::leaf(leaf, size))
    }

    fn combine(&self, symbols: usize) -> Vec<Formula> {
        use BinaryOp::*;
        let is_literal = |leaf: usize| self.terms.as_const(self.leaves[leaf].0).is_some();
        let mut all: Vec<Formula> = self.leaf_formulas().collect();
        for (a, &(_, left)) in self.leaves.iter().enumerate() {
            for (b, &(term, right)) in self.leaves.iter().enumerate() {
                let size = 1 + left + right;
                let is_zero = |term| self.terms.as_const(term) == Some(0);
                let is_idle =
                    is_zero(term) || is_zero(self.leaves[a].0) || (is_literal(a) && is_literal(b));
                if size <= CONFIG.formula_size && !is_idle {
                    let ops = [Add, Sub, And, Or, Xor, Shl, LShr, AShr, Mul]
                        .into_iter()
                        .filter(|op| !op.commutes() || a <= b);
                    let formula = |op| Formula {
                        outer: None,
                        op: Some(op),
                        a: a as u8,
                        b: b as u8,
                        size: size + u32::from(matches!(op, AShr | Mul)),
                    };
                    all.extend(ops.map(formula));
                }
            }
        }
        let is_simple = |formula: &&Formula| match formula.op {
            None => !is_literal(formula.a.into()),
            Some(_) => usize::from(formula.a.max(formula.b)) < symbols,
        };
        let wrap = |&formula: &Formula| {
            UnaryOp::ALL.map(|op| Formula {
                outer: Some(op),
                size: formula.size + 1 + u32::from(op > UnaryOp::Neg),
                ..formula
            })
        };
        let wrapped: Vec<Formula> = all.iter().filter(is_simple).flat_map(wrap).collect();
        all.extend(wrapped);
        all.sort_by_key(|formula| formula.size);
        all
    }

    fn compacted(&self) -> (Terms, Vec<TermId>) {
        fn copy(from: &Terms, shortest: &[TermId], id: TermId, to: &mut Terms) -> TermId {
            let term = from[id].map(|operand| copy(from, shortest, shortest[operand.index()], to));
            to.intern(term, from.width(id))
        }
        let mut terms = Terms::with_capacity(64);
        self.terms.vars().iter().for_each(|&var| _ = terms.var(self.terms.width(var)));
        let leaf = |&(id, _): &(_, _)| copy(&self.terms, &self.shortest, id, &mut terms);
        let leaves = self.leaves.iter().map(leaf).collect();
        (terms, leaves)
    }

    /// Computes the leaves on every sample.
    pub fn evaluate(&mut self, samples: &Samples) {
        let (terms, leaves) = &self.compact;
        self.evaluator.load(terms);
        let block = |tuples| {
            run(&mut self.evaluator, terms, tuples);
            leaves.iter().map(|&leaf| *self.evaluator.lanes(leaf)).collect()
        };
        self.blocks = samples.tuples.chunks(LANES).map(block).collect();
    }

    /// The leaves for a tuple that need not be a sample.
    pub fn at(&self, tuple: &[u64]) -> LeafValues {
        let inputs = Valuation { vars: tuple.to_vec(), ..Valuation::default() };
        let values = self.compact.0.evaluate(&inputs);
        LeafValues(self.compact.1.iter().map(|&leaf| values.word(leaf)).collect(), self.width)
    }

    #[inline]
    pub fn sample(&self, formula: Formula, sample: usize) -> u64 {
        let leaf = |leaf: u8| self.blocks[sample / LANES][usize::from(leaf)][sample % LANES].get();
        formula.apply(leaf(formula.a), leaf(formula.b), self.width)
    }

    /// The value of each of `formulas` on a sample.
    pub fn solution(&self, formulas: &[Formula], sample: usize) -> Tuple {
        formulas.iter().map(|&formula| self.sample(formula, sample)).collect()
    }

    /// The leaf for a constant that the replacement has for the witness.
    pub fn literal(&self, word: u64) -> Formula {
        let is_word = |&(id, _): &(_, _)| self.terms.as_const(id) == Some(word);
        let leaf = self.leaves.iter().position(is_word).expect("it was made a leaf");
        Formula::leaf(leaf, self.leaves[leaf].1)
    }

    /// The formulas whose value for the witness is `wanted`: the shortest of each behaviour.
    pub fn candidates(&self, mut wanted: impl FnMut(u64) -> bool) -> Vec<Formula> {
        let mut seen = FxHashSet::default();
        let is_static = |formula: Formula| {
            [formula.a, formula.b].iter().all(|&leaf| !self.is_dynamic[usize::from(leaf)])
        };
        let fitting: Vec<Formula> = self
            .all
            .iter()
            .copied()
            .filter(|&formula| is_static(formula) && wanted(self.sample(formula, 0)))
            .collect();
        synth_isa::term::simd::vectorized(
            #[inline(always)]
            || {
                let mut distinct = Vec::new();
                for formula in fitting {
                    let lanes = formula.lanes(&self.blocks[0], self.width);
                    distinct.extend(seen.insert(lanes.fingerprint()).then_some(formula));
                }
                distinct
            },
        )
    }
}

/// Runs an arena on up to a block of tuples. Spare lanes repeat the first.
fn run<L: Lane>(evaluator: &mut Evaluator<L>, terms: &Terms, tuples: &[Tuple]) {
    for (symbol, &var) in terms.vars().iter().enumerate() {
        let word = |lane| L::new(tuples.get(lane).unwrap_or(&tuples[0])[symbol]);
        evaluator.set(var, &Lanes(std::array::from_fn(word)));
    }
    evaluator.run(terms);
}

/// What is often made of a word, or of a shift count with `counts` values.
fn variants(terms: &mut Terms, symbol: TermId, counts: Option<u64>) -> Vec<TermId> {
    use BinaryOp::*;
    let width = terms.width(symbol);
    let [one, ones] = [1, u64::MAX].map(|word| terms.constant(word, width));
    let Some(counts) = counts else {
        let unary = [UnaryOp::Neg, UnaryOp::Not].map(|op| terms.unary(op, symbol));
        return [unary, [Add, Sub].map(|op| terms.binary(op, symbol, one))].concat();
    };
    let [bound, top] = [counts, counts - 1].map(|word| terms.constant(word, width));
    let made = [(Shl, one), (Shl, ones), (LShr, ones), (Sub, bound), (Sub, top)]
        .map(|(op, word)| terms.binary(op, word, symbol));
    made.into_iter().chain([terms.binary(Sub, made[0], one)]).collect()
}

/// What the pattern's nodes compute when its inputs are simple words. An immediate among the
/// `targets` can also be two such values side by side.
fn probes<L: Lane>(
    terms: &mut Terms,
    symbols: &[TermId],
    pair: &PairEvaluator<L>,
    targets: &[Domain],
    width: Width,
) -> Vec<TermId> {
    let source = &pair.lowered.terms;
    let inputs = pair.lowered.inputs.iter().flatten().copied();
    let inputs: Vec<TermId> = inputs.filter(|&id| !source[id].is_memory()).collect();
    let uniform = [0, u64::MAX, 1, 1 << (width - 1)].map(|word| vec![word; inputs.len()]);
    let odd_one_out = |position: usize| {
        [(u64::MAX, 0), (1, 0)].map(|(odd, rest)| {
            (0..inputs.len()).map(|n| if n == position { odd } else { rest }).collect()
        })
    };
    let mixed = (0..inputs.len().min(3)).filter(|_| inputs.len() > 1).flat_map(odd_one_out);
    let mut found = Vec::new();
    let needed = source.reachable(pair.first.inner.iter().copied());
    for words in uniform.into_iter().chain(mixed) {
        let mut copies: Vec<Option<TermId>> = Vec::new();
        for id in source.ids() {
            let input = || inputs.iter().position(|&var| var == id).map(|input| words[input]);
            let copy = match source[id] {
                _ if !needed[id.index()] => None,
                Term::Var(_) => match pair.first.immediates.iter().position(|&var| var == id) {
                    Some(symbol) => Some(symbols[symbol]),
                    None => input().map(|word| terms.constant(word, source.width(id))),
                },
                term if term.is_memory()
                    || term.operands().iter().any(|operand| copies[operand.index()].is_none()) =>
                {
                    None
                }
                term => Some(terms.intern(
                    term.map(|operand| copies[operand.index()].expect("checked")),
                    source.width(id),
                )),
            };
            copies.push(copy);
        }
        let values = || pair.first.inner.iter().filter_map(|id| copies[id.index()]);
        let is_target = |bits| targets.iter().any(|target| target.width() == bits);
        for high in values() {
            if terms.width(high) == width || is_target(terms.width(high)) {
                found.push(terms.zero_extend(high, width));
            }
            for low in values() {
                if is_target(terms.width(high) + terms.width(low)) {
                    let joined = terms.concat(high, low);
                    found.push(terms.zero_extend(joined, width));
                }
            }
        }
    }
    found
}
