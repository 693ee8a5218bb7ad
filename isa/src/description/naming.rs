//! `[naming]`: a name such as `rv64gc_zba`, read as parameters.

use std::cell::RefCell;

use super::entry::{self, Entry, Text};
use crate::diagnostic::nearest;
use crate::{Error, Source, suggest};

type Settings = Vec<(String, i128)>;

/// What a description makes of a name.
pub(super) enum Named {
    Chooses(Settings),
    /// It starts with no base. With the name that was perhaps meant.
    Other(Option<String>),
}

/// Extensions follow the base, run together or separated by `_`; the others are set to 0.
pub(super) fn read(source: &Source, name: &str) -> Result<Named, Error> {
    let (root, errors) = (entry::parse(source)?, RefCell::default());
    let naming = Entry::root(source, &root, &errors).peek("naming");
    let section =
        |key| naming.and_then(|naming| naming.peek(key)).map_or(Vec::new(), Entry::fields);
    let (bases, extensions) = (section("bases"), section("extensions"));
    let Some((base, values)) = bases.iter().find(|(base, _)| name.starts_with(&*base.text)) else {
        let mended = |(base, _): &(Text<'_>, _)| {
            let (start, rest) = name.split_at_checked(base.text.len())?;
            let meant = nearest(start, bases.iter().map(|(base, _)| &*base.text))?;
            Some(format!("{meant}{rest}"))
        };
        return errors.take().or(Named::Other(bases.iter().find_map(mended)));
    };
    let setting = |(name, value): (Text<'_>, Entry<'_>)| Some((name.text.into(), value.integer()?));
    let mut settings: Settings = values.fields().into_iter().filter_map(setting).collect();
    let switch = |params: Entry<'_>, on| {
        params.words().iter().map(|word| (word.text.to_string(), on)).collect::<Vec<_>>()
    };
    settings.extend(extensions.iter().flat_map(|&(_, params)| switch(params, 0)));
    for part in name[base.text.len()..].split('_') {
        let mut rest = part;
        while !rest.is_empty() {
            let leads =
                |(own, _): &&(Text<'_>, _)| !own.text.is_empty() && rest.starts_with(&*own.text);
            let longest = extensions.iter().filter(leads).max_by_key(|(own, _)| own.text.len());
            let Some((extension, params)) = longest else {
                let known: Vec<&str> = extensions.iter().map(|(own, _)| &*own.text).collect();
                let help = suggest(rest, known.iter().copied())
                    .unwrap_or_else(|| format!("there are {}", known.join(", ")));
                return Err(Error::new(format!(
                    "`{name}` has the unknown extension `{rest}`; {help}"
                )));
            };
            settings.extend(switch(*params, 1));
            rest = &rest[extension.text.len()..];
        }
    }
    errors.take().or(Named::Chooses(settings))
}
