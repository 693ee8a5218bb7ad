//! Local search: improves code one cut at a time, where it is too long to search for as a whole.
//!
//! A cut is searched on the values that it has in context, and the whole code is proved again. So a
//! replacement may rely on what earlier code ensures and on what later code ignores. A random walk
//! over rewrites of equal cost leaves local minima.

use std::cmp::Reverse;

use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};
use synth_isa::Instruction;
use synth_isa::term::budget::{Limit, MICROSECOND, Meter, Ticks};
use synth_isa::term::simd::Lane;
use synth_program::{Class, Graph, Value};

use super::cegis::{Cegis, Decision};
use super::constant::Loader;
use super::cut::{Cut, cuts};
use super::enumerate::Pass;
use super::fragment::Fragment;
use super::immediates::{Breadth, Immediates};
use super::operation::Price;
use super::parallel::find_first;
use super::synthesis_problem::{Goal, SynthesisProblem};
use super::trace::{Setting, Trace};
use crate::config::CONFIG;

/// A length of replacement, and the immediates to try.
type Stage = (usize, Breadth);

/// Every cut goes through one stage before any goes through the next.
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

/// The stages that take about a millisecond a cut.
pub const QUICK_STAGES: usize = 4;
pub const ALL_STAGES: usize = STAGES.len();

/// Code under improvement.
pub struct LocalSearch {
    /// The code that is being rewritten. It is proved, and costs as much as the best.
    current: Vec<Instruction>,
    /// How far each cut has been searched, by its key and the stage.
    efforts: FxHashMap<(u64, Stage), Effort>,
    /// The graphs that the random walk has been at.
    visited: FxHashSet<u64>,
    rng: Rng,
}

/// How far the search of one cut has got.
#[derive(Default)]
struct Effort {
    /// How many candidates were not proved; `CONFIG.cut_failures` once there is no more to try.
    failures: u8,
    /// The first task of the enumeration that is not finished.
    task: usize,
}

/// The current code on the samples.
struct Context<'a, L> {
    cegis: &'a Cegis<'a>,
    trace: Trace<'a, L>,
    cuts: Vec<Cut>,
}

impl LocalSearch {
    pub fn new(cegis: &Cegis<'_>) -> Self {
        LocalSearch {
            current: cegis.best.clone(),
            efforts: FxHashMap::default(),
            visited: FxHashSet::default(),
            rng: Rng::with_seed(0x3a1c),
        }
    }

    /// Takes the cuts through the first `stages`, until none improves.
    pub fn descend<L: Lane>(
        &mut self,
        cegis: &mut Cegis<'_>,
        stages: usize,
        meter: &Meter<'_>,
    ) -> Result<(), Limit> {
        let look = |search: &mut Self, context: &Context<'_, L>, meter: &Meter<'_>| {
            search.next_gain(context, stages, meter)
        };
        while self.step::<L>(cegis, meter, look)? {}
        Ok(())
    }

    /// Rewrites random cuts at no change in cost, and looks for a gain after each.
    pub fn random_walk<L: Lane>(
        &mut self,
        cegis: &mut Cegis<'_>,
        meter: &Meter<'_>,
    ) -> Result<(), Limit> {
        while self.step::<L>(cegis, meter, Self::next_detour)? {
            self.descend::<L>(cegis, QUICK_STAGES, meter)?;
        }
        Ok(())
    }

    /// Acts on what `look` finds in the current code. False if that is nothing.
    fn step<L: Lane>(
        &mut self,
        cegis: &mut Cegis<'_>,
        meter: &Meter<'_>,
        look: impl FnOnce(&mut Self, &Context<'_, L>, &Meter<'_>) -> Result<Option<Decision>, Limit>,
    ) -> Result<bool, Limit> {
        let operations = cegis.operations;
        if cegis.bound() < operations.price(&self.current) {
            self.current = cegis.best.clone();
        }
        let Ok(fragment) = Fragment::new(operations.dataflow, &cegis.original.claim, &self.current)
        else {
            return Ok(false);
        };
        let setting = Setting::<L>::new(operations, &fragment, &cegis.samples);
        let trace = setting.trace();
        let context = Context { cegis, cuts: cuts(&trace), trace };
        meter.charge(setting.work() + 5 * MICROSECOND * context.cuts.len() as Ticks)?;
        let Some(decision) = look(self, &context, meter)? else { return Ok(false) };
        if let Decision::Proved(code) = &decision {
            self.current = code.clone();
        }
        if !matches!(&decision, Decision::Proved(code) | Decision::Undecided(code) if operations.price(code) == cegis.bound())
        {
            cegis.record(decision);
        }
        Ok(true)
    }

    fn next_gain<L: Lane>(
        &mut self,
        context: &Context<'_, L>,
        stages: usize,
        meter: &Meter<'_>,
    ) -> Result<Option<Decision>, Limit> {
        // One hard cut must not starve the others. It gets more when there is more to share.
        let share = (meter.left() / 2).max(CONFIG.cut_work);
        for stage in STAGES[..stages].iter().copied() {
            let mut roots = FxHashSet::default();
            let mut cuts: Vec<&Cut> = context.cuts.iter().collect();
            // With no instruction to pay for, the smallest cut of each root is enough.
            cuts.retain(|cut| stage.0 > 0 || roots.insert(cut.root));
            if stage.0 > 2 {
                // A long search is likeliest to pay where there is much to gain from few values.
                cuts.sort_by_key(|cut| Reverse(cut.price / cut.given.len().max(1) as Price));
            }
            for cut in cuts {
                let Effort { failures, task } = self.efforts.entry((cut.key, stage)).or_default();
                if *failures == CONFIG.cut_failures {
                    continue;
                }
                let accepts = |code: &[Instruction]| {
                    context.cegis.operations.price(code) < context.cegis.bound()
                };
                let trims = *failures < 2;
                let attempt = Attempt { cut, stage, bound: cut.price, trims, accepts: &accepts };
                match meter.with_share(share, |meter| context.search(&attempt, task, meter)) {
                    Ok(Some(decision)) => {
                        let is_hard = matches!(decision, Decision::Undecided(_));
                        *failures = if is_hard { CONFIG.cut_failures } else { *failures + 1 };
                        return Ok(Some(decision));
                    }
                    Ok(None) => *failures = CONFIG.cut_failures,
                    Err(limit) => {
                        tracing::debug!(%limit, cut.root, ?stage, "the search of a cut stopped early");
                        meter.check()?;
                    }
                }
            }
        }
        Ok(None)
    }

