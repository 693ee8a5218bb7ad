//! Reads the programs that a command studies, in whatever form they come.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use synth::corpus::{Assembly, Census, Dataflow, Function, Program, Step};
use synth::isa::{Error, Live, Machine, Source};

use super::options::read_bytes;
use super::weights::Weights;

/// The programs of one file. A step is given by its function and its origin.
pub struct Code<'a> {
    pub programs: &'a [Program],
    /// How often a step ran.
    pub weight: &'a (dyn Fn(&Weights, &Function, u64) -> u64 + Sync),
    /// Where a step is, in words.
    pub place: &'a (dyn Fn(&Function, u64) -> String + Sync),
}

/// Reads a file, and gives its code to `study`.
pub fn open<T>(machine: &Machine, path: &Path, study: impl Fn(Code<'_>) -> T) -> Result<T, Error> {
    let (name, bytes) = read_bytes(path)?;
    let by_address = |programs: &[Program]| {
        study(Code {
            programs,
            weight: &|weights, function, address| weights.at(&function.name, address),
            place: &|function, address| format!("{name}: {} at {address:#x}", function.name),
        })
    };
    if Program::is_object(&bytes) {
        return Ok(by_address(&Program::read_object(machine, &name, &bytes)?));
    }
    let source = Source::read(name.clone(), &bytes[..])?;
    if Program::is_listing(&source.text) {
        return Ok(by_address(&Program::read_listing(machine, &source)?));
    }
    let assembly = Assembly::read(machine, &source, &Live::all(machine))?;
    Ok(study(Code {
        programs: std::slice::from_ref(&assembly.program),
        weight: &|weights, function, origin| {
            weights.of(&function.name, assembly.source_line(origin))
        },
        place: &|_, origin| format!("{name}:{}", assembly.line(origin)),
    }))
}

/// The windows of up to `limit` instructions in `files`. Without `weights`, each place weighs 1.
pub fn census(
    dataflow: &Dataflow<'_>,
    files: &[PathBuf],
    limit: usize,
    weights: Option<&Weights>,
) -> Result<Census, Error> {
    let count = |Code { programs, weight, place }: Code<'_>| {
        let add = |mut census: Census, function: &Function| {
            let weight = |step: &Step| weights.map_or(1, |own| weight(own, function, step.origin));
            census.add(dataflow, function, limit, weight, |step| place(function, step.origin));
            census
        };
        let functions: Vec<&Function> =
            programs.iter().flat_map(|program| &program.functions).collect();
        functions.into_par_iter().fold(Census::default, add).reduce(Census::default, Census::merged)
    };
    let each: Vec<_> =
        files.par_iter().with_max_len(1).map(|path| open(dataflow.machine, path, count)).collect();
    let census = Error::all(each)?.into_iter().fold(Census::default(), Census::merged);
    if weights.is_some() && census.ranked().iter().all(|(_, tally)| tally.weight == 0) {
        return Err(Error::new("no code of the corpus ran in that profile"));
    }
    Ok(census)
}
