//! `synth check`.

mod audit;

use std::borrow::Cow;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::{Value, json};
use synth::check::{
    Counterexample, Step, Verdict, caveat, check, compare, footprint, without_temporaries,
};
use synth::corpus::ir::{Pair, is_module};
use synth::isa::{Claim, Error, Machine, Obligation, Source};
use synth::reports::Row;
use synth::solver::{Budget, Options};

use super::Status;
use super::batch::{Batch, Outcome};
use super::options::{Code, CodeArgs, MachineArgs, RunArgs, seconds};
use audit::AuditArgs;

const TWO_PIECES: &str = "expected two pieces of code, BEFORE and AFTER: each a file, - or -e TEXT";
const EXTRA_ACCESS: &str = "AFTER can touch memory that BEFORE does not";

/// Proves that AFTER does what BEFORE does, or shows a start state on which it does not
#[derive(clap::Args)]
#[command(
    override_usage = "synth check --isa <MACHINE> [OPTIONS] <BEFORE> <AFTER>\n       synth check --isa llvm [OPTIONS] <PAIRS.ll>\n       synth check --batch <CASES.csv> [OPTIONS]",
    after_help = "Example:\n  synth check --isa risc -e 'mul r0, r1, 8' -e 'shl r0, r1, 3'\n\n\
                  Exits with 0 if AFTER is equivalent or refines, 1 if different, 2 on bad input, 3 if unknown."
)]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    code: CodeArgs,
    /// The registers that matter afterwards, such as a0,a1[31:0], or none [default: all]
    #[arg(long, value_name = "REGS")]
    live_out: Option<String>,
    /// Something that holds at the start, such as 'a0 & 3 == 0'; may be repeated
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    assume: Vec<String>,
    /// Gives up after this long, for each question
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    timeout: Duration,
    /// Checks each row of a CSV file with the columns id, isa, before, after, live_out, assume
    #[arg(long, value_name = "CASES.csv", conflicts_with_all = ["files", "inline", "live_out", "assume"])]
    batch: Option<PathBuf>,
    #[command(flatten)]
    run: RunArgs,
    /// Uses only the plain bit-blast and varisat: no tests, and no reasoning on words
    #[arg(long, help_heading = "Audit")]
    sat_only: bool,
    #[command(flatten)]
    audit: AuditArgs,
}

pub fn run(args: &Args, out: &mut (impl Write + Send)) -> Result<Status> {
    let Some(path) = &args.batch else { return single(args, out) };
    let (reads, writes) = (&["before", "after"], &["id", "verdict", "seconds", "note"]);
    Batch { path, machine: &args.machine, run: &args.run, reads, writes }
        .run(out, |machine, row| check_row(machine, row, &args.options()))
}

impl Args {
    fn options(&self) -> Options {
        let budget = Budget { deadline: Some(Instant::now() + self.timeout), ..Budget::default() };
        Options { budget, sat_only: self.sat_only }
    }
}

pub fn status(verdict: &Verdict) -> Status {
    match verdict {
        Verdict::Equivalent | Verdict::Refines => Status::Success,
        Verdict::Different(_) => Status::Different,
        Verdict::Unknown(_) => Status::Unknown,
    }
}

fn check_row(machine: &Machine, row: Row<'_>, options: &Options) -> Result<Outcome, Error> {
    let [before, after, live, assume] =
        ["before", "after", "live_out", "assume"].map(|column| row.source(column));
    let assumptions = if assume.text.is_empty() { &[][..] } else { &[assume] };
    let (_, machine, claim) =
        match <[_; 1]>::try_from(claims(machine, &before, Some(&after), &live, assumptions)?) {
            Ok([only]) => only,
            Err(_) => return Err(Error::new("a row holds one function on each side")),
        };
    let obligation = claim.obligation(&machine)?;
    let verdict = compare(&claim, &obligation, options)?;
    let note = extra_access(&obligation, &verdict, options).map(|_| EXTRA_ACCESS);
    let note = note.or_else(|| remark(&obligation, &verdict, options));
    let kind = match &verdict {
        Verdict::Different(inputs) if machine.is_partial() => {
            Some(Counterexample::new(&claim, &obligation, inputs.clone()).fault.to_string())
        }
        _ => None,
    };
    Ok((status(&verdict), json!({"verdict": verdict.name(), "note": kind.as_deref().or(note)})))
}

/// A claim with its machine, and with its function's name if there are several.
type Case<'m> = (Option<String>, Cow<'m, Machine>, Claim);

/// What is claimed by two pieces of code, by two files of functions, or by one.
fn claims<'m>(
    machine: &'m Machine,
    before: &Source,
    after: Option<&Source>,
    live: &Source,
    assumptions: &[Source],
) -> Result<Vec<Case<'m>>, Error> {
    let pairs = match (machine.values().is_some() && is_module(&before.text), after) {
        (false, None) => return Err(Error::new(TWO_PIECES)),
        (false, Some(_)) => {
            let (machine, claim) = Claim::read(machine, before, after, live, assumptions)?;
            return Ok(vec![(None, machine, claim)]);
        }
        (true, _) if !live.text.is_empty() => {
            return Err(Error::new(
                "of a function its result is observed, and nothing can be listed as live",
            ));
        }
        (true, None) => Pair::within(before)?,
        (true, Some(after)) => Pair::between(before, after)?,
    };
    let case = |pair: &Pair<'_>| {
        let (machine, claim) = pair.claim(machine, assumptions)?;
        Ok(((pairs.len() > 1).then(|| pair.name().into()), Cow::Owned(machine), claim))
    };
    pairs.iter().map(case).collect()
}

