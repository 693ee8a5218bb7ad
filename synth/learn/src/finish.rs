//! Makes a table of what the search found: drops what is needless or seldom of use, orders the
//! rest, and proves it at other widths.

use std::time::Instant;

use rayon::prelude::*;
use synth_isa::term::simd::Lane;
use synth_isa::{Error, Rule, RuleText};
use synth_reports::Kind;

use crate::record::{Found, Record};
use crate::state::meaning;
use crate::{Dropped, Findings, Learned, Learner, Reason, Run, Stage, Table};

impl<L: Lane> Learner<'_, L> {
    /// A corpus has shown that its rules apply, so only those that `is_enumerated` can be too rare.
    pub(super) fn finish(
        mut self,
        findings: &Findings,
        run: &Run<'_>,
        is_enumerated: bool,
    ) -> Result<Table, Error> {
        let started = Instant::now();
        self.times = findings.times.clone();
        self.absorb(&findings.shorter)?;
        findings.longest.iter().try_for_each(|(_, record)| self.absorb(record))?;
        let (machine, metric) = (self.dataflow.machine, self.settings.metric);
        let (found, needless) = self.minimize();
        let mut rules: Vec<_> = found.into_iter().map(|found| (found, Kind::Canonical)).collect();
        self.times.add(Stage::Minimize, started);
        if self.settings.equal_cost {
            let started = Instant::now();
            self.progress.begin(Stage::Equalities, None, 0);
            let key = ("equalities", self.settings.max_length);
            let record = self.memo.once(key, || self.record(self.equalities()))?;
            rules.extend(self.open(&record)?.into_iter().map(|found| (found, Kind::Equal)));
            self.times.add(Stage::Equalities, started);
        }

        let started = Instant::now();
        let generality = &self.generality;
        let row = |(Found { rule, example, .. }, level)| {
            let (rule, example) = rule.tightened(machine, example);
            Learned {
                generality: generality.of(&rule),
                ..Learned::new(self.dataflow, metric, rule, example, level)
            }
        };
        let mut rules: Vec<Learned> = rules.into_par_iter().with_max_len(8).map(row).collect();
        rules.sort_by(|a, b| {
            (a.kind == Kind::Equal)
                .cmp(&(b.kind == Kind::Equal))
                .then(b.generality.total_cmp(&a.generality))
        });
        let is_rare = |learned: &mut Learned| {
            is_enumerated && !self.settings.complete && generality.is_rare(learned)
        };
        let rare: Vec<Learned> = rules.extract_if(.., is_rare).collect();
        self.counts.seldom = rare.len() as u64;
        let text = |rule: &Rule| RuleText::new(machine, rule);
        let mut dropped = needless;
        dropped.extend(rare.iter().map(|learned| Dropped {
            rule: text(&learned.rule),
            reason: Reason::Seldom(learned.generality),
        }));
        let records = std::iter::once(&findings.shorter)
            .chain(findings.longest.iter().map(|(_, record)| record));
        dropped.extend(
            records
                .flat_map(Record::narrow)
                .map(|rule| Dropped { rule: rule.clone(), reason: Reason::Narrow }),
        );
        dropped.extend(
            self.counts
                .undecided
                .iter()
                .map(|rule| Dropped { rule: text(rule), reason: Reason::Undecided }),
        );

        self.progress.begin(Stage::Widths, None, rules.len());
        let widths = run.widths(machine);
        let memo = run.memo.within((
            "widths",
            self.settings.all_widths,
            meaning(run.description, machine)?,
        ));
        let widen = |learned: Learned| {
            learned.at_widths(&widths, &memo).inspect(|_| self.progress.advance(1))
        };
        let rules =
            rules.into_par_iter().with_max_len(8).map(widen).collect::<Result<_, Error>>()?;
        self.times.add(Stage::Widths, started);
        Ok(Table { rules, dropped, counts: self.counts, times: self.times })
    }
}
