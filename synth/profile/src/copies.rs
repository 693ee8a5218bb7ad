//! Follows copies and constants along the path that the program really takes.
//!
//! Each register has a shadow word, which every write of the register replaces:
//!
//! | Bits | Hold |
//! | --- | --- |
//! | 0 to 31 | the registers that it has been copied to since |
//! | 32 to 39 | 1 more than the register that it was copied from, or [`CONSTANT`], or 0 |
//! | 40 to 63 | which instruction did that |
//!
//! So `a` is still a copy of `b` exactly if each shadow names the other. A block keeps only its
//! last write to a slot, so what it does to the shadows is one summary, whatever its length.

use rustc_hash::FxHashMap;
use synth_emulator::{Builder, Executed, Place, Slot, Slots, perform};
use synth_isa::term::{BinaryOp, TermId};
use synth_isa::{Instruction, Machine, Reg};

use super::Patterns;
use super::state::{Claim, Origin};

const FOLLOWED: usize = 32;
const ORIGIN_SHIFT: u32 = 32;
const DEFINITION_SHIFT: u32 = 40;
const CONSTANT: u64 = 0xff;

pub struct Copies<'a> {
    machine: &'a Machine,
    patterns: &'a Patterns,
    /// The slot of each register's shadow word.
    shadows: Vec<(Reg, Slot)>,
    /// The instructions that made a copy or a constant, by their number in a shadow.
    definitions: Vec<(Place, Origin)>,
    /// The shadow that each instruction gives to the register that it writes.
    marks: FxHashMap<Place, u64>,
    scratch: Builder,
}

/// What `instruction` gives its one result, if that is a plain copy or constant.
pub fn origin(
    machine: &Machine,
    instruction: &Instruction,
    scratch: &mut Builder,
) -> Option<Origin> {
    let effect = &machine[instruction.opcode].effect;
    if effect.control.is_some() || !effect.accesses.is_empty() {
        return None;
    }
    scratch.clear();
    let performed = perform(machine, scratch, instruction, [0, 0])?;
    let &[(target, word)] = &performed.writes[..] else { return None };
    if let Some(value) = scratch.terms().as_const(word) {
        return Some(Origin::Constant(value));
    }
    let &(source, _) = performed.reads.iter().find(|read| read.1 == word)?;
    (source != target && source.index() < FOLLOWED).then_some(Origin::Copy(source.index()))
}

impl<'a> Copies<'a> {
    pub fn new(machine: &'a Machine, patterns: &'a Patterns, slots: &mut Slots) -> Self {
        let shadows = machine.registers().take(FOLLOWED).map(|r| (r, slots.add(0))).collect();
        let (definitions, marks, scratch) = Default::default();
        Copies { machine, patterns, shadows, definitions, marks, scratch }
    }

    /// Where the registers that the last instruction reads are from, this once.
    pub fn claims(&self, so_far: &[Executed], slots: &Slots) -> Vec<Claim> {
        let Some((last, before)) = so_far.split_last() else { return Vec::new() };
        let is_read = |&&(register, _): &&(Reg, Slot)| last.performed.read(register).is_some();
        let claim = |&(register, shadow): &(Reg, Slot)| {
            let writer =
                before.iter().rfind(|earlier| earlier.performed.written(register).is_some());
            let mark =
                writer.map_or(Some(slots[shadow]), |w| self.marks.get(&w.place?).copied())?;
            if mark >> ORIGIN_SHIFT == 0 || self.machine[register].zero {
                return None;
            }
            let (place, origin) = self.definitions[(mark >> DEFINITION_SHIFT) as usize];
            let definition = (place.object, place.address);
            Some(Claim::Reads { register: register.index(), origin, definition })
        };
        self.shadows.iter().filter(is_read).filter_map(claim).collect()
    }

    /// A word that is 0 exactly if `register` is from `origin` at this point of the block.
    pub fn refutation(&self, register: usize, origin: Origin, block: &mut Builder) -> TermId {
        let shadow = block.get(self.shadows[register].1, 64);
        let found = block.extract(shadow, ORIGIN_SHIFT, DEFINITION_SHIFT - ORIGIN_SHIFT);
        let other_origin = block.with_constant(BinaryOp::Xor, found, tag(origin));
        let changed = match origin {
            Origin::Copy(source) => {
                let shadow = block.get(self.shadows[source].1, 64);
                let is_marked = block.extract(shadow, register as u32, 1);
                block.not(is_marked)
            }
            Origin::Constant(value) => {
                let word = block.register(self.machine, self.shadows[register].0);
                block.with_constant(BinaryOp::Xor, word, value)
            }
        };
        let [a, b] = [other_origin, changed].map(|bits| block.unsigned(bits, 64));
        block.binary(BinaryOp::Or, a, b)
    }

    /// Updates the shadows for the last instruction's writes.
    pub fn follow(&mut self, so_far: &[Executed], block: &mut Builder) {
        let Some(last) = so_far.last() else { return };
        for &(register, _) in &last.performed.writes {
            let Some(&(_, shadow)) = self.shadows.get(register.index()) else { continue };
            if self.machine[register].zero {
                continue;
            }
            let mark = self.mark(last).unwrap_or(0);
            let word = block.constant(mark, 64);
            block.set(shadow, word);
            if mark != 0
                && let (_, Origin::Copy(source)) =
                    self.definitions[(mark >> DEFINITION_SHIFT) as usize]
            {
                let old = block.get(self.shadows[source].1, 64);
                let new = block.with_constant(BinaryOp::Or, old, 1 << register.index());
                block.set(self.shadows[source].1, new);
            }
        }
    }

    fn mark(&mut self, executed: &Executed) -> Option<u64> {
        let (place, instruction) = executed.place.zip(executed.instruction.as_ref())?;
        Some(*self.marks.entry(place).or_insert_with(|| {
            let number = self.definitions.len() as u64;
            let origin = origin(self.machine, instruction, &mut self.scratch);
            let origin = origin.filter(|origin| match origin {
                Origin::Copy(_) => self.patterns.copies,
                Origin::Constant(_) => self.patterns.constants,
            });
            let Some(origin) = origin.filter(|_| number >> (64 - DEFINITION_SHIFT) == 0) else {
                return 0;
            };
            self.definitions.push((place, origin));
            number << DEFINITION_SHIFT | tag(origin) << ORIGIN_SHIFT
        }))
    }
}

fn tag(origin: Origin) -> u64 {
    match origin {
        Origin::Copy(source) => source as u64 + 1,
        Origin::Constant(_) => CONSTANT,
    }
}
