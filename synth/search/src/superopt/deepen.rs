//! Searches for a whole new fragment, at one length after another.
//!
//! The walk keeps one instruction of each behaviour on the samples. Any true solution then has a
//! stand-in that costs no more and passes the samples, so a walk that reports nothing rules out
//! every solution. A stand-in that is refuted rules out nothing: its counterexample joins the
//! samples and the search starts again. If the lanes run out, or a stand-in fails for want of
//! registers, it starts again and keeps every instruction.

use synth_isa::Instruction;
use synth_program::{Graph, Value};
use synth_solver::Limit;

use super::immediates::{Breadth, Immediates};
use super::judge::{Judge, Ruling};
use super::meter::{MICROSECOND, Meter};
use super::operation::Price;
use super::place::place;
use super::puzzle::{Goal, Puzzle};
use super::samples::Samples;
use super::scope::Scope;
use super::sweep::sweep;
use super::trace::{Setting, Trace};
use super::walk::Pass;
use super::{Progress, Pruning};
use synth_isa::term::simd::Lane;

/// A search that can be taken up again.
pub struct Deepening {
    breadth: Breadth,
    /// Whether it lists the code that costs the same as the best, too.
    lists: bool,
    pruning: Pruning,
    /// Fixed at the start, and known once it has run.
    immediates: Option<Immediates>,
    pub scope: Option<Scope>,
    /// All passes since the last start have used these.
    samples: Samples,
    restarts: usize,
    /// The judge's count of refuted doubts at the last start.
    dispelled: usize,
    /// All shorter code has been tried. Starting again with more samples does not undo that.
    reached: usize,
    /// The pass under way, its bound and its first unfinished task.
    length: usize,
    bound: Price,
    task: usize,
    /// Whether nothing of this length or more is cheap enough.
    is_complete: bool,
}

impl Deepening {
    pub fn new(judge: &Judge<'_>, breadth: Breadth) -> Self {
        Deepening {
            breadth,
            lists: false,
            pruning: judge.pruning,
            immediates: None,
            scope: None,
            samples: judge.samples.clone(),
            restarts: 0,
            dispelled: 0,
            reached: 0,
            length: 0,
            bound: 0,
            task: 0,
            is_complete: false,
        }
    }

    /// One that meets every graph in the standard scope that costs no more than the best.
    pub fn listing(judge: &Judge<'_>) -> Self {
        let pruning = Pruning { merge: false, ..judge.pruning };
        Deepening { lists: true, pruning, ..Deepening::new(judge, Breadth::Standard) }
    }

    /// Whether it has met everything within its bound, and none of that is undecided.
    pub fn is_settled(&self, judge: &Judge<'_>) -> bool {
        self.is_complete && !self.is_stale(judge) && !judge.is_in_doubt(self.target(judge))
    }

    /// All code with fewer instructions than this has been tried.
    pub fn reached(&self, judge: &Judge<'_>) -> usize {
        if self.is_stale(judge) { 0 } else { self.reached }
    }

    /// A stand-in that was in doubt may have been refuted, or a list be of a cost that is beaten.
    fn is_stale(&self, judge: &Judge<'_>) -> bool {
        self.dispelled != judge.dispelled || (self.lists && self.bound != self.target(judge))
    }

    fn target(&self, judge: &Judge<'_>) -> Price {
        judge.bound() + Price::from(self.lists)
    }

    /// Searches on, up to `max_length`.
    pub fn advance<L: Lane>(
        &mut self,
        judge: &mut Judge<'_>,
        max_length: usize,
        meter: &mut Meter<'_>,
    ) -> Result<(), Limit> {
        loop {
            if self.is_stale(judge) {
                self.reached = 0;
                self.restart(judge);
            }
            // Tasks are numbered by what the bound affords.
            if self.bound != self.target(judge) {
                (self.bound, self.task) = (self.target(judge), 0);
            }
            if self.is_complete || self.length > max_length {
                return Ok(());
            }
            let Some(ruling) = self.run_passes::<L>(judge, max_length, meter)? else { continue };
            let (refuted, unplaced) =
                (matches!(ruling, Ruling::Refuted(_)), matches!(ruling, Ruling::Unplaced));
            judge.record(ruling);
            if unplaced || (refuted && !self.is_out_of_lanes()) {
                self.restarts += usize::from(refuted);
                self.pruning.merge &= !unplaced && !self.is_out_of_lanes();
                self.restart(judge);
            }
        }
    }

    fn is_out_of_lanes(&self) -> bool {
        self.restarts >= self.samples.room()
    }

