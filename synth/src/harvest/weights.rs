//! How often a place in some code ran, by the counts that `synth profile` wrote.

use rustc_hash::FxHashMap;

use synth_reports::Counts;

/// Assembly has no addresses, so it is matched by its function and its source line.
#[derive(Clone, Debug)]
pub struct Weights {
    /// The greatest count of a function's instructions from each file name and line.
    lines: FxHashMap<(String, String), u64>,
    /// The mean count of those of its instructions that ran, and whether they have lines.
    functions: FxHashMap<String, (u64, bool)>,
    /// By function and address.
    addresses: FxHashMap<(String, u64), u64>,
}

impl Weights {
    /// Indexes the counts of a run.
    pub fn new(counts: &Counts) -> Self {
        let mean = |(name, own): (&str, synth_reports::FunctionCount)| {
            (name.to_owned(), (own.executed / own.instructions, false))
        };
        let functions = counts.functions().into_iter().map(mean).collect();
        let mut weights =
            Weights { lines: FxHashMap::default(), functions, addresses: FxHashMap::default() };
        for row in counts.instructions() {
            weights.addresses.insert((row.function.clone(), row.address), row.count);
            if let Some(function) =
                weights.functions.get_mut(&row.function).filter(|_| !row.source.is_empty())
            {
                function.1 = true;
                let most = weights
                    .lines
                    .entry((row.function.clone(), file_name(&row.source).into()))
                    .or_default();
                *most = row.count.max(*most);
            }
        }
        weights
    }

    /// Whether a function of this name ran.
    pub(crate) fn knows(&self, function: &str) -> bool {
        self.functions.contains_key(function)
    }

    /// For a place in assembly.
    pub(crate) fn of(&self, function: &str, source: Option<(&str, u64)>) -> u64 {
        match (self.functions.get(function), source) {
            (Some((_, true)), Some((file, line))) => self
                .lines
                .get(&(function.into(), format!("{}:{line}", file_name(file))))
                .copied()
                .unwrap_or(0),
            (known, _) => known.map_or(0, |&(mean, _)| mean),
        }
    }

    /// For an address of the program that ran.
    pub(crate) fn at(&self, function: &str, address: u64) -> u64 {
        self.addresses.get(&(function.into(), address)).copied().unwrap_or(0)
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
