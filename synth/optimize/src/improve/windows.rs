//! Replaces windows by what the table or a search makes of them. Programs repeat themselves, so
//! each window is worked out once in its canonical form.

use std::sync::Arc;

use rayon::prelude::*;
use synth_isa::{Claim, Instruction, Reg};
use synth_program::{
    Action, Assumption, Boundary, Graph, MAX_WINDOW, Spelled, Step, Value, Window, Windows,
    step_backward,
};

use super::editor::{Edit, Editor};
use super::memo::Memo;
use super::{Improver, Why};
use synth_check::within;
use synth_search::rewrite::Reason;
use synth_search::superopt::{Aim, Options};

/// The work that a search may take for each instruction of a window.
const WORK: u64 = 2_500;
/// The windows of a block of more steps than this are searched on all threads.
const LONG_BLOCK: usize = 64;

/// A window, with what is known of its inputs and the bits of its result that matter.
type Task = (Graph, Vec<Assumption>, u64);

#[derive(Default)]
pub struct Answers {
    spellings: Memo<Graph, Option<Arc<Spelled>>>,
    by_rules: Memo<Graph, Option<Arc<Answer>>>,
    by_search: Memo<Task, Option<Arc<Answer>>>,
}

/// A cheaper graph for a window.
struct Answer {
    graph: Graph,
    reasons: Vec<Reason>,
}

/// What came of one window.
enum Outcome {
    /// Nothing is cheaper, and so nothing is for a part of it.
    Settled,
    /// Something is cheaper, but not with the registers that there are here.
    Stuck,
    Changed,
}

impl Editor<'_> {
    /// From the end, the largest windows first.
    pub fn rewrite_windows(&mut self) {
        let searches = self.tools.searcher.is_some();
        if searches && self.steps.len() > LONG_BLOCK && rayon::current_num_threads() > 1 {
            self.search_ahead();
        }
        let mut settled = vec![false; self.steps.len()];
        for root in (0..self.steps.len()).rev() {
            let mut limit = MAX_WINDOW;
            while root < self.steps.len()
                && !settled[root]
                && let Some(window) = self.windows().at(root, limit)
            {
                match self.rewrite(&window) {
                    Outcome::Settled => {
                        window.members.iter().for_each(|&member| settled[member] = true)
                    }
                    Outcome::Stuck if window.members.len() > 1 => limit = window.members.len() - 1,
                    Outcome::Stuck => break,
                    Outcome::Changed => {
                        settled = vec![false; self.steps.len().max(root + 1)];
                        limit = MAX_WINDOW;
                    }
                }
            }
        }
    }

    fn windows(&self) -> Windows<'_> {
        Windows { dataflow: self.tools.optimizer.dataflow, steps: &self.steps, live: &self.live }
    }

    /// Searches the windows that will be asked about if nothing changes. That only fills the memo.
    fn search_ahead(&mut self) {
        let (tools, mut tasks) = (self.tools, Vec::new());
        let mut covered = vec![false; self.steps.len()];
        for root in (0..self.steps.len()).rev() {
            if !covered[root]
                && let Some(window) = self.windows().at(root, MAX_WINDOW)
                && let Some(spelled) = tools.spelling(&window.graph)
            {
                window.members.iter().for_each(|&member| covered[member] = true);
                tasks.extend(self.task(&window, &spelled).map(|task| (task, spelled)));
            }
        }
        let tasks = tasks.into_par_iter().with_max_len(1);
        tasks.for_each(|(task, spelled)| drop(tools.searched(task, &spelled)));
    }

    /// What to search for; `None` if there is no search, or nothing to gain.
    fn task(&mut self, window: &Window, spelled: &Spelled) -> Option<Task> {
        let (machine, graph) = (self.machine, &window.graph);
        let is_trivial = matches!(&graph.nodes[..], [only] if machine[only.opcode].cost.time <= 1);
        (self.tools.searcher.is_some() && !is_trivial).then_some(())?;
        let mut known = Vec::new();
        for (&(register, reader), &own) in window.inputs.iter().zip(&spelled.inputs) {
            let facts = self.facts(reader).about(machine, &[register]);
            known.extend(facts.into_iter().map(|fact| fact.renamed(|_| own)));
        }
        let demanded = self.live[window.members[window.members.len() - 1] + 1].bits(window.output);
        Some((graph.clone(), known, demanded))
    }

    fn rewrite(&mut self, window: &Window) -> Outcome {
        let (tools, graph) = (self.tools, &window.graph);
        let Some(spelled) = tools.spelling(graph) else { return Outcome::Stuck };
        let by_rules =
            tools.answers.by_rules.get(graph.clone(), || tools.apply_rules(graph, &spelled));
        if by_rules.as_ref().is_some_and(|answer| self.place(window, answer, false)) {
            return Outcome::Changed;
        }
        let by_search = self.task(window, &spelled).and_then(|task| tools.searched(task, &spelled));
        match by_search {
            Some(answer) if self.place(window, &answer, true) => Outcome::Changed,
            None if by_rules.is_none() => Outcome::Settled,
            _ => Outcome::Stuck,
        }
    }

    /// Puts the answer where one of the members stood, the last for choice.
    fn place(&mut self, window: &Window, answer: &Answer, uses_facts: bool) -> bool {
        let range = window.members[0]..window.members[window.members.len() - 1] + 1;
        let options = window.members.iter().rev().filter_map(|&at| self.placed(window, answer, at));
        let cheapest =
            options.min_by_key(|steps| self.tools.optimizer.metric.rank(self.costs(&[], steps)[1]));
        cheapest.is_some_and(|steps| {
            self.commit(Edit {
                range,
                steps,
                why: Why::Window(answer.reasons.clone()),
                uses_facts,
                is_guess: false,
            })
        })
    }

    /// The window's range without its members, and with the answer in place of the one `at`.
    fn placed(&self, window: &Window, answer: &Answer, at: usize) -> Option<Vec<Step>> {
        let (machine, members) = (self.machine, &window.members);
        let (first, root) = (members[0], members[members.len() - 1]);
        let others = |from: usize, to: usize| {
            (from..to).filter(|own| !members.contains(own)).map(|own| &self.steps[own])
        };
        let is_written =
            |register, from, to| others(from, to).any(|step| step.writes(machine, register));
        let values =
            answer.graph.nodes.iter().flat_map(|node| &node.args).chain(&answer.graph.outputs);
        let used = |(&input, position): (&(Reg, usize), u16)| {
            values.clone().any(|&own| own == Value::Input(position)).then_some(input)
        };
        let inputs: Vec<Option<(Reg, usize)>> = window.inputs.iter().zip(0..).map(used).collect();
        let mut live = self.live[root + 1].clone();
        live.set(window.output, 0);
        others(at, root)
            .rev()
            .for_each(|step| step_backward(machine, self.function, step, &mut live));
        let is_output_busy =
            at < root && (live.contains(window.output) || is_written(window.output, at, root));
        if is_output_busy
            || inputs
                .iter()
                .flatten()
                .any(|&(register, reader)| is_written(register, reader.min(at), reader.max(at)))
        {
            return None;
        }
        let code: Vec<Instruction> =
            members.iter().filter_map(|&own| self.steps[own].free()).cloned().collect();
        let spare = machine.written(&code).into_iter().chain(self.function.scratch.iter().copied());
        let boundary = Boundary {
            inputs: inputs.iter().map(|own| own.map(|(register, _)| register)).collect(),
            outputs: vec![Some(window.output)],
            writable: [window.output]
                .into_iter()
                .chain(spare.filter(|&own| !live.contains(own)))
                .collect(),
        };
        let (code, _) = self.tools.optimizer.dataflow.regalloc(&answer.graph, &boundary)?;
        let new = code
            .into_iter()
            .map(|own| Step { origin: self.steps[at].origin, action: Action::Free(own) });
        Some(others(first, at).cloned().chain(new).chain(others(at, root).cloned()).collect())
    }
}

