//! What `objdump -d` and `llvm-objdump -d` print, with or without bytes and relocations.

use synth_isa::{Error, Instruction, Machine, Operand, Source};
use synth_program::{Function, Program, Surroundings};

use super::{Located, Routine, program};

/// Whether `text` is a listing.
pub fn is_listing(text: &str) -> bool {
    text.lines()
        .take(50)
        .any(|line| line.starts_with("Disassembly of section") || heading(line).is_some())
}

/// The code of a listing, in a program for each section.
pub fn read_listing(machine: &Machine, source: &Source) -> Result<Vec<Program>, Error> {
    let format = source.text.lines().take(50).find_map(|line| line.split_once("file format elf"));
    if let Some(bits) = format.and_then(|parts| parts.1.strip_suffix("-littleriscv"))
        && bits != machine.word().to_string()
    {
        let (name, machine) = (&source.name, machine.name());
        return Err(Error::new(format!(
            "{name} lists RV{bits} code, and the machine is {machine}"
        )));
    }
    let section = |text: &str| {
        let mut routines: Vec<Routine> = Vec::new();
        for line in text.lines() {
            // An object file's own labels are listed as its functions are.
            if let Some(name) =
                heading(line).filter(|name| !name.starts_with(".L") || routines.is_empty())
            {
                routines.push((name.into(), Vec::new()));
            } else if let Some(((_, code), (address, rest))) =
                routines.last_mut().zip(addressed(line))
            {
                if rest.trim_start().starts_with("R_") {
                    code.last_mut().into_iter().for_each(|last| last.is_relocated = true);
                } else if let Some((_, statement)) = rest
                    .trim_start_matches('\t')
                    .split_once('\t')
                    .filter(|(bytes, _)| is_bytes(bytes))
                {
                    code.extend(located(machine, address, statement));
                } else {
                    code.extend(located(machine, address, rest));
                }
            }
        }
        program(machine, routines, &Surroundings::conventional(machine))
    };
    let programs: Vec<Program> = source.text.split("Disassembly of section").map(section).collect();
    let functions = programs.iter().flat_map(|program| &program.functions);
    let read = functions.flat_map(Function::steps).count();
    if read <= 2 * programs.iter().flat_map(|program| program.unread.values()).sum::<usize>() {
        return Err(Error::new(format!(
            "most of the listing {} is not code of {}; make it with plain `objdump -dr`, with addresses and no colours or arrows",
            source.name,
            machine.name()
        )));
    }
    Ok(programs)
}

/// The name in `0000000000010120 <name>:`, without its version.
fn heading(line: &str) -> Option<&str> {
    let (address, name) = line.trim_end().strip_suffix(">:")?.split_once(" <")?;
    let plain = name.split_once('@').filter(|parts| parts.1 != "plt").map_or(name, |parts| parts.0);
    u64::from_str_radix(address, 16).ok().map(|_| plain)
}

fn addressed(line: &str) -> Option<(u64, &str)> {
    let (address, rest) = line.split_once(':')?;
    Some((u64::from_str_radix(address.trim(), 16).ok()?, rest))
}

/// Bytes are padded with spaces, which tells them from a mnemonic such as `add`.
fn is_bytes(text: &str) -> bool {
    (text.is_empty() || text.ends_with(' '))
        && text.chars().all(|c| c == ' ' || c.is_ascii_hexdigit())
}

fn located(machine: &Machine, address: u64, statement: &str) -> Vec<Located> {
    // A comment gives the address that an instruction is a part of.
    let (code, comment) = statement.split_once('#').unwrap_or((statement, ""));
    let mut text = code.trim().to_owned();
    let mut target = None;
    if let Some((head, _)) = code.split_once(" <") {
        let digits = head.rsplit([',', ' ', '\t']).next().unwrap_or("");
        target = u64::from_str_radix(digits.trim_start_matches("0x"), 16).ok();
        text = format!("{}Target", head[..head.len() - digits.len()].trim_start());
    }
    let at = |instruction: Result<Instruction, String>| {
        let is_relocated = !comment.is_empty()
            || instruction.as_ref().is_ok_and(|inst| is_placeholder(machine, inst));
        Located { address, instruction, target, is_relocated }
    };
    match machine.parse_statement(&text) {
        Ok(read) => read.code.into_iter().map(Ok).map(at).collect(),
        Err(_) => text.split_whitespace().take(1).map(|name| at(Err(name.into()))).collect(),
    }
}

/// No compiler makes 0 from an upper immediate: that is a hole for the linker to fill.
fn is_placeholder(machine: &Machine, instruction: &Instruction) -> bool {
    machine.convention().is_some()
        && synth_program::reads(machine, instruction).next().is_none()
        && instruction.operands.contains(&Operand::Constant(0))
}
