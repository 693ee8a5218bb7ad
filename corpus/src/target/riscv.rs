//! RISC-V's `.attribute arch`, which tells an assembler the instructions that it may take.

use std::ops::Range;

use synth_isa::description::versioned_extensions;
use synth_isa::{Diagnostic, ErrorKind, Machine, OpcodeId};

/// The order of one-letter extensions, which also orders the `z` ones by their second letter.
const ORDER: &str = "iemafdqlcbkjtpvh";

/// An instruction set, such as `rv64i2p1_m2p0_zicsr2p0`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Architecture {
    /// As the file has it.
    pub name: String,
    bits: u32,
    /// Each with its version, which may be empty.
    extensions: Vec<(String, String)>,
    /// Where the text has it.
    pub(crate) span: Range<usize>,
}

impl Architecture {
    /// From a directive that stands at `start`.
    pub(crate) fn read(directive: &str, start: usize) -> Option<Self> {
        let (keyword, operands) = directive.split_once(char::is_whitespace)?;
        let (tag, value) = operands.split_once(',')?;
        if !keyword.eq_ignore_ascii_case(".attribute")
            || !["arch", "5", "Tag_RISCV_arch"].contains(&tag.trim())
        {
            return None;
        }
        let name = value.trim().trim_matches('"');
        let start = start + directive.rfind(name)?;
        Some(Architecture { span: start..start + name.len(), ..Self::parse(name)? })
    }

    /// From its name.
    pub fn parse(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let (bits, rest) = name.strip_prefix("rv")?.split_at_checked(2)?;
        let extensions = versioned_extensions(rest, "zsx").ok()?.into_iter();
        let extensions = extensions.map(|(name, version)| (name.into(), version.into())).collect();
        Some(Architecture { bits: bits.parse().ok()?, extensions, span: 0..0, name })
    }

    /// Whether it has an extension, by name or as part of another.
    pub fn has(&self, extension: &str) -> bool {
        let implies = |name: &str| match name {
            "g" => ["i", "m", "a", "f", "d", "zicsr", "zifencei"].contains(&extension),
            "b" => ["zba", "zbb", "zbs"].contains(&extension),
            "zca" | "zcb" | "zcd" | "zce" | "zcf" | "zcmp" | "zcmt" => extension == "c",
            _ => false,
        };
        self.extensions.iter().any(|(name, _)| name == extension || implies(name))
    }

    /// Code for other registers would mean something else.
    pub(crate) fn check(&self, machine: &Machine) -> Result<(), Diagnostic> {
        let is_reduced = machine.registers().any(|reg| machine[reg].absent);
        if self.bits == machine.word() && (is_reduced || !self.has("e")) {
            return Ok(());
        }
        let built_for = format!("RV{}{}", self.bits, if self.has("e") { "E" } else { "" });
        let fault = Diagnostic::new(
            self.span.clone(),
            format!("this is {built_for} code, and the machine is {}", machine.name()),
        );
        Err(Diagnostic { kind: ErrorKind::WrongMachine, ..fault })
    }

    /// The extension that must be added for `opcode`, if one must. Of several, it is the least.
    pub(crate) fn missing_for(&self, machine: &Machine, opcode: OpcodeId) -> Option<String> {
        let is_extension =
            |name: &String| (name.len() == 1 && ORDER.contains(name)) || name.starts_with('z');
        let names = machine[opcode].enabled_by.iter().map(|name| name.to_ascii_lowercase());
        let mut extensions: Vec<String> = names.filter(is_extension).collect();
        if extensions.iter().any(|name| self.has(name)) {
            return None;
        }
        extensions.retain(|name| {
            machine.params().any(|(param, on)| on != 0 && param.eq_ignore_ascii_case(name))
        });
        extensions.pop()
    }

    /// Its name with more extensions.
    pub(crate) fn widened(&self, more: &[String]) -> String {
        let mut all = self.extensions.clone();
        let is_versioned = all.iter().any(|(_, version)| !version.is_empty());
        for name in more {
            let version = if name.len() == 1 { "2p0" } else { "1p0" };
            all.push((name.clone(), if is_versioned { version } else { "" }.into()));
        }
        all.sort_by_key(|(name, _)| {
            let class =
                ["z", "s", "x"].iter().position(|start| name.len() > 1 && name.starts_with(start));
            let letter =
                name.chars().nth(usize::from(class.is_some())).filter(|_| class <= Some(0));
            (class, letter.map(|letter| ORDER.find(letter).unwrap_or(0)), name.clone())
        });
        let parts: Vec<String> = all.into_iter().map(|(name, version)| name + &version).collect();
        format!("rv{}{}", self.bits, parts.join("_"))
    }
}
