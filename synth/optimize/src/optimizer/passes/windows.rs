//! Replaces windows by what the rules or the superoptimizer make of them, after Bansal and Aiken's
//! peephole superoptimizer. `solver` finds a cheaper graph, and `place` puts it into the block.

mod place;
mod solver;

use place::Basis;
use rayon::prelude::*;
use solver::{Solution, Task};
pub use solver::{WindowSolver, window_search};
use synth_isa::term::{KnownBits, MAX_WIDTH, mask};
use synth_isa::{Live, Reg};
use synth_program::{Around, Class, MAX_WINDOW, Window, WindowCode, Windows};
use synth_search::rewrite::{Reason, WholeMatch};

use crate::config::CONFIG;
use crate::optimizer::editor::Editor;

/// What came of one window.
#[derive(PartialEq)]
enum Progress {
    /// Nothing is cheaper, and so nothing is for a part of it.
    Settled,
    /// Something is cheaper, but not with the registers that there are here.
    Stuck,
    Changed,
}

impl Editor<'_> {
    /// From the end, the largest window of each root first.
    pub fn rewrite_windows(&mut self) {
        let is_long = self.steps.len() > CONFIG.parallel_block;
        if self.optimizer.options.searches && is_long && rayon::current_num_threads() > 1 {
            self.search_ahead();
        }
        let mut settled = vec![false; self.steps.len()];
        for root in (0..self.steps.len()).rev() {
            while root < self.steps.len() && self.rewrite_root(root, &mut settled) {
                settled = vec![false; self.steps.len().max(root + 1)];
            }
        }
    }

    /// Tries the rules that are judged at each place. Liveness discharges their unused bits, and the
    /// abstract state their conditions, as the assumptions of the proof.
    pub fn apply_contextual_rules(&mut self, root: usize) -> bool {
        let (machine, (rules, longest)) = (self.machine, self.optimizer.book.contextual());
        for length in (1..=longest.min(MAX_WINDOW)).rev().filter(|_| self.optimizer.has_state()) {
            let window = self.windows().at(root, length);
            let Some(window) = window.filter(|window| window.members.len() == length) else {
                continue;
            };
            let live = &self.live[root + 1];
            let demanded: Vec<u64> = window
                .outputs
                .iter()
                .map(|(output, _)| output.register.map_or(u64::MAX, |reg| live.bits(reg)))
                .collect();
            let (state, inputs) = (self.state(window.members[0]), || {
                window.inputs.iter().map(|(input, _)| input.register)
            });
            let is_informed = inputs().flatten().any(|reg| state.says_something(machine, reg));
            let mut known: Vec<_> = inputs()
                .map(|input| {
                    input.map_or(KnownBits::unknown(MAX_WIDTH), |reg| state.get(reg).known)
                })
                .collect();
            // An input that is made inside the window's range is not the one that the state speaks of.
            for (known, &(input, reader)) in known.iter_mut().zip(&window.inputs) {
                if input.register.is_some_and(|reg| {
                    self.steps[window.members[0]..reader]
                        .iter()
                        .any(|step| step.writes(machine, reg))
                }) {
                    *known = KnownBits::unknown(MAX_WIDTH);
                }
            }
            for WholeMatch { rule, graph, is_settled } in
                rules.whole_matches(&window.graph, Around { known: &known, demanded: &demanded })
            {
                let (solution, basis) = (
                    Solution { graph, reasons: vec![Reason::Rule(rule)] },
                    if is_settled { Basis::State } else { Basis::Hope },
                );
                if (is_settled || is_informed) && self.place(&window, &solution, basis) {
                    return true;
                }
            }
        }
        false
    }

    fn rewrite_root(&mut self, root: usize, settled: &mut [bool]) -> bool {
        let mut limit = if settled[root] { 0 } else { MAX_WINDOW };
        while limit > 0
            && let Some(window) = self.windows().at(root, limit)
        {
            limit = match self.rewrite(&window) {
                Progress::Changed => return true,
                Progress::Stuck => window.members.len() - 1,
                Progress::Settled => {
                    covered(&window).iter().for_each(|&member| settled[member] = true);
                    0
                }
            };
        }
        let window = self.context_window(root);
        window.is_some_and(|window| self.rewrite(&window) == Progress::Changed)
    }

    fn windows(&self) -> Windows<'_> {
        let (dataflow, keeps_accesses) = (self.dataflow, self.optimizer.keeps_accesses());
        Windows { dataflow, steps: &self.steps, live: &self.live, keeps_accesses }
    }

    /// Outside SSA form, the abstract state and the peephole pass see the context more cheaply.
    fn context_window(&self, root: usize) -> Option<Window> {
        self.optimizer.is_ssa().then(|| self.windows().with_context(root))?
    }

    /// Searches the windows that will be asked about if nothing changes. That only fills the memo.
    fn search_ahead(&mut self) {
        let (solver, mut tasks) = (&self.optimizer.windows, Vec::new());
        let mut settled = vec![false; self.steps.len()];
        for root in (0..self.steps.len()).rev() {
            let whole = if settled[root] { None } else { self.windows().at(root, MAX_WINDOW) };
            whole.iter().flat_map(covered).for_each(|&member| settled[member] = true);
            for window in whole.into_iter().chain(self.context_window(root)) {
                if let Some(code) = solver.code(&window.graph) {
                    tasks.extend(self.task(&window, &code).map(|task| (task, code)));
                }
            }
        }
        tasks
            .into_par_iter()
            .with_max_len(1)
            .for_each(|(task, code)| drop(solver.by_search(task, &code)));
    }

    fn rewrite(&mut self, window: &Window) -> Progress {
        let solver = &self.optimizer.windows;
        let Some(code) = solver.code(&window.graph) else { return Progress::Stuck };
        let by_rules = solver.by_rules(&window.graph, &code);
        if by_rules.as_ref().is_some_and(|solution| self.place(window, solution, Basis::Window)) {
            return Progress::Changed;
        }
        match self.task(window, &code).and_then(|task| solver.by_search(task, &code)) {
            Some(solution) if self.place(window, &solution, Basis::State) => Progress::Changed,
            None if by_rules.is_none() => Progress::Settled,
            _ => Progress::Stuck,
        }
    }

    /// What to search for; `None` if there is no search, or it is left to substitution.
    fn task(&mut self, window: &Window, code: &WindowCode) -> Option<Task> {
        let (machine, dataflow, graph) = (self.machine, self.dataflow, &window.graph);
        let root = &machine[self.steps[window.root()].free()?.opcode];
        let is_cheap = root.cost.time <= 1 && root.effect.writes.len() == 1;
        let is_trivial =
            window.members.len() == 1 && (is_cheap || !root.effect.accesses.is_empty());
        if !self.optimizer.options.searches || is_trivial && self.optimizer.has_state() {
            return None;
        }
        let inputs = window.inputs.iter().zip(&code.inputs);
        let inputs: Vec<(Reg, usize, Reg)> = inputs
            .filter_map(|(&(input, reader), &name)| Some((input.register?, reader, name?)))
            .collect();
        let mut assumptions = Vec::new();
        for &(register, reader, name) in inputs.iter().filter(|_| self.optimizer.has_state()) {
            let known = self.state(reader).about(machine, &[register]);
            assumptions.extend(known.into_iter().map(|assumption| assumption.renamed(|_| name)));
        }
        // No temporary can stand in for a flag, or for what a two-address instruction overwrites.
        let is_flag = |reg: Reg| dataflow.is_exclusive(Class::Register(machine[reg].file));
        let is_two_address =
            graph.nodes.iter().any(|node| dataflow.signature(node.opcode).is_two_address());
        let operands = inputs.iter().filter(|_| is_two_address).map(|&(reg, _, name)| (reg, name));
        let flags =
            machine.files().map(|file| machine[file].registers[0]).filter(|&reg| is_flag(reg));
        let (after, mut live) = (&self.live[window.root() + 1], Live::none(machine));
        for (reg, name) in operands.chain(flags.map(|flag| (flag, flag))) {
            let is_written =
                (window.members[0]..=window.root()).any(|at| self.steps[at].writes(machine, reg));
            if !is_written && after.contains(reg) && !machine.written(&code.code).contains(&name) {
                live.set(name, mask(machine[name].width));
            }
        }
        for (&(output, writer), &name) in window.outputs.iter().zip(&code.outputs) {
            if let (Some(reg), Some(name)) = (output.register, name) {
                live.set(
                    name,
                    if window.context.contains(&writer) {
                        mask(machine[reg].width)
                    } else {
                        after.bits(reg)
                    },
                );
            }
        }
        Some(Task { graph: graph.clone(), assumptions, live })
    }
}

/// The members that need no window of their own. A full window may have cut a pattern in two, so
/// the next one overlaps it by half.
fn covered(window: &Window) -> &[usize] {
    &window.members[if window.members.len() == MAX_WINDOW { MAX_WINDOW / 2 } else { 0 }..]
}
