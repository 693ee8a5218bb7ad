//! Finds the jumps whose targets are computed: a forward dataflow analysis of where each
//! register's value may have come from.
//!
//! Code can be moved only if every address in it is a label's or a return's, and reaches a jump
//! unchanged. `lla t0, f; jalr t0` is such code, and `lla t0, f; add t0, t0, a0; jalr t0` is not.
//! An address that comes from memory or from another function is taken to be unchanged. So is
//! one of those plus the address of some data, which is how a jump table of distances is read.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use synth_isa::term::{BinaryOp, Term, TermId, to_signed};
use synth_isa::{Binding, Instruction, Machine, Operand, Reg};

use super::{Draft, Item, Label, Transfer};
use crate::Frozen;

/// An argument, a result or a loaded word.
const GIVEN: u8 = 1;
/// A word that was loaded from the stack.
const STACKED: u8 = 2;
/// An address in the stack.
const STACK: u8 = 4;
/// The address of a symbol that is not in this file's code.
const DATA: u8 = 8;
/// The address of one that is.
const CODE: u8 = 16;
/// The address that the function returns to.
const RETURN: u8 = 32;
/// The result of arithmetic on any of those.
const COMPUTED: u8 = 64;

/// What an instruction's symbol is.
#[derive(Clone, Copy, Debug)]
pub enum Referent {
    /// A label in this file's code.
    Code,
    /// Any other.
    Data,
}

/// What a function does with addresses of code.
#[derive(Default)]
pub struct Trace {
    /// Why control may arrive at any instruction of the file.
    pub doubt: Option<Frozen>,
    /// A statement that computes with the address of a label, or reads the code there.
    pub computes_with_code: Option<u64>,
    /// Each callee that can find this function's return address in a register, with that register.
    exposed_returns: Vec<(String, Reg)>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Value {
    /// All that it may be. A constant is none of them.
    sources: u8,
    /// For an address in the stack, how far it is from the stack pointer at entry. Within one
    /// instruction, also an immediate.
    number: Option<i32>,
}

#[derive(Clone, PartialEq)]
struct State {
    registers: Vec<Value>,
    /// The place in the stack where the return address was saved, and what is there now.
    saved_return: Option<(i32, u8)>,
}

struct Tracer<'a> {
    machine: &'a Machine,
    link: Option<Reg>,
    stack: Option<Reg>,
    /// Besides the link register, those in which a caller may have its own return address.
    outer_returns: &'a [Reg],
    origin: u64,
    trace: Trace,
}

/// The trace of each function of a file. Also tells each jump whether the link register still
/// holds the return address, and each function whether it restores the stack pointer.
pub fn trace_addresses(
    machine: &Machine,
    drafts: &mut [Draft],
    referent: impl Fn(u64) -> Option<Referent>,
) -> Vec<Trace> {
    let trace_all = |drafts: &mut [Draft], outer_returns: &[Reg]| -> Vec<Trace> {
        drafts.iter_mut().map(|draft| trace(machine, draft, outer_returns, &referent)).collect()
    };
    let traces = trace_all(drafts, &[]);
    let exposed = traces.iter().flat_map(|trace| &trace.exposed_returns);
    let names: FxHashSet<&str> = drafts.iter().map(|draft| &*draft.name).collect();
    let outer_returns: BTreeSet<Reg> =
        exposed.filter(|(callee, _)| names.contains(&**callee)).map(|&(_, reg)| reg).collect();
    if outer_returns.is_empty() {
        traces
    } else {
        trace_all(drafts, &Vec::from_iter(outer_returns))
    }
}

