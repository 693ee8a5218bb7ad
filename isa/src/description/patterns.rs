//! Reads a file of `[[pattern]]`s against a machine.
//!
//! A shape is read as ordinary code, aliases included, with a stand-in for each name: a register
//! that the shape does not mention, or an unknown constant.

use std::cell::RefCell;

use super::check_format;
use super::entry::{self, Text, TomlEntry, TomlTable};
use super::family::{Member, members};
use super::opcodes::tables;
use crate::expr::lex::is_name;
use crate::expr::{Expr, Lowerer, MemoryView, Scope, Value};
use crate::fuel::Fuel;
use crate::machine::syntax::{MAX_OPERANDS, holes};
use crate::pattern::{Formula, Input, Part, Pattern};
use crate::term::{Terms, Width};
use crate::{
    Diagnostic, Error, ErrorKind, Instruction, Machine, Operand, OperandType, Port, Source,
};

const MAX_PATTERNS: usize = 1024;
const MAX_SHAPE: usize = 8;

/// A name in a shape.
struct Name {
    text: String,
    stand_in: Operand,
    width: Width,
}

/// What a formula may mention. A guard is settled before the code runs, so it sees no state.
struct Names<'a> {
    machine: &'a Machine,
    names: &'a [Name],
    sees_state: bool,
    inputs: Vec<Input>,
}

impl Machine {
    /// The patterns in `source` whose `when` holds and whose instructions this machine has.
    pub fn patterns(&self, source: &Source) -> Result<Vec<Pattern>, Error> {
        let (root, errors) = (entry::parse(source)?, RefCell::default());
        let root = TomlEntry::root(source, &root, &errors).table(&["format", "pattern"]);
        let root = root.expect("a document is a table");
        check_format(&root);
        let mut machine = self.clone();
        machine.library.fuel = Fuel::bounded();

        let mut patterns = Vec::new();
        let keys = ["name", "shape", "if", "always", "same", "for", "when"];
        root.require("pattern");
        for table in tables(&root, "pattern", &keys) {
            let family = members(&table, &machine.library.fuel).into_iter().flatten();
            patterns.extend(family.filter_map(|member| read_pattern(&machine, &table, &member)));
            if patterns.len() > MAX_PATTERNS {
                table.entry.fail_as(
                    ErrorKind::Limit,
                    format!("a file has at most {MAX_PATTERNS} patterns"),
                );
                break;
            }
        }
        errors.take().or(patterns)
    }
}

fn read_pattern(machine: &Machine, table: &TomlTable<'_>, member: &Member<'_>) -> Option<Pattern> {
    if let Some(when) = table.get("when") {
        let when = member.fill(when.formula())?;
        if when.check(machine.library.number(&when.expr()?))? == 0 {
            return None;
        }
    }
    let name = member.fill(table.require("name").and_then(TomlEntry::text));
    if let Some(name) =
        name.as_ref().filter(|name| name.text.trim().is_empty() || name.text.contains(','))
    {
        name.entry.fail("a name is some text without a comma", None);
    }
    if table.get("always").or(table.get("same")).is_none() {
        table.entry.fail("a pattern needs `always`, `same` or both", None);
    }
    let text = member.fill(table.require("shape")?.text())?;
    let mut mnemonics =
        text.text.split([';', '\n']).filter_map(|line| line.split_whitespace().next());
    if mnemonics.any(|mnemonic| is_left_out(machine, mnemonic)) {
        return None;
    }
    let (code, names) = text.check(read_shape(machine, &text.text))?;
    let formula = |key: &str| {
        let text = member.fill(table.get(key)?.text())?;
        let scope = Names { machine, names: &names, sees_state: key != "if", inputs: Vec::new() };
        scope.formula(&text, (key != "same").then_some(1))
    };
    let part = |operand: &Operand| match names.iter().position(|name| name.stand_in == *operand) {
        Some(number) => Part::Named(number),
        None => Part::Fixed(operand.clone()),
    };
    Some(Pattern {
        shape: code
            .iter()
            .map(|line| (line.opcode, line.operands.iter().map(part).collect()))
            .collect(),
        names: names.len(),
        guard: formula("if"),
        always: formula("always"),
        same: formula("same"),
        name: name?.text.trim().into(),
    })
}

/// Whether the description has the mnemonic, but not with these parameters.
fn is_left_out(machine: &Machine, mnemonic: &str) -> bool {
    let (name, grammar) = (mnemonic.to_ascii_lowercase(), &machine.grammar);
    grammar.disabled.contains_key(&name) && !grammar.forms.contains_key(&name)
}

