//! Finds the block at each address and runs it: interpreted at first, compiled once it is hot.
//!
//! Now and then all translations are dropped. Those that replace them leave out what the
//! observer no longer wants, and group the blocks as they are now known to run.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Process;
use super::block::{Block, Exit, Frame, Request};
use super::builder::Builder;
use super::cache::{Cache, Number, Tier};
use super::compile::{Compiler, recorded_fault};
use super::ending::Cause;
use super::memory::EXECUTE;
use super::native::Native;
use super::slots::{Slot, Slots};
use super::translate::{Observer, Translated};
use crate::config::CONFIG;

pub struct Engine<'a> {
    pub cache: Cache,
    observer: &'a mut dyn Observer,
    interrupt: &'a AtomicBool,
    builder: Builder,
    frame: Box<Frame>,
    compiler: Option<Compiler>,
    native: Native,
    compile_after: u64,
    /// The bytes that blocks were made from, where the program can write them.
    writable: FxHashMap<Number, Box<[u8]>>,
    /// The fuel burnt so far, and when the translations were last dropped.
    fuel_burnt: [u64; 2],
    uops_compiled: u64,
}

impl<'a> Engine<'a> {
    pub fn new(
        compile_after: u64,
        observer: &'a mut dyn Observer,
        interrupt: &'a AtomicBool,
    ) -> Self {
        Engine {
            cache: Cache::new(),
            observer,
            interrupt,
            builder: Builder::default(),
            frame: vec![0; size_of::<Frame>() / 8].try_into().expect("as long as a frame"),
            compiler: Compiler::new(),
            native: Native::default(),
            compile_after,
            writable: FxHashMap::default(),
            fuel_burnt: [0; 2],
            uops_compiled: 0,
        }
    }

    /// Runs from `pc` to the next request, or else to the end. Both come with an address.
    pub fn run(
        &mut self,
        process: &mut Process<'_>,
        mut pc: u64,
    ) -> Result<(Request, u64), (Cause, u64)> {
        self.forget_changed_code(process);
        loop {
            let Process { slots, memory, .. } = process;
            if slots[Slot::FUEL] <= 1 {
                self.refuel(slots).map_err(|cause| (cause, pc))?;
            }
            slots[Slot::FUEL] -= 1;
            let number = self.cache.reach(pc, slots);
            match &mut self.cache.translations[number].1 {
                Tier::Compiled(region, entry) => {
                    pc = self.native.run(*region, *entry, slots, memory);
                    if let Some(fault) = recorded_fault(slots) {
                        return Err((fault.into(), fault.pc));
                    }
                }
                Tier::Interpreted(_, 0) => self.compile(process, number),
                Tier::Interpreted(block, until_hot) => {
                    *until_hot -= 1;
                    let next = block.interpret(&mut self.frame, slots, memory);
                    pc = next.map_err(|fault| (fault.into(), fault.pc))?;
                    if let Exit::Request(request, _) = block.exit {
                        return Ok((request, pc));
                    }
                }
                Tier::Untranslated => {
                    let (block, until_hot) =
                        self.translate(process, number).map_err(|cause| (cause, pc))?;
                    self.cache.translations[number].1 =
                        Tier::Interpreted(block, until_hot.unwrap_or(u64::MAX));
                }
            }
        }
    }

    /// The block, and after how many more runs it is to be compiled, if ever.
    #[cold]
    fn translate(
        &mut self,
        process: &mut Process<'_>,
        number: Number,
    ) -> Result<(Block, Option<u64>), Cause> {
        let (start, count) = (self.cache.translations[number].0, self.cache.records[number].count);
        let Translated { block, places, writable } =
            process.translate(start, count, &mut self.builder, self.observer)?;
        if places != self.cache.records[number].places {
            self.cache.settle(number, &mut process.slots);
            self.cache.records[number].places = places;
        }
        self.writable.extend(writable.map(|code| (number, code)));
        let may_compile = self.compiler.is_some()
            && !self.cache.records[number].is_rewritten
            && !matches!(block.exit, Exit::Request(..));
        Ok((block, may_compile.then(|| self.compile_after.saturating_sub(process.slots[count]))))
    }

    /// Compiles a hot block, with the warm ones that it leads to. They are translated afresh,
    /// without the sites that the observer has given up since.
    #[cold]
    fn compile(&mut self, process: &mut Process<'_>, hot: Number) {
        let warm = (self.compile_after / CONFIG.warm_fraction).max(1);
        let (mut waiting, mut seen) = (VecDeque::from([hot]), FxHashSet::from_iter([hot]));
        let (mut region, mut uops) = (Vec::new(), 0);
        while let Some(number) = waiting.pop_front().filter(|_| uops < CONFIG.region_uops) {
            self.cache.translations[number].1 = Tier::Untranslated;
            let Ok((block, Some(_))) = self.translate(process, number) else { continue };
            let successors = block.exit.successors().filter_map(|to| self.cache.find(to));
            waiting.extend(successors.filter(|&to| {
                process.slots[self.cache.records[to].count] >= warm
                    && !matches!(self.cache.translations[to].1, Tier::Compiled(..))
                    && seen.insert(to)
            }));
            uops += block.uops.len();
            region.push(block);
        }
        let Some(compiler) = self.compiler.as_mut().filter(|_| !region.is_empty()) else { return };
        region.sort_by_key(|block| block.start);
        self.uops_compiled += uops as u64;
        let Ok(compiled) = self.native.add(&compiler.compile(&region)) else {
            // The host allows no more executable memory, or none at all.
            self.compiler = None;
            return self.drop_translations();
        };
        for (block, entry) in region.iter().zip(0..) {
            let number = self.cache.reach(block.start, &mut process.slots);
            self.cache.translations[number].1 = Tier::Compiled(compiled, entry);
        }
    }

    #[cold]
    fn refuel(&mut self, slots: &mut Slots) -> Result<(), Cause> {
        if self.interrupt.load(Ordering::Relaxed) {
            return Err(Cause::Interrupted);
        }
        slots[Slot::FUEL] = CONFIG.fuel;
        self.fuel_burnt[0] += CONFIG.fuel;
        let [now, before] = self.fuel_burnt;
        let work = self.uops_compiled + self.cache.records.len() as u64;
        if now - before > (3 * before).max(work * CONFIG.fuel_per_uop) {
            self.drop_translations();
        }
        Ok(())
    }

    /// Code changes only between runs: by a system call, or by stores and then a request.
    fn forget_changed_code(&mut self, process: &mut Process<'_>) {
        let mut changes = process.memory.take_code_changes();
        if changes.written {
            let Cache { translations, records, .. } = &mut self.cache;
            self.writable.retain(|&number, code| {
                let (start, tier) = &mut translations[number];
                let is_current =
                    process.memory.bytes(*start, code.len() as u64, EXECUTE) == Some(code);
                if !is_current {
                    records[number].is_rewritten = true;
                    // The rest of its region would still jump to the old code.
                    changes.remapped |= matches!(tier, Tier::Compiled(..));
                    *tier = Tier::Untranslated;
                }
                is_current
            });
        }
        if changes.remapped {
            self.drop_translations();
            self.cache.settle_all(&mut process.slots);
        }
    }

    fn drop_translations(&mut self) {
        self.cache.translations.iter_mut().for_each(|(_, tier)| *tier = Tier::Untranslated);
        self.native = Native::default();
        self.writable.clear();
        self.fuel_burnt[1] = self.fuel_burnt[0];
        self.uops_compiled = 0;
    }
}
