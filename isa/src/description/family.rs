//! `for`: one `[[instruction]]` or `[[alias]]` that stands for several.

use super::entry::{Entry, Table, Text};
use crate::Diagnostic;

const MAX_MEMBERS: usize = 256;
/// The longest text that variables may expand to.
const MAX_FILLED: usize = 64 << 10;

/// One member of a family: a value for each variable.
pub(super) struct Member<'a> {
    variables: Vec<(Text<'a>, Text<'a>)>,
}

/// The members of `table`. Its `for` holds lists of one length, which are read side by side.
pub(super) fn members<'a>(table: &Table<'a>) -> Option<Vec<Member<'a>>> {
    let values = |list: Entry<'a>| match list.is_text() {
        true => list.words(),
        false => list.list().into_iter().filter_map(Entry::formula).collect(),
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
    let member = |row: usize| Member {
        variables: columns
            .iter()
            .map(|(name, values)| (name.clone(), values[row].clone()))
            .collect(),
    };
    Some((0..count).map(member).collect())
}

impl Member<'_> {
    /// `text` with each `$name` or `${name}` replaced.
    pub fn fill<'t>(&self, text: Option<Text<'t>>) -> Option<Text<'t>> {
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
            let Some((_, value)) = self.variables.iter().find(|(known, _)| known.text == name)
            else {
                let span = text.text.len() - rest.len() + head.len()..text.text.len() - tail.len();
                let help = "before a letter, write a variable as `${name}`".to_owned();
                text.report(Diagnostic::new(span, format!("`for` has no `{name}`")).help(help));
                return None;
            };
            filled.extend([head, &value.text]);
            if filled.len() > MAX_FILLED {
                text.entry
                    .fail(format!("this expands to more than {} KiB", MAX_FILLED >> 10), None);
                return None;
            }
            rest = tail;
        }
        Some(Text { text: (filled + rest).into(), entry: text.entry })
    }
}
