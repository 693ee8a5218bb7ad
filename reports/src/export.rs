//! Rule tables as the input of other tools.

mod egg;
mod json;
mod pairs;
mod smtlib;

use std::str::FromStr;

use synth_isa::{Error, Machine, Rule};

use crate::{Flow, TableRow};

/// A format that a table can be exported in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One JSON document.
    Json,
    /// One SMT-LIB script, with an obligation for each rule.
    Smtlib,
    /// Patterns for the egg library, a rewrite a line.
    Egg,
    /// LLVM IR, with `@src` and `@tgt` functions for each rule.
    Llvm,
}

/// A row of a table, read for a machine.
#[derive(Clone, Debug)]
pub struct Entry<'a> {
    /// Its cells.
    pub row: TableRow<'a>,
    /// The rule that they spell.
    pub rule: Rule,
    /// Its two sides, unless they are too long for graphs.
    pub flows: Option<[Flow; 2]>,
}

/// An exported table.
#[derive(Clone, Debug, Default)]
pub struct Export {
    /// The file's contents. Each rule that is left out has a comment there.
    pub text: String,
    /// The name of each rule that the format cannot express, and why.
    pub left_out: Vec<(String, Unfit)>,
}

/// Why a format cannot express a rule, in words that follow "it".
pub type Unfit = &'static str;

impl Format {
    const NAMES: [(Format, &str, &str); 4] = [
        (Format::Json, "json", "json"),
        (Format::Smtlib, "smtlib", "smt2"),
        (Format::Egg, "egg", "egg"),
        (Format::Llvm, "llvm", "ll"),
    ];

    /// The format of files with this extension.
    pub fn of_extension(extension: &str) -> Option<Self> {
        let known = Self::NAMES.iter().find(|(.., known)| known.eq_ignore_ascii_case(extension));
        known.map(|&(format, ..)| format)
    }

    /// Writes rules in this format. The rules are not proved here. `is_two_way` says whether a
    /// rule is an equality, and not just a refinement.
    pub fn export(
        self,
        machine: &Machine,
        entries: &[Entry<'_>],
        is_two_way: impl Fn(&Rule) -> bool,
    ) -> Result<Export, Error> {
        match self {
            Format::Json => json::export(machine, entries),
            Format::Smtlib => {
                each(machine, entries, smtlib::HEADING, |entry| smtlib::rule(machine, entry))
            }
            Format::Egg => {
                let language = egg::Language::new(machine);
                each(machine, entries, egg::HEADING, |entry| {
                    // An e-graph takes the two sides to be equal, whichever way the arrow points.
                    let is_equality = |text| {
                        is_two_way(&entry.rule)
                            .then_some(text)
                            .ok_or("is not known to hold both ways")
                    };
                    Ok(language.rule(entry).and_then(is_equality))
                })
            }
            Format::Llvm => pairs::export(machine, entries),
        }
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = Self::NAMES.iter().find(|(_, name, _)| name.eq_ignore_ascii_case(text));
        named.map(|&(format, ..)| format).or_else(|| Self::of_extension(text)).ok_or_else(|| {
            format!("expected one of {}", Self::NAMES.map(|(_, name, _)| name).join(", "))
        })
    }
}

/// For the formats that are a rule after another, and whose comments start with `;`.
fn each(
    machine: &Machine,
    entries: &[Entry<'_>],
    heading: &str,
    write: impl Fn(&Entry<'_>) -> Result<Result<String, Unfit>, Error>,
) -> Result<Export, Error> {
    let text = format!("; Rules for {}, from synth. {heading}\n", machine.name());
    let mut export = Export { text, left_out: Vec::new() };
    for entry in entries {
        match write(entry)? {
            Ok(text) => export.text += &text,
            Err(unfit) => {
                export.text += &format!("; {} is left out: it {unfit}\n", entry.name());
                export.left_out.push((entry.row.name(), unfit));
            }
        }
    }
    Ok(export)
}

impl Entry<'_> {
    /// Its id, as one word that no format takes for anything else.
    fn name(&self) -> String {
        self.row.name().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    }
}
