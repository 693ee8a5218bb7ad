//! A search with all that surrounds it: a rule table before, and short forms after.

use synth_isa::{Claim, Error, Instruction, Metric, OpcodeId};

use crate::improve::{Improver, Permissions};
use crate::optimize::Optimizer;
use crate::rules::Rulebook;
use synth_search::alphabet::{Repertoire, proposed};
use synth_search::superopt::{Options, Outcome, Progress, Superoptimizer};

/// The cheapest code for `claim.before` that is found with `opcodes`, starting from what the rules
/// make of it. `claim.after` is not read.
pub fn superoptimize(
    book: &Rulebook<'_>,
    opcodes: &[OpcodeId],
    claim: &Claim,
    options: &Options,
    progress: &(dyn Fn(Progress<'_>) + Sync),
) -> Result<Outcome, Error> {
    let optimizer = book.optimizer();
    let rewritten = optimizer.propose(&claim.before, &claim.live);
    // A rule may bring in an instruction that was ruled out.
    let is_allowed = |new: &Instruction| {
        opcodes.contains(&new.opcode) || claim.before.iter().any(|old| old.opcode == new.opcode)
    };
    let after = if rewritten.iter().all(is_allowed) { rewritten } else { claim.before.clone() };
    let claim = Claim { after, ..claim.clone() };
    let searcher = Superoptimizer::new(optimizer.dataflow, opcodes, optimizer.metric);
    let mut outcome = searcher.search(&claim, options, progress)?;
    if book.machine().has_short_forms() {
        shorten(optimizer, opcodes.len(), &claim, &mut outcome)?;
    }
    Ok(outcome)
}

/// The search counts every instruction at its full size. This picks among its result and the
/// original by real bytes, once each has taken what short forms it can.
fn shorten(
    optimizer: Optimizer<'_>,
    opcodes: usize,
    claim: &Claim,
    outcome: &mut Outcome,
) -> Result<(), Error> {
    let (machine, metric) = (optimizer.dataflow.machine, optimizer.metric);
    let mut options = vec![claim.before.clone(), outcome.code.clone()];
    // Polishing may bring in any instruction.
    if metric == Metric::Size && opcodes == proposed(machine, &[], &[])?.len() {
        let least = machine.at_least_sizes();
        let searcher = optimizer.dataflow.repriced(&least);
        let improver = Improver::new(
            optimizer,
            Some(&searcher),
            Permissions { plain_memory: true, repertoire: Repertoire::any() },
        )?;
        options.extend(Error::all(
            options.clone().into_iter().map(|code| improver.polish(code, &claim.live)),
        )?);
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
