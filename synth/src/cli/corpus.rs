//! Reads the programs that a command studies, in whatever form they come.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use synth::corpus::{Assembly, Census, Dataflow, Function, Program, Step};
use synth::isa::{Error, Live, Source};

use super::options::read_bytes;
use super::weights::Weights;

/// The windows of up to `limit` instructions in `files`. Without `weights`, each place weighs 1.
pub fn census(
    dataflow: &Dataflow<'_>,
    files: &[PathBuf],
    limit: usize,
    weights: Option<&Weights>,
) -> Result<Census, Error> {
    let each: Vec<_> = files
        .par_iter()
        .with_max_len(1)
        .map(|path| of_file(dataflow, path, limit, weights))
        .collect();
    Ok(Error::all(each)?.into_iter().fold(Census::default(), Census::merged))
}

fn of_file(
    dataflow: &Dataflow<'_>,
    path: &Path,
    limit: usize,
    weights: Option<&Weights>,
) -> Result<Census, Error> {
    let (machine, (name, bytes)) = (dataflow.machine, read_bytes(path)?);
    let count = |programs: &[Program],
                 weight: &(dyn Fn(&Weights, &Function, &Step) -> u64 + Sync),
                 place: &(dyn Fn(&Function, &Step) -> String + Sync)| {
        let add = |mut census: Census, function: &Function| {
            let weight = |step: &Step| weights.map_or(1, |weights| weight(weights, function, step));
            census.add(dataflow, function, limit, weight, |step| place(function, step));
            census
        };
        let functions: Vec<&Function> =
            programs.iter().flat_map(|program| &program.functions).collect();
        functions.into_par_iter().fold(Census::default, add).reduce(Census::default, Census::merged)
    };
    let by_address = |programs: &[Program]| {
        count(
            programs,
            &|weights, function, step| weights.at(&function.name, step.origin),
            &|function, step| format!("{name}: {} at {:#x}", function.name, step.origin),
        )
    };
    if Program::is_object(&bytes) {
        return Ok(by_address(&Program::read_object(machine, &name, &bytes)?));
    }
    let source = Source::read(name.clone(), &bytes[..])?;
    if Program::is_listing(&source.text) {
        return Ok(by_address(&Program::read_listing(machine, &source.text)));
    }
    let assembly = Assembly::read(machine, &source, &Live::all(machine))?;
    Ok(count(
        std::slice::from_ref(&assembly.program),
        &|weights, function, step| weights.of(&function.name, assembly.source_line(step.origin)),
        &|_, step| format!("{name}:{}", assembly.line(step.origin)),
    ))
}