fn read_shape(machine: &Machine, shape: &str) -> Result<(Vec<Instruction>, Vec<Name>), Diagnostic> {
    let fault = |message: String| Diagnostic::new(0..shape.len(), message);
    let words = shape.split(|c: char| !c.is_alphanumeric());
    let mentioned: Vec<_> = words.filter_map(|word| machine.register(word)).collect();
    let scratch = machine.files.first().into_iter().flat_map(|file| &file.scratch);
    let mut spare = scratch.rev().filter(|register| !mentioned.contains(register));
    let (mut names, mut text, mut copied) = (Vec::<Name>::new(), String::new(), 0);
    for hole in holes(shape)? {
        let name = shape[hole.clone()].trim();
        if !is_name(name)
            || machine.memory(name).is_some()
            || machine.library.params.contains_key(name)
        {
            let message = "expected a name that no memory or parameter has";
            return Err(Diagnostic::new(hole, message));
        }
        if names.iter().all(|known| known.text != name) {
            if names.len() == MAX_SHAPE * MAX_OPERANDS {
                return Err(fault("too many names".into()));
            }
            let stand_in = match name.starts_with('r') {
                true => Operand::Register(
                    *spare.next().ok_or_else(|| fault("too many registers".into()))?,
                ),
                false => Operand::Symbolic(Expr::name(format!("Any_{name}"))),
            };
            names.push(Name { text: name.into(), stand_in, width: machine.word() });
        }
        text += &shape[copied..hole.start - 1];
        match names.iter().find(|known| known.text == name).map(|known| &known.stand_in) {
            Some(Operand::Register(register)) => text += &machine[*register].name,
            _ => text += &format!("Any_{name}"),
        }
        copied = hole.end + 1;
    }
    text += &shape[copied..];

    let help = "a name that starts with `r` is a register, and any other is an immediate";
    let code = machine
        .parse(&Source::new("the shape", text))
        .map_err(|error| fault(error.brief().replace("Any_", "")).help(help.to_owned()))?;
    if !(1..=MAX_SHAPE).contains(&code.len()) {
        return Err(fault(format!("a shape has 1 to {MAX_SHAPE} instructions")));
    }
    for (position, line) in code.iter().enumerate() {
        for (operand, kind) in line.operands.iter().zip(machine[line.opcode].operands()) {
            match (names.iter_mut().find(|name| name.stand_in == *operand), operand, kind) {
                (Some(name), _, OperandType::Immediate(kind)) => name.width = kind.width,
                (None, Operand::Symbolic(_), _) => {
                    return Err(fault("an immediate is a number, or one name in braces".into()));
                }
                _ => {}
            }
        }
        if position + 1 < code.len() && !feeds(machine, line, &code[position + 1..], &names) {
            return Err(fault(format!(
                "instruction {} writes no named register that a later one reads",
                position + 1
            )));
        }
    }
    match names.iter().find(|name| code.iter().all(|line| !line.operands.contains(&name.stand_in)))
    {
        Some(name) => Err(fault(format!("`{}` is no operand of the instructions", name.text))),
        None => Ok((code, names)),
    }
}

/// Whether `line` gives one of the `later` lines a value in a named register.
fn feeds(machine: &Machine, line: &Instruction, later: &[Instruction], names: &[Name]) -> bool {
    let uses = |line: &Instruction, ports: &[(Port, _)], name: &Name| {
        ports.iter().any(|&(port, _)| {
            line.register(port).map(Operand::Register).as_ref() == Some(&name.stand_in)
        })
    };
    names.iter().filter(|name| uses(line, &machine[line.opcode].effect.writes, name)).any(|name| {
        let reads = |line: &Instruction| uses(line, &machine[line.opcode].effect.reads, name);
        let writes = |line: &Instruction| uses(line, &machine[line.opcode].effect.writes, name);
        later.iter().find(|line| reads(line) || writes(line)).is_some_and(reads)
    })
}

impl Names<'_> {
    fn formula(mut self, text: &Text<'_>, width: Option<Width>) -> Option<Formula> {
        let (expr, library, mut terms) = (text.expr()?, &self.machine.library, Terms::default());
        let mut lowerer = Lowerer::new(library, &mut terms, &mut self);
        let root = match width {
            Some(width) => lowerer.word(&expr, width),
            None => {
                lowerer.lower(&expr).and_then(|value| value.settled(lowerer.terms, library.word))
            }
        };
        let root = text.check(root)?;
        Some(Formula { text: text.text.trim().into(), terms, root, inputs: self.inputs })
    }

    fn sees(&self, name: &Name) -> bool {
        self.sees_state || !matches!(name.stand_in, Operand::Register(_))
    }
}

impl Scope for Names<'_> {
    fn value(&mut self, terms: &mut Terms, name: &str) -> Option<Value> {
        let (input, width) = match self.names.iter().position(|n| n.text == name && self.sees(n)) {
            Some(number) => (Input::Named(number), self.names[number].width),
            None => {
                let register = self.machine.register(name).filter(|_| self.sees_state)?;
                (Input::Register(register), self.machine[register].width)
            }
        };
        Some(Value::Word(match self.inputs.iter().position(|&known| known == input) {
            Some(position) => terms.vars()[position],
            None => {
                self.inputs.push(input);
                terms.var(width)
            }
        }))
    }

    fn memory(&mut self, terms: &mut Terms, name: &str) -> Option<MemoryView> {
        let first = self.machine.memory(name).filter(|id| id.0 == 0 && self.sees_state)?;
        Some(self.machine.view(terms, first))
    }

    fn names(&self) -> Vec<&str> {
        self.names.iter().filter(|name| self.sees(name)).map(|name| name.text.as_str()).collect()
    }
}
