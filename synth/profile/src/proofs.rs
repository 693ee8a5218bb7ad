//! Tries to show that a claim holds for every input.
//!
//! The static facts of a function are assumed a little before the site, the instructions from
//! there are run symbolically, and the checker decides. A load gives an unknown word.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use synth_check::within;
use synth_emulator::{Builder, Executed, Object, Performed, Place, Slot, perform};
use synth_isa::term::{BinaryOp, CompareOp, Question, TermId};
use synth_isa::{Live, Machine, Reg};
use synth_program::{AbstractState, Action, Assumption, Branches, Function, Step, Surroundings};
use synth_solver::{Answer, decide};

use super::Patterns;
use super::shapes::Match;
use super::state::{Claim, Origin};
use crate::config::CONFIG;

/// Claims about one file, each with the address of its site.
pub struct Prover<'a> {
    machine: &'a Machine,
    patterns: &'a Patterns,
    claims: &'a [(u64, &'a Claim)],
    block: Builder,
}

impl<'a> Prover<'a> {
    /// For each of the `claims` about `object`, whether it is proved.
    pub fn prove(
        machine: &Machine,
        patterns: &Patterns,
        object: &Object,
        claims: &[(u64, &Claim)],
    ) -> Vec<bool> {
        if claims.is_empty() {
            return Vec::new();
        }
        let mut sites = FxHashMap::<u64, Vec<usize>>::default();
        claims
            .iter()
            .enumerate()
            .for_each(|(at, claim)| sites.entry(claim.0).or_default().push(at));
        // A file that cannot be read statically has run all the same. Nothing is proved of it.
        let surroundings = Surroundings::unknown(Live::all(machine));
        let programs = synth_corpus::binary::read_object(machine, "", &object.bytes, &surroundings)
            .unwrap_or_default();
        let functions = programs.par_iter().flat_map(|program| &program.functions);
        let shown = functions
            .filter(|function| function.steps().any(|step| sites.contains_key(&step.origin)));
        let shown = shown.flat_map_iter(|function| {
            Prover { machine, patterns, claims, block: Builder::default() }
                .function(function, &sites)
        });
        let mut proved = vec![false; claims.len()];
        shown.collect::<Vec<_>>().into_iter().for_each(|at| proved[at] = true);
        proved
    }

    /// The positions of the claims that are proved.
    fn function(mut self, function: &Function, sites: &FxHashMap<u64, Vec<usize>>) -> Vec<usize> {
        let mut proved = Vec::new();
        let unknown = AbstractState::unknown(self.machine);
        let starts = function
            .frozen
            .is_none()
            .then(|| AbstractState::of(self.machine, function, Branches::Trusted));
        for (number, block) in function.blocks.node_weights().enumerate() {
            for (last, step) in block.steps.iter().enumerate() {
                for &at in sites.get(&step.origin).into_iter().flatten() {
                    let claim = self.claims[at].1;
                    let holds = match &starts {
                        Some(starts) => {
                            self.in_block(claim, &starts[number], &block.steps[..=last])
                        }
                        // Control may arrive at any instruction.
                        None => self.holds(claim, &unknown, &block.steps[last..=last]),
                    };
                    proved.extend(holds.then_some(at));
                }
            }
        }
        proved
    }

    /// `steps` are those of a block up to the site, and `start` holds before them.
    fn in_block(&mut self, claim: &Claim, start: &AbstractState, steps: &[Step]) -> bool {
        let first = match claim {
            Claim::Shape { addresses, .. } => {
                steps.partition_point(|step| addresses.iter().all(|&address| step.origin < address))
            }
            Claim::Reads { .. } => steps.len() - 1,
        };
        let (before, window) = steps.split_at(first.saturating_sub(CONFIG.lead_in));
        let mut facts = start.clone();
        before.iter().for_each(|step| facts.step(self.machine, step));
        self.holds(claim, &facts, window)
    }

