//! Improves code one window at a time, where it is too long to search for as a whole.
//!
//! A window is searched on the values that it has in context, and the whole code is proved again.
//! So a replacement may rely on what earlier code ensures and on what later code ignores.

use std::cmp::Reverse;

use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};
use synth_isa::Instruction;
use synth_program::{Class, Graph, Value};
use synth_solver::Limit;

use super::constant::Loader;
use super::fragment::Fragment;
use super::immediates::{Breadth, Immediates};
use super::judge::{Judge, Ruling};
use super::meter::{MICROSECOND, MILLISECOND, Meter, Ticks};
use super::operation::Price;
use super::puzzle::{Goal, Puzzle};
use super::sweep::sweep;
use super::trace::{Setting, Trace};
use super::walk::Pass;
use super::window::{Window, windows};
use synth_isa::term::simd::Lane;

/// A length of replacement, and the immediates to try.
type Stage = (usize, Breadth);

/// Every window goes through one stage before any goes through the next.
const STAGES: [Stage; 11] = {
    use Breadth::*;
    [
        (0, Narrow),
        (1, Rich),
        (2, Narrow),
        (2, Rich),
        (3, Narrow),
        (4, Bare),
        (3, Standard),
        (4, Narrow),
        (3, Rich),
        (5, Bare),
        (4, Standard),
    ]
};

/// The stages that take about a millisecond a window.
pub const QUICK_STAGES: usize = 4;
pub const ALL_STAGES: usize = STAGES.len();

/// A window is given up at a stage after so many candidates that were not proved.
const MAX_FAILURES: u8 = 6;

/// Code under improvement.
pub struct Refiner {
    /// It is proved, and costs as much as the best.
    current: Vec<Instruction>,
    /// By window and stage.
    efforts: FxHashMap<(u64, Stage), Effort>,
    /// The graphs that the random walk has been at.
    visited: FxHashSet<u64>,
    rng: Rng,
}

/// How far the search of one window has got.
#[derive(Default)]
struct Effort {
    /// [`MAX_FAILURES`] once there is no more to try.
    failures: u8,
    /// The first that is not finished.
    task: usize,
}

/// The current code on the samples.
struct Context<'a, L> {
    judge: &'a Judge<'a>,
    trace: Trace<'a, L>,
    windows: Vec<Window>,
}

impl Refiner {
    pub fn new(judge: &Judge<'_>) -> Self {
        Refiner {
            current: judge.best.clone(),
            efforts: FxHashMap::default(),
            visited: FxHashSet::default(),
            rng: Rng::with_seed(0x3a1c),
        }
    }

    /// Takes the windows through the first `stages`, until none improves.
    pub fn descend<L: Lane>(
        &mut self,
        judge: &mut Judge<'_>,
        stages: usize,
        meter: &mut Meter<'_>,
    ) -> Result<(), Limit> {
        while self
            .step::<L>(judge, meter, |own, context, meter| own.next_gain(context, stages, meter))?
        {
        }
        Ok(())
    }

    /// Rewrites random windows at no change in cost, and looks for a gain after each.
    pub fn wander<L: Lane>(
        &mut self,
        judge: &mut Judge<'_>,
        meter: &mut Meter<'_>,
    ) -> Result<(), Limit> {
        while self.step::<L>(judge, meter, Self::next_detour)? {
            self.descend::<L>(judge, QUICK_STAGES, meter)?;
        }
        Ok(())
    }