fn remark(
    obligation: &Obligation<'_>,
    verdict: &Verdict,
    options: &Options,
) -> Option<&'static str> {
    (verdict.holds() && !obligation.is_symmetric()).then(|| caveat(obligation, options))?
}

/// For an equivalent pair: a start state from which AFTER touches a cell that BEFORE does not.
fn extra_access<'m>(
    obligation: &Obligation<'m>,
    verdict: &Verdict,
    options: &Options,
) -> Option<(Obligation<'m>, synth::isa::term::Valuation)> {
    let footprint = verdict.holds().then(|| footprint(obligation))??;
    let Verdict::Different(inputs) = check(&footprint, options).ok()? else { return None };
    Some((footprint, inputs))
}

fn single(args: &Args, out: &mut impl Write) -> Result<Status> {
    let (before, after) = match &args.code.0[..] {
        [before] => (before, None),
        [before, after] => (before, Some(after)),
        _ => bail!(TWO_PIECES),
    };
    if before.is_standard_input() && after.is_some_and(Code::is_standard_input) {
        bail!("only one of BEFORE and AFTER can be standard input");
    }
    let machine = args.machine.load()?;
    if after.is_none() && machine.values().is_none() {
        bail!(TWO_PIECES);
    }
    let live = Source::new("--live-out", args.live_out.as_deref().unwrap_or(""));
    let assumptions: Vec<Source> =
        args.assume.iter().map(|text| Source::new("--assume", text)).collect();
    let (before, after) =
        (before.read("BEFORE")?, after.map(|code| code.read("AFTER")).transpose()?);
    let cases = claims(&machine, &before, after.as_ref(), &live, &assumptions)?;
    if cases.len() > 1 && args.audit.is_wanted() {
        bail!("an audit is of one pair of functions, and there are {}", cases.len());
    }
    cases.iter().try_fold(Status::Success, |worst, (name, machine, claim)| {
        Ok(worst.max(report(args, name.as_deref(), machine, claim, out)?))
    })
}

fn report(
    args: &Args,
    name: Option<&str>,
    machine: &Machine,
    claim: &Claim,
    out: &mut impl Write,
) -> Result<Status> {
    let obligation = claim.obligation(machine)?;
    let options = args.options();
    let mut notes = Vec::new();
    let description = args.machine.isa.as_deref().map(Path::new);
    let inputs: Vec<&Path> = args.code.0.iter().filter_map(Code::path).chain(description).collect();
    let verdict = args.audit.check(claim, &obligation, &options, &inputs, &mut notes)?;
    notes.extend(remark(&obligation, &verdict, &options).map(String::from));
    let (mut counterexample, mut live_out) = (None, None);
    match &verdict {
        Verdict::Equivalent | Verdict::Refines => notes.extend(
            extra_access(&obligation, &verdict, &options).map(|(footprint, inputs)| {
                let example = Counterexample::new(claim, &footprint, inputs);
                let start: Vec<String> = example
                    .start
                    .iter()
                    .map(|(place, value)| format!("{place} = {value}"))
                    .collect();
                format!(
                    "{EXTRA_ACCESS}: {} when {}.",
                    example.differences[0].place,
                    start.join(", ")
                )
            }),
        ),
        Verdict::Unknown(_) => {
            notes.push("No answer in the time allowed; a longer --timeout may give one.".into())
        }
        Verdict::Different(inputs) => {
            counterexample = Some(Counterexample::new(claim, &obligation, inputs.clone()));
            let written = machine.written(&[&claim.before[..], &claim.after].concat());
            live_out = without_temporaries(machine, claim, &options)
                .map(|live| live.print(machine, written));
            notes.extend(live_out.iter().map(|live| {
                format!(
                    "Only temporaries differ: with --live-out {live} {}.",
                    if machine.is_partial() {
                        "AFTER refines BEFORE"
                    } else {
                        "the two are equivalent"
                    }
                )
            }));
        }
    }
    if args.run.json {
        let counterexample = counterexample.as_ref().map(to_json);
        let mut report = json!({"verdict": verdict.name(), "counterexample": counterexample, "equivalent_with_live_out": live_out, "notes": notes});
        name.inspect(|&name| report["function"] = name.into());
        writeln!(out, "{report}")?;
    } else {
        name.map(|name| write!(out, "@{name}: ")).transpose()?;
        writeln!(out, "{}", verdict.name())?;
        counterexample.iter().try_for_each(|example| write!(out, "\n{example}"))?;
        notes.iter().try_for_each(|note| writeln!(out, "\n{note}"))?;
    }
    Ok(status(&verdict))
}

fn to_json(example: &Counterexample) -> Value {
    let steps = |steps: &[Step]| -> Value {
        steps
            .iter()
            .map(|step| json!({"instruction": step.instruction, "effects": step.effects}))
            .collect()
    };
    let differences = example
        .differences
        .iter()
        .map(|d| json!({"place": d.place, "before": d.before, "after": d.after}));
    json!({
           "kind": example.fault.to_string(),
    "start": example.start.iter().cloned().collect::<Value>(),
           "before": steps(&example.before),
           "after": steps(&example.after),
           "differences": differences.collect::<Value>(),
       })
}
