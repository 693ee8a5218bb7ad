//! Counts the windows of real programs.

use rayon::prelude::*;
pub use synth_corpus::harvest::{CorpusFile, Weights, census};
use synth_program::{Census, Dataflow, Tally};
use synth_reports::Counts;

/// How often each place ran, by the counts that `synth profile` wrote.
pub fn weights(counts: &Counts) -> Weights {
    let functions = counts.functions().into_iter();
    let mut weights =
        Weights::new(functions.map(|(name, sum)| (name, sum.executed / sum.instructions)));
    for row in counts.instructions() {
        weights.add(&row.object, row.address, &row.function, &row.source, row.count);
    }
    weights
}

/// Tells one corpus from another: the start of the BLAKE3 hash of a line for each window, in the
/// order of their rank, with its count and its code.
pub fn digest(dataflow: &Dataflow<'_>, census: &Census) -> String {
    let line = |(graph, tally): (_, &Tally)| {
        let code = dataflow.window_code(graph)?.code;
        Some(format!("{} {}\n", tally.count, dataflow.machine.print_all(&code)))
    };
    let text: String = census.ranked().into_par_iter().filter_map(line).collect();
    blake3::hash(text.as_bytes()).to_hex()[..12].into()
}
