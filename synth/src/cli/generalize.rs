//! `synth generalize`.

use std::io::Write;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde_json::json;
use synth::check::{Counterexample, Verdict, compare};
use synth_check::{Widths, dataflow};
use synth_isa::description::Description;
use synth_isa::{Claim, Machine, RuleText, Source};
use synth_learn::{Coverage, Learned, coverage, generalize, to_csv};
use synth_optimize::rules::Rulebook;
use synth_optimize::superoptimize;
use synth_reports::{Kind, Origin};
use synth_search::alphabet::proposed;
use synth_search::superopt;
use synth_solver::{Budget, Options};

use super::options::{
    AssumeArgs, CodeArgs, CostArgs, JsonArgs, LiveArgs, MachineArgs, OutputArgs, TimeoutArgs,
    WidthsArgs, by_default,
};
use super::{Io, Status};

/// Makes a general rule of one rewrite: symbols, computed constants and a condition
#[derive(clap::Args)]
#[command(
    mut_arg("output", by_default("none")),
    mut_arg("timeout", |arg| arg.default_value("10")),
    override_usage = "synth generalize --isa <MACHINE> [OPTIONS] <BEFORE> [AFTER]",
    after_help = "Example:\n  synth generalize --isa risc -e 'mul r0, r1, 8' -e 'shl r0, r1, 3'\n\n\
                  Without AFTER, it first searches for the cheapest code."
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
    #[command(flatten)]
    cost: CostArgs,
    #[command(flatten)]
    widths: WidthsArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    timeout: TimeoutArgs,
    #[command(flatten)]
    json: JsonArgs,
}

pub fn run(args: &Args, io: &mut Io) -> Result<Status> {
    let (before, after) = match &args.code.0[..] {
        [before] => (before.read("BEFORE", io)?, None),
        [before, after] => (before.read("BEFORE", io)?, Some(after.read("AFTER", io)?)),
        _ => bail!("expected BEFORE, and perhaps AFTER: each a file, - or -e TEXT"),
    };
    let (description, params) = (&args.machine.description(io)?, &args.machine.params.settings);
    let output = args.output.path.as_deref().map(|path| io.files.table(path)).transpose()?;
    let base = args.machine_for(description, &before)?;
    let searchable = base.for_search(&before)?;
    let (machine, mut claim) = Claim::read(
        &searchable,
        &before,
        after.as_ref(),
        &args.live.source(),
        &args.assume.sources(),
    )?;
    let (machine, metric) = (&*machine, args.cost.metric);
    if let Some((status, verdict, text)) = args.objection(machine, &mut claim, after.is_some())? {
        match args.json.on {
            true => writeln!(io, "{}", json!({"verdict": verdict}))?,
            false => writeln!(io, "{text}")?,
        }
        return Ok(status);
    }

    let dataflow = dataflow(machine);
    let general = generalize(&dataflow, &claim).with_context(|| {
        format!(
            "no rule is made of `{}`",
            [&claim.before, &claim.after].map(|code| machine.print_all(code)).join("  =>  ")
        )
    })?;
    let widths = Widths::new(description, params, machine);
    let widths = if args.widths.all { widths.with_all(description, params) } else { widths };
    let learned = Learned::of(&dataflow, metric, general, &widths)?;
    if let Some(file) = &output {
        file.write(&to_csv(
            machine,
            &Origin::new(machine, metric, "generalize".into()),
            std::slice::from_ref(&learned),
        ))?;
    }
    if args.output.path.as_deref().is_none_or(|path| path != "-") {
        print(args, machine, &learned, io)?;
    }
    Ok(Status::Success)
}

impl Args {
    /// Named values have types of their own, and a rule is written at the widest.
    fn machine_for(&self, description: &Description, code: &Source) -> Result<Machine> {
        let (params, machine) =
            (&self.machine.params.settings, description.build(&self.machine.params.settings)?);
        let statements = machine.statements(&code.text).filter(|_| machine.values().is_some());
        let values =
            statements.flat_map(|span| machine.values_in(&code.text[span]).unwrap_or_default());
        Ok(match values.map(|(_, width)| width).max() {
            Some(widest) => Widths::machine_at(description, params, &machine, widest),
            None => machine,
        })
    }

    /// Why there is no rewrite to generalize, once a given AFTER is checked or else one is sought.
    fn objection(
        &self,
        machine: &Machine,
        claim: &mut Claim,
        is_given: bool,
    ) -> Result<Option<(Status, &'static str, String)>> {
        let budget =
            Budget { deadline: Some(Instant::now() + self.timeout.limit), ..Budget::default() };
        if !is_given {
            let (book, options) = (
                Rulebook::new(machine, None, self.cost.metric)?,
                superopt::Options { budget, ..Default::default() },
            );
            let found =
                superoptimize(&book, &proposed(machine, &[], &[])?, claim, &options, &|_| {})?;
            let status = if found.searched.optimal { Status::Different } else { Status::Unknown };
            claim.after = found.code;
            return Ok((claim.after == claim.before)
                .then(|| (status, "nothing cheaper", "No cheaper code was found.".into())));
        }
        let obligation = claim.obligation(machine)?;
        Ok(match compare(claim, &obligation, &Options { budget, ..Options::default() })? {
            Verdict::Equivalent | Verdict::Refines => None,
            Verdict::Unknown(limit) => {
                Some((Status::Unknown, "unknown", format!("unknown: {limit}")))
            }
            Verdict::Different(start) => Some((
                Status::Different,
                "different",
                format!("different\n{}", Counterexample::new(claim, &obligation, start)),
            )),
        })
    }
}

fn print(args: &Args, machine: &Machine, learned: &Learned, io: &mut Io) -> Result<()> {
    let (text, coverage) =
        (RuleText::new(machine, &learned.rule), coverage(machine, &learned.rule));
    let [dead, unused] = text.dead_and_unused();
    if args.json.on {
        let (is_weakest, misses) = match coverage {
            Coverage::Weakest => (Some(true), None),
            Coverage::Misses(values) => (Some(false), Some(serde_json::Value::from_iter(values))),
            Coverage::Unknown => (None, None),
        };
        let cells = json!({
            "verdict": "proved", "pattern": text.pattern, "replacement": text.replacement, "condition": text.condition,
            "dead": dead, "unused": unused, "kind": learned.kind.name(), "widths": learned.widths, "weakest": is_weakest, "misses": misses,
        });
        return Ok(writeln!(io, "{cells}")?);
    }
    writeln!(io, "{text}")?;
    if !dead.is_empty() {
        writeln!(io, "Dead afterwards: {dead}.")?;
    }
    if learned.kind == Kind::Equal {
        writeln!(io, "It saves nothing, so `optimize` does not apply it.")?;
    }
    match coverage {
        Coverage::Weakest if text.condition.is_empty() => {}
        Coverage::Weakest => writeln!(io, "The condition is proved to be the weakest.")?,
        Coverage::Misses(values) => {
            let values: Vec<_> =
                values.iter().map(|(name, word)| format!("{name} = {word:#x}")).collect();
            writeln!(io, "The condition is not the weakest: it misses {}.", values.join(", "))?;
        }
        Coverage::Unknown => writeln!(io, "The condition may not be the weakest.")?,
    }
    Ok(())
}