fn trace(
    machine: &Machine,
    draft: &mut Draft,
    outer_returns: &[Reg],
    referent: impl Fn(u64) -> Option<Referent>,
) -> Trace {
    let convention = machine.convention();
    let (link, stack) = convention.map_or((None, None), |rules| (rules.link, rules.stack));
    let mut tracer =
        Tracer { machine, link, stack, outer_returns, origin: 0, trace: Trace::default() };
    let items = &draft.items;
    let (mut labels, mut entries) = (FxHashMap::default(), Vec::new());
    let mut starts = FxHashMap::from_iter([(0, tracer.entry(true))]);
    let mut is_reached = true;
    for (position, (_, item)) in items.iter().enumerate() {
        let label = if let Item::Label(label) = item { Some(label) } else { None };
        labels.extend(label.map(|label| (&*label.name, position)));
        if let Some(&Label { is_entry: true, is_callable, .. }) = label {
            starts.entry(position).or_insert_with(|| tracer.entry(is_callable));
            entries.extend((!is_callable).then_some(position));
        } else if !is_reached && label.is_none() {
            starts.insert(position, tracer.entry(false));
        }
        is_reached = !matches!(item, Item::Transfer(jump) if jump.ends_block());
    }
    let mut pending: BTreeSet<usize> = starts.keys().copied().collect();
    let (mut at_indirect_jumps, mut changed_links) = (None, Vec::new());
    while let Some(first) = pending.pop_first() {
        let mut state = starts[&first].clone();
        let mut arrive = |position: usize, state: &State| {
            let mut known = starts.remove(&position);
            pending.extend(join(&mut known, state).then_some(position));
            starts.extend(known.map(|known| (position, known)));
        };
        for (position, (origin, item)) in items.iter().enumerate().skip(first) {
            if position > first && matches!(item, Item::Label(_)) {
                arrive(position, &state);
                break;
            }
            tracer.origin = *origin;
            tracer.step(&mut state, item, referent(*origin));
            let Item::Transfer(jump @ Transfer { link: None, .. }) = item else { continue };
            let keeps_link = link.is_some_and(|link| {
                state.registers[link.index()].sources & !(RETURN | STACKED) == 0
            });
            changed_links.extend((!keeps_link).then_some(position));
            let leaves = match &jump.target {
                Some(target) => !labels.contains_key(&**target),
                None => entries.is_empty() || crate::reads(machine, &jump.instruction).eq(link),
            };
            draft.moves_stack |= leaves
                && stack.is_some_and(|stack| state.registers[stack.index()].number != Some(0));
            match &jump.target {
                Some(target) => {
                    labels.get(&**target).into_iter().for_each(|&to| arrive(to, &state))
                }
                None if keeps_link && crate::reads(machine, &jump.instruction).eq(link) => {}
                None if join(&mut at_indirect_jumps, &state) => {
                    entries.iter().for_each(|&to| arrive(to, &state))
                }
                None => {}
            }
            if jump.ends_block() {
                break;
            }
        }
    }
    for position in changed_links {
        if let Item::Transfer(jump) = &mut draft.items[position].1 {
            jump.keeps_link = false;
        }
    }
    tracer.trace
}

/// Adds `state` to what is `known`, and says whether that changed.
fn join(known: &mut Option<State>, state: &State) -> bool {
    let Some(known) = known else { return known.replace(state.clone()).is_none() };
    let old = known.clone();
    for (known, &value) in known.registers.iter_mut().zip(&state.registers) {
        *known = known.join(value);
    }
    known.saved_return = match (known.saved_return, state.saved_return) {
        (Some((at, a)), Some((other, b))) if at == other => Some((at, a | b)),
        (a, b) => a.or(b),
    };
    *known != old
}

impl Value {
    fn of(sources: u8) -> Self {
        Value { sources, number: None }
    }

    fn constant(word: u64, width: u32) -> Self {
        Value { sources: 0, number: to_signed(word, width).try_into().ok() }
    }

    fn is(self, sources: u8) -> bool {
        self.sources & sources != 0
    }

    fn join(self, other: Value) -> Value {
        let number = match (self.is(STACK), other.is(STACK)) {
            (true, true) => self.number.filter(|_| self.number == other.number),
            (true, false) => self.number,
            (false, true) => other.number,
            (false, false) => None,
        };
        Value { sources: self.sources | other.sources, number }
    }

