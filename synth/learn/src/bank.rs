//! The possible replacements: every form with each of its tuples, grouped by fingerprint.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use synth_isa::term::simd::{Block, Lane};
use synth_isa::{Cost, Metric, Operand};
use synth_program::Graph;

use super::constants::Breadth;
use super::pair_evaluator::{PairEvaluator, key, plain_naming};
use super::pools::Pools;
use super::shapes::{Form, Grammar, OBSERVABLE, Shapes};
use crate::config::CONFIG;

/// The low bits of a sort key, which hold the rank.
const RANK_BITS: u32 = 16;

/// How many more bits of a key pick its filter than its bucket.
const FILTER_BITS: u32 = 2;

/// A cost's place among all that a shape can have. Lower is cheaper, and no code is 0.
pub(super) type Rank = u16;

/// A form with constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Entry {
    /// The fingerprint above the rank, so that each group is sorted by cost.
    #[serde(with = "postcard::fixint::le")]
    key_and_rank: u64,
    shape: u32,
    tuple_and_live: u32,
}

/// The forms of one length.
struct Table {
    /// Sorted by fingerprint, and then by cost.
    entries: Vec<Entry>,
    /// Where the entries start for each value of a key's top bits.
    directory: Vec<u32>,
    /// By [`FILTER_BITS`] more of a key's bits, the least rank of such an entry, up to 255, and the
    /// [`signature`] of each. This ends most lookups after one cache miss.
    filter: Vec<(u8, u8)>,
    shift: u32,
    cheapest: Rank,
    /// The pools of constants that its entries' tuples are numbered in.
    pools: Arc<Pools>,
}

pub(super) struct Bank {
    metric: Metric,
    /// Every cost that a shape can have, by [`Rank`].
    costs: Vec<[u32; 3]>,
    tables: Vec<Table>,
}

impl Entry {
    pub fn rank(self) -> Rank {
        self.key_and_rank as Rank
    }

    pub fn form(self) -> Form {
        Form { shape: self.shape, live: (self.tuple_and_live % (1 << OBSERVABLE)) as u16 }
    }
}

/// Replacements need more constants than patterns are tried with, since they combine them.
pub(super) fn breadth(graph: &Graph) -> Breadth {
    match (graph.nodes.len(), graph.outputs.len()) {
        (1, _) => Breadth::Wide,
        (2, 1) => Breadth::Common,
        _ => Breadth::Seeds,
    }
}

impl Bank {
    pub fn new(grammar: Grammar<'_>, metric: Metric) -> Self {
        let mut costs = vec![Cost::default()];
        for _ in 0..grammar.max_length {
            let longer = grammar.opcodes.iter().flat_map(|&opcode| {
                costs.iter().map(move |&cost| cost + grammar.dataflow.machine[opcode].cost)
            });
            costs = costs.iter().copied().chain(longer).collect();
            costs.sort_by_key(|&cost| metric.rank(cost));
            costs.dedup();
            costs.truncate(Rank::MAX.into());
        }
        let costs = costs.into_iter().map(|cost| metric.rank(cost)).collect();
        Bank { metric, costs, tables: Vec::new() }
    }

    pub fn rank(&self, cost: Cost) -> Rank {
        self.costs.partition_point(|&known| known < self.metric.rank(cost)) as Rank
    }

    /// Runs the forms of the next length on `block`, and returns their entries, sorted.
    pub fn run<L: Lane>(
        &self,
        shapes: &Shapes<'_>,
        forms: &[Form],
        pools: &Pools,
        block: &Block<L>,
        advance: &(impl Fn(usize) + Sync),
    ) -> Vec<Entry> {
        let dataflow = shapes.grammar.dataflow;
        let run = |pair: &mut PairEvaluator<L>, forms: &[Form]| {
            let mut entries = Vec::new();
            for &form in forms {
                let graph = shapes.form(form);
                let rank = u64::from(self.rank(graph.cost(dataflow)));
                let tuples = pools.product(&shapes.grammar.immediates(&graph), breadth(&graph));
                pair.load(dataflow, &graph, None);
                pair.feed(block, &plain_naming(dataflow, &graph.inputs));
                for tuple in 0..tuples.count().min(1 << (32 - OBSERVABLE)) {
                    pair.run(&tuples.get(tuple), &[]);
                    let key_and_rank =
                        key(&pair.fingerprints(u64::MAX)) >> RANK_BITS << RANK_BITS | rank;
                    let tuple_and_live = (tuple as u32) << OBSERVABLE | u32::from(form.live);
                    entries.push(Entry { key_and_rank, shape: form.shape, tuple_and_live });
                }
            }
            advance(forms.len());
            entries
        };
        let mut entries = Vec::new();
        for forms in forms.chunks(1 << 16) {
            let parts: Vec<Vec<Entry>> =
                forms.par_chunks(32).map_init(PairEvaluator::default, run).collect();
            parts.into_iter().for_each(|part| entries.extend(part));
        }
        entries.par_sort_unstable();
        entries
    }

