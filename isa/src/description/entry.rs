//! TOML values that know where they were written. Each accessor logs what is wrong and gives
//! `None`, so that reading goes on and finds the other errors too.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::{Range, RangeInclusive};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::config::CONFIG;
use crate::expr::{Expr, Library};
use crate::{Diagnostic, Error, ErrorKind, Source, suggest};

/// The largest description.
const MAX_BYTES: usize = 4 << 20;
/// The most keys in a table, and words in a list.
const MAX_ITEMS: usize = 4096;

pub(super) fn parse(source: &Source) -> Result<DeValue<'_>, Error> {
    if source.text.len() > MAX_BYTES {
        return Err(Error::limit(format!(
            "{} is larger than {} MiB",
            source.name,
            MAX_BYTES >> 20
        )));
    }
    let (table, faults) = match source.text.len() {
        length if length <= CONFIG.recovered_bytes => DeTable::parse_recoverable(&source.text),
        _ => match DeTable::parse(&source.text) {
            Ok(table) => (table, Vec::new()),
            Err(fault) => (Spanned::new(0..0, DeTable::new()), vec![fault]),
        },
    };
    let mut errors = Error::default();
    for fault in faults {
        let span = fault.span().unwrap_or(0..0);
        let help = source.text.get(span.clone()).and_then(pasted);
        errors.add(source, Diagnostic::new(span, fault.message()).help(help));
    }
    errors.or(DeValue::Table(table.into_inner()))
}

/// Points out what a word processor or a web page puts in place of plain text.
fn pasted(text: &str) -> Option<String> {
    let mark = text.chars().find(|&c| "‘’“”\u{a0}".contains(c))?;
    Some(format!("this has U+{:04X}; type a plain quote or space for it", u32::from(mark)))
}

#[derive(Clone, Copy)]
pub(super) struct TomlEntry<'a> {
    source: &'a Source,
    errors: &'a RefCell<Error>,
    value: &'a DeValue<'a>,
    span: (usize, usize),
}

pub(super) struct TomlTable<'a> {
    pub entry: TomlEntry<'a>,
    fields: Vec<(Text<'a>, TomlEntry<'a>)>,
}

/// A string or a key.
#[derive(Clone)]
pub(super) struct Text<'a> {
    pub text: Cow<'a, str>,
    pub entry: TomlEntry<'a>,
}

impl<'a> TomlEntry<'a> {
    pub(super) fn root(
        source: &'a Source,
        value: &'a DeValue<'a>,
        errors: &'a RefCell<Error>,
    ) -> Self {
        TomlEntry { source, errors, value, span: (0, 0) }
    }

    fn child(self, value: &'a Spanned<DeValue<'a>>) -> Self {
        TomlEntry { value: value.get_ref(), span: (value.span().start, value.span().end), ..self }
    }

    pub(super) fn span(self) -> Range<usize> {
        self.span.0..self.span.1
    }

    pub(super) fn fail(self, message: impl Into<String>, help: impl Into<Option<String>>) {
        self.errors.borrow_mut().add(self.source, Diagnostic::new(self.span(), message).help(help));
    }

    /// Logs a fault of any kind at this value.
    pub(super) fn fail_as(self, kind: ErrorKind, message: impl Into<String>) {
        let fault = Diagnostic { kind, ..Diagnostic::new(self.span(), message) };
        self.errors.borrow_mut().add(self.source, fault);
    }

    fn expect<T>(self, what: &str, found: Option<T>) -> Option<T> {
        if found.is_none() {
            self.fail(format!("expected {what}, found {}", self.value.type_str()), None);
        }
        found
    }

    pub(super) fn is_text(self) -> bool {
        self.value.is_str()
    }

    pub(super) fn is_integer(self) -> bool {
        self.value.is_integer()
    }

    pub(super) fn is_table(self) -> bool {
        self.value.is_table()
    }

