//! Machines whose code names values and not registers, as a compiler's IR does.
//!
//! Their instructions are `template`s, which stand for every width, set of flags and choice of
//! constant operands. A machine starts with the opcodes that a search needs, at its word's width.
//! [`Machine::fitted`] adds the opcodes of some code, and a register for each of its names; from
//! there on it is a machine like any other.

mod instance;
mod read;
pub(crate) mod template;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use instance::Instance;
pub use read::name_at;
use rustc_hash::FxHashMap;
use template::Template;

use super::syntax::too_long;
use crate::config::CONFIG;
use crate::term::Width;
use crate::{
    Diagnostic, Error, FileId, Holds, Instruction, MAX_INSTRUCTIONS, Machine, OpcodeId, Operand,
    Port, Reg, Register, RegisterFile, Source, suggest,
};

/// The constants that are registers, since they are no numbers.
const SPECIAL: [(&str, Holds); 2] = [("poison", Holds::Poison), ("undef", Holds::Undef)];

/// What a machine of named values has besides its registers and opcodes.
#[derive(Clone, Debug)]
pub struct NamedValues {
    pub(crate) templates: Arc<Vec<Template>>,
    /// The key of the state entry, which scratch names start with.
    stem: String,
    /// What an input may be.
    holds: Holds,
    /// The registers of each name, which may have two widths in two pieces of code.
    named: FxHashMap<String, Vec<Reg>>,
    /// The instance of each opcode.
    instances: Vec<Instance>,
    opcodes: FxHashMap<Instance, OpcodeId>,
}

impl NamedValues {
    pub(crate) fn new(stem: &str, holds: Holds) -> Self {
        let (templates, named, instances, opcodes) = Default::default();
        NamedValues { templates, stem: stem.into(), holds, named, instances, opcodes }
    }

    /// The first register of this name, which `$` may start in place of `%`.
    pub(crate) fn register(&self, name: &str) -> Option<Reg> {
        let name = format!("%{}", name.strip_prefix(['%', '$'])?);
        self.named.get(&name)?.last().copied()
    }
}

impl Machine {
    /// Present if its code names values.
    pub fn values(&self) -> Option<&NamedValues> {
        self.values.as_ref()
    }

