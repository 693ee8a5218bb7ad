//! Makes functions of the statements in code sections.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use synth_isa::expr::Kind as Written;
use synth_isa::{
    Control, Diagnostic, Instruction, Live, Machine, Operand, OperandType, Reg, Touches,
};

use super::guards::{find_entries, freeze_computed, pin_reservations};
use super::scan::{without_relocations, words};
use super::symbols::{Sections, Symbols};
use super::{Architecture, Assembly, Kind, split};
use crate::Program;
use crate::program::{Draft, Item, Label};

/// Directives that put no bytes among the instructions, or only padding.
const HARMLESS: [&str; 25] = [
    ".addrsig",
    ".addrsig_sym",
    ".align",
    ".attribute",
    ".balign",
    ".comm",
    ".file",
    ".global",
    ".globl",
    ".hidden",
    ".ident",
    ".internal",
    ".lcomm",
    ".loc",
    ".local",
    ".option",
    ".p2align",
    ".protected",
    ".size",
    ".symver",
    ".type",
    ".variant_cc",
    ".weak",
    ".set",
    ".equ",
];

/// How many faults are kept to show.
const MAX_FAULTS: usize = 20;

struct Reader<'a, 't> {
    machine: &'a Machine,
    symbols: Symbols<'t>,
    drafts: Vec<Draft>,
    /// The section of the last draft, while it can take more.
    open: Option<&'t str>,
    /// Most statements of a file are written more than once.
    parsed: FxHashMap<&'t str, Option<Vec<Item>>>,
    unread: BTreeMap<String, usize>,
    faults: Vec<Diagnostic>,
    is_inline: bool,
    /// Whether `.option` has changed the assembler's instruction set.
    is_changed: bool,
    /// The same at each `.option push`.
    pushed: Vec<bool>,
}

/// Gives the first instructions that are neither the machine's nor listed as unmodelled.
pub(super) fn functions(
    assembly: &mut Assembly<'_>,
    machine: &Machine,
    live_out: &Live,
) -> Vec<Diagnostic> {
    let mut reader = Reader {
        machine,
        symbols: declarations(assembly),
        drafts: Vec::new(),
        open: None,
        parsed: FxHashMap::default(),
        unread: BTreeMap::new(),
        faults: Vec::new(),
        is_inline: false,
        is_changed: false,
        pushed: Vec::new(),
    };
    let (mut sections, mut position, mut is_compiled) = (Sections::new(), None, false);
    for origin in 0..assembly.statements.len() {
        let statement = &assembly.statements[origin];
        let (kind, text, start) = (statement.kind, assembly.text(statement), statement.span.start);
        if kind == Kind::Directive {
            let (name, operands) = split(text);
            let mut numbers = words(operands).map(|(word, _)| word.parse::<u64>().ok());
            match (name, numbers.next().flatten()) {
                (".loc", file) => position = file.zip(numbers.next().flatten()),
                (".file", Some(file)) => {
                    assembly.files.extend(file_name(operands).map(|name| (file, name)))
                }
                (".ident", _) => is_compiled = true,
                (".attribute", _) => {
                    assembly.architecture =
                        Architecture::read(text, start).or(assembly.architecture.take())
                }
                _ => {}
            }
            if sections.follow(text) {
                continue;
            }
        }
        assembly.statements[origin].position = position;
        if let Kind::Inline(starts) = kind {
            reader.is_inline = starts;
        }
        if sections.is_code() {
            reader.statement(origin as u64, kind, text, start, sections.current());
        }
    }
    let Reader { symbols, mut drafts, unread, faults, .. } = reader;
    find_entries(&mut drafts, &symbols);
    freeze_computed(machine, &mut drafts, &symbols);
    if assembly.is_fragment() {
        drafts
            .iter_mut()
            .flat_map(|draft| &mut draft.items)
            .for_each(|(_, item)| item.loosen(machine));
    }
    drafts.iter_mut().for_each(|draft| {
        pin_reservations(draft, |origin| {
            machine.touches(split(assembly.text(&assembly.statements[origin as usize])).0)
        })
    });
    let aliases = symbols.aliases().collect::<Vec<_>>();
    let link = |shared: &[Reg]| Program::new(machine, &drafts, &aliases, shared, live_out);
    let mut program = link(&[]);
    let mut shared = program.shared_registers(machine, is_compiled);
    shared.extend(set_aside(machine, &assembly.source.text));
    if !shared.is_empty() {
        drop(program);
        program = link(&shared);
    }
    assembly.program = Program { unread, ..program };
    faults
}

