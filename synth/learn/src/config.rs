//! The learner's tuned numbers. Work is in the solver's units. Most of them change the tables.

pub(crate) struct Config {
    /// How many blocks of tests a candidate passes before it is generalized.
    pub test_blocks: usize,
    /// Longer shapes have at most one result in a register, besides flags.
    pub several_results_length: usize,
    /// How many random descents estimate the size of a search.
    pub size_descents: u64,
    /// The most patterns whose work is saved as one piece.
    pub slice: usize,
    /// How many patterns a thread takes at a time.
    pub chunk: usize,
    /// How many addresses of variables are tried. They are only equal or not, so few will do.
    pub variables: u64,
    /// The most tuples of constants that one shape is tried with.
    pub tuples_per_shape: usize,
    /// How often a pattern's drawn constant is derived from another of its tuple.
    pub related_share: f32,
    /// The most replacements that one lookup gives. There can be thousands of ways to make 0.
    pub entries_per_lookup: usize,
    /// How many of the cheapest replacements are kept for one tuple of constants.
    pub matches_per_tuple: usize,
    /// A pattern that is defined and not poison on fewer tests is not looked up.
    pub fewest_defined_tests: u32,
    /// The most replacements that are also indexed test by test.
    pub lenient_entries: usize,
    /// Under how many tests a pattern is looked up in that index.
    pub lenient_probes: usize,
    /// With more opcodes than this, each pattern gets less effort.
    pub small_set: usize,
    /// A common rule covers this share of the constants that programs have.
    pub common_percent: usize,
    /// For long arithmetic, it is that share times the chance of the pattern's wiring that counts.
    pub common_share: f64,
    /// But no share below this will do.
    pub least_percent: usize,
    /// The work for proving the first general rule of a short pattern.
    pub short_work: u64,
    /// The work for proving any other rule with symbols.
    pub general_work: u64,
    /// The work for proving a rule without symbols.
    pub concrete_work: u64,
    /// The most work for a rule that divides: normal forms settle it at once, or nothing does.
    pub division_work: u64,
    /// The work for proving an equality, or a rule that another build proved.
    pub patient_work: u64,
    /// The superoptimizer's work for each instruction of a window of a corpus.
    pub search_work: u64,
    /// The work for showing that a condition is the weakest.
    pub weakest_work: u64,
    /// The most instructions on a side of a given rewrite.
    pub rewrite_length: usize,
    /// How many of the given rewrites of one shape are generalized.
    pub attempts_per_shape: usize,
    /// How many values are drawn for a rewrite's inputs, to find some that meet its assumptions.
    pub context_draws: usize,
    /// The constants of the first probes. The small ones have sums and products that long replacements
    /// hold, and no instruction has a special case for the others.
    pub probe_constants: [[u64; 3]; 3],
    /// The constant that others are related to in a probe. No instruction should have a special case for it.
    pub related_probe: u64,
    /// How many samples judge an expression for unused bits.
    pub mask_samples: usize,
    /// The size of the largest such expression.
    pub mask_size: usize,
    /// A rule with context must apply to this share of the bits in which no earlier one does.
    pub mask_percent: usize,
    /// The immediate in its example.
    pub example_constant: u64,
    /// In random code, the chance that an operand is a value that the window has not read yet.
    pub fresh_read: f64,
    /// The chance that it is a given earlier result.
    pub result_read: f64,
    /// The chance that it is a given value or constant that was read before, and that a result has another user.
    pub repeated_read: f64,
    /// How often an input has known bits there, or a result unused ones.
    pub context_share: f32,
    /// How many draws tell how common a constant is.
    pub literal_draws: u32,
    /// How many tell how often a rule's condition holds.
    pub generality_draws: u32,
    /// A long rule with constants is dropped if its generality is below this share of that of a rule
    /// that asks only for its opcodes.
    pub rare_share: f64,
    /// How many other hits with the same replacement guide a generalization.
    pub relatives: usize,
    /// After so many generalizations, only those hits of a pattern that are seeds are tried.
    pub attempts: usize,
    /// A replacement with fewer hits is taken to be rare without a closer look.
    pub common_hits: usize,
    /// How often a guess is mended before a symbol is given up for a constant.
    pub rounds: usize,
    /// After the solver has given up on a pattern this often, its rules are no longer narrowed.
    pub undecided: usize,
    /// How many more tuples that meet a condition are tested before the solver is asked.
    pub wider_tests: usize,
    /// How many samples are left free for counterexamples and their neighbours.
    pub reserved_samples: usize,
    /// How many samples a counterexample adds: itself, and mutations of it.
    pub neighbours: usize,
    /// How many choices of formulas for the immediates are tried on the first samples.
    pub formula_shortlist: usize,
    /// How many samples rank that shortlist.
    pub first_samples: usize,
    /// How many choices of formulas are then tried on all samples.
    pub finalists: usize,
    /// The most leaves of formulas that are values which the pattern computes.
    pub computed_leaves: usize,
    /// The size of the largest such leaf.
    pub leaf_size: u32,
    /// The size of the largest formula that joins two leaves.
    pub formula_size: u32,
    /// How many atoms of a condition are tried on all samples, of those that did best on one block.
    pub atom_shortlist: usize,
    /// The width of the beam search for a condition.
    pub condition_beam: usize,
    /// The most atoms that the search adds to a condition.
    pub condition_atoms: usize,
    /// A larger condition is hard to read and to prove, and is mostly a coincidence.
    pub condition_size: u32,
    /// A formula up to this size is also tried in inequalities.
    pub short_formula: u32,
    /// Bounds up to this are read off the samples: widths, and the sizes of accesses.
    pub small_bound: u64,
    /// How many variables an equality has, unless the settings say.
    pub equality_variables: usize,
    /// How many blocks of tests tell expressions apart in the search for equalities.
    pub equality_blocks: usize,
    /// Counterexamples restart that search. After so many passes they count as undecided.
    pub equality_passes: usize,
}

