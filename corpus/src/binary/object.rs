//! ELF files, and archives of them.

use std::collections::BTreeMap;

use object::read::archive::ArchiveFile;
use object::{
    Architecture, File, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationTarget, Section,
    SectionKind, SymbolKind,
};
use synth_isa::{Error, Machine};
use synth_program::{Program, Surroundings};

use super::{Located, Routine, outcome, program};

/// Whether `bytes` are an ELF file or an archive.
pub fn is_object(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF") || bytes.starts_with(b"!<arch>")
}

/// The instruction set that a RISC-V ELF file states, or the first member of an archive.
pub fn architecture_of_object(bytes: &[u8]) -> Option<crate::Architecture> {
    let member = match ArchiveFile::parse(bytes) {
        Ok(archive) => archive.members().next()?.ok()?.data(bytes).ok()?,
        Err(_) => bytes,
    };
    let attributes = File::parse(member).ok()?.section_by_name(".riscv.attributes")?.data().ok()?;
    // The name follows its tag, 5, and ends with a zero.
    let start = attributes.windows(3).position(|tagged| tagged == b"\x05rv")? + 1;
    let name = attributes[start..].split(|&byte| byte == 0).next()?;
    crate::Architecture::parse(str::from_utf8(name).ok()?)
}

/// The code of an ELF file or an archive, in as many programs as it has spaces of addresses.
pub fn read_object(
    machine: &Machine,
    name: &str,
    bytes: &[u8],
    surroundings: &Surroundings,
) -> Result<Vec<Program>, Error> {
    let fault = |cause: &dyn std::fmt::Display| Error::new(format!("cannot read {name}: {cause}"));
    if machine.least_size().is_none() {
        return Err(fault(&format_args!("the description of {} has no encodings", machine.name())));
    }
    let members = match ArchiveFile::parse(bytes) {
        Ok(archive) => {
            archive.members().map(|member| member?.data(bytes)).collect::<Result<_, _>>()
        }
        Err(_) if bytes.starts_with(b"\x7fELF") => Ok(vec![bytes]),
        Err(error) => Err(error),
    };
    let mut programs = Vec::new();
    for member in members.map_err(|error| fault(&error))? {
        let file = File::parse(member).map_err(|error| fault(&error))?;
        let is_for = |bits: u32| machine.word() == bits && machine.convention().is_some();
        match file.architecture() {
            Architecture::Riscv32 if is_for(32) => {}
            Architecture::Riscv64 if is_for(64) => {}
            Architecture::Unknown => {}
            other => {
                return Err(fault(&format_args!(
                    "it is {other:?} code, and the machine is {}",
                    machine.name()
                )));
            }
        }
        let sections = file.sections().filter(|section| section.kind() == SectionKind::Text);
        let routines = sections
            .map(|section| routines(machine, &file, &section))
            .collect::<Result<Vec<_>, _>>();
        let routines = routines.map_err(|error| fault(&error))?;
        let spaces = if file.kind() == ObjectKind::Relocatable {
            routines
        } else {
            vec![routines.into_iter().flatten().collect()]
        };
        programs
            .extend(spaces.into_iter().map(|routines| program(machine, routines, surroundings)));
    }
    Ok(programs)
}

fn routines(
    machine: &Machine,
    file: &File<'_>,
    section: &Section<'_, '_>,
) -> object::Result<Vec<Routine>> {
    let (base, bytes) = (section.address(), section.data()?);
    let mut starts = BTreeMap::from([(base, section.name()?)]);
    for symbol in file.dynamic_symbols().chain(file.symbols()) {
        if symbol.kind() == SymbolKind::Text && symbol.section_index() == Some(section.index()) {
            starts.insert(symbol.address(), symbol.name()?);
        }
    }
    // For each relocated address, the place in this section that it refers to.
    let mut relocated = BTreeMap::new();
    for (offset, relocation) in section.relocations() {
        if let RelocationTarget::Symbol(index) = relocation.target() {
            let symbol = file.symbol_by_index(index)?;
            let place = symbol.address().wrapping_add_signed(relocation.addend());
            relocated
                .insert(offset, (symbol.section_index() == Some(section.index())).then_some(place));
        }
    }
    let offset = |address: u64| {
        usize::try_from(address.wrapping_sub(base))
            .map_or(bytes.len(), |offset| offset.min(bytes.len()))
    };
    let ends = starts.keys().skip(1).map(|&next| offset(next)).chain([bytes.len()]);
    let routine = |((&start, &name), end): ((&u64, &&str), usize)| {
        let (mut code, mut at) = (Vec::new(), offset(start));
        while at < end {
            let (address, decoded) =
                (base.wrapping_add(at as u64), machine.decode(&bytes[at..end]));
            at += decoded
                .as_ref()
                .map_or_else(|| unknown_size(machine, file, bytes[at]), |decoded| decoded.size)
                as usize;
            let instruction = decoded
                .map(|decoded| decoded.instruction)
                .ok_or_else(|| "(not decoded)".to_owned());
            let relocation = relocated.get(&address).copied();
            let labelled =
                instruction.as_ref().ok().filter(|inst| machine[inst.opcode].label().is_some());
            let target = labelled.and_then(|inst| {
                relocation.unwrap_or_else(|| outcome(machine, inst, address, None))
            });
            code.push(Located { address, instruction, target, is_relocated: relocation.is_some() });
        }
        (name.to_owned(), code)
    };
    Ok(starts.iter().zip(ends).map(routine).collect())
}

/// RISC-V's first two bits give the size even of an instruction that is not described.
fn unknown_size(machine: &Machine, file: &File<'_>, first: u8) -> u32 {
    match file.architecture() {
        Architecture::Unknown => machine.least_size().unwrap_or(1),
        _ if first & 3 == 3 => 4,
        _ => 2,
    }
}
