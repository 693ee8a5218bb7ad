//! Blocks of tests: for each unknown, a value in every lane.

use fastrand::Rng;

use super::{LANES, Lane, Lanes};
use crate::inputs::{interesting, near};
use crate::{Width, mask};

/// How many unknowns of one width get values of their own.
pub const UNKNOWNS: usize = 24;

/// Test values for the unknowns of each width.
#[derive(Clone, Debug)]
pub struct Block<L: Lane> {
    widths: Vec<(Width, Vec<Lanes<L>>)>,
}

/// Blocks of tests. Fingerprints come from the first, which never changes. Counterexamples
/// join the second.
#[derive(Clone, Debug)]
pub struct Tests<L: Lane> {
    /// At least two.
    pub blocks: Vec<Block<L>>,
    joined: usize,
}

impl<L: Lane> Block<L> {
    fn new(rng: &mut Rng, widths: &[Width]) -> Self {
        let mut column = |width: Width| {
            let shared: [u64; LANES] = std::array::from_fn(|_| interesting(rng, width));
            let unknown = |_| {
                // Even lanes go through all shift counts, under random high bits or, the likelier
                // the later the lane, alone. So some lanes have several counts that are small.
                let mut counts: Vec<u64> =
                    (0..32).map(|count| count + 32 * rng.u64(0..2)).collect();
                rng.shuffle(&mut counts);
                Lanes(std::array::from_fn(|lane| {
                    let is_bare = rng.usize(0..80) < lane;
                    let word = match (lane, lane % 16) {
                        (0, _) => 0,
                        (1, _) => u64::MAX,
                        (_, 2 | 10) if is_bare => rng.u64(0..=u64::from(width / 4)),
                        _ if lane % 2 == 0 && is_bare => counts[lane / 2] % u64::from(width),
                        _ if lane % 2 == 0 => rng.u64(..) << 6 | counts[lane / 2],
                        (_, 13) if rng.u8(0..3) > 0 => rng.u64(0..=u64::from(width / 3)),
                        (_, 3) => near(rng, 0, 1),
                        (_, 5) if rng.bool() => shared[lane],
                        (_, 7) => near(rng, shared[lane], 2),
                        (_, 9) => rng.u64(0..8),
                        (_, 11) if rng.bool() => rng.i64(-8..8) as u64,
                        _ => interesting(rng, width),
                    };
                    L::new(word & mask(width))
                }))
            };
            (width, (0..UNKNOWNS).map(unknown).collect())
        };
        Block { widths: widths.iter().map(|&width| column(width)).collect() }
    }

    fn position(&self, width: Width) -> usize {
        self.widths.iter().position(|&(known, _)| known == width).expect("a width of the machine")
    }

    /// The values of the `unknown`th unknown of `width` bits.
    #[inline]
    pub fn lanes(&self, width: Width, unknown: usize) -> &Lanes<L> {
        &self.widths[self.position(width)].1[unknown % UNKNOWNS]
    }

    /// Puts one test in `lane`: a width, an unknown and its value for each that matters.
    pub fn put(&mut self, lane: usize, test: &[(Width, usize, u64)]) {
        for &(width, unknown, word) in test {
            let position = self.position(width);
            self.widths[position].1[unknown % UNKNOWNS][lane % LANES] = L::new(word);
        }
    }
}

impl<L: Lane> Tests<L> {
    /// The same `blocks` blocks on every run, for unknowns of these widths.
    pub fn new(widths: &[Width], blocks: usize) -> Self {
        let mut rng = Rng::with_seed(0x5eed);
        Tests {
            blocks: (0..blocks.max(2)).map(|_| Block::new(&mut rng, widths)).collect(),
            joined: 0,
        }
    }

    /// Adds a counterexample, as for [`Block::put`], in place of the oldest random test.
    pub fn join(&mut self, test: &[(Width, usize, u64)]) {
        let block = 1 + (self.joined / LANES) % (self.blocks.len() / 2);
        self.blocks[block].put(self.joined, test);
        self.joined += 1;
    }
}
