//! Tuples of constants on which guesses are judged. The first is the witness.

use std::ops::{BitAnd, Not};

use fastrand::Rng;
use synth_isa::term::simd::LANES;
use synth_search::alphabet::Domain;

use crate::config::CONFIG;
use crate::constants::{Tuple, draw_tuple, mutate};

/// How many blocks of lanes the samples fill at most.
pub(super) const BLOCKS: usize = 8;

/// A set of samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Set(pub [u64; BLOCKS]);

pub(super) struct Samples {
    pub domains: Vec<Domain>,
    /// The samples, all different.
    pub tuples: Vec<Tuple>,
    /// The samples that were drawn with no regard to the witness.
    pub natural: Set,
}

impl Samples {
    /// Takes turns between the relatives, their neighbours, and fresh tuples.
    pub fn around<'a>(
        rng: &mut Rng,
        domains: &[Domain],
        witness: &Tuple,
        relatives: impl Iterator<Item = &'a Tuple>,
    ) -> Self {
        let relatives: Vec<&Tuple> = relatives.collect();
        let room =
            if domains.len() == 1 { BLOCKS / 2 } else { BLOCKS } * LANES - CONFIG.reserved_samples;
        let tuples = vec![witness.clone()];
        let mut samples = Samples { domains: domains.to_vec(), tuples, natural: Set::default() };
        let mut seen = rustc_hash::FxHashMap::from_iter([(witness.clone(), 0)]);
        for turn in 0..2 * room {
            let is_natural = turn % 3 == 2;
            let tuple = match relatives.get(turn / 3) {
                Some(&relative) if turn % 3 == 0 => relative.clone(),
                _ if is_natural => draw_tuple(rng, domains, 0.1, true),
                _ => {
                    let relative = rng.choice(&relatives).copied().filter(|_| turn % 2 == 0);
                    let mut tuple = relative.unwrap_or(witness).clone();
                    mutate(rng, domains, &mut tuple);
                    tuple
                }
            };
            let position = *seen.entry(tuple).or_insert_with_key(|tuple| {
                samples.tuples.push(tuple.clone());
                samples.tuples.len() - 1
            });
            if is_natural {
                samples.natural.insert(position);
            }
            if samples.tuples.len() == room {
                break;
            }
        }
        samples
    }

    /// Adds a counterexample and some tuples like it, while there is room.
    pub fn add_around(&mut self, rng: &mut Rng, tuple: &Tuple) {
        for neighbour in 0..CONFIG.neighbours {
            let mut tuple = tuple.clone();
            if neighbour > 0 {
                mutate(rng, &self.domains, &mut tuple);
            }
            if self.tuples.len() < BLOCKS * LANES && self.position(&tuple).is_none() {
                self.tuples.push(tuple);
            }
        }
    }

    pub fn position(&self, tuple: &Tuple) -> Option<usize> {
        self.tuples.iter().position(|known| known == tuple)
    }

    /// The samples whose constants are equal wherever the witness's are.
    pub fn with_ties(&self) -> Set {
        let witness = &self.tuples[0];
        let pairs = (0..witness.len()).flat_map(|late| (0..late).map(move |early| (early, late)));
        let ties: Vec<_> = pairs
            .filter(|&(a, b)| witness[a] == witness[b] && self.domains[a] == self.domains[b])
            .collect();
        Set::of((0..self.tuples.len()).filter(|&sample| {
            ties.iter().all(|&(a, b)| self.tuples[sample][a] == self.tuples[sample][b])
        }))
    }

    /// The samples that agree with the witness on `symbols`.
    pub fn with_pins(&self, symbols: &[usize]) -> Set {
        let agrees = |&sample: &usize| {
            symbols.iter().all(|&symbol| self.tuples[sample][symbol] == self.tuples[0][symbol])
        };
        Set::of((0..self.tuples.len()).filter(agrees))
    }
}

impl Set {
    pub fn of(samples: impl IntoIterator<Item = usize>) -> Set {
        let mut set = Set::default();
        samples.into_iter().for_each(|sample| set.insert(sample));
        set
    }

    pub fn insert(&mut self, sample: usize) {
        self.0[sample / LANES] |= 1 << (sample % LANES);
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.iter().map(|bits| bits.count_ones() as usize).sum()
    }

    pub fn members(self) -> impl Iterator<Item = usize> {
        self.0.into_iter().enumerate().flat_map(|(block, bits)| {
            let rest = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
            rest.take_while(|&bits| bits != 0)
                .map(move |bits| block * LANES + bits.trailing_zeros() as usize)
        })
    }
}

impl BitAnd for Set {
    type Output = Set;

    #[inline(always)]
    fn bitand(self, other: Set) -> Set {
        Set(std::array::from_fn(|block| self.0[block] & other.0[block]))
    }
}

impl Not for Set {
    type Output = Set;

    fn not(self) -> Set {
        Set(self.0.map(|bits| !bits))
    }
}
