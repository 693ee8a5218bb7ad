//! Studies real programs: their windows, and what a search gains in them.

use rayon::prelude::*;
use synth_corpus::harvest::Code;
pub use synth_corpus::harvest::{CorpusFile, Weights, census};
use synth_isa::{Claim, Error, Machine, Metric, RuleText};
use synth_learn::{General, general_rules};
use synth_optimize::rules::Rulebook;
use synth_optimize::{Optimizer, Options, minimized};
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

/// What a search gains in `files`, each rewrite with the least context that it needs.
pub fn rewrites(
    machine: &Machine,
    files: &[CorpusFile],
    metric: Metric,
) -> Result<Vec<Claim>, Error> {
    let book = Rulebook::new(machine, None, metric)?;
    let options = Options { searches: true, ..Options::default() };
    let gains = Optimizer::with(&book, &options, |optimizer| {
        let gains = |code: Code<'_>| {
            Vec::from_iter(
                code.programs
                    .iter()
                    .flat_map(|program| optimizer.program(program))
                    .flat_map(|done| done.log.gains),
            )
        };
        Error::all(
            files
                .par_iter()
                .with_max_len(1)
                .map(|file| file.open(machine, None, gains))
                .collect::<Vec<_>>(),
        )
    })??;
    let gains: Vec<_> =
        gains.iter().flatten().filter(|gain| gain.pass.rewrites_expressions()).collect();
    Ok(minimized(machine, &gains).iter().map(|replacement| replacement.claim(machine)).collect())
}

/// For each rewrite, the text of a general rule that covers it.
pub fn rule_names(dataflow: &Dataflow<'_>, rewrites: &[Claim]) -> Vec<Option<String>> {
    let mut names = vec![None; rewrites.len()];
    for General { rule, covers, .. } in general_rules(dataflow, rewrites) {
        let name = RuleText::new(dataflow.machine, &rule).to_string();
        covers.into_iter().for_each(|position| names[position] = Some(name.clone()));
    }
    names
}
