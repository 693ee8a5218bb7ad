//! Effects that may be undefined, give poison, or choose freely.
//!
//! Poison is tracked by a bit beside each word, which is 1 where the word is *sound*. An operator
//! is sound if its operands are, but `c ? a : b` needs only `c` and the arm that it takes. Only
//! registers hold poison: to test it in `undefined if`, store it, push it or use it as an address
//! is undefined.

use smallvec::SmallVec;

use crate::term::{Term, TermId, Terms, UnaryOp, Width};
use crate::{Effect, Port};

/// The whole meaning of an opcode that is not a total function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Partial {
    /// Its reads and writes are those of the opcode's own effect, in the same order.
    pub(crate) whole: Effect,
    /// Bits, any of which makes it undefined.
    pub(crate) undefined: Vec<TermId>,
    /// Bits, any of which makes all of its results poison.
    pub(crate) poison: Vec<TermId>,
    /// The variable of each `any()`, and of each `freeze(x)` with its `x`.
    pub(crate) choices: Vec<(TermId, Option<TermId>)>,
}

/// A word that may be poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    /// What it is, unless it is poison.
    pub value: TermId,
    /// A bit that is 0 if it is poison; `None` if it never is.
    pub sound: Option<TermId>,
}

/// One use of an effect, in the user's arena.
#[derive(Clone, Debug)]
pub struct Applied {
    /// One for each of [`Effect::writes`].
    pub writes: SmallVec<Word, 2>,
    /// One for each of [`Effect::accesses`].
    pub accesses: SmallVec<TermId, 2>,
    /// A bit that is 0 if the behaviour is undefined; `None` if it never is.
    pub defined: Option<TermId>,
    /// The condition of its jump, if that has one.
    pub taken: Option<TermId>,
}

impl From<TermId> for Word {
    fn from(value: TermId) -> Self {
        Word { value, sound: None }
    }
}

impl Partial {
    /// Whether a result may be poison where no operand is.
    pub(crate) fn makes_poison(&self) -> bool {
        !self.poison.is_empty()
    }

    /// Whether it can choose.
    pub fn chooses(&self) -> bool {
        !self.choices.is_empty()
    }

    /// One behaviour that it allows, as a total function: `any()` is 0 and `freeze(x)` is `x`.
    pub(crate) fn into_effect(self) -> Effect {
        let Effect { terms: all, reads, writes, accesses, .. } = &self.whole;
        let frozen = self.choices.iter().filter_map(|choice| choice.1);
        let roots = reads.iter().chain(writes).map(|port| port.1).chain(frozen);
        let needed = all.reachable(roots.chain(accesses.iter().map(|access| access.1)));
        let (mut terms, mut copies) = (Terms::default(), vec![None; needed.len()]);
        for id in all.ids().filter(|id| needed[id.index()]) {
            let copy = |id: TermId| copies[id.index()].expect("an operand comes first");
            let width = all.width(id);
            copies[id.index()] = Some(match self.choices.iter().find(|choice| choice.0 == id) {
                Some((_, frozen)) => frozen.map_or_else(|| terms.constant(0, width), copy),
                None if matches!(all[id], Term::Var(_)) => terms.var(width),
                None => terms.intern(all[id].map(copy), width),
            });
        }
        let copy = |id: TermId| copies[id.index()].expect("a root");
        let ports =
            |list: &[(Port, TermId)]| list.iter().map(|port| (port.0, copy(port.1))).collect();
        Effect {
            terms,
            reads: ports(reads),
            writes: ports(writes),
            accesses: accesses.iter().map(|&(memory, id)| (memory, copy(id))).collect(),
            partial: Some(Box::new(self)),
            ..Effect::default()
        }
    }
}

impl Effect {
    /// The terms that [`Effect::apply`] copies.
    pub fn all_terms(&self) -> &Terms {
        self.partial.as_ref().map_or(&self.terms, |partial| &partial.whole.terms)
    }

    /// Its whole meaning on `args`, one for each of its reads. `choose` makes a free choice.
    pub fn apply(
        &self,
        terms: &mut Terms,
        args: &[Word],
        mut choose: impl FnMut(&mut Terms, Width) -> TermId,
    ) -> Applied {
        const NONE: &[TermId] = &[];
        let (effect, undefined, poison, choices) = match self.partial.as_deref() {
            Some(partial) => {
                (&partial.whole, &partial.undefined[..], &partial.poison[..], &partial.choices[..])
            }
            None => (self, NONE, NONE, &[][..]),
        };
        let is_plain = args.iter().all(|arg| arg.sound.is_none());
        let mut words = SmallVec::<Word, 24>::new();
        for id in effect.terms.ids() {
            let (term, width) = (effect.terms[id], effect.terms.width(id));
            let word = |id: TermId| words[id.index()];
            words.push(match term {
                Term::Var(_) | Term::Memory(..) => {
                    match choices.iter().find(|choice| choice.0 == id) {
                        None => match effect.reads.iter().position(|read| read.1 == id) {
                            Some(position) => args[position],
                            // Its own address, which may be any.
                            None => choose(terms, width).into(),
                        },
                        Some((_, frozen)) => match frozen.map(word) {
                            None => choose(terms, width).into(),
                            Some(Word { value, sound: None }) => value.into(),
                            Some(Word { value, sound: Some(sound) }) => {
                                let instead = choose(terms, width);
                                terms.ite(sound, value, instead).into()
                            }
                        },
                    }
                }
                _ if is_plain => terms.intern(term.map(|id| word(id).value), width).into(),
                _ => Word {
                    value: terms.intern(term.map(|id| word(id).value), width),
                    sound: soundness(terms, term, word),
                },
            });
        }
        let word = |id: TermId| words[id.index()];
        let mut none_of = |bits: &[TermId]| {
            bits.iter().fold(None, |all, &bit| {
                let clear = terms.unary(UnaryOp::Not, word(bit).value);
                let all = terms.both(all, word(bit).sound);
                terms.both(all, Some(clear))
            })
        };
        let (mut defined, unspoilt) = (none_of(undefined), none_of(poison));
        let mut writes = SmallVec::new();
        for &(port, id) in &effect.writes {
            let Word { value, sound } = word(id);
            let mut sound = terms.both(sound, unspoilt);
            if matches!(port, Port::Stack(_) | Port::Memory(_)) {
                defined = terms.both(defined, sound.take());
            }
            writes.push(Word { value, sound });
        }
        for &(_, access) in &effect.accesses {
            defined = terms.both(defined, word(access).sound);
        }
        let accesses = effect.accesses.iter().map(|&(_, access)| word(access).value).collect();
        let taken =
            effect.control.and_then(|control| control.jump?.condition).map(|bit| word(bit).value);
        Applied { writes, accesses, defined, taken }
    }
}

fn soundness(terms: &mut Terms, term: Term, word: impl Fn(TermId) -> Word) -> Option<TermId> {
    if let Term::Ite(bit, a, b) = term
        && word(a).sound != word(b).sound
    {
        let [a, b] = [a, b].map(|arm| word(arm).sound.unwrap_or_else(|| terms.constant(1, 1)));
        let taken = terms.ite(word(bit).value, a, b);
        return terms.both(word(bit).sound, Some(taken));
    }
    term.operands().into_iter().fold(None, |all, operand| terms.both(all, word(operand).sound))
}
