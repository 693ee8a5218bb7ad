//! Optimizes LLVM IR by following operands, wherever in a function they are defined.
//!
//! A *window* is a value and some of those that it is computed from, written as straight-line code
//! with plain names. `solve` finds and proves cheaper code for it, once for all places where it
//! occurs. That code goes where the value was defined, which all of the window's operands
//! dominate. Since it refines the window for any inputs, the new function refines the old.

mod solve;
mod window;

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;
use synth_corpus::ir::{Body, functions, unwrapped, wrapped};
use synth_isa::{Claim, Cost, Error, Machine, Metric, Source};
use synth_program::transfer_backward;

use solve::Solution;
pub use solve::Solver;
use window::Window;

use synth_search::rewrite::Reason;

/// A change makes new windows, which are solved together in the next pass.
const MAX_PASSES: usize = 6;

/// A file after its changes.
#[derive(Clone, Debug)]
pub struct Rewritten {
    /// What was not changed is as it was, byte for byte.
    pub text: String,
    /// By function, in the order in which they were made.
    pub changes: Vec<Change>,
}

/// One value that is now computed another way.
#[derive(Clone, Debug)]
pub struct Change {
    /// The line of the original on which the value is defined.
    pub line: usize,
    /// Why the new code is cheaper.
    pub reasons: Vec<Reason>,
    /// The instructions that went away, and their cost.
    pub removed: (Vec<String>, Cost),
    /// Those that came.
    pub added: (Vec<String>, Cost),
}

/// Rewrites bare instructions, of which the values `live` matter, or else the last.
pub fn optimize_code(
    machine: &Machine,
    code: &Source,
    live: &Source,
    solver: &Solver<'_>,
) -> Result<Rewritten, Error> {
    let (fitted, Claim { before, mut live, .. }) = Claim::read(machine, code, None, live, &[])?;
    let kept = fitted.written(&before).into_iter().filter(|&own| live.contains(own));
    let kept: Vec<_> = kept.map(|own| (fitted[own].name.clone(), fitted[own].width)).collect();
    let mut lines = vec![String::new(); before.len()];
    for (line, instruction) in lines.iter_mut().zip(&before).rev() {
        if synth_program::writes(&fitted, instruction).any(|own| live.contains(own)) {
            transfer_backward(&fitted, instruction, &mut live);
            *line = fitted.print(instruction);
        }
    }
    let result =
        optimize(machine, &[Source::new(&code.name, wrapped(&lines, &kept))], solver)?.remove(0);
    Ok(Rewritten { text: unwrapped(&result.text, &kept), ..result })
}

/// Rewrites every function of `sources`. `machine` is `solver`'s, at any width.
pub fn optimize(
    machine: &Machine,
    sources: &[Source],
    solver: &Solver<'_>,
) -> Result<Vec<Rewritten>, Error> {
    let ambiguous: Vec<_> = sources.iter().map(|own| Body::ambiguous_names(&own.text)).collect();
    let mut works = Vec::new();
    for (source, ambiguous) in sources.iter().zip(&ambiguous) {
        let switched_off = Body::switched_off(&source.text);
        let work = |function| Work {
            body: Body::new(machine, &source.text, &function, ambiguous, &switched_off),
            changes: Vec::new(),
            is_settled: false,
        };
        works.push(functions(source)?.into_par_iter().map(work).collect::<Vec<_>>());
    }
    let mut solutions = Solutions::new();
    for _ in 0..=MAX_PASSES {
        let open = works.par_iter_mut().flatten().filter(|own| !own.is_settled);
        let unsolved: BTreeSet<String> =
            open.flat_map_iter(|own| own.pass(&solutions, solver.metric)).collect();
        if unsolved.is_empty() {
            break;
        }
        solutions.extend(solver.solve_all(machine, unsolved)?);
    }
    let rewritten = |(source, works): (&Source, Vec<Work<'_>>)| {
        let (old, mut text, mut done) = (&source.text, String::new(), 0);
        for (span, new) in works.iter().flat_map(|own| own.body.edits()) {
            text.extend([&old[done..span.start], &new]);
            done = span.end;
        }
        let ends: Vec<usize> = old.match_indices('\n').map(|own| own.0).collect();
        let placed = |(start, change)| Change {
            line: ends.partition_point(|&end| end < start) + 1,
            ..change
        };
        let changes = works.into_iter().flat_map(|own| own.changes).map(placed).collect();
        Rewritten { text: text + &old[done..], changes }
    };
    Ok(sources.iter().zip(works).map(rewritten).collect())
}

/// By the text of a window.
type Solutions = HashMap<String, Option<Solution>>;

/// One function under change.
struct Work<'a> {
    body: Body<'a>,
    /// Each with its place in the file.
    changes: Vec<(usize, Change)>,
    /// Another pass would find nothing.
    is_settled: bool,
}

impl Work<'_> {
    /// Applies the solutions that are known, and gives the windows that have none yet.
    fn pass(&mut self, solutions: &Solutions, metric: Metric) -> Vec<String> {
        let (body, done, mut unsolved) = (&mut self.body, self.changes.len(), Vec::new());
        let known = |window: &Window| solutions.get(&window.text);
        for root in body.values() {
            let mut windows = Window::around(body, &root);
            if windows.iter().all(|window| known(window).is_some()) {
                let apply = |own: &Window| own.apply(body, known(own)?.as_ref()?, metric);
                let Some((place, change)) = windows.iter().find_map(apply) else { continue };
                self.changes.push((place.start, change));
                windows = Window::around(body, &root);
            }
            unsolved
                .extend(windows.into_iter().filter(|own| known(own).is_none()).map(|own| own.text));
        }
        self.is_settled = unsolved.is_empty() && self.changes.len() == done;
        unsolved
    }
}
