//! Loop strength reduction: a derived induction variable, which is a multiple of the loop's counter,
//! becomes a running sum.
//!
//! `multiple` finds the statements that compute one, and the updates that could keep it. The sum is
//! kept in the statement's own destination if that is written nowhere else, and otherwise in a
//! spare register. `proof` has the checker prove the invariant on entry, across every step, and
//! that each exit sees what it saw.

mod multiple;
mod proof;

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use multiple::Multiple;
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::visit::EdgeRef;
use proof::Induction;
use synth_isa::{Cost, Instruction, Machine, Metric, Operand};
use synth_program::{AbstractState, Action, BitLiveness, Block, BlockId, Edge, Function, Step};

use crate::config::CONFIG;
use crate::log::{Gain, Pass};
use crate::optimizer::{Improved, Optimizer};

/// Blocks that control enters by one edge.
struct Loop {
    head: BlockId,
    /// With the head.
    blocks: BTreeSet<BlockId>,
    /// The block that the edge comes from.
    before: BlockId,
}

/// A change to a loop, not yet proved.
struct Plan {
    /// The register or variable that holds the sum.
    sum: Operand,
    /// Code that leaves the sum as it is wherever the invariant holds: just after the multiple is
    /// computed and, if that differs, just before.
    invariants: Vec<Vec<Instruction>>,
    /// Steps to replace, by block, the last first.
    edits: Vec<(BlockId, Range<usize>, Vec<Instruction>)>,
}

impl Optimizer<'_> {
    /// `original` with running sums, and the blocks of the loops that have them; `None` if none has.
    pub fn reduce_strength(&self, original: &Function) -> Option<(Improved, BTreeSet<BlockId>)> {
        if self.book.metric() != Metric::Time {
            return None;
        }
        let (mut improved, mut blocks) = (None::<Improved>, BTreeSet::new());
        for _ in 0..CONFIG.running_sums {
            let function = improved.as_ref().map_or(original, |done| &done.function);
            let Some((function, gain, body)) = self.reduce_one(function) else { break };
            let mut log = improved.take().map(|done| done.log).unwrap_or_default();
            log.gains.push(gain);
            blocks.extend(body);
            improved = Some(Improved { function, log });
        }
        Some((improved?, blocks))
    }

    fn reduce_one(&self, function: &Function) -> Option<(Function, Gain, BTreeSet<BlockId>)> {
        let machine = self.machine();
        let liveness = LazyCell::new(|| BitLiveness::of(machine, function));
        let states = LazyCell::new(|| AbstractState::of(machine, function, self.branches()));
        for cycle in Loop::all(function) {
            for multiple in
                Multiple::all(machine, function, &cycle).into_iter().take(CONFIG.multiples)
            {
                let known = &states[cycle.head.index()];
                let proof = Induction {
                    optimizer: self,
                    function,
                    cycle: &cycle,
                    liveness: &liveness,
                    known,
                    multiple: &multiple,
                };
                if self.keeps_accesses() && !multiple.depends_only_on_start(machine, function) {
                    continue;
                }
                for plan in
                    self.plans(&proof).into_iter().filter(|plan| self.admits(plan, &multiple))
                {
                    if let Some((setup, replacement)) = proof.of(&plan) {
                        let mut changed = function.clone();
                        plan.edits.iter().for_each(|edit| {
                            splice(&mut changed.blocks[edit.0].steps, &edit.1, &edit.2)
                        });
                        cycle.prepend(&mut changed, setup);
                        let added: Vec<_> =
                            plan.edits.into_iter().flat_map(|edit| edit.2).collect();
                        let replaced = &function.blocks[multiple.block].steps[multiple.range];
                        let gain = Gain {
                            origin: replaced[replaced.len() - 1].origin,
                            origins: replaced.iter().map(|step| step.origin).collect(),
                            pass: Pass::StrengthReduction,
                            reasons: Vec::new(),
                            replacement: replacement.into(),
                            costs: [&multiple.code, &added].map(|code| machine.cost(code)),
                            removed: multiple.code,
                            added,
                        };
                        return Some((changed, gain, cycle.blocks));
                    }
                }
            }
        }
        None
    }

    /// Whether a plan brings in only what it may. The multiple itself moves in front of the loop.
    fn admits(&self, plan: &Plan, multiple: &Multiple) -> bool {
        let undoing = plan.invariants.iter().flat_map(|code| &code[multiple.code.len()..]);
        let new = plan.edits.iter().flat_map(|edit| &edit.2).chain(undoing);
        self.options.repertoire.admits(self.machine(), std::iter::empty(), new)
    }

    /// The ways to keep a running sum that make an iteration cheaper, those in place first.
    fn plans(&self, proof: &Induction<'_>) -> Vec<Plan> {
        let Induction { function, cycle, multiple, known, .. } = *proof;
        let (machine, mut plans) = (self.machine(), Vec::new());
        let pays =
            |code: &[Instruction]| machine.cost(code).time < machine.cost(&multiple.code).time;
        let replace = |code| (multiple.block, multiple.range.clone(), code);
        if multiple.is_only_writer {
            let sum = &multiple.destination;
            let undoings = multiple.updates(machine, known, sum, false);
            for update in multiple
                .updates(machine, known, sum, true)
                .into_iter()
                .filter(|update| pays(update))
            {
                for undo in &undoings {
                    let invariants =
                        vec![multiple.code.clone(), [&multiple.code[..], undo].concat()];
                    plans.push(Plan {
                        sum: sum.clone(),
                        invariants,
                        edits: vec![replace(update.clone())],
                    });
                }
            }
        }
        let (Operand::Register(destination), (block, step)) =
            (&multiple.destination, multiple.increment)
        else {
            return plans;
        };
        let is_spare = |&register: &_| {
            let touches =
                |step: &Step| step.reads(machine, register) || step.writes(machine, register);
            !proof.liveness.before(cycle.head).contains(register)
                && !cycle.steps(function).any(|step| touches(step.2))
        };
        let mut spare = function
            .spare
            .iter()
            .copied()
            .filter(|&reg| machine[reg].file == machine[*destination].file);
        let Some(spare) =
            spare.find(is_spare).filter(|_| !cycle.can_avoid(function, block, multiple.block))
        else {
            return plans;
        };
        let Some(copy) = self.book.dataflow().copy(*destination, spare) else { return plans };
        let sum = Operand::Register(spare);
        for update in multiple.updates(machine, known, &sum, true) {
            if pays(&[&update[..], std::slice::from_ref(&copy)].concat()) {
                let mut edits =
                    vec![replace(vec![copy.clone()]), (block, step + 1..step + 1, update)];
                edits.sort_by_key(|edit| std::cmp::Reverse((edit.1.start, edit.1.end)));
                plans.push(Plan {
                    sum: sum.clone(),
                    invariants: vec![multiple.kept_in(&sum)],
                    edits,
                });
            }
        }
        plans
    }
}

