//! What a claim asks where behaviour can be undefined, poison or chosen.
//!
//! AFTER refines BEFORE if, for every start state and every choice that AFTER makes, BEFORE can
//! choose so that it is undefined, or else so that AFTER is defined and each observed value of
//! BEFORE is poison or is AFTER's, which is then not poison.
//!
//! An input that is undef is any set of words, as a value that was computed from `undef` is. The
//! set that is worst for a claim holds just the words that AFTER sees, so BEFORE chooses among those.

use rustc_hash::FxHashMap;

use super::{Claim, Obligation, Observed};
use crate::execute::{Among, Event, Run, Unknown};
use crate::term::{Choice, Inputs, Question, Term, TermId, Valuation};
use crate::{Holds, Live, Reg, Word};

impl<'m> Obligation<'m> {
    /// Whether both sides are total functions, so that what is proved holds both ways.
    pub fn is_symmetric(&self) -> bool {
        let is_hazard =
            |(_, event): &(usize, Event)| matches!(event, Event::Sound(..) | Event::Defined(_));
        let is_total =
            |run: &Run| run.hazards.choices.is_empty() && !run.events.iter().any(is_hazard);
        !self.start.machine.is_partial() || (is_total(&self.before) && is_total(&self.after))
    }

    /// Whether [`Obligation::question`] alone decides it: BEFORE has no choice to make, and AFTER
    /// does not use an input twice that may be undef.
    pub fn is_one_question(&self) -> bool {
        self.choices(&self.question()).is_empty() && self.reused_inputs().is_empty()
    }

    /// The choices that BEFORE may make to match AFTER, of those that `question` depends on.
    pub fn choices(&self, question: &Question) -> Vec<Choice> {
        if self.before.hazards.choices.is_empty() {
            return Vec::new();
        }
        let (terms, machine) = (&question.terms, self.start.machine);
        let reached = terms.reachable(question.roots());
        let matters = |(var, _): &&(TermId, Among)| reached[var.index()];
        let choice = |&(var, among): &(TermId, Among)| {
            let others = self.after.hazards.choices.iter().filter(matters);
            let kin =
                others.filter(|other| other.1 == among && terms.width(other.0) == terms.width(var));
            let kin: Vec<TermId> = kin.map(|other| other.0).collect();
            let is_input = matches!(among, Among::Undef(reg) if machine[reg].holds != Holds::Undef);
            Choice { var, is_free: !is_input || kin.is_empty(), kin }
        };
        self.before.hazards.choices.iter().filter(matters).map(choice).collect()
    }

    /// Stronger questions, of which a proof needs one; none if [`Obligation::question`] will do.
    ///
    /// A `freeze` of BEFORE must pick one word for any number of reads of an undef result, and the
    /// plain question models only two reads. So these pin the word to one that no read affects. In
    /// the first it is that of a `freeze` of AFTER, or else its operand, or else 0. In the second
    /// it is the word that results if each choice of BEFORE is 0, or for an input, the first word
    /// that AFTER sees of it.
    pub fn questions_for_all_reads(&self) -> Vec<Question> {
        if self.undef_results.is_empty() {
            return Vec::new();
        }
        let (mut question, mut theirs) = (self.question(), self.after.hazards.fixed.clone());
        let (mut plainest, mut frozen) = (question.clone(), Vec::new());
        let Question { terms, pairs, .. } = &mut question;
        let reached = terms.reachable(self.undef_results.iter().copied());
        for &(Word { value, sound }, operand) in &self.before.hazards.fixed {
            if sound.into_iter().chain([value]).any(|term| reached[term.index()]) {
                let is_as_wide = |term: &TermId| terms.width(*term) == terms.width(value);
                let twin = theirs.iter().position(|fixed| is_as_wide(&fixed.0.value));
                let pinned =
                    twin.map(|at| theirs.remove(at).0.value).or(operand.filter(is_as_wide));
                pairs
                    .push((value, pinned.unwrap_or_else(|| terms.constant(0, terms.width(value)))));
                pairs.extend(sound.map(|bit| (bit, terms.constant(1, 1))));
                frozen.extend(sound.into_iter().chain([value]));
            }
        }
        if frozen.is_empty() {
            return Vec::new();
        }
        let choices = self.choices(&plainest);
        let Question { terms, pairs, .. } = &mut plainest;
        let below = terms.reachable(frozen);
        for &(var, _) in self.before.hazards.choices.iter().filter(|choice| below[choice.0.index()])
        {
            let bound = choices.iter().find(|choice| choice.var == var && !choice.is_free);
            let zero = terms.constant(0, terms.width(var));
            pairs.push((var, bound.map_or(zero, |choice| choice.kin[0])));
        }
        vec![question, plainest]
    }

    /// The inputs that may be undef and that AFTER uses more than once. No other needs to be tried
    /// as undef: whatever AFTER's one use sees, every use by BEFORE can see too.
    pub fn reused_inputs(&self) -> Vec<Reg> {
        let may_be_undef = |unknown: &Unknown| match *unknown {
            Unknown::IsUndef(register) => Some(register),
            _ => None,
        };
        let mut inputs: Vec<Reg> = self.start.unknowns().filter_map(may_be_undef).collect();
        if inputs.is_empty() {
            return inputs;
        }
        let all = self.with_undef(&inputs);
        let reached = all.start.terms.reachable(all.question().roots());
        inputs.retain(|&input| {
            let uses = all.after.hazards.choices.iter();
            let uses =
                uses.filter(|choice| choice.1 == Among::Undef(input) && reached[choice.0.index()]);
            all.overflowed() || uses.count() > 1
        });
        inputs
    }

