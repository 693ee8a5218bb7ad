//! Learns a machine's rule table from its description.
//!
//! For each length in turn, `listing` enumerates `shapes` (dataflow graphs), and the `bank` runs
//! them with constants and files them by fingerprint. Then `groups` takes each as a pattern, the
//! cheapest and most general first. `discover` looks up cheaper equals that no known rule reaches,
//! and `infer_rules` has `generalize` turn their constants into symbols, infer a condition
//! (`generalize::condition_inference`) and prove the rule. At the end `minimize` drops what later
//! rules made needless.
//!
//! Patterns are worked on in batches that share a frozen table, and all budgets are in work, so
//! the result does not depend on the threads, nor on how the run is cut into `shard`s.

mod bank;
mod config;
mod constants;
mod context;
mod corpus;
mod discover;
mod dropped;
mod effort;
mod equalities;
mod finish;
mod generality;
mod generalize;
mod groups;
mod infer_rules;
mod lenient;
mod listing;
mod minimize;
mod pair_evaluator;
mod pools;
mod record;
mod settings;
mod shapes;
mod shard;
pub mod state;
mod summary;
mod technique;
mod to_rule;

use std::sync::Arc;

use bank::Bank;
use config::CONFIG;
pub use dropped::{Dropped, Reason, dropped_csv};
use generality::Generality;
pub use generalize::{Coverage, General, coverage, general_rules, generalize};
use lenient::Lenient;
use listing::Group;
use pools::Pools;
use rayon::prelude::*;
use record::{Found, Record};
use serde::{Deserialize, Serialize};
pub use settings::Settings;
use shapes::{Grammar, Shapes};
pub use shard::{Part, Parts, Shard};
pub use summary::{Counts, Progress, Stage, Times};
use synth_check::{ByWidth, Proved, Widths, dataflow};
use synth_isa::description::Description;
use synth_isa::term::simd::{Lane, Tests};
use synth_isa::{Claim, Error, Machine, Metric, OpcodeId, Rule};
use synth_program::{Census, Dataflow, Slot};
use synth_reports::{Kind, NewRow, Origin, Technique, write_table};
use synth_search::lower::Lowered;
use synth_search::rewrite::Rewriter;

use crate::state::{Memo, meaning};

/// The longest pattern that can be asked for.
pub const MAX_LENGTH: usize = 8;

/// A machine this narrow has so few constants that none is rare.
const NARROW: u32 = 8;

/// A rule of a learned table.
#[derive(Clone, Debug)]
pub struct Learned {
    /// The rule.
    pub rule: Proved<Rule>,
    /// An instance of it, with no symbols.
    pub example: Rule,
    /// What kind of rule it is.
    pub technique: Technique,
    /// What it gains.
    pub kind: Kind,
    /// In how many of a million places of random code it applies, by estimate.
    pub generality: f64,
    /// The widths at which it is proved, if the machine has a width parameter.
    pub widths: Vec<u32>,
    /// Those at which it is wrong.
    pub refuted_widths: Vec<u32>,
    /// Those at which the solver gave up.
    pub undecided_widths: Vec<u32>,
    /// In how many places of the corpus it applies, if it was learned from one.
    pub occurrences: Option<u64>,
}

impl Learned {
    /// A rule that was made from given rewrites, as a row.
    pub fn of(
        dataflow: &Dataflow<'_>,
        metric: Metric,
        general: General,
        widths: &Widths<'_>,
    ) -> Result<Self, Error> {
        let level = technique::kind_if_level(dataflow, &general.rule);
        let learned = Learned::new(dataflow, metric, general.rule, general.example, level);
        Learned { generality: Generality::new(dataflow).of(&learned.rule), ..learned }
            .at_widths(widths, &Memo::default())
    }

    fn new(
        dataflow: &Dataflow<'_>,
        metric: Metric,
        rule: Proved<Rule>,
        example: Rule,
        level: Kind,
    ) -> Self {
        let [before, after] =
            [&rule.pattern, &rule.replacement].map(|code| dataflow.machine.cost(code));
        let kind = if metric.prefers(after, before) { Kind::Cheaper } else { level };
        let technique = technique::classify(dataflow, metric, &rule);
        let (generality, widths, refuted_widths, undecided_widths, occurrences) =
            Default::default();
        Learned {
            rule,
            example,
            technique,
            kind,
            generality,
            widths,
            refuted_widths,
            undecided_widths,
            occurrences,
        }
    }

