//! Learns a machine's rule table from its description.
//!
//! For each length in turn: `shapes` lists dataflow graphs, and `bank` runs them with constants
//! and groups them by fingerprint. Then each is taken as a pattern, the cheapest and most general
//! first: `discover` looks up cheaper equals that no known rule reaches, and `settle` has them
//! generalized and proved. At the end `minimize` drops what later rules made needless.
//!
//! Patterns are worked on in batches that share a frozen table, and all budgets are in work, so
//! the result does not depend on the threads.

mod bank;
mod bench;
mod constants;
mod discover;
mod effort;
mod equalities;
mod generalize;
mod minimize;
mod pools;
mod settle;
mod shapes;
mod spell;
mod summary;
mod technique;
mod widths;

use std::time::Instant;

use rayon::prelude::*;
use synth_corpus::{Dataflow, Graph, Slot, Value};
use synth_isa::description::Description;
use synth_isa::expr::Expr;
use synth_isa::{Cost, Error, Metric, OpcodeId, Operand, Rule};
use synth_reports::Technique;

use crate::prove::{Proved, dataflow};
use crate::rewrite::Rewriter;
use crate::simd::{Lane, Lowered, Tests};
use bank::{Bank, Entry};
use bench::Bench;
use pools::Pools;
use settle::{Found, Harvest};
use shapes::{Form, Grammar, Shapes};
pub use summary::{Counts, Progress, Stage, Times};
pub use widths::Widths;

/// The longest pattern that can be asked for.
pub const MAX_LENGTH: usize = 8;

/// A machine this narrow has so few constants that none is rare.
pub const NARROW: u32 = 8;

/// Blocks of tests that a candidate passes before it is generalized.
const TEST_BLOCKS: usize = 12;

/// What to learn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The most instructions on either side of a rule.
    pub max_length: usize,
    /// The most registers that a pattern reads.
    pub max_inputs: Option<usize>,
    /// The cost that rules lower.
    pub metric: Metric,
    /// The mnemonics to use; all if empty.
    pub only: Vec<String>,
    /// The mnemonics to leave out.
    pub without: Vec<String>,
    /// Whether to use immediates, other than address offsets of 0.
    pub constants: bool,
    /// Whether to keep a rule, however narrow, for every pattern whose immediates are 0, 1, -1
    /// or the width less one. That is so anyway up to [`NARROW`] bits.
    pub complete: bool,
    /// Whether to learn equalities that save nothing, too.
    pub equal_cost: bool,
    /// A search that would need more bytes than this is refused.
    pub memory: u64,
}

impl Default for Settings {
    fn default() -> Self {
        let (only, without) = Default::default();
        Settings {
            max_length: 3,
            max_inputs: None,
            metric: Metric::Time,
            only,
            without,
            constants: true,
            complete: false,
            equal_cost: false,
            memory: 8 << 30,
        }
    }
}

/// A rule of a learned table.
#[derive(Clone, Debug)]
pub struct Learned {
    /// The rule.
    pub rule: Proved<Rule>,
    /// An instance of it, with no symbols.
    pub example: Rule,
    /// What kind of rule it is.
    pub technique: Technique,
    /// The widths at which it is proved, if the machine has a width parameter.
    pub widths: Vec<u32>,
}

/// The result of a run.
#[derive(Clone, Debug)]
pub struct Table {
    /// Short patterns first.
    pub rules: Vec<Learned>,
    /// How they were come by.
    pub counts: Counts,
    /// How long that took.
    pub times: Times,
}

