//! Tuned numbers. A unit of work is very roughly a microsecond.

pub(crate) struct Config {
    /// The work for each question about the converse of a refinement.
    pub converse_work: u64,
    /// The work for each question that only adds a note to a verdict.
    pub note_work: u64,
    /// The work for the note that only temporaries differ, which takes a whole proof.
    pub temporaries_work: u64,
    /// The work to prove that a replacement may carry more flags, such as `nsw`.
    pub flag_work: u64,
    /// The work to prove a rule again, if its text reads back as another rule.
    pub reread_work: u64,
    /// The work to prove a property of an opcode, such as that it commutes.
    pub opcode_work: u64,
    /// A rule whose pattern has at most this many instructions is short. Those are few.
    pub short_rule: usize,
    /// The work to prove a short rule at another width.
    pub short_width_work: u64,
    /// The work to prove a longer rule at another width.
    pub width_work: u64,
    /// How many terms may be evaluated to shrink a counterexample.
    pub shrink_terms: usize,
    /// Values this close may be addresses, which shrinking moves together.
    pub shrink_distance: u64,
}

pub(crate) const CONFIG: Config = Config {
    converse_work: 100_000,
    note_work: 20_000,
    temporaries_work: 500_000,
    flag_work: 10_000,
    reread_work: 2_000_000,
    opcode_work: 100_000,
    short_rule: 2,
    short_width_work: 30_000,
    width_work: 3_000,
    shrink_terms: 30_000_000,
    shrink_distance: 8192,
};