    /// Whether a counterexample is one on the words alone: whatever is poison, undef or chosen, and
    /// however the cells that BEFORE touches are accessed.
    pub fn differs_in_words(&self, inputs: &Valuation) -> bool {
        let mut words = inputs.clone();
        for (unknown, word) in self.start.unknowns().zip(&mut words.vars) {
            if matches!(unknown, Unknown::IsPoison(_) | Unknown::Choice(_)) {
                *word = 0;
            }
        }
        let mut question = self.question();
        let is_word = |pair: &&(Observed, _, _)| {
            use Observed::{Aligned, Defined, Sound, Written};
            !matches!(pair.0, Defined | Sound(_) | Written(_) | Aligned(_))
        };
        question.pairs = self.pairs.iter().filter(is_word).map(|&(_, a, b)| (a, b)).collect();
        question.is_refuted_by(&words)
    }

    /// Whether undef values were used too often to follow, so that nothing can be concluded.
    pub fn overflowed(&self) -> bool {
        self.before.hazards.overflowed() || self.after.hazards.overflowed()
    }

    /// The same obligation for start states in which `inputs` are undef, and each word that they
    /// may be meets the assumptions. Its first variables are this one's.
    pub fn with_undef(&self, inputs: &[Reg]) -> Obligation<'m> {
        let claim: &Claim = self.claim.as_deref().expect("a machine with undef keeps its claim");
        let mut start = self.start.clone();
        start.undef = inputs.to_vec();
        let mut obligation = claim.run(start).expect("it has run before");
        let Obligation { start, after, assumptions, .. } = &mut obligation;
        assumptions.clone_from(&self.assumptions);
        for bit in assumptions {
            inputs.iter().for_each(|&input| *bit = after.hazards.for_each_use(start, input, *bit));
        }
        obligation
    }

    /// A counterexample to this obligation, made to say which inputs are undef in it.
    pub fn marked(&self, mut inputs: Valuation) -> Valuation {
        for (unknown, word) in self.start.unknowns().zip(&mut inputs.vars) {
            if let Unknown::IsUndef(input) = unknown {
                *word = self.start.undef.contains(input).into();
            }
        }
        inputs
    }

    /// The obligation that the `marked` `inputs` are a counterexample to, if it has undef inputs.
    pub fn refuted_by(&self, inputs: &Valuation) -> Option<Obligation<'m>> {
        let terms = &self.start.terms;
        let is_undef = |(unknown, &var): (&Unknown, &TermId)| match (unknown, terms[var]) {
            (&Unknown::IsUndef(input), Term::Var(var)) if inputs.var(var) == 1 => Some(input),
            _ => None,
        };
        let undef: Vec<Reg> =
            self.start.unknowns().zip(terms.vars()).filter_map(is_undef).collect();
        (!undef.is_empty()).then(|| self.with_undef(&undef))
    }

    /// Compares whether the runs are defined, and the live registers, which may be poison.
    pub(super) fn observe_hazards(&mut self, live: &Live) {
        let Obligation { start, before, after, pairs, premises, undef_results, .. } = self;
        let written = start.machine.registers().filter(|&r| before.wrote(r) || after.wrote(r));
        let written: Vec<Reg> = written.filter(|&register| live.contains(register)).collect();
        // A result that BEFORE has fixed must not be undef in AFTER, which two uses show.
        let has_fixed = !before.hazards.fixed.is_empty();
        let (mut seen, mut firsts) = (Vec::new(), FxHashMap::default());
        for &register in written.iter().cycle().take(written.len() << usize::from(has_fixed)) {
            let words = [before.observe(start, register), after.observe(start, register)];
            let first = firsts.insert(register, words);
            if let Some([old, new]) = first
                && old != words[0]
                && new != words[1]
            {
                undef_results.extend(old.sound.into_iter().chain([old.value]));
            }
            seen.extend((first != Some(words)).then_some((register, words[0], words[1])));
        }
        let terms = &mut start.terms;
        let yes = terms.constant(1, 1);
        premises.extend(before.hazards.defined);
        let defined = after.hazards.defined.filter(|&bit| Some(bit) != before.hazards.defined);
        pairs.splice(0..0, defined.map(|bit| (Observed::Defined, yes, bit)));
        // Where nothing else is observed, that BEFORE is not poison is a fact to reason from.
        let is_alone = seen.len() == 1 && pairs.iter().all(|pair| pair.1 == pair.2);
        for (register, mut old, new) in seen {
            if is_alone {
                premises.extend(old.sound.take());
            }
            let mut compare = |terms: &mut crate::term::Terms, observed, a, b| {
                let b = old.sound.map_or(b, |sound| terms.ite(sound, b, a));
                pairs.push((observed, a, b));
            };
            if let Some(sound) = new.sound.filter(|&sound| Some(sound) != old.sound) {
                compare(terms, Observed::Sound(register), yes, sound);
            }
            for (low, width) in live.fields(register) {
                let [a, b] = [old, new].map(|word| terms.extract(word.value, low, width));
                compare(terms, Observed::Register(register), a, b);
            }
        }
    }
}