    pub(super) fn text(self) -> Option<Text<'a>> {
        let text = self.expect("a string", self.value.as_str())?;
        Some(Text { text: text.into(), entry: self })
    }

    /// A string, or an integer as its digits.
    pub(super) fn formula(self) -> Option<Text<'a>> {
        if self.value.is_integer() || self.value.is_bool() {
            return Some(Text { text: self.integer()?.to_string().into(), entry: self });
        }
        let text =
            self.expect("a whole number, or an expression in quotes", self.value.as_str())?;
        Some(Text { text: text.into(), entry: self })
    }

    pub(super) fn flag(self) -> Option<bool> {
        self.expect("true or false", self.value.as_bool())
    }

    /// An integer; `true` and `false` are 1 and 0.
    pub(super) fn integer(self) -> Option<i128> {
        let digits = self.value.as_integer();
        let value =
            digits.and_then(|digits| i128::from_str_radix(digits.as_str(), digits.radix()).ok());
        self.expect("a whole number", value.or(self.value.as_bool().map(i128::from)))
    }

    /// An integer or an expression over the parameters, within `range`.
    pub(super) fn number<T>(self, library: &Library, range: RangeInclusive<T>) -> Option<T>
    where
        T: Copy + Into<i128> + TryFrom<i128>,
    {
        self.formula()?.number(library, range)
    }

    pub(super) fn list(self) -> Vec<TomlEntry<'a>> {
        let items = self.expect("a list", self.value.as_array());
        items.into_iter().flatten().map(|item| self.child(item)).collect()
    }

    /// The words of a string, or of each string in a list.
    pub(super) fn words(self) -> Vec<Text<'a>> {
        let strings = if self.is_text() { vec![self] } else { self.list() };
        let split = |entry: TomlEntry<'a>| {
            let words =
                entry.expect("a string", entry.value.as_str()).unwrap_or("").split_whitespace();
            words.map(move |word| Text { text: word.into(), entry })
        };
        self.at_most("words", strings.into_iter().flat_map(split))
    }

    /// The keys and values of a table, whatever the keys are.
    pub(super) fn fields(self) -> Vec<(Text<'a>, TomlEntry<'a>)> {
        let field = |(key, value): (&'a Spanned<Cow<'a, str>>, _)| {
            let entry = TomlEntry { span: (key.span().start, key.span().end), ..self };
            (Text { text: Cow::Borrowed(key.get_ref()), entry }, self.child(value))
        };
        let fields = self.expect("a table", self.value.as_table());
        self.at_most("keys", fields.into_iter().flatten().map(field))
    }

    fn at_most<T>(self, what: &str, items: impl Iterator<Item = T>) -> Vec<T> {
        let items: Vec<T> = items.take(MAX_ITEMS + 1).collect();
        if items.len() > MAX_ITEMS {
            self.fail_as(ErrorKind::Limit, format!("expected at most {MAX_ITEMS} {what}"));
            return Vec::new();
        }
        items
    }

    /// About how many bytes it has.
    pub(super) fn size(self) -> usize {
        match self.value {
            DeValue::Table(table) => table.values().map(|item| 1 + self.child(item).size()).sum(),
            DeValue::Array(list) => list.iter().map(|item| 1 + self.child(item).size()).sum(),
            _ => self.span().len(),
        }
    }

    /// Whether there is no point in looking for more faults.
    pub(super) fn has_failed_enough(self) -> bool {
        self.errors.borrow().is_full()
    }

    /// One field of a table that is checked elsewhere.
    pub(super) fn peek(self, key: &str) -> Option<TomlEntry<'a>> {
        Some(self.child(self.value.get(key)?))
    }

    /// A table that may have only the keys `known`.
    pub(super) fn table(self, known: &[&str]) -> Option<TomlTable<'a>> {
        let mut fields = self.fields();
        for (key, _) in fields.extract_if(.., |(key, _)| !known.contains(&&*key.text)) {
            let help = suggest(&key.text, known.iter().copied());
            let help = help.unwrap_or_else(|| format!("the keys here are {}", known.join(", ")));
            key.entry.fail(format!("unknown key `{}`", key.text), help);
        }
        self.is_table().then_some(TomlTable { entry: self, fields })
    }
}

impl<'a> TomlTable<'a> {
    pub(super) fn get(&self, key: &str) -> Option<TomlEntry<'a>> {
        self.fields.iter().find(|(known, _)| known.text == key).map(|&(_, value)| value)
    }

    pub(super) fn require(&self, key: &str) -> Option<TomlEntry<'a>> {
        self.get(key).or_else(|| {
            self.entry.fail(format!("`{key}` is missing"), None);
            None
        })
    }

    pub(super) fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.flag()
    }

    /// The fields of the table at `key`, if there is one.
    pub(super) fn section(&self, key: &str) -> Vec<(Text<'a>, TomlEntry<'a>)> {
        self.get(key).map_or(Vec::new(), TomlEntry::fields)
    }

    /// The words at `key`, if there are any.
    pub(super) fn words(&self, key: &str) -> Vec<Text<'a>> {
        self.get(key).map_or(Vec::new(), TomlEntry::words)
    }
}

impl Text<'_> {
    /// Logs a fault whose span is in this text. If the file spells the text otherwise, through
    /// escapes or a `for` variable, the whole string is marked.
    pub(super) fn report(&self, fault: Diagnostic) {
        let TomlEntry { source, errors, .. } = self.entry;
        let span = self.entry.span();
        let placed = match source.text[span.clone()].find(&*self.text) {
            Some(offset) => fault.shifted(span.start + offset),
            None => Diagnostic { span, ..fault },
        };
        errors.borrow_mut().add(source, placed);
    }

    /// The value of `result`, or else logs its fault.
    pub(super) fn check<T>(&self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|fault| self.report(fault)).ok()
    }

    pub(super) fn expr(&self) -> Option<Expr> {
        self.check(Expr::parse(&self.text))
    }

    /// The value of an expression over the parameters, within `range`.
    pub(super) fn number<T>(&self, library: &Library, range: RangeInclusive<T>) -> Option<T>
    where
        T: Copy + Into<i128> + TryFrom<i128>,
    {
        let value = self.check(library.number(&self.expr()?))?;
        let (least, most): (i128, i128) = ((*range.start()).into(), (*range.end()).into());
        if !(least..=most).contains(&value) {
            self.entry
                .fail(format!("expected a number from {least} to {most}, found {value}"), None);
            return None;
        }
        T::try_from(value).ok()
    }
}
