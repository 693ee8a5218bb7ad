//! Statements that seem to compute a multiple of a counter, and code that would keep it up to
//! date. All of it is guessed by running code, and proved elsewhere.

use std::ops::Range;

use rustc_hash::FxHashMap;
use synth_isa::execute::{Start, Unknown};
use synth_isa::term::{Inputs, MemoryId, VarId, mask};
use synth_isa::{Instruction, Machine, OpcodeId, Operand, OperandType};
use synth_program::{AbstractState, BlockId, Function, Step, reads, writes};

use super::Loop;
use crate::config::CONFIG;

/// Steps that set one register or variable from a counter, and from what the loop leaves alone.
pub(super) struct Multiple {
    pub block: BlockId,
    pub range: Range<usize>,
    pub code: Vec<Instruction>,
    pub destination: Operand,
    /// Whether nothing else in the loop writes the destination.
    pub is_only_writer: bool,

    /// All that it reads.
    pub inputs: Vec<Operand>,
    counter: Operand,
    /// The one step of the loop that writes the counter.
    pub increment: (BlockId, usize),
    /// The straight-line code that ends in that step.
    advance: Vec<Instruction>,
}

/// The registers and the variable that an instruction reads, and those that it writes. `None` if
/// it uses other memory.
pub(super) fn places(machine: &Machine, instruction: &Instruction) -> Option<[Vec<Operand>; 2]> {
    let opcode = &machine[instruction.opcode];
    let read = reads(machine, instruction).filter(|&reg| !machine[reg].zero);
    let mut places: [Vec<Operand>; 2] = [
        read.map(Operand::Register).collect(),
        writes(machine, instruction).map(Operand::Register).collect(),
    ];
    let is_variable = |kind: &OperandType| matches!(kind, OperandType::Immediate(immediate) if immediate.variable);
    for &(_, access) in &opcode.effect.accesses {
        let variable = &instruction.operands[opcode.operands().iter().position(is_variable)?];
        places[usize::from(opcode.effect.terms[access].is_memory())].push(variable.clone());
    }
    Some(places)
}

/// Whether a step may write a register or a variable.
pub(super) fn may_write(machine: &Machine, step: &Step, place: &Operand) -> bool {
    match (place, step.instruction()) {
        (&Operand::Register(register), _) => step.writes(machine, register),
        (_, inst) => {
            inst.and_then(|inst| places(machine, inst)).is_none_or(|inst| inst[1].contains(place))
        }
    }
}

impl Multiple {
    /// Those of a loop, the dearest first.
    pub fn all(machine: &Machine, function: &Function, cycle: &Loop) -> Vec<Multiple> {
        let mut writers = FxHashMap::<Operand, Vec<(BlockId, usize)>>::default();
        let mut writers_of = |place: &Operand| {
            let list = || {
                let writers =
                    cycle.steps(function).filter(|step| may_write(machine, step.2, place));
                writers.map(|(block, at, _)| (block, at)).take(CONFIG.multiple_length + 1).collect()
            };
            writers.entry(place.clone()).or_insert_with(list).clone()
        };
        let mut all = Vec::new();
        for (block, last, _) in cycle.steps(function).filter(|step| step.2.free().is_some()) {
            for first in (last.saturating_sub(CONFIG.multiple_length - 1)..=last).rev() {
                all.extend(Multiple::new(
                    machine,
                    function,
                    block,
                    first..last + 1,
                    &mut writers_of,
                ));
            }
        }
        all.sort_by_key(|multiple| std::cmp::Reverse(machine.cost(&multiple.code).time));
        all
    }

