//! One block under change. Nothing changes but through [`Editor::commit`], which proves it.

use std::cell::{LazyCell, OnceCell};
use std::ops::Range;
use std::sync::Arc;

use synth_check::tightened;
use synth_isa::term::mask;
use synth_isa::{Cost, Instruction, Live, Machine, Metric, Operand, Port, Reg};
use synth_program::{
    AbstractState, Action, BitLiveness, BlockId, Dataflow, Function, Step, is_volatile,
    live_before, reads, step_backward, transfer_backward, writes,
};
use synth_search::rewrite::Reason;

use super::Optimizer;
use crate::config::CONFIG;
use crate::log::{Gain, Log, Pass};
use crate::replacement::{Replacement, Ruling};

pub struct Editor<'a> {
    pub optimizer: &'a Optimizer<'a>,
    pub machine: &'a Machine,
    pub dataflow: &'a Dataflow<'a>,
    pub metric: Metric,
    /// The function as it was before this round.
    pub function: &'a Function,
    block: BlockId,
    /// What reaches the function's accesses and jumps, once that has been asked.
    consumed: &'a OnceCell<BitLiveness>,
    pub steps: Vec<Step>,
    /// What is live before each step, and after the last.
    pub live: Vec<Live>,
    /// The abstract state before each step, as far as it has been asked for.
    states: Vec<AbstractState>,
    pub log: &'a mut Log,
}

/// Steps to put in place of others. All are straight-line code, but the last may be a jump in
/// which one register stands for another.
pub struct Edit {
    pub pass: Pass,
    pub reasons: Vec<Reason>,
    pub range: Range<usize>,
    pub steps: Vec<Step>,
    /// It has only been tested, so it is no fault if it is refuted.
    pub is_guess: bool,
    /// Whether it may rely on the abstract state at its start.
    pub uses_state: bool,
}

/// Why an edit was not made.
#[derive(Clone, Copy, Debug)]
pub enum Rejection {
    NoGain,
    /// It changes a step that must stay, breaks a dependence, or brings in what was ruled out.
    Forbidden,
    Unproved,
}

impl Edit {
    pub fn new(pass: Pass, range: Range<usize>, steps: Vec<Step>) -> Self {
        let uses_state = matches!(pass, Pass::CopyPropagation | Pass::Substitution);
        Edit { pass, reasons: Vec::new(), range, steps, is_guess: false, uses_state }
    }

    pub fn guess(pass: Pass, range: Range<usize>, steps: Vec<Step>) -> Self {
        Edit { is_guess: true, ..Edit::new(pass, range, steps) }
    }
}

impl<'a> Editor<'a> {
    pub fn new(
        optimizer: &'a Optimizer<'a>,
        function: &'a Function,
        block: BlockId,
        start: AbstractState,
        live: Vec<Live>,
        consumed: &'a OnceCell<BitLiveness>,
        log: &'a mut Log,
    ) -> Self {
        let (machine, dataflow, metric) =
            (optimizer.machine(), optimizer.book.dataflow(), optimizer.book.metric());
        let (steps, states) = (function.blocks[block].steps.clone(), vec![start]);
        Editor {
            optimizer,
            machine,
            dataflow,
            metric,
            function,
            block,
            consumed,
            steps,
            live,
            states,
            log,
        }
    }

    /// What is known before a step.
    pub fn state(&mut self, position: usize) -> &AbstractState {
        for known in self.states.len()..=position {
            let mut next = self.states[known - 1].clone();
            next.step(self.machine, &self.steps[known - 1]);
            self.states.push(next);
        }
        &self.states[position]
    }

    /// The instruction at `position`, if it may move or go.
    pub fn changeable(&self, position: usize) -> Option<&Instruction> {
        let stays = |inst| self.optimizer.keeps_accesses() && is_volatile(self.machine, inst);
        self.steps[position].free().filter(|inst| !stays(inst))
    }

    /// The one register that an instruction writes, if an operand names it and it writes no more.
    pub fn only_result(&self, instruction: &Instruction) -> Option<Reg> {
        let [(Port::Operand(_), _)] = self.dataflow.signature(instruction.opcode).results[..]
        else {
            return None;
        };
        writes(self.machine, instruction).next()
    }

    /// The cost of `steps` before and after a change. A jump's label may be too far for a short
    /// form, so one that is lost counts and one that is gained does not.
    pub fn costs(&self, old: &[Step], new: &[Step]) -> [Cost; 2] {
        let sum =
            |steps: &[Step]| self.machine.exact_total(steps.iter().filter_map(Step::straight));
        let jump = |steps: &[Step]| match steps.last().map(|step| &step.action) {
            Some(Action::Jump(jump)) => self.machine.exact_cost(jump).size,
            _ => 0,
        };
        [sum(old), sum(new) + Cost { size: jump(new).saturating_sub(jump(old)), ..Cost::default() }]
    }

