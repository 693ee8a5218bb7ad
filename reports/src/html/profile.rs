//! The report on a profile.

use super::{Chart, Column, Page, PageRow, Style};
use crate::config::CONFIG;
use crate::{Profile, ProfileFinding};

impl Page {
    /// The findings come hottest first.
    pub fn of_profile(profile: &Profile) -> Self {
        let (findings, totals) = (&profile.findings, profile.totals());
        let shares = totals.iter().map(|(&name, total)| (name, profile.share(total.instructions)));
        let sites = totals.iter().map(|(&name, total)| (name, total.sites as f64));
        let hottest = findings.iter().take(CONFIG.chart_bars - 2);
        let hottest = hottest.map(|finding| (place(finding), profile.hot_score(finding))).collect();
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
            PageRow(cells, vec![detail, source, format!("{address:#x}"), object], None)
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
                (
                    "proved for every input",
                    findings.iter().filter(|site| site.proved).count().into(),
                ),
            ],
            charts: vec![
                Chart {
                    kind: Style::Score,
                    note: "A site's count over that of the hottest instruction",
                    ..Chart::new("Highest hot-scores", hottest)
                },
                Chart {
                    kind: Style::Percent,
                    ..Chart::of_sums("Share of executed instructions", shares)
                },
                Chart::of_sums("Sites by pattern", sites),
            ],
            columns: vec![
                Column::new("Hot-score", Style::Score),
                Column::new("Count", Style::Number),
                Column::filter("Pattern", Style::Text),
                Column::filter("Status", Style::Text),
                Column::filter("Function", Style::Literal),
                Column::new("Instructions", Style::Code),
            ],
            details: vec!["Seen", "Source", "Address", "Library"],
            rows: findings.iter().map(line).collect(),
        }
    }
}

fn place(finding: &ProfileFinding) -> String {
    format!("{} {:#x}", finding.function, finding.address).trim().into()
}
