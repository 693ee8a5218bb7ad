//! Follows the rewriter's steps on a graph, as far as they pay once registers are assigned.

use synth_isa::{Cost, Instruction};
use synth_program::{Boundary, Graph};

use super::{Change, Optimizer};
use synth_search::rewrite::Reason;

/// When no step pays, how many of those that do not are followed further, and how far.
const DETOURS: usize = 12;
const DETOUR_STEPS: usize = 3;

/// In code up to this long, those are tried before a step that saves nothing is taken.
const SHORT: usize = 16;

pub(super) struct Descent<'a, F> {
    optimizer: Optimizer<'a>,
    boundary: Boundary,
    /// Says whether one code may replace another.
    allow: F,
    code: Vec<Instruction>,
    changes: Vec<Change>,
    /// The code and the number of changes as of the last gain. A step that saves nothing is
    /// kept only if a later one does.
    kept: (Vec<Instruction>, usize),
}

impl<'a, F: FnMut(&[Instruction], &[Instruction]) -> bool> Descent<'a, F> {
    pub fn new(
        optimizer: Optimizer<'a>,
        code: &[Instruction],
        boundary: Boundary,
        allow: F,
    ) -> Self {
        Descent {
            optimizer,
            boundary,
            allow,
            code: code.to_vec(),
            changes: Vec::new(),
            kept: (code.to_vec(), 0),
        }
    }

    pub fn run(mut self, graph: Graph) -> (Vec<Instruction>, Vec<Change>) {
        let dataflow = self.optimizer.dataflow;
        let mut graph = graph.without_dead_nodes();
        self.take(&graph, &[], false);
        while let Some(next) = self.advance(&graph) {
            // Once there is a gain, an instruction that came down to a copy is better written so.
            if self.kept.1 > 0 && next.cost(dataflow) != graph.cost(dataflow) {
                self.keep();
            }
            graph = next;
        }
        self.changes.truncate(self.kept.1);
        (self.kept.0, self.changes)
    }

    /// A step that saves nothing can spoil one that would pay, so it comes last. In long code
    /// there are too many such steps to look behind each one first.
    fn advance(&mut self, graph: &Graph) -> Option<Graph> {
        let rewriter = self.optimizer.rewriter;
        let mut refused = Vec::new();
        let paying = rewriter.step(graph, |next, reason| {
            let taken = self.take(next, &[reason], true);
            refused.extend((!taken && refused.len() < DETOURS).then(|| (next.clone(), reason)));
            taken
        });
        let level = |this: &mut Self| {
            Some(rewriter.step(graph, |next, reason| this.take(next, &[reason], false))?.0)
        };
        let detour = |this: &mut Self| {
            refused.into_iter().find_map(|(next, reason)| this.detour(next, reason))
        };
        match paying {
            Some((next, _)) => Some(next),
            None if graph.nodes.len() <= SHORT => detour(self).or_else(|| level(self)),
            None => level(self).or_else(|| detour(self)),
        }
    }

    /// A step may need a register or a copy that the steps after it make needless.
    fn detour(&mut self, mut graph: Graph, first: Reason) -> Option<Graph> {
        let mut reasons = vec![first];
        for _ in 0..DETOUR_STEPS {
            let rewriter = self.optimizer.rewriter;
            let (next, path) = match graph.nodes.len() {
                ..=SHORT => rewriter.gain(&graph, |_, _| true)?,
                _ => {
                    rewriter.step(&graph, |_, _| true).map(|(next, reason)| (next, vec![reason]))?
                }
            };
            reasons.extend(path);
            if self.take(&next, &reasons, true) {
                return Some(next);
            }
            graph = next;
        }
        None
    }

    /// Moves on to the code of `graph`, if it costs no more, or with `must_gain` less.
    fn take(&mut self, graph: &Graph, reasons: &[Reason], must_gain: bool) -> bool {
        let Some((next, _)) = self.optimizer.dataflow.regalloc(graph, &self.boundary) else {
            return false;
        };
        let (old, new) = (self.cost(&self.code), self.cost(&next));
        let (gains, loses) =
            (self.optimizer.metric.prefers(new, old), self.optimizer.metric.prefers(old, new));
        if loses || (must_gain && !gains) || (next != self.code && !(self.allow)(&self.code, &next))
        {
            return false;
        }
        if next != self.code {
            self.changes.push(Change::between(&self.code, &next, reasons.to_vec()));
            self.code = next;
        }
        if gains {
            self.keep();
        }
        true
    }

    fn keep(&mut self) {
        self.kept = (self.code.clone(), self.changes.len());
    }

    fn cost(&self, code: &[Instruction]) -> Cost {
        self.optimizer.dataflow.machine.cost(code)
    }
}
