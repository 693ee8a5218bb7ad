//! Changes to one instruction, and to the users of a value that another register already has.

use fastrand::Rng;
use synth_isa::term::{BinaryOp, Inputs, MemoryId, Term, VarId, mask, to_signed};
use synth_isa::{Instruction, Machine, Operand, OperandType, Port, Reg};
use synth_program::{AbstractState, Action, Fact, Step, reads, writes};

use super::Why;
use super::editor::{Edit, Editor};

use synth_isa::term::inputs::interesting;

/// How many inputs a guess must pass before the checker sees it.
const TRIALS: usize = 12;

impl Editor<'_> {
    /// Deletes an instruction whose results nothing reads.
    pub fn drop_unused(&mut self, position: usize) -> bool {
        let Some(instruction) = self.steps[position].free() else { return false };
        let effect = &self.machine[instruction.opcode].effect;
        let is_dead = |&(port, _): &(Port, _)| {
            instruction
                .register(port)
                .is_some_and(|own| self.machine[own].zero || !self.live[position + 1].contains(own))
        };
        let pops = effect.reads.iter().any(|read| matches!(read.0, Port::Stack(_)));
        effect.writes.iter().all(is_dead)
            && !pops
            && !self.is_volatile(instruction)
            && self.commit(Edit {
                range: position..position + 1,
                steps: Vec::new(),
                why: Why::Unused,
                uses_facts: false,
                is_guess: false,
            })
    }

    /// Replaces an instruction by nothing, or by one that costs less.
    pub fn simplify(&mut self, position: usize) -> bool {
        let (machine, origin) = (self.machine, self.steps[position].origin);
        let Some(instruction) = self.steps[position].free().cloned() else { return false };
        let facts = self.facts(position).clone();
        let mut options: Vec<Instruction> = Vec::new();
        if let Some(result) = only_result(machine, &instruction) {
            let (demanded, value) =
                (self.live[position + 1].bits(result), self.facts(position + 1).get(result));
            let agrees =
                |other: &Instruction| agree(machine, &facts, [&instruction, other], demanded);
            let dataflow = self.tools.optimizer.dataflow;
            if machine[instruction.opcode].effect.accesses.is_empty() {
                let copy = |from| {
                    dataflow
                        .copy(result, from)
                        .filter(|_| machine[from].file == machine[result].file)
                };
                let equals = machine
                    .registers()
                    .filter(|&own| value.minus(facts.get(own), machine[result].width) == Some(0));
                let passed = reads(machine, &instruction)
                    .filter(|&own| copy(own).is_some_and(|copy| agrees(&copy)));
                let sources: Vec<Reg> = equals.chain(passed).collect();
                if self.bypass(position, result, value)
                    || sources.iter().any(|&own| self.bypass(position, result, facts.get(own)))
                {
                    return true;
                }
                options.extend(sources.into_iter().filter_map(copy));
                options.extend(constants(machine, result, value, demanded).filter(agrees));
            }
            let cost = machine.exact_cost(&instruction);
            options.extend(
                siblings(machine, &instruction)
                    .filter(|own| self.prefers(machine.exact_cost(own), cost) && agrees(own)),
            );
        }
        if machine.exact_cost(&instruction).size > machine.least_size().unwrap_or(u32::MAX) {
            for register in reads(machine, &instruction) {
                options.extend(substitutions(
                    machine,
                    &facts,
                    &instruction,
                    register,
                    facts.get(register),
                ));
            }
        }
        options.sort_by_cached_key(|own| self.tools.optimizer.metric.rank(machine.exact_cost(own)));
        options.into_iter().any(|own| {
            let steps = vec![Step { origin, action: Action::Free(own) }];
            self.commit(Edit {
                range: position..position + 1,
                steps,
                why: Why::Substitution,
                uses_facts: true,
                is_guess: true,
            })
        })
    }

    /// Deletes the step that writes `result`, and has its users find `value` elsewhere.
    fn bypass(&mut self, position: usize, result: Reg, value: Fact) -> bool {
        let machine = self.machine;
        let mut facts = self.facts(position).clone();
        let distance =
            |facts: &AbstractState, own: Reg| value.minus(facts.get(own), machine[own].width);
        let edit = |end, steps| Edit {
            range: position..end,
            steps,
            why: Why::CopyPropagation,
            uses_facts: true,
            is_guess: true,
        };
        if distance(&facts, result) == Some(0) {
            return self.commit(edit(position + 1, Vec::new()));
        }
        let users = machine
            .registers()
            .any(|own| distance(&facts, own).is_some())
            .then(|| self.users(position, result));
        let Some((users, last)) =
            users.flatten().and_then(|users| users.last().copied().map(|last| (users, last)))
        else {
            return false;
        };
        let mut steps = self.steps[position + 1..=last].to_vec();
        for (at, step) in (position + 1..).zip(&mut steps) {
            if let (Action::Free(user) | Action::Jump(user), true) =
                (&mut step.action, users.contains(&at))
            {
                let options = substitutions(machine, &facts, user, result, value);
                let Some(cheapest) = options.min_by_key(|own| machine.exact_cost(own).size) else {
                    return false;
                };
                *user = cheapest;
            }
            facts.step(machine, step);
        }
        self.commit(edit(last + 1, steps))
    }
}