    fn holds(&mut self, claim: &Claim, facts: &AbstractState, window: &[Step]) -> bool {
        let machine = self.machine;
        self.block.clear();
        let is_read = |&register: &Reg| {
            let is_source = matches!(*claim, Claim::Reads { origin: Origin::Copy(source), .. } if source == register.index());
            is_source || window.iter().any(|step| step.reads(machine, register))
        };
        let mut registers: Vec<Reg> = machine.registers().filter(is_read).collect();
        registers.extend(machine.convention().and_then(|convention| convention.stack));
        let assumptions =
            facts.about(machine, &registers).into_iter().map(|fact| self.assume(fact)).collect();
        let so_far = self.run(window);
        self.goals(claim, &so_far).is_some_and(|pairs| are_equal(&self.block, assumptions, pairs))
    }

    /// Runs `window`, but for the last step's writes.
    fn run(&mut self, window: &[Step]) -> Vec<Executed> {
        let (machine, block) = (self.machine, &mut self.block);
        let mut so_far = Vec::<Executed>::new();
        for step in window {
            for &(register, word) in so_far.last().iter().flat_map(|last| &last.performed.writes) {
                block.set(Slot::register(register), word);
            }
            // What depends on an address is unknown, since the file may be loaded anywhere.
            let instruction = match &step.action {
                Action::Jump(inst) if machine.written(std::slice::from_ref(inst)).is_empty() => {
                    Some(inst)
                }
                _ => step.straight(),
            };
            let known = instruction.and_then(|inst| perform(machine, block, inst, [0, 0]));
            let instruction = instruction.filter(|_| known.is_some()).cloned();
            let performed = known.unwrap_or_else(|| {
                let clobbered =
                    machine.registers().filter(|&register| step.writes(machine, register));
                Performed::writing(
                    clobbered.map(|register| (register, block.unknown(machine[register].width))),
                )
            });
            let place = Some(Place { object: 0, address: step.origin });
            so_far.push(Executed { place, instruction, performed });
        }
        so_far
    }

    /// The pairs that must be equal.
    fn goals(&mut self, claim: &Claim, so_far: &[Executed]) -> Option<Vec<(TermId, TermId)>> {
        let (machine, block) = (self.machine, &mut self.block);
        match *claim {
            Claim::Shape { pattern, ref addresses, value } => {
                let pattern = &self.patterns.shapes[pattern];
                let found =
                    Match::find(machine, pattern, so_far).filter(|m| m.addresses == *addresses)?;
                let goals = [(&pattern.always, Some(1)), (&pattern.same, value)].into_iter();
                let goals = goals.filter_map(|(formula, value)| Some((formula.as_ref()?, value)));
                goals
                    .map(|(formula, value)| {
                        let word = found.value(formula, block);
                        Some((word, block.constant(value?, block.terms().width(word))))
                    })
                    .collect()
            }
            Claim::Reads { register, origin, .. } => {
                let word = block.register(machine, machine.registers().nth(register)?);
                let other = match origin {
                    Origin::Copy(source) => {
                        block.register(machine, machine.registers().nth(source)?)
                    }
                    Origin::Constant(value) => block.constant(value, block.terms().width(word)),
                };
                Some(vec![(word, other)])
            }
        }
    }

    /// A fact about the start of the window, as a bit.
    fn assume(&mut self, fact: Assumption) -> TermId {
        let (machine, block) = (self.machine, &mut self.block);
        let (Assumption::Bits { register, .. }
        | Assumption::Extended(register, _)
        | Assumption::Offset(register, ..)) = fact;
        let word = block.register(machine, register);
        let same = match fact {
            Assumption::Bits { mask, value, .. } => {
                let rest = block.with_constant(BinaryOp::And, word, !mask);
                block.with_constant(BinaryOp::Or, rest, value)
            }
            Assumption::Extended(_, bits) => {
                let low = block.unsigned(word, bits);
                block.signed(low, machine[register].width)
            }
            Assumption::Offset(_, other, offset) => {
                let other = block.register(machine, other);
                block.with_constant(BinaryOp::Add, other, offset)
            }
        };
        block.compare(CompareOp::Eq, word, same)
    }
}

/// Whether the two sides of each pair are proved equal, given that the `assumptions` are 1.
pub fn are_equal(block: &Builder, assumptions: Vec<TermId>, pairs: Vec<(TermId, TermId)>) -> bool {
    let question = Question { terms: block.terms().clone(), assumptions, pairs };
    matches!(decide(&question, &within(CONFIG.proof_work)), Answer::Equal(_))
}
