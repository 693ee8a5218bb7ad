//! Lowers the statements of an `effect` to a function from ports to ports.
//!
//! Statements run in order, and a name that was assigned reads as its new value. Every other
//! operand reads as it was before the instruction, even if it is the same register.

use super::syntax::Syntax;
use crate::config::CONFIG;
use crate::expr::parse::{EffectStatement, statements};
use crate::expr::{Expr, Kind, Lowerer, MemoryView, Scope, Value};
use crate::term::{Term, TermId, Terms, Width};
use crate::{Control, Diagnostic, Effect, Jump, Machine, OperandType, Partial, Port, suggest};

/// One instruction pops fewer values than this, and pushes fewer.
const MAX_STACK_USE: u8 = 16;

struct Ports<'a> {
    machine: &'a Machine,
    syntax: &'a Syntax,
    reads: Vec<(Port, TermId)>,
    writes: Vec<(Port, TermId)>,
    locals: Vec<(String, Value)>,
    pushed: Vec<TermId>,
    popped: u8,
    control: Control,
    partial: Partial,
}

pub(crate) fn lower(
    machine: &Machine,
    syntax: &Syntax,
    text: &str,
) -> Result<Effect, Vec<Diagnostic>> {
    let (reads, writes, locals, pushed, control, partial) = Default::default();
    let mut ports =
        Ports { machine, syntax, reads, writes, locals, pushed, popped: 0, control, partial };
    let (mut terms, mut faults) = (Terms::default(), Vec::new());
    let mut lowerer = Lowerer::new(&machine.library, &mut terms, &mut ports);
    for statement in statements(text) {
        let binds = matches!(statement, Ok(EffectStatement::Let(..)) | Err(_));
        if let Err(fault) = statement.and_then(|statement| run(&mut lowerer, &statement)) {
            faults.push(fault);
            if binds || faults.len() == CONFIG.shown_errors || machine.library.fuel.is_spent() {
                break;
            }
        }
    }
    let mut fail = |message: String| faults.push(Diagnostic::new(0..text.len(), message));
    if ports.popped >= MAX_STACK_USE || ports.pushed.len() >= MAX_STACK_USE.into() {
        fail(format!("an instruction pops and pushes fewer than {MAX_STACK_USE} values"));
    }
    let Ports { mut reads, mut writes, pushed, control, partial, .. } = ports;
    let control = (control != Control::default()).then_some(control);
    let is_total = partial.undefined.is_empty() && !partial.makes_poison() && !partial.chooses();
    if control.is_some() && !is_total {
        fail(
            "an effect that jumps or reads `pc` cannot be undefined, give poison or choose".into(),
        );
    }
    if !faults.is_empty() {
        return Err(faults);
    }
    reads.sort();
    writes.extend((0..).map(Port::Stack).zip(pushed));
    let is_access = |&id: &TermId| matches!(terms[id], Term::Load(..) | Term::Store(..));
    let accesses = terms.ids().filter(is_access).map(|id| (terms.memory_of(id), id)).collect();
    let whole = Effect { terms, reads, writes, accesses, control, partial: None };
    Ok(if is_total { whole } else { Partial { whole, ..partial }.into_effect() })
}

fn run(
    lowerer: &mut Lowerer<'_, Ports<'_>>,
    statement: &EffectStatement,
) -> Result<(), Diagnostic> {
    match statement {
        EffectStatement::Let(name, value) => {
            let ports = &*lowerer.scope;
            if ports.port(name).is_some()
                || ports.machine.memory(name).is_some()
                || lowerer.library.params.contains_key(name)
            {
                return Err(Diagnostic::new(
                    value.span(),
                    format!("`let {name}` would hide another `{name}`"),
                ));
            }
            let mut value = lowerer.lower(value)?;
            // A chain of open values could be as deep as the effect is long.
            if let Value::Open(_) = value.value {
                value.value = Value::Word(value.settled(lowerer.terms, lowerer.library.word)?);
            }
            lowerer.scope.locals.push((name.clone(), value.value));
        }
        EffectStatement::Push(value) => {
            let no_stack = || Diagnostic::new(value.span(), "the machine has no stack");
            let value = lowerer.word(value, lowerer.scope.machine.stack.ok_or_else(no_stack)?)?;
            lowerer.scope.pushed.push(value);
        }
        EffectStatement::Undefined(condition) => {
            let bit = lowerer.word(condition, 1)?;
            lowerer.scope.partial.undefined.push(bit);
        }
        EffectStatement::Poison(condition) => {
            let bit = lowerer.word(condition, 1)?;
            lowerer.scope.partial.poison.push(bit);
        }
        EffectStatement::Goto(target, condition) => {
            let jump = Jump {
                target: lowerer.word(target, lowerer.scope.code_width())?,
                condition: condition.as_ref().map(|bit| lowerer.word(bit, 1)).transpose()?,
            };
            if lowerer.scope.control.jump.replace(jump).is_some() {
                return Err(Diagnostic::new(target.span(), "an effect has at most one `goto`"));
            }
        }
        EffectStatement::Assign(place, value) => {
            let (port, value) = assignment(lowerer, place, value)?;
            lowerer.scope.writes.retain(|&(written, _)| written != port);
            lowerer.scope.writes.push((port, value));
        }
    }
    Ok(())
}