    /// Makes an edit, if it gains something and is proved.
    pub fn commit(&mut self, mut edit: Edit) -> Result<(), Rejection> {
        let Range { start, end } = edit.range;
        let costs = self.costs(&self.steps[start..end], &edit.steps);
        let replacement = self.prove(&mut edit, costs).inspect_err(|rejection| {
            let print = |steps: &[Step]| {
                self.machine
                    .print_all(&Vec::from_iter(steps.iter().filter_map(Step::instruction).cloned()))
            };
            let (pass, old, new) = (edit.pass.name(), &self.steps[start..end], &edit.steps);
            tracing::debug!(pass, ?rejection, before = print(old), after = print(new), "left out");
        })?;
        let (old, new) = (&self.steps[start..end], &edit.steps[..]);
        let only_in = |side: &[Step], other: &[Step]| -> Vec<Instruction> {
            side.iter()
                .filter(|step| !other.contains(step))
                .filter_map(Step::instruction)
                .cloned()
                .collect()
        };
        let origins = self.log.trace_origins(old, new);
        self.log.gains.push(Gain {
            origin: *origins.last().unwrap_or(&old[0].origin),
            origins,
            pass: edit.pass,
            reasons: edit.reasons,
            replacement,
            removed: only_in(old, new),
            added: only_in(new, old),
            costs,
        });

        let (length, live_end) = (edit.steps.len(), self.live[end].clone());
        self.steps.splice(start..end, edit.steps);
        self.live.splice(start..end, std::iter::repeat_n(live_end, length));
        self.states.truncate(start + 1);
        for position in (0..start + length).rev() {
            let mut live = self.live[position + 1].clone();
            step_backward(self.machine, self.function, &self.steps[position], &mut live);
            if std::mem::replace(&mut self.live[position], live) == self.live[position]
                && position < start
            {
                break;
            }
        }
        Ok(())
    }

    fn prove(
        &mut self,
        edit: &mut Edit,
        [old, new]: [Cost; 2],
    ) -> Result<Arc<Replacement>, Rejection> {
        if !self.metric.prefers(new, old) {
            return Err(Rejection::NoGain);
        }
        let replacement = self.is_permitted(edit).then(|| self.replacement(edit));
        let replacement = Arc::new(replacement.flatten().ok_or(Rejection::Forbidden)?);
        let is_guess = edit.is_guess
            || !edit.reasons.iter().all(|&reason| self.optimizer.book.vouches_for(reason));
        match self.optimizer.decide(&replacement) {
            Ruling::Proved if self.optimizer.is_ssa() => {
                return Ok(self.with_flags(edit, &replacement));
            }
            Ruling::Proved => return Ok(replacement),
            Ruling::Refuted => self.log.refuted += usize::from(!is_guess),
            Ruling::Undecided => self.log.undecided += 1,
        }
        Err(Rejection::Unproved)
    }

    /// Gives an edit's new steps, which come last, every flag such as `nuw` that can be proved.
    fn with_flags(&self, edit: &mut Edit, proved: &Replacement) -> Arc<Replacement> {
        let with = |after: &[Instruction]| {
            Arc::new(Replacement { after: after.to_vec(), ..proved.clone() })
        };
        let holds = |after: &[Instruction]| self.optimizer.decide(&with(after)) == Ruling::Proved;
        let after = tightened(self.machine, &proved.after, &proved.before, holds);
        for (step, inst) in edit.steps.iter_mut().rev().zip(after.iter().rev()) {
            if !proved.before.contains(inst) {
                step.action = Action::Free(inst.clone());
            }
        }
        with(&after)
    }

    /// Whether an edit keeps what no proof about values sees.
    fn is_permitted(&mut self, edit: &Edit) -> bool {
        let (machine, function, Range { start, end }) =
            (self.machine, self.function, edit.range.clone());
        let [old, new] = [&self.steps[start..end], &edit.steps]
            .map(|steps| steps.iter().filter_map(Step::instruction));
        if !self.optimizer.options.repertoire.admits(machine, old, new) {
            return false;
        } else if !self.optimizer.keeps_accesses() {
            return true;
        }
        self.state(start);
        let consumed = LazyCell::new(|| {
            let liveness =
                self.consumed.get_or_init(|| BitLiveness::of_accesses(machine, function));
            liveness.before_steps(machine, function, self.block, &self.steps[end..])
        });
        let (live, none) = (&self.live[end], Live::none(machine));
        self.states[start].keeps_dependences(
            machine,
            [&self.steps[start..end], &edit.steps],
            if function.is_fragment { &none } else { live },
            |reg| live.contains(reg) && consumed.contains(reg),
        )
    }

