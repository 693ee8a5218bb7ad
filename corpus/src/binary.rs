//! Code that is already assembled: object files, executables, archives and objdump's listings.
//! It is read to be studied, and never written. A step's origin is its address.

mod listing;
mod object;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use synth_isa::term::Valuation;
use synth_isa::{Binding, Instruction, Machine, Reg};
use synth_program::{Draft, Item, Label, Program, Surroundings, Unknown};

pub use self::listing::{is_listing, read_listing};
pub use self::object::{architecture_of_object, is_object, read_object};

/// One instruction, as either reader finds it.
struct Located {
    address: u64,
    /// If it is not understood, what to count it as.
    instruction: Result<Instruction, String>,
    /// The address that its label stands for.
    target: Option<u64>,
    is_relocated: bool,
}

/// A function's symbol and its instructions.
type Routine = (String, Vec<Located>);

/// The program of routines that share one space of addresses.
fn program(machine: &Machine, routines: Vec<Routine>, surroundings: &Surroundings) -> Program {
    let starts =
        routines.iter().filter_map(|(name, code)| Some((code.first()?.address, name.clone())));
    let starts: FxHashMap<u64, String> = starts.collect();
    let label =
        |address: u64| starts.get(&address).cloned().unwrap_or_else(|| format!(".L{address:x}"));
    let mut entries: FxHashSet<u64> = starts.keys().copied().collect();
    let mut targets = entries.clone();
    for (_, code) in routines.iter().filter(|(_, code)| !code.is_empty()) {
        let range = code[0].address..=code[code.len() - 1].address;
        targets.extend(code.iter().filter_map(|at| at.target));
        let enters = |at: &&Located| {
            let links = |inst: &Instruction| Item::of(machine, inst.clone(), None, false).is_call();
            at.target.is_some_and(|target| {
                !range.contains(&target) || at.instruction.as_ref().is_ok_and(links)
            })
        };
        entries.extend(code.iter().filter(enters).filter_map(|at| at.target));
        entries.extend(code.windows(2).filter_map(|pair| address_of(machine, &pair[0], &pair[1])));
    }
    targets.extend(&entries);
    let mut unread = BTreeMap::<String, usize>::new();
    let mut draft = |(name, code): Routine| {
        let mut draft = Draft { name, has_hidden_handlers: true, ..Draft::default() };
        for Located { address, instruction, target, is_relocated } in code {
            let item = match instruction {
                Ok(instruction) => Item::of(machine, instruction, target.map(label), is_relocated),
                Err(name) => {
                    *unread.entry(name).or_default() += 1;
                    Item::Unknown(Unknown::ANYTHING)
                }
            };
            if may_jump_within(machine, &item, draft.items.last().map(|(_, last)| last)) {
                draft.freeze(address, "a jump through a register");
            }
            if targets.contains(&address) {
                draft.items.push((
                    address,
                    Item::Label(Label {
                        name: label(address),
                        is_entry: entries.contains(&address),
                        ..Label::default()
                    }),
                ));
            }
            draft.items.push((address, item));
        }
        draft
    };
    let drafts: Vec<Draft> = routines.into_iter().map(&mut draft).collect();
    Program { unread, ..Program::new(machine, &drafts, &[], surroundings) }
}

/// The address that two instructions make between them, to jump to or to keep.
fn address_of(machine: &Machine, upper: &Located, lower: &Located) -> Option<u64> {
    let [first, second] =
        [upper, lower].map(|at| at.instruction.as_ref().ok().filter(|_| !at.is_relocated));
    let (first, second) =
        (first.filter(|inst| synth_program::reads(machine, inst).next().is_none())?, second?);
    let held = synth_program::writes(machine, first)
        .next()
        .filter(|&reg| synth_program::reads(machine, second).eq([reg]))?;
    if !machine[second.opcode].effect.accesses.is_empty() {
        return None;
    }
    outcome(
        machine,
        second,
        lower.address,
        Some((held, outcome(machine, first, upper.address, None)?)),
    )
}

/// Where an instruction at `address` jumps to, or else what it computes, with one register known.
fn outcome(
    machine: &Machine,
    instruction: &Instruction,
    address: u64,
    known: Option<(Reg, u64)>,
) -> Option<u64> {
    let effect = &machine[instruction.opcode].effect;
    let control = effect.control.unwrap_or_default();
    let value = |&var| match (instruction.binding(effect, var), known) {
        _ if Some(var) == control.pc => address,
        _ if Some(var) == control.next_pc => {
            address.wrapping_add(machine.exact_cost(instruction).size.into())
        }
        (Some(Binding::Constant(word)), _) => word,
        (Some(Binding::Register(reg)), Some((held_in, word))) if reg == held_in => word,
        _ => 0,
    };
    let inputs =
        Valuation { vars: effect.terms.vars().iter().map(value).collect(), ..Valuation::default() };
    let root =
        control.jump.map(|jump| jump.target).or(effect.writes.first().map(|write| write.1))?;
    Some(effect.terms.evaluate(&inputs).word(root))
}

/// A jump through a table may land on any instruction. A return does not, nor does a jump to
/// the address that the instruction before it made from its own.
fn may_jump_within(machine: &Machine, item: &Item, previous: Option<&Item>) -> bool {
    let Some(jump) =
        item.instruction().filter(|_| matches!(item, Item::Transfer(_)) && !item.is_call())
    else {
        return false;
    };
    let previous = previous
        .and_then(Item::instruction)
        .filter(|inst| machine[inst.opcode].effect.control.is_some());
    let is_known = |register| {
        machine.convention().is_some_and(|rules| rules.link == Some(register))
            || previous.is_some_and(|inst| {
                synth_program::writes(machine, inst).any(|written| written == register)
            })
    };
    machine[jump.opcode].label().is_none() && !synth_program::reads(machine, jump).all(is_known)
}
