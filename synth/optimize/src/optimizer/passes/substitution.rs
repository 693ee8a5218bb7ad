//! Replaces one instruction by a cheaper one that gives the same live bits in the abstract state
//! there: a copy, a constant, another opcode, or other registers that allow a short form.

use fastrand::Rng;
use synth_isa::term::inputs::interesting;
use synth_isa::term::{BinaryOp, Inputs, MemoryId, Term, VarId, mask, to_signed};
use synth_isa::{Binding, Instruction, Machine, Opcode, Operand, OperandType, Port, Reg};
use synth_program::{AbstractState, Action, Fact, Step, reads};

use crate::config::CONFIG;
use crate::log::Pass;
use crate::optimizer::editor::{Edit, Editor};

impl Editor<'_> {
    /// Tries the cheapest candidate first.
    pub fn substitute(&mut self, position: usize) -> bool {
        let (machine, origin) = (self.machine, self.steps[position].origin);
        let Some(instruction) = self.steps[position].free().cloned() else { return false };
        let (state, cost) = (self.state(position).clone(), machine.exact_cost(&instruction));
        let mut options: Vec<Instruction> = Vec::new();
        if let Some(result) = self.only_result(&instruction) {
            let (demanded, value) =
                (self.live[position + 1].bits(result), self.state(position + 1).get(result));
            let agrees =
                |other: &Instruction| agree(machine, &state, [&instruction, other], demanded);
            if let Some((_, sources)) = self.copy_sources(position) {
                let sources =
                    sources.into_iter().filter(|&reg| machine[reg].file == machine[result].file);
                options.extend(sources.filter_map(|source| self.dataflow.copy(result, source)));
                let constants = constants(machine, result, value, demanded);
                options.extend(
                    constants.filter(|inst| self.only_result(inst) == Some(result) && agrees(inst)),
                );
            }
            let is_cheaper =
                |other: &Instruction| self.metric.prefers(machine.exact_cost(other), cost);
            options.extend(
                siblings(machine, &instruction).filter(|other| is_cheaper(other) && agrees(other)),
            );
        }
        if cost.size > machine.least_size().unwrap_or(u32::MAX) {
            for reg in reads(machine, &instruction) {
                options.extend(substitutions(machine, &state, &instruction, reg, state.get(reg)));
            }
        }
        options.retain(|option| self.metric.prefers(machine.exact_cost(option), cost));
        options.sort_by_cached_key(|option| self.metric.rank(machine.exact_cost(option)));
        options.into_iter().any(|option| {
            let steps = vec![Step { origin, action: Action::Free(option) }];
            self.commit(Edit::guess(Pass::Substitution, position..position + 1, steps)).is_ok()
        })
    }
}

/// `instruction` reading `to` wherever it read `from`, unless it writes one of those operands.
pub fn reading(
    machine: &Machine,
    instruction: &Instruction,
    from: Reg,
    to: Reg,
) -> Option<Instruction> {
    let (effect, mut changed) = (&machine[instruction.opcode].effect, instruction.clone());
    for &(port, _) in effect.reads.iter().filter(|read| instruction.register(read.0) == Some(from))
    {
        let Port::Operand(position) = port else { return None };
        if from != to && effect.writes.iter().any(|write| write.0 == port) {
            return None;
        }
        changed.operands[usize::from(position)] = Operand::Register(to);
    }
    Some(changed)
}

/// Each way for `instruction` to take `value` from a register in place of `from`. Where it adds
/// an immediate to that operand, the immediate can make up a difference.
pub fn substitutions(
    machine: &Machine,
    state: &AbstractState,
    instruction: &Instruction,
    from: Reg,
    value: Fact,
) -> impl Iterator<Item = Instruction> {
    let addend = addend(machine, instruction, from);
    machine[machine[from].file].registers.iter().filter_map(move |&to| {
        let difference = value
            .minus(state.get(to), machine[to].width)
            .filter(|&distance| distance == 0 || addend.is_some())?;
        let mut changed = reading(machine, instruction, from, to)?;
        if let Some(position) = addend
            && let (Operand::Constant(word), OperandType::Immediate(kind)) =
                (&mut changed.operands[position], machine[instruction.opcode].operands()[position])
        {
            *word = word.wrapping_add(difference) & mask(kind.width);
            if !kind.accepts(*word) {
                return None;
            }
        }
        Some(changed)
    })
}

