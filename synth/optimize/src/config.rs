//! The tuned numbers of the optimizer. Work is in the solver's units.

pub(crate) struct Config {
    /// The most rounds over a function. Each may find what the one before it made possible.
    pub rounds: usize,
    /// The work that a proof may take for each instruction.
    pub proof_work: u64,
    /// The work that the search of a window may take for each instruction, but for loads and
    /// stores of registers, which are seldom replaced.
    pub search_work: u64,
    /// In SSA form, which has more opcodes to try, the same for each unit of its time.
    pub ssa_search_work: u64,
    /// The windows of a block of more steps than this are searched on all threads.
    pub parallel_block: usize,
    /// How many unchanged steps around a rewrite its proof takes in, at each attempt.
    pub proof_margins: [usize; 4],
    /// When no rule pays, how many of those that do not are followed further.
    pub detours: usize,
    /// For how many steps they are followed.
    pub detour_steps: usize,
    /// In code up to this long, detours are tried before a step that saves nothing.
    pub short_run: usize,
    /// How many steps below a definition its uses are looked for.
    pub use_reach: usize,
    /// How many inputs a substitution must pass before the checker sees it.
    pub trials: u64,
    /// The most values that are renamed together, each computed from the one before.
    pub renaming_chain: usize,
    /// The most running sums that one function gets.
    pub running_sums: usize,
    /// The most steps in a loop that gets one. Every proof follows the whole loop.
    pub loop_steps: usize,
    /// How many of a loop's derived induction variables are tried.
    pub multiples: usize,
    /// The most instructions that compute one.
    pub multiple_length: usize,
    /// The most ways to update one running sum that are tried.
    pub updates: usize,
    /// How often IR is cut into regions anew, to see the constants and dead values that changes left.
    pub ir_rounds: usize,
    /// A finding of more instructions is given as it was proved, and not minimized.
    pub minimized_length: usize,
}

pub(crate) const CONFIG: Config = Config {
    rounds: 4,
    proof_work: 20_000,
    search_work: 2_500,
    ssa_search_work: 5_000,
    parallel_block: 64,
    proof_margins: [0, 4, 32, usize::MAX],
    detours: 12,
    detour_steps: 3,
    short_run: 16,
    use_reach: 32,
    trials: 12,
    renaming_chain: 6,
    running_sums: 16,
    loop_steps: 1024,
    multiples: 16,
    multiple_length: 6,
    updates: 3,
    ir_rounds: 6,
    minimized_length: 64,
};
