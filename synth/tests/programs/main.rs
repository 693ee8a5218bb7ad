//! Whole programs: the hazards of rewriting them, each beside a near miss that may change, and
//! random ones run before and after.

#[path = "../binary/mod.rs"]
mod binary;
mod files;
mod hazards;
mod random;

use synth::corpus::Assembly;
use synth::improve::Improver;
use synth::isa::{Live, Machine, Metric, Source};
use synth::optimize::Optimizer;
use synth::prove::dataflow;
use synth::rewrite::Rewriter;

/// Each text, made smaller by the search.
fn optimized(machine: &Machine, plain_memory: bool, texts: &[String]) -> Vec<String> {
    let (dataflow, least) = (dataflow(machine), machine.at_least_sizes());
    let (rewriter, searcher) = (Rewriter::new(&dataflow, Metric::Size), dataflow.repriced(&least));
    let optimizer = Optimizer { dataflow: &dataflow, rewriter: &rewriter, metric: Metric::Size };
    let improver = Improver::new(optimizer, Some(&searcher), plain_memory).unwrap();
    let optimize = |text: &String| {
        let source = Source::new("test.s", text);
        let assembly = Assembly::read(machine, &source, &Live::all(machine)).unwrap();
        let improved = improver.program(&assembly.program).unwrap();
        assert!(improved.iter().all(|own| own.log.refuted == 0), "{text}");
        let functions: Vec<_> = improved.into_iter().map(|own| own.function).collect();
        assembly.rewritten(machine, &functions)
    };
    texts.iter().map(optimize).collect()
}
