//! What a run tracks besides values, on a machine that has undefined behaviour or poison.
//!
//! An *undef* value is a set, and each use of it, or of anything computed from it, may see another
//! member. So a register's word comes with the choices that are still *loose* in it, and every use
//! but the first makes them anew. An instruction that chooses, as `freeze` does, fixes them.

use rustc_hash::FxHashMap;

use super::{Start, Unknown, Unknowns, variable};
use crate::config::CONFIG;
use crate::term::{Term, TermId, Terms, UnaryOp, Width};
use crate::{Holds, Reg, Word};

/// What a choice is among.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Among {
    /// Any word, once and for all.
    Words,
    /// What this register, which is undef at the start, may be seen as.
    Undef(Reg),
}

/// Undefined behaviour, poison and choices so far.
#[derive(Clone, Debug, Default)]
pub struct Hazards {
    /// A bit that is 0 if the run was undefined; `None` if it never is.
    pub defined: Option<TermId>,
    /// Each variable that it chose.
    pub choices: Vec<(TermId, Among)>,
    /// Each word that an instruction such as `freeze` has chosen once and for all, with the
    /// instruction's first operand if that was not undef.
    pub fixed: Vec<(Word, Option<TermId>)>,
    held: FxHashMap<Reg, Held>,
    visits: usize,
}

#[derive(Clone, Debug)]
struct Held {
    word: Word,
    loose: Vec<(TermId, Among)>,
    is_used: bool,
}

impl Hazards {
    /// Whether undef values were used too often to follow.
    pub fn overflowed(&self) -> bool {
        self.choices.len() > CONFIG.undef_choices || self.visits > CONFIG.undef_visits
    }

    pub(super) fn choose(
        &mut self,
        unknowns: &mut Unknowns,
        terms: &mut Terms,
        among: Among,
        width: Width,
    ) -> TermId {
        let var = variable(unknowns, terms, Unknown::Choice(unknowns.len() as u32), width);
        self.choices.push((var, among));
        var
    }

    /// One use of `register`. Adds the choices that are loose in it to `loose`.
    pub(super) fn read(
        &mut self,
        start: &mut Start<'_>,
        register: Reg,
        loose: &mut Vec<(TermId, Among)>,
    ) -> Word {
        let mut held = self.held.remove(&register).unwrap_or_else(|| self.initial(start, register));
        let word = if self.overflowed() {
            // Each use would double the list.
            held.word
        } else if held.is_used && !held.loose.is_empty() {
            self.choose_anew(start, &held, loose)
        } else {
            loose.extend(&held.loose);
            held.word
        };
        held.is_used = true;
        self.held.insert(register, held);
        word
    }

    pub(super) fn write(&mut self, register: Reg, word: Word, loose: &[(TermId, Among)]) {
        self.held.insert(register, Held { word, loose: loose.to_vec(), is_used: false });
    }

    /// A bit: whether `bit`, which may name the undef `input`, holds for each word that a use saw.
    pub(crate) fn for_each_use(
        &mut self,
        start: &mut Start<'_>,
        input: Reg,
        bit: TermId,
    ) -> TermId {
        let (var, mut all) = (start.register(input), None);
        for (seen, among) in self.choices.clone() {
            if among == Among::Undef(input) && !self.overflowed() {
                let copies = FxHashMap::from_iter([(var, seen)]);
                let copy = self.substitute(&mut start.terms, bit.into(), copies).value;
                if copy == bit {
                    break;
                }
                all = start.terms.both(all, Some(copy));
            }
        }
        all.unwrap_or(bit)
    }

    fn initial(&mut self, start: &mut Start<'_>, register: Reg) -> Held {
        let (machine, mut loose) = (start.machine, Vec::new());
        let (holds, width) = (machine[register].holds, machine[register].width);
        let sound = match holds {
            Holds::Word | Holds::Undef => None,
            Holds::Poison => Some(start.terms.constant(0, 1)),
            Holds::WordOrPoison | Holds::Anything => {
                let is_poison = start.unknown(Unknown::IsPoison(register), 1);
                Some(start.terms.unary(UnaryOp::Not, is_poison))
            }
        };
        if holds == Holds::Anything {
            start.unknown(Unknown::IsUndef(register), 1);
        }
        let value = if holds == Holds::Undef || start.undef.contains(&register) {
            let among = Among::Undef(register);
            loose.push((self.choose(&mut start.unknowns, &mut start.terms, among, width), among));
            loose[0].0
        } else if holds == Holds::Poison {
            start.terms.constant(0, width)
        } else {
            start.register(register)
        };
        Held { word: Word { value, sound }, loose, is_used: false }
    }

    fn choose_anew(
        &mut self,
        start: &mut Start<'_>,
        held: &Held,
        loose: &mut Vec<(TermId, Among)>,
    ) -> Word {
        let mut copies = FxHashMap::default();
        for &(old, among) in &held.loose {
            let width = start.terms.width(old);
            let new = self.choose(&mut start.unknowns, &mut start.terms, among, width);
            copies.insert(old, new);
            loose.push((new, among));
        }
        self.substitute(&mut start.terms, held.word, copies)
    }

    /// The word with each variable that is a key of `copies` replaced.
    fn substitute(
        &mut self,
        terms: &mut Terms,
        Word { value, sound }: Word,
        mut copies: FxHashMap<TermId, TermId>,
    ) -> Word {
        let reached = terms.reachable(sound.into_iter().chain([value]));
        self.visits += reached.len();
        for id in terms.ids().filter(|id| reached[id.index()]) {
            let term: Term = terms[id].map(|operand| *copies.get(&operand).unwrap_or(&operand));
            if term != terms[id] {
                copies.insert(id, terms.intern(term, terms.width(id)));
            }
        }
        let copy = |id| *copies.get(&id).unwrap_or(&id);
        Word { value: copy(value), sound: sound.map(copy) }
    }
}
