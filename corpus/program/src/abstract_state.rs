//! A forward dataflow analysis, by abstract interpretation of the instructions' terms. It finds each
//! register's known bits, its sign bits, and the registers that differ from it by a constant.
//!
//! ```text
//! lbu  a0, 0(a1)      the upper 56 bits of a0 are 0
//! addi a2, a0, 4      a2 == a0 + 4
//! ```

mod assumption;
mod dependence;
mod word;

pub use assumption::Assumption;
use dependence::Source;
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::visit::EdgeRef;
use smallvec::SmallVec;
use synth_isa::term::{CompareOp, KnownBits, Term, UnaryOp, Width, mask};
use synth_isa::{Binding, Instruction, Live, Machine, Reg};
pub use word::Fact;

use crate::config::CONFIG;
use crate::worklist::Worklist;
use crate::{Action, Block, BlockId, Edge, Function, Step};

/// Whether a branch adds what it compared to the facts. A processor may run past a branch that it
/// has predicted wrongly, and code that guards against that must not be simplified by them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branches {
    /// It does.
    Trusted,
    /// It does not.
    Speculated,
}

/// A fact for every register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AbstractState {
    registers: Vec<Fact>,
    sources: Vec<Source>,
    /// The first number that no family and no source has.
    unused: u32,
}

impl AbstractState {
    /// Nothing, but for the registers that are always 0.
    pub fn unknown(machine: &Machine) -> Self {
        let registers =
            machine.registers().map(|reg| Fact::constant(0, machine[reg].width)).collect();
        let mut facts = AbstractState {
            registers,
            sources: vec![Source::NONE; machine.registers().len()],
            unused: 1,
        };
        machine.registers().for_each(|reg| facts.forget(machine, reg));
        facts
    }

    /// What holds at a block of `function` if no other block is looked at.
    pub fn at_entry(machine: &Machine, function: &Function, block: BlockId) -> Self {
        let mut facts = AbstractState::unknown(machine);
        if block.index() == 0 && function.blocks.edges_directed(block, Incoming).next().is_none() {
            for source in &mut facts.sources {
                *source = if function.is_fragment {
                    Source::NONE
                } else {
                    Source { is_loaded: false, ..*source }
                };
            }
        }
        facts
    }

    /// What holds at the start of each block of `function`.
    pub fn of(machine: &Machine, function: &Function, branches: Branches) -> Vec<AbstractState> {
        let (blocks, order) = (&function.blocks, function.reverse_postorder());
        let unknown = AbstractState::unknown(machine);
        let entry = |block: BlockId| {
            blocks[block].is_entry.then(|| AbstractState::at_entry(machine, function, block))
        };
        let mut starts: Vec<Option<AbstractState>> = blocks.node_indices().map(entry).collect();
        let (mut changes, mut pending) = (vec![0u8; starts.len()], Worklist::new(order));
        let mut visited = vec![false; starts.len()];
        while let Some(block) = pending.pop() {
            let Some(mut facts) = starts[block.index()].clone() else { continue };
            visited[block.index()] = true;
            blocks[block].steps.iter().for_each(|step| facts.step(machine, step));
            for edge in blocks.edges_directed(block, Outgoing) {
                let next = edge.target().index();
                let arriving = facts.along(machine, &blocks[block], *edge.weight(), branches);
                let old = starts[next].as_ref();
                let mut new = old.unwrap_or(&arriving).meet(machine, &arriving);
                if old != Some(&new) {
                    changes[next] = changes[next].saturating_add(visited[next].into());
                    if let Some(old) = old.filter(|_| changes[next] > CONFIG.widening_delay) {
                        new.widen(machine, old);
                    }
                    (starts[next], visited[next]) = (Some(new), false);
                    pending.push(edge.target());
                }
            }
        }
        starts.into_iter().map(|facts| facts.unwrap_or_else(|| unknown.clone())).collect()
    }

