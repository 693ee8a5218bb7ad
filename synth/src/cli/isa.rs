//! `synth isa`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Number, Value, json};
use synth::isa::description::BUNDLED;
use synth::isa::{Cost, Diagnostic, Error, Instruction, Machine, Source};

use super::Status;
use super::options::{ParamArgs, locate, read};

/// Lists the bundled machines, prints one to start from, or checks one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  synth isa print risc > mine.toml\n  synth isa check mine.toml")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Prints JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Lists the bundled machines (the default)
    List,
    /// Prints a machine's description
    #[command(alias = "show")]
    Print(Which),
    /// Checks a description, and lists its instructions with their costs
    Check(Which),
    /// Prints the bytes of each instruction, and what they decode to
    Encode {
        #[command(flatten)]
        which: Which,
        /// A file with an instruction on each line, or - for standard input
        code: PathBuf,
    },
}

#[derive(clap::Args)]
struct Which {
    /// A TOML file, or a bundled name
    machine: String,
    #[command(flatten)]
    params: ParamArgs,
}

pub fn run(args: &Args, out: &mut impl Write) -> Result<Status> {
    match &args.action {
        None | Some(Action::List) => list(args.json, out)?,
        Some(Action::Print(Which { machine, params })) => {
            let text = locate(machine)?.text(&params.settings)?;
            write!(
                out,
                "{}",
                if args.json { format!("{}\n", json!({"description": text})) } else { text }
            )?;
        }
        Some(Action::Check(Which { machine, params })) => {
            describe(&locate(machine)?.build(&params.settings)?, args.json, out)?;
        }
        Some(Action::Encode { which: Which { machine, params }, code }) => {
            encode(&locate(machine)?.build(&params.settings)?, &read(code)?, args.json, out)?;
        }
    }
    Ok(Status::Success)
}

fn encode(machine: &Machine, source: &Source, as_json: bool, out: &mut impl Write) -> Result<()> {
    let encoded = |line: &str| {
        let start = line.as_ptr().addr() - source.text.as_ptr().addr();
        let code = machine
            .parse_statement(line)
            .map_err(|fault| fault.shifted(start).in_source(source))?;
        let both = |own: &Instruction| {
            machine.encode(own).and_then(|bytes| Some((machine.decode(&bytes)?.instruction, bytes)))
        };
        let fault = || {
            Diagnostic::new(
                start..start + line.len(),
                "this has no encoding, or its operands are not all numbers",
            )
        };
        code.iter().map(both).collect::<Option<Vec<_>>>().ok_or_else(|| fault().in_source(source))
    };
    let lines =
        source.text.lines().map(|line| line.split(machine.comment()).next().unwrap_or("").trim());
    for code in Error::all(lines.filter(|line| !line.is_empty()).map(encoded))? {
        let (decoded, bytes): (Vec<_>, Vec<_>) = code.into_iter().unzip();
        let bytes =
            bytes.concat().iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ");
        match as_json {
            true => writeln!(
                out,
                "{}",
                json!({"bytes": bytes, "decoded": machine.print_all(&decoded)})
            )?,
            false => writeln!(out, "{bytes:11}  {}", machine.print_all(&decoded))?,
        }
    }
    Ok(())
}

fn list(as_json: bool, out: &mut impl Write) -> Result<()> {
    // Each bundled description opens with a comment that says what it is.
    let machines = BUNDLED
        .map(|(name, text)| (name, text.lines().next().unwrap_or("").trim_start_matches("# ")));
    if as_json {
        writeln!(
            out,
            "{}",
            json!(machines.map(|(name, about)| json!({"name": name, "about": about})))
        )?;
    } else {
        machines.iter().try_for_each(|(name, about)| writeln!(out, "{name:8}{about}"))?;
    }
    Ok(())
}

fn describe(machine: &Machine, as_json: bool, out: &mut impl Write) -> Result<()> {
    let opcodes = || machine.all_opcodes().map(|id| (machine[id].pattern(), machine[id].cost));
    if as_json {
        let row = |(syntax, Cost { time, size, memory })| json!({"syntax": syntax, "time": time, "size": size, "memory": memory});
        let number = |value| Number::from_i128(value).map_or(value.to_string().into(), Value::from);
        let params: Value = machine.params().map(|(name, value)| (name, number(value))).collect();
        let mut instructions: Vec<Value> = opcodes().map(row).collect();
        let placed = instructions.split_off(machine.opcodes().len());
        let report = json!({"name": machine.name(), "params": params, "instructions": instructions, "only_in_programs": placed});
        return Ok(writeln!(out, "{report}")?);
    }
    writeln!(out, "{} is a valid description.\n", machine.name())?;
    for (name, value) in machine.params() {
        writeln!(out, "{name} = {value}")?;
    }
    for file in machine.files().map(|id| &machine[id]) {
        writeln!(out, "{}: {} × {}-bit register", file.name, file.registers.len(), file.width)?;
    }
    for memory in machine.memories().map(|id| &machine[id]) {
        writeln!(
            out,
            "{}: {}-bit cells at {}-bit addresses",
            memory.name, memory.cell, memory.address
        )?;
    }
    if let Some(width) = machine.stack() {
        writeln!(out, "a stack of {width}-bit values")?;
    }
    let column = opcodes().map(|(syntax, _)| syntax.len()).max().unwrap_or(0).max(11);
    writeln!(out, "\n{:column$}  time  size  memory", "instruction")?;
    for (syntax, cost) in opcodes() {
        writeln!(out, "{syntax:column$}  {:4}  {:4}  {:6}", cost.time, cost.size, cost.memory)?;
    }
    Ok(())
}
