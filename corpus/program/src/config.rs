//! The tuned numbers of the analyses and the window cutter.

pub(crate) struct Config {
    /// Longer basic blocks are split, so that work on a block stays in proportion to its length.
    pub block_steps: usize,
    /// How many steps above its root a window reaches.
    pub window_reach: usize,
    /// The most steps in a window that has context.
    pub context_window: usize,
    /// How often a block's abstract state may change before it is widened.
    pub widening_delay: u8,
}

pub(crate) const CONFIG: Config =
    Config { block_steps: 256, window_reach: 48, context_window: 3, widening_delay: 2 };
