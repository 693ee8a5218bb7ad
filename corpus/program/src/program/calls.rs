//! What each call, return and jump out of a function may touch.
//!
//! By default no calling convention is assumed: a call may read and change any register but the
//! stack pointer, and a return shows them all. A callee in the same file is summarised before its
//! callers are built, so that a call to it reads and changes only what it does.
//!
//! With a trusted convention, a call reads the arguments and changes what is not saved. It is also
//! taken to read the saved registers, as an unwinder and `setjmp` do. Within one file a compiler
//! may pass more arguments, and keep a register across a call that leaves it alone, so the
//! summaries still count. So does any further result that a caller in the file reads.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use synth_isa::{Convention, Live, Machine, Reg};

use super::call_graph::{CallGraph, symbol};
use super::{Draft, Item, Surroundings, Transfer, Unknown, blocks};
use crate::liveness::{BitLiveness, unite};
use crate::{Action, Barrier, Function, reads, writes};

/// Resolves the transfers that leave a function.
pub(super) struct Calls<'a> {
    pub machine: &'a Machine,
    pub anything: Arc<Barrier>,
    /// Every label of the file that may be called, with what a call to it does once that is known.
    callees: FxHashMap<&'a str, Option<Arc<Barrier>>>,
    /// The functions that may come back with another stack pointer.
    stack_movers: FxHashSet<&'a str>,
    /// A call of which nothing is known but that it comes back.
    opaque: Arc<Barrier>,
    /// A call that the convention describes, if that is trusted.
    conventional: Option<Arc<Barrier>>,
    /// The return of the function that is being built; `None` if the convention is not trusted there.
    pub returning: Option<Arc<Barrier>>,
    /// Code in other files is taken to read nothing, to find what this file's own code reads.
    pub is_closed: bool,
}

/// Builds every function.
pub(super) fn link(
    machine: &Machine,
    drafts: &[Draft],
    aliases: &[&str],
    surroundings: &Surroundings,
) -> Vec<Function> {
    let graph = CallGraph::new(drafts);
    let convention = machine.convention().filter(|_| surroundings.trusts_convention);
    let calls = |is_closed| Calls::new(machine, drafts, aliases, convention, is_closed);
    let mut results = vec![Live::none(machine); drafts.len()];
    if let Some(Convention { results: usual, saved, link, .. }) = convention {
        if graph.has_edges() {
            let closed = calls(true).build(drafts, &graph, &results, &Live::none(machine));
            results = graph.results_read(machine, &closed);
        }
        let shown = Live::of(machine, usual.iter().chain(saved).chain(link).copied());
        results.iter_mut().for_each(|live| unite(machine, live, &shown));
    }
    let mut functions = calls(false).build(drafts, &graph, &results, &surroundings.live_out);
    let temporaries = temporaries(machine, drafts);
    for (index, function) in functions.iter_mut().enumerate() {
        let clobbered = certainly_clobbered(machine, function);
        function.scratch = match index == 0 && function.name.is_empty() {
            // Code above the first label has no caller.
            true => machine.files().flat_map(|file| &machine[file].scratch).copied().collect(),
            false => temporaries.iter().copied().filter(|reg| clobbered.contains(reg)).collect(),
        };
        let has_unseen_callers = !graph.is_reached(index) && aliases.is_empty();
        function.spare = match convention {
            Some(rules)
                if has_unseen_callers
                    && !function.name.is_empty()
                    && !drafts[index].is_unconventional =>
            {
                temporaries.iter().copied().filter(|reg| !rules.saved.contains(reg)).collect()
            }
            _ => function.scratch.clone(),
        };
    }
    functions
}

/// The scratch registers that carry arguments, or that the file writes. It may have been compiled
/// to leave any other alone.
fn temporaries(machine: &Machine, drafts: &[Draft]) -> Vec<Reg> {
    let mut is_written = vec![false; machine.registers().len()];
    let code =
        drafts.iter().flat_map(|draft| &draft.items).filter_map(|(_, item)| item.instruction());
    code.flat_map(|inst| writes(machine, inst)).for_each(|reg| is_written[reg.index()] = true);
    let is_free = |reg: &Reg| {
        is_written[reg.index()]
            || machine.convention().is_none_or(|rules| rules.arguments.contains(reg))
    };
    machine.files().flat_map(|file| &machine[file].scratch).copied().filter(is_free).collect()
}