pub(crate) const CONFIG: Config = Config {
    test_blocks: 12,
    several_results_length: 3,
    size_descents: 48,
    slice: 2048,
    chunk: 8,
    variables: 3,
    tuples_per_shape: 50_000,
    related_share: 0.15,
    entries_per_lookup: 12,
    matches_per_tuple: 48,
    fewest_defined_tests: 8,
    lenient_entries: 150_000,
    lenient_probes: 6,
    small_set: 32,
    common_percent: 16,
    common_share: 0.005,
    least_percent: 10,
    short_work: 200_000,
    general_work: 4_000,
    concrete_work: 600_000,
    division_work: 2_000,
    patient_work: 2_000_000,
    search_work: 4_000,
    weakest_work: 300_000,
    rewrite_length: 16,
    attempts_per_shape: 6,
    context_draws: 4000,
    probe_constants: [[3, 5, 6], [6, 2, 3], [13, 37, 22]],
    related_probe: 11,
    mask_samples: 96,
    mask_size: 5,
    mask_percent: 1,
    example_constant: 8,
    fresh_read: 0.7,
    result_read: 0.45,
    repeated_read: 0.25,
    context_share: 0.15,
    literal_draws: 4000,
    generality_draws: 64,
    rare_share: 0.0008,
    relatives: 24,
    attempts: 16,
    common_hits: 3,
    rounds: 3,
    undecided: 2,
    wider_tests: 160,
    reserved_samples: 64,
    neighbours: 6,
    formula_shortlist: 240,
    first_samples: 40,
    finalists: 3,
    computed_leaves: 14,
    leaf_size: 11,
    formula_size: 9,
    atom_shortlist: 160,
    condition_beam: 6,
    condition_atoms: 3,
    condition_size: 13,
    short_formula: 3,
    small_bound: 128,
    equality_variables: 3,
    equality_blocks: 16,
    equality_passes: 40,
};
