//! Tuned numbers. The limits of formats, such as the most operands, lie beside what they limit.

pub(crate) struct Config {
    /// More errors than this are not collected.
    pub shown_errors: usize,
    /// A longer line is named and not shown, and a longer message loses its middle.
    pub quoted_bytes: usize,
    /// A longer word gets no "did you mean".
    pub mistyped_bytes: usize,
    /// In a larger TOML file only the first syntax error is reported, since each takes memory.
    pub recovered_bytes: usize,
    /// The steps that reading a description may take: about 100 times the largest bundled one's.
    pub fuel: usize,
    /// Reading this much of a description is one step.
    pub bytes_per_step: usize,
    /// The steps that it takes to make an opcode of a template, however little it does.
    pub steps_per_instance: usize,
    /// How many forms of a mnemonic are compared, each with each, to find those that overlap.
    pub overlap_forms: usize,
    /// On how many start states two forms that match one text are compared.
    pub overlap_states: u64,
    /// How many assignments of widths to the symbols of an immediate are tried.
    pub symbol_width_tries: usize,
    /// How many named values of each width are kept for searches and rules.
    pub scratch_names: usize,
    /// The longest sequence that is enumerated with an instruction that has a flag, such as `nsw`.
    pub flagged_reach: u8,
    /// After this many choices a run stops following undef values, and proves nothing.
    pub undef_choices: usize,
    /// How many terms a run may visit to follow undef values, before it stops in the same way.
    pub undef_visits: usize,
}

pub(crate) const CONFIG: Config = Config {
    shown_errors: 50,
    quoted_bytes: 1000,
    mistyped_bytes: 64,
    recovered_bytes: 256 << 10,
    fuel: 2_000_000,
    bytes_per_step: 8,
    steps_per_instance: 32,
    overlap_forms: 64,
    overlap_states: 8,
    symbol_width_tries: 256,
    scratch_names: 24,
    flagged_reach: 2,
    undef_choices: 2000,
    undef_visits: 10_000_000,
};
