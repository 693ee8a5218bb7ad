//! `synth report`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use synth::report::{findings_page, rules_page};
use synth_isa::Source;
use synth_reports::{Findings, Page, Profile, Sheet, Table};

use super::options::{JobsArgs, MachineArgs, OutputArgs, by_default};
use super::table::tell_caveats;
use super::{Io, Status};

/// Turns a rule table, findings or a profile into one HTML file
#[derive(clap::Args)]
#[command(
    mut_arg("output", by_default("FILE.html")),
    after_help = "Example:\n  synth report risc-rules.csv\n\n\
                  Without --isa, the machine is the one that the file names."
)]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    /// A rule table, or the --findings of optimize or profile; - for standard input
    #[arg(value_name = "FILE.csv")]
    input: PathBuf,
    /// What learning printed with --json, for the chart of its search funnel
    #[arg(long, value_name = "FILE.json")]
    summary: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    jobs: JobsArgs,
}

pub fn run(args: &Args, io: &mut Io) -> Result<Status> {
    let default = || (args.input != *"-").then(|| args.input.with_extension("html"));
    let path =
        args.output.path.clone().or_else(default).context("say where to write it with -o")?;
    let source = io.read(&args.input)?;
    let output = io.files.output(&path)?;
    let is_report = || Source::open(&path).is_ok_and(|old| Page::is_report(&old.text));
    if args.output.path.is_none() && path.exists() && !is_report() {
        bail!("{0} is not a report of synth; give `-o {0}` to replace it", path.display());
    }
    let page = args.jobs.install(|| args.page(&source, io))?;
    output.write(page.to_html().as_bytes())?;
    if output.is_file() {
        writeln!(io, "Wrote {}", path.display())?;
    }
    Ok(Status::Success)
}

impl Args {
    fn page(&self, source: &Source, io: &mut Io) -> Result<Page> {
        let (has, name) = (|columns: &[&str]| Sheet::has_header(source, columns), &source.name);
        if has(&["pattern", "replacement"]) {
            let table = Table::read(source)?;
            let machine = self.machine.or_that_of(&table, io)?.machine;
            let stages = self.summary.as_ref().map(|path| summary(&io.read(path)?)).transpose()?;
            tell_caveats(&table, &machine)?;
            return Ok(rules_page(&table, &machine, &stages.unwrap_or_default())?);
        }
        ensure!(self.summary.is_none(), "--summary is for a rule table, and {name} is none");
        if has(&["pattern", "hottest"]) {
            Ok(Page::of_profile(&Profile::read(source)?))
        } else if has(&Findings::REQUIRED) {
            let findings = Findings::read(source)?;
            if findings.missed.is_empty() && self.machine.isa.is_none() {
                bail!("{name} has no findings, and so names no machine; give --isa");
            }
            Ok(findings_page(&findings, &self.machine.or_named(&findings.machine, "", io)?.machine))
        } else {
            bail!("{name} is not a rule table, findings or a profile")
        }
    }
}

type Funnel = Vec<(&'static str, u64)>;

fn summary(source: &Source) -> Result<Funnel> {
    let funnel = serde_json::from_str(&source.text).ok().as_ref().and_then(funnel);
    funnel.with_context(|| format!("{} is not what learning prints with --json", source.name))
}

/// The stages of a search, from what learning prints with `--json`.
pub fn funnel(summary: &Value) -> Option<Funnel> {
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
