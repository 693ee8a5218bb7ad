//! Puts a window's solution into its block: picks a position, and allocates registers there.

use synth_isa::{Instruction, Reg};
use synth_program::{Action, Boundary, Graph, Location, Step, Value, Window, step_backward};

use super::solver::Solution;
use crate::log::Pass;
use crate::optimizer::editor::{Edit, Editor};

/// A graph to place, and for each input that it uses, its location and a position where it is there.
struct Placing {
    graph: Graph,
    inputs: Vec<Option<(Location, usize)>>,
}

/// What makes a solution right.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Basis {
    Window,
    /// Also the abstract state.
    State,
    /// Perhaps the abstract state: only the proof will tell.
    Hope,
}

impl Editor<'_> {
    /// Puts the solution where one of the members stood, the last for choice. In SSA form, only
    /// the root is known to be dominated by all the inputs.
    pub(super) fn place(&mut self, window: &Window, solution: &Solution, basis: Basis) -> bool {
        let placing = Placing::new(window, solution.graph.clone());
        let positions =
            window.members.iter().rev().take(if self.optimizer.is_ssa() { 1 } else { usize::MAX });
        let options = positions.filter_map(|&at| self.placed(window, &placing, at));
        let Some(steps) = options.min_by_key(|steps| self.metric.rank(self.costs(&[], steps)[1]))
        else {
            tracing::debug!(
                origin = self.steps[window.root()].origin,
                "no registers for a cheaper window"
            );
            return false;
        };
        // The solution may have had less poison in the context than the steps that stay.
        let is_guess =
            basis == Basis::Hope || self.machine.is_partial() && !window.context.is_empty();
        let uses_state = basis != Basis::Window;
        let edit = Edit::new(Pass::Windows, first(window)..window.root() + 1, steps);
        self.commit(Edit { reasons: solution.reasons.clone(), is_guess, uses_state, ..edit })
            .is_ok()
    }

    /// The window's range without its members, and with the new code in place of the one `at`.
    fn placed(&self, window: &Window, placing: &Placing, at: usize) -> Option<Vec<Step>> {
        let (machine, dataflow, root) = (self.machine, self.dataflow, window.root());
        let others = |from: usize, to: usize| {
            (from..to)
                .filter(|position| !window.members.contains(position))
                .map(|position| &self.steps[position])
        };
        let code_between =
            |a: usize, b: usize| others(a.min(b), a.max(b)).filter_map(Step::instruction);
        let is_overwritten = |&(input, reader): &(Location, usize)| {
            code_between(reader, at)
                .any(|inst| dataflow.writes(inst).any(|written| written == input))
        };
        let outputs =
            window.outputs[..placing.graph.outputs.len()].iter().map(|&(output, _)| output);
        let is_busy = |output| code_between(at, root).any(|inst| dataflow.touches(inst, output));
        if placing.inputs.iter().flatten().any(is_overwritten) || outputs.clone().any(is_busy) {
            return None;
        }
        let outputs: Vec<Option<Reg>> = outputs.map(|output| output.register).collect();
        let mut live = self.live[root + 1].clone();
        others(at, root)
            .rev()
            .for_each(|step| step_backward(machine, self.function, step, &mut live));
        let temporaries = self.temporaries(window);
        let dead = temporaries.iter().copied().filter(|&reg| !live.contains(reg));
        let boundary = Boundary {
            inputs: placing
                .inputs
                .iter()
                .map(|input| input.and_then(|(input, _)| input.register))
                .collect(),
            writable: outputs.iter().flatten().copied().chain(dead).collect(),
            outputs,
        };
        let (code, _) = dataflow.regalloc(&placing.graph, &boundary)?;
        if self.optimizer.is_ssa() {
            return self.placed_in_ssa(window, &code, &temporaries);
        }
        let origin = self.steps[at].origin;
        let new = code.into_iter().map(|inst| Step { origin, action: Action::Free(inst) });
        Some(
            others(first(window), at)
                .cloned()
                .chain(new)
                .chain(others(at, root).cloned())
                .collect(),
        )
    }

    /// Gives each new value a name of its own. A member that `code` would compute again stays instead.
    fn placed_in_ssa(
        &self,
        window: &Window,
        code: &[Instruction],
        unused: &[Reg],
    ) -> Option<Vec<Step>> {
        let (machine, root) = (self.machine, window.root());
        let taken: Vec<Reg> =
            self.function.scratch.iter().copied().filter(|reg| !unused.contains(reg)).collect();
        let mut code = machine.single_assignment(code, &taken);
        if machine.written(&code).len() < code.len() {
            return None;
        }
        let (mut gone, mut position) = (window.members.to_vec(), 0);
        while position + 1 < code.len() {
            let is_twin = |&at: &usize| {
                at < root
                    && self.steps[at].free().is_some_and(|old| self.are_twins(old, &code[position]))
            };
            let Some(twin) = gone.iter().position(is_twin) else {
                position += 1;
                continue;
            };
            let (old, new) = (self.steps[gone.remove(twin)].free()?, code.remove(position));
            let uses = code
                .iter_mut()
                .flat_map(|inst| &mut inst.operands)
                .filter(|operand| **operand == new.operands[0]);
            uses.for_each(|operand| *operand = old.operands[0].clone());
        }
        let kept =
            (first(window)..root).filter(|at| !gone.contains(at)).map(|at| self.steps[at].clone());
        let origin = self.steps[root].origin;
        Some(
            kept.chain(code.into_iter().map(|inst| Step { origin, action: Action::Free(inst) }))
                .collect(),
        )
    }

    /// Whether two instructions in SSA form compute the same from the same operands.
    fn are_twins(&self, old: &Instruction, new: &Instruction) -> bool {
        let [a, b] = [old, new].map(|inst| &inst.operands[1..]);
        let is_swapped = || a.len() == 2 && a.iter().eq(b.iter().rev());
        match self.dataflow.commuted(old.opcode) {
            Some(commuted) if commuted == new.opcode => is_swapped(),
            _ => {
                old.opcode == new.opcode
                    && (a == b
                        || self.dataflow.signature(old.opcode).commutes.is_some() && is_swapped())
            }
        }
    }

    /// What new code may write where it is dead, in order of preference. In SSA form, unused names.
    fn temporaries(&self, window: &Window) -> Vec<Reg> {
        let scratch = self.function.scratch.iter().copied();
        if self.optimizer.is_ssa() {
            let code: Vec<Instruction> =
                self.steps.iter().filter_map(Step::instruction).cloned().collect();
            let defined = self.machine.written(&code);
            return scratch.filter(|reg| !defined.contains(reg)).collect();
        }
        let code: Vec<Instruction> =
            window.members.iter().filter_map(|&at| self.steps[at].free()).cloned().collect();
        self.machine.written(&code).into_iter().chain(scratch).collect()
    }
}

/// The position of a window's first step.
fn first(window: &Window) -> usize {
    window.context.iter().copied().fold(window.members[0], usize::min)
}

impl Placing {
    /// The results of the window's context become inputs, since those steps stay.
    fn new(window: &Window, mut graph: Graph) -> Self {
        let (mut inputs, moved) =
            (window.inputs.to_vec(), window.outputs.len() - window.context.len());
        for (position, &(location, writer)) in window.outputs.iter().enumerate().skip(moved) {
            let (result, input) = (graph.outputs[position], Value::Input(inputs.len() as u16));
            if let Value::Result(..) = result {
                graph.redirect(|value| if value == result { input } else { value });
            }
            graph.inputs.push(location.class);
            inputs.push((location, writer + 1));
        }
        graph.outputs.truncate(moved);
        let graph = graph.without_dead_nodes();
        let values = || graph.nodes.iter().flat_map(|node| &node.args).chain(&graph.outputs);
        let used = |(input, position)| {
            values().any(|&value| value == Value::Input(position)).then_some(input)
        };
        Placing { inputs: inputs.into_iter().zip(0..).map(used).collect(), graph }
    }
}
