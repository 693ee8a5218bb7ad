//! RISC-V's `.attribute arch`, which tells an assembler the instructions that it may take.

use std::ops::Range;

use synth_isa::{Diagnostic, Machine};

use super::split;

/// The order of one-letter extensions, which also orders the `z` ones by their second letter.
const ORDER: &str = "iemafdqlcbkjtpvh";

/// An instruction set, such as `rv64i2p1_m2p0_zicsr2p0`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Architecture {
    bits: u32,
    /// Each with its version, which may be empty.
    extensions: Vec<(String, String)>,
    /// Where the text has it.
    pub(super) span: Range<usize>,
}

impl Architecture {
    /// From a directive that stands at `start`.
    pub(super) fn read(directive: &str, start: usize) -> Option<Self> {
        let (tag, value) = split(directive).1.split_once(',')?;
        ["arch", "5", "Tag_RISCV_arch"].contains(&tag.trim()).then_some(())?;
        let name = value.trim().trim_matches('"');
        let start = start + directive.rfind(name)?;
        Some(Architecture { span: start..start + name.len(), ..Self::parse(name)? })
    }

    /// From its name.
    pub fn parse(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let (bits, rest) = name.strip_prefix("rv")?.split_at_checked(2)?;
        let mut extensions = Vec::new();
        for mut part in rest.split('_') {
            while let Some(first) = part.chars().next().filter(char::is_ascii) {
                let is_digit = |c: char| c.is_ascii_digit();
                let (own, after) = if matches!(first, 'z' | 's' | 'x') {
                    let minor = part.trim_end_matches(is_digit);
                    let versioned = minor
                        .strip_suffix('p')
                        .filter(|own| minor.len() < part.len() && own.ends_with(is_digit));
                    (versioned.unwrap_or(minor).trim_end_matches(is_digit).len(), part.len())
                } else {
                    let major = part[1..].trim_start_matches(is_digit);
                    let minor = major
                        .strip_prefix('p')
                        .filter(|own| major.len() + 1 < part.len() && own.starts_with(is_digit));
                    (
                        1,
                        part.len()
                            - minor.map_or(major, |own| own.trim_start_matches(is_digit)).len(),
                    )
                };
                extensions.push((part[..own].into(), part[own..after].into()));
                part = &part[after..];
            }
        }
        Some(Architecture { bits: bits.parse().ok()?, extensions, span: 0..0 })
    }

    /// Whether it has an extension, by name or as part of another.
    pub fn has(&self, extension: &str) -> bool {
        let implies = |own: &str| match own {
            "g" => ["i", "m", "a", "f", "d", "zicsr", "zifencei"].contains(&extension),
            "b" => ["zba", "zbb", "zbs"].contains(&extension),
            _ => false,
        };
        self.extensions.iter().any(|(own, _)| own == extension || implies(own))
    }

    /// Code for registers of another width would mean something else.
    pub(super) fn check(&self, machine: &Machine) -> Result<(), Diagnostic> {
        if self.bits == machine.word() && !self.has("e") {
            return Ok(());
        }
        let built_for = format!("RV{}{}", self.bits, if self.has("e") { "E" } else { "" });
        let fault = Diagnostic::new(
            self.span.clone(),
            format!("this is {built_for} code, and the machine is {}", machine.name()),
        );
        Err(fault.help("give `--isa` the `-march` that it was compiled with".to_owned()))
    }

    /// Its name with the extensions that `machine` turns on, if it lacks any.
    pub(super) fn widened(&self, machine: &Machine) -> Option<String> {
        let on = machine
            .params()
            .filter(|&(_, value)| value == 1)
            .map(|(name, _)| name.to_ascii_lowercase());
        let is_extension =
            |name: &str| (name.len() == 1 && ORDER.contains(name)) || name.starts_with('z');
        let mut all = self.extensions.clone();
        let is_versioned = all.iter().any(|(_, version)| !version.is_empty());
        for name in on.filter(|name| is_extension(name) && !self.has(name)) {
            let version = if !is_versioned {
                ""
            } else if name.len() == 1 {
                "2p0"
            } else {
                "1p0"
            };
            all.push((name, version.into()));
        }
        (all.len() > self.extensions.len()).then_some(())?;
        all.sort_by_key(|(name, _)| {
            let class =
                ["z", "s", "x"].iter().position(|start| name.len() > 1 && name.starts_with(start));
            let letter =
                name.chars().nth(usize::from(class.is_some())).filter(|_| class <= Some(0));
            (class, letter.map(|own| ORDER.find(own).unwrap_or(0)), name.clone())
        });
        let parts: Vec<String> = all.into_iter().map(|(name, version)| name + &version).collect();
        Some(format!("rv{}{}", self.bits, parts.join("_")))
    }
}