/// The constant operand that is added to the one place where `register` is read.
fn addend(machine: &Machine, instruction: &Instruction, register: Reg) -> Option<usize> {
    let effect = &machine[instruction.opcode].effect;
    if reads(machine, instruction).filter(|&reg| reg == register).count() != 1 {
        return None;
    }
    let port = |id| {
        let leaf = if let Term::Extract(whole, 0) = effect.terms[id] { whole } else { id };
        Some(effect.reads.iter().find(|read| read.1 == leaf)?.0)
    };
    effect.terms.ids().find_map(|id| {
        let Term::Binary(BinaryOp::Add, base, offset) = effect.terms[id] else { return None };
        let Port::Operand(position) = port(offset)? else { return None };
        let is_constant =
            matches!(instruction.operands[usize::from(position)], Operand::Constant(_));
        (is_constant && instruction.register(port(base)?) == Some(register))
            .then_some(position.into())
    })
}

/// The same operands under each other opcode that takes them, and makes as many accesses.
fn siblings(machine: &Machine, instruction: &Instruction) -> impl Iterator<Item = Instruction> {
    let old = &machine[instruction.opcode];
    let takes = |(kind, operand): (&OperandType, &Operand)| match (kind, operand) {
        (&OperandType::Register(file), &Operand::Register(register)) => {
            machine[register].file == file
        }
        (OperandType::Immediate(kind), &Operand::Constant(word)) => {
            kind.accepts(word) && word <= mask(kind.width)
        }
        _ => false,
    };
    let fits = move |&id: &_| {
        let other: &Opcode = &machine[id];
        other.searched
            && other.effect.accesses.len() == old.effect.accesses.len()
            && other.operands().len() == old.operands().len()
            && matches!(other.effect.writes[..], [(port, _)] if port == old.effect.writes[0].0)
            && other.operands().iter().zip(&instruction.operands).all(takes)
    };
    machine
        .opcodes()
        .filter(fits)
        .map(|opcode| Instruction { opcode, operands: instruction.operands.clone() })
}

/// If the `demanded` bits of `value` are known, instructions that may give just those.
fn constants(
    machine: &Machine,
    result: Reg,
    value: Fact,
    demanded: u64,
) -> impl Iterator<Item = Instruction> {
    let word = to_signed(value.known.certain, demanded.max(1).ilog2() + 1) as u64;
    let opcodes = machine.opcodes().take_while(move |_| value.known.varying() & demanded == 0);
    opcodes.filter(|&id| machine[id].searched && machine[id].effect.accesses.is_empty()).filter_map(
        move |opcode| {
            let [(written, _)] = machine[opcode].effect.writes[..] else { return None };
            let operand = |(kind, position): (&OperandType, u8)| match *kind {
                OperandType::Register(file) if written == Port::Operand(position) => {
                    (machine[result].file == file).then_some(Operand::Register(result))
                }
                OperandType::Register(file) => machine[file].zero.map(Operand::Register),
                OperandType::Immediate(kind) => Some(word & mask(kind.width))
                    .filter(|&word| kind.accepts(word))
                    .map(Operand::Constant),
            };
            let operands =
                machine[opcode].operands().iter().zip(0..).map(operand).collect::<Option<_>>()?;
            Some(Instruction { opcode, operands })
        },
    )
}

/// One instruction's inputs in one trial.
struct Trial<'a> {
    machine: &'a Machine,
    state: &'a AbstractState,
    instruction: &'a Instruction,
    seed: u64,
}

impl Inputs for Trial<'_> {
    fn var(&self, var: VarId) -> u64 {
        let effect = &self.machine[self.instruction.opcode].effect;
        match self.instruction.binding(effect, effect.terms.vars()[var.index()]) {
            Some(Binding::Register(register)) => {
                let (fact, width) = (self.state.get(register), self.machine[register].width);
                let mut rng = Rng::with_seed(self.seed << 16 | register.index() as u64);
                let drawn =
                    if self.seed % 3 == 2 { interesting(&mut rng, width) } else { rng.u64(..) };
                to_signed(drawn, width - fact.signs + 1) as u64 & fact.known.possible
                    | fact.known.certain
            }
            Some(Binding::Constant(word)) => word,
            _ => self.seed,
        }
    }

    fn cell(&self, _: MemoryId, address: u64) -> u64 {
        Rng::with_seed(address ^ self.seed).u64(..)
    }
}

/// Whether two instructions give the same `demanded` bits on some inputs that fit the abstract state.
pub fn agree(
    machine: &Machine,
    state: &AbstractState,
    pair: [&Instruction; 2],
    demanded: u64,
) -> bool {
    (0..CONFIG.trials).all(|seed| {
        let [a, b] = pair.map(|instruction| {
            let effect = &machine[instruction.opcode].effect;
            effect
                .terms
                .evaluate(&Trial { machine, state, instruction, seed })
                .word(effect.writes[0].1)
        });
        (a ^ b) & demanded == 0
    })
}
