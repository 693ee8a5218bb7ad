//! The immediates that a search tries, derived from the code that it is to replace.

use synth_isa::Effect;
use synth_isa::term::simd::Lane;
use synth_isa::term::{BinaryOp, TermId, Width, mask, to_signed};
use synth_program::{Class, Value};

use super::trace::Trace;
use crate::alphabet::Domain;
use crate::config::CONFIG;

/// How many immediates a search tries. Fewer let it go deeper.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Breadth {
    /// -1 to 1, and shifts by one bit and by all but one.
    Bare,
    /// -1 to 1, the code's own, and the shift counts that those suggest.
    Narrow,
    /// Every shift count, -2 to 2, the code's own, and what its results show. `optimal` is
    /// about these.
    Standard,
    /// Also what every inner value shows, and sums, products and masks of the code's own.
    Rich,
}

/// Words to try as immediates.
#[derive(Clone, Debug)]
pub struct Immediates {
    words: Vec<u64>,
    /// The shift counts to try; `None` for all.
    counts: Option<Vec<u64>>,
    /// The code's immediates and constant results, each with its own width.
    sized: Vec<(u64, Width)>,
}

impl Immediates {
    /// The immediates for replacing `nodes` of the traced graph, which compute `results`.
    pub fn derive<L: Lane>(
        trace: &Trace<'_, L>,
        nodes: &[usize],
        results: &[Value],
        breadth: Breadth,
    ) -> Self {
        let (graph, dataflow) = (&trace.setting.fragment.graph, trace.setting.operations.dataflow);
        let width = trace.setting.operations.width;
        let (mut literals, mut counts, mut inner, mut offsets) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut sized = Vec::new();
        for node in nodes.iter().map(|&node| &graph.nodes[node]) {
            for (&arg, &(_, slot)) in node.args.iter().zip(&dataflow.signature(node.opcode).args) {
                let word = trace.values.constant(trace.id(arg));
                match Domain::of(slot).and_then(Domain::counts) {
                    Some(limit) => counts.extend(word.map(|word| word % limit)),
                    None => literals.extend(word),
                }
                // A negative constant of a narrow operand is the same number in a wide one.
                if let Some(domain) = Domain::of(slot).filter(|domain| domain.counts().is_none()) {
                    literals.extend(word.map(|word| to_signed(word, domain.width()) as u64));
                }
                // Where values have types, an immediate is never a part of another.
                if breadth != Breadth::Bare && dataflow.machine.values().is_none() {
                    sized.extend(word.zip(Domain::of(slot).map(Domain::width)));
                }
                inner.extend(matches!(arg, Value::Result(..)).then_some(arg));
                // A narrower access may start at any cell of a wide one.
                let cells = 0..widest_access(&dataflow.machine[node.opcode].effect);
                offsets.extend(cells.filter_map(|cell| Some(word?.wrapping_add(cell))));
            }
        }
        let kept =
            |words| if breadth == Breadth::Bare { Vec::new() } else { distinct(words, width) };
        let (literals, counts) = (kept(literals), kept(counts));
        let shown = |values: &[Value]| {
            values.iter().flat_map(|&value| shown_by(trace, value)).collect::<Vec<_>>()
        };
        let mut words = [&[0, 1, u64::MAX], &literals[..]].concat();
        if matches!(breadth, Breadth::Bare | Breadth::Narrow) {
            let counts = Some(suggested_counts(&counts, &literals, width));
            return Immediates { words: distinct(words, width), counts, sized };
        }
        words.extend([2, 2u64.wrapping_neg()]);
        words.extend(offsets);
        words.extend(literals.iter().flat_map(|&word| [!word, word.wrapping_neg()]));
        words.extend(shown(results));
        for id in results.iter().map(|&value| trace.id(value)) {
            if let Some(Class::Register(file)) = trace.values[id].class
                && dataflow.machine.values().is_none()
            {
                let lanes = trace.values.word(id).map(Lane::get);
                let is_constant = lanes.iter().all(|&word| word == lanes[0]);
                sized.extend(is_constant.then_some((lanes[0], dataflow.machine[file].width)));
            }
        }
        if breadth == Breadth::Rich {
            let inner = distinct(shown(&inner), width);
            let inverted = inner.iter().flat_map(|&word| [word, !word, word.wrapping_neg()]);
            let derived = distinct(inverted.chain(combined(&literals, &counts, width)), width);
            words.extend(derived.into_iter().take(CONFIG.combined_immediates));
        }
        Immediates { words: distinct(words, width), counts: None, sized }
    }

