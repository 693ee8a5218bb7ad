//! Proves a plan for a loop, by induction over its steps.
//!
//! An invariant is written as code: it holds in a state if running that code would leave the sum
//! as it is. So running it first gives every state in which it holds, and running it last shows
//! whether it still does. Each question is then one about straight-line code. The real loop does
//! not run that code, so what it leaves in temporaries must be hidden from the steps under proof.

use std::collections::BTreeMap;

use petgraph::visit::EdgeRef;
use synth_check::within;
use synth_isa::term::{Question, mask};
use synth_isa::{Instruction, Live, Machine, Operand, Port, Reg};
use synth_program::{
    AbstractState, Action, BitLiveness, BlockId, Edge, Function, Step, live_before, reads,
    step_backward, writes,
};
use synth_solver::{Answer, decide};

use super::multiple::{Multiple, may_write, substitute};
use super::{Loop, Plan, splice};
use crate::config::CONFIG;
use crate::optimizer::Optimizer;
use crate::replacement::{Replacement, Ruling};

#[derive(Clone, Copy)]
pub(super) struct Induction<'a> {
    pub optimizer: &'a Optimizer<'a>,
    pub function: &'a Function,
    pub cycle: &'a Loop,
    pub liveness: &'a BitLiveness,
    /// At the loop's head.
    pub known: &'a AbstractState,
    pub multiple: &'a Multiple,
}

