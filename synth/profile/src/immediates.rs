//! Whether an instruction could do without a register that holds a constant. Most cannot: a
//! branch has no immediate form, and a wide constant fits none.

use smallvec::SmallVec;
use synth_emulator::{Builder, Slot, perform};
use synth_isa::term::{Term, Valuation, mask};
use synth_isa::{Binding, Instruction, Machine, OpcodeId, Operand, OperandType, Port, Reg};

use super::proofs::are_equal;

/// What the other registers hold in the tests that come before a proof.
const SAMPLES: [u64; 4] = [0x9e37_79b9_7f4a_7c15, 0x6a09_e667_f3bc_c908, 0, u64::MAX];

/// One instruction, no slower, that does the same without reading `register`. It is proved.
pub fn without(
    machine: &Machine,
    instruction: &Instruction,
    register: Reg,
    value: u64,
) -> Option<Instruction> {
    let effect = &machine[instruction.opcode].effect;
    let zero = machine[machine[register].file].zero;
    if let Some(zero) = zero.filter(|_| value == 0) {
        let mut plain = instruction.clone();
        for &(port, _) in
            effect.reads.iter().filter(|read| instruction.register(read.0) == Some(register))
        {
            let Port::Operand(position) = port else { return None };
            if effect.writes.iter().any(|write| write.0 == port) {
                return None;
            }
            plain.operands[usize::from(position)] = Operand::Register(zero);
        }
        return Some(plain);
    }
    let known = Known { machine, register, value };
    let expected = SAMPLES.map(|sample| known.result(instruction, sample));
    let (target, result) = expected[0].filter(|_| is_arithmetic(machine, instruction.opcode))?;
    let reads = effect.reads.iter().filter_map(|read| instruction.register(read.0));
    let source = reads.filter(|&other| other != register).chain(zero).next()?;
    let bit = |word: u64| u64::from(word.trailing_zeros());
    let guesses = [
        value,
        value.wrapping_neg(),
        !value,
        value as i32 as u64,
        (value as i32).wrapping_neg() as u64,
        value % 64,
        value % 32,
        value.wrapping_neg() % 64,
        value.wrapping_neg() % 32,
        value.wrapping_sub(1),
        value.wrapping_add(1),
        bit(value),
        bit(!value),
        result,
        result >> 12 & mask(20),
    ];
    let time = machine[instruction.opcode].cost.time;
    let opcodes = machine.opcodes().filter(|&opcode| {
        machine[opcode].searched
            && machine[opcode].cost.time <= time
            && is_arithmetic(machine, opcode)
    });
    let mut candidates = opcodes.flat_map(|opcode| {
        guesses.into_iter().filter_map(move |guess| filled(machine, opcode, target, source, guess))
    });
    candidates.find(|candidate| {
        SAMPLES.iter().zip(expected).all(|(&sample, all)| known.result(candidate, sample) == all)
            && known.proves_equal(instruction, candidate)
    })
}

fn is_arithmetic(machine: &Machine, opcode: OpcodeId) -> bool {
    let effect = &machine[opcode].effect;
    let is_explicit = effect.reads.iter().all(|read| matches!(read.0, Port::Operand(_)));
    effect.control.is_none() && is_explicit && matches!(effect.writes[..], [(Port::Operand(_), _)])
}

/// `opcode` from `source` and `guess` to `target`, if it takes those.
fn filled(
    machine: &Machine,
    opcode: OpcodeId,
    target: Reg,
    source: Reg,
    guess: u64,
) -> Option<Instruction> {
    let written = machine[opcode].effect.writes[0].0;
    let operands = (0..).zip(machine[opcode].operands()).map(|(position, kind)| match *kind {
        OperandType::Register(file) => {
            let register = if written == Port::Operand(position) { target } else { source };
            (machine[register].file == file).then_some(Operand::Register(register))
        }
        OperandType::Immediate(kind) => {
            let word = guess & mask(kind.width);
            kind.accepts(word).then_some(Operand::Constant(word))
        }
    });
    Some(Instruction { opcode, operands: operands.collect::<Option<SmallVec<_, _>>>()? })
}

/// A register with its constant.
struct Known<'a> {
    machine: &'a Machine,
    register: Reg,
    value: u64,
}

impl Known<'_> {
    /// The first write of `instruction`, when the other registers hold `sample`.
    fn result(&self, instruction: &Instruction, sample: u64) -> Option<(Reg, u64)> {
        let effect = &self.machine[instruction.opcode].effect;
        let mut inputs =
            Valuation { vars: vec![0; effect.terms.vars().len()], ..Default::default() };
        for &(port, term) in &effect.reads {
            let (Term::Var(var), Port::Operand(_)) = (effect.terms[term], port) else {
                return None;
            };
            inputs.vars[var.index()] = match instruction.binding(effect, term)? {
                Binding::Register(register) if register == self.register => self.value,
                Binding::Register(register) if !self.machine[register].zero => sample,
                Binding::Constant(word) => word,
                Binding::Register(_) | Binding::Symbolic | Binding::State => 0,
            };
        }
        let &(port, word) = effect.writes.first()?;
        Some((instruction.register(port)?, effect.terms.evaluate(&inputs).word(word)))
    }

    fn proves_equal(&self, old: &Instruction, new: &Instruction) -> bool {
        let mut block = Builder::default();
        let value = block.constant(self.value, self.machine[self.register].width);
        block.set(Slot::register(self.register), value);
        let [Some(old), Some(new)] =
            [old, new].map(|code| perform(self.machine, &mut block, code, [0, 0]))
        else {
            return false;
        };
        new.read(self.register).is_none()
            && are_equal(&block, Vec::new(), vec![(old.writes[0].1, new.writes[0].1)])
    }
}
