//! Decodes the code at an address into a block, and shows each instruction to the observer.

use smallvec::SmallVec;
use synth_isa::term::{BinaryOp, TermId};
use synth_isa::{Binding, Instruction, Machine, Port, Reg};

use super::Process;
use super::block::{Block, Exit};
use super::builder::Builder;
use super::ending::Cause;
use super::memory::EXECUTE;
use super::objects::Place;
use super::riscv::{Fields, Sequel};
use super::slots::{Slot, Slots};
use crate::config::CONFIG;

/// Adds its own terms to blocks, over slots of its own.
pub trait Observer {
    /// Called for each instruction of a block, with those so far. The last one has not written
    /// its registers yet. The first time that an instruction is shown, its block is about to
    /// run, and `slots` are as it will find them.
    fn instruction(&mut self, so_far: &[Executed], block: &mut Builder, slots: &mut Slots);
}

/// Observes nothing.
impl Observer for () {
    fn instruction(&mut self, _: &[Executed], _: &mut Builder, _: &mut Slots) {}
}

/// One instruction of a block.
#[derive(Clone, Debug)]
pub struct Executed {
    /// `None` for code that is in no file.
    pub place: Option<Place>,
    /// `None` if the description does not have it. Then only its writes are known.
    pub instruction: Option<Instruction>,
    /// What it does.
    pub performed: Performed,
}

/// The words that an instruction reads from registers and gives them, in a block's terms.
#[derive(Clone, Debug, Default)]
pub struct Performed {
    /// A register that is always 0 is among these.
    pub reads: SmallVec<(Reg, TermId), 2>,
    /// A register that is always 0 is among these too, though it keeps nothing.
    pub writes: SmallVec<(Reg, TermId), 1>,
    /// The target of its jump, and the bit that says whether it is taken.
    jump: Option<(TermId, TermId)>,
}

/// A block, and what the engine needs to know of it.
pub struct Translated {
    pub block: Block,
    /// The place of each instruction.
    pub places: Box<[Option<Place>]>,
    /// Its bytes, if the program could write them.
    pub writable: Option<Box<[u8]>>,
}

/// Adds an instruction of the description to `block`, but for its writes to registers. It lies
/// from `pc` to `next_pc`. `None` if it uses a stack or a second memory, which cannot be run.
pub fn perform(
    machine: &Machine,
    block: &mut Builder,
    instruction: &Instruction,
    [pc, next_pc]: [u64; 2],
) -> Option<Performed> {
    let effect = &machine[instruction.opcode].effect;
    let cannot_run = |&(port, _): &(Port, TermId)| match port {
        Port::Stack(_) => true,
        Port::Memory(memory) => memory.0 != 0,
        Port::Operand(_) | Port::Register(_) => false,
    };
    if effect.reads.iter().chain(&effect.writes).any(cannot_run) {
        return None;
    }
    let control = effect.control.unwrap_or_default();
    let mut reads = SmallVec::new();
    let copies = block.perform(&effect.terms, |block, variable| {
        let width = effect.terms.width(variable);
        match instruction.binding(effect, variable) {
            None => block.constant(if control.pc == Some(variable) { pc } else { next_pc }, width),
            Some(Binding::Constant(word)) => block.constant(word, width),
            Some(Binding::Register(register)) => {
                let word = block.register(machine, register);
                reads.push((register, word));
                word
            }
            Some(Binding::Symbolic | Binding::State) => unreachable!("a decoded word is known"),
        }
    });
    let writes = effect.writes.iter();
    let writes =
        writes.filter_map(|&(port, word)| Some((instruction.register(port)?, copies.of(word))));
    let jump = control.jump.map(|jump| {
        let always = block.constant(1, 1);
        (copies.of(jump.target), jump.condition.map_or(always, |bit| copies.of(bit)))
    });
    Some(Performed { reads, writes: writes.collect(), jump })
}

impl Performed {
    /// An instruction of which nothing more is known.
    pub fn writing(writes: impl IntoIterator<Item = (Reg, TermId)>) -> Self {
        Performed { writes: writes.into_iter().collect(), ..Performed::default() }
    }

    /// The word that it reads from `register`, if any.
    pub fn read(&self, register: Reg) -> Option<TermId> {
        self.reads.iter().find(|read| read.0 == register).map(|read| read.1)
    }

