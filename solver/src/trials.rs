//! Concrete inputs, which refute most wrong claims before any reasoning starts.
//!
//! A trial is a pure function of its number, so nothing is stored and runs repeat.

use std::cell::RefCell;
use std::ops::Range;

use synth_term::budget::{Meter, Ticks};
use synth_term::inputs::corner;
pub use synth_term::inputs::scramble;
use synth_term::{Inputs, MemoryId, Question, Term, Terms, Valuation, VarId, mask};

use crate::attempt::{Attempt, Decision};
use crate::config::CONFIG;

/// The first of the trials `numbers` that refutes `question`.
pub fn refute(question: &Question, numbers: Range<u64>, meter: &Meter) -> Attempt {
    let (terms, cost) = (&question.terms, cost(question));
    for number in numbers {
        meter.charge(cost)?;
        let trial = Trial { terms, number };
        if question.is_refuted_by(&trial) {
            return Ok(Some(Decision::Differ(write_out(question, &trial))));
        }
    }
    Ok(None)
}

/// The work of evaluating `question` once. A load may have to look at every store.
pub fn cost(question: &Question) -> Ticks {
    let terms = &question.terms;
    let (mut loads, mut stores) = (0, 0);
    for id in terms.ids() {
        loads += Ticks::from(matches!(terms[id], Term::Load(..)));
        stores += Ticks::from(terms[id].is_memory());
    }
    (terms.ids().len() as Ticks + 10 + (loads + 16) * stores) * CONFIG.ticks_per_evaluated_term
}

/// As much of `inputs` as `question` looks at.
pub fn write_out(question: &Question, inputs: &impl Inputs) -> Valuation {
    let vars = question.terms.vars().iter().zip(0..);
    let vars = vars.map(|(&id, var)| inputs.var(VarId(var)) & mask(question.terms.width(id)));
    let seen = RefCell::new(Valuation { vars: vars.collect(), ..Valuation::default() });
    let recorder = Recorder { inputs, seen };
    question.is_refuted_by(&recorder);
    let mut seen = recorder.seen.into_inner();
    for id in question.terms.ids() {
        if let Term::Memory(memory, _) = question.terms[id] {
            for (_, value) in seen.cells.range_mut((memory, 0)..=(memory, u64::MAX)) {
                *value &= mask(question.terms.width(id));
            }
        }
    }
    seen
}

/// Passes inputs on, and notes each cell that is read.
struct Recorder<'a, I> {
    inputs: &'a I,
    seen: RefCell<Valuation>,
}

impl<I: Inputs> Inputs for Recorder<'_, I> {
    fn var(&self, var: VarId) -> u64 {
        self.inputs.var(var)
    }

    fn cell(&self, memory: MemoryId, address: u64) -> u64 {
        let value = self.inputs.cell(memory, address);
        self.seen.borrow_mut().cells.insert((memory, address), value);
        value
    }
}

/// One set of inputs. Trial 0 is uniformly random; the others lean to corner cases.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub terms: &'a Terms,
    pub number: u64,
}

impl Inputs for Trial<'_> {
    fn var(&self, var: VarId) -> u64 {
        let width = self.terms.width(self.terms.vars()[var.index()]);
        let shared = scramble(self.number);
        let seed = scramble(shared ^ u64::from(var.0));
        match self.number % 4 {
            0 => seed,
            // Words that are equal or nearly so, which makes accesses overlap.
            1 if seed & 3 != 0 => corner(shared, width).wrapping_add(seed >> 8 & seed >> 16 & 15),
            _ => corner(seed, width),
        }
    }

    fn cell(&self, memory: MemoryId, address: u64) -> u64 {
        let salt = scramble(self.number << 8 | u64::from(memory.0));
        match self.number % 8 {
            3 => corner(scramble(salt ^ address), 8),
            7 => corner(salt, 32),
            _ => scramble(salt ^ address),
        }
    }
}
