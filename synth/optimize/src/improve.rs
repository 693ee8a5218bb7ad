//! Improves whole programs, one function at a time.
//!
//! Each change is local to a block, and is proved there: given the facts at its start, it leaves
//! every live bit as it was. Liveness is that of the code before the round, and facts are those of
//! the code after it, so that no change relies on what another takes away. Where a loop closes,
//! the facts are the old ones, of only those registers whose every bit the round must keep.
//!
//! The `editor` holds a block, and proves and records what the other modules propose.

mod case;
mod editor;
mod findings;
mod loops;
mod memo;
mod rename;
mod simplify;
mod stretches;
mod windows;

use std::cell::{LazyCell, OnceCell};
use std::collections::BTreeSet;
use std::sync::Arc;

pub use case::Case;
pub use findings::{Finding, findings};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use synth_isa::term::mask;
use synth_isa::{Cost, Error, Instruction, Live, Machine};
use synth_program::{
    AbstractState, BitLiveness, BlockId, Branches, Dataflow, Function, Program, Step,
};

use crate::optimize::{Change, Optimized, Optimizer};
use editor::Editor;
use memo::Memo;
use synth_search::alphabet::Repertoire;
use synth_search::rewrite::Reason;
use synth_search::superopt::Superoptimizer;

/// Each may find what the one before it made possible.
const MAX_ROUNDS: usize = 4;

/// A program of up to so many instructions is also searched in long stretches.
const SMALL: usize = 400;

/// Improves programs for one machine. What it learns from one serves the next.
pub struct Improver<'a> {
    optimizer: Optimizer<'a>,
    /// For code that does not divide, and for code that does. `None` to apply only the table.
    searcher: Option<[Superoptimizer<'a>; 2]>,
    permissions: Permissions,
    verdicts: Memo<Arc<Case>, case::Ruling>,
    answers: windows::Answers,
    /// Most runs of steps are the same in the next round.
    stretches: Memo<(Vec<Instruction>, Live), Result<Optimized, Error>>,
}

/// What a change may do, besides being proved.
#[derive(Clone, Debug, Default)]
pub struct Permissions {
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

/// What was done to some code.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// In order.
    pub gains: Vec<Gain>,
    /// Changes that were refuted, and left out. Each is a bug in a rule or in synth.
    pub refuted: usize,
    /// Changes that could not be proved within the budget, and were left out.
    pub undecided: usize,
    /// For each step that a change made, the statements of the original whose work it does.
    ancestors: FxHashMap<(u64, Instruction), Vec<u64>>,
}

impl Log {
    /// The statements of the original that change if `new` replaces `old`. A step's own origin says
    /// only where it is printed, which may be far from the line that it came from.
    fn trace_origins(&mut self, old: &[Step], new: &[Step]) -> Vec<u64> {
        let key = |step: &Step| Some((step.origin, step.instruction()?.clone()));
        let ancestry = |key: (u64, Instruction)| {
            (self.ancestors.get(&key).cloned().unwrap_or_else(|| vec![key.0]), key.1)
        };
        let mut gone: Vec<_> =
            old.iter().filter(|step| !new.contains(step)).filter_map(key).map(ancestry).collect();
        let mut made = Vec::new();
        for key in new.iter().filter(|step| !old.contains(step)).filter_map(key) {
            match gone.iter().position(|(_, instruction)| *instruction == key.1) {
                Some(moved) => _ = self.ancestors.insert(key, gone.remove(moved).0),
                None => made.push(key),
            }
        }
        let origins: BTreeSet<u64> =
            gone.iter().flat_map(|(origins, _)| origins).copied().collect();
        for key in made {
            let alike = gone.iter().find(|(_, instruction)| instruction.opcode == key.1.opcode);
            self.ancestors.insert(
                key,
                alike.map_or_else(|| origins.iter().copied().collect(), |alike| alike.0.clone()),
            );
        }
        origins.into_iter().collect()
    }
}

/// One proved change.
#[derive(Clone, Debug)]
pub struct Gain {
    /// The last of `origins`.
    pub origin: u64,
    /// The statements of the original that it changed, in order.
    pub origins: Vec<u64>,
    /// How it was found.
    pub why: Why,
    /// What was proved.
    pub case: Arc<Case>,
    /// The instructions that went away.
    pub removed: Vec<Instruction>,
    /// Those that came.
    pub added: Vec<Instruction>,
    /// Of each of those.
    pub costs: [Cost; 2],
}

/// How a change was found.
#[derive(Clone, Debug)]
pub enum Why {
    /// Nothing uses the result.
    Unused,
    /// A window was rewritten, by these steps of the table or the search.
    Window(Vec<Reason>),
    /// A run of steps was rewritten, by these changes. Each has the origin of its first step.
    Stretch(Vec<(u64, Change)>),
    /// Its users can find the value in another register.
    CopyPropagation,
    /// Another register, or another opcode, does as well.
    Substitution,
    /// A value is cheaper to have in another register.
    Renaming,
    /// A multiple of a loop's counter is kept as a running sum. The case is that of one iteration.
    StrengthReduction,
}

impl Why {
    /// The pass that makes such changes.
    pub fn pass(&self) -> &'static str {
        match self {
            Why::Unused => "dead code",
            Why::Window(_) => "windows",
            Why::Stretch(_) => "stretches",
            Why::CopyPropagation => "copy propagation",
            Why::Substitution => "substitution",
            Why::Renaming => "renaming",
            Why::StrengthReduction => "strength reduction",
        }
    }

    /// The steps of the table or the search.
    pub fn reasons(&self) -> Vec<Reason> {
        match self {
            Why::Window(reasons) => reasons.clone(),
            Why::Stretch(changes) => {
                changes.iter().flat_map(|(_, own)| &own.reasons).copied().collect()
            }
            Why::Unused
            | Why::CopyPropagation
            | Why::Substitution
            | Why::Renaming
            | Why::StrengthReduction => Vec::new(),
        }
    }
}

