//! Reports as one HTML file that needs nothing else.
//!
//! Every report is a [`Page`]: some figures, bar charts and a table. It is embedded as JSON, and
//! `page.js` builds the document from that with text nodes alone, so no cell can become markup.

mod findings;
mod profile;
mod rules;

use serde::Serialize;
use serde_json::{Value, json};
use synth_isa::Machine;

use crate::config::CONFIG;
use crate::{Flow, FlowWire};

/// A report.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Page {
    title: String,
    subtitle: String,
    warning: Option<&'static str>,
    /// What one row is, and several.
    noun: [&'static str; 2],
    /// Each a label and its value.
    figures: Vec<(&'static str, Value)>,
    charts: Vec<Chart>,
    columns: Vec<Column>,
    /// The label of each of a row's details.
    details: Vec<&'static str>,
    rows: Vec<PageRow>,
}

#[derive(Clone, Debug, Serialize)]
struct Chart {
    title: String,
    note: &'static str,
    kind: Style,
    is_logarithmic: bool,
    bars: Vec<(String, f64)>,
}

#[derive(Clone, Debug, Serialize)]
struct Column {
    name: String,
    kind: Style,
    /// Whether rows can be chosen by its value.
    is_filter: bool,
}

/// How a value is shown.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
enum Style {
    Text,
    /// Instructions, with `;` between them.
    Code,
    /// Other text in a fixed pitch.
    Literal,
    Number,
    /// From 0 to 1.
    Score,
    /// From 0 to 1, shown out of 100.
    Percent,
}

/// A row's cells, its details, and its dataflow before and after.
#[derive(Clone, Debug, Serialize)]
struct PageRow(Vec<Value>, Vec<String>, Option<Value>);

impl Page {
    /// Whether `text` is what [`Page::to_html`] gives.
    pub fn is_report(text: &str) -> bool {
        text.contains("<meta name=\"generator\" content=\"synth ")
    }

    /// The file's contents.
    pub fn to_html(&self) -> String {
        // Within a script, only `<` can end it or start a comment.
        let data = serde_json::to_string(self).expect("plain data").replace('<', "\\u003c");
        format!(
            include_str!("html/page.html"),
            title = self.title.replace('&', "&amp;").replace('<', "&lt;"),
            version = env!("CARGO_PKG_VERSION"),
            style = include_str!("html/page.css"),
            flow = include_str!("html/flow.js"),
            script = include_str!("html/page.js"),
            data = data,
        )
    }
}

impl Column {
    fn new(name: impl Into<String>, kind: Style) -> Self {
        Column { name: name.into(), kind, is_filter: false }
    }

    fn filter(name: impl Into<String>, kind: Style) -> Self {
        Column { is_filter: true, ..Column::new(name, kind) }
    }
}

impl Chart {
    fn new(title: impl Into<String>, mut bars: Vec<(String, f64)>) -> Self {
        if bars.len() > CONFIG.chart_bars {
            let rest = bars.split_off(CONFIG.chart_bars - 1);
            bars.push((format!("{} others", rest.len()), rest.iter().map(|bar| bar.1).sum()));
        }
        Chart { title: title.into(), note: "", kind: Style::Number, is_logarithmic: false, bars }
    }

    /// The sum for each label, the largest first.
    fn of_sums<'a>(title: &str, items: impl Iterator<Item = (&'a str, f64)>) -> Self {
        let mut sums = std::collections::BTreeMap::<&str, f64>::new();
        items.for_each(|(label, value)| *sums.entry(label).or_default() += value);
        let mut bars: Vec<_> = sums.into_iter().map(|(label, sum)| (label.into(), sum)).collect();
        bars.sort_by(|a, b| b.1.total_cmp(&a.1));
        Chart::new(title, bars)
    }
}

/// As `flow.js` takes them: a result is its node's number, an input its name, and a constant its
/// text in a list.
fn drawings(machine: &Machine, flows: &[Flow; 2]) -> Option<Value> {
    let wire = |wire: &FlowWire| match wire {
        FlowWire::Result(node, _) => json!(node),
        FlowWire::Input(name) => json!(name),
        FlowWire::Fixed(_) | FlowWire::Immediate(..) => json!([wire.name()]),
    };
    let side = |flow: &Flow| {
        let nodes = flow.nodes.iter().map(|(opcode, args)| {
            json!([machine[*opcode].mnemonic(), args.iter().map(wire).collect::<Value>()])
        });
        let outputs = flow.outputs.iter().map(|(name, value)| json!([name, wire(value)]));
        json!([nodes.collect::<Value>(), outputs.collect::<Value>()])
    };
    flows
        .iter()
        .all(|flow| flow.nodes.len() <= CONFIG.drawn_nodes)
        .then(|| flows.iter().map(side).collect())
}
