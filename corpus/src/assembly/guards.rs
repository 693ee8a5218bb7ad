//! What only the whole file shows: where control may arrive, and which code must stay as it is.

use rustc_hash::{FxHashMap, FxHashSet};
use synth_isa::{Machine, Touches};
use synth_program::{Action, Draft, Frozen, Item, Referent, Transfer, Unknown, trace_addresses};

use super::reference::Use;
use super::symbols::Symbols;

/// A use of a symbol, other than as the target of a jump.
pub(super) struct Reference<'t> {
    pub origin: usize,
    pub name: &'t str,
    pub usage: Use,
    /// Whether the statement is known to do no more with the address than its text shows.
    pub is_understood: bool,
}

/// A draft, and a position among its items.
type Position = (usize, usize);

/// Marks the labels that control may reach from elsewhere, and freezes the code that must keep its
/// layout. A computed address can lie anywhere, so that is the whole file unless it is known to be less.
pub(super) fn guard<'t>(
    machine: &Machine,
    drafts: &mut [Draft],
    symbols: &Symbols<'t>,
    references: &[Reference<'t>],
) {
    let places = define_labels(drafts, symbols);
    let mut statements: Vec<(u64, Position)> = Vec::new();
    if references.iter().any(|reference| reference.name == ".") {
        for (index, draft) in drafts.iter().enumerate() {
            statements.extend(draft.items.iter().zip(0..).map(|(item, at)| (item.0, (index, at))));
        }
    }
    let mut doubt = symbols.doubt;
    // For each statement that takes a symbol's address: the draft that has the symbol, if one does.
    let mut taken = FxHashMap::<u64, Option<usize>>::default();
    for &Reference { origin, name, usage, is_understood } in references {
        let (mut labels, origin) = (symbols.aliases(name, origin), origin as u64);
        let place = match name {
            "." if symbols.holds_code(symbols.contexts[origin as usize].section) => {
                let next = statements.partition_point(|&(statement, _)| statement < origin);
                statements.get(next).or(statements.last()).map(|&(_, place)| place)
            }
            _ => labels.find_map(|label| places.get(&*label).copied()),
        };
        let holder = taken.entry(origin).or_default();
        if matches!(usage, Use::Offset(_) | Use::Other) && symbols.is_code_section(name) {
            doubt.get_or_insert(Frozen { origin, reason: "arithmetic on a section's address" });
        }
        let Some((index, position)) = place else { continue };
        *holder = Some(index);
        let draft = &mut drafts[index];
        match &mut draft.items[position].1 {
            Item::Label(label) if name != "." => label.is_entry = true,
            _ => draft.freeze(origin, "a use of its own address"),
        }
        match usage {
            Use::Exact | Use::Difference if is_understood || symbols.get(name).is_function => {}
            Use::Exact | Use::Difference => {
                draft.freeze(origin, "a label in a statement that is not understood")
            }
            Use::Offset(bytes)
                if is_within(machine, draft, position, bytes) && !symbols.get(name).is_assigned =>
            {
                draft.freeze(origin, "arithmetic on a label")
            }
            Use::Offset(_) | Use::Other => {
                doubt.get_or_insert(Frozen { origin, reason: "arithmetic on a label" });
            }
        }
    }
    find_entries(machine, drafts, &places);
    let referent =
        |origin| taken.get(&origin).map(|holder| holder.map_or(Referent::Data, |_| Referent::Code));
    let traces = trace_addresses(machine, drafts, referent);
    for (index, trace) in traces.into_iter().enumerate() {
        doubt = doubt.or(trace.doubt);
        if let Some(origin) = trace.computes_with_code {
            let holders =
                drafts[index].items.iter().filter_map(|(origin, _)| *taken.get(origin)?);
            for holder in holders.collect::<Vec<_>>() {
                drafts[holder].freeze(origin, "arithmetic on its address");
            }
        }
    }
    drafts.iter_mut().for_each(|draft| draft.frozen = draft.frozen.or(doubt));
}