    /// The word that it leaves in `register`, if any.
    pub fn written(&self, register: Reg) -> Option<TermId> {
        self.writes.iter().rfind(|write| write.0 == register).map(|write| write.1)
    }
}

impl Builder {
    /// What `register` holds at this point of the block.
    pub fn register(&mut self, machine: &Machine, register: Reg) -> TermId {
        match machine[register].zero {
            true => self.constant(0, machine[register].width),
            false => self.get(Slot::register(register), machine[register].width),
        }
    }
}

impl Process<'_> {
    /// The block at `start`, which adds 1 to `count`. It ends before an instruction that cannot
    /// run, and it is an error if that is the first.
    pub(super) fn translate(
        &mut self,
        start: u64,
        count: Slot,
        block: &mut Builder,
        observer: &mut dyn Observer,
    ) -> Result<Translated, Cause> {
        block.clear();
        let mut so_far = Vec::new();
        let mut pc = start;
        let exit = loop {
            block.begin((pc - start) as u16);
            let (executed, next, sequel) = match self.lower(pc, block) {
                Ok(lowered) => lowered,
                Err(cause) if so_far.is_empty() => return Err(cause),
                Err(_) => break Exit::Jump(pc),
            };
            so_far.push(executed);
            observer.instruction(&so_far, block, &mut self.slots);
            let Performed { writes, jump, .. } = &so_far[so_far.len() - 1].performed;
            for &(register, word) in writes.iter().filter(|write| !self.machine[write.0].zero) {
                block.set(Slot::register(register), word);
            }
            pc = next;
            match (*jump, sequel) {
                (Some((target, taken)), _) => break exit(block, target, taken, next),
                (None, Sequel::Requests(request)) => break Exit::Request(request, next),
                (None, Sequel::Continues)
                    if so_far.len() < CONFIG.block_instructions
                        && block.terms().ids().len() < CONFIG.block_terms => {}
                (None, _) => break Exit::Jump(next),
            }
        };
        let runs = block.get(count, 64);
        let runs = block.with_constant(BinaryOp::Add, runs, 1);
        block.set(count, runs);
        let is_writable = [start, pc - 1].into_iter().any(|at| self.memory.is_writable(at));
        let code = self.memory.bytes(start, pc - start, EXECUTE).filter(|_| is_writable);
        Ok(Translated {
            block: block
                .finish(start, exit)
                .ok_or_else(|| Cause::Unsupported("so large an instruction or pattern".into()))?,
            places: so_far.iter().map(|executed| executed.place).collect(),
            writable: code.map(Into::into),
        })
    }

    /// Adds the instruction at `pc`, and gives the address after it.
    fn lower(&self, pc: u64, block: &mut Builder) -> Result<(Executed, u64, Sequel), Cause> {
        let mut lengths = [8, 6, 4, 2].into_iter();
        let bytes = lengths.find_map(|length| self.memory.bytes(pc, length, EXECUTE));
        let bytes = bytes.ok_or(Cause::Fetch)?;
        let place = |size: usize| self.objects.place(pc, &bytes[..size]);
        if let Some(decoded) = self.machine.decode(bytes) {
            let next = pc + u64::from(decoded.size);
            if let Some(performed) = perform(self.machine, block, &decoded.instruction, [pc, next])
            {
                let (place, instruction) =
                    (place(decoded.size as usize), Some(decoded.instruction));
                return Ok((Executed { place, instruction, performed }, next, Sequel::Continues));
            }
        }
        let word = Fields::read(bytes).ok_or(Cause::Fetch)?;
        let refusal =
            if word.is_breakpoint() { Cause::Breakpoint } else { Cause::Instruction(word.word()) };
        let lowered = self.integers.lower(block, word).ok_or(refusal)?;
        let performed = Performed::writing(lowered.write);
        let executed = Executed { place: place(word.size().into()), instruction: None, performed };
        Ok((executed, pc + u64::from(word.size()), lowered.sequel))
    }
}

fn exit(block: &mut Builder, target: TermId, taken: TermId, next: u64) -> Exit<TermId> {
    let fallthrough = block.constant(next, block.terms().width(target));
    match [target, taken].map(|term| block.terms().as_const(term)) {
        [_, Some(0)] => Exit::Jump(next),
        [Some(to), Some(_)] => Exit::Jump(to),
        [Some(to), None] => Exit::Branch { condition: taken, taken: to, next },
        [None, _] => Exit::Computed(block.ite(taken, target, fallthrough)),
    }
}
