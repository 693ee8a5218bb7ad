//! A counterexample as a person reads it: the start state, both runs, and where they part.

mod shrink;

use std::collections::BTreeSet;
use std::fmt;

use shrink::shrink;
use synth_isa::execute::{Among, Event, Run, Unknown};
use synth_isa::term::{
    Choice, Inputs, MemoryId, Term, TermId, Terms, Valuation, Values, Width, to_signed,
};
use synth_isa::{Claim, Instruction, Machine, Obligation, Observed, Reg, alignment};
use synth_solver::{Budget, Options, defeats};

use crate::config::CONFIG;
use crate::verdict::{Verdict, check};

/// A start state on which two sequences differ, shrunk and replayed.
#[derive(Clone, Debug)]
pub struct Counterexample {
    /// The worst of what AFTER does.
    pub fault: Fault,
    /// Each place that is read, with its value.
    pub start: Vec<(String, String)>,
    /// The run of BEFORE.
    pub before: Vec<TraceLine>,
    /// The run of AFTER.
    pub after: Vec<TraceLine>,
    /// What differs at the end.
    pub differences: Vec<Difference>,
    /// Whether BEFORE can choose. Its run is then one of many, none of which matches.
    pub has_choices: bool,
    /// Whether there are faults of more than one kind on its machine.
    is_partial: bool,
}

/// The kinds of counterexample, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// AFTER is undefined, and BEFORE is not.
    Undefined,
    /// AFTER leaves poison, and BEFORE does not.
    Poison,
    /// AFTER leaves a value that BEFORE cannot.
    Values,
    /// AFTER touches or writes a cell that BEFORE does not, or is misaligned where BEFORE is not.
    Access,
}

impl Fault {
    /// The worst of what AFTER does from `inputs`, which refute `obligation`.
    pub fn of(obligation: &Obligation<'_>, inputs: &Valuation) -> Self {
        let with_undef = obligation.refuted_by(inputs);
        let obligation = with_undef.as_ref().unwrap_or(obligation);
        let values = obligation.start.terms.evaluate(inputs);
        let differences = obligation.pairs.iter().filter(|&&(_, a, b)| !values.equal(a, b));
        differences.map(|pair| Fault::in_pair(pair.0)).min().unwrap_or(Fault::Values)
    }

    fn in_pair(observed: Observed) -> Self {
        match observed {
            Observed::Defined => Fault::Undefined,
            Observed::Sound(_) => Fault::Poison,
            Observed::Touched(_) | Observed::Written(_) | Observed::Aligned(_) => Fault::Access,
            _ => Fault::Values,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Fault::Undefined => "AFTER is undefined",
            Fault::Poison => "AFTER is poison",
            Fault::Values => "the values differ",
            Fault::Access => "the accesses differ",
        })
    }
}

/// One instruction of a run.
#[derive(Clone, Debug)]
pub struct TraceLine {
    /// Its text.
    pub instruction: String,
    /// What it did, such as `r0 = 1`.
    pub effects: Vec<String>,
}

/// A place that the two runs leave different.
#[derive(Clone, Debug)]
pub struct Difference {
    /// A register, a cell, a stack slot or the like.
    pub place: String,
    /// Its value after BEFORE.
    pub before: String,
    /// Its value after AFTER.
    pub after: String,
}

struct Replay<'a> {
    machine: &'a Machine,
    obligation: &'a Obligation<'a>,
    values: Values<'a, Valuation>,
    /// Whether the example stands if each undef input may be any word at all.
    is_wholly_undef: bool,
}

impl Counterexample {
    /// Shrinks and replays `inputs`, which must refute `obligation`, a run of `claim`.
    pub fn new(claim: &Claim, obligation: &Obligation<'_>, inputs: Valuation) -> Self {
        Self::within(claim, obligation, inputs, &Budget::default())
    }

