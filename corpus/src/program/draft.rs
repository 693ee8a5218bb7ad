//! A function as a reader finds it: a list of labels and instructions.

use synth_isa::term::Term;
use synth_isa::{Control, Instruction, Jump, Live, Machine, Operand, Port, Reg};

use super::{Action, Program, reads, writes};

/// A function before its calls are resolved.
#[derive(Clone, Debug, Default)]
pub(crate) struct Draft {
    pub name: String,
    /// Each with its origin.
    pub items: Vec<(u64, Item)>,
    /// No other definition can take its place when the program is linked or loaded.
    pub is_bound: bool,
    pub frozen: bool,
    pub always_live: Vec<Reg>,
    /// Its calls may return to a place that the graph does not show.
    pub has_hidden_handlers: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Item {
    Label(Label),
    /// A step that does not jump.
    Plain(Action),
    Transfer(Transfer),
    /// It may read and write these registers; with `None`, any.
    Unknown(Option<Vec<Reg>>),
}

#[derive(Clone, Debug)]
pub(crate) struct Label {
    pub name: String,
    /// Control may arrive other than by this function's jumps.
    pub is_entry: bool,
}

/// An instruction that jumps.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub instruction: Instruction,
    /// The label or symbol; `None` if it is computed.
    pub target: Option<String>,
    /// The register in which it leaves the address to return to.
    pub link: Option<Reg>,
    pub is_conditional: bool,
}

impl Program {
    /// Straight-line code as a program. A step's origin is its position.
    pub fn straight(machine: &Machine, code: Vec<Instruction>, live_out: &Live) -> Self {
        let mut items: Vec<_> =
            (0..).zip(code.into_iter().map(|own| Item::of(machine, own, None, false))).collect();
        items.iter_mut().for_each(|(_, item)| item.loosen(machine));
        Program::new(machine, &[Draft { items, ..Draft::default() }], &[], &[], live_out)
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
                .find(|&own| !machine[own].zero);
            return Item::Transfer(Transfer {
                instruction,
                target,
                link,
                is_conditional: condition.is_some(),
            });
        }
        Item::Plain(if is_relocated || opcode.obstacle().is_some() {
            Action::Placed(instruction)
        } else if must_stay(machine, &instruction) {
            Action::Pinned(instruction)
        } else {
            Action::Free(instruction)
        })
    }

    pub fn instruction(&self) -> Option<&Instruction> {
        match self {
            Item::Plain(action) => action.instruction(),
            Item::Transfer(transfer) => Some(&transfer.instruction),
            Item::Label(_) | Item::Unknown(_) => None,
        }
    }

    /// The label that it jumps to or calls.
    pub fn label(&self) -> Option<&str> {
        if let Item::Transfer(transfer) = self { transfer.target.as_deref() } else { None }
    }

    pub fn is_call(&self) -> bool {
        matches!(self, Item::Transfer(Transfer { link: Some(_), .. }))
    }

    /// Lets it change, unless it moves the stack pointer.
    pub fn loosen(&mut self, machine: &Machine) {
        let stack = machine.convention().and_then(|rules| rules.stack);
        if let Item::Plain(action) = self
            && let Action::Pinned(instruction) = action
            && writes(machine, instruction).all(|own| Some(own) != stack)
        {
            *action = Action::Free(instruction.clone());
        }
    }

    /// The frame pointer, if it sets that up.
    pub fn frame(&self, machine: &Machine) -> Option<Reg> {
        let Item::Plain(Action::Pinned(instruction)) = self else { return None };
        let frame = machine.convention()?.frame?;
        let is_computed = machine[instruction.opcode].effect.accesses.is_empty();
        (is_computed && writes(machine, instruction).any(|own| own == frame)).then_some(frame)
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

/// Unwinders and signal handlers count on how a frame is built. An instruction with no effect
/// is there as a hint, or as room for a patch.
fn must_stay(machine: &Machine, instruction: &Instruction) -> bool {
    let effect = &machine[instruction.opcode].effect;
    let is_void =
        |&(port, _): &(Port, _)| instruction.register(port).is_some_and(|own| machine[own].zero);
    if writes(machine, instruction).any(|register| machine[register].reserved)
        || effect.writes.iter().all(is_void)
            && effect.reads.iter().all(|read| !matches!(read.0, Port::Stack(_)))
    {
        return true;
    }
    let Some(convention) = machine.convention() else { return false };
    let from_stack = reads(machine, instruction).any(|register| Some(register) == convention.stack);
    let is_kept = |register| {
        Some(register) != convention.stack
            && (convention.saved.contains(&register) || Some(register) == convention.link)
    };
    let named = |operand: &Operand| matches!(*operand, Operand::Register(own) if is_kept(own));
    let is_whole = |&(_, access): &(_, _)| {
        let value =
            if let Term::Store(_, _, value) = effect.terms[access] { value } else { access };
        effect.terms.width(value) == machine.word()
    };
    let saves_or_restores =
        effect.accesses.iter().any(is_whole) && instruction.operands.iter().any(named);
    from_stack
        && (saves_or_restores
            || writes(machine, instruction).any(|own| Some(own) == convention.frame))
}