/// The registers that a compiler was told to leave alone, where the text records its options.
fn set_aside(machine: &Machine, text: &str) -> impl Iterator<Item = Reg> {
    let options =
        ["-ffixed-", "-fcall-saved-"].into_iter().flat_map(|option| text.split(option).skip(1));
    options.filter_map(|rest| machine.register(words(rest).next()?.0))
}

/// The last of the folder and the name that `.file` gives, which come before any checksum.
fn file_name(operands: &str) -> Option<&str> {
    operands.split('"').skip(1).step_by(2).take(2).last()
}

fn declarations<'t>(assembly: &Assembly<'t>) -> Symbols<'t> {
    let (mut symbols, mut sections) = (Symbols::default(), Sections::new());
    for statement in &assembly.statements {
        let text = assembly.text(statement);
        match statement.kind {
            Kind::Directive
                if sections.follow(text) || sections.current().starts_with(".debug") => {}
            Kind::Directive => symbols.declare(text),
            Kind::Preprocessor => {
                symbols.has_hidden_text |= text.contains("include") || text.contains("define");
                symbols.mention(text);
            }
            Kind::Instruction if !sections.is_code() => symbols.mention(text),
            Kind::Label | Kind::Instruction | Kind::Inline(_) => {}
        }
    }
    symbols
}

impl<'t> Reader<'_, 't> {
    fn statement(
        &mut self,
        origin: u64,
        kind: Kind,
        text: &'t str,
        start: usize,
        section: &'t str,
    ) {
        let (name, operands) = split(text);
        let symbol =
            if kind == Kind::Directive { Default::default() } else { self.symbols.get(name) };
        if kind == Kind::Directive && (HARMLESS.contains(&name) || name.starts_with(".cfi_")) {
            return self.directive(origin, name, operands);
        }
        let starts_function = kind == Kind::Label && symbol.is_function;
        if self.open != Some(section) || starts_function {
            let always_live = self.machine.convention().into_iter().flat_map(|rules| &rules.saved);
            let always_live =
                always_live.copied().filter(|&own| self.machine[own].reserved).collect();
            let is_bound = !symbol.is_weak && (!symbol.is_global || symbol.is_hidden);
            let name = if kind == Kind::Label { text.into() } else { String::new() };
            self.drafts.push(Draft { name, is_bound, always_live, ..Draft::default() });
            self.open = Some(section);
        }
        let items = match kind {
            Kind::Label => vec![Item::Label(Label { name: text.into(), is_entry: self.is_inline })],
            Kind::Instruction if !self.is_inline && !self.symbols.is_macro(name) => {
                self.instruction(text, start)
            }
            Kind::Instruction | Kind::Directive | Kind::Inline(_) | Kind::Preprocessor => {
                // Bytes among the instructions could be a jump by a fixed distance.
                self.draft().frozen |= kind == Kind::Directive && !self.is_inline;
                self.symbols.mention(operands);
                if kind == Kind::Instruction {
                    *self.unread.entry(name.into()).or_default() += 1;
                }
                vec![Item::Unknown(None)]
            }
        };
        let is_changed = self.is_changed;
        let pinned = |mut item: Item| {
            is_changed.then(|| item.pin());
            (origin, item)
        };
        self.draft().items.extend(items.into_iter().map(pinned));
    }

    fn draft(&mut self) -> &mut Draft {
        self.drafts.last_mut().expect("a draft is open")
    }

    fn directive(&mut self, origin: u64, name: &str, operands: &str) {
        let machine = self.machine;
        let register = |(word, _): (&str, _)| {
            let numbered = || {
                machine[machine.files().next()?].registers.get(word.parse::<usize>().ok()?).copied()
            };
            machine.register(word).or_else(numbered)
        };
        let saved = machine.convention().map_or(&[][..], |rules| &rules.saved);
        let mut named = words(operands).map(register);
        let kept: Vec<Reg> = match (name, split(operands).0.trim_end_matches(',')) {
            (".option", "push") => return self.pushed.push(self.is_changed),
            (".option", "pop") => {
                return self.is_changed = self.pushed.pop().unwrap_or(self.is_changed);
            }
            (".option", "arch" | "norvc") => return self.is_changed = true,
            _ if self.open.is_none() => return,
            (".size", function) if function == self.draft().name => return self.open = None,
            (".set" | ".equ", _) if words(operands).any(|(word, _)| word == ".") => {
                return self.draft().items.push((origin, Item::Unknown(None)));
            }
            (".cfi_def_cfa" | ".cfi_def_cfa_register", _) => {
                named.next().flatten().into_iter().collect()
            }
            (".cfi_register", _) => named.flatten().collect(),
            (".cfi_offset", _) => {
                // Up to here an unwinder looks in the register, and not on the stack.
                let Some(own) = named.next().flatten() else { return };
                self.draft().items.push((origin, Item::Unknown(Some(vec![own]))));
                // A function may keep more than the convention asks.
                [own]
                    .into_iter()
                    .filter(|own| !saved.contains(own) && !machine[*own].reserved)
                    .collect()
            }
            // A handler may be reached from any instruction that traps; an expression may read anything.
            (".cfi_lsda" | ".cfi_escape", _) => saved.to_vec(),
            _ => return,
        };
        self.draft().always_live.extend(kept);
    }

    fn instruction(&mut self, text: &'t str, start: usize) -> Vec<Item> {
        let (machine, (mnemonic, operands)) = (self.machine, split(text));
        let symbols = &mut self.symbols;
        let parsed = self.parsed.entry(text).or_insert_with(|| {
            let items = parse(machine, text, symbols).ok().flatten();
            let is_plain_jump =
                |item: &Item| item.label().is_some_and(|label| words(label).count() == 1);
            if !items.iter().flatten().any(is_plain_jump) {
                symbols.take(operands);
            }
            items
        });
        let items = parsed.clone().unwrap_or_else(|| {
            *self.unread.entry(mnemonic.into()).or_default() += 1;
            if self.faults.len() < MAX_FAULTS
                && !machine.is_unmodelled(mnemonic)
                && !text.contains('%')
            {
                self.faults.extend(
                    parse(machine, text, &self.symbols).err().map(|fault| fault.shifted(start)),
                );
            }
            let named = || words(operands).filter_map(|(word, _)| machine.register(word)).collect();
            vec![Item::Unknown((machine.touches(mnemonic) != Touches::Anything).then(named))]
        });
        let counts_on_layout =
            |item: &Item| item.instruction().is_some_and(|own| is_relative(machine, own));
        let names_here = operands.contains('.') && words(operands).any(|(word, _)| word == ".");
        self.draft().frozen |= names_here || items.iter().any(counts_on_layout);
        items
    }
}

