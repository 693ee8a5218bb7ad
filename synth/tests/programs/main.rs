//! Whole programs: the hazards of rewriting them, each beside a near miss that may change, and
//! random ones run before and after.

#[path = "../binary/mod.rs"]
mod binary;
mod files;
mod hazards;
mod random;
mod reading;
mod scaling;

use synth_corpus::Assembly;
use synth_isa::{Live, Machine, Metric, Source};
use synth_optimize::rules::Rulebook;
use synth_optimize::{Optimizer, Options};
use synth_program::Surroundings;

const BYTE: &str = include_str!("../../../examples/byte.toml");

/// What the optimizer is told.
#[derive(Clone, Copy, Debug, Default)]
struct Told {
    plain_memory: bool,
    trusts_convention: bool,
}

const TRUSTING: Told = Told { plain_memory: false, trusts_convention: true };

/// Each text, made smaller by the search.
fn optimized(machine: &Machine, told: Told, texts: &[String]) -> Vec<String> {
    let book = Rulebook::new(machine, None, Metric::Size).unwrap();
    let options = Options { searches: true, plain_memory: told.plain_memory, ..Options::default() };
    let surroundings =
        Surroundings { live_out: Live::all(machine), trusts_convention: told.trusts_convention };
    let optimize = |optimizer: &Optimizer<'_>, text: &String| {
        let source = Source::new("test.S", text);
        let assembly = Assembly::read(machine, &source, &surroundings).unwrap();
        let improved = optimizer.program(&assembly.program);
        assert!(improved.iter().all(|done| done.log.refuted == 0), "{text}");
        let functions: Vec<_> = improved.into_iter().map(|done| done.function).collect();
        assembly.rewritten(machine, &functions)
    };
    Optimizer::with(&book, &options, |optimizer| {
        texts.iter().map(|text| optimize(optimizer, text)).collect()
    })
    .unwrap()
}
