//! How often a place in some code ran, by the counts that `synth profile` wrote.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use synth_isa::Error;
use synth_program::Program;

/// By address: the function, and how often the instruction ran.
pub(crate) type Addresses = BTreeMap<u64, (String, u64)>;

/// Assembly has no addresses, so it is matched by its function and its source line.
#[derive(Clone, Debug)]
pub struct Weights {
    /// The greatest count of a function's instructions from each file name and line.
    lines: FxHashMap<(String, String), u64>,
    /// The mean count of those of its instructions that ran, and whether they have lines.
    functions: FxHashMap<String, (u64, bool)>,
    /// For the program, and each of its libraries.
    objects: BTreeMap<String, Addresses>,
}

impl Weights {
    /// For functions whose instructions ran so often on average.
    pub fn new<'f>(means: impl Iterator<Item = (&'f str, u64)>) -> Self {
        let functions = means.map(|(name, mean)| (name.into(), (mean, false))).collect();
        Weights { lines: FxHashMap::default(), functions, objects: BTreeMap::new() }
    }

    /// Adds how often an instruction ran. `source` is its file and line, or empty.
    pub fn add(&mut self, object: &str, address: u64, function: &str, source: &str, count: u64) {
        self.objects.entry(object.into()).or_default().insert(address, (function.into(), count));
        if let Some(known) = self.functions.get_mut(function).filter(|_| !source.is_empty()) {
            known.1 = true;
            let most = self.lines.entry((function.into(), file_name(source).into())).or_default();
            *most = count.max(*most);
        }
    }

    /// Whether a function of this name ran.
    pub fn knows(&self, function: &str) -> bool {
        self.functions.contains_key(function)
    }

    /// For a place in assembly.
    pub fn of(&self, function: &str, source: Option<(&str, u64)>) -> u64 {
        match (self.functions.get(function), source) {
            (Some((_, true)), Some((file, line))) => self
                .lines
                .get(&(function.into(), format!("{}:{line}", file_name(file))))
                .copied()
                .unwrap_or(0),
            (known, _) => known.map_or(0, |&(mean, _)| mean),
        }
    }

    /// The counts of the object that `programs` are; `None` if none of them ran.
    pub(crate) fn of_object(
        &self,
        file: &str,
        programs: &[Program],
    ) -> Result<Option<&Addresses>, Error> {
        let functions = || programs.iter().flat_map(|program| &program.functions);
        let names: FxHashSet<&str> = functions().map(|function| &*function.name).collect();
        let owners: FxHashMap<u64, &str> = functions()
            .flat_map(|function| function.steps().map(|step| (step.origin, &*function.name)))
            .collect();
        // An owner that never ran may be another name for the same code.
        let fits = |address, function: &str| {
            owners.get(&address).is_some_and(|&owner| owner == function || !self.knows(owner))
        };
        let (mut best, mut misfit) = (None, None);
        for object in self.objects.values() {
            let shared = || object.iter().filter(|(_, entry)| names.contains(&*entry.0));
            let is_wrong = |&(&address, entry): &(&u64, &(String, u64))| !fits(address, &entry.0);
            // Stripped code has only its addresses to go by.
            let is_known = shared().next().is_some()
                || object.keys().all(|address| owners.contains_key(address));
            match shared().find(is_wrong) {
                Some(found) => misfit = misfit.or(Some(found)),
                None if is_known => best = best.max(Some((shared().count(), object.len(), object))),
                None => {}
            }
        }
        match (best, misfit) {
            (Some((.., object)), _) => Ok(Some(object)),
            (_, None) => Ok(None),
            (_, Some((address, (function, _)))) => Err(Error::new(format!(
                "the profile is not of {file}: it ran `{function}` at {address:#x}. Give the linked program that ran"
            ))),
        }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
