//! A run in independent parts, and their merging.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt;
use std::str::FromStr;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use synth_check::dataflow;
use synth_isa::description::Description;
use synth_isa::{Error, Source};

use super::{Findings, Progress, Run, Settings, Table};
use crate::state::{Memo, VERSION, meaning};

/// The version of the format of parts that this release reads and writes.
const PART_FORMAT: u32 = 1;

const MAX_SHARDS: u32 = 100_000;

/// How many missing shards a message lists.
const LISTED: usize = 20;

/// One of several equal parts of a run, written `K/N` with `K` from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    index: u32,
    count: u32,
}

impl Shard {
    /// All of a run.
    pub const WHOLE: Shard = Shard { index: 0, count: 1 };

    /// Its place among the shards, and their number.
    pub fn place(self) -> (u32, u32) {
        (self.index, self.count)
    }

    /// This shard's groups, in their order. The largest is dealt first, each to the shard that
    /// has least so far.
    pub(super) fn select<T>(self, groups: Vec<&[T]>) -> Vec<&[T]> {
        let mut order: Vec<usize> = (0..groups.len()).collect();
        order.sort_by_key(|&group| Reverse(groups[group].len()));
        let mut loads: BinaryHeap<_> = (0..self.count).map(|shard| Reverse((0, shard))).collect();
        order.retain(|&group| {
            let Reverse((load, shard)) = &mut *loads.peek_mut().expect("at least one shard");
            *load += groups[group].len();
            *shard == self.index
        });
        order.sort_unstable();
        order.into_iter().map(|group| groups[group]).collect()
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str| text.trim().parse::<u32>().ok();
        match text.split_once('/').and_then(|(k, n)| number(k).zip(number(n))) {
            Some((index, count @ 1..=MAX_SHARDS)) if index < count => Ok(Shard { index, count }),
            Some((_, count @ 1..=MAX_SHARDS)) => Err(format!("K goes from 0 to {}", count - 1)),
            _ => Err(format!("expected K/N, as in 0/16, with N from 1 to {MAX_SHARDS}")),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> String {
        shard.to_string()
    }
}

/// What one shard found. As a file it is three lines: a header and the findings, both in JSON,
/// and a checksum of those.
#[derive(Clone, Debug)]
pub struct Part {
    header: Header,
    /// Only shard 0 has the findings of the shorter patterns.
    findings: Findings,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Header {
    synth_part: u32,
    version: String,
    shard: Shard,
    machine: String,
    params: Vec<(String, i128)>,
    /// Only compared with what the same `version` gives.
    meaning: String,
    settings: Settings,
}

impl Run<'_> {
    /// Does one shard, and what all shards need unless the memo has that.
    pub fn part(&self, shard: Shard) -> Result<Part, Error> {
        let machine = self.description.build(self.params)?;
        let mut findings = self.search(Some(shard))?;
        if shard.index > 0 {
            findings.shorter = Default::default();
        }
        let header = Header {
            synth_part: PART_FORMAT,
            version: VERSION.into(),
            shard,
            machine: machine.name().into(),
            params: self.params.into(),
            meaning: meaning(self.description, &machine)?,
            settings: self.settings.clone(),
        };
        Ok(Part { header, findings })
    }
}

impl Part {
    /// How many rules it holds.
    pub fn rule_count(&self) -> usize {
        let Findings { shorter, longest, .. } = &self.findings;
        longest
            .iter()
            .map(|(_, record)| record)
            .chain([shorter])
            .map(|record| record.rule_count())
            .sum()
    }

    /// The text of its file.
    pub fn to_text(&self) -> String {
        let [header, findings] =
            [serde_json::to_string(&self.header), serde_json::to_string(&self.findings)]
                .map(|line| line.expect("plain data"));
        format!("{header}\n{findings}\n{}\n", checksum(&header, &findings))
    }

    /// Reads what any build of synth wrote in this format.
    pub fn read(source: &Source) -> Result<Self, Error> {
        let fault = |cause: &str| Error::new(format!("{} {cause}", source.name));
        let damaged = || fault("is damaged or cut short; run its shard again");
        let mut lines = source.text.lines().map(str::trim).filter(|line| !line.is_empty());
        let [header, findings, sum] = std::array::from_fn(|_| lines.next().unwrap_or(""));
        if !header.starts_with("{\"synth_part\":") {
            return Err(fault("is not a part; a run of one shard makes those"));
        } else if sum != checksum(header, findings) || lines.next().is_some() {
            return Err(damaged());
        }
        let fields: serde_json::Value = serde_json::from_str(header).map_err(|_| damaged())?;
        let format = &fields["synth_part"];
        if *format != PART_FORMAT {
            return Err(fault(&format!(
                "has format {format}, and this release reads {PART_FORMAT}"
            )));
        }
        Ok(Part {
            header: serde_json::from_str(header).map_err(|_| damaged())?,
            findings: serde_json::from_str(findings).map_err(|_| damaged())?,
        })
    }
}

fn checksum(header: &str, findings: &str) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(header.as_bytes()).update(findings.as_bytes()).finalize().to_string()
}

/// All the parts of one run, each once.
#[derive(Debug)]
pub struct Parts<'a> {
    description: &'a Description,
    params: Vec<(String, i128)>,
    settings: Settings,
    version: String,
    findings: Findings,
}

