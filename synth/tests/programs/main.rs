//! Whole programs: the hazards of rewriting them, each beside a near miss that may change, and
//! random ones run before and after.

#[path = "../binary/mod.rs"]
mod binary;
mod files;
mod hazards;
mod random;
mod reading;

use synth_check::dataflow;
use synth_corpus::Assembly;
use synth_isa::{Live, Machine, Metric, Source};
use synth_optimize::improve::{Improver, Permissions};
use synth_optimize::optimize::Optimizer;
use synth_program::Surroundings;
use synth_search::rewrite::Rewriter;

/// What the optimizer is told.
#[derive(Clone, Copy, Debug, Default)]
struct Told {
    plain_memory: bool,
    trusts_convention: bool,
}

const TRUSTING: Told = Told { plain_memory: false, trusts_convention: true };

/// Each text, made smaller by the search.
fn optimized(machine: &Machine, told: Told, texts: &[String]) -> Vec<String> {
    let (dataflow, least) = (dataflow(machine), machine.at_least_sizes());
    let (rewriter, searcher) = (Rewriter::new(&dataflow, Metric::Size), dataflow.repriced(&least));
    let optimizer = Optimizer { dataflow: &dataflow, rewriter: &rewriter, metric: Metric::Size };
    let permissions = Permissions { plain_memory: told.plain_memory, ..Permissions::default() };
    let improver = Improver::new(optimizer, Some(&searcher), permissions).unwrap();
    let surroundings =
        Surroundings { live_out: Live::all(machine), trusts_convention: told.trusts_convention };
    let optimize = |text: &String| {
        let source = Source::new("test.S", text);
        let assembly = Assembly::read(machine, &source, &surroundings).unwrap();
        let improved = improver.program(&assembly.program).unwrap();
        assert!(improved.iter().all(|own| own.log.refuted == 0), "{text}");
        let functions: Vec<_> = improved.into_iter().map(|own| own.function).collect();
        assembly.rewritten(machine, &functions)
    };
    texts.iter().map(optimize).collect()
}
