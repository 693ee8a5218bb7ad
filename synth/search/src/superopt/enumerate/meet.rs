//! Bidirectional search, as in Lens (Phothilimthana and others, 2016): finds the last two
//! instructions by meeting in the middle.
//!
//! Here a lane holds a candidate, not a sample. Every next-to-last instruction is run on the first
//! probe, and its result is looked up among the keys of the `ends`. An end with no key is run
//! forwards on 64 candidates at once, probe after probe, until none is left.

use std::ops::Range;

use smallvec::SmallVec;
use synth_isa::term::budget::Ticks;
use synth_isa::term::mask;
use synth_isa::term::simd::{LANES, Lane, Lanes, vectorized};
use synth_program::{Class, Graph};

use super::ends::End;
use super::{Enumerator, Flow, Move, Position, Visitor};
use crate::config::CONFIG;
use crate::superopt::operation::Operation;
use crate::superopt::synthesis_problem::{Args, Demand};
use crate::superopt::values::Sources;

/// For each probe, the results of a list of instructions, computed when first needed.
#[derive(Default)]
pub struct Columns<L>(Vec<Vec<L>>);

/// Instructions that could come next, grouped by shape and then by operation.
#[derive(Default)]
pub struct Frontier<'a, L> {
    tuples: Vec<(Args, Sources)>,
    /// An operation, its tuples, and the position of its first candidate.
    groups: Vec<(&'a Operation<'a>, Range<usize>, usize)>,
    length: usize,
    columns: Columns<L>,
    /// The arguments of up to [`LANES`] tuples on one probe.
    gathered: Vec<Lanes<L>>,
}

/// A list of candidates for the next-to-last instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Frontier,
    Pool,
}

impl<L> Columns<L> {
    pub fn truncate(&mut self, length: usize) {
        self.0.iter_mut().for_each(|column| column.truncate(length));
    }

    fn take(&mut self, probe: usize) -> Vec<L> {
        if self.0.len() <= probe {
            self.0.resize_with(probe + 1, Vec::new);
        }
        std::mem::take(&mut self.0[probe])
    }
}

impl<'a, L: Lane> Enumerator<'a, L> {
    /// Reports every ending of two plain instructions that gives `goal`.
    pub(super) fn meet(
        &mut self,
        goal: usize,
        at: Position,
        visitor: &mut Visitor<'_, '_>,
    ) -> Flow {
        self.update_ends(goal);
        self.work += 2000;
        let newest = if self.path.is_empty() { 0 } else { self.values[self.held[at.fresh]].source };
        if newest != 0 {
            // Each way to share what is unread between the two instructions.
            let (older, mut for_end) = (at.unread & !newest, at.unread & !newest);
            loop {
                if (for_end.count_ones() as usize) < self.arity.0 {
                    let demand =
                        Demand { fresh: at.fresh, all_of: at.unread & !for_end, none_of: for_end };
                    self.meet_frontier(goal, at, demand, visitor)?;
                }
                if for_end == 0 {
                    break;
                }
                for_end = (for_end - 1) & older;
            }
        }
        // No move of the pool reads the newest results, so if those are unread the end must.
        let first = if at.unread & newest != 0 { self.ends.first_reading(at.fresh) } else { 0 };
        (first..self.ends.all.len())
            .try_for_each(|end| self.meet_pool(self.ends.all[end], goal, at, visitor))
    }