/// The one register that an instruction writes, if an operand names it and it writes no more.
pub fn only_result(machine: &Machine, instruction: &Instruction) -> Option<Reg> {
    let effect = &machine[instruction.opcode].effect;
    let pops = effect.reads.iter().any(|read| matches!(read.0, Port::Stack(_)));
    (matches!(effect.writes[..], [(Port::Operand(_), _)]) && !pops)
        .then(|| writes(machine, instruction).next())?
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
        (from == to || effect.writes.iter().all(|write| write.0 != port)).then_some(())?;
        changed.operands[usize::from(position)] = Operand::Register(to);
    }
    Some(changed)
}

/// Each way for `instruction` to take `value` from a register in place of `from`. Where it adds
/// an immediate to that operand, the immediate can make up a difference.
fn substitutions(
    machine: &Machine,
    facts: &AbstractState,
    instruction: &Instruction,
    from: Reg,
    value: Fact,
) -> impl Iterator<Item = Instruction> {
    let addend = addend(machine, instruction, from);
    machine[machine[from].file].registers.iter().filter_map(move |&to| {
        let difference = value
            .minus(facts.get(to), machine[to].width)
            .filter(|&own| own == 0 || addend.is_some())?;
        let mut changed = reading(machine, instruction, from, to)?;
        if let Some(position) = addend
            && let (Operand::Constant(word), OperandType::Immediate(kind)) =
                (&mut changed.operands[position], machine[instruction.opcode].operands()[position])
        {
            *word = word.wrapping_add(difference) & mask(kind.width);
            kind.accepts(*word).then_some(())?;
        }
        Some(changed)
    })
}

/// The constant operand that is added to the one place where `register` is read.
fn addend(machine: &Machine, instruction: &Instruction, register: Reg) -> Option<usize> {
    let effect = &machine[instruction.opcode].effect;
    (reads(machine, instruction).filter(|&own| own == register).count() == 1).then_some(())?;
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
    let own = &machine[instruction.opcode];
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
        let other: &synth_isa::Opcode = &machine[id];
        other.searched
            && other.effect.accesses.len() == own.effect.accesses.len()
            && other.operands().len() == own.operands().len()
            && matches!(other.effect.writes[..], [(port, _)] if port == own.effect.writes[0].0)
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
                    .filter(|&own| kind.accepts(own))
                    .map(Operand::Constant),
            };
            let operands =
                machine[opcode].operands().iter().zip(0..).map(operand).collect::<Option<_>>()?;
            Some(Instruction { opcode, operands })
                .filter(|own| only_result(machine, own) == Some(result))
        },
    )
}

/// One instruction's inputs in one trial.
struct Trial<'a> {
    machine: &'a Machine,
    facts: &'a AbstractState,
    instruction: &'a Instruction,
    seed: u64,
}

impl Inputs for Trial<'_> {
    fn var(&self, var: VarId) -> u64 {
        let effect = &self.machine[self.instruction.opcode].effect;
        let port = effect
            .reads
            .iter()
            .find(|read| read.1 == effect.terms.vars()[var.index()])
            .map(|read| read.0);
        match (port, port.and_then(|port| self.instruction.register(port))) {
            (_, Some(register)) => {
                let (fact, width) = (self.facts.get(register), self.machine[register].width);
                let mut rng = Rng::with_seed(self.seed << 16 | register.index() as u64);
                let drawn =
                    if self.seed % 3 == 2 { interesting(&mut rng, width) } else { rng.u64(..) };
                to_signed(drawn, width - fact.signs + 1) as u64 & fact.known.possible
                    | fact.known.certain
            }
            (Some(Port::Operand(at)), _)
                if let Operand::Constant(word) = self.instruction.operands[usize::from(at)] =>
            {
                word
            }
            _ => self.seed,
        }
    }

    fn cell(&self, _: MemoryId, address: u64) -> u64 {
        Rng::with_seed(address ^ self.seed).u64(..)
    }
}

/// Whether two instructions give the same `demanded` bits on some inputs that fit the facts.
fn agree(machine: &Machine, facts: &AbstractState, pair: [&Instruction; 2], demanded: u64) -> bool {
    (0..TRIALS as u64).all(|seed| {
        let [a, b] = pair.map(|instruction| {
            let effect = &machine[instruction.opcode].effect;
            effect
                .terms
                .evaluate(&Trial { machine, facts, instruction, seed })
                .word(effect.writes[0].1)
        });
        (a ^ b) & demanded == 0
    })
}
