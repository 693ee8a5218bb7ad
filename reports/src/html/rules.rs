//! The report on a rule table.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use synth_isa::{Error, Machine};

use super::{Chart, Column, Page, PageRow, Style, drawings};
use crate::{Entry, Origin};

impl Page {
    /// `funnel` has how many candidates were left at each stage of the search, if that is known.
    pub fn of_rules(
        machine: &Machine,
        entries: &[Entry<'_>],
        funnel: &[(&str, u64)],
    ) -> Result<Self, Error> {
        let origins =
            entries.iter().map(|entry| entry.row.origin()).collect::<Result<Vec<_>, _>>()?;
        let (metric, options) = origins
            .first()
            .map_or(Default::default(), |origin| (origin.metric, origin.options.clone()));
        let saving = |Entry { rule, .. }: &Entry<'_>| {
            let [before, after] =
                [&rule.pattern, &rule.replacement].map(|code| metric.of(machine.cost(code)));
            i64::from(before) - i64::from(after)
        };
        let mut savings = BTreeMap::<i64, f64>::new();
        entries.iter().for_each(|entry| *savings.entry(saving(entry)).or_default() += 1.0);
        let mut charts = vec![
            Chart::of_sums(
                "Rules by technique",
                entries.iter().map(|entry| (technique(entry), 1.0)),
            ),
            Chart {
                note: if savings.contains_key(&0) {
                    "0: an equality, or a gain in another cost"
                } else {
                    ""
                },
                ..Chart::new(
                    format!("Rules by {metric} saved"),
                    savings.iter().map(|(saved, &count)| (saved.to_string(), count)).collect(),
                )
            },
        ];
        if !funnel.is_empty() {
            let bars = funnel.iter().map(|&(stage, left)| (stage.into(), left as f64)).collect();
            let chart = Chart::new("Search funnel", bars);
            charts.push(Chart { note: "Logarithmic scale", is_logarithmic: true, ..chart });
        }

        let line = |entry: &Entry<'_>| {
            let cell = |column| entry.row.0.cell(column);
            let cells = vec![
                cell("pattern").into(),
                cell("replacement").into(),
                cell("condition").into(),
                technique(entry).into(),
                entry.rule.pattern.len().into(),
                saving(entry).into(),
            ];
            let drawn = entry.flows.as_ref().and_then(|flows| drawings(machine, flows));
            PageRow(cells, details(machine, entry).into(), drawn)
        };
        let count =
            |has: fn(&Entry<'_>) -> bool| json!(entries.iter().filter(|entry| has(entry)).count());
        let params = Origin::new(machine, metric, String::new()).params;
        let mut subtitle = vec![params, format!("cost={metric}"), options];
        subtitle.retain(|part| !part.is_empty());
        Ok(Page {
            title: format!("Rules for {}", machine.name()),
            subtitle: subtitle.join(" "),
            warning: match origins.iter().find(|origin| !origin.is_complete) {
                Some(_) => Some("This table is incomplete: the run that made it was cut short."),
                None => origins
                    .is_empty()
                    .then_some("With no rules, this table does not say whether its run ended."),
            },
            noun: ["rule", "rules"],
            figures: vec![
                ("rules", entries.len().into()),
                ("with a condition", count(|entry| entry.rule.condition.is_some())),
                (
                    "remove instructions",
                    count(|entry| entry.rule.replacement.len() < entry.rule.pattern.len()),
                ),
                ("equalities", count(|entry| entry.row.kind() == crate::Kind::Equal)),
                ("largest saving", entries.iter().map(saving).max().map_or(0.into(), Value::from)),
            ],
            charts,
            columns: vec![
                Column::new("Pattern", Style::Code),
                Column::new("Replacement", Style::Code),
                Column::new("Condition", Style::Literal),
                Column::filter("Technique", Style::Text),
                Column::filter("Length", Style::Number),
                Column::filter("Saving", Style::Number),
            ],
            details: vec![
                "Id",
                "Example",
                "Becomes",
                "Dead afterwards",
                "Time, size, memory",
                "Widths",
            ],
            rows: entries.iter().map(line).collect(),
        })
    }
}

fn technique<'a>(entry: &Entry<'a>) -> &'a str {
    Some(entry.row.0.cell("technique")).filter(|cell| !cell.is_empty()).unwrap_or("not given")
}

fn details(machine: &Machine, Entry { row, rule, .. }: &Entry<'_>) -> [String; 6] {
    let [before, after] = [&rule.pattern, &rule.replacement].map(|code| {
        let cost = machine.cost(code);
        format!("{}, {}, {}", cost.time, cost.size, cost.memory)
    });
    let [example, widths] = ["example_pattern", "widths"].map(|name| row.0.cell(name));
    let dead = &row.text().dead;
    let becomes = match row.0.cell("example_replacement") {
        "" if !example.is_empty() => "(nothing)",
        code => code,
    };
    [&row.name(), example, becomes, dead, &format!("{before} → {after}"), widths].map(String::from)
}
