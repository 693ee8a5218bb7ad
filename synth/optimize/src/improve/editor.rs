//! One block under change. Nothing changes but through [`Editor::commit`], which proves it.

use std::cell::{LazyCell, OnceCell};
use std::ops::Range;
use std::sync::Arc;

use synth_isa::term::mask;
use synth_isa::{Cost, Error, Instruction, Live, Machine, Reg};
use synth_program::{
    AbstractState, Action, BitLiveness, BlockId, Function, Step, reads, step_backward,
    transfer_backward,
};

use super::case::Ruling;
use super::{Case, Gain, Improver, Log, Why};

pub struct Editor<'a> {
    pub tools: &'a Improver<'a>,
    pub machine: &'a Machine,
    pub function: &'a Function,
    block: BlockId,
    /// What reaches the function's accesses and jumps, once that has been asked.
    consumed: &'a OnceCell<BitLiveness>,
    pub steps: Vec<Step>,
    /// Before each step, and after the last.
    pub live: Vec<Live>,
    /// Likewise, as far as they have been asked for.
    facts: Vec<AbstractState>,
    pub log: &'a mut Log,
}

/// Steps to put in place of others. All are straight-line code, but the last may be a jump in
/// which one register stands for another.
pub struct Edit {
    pub range: Range<usize>,
    pub steps: Vec<Step>,
    pub why: Why,
    /// Whether it may rely on what is known at its start.
    pub uses_facts: bool,
    /// It has only been tested, so it is no fault if it is refuted.
    pub is_guess: bool,
}

impl<'a> Editor<'a> {
    pub fn new(
        tools: &'a Improver<'a>,
        function: &'a Function,
        block: BlockId,
        start: AbstractState,
        live: Vec<Live>,
        consumed: &'a OnceCell<BitLiveness>,
        log: &'a mut Log,
    ) -> Self {
        let (machine, steps) = (tools.machine(), function.blocks[block].steps.clone());
        Editor { tools, machine, function, block, consumed, steps, live, facts: vec![start], log }
    }

    /// Takes every gain that it can find. Each lowers the cost, so this ends.
    pub fn improve(&mut self, is_small: bool) -> Result<(), Error> {
        self.rewrite_stretches(is_small)?;
        // Values that are named once have no registers to choose among.
        while self.machine.values().is_none() {
            let done = self.log.gains.len();
            self.sweep(Self::drop_unused);
            self.rewrite_windows();
            if self.tools.searcher.is_some() {
                self.sweep(Self::simplify);
                self.sweep(Self::rename);
            }
            if self.log.gains.len() == done {
                break;
            }
        }
        Ok(())
    }

    /// From the end, so that what a change makes dead is seen by the steps before it.
    fn sweep(&mut self, attempt: impl Fn(&mut Self, usize) -> bool) {
        for position in (0..self.steps.len()).rev() {
            while position < self.steps.len() && attempt(self, position) {}
        }
    }

    /// What is known before a step.
    pub fn facts(&mut self, position: usize) -> &AbstractState {
        for known in self.facts.len()..=position {
            let mut next = self.facts[known - 1].clone();
            next.step(self.machine, &self.steps[known - 1]);
            self.facts.push(next);
        }
        &self.facts[position]
    }

    /// Whether `instruction` makes an access that must stay.
    pub fn is_volatile(&self, instruction: &Instruction) -> bool {
        let accesses = &self.machine[instruction.opcode].effect.accesses;
        self.tools.keeps_accesses()
            && accesses.iter().any(|&(memory, _)| self.machine[memory].volatile)
    }

    /// Whether `new` costs less than `old`.
    pub fn prefers(&self, new: Cost, old: Cost) -> bool {
        self.tools.optimizer.metric.prefers(new, old)
    }

    /// The cost of `steps` before and after a change. A jump's label may be too far for a short
    /// form, so one that is lost counts and one that is gained does not.
    pub fn costs(&self, old: &[Step], new: &[Step]) -> [Cost; 2] {
        let sum =
            |steps: &[Step]| self.machine.exact_total(steps.iter().filter_map(Step::straight));
        let jump = |steps: &[Step]| match steps.last().map(|step| &step.action) {
            Some(Action::Jump(own)) => self.machine.exact_cost(own).size,
            _ => 0,
        };
        [sum(old), sum(new) + Cost { size: jump(new).saturating_sub(jump(old)), ..Cost::default() }]
    }