impl<'a> Induction<'a> {
    /// The code to run on entry, and the replacement of the step that computed the multiple.
    pub fn of<'p>(&self, plan: &'p Plan) -> Option<(&'p [Instruction], Replacement)> {
        (0..plan.invariants.len()).rev().find_map(|first| {
            let replacement = self.steps_hold(plan, first)?;
            self.entry_holds(plan, &plan.invariants[first])
                .then(|| (&plan.invariants[first][..], replacement))
        })
    }

    fn machine(&self) -> &'a Machine {
        self.optimizer.machine()
    }

    /// If the invariant `first` holds at the head, each block does what it did, and one invariant
    /// holds wherever it goes on in the loop.
    fn steps_hold(&self, plan: &Plan, first: usize) -> Option<Replacement> {
        let graph = &self.function.blocks;
        let (mut invariants, mut pending) =
            (BTreeMap::from([(self.cycle.head, first)]), vec![self.cycle.head]);
        let mut shown = None;
        while let Some(block) = pending.pop() {
            let mut new = graph[block].steps.clone();
            plan.edits
                .iter()
                .filter(|edit| edit.0 == block)
                .for_each(|edit| splice(&mut new, &edit.1, &edit.2));
            let last = self.block_holds(plan, block, &new, invariants[&block], &mut shown)?;
            for next in graph.neighbors(block).filter(|next| self.cycle.blocks.contains(next)) {
                match invariants.insert(next, last) {
                    None => pending.push(next),
                    Some(other) if other != last => return None,
                    Some(_) => {}
                }
            }
        }
        shown
    }

    /// The invariant that holds after `new`, which stands for `block`.
    fn block_holds(
        &self,
        plan: &Plan,
        block: BlockId,
        new: &[Step],
        mut invariant: usize,
        shown: &mut Option<Replacement>,
    ) -> Option<usize> {
        let (machine, old) = (self.machine(), &self.function.blocks[block].steps);
        let matters = |step: &Step| {
            self.multiple
                .inputs
                .iter()
                .chain([&plan.sum])
                .any(|place| may_write(machine, step, place))
        };
        let is_opaque = |step: &Step| step.straight().is_none();
        if new.iter().any(|step| is_opaque(step) && matters(step)) {
            return None;
        }
        let (live, mut start) = (self.liveness.within(machine, self.function, block), 0);
        for (old, new) in old.split(is_opaque).zip(new.split(is_opaque)) {
            let range = start..start + old.len();
            start = range.end + 1;
            if old == new && !new.iter().any(matters) {
                continue;
            }
            let (given, live_out) = self.isolated(plan, invariant, [old, new], &live[range.end])?;
            let [before, after] = [old, new].map(|steps| {
                given
                    .iter()
                    .chain(steps.iter().filter_map(Step::straight))
                    .cloned()
                    .collect::<Vec<_>>()
            });
            if old != new {
                let replacement = self.replacement(before, after.clone(), live_out);
                if !self.holds(&replacement) {
                    return None;
                }
                if block == self.multiple.block && range.contains(&self.multiple.range.start) {
                    *shown = Some(replacement);
                }
            }
            invariant = plan.invariants.iter().position(|code| self.leaves(plan, &after, code))?;
        }
        Some(invariant)
    }

    /// An invariant's code with temporaries that neither side can see, and what must be the same
    /// after both. A temporary moves to a register that the question does not mention. One that
    /// cannot move, as a flag cannot, must be overwritten by both sides before it is read.
    fn isolated(
        &self,
        plan: &Plan,
        invariant: usize,
        sides: [&[Step]; 2],
        live: &Live,
    ) -> Option<(Vec<Instruction>, Live)> {
        let (machine, mut code) = (self.machine(), plan.invariants[invariant].clone());
        let steps = || sides.into_iter().flatten();
        let mut live_out = live.clone();
        for reg in machine.registers().filter(|&reg| !steps().any(|step| step.writes(machine, reg)))
        {
            live_out.set(reg, 0);
        }
        let mut live_in = Live::none(machine);
        for side in sides {
            let live = live_before(machine, side.iter().filter_map(Step::straight), &live_out);
            machine
                .registers()
                .for_each(|reg| live_in.set(reg, live_in.bits(reg) | live.bits(reg)));
        }
        for temporary in machine.written(&code) {
            let place = Operand::Register(temporary);
            let is_mentioned = |reg: Reg, inst: &Instruction| {
                reads(machine, inst).chain(writes(machine, inst)).any(|other| other == reg)
            };
            let is_unmentioned = |&reg: &Reg| {
                !plan.invariants.iter().flatten().chain(&code).any(|inst| is_mentioned(reg, inst))
                    && !steps().filter_map(Step::straight).any(|inst| is_mentioned(reg, inst))
            };
            let unseen =
                machine[machine[temporary].file].scratch.iter().copied().find(is_unmentioned);
            if let Some(unseen) = unseen.filter(|_| place != plan.sum)
                && code.iter().all(|inst| is_only_an_operand(machine, inst, temporary))
            {
                code = substitute(&code, &place, &Operand::Register(unseen));
            }
        }
        self.spares(plan, &code, &live_in).then_some((code, live_out))
    }

    /// Whether the invariant `code` holds after `run`.
    fn leaves(&self, plan: &Plan, run: &[Instruction], code: &[Instruction]) -> bool {
        let (machine, mut live) = (self.machine(), Live::none(self.machine()));
        if let Operand::Register(sum) = plan.sum {
            live.set(sum, mask(machine[sum].width));
        }
        self.holds(&self.replacement(run.to_vec(), [run, code].concat(), live))
    }

    /// `setup` makes its invariant hold, and the original loop does not notice that it ran.
    fn entry_holds(&self, plan: &Plan, setup: &[Instruction]) -> bool {
        let live = self.liveness.before(self.cycle.head);
        let is_dead = matches!(plan.sum, Operand::Register(sum) if !live.contains(sum));
        self.spares(plan, setup, live)
            && self.leaves(plan, setup, setup)
            && (is_dead || self.is_overwritten(setup).is_some())
    }

    /// Whether `code` writes no live register but the sum.
    fn spares(&self, plan: &Plan, code: &[Instruction], live: &Live) -> bool {
        self.machine()
            .written(code)
            .iter()
            .all(|&reg| !live.contains(reg) || plan.sum == Operand::Register(reg))
    }

    /// Follows the first iteration as far as the multiple. If the branches on the way are decided,
    /// and all is the same there with `setup` as without, no exit can see what it wrote.
    fn is_overwritten(&self, setup: &[Instruction]) -> Option<()> {
        let (machine, graph) = (self.machine(), &self.function.blocks);
        let steps = graph[self.cycle.before].steps.iter().rev();
        let is_alone = graph.neighbors(self.cycle.before).count() == 1;
        let steps = steps.skip_while(|step| is_alone && matches!(step.action, Action::Jump(_)));
        let mut start: Vec<Instruction> = steps.map_while(Step::straight).cloned().collect();
        start.reverse();
        let mut runs = [start.clone(), [&start[..], setup].concat()];
        let mut block = self.cycle.head;
        for _ in &self.cycle.blocks {
            let is_last = block == self.multiple.block;
            let steps = &graph[block].steps;
            let mut way = Edge::Next;
            for step in &steps[..if is_last { self.multiple.range.end } else { steps.len() }] {
                match &step.action {
                    Action::Jump(jump) => {
                        way = self
                            .way(&runs[0], jump)
                            .filter(|&edge| self.way(&runs[1], jump) == Some(edge))?;
                        runs.iter_mut().for_each(|run| run.push(jump.clone()));
                    }
                    _ => {
                        let instruction = step.straight()?;
                        runs.iter_mut().for_each(|run| run.push(instruction.clone()));
                    }
                }
            }
            if is_last {
                let mut live = self.liveness.after(block).clone();
                let rest = steps[self.multiple.range.end..].iter().rev();
                rest.for_each(|step| step_backward(machine, self.function, step, &mut live));
                let [before, after] = runs;
                return self
                    .holds(&Replacement {
                        assumptions: Vec::new(),
                        ..self.replacement(before, after, live)
                    })
                    .then_some(());
            }
            block = graph.edges(block).find(|edge| *edge.weight() == way)?.target();
            if !self.cycle.blocks.contains(&block) {
                break;
            }
        }
        None
    }

    /// Where `jump` always goes after `run`, if that is proved.
    fn way(&self, run: &[Instruction], jump: &Instruction) -> Option<Edge> {
        let machine = self.machine();
        let code = [run, std::slice::from_ref(jump)].concat();
        let code_length = code.len() as u64 + 1;
        let claim = Replacement {
            assumptions: Vec::new(),
            ..self.replacement(code, Vec::new(), Live::none(machine))
        }
        .claim(machine);
        let mut obligation = claim.obligation(machine).ok()?;
        let Some(taken) = obligation.before.taken else { return Some(Edge::Taken) };
        let mut is_always = |bit| {
            let pairs = vec![(obligation.start.terms.constant(bit, 1), taken)];
            matches!(
                decide(
                    &Question { pairs, ..obligation.question() },
                    &within(CONFIG.proof_work * code_length)
                ),
                Answer::Equal(_)
            )
        };
        [(0, Edge::Next), (1, Edge::Taken)]
            .into_iter()
            .find(|way| is_always(way.0))
            .map(|way| way.1)
    }

    /// It assumes what is known of the registers that the multiple reads and the loop leaves alone.
    fn replacement(
        &self,
        before: Vec<Instruction>,
        after: Vec<Instruction>,
        live: Live,
    ) -> Replacement {
        let machine = self.machine();
        let fixed = self.multiple.inputs.iter().filter_map(|place| match *place {
            Operand::Register(reg)
                if !self.cycle.steps(self.function).any(|step| step.2.writes(machine, reg)) =>
            {
                Some(reg)
            }
            _ => None,
        });
        let assumptions = self.known.about(machine, &fixed.collect::<Vec<_>>());
        Replacement {
            before,
            after,
            live,
            assumptions,
            keeps_accesses: self.optimizer.keeps_accesses(),
        }
    }

    fn holds(&self, replacement: &Replacement) -> bool {
        replacement.decide(self.machine()) == Ruling::Proved
    }
}

/// Whether `instruction` reaches `register` only by naming it.
fn is_only_an_operand(machine: &Machine, instruction: &Instruction, register: Reg) -> bool {
    let effect = &machine[instruction.opcode].effect;
    effect.reads.iter().chain(&effect.writes).all(|&(port, _)| port != Port::Register(register))
}
