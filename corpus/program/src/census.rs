//! Counts the windows of programs.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::{BitLiveness, Dataflow, Function, Graph, Step, Windows};

/// How often each window occurs.
#[derive(Clone, Debug, Default)]
pub struct Census {
    windows: FxHashMap<Graph, Tally>,
    /// How many instructions were read, barriers included.
    pub steps: u64,
}

/// What is known of one window.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// In how many places it stands.
    pub count: u64,
    /// The sum of those places' weights.
    pub weight: u64,
    /// The bytes that those places take beyond their largest opcode, each times its weight.
    pub excess: u64,
    /// The first of them.
    pub example: String,
}

impl Census {
    /// Counts every window of up to `limit` instructions that ends at each step of `function`.
    /// `weight` and `place` say how much a step counts, and where it is.
    pub fn add(
        &mut self,
        dataflow: &Dataflow<'_>,
        function: &Function,
        limit: usize,
        weight: impl Fn(&Step) -> u64,
        place: impl Fn(&Step) -> String,
    ) {
        let demands = BitLiveness::of(dataflow.machine, function);
        for block in function.blocks.node_indices() {
            let (steps, live) =
                (&function.blocks[block].steps, &demands.within(dataflow.machine, function, block));
            self.steps += steps.len() as u64;
            for (root, step) in steps.iter().enumerate() {
                let of_size = |size| {
                    Windows { dataflow, steps, live, keeps_accesses: true }
                        .at(root, size)
                        .filter(|window| window.members.len() == size)
                };
                for window in (1..=limit).map_while(of_size) {
                    let code = || window.members.iter().filter_map(|&at| steps[at].instruction());
                    let size = dataflow.machine.exact_total(code()).size;
                    let largest = code().map(|inst| dataflow.machine[inst.opcode].cost.size).max();
                    let excess = u64::from(size.saturating_sub(largest.unwrap_or(0)));
                    let tally = self
                        .windows
                        .entry(window.graph)
                        .or_insert_with(|| Tally { example: place(step), ..Tally::default() });
                    tally.count += 1;
                    tally.weight = tally.weight.saturating_add(weight(step));
                    tally.excess = tally.excess.saturating_add(excess.saturating_mul(weight(step)));
                }
            }
        }
    }

    /// Takes in the counts of code that comes after.
    pub fn merged(mut self, later: Census) -> Census {
        self.steps += later.steps;
        for (graph, Tally { count, weight, excess, example }) in later.windows {
            let tally = self.windows.entry(graph).or_insert(Tally { example, ..Tally::default() });
            tally.count += count;
            tally.weight = tally.weight.saturating_add(weight);
            tally.excess = tally.excess.saturating_add(excess);
        }
        self
    }

    /// The heaviest first, and then the most frequent.
    pub fn ranked(&self) -> Vec<(&Graph, &Tally)> {
        let mut all: Vec<_> = self.windows.iter().collect();
        all.sort_by_cached_key(|&(graph, tally)| {
            (
                Reverse((tally.weight, tally.count)),
                graph.nodes.len(),
                &graph.nodes,
                format!("{:?}", graph.immediates),
            )
        });
        all
    }
}
