//! Finds a description by path or by bundled name, and those that it extends.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::entry::{self, Entry};
use crate::{Error, Source, suggest};

/// The name and text of each bundled description.
pub const BUNDLED: [(&str, &str); 4] = [
    ("risc", include_str!("../../machines/risc.toml")),
    ("riscv", include_str!("../../machines/riscv.toml")),
    ("stack", include_str!("../../machines/stack.toml")),
    ("llvm", include_str!("../../machines/llvm.toml")),
];

/// The longest chain of `extends`.
const MAX_LAYERS: usize = 16;

/// The text of a machine, not yet built.
#[derive(Clone, Debug)]
pub struct Description {
    /// The base first.
    pub(super) layers: Vec<Layer>,
    /// The name that was asked for, if `[naming]` made sense of it.
    pub(super) name: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Layer {
    pub source: Source,
    /// Where it was read from, unless it is bundled or was given as text.
    path: Option<PathBuf>,
    /// The parameters that its name chose.
    pub settings: Vec<(String, i128)>,
}

impl Description {
    /// The file at `name` if there is one, and else the bundled machine of that name, with or
    /// without `.toml`.
    pub fn locate(name: &str) -> Result<Self, Error> {
        let layer = Layer::find(name, Path::new(""))?;
        let name = (!layer.settings.is_empty()).then(|| bare(name));
        Self::with_bases(layer, name)
    }

    /// A description that is already in memory.
    pub fn from_source(source: Source) -> Result<Self, Error> {
        Self::with_bases(Layer { source, path: None, settings: Vec::new() }, None)
    }

    /// The files that it was read from; none if it is bundled.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.layers.iter().filter_map(|layer| layer.path.as_deref())
    }

    /// Text that describes the same machine when saved to a file.
    pub fn text(&self, settings: &[(String, i128)]) -> Result<String, Error> {
        let machine = self.build(settings)?;
        let source = &self.layers.last().expect("at least one layer").source;
        let (root, errors) = (entry::parse(source)?, RefCell::default());
        let root = Entry::root(source, &root, &errors);
        let mut edits = Vec::new();
        let own = root.peek("params").map_or(Vec::new(), Entry::fields);
        for (name, _) in settings {
            if !own.iter().any(|(known, _)| known.text.eq_ignore_ascii_case(name)) {
                let file = &source.name;
                return Err(Error::new(format!(
                    "{file} inherits `{name}`; to change it, add it to its `[params]`"
                )));
            }
        }
        for (name, old) in own {
            let new = machine.params().find(|own| own.0 == name.text).expect("a parameter").1;
            edits.extend((old.integer() != Some(new)).then(|| (old.span(), new.to_string())));
        }
        let renamed = root.peek("name").zip(self.name.as_ref());
        edits.extend(renamed.map(|(old, new)| (old.span(), format!("\"{new}\""))));
        edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
        let mut text = source.text.clone();
        edits.into_iter().for_each(|(span, new)| text.replace_range(span, &new));
        Ok(text)
    }

    fn with_bases(top: Layer, name: Option<String>) -> Result<Self, Error> {
        let mut layers = vec![top];
        while let Some(base) = layers[0].base(layers.len())? {
            layers.insert(0, base);
        }
        Ok(Description { layers, name })
    }
}

fn bare(name: &str) -> String {
    let name = name.trim().to_ascii_lowercase();
    name.strip_suffix(".toml").unwrap_or(&name).into()
}

impl Layer {
    fn find(name: &str, folder: &Path) -> Result<Layer, Error> {
        let path = folder.join(name);
        if path.exists() && !path.is_dir() {
            return Ok(Layer {
                source: Source::open(&path)?,
                path: Some(path),
                settings: Vec::new(),
            });
        }
        let (wanted, mut bundled) = (bare(name), BUNDLED);
        // One that has the very name goes first, which spares reading the others.
        bundled.sort_by_key(|&(own, _)| own != wanted);
        for (own, text) in bundled {
            let source = Source::new(format!("{own}.toml"), text);
            let settings =
                if own == wanted { Some(Vec::new()) } else { settings_named(&source, &wanted)? };
            if let Some(settings) = settings {
                return Ok(Layer { source, path: None, settings });
            }
        }
        let help = suggest(&wanted, BUNDLED.map(|(own, _)| own));
        let help = help.unwrap_or_else(|| "`synth isa` lists the bundled ones".into());
        Err(Error::new(format!("`{name}` is neither a file nor a bundled machine; {help}")))
    }

    /// What this extends, as the `depth`th of a chain.
    fn base(&self, depth: usize) -> Result<Option<Layer>, Error> {
        let (root, errors) = (entry::parse(&self.source)?, RefCell::default());
        let extends = Entry::root(&self.source, &root, &errors).peek("extends");
        let Some(name) = extends.and_then(Entry::text) else { return errors.take().or(None) };
        let folder = self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let found = match depth {
            ..MAX_LAYERS => Layer::find(&name.text, folder),
            _ => Err(Error::new(format!(
                "descriptions extend each other in a cycle, or over {MAX_LAYERS} deep"
            ))),
        };
        let base = found.map_err(|error| name.entry.fail(error.brief(), None)).ok();
        errors.take().or(base)
    }
}

/// The parameters that `name` chooses, if it starts with one of the `[naming]` bases.
/// Extensions follow the base, run together or separated by `_`; the others are set to 0.
fn settings_named(source: &Source, name: &str) -> Result<Option<Vec<(String, i128)>>, Error> {
    let (root, errors) = (entry::parse(source)?, RefCell::default());
    let naming = Entry::root(source, &root, &errors).peek("naming");
    let section =
        |key| naming.and_then(|naming| naming.peek(key)).map_or(Vec::new(), Entry::fields);
    let (bases, extensions) = (section("bases"), section("extensions"));
    let Some((base, values)) = bases.iter().find(|(base, _)| name.starts_with(&*base.text)) else {
        return Ok(None);
    };
    let setting =
        |(name, value): (entry::Text<'_>, Entry<'_>)| Some((name.text.into(), value.integer()?));
    let mut settings: Vec<(String, i128)> =
        values.fields().into_iter().filter_map(setting).collect();
    let switch = |params: Entry<'_>, on| {
        params.words().iter().map(|word| (word.text.to_string(), on)).collect::<Vec<_>>()
    };
    settings.extend(extensions.iter().flat_map(|&(_, params)| switch(params, 0)));
    for part in name[base.text.len()..].split('_') {
        let mut rest = part;
        while !rest.is_empty() {
            let leading =
                extensions.iter().filter(|(extension, _)| rest.starts_with(&*extension.text));
            let Some((extension, params)) =
                leading.max_by_key(|(extension, _)| extension.text.len())
            else {
                let known: Vec<&str> =
                    extensions.iter().map(|(extension, _)| &*extension.text).collect();
                let known = known.join(", ");
                return Err(Error::new(format!(
                    "`{name}` has the unknown extension `{rest}`; there are {known}"
                )));
            };
            settings.extend(switch(*params, 1));
            rest = &rest[extension.text.len()..];
        }
    }
    errors.take().or(Some(settings))
}
