//! A profile, or several side by side, as tables for a terminal and as JSON.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use indicatif::HumanCount;
use serde_json::{Value, json};
use synth_reports::{PatternTotal, Profile, ProfileFinding};

/// What is said after a run.
pub struct Report<'a> {
    pub profile: &'a Profile,
    /// Those that were looked for.
    pub patterns: Vec<&'a str>,
    pub runs: u64,
    /// Why the program stopped, unless it exited.
    pub trouble: Option<String>,
    pub status: u8,
}

impl Report<'_> {
    pub fn text(&self, top: usize) -> String {
        let Report { profile, runs, .. } = *self;
        let mut parts = Vec::from_iter(self.trouble.iter().map(|trouble| {
            format!("The run ended early: {}. These are the findings so far.", printable(trouble))
        }));
        let over = if runs > 1 { format!(" over {runs} runs") } else { String::new() };
        let (program, executed) = (printable(&profile.program), HumanCount(profile.executed));
        parts.push(format!("{program} ({}) ran {executed} instructions{over}.", profile.machine));
        let totals = profile.totals();
        let total_row = |&name: &&str| {
            let total = totals.get(name).copied().unwrap_or_default();
            let [sites, proved] = [total.sites, total.proved].map(|n| HumanCount(n).to_string());
            vec![name.into(), sites, proved, percent(profile.share(total.instructions))]
        };
        if !self.patterns.is_empty() {
            let header = ["pattern", "sites", "proved", "of all run"].map(String::from);
            parts.push(table(header.into(), self.patterns.iter().map(total_row), 1..4));
        }
        let finding_row = |finding: &ProfileFinding| {
            let file = finding.source.rsplit('/').next().unwrap_or_default();
            let place =
                [&format!("{:#x}", finding.address), &finding.object, &finding.function, file];
            vec![
                format!("{:.3}", profile.hot_score(finding)),
                HumanCount(finding.count).to_string(),
                finding.pattern.clone(),
                finding.status().into(),
                place.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" "),
                finding.instructions.clone(),
            ]
        };
        let shown = &profile.findings[..top.min(profile.findings.len())];
        if !shown.is_empty() {
            let header =
                ["hot", "count", "pattern", "status", "place", "instructions"].map(String::from);
            parts.push(table(header.into(), shown.iter().map(finding_row), 0..2));
        }
        if shown.iter().any(|finding| !finding.proved) {
            parts.push(
                "What was only observed may fail on other input, and justifies no rewrite.".into(),
            );
        }
        parts.join("\n\n")
    }

    pub fn json(&self) -> Value {
        let profile = self.profile;
        let finding = |finding: &ProfileFinding| {
            json!({
                "pattern": finding.pattern,
                "status": finding.status(),
                "count": finding.count,
                "hot_score": profile.hot_score(finding),
                "object": finding.object,
                "address": finding.address,
                "function": finding.function,
                "source": finding.source,
                "instructions": finding.instructions,
                "detail": finding.detail,
            })
        };
        let mut all = totals_json(profile);
        all["runs"] = self.runs.into();
        all["exit_status"] = self.status.into();
        all["ended_early"] = self.trouble.clone().into();
        all["findings"] = profile.findings.iter().map(finding).collect();
        all
    }
}

/// A column for each build: its totals, then the functions with the most findings run.
pub fn comparison(builds: &[(String, Profile)], top: usize) -> String {
    let row = |label: &str, cell: &dyn Fn(usize) -> String| -> Vec<String> {
        [label.into()].into_iter().chain((0..builds.len()).map(cell)).collect()
    };
    let header = |label| row(label, &|build| builds[build].0.clone());
    let totals: Vec<_> = builds.iter().map(|(_, profile)| profile.totals()).collect();
    // A file without findings does not say how long its run was.
    let executed = |build: usize| match builds[build].1.executed {
        0 => "-".into(),
        executed => HumanCount(executed).to_string(),
    };
    let mut rows = vec![row("instructions run", &executed)];
    for name in totals.iter().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>() {
        let total = |build: usize| totals[build].get(name).copied().unwrap_or_default();
        rows.push(row(name, &|build| percent(builds[build].1.share(total(build).instructions))));
        rows.push(row("  sites", &|build| HumanCount(total(build).sites).to_string()));
        rows.push(row("  proved", &|build| HumanCount(total(build).proved).to_string()));
    }

    let mut functions = BTreeMap::<&str, Vec<u64>>::new();
    for (build, (_, profile)) in builds.iter().enumerate() {
        let mut counted = BTreeSet::new();
        for finding in profile.findings.iter().filter(|finding| !finding.function.is_empty()) {
            if counted.insert((&finding.object, finding.address)) {
                let run =
                    &mut functions.entry(&finding.function).or_insert(vec![0; builds.len()])[build];
                *run = run.saturating_add(finding.instructions_run());
            }
        }
    }
    let mut functions = Vec::from_iter(functions);
    functions.sort_by_key(|(_, run)| Reverse(run.iter().copied().max()));
    let functions = functions.iter().take(top);
    let functions =
        functions.map(|(name, run)| row(name, &|build| HumanCount(run[build]).to_string()));
    let numbers = 1..1 + builds.len();
    let by_pattern = table(header(""), rows.into_iter(), numbers.clone());
    format!("{by_pattern}\n\n{}", table(header("findings run in"), functions, numbers))
}

pub fn comparison_json(builds: &[(String, Profile)]) -> Value {
    let build = |(file, profile): &(String, Profile)| {
        let mut all = totals_json(profile);
        all["file"] = file.as_str().into();
        all
    };
    builds.iter().map(build).collect()
}

fn totals_json(profile: &Profile) -> Value {
    let total = |(name, PatternTotal { sites, proved, instructions }): (&str, _)| {
        let share = profile.share(instructions);
        (
            name.into(),
            json!({ "sites": sites, "proved": proved, "instructions": instructions, "share": share }),
        )
    };
    json!({
        "program": profile.program,
        "machine": profile.machine,
        "executed": profile.executed,
        "totals": Value::Object(profile.totals().into_iter().map(total).collect()),
    })
}

fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}

/// A program's names are not to steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// Columns of one width each; those in `numbers` are set to the right.
fn table(
    header: Vec<String>,
    rows: impl Iterator<Item = Vec<String>>,
    numbers: std::ops::Range<usize>,
) -> String {
    let rows: Vec<_> = [header].into_iter().chain(rows).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            let (cell, padding) = (printable(cell), " ".repeat(width - cell.chars().count()));
            if numbers.contains(&column) { padding + &cell } else { cell + &padding }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
