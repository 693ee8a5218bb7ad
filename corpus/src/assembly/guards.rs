//! What only the whole file shows: where control may arrive, and which code must stay as it is.

use rustc_hash::{FxHashMap, FxHashSet};
use synth_isa::{Machine, Operand, Touches};

use super::symbols::Symbols;
use crate::program::{Draft, Item, Label, Transfer};
use crate::reads;

/// Marks the labels that control may reach other than by their own function's jumps.
pub(super) fn find_entries(drafts: &mut [Draft], symbols: &Symbols<'_>) {
    // The one function that jumps to each label; `None` if several do, or one calls it.
    let mut jumpers = FxHashMap::<String, Option<usize>>::default();
    let (mut seen, mut repeated) = (FxHashSet::default(), FxHashSet::default());
    for (index, draft) in drafts.iter().enumerate() {
        for (_, item) in &draft.items {
            if let Some(label) = item.label() {
                let own = (!item.is_call()).then_some(index);
                jumpers
                    .entry(label.into())
                    .and_modify(|known| *known = known.filter(|_| *known == own))
                    .or_insert(own);
            } else if let Item::Label(label) = item
                && !seen.insert(&*label.name)
            {
                repeated.insert(label.name.clone());
            }
        }
    }
    for (index, draft) in drafts.iter_mut().enumerate() {
        for (_, item) in &mut draft.items {
            let Item::Label(Label { name, is_entry }) = item else { continue };
            let symbol = symbols.get(name);
            let is_foreign =
                jumpers.get(name).map_or(!name.starts_with(".L"), |&own| own != Some(index));
            *is_entry |= is_foreign
                || symbol.escapes
                || symbol.is_global
                || symbol.is_weak
                || symbol.is_function;
            let is_ambiguous =
                repeated.contains(name) && !name.starts_with(|c: char| c.is_ascii_digit());
            draft.frozen |= symbol.has_offset || is_ambiguous;
        }
    }
}

/// Leaves alone the code that a computed jump may enter at a distance from a label or a call.
pub(super) fn freeze_computed(machine: &Machine, drafts: &mut [Draft], symbols: &Symbols<'_>) {
    let link = machine.convention().and_then(|rules| rules.link);
    let mut returns_late = false;
    for draft in &mut *drafts {
        let (mut is_computed, mut has_base) = (false, false);
        for (_, item) in &draft.items {
            match item {
                Item::Label(label) => {
                    let symbol = symbols.get(&label.name);
                    has_base |= symbol.is_taken && !symbol.is_function;
                }
                Item::Transfer(Transfer { instruction, target: None, link: None, .. }) => {
                    let is_return = reads(machine, instruction).any(|read| Some(read) == link);
                    let is_offset = |own: &Operand| matches!(own, Operand::Constant(1..));
                    returns_late |= is_return && instruction.operands.iter().any(is_offset);
                    is_computed |= !is_return;
                }
                Item::Transfer(_) | Item::Plain(_) | Item::Unknown(_) => {}
            }
        }
        draft.frozen |= is_computed && has_base;
    }
    drafts.iter_mut().for_each(|draft| draft.frozen |= returns_late || symbols.has_hidden_text);
}

/// Between a reservation and its release only some instructions may stand, and that holds for
/// the whole loop that retries them.
pub(super) fn pin_reservations(draft: &mut Draft, touches: impl Fn(u64) -> Touches) {
    let (mut is_reserved, mut is_retrying) = (false, false);
    for (origin, item) in &mut draft.items {
        match item {
            Item::Unknown(Some(_)) => match touches(*origin) {
                Touches::Reserve => is_reserved = true,
                Touches::Release => (is_reserved, is_retrying) = (false, true),
                Touches::Operands | Touches::Anything => {}
            },
            Item::Transfer(_) => is_retrying = false,
            _ if is_reserved || is_retrying => item.pin(),
            _ => {}
        }
    }
}
