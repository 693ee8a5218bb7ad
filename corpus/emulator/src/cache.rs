//! Every block that a run has reached, by address: its translation, and how often it has run.

use rustc_hash::FxHashMap;

use super::block::Block;
use super::objects::Place;
use super::slots::{Slot, Slots};
use crate::config::CONFIG;

/// A block's position in the cache, which it keeps.
pub type Number = usize;

/// What is needed to run a block lies apart from the rest, to take fewer cache lines.
pub struct Cache {
    /// A guess at the number of each address, by its low bits.
    recent: Box<[u32]>,
    numbers: FxHashMap<u64, Number>,
    /// The address and the translation of each block, by number.
    pub translations: Vec<(u64, Tier)>,
    pub records: Vec<Record>,
    placed: FxHashMap<Place, u64>,
    unplaced: u64,
}

pub enum Tier {
    Untranslated,
    /// The block, and how many more runs it takes to be hot.
    Interpreted(Block, u64),
    /// The block's region, and its position in that.
    Compiled(u32, u32),
}

/// What outlives a block's translations.
pub struct Record {
    /// Its runs since they were last settled.
    pub count: Slot,
    /// The place of each of its instructions.
    pub places: Box<[Option<Place>]>,
    /// Whether the program has written it since it first ran. Then it is not worth compiling.
    pub is_rewritten: bool,
}

impl Cache {
    pub fn new() -> Self {
        let (numbers, translations, records, placed) = Default::default();
        let recent = vec![0; CONFIG.recent_blocks].into();
        Cache { recent, numbers, translations, records, placed, unplaced: 0 }
    }

    /// The block at `pc`, which is added if it is new.
    #[inline]
    pub fn reach(&mut self, pc: u64, slots: &mut Slots) -> Number {
        let guess = self.recent[(pc / 2) as usize % CONFIG.recent_blocks] as Number;
        match self.translations.get(guess) {
            Some(&(start, _)) if start == pc => guess,
            _ => self.look_up(pc, slots),
        }
    }

    /// The block at `pc`, if it has been reached.
    pub fn find(&self, pc: u64) -> Option<Number> {
        self.numbers.get(&pc).copied()
    }

    /// Credits a block's runs to its instructions, before those change.
    pub fn settle(&mut self, number: Number, slots: &mut Slots) {
        let record = &self.records[number];
        let runs = std::mem::take(&mut slots[record.count]);
        for place in record.places.iter().filter(|_| runs > 0) {
            match place {
                Some(place) => *self.placed.entry(*place).or_default() += runs,
                None => self.unplaced += runs,
            }
        }
    }

    pub fn settle_all(&mut self, slots: &mut Slots) {
        (0..self.records.len()).for_each(|number| self.settle(number, slots));
    }

    /// How often each instruction ran, and how many ran that have no place.
    pub fn into_counts(mut self, slots: &mut Slots) -> (FxHashMap<Place, u64>, u64) {
        self.settle_all(slots);
        (self.placed, self.unplaced)
    }

    #[cold]
    fn look_up(&mut self, pc: u64, slots: &mut Slots) -> Number {
        let number = *self.numbers.entry(pc).or_insert_with(|| {
            self.translations.push((pc, Tier::Untranslated));
            let count = slots.add(0);
            self.records.push(Record { count, places: [].into(), is_rewritten: false });
            self.records.len() - 1
        });
        self.recent[(pc / 2) as usize % CONFIG.recent_blocks] = number as u32;
        number
    }
}