    fn next_detour<L: Lane>(
        &mut self,
        context: &Context<'_, L>,
        meter: &Meter<'_>,
    ) -> Result<Option<Decision>, Limit> {
        let cegis = context.cegis;
        self.visited.insert(cegis.identity(&self.current));
        let mut cuts: Vec<&Cut> = context.cuts.iter().collect();
        self.rng.shuffle(&mut cuts);
        for cut in cuts {
            let accepts = |code: &[Instruction]| {
                cegis.operations.price(code) <= cegis.bound()
                    && !self.visited.contains(&cegis.identity(code))
            };
            let stage = (cut.dying.len().min(3), Breadth::Narrow);
            let attempt =
                Attempt { cut, stage, bound: cut.price + 1, trims: false, accepts: &accepts };
            match meter
                .with_share(CONFIG.detour_work, |meter| context.search(&attempt, &mut 0, meter))
            {
                Ok(Some(decision)) => return Ok(Some(decision)),
                Ok(None) | Err(_) => meter.check()?,
            }
        }
        // A dead end: the way back is open again.
        self.visited.clear();
        Ok(None)
    }
}

/// One search of one cut.
struct Attempt<'a> {
    cut: &'a Cut,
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
        meter: &Meter<'_>,
    ) -> Result<Option<Decision>, Limit> {
        let &Attempt { cut, stage: (length, breadth), bound, trims, .. } = attempt;
        let (cegis, trace, graph) = (self.cegis, &self.trace, &self.trace.setting.fragment.graph);
        let cheapest =
            cegis.operations.searched().map(|operation| operation.price).min().unwrap_or(bound);
        if length as Price * cheapest >= bound {
            return Ok(None);
        }
        meter.charge((60 + 2 * graph.nodes.len() as Ticks) * MICROSECOND)?;
        let given = if length == 0 {
            cut.independent(cegis.operations.dataflow, graph)
        } else {
            cut.given.clone()
        };
        let goals = cut.goals(trace, &given, trims);
        let verifier = |extended, meter: &Meter<'_>| self.verify(attempt, &goals, extended, meter);
        if let Some(shortcut) = self.shortcut(attempt, &goals, meter)?
            && let proved @ Some(Decision::Proved(_)) = verifier(shortcut, meter)
        {
            return Ok(proved);
        }
        let results: Vec<Value> = goals.iter().map(|goal| goal.value).collect();
        let immediates = Immediates::derive(trace, &cut.dying, &results, breadth);
        let needed = if length > 2 { cut.needed } else { 0 };
        let problem =
            SynthesisProblem::new(trace, graph.clone(), (&given, needed), &goals, &immediates);
        let pass = Pass { length, bound, pruning: cegis.pruning, solve: breadth == Breadth::Rich };
        find_first(&problem, pass, task, cegis.threads, meter, &verifier)
    }

    /// What no enumeration finds: that a store is overwritten, or how to load a long constant.
    fn shortcut(
        &self,
        attempt: &Attempt<'_>,
        goals: &[Goal<Value>],
        meter: &Meter<'_>,
    ) -> Result<Option<Graph>, Limit> {
        let (operations, mut graph) =
            (self.cegis.operations, self.trace.setting.fragment.graph.clone());
        let [Goal { value, .. }] = *goals else { return Ok(None) };
        let class = graph.class(operations.dataflow, value);
        let word = self.trace.values.constant(self.trace.id(value));
        let stand_in = match (attempt.stage, class, word) {
            ((0, _), Some(Class::Memory(_)), _) => {
                let mut args = graph.nodes[attempt.cut.root].args.iter().copied();
                args.find(|&arg| graph.class(operations.dataflow, arg) == class)
            }
            ((1, Breadth::Rich), Some(class), Some(word)) => {
                Loader::new(operations, class).load(word, attempt.bound, &mut graph, meter)?
            }
            _ => None,
        };
        Ok(stand_in.map(|stand_in| Graph { outputs: [stand_in].into_iter().collect(), ..graph }))
    }

    fn verify(
        &self,
        attempt: &Attempt<'_>,
        goals: &[Goal<Value>],
        extended: Graph,
        meter: &Meter<'_>,
    ) -> Option<Decision> {
        let (operations, fragment) = (self.cegis.operations, self.trace.setting.fragment);
        meter.record(MICROSECOND * extended.nodes.len() as Ticks);
        let graph = attempt.cut.splice(operations.dataflow, &fragment.graph, extended, goals)?;
        let (code, _) = operations.dataflow.regalloc(&graph, &fragment.boundary)?;
        if !(attempt.accepts)(&code) {
            return None;
        }
        // A later candidate may give the same words and add no poison.
        self.cegis
            .verify(fragment.code(), code, meter)
            .filter(|decision| !matches!(decision, Decision::Unusable))
    }
}