    /// What holds at a block's start, given what holds at the `end` of each block before it.
    /// For one that has no answer yet, `head` says what holds on arriving from it.
    pub fn arriving<'f>(
        machine: &Machine,
        function: &Function,
        block: BlockId,
        branches: Branches,
        end: impl Fn(BlockId) -> Option<&'f AbstractState>,
        head: impl Fn(BlockId) -> AbstractState,
    ) -> AbstractState {
        let blocks = &function.blocks;
        let edges = blocks.edges_directed(block, Incoming).filter(|_| !blocks[block].is_entry);
        let each = edges.map(|edge| match end(edge.source()) {
            Some(facts) => facts.along(machine, &blocks[edge.source()], *edge.weight(), branches),
            None => head(edge.source()),
        });
        each.reduce(|a, b| a.meet(machine, &b))
            .unwrap_or_else(|| AbstractState::at_entry(machine, function, block))
    }

    /// What is known of `register`.
    pub fn get(&self, register: Reg) -> Fact {
        self.registers[register.index()]
    }

    /// `a - b`, if that is known.
    pub fn difference(&self, machine: &Machine, a: Reg, b: Reg) -> Option<u64> {
        self.get(a)
            .minus(self.get(b), machine[a].width)
            .filter(|_| machine[a].width == machine[b].width)
    }

    /// Whether anything is known of `register`.
    pub fn says_something(&self, machine: &Machine, register: Reg) -> bool {
        let is_related =
            |other| other != register && self.difference(machine, register, other).is_some();
        self.get(register).has_bits(machine[register].width) || machine.registers().any(is_related)
    }

    /// Forgets each register that is not wholly `live`.
    pub fn restrict(&mut self, machine: &Machine, live: &Live) {
        for register in
            machine.registers().filter(|&reg| live.bits(reg) != mask(machine[reg].width))
        {
            self.forget(machine, register);
        }
    }

    /// Moves past a step.
    pub fn step(&mut self, machine: &Machine, step: &Step) {
        step.instruction().inspect(|instruction| self.pass_sources(machine, instruction));
        match &step.action {
            Action::Barrier(barrier) => {
                barrier.clobbers.iter().for_each(|&reg| self.forget(machine, reg))
            }
            Action::Placed(instruction)
                if machine[instruction.opcode].effect.accesses.is_empty() =>
            {
                for reg in crate::writes(machine, instruction) {
                    self.registers[reg.index()] = self.fresh(machine[reg].width);
                }
            }
            Action::Free(inst)
            | Action::Pinned(inst)
            | Action::Placed(inst)
            | Action::Jump(inst) => self.run(machine, inst),
        }
    }

    /// Moves past an instruction. Nothing is known where a word may be poison or a choice.
    pub fn run(&mut self, machine: &Machine, instruction: &Instruction) {
        let effect = &machine[instruction.opcode].effect;
        let written = effect
            .writes
            .iter()
            .filter_map(|&(port, value)| Some((instruction.register(port)?, value)));
        let mut written = written.filter(|&(register, _)| !machine[register].zero).peekable();
        if machine.is_partial() {
            written.for_each(|(register, _)| self.forget(machine, register));
        } else if written.peek().is_some() {
            let facts = self.of_terms(machine, instruction);
            written.for_each(|(register, value)| {
                self.registers[register.index()] = facts[value.index()]
            });
        }
    }

    fn of_terms(&mut self, machine: &Machine, instruction: &Instruction) -> SmallVec<Fact, 16> {
        let effect = &machine[instruction.opcode].effect;
        let mut facts = SmallVec::<Fact, 16>::new();
        for id in effect.terms.ids() {
            let fact = match instruction.binding(effect, id) {
                Some(Binding::Register(register)) => self.get(register),
                Some(Binding::Constant(word)) => Fact::constant(word, effect.terms.width(id)),
                _ => Fact::of(&effect.terms, id, &facts, self.family()),
            };
            facts.push(fact);
        }
        facts
    }

    /// What also holds on an edge, by the comparison that ends the block.
    fn along(
        &self,
        machine: &Machine,
        block: &Block,
        edge: Edge,
        branches: Branches,
    ) -> AbstractState {
        let mut facts = self.clone();
        let last = block.steps.last().filter(|_| branches == Branches::Trusted);
        let Some(Action::Jump(instruction)) = last.map(|step| &step.action) else { return facts };
        let effect = &machine[instruction.opcode].effect;
        let condition = effect.control.and_then(|control| control.jump?.condition);
        let Some(mut bit) = condition.filter(|_| effect.writes.is_empty()) else { return facts };
        let mut holds = edge == Edge::Taken;
        while let Term::Unary(UnaryOp::Not, inner) = effect.terms[bit] {
            (bit, holds) = (inner, !holds);
        }
        if let Term::Compare(op, a, b) = effect.terms[bit]
            && let [Some(Binding::Register(a)), Some(Binding::Register(b))] =
                [a, b].map(|leaf| instruction.binding(effect, leaf))
        {
            match (op, holds) {
                (CompareOp::Eq, true) => facts.equate(machine, a, b),
                (CompareOp::ULt, true) => {
                    facts.bound(machine, a, self.get(b).known.possible.saturating_sub(1))
                }
                (CompareOp::ULt, false) => facts.bound(machine, b, self.get(a).known.possible),
                (CompareOp::SLt, false)
                    if self.get(b).known.possible >> (machine[b].width - 1) == 0 =>
                {
                    facts.bound(machine, a, mask(machine[a].width - 1));
                }
                (CompareOp::Eq | CompareOp::SLt, _) => {}
            }
        }
        facts
    }

    fn equate(&mut self, machine: &Machine, a: Reg, b: Reg) {
        let (from, to) = if self.get(a).known.as_const().is_some() { (a, b) } else { (b, a) };
        if self.get(to).known.as_const().is_none() && machine[a].width == machine[b].width {
            let (old, other) = (self.get(to), self.get(from));
            let keeps_more = old.has_bits(machine[to].width) && other.known.as_const().is_none();
            let fact = if keeps_more {
                Fact { known: old.known, signs: old.signs, ..other }
            } else {
                other
            };
            self.learn(to, fact, machine[to].width);
        }
    }

    /// `register` turns out to be `new`. Those that differ from it by a constant still do.
    fn learn(&mut self, register: Reg, new: Fact, width: Width) {
        let old = self.get(register);
        for fact in self.registers.iter_mut().filter(|_| old.family != new.family) {
            if let Some(distance) = fact.minus(old, width) {
                let offset = new.offset.wrapping_add(distance) & mask(width);
                *fact = match new.known.as_const() {
                    Some(_) => Fact::constant(offset, width),
                    None => Fact { family: new.family, offset, ..*fact }.tidied(width),
                };
            }
        }
        self.registers[register.index()] = new;
    }

    /// `register` is at most `greatest`, unsigned.
    fn bound(&mut self, machine: &Machine, register: Reg, greatest: u64) {
        let (fact, width) = (self.get(register), machine[register].width);
        let allowed = mask(u64::BITS - greatest.leading_zeros());
        let mut allowed = allowed & fact.known.possible;
        // A word that is not negative has zeros for all the copies of its sign.
        if allowed >> (width - 1) == 0 {
            allowed &= mask(width - fact.signs);
        }
        if fact.known.certain & !allowed == 0 {
            let known = KnownBits { possible: allowed, ..fact.known };
            self.learn(register, Fact { known, ..fact }.tidied(width), width);
        }
    }

    /// What both say. Families are numbered by their first register, so equal facts compare equal.
    fn meet(&self, machine: &Machine, other: &AbstractState) -> AbstractState {
        let mut met = AbstractState {
            registers: Vec::with_capacity(self.registers.len()),
            sources: Vec::with_capacity(self.registers.len()),
            unused: self.registers.len() as u32 + 1,
        };
        let sources = || self.sources.iter().zip(&other.sources);
        for (a, b) in sources() {
            let first = sources().position(|(x, y)| (x.id, y.id) == (a.id, b.id)).expect("itself");
            let id = if (a.id, b.id) == (0, 0) { 0 } else { first as u32 + 1 };
            met.sources.push(Source { id, is_loaded: a.is_loaded || b.is_loaded });
        }
        let pairs = || self.registers.iter().zip(&other.registers);
        for (register, (&a, &b)) in machine.registers().zip(pairs()) {
            let width = machine[register].width;
            let kin = pairs().zip(1..).find_map(|((&x, &y), family)| {
                let offset = a.minus(x, width)?;
                let is_as_wide = || {
                    machine
                        .registers()
                        .nth(family as usize - 1)
                        .is_some_and(|reg| machine[reg].width == width)
                };
                (b.minus(y, width) == Some(offset) && is_as_wide()).then_some((family, offset))
            });
            let (family, offset) = kin.expect("a register is its own kin");
            let known = KnownBits {
                certain: a.known.certain & b.known.certain,
                possible: a.known.possible | b.known.possible,
            };
            met.registers
                .push(Fact { known, signs: a.signs.min(b.signs), family, offset }.tidied(width));
        }
        met
    }

    /// Of a register that has changed since `old`, keeps only what its upper half is.
    fn widen(&mut self, machine: &Machine, old: &AbstractState) {
        for register in machine.registers() {
            let (fact, old, width) =
                (&mut self.registers[register.index()], old.get(register), machine[register].width);
            if (fact.known, fact.signs) != (old.known, old.signs) {
                let half = width / 2;
                let possible =
                    if fact.known.possible >> half == 0 { mask(half) } else { mask(width) };
                let signs = if fact.signs > width - half { width - half + 1 } else { 1 };
                *fact = Fact { known: KnownBits { certain: 0, possible }, signs, ..*fact }
                    .tidied(width);
            }
        }
    }

    fn forget(&mut self, machine: &Machine, register: Reg) {
        if !machine[register].zero {
            self.registers[register.index()] = self.fresh(machine[register].width);
            self.sources[register.index()] = Source { id: self.family(), is_loaded: true };
        }
    }

    fn fresh(&mut self, width: u32) -> Fact {
        Fact { known: KnownBits::unknown(width), signs: 1, family: self.family(), offset: 0 }
    }

    fn family(&mut self) -> u32 {
        self.unused += 1;
        self.unused - 1
    }
}