/// The registers that an instruction of `function` writes, and those that `of_barrier` lists.
fn written(machine: &Machine, function: &Function, of_barrier: fn(&Barrier) -> &[Reg]) -> Vec<Reg> {
    let mut is_written = vec![false; machine.registers().len()];
    for step in function.steps() {
        let direct = step.instruction().into_iter().flat_map(|inst| writes(machine, inst));
        let listed =
            if let Action::Barrier(barrier) = &step.action { of_barrier(barrier) } else { &[] };
        direct.chain(listed.iter().copied()).for_each(|reg| is_written[reg.index()] = true);
    }
    machine.registers().filter(|reg| is_written[reg.index()]).collect()
}

/// The registers that no caller can count on `function` to leave alone.
fn certainly_clobbered(machine: &Machine, function: &Function) -> Vec<Reg> {
    let mut clobbered = written(machine, function, |barrier| &barrier.kills);
    clobbered.retain(|reg| {
        !function.always_live.contains(reg)
            && machine.convention().is_none_or(|rules| !rules.saved.contains(reg))
    });
    clobbered
}

impl<'a> Calls<'a> {
    fn new(
        machine: &'a Machine,
        drafts: &'a [Draft],
        aliases: &[&'a str],
        convention: Option<&Convention>,
        is_closed: bool,
    ) -> Self {
        let all_but = |kept: &[Reg]| -> Vec<Reg> {
            machine.registers().filter(|reg| !machine[*reg].zero && !kept.contains(reg)).collect()
        };
        let labels =
            drafts.iter().flat_map(|draft| &draft.items).filter_map(|(_, item)| match item {
                Item::Label(label) if label.is_entry => Some(&*label.name),
                _ => None,
            });
        let conventional = |Convention { arguments, saved, .. }: &Convention| {
            let passed = arguments.iter().chain(saved).copied().filter(|_| !is_closed);
            let (clobbers, kills) = (all_but(saved), all_but(saved));
            Arc::new(Barrier { clobbers, kills, ..Barrier::reading(Live::of(machine, passed)) })
        };
        let reading_all =
            |clobbers| Arc::new(Barrier { clobbers, ..Barrier::reading(Live::all(machine)) });
        let stack = machine.convention().and_then(|rules| rules.stack);
        Calls {
            machine,
            anything: reading_all(all_but(&[])),
            callees: labels.chain(aliases.iter().copied()).map(|name| (name, None)).collect(),
            stack_movers: FxHashSet::default(),
            opaque: reading_all(all_but(stack.as_slice())),
            conventional: convention.map(conventional),
            returning: None,
            is_closed,
        }
    }

    /// Callees first. `results` is what each function's return shows if the convention is trusted.
    fn build(
        mut self,
        drafts: &'a [Draft],
        graph: &CallGraph,
        results: &[Live],
        live_out: &Live,
    ) -> Vec<Function> {
        let machine = self.machine;
        if self.conventional.is_none() {
            let movers = graph.leading_to(|index| drafts[index].moves_stack);
            self.stack_movers.extend(movers.into_iter().map(|index| &*drafts[index].name));
        }
        let mut functions: Vec<Option<Function>> = vec![None; drafts.len()];
        for index in graph.callees_first() {
            let draft = &drafts[index];
            let is_trusted = self.conventional.is_some() && !draft.is_unconventional;
            self.returning = is_trusted.then(|| Arc::new(Barrier::reading(results[index].clone())));
            let is_last = index + 1 == drafts.len();
            let end = if is_last || self.is_closed { live_out.clone() } else { Live::all(machine) };
            let mut function = blocks::cut(draft, &self, end);
            if self.is_closed {
                // A read shows that a value was meant to be there, whatever becomes of the result.
                let steps = function.blocks.node_weights_mut().flat_map(|block| &mut block.steps);
                steps.for_each(|step| step.action.keep());
            }
            if graph.is_reached(index)
                && let Some(summary) = self.summary(&function, draft.is_bound)
            {
                self.callees.insert(&draft.name, Some(Arc::new(summary)));
            }
            functions[index] = Some(function);
        }
        functions.into_iter().flatten().collect()
    }

    /// What an instruction that is not reasoned about may do.
    pub fn unknown(&self, unknown: &Unknown) -> Arc<Barrier> {
        let (machine, named) = (self.machine, unknown.named.clone());
        Arc::new(match unknown.touches_anything() {
            true => Barrier { named, ..(*self.anything).clone() },
            false => Barrier {
                clobbers: named.iter().copied().filter(|&reg| !machine[reg].zero).collect(),
                reads: Live::of(machine, named.iter().copied()),
                kills: Vec::new(),
                named,
            },
        })
    }

    /// What a transfer does that is not to a label of its own function.
    pub fn leaving(&self, transfer: &Transfer) -> Arc<Barrier> {
        let machine = self.machine;
        let Some(link) = machine.convention().and_then(|rules| rules.link) else {
            return self.anything.clone();
        };
        let operands = Live::of(machine, reads(machine, &transfer.instruction));
        let target = transfer.target.as_deref();
        let is_plain = !transfer.is_conditional
            && !transfer.is_kept
            && target.is_none_or(|to| !to.contains(['+', '-']));
        let conventional = self.conventional.as_ref().filter(|_| self.returning.is_some());
        // `None` for code of this file that has no summary: recursion, mostly.
        let callee = match target.and_then(|target| self.callees.get(symbol(target))) {
            Some(None) if transfer.link.is_none() => return self.anything.clone(),
            Some(summary) => summary.as_ref(),
            None => conventional,
        };
        let is_call = is_plain && transfer.link == Some(link);
        let is_jump = is_plain && transfer.link.is_none() && transfer.keeps_link;
        let moves_stack = target.is_some_and(|target| self.stack_movers.contains(symbol(target)));
        match (callee, &self.returning) {
            _ if is_call && moves_stack => self.anything.clone(),
            (Some(callee), _) if is_call && target.is_some() => callee.clone(),
            (Some(callee), _) if is_call => widened(machine, callee, &operands),
            (None, _) if is_call => match conventional {
                Some(usual) => {
                    Arc::new(Barrier { clobbers: usual.clobbers.clone(), ..(*self.opaque).clone() })
                }
                None => self.opaque.clone(),
            },
            (_, Some(returning)) if is_jump && operands == Live::of(machine, [link]) => {
                returning.clone()
            }
            (Some(callee), Some(returning)) if is_jump && target.is_some() => {
                widened(machine, callee, &returning.reads)
            }
            _ if self.is_closed && transfer.link.is_none() => Arc::new(Barrier::reading(operands)),
            // Nothing follows a return, so what it could change does not matter.
            (_, None) if is_jump && operands == Live::of(machine, [link]) => {
                Arc::new(Barrier::reading(Live::all(machine)))
            }
            _ => self.anything.clone(),
        }
    }

    /// What a call to `function` does, if that is known. Unless it `is_bound`, the linker may put
    /// other code in its place.
    fn summary(&self, function: &Function, is_bound: bool) -> Option<Barrier> {
        let machine = self.machine;
        let (link, first) = (machine.convention()?.link?, function.blocks.node_indices().next()?);
        let conventional = self.conventional.as_ref().filter(|_| self.returning.is_some());
        if function.frozen.is_some() || (!is_bound && conventional.is_none()) {
            return None;
        }
        let mut liveness = BitLiveness::of(machine, function);
        let mut reads = liveness.before(first).clone();
        let (mut clobbers, mut kills);
        if let Some(usual) = conventional {
            let saved = machine.convention()?.saved.iter().copied().filter(|_| !self.is_closed);
            let more = if is_bound { Live::of(machine, saved) } else { usual.reads.clone() };
            unite(machine, &mut reads, &more);
            (clobbers, kills) = (usual.clobbers.clone(), certainly_clobbered(machine, function));
            if self.is_closed {
                // What the caller reads may have come through on a path that does not write it.
                liveness.settle_exits(machine, function, &Live::all(machine));
                kills.retain(|&reg| !liveness.before(first).contains(reg));
            }
        } else {
            // Every register is live where it leaves, so one that it does not read is overwritten.
            let runs_on = function
                .blocks
                .node_weights()
                .flat_map(|block| &block.exit)
                .any(|live| *live != Live::none(machine));
            clobbers = written(machine, function, |barrier| &barrier.clobbers);
            kills = clobbers.iter().copied().filter(|&reg| !reads.contains(reg)).collect();
            clobbers = self
                .opaque
                .clobbers
                .iter()
                .copied()
                .filter(|reg| runs_on || clobbers.contains(reg))
                .collect();
        }
        reads.set(link, 0);
        clobbers.push(link);
        kills.push(link);
        Some(Barrier { clobbers, kills, ..Barrier::reading(reads) })
    }
}

fn widened(machine: &Machine, barrier: &Barrier, more: &Live) -> Arc<Barrier> {
    let mut barrier = barrier.clone();
    unite(machine, &mut barrier.reads, more);
    Arc::new(barrier)
}
