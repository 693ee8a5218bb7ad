//! What one try at a question gives, and the log of those tries.
//!
//! Each technique logs its work and its result at the debug level. The tries within one, such as
//! those on each miter of a sweep, count as its work and are logged at the trace level.

use std::cell::Cell;

use synth_term::budget::{Limit, MICROSECOND, Meter, Ticks};
use synth_term::{Question, Valuation};
use tracing::{Level, debug, trace};

/// What a technique found, before a counterexample is replayed.
#[derive(Debug)]
pub enum Decision {
    Equal,
    Differ(Valuation),
}

/// `None` if the allowance was too small, or the technique does not apply.
pub type Attempt = Result<Option<Decision>, Limit>;

/// Returns from the caller as soon as an [`Attempt`] decides.
macro_rules! attempt {
    ($attempt:expr) => {
        if let Some(decision) = $attempt? {
            return Ok(decision.into());
        }
    };
}
pub(crate) use attempt;

/// Runs a technique, and logs it.
pub fn logged<T: Summary>(
    technique: &str,
    meter: &Meter,
    run: impl FnOnce() -> Result<T, Limit>,
) -> Result<T, Limit> {
    thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });
    if !tracing::enabled!(Level::DEBUG) {
        return run();
    }
    let (before, depth) = (meter.spent(), DEPTH.replace(DEPTH.get() + 1));
    let result = run();
    DEPTH.set(depth);
    let work = (meter.spent() - before) / MICROSECOND;
    match depth {
        0 => debug!(work, "{technique}: {}", result.summary()),
        _ => trace!(work, depth, "{technique}: {}", result.summary()),
    }
    result
}

/// As [`logged`], with at most `allowance` more work. Using that up gives `None`.
pub fn within<T: Summary>(
    technique: &str,
    allowance: Ticks,
    meter: &Meter,
    run: impl FnOnce() -> Result<Option<T>, Limit>,
) -> Result<Option<T>, Limit> {
    meter.within(allowance, || logged(technique, meter, run))
}

/// A result, in a few words for the log.
pub trait Summary {
    fn summary(&self) -> String;
}

impl Summary for Decision {
    fn summary(&self) -> String {
        if let Decision::Equal = self { "proved" } else { "refuted" }.into()
    }
}

impl Summary for Question {
    fn summary(&self) -> String {
        match self.pairs.len() {
            0 => "proved".into(),
            pairs => format!("{pairs} pairs and {} terms are left", self.terms.ids().len()),
        }
    }
}

impl<T: Summary> Summary for Option<T> {
    fn summary(&self) -> String {
        self.as_ref().map_or("undecided".into(), T::summary)
    }
}

impl<T: Summary> Summary for Result<T, Limit> {
    fn summary(&self) -> String {
        self.as_ref().map_or_else(Limit::to_string, T::summary)
    }
}
