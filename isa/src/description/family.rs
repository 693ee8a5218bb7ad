//! `for`: one `[[instruction]]` or `[[alias]]` that stands for several.

use std::borrow::Cow;
use std::rc::Rc;

use indexmap::IndexMap;

use super::entry::{Text, TomlEntry, TomlTable};
use crate::config::CONFIG;
use crate::expr::Library;
use crate::fuel::Fuel;
use crate::{Diagnostic, ErrorKind, suggest};

const MAX_MEMBERS: usize = 256;
/// The greatest cost of one instruction. No sum over a sequence overflows.
const MAX_COST: u32 = 10_000;
/// The longest text that variables may expand to.
const MAX_FILLED: usize = 64 << 10;

/// One member of a family: a value for each variable.
pub(super) struct Member<'a> {
    variables: Rc<IndexMap<Cow<'a, str>, Vec<Text<'a>>>>,
    row: usize,
    fuel: Fuel,
}

/// The members of `table`. Its `for` holds lists of one length, which are read side by side.
/// They end early once the fuel is spent, or there are errors enough.
pub(super) fn members<'a>(
    table: &TomlTable<'a>,
    fuel: &Fuel,
) -> Option<impl Iterator<Item = Member<'a>> + use<'a>> {
    let values = |list: TomlEntry<'a>| match list.is_text() {
        true => list.words(),
        false => list.list().into_iter().filter_map(TomlEntry::formula).collect(),
    };
    let columns: Vec<_> =
        table.section("for").into_iter().map(|(name, list)| (name, values(list))).collect();
    let count = columns.first().map_or(1, |(_, values)| values.len());
    if let Some((name, values)) = columns.iter().find(|(_, values)| values.len() != count) {
        let message = format!(
            "`{}` has {} values, and `{}` has {count}",
            name.text,
            values.len(),
            columns[0].0.text
        );
        name.entry.fail(message, None);
        return None;
    }
    if !(1..=MAX_MEMBERS).contains(&count) {
        columns[0].0.entry.fail(format!("expected 1 to {MAX_MEMBERS} values, found {count}"), None);
        return None;
    }
    let variables = columns.into_iter().map(|(name, values)| (name.text, values));
    let (variables, entry, fuel) = (Rc::new(variables.collect()), table.entry, fuel.clone());
    let steps =
        1 + (entry.size() - table.get("for").map_or(0, TomlEntry::size)) / CONFIG.bytes_per_step;
    Some((0..count).map_while(move |row| {
        if fuel.is_spent() || entry.has_failed_enough() {
            return None;
        }
        fuel.spend(steps, 0..0).map_err(|fault| entry.fail_as(fault.kind, fault.message)).ok()?;
        Some(Member { variables: Rc::clone(&variables), row, fuel: fuel.clone() })
    }))
}

impl Member<'_> {
    /// `text` with each `$name` or `${name}` replaced.
    pub(super) fn fill<'t>(&self, text: Option<Text<'t>>) -> Option<Text<'t>> {
        let text = text?;
        if self.variables.is_empty() || !text.text.contains('$') {
            return Some(text);
        }
        let mut filled = String::new();
        let mut rest = &*text.text;
        while let Some((head, tail)) = rest.split_once('$') {
            let word =
                tail.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(tail.len());
            let braced = tail.strip_prefix('{').and_then(|inner| inner.split_once('}'));
            let (name, tail) = braced.unwrap_or_else(|| tail.split_at(word));
            let Some(values) = self.variables.get(name) else {
                let span = text.text.len() - rest.len() + head.len()..text.text.len() - tail.len();
                let known = || self.variables.keys().map(|known| &**known);
                let help = match known().any(|known| name.starts_with(known)) {
                    true => Some("before a letter, write a variable as `${name}`".into()),
                    false => suggest(name, known()),
                };
                text.report(Diagnostic::new(span, format!("`for` has no `{name}`")).help(help));
                return None;
            };
            filled.extend([head, &values[self.row].text]);
            if filled.len() > MAX_FILLED {
                text.entry.fail_as(
                    ErrorKind::Limit,
                    format!("this expands to more than {} KiB", MAX_FILLED >> 10),
                );
                return None;
            }
            rest = tail;
        }
        text.check(self.fuel.spend(filled.len() / CONFIG.bytes_per_step, 0..text.text.len()))?;
        Some(Text { text: (filled + rest).into(), entry: text.entry })
    }

    /// The number at `key`, or else `default`.
    pub(super) fn cost(
        &self,
        table: &TomlTable<'_>,
        library: &Library,
        key: &str,
        least: u32,
        default: u32,
    ) -> Option<u32> {
        match table.get(key) {
            Some(entry) => self.fill(entry.formula())?.number(library, least..=MAX_COST),
            None => Some(default),
        }
    }
}
