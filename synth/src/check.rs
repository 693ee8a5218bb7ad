//! Decides whether one piece of code can stand for another: see [`compare`].

use std::borrow::Cow;

pub use synth_check::{
    Counterexample, Difference, Fault, TraceLine, Verdict, compare, extra_access,
};
use synth_corpus::ir::{Pair, is_module};
use synth_isa::{Claim, Error, Machine, Source};

/// A claim, with the machine that is fitted to its code.
#[derive(Clone, Debug)]
pub struct Case<'m> {
    /// That of its function, if there are several.
    pub name: Option<String>,
    /// The machine.
    pub machine: Cow<'m, Machine>,
    /// The claim.
    pub claim: Claim,
}

impl<'m> Case<'m> {
    /// What is claimed by two pieces of code, by two files of functions, or by one.
    pub fn read(
        machine: &'m Machine,
        before: &Source,
        after: Option<&Source>,
        live: &Source,
        assumptions: &[Source],
    ) -> Result<Vec<Self>, Error> {
        let pairs = match (machine.values().is_some() && is_module(&before.text), after) {
            (false, None) => {
                return Err(Error::new("expected two pieces of code, BEFORE and AFTER"));
            }
            (false, Some(_)) => {
                let (machine, claim) = Claim::read(machine, before, after, live, assumptions)?;
                return Ok(vec![Case { name: None, machine, claim }]);
            }
            (true, _) if !live.text.is_empty() => {
                return Err(Error::new(
                    "of a function its result is observed, and nothing can be listed as live",
                ));
            }
            (true, None) => Pair::within(before)?,
            (true, Some(after)) => Pair::between(before, after)?,
        };
        let case = |pair: &Pair<'_>| {
            let (machine, claim) = pair.claim(machine, assumptions)?;
            let name = (pairs.len() > 1).then(|| pair.name().into());
            Ok(Case { name, machine: Cow::Owned(machine), claim })
        };
        pairs.iter().map(case).collect()
    }
}
