//! The emulator's tuned numbers. Fuel is counted in blocks and loop iterations.

pub(crate) struct Config {
    /// In a large program, interpreting a block this often costs half as much as compiling it.
    pub compile_after: u64,
    /// A region takes in blocks that have run at least this fraction of what makes one hot.
    pub warm_fraction: u64,
    /// The most micro-ops in a region, as Cranelift's time grows faster than its input.
    pub region_uops: usize,
    /// The most instructions in a block.
    pub block_instructions: usize,
    /// A block also ends once it has so many terms.
    pub block_terms: usize,
    /// The fuel between two looks at the interrupt.
    pub fuel: u64,
    /// Translations are kept for this much fuel per compiled micro-op, to repay their compilation.
    pub fuel_per_uop: u64,
    /// The size of the direct-mapped cache of blocks. It covers 2 MiB of code without a clash.
    pub recent_blocks: usize,
}

pub(crate) const CONFIG: Config = Config {
    compile_after: 100,
    warm_fraction: 8,
    region_uops: 2000,
    block_instructions: 256,
    block_terms: 8192,
    fuel: 1 << 20,
    fuel_per_uop: 8000,
    recent_blocks: 1 << 20,
};
