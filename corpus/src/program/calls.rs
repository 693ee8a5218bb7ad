//! What each call, return and jump out of a function may touch.
//!
//! The calling convention is the start. Within one file a compiler may pass more arguments than
//! it allows, and keep a register across a call that leaves it alone, so a function of the file
//! is summarised before its callers are built. Every call is taken to read the saved registers,
//! as an unwinder, `setjmp` and a global register variable do.

use std::sync::Arc;

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;
use rustc_hash::FxHashMap;
use synth_isa::term::mask;
use synth_isa::{Convention, Live, Machine, Reg};

use super::draft::Transfer;
use super::{Action, Barrier, Draft, Function, Item, blocks, reads, writes};
use crate::demand::{Demands, unite};

/// Resolves the transfers that leave a function.
pub(super) struct Calls<'a> {
    pub machine: &'a Machine,
    pub anything: Arc<Barrier>,
    /// Every label of the file, with what a call to it does once that is known.
    callees: FxHashMap<String, Option<Arc<Barrier>>>,
    /// A call that only the convention describes, and a return.
    usual: Option<(Arc<Barrier>, Arc<Barrier>)>,
}

/// Builds every function, callees first.
pub(super) fn link(
    machine: &Machine,
    drafts: &[Draft],
    aliases: &[&str],
    shared: &[Reg],
    live_out: &Live,
) -> Vec<Function> {
    let mut calls = Calls::new(machine, drafts, shared);
    calls.callees.extend(aliases.iter().map(|&name| (name.into(), None)));
    let ((order, is_called), temporaries) = (callees_first(drafts), temporaries(machine, drafts));
    let mut functions: Vec<Option<Function>> = vec![None; drafts.len()];
    for index in order {
        let end = if index + 1 == drafts.len() { live_out.clone() } else { Live::all(machine) };
        let mut function = blocks::cut(&drafts[index], &calls, end);
        let ends = calls.ended_by(&function);
        let scratch = || temporaries.iter().copied();
        function.scratch = match index == 0 && function.name.is_empty() {
            // Code above the first label has no caller.
            true => machine.files().flat_map(|file| &machine[file].scratch).copied().collect(),
            false => scratch().filter(|own| ends.contains(own)).collect(),
        };
        let is_unknown = !is_called[index] && aliases.is_empty() && !function.name.is_empty();
        let convention = machine.convention().filter(|_| is_unknown);
        let is_given_up = |own: &Reg| convention.is_some_and(|rules| !rules.saved.contains(own));
        function.spare = match convention {
            Some(_) => scratch().filter(is_given_up).collect(),
            None => function.scratch.clone(),
        };
        if is_called[index] {
            calls.summarise(&function, ends, drafts[index].is_bound);
        }
        functions[index] = Some(function);
    }
    functions.into_iter().flatten().collect()
}

/// The scratch registers that carry arguments, or that the file writes. It may have been compiled
/// to leave any other alone.
fn temporaries(machine: &Machine, drafts: &[Draft]) -> Vec<Reg> {
    let mut is_written = vec![false; machine.registers().len()];
    let code =
        drafts.iter().flat_map(|draft| &draft.items).filter_map(|(_, own)| own.instruction());
    code.flat_map(|own| writes(machine, own)).for_each(|own| is_written[own.index()] = true);
    let is_free = |own: &Reg| {
        is_written[own.index()]
            || machine.convention().is_none_or(|rules| rules.arguments.contains(own))
    };
    machine.files().flat_map(|file| &machine[file].scratch).copied().filter(is_free).collect()
}

/// An order, and for each function whether the file calls it.
fn callees_first(drafts: &[Draft]) -> (Vec<usize>, Vec<bool>) {
    let mut graph = DiGraph::<(), ()>::new();
    let named: FxHashMap<&str, NodeIndex> =
        drafts.iter().map(|draft| (&*draft.name, graph.add_node(()))).collect();
    let mut is_called = vec![false; drafts.len()];
    for (caller, draft) in drafts.iter().enumerate() {
        for (_, item) in &draft.items {
            if let Item::Transfer(Transfer { target: Some(target), .. }) = item
                && let Some(&callee) = named.get(symbol(target))
            {
                graph.add_edge(NodeIndex::new(caller), callee, ());
                is_called[callee.index()] = true;
            }
        }
    }
    let (mut order, mut walk) = (Vec::new(), DfsPostOrder::empty(&graph));
    for root in graph.node_indices() {
        walk.move_to(root);
        order.extend(std::iter::from_fn(|| walk.next(&graph)).map(NodeIndex::index));
    }
    (order, is_called)
}

/// `f@plt` is a way to reach `f`.
fn symbol(target: &str) -> &str {
    target.split_once('@').map_or(target, |(name, _)| name)
}

