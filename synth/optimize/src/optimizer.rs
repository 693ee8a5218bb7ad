//! The driver: takes each function through rounds of passes, one basic block at a time.
//!
//! A change is proved within its block: from the abstract state at its start, it leaves every live
//! bit as it was. Two changes must not each rely on what the other takes away, so liveness is that
//! of the code before the round, and the abstract state is that of the code after it:
//!
//! ```text
//! andi a0, a0, 255    may go, since the next step reads only the low byte
//! andi a0, a0, 255    may go, since a0 is known to be a byte; but only one of them may
//! ```
//!
//! Blocks are visited in reverse postorder for that. Only along a back edge is the old abstract
//! state used, and then only for registers whose every bit the round must keep.

mod editor;
mod passes;

use std::cell::{LazyCell, OnceCell};
use std::sync::Arc;

use editor::Editor;
use passes::{WindowSolver, loop_cost, window_search};
use rayon::prelude::*;
use synth_isa::{Error, Instruction, Live, Machine};
use synth_program::{AbstractState, BitLiveness, BlockId, Branches, Function, Program, Step};
use synth_search::alphabet::Repertoire;

use crate::config::CONFIG;
use crate::log::Log;
use crate::memo::Memo;
use crate::replacement::{Replacement, Ruling};
use crate::rules::Rulebook;

/// Improves programs for one machine. What it learns from one serves the next.
pub struct Optimizer<'a> {
    book: &'a Rulebook<'a>,
    options: &'a Options,
    rulings: Memo<Arc<Replacement>, Ruling>,
    windows: WindowSolver<'a>,
}

/// What the optimizer may do.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether to search for cheaper code, besides applying the rules.
    pub searches: bool,
    /// Whether loads and stores, and what orders them, may change even where memory may be volatile.
    pub plain_memory: bool,
    /// The instructions that may come in.
    pub repertoire: Repertoire,
}

/// A function that is proved to do what the original did.
#[derive(Clone, Debug)]
pub struct Improved {
    /// The original, unless this costs strictly less.
    pub function: Function,
    /// What was done.
    pub log: Log,
}

impl Improved {
    /// Its instructions, without the barriers.
    pub fn code(&self) -> Vec<Instruction> {
        self.function.steps().filter_map(Step::instruction).cloned().collect()
    }
}