    /// What must hold for an edit; `None` if it touches what must stay.
    fn replacement(&mut self, edit: &Edit) -> Option<Replacement> {
        let (machine, Range { start, end }) = (self.machine, edit.range.clone());
        let (mut old, mut new) = (&self.steps[start..end], &edit.steps[..]);
        let (mut live, mut stand_in) = (self.live[end].clone(), None);
        if let (
            [rest @ .., Step { action: Action::Jump(jump), .. }],
            [others @ .., Step { action: Action::Jump(other), .. }],
        ) = (old, new)
        {
            // The new jump is the old one if the register that it replaces gets the new one's value.
            stand_in = match replaced(jump, other)? {
                Some((from, to)) if rest.is_empty() || !live.contains(from) => {
                    Some(self.dataflow.copy(from, to)?)
                }
                Some(_) => return None,
                None => None,
            };
            transfer_backward(machine, jump, &mut live);
            (old, new) = (rest, others);
        }
        let is_pinned = |step: &&Step| step.free().is_none();
        if old.iter().filter(is_pinned).ne(new.iter().filter(is_pinned)) {
            return None;
        }
        let code = |steps: &[Step]| {
            steps.iter().map(|step| step.straight().cloned()).collect::<Option<Vec<_>>>()
        };
        let (mut before, mut after) = (code(old)?, code(new)?);
        after.extend(stand_in);
        if self.optimizer.is_ssa() {
            slice(machine, &mut before, &mut after, &mut live);
        }
        let written = [machine.written(&before), machine.written(&after)].concat();
        machine.registers().filter(|reg| !written.contains(reg)).for_each(|reg| live.set(reg, 0));
        let mut assumptions = Vec::new();
        if edit.uses_state && self.optimizer.has_state() {
            // A register that only one side writes is compared with what it held.
            let inputs = [&before, &after].map(|code| live_before(machine, code, &live));
            let read: Vec<Reg> = machine
                .registers()
                .filter(|&reg| inputs.iter().any(|live| live.contains(reg)))
                .collect();
            assumptions = self.state(start).about(machine, &read);
        }
        Some(Replacement {
            before,
            after,
            live,
            assumptions,
            keeps_accesses: self.optimizer.keeps_accesses(),
        })
    }

    /// The positions of the steps that read what the step at `position` leaves in `register`.
    /// `None` unless all of them may change and nothing else needs it.
    pub fn users(&self, position: usize, register: Reg) -> Option<Vec<usize>> {
        let mut users = Vec::new();
        for at in position + 1..=position + CONFIG.use_reach {
            if !self.live[at].contains(register) {
                return Some(users);
            }
            let step = self.steps.get(at)?;
            let is_read = step.reads(self.machine, register);
            match step.action {
                Action::Free(_) | Action::Jump(_) => users.extend(is_read.then_some(at)),
                Action::Pinned(_) if !is_read => {}
                Action::Pinned(_) | Action::Placed(_) | Action::Barrier(_) => return None,
            }
            if step.writes(self.machine, register) {
                return Some(users);
            }
        }
        None
    }

    /// What is live at `position`, with every register that may not be taken for a temporary
    /// unless it is among `written`.
    pub fn occupied(&self, position: usize, written: &[Reg]) -> Live {
        let mut live = self.live[position].clone();
        for register in self
            .machine
            .registers()
            .filter(|reg| !self.function.scratch.contains(reg) && !written.contains(reg))
        {
            live.set(register, mask(self.machine[register].width));
        }
        live
    }
}

/// Drops the unchanged instructions that the changed ones do not depend on. In SSA form they may
/// not run when those do, so their undefined behaviour must not count. One that makes a choice goes
/// too: its result is then an input, which is the same on both sides.
fn slice(
    machine: &Machine,
    before: &mut Vec<Instruction>,
    after: &mut Vec<Instruction>,
    live: &mut Live,
) {
    let (mut operands, mut dropped) = (Vec::new(), Vec::new());
    for inst in before.iter().rev() {
        let chooses =
            machine[inst.opcode].effect.partial.as_ref().is_some_and(|partial| partial.chooses());
        if !after.contains(inst)
            || !chooses && writes(machine, inst).any(|reg| operands.contains(&reg))
        {
            operands.extend(reads(machine, inst));
        } else {
            dropped.push(inst.clone());
        }
    }
    dropped
        .iter()
        .flat_map(|inst| reads(machine, inst))
        .for_each(|reg| live.set(reg, mask(machine[reg].width)));
    before
        .iter()
        .filter(|inst| after.contains(inst))
        .flat_map(|inst| writes(machine, inst))
        .for_each(|reg| live.set(reg, 0));
    [before, after].into_iter().for_each(|code| code.retain(|inst| !dropped.contains(inst)));
}

/// The one register that stands for another wherever `old` reads that; `None` if more differs.
fn replaced(old: &Instruction, new: &Instruction) -> Option<Option<(Reg, Reg)>> {
    use Operand::Register;
    if old.opcode != new.opcode {
        return None;
    }
    let pairs = || old.operands.iter().zip(&new.operands);
    match pairs().find(|(a, b)| a != b) {
        None => Some(None),
        Some((&Register(from), &Register(to))) => pairs()
            .all(|(a, b)| if *a == Register(from) { *b == Register(to) } else { a == b })
            .then_some(Some((from, to))),
        Some(_) => None,
    }
}
