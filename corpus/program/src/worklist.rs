//! The blocks that an analysis must visit again, in sweeps of one fixed order.

use std::collections::BTreeSet;

use crate::BlockId;

pub(crate) struct Worklist {
    order: Vec<BlockId>,
    /// Each block's position in the order.
    ranks: Vec<usize>,
    pending: BTreeSet<usize>,
    /// Where the sweep has got to.
    next: usize,
}

impl Worklist {
    /// All of `order` is pending.
    pub fn new(order: Vec<BlockId>) -> Self {
        let mut ranks = vec![0; order.len()];
        order.iter().enumerate().for_each(|(rank, block)| ranks[block.index()] = rank);
        Worklist { pending: (0..order.len()).collect(), order, ranks, next: 0 }
    }

    pub fn push(&mut self, block: BlockId) {
        self.pending.insert(self.ranks[block.index()]);
    }

    pub fn pop(&mut self) -> Option<BlockId> {
        let rank = *self.pending.range(self.next..).next().or(self.pending.first())?;
        self.pending.remove(&rank);
        self.next = rank + 1;
        Some(self.order[rank])
    }
}
