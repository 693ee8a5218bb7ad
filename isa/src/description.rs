//! From TOML to a [`Machine`], in stages, with every error reported at once.
//!
//! `locate` finds the text and what it extends, `entry` reads TOML with spans, `state` and
//! `opcodes` build the machine, and `overlap` keeps opcodes that cannot be written from searches.

mod canonical;
mod convention;
mod entry;
mod family;
mod locate;
mod naming;
mod opcodes;
mod operands;
mod overlap;
mod patterns;
mod state;
mod templates;

use std::cell::RefCell;
use std::collections::HashSet;

pub use canonical::canonical;
use entry::{TomlEntry, TomlTable};
pub use locate::{BUNDLED, Description};
pub use naming::versioned_extensions;
pub use overlap::Overlap;

use crate::expr::lex::is_name;
use crate::expr::{Expr, Function, Kind, Library, is_builtin};
use crate::fuel::Fuel;
use crate::machine::syntax::Grammar;
use crate::{Error, Machine, suggest};

/// The version of the format that this release reads and writes.
const FORMAT: i128 = 1;

const KEYS: &[&str] = &[
    "format",
    "name",
    "extends",
    "params",
    "naming",
    "comment",
    "arithmetic",
    "state",
    "functions",
    "operands",
    "instruction",
    "alias",
    "unmodelled",
    "convention",
];

impl Machine {
    /// The machine at a path or of a bundled name, with its parameters as they are.
    pub fn load(name: &str) -> Result<Machine, Error> {
        Description::locate(name)?.build(&[])
    }
}

impl Description {
    /// Builds the machine, with `settings` in place of its parameters' values.
    pub fn build(&self, settings: &[(String, i128)]) -> Result<Machine, Error> {
        let errors = RefCell::new(Error::default());
        let parsed = self.layers.iter().map(|layer| entry::parse(&layer.source));
        let parsed = parsed.collect::<Result<Vec<_>, _>>()?;
        let roots = self.layers.iter().zip(&parsed);
        let roots: Vec<TomlTable<'_>> = roots
            .filter_map(|(layer, root)| TomlEntry::root(&layer.source, root, &errors).table(KEYS))
            .collect();

        let mut machine = self.blank(&roots);
        for (layer, root) in self.layers.iter().zip(&roots) {
            read_params(&mut machine.library, root);
            machine.library.params.extend(layer.settings.iter().cloned());
        }
        apply_settings(&mut machine, settings)?;
        roots.iter().for_each(|root| read_functions(&mut machine.library, root));
        // Instructions over a broken state would only repeat its errors.
        match (state::read(&mut machine, &roots), machine.values.is_some()) {
            (false, _) => {}
            (true, true) => templates::read(&mut machine, &roots),
            (true, false) => {
                convention::read(&mut machine, &roots);
                opcodes::read(&mut machine, &roots);
            }
        }
        state::forget_absent(&mut machine);
        hide_switches(&mut machine, &roots);
        machine.library.fuel = Fuel::default();
        errors.take().or(())?;
        for overlap in machine.overlaps() {
            machine.opcodes[overlap.hidden.index()].searched = false;
        }
        Ok(machine)
    }

