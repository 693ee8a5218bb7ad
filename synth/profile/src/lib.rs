//! Runs a program and finds what it computes in vain.
//!
//! When an instruction is first reached, `watch` makes every claim about it that might hold: that
//! it ends a pattern's shape (`shapes`), or reads a copy or a constant (`copies`). The emulator
//! checks each claim until it fails. What is left is the [`State`], which later runs go on from,
//! and which `findings` describes and tries to prove.

#![cfg(target_os = "linux")]

mod config;
mod copies;
mod findings;
mod immediates;
mod proofs;
mod shapes;
mod state;
mod watch;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

pub use findings::Program;
pub use state::State;
use synth_emulator::{self as emulate, Ending, Launch};
use synth_isa::description::canonical;
use synth_isa::{Error, Machine, Pattern, Source, suggest};
use watch::Watcher;

const BUNDLED: &str = include_str!("patterns.toml");
const COPY_PROPAGATION: &str = "copy-propagation";
const CONSTANT_PROPAGATION: &str = "constant-propagation";

/// What to look for.
#[derive(Clone, Debug)]
pub struct Patterns {
    /// The canonical form of each file that they were read from.
    files: Vec<String>,
    shapes: Vec<Pattern>,
    copies: bool,
    constants: bool,
}

impl Patterns {
    /// The bundled patterns, and those of `files`.
    pub fn read(machine: &Machine, files: &[Source]) -> Result<Self, Error> {
        let bundled = Source::new("the bundled patterns", BUNDLED);
        let sources = || [&bundled].into_iter().chain(files);
        let shapes = Error::all(sources().map(|file| machine.patterns(file)))?.concat();
        let files = Error::all(sources().map(canonical))?;
        Ok(Patterns { files, shapes, copies: true, constants: true })
    }

    /// Keeps only those with these names; `none` names none.
    pub fn keep(&mut self, wanted: &[String]) -> Result<(), Error> {
        let names = self.names();
        if let Some(unknown) =
            wanted.iter().find(|name| *name != "none" && !names.contains(&name.as_str()))
        {
            let help = suggest(unknown, names.iter().copied());
            let help = help.unwrap_or_else(|| format!("there are {}", names.join(", ")));
            return Err(Error::new(format!("no pattern is named `{unknown}`; {help}")));
        }
        let is_wanted = |name: &str| wanted.iter().any(|wanted| wanted == name);
        self.shapes.retain(|pattern| is_wanted(&pattern.name));
        self.copies &= is_wanted(COPY_PROPAGATION);
        self.constants &= is_wanted(CONSTANT_PROPAGATION);
        Ok(())
    }

    /// Each name once, in order.
    pub fn names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.shapes.iter().map(|shape| shape.name.as_str()).collect();
        names.extend(self.copies.then_some(COPY_PROPAGATION));
        names.extend(self.constants.then_some(CONSTANT_PROPAGATION));
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// Runs the program of `state` once more, and adds what it does to `state`. Also gives the real
/// path of each file that it opened.
pub fn run(
    machine: &Machine,
    patterns: &Patterns,
    launch: &Launch,
    state: &mut State,
    interrupt: &AtomicBool,
) -> Result<(Ending, BTreeSet<PathBuf>), Error> {
    let mut watcher = Watcher::new(machine, patterns, state);
    let mut run = emulate::run(machine, state.objects().to_vec(), launch, &mut watcher, interrupt)?;
    let claims = watcher.into_claims(&run.slots);
    let opened = std::mem::take(&mut run.opened);
    Ok((state.add(run, claims), opened))
}