    fn new(
        machine: &Machine,
        function: &Function,
        block: BlockId,
        range: Range<usize>,
        writers_of: &mut impl FnMut(&Operand) -> Vec<(BlockId, usize)>,
    ) -> Option<Multiple> {
        let steps = &function.blocks[block].steps[range.clone()];
        let (mut inputs, mut written, mut unread) = (Vec::new(), Vec::new(), Vec::new());
        for step in steps {
            let instruction =
                step.free().filter(|inst| machine[inst.opcode].effect.partial.is_none())?;
            let [read, wrote] = places(machine, instruction)?;
            unread.retain(|place| !read.contains(place));
            inputs.extend(read.into_iter().filter(|place| !written.contains(place)));
            // Of an instruction's results, the others are flags.
            unread.extend(wrote.first().cloned());
            written.extend(wrote);
        }
        let [destination] = <[Operand; 1]>::try_from(unread).ok()?;
        let code: Vec<Instruction> = steps.iter().filter_map(Step::free).cloned().collect();
        let mut varying = inputs.iter().filter(|place| !writers_of(place).is_empty());
        let counter = varying.next()?.clone();
        let is_temporary = |place: &Operand| matches!(place, Operand::Register(_));
        if machine.cost(&code).time <= 1
            || inputs.iter().any(|place| written.contains(place))
            || varying.any(|place| *place != counter)
            || written.iter().any(|place| *place != destination && !is_temporary(place))
        {
            return None;
        }
        let [increment] = writers_of(&counter)[..] else { return None };
        let before = function.blocks[increment.0].steps[..=increment.1].iter().rev();
        before.clone().next()?.free()?;
        let mut advance: Vec<Instruction> = before.map_while(Step::straight).cloned().collect();
        advance.reverse();
        let is_only_writer = writers_of(&destination)
            .iter()
            .all(|writer| writer.0 == block && range.contains(&writer.1));
        let multiple = Multiple {
            block,
            range,
            code,
            destination,
            is_only_writer,
            inputs,
            counter,
            increment,
            advance,
        };
        let run = Start::new(machine).run(&multiple.code).ok()?;
        (run.pushed() + run.popped() == 0
            && multiple.stride(machine, None, 0) == multiple.stride(machine, None, 1))
        .then_some(multiple)
    }

    /// Whether the counter moves on by itself or by one of the statement's own inputs. A running
    /// sum then depends on all that the multiple did.
    pub fn depends_only_on_start(&self, machine: &Machine, function: &Function) -> bool {
        let (block, position) = self.increment;
        let increment = function.blocks[block].steps[position].instruction();
        let read = increment.and_then(|inst| places(machine, inst)).map(|[read, _]| read);
        read.is_some_and(|read| read.iter().all(|place| self.inputs.contains(place)))
    }

    /// The statement, with `place` for its destination.
    pub fn kept_in(&self, place: &Operand) -> Vec<Instruction> {
        substitute(&self.code, &self.destination, place)
    }

    /// Code that moves `sum` on by one iteration, or back, the cheapest first.
    pub fn updates(
        &self,
        machine: &Machine,
        known: &AbstractState,
        sum: &Operand,
        forwards: bool,
    ) -> Vec<Vec<Instruction>> {
        let known = Some(known);
        let stride = |trial| {
            self.stride(machine, known, trial)
                .map(|stride| if forwards { stride } else { stride.wrapping_neg() })
        };
        let (Some(first), Some(second)) = (stride(0), stride(1)) else { return Vec::new() };
        let with_stride = |opcode: OpcodeId, operands: &[Operand]| {
            let operand = |(kind, given): (&OperandType, &Operand)| match (*kind, given) {
                (OperandType::Immediate(kind), _) if !kind.variable => {
                    Some(first & mask(kind.width))
                        .filter(|&word| kind.accepts(word))
                        .map(Operand::Constant)
                }
                (OperandType::Register(file), &Operand::Register(reg))
                    if machine[reg].file != file =>
                {
                    None
                }
                (OperandType::Register(_), Operand::Constant(_) | Operand::Symbolic(_)) => None,
                _ => Some(given.clone()),
            };
            let operands = machine[opcode]
                .operands()
                .iter()
                .zip(operands)
                .map(operand)
                .collect::<Option<_>>()?;
            Some(Instruction { opcode, operands })
        };
        // The statement with the sum for the counter and one other opcode; or one instruction.
        let shape = substitute(&self.kept_in(sum), &self.counter, sum);
        let shape: Option<Vec<_>> =
            shape.iter().map(|inst| with_stride(inst.opcode, &inst.operands)).collect();
        let mut candidates = Vec::new();
        for opcode in machine
            .opcodes()
            .filter(|&id| machine[id].searched && machine[id].effect.partial.is_none())
        {
            let alone = with_stride(opcode, &vec![sum.clone(); machine[opcode].operands().len()]);
            candidates.extend(alone.map(|inst| vec![inst]));
            for (position, old) in shape.iter().flatten().enumerate() {
                if machine[old.opcode].operands() == machine[opcode].operands() {
                    candidates.extend(shape.clone());
                    candidates.last_mut().expect("just added")[position].opcode = opcode;
                }
            }
        }
        candidates.retain(|code| {
            let moved = |trial| {
                Some(outcome(machine, known, code, sum, trial)?.wrapping_sub(outcome(
                    machine,
                    known,
                    &[],
                    sum,
                    trial,
                )?))
            };
            let width = mask(width_of(machine, sum));
            [first, second].iter().zip(0..).all(|(stride, trial)| {
                moved(trial).is_some_and(|step| (step ^ stride) & width == 0)
            })
        });
        candidates.sort_by_key(|code| (machine.cost(code).time, code.len()));
        candidates.dedup();
        candidates.truncate(CONFIG.updates);
        candidates
    }