    /// Adds what [`Bank::run`] gave with these pools.
    pub fn push(&mut self, entries: Vec<Entry>, pools: Arc<Pools>) {
        self.tables.push(Table::new(entries, pools));
    }

    /// The cheapest entry for each fingerprint, from as many lengths as fit in `most` entries.
    pub fn distinct(&self, most: usize) -> impl Iterator<Item = Entry> {
        let mut count = 0;
        let tables = self.tables.iter().take_while(move |table| {
            count += table.entries.len();
            count <= most
        });
        let is_alike = |a: &Entry, b: &Entry| (a.key_and_rank ^ b.key_and_rank) >> RANK_BITS == 0;
        tables.flat_map(move |table| table.entries.chunk_by(is_alike).map(|group| group[0]))
    }

    /// The rank of the cheapest entry of `length`.
    pub fn cheapest(&self, length: usize) -> Rank {
        self.tables[length - 1].cheapest
    }

    /// The first few entries of each length with this key that are cheaper than `limit`, no two
    /// of one shape.
    #[inline]
    pub fn cheaper(&self, key: u64, limit: Rank) -> impl Iterator<Item = Entry> {
        let tables = self.tables.iter().filter(move |table| table.cheapest < limit);
        tables.flat_map(move |table| {
            let mut rest = table.group(key, limit);
            let next = move || {
                let first = *rest.first()?;
                rest = &rest[rest.partition_point(|entry| entry.shape == first.shape)..];
                Some(first)
            };
            std::iter::from_fn(next).take(CONFIG.entries_per_lookup)
        })
    }

    /// An entry's graph, with its constants.
    pub fn graph(&self, shapes: &Shapes<'_>, entry: Entry) -> Graph {
        let mut graph = shapes.form(entry.form());
        let pools = &self.tables[graph.nodes.len() - 1].pools;
        let tuples = pools.product(&shapes.grammar.immediates(&graph), breadth(&graph));
        let tuple = tuples.get(entry.tuple_and_live as usize >> OBSERVABLE);
        graph.immediates = tuple.into_iter().map(Operand::Constant).collect();
        graph
    }
}

/// Up to two of eight bits, which more of a key's bits choose.
fn signature(key: u64) -> u8 {
    1 << (key >> RANK_BITS & 7) | 1 << (key >> (RANK_BITS + 3) & 7)
}

impl Table {
    fn new(entries: Vec<Entry>, pools: Arc<Pools>) -> Self {
        let bits = (entries.len() / 4).max(2).ilog2();
        let shift = 64 - bits;
        let mut directory = vec![0; (1 << bits) + 1];
        let mut filter = vec![(u8::MAX, 0); 1 << (bits + FILTER_BITS)];
        for entry in &entries {
            directory[(entry.key_and_rank >> shift) as usize + 1] += 1;
            let (least, signatures) =
                &mut filter[(entry.key_and_rank >> (shift - FILTER_BITS)) as usize];
            *signatures |= signature(entry.key_and_rank);
            *least = entry.rank().min((*least).into()) as u8;
        }
        (1..directory.len()).for_each(|bucket| directory[bucket] += directory[bucket - 1]);
        let cheapest = entries.iter().map(|entry| entry.rank()).min().unwrap_or(Rank::MAX);
        Table { entries, directory, filter, shift, cheapest, pools }
    }

    #[inline]
    fn group(&self, key: u64, limit: Rank) -> &[Entry] {
        let (least, signatures) = self.filter[(key >> (self.shift - FILTER_BITS)) as usize];
        if Rank::from(least) >= limit || signatures & signature(key) != signature(key) {
            return &[];
        }
        let bucket = (key >> self.shift) as usize;
        let entries =
            &self.entries[self.directory[bucket] as usize..self.directory[bucket + 1] as usize];
        let first = key >> RANK_BITS << RANK_BITS;
        let below = |bound| entries.partition_point(|entry| entry.key_and_rank < bound);
        &entries[below(first)..below(first | u64::from(limit))]
    }
}
