//! The tuned numbers of `compare` and `report`.

pub(crate) struct Config {
    /// The solver's budget for whether two instructions have the same effect.
    pub effect_work: u64,
    /// The most terms of a proposed effect. Shared values are written out at each use, so an
    /// expression can double with every instruction.
    pub effect_terms: usize,
    /// The most registers that a proposed instruction reads.
    pub proposal_inputs: usize,
    /// How many windows are looked at for each proposal that is wanted.
    pub proposal_windows: usize,
    /// The search's budget for one such window.
    pub proposal_work: u64,
    /// The budget for whether a rule of one machine is had on the other.
    pub rule_work: u64,
    /// The solver's budget for whether a rule holds both ways.
    pub two_way_work: u64,
}

pub(crate) const CONFIG: Config = Config {
    effect_work: 200_000,
    effect_terms: 200,
    proposal_inputs: 2,
    proposal_windows: 30,
    proposal_work: 500_000,
    rule_work: 600_000,
    two_way_work: 100_000,
};
