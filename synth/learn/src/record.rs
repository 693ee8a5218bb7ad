//! What the search has found, as plain data.
//!
//! Everything passes through this form, whether or not it is saved. So a run that was resumed,
//! or put together from shards, goes on from the very same values as an unbroken one.

use std::ops::AddAssign;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use synth_check::{Proved, ProvedText, Verdict, prove, within};
use synth_isa::term::simd::Lane;
use synth_isa::{Error, Metric, Rule};
use synth_program::Dataflow;
use synth_reports::{Kind, RuleText};

use super::constants::Tuple;
use super::pair_evaluator::Test;
use super::shapes::Outline;
use super::{Counts, Learned, Learner};
use crate::config::CONFIG;
use crate::state::Memo;

/// A proved rule, with the pattern that it was inferred from.
#[derive(Clone, Debug)]
pub(super) struct Found {
    pub rule: Proved<Rule>,
    /// The rule with constants for its symbols.
    pub example: Rule,
    pub outline: Outline,
    /// Tuples that it improves, by which to judge whether other rules do as well.
    pub covers: Vec<Tuple>,
}

/// What was inferred from some patterns.
#[derive(Default)]
pub(super) struct Inferred {
    pub rules: Vec<Found>,
    pub counterexamples: Vec<Test>,
    /// Rewrites whose rule would cover too few constants.
    pub narrow: Vec<RuleText>,
    pub counts: Counts,
}

/// [`Inferred`] as plain data.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Record {
    rules: Vec<FoundText>,
    counterexamples: Vec<Test>,
    counts: Counts,
    undecided: Vec<RuleText>,
    #[serde(default)]
    narrow: Vec<RuleText>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct FoundText {
    rule: ProvedText,
    example: RuleText,
    outline: Outline,
    covers: Vec<Tuple>,
}

/// What this build's prover says of a rule that another build proved.
#[derive(Serialize, Deserialize)]
enum Reproof {
    Proved,
    Refuted,
    Undecided,
}

impl Record {
    pub fn rule_count(&self) -> usize {
        self.rules.len()
    }

    pub fn narrow(&self) -> &[RuleText] {
        &self.narrow
    }

    /// All that later work depends on: the rules, and the counterexamples that joined the tests.
    pub fn key(&self) -> impl Serialize {
        (Vec::from_iter(self.rules.iter().map(|found| found.rule.claim())), &self.counterexamples)
    }

    /// Makes a record of another build fit to be absorbed. Only rules that this one proves stay.
    pub fn prove_again(
        &mut self,
        dataflow: &Dataflow<'_>,
        metric: Metric,
        memo: &Memo,
    ) -> Result<(), Error> {
        let machine = dataflow.machine;
        let decide = |found: &FoundText| {
            let text = found.rule.claim();
            let fault = |error: Error| {
                let cause = error.brief();
                Error::new(format!("the parts' rule `{text}` is not for this description: {cause}"))
            };
            let rule = text.parse(machine).map_err(fault)?;
            let reproof = memo.try_once(text, || {
                Ok(match prove(machine, rule.clone(), &within(CONFIG.patient_work))? {
                    Ok(_) => Reproof::Proved,
                    Err(Verdict::Different(_)) => Reproof::Refuted,
                    Err(_) => Reproof::Undecided,
                })
            })?;
            Ok((rule, reproof))
        };
        let decided: Vec<_> = self.rules.par_iter().map(decide).collect::<Result<_, Error>>()?;
        for (mut found, (rule, reproof)) in std::mem::take(&mut self.rules).into_iter().zip(decided)
        {
            // The other build may have numbered the opcodes otherwise.
            if !found.outline.fits(dataflow, &rule.pattern) {
                (found.outline, found.covers) = Default::default();
                found.outline.length = rule.pattern.len();
            }
            let [before, after] = [&rule.pattern, &rule.replacement].map(|code| machine.cost(code));
            let saves = metric.prefers(after, before) || rule.pattern.len() == 1 && before == after;
            match reproof {
                Reproof::Proved if saves => self.rules.push(found),
                Reproof::Proved | Reproof::Refuted => self.counts.refuted += 1,
                Reproof::Undecided => self.undecided.push(found.rule.claim().clone()),
            }
        }
        self.counterexamples.clear();
        Ok(())
    }
}

impl From<Counts> for Record {
    /// For counts of work that decides nothing.
    fn from(counts: Counts) -> Self {
        Record { counts, ..Record::default() }
    }
}

impl AddAssign for Record {
    fn add_assign(&mut self, other: Record) {
        self.rules.extend(other.rules);
        self.counterexamples.extend(other.counterexamples);
        self.counts += other.counts;
        self.undecided.extend(other.undecided);
        self.narrow.extend(other.narrow);
    }
}

impl<L: Lane> Learner<'_, L> {
    /// A rule whose text does not read back as something proved is of no use in a table, and
    /// counts as undecided.
    pub(super) fn record(&self, inferred: Inferred) -> Record {
        let machine = self.dataflow.machine;
        let Inferred { rules: found, counterexamples, narrow, mut counts } = inferred;
        let mut rules = Vec::new();
        for Found { rule, example, outline, covers } in found {
            let example = RuleText::new(machine, &example);
            match rule.to_text(machine).filter(|_| example.parse(machine).is_ok()) {
                Some(rule) => rules.push(FoundText { rule, example, outline, covers }),
                None => counts.undecided.push(Rule::clone(&rule)),
            }
        }
        let undecided = counts.undecided.drain(..).map(|rule| RuleText::new(machine, &rule));
        Record { rules, counterexamples, undecided: undecided.collect(), narrow, counts }
    }

    /// Adds a record's rules to those known, and its counterexamples to the tests.
    pub(super) fn absorb(&mut self, record: &Record) -> Result<(), Error> {
        for found in self.open(record)? {
            self.rewriter.add(&found.rule);
            self.progress.proved(&self.unfinished(&found.rule, &found.example));
            self.found.push(found);
        }
        record.counterexamples.iter().for_each(|test| self.tests.join(test));
        Ok(())
    }

    /// Tells of a record's rules before they are absorbed, so that an interrupted run has them.
    pub(super) fn announce(&self, record: &Record) -> Result<(), Error> {
        for found in self.rules_of(record)? {
            self.progress.proved(&self.unfinished(&found.rule, &found.example));
        }
        Ok(())
    }

    /// Reads a record's rules, and adds its counts to the learner's.
    pub(super) fn open(&mut self, record: &Record) -> Result<Vec<Found>, Error> {
        let machine = self.dataflow.machine;
        self.counts += record.counts.clone();
        let undecided = record.undecided.iter().filter_map(|text| text.parse(machine).ok());
        self.counts.undecided.extend(undecided);
        self.rules_of(record)
    }

    fn rules_of(&self, record: &Record) -> Result<Vec<Found>, Error> {
        let machine = self.dataflow.machine;
        let read = |FoundText { rule, example, outline, covers }: &FoundText| {
            let (rule, example) = (rule.read(machine)?, example.parse(machine)?);
            Ok(Found { rule, example, outline: outline.clone(), covers: covers.clone() })
        };
        record.rules.iter().map(read).collect()
    }

    /// A rule that has not been tried at other widths.
    pub(super) fn unfinished(&self, rule: &Proved<Rule>, example: &Rule) -> Learned {
        Learned::new(
            self.dataflow,
            self.settings.metric,
            rule.clone(),
            example.clone(),
            Kind::Canonical,
        )
    }
}
