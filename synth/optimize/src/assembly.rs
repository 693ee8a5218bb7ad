//! The front end for assembly: runs the [`Optimizer`] on files, from text to text.

mod findings;

use rayon::prelude::*;
use synth_corpus::Assembly;
use synth_isa::{Error, ErrorKind, Instruction, Machine, Metric, Source};
use synth_program::{Function, Step, Surroundings};

use crate::log::{Gain, Log};
use crate::optimizer::{Optimizer, Options};
use crate::rules::Rulebook;

/// Applies a table to the assembly of one machine, and searches for more.
#[derive(Debug)]
pub struct AssemblyOptimizer<'a> {
    book: Rulebook<'a>,
    options: Options,
}

/// One file, improved.
pub struct Optimized<'t> {
    /// The original.
    pub source: &'t Source,
    /// The original, as it was read.
    pub assembly: Assembly<'t>,
    /// Each function, as it now is.
    pub functions: Vec<Function>,
    /// What was done to each.
    pub logs: Vec<Log>,
}

/// Reads a file whose `metric` is to be lowered.
pub fn read<'t>(
    machine: &Machine,
    source: &'t Source,
    surroundings: &Surroundings,
    metric: Metric,
) -> Result<Assembly<'t>, Error> {
    let assembly = Assembly::read(machine, source, surroundings)?;
    let is_compressed = assembly.architecture.as_ref().is_some_and(|stated| stated.has("c"));
    if metric == Metric::Size && is_compressed && !machine.has_short_forms() {
        let (name, machine) = (&source.name, machine.name());
        let message = format!(
            "{name} is built with the C extension, so its bytes cannot be counted on {machine}"
        );
        return Err(Error::of(ErrorKind::NoShortForms, message));
    }
    Ok(assembly)
}

impl<'a> AssemblyOptimizer<'a> {
    /// One that applies `book`.
    pub fn new(book: Rulebook<'a>, options: Options) -> Self {
        AssemblyOptimizer { book, options }
    }

    /// Its machine and its rules.
    pub fn book(&self) -> &Rulebook<'a> {
        &self.book
    }

    /// Improves files together, so that what is learned from one serves the others.
    pub fn optimize<'t>(
        &self,
        files: Vec<(&'t Source, Assembly<'t>)>,
    ) -> Result<Vec<Optimized<'t>>, Error> {
        Optimizer::with(&self.book, &self.options, |optimizer| {
            let improve = |(source, assembly): (&'t Source, Assembly<'t>)| {
                let improved = optimizer.program(&assembly.program).into_iter();
                let (functions, logs) = improved.map(|done| (done.function, done.log)).unzip();
                Optimized { source, assembly, functions, logs }
            };
            files.into_par_iter().with_max_len(1).map(improve).collect()
        })
    }

    /// The id of each rule that made a change, in order.
    pub fn fired(&self, gain: &Gain) -> Vec<String> {
        gain.reasons.iter().filter_map(|&reason| Some(self.book.row(reason)?.name())).collect()
    }
}

impl Optimized<'_> {
    /// The new file. What was not changed is as it was.
    pub fn text(&self, machine: &Machine) -> String {
        self.assembly.rewritten(machine, &self.functions)
    }

    /// All its instructions that are reasoned about.
    pub fn code(&self) -> Vec<Instruction> {
        let steps = self.functions.iter().flat_map(Function::steps);
        steps.filter_map(Step::instruction).cloned().collect()
    }

    /// Every change.
    pub fn gains(&self) -> impl Iterator<Item = &Gain> {
        self.logs.iter().flat_map(|log| &log.gains)
    }

    /// Before and after.
    pub fn costs(&self, machine: &Machine, metric: Metric) -> [u64; 2] {
        let cost = |function: &Function| u64::from(metric.of(function.cost(machine)));
        [&self.assembly.program.functions, &self.functions]
            .map(|all| all.par_iter().map(cost).sum())
    }
}