    fn at_widths(self, widths: &Widths<'_>, memo: &Memo) -> Result<Self, Error> {
        let (rule, ByWidth { proved, refuted, undecided }) =
            widths.generalize(self.rule, |text, work| memo.once(text, work))?;
        Ok(Learned {
            rule,
            widths: proved,
            refuted_widths: refuted,
            undecided_widths: undecided,
            ..self
        })
    }
}

/// The result of a run.
#[derive(Clone, Debug)]
pub struct Table {
    /// Those that apply most generally first.
    pub rules: Vec<Learned>,
    /// What was left out.
    pub dropped: Vec<Dropped>,
    /// How many candidates each stage passed on.
    pub counts: Counts,
    /// How long each stage took.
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
    Run { description, params, settings, progress, memo: &Memo::default() }.table()
}

/// Rules as the bytes of a table.
pub fn to_csv(machine: &Machine, origin: &Origin, rules: &[Learned]) -> Vec<u8> {
    let rows = rules.iter().map(|learned| NewRow {
        rule: &learned.rule,
        example: &learned.example,
        technique: learned.technique,
        kind: learned.kind,
        generality: learned.generality,
        widths: [&learned.widths, &learned.refuted_widths, &learned.undecided_widths],
        occurrences: learned.occurrences,
    });
    write_table(machine, origin, rows)
}

/// A run of the learner that can be resumed, or done in parts.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// The machine.
    pub description: &'a Description,
    /// Changes to its parameters.
    pub params: &'a [(String, i128)],
    /// What to learn.
    pub settings: &'a Settings,
    /// Who is told how it is getting on.
    pub progress: &'a dyn Progress,
    /// Where work is kept, and looked for before it is done.
    pub memo: &'a Memo,
}

/// What the search found, in whole or in part.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Findings {
    /// The results of all patterns but the longest.
    shorter: Record,
    /// The results of the longest patterns, in the order of their groups.
    longest: Vec<(Group, Record)>,
    times: Times,
}

/// Evaluates `$work` with a fresh learner whose lanes suit the machine.
macro_rules! with_learner {
    ($run:expr, |$learner:ident| $work:expr) => {
        $run.with_grammar(|grammar, settings| match Lowered::widest(grammar.dataflow.machine) {
            ..=32 => {
                let $learner = Learner::<u32>::new(grammar, settings, $run)?;
                $work
            }
            _ => {
                let $learner = Learner::<u64>::new(grammar, settings, $run)?;
                $work
            }
        })
    };
}