/// Where each label is. What the directives say of it is noted on it.
fn define_labels(drafts: &mut [Draft], symbols: &Symbols<'_>) -> FxHashMap<String, Position> {
    let (mut places, mut repeated) = (FxHashMap::default(), Vec::new());
    for (index, draft) in drafts.iter_mut().enumerate() {
        for (position, (origin, item)) in draft.items.iter_mut().enumerate() {
            let Item::Label(label) = item else { continue };
            let symbol = symbols.get(&label.name);
            label.is_replaceable = !symbol.is_bound();
            label.is_callable = symbol.is_function || symbol.is_global || symbol.is_replaceable;
            label.is_entry |= label.is_callable;
            if let Some((earlier, _)) = places.insert(label.name.clone(), (index, position)) {
                repeated.extend([(earlier, *origin), (index, *origin)]);
            }
        }
    }
    for (index, origin) in repeated {
        drafts[index].freeze(origin, "a label that is defined twice");
    }
    places
}

/// Whether the place `bytes` from an item certainly lies in the same draft.
fn is_within(machine: &Machine, draft: &Draft, position: usize, bytes: i64) -> bool {
    let (before, after) = draft.items.split_at(position);
    // The linker may delete an instruction that has a relocation.
    let stays = |(_, item): &&(u64, Item)| {
        item.instruction().is_some() && !matches!(item, Item::Plain(Action::Placed(_)))
    };
    let (side, needed) =
        if bytes < 0 { (before, bytes.unsigned_abs()) } else { (after, bytes as u64 + 1) };
    let count = needed.div_ceil(machine.least_size().unwrap_or(1).into());
    side.iter().filter(stays).nth(count as usize - 1).is_some()
}

/// Marks the labels that control may reach other than by their own function's jumps.
fn find_entries(machine: &Machine, drafts: &mut [Draft], places: &FxHashMap<String, Position>) {
    let usual_link = machine.convention().and_then(|rules| rules.link);
    let (mut jumped_to, mut entries) = (FxHashSet::default(), Vec::new());
    for (index, draft) in drafts.iter().enumerate() {
        for (_, item) in &draft.items {
            if let Item::Transfer(Transfer { link, is_kept, .. }) = item
                && let Some(&place) = item.label().and_then(|label| places.get(label))
            {
                jumped_to.insert(place);
                entries.extend(
                    (place.0 != index || link.is_some() || *is_kept).then_some((place, *link)),
                );
            }
        }
    }
    for ((index, position), link) in entries {
        // Millicode is called through another register, and has a convention of its own.
        drafts[index].is_unconventional |= link.is_some() && link != usual_link;
        if let Item::Label(label) = &mut drafts[index].items[position].1 {
            label.is_entry = true;
            label.is_callable |= link.is_some();
        }
    }
    for (index, draft) in drafts.iter_mut().enumerate() {
        for (position, (_, item)) in draft.items.iter_mut().enumerate() {
            match item {
                // A named label that nothing uses is there for a linker script or a debugger.
                Item::Label(label) if !label.name.starts_with(".L") => {
                    label.is_entry |= !jumped_to.contains(&(index, position))
                }
                Item::Unknown(Unknown { touches: Touches::Resume, .. }) => {
                    draft.is_unconventional = true
                }
                _ => {}
            }
        }
    }
}

/// Between a reservation and its release only some instructions may stand, and that holds for
/// the whole loop that retries them.
pub(super) fn pin_reservations(draft: &mut Draft) {
    let (mut is_reserved, mut is_retrying) = (false, false);
    for (_, item) in &mut draft.items {
        match item {
            Item::Unknown(Unknown { touches: Touches::Reserve, .. }) => is_reserved = true,
            Item::Unknown(Unknown { touches: Touches::Release, .. }) => {
                (is_reserved, is_retrying) = (false, true)
            }
            Item::Transfer(_) => is_retrying = false,
            _ if is_reserved || is_retrying => item.pin(),
            _ => {}
        }
    }
}
