//! The constants that shapes are tried with. Rules are found on these, then made general.

use fastrand::Rng;
use smallvec::SmallVec;
use synth_isa::Operand;
use synth_isa::term::inputs::{self, Role, near};
use synth_isa::term::{mask, to_signed};
use synth_program::{Dataflow, Graph, Value};
use synth_search::alphabet::Domain;

use crate::config::CONFIG;

/// A value for each immediate of a shape.
pub(super) type Tuple = SmallVec<u64, 4>;

/// How many constants a pool holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Breadth {
    /// 0, 1, -1 and the width less one. Every combination of these is tried.
    Seeds,
    /// Also small numbers, powers of two and masks.
    Common,
    /// Also every run of ones, and more small numbers.
    Wide,
}

/// How many bits the domain's values have before they are only sign or zeros.
fn field_bits(domain: Domain) -> u32 {
    let (min, max) = (domain.kind.min, domain.kind.max);
    ((max - min).max(1).ilog2() + 1).min(domain.width())
}

/// A pattern of the field's bits, as a word.
fn extended(domain: Domain, bits: u64) -> u64 {
    let width = field_bits(domain);
    if domain.kind.min < 0 { to_signed(bits, width) as u64 } else { bits & mask(width) }
}

pub(super) fn pool(domain: Domain, breadth: Breadth) -> Vec<u64> {
    if domain.kind.variable {
        return domain.select(0..CONFIG.variables);
    }
    let top = domain.counts().unwrap_or(domain.width().into()) - 1;
    let mut words = vec![0, 1, u64::MAX, top];
    let (bits, small) = (field_bits(domain), if breadth == Breadth::Wide { 300 } else { 17 });
    if breadth != Breadth::Seeds {
        let single = (0..bits).flat_map(|bit| [1 << bit, mask(bit)]);
        let runs = (1..bits).flat_map(|low| (2..bits - low).map(move |length| mask(length) << low));
        let patterns = single.chain(runs.filter(|_| breadth == Breadth::Wide));
        words.extend(0..domain.counts().unwrap_or(0));
        words.extend((1..=small).flat_map(|n: u64| [n, n.wrapping_neg()]));
        words.extend(patterns.flat_map(|bits| [bits, !bits]).map(|bits| extended(domain, bits)));
    }
    let words = domain.select(words);
    if words.is_empty() { domain.select([domain.kind.min as u64]) } else { words }
}

/// A constant such as programs have. With `dense`, it may be any word at all.
fn draw(rng: &mut Rng, domain: Domain, dense: bool) -> u64 {
    let role = match domain.counts() {
        _ if domain.kind.variable => Role::Variable(2 * CONFIG.variables),
        Some(limit) => Role::Count(limit),
        None => Role::Word,
    };
    let word = inputs::immediate(rng, role, field_bits(domain), dense);
    let word = if domain.counts().is_some() { word } else { extended(domain, word) };
    let admitted = domain.admit(word).or_else(|| domain.admit(word & !(domain.kind.step - 1)));
    admitted.unwrap_or(domain.kind.min as u64 & mask(domain.width()))
}

/// A new constant for `position` of a tuple. With probability `relate`, it is derived from one of
/// the tuple's constants, if that is another.
fn redraw(
    rng: &mut Rng,
    domains: &[Domain],
    tuple: &[u64],
    position: usize,
    relate: f32,
    dense: bool,
) -> u64 {
    let (domain, other) = (domains[position], rng.usize(..tuple.len()));
    let counts = [domains[other].counts(), domain.counts()];
    let derived = (other != position && rng.f32() < relate)
        .then(|| domain.admit(inputs::related(rng, tuple[other], counts, domain.width())));
    derived.flatten().unwrap_or_else(|| draw(rng, domain, dense))
}

/// Changes some of a tuple's constants.
pub(super) fn mutate(rng: &mut Rng, domains: &[Domain], tuple: &mut Tuple) {
    for change in 0..rng.usize(1..=tuple.len()) {
        let position = rng.usize(..tuple.len());
        let (domain, old) = (domains[position], tuple[position]);
        let nudged = match rng.u8(0..8) {
            0 => domain.admit(old ^ 1 << rng.u32(0..domain.width())),
            1 => domain.admit(near(rng, old, 8)),
            _ => None,
        };
        let relate = if change == 0 { 0.3 } else { 0.8 };
        let new = nudged.unwrap_or_else(|| redraw(rng, domains, tuple, position, relate, true));
        tuple[position] = new;
        // Constants that are equal often have to be.
        if rng.bool() {
            let alike = tuple.iter_mut().zip(domains).filter(|(_, other)| **other == domain);
            alike.filter(|(word, _)| **word == old).for_each(|(word, _)| *word = new);
        }
    }
}

