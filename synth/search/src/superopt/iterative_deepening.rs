//! Iterative deepening: enumerates replacements for a whole fragment, at one length after another.
//!
//! The enumeration prunes by observational equivalence: of instructions that give the same values
//! on the samples, it keeps one. Any true solution then has a *stand-in* that costs no more and
//! passes the samples, so a pass that finds nothing rules out every solution. A stand-in that is
//! refuted rules out nothing: its counterexample joins the samples and the search starts again. If
//! the lanes run out, or a stand-in lacks registers, it starts again and keeps every instruction.

use synth_isa::Instruction;
use synth_isa::term::budget::{Limit, MICROSECOND, Meter};
use synth_isa::term::simd::Lane;
use synth_program::{Graph, Value};

use super::cegis::{Cegis, Decision};
use super::enumerate::Pass;
use super::exact_regalloc::exact_regalloc;
use super::immediates::{Breadth, Immediates};
use super::operation::Price;
use super::parallel::find_first;
use super::samples::Samples;
use super::scope::Scope;
use super::synthesis_problem::{Goal, SynthesisProblem};
use super::trace::{Setting, Trace};
use super::{Progress, Pruning};

/// A search that can be taken up again.
pub struct IterativeDeepening {
    breadth: Breadth,
    /// Whether it lists the code that costs the same as the best, too.
    lists: bool,
    pruning: Pruning,
    /// The immediates to try. They are derived for the first pass, and then stay the same.
    immediates: Option<Immediates>,
    pub scope: Option<Scope>,
    /// The samples that all passes since the last restart have used.
    samples: Samples,
    restarts: usize,
    /// [`Cegis::refuted_later`] at the last restart.
    refuted_later: usize,
    /// All shorter code has been tried. Starting again with more samples does not undo that.
    reached: usize,
    /// The pass under way, its bound and its first unfinished task.
    length: usize,
    bound: Price,
    task: usize,
    /// Whether nothing of this length or more is cheap enough.
    is_complete: bool,
}

impl IterativeDeepening {
    pub fn new(cegis: &Cegis<'_>, breadth: Breadth) -> Self {
        IterativeDeepening {
            breadth,
            lists: false,
            pruning: cegis.pruning,
            immediates: None,
            scope: None,
            samples: cegis.samples.clone(),
            restarts: 0,
            refuted_later: 0,
            reached: 0,
            length: 0,
            bound: 0,
            task: 0,
            is_complete: false,
        }
    }

    /// A search that lists every graph in the standard scope that costs no more than the best.
    pub fn listing(cegis: &Cegis<'_>) -> Self {
        let pruning = Pruning { merge: false, ..cegis.pruning };
        IterativeDeepening {
            lists: true,
            pruning,
            ..IterativeDeepening::new(cegis, Breadth::Standard)
        }
    }

    /// Whether it has met everything within its bound, and none of that is undecided.
    pub fn is_settled(&self, cegis: &Cegis<'_>) -> bool {
        self.is_complete && !self.is_stale(cegis) && !cegis.has_undecided(self.target(cegis))
    }

    /// All code with fewer instructions than this has been tried.
    pub fn reached(&self, cegis: &Cegis<'_>) -> usize {
        if self.is_stale(cegis) { 0 } else { self.reached }
    }

    /// Whether an undecided stand-in has since been refuted, or the listed cost has been beaten.
    fn is_stale(&self, cegis: &Cegis<'_>) -> bool {
        self.refuted_later != cegis.refuted_later
            || (self.lists && self.bound != self.target(cegis))
    }

    fn target(&self, cegis: &Cegis<'_>) -> Price {
        cegis.bound() + Price::from(self.lists)
    }

    /// Searches on, up to `max_length`.
    pub fn advance<L: Lane>(
        &mut self,
        cegis: &mut Cegis<'_>,
        max_length: usize,
        meter: &Meter<'_>,
    ) -> Result<(), Limit> {
        loop {
            if self.is_stale(cegis) {
                self.reached = 0;
                self.restart(cegis);
            }
            // Tasks are numbered by what the bound affords.
            if self.bound != self.target(cegis) {
                (self.bound, self.task) = (self.target(cegis), 0);
            }
            if self.is_complete || self.length > max_length {
                return Ok(());
            }
            let Some(decision) = self.run_passes::<L>(cegis, max_length, meter)? else { continue };
            let (refuted, unusable) =
                (matches!(decision, Decision::Refuted(_)), matches!(decision, Decision::Unusable));
            cegis.record(decision);
            if unusable || (refuted && !self.is_out_of_lanes()) {
                self.restarts += usize::from(refuted);
                self.pruning.merge &= !unusable && !self.is_out_of_lanes();
                self.restart(cegis);
            }
        }
    }