fn assignment(
    lowerer: &mut Lowerer<'_, Ports<'_>>,
    place: &Expr,
    value: &Expr,
) -> Result<(Port, TermId), Diagnostic> {
    let fault = |message: String| Diagnostic::new(place.span(), message);
    if let Kind::Index(of, at, bits) = place.kind()
        && let Some((memory, address, width)) = lowerer.access(of, at, bits.as_ref())?
    {
        let value = lowerer.word(value, width)?;
        let cells = memory.ordered(lowerer.terms, value);
        let stored = lowerer.terms.store(memory.contents, address, cells);
        return Ok((Port::Memory(lowerer.terms.memory_of(stored)), stored));
    }
    let Kind::Name(name) = place.kind() else {
        let help = "to change some bits, assign the whole register with `concat`".to_owned();
        return Err(
            fault("expected a register or `memory[address]` to assign to".into()).help(help)
        );
    };
    let ports = &*lowerer.scope;
    let Some((port, width)) = ports.port(name) else {
        let help = suggest(name, ports.names())
            .unwrap_or_else(|| format!("name a value with `let {name} = …`"));
        return Err(fault(format!("`{name}` is not an operand or a register")).help(help));
    };
    if let Port::Operand(position) = port
        && let OperandType::Immediate(_) = ports.syntax.operands[usize::from(position)]
    {
        return Err(fault(format!("`{name}` is an immediate, and cannot be assigned")));
    }
    Ok((port, lowerer.word(value, width)?))
}

impl Ports<'_> {
    /// The width of an address in the code.
    fn code_width(&self) -> Width {
        self.machine.memories.first().map_or(self.machine.word(), |memory| memory.address)
    }

    fn port(&self, name: &str) -> Option<(Port, Width)> {
        let Some(position) = self.syntax.names.iter().position(|known| known == name) else {
            // Exact case, so that `let c` and a flag `C` can stand side by side.
            let register = self.machine.register(name)?;
            let printed = &self.machine[register].name;
            let spelled = printed == name || !printed.eq_ignore_ascii_case(name);
            return spelled.then(|| (Port::Register(register), self.machine[register].width));
        };
        let width = match self.syntax.operands[position] {
            OperandType::Register(file) => self.machine[file].width,
            OperandType::Immediate(immediate) => immediate.width,
        };
        Some((Port::Operand(position as u8), width))
    }

    /// What `port` holds now, with `leaf` making its start value on the first read.
    fn read(&mut self, port: Port, leaf: impl FnOnce() -> TermId) -> TermId {
        let known = self.writes.iter().chain(&self.reads).find(|(known, _)| *known == port);
        known.map(|&(_, value)| value).unwrap_or_else(|| {
            let value = leaf();
            self.reads.push((port, value));
            value
        })
    }
}

impl Scope for Ports<'_> {
    fn value(&mut self, terms: &mut Terms, name: &str) -> Option<Value> {
        if let Some((_, value)) = self.locals.iter().rfind(|(known, _)| known == name) {
            return Some(value.clone());
        }
        if let Some((port, width)) = self.port(name) {
            return Some(Value::Word(self.read(port, || terms.var(width))));
        }
        let width = self.code_width();
        let address = match name {
            "pc" => &mut self.control.pc,
            "next_pc" => &mut self.control.next_pc,
            _ => return None,
        };
        Some(Value::Word(*address.get_or_insert_with(|| terms.var(width))))
    }

    fn memory(&mut self, terms: &mut Terms, name: &str) -> Option<MemoryView> {
        let id = self.machine.memory(name)?;
        let start = self.machine.view(terms, id);
        Some(MemoryView { contents: self.read(Port::Memory(id), || start.contents), ..start })
    }

    fn pop(&mut self, terms: &mut Terms) -> Option<TermId> {
        let width = self.machine.stack?;
        Some(self.pushed.pop().unwrap_or_else(|| {
            let port = Port::Stack(self.popped);
            self.popped = self.popped.saturating_add(1);
            self.read(port, || terms.var(width))
        }))
    }

    fn choose(
        &mut self,
        terms: &mut Terms,
        width: Width,
        frozen: Option<TermId>,
    ) -> Option<TermId> {
        let var = terms.var(width);
        self.partial.choices.push((var, frozen));
        Some(var)
    }

    fn names(&self) -> Vec<&str> {
        let locals = self.locals.iter().map(|(name, _)| name);
        let lone = self
            .machine
            .files
            .iter()
            .filter(|file| file.registers.len() == 1)
            .map(|file| &file.name);
        let memories = self.machine.memories.iter().map(|memory| &memory.name);
        self.syntax
            .names
            .iter()
            .chain(locals)
            .chain(lone)
            .chain(memories)
            .map(String::as_str)
            .collect()
    }
}