/// Learns the rules of the machine that `description` gives with `params`, on the current
/// rayon pool.
pub fn learn(
    description: &Description,
    params: &[(String, i128)],
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<Table, Error> {
    let machine = description.build(params)?;
    if !(1..=MAX_LENGTH).contains(&settings.max_length) {
        return Err(Error::new(format!("the length must be from 1 to {MAX_LENGTH}")));
    }
    let settings =
        &Settings { complete: settings.complete || machine.word() <= NARROW, ..settings.clone() };
    let dataflow = dataflow(&machine);
    let mut opcodes = crate::alphabet::opcodes(&machine, &settings.only, &settings.without)?;
    opcodes.retain(|&opcode| settings.constants || needs_no_constant(&dataflow, opcode));
    let max_inputs = settings.max_inputs.unwrap_or(usize::MAX);
    let grammar = Grammar {
        dataflow: &dataflow,
        opcodes: &opcodes,
        max_length: settings.max_length,
        max_inputs,
    };
    let (found, counts, mut times) = match Lowered::widest(&machine) {
        ..=32 => Learner::<u32>::new(grammar, settings, progress).run()?,
        _ => Learner::<u64>::new(grammar, settings, progress).run()?,
    };

    let started = Instant::now();
    progress.begin(Stage::Widths, None, found.len());
    let widths = Widths::new(description, params, &machine);
    let finish = |(rule, example): (Proved<Rule>, Rule)| {
        let technique = technique::classify(&dataflow, settings.metric, &rule);
        let (rule, widths) = widths.generalize(rule);
        progress.advance(1);
        Learned { rule, example, technique, widths }
    };
    let rules = found.into_par_iter().with_max_len(8).map(finish).collect();
    times.add(Stage::Widths, started);
    Ok(Table { rules, counts, times })
}

/// An address with a base register may have an offset, which is then 0.
fn needs_no_constant(dataflow: &Dataflow<'_>, opcode: OpcodeId) -> bool {
    let (effect, args) = (&dataflow.machine[opcode].effect, &dataflow.signature(opcode).args);
    let addresses = effect
        .terms
        .reachable(effect.accesses.iter().map(|&(_, access)| effect.terms[access].operands()[1]));
    let in_address =
        |port| effect.reads.iter().any(|&(read, leaf)| read == port && addresses[leaf.index()]);
    let has_base =
        args.iter().any(|&(port, slot)| matches!(slot, Slot::Value(_)) && in_address(port));
    args.iter()
        .all(|&(port, slot)| matches!(slot, Slot::Value(_)) || (has_base && in_address(port)))
}

struct Learner<'a, L: Lane> {
    dataflow: &'a Dataflow<'a>,
    settings: &'a Settings,
    progress: &'a dyn Progress,
    shapes: Shapes<'a>,
    tests: Tests<L>,
    pools: Pools,
    bank: Bank,
    /// Rule n is `found[n]`.
    rewriter: Rewriter<'a>,
    /// The most registers, other than flags, that one opcode writes.
    most_results: usize,
    found: Vec<Found>,
    counts: Counts,
    times: Times,
}

/// Orders patterns so that a rule comes before those that it could make needless: cheaper ones,
/// then those with fewer live results, more distinct inputs and fewer zeros.
type Batch = (bank::Rank, u8, std::cmp::Reverse<u8>, u8);

type Rules = Vec<(Proved<Rule>, Rule)>;

impl<'a, L: Lane> Learner<'a, L> {
    fn new(grammar: Grammar<'a>, settings: &'a Settings, progress: &'a dyn Progress) -> Self {
        let rewriter = Rewriter::new(grammar.dataflow, settings.metric);
        Learner {
            dataflow: grammar.dataflow,
            settings,
            progress,
            shapes: Shapes::new(grammar),
            tests: Tests::new(&Lowered::widths(grammar.dataflow.machine), TEST_BLOCKS),
            pools: Pools::new(grammar, None, settings.constants),
            bank: Bank::new(grammar, settings.metric),
            rewriter,
            most_results: grammar
                .opcodes
                .iter()
                .map(|&opcode| grammar.results(&pools::alone(grammar, opcode)))
                .fold(1, usize::max),
            found: Vec::new(),
            counts: Counts::default(),
            times: Times::default(),
        }
    }

    fn run(mut self) -> Result<(Rules, Counts, Times), Error> {
        self.check_size()?;
        let mut patterns: Vec<Vec<(Batch, Form)>> = Vec::new();
        for length in 1..=self.settings.max_length {
            let (forms, own_patterns) = self.enumerate(length);
            patterns.push(own_patterns);
            self.fingerprint(length, &forms);
            drop(forms);
            // Shorter patterns get another turn, since a longer replacement can be cheaper.
            for (shorter, patterns) in patterns.iter().enumerate() {
                self.learn(shorter + 1, length, patterns);
                self.pools =
                    Pools::new(self.shapes.grammar, Some(&self.rewriter), self.settings.constants);
            }
        }
        let started = Instant::now();
        let mut rules = self.minimize();
        self.times.add(Stage::Minimize, started);
        if self.settings.equal_cost {
            let started = Instant::now();
            self.progress.begin(Stage::Equalities, None, 0);
            rules.extend(self.equalities());
            self.times.add(Stage::Equalities, started);
        }
        Ok((rules, self.counts, self.times))
    }

    fn check_size(&self) -> Result<(), Error> {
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
        let (needed, allowed) = (
            shapes * SHAPE_BYTES + entries * size_of::<Entry>() as f64,
            self.settings.memory as f64,
        );
        if needed <= allowed && shapes.max(entries) < f64::from(u32::MAX) {
            return Ok(());
        }
        let gib = |bytes: f64| bytes / f64::from(1 << 30);
        Err(Error::new(format!(
            "this search has about {shapes:.1e} graphs and needs about {:.1} GiB, with {:.1} GiB to be had: lower --max-length, \
             choose fewer instructions with --only or --without, or give --no-constants or --max-inputs",
            gib(needed),
            gib(allowed)
        )))
    }