    /// `self + other`, where that is still an address of a known kind.
    fn plus(self, other: Value) -> Option<Value> {
        let is_table_entry = self.is(GIVEN | STACKED) && !self.is(COMPUTED | CODE | RETURN);
        match other {
            Value { sources: 0, number: Some(0) } => Some(self),
            Value { sources: 0, number } if self.is(STACK) || self.sources & !DATA == 0 => {
                let sum = self.number.zip(number).and_then(|(a, b)| a.checked_add(b));
                Some(Value { number: sum, ..self })
            }
            _ => (is_table_entry && other.is(DATA) && !other.is(COMPUTED))
                .then_some(Value::of(GIVEN)),
        }
    }
}

impl Tracer<'_> {
    /// The state at a label that is called, or else one that is reached in some unseen way.
    fn entry(&self, is_called: bool) -> State {
        let mut registers = vec![Value::of(GIVEN); self.machine.registers().len()];
        let stack =
            if is_called { Value { sources: STACK, number: Some(0) } } else { Value::of(0) };
        self.stack.inspect(|reg| registers[reg.index()] = stack);
        let link = Value::of(if is_called { RETURN } else { STACKED });
        for reg in self.outer_returns.iter().filter(|_| is_called) {
            registers[reg.index()].sources |= RETURN;
        }
        self.link.inspect(|reg| registers[reg.index()] = link);
        State { registers, saved_return: None }
    }

    fn doubt(&mut self, reason: &'static str) {
        self.trace.doubt.get_or_insert(Frozen { origin: self.origin, reason });
    }

    /// Notes a use of `value` as a number, or as the address of data.
    fn compute_with(&mut self, value: Value) {
        if value.is(RETURN) {
            self.doubt("arithmetic on a return address");
        } else if value.is(CODE) {
            self.trace.computes_with_code.get_or_insert(self.origin);
        }
    }

    fn step(&mut self, state: &mut State, item: &Item, referent: Option<Referent>) {
        if let Some(instruction) = item.instruction() {
            self.run(state, instruction, referent);
        }
        match item {
            Item::Transfer(Transfer { link: Some(link), .. }) => {
                let results = self.machine.convention().map_or(&[][..], |rules| &rules.results);
                let is_usual = Some(*link) == self.link;
                for (reg, value) in self.machine.registers().zip(&mut state.registers) {
                    if let Some(callee) = item.label()
                        && value.is(RETURN)
                        && Some(reg) != self.link
                    {
                        self.trace.exposed_returns.push((callee.into(), reg));
                    }
                    match reg {
                        _ if reg == *link => *value = Value::of(0),
                        _ if is_usual && results.contains(&reg) => *value = Value::of(GIVEN),
                        // Millicode builds a frame.
                        _ if Some(reg) == self.stack => {
                            value.number = value.number.filter(|_| is_usual)
                        }
                        _ if Some(reg) != self.link => value.sources |= GIVEN,
                        _ => {}
                    }
                }
            }
            Item::Unknown(unknown) => {
                for reg in &unknown.named {
                    let value = &mut state.registers[reg.index()];
                    if unknown.touches_anything() && value.is(RETURN) {
                        self.doubt("a return address in a statement that is not understood");
                    } else if unknown.touches_anything() && value.is(CODE) {
                        value.sources |= COMPUTED;
                        self.trace.computes_with_code.get_or_insert(self.origin);
                    }
                    value.sources |= GIVEN;
                }
            }
            Item::Label(_) | Item::Plain(_) | Item::Transfer(_) | Item::Unwound(_) => {}
        }
    }

    fn run(&mut self, state: &mut State, instruction: &Instruction, referent: Option<Referent>) {
        let (machine, effect) = (self.machine, &self.machine[instruction.opcode].effect);
        let terms = &effect.terms;
        let read = |reg: Reg| match state.registers[reg.index()] {
            _ if machine[reg].zero => Value::constant(0, 1),
            value if Some(reg) == self.stack => Value { sources: value.sources | STACK, ..value },
            value => value,
        };
        let mut values = SmallVec::<Value, 16>::new();
        for id in terms.ids() {
            values.push(match (terms[id], instruction.binding(effect, id)) {
                (Term::Const(word), _) | (_, Some(Binding::Constant(word))) => {
                    Value::constant(word, terms.width(id))
                }
                (_, Some(Binding::Register(reg))) => read(reg),
                // The halves of a relocation add up to their symbol.
                (_, Some(Binding::Symbolic)) => Value::constant(0, 1),
                (Term::Var(_), Some(Binding::State)) => Value::of(GIVEN),
                _ => Value::default(),
            });
        }
        let symbol = match referent {
            Some(Referent::Code) => CODE,
            Some(Referent::Data) => DATA,
            None => 0,
        };
        let is_relocated =
            instruction.operands.iter().any(|operand| matches!(operand, Operand::Symbolic(_)));
        let jump = effect.control.and_then(|control| control.jump);
        for id in terms.ids() {
            let of = |operand: TermId| values[operand.index()];
            values[id.index()] = match terms[id] {
                Term::Const(_) | Term::Var(_) | Term::Memory(..) | Term::Compare(..) => continue,
                Term::Extract(a, 0) | Term::SignExtend(a) | Term::ZeroExtend(a) => of(a),
                Term::Ite(_, a, b) => of(a).join(of(b)),
                Term::Binary(BinaryOp::Add, a, b)
                    if let Some(sum) = of(a).plus(of(b)).or(of(b).plus(of(a))) =>
                {
                    sum
                }
                // A jump ignores the lowest bit of its target.
                Term::Binary(BinaryOp::And, a, b) if jump.is_some() && of(b).number == Some(-2) => {
                    of(a)
                }
                Term::Load(_, address) | Term::Store(_, address, _) => {
                    let address = of(address);
                    // The lower half of a relocation may load the symbol's address from a table.
                    self.compute_with(if is_relocated { Value::of(symbol) } else { address });
                    let place = address.number.filter(|_| address.is(STACK));
                    let saved = state.saved_return.filter(|saved| Some(saved.0) == place);
                    match (terms[id], place) {
                        (Term::Store(.., value), Some(at))
                            if saved.is_some() || of(value).is(RETURN) =>
                        {
                            state.saved_return = Some((at, of(value).sources));
                            continue;
                        }
                        (Term::Store(.., value), _)
                            if of(value).is(RETURN) && !address.is(STACK) =>
                        {
                            self.doubt("a return address that is stored outside the stack");
                            continue;
                        }
                        _ if let Some((_, sources)) = saved => Value::of(sources),
                        _ if address.is(STACK) => Value::of(STACKED),
                        _ => {
                            Value::of(GIVEN | if is_relocated { address.sources & CODE } else { 0 })
                        }
                    }
                }
                term @ (Term::Unary(..)
                | Term::Binary(..)
                | Term::Extract(..)
                | Term::Concat(..)) => {
                    let sources =
                        term.operands().iter().fold(0, |all, &operand| all | of(operand).sources);
                    self.compute_with(Value::of(sources));
                    Value::of(if sources == 0 { 0 } else { COMPUTED | sources & STACK })
                }
            };
        }
        if let Some(jump) = jump.filter(|_| machine[instruction.opcode].label().is_none())
            && values[jump.target.index()].is(COMPUTED | STACK)
        {
            self.doubt("a jump to a computed address");
        }
        for &(port, id) in &effect.writes {
            if let Some(reg) = instruction.register(port) {
                let Value { sources, number } = values[id.index()];
                let sources =
                    sources | if effect.accesses.is_empty() && jump.is_none() { symbol } else { 0 };
                state.registers[reg.index()] =
                    Value { sources, number: number.filter(|_| sources & STACK != 0) };
            }
        }
    }
}
