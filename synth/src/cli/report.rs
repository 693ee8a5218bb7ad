//! `synth report`, and the `--html` of other commands.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use synth::isa::{Claim, Error, Machine, Source};
use synth::prove::dataflow;
use synth::reports::{Findings, OutputFile, Page, Place, Profile, Sheet, Table};

use super::entries::{entries, machine, named};
use super::flow::flows;
use super::options::{MachineArgs, read};
use super::{Status, table};

/// Turns a rule table, findings or a profile into one HTML file
#[derive(clap::Args)]
#[command(after_help = "Example:\n  synth report risc-rules.csv\n\n\
                        Without --isa, the machine is the one that the file names.")]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    /// A rule table, or the --findings of optimize or profile; - for standard input
    #[arg(value_name = "FILE.csv")]
    input: PathBuf,
    /// What learning printed with --json, for the chart of its search funnel
    #[arg(long, value_name = "FILE.json")]
    summary: Option<PathBuf>,
    /// Where to write the report [default: FILE.html]
    #[arg(short, long, value_name = "REPORT.html")]
    output: Option<PathBuf>,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<Status> {
    let default = || (args.input != Path::new("-")).then(|| args.input.with_extension("html"));
    let path = args.output.clone().or_else(default).context("say where to write it with -o")?;
    let source = read(&args.input)?;
    let has = |columns: &[&str]| Sheet::has_header(&source, columns);
    let (page, description) = if has(&["pattern", "hottest"]) {
        (Page::of_profile(&Profile::read(&source)?), None)
    } else if has(&Findings::REQUIRED) {
        let findings = Findings::read(&source)?;
        if findings.missed.is_empty() && args.machine.isa.is_none() {
            bail!("{} has no findings, and so names no machine; give --isa", source.name);
        }
        let (description, machine) = named(&findings.machine, "", &args.machine)?;
        (findings_page(&findings, &machine), Some(description))
    } else if has(&["pattern", "replacement"]) {
        let table = Table::read(&source)?;
        let (description, machine) = machine(&table, &args.machine)?;
        let summary = args.summary.as_deref().map(summary).transpose()?;
        (rules_page(&table, &machine, &summary.unwrap_or_default())?, Some(description))
    } else {
        bail!("{} is not a rule table, findings or a profile", source.name)
    };
    let is_report = || Source::open(&path).is_ok_and(|old| Page::is_report(&old.text));
    if args.output.is_none() && path.exists() && !is_report() {
        bail!("{0} is not a report of synth; give `-o {0}` to replace it", path.display());
    }
    let inputs = [&args.input].into_iter().chain(&args.summary).map(PathBuf::as_path);
    OutputFile::new(&path, inputs.chain(description.iter().flat_map(|own| own.paths())))?
        .write(page.to_html().as_bytes())?;
    writeln!(out, "Wrote {}", path.display())?;
    Ok(Status::Success)
}

#[derive(clap::Args)]
pub struct HtmlArgs {
    /// Also writes a report to look at, as one HTML file
    #[arg(long, value_name = "REPORT.html")]
    pub html: Option<PathBuf>,
}

impl HtmlArgs {
    /// The file, if one is asked for. It must be none of the command's `others`, read or written.
    pub fn file<'a>(
        &self,
        others: impl IntoIterator<Item = &'a Path>,
    ) -> Result<Option<OutputFile>> {
        let Some(path) = &self.html else { return Ok(None) };
        let (others, own) = (Vec::from_iter(others), std::path::absolute(path)?);
        if others.iter().any(|other| std::path::absolute(other).is_ok_and(|other| other == own)) {
            bail!("cannot write {}: the report needs a file of its own", path.display());
        }
        Ok(Some(OutputFile::new(path, others)?))
    }
}

/// `summary` is what learning prints with `--json`, or null.
pub fn rules_page(table: &Table, machine: &Machine, summary: &Value) -> Result<Page, Error> {
    let machine = &table::fitted(table, machine);
    Page::of_rules(machine, &entries(table, machine)?, &funnel(summary).unwrap_or_default())
}

/// Code that is not straight-line is not drawn.
pub fn findings_page(findings: &Findings, machine: &Machine) -> Page {
    let mut machine = machine.clone();
    if machine.values().is_some() {
        let shown = findings.missed.iter().filter_map(|own| own.places.first());
        shown
            .flat_map(|own| [&own.before, &own.after])
            .for_each(|code| _ = machine.fit(&Source::new("", code)));
    }
    let dataflow = dataflow(&machine);
    Page::of_findings(findings, &machine, |Place { before, after, live_out, .. }| {
        let [before, after, live] = [before, after, live_out].map(|text| Source::new("", text));
        flows(&dataflow, &Claim::parse(&machine, &before, &after, &live, &[]).ok()?)
    })
}

fn summary(path: &Path) -> Result<Value> {
    let summary = serde_json::from_str(&Source::open(path)?.text).ok();
    summary
        .filter(|own| funnel(own).is_some())
        .with_context(|| format!("{} is not what learning prints with --json", path.display()))
}

fn funnel(summary: &Value) -> Option<Vec<(&'static str, u64)>> {
    let count = |name: &str| summary[name].as_u64();
    let passed = count("patterns")?.saturating_sub(count("tested_out")?);
    Some(vec![
        ("patterns run", count("patterns")?),
        ("pass the tests", passed),
        ("have no rule yet", passed.saturating_sub(count("known")?)),
        ("rules proved", count("proved")?),
        ("rules kept", count("rules")?),
    ])
}
