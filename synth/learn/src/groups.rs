//! Works through the patterns of one length, in groups that know nothing of each other.
//!
//! A rule can match a pattern as long as its own only if both have the same opcodes. So a group
//! of the patterns with one multiset of opcodes loses little by seeing just the shorter rules and
//! its own. That makes groups the unit of sharding. A slice of a group is the unit that is saved.

use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;
use synth_isa::Error;
use synth_isa::term::simd::Lane;

use super::listing::{Group, Listed};
use super::pair_evaluator::PairEvaluator;
use super::record::{Inferred, Record};
use super::{Learner, Shard, Stage};
use crate::config::CONFIG;

impl<L: Lane> Learner<'_, L> {
    /// Learns from `shard`'s patterns of `length`, with the replacements of up to `reach`.
    pub(super) fn learn(
        &mut self,
        length: usize,
        reach: usize,
        patterns: &[Listed],
        shard: Shard,
    ) -> Result<Vec<(Group, Record)>, Error> {
        let started = Instant::now();
        let is_served =
            |listed: &Listed| length < reach && listed.batch.0 <= self.bank.cheapest(reach);
        let groups = patterns.chunk_by(|a, b| a.group == b.group);
        let groups = groups.map(|group| &group[group.partition_point(is_served)..]);
        let groups = shard.select(groups.filter(|group| !group.is_empty()).collect());
        let steps = groups.iter().map(|group| group.len()).sum();
        self.progress.begin(Stage::Learn, Some(length), steps);
        let work = |group: &[Listed]| {
            let name = group[0].group;
            Ok((name, self.fork(("group", length, reach, name)).learn_group(group)?))
        };
        let records = groups.into_par_iter().with_max_len(1).map(work).collect();
        self.times.add(Stage::Learn, started);
        records
    }

    /// A learner that starts from what this one knows.
    fn fork(&self, name: impl serde::Serialize) -> Learner<'_, L> {
        let (found, counts, times) = Default::default();
        Learner {
            memo: self.memo.within(name),
            shapes: Arc::clone(&self.shapes),
            tests: self.tests.clone(),
            pools: Arc::clone(&self.pools),
            bank: Arc::clone(&self.bank),
            lenient: Arc::clone(&self.lenient),
            generality: Arc::clone(&self.generality),
            rewriter: self.rewriter.layer(),
            found,
            counts,
            times,
            ..*self
        }
    }

    fn learn_group(mut self, group: &[Listed]) -> Result<Record, Error> {
        let (memo, mut whole) = (self.memo.clone(), Record::default());
        for (position, slice) in group.chunks(CONFIG.slice).enumerate() {
            let mut is_recalled = true;
            let record = memo.try_once(position, || {
                is_recalled = false;
                self.learn_slice(slice)
            })?;
            if is_recalled {
                self.absorb(&record)?;
                self.progress.advance(slice.len());
            }
            whole += record;
        }
        Ok(whole)
    }

    /// Each batch sees the rules of those before it.
    fn learn_slice(&mut self, slice: &[Listed]) -> Result<Record, Error> {
        let mut whole = Record::default();
        for batch in slice.chunk_by(|a, b| a.batch == b.batch) {
            let work = |pair: &mut PairEvaluator<L>, patterns: &[Listed]| {
                let mut inferred = Inferred::default();
                patterns
                    .iter()
                    .for_each(|listed| self.infer_rules(listed.form, pair, &mut inferred));
                self.progress.advance(patterns.len());
                self.record(inferred)
            };
            let records: Vec<Record> =
                batch.par_chunks(CONFIG.chunk).map_init(PairEvaluator::default, work).collect();
            for record in records {
                self.absorb(&record)?;
                whole += record;
            }
        }
        Ok(whole)
    }
}