/// `None` if assemblers differ on what its operands are.
fn parse(
    machine: &Machine,
    text: &str,
    symbols: &Symbols<'_>,
) -> Result<Option<Vec<Item>>, Diagnostic> {
    let plain = without_relocations(text);
    let read = machine.parse_statement(plain.as_deref().unwrap_or(text))?;
    let item = |instruction: Instruction| {
        let label =
            machine[instruction.opcode].label().map(|position| &instruction.operands[position]);
        let target = match label {
            Some(Operand::Symbolic(expr)) if let Written::Name(name) = expr.kind() => {
                Some(name.clone())
            }
            _ => None,
        };
        // The assembler may give a name another value from line to line, and picks a form by it.
        let is_unsettled = |(operand, kind): (&Operand, &OperandType)| match (operand, kind) {
            (Operand::Symbolic(expr), OperandType::Immediate(kind)) if !kind.label => {
                machine.least_size().is_some()
                    || expr.names().iter().any(|(name, _)| symbols.get(name).is_alias)
            }
            _ => false,
        };
        let is_placed = plain.is_some()
            || instruction
                .operands
                .iter()
                .zip(machine[instruction.opcode].operands())
                .any(is_unsettled);
        Item::of(machine, instruction, target, is_placed)
    };
    Ok(read.is_portable.then(|| read.code.into_iter().map(item).collect()))
}

/// Whether it finds a place by a distance or an address that is written as a number.
fn is_relative(machine: &Machine, instruction: &Instruction) -> bool {
    let opcode = &machine[instruction.opcode];
    let skips = |control: Control| {
        control
            .jump
            .zip(control.next_pc)
            .is_some_and(|(jump, next)| opcode.effect.terms.reachable([jump.target])[next.index()])
    };
    let is_control =
        |control: Control| control.pc.is_some() || opcode.label().is_some() || skips(control);
    opcode.effect.control.is_some_and(is_control)
        && !instruction.operands.iter().any(|own| matches!(own, Operand::Symbolic(_)))
}