impl Run<'_> {
    /// Does all of it.
    pub fn table(&self) -> Result<Table, Error> {
        self.finish(&self.search(Some(Shard::WHOLE))?)
    }

    /// Learns from the `most` frequent windows of a corpus, and enumerates nothing. The rules
    /// that apply most often come first.
    pub fn corpus(&self, census: &Census, most: usize) -> Result<Table, Error> {
        let findings = with_learner!(self, |learner| learner.study(census, most))?;
        let mut table = with_learner!(self, |learner| learner.finish(&findings, self, false))?;
        let machine = self.description.build(self.params)?;
        let dataflow = dataflow(&machine);
        corpus::count(
            &mut Rewriter::new(&dataflow, self.settings.metric),
            census,
            &mut table.rules,
        );
        Ok(table)
    }

    /// Adds rules for `rewrites`, which are right in their contexts, to a table from a corpus.
    pub fn add_rewrites(&self, table: &mut Table, rewrites: &[Claim]) -> Result<(), Error> {
        self.with_grammar(|grammar, settings| {
            let (widths, generality) =
                (self.widths(grammar.dataflow.machine), Generality::new(grammar.dataflow));
            let rules = corpus::in_context(grammar, settings.metric, &table.rules, rewrites);
            table.counts.proved += rules.len() as u64;
            let finished = |learned: Learned| {
                Learned { generality: generality.of(&learned.rule), ..learned }
                    .at_widths(&widths, &Memo::default())
            };
            table.rules.extend(rules.into_par_iter().map(finished).collect::<Result<Vec<_>, _>>()?);
            table.rules.sort_by_key(|learned| std::cmp::Reverse(learned.occurrences));
            Ok(())
        })
    }

    /// Does what every shard needs, for the memo to keep. Returns how many rules that gave.
    pub fn prepare(&self) -> Result<usize, Error> {
        Ok(self.search(None)?.shorter.rule_count())
    }

    fn search(&self, shard: Option<Shard>) -> Result<Findings, Error> {
        with_learner!(self, |learner| learner.search(shard))
    }

    fn finish(&self, findings: &Findings) -> Result<Table, Error> {
        with_learner!(self, |learner| learner.finish(findings, self, true))
    }

    fn widths<'m>(&self, machine: &'m Machine) -> Widths<'m> {
        let widths = Widths::new(self.description, self.params, machine);
        if self.settings.all_widths {
            widths.with_all(self.description, self.params)
        } else {
            widths
        }
    }

    fn with_grammar<T>(
        &self,
        work: impl FnOnce(Grammar<'_>, &Settings) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (machine, settings) = (self.description.build(self.params)?, self.settings);
        if !(1..=MAX_LENGTH).contains(&settings.max_length) {
            return Err(Error::new(format!("the length must be from 1 to {MAX_LENGTH}")));
        }
        let settings = &Settings {
            complete: settings.complete || machine.word() <= NARROW,
            ..settings.clone()
        };
        let dataflow = dataflow(&machine);
        let mut opcodes =
            synth_search::alphabet::opcodes(&machine, &settings.only, &settings.without)?;
        opcodes.retain(|&opcode| settings.constants || needs_no_constant(&dataflow, opcode));
        let max_inputs = settings.max_inputs.unwrap_or(usize::MAX);
        let grammar = Grammar {
            dataflow: &dataflow,
            opcodes: &opcodes,
            max_length: settings.max_length,
            max_inputs,
        };
        work(grammar, settings)
    }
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
    /// Saved work, in the context of this machine and these settings.
    memo: Memo,
    shapes: Arc<Shapes<'a>>,
    tests: Tests<L>,
    pools: Arc<Pools>,
    bank: Arc<Bank>,
    lenient: Arc<Lenient>,
    generality: Arc<Generality<'a>>,
    /// Rule n is `found[n]`, except in the learner of a group.
    rewriter: Rewriter<'a>,
    /// The most registers, other than flags, that one opcode writes.
    most_results: usize,
    found: Vec<Found>,
    counts: Counts,
    times: Times,
}

impl<'a, L: Lane> Learner<'a, L> {
    fn new(grammar: Grammar<'a>, settings: &'a Settings, run: &Run<'a>) -> Result<Self, Error> {
        let dataflow = grammar.dataflow;
        let results = |&opcode| grammar.results(&pools::alone(grammar, opcode));
        Ok(Learner {
            dataflow,
            settings,
            progress: run.progress,
            memo: run.memo.within((
                "learn",
                meaning(run.description, dataflow.machine)?,
                settings.key(),
            )),
            shapes: Shapes::new(grammar).into(),
            tests: Tests::new(&Lowered::widths(dataflow.machine), CONFIG.test_blocks),
            pools: Pools::new(grammar, None, settings.constants).into(),
            bank: Bank::new(grammar, settings.metric).into(),
            lenient: Arc::default(),
            generality: Generality::new(dataflow).into(),
            rewriter: Rewriter::new(dataflow, settings.metric),
            most_results: grammar.opcodes.iter().map(results).fold(1, usize::max),
            found: Vec::new(),
            counts: Counts::default(),
            times: Times::default(),
        })
    }

    /// Of the longest patterns, only those of `shard` are tried.
    fn search(mut self, shard: Option<Shard>) -> Result<Findings, Error> {
        self.check_size()?;
        let (mut findings, mut listed) = (Findings::default(), Vec::new());
        for reach in 1..=self.settings.max_length {
            let (patterns, counts) = self.list(reach)?;
            listed.push(patterns);
            findings.shorter += counts.into();
            // Shorter patterns get another turn, since a longer replacement can be cheaper.
            for (patterns, length) in listed.iter().zip(1..self.settings.max_length) {
                for (_, record) in self.learn(length, reach, patterns, Shard::WHOLE)? {
                    self.absorb(&record)?;
                    findings.shorter += record;
                }
                if reach == 1 && length == 1 {
                    let record = self.memo.once("context", || self.record(self.context_rules()))?;
                    self.absorb(&record)?;
                    findings.shorter += record;
                }
                let (grammar, constants) = (self.shapes.grammar, self.settings.constants);
                self.pools = Pools::new(grammar, Some(&self.rewriter), constants).into();
            }
        }
        if let (Some(shard), Some(patterns)) = (shard, listed.last()) {
            findings.longest = self.learn(listed.len(), listed.len(), patterns, shard)?;
        }
        Ok(Findings { times: self.times, ..findings })
    }
}
