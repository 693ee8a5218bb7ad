//! The tuned numbers of the rewriter and the superoptimizer. Work is in ticks, unless it says so.

use synth_isa::term::budget::{MICROSECOND, MILLISECOND, Ticks};

pub(crate) struct Config {
    /// How many graphs of equal cost the rewriter searches for a step that saves something.
    pub level_graphs: usize,
    /// How far apart two nodes of a match may be if neither reads the other.
    pub match_reach: usize,
    /// The unit of work that the searches share out in the first round.
    pub first_round: Ticks,
    /// The factor by which that unit grows with each round.
    pub round_growth: Ticks,
    /// From this unit on, searches that cannot show optimality get a smaller share.
    pub long_round: Ticks,
    /// The least work that is allowed for one proof.
    pub proof_work: Ticks,
    /// What is charged for a question that the solver settles.
    pub question_work: Ticks,
    /// The solver's budget, in its units, to show that a symbol fits or a result is no poison.
    pub fit_work: u64,
    /// An enumeration starts threads only after this much work.
    pub serial_work: Ticks,
    /// The longest code for which constants are solved for, which is slow.
    pub rich_length: usize,
    /// How many scratch registers a candidate may read before it writes them.
    pub spare_blanks: usize,
    /// The most inputs that samples show to matter. Each takes three lanes.
    pub witnesses: usize,
    /// The most immediates that are derived by combining others.
    pub combined_immediates: usize,
    /// With up to so many shift counts, their sums and differences are tried too.
    pub paired_counts: usize,
    /// On how many samples a last instruction is run backwards before it is kept without a key.
    pub end_probes: usize,
    /// So few candidates are run on all samples at once, not sample by sample.
    pub few_candidates: usize,
    /// If so many samples say nothing of an unknown constant, it is not solved for.
    pub constant_probes: usize,
    /// The width of the beam search for code that loads a constant.
    pub constant_beam: usize,
    /// The depth of that beam search.
    pub constant_steps: usize,
    /// The most values that a cut reads.
    pub cut_leaves: usize,
    /// The most cuts of one root, besides the one that reaches back to the inputs.
    pub cuts_per_root: usize,
    /// The most nodes whose results a cut's replacement may read although the cut does not.
    pub cut_neighbours: usize,
    /// A cut is given up at a stage after so many candidates that were not proved.
    pub cut_failures: u8,
    /// The least work that is allowed for improving one cut.
    pub cut_work: Ticks,
    /// The work that is allowed for rewriting one cut at equal cost.
    pub detour_work: Ticks,
}

pub(crate) const CONFIG: Config = Config {
    level_graphs: 24,
    match_reach: 64,
    first_round: 4 * MILLISECOND,
    round_growth: 3,
    long_round: 1000 * MILLISECOND,
    proof_work: 30 * MILLISECOND,
    question_work: 100 * MICROSECOND,
    fit_work: 100_000,
    serial_work: 2 * MILLISECOND,
    rich_length: 3,
    spare_blanks: 2,
    witnesses: 6,
    combined_immediates: 128,
    paired_counts: 3,
    end_probes: 6,
    few_candidates: 2,
    constant_probes: 4,
    constant_beam: 48,
    constant_steps: 9,
    cut_leaves: 4,
    cuts_per_root: 24,
    cut_neighbours: 2,
    cut_failures: 6,
    cut_work: 10 * MILLISECOND,
    detour_work: 20 * MILLISECOND,
};
