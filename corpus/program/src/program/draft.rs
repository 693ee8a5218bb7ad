//! A function as a reader finds it: a list of labels and instructions.

use synth_isa::term::Term;
use synth_isa::{Control, Instruction, Jump, Live, Machine, Operand, Port, Reg, Touches};

use super::call_graph::symbol;
use super::{Program, Surroundings};
use crate::{Action, Frozen, reads, writes};

/// A function before its calls are resolved.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    /// Its symbol, or its first label.
    pub name: String,
    /// Each with its origin.
    pub items: Vec<(u64, Item)>,
    /// No other definition can take its place when the program is linked or loaded.
    pub is_bound: bool,
    /// Why it must be left alone.
    pub frozen: Option<Frozen>,
    /// What must keep its value throughout.
    pub always_live: Vec<Reg>,
    /// Its calls may return to a place that the graph does not show.
    pub has_hidden_handlers: bool,
    /// It is millicode or an interrupt handler, to which the convention does not apply.
    pub is_unconventional: bool,
    /// It may leave with another stack pointer than it got.
    pub moves_stack: bool,
    /// The next draft follows it directly.
    pub runs_on: bool,
    /// It is bare instructions.
    pub is_fragment: bool,
}

/// One thing in a draft.
#[derive(Clone, Debug)]
pub enum Item {
    /// A label.
    Label(Label),
    /// A step that does not jump.
    Plain(Action),
    /// A jump, a call or a return.
    Transfer(Transfer),
    /// An instruction or a directive that is not reasoned about.
    Unknown(Unknown),
    /// Up to here an unwinder reads this register.
    Unwound(Reg),
}

/// A name for a place in the code.
#[derive(Clone, Debug, Default)]
pub struct Label {
    /// Unique in its file.
    pub name: String,
    /// Control may arrive other than by this function's jumps.
    pub is_entry: bool,
    /// It may arrive by a call.
    pub is_callable: bool,
    /// A jump to it may reach another definition.
    pub is_replaceable: bool,
}

/// An instruction that jumps.
#[derive(Clone, Debug)]
pub struct Transfer {
    /// The instruction.
    pub instruction: Instruction,
    /// The label or symbol; `None` if it is computed.
    pub target: Option<String>,
    /// The register in which it leaves the address to return to.
    pub link: Option<Reg>,
    /// It may go on to what follows.
    pub is_conditional: bool,
    /// The link register holds the function's return address, so it may be a return or a tail call.
    pub keeps_link: bool,
    /// It must stay as it is written.
    pub is_kept: bool,
}

/// Something that is not reasoned about.
#[derive(Clone, Debug)]
pub struct Unknown {
    /// What it may do.
    pub touches: Touches,
    /// The registers among its operands.
    pub named: Vec<Reg>,
}

impl Unknown {
    /// One that may read and write any register.
    pub const ANYTHING: Unknown = Unknown { touches: Touches::Anything, named: Vec::new() };

    /// Whether it may touch registers that it does not name.
    pub fn touches_anything(&self) -> bool {
        matches!(self.touches, Touches::Anything | Touches::Resume)
    }
}

impl Transfer {
    /// Whether control never reaches what follows it.
    pub fn ends_block(&self) -> bool {
        self.link.is_none() && !self.is_conditional
    }
}

impl Program {
    /// Straight-line code as a program. A step's origin is its position.
    pub fn straight(machine: &Machine, code: Vec<Instruction>, live_out: &Live) -> Self {
        let items = (0..).zip(code.into_iter().map(|inst| Item::of(machine, inst, None, false)));
        let mut draft = Draft { items: items.collect(), ..Draft::default() };
        draft.make_fragment(machine);
        Program::new(machine, &[draft], &[], &Surroundings::unknown(live_out.clone()))
    }
}

impl Draft {
    /// Notes the first reason to leave it alone.
    pub fn freeze(&mut self, origin: u64, reason: &'static str) {
        self.frozen.get_or_insert(Frozen { origin, reason });
    }

    /// Bare instructions build no frame, so only those that move the stack pointer stay pinned.
    pub fn make_fragment(&mut self, machine: &Machine) {
        self.is_fragment = true;
        let stack = machine.convention().and_then(|rules| rules.stack);
        for (_, item) in &mut self.items {
            if let Item::Plain(action) = item
                && let Action::Pinned(instruction) = action
                && writes(machine, instruction).all(|reg| Some(reg) != stack)
            {
                *action = Action::Free(instruction.clone());
            }
        }
    }
}