    /// The next-to-last instruction reads a fresh value, and leaves `demand.none_of` to the end.
    fn meet_frontier(
        &mut self,
        goal: usize,
        at: Position,
        demand: Demand,
        visitor: &mut Visitor<'_, '_>,
    ) -> Flow {
        self.list_frontier(goal, at, demand);
        let (length, suits) =
            (self.frontier.length, |end: &End<'_>| demand.none_of & !end.reads == 0);
        if length == 0 {
            return Ok(());
        }
        let column = self.take_column(Side::Frontier, 0);
        let mut matches = Vec::new();
        for (candidate, word) in column[..length].iter().enumerate() {
            for end in self.ends.by_key.get(self.ends.key(word.get())) {
                if suits(&self.ends.all[end]) {
                    matches.push((end, candidate));
                }
            }
        }
        self.frontier.columns.0[0] = column;
        self.work += (2 * length + 20 * matches.len() + 2 * self.ends.loose.len()) as Ticks;
        matches.sort_unstable();
        for block in matches.chunk_by(|a, b| (a.0, a.1 / LANES) == (b.0, b.1 / LANES)) {
            let alive =
                block.iter().fold(0, |alive, (_, candidate)| alive | 1 << (candidate % LANES));
            let start = block[0].1 / LANES * LANES;
            let end = self.ends.all[block[0].0];
            self.sift(end, Side::Frontier, (start, alive), 1, (goal, at), visitor)?;
        }
        for loose in 0..self.ends.loose.len() {
            let end = self.ends.all[self.ends.loose[loose]];
            if suits(&end) {
                self.scan(end, Side::Frontier, 0..length, (goal, at), visitor)?;
            }
        }
        Ok(())
    }

    fn meet_pool(
        &mut self,
        end: End<'a>,
        goal: usize,
        at: Position,
        visitor: &mut Visitor<'_, '_>,
    ) -> Flow {
        if let Some(key) = end.key {
            let matches = self.keys.get(key).take_while(|&position| position >= at.from);
            let matches: SmallVec<usize, { 4 * CONFIG.few_candidates }> =
                matches.take(4 * CONFIG.few_candidates).collect();
            if matches.len() < 4 * CONFIG.few_candidates {
                return matches.into_iter().try_for_each(|candidate| {
                    self.confirm(Side::Pool, candidate, end, (goal, at), visitor)
                });
            }
        }
        self.scan(end, Side::Pool, at.from..self.pool.len(), (goal, at), visitor)
    }

    fn list_frontier(&mut self, goal: usize, at: Position, demand: Demand) {
        let (problem, class) = (self.problem, self.values[self.problem.goals[goal].value].class);
        self.frontier.tuples.clear();
        self.frontier.groups.clear();
        self.frontier.columns.truncate(0);
        self.frontier.length = 0;
        for shape in &problem.shapes {
            let start = self.frontier.tuples.len();
            shape.fill(&self.values, &self.held, demand, &mut self.frontier.tuples);
            let end = self.frontier.tuples.len();
            for chunk in (start..end).step_by(LANES).map(|first| first..end.min(first + LANES)) {
                for &operation in &shape.operations {
                    if operation.plain == class && self.may_use(at, operation) {
                        self.frontier.groups.push((operation, chunk.clone(), self.frontier.length));
                        self.frontier.length += chunk.len();
                    }
                }
            }
        }
    }

    /// The results of a side's candidates on a probe. The caller puts them back.
    fn take_column(&mut self, side: Side, probe: usize) -> Vec<L> {
        let lane = self.problem.probes[probe];
        if side == Side::Pool {
            let mut column = self.columns.take(probe);
            let word = |next: &Move<'_>| match self.values[next.result].class {
                Some(Class::Register(_)) => self.values.word(next.result)[lane],
                _ => L::default(),
            };
            column.extend(self.pool[column.len()..].iter().map(word));
            return column;
        }
        let Frontier { tuples, groups, columns, gathered, length } = &mut self.frontier;
        let mut column = columns.take(probe);
        if column.is_empty() {
            self.work += groups.len() as Ticks * Ticks::from(L::BITS) + 4 * tuples.len() as Ticks;
            gathered.resize(Args::default().len(), Lanes::default());
            let mut scratch = std::mem::take(&mut self.values.scratch);
            for alike in groups.chunk_by(|a, b| a.1 == b.1) {
                let tuples = &tuples[alike[0].1.clone()];
                for (position, lanes) in gathered[..alike[0].0.leaves.len()].iter_mut().enumerate()
                {
                    for (word, (args, _)) in lanes.iter_mut().zip(tuples) {
                        *word = self.values.word(args[position])[lane];
                    }
                }
                for (operation, ..) in alike {
                    let results =
                        operation.run(&mut scratch, |position, lanes| *lanes = gathered[position]);
                    column.extend_from_slice(&results[..tuples.len()]);
                }
            }
            self.values.scratch = scratch;
            column.resize(length.next_multiple_of(LANES), L::default());
        }
        column
    }

    /// Tries `end` after each of `candidates`.
    fn scan(
        &mut self,
        end: End<'a>,
        side: Side,
        candidates: Range<usize>,
        aim: (usize, Position),
        visitor: &mut Visitor<'_, '_>,
    ) -> Flow {
        for start in candidates.clone().step_by(LANES) {
            let alive = mask((candidates.end - start).min(LANES) as u32);
            self.sift(end, side, (start, alive), 0, aim, visitor)?;
        }
        self.charge_work(visitor)
    }