    /// Acts on what `look` finds in the current code. False if that is nothing.
    fn step<L: Lane>(
        &mut self,
        judge: &mut Judge<'_>,
        meter: &mut Meter<'_>,
        look: impl FnOnce(&mut Self, &Context<'_, L>, &mut Meter<'_>) -> Result<Option<Ruling>, Limit>,
    ) -> Result<bool, Limit> {
        let operations = judge.operations;
        if judge.bound() < operations.price(&self.current) {
            self.current = judge.best.clone();
        }
        let Ok(fragment) = Fragment::new(operations.dataflow, &judge.original.claim, &self.current)
        else {
            return Ok(false);
        };
        let setting = Setting::<L>::new(operations, &fragment, &judge.samples);
        let trace = setting.trace();
        let context = Context { judge, windows: windows(&trace), trace };
        meter.charge(setting.work() + 5 * MICROSECOND * context.windows.len() as Ticks)?;
        let Some(ruling) = look(self, &context, meter)? else { return Ok(false) };
        if let Ruling::Proved(code) = &ruling {
            self.current = code.clone();
        }
        if !matches!(&ruling, Ruling::Proved(code) | Ruling::Undecided(code) if operations.price(code) == judge.bound())
        {
            judge.record(ruling);
        }
        Ok(true)
    }

    fn next_gain<L: Lane>(
        &mut self,
        context: &Context<'_, L>,
        stages: usize,
        meter: &mut Meter<'_>,
    ) -> Result<Option<Ruling>, Limit> {
        // One hard window must not starve the others. It gets more when there is more to share.
        let share = (meter.left() / 2).max(10 * MILLISECOND);
        for stage in STAGES[..stages].iter().copied() {
            let mut roots = FxHashSet::default();
            let mut windows: Vec<&Window> = context.windows.iter().collect();
            // With no instruction to pay for, the smallest window of each root is enough.
            windows.retain(|window| stage.0 > 0 || roots.insert(window.root));
            if stage.0 > 2 {
                // A long search is likeliest to pay where there is much to gain from few values.
                windows.sort_by_key(|window| {
                    Reverse(window.price / window.given.len().max(1) as Price)
                });
            }
            for window in windows {
                let Effort { failures, task } =
                    self.efforts.entry((window.key, stage)).or_default();
                if *failures == MAX_FAILURES {
                    continue;
                }
                let accepts = |code: &[Instruction]| {
                    context.judge.operations.price(code) < context.judge.bound()
                };
                let attempt = Attempt {
                    window,
                    stage,
                    bound: window.price,
                    trims: *failures < 2,
                    accepts: &accepts,
                };
                match meter.within(share, |meter| context.search(&attempt, task, meter)) {
                    Ok(Some(ruling)) => {
                        *failures = if matches!(ruling, Ruling::Undecided(_)) {
                            MAX_FAILURES
                        } else {
                            *failures + 1
                        };
                        return Ok(Some(ruling));
                    }
                    Ok(None) => *failures = MAX_FAILURES,
                    Err(_) => meter.check()?,
                }
            }
        }
        Ok(None)
    }

    fn next_detour<L: Lane>(
        &mut self,
        context: &Context<'_, L>,
        meter: &mut Meter<'_>,
    ) -> Result<Option<Ruling>, Limit> {
        let judge = context.judge;
        self.visited.insert(judge.identity(&self.current));
        let mut windows: Vec<&Window> = context.windows.iter().collect();
        self.rng.shuffle(&mut windows);
        for window in windows {
            let accepts = |code: &[Instruction]| {
                judge.operations.price(code) <= judge.bound()
                    && !self.visited.contains(&judge.identity(code))
            };
            let stage = (window.dying.len().min(3), Breadth::Narrow);
            let attempt =
                Attempt { window, stage, bound: window.price + 1, trims: false, accepts: &accepts };
            match meter.within(20 * MILLISECOND, |meter| context.search(&attempt, &mut 0, meter)) {
                Ok(Some(ruling)) => return Ok(Some(ruling)),
                Ok(None) | Err(_) => meter.check()?,
            }
        }
        // A dead end: the way back is open again.
        self.visited.clear();
        Ok(None)
    }
}

