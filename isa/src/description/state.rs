//! `[state]`: register files, memories and the stack.

use indexmap::IndexMap;

use super::entry::{Text, TomlEntry, TomlTable};
use crate::expr::lex::is_name;
use crate::machine::ssa::NamedValues;
use crate::term::{MAX_WIDTH, Width};
use crate::{FileId, Holds, Machine, Memory, Reg, Register, RegisterFile, suggest};

const KINDS: [&str; 5] = ["registers", "register", "memory", "stack", "values"];
const MAX_ENTRIES: usize = 64;
const MAX_REGISTERS: u16 = 256;

/// Adds the state to `machine`, and says whether all of it could be read.
pub(super) fn read(machine: &mut Machine, roots: &[TomlTable<'_>]) -> bool {
    let declared = roots.iter().flat_map(|root| root.section("state"));
    let entries: IndexMap<String, _> =
        declared.map(|(name, entry)| (name.text.to_string(), (name, entry))).collect();
    if !(1..=MAX_ENTRIES).contains(&entries.len()) {
        let message = format!("a machine needs a `[state]` with 1 to {MAX_ENTRIES} entries");
        roots.last().inspect(|root| root.entry.fail(message, None));
        return false;
    }
    let is_values = |entry: TomlEntry<'_>| {
        entry
            .peek("kind")
            .filter(|kind| kind.is_text())
            .and_then(TomlEntry::text)
            .is_some_and(|kind| kind.text == "values")
    };
    if let Some((name, _)) = entries.values().find(|field| entries.len() > 1 && is_values(field.1))
    {
        name.entry.fail("a machine of named values has no other state", None);
        return false;
    }
    let read = entries.values().filter_map(|(name, entry)| read_entry(machine, name, *entry));
    let complete = read.count() == entries.len();
    let cell = machine.memories.first().map(|memory| memory.cell);
    let word = machine.files.iter().map(|file| file.width).find(|&width| width > 1);
    machine.library.word = word.or(machine.stack).or(cell).unwrap_or(1);
    complete
}

fn read_entry(machine: &mut Machine, name: &Text<'_>, entry: TomlEntry<'_>) -> Option<()> {
    if !is_name(&name.text) || machine.library.params.contains_key(&*name.text) {
        name.entry.fail("expected a name of letters, digits and `_` that no parameter has", None);
    }
    let Some(kind) = entry.peek("kind") else {
        entry.fail("`kind` is missing", format!("it is one of {}", KINDS.join(", ")));
        return None;
    };
    match &*kind.text()?.text {
        "registers" => {
            let keys = [
                "kind", "count", "width", "names", "aliases", "zero", "reserved", "scratch",
                "present",
            ];
            read_file(machine, name, &entry.table(&keys)?)
        }
        "register" => {
            let width = width(machine, &entry.table(&["kind", "width"])?, "width")?;
            add_file(machine, name, width, vec![vec![name.clone()]]).map(drop)
        }
        "memory" => read_memory(
            machine,
            name,
            &entry.table(&["kind", "address", "cell", "endian", "volatile", "faults"])?,
        ),
        "values" => {
            let table = entry.table(&["kind", "width", "undef"])?;
            let has_undef = table.flag("undef") == Some(true);
            let holds = if has_undef { Holds::Anything } else { Holds::WordOrPoison };
            let width = width(machine, &table, "width")?;
            (machine.values, machine.is_partial) =
                (Some(NamedValues::new(&name.text, holds)), true);
            machine.file_of(width);
            Some(())
        }
        "stack" => {
            let width = width(machine, &entry.table(&["kind", "width"])?, "width")?;
            if machine.stack.replace(width).is_some() {
                name.entry.fail("a machine has at most one stack", None);
            }
            Some(())
        }
        other => {
            let help = suggest(other, KINDS)
                .unwrap_or_else(|| format!("it is one of {}", KINDS.join(", ")));
            kind.fail(format!("unknown kind `{other}`"), help);
            None
        }
    }
}

fn width(machine: &Machine, table: &TomlTable<'_>, key: &str) -> Option<Width> {
    table.require(key)?.number(&machine.library, 1..=MAX_WIDTH)
}

