//! Lists the graphs of one length, as replacements in the bank and as patterns in groups.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use synth_isa::expr::Expr;
use synth_isa::term::simd::Lane;
use synth_isa::{Cost, Error, ErrorKind, Operand};
use synth_program::{Graph, Value};

use super::bank::{self, Entry, Rank};
use super::lenient::Lenient;
use super::shapes::{self, Form, mix};
use super::{Counts, Learner, Stage, discover};

/// A form that could be a pattern. These sort into the order in which they are worked on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Listed {
    pub group: Group,
    pub batch: Batch,
    pub form: Form,
}

/// A hash of the opcodes of a pattern, whatever their order.
pub(super) type Group = u32;

/// Orders patterns so that a rule comes before those that it could make needless: cheaper ones,
/// then those with fewer live results, more distinct inputs and fewer zeros.
pub(super) type Batch = (Rank, u8, Reverse<u8>, u8);

const BORROWED: &str = "no group is at work while graphs are listed";

impl<L: Lane> Learner<'_, L> {
    /// Refuses a search that would not fit in memory.
    pub(super) fn check_size(&self) -> Result<(), Error> {
        const SHAPE_BYTES: f64 = 80.0;
        let grammar = self.shapes.grammar;
        let (shapes, entries) = grammar.estimate(|graph| {
            let mut entries = 0;
            grammar.for_each_live(graph, |_, graph| {
                entries +=
                    self.pools.product(&grammar.immediates(graph), bank::breadth(graph)).count()
            });
            entries as f64
        });
        let needed = shapes * SHAPE_BYTES + entries * size_of::<Entry>() as f64;
        let allowed = self.settings.memory as f64;
        if needed <= allowed && shapes.max(entries) < f64::from(u32::MAX) {
            return Ok(());
        }
        let gib = |bytes: f64| bytes / f64::from(1 << 30);
        let message = format!(
            "this search has about {shapes:.1e} graphs and needs about {:.1} GiB, with {:.1} GiB to be had; \
             a lower length, or fewer instructions, constants or inputs, would need less",
            gib(needed),
            gib(allowed)
        );
        Err(Error::of(ErrorKind::SearchTooLarge, message))
    }

    /// Adds the graphs of the next length to the bank, and returns the patterns among them.
    pub(super) fn list(&mut self, length: usize) -> Result<(Vec<Listed>, Counts), Error> {
        // Shapes and costs are numbered among those that the longest length allows.
        let memo = self.memo.within(("list", length, self.settings.max_length));
        let started = Instant::now();
        self.progress.begin(Stage::Enumerate, Some(length), 0);
        let level = memo.once("shapes", || self.shapes.next_level())?;
        let shapes = Arc::get_mut(&mut self.shapes).expect(BORROWED).push(level);
        let (forms, patterns, graphs) = memo.once("forms", || self.enumerate(length, shapes))?;
        self.times.add(Stage::Enumerate, started);

        let started = Instant::now();
        self.progress.begin(Stage::Fingerprint, Some(length), forms.len());
        let advance = |steps| self.progress.advance(steps);
        let entries = memo.once("bank", || {
            self.bank.run(&self.shapes, &forms, &self.pools, &self.tests.blocks[0], &advance)
        })?;
        let counts = Counts { graphs, replacements: entries.len() as u64, ..Counts::default() };
        Arc::get_mut(&mut self.bank).expect(BORROWED).push(entries, Arc::clone(&self.pools));
        self.lenient = Lenient::new(&self.bank, &self.shapes, &self.tests.blocks[0]).into();
        self.times.add(Stage::Fingerprint, started);
        Ok((patterns, counts))
    }

    /// The forms that no rule improves whatever their constants, those of them that could be
    /// patterns, and how many forms there were in all.
    fn enumerate(
        &self,
        length: usize,
        shapes: std::ops::Range<u32>,
    ) -> (Vec<Form>, Vec<Listed>, u64) {
        self.progress.begin(Stage::Enumerate, Some(length), shapes.len());
        let grammar = self.shapes.grammar;
        let symbol = |n| Operand::Symbolic(Expr::name(format!("C{n}")));
        let symbols = || (0..length * 8).map(symbol).collect::<Vec<_>>();
        let list = |symbols: &mut Vec<Operand>, chunk: Vec<u32>| {
            let (mut forms, mut patterns, mut count) = (Vec::new(), Vec::new(), 0);
            for &shape in &chunk {
                let mut graph = self.shapes.graph(shape);
                if self.settings.constants {
                    graph.immediates = symbols[..graph.immediates.len()].into();
                }
                let group = group(&graph);
                grammar.for_each_live(&mut graph, |live, graph| {
                    if !self.settings.complete && self.is_far_fetched(graph) {
                        return;
                    }
                    count += 1;
                    if !discover::is_achieved(self, &self.rewriter, graph, None) {
                        let form = Form { shape, live };
                        // Without its flags a replacement does at least as well.
                        if discover::relaxed(self.dataflow, graph).next().is_none() {
                            forms.push(form);
                        }
                        let listed = self.batch(graph).map(|batch| Listed { group, batch, form });
                        patterns.extend(listed);
                    }
                });
            }
            self.progress.advance(chunk.len());
            (forms, patterns, count)
        };
        let parts: Vec<_> = shapes.into_par_iter().chunks(1024).map_init(symbols, list).collect();
        let (mut forms, mut patterns, mut count) = (Vec::new(), Vec::new(), 0);
        for part in parts {
            forms.extend(part.0);
            patterns.extend(part.1);
            count += part.2;
        }
        patterns.par_sort_unstable();
        (forms, patterns, count)
    }

    /// Long arithmetic with constants and several results is most of all graphs, and hardly a rule of
    /// it ever applies.
    fn is_far_fetched(&self, graph: &Graph) -> bool {
        graph.nodes.len() > 2
            && !graph.immediates.is_empty()
            && self.shapes.grammar.results(graph) > self.most_results
            && graph.nodes.iter().filter(|node| !self.dataflow.is_pure(node.opcode)).count() < 2
    }

    /// `None` if the graph is already as cheap as its results allow, or falls into parts.
    /// Parts can share only a constant, which is too rare for any but a complete table.
    fn batch(&self, graph: &Graph) -> Option<Batch> {
        let (grammar, machine) = (self.shapes.grammar, self.dataflow.machine);
        let (cost, results) =
            (graph.cost(self.dataflow), grammar.results(graph).div_ceil(self.most_results));
        if results > 1 {
            let metric = self.settings.metric;
            let costs = grammar.opcodes.iter().map(|&opcode| machine[opcode].cost);
            let cheapest = costs.min_by_key(|&cost| metric.rank(cost))?;
            if !metric.prefers(std::iter::repeat_n(cheapest, results).sum::<Cost>(), cost) {
                return None;
            }
        }
        let args = graph.nodes.iter().flat_map(|node| &node.args);
        let zeros = args.filter(|arg| matches!(arg, Value::Zero(_))).count();
        let inputs = Reverse((graph.inputs.len() + graph.immediates.len()) as u8);
        (self.settings.complete || shapes::is_connected(graph))
            .then(|| (self.bank.rank(cost), graph.outputs.len() as u8, inputs, zeros as u8))
    }
}

fn group(graph: &Graph) -> Group {
    let mut opcodes: SmallVec<_, 8> = graph.nodes.iter().map(|node| node.opcode).collect();
    opcodes.sort_unstable();
    (opcodes.iter().fold(0, |hash, opcode| mix(hash, opcode.index() as u64)) >> 32) as Group
}