/// One search of one window.
struct Attempt<'a> {
    window: &'a Window,
    stage: Stage,
    bound: Price,
    /// Whether to leave free the bits that seem not to matter.
    trims: bool,
    /// Whether the whole code that comes of it is wanted.
    accepts: &'a (dyn Fn(&[Instruction]) -> bool + Sync),
}

impl<L: Lane> Context<'_, L> {
    fn search(
        &self,
        attempt: &Attempt<'_>,
        task: &mut usize,
        meter: &mut Meter<'_>,
    ) -> Result<Option<Ruling>, Limit> {
        let &Attempt { window, stage: (length, breadth), bound, trims, .. } = attempt;
        let (judge, trace, graph) = (self.judge, &self.trace, &self.trace.setting.fragment.graph);
        let cheapest =
            judge.operations.searched().map(|operation| operation.price).min().unwrap_or(bound);
        if length as Price * cheapest >= bound {
            return Ok(None);
        }
        meter.charge((60 + 2 * graph.nodes.len() as Ticks) * MICROSECOND)?;
        let given = if length == 0 {
            window.independent(judge.operations.dataflow, graph)
        } else {
            window.given.clone()
        };
        let goals = window.goals(trace, &given, trims);
        let referee =
            |extended, meter: &mut Meter<'_>| self.referee(attempt, &goals, extended, meter);
        if let Some(shortcut) = self.shortcut(attempt, &goals, meter)?
            && let proved @ Some(Ruling::Proved(_)) = referee(shortcut, meter)
        {
            return Ok(proved);
        }
        let results: Vec<Value> = goals.iter().map(|goal| goal.value).collect();
        let immediates = Immediates::derive(trace, &window.dying, &results, breadth);
        let needed = if length > 2 { window.needed } else { 0 };
        let puzzle = Puzzle::new(trace, graph.clone(), (&given, needed), &goals, &immediates);
        let pass = Pass { length, bound, pruning: judge.pruning, solve: breadth == Breadth::Rich };
        sweep(&puzzle, pass, task, judge.threads, meter, &referee)
    }

    /// What no walk finds: that a store is overwritten later, or how to load a long constant.
    fn shortcut(
        &self,
        attempt: &Attempt<'_>,
        goals: &[Goal<Value>],
        meter: &mut Meter<'_>,
    ) -> Result<Option<Graph>, Limit> {
        let (operations, mut graph) =
            (self.judge.operations, self.trace.setting.fragment.graph.clone());
        let [Goal { value, .. }] = *goals else { return Ok(None) };
        let (class, word) = (
            graph.class(operations.dataflow, value),
            self.trace.values.constant(self.trace.id(value)),
        );
        let stand_in = match (attempt.stage, class, word) {
            ((0, _), Some(Class::Memory(_)), _) => graph.nodes[attempt.window.root]
                .args
                .iter()
                .copied()
                .find(|&arg| graph.class(operations.dataflow, arg) == class),
            ((1, Breadth::Rich), Some(class), Some(word)) => {
                Loader::new(operations, class).load(word, attempt.bound, &mut graph, meter)?
            }
            _ => None,
        };
        Ok(stand_in.map(|stand_in| Graph { outputs: [stand_in].into_iter().collect(), ..graph }))
    }

    fn referee(
        &self,
        attempt: &Attempt<'_>,
        goals: &[Goal<Value>],
        extended: Graph,
        meter: &mut Meter<'_>,
    ) -> Option<Ruling> {
        let (operations, fragment) = (self.judge.operations, self.trace.setting.fragment);
        meter.spent += MICROSECOND * extended.nodes.len() as Ticks;
        let graph = attempt.window.splice(operations.dataflow, &fragment.graph, extended, goals)?;
        let (code, _) = operations.dataflow.regalloc(&graph, &fragment.boundary)?;
        (attempt.accepts)(&code).then_some(())?;
        // A later candidate may give the same words and add no poison.
        self.judge.rule(fragment.code(), code, meter).filter(|own| !matches!(own, Ruling::Unplaced))
    }
}
