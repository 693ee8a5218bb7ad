//! What a search may build from: the chosen opcodes, and the values of their immediates.

use synth_isa::term::{Width, mask};
use synth_isa::{Error, Immediate, Instruction, Machine, Opcode, OpcodeId, suggest};
use synth_program::{Dataflow, Graph, Slot, Value};

/// Which instructions a change to a program may bring in.
#[derive(Clone, Debug, Default)]
pub struct Repertoire {
    /// The mnemonics that are allowed; all if this is empty.
    pub only: Vec<String>,
    /// The mnemonics that are not allowed.
    pub without: Vec<String>,
    /// Whether a division may come in where there was none, though `only` does not name it. Its
    /// time depends on its operands, which can leak a secret.
    pub allows_division: bool,
}

impl Repertoire {
    /// Whatever the machine has.
    pub fn any() -> Self {
        Repertoire { allows_division: true, ..Repertoire::default() }
    }

    /// The opcodes to search with, for code that divides or does not.
    pub fn opcodes(&self, machine: &Machine, divides: bool) -> Result<Vec<OpcodeId>, Error> {
        let mut chosen = proposed(machine, &self.only, &self.without)?;
        chosen.retain(|&opcode| divides || !self.is_unasked_division(&machine[opcode]));
        Ok(chosen)
    }

    /// Whether `new` has no more than `old` of anything that may not come in.
    pub fn admits<'c>(
        &self,
        machine: &Machine,
        old: impl Iterator<Item = &'c Instruction> + Clone,
        new: impl Iterator<Item = &'c Instruction> + Clone,
    ) -> bool {
        let has_grown = |is_counted: &dyn Fn(&Opcode) -> bool| {
            let is_counted = |inst: &&Instruction| is_counted(&machine[inst.opcode]);
            new.clone().filter(is_counted).count() > old.clone().filter(is_counted).count()
        };
        new.clone().map(|inst| &machine[inst.opcode]).all(|opcode| {
            let is_left_out = is_listed(opcode, &self.without)
                || !(self.only.is_empty()
                    || is_listed(opcode, &self.only)
                    || opcode.is_free_copy());
            !(is_left_out && has_grown(&|other| other.mnemonic() == opcode.mnemonic())
                || self.is_unasked_division(opcode) && has_grown(&Opcode::divides))
        })
    }

    fn is_unasked_division(&self, opcode: &Opcode) -> bool {
        !self.allows_division && opcode.divides() && !is_listed(opcode, &self.only)
    }
}

fn is_listed(opcode: &Opcode, mnemonics: &[String]) -> bool {
    mnemonics.iter().any(|name| opcode.mnemonic().eq_ignore_ascii_case(name.trim()))
}

/// The opcodes that a search may propose: those with a mnemonic in `only`, or all if that is
/// empty, less those in `without`.
pub fn opcodes(
    machine: &Machine,
    only: &[String],
    without: &[String],
) -> Result<Vec<OpcodeId>, Error> {
    let searched: Vec<OpcodeId> = machine.opcodes().filter(|&id| machine[id].searched).collect();
    let is_named = |id: OpcodeId, name| is_listed(&machine[id], std::slice::from_ref(name));
    if let Some(name) =
        only.iter().chain(without).find(|name| !searched.iter().any(|&id| is_named(id, name)))
    {
        let help = suggest(name, searched.iter().map(|&id| machine[id].mnemonic()));
        let help =
            help.unwrap_or_else(|| "`synth isa check` lists them, without the aliases".into());
        return Err(Error::new(format!("{} has no instruction `{name}`; {help}", machine.name())));
    }
    let listed = |id: OpcodeId, names| is_listed(&machine[id], names);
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

/// The domain of each use of an immediate in `graph`.
pub fn domains(dataflow: &Dataflow<'_>, graph: &Graph) -> impl Iterator<Item = Domain> {
    let slots = graph.nodes.iter().flat_map(|node| &dataflow.signature(node.opcode).args);
    slots.filter_map(|&(_, slot)| Domain::of(slot))
}

/// Each use of an immediate in `graph`: its position among the graph's, and its type.
pub(crate) fn immediates(dataflow: &Dataflow<'_>, graph: &Graph) -> Vec<(usize, Immediate)> {
    let nodes = graph.nodes.iter();
    let args = nodes.flat_map(|node| node.args.iter().zip(&dataflow.signature(node.opcode).args));
    let typed = |(&arg, &(_, slot))| match (arg, slot) {
        (Value::Immediate(index), Slot::Immediate(kind, _)) => Some((usize::from(index), kind)),
        _ => None,
    };
    args.filter_map(typed).collect()
}

/// The values of an immediate that behave differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Domain {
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

    /// The width of its values.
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

    /// The values that [`Domain::admit`] gives for `words`, each once, in order.
    pub fn select(self, words: impl IntoIterator<Item = u64>) -> Vec<u64> {
        let mut seen = rustc_hash::FxHashSet::default();
        let admitted = words.into_iter().filter_map(|word| self.admit(word));
        admitted.filter(|&word| seen.insert(word)).collect()
    }
}
