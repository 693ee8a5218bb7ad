//! `synth check`.

mod audit;

use std::io::Write;

use anyhow::{Result, bail};
use audit::{Audit, AuditArgs};
use serde_json::{Value, json};
use synth::check::Case;
use synth_check::{
    Counterexample, Fault, TraceLine, Verdict, caveat, compare, extra_access, without_temporaries,
};
use synth_isa::{Error, Machine, Obligation};
use synth_reports::Row;
use synth_solver::Options;

use super::batch::{Batch, RowResult, assumptions};
use super::options::{
    AssumeArgs, BatchArgs, CodeArgs, JobsArgs, JsonArgs, LiveArgs, MachineArgs, SolverArgs,
};
use super::{Io, Status};

const TWO_PIECES: &str = "expected two pieces of code, BEFORE and AFTER: each a file, - or -e TEXT";
const EXTRA_ACCESS: &str = "AFTER can touch memory that BEFORE does not";

/// Proves that AFTER does what BEFORE does, or shows a start state on which it does not
#[derive(clap::Args)]
#[command(
    mut_arg("batch", |arg| arg.conflicts_with("assume")),
    override_usage = "synth check --isa <MACHINE> [OPTIONS] <BEFORE> <AFTER>\n       synth check --isa llvm [OPTIONS] <PAIRS.ll>\n       synth check --batch <CASES.csv> [OPTIONS]",
    after_help = "Example:\n  synth check --isa risc -e 'mul r0, r1, 8' -e 'shl r0, r1, 3'\n\n\
                  Exits with 0 if AFTER is equivalent or refines, 1 if different, 2 on bad input, 3 if unknown."
)]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    code: CodeArgs,
    #[command(flatten)]
    live: LiveArgs,
    #[command(flatten)]
    assume: AssumeArgs,
    /// Lets AFTER touch other memory than BEFORE, and be misaligned where BEFORE is not
    #[arg(long)]
    ignore_accesses: bool,
    #[command(flatten)]
    solver: SolverArgs,
    #[command(flatten)]
    batch: BatchArgs,
    #[command(flatten)]
    jobs: JobsArgs,
    #[command(flatten)]
    json: JsonArgs,
    #[command(flatten)]
    audit: AuditArgs,
}

pub fn run(args: &Args, io: &mut Io) -> Result<Status> {
    let Some(path) = &args.batch.path else { return single(args, io) };
    let (reads, writes) = (&["before", "after"], &["id", "verdict", "seconds", "note"]);
    let batch =
        Batch { path, machine: &args.machine, jobs: &args.jobs, json: args.json.on, reads, writes };
    batch.run_prepared(
        &batch.load(io)?,
        io,
        |_, machine| Ok(args.adjusted(machine.clone())),
        |machine, row| check_row(args, machine, row),
    )
}

impl Args {
    fn adjusted(&self, machine: Machine) -> Machine {
        if self.ignore_accesses { machine.ignoring_accesses() } else { machine }
    }
}

fn status(verdict: &Verdict) -> Status {
    match verdict {
        Verdict::Equivalent | Verdict::Refines => Status::Success,
        Verdict::Different(_) => Status::Different,
        Verdict::Unknown(_) => Status::Unknown,
    }
}

fn check_row(args: &Args, machine: &Machine, row: Row<'_>) -> Result<RowResult, Error> {
    let options = &args.solver.options();
    let [before, after, live] = ["before", "after", "live_out"].map(|column| row.source(column));
    let cases = Case::read(machine, &before, Some(&after), &live, &assumptions(row))?;
    let [Case { machine, claim, .. }] = &cases[..] else {
        return Err(Error::new("a row holds one function on each side"));
    };
    let obligation = claim.obligation(machine)?;
    let verdict = compare(claim, &obligation, options)?;
    let note = match &verdict {
        Verdict::Different(inputs) => Some(Fault::of(&obligation, inputs))
            .filter(|&fault| machine.is_partial() || fault == Fault::Access)
            .map(|fault| fault.to_string()),
        Verdict::Equivalent | Verdict::Refines
            if !args.ignore_accesses && extra_access(claim, &obligation, options).is_some() =>
        {
            Some(EXTRA_ACCESS.into())
        }
        _ => remark(&obligation, &verdict, options).map(String::from),
    };
    Ok((status(&verdict), json!({"verdict": verdict.name(), "note": note})))
}

fn remark(
    obligation: &Obligation<'_>,
    verdict: &Verdict,
    options: &Options,
) -> Option<&'static str> {
    (verdict.holds() && !obligation.is_symmetric()).then(|| caveat(obligation, options))?
}

fn single(args: &Args, io: &mut Io) -> Result<Status> {
    let (before, after) = match &args.code.0[..] {
        [before] => (before, None),
        [before, after] => (before, Some(after)),
        _ => bail!(TWO_PIECES),
    };
    let machine = args.adjusted(args.machine.load(io)?);
    if after.is_none() && machine.values().is_none() {
        bail!(TWO_PIECES);
    }
    let audit = args.audit.open(io)?;
    let before = before.read("BEFORE", io)?;
    let after = after.map(|code| code.read("AFTER", io)).transpose()?;
    let cases =
        Case::read(&machine, &before, after.as_ref(), &args.live.source(), &args.assume.sources())?;
    if cases.len() > 1 && audit.is_wanted() {
        bail!("an audit is of one pair of functions, and there are {}", cases.len());
    }
    cases
        .iter()
        .try_fold(Status::Success, |worst, case| Ok(worst.max(report(args, &audit, case, io)?)))
}

fn report(args: &Args, audit: &Audit, case: &Case<'_>, out: &mut impl Write) -> Result<Status> {
    let (name, machine, claim) = (case.name.as_deref(), &*case.machine, &case.claim);
    let (options, mut notes) = (args.solver.options(), Vec::new());
    let obligation = claim.obligation(machine)?;
    let verdict = audit.check(claim, &obligation, &options, &mut notes)?;
    notes.extend(remark(&obligation, &verdict, &options).map(String::from));
    let (mut counterexample, mut live_out) = (None, None);
    match &verdict {
        Verdict::Equivalent | Verdict::Refines if args.ignore_accesses => {}
        Verdict::Equivalent | Verdict::Refines => {
            notes.extend(extra_access(claim, &obligation, &options).map(|example| {
                let example = example();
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
            }))
        }
        Verdict::Unknown(_) => {
            notes.push("No answer in the time allowed; a longer --timeout may give one.".into())
        }
        Verdict::Different(inputs) => {
            counterexample =
                Some(Counterexample::within(claim, &obligation, inputs.clone(), &options.budget));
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
    if args.json.on {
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
    let steps = |steps: &[TraceLine]| -> Value {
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