impl<'a> Improver<'a> {
    /// One that applies the optimizer's table and then, given a `searcher`, looks for more. That is
    /// the machine at [`Machine::at_least_sizes`], so that it also finds what only a short form gains.
    pub fn new(
        optimizer: Optimizer<'a>,
        searcher: Option<&'a Dataflow<'a>>,
        permissions: Permissions,
    ) -> Result<Self, Error> {
        let opcodes = |divides| permissions.repertoire.opcodes(optimizer.dataflow.machine, divides);
        let opcodes = [opcodes(false)?, opcodes(true)?];
        let searcher = searcher.map(|dataflow| {
            opcodes.map(|opcodes| Superoptimizer::new(dataflow, &opcodes, optimizer.metric))
        });
        Ok(Improver {
            optimizer,
            searcher,
            permissions,
            verdicts: Memo::default(),
            answers: Default::default(),
            stretches: Memo::default(),
        })
    }

    /// Each function, improved. The result does not depend on the threads.
    pub fn program(&self, program: &Program) -> Result<Vec<Improved>, Error> {
        let is_small = program.functions.iter().flat_map(Function::steps).nth(SMALL).is_none();
        program
            .functions
            .par_iter()
            .with_max_len(1)
            .map(|function| self.function(function, is_small))
            .collect()
    }

    fn machine(&self) -> &'a Machine {
        self.optimizer.dataflow.machine
    }

    /// Whether accesses must stay as they are, with what orders them and what bounds their addresses.
    fn keeps_accesses(&self) -> bool {
        !self.permissions.plain_memory && self.machine().has_volatile_memory()
    }

    fn branches(&self) -> Branches {
        if self.keeps_accesses() { Branches::Speculated } else { Branches::Trusted }
    }

    fn divides(&self, code: &[Instruction]) -> bool {
        code.iter().any(|inst| self.machine()[inst.opcode].divides())
    }

    /// Running sums are kept if their loops come out no dearer than without, and the whole cheaper.
    fn function(&self, original: &Function, is_small: bool) -> Result<Improved, Error> {
        let plain =
            self.rounds(Improved { function: original.clone(), log: Log::default() }, is_small)?;
        let summed =
            (is_small || self.searcher.is_some()).then(|| self.with_running_sums(original));
        let Some((summed, blocks)) = summed.flatten() else { return Ok(plain) };
        let (machine, summed) = (self.machine(), self.rounds(summed, is_small)?);
        let [with, without] =
            [&summed, &plain].map(|own| loops::cost_of(machine, &own.function, &blocks));
        let is_cheaper =
            self.optimizer.metric.prefers(summed.function.cost(machine), original.cost(machine));
        Ok(if is_cheaper && with.time <= without.time { summed } else { plain })
    }

    fn rounds(&self, mut improved: Improved, is_small: bool) -> Result<Improved, Error> {
        let (mut idle, frozen) = (0, improved.function.frozen.is_some());
        // With a search the rounds are of two kinds, and each gets its turn.
        let kinds = if self.searcher.is_some() && improved.function.blocks.edge_count() > 0 {
            2
        } else {
            1
        };
        for round in (0..MAX_ROUNDS).take_while(|_| !frozen) {
            let done = improved.log.gains.len();
            self.round(&mut improved, round % 2 == 0, is_small)?;
            idle = if improved.log.gains.len() == done { idle + 1 } else { 0 };
            if idle == kinds {
                break;
            }
        }
        Ok(improved)
    }

    /// With `keeps_facts`, what is known of a register at a loop's head stays true, even if that
    /// takes bits that nothing reads.
    fn round(
        &self,
        improved: &mut Improved,
        keeps_facts: bool,
        is_small: bool,
    ) -> Result<(), Error> {
        let (machine, old) = (self.machine(), &improved.function.clone());
        let (order, mut demands) = (old.reverse_postorder(), BitLiveness::of(machine, old));
        let old_facts = LazyCell::new(|| AbstractState::of(machine, old, self.branches()));
        let consumed = OnceCell::new();
        if self.searcher.is_some() && keeps_facts {
            let kept = |(from, head): (BlockId, BlockId)| {
                let mut live = Live::none(machine);
                for register in
                    machine.registers().filter(|&own| demands.before(head).contains(own))
                {
                    if old_facts[head.index()].says_something(machine, register) {
                        live.set(register, mask(machine[register].width));
                    }
                }
                (from, live)
            };
            let seeds: Vec<_> = old.back_edges(&order).map(kept).collect();
            demands.settle(machine, old, seeds);
        }
        let mut ends: Vec<Option<AbstractState>> = vec![None; order.len()];
        for block in order {
            let head = |from| {
                let mut facts = old_facts[block.index()].clone();
                facts.restrict(machine, demands.after(from));
                facts
            };
            let start = match self.searcher {
                Some(_) => AbstractState::arriving(
                    machine,
                    &improved.function,
                    block,
                    self.branches(),
                    |from| ends[from.index()].as_ref(),
                    head,
                ),
                None => AbstractState::at_entry(machine, old, block),
            };
            let live = demands.within(machine, old, block);
            let mut editor =
                Editor::new(self, old, block, start, live, &consumed, &mut improved.log);
            editor.improve(is_small)?;
            ends[block.index()] =
                self.searcher.as_ref().map(|_| editor.facts(editor.steps.len()).clone());
            improved.function.blocks[block].steps = editor.steps;
        }
        Ok(())
    }
}
