//! The profiler's tuned numbers.

pub(crate) struct Config {
    /// The solver's budget for one claim.
    pub proof_work: u64,
    /// How many instructions before a claim's first are run symbolically with it.
    pub lead_in: usize,
}

pub(crate) const CONFIG: Config = Config { proof_work: 20_000, lead_in: 3 };
