//! The report on a profile.

use super::{Chart, Column, Kind, Line, MAX_BARS, Page};
use crate::{Profile, ProfileFinding};

impl Page {
    /// The findings come hottest first.
    pub fn of_profile(profile: &Profile) -> Self {
        let (findings, totals) = (&profile.findings, profile.totals());
        let shares = totals.iter().map(|(&name, total)| (name, profile.share(total.instructions)));
        let sites = totals.iter().map(|(&name, total)| (name, total.sites as f64));
        let hottest = findings.iter().take(MAX_BARS - 2);
        let hottest = hottest.map(|own| (place(own), profile.hot_score(own))).collect();
        let line = |finding: &ProfileFinding| {
            let cells = vec![
                profile.hot_score(finding).into(),
                finding.count.into(),
                finding.pattern.as_str().into(),
                finding.status().into(),
                finding.function.as_str().into(),
                finding.instructions.as_str().into(),
            ];
            let ProfileFinding { detail, source, object, address, .. } = finding.clone();
            Line(cells, vec![detail, source, format!("{address:#x}"), object], None)
        };
        Page {
            title: format!(
                "Profile of {}",
                if findings.is_empty() && profile.program.is_empty() {
                    "a program"
                } else {
                    &profile.program
                }
            ),
            subtitle: profile.machine.clone(),
            warning: None,
            noun: ["finding", "findings"],
            figures: vec![
                ("instructions executed", profile.executed.into()),
                ("findings", findings.len().into()),
                ("proved for every input", findings.iter().filter(|own| own.proved).count().into()),
            ],
            charts: vec![
                Chart {
                    kind: Kind::Score,
                    note: "A site's count over that of the hottest instruction",
                    ..Chart::new("Highest hot-scores", hottest)
                },
                Chart {
                    kind: Kind::Percent,
                    ..Chart::of_sums("Share of executed instructions", shares)
                },
                Chart::of_sums("Sites by pattern", sites),
            ],
            columns: vec![
                Column::new("Hot-score", Kind::Score),
                Column::new("Count", Kind::Number),
                Column::filter("Pattern", Kind::Text),
                Column::filter("Status", Kind::Text),
                Column::filter("Function", Kind::Literal),
                Column::new("Instructions", Kind::Code),
            ],
            details: vec!["Seen", "Source", "Address", "Library"],
            rows: findings.iter().map(line).collect(),
        }
    }
}

fn place(finding: &ProfileFinding) -> String {
    format!("{} {:#x}", finding.function, finding.address).trim().into()
}
