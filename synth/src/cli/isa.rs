//! `synth isa`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Number, Value, json};
use synth_isa::description::BUNDLED;
use synth_isa::{Cost, Diagnostic, Error, Instruction, Machine, Overlap, Source, span_in};

use super::options::{JsonArgs, ParamArgs};
use super::{Io, Status, tell};

/// Lists the bundled machines, prints one to start from, or checks one
#[derive(clap::Args)]
#[command(mut_arg("json", |arg| arg.global(true)), after_help = "Example:\n  synth isa print risc > mine.toml\n  synth isa check mine.toml")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    json: JsonArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Lists the bundled machines (the default)
    #[command(after_help = "Example:\n  synth isa list --json")]
    List,
    /// Prints a machine's description
    #[command(
        alias = "show",
        after_help = "Example:\n  synth isa print risc --set W=8 > mine.toml"
    )]
    Print(Which),
    /// Checks a description, and lists its instructions with their costs
    #[command(after_help = "Example:\n  synth isa check mine.toml")]
    Check(Which),
    /// Prints the bytes of each instruction, and what they decode to
    #[command(after_help = "Example:\n  echo 'addi a0, a0, 1' | synth isa encode rv64gc -")]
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

pub fn run(args: &Args, io: &mut Io) -> Result<Status> {
    match &args.action {
        None | Some(Action::List) => list(args.json.on, io)?,
        Some(Action::Print(Which { machine, params })) => {
            let text = io.locate(machine)?.text(&params.settings)?;
            write!(
                io,
                "{}",
                if args.json.on { format!("{}\n", json!({"description": text})) } else { text }
            )?;
        }
        Some(Action::Check(Which { machine, params })) => {
            describe(&io.locate(machine)?.build(&params.settings)?, args.json.on, io)?;
        }
        Some(Action::Encode { which: Which { machine, params }, code }) => {
            encode(
                &io.locate(machine)?.build(&params.settings)?,
                &io.read(code)?,
                args.json.on,
                io,
            )?;
        }
    }
    Ok(Status::Success)
}

fn encode(machine: &Machine, source: &Source, as_json: bool, out: &mut impl Write) -> Result<()> {
    let encoded = |line: &str| {
        let start = span_in(&source.text, line).start;
        let code = machine
            .parse_statement(line)
            .map_err(|fault| fault.shifted(start).in_source(source))?
            .code;
        let both = |inst: &Instruction| {
            machine
                .encode(inst)
                .and_then(|bytes| Some((machine.decode(&bytes)?.instruction, bytes)))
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
    for Overlap { hidden, text, read_as } in machine.overlaps() {
        let [hidden, read_as] = [hidden, read_as].map(|id| machine[id].pattern());
        tell(format_args!(
            "warning: no search proposes `{hidden}`, since `{text}` is read as `{read_as}`, which does something else"
        ));
    }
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