    /// Makes an edit, if it gains something and is proved.
    pub fn commit(&mut self, edit: Edit) -> bool {
        let Range { start, end } = edit.range;
        let costs = self.costs(&self.steps[start..end], &edit.steps);
        if !self.prefers(costs[1], costs[0]) || !self.is_permitted(&edit) {
            return false;
        }
        let Some(case) = self.case(&edit).map(Arc::new) else { return false };
        match self.tools.verdicts.get(case.clone(), || case.decide(self.machine)) {
            Ruling::Proved => {}
            ruling => {
                self.log.refuted += usize::from(ruling == Ruling::Refuted && !edit.is_guess);
                self.log.undecided += usize::from(ruling == Ruling::Undecided);
                return false;
            }
        }
        let (old, new) = (&self.steps[start..end], &edit.steps[..]);
        let only_in = |own: &[Step], other: &[Step]| -> Vec<Instruction> {
            own.iter()
                .filter(|step| !other.contains(step))
                .filter_map(Step::instruction)
                .cloned()
                .collect()
        };
        let origins = self.log.trace_origins(old, new);
        self.log.gains.push(Gain {
            origin: *origins.last().unwrap_or(&old[0].origin),
            origins,
            why: edit.why,
            case,
            removed: only_in(old, new),
            added: only_in(new, old),
            costs,
        });

        let (length, live_end) = (edit.steps.len(), self.live[end].clone());
        self.steps.splice(start..end, edit.steps);
        self.live.splice(start..end, std::iter::repeat_n(live_end, length));
        self.facts.truncate(start + 1);
        for position in (0..start + length).rev() {
            let mut live = self.live[position + 1].clone();
            step_backward(self.machine, self.function, &self.steps[position], &mut live);
            if std::mem::replace(&mut self.live[position], live) == self.live[position]
                && position < start
            {
                break;
            }
        }
        true
    }

    /// Whether an edit keeps what no proof about values sees.
    fn is_permitted(&mut self, edit: &Edit) -> bool {
        let (machine, function, Range { start, end }) =
            (self.machine, self.function, edit.range.clone());
        let [old, new] = [&self.steps[start..end], &edit.steps]
            .map(|steps| steps.iter().filter_map(Step::instruction));
        if !self.tools.permissions.repertoire.admits(machine, old, new) {
            return false;
        } else if !self.tools.keeps_accesses() {
            return true;
        }
        self.facts(start);
        let consumed = LazyCell::new(|| {
            let demands = self.consumed.get_or_init(|| BitLiveness::of_accesses(machine, function));
            demands.before_steps(machine, function, self.block, &self.steps[end..])
        });
        let (live, none) = (&self.live[end], Live::none(machine));
        self.facts[start].keeps_dependences(
            machine,
            [&self.steps[start..end], &edit.steps],
            if function.is_fragment { &none } else { live },
            |reg| live.contains(reg) && consumed.contains(reg),
        )
    }

    /// What must hold for an edit; `None` if it touches what must stay.
    fn case(&mut self, edit: &Edit) -> Option<Case> {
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
                    Some(self.tools.optimizer.dataflow.copy(from, to)?)
                }
                Some(_) => return None,
                None => None,
            };
            transfer_backward(machine, jump, &mut live);
            (old, new) = (rest, others);
        }
        let is_pinned = |step: &&Step| step.free().is_none();
        old.iter().filter(is_pinned).eq(new.iter().filter(is_pinned)).then_some(())?;
        let code = |steps: &[Step]| {
            steps.iter().map(|step| step.straight().cloned()).collect::<Option<Vec<_>>>()
        };
        let (before, mut after) = (code(old)?, code(new)?);
        after.extend(stand_in);
        let written = [machine.written(&before), machine.written(&after)].concat();
        machine.registers().filter(|own| !written.contains(own)).for_each(|own| live.set(own, 0));
        let mut assumptions = Vec::new();
        if edit.uses_facts {
            // A register that only one side writes is compared with what it held.
            let mut inputs = live.clone();
            let mut other = live.clone();
            before.iter().rev().for_each(|own| transfer_backward(machine, own, &mut inputs));
            after.iter().rev().for_each(|own| transfer_backward(machine, own, &mut other));
            let read: Vec<Reg> = machine
                .registers()
                .filter(|&own| inputs.contains(own) || other.contains(own))
                .collect();
            assumptions = self.facts(start).about(machine, &read);
        }
        Some(Case { before, after, live, assumptions, keeps_accesses: self.tools.keeps_accesses() })
    }

    /// The positions of the steps that read what the step at `position` leaves in `register`.
    /// `None` unless all of them may change and nothing else needs it.
    pub fn users(&self, position: usize, register: Reg) -> Option<Vec<usize>> {
        const REACH: usize = 32;
        let mut users = Vec::new();
        for at in position + 1..=position + REACH {
            if !self.live[at].contains(register) {
                return Some(users);
            }
            let step = self.steps.get(at)?;
            let is_read = step
                .instruction()
                .is_some_and(|own| reads(self.machine, own).any(|read| read == register));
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
            .filter(|own| !self.function.scratch.contains(own) && !written.contains(own))
        {
            live.set(register, mask(self.machine[register].width));
        }
        live
    }
}

/// The one register that stands for another wherever `old` reads that; `None` if more differs.
fn replaced(old: &Instruction, new: &Instruction) -> Option<Option<(Reg, Reg)>> {
    use synth_isa::Operand::Register;
    (old.opcode == new.opcode).then_some(())?;
    let pairs = || old.operands.iter().zip(&new.operands);
    match pairs().find(|(a, b)| a != b) {
        None => Some(None),
        Some((&Register(from), &Register(to))) => pairs()
            .all(|(a, b)| if *a == Register(from) { *b == Register(to) } else { a == b })
            .then_some(Some((from, to))),
        Some(_) => None,
    }
}
