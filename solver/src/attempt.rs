//! What one try at a question gives.

use synth_term::Valuation;
use synth_term::budget::Limit;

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
