//! Counts the windows of real programs.

pub use synth_corpus::harvest::{CorpusFile, Weights, census};
use synth_program::Census;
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

/// A short digest that tells one corpus from another.
pub fn digest(census: &Census) -> String {
    let mut hash = blake3::Hasher::new();
    for (graph, tally) in census.ranked() {
        hash.update(format!("{:?}", (&graph.nodes, &graph.immediates, tally.count)).as_bytes());
    }
    hash.finalize().to_hex()[..12].into()
}