    fn blank(&self, roots: &[TomlTable<'_>]) -> Machine {
        let mut grammar = Grammar { comment: "#".into(), ..Grammar::default() };
        for root in roots {
            check_format(root);
            root.get("naming").and_then(|naming| naming.table(&naming::KEYS));
            if let Some(comment) = root.get("comment").and_then(TomlEntry::text) {
                grammar.comment = comment.text.into();
                if grammar.comment.trim().is_empty() || grammar.comment.contains(';') {
                    comment.entry.fail("a comment starts with a mark other than `;`", None);
                }
            }
            if let Some(arithmetic) = root.get("arithmetic").and_then(TomlEntry::text) {
                grammar.has_gnu_arithmetic = arithmetic.text == "gnu";
                if !["exact", "gnu"].contains(&&*arithmetic.text) {
                    arithmetic.entry.fail("expected \"exact\" or \"gnu\"", None);
                }
            }
        }
        let stated = roots.last().and_then(|root| root.require("name")?.text());
        if let Some(stated) = &stated
            && !(stated.text.starts_with(char::is_alphanumeric)
                && stated.text.chars().all(|c| c.is_alphanumeric() || "_-.+".contains(c)))
        {
            stated.entry.fail(
                "a name is letters and digits, with `_`, `-`, `.` or `+` after the first",
                None,
            );
        }
        Machine {
            name: self.name.clone().or(stated.map(|stated| stated.text.into())).unwrap_or_default(),
            library: Library {
                params: Default::default(),
                functions: Default::default(),
                word: 64,
                fuel: Fuel::bounded(),
            },
            params: Vec::new(),
            registers: Vec::new(),
            register_names: Default::default(),
            files: Vec::new(),
            memories: Vec::new(),
            stack: None,
            opcodes: Vec::new(),
            straight: 0,
            convention: None,
            values: None,
            is_partial: false,
            has_variables: false,
            grammar,
        }
    }
}

fn check_format(root: &TomlTable<'_>) {
    if let Some(format) = root.get("format")
        && format.integer().is_some_and(|version| version != FORMAT)
    {
        format.fail(format!("this release of synth reads format {FORMAT}"), None);
    }
}

fn read_params(library: &mut Library, root: &TomlTable<'_>) {
    for (key, value) in root.section("params") {
        if !is_name(&key.text) {
            key.entry.fail("a parameter's name is letters, digits and `_`", None);
        }
        library.params.insert(key.text.into(), value.integer().unwrap_or(1));
    }
}

/// In users' code `C` and `M` are unknown constants, whatever extensions have those names.
fn hide_switches(machine: &mut Machine, roots: &[TomlTable<'_>]) {
    let params = &mut machine.library.params;
    machine.params = params.iter().map(|(name, &value)| (name.clone(), value)).collect();
    let extensions = roots.iter().filter_map(|root| root.get("naming")?.peek("extensions"));
    let switches = extensions.flat_map(TomlEntry::fields).flat_map(|(_, listed)| listed.words());
    let switches: HashSet<_> = switches.map(|switch| switch.text).collect();
    params.retain(|name, _| !switches.contains(name.as_str()));
}

fn apply_settings(machine: &mut Machine, settings: &[(String, i128)]) -> Result<(), Error> {
    let params = &mut machine.library.params;
    for (name, value) in settings {
        let alike = || params.keys().position(|known| known.eq_ignore_ascii_case(name));
        let Some(position) = params.get_index_of(name).or_else(alike) else {
            let known: Vec<&str> = params.keys().map(String::as_str).collect();
            let help = suggest(name, known.iter().copied()).unwrap_or_else(|| match known[..] {
                [] => "it has none".into(),
                _ => format!("it has {}", known.join(", ")),
            });
            return Err(Error::new(format!("{} has no parameter `{name}`; {help}", machine.name)));
        };
        params[position] = *value;
    }
    Ok(())
}

fn read_functions(library: &mut Library, root: &TomlTable<'_>) {
    for (head, body) in root.section("functions") {
        let (Some(call), Some(body)) = (head.expr(), body.text().and_then(|body| body.expr()))
        else {
            continue;
        };
        let parameter = |expr: &Expr| {
            if let Kind::Name(name) = expr.kind() { Some(name.clone()) } else { None }
        };
        if let Kind::Call(name, parameters) = call.kind()
            && let Some(parameters) = parameters.iter().map(parameter).collect::<Option<Vec<_>>>()
        {
            if parameters.iter().collect::<HashSet<_>>().len() < parameters.len() {
                head.entry.fail("two parameters have one name", None);
            }
            if is_builtin(name) {
                head.entry.fail(format!("`{name}` is built in"), "choose another name".to_owned());
            }
            library.functions.insert(name.clone(), Function { parameters, body });
        } else {
            head.entry.fail("expected a name with parameters, such as \"f(a, b)\"", None);
        }
    }
}
