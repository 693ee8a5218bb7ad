//! Greedy descent: follows the rewriter's steps on a graph, as far as they pay once registers are
//! allocated. Nothing here is proved.

use synth_isa::{Instruction, Live};
use synth_program::{Boundary, Graph};
use synth_search::rewrite::Reason;

use super::Rulebook;
use crate::config::CONFIG;

/// Code that costs less than the code before it.
pub(crate) struct Rewrite {
    pub code: Vec<Instruction>,
    /// Several if only their last step paid. None where results were never used.
    pub reasons: Vec<Reason>,
}

struct Descent<'a> {
    book: &'a Rulebook<'a>,
    boundary: Boundary,
    banned: &'a [Reason],
    /// The current code, and the steps to it since the last gain.
    current: Rewrite,
    gains: Vec<Rewrite>,
}

impl Rulebook<'_> {
    /// Ever cheaper forms of `code`, by steps that are not `banned`.
    pub(crate) fn descend(
        &self,
        code: &[Instruction],
        live: &Live,
        banned: &[Reason],
    ) -> Vec<Rewrite> {
        let (graph, boundary) = self.dataflow.lift(code, live);
        let current = Rewrite { code: code.to_vec(), reasons: Vec::new() };
        Descent { book: self, boundary, banned, current, gains: Vec::new() }.run(graph)
    }

    /// The cheapest of those forms, and all the steps to it.
    pub(crate) fn rewritten(
        &self,
        code: &[Instruction],
        live: &Live,
    ) -> (Vec<Instruction>, Vec<Reason>) {
        let mut gains = self.descend(code, live, &[]);
        let reasons = gains.iter().flat_map(|gain| &gain.reasons).copied().collect();
        (gains.pop().map_or_else(|| code.to_vec(), |gain| gain.code), reasons)
    }
}

impl Descent<'_> {
    fn run(mut self, graph: Graph) -> Vec<Rewrite> {
        let (dataflow, length) = (&self.book.dataflow, graph.nodes.len());
        let mut graph = graph.without_dead_nodes();
        if graph.nodes.len() < length {
            self.take(&graph, &[], false);
        }
        while let Some(next) = self.advance(&graph) {
            // Once there is a gain, an instruction that came down to a copy is better written so.
            if let Some(last) =
                self.gains.last_mut().filter(|_| next.cost(dataflow) != graph.cost(dataflow))
            {
                last.code.clone_from(&self.current.code);
                last.reasons.append(&mut self.current.reasons);
            }
            graph = next;
        }
        self.gains
    }

    /// A step that saves nothing can spoil one that would pay, so it comes last. In long code
    /// there are too many such steps to look behind each one first.
    fn advance(&mut self, graph: &Graph) -> Option<Graph> {
        let (rewriter, mut refused) = (&self.book.rewriter, Vec::new());
        let paying = rewriter.step(graph, |next, reason| {
            let taken = self.take(next, &[reason], true);
            refused
                .extend((!taken && refused.len() < CONFIG.detours).then(|| (next.clone(), reason)));
            taken
        });
        if paying.is_some() || refused.is_empty() {
            return paying.map(|(next, _)| next);
        }
        let level = |this: &mut Self| {
            Some(rewriter.step(graph, |next, reason| this.take(next, &[reason], false))?.0)
        };
        let detour = |this: &mut Self| {
            refused.into_iter().find_map(|(next, reason)| this.detour(next, reason))
        };
        if graph.nodes.len() <= CONFIG.short_run {
            detour(self).or_else(|| level(self))
        } else {
            level(self).or_else(|| detour(self))
        }
    }

    /// A step may need a register or a copy that the steps after it make needless.
    fn detour(&mut self, mut graph: Graph, first: Reason) -> Option<Graph> {
        let (rewriter, mut reasons) = (&self.book.rewriter, vec![first]);
        for _ in 0..CONFIG.detour_steps {
            let (next, path) = if graph.nodes.len() <= CONFIG.short_run {
                rewriter.gain(&graph, |_, _| true)?
            } else {
                rewriter.step(&graph, |_, _| true).map(|(next, reason)| (next, vec![reason]))?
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
        let Rulebook { dataflow, metric, .. } = self.book;
        let Some((next, _)) = dataflow.regalloc(graph, &self.boundary) else { return false };
        let [old, new] = [&self.current.code, &next].map(|code| dataflow.machine.cost(code));
        let (gains, is_banned) =
            (metric.prefers(new, old), reasons.iter().any(|reason| self.banned.contains(reason)));
        if metric.prefers(old, new) || (must_gain && !gains) || is_banned {
            return false;
        }
        if next != self.current.code {
            self.current.reasons.extend(reasons);
            self.current.code = next;
        }
        if gains {
            let reasons = std::mem::take(&mut self.current.reasons);
            self.gains.push(Rewrite { code: self.current.code.clone(), reasons });
        }
        true
    }
}