fn read_memory(machine: &mut Machine, name: &Text<'_>, table: &TomlTable<'_>) -> Option<()> {
    let (address, cell) = (width(machine, table, "address"), width(machine, table, "cell"));
    let endian = table.get("endian").and_then(TomlEntry::text);
    if let Some(endian) =
        endian.as_ref().filter(|endian| !["little", "big"].contains(&&*endian.text))
    {
        endian.entry.fail("expected \"little\" or \"big\"", None);
    }
    let big_endian = endian.is_some_and(|endian| endian.text == "big");
    let volatile = table.flag("volatile") == Some(true);
    machine.memories.push(Memory {
        name: name.text.to_string(),
        address: address?,
        cell: cell?,
        big_endian,
        volatile,
        faults: table.flag("faults").unwrap_or(volatile),
    });
    Some(())
}

fn read_file(machine: &mut Machine, name: &Text<'_>, table: &TomlTable<'_>) -> Option<()> {
    let width = width(machine, table, "width");
    let names = table.words("names");
    let count = match table.get("count") {
        None if (1..=MAX_REGISTERS.into()).contains(&names.len()) => names.len(),
        _ => table.require("count")?.number(&machine.library, 1..=MAX_REGISTERS)?.into(),
    };
    if !names.is_empty() && names.len() != count {
        table.get("names")?.fail(format!("expected {count} names, found {}", names.len()), None);
        return None;
    }
    let spellings = |number: usize| {
        let numbered = Text { text: format!("{}{number}", name.text).into(), entry: name.entry };
        names.get(number).cloned().into_iter().chain([numbered]).collect()
    };
    let file = add_file(machine, name, width?, (0..count).map(spellings).collect())?;
    for (alias, target) in table.section("aliases") {
        if let Some(register) = target.text().and_then(|target| member(machine, file, &target)) {
            add_spelling(machine, &alias, register);
        }
    }
    let members = |key| {
        table.words(key).iter().filter_map(|name| member(machine, file, name)).collect::<Vec<_>>()
    };
    let (zero, reserved, listed) = (members("zero"), members("reserved"), members("scratch"));
    zero.iter().for_each(|register| machine.registers[register.index()].zero = true);
    reserved.iter().for_each(|register| machine.registers[register.index()].reserved = true);
    let present = match table.get("present") {
        Some(entry) => entry.number(&machine.library, 1..=count as u16)?.into(),
        None => count,
    };
    for register in machine[file].registers.clone().split_off(present) {
        let register = &mut machine.registers[register.index()];
        (register.reserved, register.absent) = (true, true);
    }
    let mut scratch =
        if table.get("scratch").is_some() { listed } else { machine[file].registers.clone() };
    scratch.retain(|&register| !machine[register].zero && !machine[register].reserved);
    let file = machine.files.last_mut()?;
    (file.scratch, file.zero) = (scratch, zero.first().copied());
    Some(())
}

/// The description may name a register that these parameters leave out; code may not.
pub(super) fn forget_absent(machine: &mut Machine) {
    let Machine { registers, register_names, .. } = machine;
    register_names.retain(|_, register| !registers[register.index()].absent);
}

/// Adds a file, given all spellings of each register. The first is the one printed.
fn add_file(
    machine: &mut Machine,
    name: &Text<'_>,
    width: Width,
    spellings: Vec<Vec<Text<'_>>>,
) -> Option<FileId> {
    let file = FileId(machine.files.len().try_into().ok()?);
    let mut registers = Vec::new();
    for names in spellings {
        let register = Reg(machine.registers.len().try_into().ok()?);
        let name = names[0].text.to_string();
        machine.registers.push(Register::new(name, file, width, Holds::Word));
        names.iter().for_each(|name| add_spelling(machine, name, register));
        registers.push(register);
    }
    let (name, scratch) = (name.text.to_string(), registers.clone());
    machine.files.push(RegisterFile { name, width, registers, scratch, zero: None });
    Some(file)
}

fn add_spelling(machine: &mut Machine, name: &Text<'_>, register: Reg) {
    let key = name.text.to_ascii_lowercase();
    if !is_name(&key)
        || key == "none"
        || key == "all"
        || machine.library.params.contains_key(&*name.text)
    {
        name.entry.fail(format!("`{}` cannot name a register", name.text), None);
    }
    if machine.register_names.insert(key, register).is_some_and(|other| other != register) {
        name.entry.fail(format!("two registers are named `{}`", name.text), None);
    }
}

fn member(machine: &Machine, file: FileId, name: &Text<'_>) -> Option<Reg> {
    machine.register(&name.text).filter(|&register| machine[register].file == file).or_else(|| {
        let message = format!("`{}` is not a register of `{}`", name.text, machine[file].name);
        let names = machine[file].registers.iter().map(|&reg| machine[reg].name.as_str());
        name.entry.fail(message, suggest(&name.text, names));
        None
    })
}
