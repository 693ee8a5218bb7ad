//! Reads real programs in whatever form they come, and counts their windows.

mod weights;

use rayon::prelude::*;
use synth_isa::{Error, Machine, Source};
use synth_program::{Census, Dataflow, Function, Program, Step, Surroundings};
pub use weights::Weights;

use crate::{Architecture, Assembly};

/// A file of assembly, an ELF file, an archive or a listing by objdump.
#[derive(Clone, Debug)]
pub struct CorpusFile {
    /// What messages and examples call it.
    pub name: String,
    /// Its contents.
    pub bytes: Vec<u8>,
}

/// The programs of one file. A step is given by its function and its origin.
pub struct Code<'a> {
    /// One for each space of addresses.
    pub programs: &'a [Program],
    /// How often a step ran; 1 without a profile.
    pub weight: &'a (dyn Fn(&Function, u64) -> u64 + Sync),
    /// Where a step is, in words.
    pub place: &'a (dyn Fn(&Function, u64) -> String + Sync),
}

impl CorpusFile {
    /// The instruction set that it states.
    pub fn architecture(&self) -> Option<Architecture> {
        match crate::binary::is_object(&self.bytes) {
            true => crate::binary::architecture_of_object(&self.bytes),
            false => Assembly::stated_architecture(&String::from_utf8_lossy(&self.bytes)),
        }
    }

    /// Reads it, and gives its code to `study`.
    pub fn open<T>(
        &self,
        machine: &Machine,
        weights: Option<&Weights>,
        study: impl Fn(Code<'_>) -> T,
    ) -> Result<T, Error> {
        let CorpusFile { name, bytes } = self;
        if machine.values().is_some() {
            return Err(Error::new(format!(
                "cannot read {name}: a corpus is machine code, not IR"
            )));
        }
        let by_address = |programs: &[Program]| {
            let object = weights.map(|weights| weights.of_object(name, programs)).transpose()?;
            let count = |address| Some(object??.get(&address)?.1);
            Ok(study(Code {
                programs,
                weight: &|_, address| count(address).unwrap_or(weights.is_none().into()),
                place: &|function, address| format!("{name}: {} at {address:#x}", function.name),
            }))
        };
        if crate::binary::is_object(bytes) {
            return by_address(&crate::binary::read_object(
                machine,
                name,
                bytes,
                &Surroundings::conventional(machine),
            )?);
        }
        let source = Source::read_code(name.clone(), &bytes[..])?;
        if crate::binary::is_listing(&source.text) {
            return by_address(&crate::binary::read_listing(machine, &source)?);
        }
        let assembly = Assembly::read(machine, &source, &Surroundings::conventional(machine))?;
        Ok(study(Code {
            programs: std::slice::from_ref(&assembly.program),
            weight: &|function, origin| {
                weights
                    .map_or(1, |weights| weights.of(&function.name, assembly.source_line(origin)))
            },
            place: &|_, origin| format!("{name}:{}", assembly.line(origin)),
        }))
    }
}

/// The windows of up to `limit` instructions in `files`. Without `weights`, each place weighs 1.
pub fn census(
    dataflow: &Dataflow<'_>,
    files: &[CorpusFile],
    limit: usize,
    weights: Option<&Weights>,
) -> Result<Census, Error> {
    let count = |Code { programs, weight, place }: Code<'_>| {
        let add = |mut census: Census, function: &Function| {
            let weight = |step: &Step| weight(function, step.origin);
            census.add(dataflow, function, limit, weight, |step| place(function, step.origin));
            census
        };
        let functions: Vec<&Function> =
            programs.iter().flat_map(|program| &program.functions).collect();
        functions.into_par_iter().fold(Census::default, add).reduce(Census::default, Census::merged)
    };
    let each: Vec<_> = files
        .par_iter()
        .with_max_len(1)
        .map(|file| file.open(dataflow.machine, weights, count))
        .collect();
    let census = Error::all(each)?.into_iter().fold(Census::default(), Census::merged);
    if weights.is_some() && census.ranked().iter().all(|(_, tally)| tally.weight == 0) {
        return Err(Error::new("no code of the corpus ran in that profile"));
    }
    Ok(census)
}
