//! The findings of a profile as CSV: one a row, hottest first, with the run as columns.

use std::collections::{BTreeMap, BTreeSet};

use synth_isa::{Error, Source};

use crate::sheet::csv_of;
use crate::{Row, Sheet};

/// The version of the profile's formats that this release reads and writes.
pub(crate) const PROFILE_FORMAT: u64 = 1;

const COLUMNS: [&str; 17] = [
    "pattern",
    "status",
    "count",
    "hot_score",
    "share",
    "address",
    "function",
    "source",
    "instructions",
    "detail",
    "length",
    "object",
    "format",
    "program",
    "machine",
    "executed",
    "hottest",
];

/// What some runs of one program did in vain.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    /// The program's path, as it was given.
    pub program: String,
    /// The machine's name.
    pub machine: String,
    /// How many instructions ran.
    pub executed: u64,
    /// How often the hottest instruction ran.
    pub hottest: u64,
    /// The most often executed first.
    pub findings: Vec<ProfileFinding>,
}

/// One site at which a pattern held every time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProfileFinding {
    /// Such as `redundant-extension`.
    pub pattern: String,
    /// Whether it holds for every input. Otherwise it was only observed.
    pub proved: bool,
    /// How often the site ran.
    pub count: u64,
    /// How many of its instructions count as redundant.
    pub length: u64,
    /// The name of the shared library that it is in; empty for the program itself.
    pub object: String,
    /// The address of its last instruction, as the ELF file numbers it.
    pub address: u64,
    /// Its function; empty where no symbol covers it.
    pub function: String,
    /// `file:line`; empty without DWARF.
    pub source: String,
    /// Its instructions, with `;` between them.
    pub instructions: String,
    /// What was seen, in words.
    pub detail: String,
}

/// The findings of one pattern, added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PatternTotal {
    /// How many sites have one.
    pub sites: u64,
    /// How many of those have a proved one.
    pub proved: u64,
    /// How many instructions ran at those sites.
    pub instructions: u64,
}

impl Profile {
    /// A finding's count over the hottest instruction's, from 0 to 1.
    pub fn hot_score(&self, finding: &ProfileFinding) -> f64 {
        finding.count as f64 / self.hottest.max(1) as f64
    }

    /// A number of instructions as a part of all that ran, from 0 to 1.
    pub fn share(&self, instructions: u64) -> f64 {
        instructions as f64 / self.executed.max(1) as f64
    }

    /// By pattern. A site with a finding for each of two operands counts once.
    pub fn totals(&self) -> BTreeMap<&str, PatternTotal> {
        let mut totals = BTreeMap::<&str, PatternTotal>::new();
        let (mut counted, mut proved) = (BTreeSet::new(), BTreeSet::new());
        for finding in &self.findings {
            let total = totals.entry(&finding.pattern).or_default();
            let site = (&finding.pattern, &finding.object, finding.address);
            if counted.insert(site) {
                total.sites += 1;
                total.instructions = total.instructions.saturating_add(finding.instructions_run());
            }
            total.proved += u64::from(finding.proved && proved.insert(site));
        }
        totals
    }

    /// The file's contents.
    pub fn to_csv(&self) -> Vec<u8> {
        let rows = self.findings.iter().map(|finding| {
            [
                finding.pattern.clone(),
                finding.status().into(),
                finding.count.to_string(),
                format!("{:.9}", self.hot_score(finding)),
                format!("{:.9}", self.share(finding.instructions_run())),
                format!("{:#x}", finding.address),
                finding.function.clone(),
                finding.source.clone(),
                finding.instructions.clone(),
                finding.detail.clone(),
                finding.length.to_string(),
                finding.object.clone(),
                PROFILE_FORMAT.to_string(),
                self.program.clone(),
                self.machine.clone(),
                self.executed.to_string(),
                self.hottest.to_string(),
            ]
        });
        csv_of(&COLUMNS, rows)
    }

    /// Reads what [`Profile::to_csv`] wrote. A file with no findings says nothing of its run.
    pub fn read(source: &Source) -> Result<Self, Error> {
        let required =
            ["pattern", "status", "count", "address", "length", "format", "executed", "hottest"];
        let mut profile = Profile::default();
        for (position, row) in Sheet::read(source, &required)?.rows().enumerate() {
            row.check_format(PROFILE_FORMAT)?;
            let run = (row.number("executed")?, row.number("hottest")?);
            if position == 0 {
                (profile.executed, profile.hottest) = run;
                profile.program = row.cell("program").into();
                profile.machine = row.cell("machine").into();
            } else if run != (profile.executed, profile.hottest) {
                return Err(row.fault("the row is from another run than those above it"));
            }
            profile.findings.push(ProfileFinding::read(row)?);
        }
        profile.findings.sort_by_key(|finding| std::cmp::Reverse(finding.count));
        Ok(profile)
    }
}

impl ProfileFinding {
    /// `proved` or `observed`.
    pub fn status(&self) -> &'static str {
        if self.proved { "proved" } else { "observed" }
    }

    /// How many redundant instructions ran here.
    pub fn instructions_run(&self) -> u64 {
        self.count.saturating_mul(self.length)
    }

    fn read(row: Row<'_>) -> Result<Self, Error> {
        let proved = match row.cell("status").to_lowercase().as_str() {
            "proved" => true,
            "observed" => false,
            other => {
                return Err(row.fault(format!("`{other}` is neither `proved` nor `observed`")));
            }
        };
        Ok(ProfileFinding {
            pattern: row.cell("pattern").into(),
            proved,
            count: row.number("count")?,
            length: row.number("length")?,
            object: row.cell("object").into(),
            address: row.number("address")?,
            function: row.cell("function").into(),
            source: row.cell("source").into(),
            instructions: row.cell("instructions").into(),
            detail: row.cell("detail").into(),
        })
    }
}