/// New steps belong to the statement of the last step that they replace or follow.
fn splice(steps: &mut Vec<Step>, range: &Range<usize>, code: &[Instruction]) {
    let origin = steps[range.end.max(1) - 1].origin;
    steps.splice(
        range.clone(),
        code.iter().map(|inst| Step { origin, action: Action::Free(inst.clone()) }),
    );
}

/// The cost of some blocks.
pub fn loop_cost(machine: &Machine, function: &Function, blocks: &BTreeSet<BlockId>) -> Cost {
    let steps = blocks
        .iter()
        .filter_map(|&block| function.blocks.node_weight(block))
        .flat_map(|block| &block.steps);
    machine.exact_total(steps.filter_map(Step::instruction))
}

impl Loop {
    /// Those that code can be put in front of, the smallest first.
    fn all(function: &Function) -> Vec<Loop> {
        let (graph, mut latches) = (&function.blocks, BTreeMap::<BlockId, Vec<BlockId>>::new());
        for (latch, head) in function.back_edges(&function.reverse_postorder()) {
            latches.entry(head).or_default().push(latch);
        }
        let natural = |(head, mut pending): (BlockId, Vec<BlockId>)| {
            let (mut blocks, mut steps) = (BTreeSet::from([head]), graph[head].steps.len());
            while let Some(block) = pending.pop() {
                if graph[block].is_entry || steps > CONFIG.loop_steps {
                    return None;
                }
                if blocks.insert(block) {
                    steps += graph[block].steps.len().max(1);
                    pending.extend(graph.neighbors_directed(block, Incoming));
                }
            }
            let mut entries = graph
                .edges_directed(head, Incoming)
                .filter(|edge| !blocks.contains(&edge.source()));
            let entry =
                entries.next().filter(|_| entries.next().is_none() && !graph[head].is_entry)?;
            let is_alone = graph.neighbors_directed(entry.source(), Outgoing).count() == 1;
            let has_room = match graph[entry.source()].steps.last()?.action {
                Action::Free(_) => true,
                Action::Jump(_) => is_alone || *entry.weight() == Edge::Next,
                Action::Pinned(_) | Action::Placed(_) | Action::Barrier(_) => false,
            };
            has_room.then_some(Loop { head, blocks, before: entry.source() })
        };
        let mut loops: Vec<Loop> = latches.into_iter().filter_map(natural).collect();
        loops.sort_by_key(|cycle| cycle.blocks.len());
        loops
    }

    /// Each step, with its block and its position there.
    fn steps<'f>(
        &self,
        function: &'f Function,
    ) -> impl Iterator<Item = (BlockId, usize, &'f Step)> {
        self.blocks.iter().flat_map(|&block| {
            function.blocks[block].steps.iter().enumerate().map(move |(at, step)| (block, at, step))
        })
    }

    /// Whether `block` can run twice without `other` running.
    fn can_avoid(&self, function: &Function, block: BlockId, other: BlockId) -> bool {
        let (mut pending, mut seen) = (vec![block], BTreeSet::new());
        while let Some(from) = pending.pop().filter(|_| block != other) {
            let next = function
                .blocks
                .neighbors(from)
                .filter(|next| *next != other && self.blocks.contains(next));
            pending.extend(next.filter(|&next| seen.insert(next)));
        }
        seen.contains(&block)
    }

    /// Puts `code` on the edge into the loop.
    fn prepend(&self, function: &mut Function, code: &[Instruction]) {
        let graph = &mut function.blocks;
        let edge = graph.find_edge(self.before, self.head).expect("the edge into the loop");
        let steps = &graph[self.before].steps;
        let (end, last) = (steps.len(), steps.last().expect("a step to stand beside"));
        let origin = last.origin;
        let new = code.iter().map(|inst| Step { origin, action: Action::Free(inst.clone()) });
        match (last.free().is_some(), graph[edge]) {
            (true, _) => graph[self.before].steps.extend(new),
            (false, Edge::Taken) => drop(graph[self.before].steps.splice(end - 1..end - 1, new)),
            (false, Edge::Next) => {
                let between = graph.add_node(Block { steps: new.collect(), ..Block::default() });
                graph.remove_edge(edge);
                graph.add_edge(self.before, between, Edge::Next);
                graph.add_edge(between, self.head, Edge::Next);
            }
        }
    }
}
