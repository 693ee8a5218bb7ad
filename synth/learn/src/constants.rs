//! The constants that shapes are tried with. Rules are found on these, then made general.

use fastrand::Rng;
use smallvec::SmallVec;
use synth_isa::Operand;
use synth_isa::term::{mask, to_signed};
use synth_program::Graph;
use synth_search::alphabet::Domain;

/// A value for each immediate of a shape.
pub(super) type Tuple = SmallVec<u64, 4>;

/// Variables are only ever the same or not, so a few stand for all.
const VARIABLES: u64 = 3;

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
        return domain.select(0..VARIABLES);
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
pub(super) fn draw(rng: &mut Rng, domain: Domain, dense: bool) -> u64 {
    let bit = rng.u32(0..field_bits(domain));
    let word = match (domain.counts(), rng.u8(0..if dense { 20 } else { 16 })) {
        _ if domain.kind.variable => rng.u64(0..2 * VARIABLES),
        (Some(counts), 0) => counts - 1,
        (Some(_), 1) => 1,
        (Some(counts), _) => rng.u64(0..counts),
        (None, 0..=3) => rng.i64(-4..=8) as u64,
        (None, 4) => rng.i64(-17..=17) as u64,
        (None, 5..=7) => 1 << bit,
        (None, 8..=11) => mask(bit + 1),
        (None, 12..=14) => !mask(bit),
        (None, 15) => !(1 << bit),
        (None, 16) => rng.i64(-300..=300) as u64,
        (None, 17) => synth_isa::term::simd::interesting(rng, field_bits(domain)),
        (None, _) => rng.u64(..),
    };
    let word = if domain.counts().is_some() { word } else { extended(domain, word) };
    let admitted = domain.admit(word).or_else(|| domain.admit(word & !(domain.kind.step - 1)));
    admitted.unwrap_or(domain.kind.min as u64 & mask(domain.width()))
}

/// A constant that stands in some simple relation to `other`, if the domain has it.
pub(super) fn related(
    rng: &mut Rng,
    domain: Domain,
    other: u64,
    other_domain: Domain,
) -> Option<u64> {
    let width = u64::from(domain.width());
    let (below, above) =
        (mask(other.min(64) as u32), mask(domain.width()).unbounded_shr(other.min(64) as u32));
    let options = match (other_domain.counts(), domain.counts()) {
        (Some(_), None) => [
            below,
            !below,
            above,
            !above,
            below.wrapping_add(1),
            other,
            rng.u64(..) & below,
            rng.u64(..) & above,
        ],
        (None, Some(_)) => {
            let (low, high) =
                (other.trailing_zeros().into(), u64::from(64 - other.leading_zeros()));
            [
                low,
                high,
                width.wrapping_sub(low),
                width.wrapping_sub(high),
                other,
                low,
                high,
                width.wrapping_sub(high),
            ]
        }
        (Some(counts), Some(_)) => {
            let rest = counts - other;
            [other, other, rest, rest - 1, other + 1, other.wrapping_sub(1), other, rest]
        }
        (None, None) => {
            let (near, next) = (
                other.wrapping_add(rng.i64(-8..=8) as u64),
                other.wrapping_add(if rng.bool() { 1 } else { u64::MAX }),
            );
            [
                other,
                other,
                other.wrapping_neg(),
                !other,
                near,
                next,
                other & rng.u64(..),
                !other & rng.u64(..),
            ]
        }
    };
    domain.admit(options[rng.usize(..options.len())])
}

/// Sets constant `position` of a tuple anew, at times from one of the others.
pub(super) fn redraw(
    rng: &mut Rng,
    domains: &[Domain],
    tuple: &mut [u64],
    position: usize,
    relate: f32,
    dense: bool,
) {
    let other = rng.usize(..tuple.len());
    let derived = (other != position && rng.f32() < relate)
        .then(|| related(rng, domains[position], tuple[other], domains[other]));
    tuple[position] = derived.flatten().unwrap_or_else(|| draw(rng, domains[position], dense));
}

/// A whole tuple such as programs have.
pub(super) fn draw_tuple(rng: &mut Rng, domains: &[Domain], relate: f32, dense: bool) -> Tuple {
    let mut tuple: Tuple = domains.iter().map(|&domain| draw(rng, domain, dense)).collect();
    for position in 0..domains.len() {
        if rng.f32() < relate {
            redraw(rng, domains, &mut tuple, position, 1.0, dense);
        }
    }
    tuple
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
