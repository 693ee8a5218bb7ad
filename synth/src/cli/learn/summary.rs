//! What is printed at the end of a run.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use indicatif::HumanCount;
use serde_json::{Value, json};
use synth_isa::Machine;
use synth_learn::{Learned, Table};
use synth_reports::RuleText;

/// How many undecided candidates the summary shows.
const SHOWN: usize = 5;

pub fn summarize(
    machine: &Machine,
    table: &Table,
    path: &Path,
    out: &mut impl Write,
) -> Result<()> {
    let counts = &table.counts;
    writeln!(
        out,
        "Learned {} rules for {}, in {}\n",
        HumanCount(table.rules.len() as u64),
        machine.name(),
        path.display()
    )?;
    let lines = [
        (
            "enumerated",
            counts.graphs,
            format!("graphs, run as {} patterns", HumanCount(counts.tested)),
        ),
        ("tested out", counts.tested_out, "have nothing cheaper".into()),
        (
            "known",
            counts.known,
            format!("follow from other rules; {} more are too rare", HumanCount(counts.rare)),
        ),
        (
            "proved",
            counts.proved,
            format!(
                "rules, of which {} are needless and {} apply too seldom",
                HumanCount(counts.redundant),
                HumanCount(counts.seldom)
            ),
        ),
        ("refuted", counts.refuted, "passed the tests, and not the solver".into()),
        (
            "undecided",
            counts.undecided.len() as u64,
            format!("left out; {} more were proved only in part", HumanCount(counts.narrowed)),
        ),
    ];
    for (name, count, remark) in lines {
        writeln!(out, "  {name:11}{:>12}  {remark}", HumanCount(count).to_string())?;
    }
    for rule in counts.undecided.iter().take(SHOWN) {
        writeln!(out, "      ? {}", RuleText::new(machine, rule))?;
    }
    let times: Vec<String> = table
        .times
        .0
        .iter()
        .map(|(stage, time)| format!("{} {:.1} s", stage.name(), time.as_secs_f64()))
        .collect();
    writeln!(out, "\n  {}", times.join(", "))?;
    let [testing, generalizing, proving] =
        [counts.testing, counts.generalizing, counts.proving].map(|time| time.as_secs_f64());
    writeln!(
        out,
        "  learning, over all threads: test {testing:.1} s, generalize {generalizing:.1} s, prove {proving:.1} s\n"
    )?;
    for learned in best(table) {
        writeln!(out, "  {:22}{}", learned.technique, RuleText::new(machine, &learned.rule))?;
    }
    Ok(())
}

/// For each technique, the most general rule, and if possible one that makes the code no longer.
fn best(table: &Table) -> Vec<&Learned> {
    let mut rules: Vec<&Learned> = table.rules.iter().collect();
    rules.sort_by_key(|learned| {
        (learned.technique, learned.rule.replacement.len() > learned.rule.pattern.len())
    });
    rules.dedup_by_key(|learned| learned.technique);
    rules
}

pub fn to_json(machine: &Machine, table: &Table, path: &Path) -> Value {
    let counts = &table.counts;
    let parts =
        [("test", counts.testing), ("generalize", counts.generalizing), ("prove", counts.proving)];
    json!({
        "machine": machine.name(),
        "table": path.display().to_string(),
        "rules": table.rules.len(),
        "graphs": counts.graphs,
        "replacements": counts.replacements,
        "patterns": counts.tested,
        "tested_out": counts.tested_out,
        "known": counts.known,
        "rare": counts.rare,
        "proved": counts.proved,
        "redundant": counts.redundant,
        "seldom": counts.seldom,
        "refuted": counts.refuted,
        "narrowed": counts.narrowed,
        "undecided": counts.undecided.iter().map(|rule| RuleText::new(machine, rule).to_string()).collect::<Value>(),
        "seconds": table.times.0.iter().map(|(stage, time)| (stage.name(), time.as_secs_f64())).collect::<Value>(),
        "thread_seconds": parts.into_iter().map(|(name, time)| (name, time.as_secs_f64())).collect::<Value>(),
    })
}