    /// As [`Counterexample::new`], but shrinking stops at the deadline of `budget`.
    pub fn within(
        claim: &Claim,
        obligation: &Obligation<'_>,
        inputs: Valuation,
        budget: &Budget,
    ) -> Self {
        let _span = tracing::debug_span!("counterexample").entered();
        let with_undef = obligation.refuted_by(&inputs);
        let obligation = with_undef.as_ref().unwrap_or(obligation);
        let (machine, terms) = (obligation.start.machine, &obligation.start.terms);
        let accesses = accesses(terms);
        let question = obligation.question();
        let choices = obligation.choices(&question);
        let budget = &Budget { work: Some(CONFIG.note_work), ..budget.clone() };
        let options = Options { budget: budget.clone(), ..Options::default() };
        // Shrinking looks at one of BEFORE's choices, and the others may come to match.
        let shrunk = shrink(&question, &accesses, inputs.clone(), budget);
        let stands = choices.is_empty() || defeats(&shrunk, &question, &choices, &options);
        let mut inputs = if stands { shrunk } else { inputs };
        if with_undef.is_some() {
            inputs = among_seen(obligation, inputs);
            assert!(question.is_refuted_by(&inputs), "a counterexample failed its replay");
        }
        let free = choices.iter().map(|choice| Choice { is_free: true, ..choice.clone() });
        let is_wholly_undef = with_undef.is_some()
            && obligation.assumptions.is_empty()
            && defeats(&inputs, &question, &Vec::from_iter(free), &options);
        let values = terms.evaluate(&inputs);
        let replay = Replay { machine, obligation, values, is_wholly_undef };
        let mut cells = BTreeSet::new();
        for &(memory, load) in accesses.iter().filter(|(_, id)| !terms[*id].is_memory()) {
            cells.extend(replay.values.addresses(load).map(|address| (memory, address)));
        }
        let differences = obligation.pairs.iter().filter(|&&(_, a, b)| !replay.values.equal(a, b));
        let kind = |pair: &(Observed, _, _)| Fault::in_pair(pair.0);
        let fault = differences.clone().map(kind).min().unwrap_or(Fault::Values);
        let differences = differences.filter(|pair| kind(pair) == fault);
        let mut differences: Vec<_> =
            differences.flat_map(|&pair| replay.difference(pair, &mut cells)).collect();
        differences.dedup_by(|a, b| a.place == b.place);
        let cell = |(memory, address)| {
            (replay.cell(memory, address), word(inputs.cell(memory, address), machine[memory].cell))
        };
        Counterexample {
            fault,
            has_choices: !choices.is_empty(),
            is_partial: machine.is_partial(),
            start: replay.unknowns().into_iter().chain(cells.into_iter().map(cell)).collect(),
            before: replay.steps(&claim.before, &obligation.before),
            after: replay.steps(&claim.after, &obligation.after),
            differences,
        }
    }
}

/// For a claim that holds: a start state from which AFTER touches a cell that BEFORE does not, in
/// a memory that cannot fault. The example is worked out when it is asked for.
pub fn extra_access(
    claim: &Claim,
    obligation: &Obligation<'_>,
    options: &Options,
) -> Option<impl FnOnce() -> Counterexample> {
    let machine = obligation.start.machine;
    let is_open =
        |id: MemoryId| !machine[id].faults && obligation.after.accesses(id).next().is_some();
    if !machine.memories().any(is_open) {
        return None;
    }
    let mut footprint = obligation.clone();
    footprint.pairs.clear();
    footprint.observe_footprint();
    if footprint.pairs.is_empty() {
        return None;
    }
    let Verdict::Different(inputs) = check(&footprint, options).ok()? else { return None };
    Some(move || Counterexample::within(claim, &footprint, inputs, &options.budget))
}

/// Every `Load` and `Store`, with its memory.
fn accesses(terms: &Terms) -> Vec<(MemoryId, TermId)> {
    let (mut memories, mut accesses) = (vec![MemoryId(0); terms.ids().len()], Vec::new());
    for id in terms.ids() {
        if let Term::Memory(memory, _) = terms[id] {
            memories[id.index()] = memory;
        } else if let Term::Load(from, _) | Term::Store(from, ..) = terms[id] {
            memories[id.index()] = memories[from.index()];
            accesses.push((memories[id.index()], id));
        }
    }
    accesses
}

/// The variable of each use that `run` makes of the undef `input`.
fn uses(run: &Run, input: Reg) -> impl Iterator<Item = TermId> {
    let uses = run.hazards.choices.iter().filter(move |choice| choice.1 == Among::Undef(input));
    uses.map(|choice| choice.0)
}

/// `inputs`, changed so that every use of an undef input sees a word that AFTER relies on seeing.
fn among_seen(obligation: &Obligation<'_>, mut inputs: Valuation) -> Valuation {
    let Obligation { start, before, after, .. } = obligation;
    let matters = start.terms.reachable(obligation.question().roots());
    let slot = |var| start.terms.vars().binary_search(&var).expect("a variable");
    for &input in &start.undef {
        let seen = uses(after, input).filter(|var| matters[var.index()]);
        let seen: Vec<u64> = seen.map(|var| inputs.vars[slot(var)]).collect();
        for var in uses(before, input).chain(uses(after, input)) {
            let word = &mut inputs.vars[slot(var)];
            if let Some(&first) = seen.first().filter(|_| !seen.contains(word)) {
                *word = first;
            }
        }
    }
    inputs
}