    /// The immediates that an operand of `domain` can hold.
    pub fn select(&self, domain: Domain) -> Vec<u64> {
        match (domain.counts(), &self.counts) {
            (Some(limit), None) => (0..limit).collect(),
            (Some(_), Some(counts)) => domain.select(counts.iter().copied()),
            (None, _) => domain
                .select(self.words.iter().copied().chain(regrouped(&self.sized, domain.width()))),
        }
    }
}

/// The words of `width` among immediates of mixed widths: whole ones, parts and joined pairs.
fn regrouped(sized: &[(u64, Width)], width: Width) -> Vec<u64> {
    let mut words = Vec::new();
    for &(word, bits) in sized {
        words.extend((0..bits / width).map(|part| word >> (part * width)));
        let lows = sized.iter().filter(|&&(_, low_bits)| bits + low_bits == width);
        words.extend(lows.map(|&(low, low_bits)| word << low_bits | low));
    }
    words
}

/// How many cells the widest load or store of `effect` touches.
fn widest_access(effect: &Effect) -> u64 {
    let cells = |&(_, access): &(_, TermId)| {
        let operands = effect.terms[access].operands();
        effect.terms.width(*operands.get(2).unwrap_or(&access)) / effect.terms.width(operands[0])
    };
    effect.accesses.iter().map(cells).max().unwrap_or(0).into()
}

fn distinct(words: impl IntoIterator<Item = u64>, width: Width) -> Vec<u64> {
    let mut seen = rustc_hash::FxHashSet::default();
    words.into_iter().map(|word| word & mask(width)).filter(|&word| seen.insert(word)).collect()
}

/// What a value's behaviour suggests: its offset and slope, as if it were linear, and the bits
/// that it can have, must have and varies in.
fn shown_by<L: Lane>(trace: &Trace<'_, L>, value: Value) -> Vec<u64> {
    let id = trace.id(value);
    if !matches!(trace.values[id].class, Some(Class::Register(_))) {
        return Vec::new();
    }
    let lanes = trace.values.word(id).map(Lane::get);
    let (possible, certain) =
        lanes.iter().fold((0, u64::MAX), |(or, and), word| (or | word, and & word));
    let [at_zero, at_one, at_all_ones] = [lanes[0], lanes[1], lanes[2]];
    vec![at_zero, at_one.wrapping_sub(at_zero), at_all_ones, possible, certain, possible ^ certain]
}

fn combined(literals: &[u64], counts: &[u64], width: Width) -> Vec<u64> {
    use BinaryOp::*;
    let mut words = Vec::new();
    for &count in counts {
        let low = mask(count as Width);
        words.extend([low.wrapping_add(1), low, !low, mask(width) >> count.min(63)]);
        words.extend(
            literals
                .iter()
                .flat_map(|&word| [Shl, LShr, AShr].map(|op| op.apply(word, count, width))),
        );
    }
    for &a in literals {
        words.extend([a.wrapping_add(1), a.wrapping_sub(1)]);
        words.extend(
            literals
                .iter()
                .flat_map(|&b| [Add, Sub, Mul, And, Or, Xor].map(|op| op.apply(a, b, width))),
        );
    }
    words
}

/// The code's own counts, the ends of its masks, and their distances from the top and each other.
fn suggested_counts(counts: &[u64], literals: &[u64], width: Width) -> Vec<u64> {
    let ends =
        literals.iter().flat_map(|word| [word.trailing_zeros(), u64::BITS - word.leading_zeros()]);
    let mut all: Vec<u64> =
        [1].into_iter().chain(counts.iter().copied()).chain(ends.map(u64::from)).collect();
    if counts.len() <= CONFIG.paired_counts {
        all.extend(
            counts.iter().flat_map(|&a| counts.iter().flat_map(move |&b| [a + b, a.abs_diff(b)])),
        );
    }
    let width = u64::from(width);
    all.into_iter()
        .flat_map(|count| [count % width, (width - count % width) % width])
        .filter(|&n| n > 0)
        .collect()
}