impl Optimizer<'_> {
    /// Runs `job` with an optimizer that applies `book`.
    pub fn with<T>(
        book: &Rulebook<'_>,
        options: &Options,
        job: impl FnOnce(&Optimizer<'_>) -> T,
    ) -> Result<T, Error> {
        let search_costs =
            if options.searches { book.at_least_sizes() } else { book.dataflow().clone() };
        let search = window_search(&search_costs, &options.repertoire, book.metric())?;
        let windows = WindowSolver::new(book, options.searches.then_some(&*search));
        Ok(job(&Optimizer { book, options, rulings: Memo::default(), windows }))
    }

    /// Each function, improved. The result does not depend on the threads.
    pub fn program(&self, program: &Program) -> Vec<Improved> {
        program
            .functions
            .par_iter()
            .with_max_len(1)
            .map(|function| self.function(function))
            .collect()
    }

    /// Straight-line code, improved. `live` is what is read after it.
    pub fn straight(&self, code: Vec<Instruction>, live: &Live) -> Improved {
        self.function(&Program::straight(self.machine(), code, live).functions[0])
    }

    /// Running sums are kept if their loops come out no dearer than without, and the whole cheaper.
    fn function(&self, original: &Function) -> Improved {
        let _span = tracing::debug_span!("function", name = original.name).entered();
        let unchanged = Improved { function: original.clone(), log: Log::default() };
        if let Some(frozen) = original.frozen {
            tracing::debug!(frozen.reason, "left alone");
            return unchanged;
        }
        let (machine, plain) = (self.machine(), self.rounds(unchanged));
        let reduced = self.options.searches.then(|| self.reduce_strength(original));
        let Some((reduced, loops)) = reduced.flatten() else { return plain };
        let reduced = self.rounds(reduced);
        let [with, without] =
            [&reduced, &plain].map(|done| loop_cost(machine, &done.function, &loops));
        let is_cheaper =
            self.book.metric().prefers(reduced.function.cost(machine), original.cost(machine));
        if is_cheaper && with.time <= without.time { reduced } else { plain }
    }

    fn rounds(&self, mut improved: Improved) -> Improved {
        // Across blocks, even rounds favour the abstract state and odd ones liveness.
        let kinds = 1 + usize::from(self.has_state() && improved.function.blocks.edge_count() > 0);
        let (mut idle, mut finished) = (0, vec![None; improved.function.blocks.node_count()]);
        for round in 0..CONFIG.rounds {
            let done = improved.log.gains.len();
            self.round(&mut improved, round % 2 == 0, &mut finished);
            idle = if improved.log.gains.len() == done { idle + 1 } else { 0 };
            if idle == kinds {
                break;
            }
        }
        improved
    }

    /// With `keeps_invariants`, what is known of a register at a loop's head stays true, even if
    /// that takes bits that nothing reads. `finished` has, for each block in which nothing was found
    /// without the abstract state, what was live after it then.
    fn round(
        &self,
        improved: &mut Improved,
        keeps_invariants: bool,
        finished: &mut [Option<Live>],
    ) {
        let (machine, old) = (self.machine(), &improved.function.clone());
        let (order, mut liveness) = (old.reverse_postorder(), BitLiveness::of(machine, old));
        let old_states = LazyCell::new(|| AbstractState::of(machine, old, self.branches()));
        if self.has_state() && keeps_invariants {
            let kept = |(latch, head): (BlockId, BlockId)| {
                let live = machine.registers().filter(|&reg| liveness.before(head).contains(reg));
                let known =
                    live.filter(|&reg| old_states[head.index()].says_something(machine, reg));
                (latch, Live::of(machine, known))
            };
            let seeds: Vec<_> = old.back_edges(&order).map(kept).collect();
            liveness.settle(machine, old, seeds);
        }
        let (consumed, mut ends) = (OnceCell::new(), vec![None; order.len()]);
        for block in order {
            if finished[block.index()].as_ref() == Some(liveness.after(block)) {
                continue;
            }
            let along_back_edge = |latch| {
                let mut state = old_states[block.index()].clone();
                state.restrict(machine, liveness.after(latch));
                state
            };
            let start = if self.has_state() {
                let (function, end) =
                    (&improved.function, |from: BlockId| ends[from.index()].as_ref());
                AbstractState::arriving(
                    machine,
                    function,
                    block,
                    self.branches(),
                    end,
                    along_back_edge,
                )
            } else {
                AbstractState::at_entry(machine, old, block)
            };
            let (live, done) = (liveness.within(machine, old, block), improved.log.gains.len());
            let mut editor =
                Editor::new(self, old, block, start, live, &consumed, &mut improved.log);
            editor.run_passes();
            ends[block.index()] =
                self.has_state().then(|| editor.state(editor.steps.len()).clone());
            improved.function.blocks[block].steps = editor.steps;
            let is_finished = !self.has_state() && improved.log.gains.len() == done;
            finished[block.index()] = is_finished.then(|| liveness.after(block).clone());
        }
    }

    fn machine(&self) -> &Machine {
        self.book.machine()
    }

    /// Whether each value has one definition, which stands anywhere that dominates its uses.
    fn is_ssa(&self) -> bool {
        self.machine().values().is_some()
    }

    /// Whether passes use the abstract state, as searches and rules with context do. It says nothing of poison.
    fn has_state(&self) -> bool {
        (self.options.searches || self.book.contextual().1 > 0) && !self.is_ssa()
    }

    /// Whether accesses must stay as they are, with what orders them and what bounds their addresses.
    fn keeps_accesses(&self) -> bool {
        !self.options.plain_memory && self.machine().has_volatile_memory()
    }

    fn branches(&self) -> Branches {
        if self.keeps_accesses() { Branches::Speculated } else { Branches::Trusted }
    }

    fn decide(&self, replacement: &Arc<Replacement>) -> Ruling {
        self.rulings.get(replacement.clone(), || replacement.decide(self.machine()))
    }
}