    fn is_out_of_lanes(&self) -> bool {
        self.restarts >= self.samples.room()
    }

    fn restart(&mut self, cegis: &Cegis<'_>) {
        (self.samples, self.refuted_later) = (cegis.samples.clone(), cegis.refuted_later);
        (self.length, self.task, self.is_complete) = (0, 0, false);
    }

    /// Runs passes until one has a decision.
    fn run_passes<L: Lane>(
        &mut self,
        cegis: &Cegis<'_>,
        max_length: usize,
        meter: &Meter<'_>,
    ) -> Result<Option<Decision>, Limit> {
        let samples = self.samples.clone();
        let setting = Setting::<L>::new(cegis.operations, cegis.original, &samples);
        let problem = self.problem(&setting.trace());
        self.scope.get_or_insert_with(|| Scope::of(&problem));
        meter.charge(setting.work() + 60 * MICROSECOND)?;

        loop {
            self.is_complete = problem.floor(self.length) >= self.bound;
            if self.is_complete || self.length > max_length {
                return Ok(None);
            }
            let solve = self.breadth == Breadth::Rich;
            let pass =
                Pass { length: self.length, bound: self.bound, pruning: self.pruning, solve };
            let mut task = self.task;
            let verifier = |graph, meter: &Meter<'_>| self.verify(cegis, &graph, meter);
            let decision = find_first(&problem, pass, &mut task, cegis.threads, meter, &verifier);
            self.task = task;
            if !matches!(decision, Ok(None)) {
                return decision;
            }
            if self.breadth == Breadth::Standard && !self.lists && self.length >= self.reached {
                (cegis.progress)(Progress::Searched(self.length));
            }
            (self.length, self.task) = (self.length + 1, 0);
            self.reached = self.reached.max(self.length);
        }
    }

    fn problem<'a, L: Lane>(&mut self, trace: &Trace<'a, L>) -> SynthesisProblem<'a, L> {
        let (graph, boundary) = (&trace.setting.fragment.graph, &trace.setting.fragment.boundary);
        let nodes: Vec<usize> = (0..graph.nodes.len()).collect();
        let immediates = self
            .immediates
            .get_or_insert_with(|| Immediates::derive(trace, &nodes, &graph.outputs, self.breadth));
        let needed = &self.samples.needed;
        let others = (0..graph.inputs.len()).filter(|input| !needed.contains(input));
        let inputs = needed.iter().copied().chain(others);
        let given: Vec<Value> = inputs.clone().map(|input| Value::Input(input as u16)).collect();
        let goal = |(n, &value): (usize, &Value)| {
            let in_place =
                inputs.clone().filter(|&input| boundary.inputs[input] == boundary.outputs[n]);
            let holders = in_place.map(|input| Value::Input(input as u16)).collect();
            Goal { value, care: trace.live_bits(n), holders }
        };
        let goals: Vec<_> = graph.outputs.iter().enumerate().map(goal).collect();
        let base = Graph { inputs: graph.inputs.clone(), ..Graph::default() };
        SynthesisProblem::new(trace, base, (&given, needed.len()), &goals, immediates)
    }

    fn verify(&self, cegis: &Cegis<'_>, graph: &Graph, meter: &Meter<'_>) -> Option<Decision> {
        meter.record(5 * MICROSECOND);
        let code = match self.code_for(cegis, graph) {
            Some(code) if code.len() == graph.nodes.len() => code,
            _ if self.pruning.merge && self.breadth == Breadth::Standard => {
                return Some(Decision::Unusable);
            }
            with_copies => {
                with_copies.filter(|code| cegis.operations.price(code) < cegis.bound())?
            }
        };
        let is_known = (self.lists && cegis.has_listed(&code))
            || (self.is_out_of_lanes() && cegis.is_refuted(&code, meter));
        let decision = (!is_known).then(|| cegis.verify(cegis.original.code(), code, meter))??;
        // Unless it stood in for others, code that cannot be used is only passed over.
        (self.pruning.merge || !matches!(decision, Decision::Unusable)).then_some(decision)
    }

    /// Code with no added copy if that is possible.
    fn code_for(&self, cegis: &Cegis<'_>, graph: &Graph) -> Option<Vec<Instruction>> {
        let (dataflow, boundary) = (cegis.operations.dataflow, &cegis.original.boundary);
        let order: Vec<u16> = (0..graph.nodes.len() as u16).collect();
        let scheduled = dataflow.schedule(graph.clone(), order, &[]);
        let assigned =
            scheduled.and_then(|graph| dataflow.regalloc(&graph, boundary)).map(|(code, _)| code);
        if assigned.as_ref().is_some_and(|code| code.len() == graph.nodes.len())
            || graph.nodes.len() > self.length
        {
            return assigned;
        }
        exact_regalloc(dataflow, graph, boundary).or(assigned)
    }
}