    /// The forms of `length` that no rule improves whatever their constants, and those of them
    /// that could be patterns.
    fn enumerate(&mut self, length: usize) -> (Vec<Form>, Vec<(Batch, Form)>) {
        let started = Instant::now();
        self.progress.begin(Stage::Enumerate, Some(length), 0);
        let shapes = self.shapes.grow();
        self.progress.begin(Stage::Enumerate, Some(length), shapes.len());
        let grammar = self.shapes.grammar;
        let symbols = || {
            (0..length * 8)
                .map(|n| Operand::Symbolic(Expr::name(format!("C{n}"))))
                .collect::<Vec<_>>()
        };
        let list = |symbols: &mut Vec<Operand>, chunk: Vec<u32>| {
            let (mut forms, mut count) = (Vec::new(), 0);
            for &shape in &chunk {
                let mut graph = self.shapes.graph(shape);
                if self.settings.constants {
                    graph.immediates = symbols[..graph.immediates.len()].into();
                }
                grammar.for_each_live(&mut graph, |live, graph| {
                    count += 1;
                    if !discover::is_achieved(self, &self.rewriter, graph, None) {
                        forms.push((self.batch(graph), Form { shape, live }));
                    }
                });
            }
            self.progress.advance(chunk.len());
            (forms, count)
        };
        let parts: Vec<(Vec<_>, u64)> =
            shapes.into_par_iter().chunks(1024).map_init(symbols, list).collect();
        self.counts.graphs += parts.iter().map(|(_, count)| count).sum::<u64>();
        let listed = || parts.iter().flat_map(|(forms, _)| forms);
        let mut patterns: Vec<(Batch, Form)> =
            listed().filter_map(|&(batch, form)| Some((batch?, form))).collect();
        patterns.par_sort_unstable();
        let forms = listed().map(|&(_, form)| form).collect();
        self.times.add(Stage::Enumerate, started);
        (forms, patterns)
    }

    /// `None` if the graph already has as few and as cheap instructions as its results need, or falls into parts.
    /// Parts can share only a constant, which is too rare for any but a complete table.
    fn batch(&self, graph: &Graph) -> Option<Batch> {
        let (grammar, machine) = (self.shapes.grammar, self.dataflow.machine);
        let (cost, results) =
            (graph.cost(self.dataflow), grammar.results(graph).div_ceil(self.most_results));
        if results > 1 {
            let cheapest = grammar
                .opcodes
                .iter()
                .map(|&opcode| machine[opcode].cost)
                .min_by_key(|&cost| self.settings.metric.rank(cost))?;
            self.settings
                .metric
                .prefers(std::iter::repeat_n(cheapest, results).sum::<Cost>(), cost)
                .then_some(())?;
        }
        let zeros = graph
            .nodes
            .iter()
            .flat_map(|node| &node.args)
            .filter(|arg| matches!(arg, Value::Zero(_)))
            .count();
        let inputs = std::cmp::Reverse((graph.inputs.len() + graph.immediates.len()) as u8);
        (self.settings.complete || shapes::is_connected(graph))
            .then(|| (self.bank.rank(cost), graph.outputs.len() as u8, inputs, zeros as u8))
    }

    fn fingerprint(&mut self, length: usize, forms: &[Form]) {
        let started = Instant::now();
        self.progress.begin(Stage::Fingerprint, Some(length), forms.len());
        let advance = |steps| self.progress.advance(steps);
        self.counts.replacements +=
            self.bank.add(&self.shapes, forms, self.pools.clone(), &self.tests.blocks[0], &advance)
                as u64;
        self.times.add(Stage::Fingerprint, started);
    }

    /// Learns from patterns of `length`, with the replacements of up to `reach` in the bank.
    fn learn(&mut self, length: usize, reach: usize, patterns: &[(Batch, Form)]) {
        let started = Instant::now();
        let is_served =
            |&(batch, _): &(Batch, Form)| length < reach && batch.0 <= self.bank.cheapest(reach);
        let patterns = &patterns[patterns.partition_point(is_served)..];
        self.progress.begin(Stage::Learn, Some(length), patterns.len());
        for batch in patterns.chunk_by(|a, b| a.0 == b.0) {
            let work = |bench: &mut Bench<L>, patterns: &[(Batch, Form)]| {
                let mut harvest = Harvest::default();
                patterns.iter().for_each(|&(_, form)| self.settle(form, bench, &mut harvest));
                self.progress.advance(patterns.len());
                harvest
            };
            let chunks = batch.par_chunks(batch.len().div_ceil(2048)).with_max_len(1);
            for harvest in chunks.map_init(Bench::default, work).collect::<Vec<Harvest>>() {
                harvest.counterexamples.iter().for_each(|test| self.tests.join(test));
                self.counts += harvest.counts;
                for (found, recipe) in harvest.rules {
                    self.rewriter.add_recipe(recipe);
                    self.found.push(found);
                }
            }
        }
        self.times.add(Stage::Learn, started);
    }
}