    fn restart(&mut self, judge: &Judge<'_>) {
        (self.samples, self.dispelled) = (judge.samples.clone(), judge.dispelled);
        (self.length, self.task, self.is_complete) = (0, 0, false);
    }

    /// Runs passes until one has a ruling.
    fn run_passes<L: Lane>(
        &mut self,
        judge: &Judge<'_>,
        max_length: usize,
        meter: &mut Meter<'_>,
    ) -> Result<Option<Ruling>, Limit> {
        let samples = self.samples.clone();
        let setting = Setting::<L>::new(judge.operations, judge.original, &samples);
        let puzzle = self.puzzle(&setting.trace());
        self.scope.get_or_insert_with(|| Scope::of(&puzzle));
        meter.charge(setting.work() + 60 * MICROSECOND)?;

        loop {
            self.is_complete = puzzle.floor(self.length) >= self.bound;
            if self.is_complete || self.length > max_length {
                return Ok(None);
            }
            let solve = self.breadth == Breadth::Rich;
            let (pass, mut task) = (
                Pass { length: self.length, bound: self.bound, pruning: self.pruning, solve },
                self.task,
            );
            let referee = |graph, meter: &mut Meter<'_>| self.referee(judge, &graph, meter);
            let ruling = sweep(&puzzle, pass, &mut task, judge.threads, meter, &referee);
            self.task = task;
            if !matches!(ruling, Ok(None)) {
                return ruling;
            }
            if self.breadth == Breadth::Standard && !self.lists && self.length >= self.reached {
                (judge.progress)(Progress::Searched(self.length));
            }
            (self.length, self.task) = (self.length + 1, 0);
            self.reached = self.reached.max(self.length);
        }
    }

    fn puzzle<'a, L: Lane>(&mut self, trace: &Trace<'a, L>) -> Puzzle<'a, L> {
        let (graph, boundary) = (&trace.setting.fragment.graph, &trace.setting.fragment.boundary);
        let nodes: Vec<usize> = (0..graph.nodes.len()).collect();
        let immediates = self
            .immediates
            .get_or_insert_with(|| Immediates::derive(trace, &nodes, &graph.outputs, self.breadth));
        let needed = &self.samples.needed;
        let inputs = needed
            .iter()
            .copied()
            .chain((0..graph.inputs.len()).filter(|input| !needed.contains(input)));
        let given: Vec<Value> = inputs.clone().map(|input| Value::Input(input as u16)).collect();
        let goal = |(n, &value): (usize, &Value)| {
            let in_place =
                inputs.clone().filter(|&input| boundary.inputs[input] == boundary.outputs[n]);
            Goal {
                value,
                care: trace.live_bits(n),
                holders: in_place.map(|input| Value::Input(input as u16)).collect(),
            }
        };
        let goals: Vec<_> = graph.outputs.iter().enumerate().map(goal).collect();
        let base = Graph { inputs: graph.inputs.clone(), ..Graph::default() };
        Puzzle::new(trace, base, (&given, needed.len()), &goals, immediates)
    }

    fn referee(&self, judge: &Judge<'_>, graph: &Graph, meter: &mut Meter<'_>) -> Option<Ruling> {
        meter.spent += 5 * MICROSECOND;
        let code = match self.code_for(judge, graph) {
            Some(code) if code.len() == graph.nodes.len() => code,
            _ if self.pruning.merge && self.breadth == Breadth::Standard => {
                return Some(Ruling::Unplaced);
            }
            with_copies => {
                with_copies.filter(|code| judge.operations.price(code) < judge.bound())?
            }
        };
        let is_known = (self.lists && judge.has_listed(&code))
            || (self.is_out_of_lanes() && judge.is_refuted(&code, meter));
        let ruling = (!is_known).then(|| judge.rule(judge.original.code(), code, meter))??;
        // Unless it stood in for others, code that cannot be used is only passed over.
        (self.pruning.merge || !matches!(ruling, Ruling::Unplaced)).then_some(ruling)
    }

    /// Code with no added copy if that is possible.
    fn code_for(&self, judge: &Judge<'_>, graph: &Graph) -> Option<Vec<Instruction>> {
        let (dataflow, boundary) = (judge.operations.dataflow, &judge.original.boundary);
        let order: Vec<u16> = (0..graph.nodes.len() as u16).collect();
        let scheduled = dataflow.schedule(graph.clone(), order, &[]);
        let assigned =
            scheduled.and_then(|graph| dataflow.regalloc(&graph, boundary)).map(|(code, _)| code);
        if assigned.as_ref().is_some_and(|code| code.len() == graph.nodes.len())
            || graph.nodes.len() > self.length
        {
            return assigned;
        }
        place(dataflow, graph, boundary).or(assigned)
    }
}
