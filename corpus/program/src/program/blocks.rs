//! Cuts a draft into blocks, and joins them.

use petgraph::Direction::Incoming;
use petgraph::graph::DiGraph;
use petgraph::visit::{Dfs, Reversed};
use rustc_hash::{FxHashMap, FxHashSet};
use synth_isa::{Live, Machine};

use super::calls::Calls;
use super::draft::Transfer;
use super::{Draft, Item};
use crate::config::CONFIG;
use crate::{Action, Barrier, Block, BlockId, Edge, Function, Step, reads, writes};

struct Cutter {
    blocks: DiGraph<Block, Edge>,
    /// The block that control runs on from, and whether it can take more steps.
    last: Option<(BlockId, bool)>,
}

/// `end` is what is live where control runs off the draft's end.
pub(super) fn cut(draft: &Draft, calls: &Calls<'_>, end: Live) -> Function {
    let &Draft { ref items, frozen, has_hidden_handlers, is_fragment, .. } = draft;
    let (name, mut always_live) = (draft.name.clone(), draft.always_live.clone());
    always_live.extend(items.iter().find_map(|(_, item)| item.frame(calls.machine)));
    always_live.sort_unstable();
    always_live.dedup();
    let labels = items.iter().filter_map(|(_, item)| match item {
        Item::Label(label) if !label.is_replaceable => Some(&*label.name),
        _ => None,
    });
    let labels: FxHashSet<&str> = labels.collect();
    let inside = |item: &Item| match item {
        Item::Transfer(Transfer { target: Some(target), link: None, is_kept: false, .. }) => {
            labels.get(&**target).copied()
        }
        _ => None,
    };
    let targets: FxHashSet<&str> = items.iter().filter_map(|(_, item)| inside(item)).collect();
    let mut cutter = Cutter { blocks: DiGraph::new(), last: None };
    let (mut starts, mut jumps, mut strays) = (FxHashMap::default(), Vec::new(), Vec::new());
    for (origin, item) in items {
        let step = |action| Step { origin: *origin, action };
        match (item, inside(item)) {
            (Item::Label(label), _) if label.is_entry || targets.contains(&*label.name) => {
                let block = cutter.start();
                cutter.blocks[block].is_entry |= label.is_entry;
                starts.insert(&*label.name, block);
            }
            (Item::Label(_), _) => {}
            // No change may reach across the write of a register that an unwinder reads.
            (Item::Plain(Action::Free(inst)), _)
                if writes(calls.machine, inst).any(|reg| draft.always_live.contains(&reg)) =>
            {
                cutter.push(step(Action::Pinned(inst.clone())));
            }
            (Item::Plain(action), _) => drop(cutter.push(step(action.clone()))),
            (Item::Unknown(unknown), _) => {
                cutter.push(step(Action::Barrier(calls.unknown(unknown))));
            }
            (&Item::Unwound(reg), _) => {
                let barrier = Barrier::reading(Live::of(calls.machine, [reg]));
                cutter.push(step(Action::Barrier(barrier.into())));
            }
            (Item::Transfer(transfer), Some(target)) => {
                let block = cutter.push(step(Action::Jump(transfer.instruction.clone())));
                cutter.last = transfer.is_conditional.then_some((block, false));
                jumps.push((block, target));
            }
            (Item::Transfer(transfer), None) => {
                let block = cutter.push(step(Action::Barrier(calls.leaving(transfer))));
                if calls.is_closed && may_stay(calls.machine, transfer, &labels) {
                    cutter.last = Some((block, false));
                    strays.push(block);
                }
                if transfer.ends_block() {
                    cutter.blocks[block].exit = Some(Live::none(calls.machine));
                    cutter.last = None;
                } else if has_hidden_handlers {
                    let next = cutter.start();
                    cutter.blocks[next].is_entry = true;
                }
            }
        }
    }
    let Cutter { mut blocks, last } = cutter;
    last.inspect(|&(block, _)| blocks[block].exit = Some(end));
    for (block, target) in jumps {
        blocks.add_edge(block, starts[target], Edge::Taken);
    }
    // Elsewhere such a jump is taken to read everything, so that it needs no edges.
    let entries = Vec::from_iter(blocks.node_indices().filter(|&block| blocks[block].is_entry));
    if !strays.is_empty() {
        let hub = blocks.add_node(Block::default());
        strays.into_iter().for_each(|block| _ = blocks.add_edge(block, hub, Edge::Next));
        entries.into_iter().for_each(|entry| _ = blocks.add_edge(hub, entry, Edge::Next));
    }
    for block in blocks.node_indices() {
        let is_unreached = blocks.edges_directed(block, Incoming).next().is_none();
        blocks[block].is_entry |= is_unreached || block.index() == 0;
    }
    observe_endless_loops(calls.machine, &mut blocks);
    Function {
        name,
        blocks,
        frozen,
        is_fragment,
        always_live,
        scratch: Vec::new(),
        spare: Vec::new(),
    }
}

/// Whether a jump that is not followed may lead to one of its function's `labels`, as through a table.
fn may_stay(machine: &Machine, transfer: &Transfer, labels: &FxHashSet<&str>) -> bool {
    let link = machine.convention().and_then(|rules| rules.link);
    transfer.link.is_none()
        && match transfer.target.as_deref() {
            Some(target) => labels.contains(target) || target.contains(['+', '-']),
            None => !transfer.keeps_link || reads(machine, &transfer.instruction).ne(link),
        }
}

/// A program may end in a loop that waits for an interrupt or a debugger, which sees every register.
fn observe_endless_loops(machine: &Machine, blocks: &mut DiGraph<Block, Edge>) {
    let mut search = Dfs::empty(Reversed(&*blocks));
    search.stack.extend(blocks.node_indices().filter(|&block| blocks[block].exit.is_some()));
    while search.next(Reversed(&*blocks)).is_some() {}
    for block in blocks.node_indices().filter(|block| !search.discovered.contains(block.index())) {
        if blocks.neighbors(block).any(|next| next <= block) {
            blocks[block].exit = Some(Live::all(machine));
        }
    }
}

impl Cutter {
    /// A block with no steps yet, which control runs on into.
    fn start(&mut self) -> BlockId {
        if let Some((block, true)) = self.last
            && self.blocks[block].steps.is_empty()
        {
            return block;
        }
        let block = self.blocks.add_node(Block::default());
        if let Some((last, _)) = self.last.replace((block, true)) {
            self.blocks.add_edge(last, block, Edge::Next);
        }
        block
    }

    fn push(&mut self, step: Step) -> BlockId {
        let block = match self.last {
            Some((block, true)) if self.blocks[block].steps.len() < CONFIG.block_steps => block,
            _ => self.start(),
        };
        self.blocks[block].steps.push(step);
        block
    }
}
