//! `[naming]`: a name such as `rv64gc_zba`, read as parameters.

use std::cell::RefCell;

use super::entry::{self, Text, TomlEntry};
use crate::diagnostic::nearest;
use crate::{Error, Source, suggest};

pub(super) const KEYS: [&str; 4] = ["bases", "extensions", "profiles", "open"];

type Settings = Vec<(String, i128)>;

/// What a description makes of a name.
pub(super) enum Named {
    Chooses(Settings),
    /// The name starts with none of the bases. Holds the name that was perhaps meant.
    Other(Option<String>),
}

/// Extensions follow the base, run together or separated by `_`; the others are set to 0.
pub(super) fn read(source: &Source, name: &str) -> Result<Named, Error> {
    let (root, errors) = (entry::parse(source)?, RefCell::default());
    let naming = TomlEntry::root(source, &root, &errors).peek("naming");
    let key = |key| naming.and_then(|naming| naming.peek(key));
    let [bases, extensions, profiles] = ["bases", "extensions", "profiles"]
        .map(|name| key(name).map_or(Vec::new(), TomlEntry::fields));
    let expanded = profiles.iter().find_map(|(profile, meaning)| {
        let rest = name.strip_prefix(&*profile.text)?;
        Some(format!("{}_{rest}", meaning.text()?.text))
    });
    let full = expanded.as_deref().unwrap_or(name);
    let Some((base, values)) = bases.iter().find(|(base, _)| full.starts_with(&*base.text)) else {
        let mended = |(base, _): &(Text<'_>, _)| {
            let (start, rest) = name.split_at_checked(base.text.len())?;
            let meant = nearest(start, bases.iter().map(|(base, _)| &*base.text))?;
            Some(format!("{meant}{rest}"))
        };
        let profile = nearest(name, profiles.iter().map(|(profile, _)| &*profile.text));
        let meant = profile.map(String::from).or_else(|| bases.iter().find_map(mended));
        return errors.take().or(Named::Other(meant));
    };
    let setting =
        |(name, value): (Text<'_>, TomlEntry<'_>)| Some((name.text.into(), value.integer()?));
    let mut settings: Settings = values.fields().into_iter().filter_map(setting).collect();
    let switch = |params: TomlEntry<'_>, on| {
        params.words().iter().map(|word| (word.text.to_string(), on)).collect::<Vec<_>>()
    };
    settings.extend(extensions.iter().flat_map(|&(_, params)| switch(params, 0)));

    let known: Vec<&str> = extensions.iter().map(|(extension, _)| &*extension.text).collect();
    let unknown = |word: &str| {
        let help = suggest(word, known.iter().copied())
            .unwrap_or_else(|| format!("there are {}", known.join(", ")));
        Error::new(format!("`{name}` has the unknown extension `{word}`; {help}"))
    };
    let rest = &full[base.text.len()..];
    let mut named = Vec::new();
    match key("open").and_then(TomlEntry::text) {
        None => {
            for part in rest.split('_') {
                named.extend(run_together(part, &known).map_err(unknown)?);
            }
        }
        Some(prefixes) => {
            for (word, _) in versioned_extensions(rest, &prefixes.text).map_err(unknown)? {
                named.extend(run_together(word, &known).unwrap_or_default());
            }
        }
    }
    settings.extend(named.into_iter().flat_map(|position| switch(extensions[position].1, 1)));
    errors.take().or(Named::Chooses(settings))
}

/// The positions of the `known` names that make up `text`, or else the rest that none starts.
fn run_together<'t>(mut text: &'t str, known: &[&str]) -> Result<Vec<usize>, &'t str> {
    let mut positions = Vec::new();
    while !text.is_empty() {
        let leading = (0..known.len()).filter(|&at| text.starts_with(known[at]));
        let longest = leading.max_by_key(|&at| known[at].len());
        let position = longest.filter(|&at| !known[at].is_empty()).ok_or(text)?;
        positions.push(position);
        text = &text[known[position].len()..];
    }
    Ok(positions)
}

/// Splits a list such as `i2p1mc_zba1p0` into names and versions, or else gives the part that is
/// no name. A name is one letter, or runs from one of the `prefixes` to the next `_`.
pub fn versioned_extensions<'t>(
    list: &'t str,
    prefixes: &str,
) -> Result<Vec<(&'t str, &'t str)>, &'t str> {
    let is_digit = |c: char| c.is_ascii_digit();
    let mut extensions = Vec::new();
    for mut part in list.split('_') {
        while let Some(first) = part.chars().next() {
            if !first.is_ascii_lowercase() || !part.chars().all(|c| c.is_ascii_alphanumeric()) {
                return Err(part);
            }
            let (name_end, version_end) = if prefixes.contains(first) {
                let before_minor = part.trim_end_matches(is_digit);
                let before_point = before_minor
                    .strip_suffix('p')
                    .filter(|text| before_minor.len() < part.len() && text.ends_with(is_digit));
                (before_point.unwrap_or(before_minor).trim_end_matches(is_digit).len(), part.len())
            } else {
                let after_major = part[1..].trim_start_matches(is_digit);
                let after_point = after_major.strip_prefix('p').filter(|text| {
                    after_major.len() + 1 < part.len() && text.starts_with(is_digit)
                });
                let after =
                    after_point.map_or(after_major, |text| text.trim_start_matches(is_digit));
                (1, part.len() - after.len())
            };
            extensions.push((&part[..name_end], &part[name_end..version_end]));
            part = &part[version_end..];
        }
    }
    Ok(extensions)
}
