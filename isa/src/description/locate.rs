//! Finds a description by path or by bundled name, and those that it extends.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::entry::{self, TomlEntry};
use super::naming::{self, Named};
use crate::diagnostic::nearest;
use crate::{Error, Source};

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
    /// without `.toml`. `FILE:NAME` is the file, with the parameters that `NAME` chooses.
    pub fn locate(name: &str) -> Result<Self, Error> {
        let layer = Layer::find(name, Some(Path::new("")))?;
        let name = (layer.path.is_none() && !layer.settings.is_empty()).then(|| bare(name));
        Self::with_bases(layer, name)
    }

    /// A description that is already in memory. It may extend a bundled one; no file is read.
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
        let root = TomlEntry::root(source, &root, &errors);
        let mut edits = Vec::new();
        let params = root.peek("params").map_or(Vec::new(), TomlEntry::fields);
        for (name, _) in settings {
            if !params.iter().any(|(known, _)| known.text.eq_ignore_ascii_case(name)) {
                let file = &source.name;
                return Err(Error::new(format!(
                    "{file} inherits `{name}`; to change it, add it to its `[params]`"
                )));
            }
        }
        for (name, old) in params {
            let new = machine.params().find(|param| param.0 == name.text).expect("a parameter").1;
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
    pub(super) fn is_bundled(&self) -> bool {
        self.path.is_none() && BUNDLED.iter().any(|&(_, text)| text == self.source.text)
    }

    fn find(name: &str, folder: Option<&Path>) -> Result<Layer, Error> {
        let file = |name: &str| {
            folder.map(|folder| folder.join(name)).filter(|path| path.exists() && !path.is_dir())
        };
        if let Some(path) = file(name) {
            return Ok(Layer {
                source: Source::open(&path)?,
                path: Some(path),
                settings: Vec::new(),
            });
        }
        let Some((path, chosen)) =
            name.rsplit_once(':').and_then(|parts| Some((file(parts.0)?, parts.1)))
        else {
            return Self::bundled(name, folder);
        };
        let source = Source::open(&path)?;
        match naming::read(&source, &bare(chosen))? {
            Named::Chooses(settings) => Ok(Layer { source, path: Some(path), settings }),
            Named::Other(meant) => {
                let help =
                    meant.map_or(String::new(), |meant| format!("; did you mean `{meant}`?"));
                let file = source.name;
                Err(Error::new(format!(
                    "`{chosen}` starts with no `[naming]` base of {file}{help}"
                )))
            }
        }
    }

    fn bundled(name: &str, folder: Option<&Path>) -> Result<Layer, Error> {
        let wanted = bare(name);
        let source = |stem: &str, text: &str| Source::new(format!("{stem}.toml"), text);
        if let Some((stem, text)) = BUNDLED.into_iter().find(|&(stem, _)| stem == wanted) {
            return Ok(Layer { source: source(stem, text), path: None, settings: Vec::new() });
        }
        let mut meant = folder.and_then(|folder| nearest_file(name, folder));
        meant = meant.or(nearest(&wanted, BUNDLED.map(|(stem, _)| stem)).map(String::from));
        for (stem, text) in BUNDLED {
            // Each has its naming before its state, which spares parsing the rest.
            let head = text.split_once("\n[state").map_or(text, |(head, _)| head);
            match naming::read(&source(stem, head), &wanted)? {
                Named::Chooses(settings) => {
                    return Ok(Layer { source: source(stem, text), path: None, settings });
                }
                Named::Other(mended) => meant = meant.or(mended),
            }
        }
        let help = meant.map_or("`synth isa` lists the bundled ones".into(), |meant| {
            format!("did you mean `{meant}`?")
        });
        Err(Error::new(format!("`{name}` is neither a file nor a bundled machine; {help}")))
    }

    /// What this extends, as the `depth`th of a chain.
    fn base(&self, depth: usize) -> Result<Option<Layer>, Error> {
        // No bundled one extends another, and parsing is much of the time of a small `check`.
        if BUNDLED.iter().any(|&(_, text)| text == self.source.text) {
            return Ok(None);
        }
        let (root, errors) = (entry::parse(&self.source)?, RefCell::default());
        let extends = TomlEntry::root(&self.source, &root, &errors).peek("extends");
        let Some(name) = extends.and_then(TomlEntry::text) else { return errors.take().or(None) };
        let folder = self.path.as_deref().and_then(Path::parent);
        let found = match depth {
            ..MAX_LAYERS => Layer::find(&name.text, folder),
            _ => Err(Error::new(format!(
                "descriptions extend each other in a cycle, or over {MAX_LAYERS} deep"
            ))),
        };
        let base = found.map_err(|error| name.entry.fail_as(error.kind(), error.brief())).ok();
        errors.take().or(base)
    }
}

/// The description beside `name` that is spelled most like it.
fn nearest_file(name: &str, folder: &Path) -> Option<String> {
    let typed = Path::new(name);
    let entries = Path::new(".").join(folder).join(typed.parent()?).read_dir().ok()?;
    let names: Vec<_> =
        entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let stems = names.iter().filter_map(|name| name.strip_suffix(".toml"));
    let stem = nearest(&bare(typed.file_name()?.to_str()?), stems)?;
    Some(typed.with_file_name(format!("{stem}.toml")).display().to_string())
}
