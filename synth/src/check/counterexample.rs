//! A counterexample as a person reads it: the start state, both runs, and where they part.

use std::collections::BTreeSet;
use std::fmt;

use synth_isa::execute::{Event, Run, Unknown};
use synth_isa::term::{Inputs, MemoryId, Term, TermId, Valuation, Values, Width, to_signed};
use synth_isa::{Claim, Instruction, Machine, Obligation, Observed, Reg, Undef};
use synth_solver::defeats;

use super::SIDE_WORK;
use super::shrink::shrink;
use crate::prove::within;

/// A start state on which two sequences differ, shrunk and replayed.
#[derive(Clone, Debug)]
pub struct Counterexample {
    /// The worst of what AFTER does.
    pub fault: Fault,
    /// Each place that is read, with its value.
    pub start: Vec<(String, String)>,
    /// The run of BEFORE.
    pub before: Vec<Step>,
    /// The run of AFTER.
    pub after: Vec<Step>,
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
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Fault::Undefined => "AFTER is undefined",
            Fault::Poison => "AFTER is poison",
            Fault::Values => "the values differ",
        })
    }
}

/// One instruction of a run.
#[derive(Clone, Debug)]
pub struct Step {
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
}

impl Counterexample {
    /// Shrinks and replays `inputs`, which must refute `obligation`, a run of `claim`.
    pub fn new(claim: &Claim, obligation: &Obligation<'_>, inputs: Valuation) -> Self {
        let with_undef = obligation.refuted_by(&inputs);
        let obligation = with_undef.as_ref().unwrap_or(obligation);
        let (machine, terms) = (obligation.start.machine, &obligation.start.terms);
        let is_access = |&id: &TermId| matches!(terms[id], Term::Load(..) | Term::Store(..));
        let accesses = terms.ids().filter(is_access).map(|id| (terms.memory_of(id), id));
        let accesses: Vec<_> = accesses.collect();
        let question = obligation.question();
        let choices = obligation.choices(&question, Undef::Wholly);
        // Shrinking looks at one of BEFORE's choices, and the others may come to match.
        let shrunk = shrink(&question, &accesses, inputs.clone());
        let stands =
            choices.is_empty() || defeats(&shrunk, &question, &choices, &within(SIDE_WORK));
        let inputs = if stands { shrunk } else { inputs };
        let replay = Replay { machine, obligation, values: terms.evaluate(&inputs) };
        let mut cells = BTreeSet::new();
        for &(memory, load) in accesses.iter().filter(|(_, id)| !terms[*id].is_memory()) {
            cells.extend(replay.values.addresses(load).map(|address| (memory, address)));
        }
        let differences = obligation.pairs.iter().filter(|&&(_, a, b)| !replay.values.equal(a, b));
        let kind = |pair: &(Observed, _, _)| match pair.0 {
            Observed::Defined => Fault::Undefined,
            Observed::Sound(_) => Fault::Poison,
            _ => Fault::Values,
        };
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

    /// What a register is at the start, if that is no word.
    fn oddity(&self, register: Reg) -> Option<&'static str> {
        let start = &self.obligation.start;
        let is_set = |(unknown, &var): (&Unknown, _)| {
            *unknown == Unknown::IsPoison(register) && self.values.word(var) == 1
        };
        let is_poison = start.unknowns().zip(start.terms.vars()).any(is_set);
        is_poison.then_some("poison").or(start.undef.contains(&register).then_some("undef"))
    }

    fn unknowns(&self) -> Vec<(String, String)> {
        let start = &self.obligation.start;
        let mut unknowns: Vec<_> = start.unknowns().zip(start.terms.vars()).collect();
        unknowns.sort();
        let show = |(unknown, &var): (&Unknown, _)| {
            let value = match *unknown {
                Unknown::IsPoison(_) | Unknown::IsUndef(_) | Unknown::Choice(_) => return None,
                Unknown::Symbol(_) if self.is_variable(var) => return None,
                Unknown::Register(own) => {
                    self.oddity(own).map_or_else(|| self.word(var), String::from)
                }
                Unknown::Symbol(_) | Unknown::StackSlot(_) => self.word(var),
            };
            Some((unknown.name(self.machine), value))
        };
        unknowns.into_iter().filter_map(show).collect()
    }

    fn steps(&self, code: &[Instruction], run: &Run) -> Vec<Step> {
        let step = |instruction| Step {
            instruction: self.machine.print(instruction),
            effects: Vec::new(),
        };
        let mut steps: Vec<Step> = code.iter().map(step).collect();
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

    fn access(&self, memory: MemoryId, access: TermId) -> String {
        let addresses: Vec<u64> = self.values.addresses(access).collect();
        let crate::isa::Memory { name, address, cell, big_endian, .. } = &self.machine[memory];
        let place = match addresses[..] {
            [first, .., last] => {
                format!("{name}[{}..{}]", word(first, *address), word(last, *address))
            }
            _ => self.cell(memory, addresses[0]),
        };
        if !self.obligation.start.terms[access].is_memory() {
            return format!("reads {place}");
        }
        let mut cells: Vec<u64> =
            addresses.iter().map(|&address| self.values.cell(access, address)).collect();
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
                let is_own = |pair: &&(Observed, _, _)| pair.0 == Observed::Register(register);
                let value = self.obligation.pairs.iter().find(is_own).expect("it is observed").1;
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
            Observed::Access(memory, access) => {
                let touched =
                    self.obligation.before.accesses(memory).flat_map(|a| self.values.addresses(a));
                let touched: BTreeSet<u64> = touched.collect();
                let extra =
                    self.values.addresses(access).find(|address| !touched.contains(address));
                one(
                    self.cell(memory, extra.expect("it is not covered")),
                    "untouched".into(),
                    "touched".into(),
                )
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
            for Step { instruction, effects } in steps {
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
