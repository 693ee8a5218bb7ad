//! Adds the checks of claims to the emulator's blocks.
//!
//! A check never branches. It ORs the bits that refute its claim into a slot, and is left out of
//! every block that is translated once that slot shows a failure.

use rustc_hash::FxHashMap;
use synth_emulator::{Builder, Executed, Observer, Place, Slot, Slots};
use synth_isa::Machine;
use synth_isa::term::{BinaryOp, TermId};

use super::Patterns;
use super::copies::Copies;
use super::shapes::Match;
use super::state::{Claim, State};

pub struct Watcher<'a> {
    machine: &'a Machine,
    patterns: &'a Patterns,
    earlier: &'a State,
    /// Made on first use, since it needs slots.
    copies: Option<Copies<'a>>,
    /// The claims under watch for each instruction that this run has reached.
    watches: FxHashMap<Place, Vec<Watch>>,
}

struct Watch {
    claim: Claim,
    refuted: Slot,
    /// For a word that must stay the same: the bits that have been 1, and those that have been 0.
    bits: Option<[Slot; 2]>,
}

impl<'a> Watcher<'a> {
    pub fn new(machine: &'a Machine, patterns: &'a Patterns, earlier: &'a State) -> Self {
        Watcher { machine, patterns, earlier, copies: None, watches: FxHashMap::default() }
    }

    /// The claims that held throughout the run that left `slots`.
    pub fn into_claims(self, slots: &Slots) -> FxHashMap<Place, Vec<Claim>> {
        let claim = |Watch { mut claim, bits, .. }| {
            if let Claim::Shape { value, .. } = &mut claim {
                *value = bits.map(|[ones, _]| slots[ones]);
            }
            claim
        };
        let claims = |watches: Vec<Watch>| {
            watches.into_iter().filter(|watch| watch.holds(slots)).map(claim).collect()
        };
        self.watches.into_iter().map(|(place, watches)| (place, claims(watches))).collect()
    }

    /// What might hold of the last instruction, which this run has not reached before.
    fn claims(&self, place: Place, so_far: &[Executed], slots: &Slots) -> Vec<Claim> {
        if let Some(site) = self.earlier.site(place) {
            return site.claims.clone();
        }
        let shapes = self.patterns.shapes.iter().enumerate().filter_map(|(pattern, shape)| {
            let addresses = Match::find(self.machine, shape, so_far)?.addresses;
            Some(Claim::Shape { pattern, addresses, value: None })
        });
        let reads = self.copies.iter().flat_map(|copies| copies.claims(so_far, slots));
        shapes.chain(reads).collect()
    }

    fn watch(&self, claim: Claim, slots: &mut Slots) -> Watch {
        let bits = match claim {
            Claim::Shape { pattern, value, .. } if self.patterns.shapes[pattern].same.is_some() => {
                Some(value.map_or([0, 0], |value| [value, !value]).map(|bits| slots.add(bits)))
            }
            Claim::Shape { .. } | Claim::Reads { .. } => None,
        };
        Watch { claim, refuted: slots.add(0), bits }
    }

    fn check(&self, watch: &Watch, so_far: &[Executed], block: &mut Builder) {
        let refutation = match &watch.claim {
            Claim::Reads { register, origin, .. } => {
                let copies = self.copies.as_ref().expect("copies are followed");
                Some(copies.refutation(*register, *origin, block))
            }
            Claim::Shape { pattern, addresses, .. } => {
                let pattern = &self.patterns.shapes[*pattern];
                match Match::find(self.machine, pattern, so_far) {
                    Some(found) if found.addresses == *addresses => {
                        if let Some((same, [ones, zeros])) = pattern.same.as_ref().zip(watch.bits) {
                            let word = found.value(same, block);
                            let word = block.unsigned(word, 64);
                            let inverse = block.not(word);
                            accumulate(block, ones, word);
                            accumulate(block, zeros, inverse);
                        }
                        let bit = pattern.always.as_ref().map(|always| found.value(always, block));
                        bit.map(|bit| block.not(bit))
                    }
                    // This block enters the shape in the middle.
                    _ => Some(block.constant(1, 1)),
                }
            }
        };
        refutation.into_iter().for_each(|bits| accumulate(block, watch.refuted, bits));
    }
}

impl Observer for Watcher<'_> {
    fn instruction(&mut self, so_far: &[Executed], block: &mut Builder, slots: &mut Slots) {
        if self.copies.is_none() && (self.patterns.copies || self.patterns.constants) {
            self.copies = Some(Copies::new(self.machine, self.patterns, slots));
        }
        if let Some(place) = so_far.last().and_then(|executed| executed.place) {
            let mut all = std::mem::take(&mut self.watches);
            let watches = all.entry(place).or_insert_with(|| {
                let claims = self.claims(place, so_far, slots).into_iter();
                claims.map(|claim| self.watch(claim, slots)).collect()
            });
            watches.retain(|watch| watch.holds(slots));
            watches.iter().for_each(|watch| self.check(watch, so_far, block));
            self.watches = all;
        }
        if let Some(copies) = &mut self.copies {
            copies.follow(so_far, block);
        }
    }
}

impl Watch {
    fn holds(&self, slots: &Slots) -> bool {
        slots[self.refuted] == 0
            && self.bits.is_none_or(|[ones, zeros]| slots[ones] & slots[zeros] == 0)
    }
}

fn accumulate(block: &mut Builder, slot: Slot, bits: TermId) {
    let (old, bits) = (block.get(slot, 64), block.unsigned(bits, 64));
    let new = block.binary(BinaryOp::Or, old, bits);
    block.set(slot, new);
}
