//! The claim that one sequence can stand for another, and the terms that must be equal for it.

mod footprint;
mod named_values;
mod refinement;
mod variables;

pub use footprint::alignment;

use crate::execute::{Event, Run, Start};
use crate::expr::Expr;
use crate::term::{MemoryId, Question, TermId};
use crate::{Diagnostic, Error, Instruction, Live, Machine, Reg, Source};

/// From every start state that meets the assumptions, `after` leaves memory, the stack and
/// the live registers as `before` does, or may do where it is undefined, poison or can choose.
/// Where memory can fault, `after` makes no access that could fault where `before` does not.
///
/// Symbolic immediates of `before` are assumed to be in range; those of `after` must be.
#[derive(Clone, Debug)]
pub struct Claim {
    /// The original.
    pub before: Vec<Instruction>,
    /// Its replacement.
    pub after: Vec<Instruction>,
    /// The registers that are observed.
    pub live: Live,
    /// One-bit expressions over the start state.
    pub assumptions: Vec<Expr>,
}

/// What one pair of an [`Obligation`] compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observed {
    /// That the symbolic immediate with this value, in this instruction of `after`, is in range.
    Immediate(usize, TermId),
    /// That `after` is not undefined.
    Defined,
    /// That `after` leaves no poison in a register.
    Sound(Reg),
    /// How much the stack has grown.
    StackDepth,
    /// The value this far below the top.
    StackSlot(u32),
    /// A whole memory.
    Memory(MemoryId),
    /// The live bits of a register.
    Register(Reg),
    /// That this `Load` or `Store` of `after` is the one that `before` makes at that point.
    Access(MemoryId, TermId),
    /// That `after` touches only cells that `before` touches. The pair differs at the others.
    Touched(MemoryId),
    /// That `after` writes only cells that `before` writes. The pair differs at the others.
    Written(MemoryId),
    /// That every access of `after` is aligned, if every access of `before` is.
    Aligned(MemoryId),
}

/// A proof obligation: both sides of a claim, executed symbolically from one start state.
#[derive(Clone, Debug)]
pub struct Obligation<'m> {
    /// The state that both runs start from.
    pub start: Start<'m>,
    /// The run of the original.
    pub before: Run,
    /// The run of its replacement.
    pub after: Run,
    /// One-bit terms.
    pub assumptions: Vec<TermId>,
    /// What must be equal.
    pub pairs: Vec<(Observed, TermId, TermId)>,
    /// Bits without which the original is undefined, or all that it leaves is poison.
    pub premises: Vec<TermId>,
    /// The addresses of the variables that it names.
    pub variables: Vec<TermId>,
    /// BEFORE's results that may be undef, where AFTER's may be too and BEFORE has fixed a choice.
    undef_results: Vec<TermId>,
    /// The claim, if it may have to be executed again with undef inputs.
    claim: Option<std::sync::Arc<Claim>>,
}

impl Claim {
    /// Reads each part of a claim, and reports the faults of all of them.
    pub fn parse(
        machine: &Machine,
        before: &Source,
        after: &Source,
        live: &Source,
        assumptions: &[Source],
    ) -> Result<Self, Error> {
        let mut errors = Error::default();
        let mut read = |source| machine.parse(source).map_err(|error| errors.merge(error));
        let (before, after) = (read(before), read(after));
        let live = Live::parse(machine, live).map_err(|error| errors.merge(error));
        let (Ok(before), Ok(after), Ok(live)) = (before, after, live) else { return Err(errors) };
        let mut claim = Claim { before, after, live, assumptions: Vec::new() };
        if assumptions.is_empty() {
            return Ok(claim);
        }
        let mut start = claim.obligation(machine)?.start;
        for source in assumptions {
            let read =
                |text: &str| Expr::parse(text).and_then(|expr| start.lower(&expr, 1).map(|_| expr));
            match machine.read_with_names(source, read) {
                Ok(expr) => claim.assumptions.push(expr),
                Err(error) => errors.merge(error),
            }
        }
        errors.or(claim)
    }

