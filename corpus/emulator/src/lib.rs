//! Runs a RISC-V program for Linux, with an [`Observer`] that can add terms to every block.
//!
//! `translate` turns its code into blocks, through the terms of the description, or through `riscv`
//! for what has none. `engine` interprets a block until it is hot, and then has `compile` make it
//! machine code. `linux` loads the program and serves its system calls.

#![cfg(target_os = "linux")]

mod block;
mod builder;
mod cache;
mod compile;
mod config;
mod ending;
mod engine;
mod host;
mod linux;
mod memory;
mod native;
mod objects;
mod riscv;
mod slots;
#[cfg(test)]
mod tests;
mod translate;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use block::Request;
pub use builder::{Builder, Copies};
pub use ending::{Cause, Ending};
use engine::Engine;
use linux::{Kernel, load};
use memory::Memory;
use objects::Objects;
pub use objects::{Object, Place};
use riscv::Integers;
use rustc_hash::FxHashMap;
pub use slots::{Slot, Slots};
use synth_isa::{Error, Machine};
pub use translate::{Executed, Observer, Performed, perform};

/// The default for [`Launch::compile_after`].
pub const COMPILE_AFTER: u64 = config::CONFIG.compile_after;

/// How to start a program.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The arguments after its name.
    pub arguments: Vec<OsString>,
    /// The environment, each variable as `NAME=value`.
    pub environment: Vec<OsString>,
    /// A folder in which absolute paths are looked for first.
    pub sysroot: Option<PathBuf>,
    /// How often a block is interpreted before it is compiled.
    pub compile_after: u64,
}

/// A run that has ended.
#[derive(Debug)]
pub struct Run {
    /// Why and where.
    pub ending: Ending,
    /// The objects that were given, then each other file whose code was mapped.
    pub objects: Vec<Object>,
    /// How often each of their instructions ran.
    pub counts: FxHashMap<Place, u64>,
    /// How many instructions ran that are in no file.
    pub unplaced: u64,
    /// The slots, with what the observer's terms left in them.
    pub slots: Slots,
    /// The real path of each file that it opened or was loaded from.
    pub opened: BTreeSet<PathBuf>,
}

/// Everything that a program's instructions and system calls act on.
struct Process<'m> {
    machine: &'m Machine,
    integers: Integers,
    slots: Slots,
    memory: Memory,
    objects: Objects,
}

/// Fails unless `machine` is one that `program` could run on.
pub fn check(machine: &Machine, program: &Object) -> Result<(), Error> {
    Integers::of(machine, load::Image::parse(program)?.width).map(drop)
}

/// Runs the first of `objects` until it ends or `interrupt` is set. It gets the descriptors
/// that we inherited. The others are libraries that keep their positions, should it load them.
pub fn run(
    machine: &Machine,
    objects: Vec<Object>,
    launch: &Launch,
    observer: &mut dyn Observer,
    interrupt: &AtomicBool,
) -> Result<Run, Error> {
    let mut engine = Engine::new(launch.compile_after, observer, interrupt);
    let (mut process, start) = load::start(machine, objects, launch)?;
    let mut kernel = Kernel::new(&process.objects.list()[0].path, launch, &start, interrupt)?;
    let mut pc = start.entry;
    let (cause, pc) = loop {
        let request;
        (request, pc) = match engine.run(&mut process, pc) {
            Ok(reached) => reached,
            Err((cause, pc)) => break (kernel.explain(cause), pc),
        };
        if request == Request::Refetch {
            process.memory.note_code_written();
        } else if let Err(cause) = kernel.serve(&mut process) {
            break (cause, pc - riscv::SYSTEM_CALL_SIZE);
        }
    };
    let ending = Ending { cause, pc, place: process.objects.place(pc, &[]) };
    let (counts, unplaced) = engine.cache.into_counts(&mut process.slots);
    let (objects, mut opened) = (process.objects.into_list(), std::mem::take(&mut kernel.opened));
    opened.extend(objects.iter().filter_map(|object| object.path.canonicalize().ok()));
    Ok(Run { ending, objects, counts, unplaced, slots: process.slots, opened })
}
