//! `[operands]`: what each `{name}` of a syntax may be.

use std::ops::{Range, RangeInclusive};

use indexmap::IndexMap;

use super::entry::TomlEntry;
use crate::term::MAX_WIDTH;
use crate::{Diagnostic, FileId, Immediate, Machine, OperandType, suggest};

/// A declaration that had an error is `None`, so that its uses are not errors too.
pub(super) type OperandTypes = IndexMap<String, Option<(OperandType, RegRange)>>;
/// The numbers of the registers that an operand takes, unless it takes all of its file.
type RegRange = Option<RangeInclusive<u16>>;

pub(super) fn read_operand(
    machine: &Machine,
    entry: TomlEntry<'_>,
) -> Option<(OperandType, RegRange)> {
    if entry.is_text() {
        return Some((OperandType::Register(read_file(machine, entry)?), None));
    }
    if let Some(file) = entry.peek("file") {
        let (file, table) = (read_file(machine, file)?, entry.table(&["file", "min", "max"])?);
        let last = machine[file].registers.len() as u16 - 1;
        let bound = |key, least, default| {
            table.get(key).map_or(Some(default), |e| e.number(&machine.library, least..=last))
        };
        let min = bound("min", 0, 0)?;
        return Some((OperandType::Register(file), Some(min..=bound("max", min, last)?)));
    }
    let table =
        entry.table(&["min", "max", "step", "width", "names", "optional", "label", "variable"])?;
    let library = &machine.library;
    let width =
        table.get("width").map_or(Some(machine.word()), |e| e.number(library, 1..=MAX_WIDTH))?;
    let any = Immediate::any_word(width);
    let bound = |key, least, default| {
        table.get(key).map_or(Some(default), |e| e.number(library, least..=any.max))
    };
    let min = bound("min", any.min, if table.get("max").is_some() { 0 } else { any.min })?;
    let max = bound("max", min, any.max)?;
    let step = bound("step", 1, 1)? as u64;
    if !step.is_power_of_two() {
        table.get("step")?.fail("a step is a power of two", None);
        return None;
    }
    let (names, optional) =
        (table.flag("names") == Some(true), table.flag("optional") == Some(true));
    let label = table.flag("label") == Some(true);
    let variable = table.flag("variable") == Some(true);
    let names = names || variable;
    let immediate = Immediate { width, min, max, step, names, optional, label, variable };
    Some((OperandType::Immediate(immediate), None))
}

/// An undeclared operand is any word if its name starts with `imm`, or else a register of the
/// file whose name it starts with. A lone register is named in full.
pub(super) fn operand_type(
    machine: &Machine,
    operands: &OperandTypes,
    name: &str,
    span: Range<usize>,
) -> Result<OperandType, Diagnostic> {
    let any_word = OperandType::Immediate(Immediate::any_word(machine.word()));
    let files = machine.files().filter(|&file| match machine[file].registers.len() {
        1 => name == machine[file].name,
        _ => name.starts_with(&machine[file].name),
    });
    let file = files.max_by_key(|&file| machine[file].name.len());
    if machine.library.params.contains_key(name) || machine.memory(name).is_some() {
        return Err(Diagnostic::new(
            span,
            format!("`{name}` already names a parameter or a memory"),
        ));
    }
    match (operands.get(name), file) {
        (Some(declared), _) => Ok(declared.as_ref().map_or(any_word, |declared| declared.0)),
        (None, _) if name.starts_with("imm") => Ok(any_word),
        (None, Some(file)) => Ok(OperandType::Register(file)),
        (None, None) => {
            let help = suggest(name, operands.keys().map(String::as_str));
            let help = help.unwrap_or_else(|| "declare it under `[operands]`".into());
            Err(Diagnostic::new(span, format!("unknown operand `{name}`")).help(help))
        }
    }
}

fn file_named(machine: &Machine, name: &str) -> Option<FileId> {
    machine.files().find(|&file| machine[file].name == name)
}

fn read_file(machine: &Machine, entry: TomlEntry<'_>) -> Option<FileId> {
    let name = entry.text()?.text;
    file_named(machine, &name).or_else(|| {
        let known = machine.files.iter().map(|file| file.name.as_str());
        entry.fail(format!("`{name}` is not a register file"), suggest(&name, known));
        None
    })
}