impl<'a> Calls<'a> {
    fn new(machine: &'a Machine, drafts: &[Draft], shared: &[Reg]) -> Self {
        let all: Vec<Reg> = machine.registers().filter(|&own| !machine[own].zero).collect();
        let labels =
            drafts.iter().flat_map(|draft| &draft.items).filter_map(|(_, item)| match item {
                Item::Label(label) if label.is_entry => Some((label.name.clone(), None)),
                _ => None,
            });
        let usual = |Convention { link, arguments, results, saved, .. }: &Convention| {
            let ends: Vec<Reg> = all.iter().copied().filter(|own| !saved.contains(own)).collect();
            let call = Barrier {
                reads: live(machine, arguments.iter().chain(saved).chain(shared)),
                spoils: ends
                    .iter()
                    .chain(shared.iter().filter(|own| saved.contains(own)))
                    .copied()
                    .collect(),
                ends,
            };
            let reads = live(machine, results.iter().chain(saved).chain(link).chain(shared));
            (Arc::new(call), Arc::new(Barrier { reads, spoils: Vec::new(), ends: Vec::new() }))
        };
        Calls {
            machine,
            callees: labels.collect(),
            usual: machine.convention().map(usual),
            anything: Arc::new(Barrier {
                reads: Live::all(machine),
                spoils: all,
                ends: Vec::new(),
            }),
        }
    }

    /// One that may read and write just these.
    pub fn touching(&self, registers: Vec<Reg>) -> Arc<Barrier> {
        let spoils = registers.iter().copied().filter(|&own| !self.machine[own].zero).collect();
        Arc::new(Barrier { reads: live(self.machine, &registers), spoils, ends: Vec::new() })
    }

    /// What a transfer does that is not to a label of its own function.
    pub fn leaving(&self, transfer: &Transfer) -> Arc<Barrier> {
        let machine = self.machine;
        let (Some(convention), Some((call, back))) = (machine.convention(), &self.usual) else {
            return self.anything.clone();
        };
        let operands: Vec<Reg> = reads(machine, &transfer.instruction).collect();
        let callee = match &transfer.target {
            Some(target) => self.callees.get(symbol(target)).map_or(Some(call), Option::as_ref),
            None => Some(call),
        };
        let is_call = transfer.link.is_some() && transfer.link == convention.link;
        let is_jump = transfer.link.is_none();
        let plain = !transfer.is_conditional
            && transfer.target.as_deref().is_none_or(|to| !to.contains(['+', '-']));
        match (callee, &transfer.target) {
            (_, None)
                if is_jump && plain && convention.link.is_some_and(|link| operands == [link]) =>
            {
                back.clone()
            }
            (Some(callee), _) if is_call && plain && operands.is_empty() => callee.clone(),
            (Some(callee), _) if is_call && plain => {
                widened(machine, callee, &live(machine, &operands))
            }
            (Some(callee), Some(_)) if is_jump && plain => widened(machine, callee, &back.reads),
            // Recursion, mostly: it keeps the saved registers, and no more is known.
            (None, _) if is_call && plain => {
                Arc::new(Barrier { spoils: call.spoils.clone(), ..(*self.anything).clone() })
            }
            _ => self.anything.clone(),
        }
    }

    /// The registers that any caller must take the function to change.
    fn ended_by(&self, function: &Function) -> Vec<Reg> {
        let mut ended = vec![false; self.machine.registers().len()];
        for step in function.steps() {
            let own = step.instruction().into_iter().flat_map(|own| writes(self.machine, own));
            let called =
                if let Action::Barrier(barrier) = &step.action { &barrier.ends[..] } else { &[] };
            own.chain(called.iter().copied()).for_each(|register| ended[register.index()] = true);
        }
        let is_kept = |own: &Reg| {
            function.always_live.contains(own)
                || self.machine.convention().is_some_and(|rules| rules.saved.contains(own))
        };
        self.machine.registers().filter(|own| ended[own.index()] && !is_kept(own)).collect()
    }

    fn summarise(&mut self, function: &Function, mut ends: Vec<Reg>, is_bound: bool) {
        let (Some(convention), Some((call, _)), false) =
            (self.machine.convention(), &self.usual, function.frozen)
        else {
            return;
        };
        let Some(first) = function.blocks.node_indices().next() else { return };
        let mut reads = Demands::of(self.machine, function).before(first).clone();
        let more =
            if is_bound { live(self.machine, &convention.saved) } else { call.reads.clone() };
        unite(self.machine, &mut reads, &more);
        convention.link.inspect(|&link| reads.set(link, 0));
        ends.extend(convention.link);
        let barrier = Barrier { reads, spoils: call.spoils.clone(), ends };
        self.callees.insert(function.name.clone(), Some(Arc::new(barrier)));
    }
}

fn widened(machine: &Machine, barrier: &Barrier, more: &Live) -> Arc<Barrier> {
    let mut barrier = barrier.clone();
    unite(machine, &mut barrier.reads, more);
    Arc::new(barrier)
}

fn live<'r>(machine: &Machine, registers: impl IntoIterator<Item = &'r Reg>) -> Live {
    let mut live = Live::none(machine);
    registers.into_iter().for_each(|&own| live.set(own, mask(machine[own].width)));
    live
}
