//! The second pass over a file: makes functions of the statements in its code sections.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use synth_isa::{Diagnostic, Machine, Reg, Touches};
use synth_program::{Draft, Item, Label, Program, Surroundings, Unknown};

use super::directive::{Directive, Section, classify};
use super::guards::{Reference, guard, pin_reservations};
use super::instruction::{is_relative, parse};
use super::reference::{Use, references};
use super::scan::words;
use super::symbols::{Symbols, assignment};
use super::{Architecture, Assembly, Kind, split};
use crate::config::CONFIG;

/// What `.option` has changed.
#[derive(Clone, Copy, Default)]
struct Options {
    /// Short forms are turned off, as for code whose size matters.
    has_fixed_sizes: bool,
    /// The statement that changed the instruction set.
    architecture: Option<usize>,
}

struct Reader<'a, 't> {
    machine: &'a Machine,
    symbols: Symbols<'t>,
    drafts: Vec<Draft>,
    /// The section of the last draft, while it can take more.
    open: Option<Section<'t>>,
    /// Every use of a symbol, other than as the target of a jump.
    references: Vec<Reference<'t>>,
    /// Most statements of a file are written more than once.
    parsed: FxHashMap<&'t str, Option<Vec<Item>>>,
    unread: BTreeMap<String, usize>,
    faults: Vec<Diagnostic>,
    is_inline: bool,
    is_off: bool,
    options: Options,
    /// The options at each `.option push`.
    pushed: Vec<Options>,
}

/// Gives the first instructions that are neither the machine's nor listed as unmodelled.
pub(super) fn functions(
    assembly: &mut Assembly<'_>,
    machine: &Machine,
    surroundings: &Surroundings,
) -> Vec<Diagnostic> {
    let mut reader = Reader {
        machine,
        symbols: Symbols::collect(machine, assembly),
        drafts: Vec::new(),
        open: None,
        references: Vec::new(),
        parsed: FxHashMap::default(),
        unread: BTreeMap::new(),
        faults: Vec::new(),
        is_inline: false,
        is_off: false,
        options: Options::default(),
        pushed: Vec::new(),
    };
    let mut position = None;
    for origin in 0..assembly.statements.len() {
        let statement = &assembly.statements[origin];
        let (kind, text, start) = (statement.kind, assembly.text(statement), statement.span.start);
        let context = reader.symbols.contexts[origin];
        match kind {
            _ if context.is_template => reader.refer(origin, split(text).1, false),
            Kind::Directive => {
                let (directive, name, operands) = classify(text);
                let mut numbers = words(operands).map(|word| word.parse::<u64>().ok());
                match (&*name, numbers.next().flatten()) {
                    ("loc", file) => position = file.zip(numbers.next().flatten()),
                    ("file", Some(file)) => {
                        assembly.files.extend(file_name(operands).map(|name| (file, name)))
                    }
                    ("attribute", _) if let Some(named) = Architecture::read(text, start) => {
                        assembly.architecture = Some(named)
                    }
                    _ => {}
                }
                reader.directive(origin, directive, &name, operands);
            }
            Kind::Label => reader.label(origin, text),
            Kind::Instruction => reader.instruction(origin, text, start),
            Kind::Inline(starts) => {
                reader.is_inline = starts;
                reader.barrier(origin);
            }
            Kind::Off(starts) if starts != reader.is_off => {
                reader.is_off = starts;
                reader.barrier(origin);
            }
            Kind::Off(_) | Kind::Conditional { .. } | Kind::Unclear(_) | Kind::Remark => {}
        }
        if let (Some(opened), true) = (context.condition, reader.open == Some(context.section)) {
            reader.draft().freeze(opened as u64, "conditional assembly");
        }
        assembly.statements[origin].position = position;
    }
    let Reader { symbols, drafts, references, unread, faults, .. } = reader;
    let mut drafts = split_at_callees(drafts, &symbols);
    guard(machine, &mut drafts, &symbols, &references);
    drafts.iter_mut().for_each(pin_reservations);
    if assembly.is_fragment() {
        drafts.iter_mut().for_each(|draft| draft.make_fragment(machine));
    }
    let aliases: Vec<&str> = symbols.assigned().collect();
    assembly.program = Program { unread, ..Program::new(machine, &drafts, &aliases, surroundings) };
    faults
}

/// The last of the folder and the name that `.file` gives, which come before any checksum.
fn file_name(operands: &str) -> Option<&str> {
    operands.split('"').skip(1).step_by(2).take(2).last()
}

