//! Optimizes LLVM IR by following operands, wherever in a function they are defined.
//!
//! A *window* is a value and some of those that it is computed from, written as straight-line code
//! with plain names. `solve` finds and proves cheaper code for it, once for all places where it
//! occurs. That code goes where the value was defined, which all of the window's operands
//! dominate. Since it refines the window for any inputs, the new function refines the old.

mod solve;
mod window;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use synth_corpus::ir::{Body, functions};
use synth_isa::{Cost, Error, Machine, Source};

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
    /// The function's name.
    pub function: String,
    /// Where the value is defined in the original.
    pub place: Range<usize>,
    /// Why the new code is cheaper.
    pub reasons: Vec<Reason>,
    /// The instructions that went away, and their cost.
    pub removed: (Vec<String>, Cost),
    /// Those that came.
    pub added: (Vec<String>, Cost),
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
            bodies.push((file, function.name, body));
        }
    }
    let mut changes = vec![Vec::new(); sources.len()];
    let mut solutions = HashMap::<String, Option<Solution>>::new();
    for _ in 0..=MAX_PASSES {
        let mut unsolved = BTreeSet::new();
        for (file, function, body) in &mut bodies {
            for root in body.values() {
                let windows = Window::around(body, &root);
                let known = |window: &Window| solutions.get(&window.text);
                if windows.iter().any(|window| known(window).is_none()) {
                    unsolved.extend(windows.into_iter().map(|window| window.text));
                    continue;
                }
                let apply = |own: &Window| own.apply(body, known(own)?.as_ref()?, solver.metric);
                if let Some(change) = windows.iter().find_map(apply) {
                    changes[*file].push(Change { function: function.clone(), ..change });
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
        for (span, new) in bodies.iter().filter(|own| own.0 == file).flat_map(|own| own.2.edits()) {
            text.extend([&old[done..span.start], &new]);
            done = span.end;
        }
        Rewritten { text: text + &old[done..], changes }
    };
    Ok(changes.into_iter().enumerate().map(rewritten).collect())
}
