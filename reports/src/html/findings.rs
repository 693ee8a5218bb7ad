//! The report on what `optimize` found.

use std::collections::BTreeSet;

use synth_isa::Machine;

use super::{Chart, Column, Page, PageRow, Style, drawings};
use crate::config::CONFIG;
use crate::findings::Findings;
use crate::{Flow, Missed, Place};

impl Page {
    /// A row for each finding, shown by its first place. `flows` gives that place's two sides.
    pub fn of_findings(
        Findings { cost, missed, .. }: &Findings,
        machine: &Machine,
        flows: impl Fn(&Place) -> Option<[Flow; 2]>,
    ) -> Self {
        let places = || missed.iter().flat_map(|finding| &finding.places);
        let is_weighted = places().any(|place| place.executed.is_some());
        let weight = |place: &Place| f64::from(place.saving) * place.executed.unwrap_or(1) as f64;
        let line = |(finding, rank): (&Missed, u64)| {
            let first = finding.places.first()?;
            let cells = vec![
                rank.into(),
                finding.rule.as_str().into(),
                first.before.as_str().into(),
                first.after.as_str().into(),
                finding.places.len().into(),
                finding.total_saving.into(),
            ];
            let Place { assume, live_out, table_rules, check, .. } = first.clone();
            let drawn = flows(first).and_then(|flows| drawings(machine, &flows));
            Some(PageRow(
                cells,
                vec![assume, live_out, table_rules, check, listed(&finding.places)],
                drawn,
            ))
        };
        let by_rule =
            missed.iter().map(|finding| (finding.rule.as_str(), finding.total_saving as f64));
        let by = |title, name: fn(&Place) -> &str| {
            Chart::of_sums(title, places().map(|place| (name(place), weight(place))))
        };
        let total =
            missed.iter().fold(0u64, |sum, finding| sum.saturating_add(finding.total_saving));
        let weighting = if is_weighted { ", times executions" } else { "" };
        Page {
            title: format!("Findings for {}", machine.name()),
            subtitle: format!("savings in {cost}{weighting}"),
            warning: None,
            noun: ["finding", "findings"],
            figures: vec![
                ("findings", missed.len().into()),
                ("places", places().count().into()),
                ("files", places().map(|place| &place.file).collect::<BTreeSet<_>>().len().into()),
                ("saved in all", total.into()),
            ],
            charts: vec![
                Chart::of_sums("Saving by rule", by_rule),
                by("Saving by function", |place| &place.function),
                by("Saving by file", |place| place.file.rsplit(['/', '\\']).next().unwrap_or("")),
            ],
            columns: vec![
                Column::new("Rank", Style::Number),
                Column::new("Rule", Style::Literal),
                Column::new("Before", Style::Code),
                Column::new("After", Style::Code),
                Column::filter("Places", Style::Number),
                Column::new("Saving", Style::Number),
            ],
            details: vec!["Given", "Live afterwards", "Table rules", "Check", "Places"],
            rows: missed.iter().zip(1..).filter_map(line).collect(),
        }
    }
}

fn listed(places: &[Place]) -> String {
    let line = |place: &Place| {
        format!("{}:{} {} {}", place.file, place.line, place.function, place.source)
            .trim_end()
            .to_owned()
    };
    let mut lines: Vec<String> = places.iter().take(CONFIG.listed_places).map(line).collect();
    lines.extend(
        (places.len() > CONFIG.listed_places)
            .then(|| format!("and {} more", places.len() - CONFIG.listed_places)),
    );
    lines.join("\n")
}