impl Improver<'_> {
    fn spelling(&self, graph: &Graph) -> Option<Arc<Spelled>> {
        let spell = || self.optimizer.dataflow.spell(graph).map(Arc::new);
        self.answers.spellings.get(graph.clone(), spell)
    }

    fn searched(&self, task: Task, window: &Spelled) -> Option<Arc<Answer>> {
        self.answers.by_search.get(task.clone(), || self.search(&task, window))
    }

    fn apply_rules(&self, graph: &Graph, window: &Spelled) -> Option<Arc<Answer>> {
        let (code, changes) =
            self.optimizer
                .descend(&window.code, &window.live(self.machine(), u64::MAX), |_, _| true);
        let reasons = changes.into_iter().flat_map(|change| change.reasons).collect();
        Some(Arc::new(Answer {
            graph: self.optimizer.dataflow.replacement(graph, window, &code)?,
            reasons,
        }))
    }

    fn search(&self, (graph, known, demanded): &Task, window: &Spelled) -> Option<Arc<Answer>> {
        let claim = Claim {
            before: window.code.clone(),
            after: window.code.clone(),
            live: window.live(self.machine(), *demanded),
            assumptions: known.iter().map(|own| own.expr(self.machine())).collect(),
        };
        let budget = within(WORK * window.code.len() as u64).budget;
        // It fails only where the facts contradict each other, in code that never runs.
        let found = self.searcher.as_ref()?[usize::from(self.divides(&window.code))]
            .search(&claim, &Options { budget, aim: Aim::Cheaper, ..Options::default() }, &|_| {})
            .ok()?;
        let graph = self.optimizer.dataflow.replacement(graph, window, &found.code)?;
        Some(Arc::new(Answer { graph, reasons: vec![Reason::Search] }))
    }
}