impl Item {
    /// What an instruction is. `target` is where its label leads, and `is_relocated` says that
    /// the linker fills in one of its immediates.
    pub fn of(
        machine: &Machine,
        instruction: Instruction,
        target: Option<String>,
        is_relocated: bool,
    ) -> Self {
        let opcode = &machine[instruction.opcode];
        let effect = &opcode.effect;
        if let Some(Control { jump: Some(Jump { condition, .. }), next_pc, .. }) = effect.control {
            let links = effect.writes.iter().filter(|&&(_, value)| Some(value) == next_pc);
            let link = links
                .filter_map(|&(port, _)| instruction.register(port))
                .find(|&reg| !machine[reg].zero);
            return Item::Transfer(Transfer {
                instruction,
                target,
                link,
                is_conditional: condition.is_some(),
                keeps_link: true,
                is_kept: false,
            });
        }
        Item::Plain(
            if is_relocated || opcode.obstacle().is_some() || is_hint(machine, &instruction) {
                Action::Placed(instruction)
            } else if must_stay(machine, &instruction) {
                Action::Pinned(instruction)
            } else {
                Action::Free(instruction)
            },
        )
    }

    /// Its instruction, if that was understood.
    pub fn instruction(&self) -> Option<&Instruction> {
        match self {
            Item::Plain(action) => action.instruction(),
            Item::Transfer(transfer) => Some(&transfer.instruction),
            Item::Label(_) | Item::Unknown(_) | Item::Unwound(_) => None,
        }
    }

    /// The label that it jumps to or calls.
    pub fn label(&self) -> Option<&str> {
        if let Item::Transfer(transfer) = self {
            transfer.target.as_deref().map(symbol)
        } else {
            None
        }
    }

    /// Whether it leaves an address to return to.
    pub fn is_call(&self) -> bool {
        matches!(self, Item::Transfer(Transfer { link: Some(_), .. }))
    }

    /// Whether it has a label, a relocation or another symbol.
    pub fn has_symbol(&self) -> bool {
        let mut operands = self.instruction().into_iter().flat_map(|inst| &inst.operands);
        operands.any(|operand| matches!(operand, Operand::Symbolic(_)))
    }

    /// The frame pointer, if it sets that up.
    pub fn frame(&self, machine: &Machine) -> Option<Reg> {
        let Item::Plain(Action::Pinned(instruction)) = self else { return None };
        let frame = machine.convention()?.frame?;
        let is_computed = machine[instruction.opcode].effect.accesses.is_empty();
        (is_computed && writes(machine, instruction).any(|reg| reg == frame)).then_some(frame)
    }

    /// Keeps it as it is written, with all that it reads.
    pub fn keep(&mut self) {
        match self {
            Item::Transfer(transfer) => transfer.is_kept = true,
            Item::Plain(action) => action.keep(),
            _ => {}
        }
    }

    /// Keeps it from changing.
    pub fn pin(&mut self) {
        if let Item::Plain(action) = self
            && let Action::Free(instruction) = action
        {
            *action = Action::Pinned(instruction.clone());
        }
    }
}

fn has_no_effect(machine: &Machine, instruction: &Instruction) -> bool {
    let effect = &machine[instruction.opcode].effect;
    let is_void =
        |&(port, _): &(Port, _)| instruction.register(port).is_some_and(|reg| machine[reg].zero);
    effect.writes.iter().all(is_void)
        && effect.reads.iter().all(|read| !matches!(read.0, Port::Stack(_)))
}

/// An instruction with no effect tells the processor something by its operands, as a prefetch does.
fn is_hint(machine: &Machine, instruction: &Instruction) -> bool {
    let is_zero = |operand: &Operand| match *operand {
        Operand::Register(reg) => machine[reg].zero,
        _ => *operand == Operand::Constant(0),
    };
    has_no_effect(machine, instruction) && !instruction.operands.iter().all(is_zero)
}

/// Unwinders and signal handlers count on how a frame is built, and a `nop` is room for a patch.
fn must_stay(machine: &Machine, instruction: &Instruction) -> bool {
    let effect = &machine[instruction.opcode].effect;
    if writes(machine, instruction).any(|reg| machine[reg].reserved)
        || has_no_effect(machine, instruction)
    {
        return true;
    }
    let Some(convention) = machine.convention() else { return false };
    let from_stack = reads(machine, instruction).any(|register| Some(register) == convention.stack);
    let is_kept = |register| {
        Some(register) != convention.stack
            && (convention.saved.contains(&register) || Some(register) == convention.link)
    };
    let named = |operand: &Operand| matches!(*operand, Operand::Register(reg) if is_kept(reg));
    let is_whole = |&(_, access): &(_, _)| {
        let value =
            if let Term::Store(_, _, value) = effect.terms[access] { value } else { access };
        effect.terms.width(value) == machine.word()
    };
    let saves_or_restores =
        effect.accesses.iter().any(is_whole) && instruction.operands.iter().any(named);
    from_stack
        && (saves_or_restores
            || writes(machine, instruction).any(|reg| Some(reg) == convention.frame))
}