    /// By how much its value grows when the counter moves on. Without `known`, the two trials
    /// differ only in the counter.
    fn stride(&self, machine: &Machine, known: Option<&AbstractState>, trial: u64) -> Option<u64> {
        let start = if known.is_none() && trial == 1 { &self.advance[..] } else { &[] };
        let trial = if known.is_none() { 0 } else { trial };
        let value = |code: &[&[Instruction]]| {
            outcome(machine, known, &code.concat(), &self.destination, trial)
        };
        let grown =
            value(&[start, &self.advance, &self.code])?.wrapping_sub(value(&[start, &self.code])?);
        Some(grown & mask(width_of(machine, &self.destination)))
    }
}

pub(super) fn substitute(code: &[Instruction], old: &Operand, new: &Operand) -> Vec<Instruction> {
    let mut code = code.to_vec();
    code.iter_mut()
        .flat_map(|inst| &mut inst.operands)
        .filter(|operand| *operand == old)
        .for_each(|operand| *operand = new.clone());
    code
}

fn width_of(machine: &Machine, place: &Operand) -> u32 {
    if let Operand::Register(reg) = *place { machine[reg].width } else { machine.word() }
}

/// Small words, which depend only on the name of what holds them.
struct Trial(Vec<u64>, u64);

impl Inputs for Trial {
    fn var(&self, var: VarId) -> u64 {
        self.0[var.index()]
    }

    fn cell(&self, _: MemoryId, address: u64) -> u64 {
        2 + self.1 + address % 7
    }
}

/// What `place` holds after `code`, in one of a few fixed states.
fn outcome(
    machine: &Machine,
    known: Option<&AbstractState>,
    code: &[Instruction],
    place: &Operand,
    trial: u64,
) -> Option<u64> {
    let mut start = Start::new(machine);
    let run = start.run(code).ok()?;
    let value = match place {
        Operand::Register(register) => run.register(&mut start, *register),
        Operand::Symbolic(name) => {
            let id = machine.memories().next()?;
            let (memory, address) =
                (run.memory(&mut start, id), start.immediate(name, machine[id].address).ok()?);
            start.terms.load(memory, address, machine[id].cell)
        }
        Operand::Constant(_) => return None,
    };
    let word = |unknown: &Unknown| match unknown {
        Unknown::Register(reg) => {
            let constant = known
                .map(|states| states.get(*reg).known)
                .filter(|bits| bits.certain == bits.possible)
                .map(|bits| bits.certain);
            constant.unwrap_or(2 + trial + reg.index() as u64 % 7)
        }
        Unknown::Symbol(name) => {
            name.bytes().fold(0, |all: u64, byte| all.wrapping_mul(131).wrapping_add(byte.into()))
        }
        _ => trial,
    };
    let inputs = Trial(start.unknowns().map(word).collect(), trial);
    Some(start.terms.evaluate(&inputs).word(value))
}
