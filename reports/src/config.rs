//! Tuned numbers. The limits of formats, such as the most rows, lie beside what they limit.

pub(crate) struct Config {
    /// The most bars in a chart. The rest are summed into one.
    pub chart_bars: usize,
    /// The most nodes of a graph that is drawn. A larger one would be unreadable.
    pub drawn_nodes: usize,
    /// How many places a finding lists in a report.
    pub listed_places: usize,
    /// How many rows of a CSV file may stand above its header.
    pub title_rows: usize,
    /// The longest side of a rule for egg. Without sharing, a pattern can double with each one.
    pub egg_instructions: usize,
    /// The longest pattern for egg.
    pub egg_bytes: usize,
}

pub(crate) const CONFIG: Config = Config {
    chart_bars: 12,
    drawn_nodes: 24,
    listed_places: 10,
    title_rows: 20,
    egg_instructions: 12,
    egg_bytes: 1 << 20,
};