/// A whole tuple such as programs have.
pub(super) fn draw_tuple(rng: &mut Rng, domains: &[Domain], relate: f32, dense: bool) -> Tuple {
    let mut tuple: Tuple = domains.iter().map(|&domain| draw(rng, domain, dense)).collect();
    for position in 0..domains.len() {
        if rng.f32() < relate {
            tuple[position] = redraw(rng, domains, &tuple, position, 1.0, dense);
        }
    }
    tuple
}

/// Tuples that every pattern is tried with, so that no draw decides whether a general rule is found.
/// Their constants are small, so that sums and products of them are among those of replacements. In
/// most, one constant is also equal to another or simply related to it.
pub(super) fn probes(domains: &[Domain]) -> impl Iterator<Item = Tuple> {
    let plain = CONFIG
        .probe_constants
        .map(|words| Tuple::from_iter(words.into_iter().cycle().take(domains.len())));
    let mut tuples = plain.to_vec();
    for (from, to) in
        (0..domains.len()).flat_map(|to| (0..to).flat_map(move |from| [(from, to), (to, from)]))
    {
        let (word, width) = (CONFIG.related_probe, domains[to].width());
        let (below, above) = (mask(word as u32), mask(width).unbounded_shr(word as u32));
        let related: &[u64] = match [from, to].map(|at| domains[at].counts()) {
            [Some(_), None] => &[below, !below, above, !above, below + 1],
            [Some(limit), Some(_)] if from < to => &[word, limit.wrapping_sub(word)],
            [None, None] if from < to => &[word, !word, word.wrapping_neg()],
            _ => &[],
        };
        for &related in related {
            let mut tuple = plain[0].clone();
            (tuple[from], tuple[to]) = (word, related);
            tuples.push(tuple);
        }
    }
    tuples.push(domains.iter().map(|_| CONFIG.related_probe).collect());
    tuples.into_iter().filter_map(move |tuple| {
        tuple.iter().zip(domains).map(|(&word, domain)| domain.admit(word)).collect()
    })
}

/// The immediates of a graph that has only constants.
pub(super) fn constants(graph: &Graph) -> Tuple {
    let word = |operand: &Operand| {
        if let Operand::Constant(word) = operand { *word } else { unreachable!("a constant") }
    };
    graph.immediates.iter().map(word).collect()
}

/// Every way to take one value from each pool.
#[derive(Clone, Debug)]
pub(super) struct Product<'a>(pub SmallVec<&'a [u64], 4>);

impl Product<'_> {
    pub fn count(&self) -> usize {
        self.0.iter().fold(1, |count, pool| count.saturating_mul(pool.len()))
    }

    pub fn tuples(&self) -> impl Iterator<Item = Tuple> {
        (0..self.count()).map(|index| self.get(index))
    }

    /// The last value changes fastest, so that runs share the most.
    pub fn get(&self, mut index: usize) -> Tuple {
        let mut tuple = Tuple::from_iter(std::iter::repeat_n(0, self.0.len()));
        for (value, pool) in tuple.iter_mut().zip(&self.0).rev() {
            *value = pool[index % pool.len()];
            index /= pool.len();
        }
        tuple
    }
}

/// With an immediate for each place that has one, so that each can become a symbol. A constant is
/// reduced to the value of its domain that acts as it does.
pub(super) fn with_unshared_immediates(dataflow: &Dataflow<'_>, shared: &Graph) -> Graph {
    let mut graph = Graph { immediates: SmallVec::new(), ..shared.clone() };
    for node in &mut graph.nodes {
        for (arg, &(_, slot)) in node.args.iter_mut().zip(&dataflow.signature(node.opcode).args) {
            let (Some(operand), Some(domain)) = (shared.immediate(*arg), Domain::of(slot)) else {
                continue;
            };
            *arg = Value::Immediate(graph.immediates.len() as u16);
            graph.immediates.push(match *operand {
                Operand::Constant(word) => Operand::Constant(domain.admit(word).unwrap_or(word)),
                _ => operand.clone(),
            });
        }
    }
    graph
}