/// Small values in decimal, signed if the word is wide enough for that to be plain.
fn word(value: u64, width: Width) -> String {
    match to_signed(value, width) {
        signed @ -999..0 if width >= 16 => signed.to_string(),
        _ if value < 1000 => value.to_string(),
        _ => format!("{value:#x}"),
    }
}

impl Replay<'_> {
    fn word(&self, id: TermId) -> String {
        word(self.values.word(id), self.obligation.start.terms.width(id))
    }

    fn cell(&self, memory: MemoryId, address: u64) -> String {
        let start = &self.obligation.start;
        let mut unknowns = start.unknowns().zip(start.terms.vars());
        match unknowns.find(|&(_, &var)| self.is_variable(var) && self.values.word(var) == address)
        {
            Some((variable, _)) => variable.name(self.machine),
            None => format!(
                "{}[{}]",
                self.machine[memory].name,
                word(address, self.machine[memory].address)
            ),
        }
    }

    /// A variable is shown by its name, and its address is not shown.
    fn is_variable(&self, var: TermId) -> bool {
        self.obligation.variables.contains(&var)
    }

    /// What a register is at the start, if that is not simply the word of its variable.
    fn oddity(&self, register: Reg) -> Option<String> {
        let start = &self.obligation.start;
        let is_set = |(unknown, &var): (&Unknown, _)| {
            *unknown == Unknown::IsPoison(register) && self.values.word(var) == 1
        };
        if start.unknowns().zip(start.terms.vars()).any(is_set) {
            return Some("poison".into());
        }
        if !start.undef.contains(&register) {
            return None;
        }
        let seen: BTreeSet<u64> =
            uses(&self.obligation.after, register).map(|var| self.values.word(var)).collect();
        let seen =
            Vec::from_iter(seen.iter().map(|&value| word(value, self.machine[register].width)));
        Some(match &seen[..] {
            [only] => only.clone(),
            _ if self.is_wholly_undef => "undef".into(),
            _ => format!("partly undef ({})", seen.join(" or ")),
        })
    }

    fn unknowns(&self) -> Vec<(String, String)> {
        let start = &self.obligation.start;
        let mut unknowns: Vec<_> = start.unknowns().zip(start.terms.vars()).collect();
        unknowns.sort();
        let show = |(unknown, &var): (&Unknown, _)| {
            let value = match *unknown {
                Unknown::IsPoison(_) | Unknown::IsUndef(_) | Unknown::Choice(_) => return None,
                Unknown::Symbol(_) if self.is_variable(var) => return None,
                Unknown::Register(register) => {
                    self.oddity(register).unwrap_or_else(|| self.word(var))
                }
                Unknown::Symbol(_) | Unknown::StackSlot(_) => self.word(var),
            };
            Some((unknown.name(self.machine), value))
        };
        unknowns.into_iter().filter_map(show).collect()
    }

    fn steps(&self, code: &[Instruction], run: &Run) -> Vec<TraceLine> {
        let step = |instruction| TraceLine {
            instruction: self.machine.print(instruction),
            effects: Vec::new(),
        };
        let mut steps: Vec<TraceLine> = code.iter().map(step).collect();
        for &(position, event) in &run.events {
            let effects = &mut steps[position].effects;
            let effect = match event {
                Event::Defined(bit) | Event::Sound(_, bit) if self.values.word(bit) == 1 => {
                    continue;
                }
                Event::Defined(_) => {
                    effects.push("undefined".into());
                    break;
                }
                Event::Sound(register, _) => {
                    effects.pop();
                    format!("{} = poison", self.machine[register].name)
                }
                Event::Set(register, value) => {
                    format!("{} = {}", self.machine[register].name, self.word(value))
                }
                Event::Pop(value) => format!("pops {}", self.word(value)),
                Event::Push(value) => format!("pushes {}", self.word(value)),
                Event::Immediate { .. } => continue,
                Event::Access(memory, access) => self.access(memory, access),
            };
            effects.push(effect);
        }
        steps
    }

    /// The cells that an access covers.
    fn place(&self, memory: MemoryId, access: TermId) -> String {
        let addresses: Vec<u64> = self.values.addresses(access).collect();
        let synth_isa::Memory { name, address, .. } = &self.machine[memory];
        match addresses[..] {
            [first, .., last] => {
                format!("{name}[{}..{}]", word(first, *address), word(last, *address))
            }
            _ => self.cell(memory, addresses[0]),
        }
    }

    fn access(&self, memory: MemoryId, access: TermId) -> String {
        let synth_isa::Memory { cell, big_endian, .. } = &self.machine[memory];
        let place = self.place(memory, access);
        if !self.obligation.start.terms[access].is_memory() {
            return format!("reads {place}");
        }
        let mut cells: Vec<u64> = self
            .values
            .addresses(access)
            .map(|address| self.values.cell(access, address))
            .collect();
        if !big_endian {
            cells.reverse();
        }
        let value = cells.iter().fold(0, |high: u64, low| high.unbounded_shl(*cell) | low);
        format!("{place} = {}", word(value, cell * cells.len() as Width))
    }

    /// Adds to `cells` those whose start value shows in the difference.
    fn difference(
        &self,
        (observed, a, b): (Observed, TermId, TermId),
        cells: &mut BTreeSet<(MemoryId, u64)>,
    ) -> Vec<Difference> {
        let one = |place, before, after| vec![Difference { place, before, after }];
        match observed {
            Observed::Defined => one("the behaviour".into(), "defined".into(), "undefined".into()),
            Observed::Sound(register) => {
                let is_its_value =
                    |pair: &&(Observed, _, _)| pair.0 == Observed::Register(register);
                let value =
                    self.obligation.pairs.iter().find(is_its_value).expect("it is observed").1;
                one(self.machine[register].name.clone(), self.word(value), "poison".into())
            }
            Observed::Register(register) => {
                let terms = &self.obligation.start.terms;
                let name = &self.machine[register].name;
                let place = match terms[a] {
                    Term::Extract(_, low) if terms.width(a) < self.machine[register].width => {
                        format!("{name}[{}:{low}]", low + terms.width(a) - 1)
                    }
                    _ => name.clone(),
                };
                one(place, self.word(a), self.word(b))
            }
            Observed::StackSlot(depth) => {
                one(format!("stack[{depth}]"), self.word(a), self.word(b))
            }
            Observed::StackDepth => {
                let growth = |id| format!("{:+}", self.values.word(id) as i64);
                one("the stack's depth".into(), growth(a), growth(b))
            }
            Observed::Immediate(position, value) => one(
                format!("the immediate of AFTER's instruction {}", position + 1),
                "in range".into(),
                format!("{}, out of range", self.word(value)),
            ),
            Observed::Access(memory, access) => one(
                format!("the access to {}", self.place(memory, access)),
                self.word(a),
                self.word(b),
            ),
            Observed::Touched(memory) | Observed::Written(memory) => {
                let done =
                    if observed == Observed::Touched(memory) { "touched" } else { "written" };
                let first = self.values.differing_cells(a, b)[0];
                one(self.cell(memory, first), format!("un{done}"), done.into())
            }
            Observed::Aligned(memory) => {
                let is_misaligned = |&access: &TermId| {
                    let cells: Vec<u64> = self.values.addresses(access).collect();
                    !cells[0].is_multiple_of(alignment(cells.len() as u32))
                };
                let access = self.obligation.after.accesses(memory).find(is_misaligned);
                let place = self.place(memory, access.expect("one is misaligned"));
                one(format!("the access to {place}"), "aligned".into(), "misaligned".into())
            }
            Observed::Memory(memory) => {
                let value = |side, address| {
                    word(self.values.cell(side, address), self.machine[memory].cell)
                };
                let addresses = self.values.differing_cells(a, b);
                cells.extend(addresses.iter().map(|&address| (memory, address)));
                let cell = |&address: &u64| {
                    one(self.cell(memory, address), value(a, address), value(b, address))
                };
                addresses.iter().flat_map(cell).collect()
            }
        }
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start: Vec<String> =
            self.start.iter().map(|(place, value)| format!("{place} = {value}")).collect();
        writeln!(
            f,
            "Start:  {}",
            if start.is_empty() { "any state".into() } else { start.join(", ") }
        )?;
        let column = self.before.iter().chain(&self.after).map(|step| step.instruction.len()).max();
        for (title, steps) in [("BEFORE", &self.before), ("AFTER", &self.after)] {
            writeln!(f, "\n{title}")?;
            for TraceLine { instruction, effects } in steps {
                let line =
                    format!("  {instruction:0$}    {1}", column.unwrap_or(0), effects.join(", "));
                writeln!(f, "{}", line.trim_end())?;
            }
            if steps.is_empty() {
                writeln!(f, "  (nothing)")?;
            }
        }
        writeln!(f)?;
        if self.is_partial {
            writeln!(f, "Kind:     {}", self.fault)?;
        }
        for Difference { place, before, after } in &self.differences {
            writeln!(f, "Differs:  {place} is {before} in BEFORE and {after} in AFTER")?;
        }
        if self.has_choices {
            writeln!(f, "No other choice that BEFORE can make matches AFTER either.")?;
        }
        Ok(())
    }
}