    /// Runs both sides from one start state.
    pub fn obligation<'m>(&self, machine: &'m Machine) -> Result<Obligation<'m>, Error> {
        let mut obligation = self.shared(machine)?;
        obligation.keep_variables_apart(self)?;
        Ok(obligation)
    }

    /// As [`Claim::obligation`], but two names may stand for one variable.
    pub(crate) fn shared<'m>(&self, machine: &'m Machine) -> Result<Obligation<'m>, Error> {
        self.run(Start::new(machine)).map_err(|fault| Error::of(fault.kind, fault.message))
    }

    fn run<'m>(&self, mut start: Start<'m>) -> Result<Obligation<'m>, Diagnostic> {
        let machine = start.machine;
        let (before, after) = (start.run(&self.before)?, start.run(&self.after)?);
        let assumptions = self.assumptions.iter().map(|expr| start.lower(expr, 1));
        let assumptions = assumptions.collect::<Result<_, _>>()?;
        let (pairs, premises, variables, undef_results) = Default::default();
        let claim = machine.values().map(|_| self.clone().into());
        let mut obligation = Obligation {
            start,
            before,
            after,
            assumptions,
            pairs,
            premises,
            variables,
            undef_results,
            claim,
        };
        obligation.observe_immediates();
        obligation.observe_stack();
        obligation.observe_memories();
        for memory in machine.memories().filter(|&id| machine[id].faults) {
            obligation.observe_cells(memory);
        }
        if machine.is_partial() {
            obligation.observe_hazards(&self.live);
        } else {
            obligation.observe_registers(&self.live);
        }
        Ok(obligation)
    }
}

impl Obligation<'_> {
    /// The question for the solver. Pair n is `pairs[n]`. On a partial machine it has no undef
    /// input, and some of its variables may be [`Obligation::choices`].
    pub fn question(&self) -> Question {
        Question {
            terms: self.start.terms.clone(),
            assumptions: [&self.assumptions[..], &self.premises].concat(),
            pairs: self.pairs.iter().map(|&(_, a, b)| (a, b)).collect(),
        }
    }

    fn observe_immediates(&mut self) {
        for (_, event) in &self.before.events {
            if let Event::Immediate { fits, .. } = *event {
                self.assumptions.push(fits);
            }
        }
        for &(position, event) in &self.after.events {
            if let Event::Immediate { value, fits } = event {
                let yes = self.start.terms.constant(1, 1);
                self.pairs.push((Observed::Immediate(position, value), yes, fits));
            }
        }
    }

    fn observe_stack(&mut self) {
        let Obligation { start, before, after, pairs, .. } = self;
        if before.stack_growth() != after.stack_growth() {
            let [a, b] =
                [before, after].map(|run| start.terms.constant(run.stack_growth() as u64, 64));
            pairs.push((Observed::StackDepth, a, b));
            return;
        }
        for depth in 0..before.pushed().max(after.pushed()) {
            let (a, b) = (before.stack_slot(start, depth), after.stack_slot(start, depth));
            pairs.push((Observed::StackSlot(depth), a, b));
        }
    }

    fn observe_memories(&mut self) {
        let Obligation { start, before, after, pairs, .. } = self;
        for id in start.machine.memories() {
            if before.accesses(id).chain(after.accesses(id)).any(|a| start.terms[a].is_memory()) {
                pairs.push((
                    Observed::Memory(id),
                    before.memory(start, id),
                    after.memory(start, id),
                ));
            }
        }
    }

    fn observe_registers(&mut self, live: &Live) {
        let Obligation { start, before, after, pairs, .. } = self;
        for register in start.machine.registers().filter(|&r| before.wrote(r) || after.wrote(r)) {
            for (low, width) in live.fields(register) {
                let [a, b] = [&before, &after].map(|run| {
                    let whole = run.register(start, register);
                    start.terms.extract(whole, low, width)
                });
                pairs.push((Observed::Register(register), a, b));
            }
        }
    }
}
