//! Replacements that need to agree with a pattern only where it is defined and not poison.
//!
//! A fingerprint cannot leave tests out. So the short entries of the bank are also filed under
//! their results on each single test, and a pattern looks under its rarest.

use smallvec::SmallVec;
use synth_isa::term::simd::{Block, LANES, Lane, Lanes};
use synth_program::Class;

use super::bank::{Bank, Entry, Rank};
use super::constants::constants;
use super::pair_evaluator::{PairEvaluator, key, plain_naming};
use super::shapes::Shapes;
use crate::config::CONFIG;

/// A hash of some outputs on each test.
pub(super) type Results = [u32; LANES];

#[derive(Default)]
pub(super) struct Lenient {
    /// Each entry with its results, the cheapest first.
    entries: Vec<(Entry, Results)>,
    /// For each test, each result with the position of its entry, sorted.
    by_test: Vec<Vec<(u32, u32)>>,
}

/// Hashes `outputs` on each test, whatever their order.
pub(super) fn results<'a, L: Lane>(
    outputs: impl Iterator<Item = (Class, &'a Lanes<L>)>,
) -> Results {
    let mut results = [0u32; LANES];
    for (class, lanes) in outputs {
        for (result, word) in results.iter_mut().zip(lanes.iter()) {
            *result = result.wrapping_add((key(&[(class, word.get().mix())]) >> 32) as u32);
        }
    }
    results
}

impl Lenient {
    /// Indexes the bank's short entries, unless the machine's code is always defined.
    pub fn new<L: Lane>(bank: &Bank, shapes: &Shapes<'_>, block: &Block<L>) -> Self {
        let dataflow = shapes.grammar.dataflow;
        if !dataflow.machine.is_partial() {
            return Lenient::default();
        }
        let mut pair = PairEvaluator::default();
        let run = |entry: Entry| {
            let graph = bank.graph(shapes, entry);
            pair.load(dataflow, &graph, None);
            pair.feed(block, &plain_naming(dataflow, &graph.inputs));
            pair.run(&constants(&graph), &[]);
            (entry, results(pair.outputs()))
        };
        let mut entries: Vec<_> = bank.distinct(CONFIG.lenient_entries).map(run).collect();
        entries.sort_by_key(|(entry, _)| (entry.rank(), entry.form()));
        let index = |test: usize| {
            let mut filed: Vec<_> = entries.iter().map(|entry| entry.1[test]).zip(0..).collect();
            filed.sort_unstable();
            filed
        };
        Lenient { by_test: (0..LANES).map(index).collect(), entries }
    }

    /// The cheapest entries under `limit` that give `wanted` on the tests `care`, and not on all.
    pub fn cheaper(&self, wanted: &Results, care: u64, limit: Rank) -> SmallVec<Entry, 4> {
        let tests: SmallVec<usize, LANES> =
            (0..LANES).filter(|test| care >> test & 1 == 1).collect();
        let filed = |&test: &usize| {
            let all = &self.by_test[test][..];
            let rest = &all[all.partition_point(|filed| filed.0 < wanted[test])..];
            &rest[..rest.partition_point(|filed| filed.0 == wanted[test])]
        };
        let probes = tests.iter().rev().step_by(tests.len().div_ceil(CONFIG.lenient_probes).max(1));
        let rarest = probes.map(filed).min_by_key(|list| list.len()).unwrap_or_default();
        let entries = rarest.iter().map(|filed| &self.entries[filed.1 as usize]);
        let agrees = |entry: &&(Entry, Results)| {
            tests.iter().all(|&test| entry.1[test] == wanted[test]) && entry.1 != *wanted
        };
        let found = entries.take_while(|entry| entry.0.rank() < limit).filter(agrees);
        found.map(|entry| entry.0).take(CONFIG.entries_per_lookup).collect()
    }
}
