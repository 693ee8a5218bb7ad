//! The tuned numbers of the readers.

pub(crate) struct Config {
    /// How many unknown instructions of a file are kept to show.
    pub faults: usize,
    /// The longest chain of names for one address that is followed.
    pub aliases: usize,
    /// A line of IR with more names is never written again, so the values that it uses stay.
    pub line_names: usize,
    /// A search for a way round a loop of IR gives up after so many blocks.
    pub loop_blocks: usize,
    /// The most values in a region of IR. A larger connected part is split.
    pub region_values: usize,
}

pub(crate) const CONFIG: Config =
    Config { faults: 20, aliases: 64, line_names: 1000, loop_blocks: 1000, region_values: 64 };