impl<'a> Parts<'a> {
    /// Checks the parts, which have names for messages. With no `params`, theirs are taken.
    pub fn new(
        description: &'a Description,
        params: &[(String, i128)],
        parts: Vec<(String, Part)>,
    ) -> Result<Self, Error> {
        // The odd one out is named, wherever it stands.
        let run = |part: &Part| {
            let Header { shard, meaning, settings, .. } = &part.header;
            (shard.count, meaning.clone(), settings.metric.to_string(), settings.options())
        };
        let mut votes = BTreeMap::<_, usize>::new();
        parts.iter().for_each(|(_, part)| *votes.entry(run(part)).or_default() += 1);
        let usual = parts.iter().min_by_key(|(_, part)| Reverse(votes[&run(part)]));
        let (usual_name, Part { header: usual, .. }) =
            usual.ok_or_else(|| Error::new("there are no parts to merge"))?;
        let params = if params.is_empty() { usual.params.clone() } else { params.into() };
        let machine = description.build(&params)?;
        // Another build may word a bundled description otherwise, and its rules are proved again.
        let is_foreign = usual.version != VERSION;
        let expected =
            match is_foreign && description.build(&usual.params)?.params().eq(machine.params()) {
                true => usual.meaning.clone(),
                false => meaning(description, &machine)?,
            };
        let count = usual.shard.count;

        let (mut errors, mut seen) = (Error::default(), BTreeMap::new());
        let options =
            |settings: &Settings| format!("cost={} {}", settings.metric, settings.options());
        for (name, Part { header, .. }) in &parts {
            let shard = header.shard;
            let cause = if header.machine != machine.name() {
                format!("was made for {}, not {}", header.machine, machine.name())
            } else if header.version != usual.version {
                // Builds may deal out the patterns differently.
                format!(
                    "was made by synth {}, and {usual_name} by {}",
                    header.version, usual.version
                )
            } else if header.meaning != expected {
                format!(
                    "was made for another description of {}, or other parameters",
                    header.machine
                )
            } else if options(&header.settings) != options(&usual.settings) {
                let [given, other] = [&header.settings, &usual.settings].map(options);
                format!("was made with `{given}`, and {usual_name} with `{other}`")
            } else if shard.count != count {
                format!("is shard {shard}, and {usual_name} is one of {count}")
            } else if let Some(twin) = seen.insert(shard.index, name) {
                format!("repeats shard {shard}, which is {twin}")
            } else {
                continue;
            };
            if !errors.is_full() {
                errors.merge(Error::new(format!("{name} {cause}")));
            }
        }
        let missing = (0..count).filter(|index| !seen.contains_key(index));
        let missing: Vec<String> = missing.map(|index| Shard { index, count }.into()).collect();
        if !missing.is_empty() && !seen.is_empty() {
            let mut list = missing[..missing.len().min(LISTED)].join(", ");
            if missing.len() > LISTED {
                list += &format!(" and {} more", missing.len() - LISTED);
            }
            errors.merge(Error::new(format!("no part is given for shard {list}")));
        }
        let (settings, version) = errors.or((usual.settings.clone(), usual.version.clone()))?;

        let mut findings = Findings::default();
        for (_, Part { findings: part, .. }) in parts {
            findings.shorter += part.shorter;
            findings.longest.extend(part.longest);
            findings.times.extend(part.times.0);
        }
        findings.longest.sort_by_key(|&(group, _)| group);
        Ok(Parts { description, params, settings, version, findings })
    }

    /// The parameters of the machine that they were made for.
    pub fn params(&self) -> &[(String, i128)] {
        &self.params
    }

    /// The options that they were made with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The build of synth that made them, unless it is this one.
    pub fn other_build(&self) -> Option<&str> {
        Some(self.version.as_str()).filter(|&version| version != VERSION)
    }

    /// The table that a single run gives. No pattern is tried again, but the rules of another
    /// build are proved again.
    pub fn merge(&self, progress: &dyn Progress, memo: &Memo) -> Result<Table, Error> {
        let Parts { description, params, settings, findings, .. } = self;
        let run = Run { description, params, settings, progress, memo };
        if self.other_build().is_none() {
            return run.finish(findings);
        }
        let (machine, mut findings) = (description.build(params)?, findings.clone());
        let (dataflow, memo) =
            (dataflow(&machine), memo.within(("again", meaning(description, &machine)?)));
        let longest = findings.longest.par_iter_mut().map(|(_, record)| record);
        longest
            .chain([&mut findings.shorter])
            .try_for_each(|record| record.prove_again(&dataflow, settings.metric, &memo))?;
        run.finish(&findings)
    }
}
