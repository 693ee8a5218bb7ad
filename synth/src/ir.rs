//! Optimizes LLVM IR by following operands, wherever in a function they are defined.
//!
//! A *window* is a value and some of those that it is computed from, written as straight-line code
//! with plain names. `solve` finds and proves cheaper code for it, once for all places where it
//! occurs. That code goes where the value was defined, which all of the window's operands
//! dominate. Since it refines the window for any inputs, the new function refines the old.

mod solve;
mod window;

use std::collections::{BTreeSet, HashMap};

use synth_corpus::ir::{Body, functions, unwrapped, wrapped};
use synth_corpus::run_back;
use synth_isa::{Claim, Cost, Error, Machine, Source};

use solve::Solution;
pub use solve::Solver;
use window::Window;

use crate::rewrite::Reason;

/// A change makes new windows, which are solved together in the next pass.
const MAX_PASSES: usize = 6;

/// A file after its changes.
#[derive(Clone, Debug)]
pub struct Rewritten {
    /// What was not changed is as it was, byte for byte.
    pub text: String,
    /// In the order in which they were made.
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
        if synth_corpus::writes(&fitted, instruction).any(|own| live.contains(own)) {
            run_back(&fitted, instruction, &mut live);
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
    let mut bodies = Vec::new();
    for (file, source) in sources.iter().enumerate() {
        for function in functions(source)? {
            let body = Body::new(machine, &source.text, &function, &ambiguous[file]);
            bodies.push((file, body));
        }
    }
    let ends = |source: &Source| source.text.match_indices('\n').map(|own| own.0).collect();
    let line_ends: Vec<Vec<usize>> = sources.iter().map(ends).collect();
    let mut changes = vec![Vec::new(); sources.len()];
    let mut solutions = HashMap::<String, Option<Solution>>::new();
    for _ in 0..=MAX_PASSES {
        let mut unsolved = BTreeSet::new();
        for (file, body) in &mut bodies {
            for root in body.values() {
                let windows = Window::around(body, &root);
                let known = |window: &Window| solutions.get(&window.text);
                if windows.iter().any(|window| known(window).is_none()) {
                    unsolved.extend(windows.into_iter().map(|window| window.text));
                    continue;
                }
                let apply = |own: &Window| own.apply(body, known(own)?.as_ref()?, solver.metric);
                if let Some((place, change)) = windows.iter().find_map(apply) {
                    let line = line_ends[*file].partition_point(|&end| end < place.start) + 1;
                    changes[*file].push(Change { line, ..change });
                    unsolved.extend(Window::around(body, &root).into_iter().map(|own| own.text));
                }
            }
        }
        unsolved.retain(|text| !solutions.contains_key(text));
        if unsolved.is_empty() {
            break;
        }
        solutions.extend(solver.solve_all(machine, unsolved)?);
    }
    let rewritten = |(file, changes): (usize, Vec<Change>)| {
        let (old, mut text, mut done) = (&sources[file].text, String::new(), 0);
        for (span, new) in bodies.iter().filter(|own| own.0 == file).flat_map(|own| own.1.edits()) {
            text.extend([&old[done..span.start], &new]);
            done = span.end;
        }
        Rewritten { text: text + &old[done..], changes }
    };
    Ok(changes.into_iter().enumerate().map(rewritten).collect())
}
