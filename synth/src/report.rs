//! Reports and exports of rule tables and findings. [`synth_reports`] writes them; this gives it
//! the graphs and the proofs that it needs.

mod flow;

use flow::flows;
use rayon::prelude::*;
use synth_check::{dataflow, prove, within};
use synth_isa::{Claim, Error, Machine, Rule, Source};
use synth_optimize::rules;
use synth_reports::{Entry, Export, Findings, Format, Page, Place, Table};

use crate::config::CONFIG;

/// `funnel` names each stage of the search, with how many candidates reached it. It may be empty.
pub fn rules_page(
    table: &Table,
    machine: &Machine,
    funnel: &[(&'static str, u64)],
) -> Result<Page, Error> {
    let machine = &rules::fitted(table, machine);
    Page::of_rules(machine, &entries(table, machine)?, funnel)
}

/// Code that is not straight-line is not drawn.
pub fn findings_page(findings: &Findings, machine: &Machine) -> Page {
    let mut machine = machine.clone();
    if machine.values().is_some() {
        let shown = findings.missed.iter().filter_map(|missed| missed.places.first());
        shown
            .flat_map(|place| [&place.before, &place.after])
            .for_each(|code| _ = machine.fit(&Source::new("", code)));
    }
    let dataflow = dataflow(&machine);
    Page::of_findings(findings, &machine, |Place { before, after, live_out, .. }| {
        let [before, after, live] = [before, after, live_out].map(|text| Source::new("", text));
        flows(&dataflow, &Claim::parse(&machine, &before, &after, &live, &[]).ok()?)
    })
}

/// A table in another tool's format.
pub fn export(table: &Table, machine: &Machine, format: Format) -> Result<Export, Error> {
    let machine = &rules::fitted(table, machine);
    format.export(machine, &entries(table, machine)?, |rule| is_two_way(machine, rule))
}

fn entries<'t>(table: &'t Table, machine: &Machine) -> Result<Vec<Entry<'t>>, Error> {
    let dataflow = dataflow(machine);
    let entry =
        |(row, rule): (_, Rule)| Entry { flows: flows(&dataflow, &rule.claim(machine)), row, rule };
    Ok(rules::read(table, machine)?.into_par_iter().map(entry).collect())
}

/// Whether the pattern can stand for the replacement too, given that the rule holds.
fn is_two_way(machine: &Machine, rule: &Rule) -> bool {
    let Rule { pattern, replacement, .. } = rule.clone();
    let converse = Rule { pattern: replacement, replacement: pattern, ..rule.clone() };
    rule.obligation(machine).is_ok_and(|obligation| obligation.is_symmetric())
        || matches!(prove(machine, converse, &within(CONFIG.two_way_work)), Ok(Ok(_)))
}