    /// The machine with the opcodes and names of `sources` added. Only named values need that.
    pub fn fitted(&self, sources: &[&Source]) -> Result<Cow<'_, Machine>, Error> {
        if self.values.is_none() {
            return Ok(Cow::Borrowed(self));
        }
        let (mut machine, mut errors) = (self.clone(), Error::default());
        sources
            .iter()
            .filter_map(|source| machine.fit(source).err())
            .for_each(|error| errors.merge(error));
        errors.or(Cow::Owned(machine))
    }

    /// Adds the opcodes and the names of each statement of `source` that has no fault.
    pub fn fit(&mut self, source: &Source) -> Result<(), Error> {
        let mut errors = Error::default();
        let mut spans: Vec<_> = self.statements(&source.text).take(MAX_INSTRUCTIONS + 1).collect();
        let excess = spans.split_off(spans.len().min(MAX_INSTRUCTIONS));
        for span in spans {
            self.admit(&source.text, span).unwrap_or_else(|fault| errors.add(source, fault));
        }
        excess.into_iter().for_each(|span| errors.add(source, too_long(span)));
        errors.or(())
    }

    /// The machine that can read `code`, and search at its widths.
    pub fn for_search(&self, code: &Source) -> Result<Cow<'_, Machine>, Error> {
        let mut machine = self.fitted(&[code])?;
        if let Cow::Owned(machine) = &mut machine {
            let operands = machine.parse(code)?.into_iter().flat_map(|inst| inst.operands);
            let width = |arg| if let Operand::Register(reg) = arg { machine[reg].width } else { 1 };
            let widths: BTreeSet<Width> = operands.map(width).chain([1]).collect();
            machine.search_at(&Vec::from_iter(widths));
        }
        Ok(machine)
    }

    /// Makes searches work with values of these widths, each listed once, and of no other.
    pub fn search_at(&mut self, widths: &[Width]) {
        self.opcodes.iter_mut().for_each(|opcode| opcode.searched = false);
        // A template that is wrong at one of these widths is only left out.
        self.offer(widths, true);
    }

    /// A register as expressions name it.
    pub fn register_expr(&self, register: Reg) -> crate::expr::Expr {
        let name = &self[register].name;
        crate::expr::Expr::name(if self.values.is_some() {
            name.replacen('%', "$", 1)
        } else {
            name.clone()
        })
    }

    /// Takes an input to be neither poison nor undef.
    pub fn assume_defined(&mut self, register: Reg) {
        self.registers[register.index()].holds = Holds::Word;
    }

    /// `text`, which is code over the word and single bits, with `width` for the word's width.
    pub fn retyped<'t>(&self, text: &'t str, width: Width) -> Cow<'t, str> {
        let prefix =
            self.values.iter().flat_map(|values| &*values.templates).find_map(Template::prefix);
        let Some(prefix) = prefix.filter(|_| width != self.word()) else { return text.into() };
        let (old, new) = (format!("{prefix}{}", self.word()), format!("{prefix}{width}"));
        let words = text.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '%');
        let retype = |word: &str| match word.strip_prefix(&old) {
            Some(rest) if !rest.starts_with(char::is_alphanumeric) => format!("{new}{rest}"),
            _ => word.into(),
        };
        words.map(retype).collect::<String>().into()
    }

    /// The same code with no name defined twice, where the machine asks for that. New names are
    /// scratch ones that are not among `taken`.
    pub fn single_assignment(&self, code: &[Instruction], taken: &[Reg]) -> Vec<Instruction> {
        let mut code = code.to_vec();
        let result = |inst: &Instruction| {
            let written = self[inst.opcode].effect.writes.first().filter(|_| self.values.is_some());
            inst.register(written?.0)
        };
        for position in 0..code.len() {
            let Some(old) = result(&code[position]) else { continue };
            let again = (position + 1..code.len()).find(|&at| result(&code[at]) == Some(old));
            let is_named =
                |reg: Reg| code.iter().any(|inst| inst.operands.contains(&Operand::Register(reg)));
            let scratch = self[self[old].file].scratch.iter().copied();
            let fresh = scratch.filter(|reg| !taken.contains(reg)).find(|&reg| !is_named(reg));
            let (Some(again), Some(fresh)) = (again, fresh) else { continue };
            code[position].operands[0] = Operand::Register(fresh);
            for user in &mut code[position + 1..=again] {
                for &(port, _) in &self[user.opcode].effect.reads {
                    if let (Port::Operand(at), true) = (port, user.register(port) == Some(old)) {
                        user.operands[usize::from(at)] = Operand::Register(fresh);
                    }
                }
            }
        }
        code
    }

    /// Reads `source` with `$` for the `%` of each value, so that it is an expression.
    pub(crate) fn read_with_names<T>(
        &self,
        source: &Source,
        read: impl FnOnce(&str) -> Result<T, Diagnostic>,
    ) -> Result<T, Error> {
        read(&self.with_plain_names(&source.text)).map_err(|fault| {
            self.unknown_value(&source.text, fault.span.start).unwrap_or(fault).in_source(source)
        })
    }

    fn unknown_value(&self, text: &str, at: usize) -> Option<Diagnostic> {
        let named = &self.values.as_ref()?.named;
        let name = text.get(at..)?.starts_with('%').then(|| name_at(text, at))?;
        (name.len() > 1 && !named.contains_key(name)).then(|| {
            let is_used = |reg: &&Register| {
                !self[reg.file].scratch.iter().any(|&spare| self[spare].name == reg.name)
            };
            let known = self.registers.iter().filter(is_used).map(|reg| reg.name.as_str());
            let fault = Diagnostic::new(at..at + name.len(), format!("the code has no `{name}`"));
            fault.help(suggest(name, known))
        })
    }

    fn with_plain_names<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let Some(values) = &self.values else { return text.into() };
        let mut plain = text.to_owned();
        for (at, _) in text.match_indices('%') {
            if values.named.contains_key(read::name_at(text, at)) {
                plain.replace_range(at..=at, "$");
            }
        }
        plain.into()
    }

    fn ssa(&self) -> &NamedValues {
        self.values.as_ref().expect("a machine of named values")
    }

    fn ssa_mut(&mut self) -> &mut NamedValues {
        self.values.as_mut().expect("a machine of named values")
    }

    fn named(&self, name: &str, width: Width) -> Option<Reg> {
        self.ssa().named.get(name)?.iter().copied().find(|&reg| self[reg].width == width)
    }

    /// The file of values of `width`, which is made if it is new.
    pub(crate) fn file_of(&mut self, width: Width) -> FileId {
        if let Some(file) = self.files().find(|&file| self[file].width == width) {
            return file;
        }
        let NamedValues { stem, holds, .. } = self.ssa();
        let stem = if self.files.is_empty() { stem.clone() } else { format!("{stem}{width}.") };
        let (file, holds) = (FileId(self.files.len() as u8), *holds);
        let (registers, scratch) = Default::default();
        self.files.push(RegisterFile { name: stem.clone(), width, registers, scratch, zero: None });
        for number in 0..CONFIG.scratch_names {
            let name = format!("%{stem}{number}");
            if !self.ssa().named.contains_key(&name) {
                let register = self.add_value(name, file, holds);
                self.files[usize::from(file.0)].scratch.push(register);
            }
        }
        for (name, special) in SPECIAL {
            if special == Holds::Poison || holds == Holds::Anything {
                let register = self.add_value(name.into(), file, special);
                self.registers[register.index()].reserved = true;
            }
        }
        file
    }

    fn add_value(&mut self, name: String, file: FileId, holds: Holds) -> Reg {
        let (register, width) = (Reg(self.registers.len() as u16), self[file].width);
        self.ssa_mut().named.entry(name.clone()).or_default().push(register);
        self.registers.push(Register::new(name, file, width, holds));
        self.files[usize::from(file.0)].registers.push(register);
        register
    }
}
