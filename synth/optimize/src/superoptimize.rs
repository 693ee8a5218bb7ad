//! A search with all that surrounds it: a rule table before, and short forms after.

use synth_isa::{Claim, Error, Instruction, Metric, OpcodeId};
use synth_search::alphabet::{Repertoire, proposed};
use synth_search::superopt::{MAX_FRAGMENT, Options, Outcome, Progress, Superoptimizer};

use crate::optimizer::{self, Optimizer};
use crate::rules::Rulebook;

/// The cheapest code for `claim.before` that is found with `opcodes`, starting from what the rules
/// make of it. `claim.after` is not read.
pub fn superoptimize(
    book: &Rulebook<'_>,
    opcodes: &[OpcodeId],
    claim: &Claim,
    options: &Options,
    progress: &(dyn Fn(Progress<'_>) + Sync),
) -> Result<Outcome, Error> {
    let fits = claim.before.len() <= MAX_FRAGMENT;
    let rewritten = fits.then(|| book.rewritten(&claim.before, &claim.live).0);
    // A rule may bring in an instruction that was ruled out.
    let is_allowed = |new: &Instruction| {
        opcodes.contains(&new.opcode) || claim.before.iter().any(|old| old.opcode == new.opcode)
    };
    let after = rewritten
        .filter(|code| code.iter().all(is_allowed))
        .unwrap_or_else(|| claim.before.clone());
    let claim = Claim { after, ..claim.clone() };
    let searcher = Superoptimizer::new(book.dataflow(), opcodes, book.metric());
    let mut outcome = searcher.search(&claim, options, progress)?;
    if book.machine().has_short_forms() {
        shorten(book, opcodes.len(), &claim, &mut outcome)?;
    }
    Ok(outcome)
}

/// The search counts every instruction at its full size. This picks among its result and the
/// original by real bytes, once each has taken what short forms it can.
fn shorten(
    book: &Rulebook<'_>,
    opcodes: usize,
    claim: &Claim,
    outcome: &mut Outcome,
) -> Result<(), Error> {
    let (machine, metric) = (book.machine(), book.metric());
    let mut options = vec![claim.before.clone(), outcome.code.clone()];
    // Polishing may bring in any instruction.
    if metric == Metric::Size && opcodes == proposed(machine, &[], &[])?.len() {
        let anything = optimizer::Options {
            searches: true,
            plain_memory: true,
            repertoire: Repertoire::any(),
        };
        let polish = |optimizer: &Optimizer<'_>| {
            Vec::from_iter(
                options.iter().map(|code| optimizer.straight(code.clone(), &claim.live).code()),
            )
        };
        options.extend(Optimizer::with(book, &anything, polish)?);
    }
    let best = options
        .into_iter()
        .min_by_key(|code| metric.rank(machine.exact_total(code)))
        .expect("there are two");
    if metric == Metric::Size {
        (outcome.searched.optimal, outcome.searched.listed_all) = (false, false);
        outcome.equals.retain(|code| {
            *code != best && machine.exact_total(code) == machine.exact_total(&best)
        });
    }
    outcome.code = best;
    Ok(())
}
