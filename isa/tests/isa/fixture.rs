//! Loads machines from text, and runs code on concrete values.

use synth_isa::description::Description;
use synth_isa::execute::{Start, Unknown};
use synth_isa::expr::Expr;
use synth_isa::term::{Inputs, MemoryId, VarId, Width};
use synth_isa::{Error, Instruction, Machine, Source};

/// Four lines that every small description starts with.
pub const HEAD: &str = r#"name = "m"
[state]
r = { kind = "registers", count = 4, width = 16 }
mem = { kind = "memory", address = 16, cell = 8 }
"#;

pub fn load(text: &str) -> Result<Machine, Error> {
    Description::from_source(Source::new("m.toml", text))?.build(&[])
}

#[track_caller]
pub fn valid<T>(result: Result<T, Error>) -> T {
    result.unwrap_or_else(|error| panic!("{error}"))
}

/// The causes of an error, or "no error".
pub fn cause<T>(result: Result<T, Error>) -> String {
    result.map_or_else(|error| error.brief(), |_| "no error".into())
}

/// An entry whose effect is on its third line.
pub fn instruction(syntax: &str, effect: &str) -> String {
    format!("[[instruction]]\nsyntax = \"{syntax}\"\neffect = \"{effect}\"\n")
}

/// An entry whose meaning is on its third line.
pub fn alias(syntax: &str, means: &str) -> String {
    format!("[[alias]]\nsyntax = \"{syntax}\"\nmeans = \"{means}\"\n")
}

pub fn risc(width: Width) -> Machine {
    valid(valid(Description::locate("risc")).build(&[("W".into(), width.into())]))
}

pub fn parse(machine: &Machine, code: &str) -> Result<Vec<Instruction>, Error> {
    machine.parse(&Source::new("code", code))
}

/// A start state in which each cell holds its own address.
struct Numbered(Vec<u64>);

impl Inputs for Numbered {
    fn var(&self, var: VarId) -> u64 {
        self.0[var.index()]
    }

    fn cell(&self, _: MemoryId, address: u64) -> u64 {
        address
    }
}

/// Registers and symbols that are not `given` are 0, and the stack holds 100, 101, … from its top.
fn inputs(start: &Start<'_>, given: &[(&str, u64)]) -> Numbered {
    let named = |name: &str| given.iter().find(|pair| pair.0 == name).map_or(0, |pair| pair.1);
    let value = |unknown: &Unknown| match unknown {
        Unknown::IsPoison(_) | Unknown::IsUndef(_) | Unknown::Choice(_) => 0,
        Unknown::Register(register) => named(&start.machine[*register].name),
        Unknown::Symbol(name) => named(name),
        Unknown::StackSlot(depth) => 100 + u64::from(*depth),
    };
    Numbered(start.unknowns().map(value).collect())
}

/// What `register` holds after `code`.
#[track_caller]
pub fn result(machine: &Machine, given: &[(&str, u64)], code: &str, register: &str) -> u64 {
    let mut start = Start::new(machine);
    let run = start.run(&valid(parse(machine, code))).unwrap();
    let term = run.register(&mut start, machine.register(register).unwrap());
    start.terms.evaluate(&inputs(&start, given)).word(term)
}

/// The value of an expression over the registers.
#[track_caller]
pub fn value(machine: &Machine, given: &[(&str, u64)], text: &str, width: Width) -> u64 {
    let mut start = Start::new(machine);
    let term = Expr::parse(text).and_then(|expr| start.lower(&expr, width));
    let term = term.unwrap_or_else(|fault| panic!("{text}: {fault:?}"));
    start.terms.evaluate(&inputs(&start, given)).word(term)
}