    /// Tries `end` after each candidate that has a bit in `alive`, counted from `start`. They have
    /// passed the probes before `probe`.
    fn sift(
        &mut self,
        end: End<'a>,
        side: Side,
        (start, mut alive): (usize, u64),
        mut probe: usize,
        aim: (usize, Position),
        visitor: &mut Visitor<'_, '_>,
    ) -> Flow {
        while probe < LANES && (probe == 0 || alive.count_ones() as usize > CONFIG.few_candidates) {
            let column = self.take_column(side, probe);
            let block = &column[start..column.len().min(start + LANES)];
            alive &= self.hits(end, aim.0, self.problem.probes[probe], block);
            self.work += 3 * Ticks::from(L::BITS) / 2;
            match side {
                Side::Pool => self.columns.0[probe] = column,
                Side::Frontier => self.frontier.columns.0[probe] = column,
            }
            probe += 1;
        }
        while alive != 0 {
            self.confirm(side, start + alive.trailing_zeros() as usize, end, aim, visitor)?;
            alive &= alive - 1;
        }
        Ok(())
    }

    /// A bit for each of `words` that, in the hole of `end`, gives `goal` in `lane`.
    pub(super) fn hits(&mut self, end: End<'_>, goal: usize, lane: usize, words: &[L]) -> u64 {
        let (hole, wanted) = (self.ends.hole(), self.wanted(goal, lane));
        let mut scratch = std::mem::take(&mut self.values.scratch);
        let hits = vectorized(
            #[inline(always)]
            || {
                let results = end.operation.run(
                    &mut scratch,
                    #[inline(always)]
                    |position, lanes| match <&[L; LANES]>::try_from(words) {
                        _ if end.args[position] != hole => {
                            lanes.fill(self.values.word(end.args[position])[lane])
                        }
                        Ok(words) => lanes.0 = *words,
                        Err(_) => lanes[..words.len()].copy_from_slice(words),
                    },
                );
                let (bits, care) = (L::new(wanted.bits), L::new(wanted.care));
                let is_hit = |word: &L| L::new(word.get() & care.get()) == bits;
                // Most blocks have no hit, and counting is cheaper than gathering the bits.
                if results.iter().map(|word| u32::from(is_hit(word))).sum::<u32>() == 0 {
                    return 0;
                }
                let hits = results.iter().map(|word| u64::from(is_hit(word)));
                hits.enumerate().fold(0, |hits, (n, hit)| hits | hit << n)
            },
        );
        self.values.scratch = scratch;
        hits
    }

    /// Runs a candidate and `end` on every sample, and reports them if they give the goal.
    fn confirm(
        &mut self,
        side: Side,
        candidate: usize,
        end: End<'a>,
        (goal, at): (usize, Position),
        visitor: &mut Visitor<'_, '_>,
    ) -> Flow {
        let (operation, (args, reads)) = if side == Side::Pool {
            let Move { operation, args, reads, .. } = self.pool[candidate];
            (operation, (args, reads))
        } else {
            let Frontier { groups, tuples, .. } = &self.frontier;
            let (operation, chunk, first) =
                &groups[groups.partition_point(|group| group.2 <= candidate) - 1];
            (*operation, tuples[chunk.start + candidate - first])
        };
        if operation.plain != end.operation.plain
            || at.unread & !reads & !end.reads != 0
            || at.spent + operation.price + end.operation.price >= self.pass.bound
        {
            return Ok(());
        }
        match self.finish(&[(operation, args), (end.operation, end.args)], goal) {
            Some(graph) => self.report(graph, visitor),
            None => Ok(()),
        }
    }

    /// The path and then the plain `steps`, each with the result before it in its hole, as a
    /// graph. `None` unless they give `goal` on every sample.
    pub(super) fn finish(
        &mut self,
        steps: &[(&'a Operation<'a>, Args)],
        goal: usize,
    ) -> Option<Graph> {
        self.work += 3 * Ticks::from(L::BITS) * steps.len() as Ticks;
        let (first, hole) = (self.values.next(), self.ends.hole());
        let mut moves = SmallVec::<Move<'a>, 2>::new();
        for &(operation, args) in steps {
            let args = args
                .map(|arg| moves.last().filter(|_| arg == hole).map_or(arg, |last| last.result));
            let result = self.values.apply(operation, &args).expect("a plain operation runs");
            moves.push(Move { operation, args, reads: 0, result });
        }
        let graph = self.reaches(moves[steps.len() - 1].result, goal).then(|| {
            moves.iter().for_each(|&next| _ = self.enter(next));
            let graph = self.graph();
            moves.iter().for_each(|_| self.leave());
            graph
        });
        self.values.truncate(first);
        graph
    }
}