/// A label that is called starts a function, whether or not a directive says so.
fn split_at_callees(drafts: Vec<Draft>, symbols: &Symbols<'_>) -> Vec<Draft> {
    let items = drafts.iter().flat_map(|draft| &draft.items).map(|(_, item)| item);
    let called: FxHashSet<String> =
        items.filter(|item| item.is_call()).filter_map(Item::label).map(String::from).collect();
    let mut all = Vec::with_capacity(drafts.len());
    for mut draft in drafts {
        let (first, runs_on) = (all.len(), draft.runs_on);
        for position in (1..draft.items.len()).rev() {
            if let Item::Label(Label { name, .. }) = &draft.items[position].1
                && called.contains(name)
            {
                let (name, is_bound) = (name.clone(), symbols.get(name).is_bound());
                let items = draft.items.split_off(position);
                let (always_live, frozen) = (draft.always_live.clone(), draft.frozen);
                all.push(Draft { name, items, is_bound, always_live, frozen, ..Draft::default() });
            }
        }
        all.push(draft);
        all[first..].iter_mut().for_each(|part| part.runs_on = true);
        all[first].runs_on = runs_on;
        all[first..].reverse();
    }
    all
}

impl<'t> Reader<'_, 't> {
    fn draft(&mut self) -> &mut Draft {
        self.drafts.last_mut().expect("a draft is open")
    }

    fn is_in_code(&self, origin: usize) -> bool {
        self.symbols.holds_code(self.symbols.contexts[origin].section)
    }

    /// Adds an item to the function that is open in its section, or else to a new one.
    fn push(&mut self, origin: usize, item: Item) {
        let section = self.symbols.contexts[origin].section;
        let name = if let Item::Label(label) = &item { &*label.name } else { "" };
        let symbol = self.symbols.get(name);
        if self.open != Some(section) || symbol.is_function {
            if self.open == Some(section) {
                self.draft().runs_on = true;
            }
            let saved = self.machine.convention().into_iter().flat_map(|rules| &rules.saved);
            let always_live = saved.copied().filter(|&reg| self.machine[reg].reserved).collect();
            let (name, is_bound) = (name.into(), symbol.is_bound());
            self.drafts.push(Draft { name, is_bound, always_live, ..Draft::default() });
            self.open = Some(section);
            if !self.symbols.is_executable(section) {
                self.draft().freeze(origin as u64, "a section that is not marked executable");
            }
        }
        self.draft().items.push((origin as u64, item));
    }

    /// Notes the symbols in `operands`.
    fn refer(&mut self, origin: usize, operands: &'t str, is_understood: bool) {
        if !self.symbols.contexts[origin].section.is_debug() {
            let reference = |(name, usage)| Reference { origin, name, usage, is_understood };
            self.references.extend(references(operands).map(reference));
        }
    }

    /// A place where any register may be read and written.
    fn barrier(&mut self, origin: usize) {
        if self.is_in_code(origin) {
            self.push(origin, Item::Unknown(Unknown::ANYTHING));
        }
    }

    fn label(&mut self, origin: usize, text: &str) {
        if let (Some(opened), Ok(_)) =
            (self.symbols.contexts[origin].condition, text.parse::<u64>())
        {
            self.symbols.doubt(opened, "a numeric label in conditional assembly");
        }
        if self.is_in_code(origin) {
            let name = Symbols::defined(text, origin).into_owned();
            let is_entry = self.is_inline || self.is_off;
            self.push(origin, Item::Label(Label { name, is_entry, ..Label::default() }));
        }
    }

    fn directive(&mut self, origin: usize, directive: Directive, name: &str, operands: &'t str) {
        let context = self.symbols.contexts[origin];
        let is_lasting = matches!(directive, Directive::Section | Directive::Option)
            || ["hidden", "internal", "protected"].contains(&name);
        if let (Some(opened), true) = (context.condition, is_lasting) {
            self.symbols.doubt(opened, "conditional assembly that changes what follows it");
        }
        match directive {
            Directive::Option => self.option(origin, operands),
            Directive::Annotation if self.open == Some(context.section) => {
                self.annotation(origin, name, operands)
            }
            Directive::Assignment => match assignment(operands) {
                (name, ".") => {
                    self.label(origin, name);
                    self.refer(origin, name, true);
                }
                (_, value) => self.refer(origin, value, true),
            },
            Directive::If | Directive::Else => self.refer(origin, operands, false),
            Directive::Repeat => {
                self.refer(origin, operands, false);
                self.barrier(origin);
            }
            Directive::Data | Directive::Text => {
                self.refer(origin, if directive == Directive::Data { operands } else { "" }, true);
                if self.is_in_code(origin) {
                    self.push(origin, Item::Unknown(Unknown::ANYTHING));
                    // The bytes could be a jump by a fixed distance, unless a compiler put them here.
                    if !self.is_inline {
                        self.draft().freeze(origin as u64, "data among the code");
                    }
                }
            }
            Directive::Macro => self.refer(origin, split(operands).1, false),
            Directive::Section
            | Directive::Declaration
            | Directive::Annotation
            | Directive::Alignment
            | Directive::EndIf
            | Directive::EndBlock
            | Directive::Unknown => {}
        }
    }

    fn option(&mut self, origin: usize, operands: &str) {
        match &*words(operands).next().unwrap_or("").to_ascii_lowercase() {
            "push" => self.pushed.push(self.options),
            "pop" => self.options = self.pushed.pop().unwrap_or(self.options),
            "norvc" => self.options.has_fixed_sizes = true,
            "rvc" | "pic" | "nopic" | "relax" | "norelax" | "csr" | "no" => {}
            _ => self.options.architecture = Some(origin),
        }
    }

    /// Ends the function, or keeps what an unwinder reads.
    fn annotation(&mut self, origin: usize, name: &str, operands: &str) {
        let machine = self.machine;
        let register = |word: &str| {
            let numbered = || {
                machine[machine.files().next()?].registers.get(word.parse::<usize>().ok()?).copied()
            };
            machine.register(word).or_else(numbered)
        };
        let saved = machine.convention().map_or(&[][..], |rules| &rules.saved);
        let mut named = words(operands).map(register);
        let kept: Vec<Reg> = match name {
            "size" if words(operands).next() == Some(&self.draft().name) => {
                return self.open = None;
            }
            "cfi_def_cfa" | "cfi_def_cfa_register" => named.next().flatten().into_iter().collect(),
            "cfi_register" => named.flatten().collect(),
            "cfi_offset" | "cfi_rel_offset" => {
                // Up to here an unwinder looks in the register, and not on the stack.
                let Some(reg) = named.next().flatten() else { return };
                self.push(origin, Item::Unwound(reg));
                // A function may keep more than the convention asks.
                let is_extra = !saved.contains(&reg) && !machine[reg].reserved;
                Vec::from_iter(is_extra.then_some(reg))
            }
            // A handler may be reached from any instruction that traps; an expression may read anything.
            "cfi_lsda" | "cfi_escape" => saved.to_vec(),
            _ => return,
        };
        self.draft().always_live.extend(kept);
    }

    fn instruction(&mut self, origin: usize, text: &'t str, start: usize) {
        let (machine, (mnemonic, operands)) = (self.machine, split(text));
        let is_macro = self.symbols.macro_is_straight(mnemonic);
        let symbols = &self.symbols;
        let parse = || parse(machine, text, symbols).ok().flatten().filter(|_| is_macro.is_none());
        let parsed = self.parsed.entry(text).or_insert_with(parse).clone();
        if parsed.is_none() || self.is_inline {
            *self.unread.entry(mnemonic.into()).or_default() += 1;
        }
        let Some(items) = parsed else { return self.unknown(origin, text, start, is_macro) };
        if items.iter().filter_map(Item::instruction).any(|inst| is_relative(machine, inst)) {
            self.symbols.doubt(origin, "an address that is written as a number");
        }
        let is_plain_jump = |item: &Item| {
            item.label()
                .is_some_and(|label| references(label).all(|(_, usage)| usage == Use::Exact))
        };
        if items.iter().any(Item::has_symbol) && !items.iter().any(is_plain_jump) {
            self.refer(origin, operands, true);
        }
        for mut item in items {
            if let Item::Transfer(transfer) = &mut item {
                let meant = |name: String| self.symbols.meant(&name, origin).into_owned();
                transfer.target = transfer.target.take().map(meant);
            }
            if self.is_inline || self.is_off {
                item.keep();
            } else if self.options.has_fixed_sizes {
                item.pin();
            }
            self.push(origin, item);
        }
        if let (Some(changed), false) = (self.options.architecture, self.is_inline) {
            self.draft().freeze(changed as u64, "a change of instruction set");
        }
    }

    /// An instruction that cannot be read, or a macro.
    fn unknown(&mut self, origin: usize, text: &'t str, start: usize, is_macro: Option<bool>) {
        let (machine, (mnemonic, operands)) = (self.machine, split(text));
        let names: Vec<&str> = words(operands).collect();
        match is_macro {
            Some(true) if !operands.contains('"') => {}
            Some(_) => self.symbols.doubt(origin, "a macro that may jump or define labels"),
            None => {
                // `jr(t0)` needs no space.
                if machine.is_control(words(mnemonic).next().unwrap_or("")) == Some(true) {
                    self.symbols.doubt(origin, "a jump that is not understood");
                }
                if self.faults.len() < CONFIG.faults
                    && !machine.is_unmodelled(mnemonic)
                    && !text.contains('%')
                {
                    let fault = parse(machine, text, &self.symbols).err();
                    self.faults.extend(fault.map(|fault| fault.shifted(start)));
                }
            }
        }
        let is_vague = is_macro.is_some()
            || self.options.architecture.is_some()
            || (!operands.contains('%')
                && names.iter().any(|name| self.symbols.may_be_anything(name)));
        let touches = if is_vague { Touches::Anything } else { machine.touches(mnemonic, &names) };
        let named = names.iter().filter_map(|name| machine.register(name)).collect();
        self.refer(origin, operands, touches != Touches::Anything);
        self.push(origin, Item::Unknown(Unknown { touches, named }));
    }
}
