//! What a search may build from: the chosen opcodes, and the values of their immediates.

use synth_corpus::Slot;
use synth_isa::term::{Width, mask};
use synth_isa::{Error, Immediate, Machine, OpcodeId, suggest};

/// The opcodes that a search may propose: those with a mnemonic in `only`, or all if that is
/// empty, less those in `without`.
pub fn opcodes(
    machine: &Machine,
    only: &[String],
    without: &[String],
) -> Result<Vec<OpcodeId>, Error> {
    let searched: Vec<OpcodeId> = machine.opcodes().filter(|&id| machine[id].searched).collect();
    let is_named =
        |id: OpcodeId, name: &String| machine[id].mnemonic().eq_ignore_ascii_case(name.trim());
    if let Some(name) =
        only.iter().chain(without).find(|name| !searched.iter().any(|&id| is_named(id, name)))
    {
        let help = suggest(name, searched.iter().map(|&id| machine[id].mnemonic()));
        let help =
            help.unwrap_or_else(|| "`synth isa check` lists them, without the aliases".into());
        return Err(Error::new(format!("{} has no instruction `{name}`; {help}", machine.name())));
    }
    let listed = |id, names: &[String]| names.iter().any(|name| is_named(id, name));
    let mut chosen = searched;
    chosen.retain(|&id| (only.is_empty() || listed(id, only)) && !listed(id, without));
    if chosen.is_empty() {
        Err(Error::new("no instruction is left to search with"))
    } else {
        Ok(chosen)
    }
}

/// Those of [`opcodes`] that a replacement has use for: without its flags, code does as well.
pub fn proposed(
    machine: &Machine,
    only: &[String],
    without: &[String],
) -> Result<Vec<OpcodeId>, Error> {
    let mut chosen = opcodes(machine, only, without)?;
    chosen.retain(|&opcode| machine.relaxations(opcode).next().is_none());
    Ok(chosen)
}

/// The values of an immediate that behave differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Domain {
    /// What the operand can hold.
    pub kind: Immediate,
    /// The number modulo which it is read.
    pub period: Option<u64>,
}

impl Domain {
    /// The domain of an immediate's slot.
    pub fn of(slot: Slot) -> Option<Self> {
        let Slot::Immediate(kind, period) = slot else { return None };
        Some(Domain { kind: Immediate { names: false, optional: false, ..kind }, period })
    }

    /// Of its words.
    pub fn width(self) -> Width {
        self.kind.width
    }

    /// `Some(n)` if its values are `0..n` and no more than a width, as a shift count's are.
    pub fn counts(self) -> Option<u64> {
        let Immediate { min, max, step, width, .. } = self.kind;
        self.period.or((min == 0 && step == 1 && max < width.into()).then(|| max as u64 + 1))
    }

    /// The value of the domain that acts as `word` does, if the operand can hold `word`.
    #[inline]
    pub fn admit(self, word: u64) -> Option<u64> {
        let word = word & mask(self.width());
        self.kind.accepts(word).then(|| self.period.map_or(word, |period| word % period))
    }

    /// Those of `words` that it admits, each once, in order.
    pub fn select(self, words: impl IntoIterator<Item = u64>) -> Vec<u64> {
        let mut seen = rustc_hash::FxHashSet::default();
        words
            .into_iter()
            .filter_map(|word| self.admit(word))
            .filter(|&word| seen.insert(word))
            .collect()
    }
}
