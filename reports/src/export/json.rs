//! A table as one JSON document, with a line for each rule.

use std::ops::Range;

use serde_json::{Value, json};
use synth_isa::{Cost, Error, Machine};

use super::{Entry, Export};

const FORMAT: u32 = 2;

pub(super) fn export(machine: &Machine, entries: &[Entry<'_>]) -> Result<Export, Error> {
    let origins = entries.iter().map(|entry| entry.row.origin()).collect::<Result<Vec<_>, _>>()?;
    // A parameter can be too large for JSON's integers.
    let number = |value: i128| i64::try_from(value).map_or(value.to_string().into(), Value::from);
    let head = json!({
        "format": FORMAT,
        "machine": machine.name(),
        "params": machine.params().map(|(name, value)| (name, number(value))).collect::<Value>(),
        "cost": origins.first().map(|origin| origin.metric.to_string()),
        "options": origins.first().map(|origin| &origin.options),
        // Only rows say how a run ended.
        "complete": origins.iter().map(|origin| origin.is_complete).reduce(|a, b| a && b),
        "rules": [],
    });
    let rules = entries.iter().map(|entry| Ok(format!("\n{}", rule(machine, entry)?)));
    let rules = rules.collect::<Result<Vec<_>, Error>>()?.join(",");
    let head = head.to_string();
    let text = format!("{}{rules}\n]}}\n", head.strip_suffix("]}").expect("the rules come last"));
    Ok(Export { text, left_out: Vec::new() })
}

fn rule(machine: &Machine, Entry { row, rule, .. }: &Entry<'_>) -> Result<Value, Error> {
    // The cells keep the `W - 1` that parsing turns into a number.
    let code = |column| {
        let cell = row.0.cell(column);
        let plain = |span: Range<usize>| Vec::from_iter(cell[span].split_whitespace()).join(" ");
        machine.statements(cell).map(plain).collect::<Vec<_>>()
    };
    let optional = |column| Some(row.0.cell(column)).filter(|cell| !cell.is_empty());
    let cost = |Cost { time, size, memory }| json!({"time": time, "size": size, "memory": memory});
    let example =
        || json!({"pattern": code("example_pattern"), "replacement": code("example_replacement")});
    Ok(json!({
        "id": row.name(),
        "pattern": code("pattern"),
        "replacement": code("replacement"),
        "condition": optional("condition"),
        "dead": rule.dead.iter().map(|&register| &machine[register].name).collect::<Vec<_>>(),
        "unused": optional("unused"),
        "technique": optional("technique"),
        "kind": row.kind().name(),
        "before": cost(machine.cost(&rule.pattern)),
        "after": cost(machine.cost(&rule.replacement)),
        "widths": row.widths()?,
        "example": optional("example_pattern").map(|_| example()),
    }))
}
