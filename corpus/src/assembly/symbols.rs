//! The first pass over a file: which statements are assembled where, and what each name is.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
use synth_isa::Machine;
use synth_program::Frozen;

use super::directive::{Directive, Section, Sections, classify};
use super::reference::{Use, numeric, references};
use super::scan::{is_name_char, words};
use super::{Assembly, Kind, split};
use crate::config::CONFIG;

/// What is said of one name.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Symbol<'t> {
    pub is_function: bool,
    pub is_global: bool,
    pub is_hidden: bool,
    /// It is defined in a COMDAT group, of which the linker keeps any one copy.
    pub is_in_group: bool,
    /// It is weak or an indirect function, so that other code may run in its place.
    pub is_replaceable: bool,
    /// A directive gives it a value.
    pub is_assigned: bool,
    /// The symbol whose address that value is, and the statement that says so.
    pub alias_of: Option<(&'t str, usize)>,
}

impl Symbol<'_> {
    /// Whether no other definition can take its place when the program is linked or loaded.
    pub fn is_bound(self) -> bool {
        !self.is_replaceable && (!self.is_global || self.is_hidden && !self.is_in_group)
    }
}

/// What a statement is to the assembler.
#[derive(Clone, Copy, Debug)]
pub(super) struct Context<'t> {
    pub section: Section<'t>,
    /// It is in the body of a macro or a repetition, and is not assembled as it stands.
    pub is_template: bool,
    /// The statement that opens the outermost conditional around it.
    pub condition: Option<usize>,
}

#[derive(Debug, Default)]
pub(super) struct Symbols<'t> {
    /// By statement.
    pub contexts: Vec<Context<'t>>,
    /// Why nothing in the file can be relied on.
    pub doubt: Option<Frozen>,
    names: FxHashMap<&'t str, Symbol<'t>>,
    /// The statements that define each numeric label, in order.
    numeric: FxHashMap<u64, Vec<usize>>,
    /// By name in lower case: whether it is known to expand to straight-line code.
    macros: FxHashMap<String, bool>,
    executable: FxHashSet<Section<'t>>,
    with_instructions: FxHashSet<Section<'t>>,
}

impl<'t> Symbols<'t> {
    pub fn collect(machine: &Machine, assembly: &Assembly<'t>) -> Self {
        let (mut symbols, mut sections) = (Symbols::default(), Sections::new());
        let (mut conditionals, mut origin) = (Vec::new(), 0);
        let (mut conditional_spans, mut groups) = (Vec::new(), FxHashSet::default());
        while let Some(statement) = assembly.statements.get(origin) {
            let (text, section) = (assembly.text(statement), sections.current());
            let context = Context { section, is_template: false, condition: None };
            symbols.contexts.push(context);
            match statement.kind {
                Kind::Unclear(reason) => symbols.doubt(origin, reason),
                Kind::Conditional { opened } => conditional_spans.push(opened..origin + 1),
                Kind::Instruction => _ = symbols.with_instructions.insert(section),
                Kind::Label if let Ok(number) = text.parse() => {
                    symbols.numeric.entry(number).or_default().push(origin);
                }
                Kind::Label if groups.contains(&section) || section.name().contains("linkonce") => {
                    symbols.names.entry(text.trim_matches('"')).or_default().is_in_group = true;
                }
                Kind::Label | Kind::Inline(_) | Kind::Off(_) | Kind::Remark => {}
                Kind::Directive => match classify(text) {
                    (Directive::Section, name, operands) => {
                        let flags = sections.follow(&name, operands);
                        symbols.executable.extend(flags.contains('x').then(|| sections.current()));
                        groups.extend(flags.contains(['G', '?']).then(|| sections.current()));
                    }
                    (Directive::Declaration, name, operands) => symbols.declare(&name, operands),
                    (Directive::Assignment, _, operands) => symbols.assign(operands, origin),
                    (Directive::If, ..) => conditionals.push(origin),
                    (Directive::EndIf, ..) => {
                        conditional_spans.extend(conditionals.pop().map(|first| first..origin + 1));
                    }
                    (kind @ (Directive::Macro | Directive::Repeat), _, operands) => {
                        let (length, is_straight) = symbols.template(machine, assembly, origin);
                        if let (Directive::Macro, Some(name)) = (kind, words(operands).next()) {
                            // New code could call it by mistake.
                            if machine.is_control(&name.to_lowercase()).is_some() {
                                symbols.doubt(origin, "a macro with the name of an instruction");
                            }
                            *symbols.macros.entry(name.to_lowercase()).or_insert(true) &=
                                is_straight;
                        } else if !is_straight {
                            symbols
                                .doubt(origin, "a repeated block that may jump or define labels");
                        }
                        let body = Context { is_template: true, ..context };
                        symbols.contexts.extend(std::iter::repeat_n(body, length));
                        origin += length;
                    }
                    (Directive::Unknown, ..) => {
                        symbols.doubt(origin, "a directive that may change what the rest means");
                    }
                    _ => {}
                },
            }
            origin += 1;
        }
        conditional_spans.sort_by_key(|span| span.start);
        let mut marked = 0;
        for span in conditional_spans {
            for context in &mut symbols.contexts[marked.clamp(span.start, span.end)..span.end] {
                context.condition = Some(span.start);
            }
            marked = marked.max(span.end);
        }
        symbols
    }

    /// Notes the first reason to leave the whole file alone.
    pub fn doubt(&mut self, origin: usize, reason: &'static str) {
        self.doubt.get_or_insert(Frozen { origin: origin as u64, reason });
    }

    pub fn get(&self, name: &str) -> Symbol<'t> {
        self.names.get(name).copied().unwrap_or_default()
    }

    pub fn is_executable(&self, section: Section<'t>) -> bool {
        section.is_text() || self.executable.contains(&section)
    }

    pub fn holds_code(&self, section: Section<'t>) -> bool {
        self.is_executable(section) || self.with_instructions.contains(&section)
    }

    /// Whether a symbol stands for the start of a section with instructions.
    pub fn is_code_section(&self, name: &str) -> bool {
        self.with_instructions.iter().any(|section| section.name() == name)
    }

    /// If a mnemonic is a macro's name: whether that is known to expand to straight-line code.
    pub fn macro_is_straight(&self, mnemonic: &str) -> Option<bool> {
        if self.macros.is_empty() {
            return None;
        }
        self.macros.get(&mnemonic.to_lowercase()).copied()
    }

    /// Whether a name is in capitals and has no value in the file, so that only the preprocessor's
    /// command line can say what it is. It could be a register.
    pub fn may_be_anything(&self, name: &str) -> bool {
        name.starts_with(|c: char| c.is_ascii_uppercase()) && !self.get(name).is_assigned
    }

    pub fn assigned(&self) -> impl Iterator<Item = &'t str> {
        self.names.iter().filter(|(_, symbol)| symbol.is_assigned).map(|(&name, _)| name)
    }

    /// The name of the label that a statement defines. A numeric label may be defined many times,
    /// so each gets a name of its own.
    pub fn defined(text: &str, origin: usize) -> Cow<'_, str> {
        match text.parse::<u64>() {
            Ok(_) => format!(".L {origin}").into(),
            Err(_) => text.trim_matches('"').into(),
        }
    }

    /// The name of the label that a statement means by `name`.
    pub fn meant<'n>(&self, name: &'n str, origin: usize) -> Cow<'n, str> {
        let definition = numeric(name).and_then(|(number, is_ahead)| {
            let all = self.numeric.get(&number)?;
            let next = all.partition_point(|&defined| defined < origin);
            all.get(if is_ahead { next } else { next.checked_sub(1)? })
        });
        definition.map_or(name.into(), |&defined| Self::defined("0", defined).into_owned().into())
    }

    /// What a statement means by `name`, and then each name that that stands for.
    pub fn aliases(&self, name: &'t str, origin: usize) -> impl Iterator<Item = Cow<'t, str>> {
        let chain =
            std::iter::successors(Some((name, origin)), |(name, _)| self.get(name).alias_of);
        chain.take(CONFIG.aliases).map(|(name, origin)| self.meant(name, origin))
    }

    fn declare(&mut self, directive: &str, operands: &'t str) {
        let kind = operands.split_once([',', ' ', '\t']).map_or("", |(_, kind)| kind);
        let named = words(operands).take(if directive == "type" { 1 } else { usize::MAX });
        for name in named {
            let symbol = self.names.entry(name).or_default();
            match directive {
                "type" => {
                    symbol.is_function |= kind.contains("function") || kind.contains("FUNC");
                    symbol.is_replaceable |= kind.contains("indirect") || kind.contains("IFUNC");
                }
                "globl" | "global" => symbol.is_global = true,
                "hidden" | "internal" | "protected" => symbol.is_hidden = true,
                "weak" => symbol.is_replaceable = true,
                _ => {}
            }
        }
    }

    fn assign(&mut self, operands: &'t str, origin: usize) {
        let (name, value) = assignment(operands);
        let symbol = self.names.entry(name).or_default();
        symbol.is_assigned = true;
        let address = references(value).find(|&(_, usage)| usage != Use::Difference);
        symbol.alias_of = address.map(|(target, _)| (target, origin)).or(symbol.alias_of);
    }

    /// How many statements follow the one at `opened` up to the end of its block, and whether they
    /// are all instructions that go on to the next, leave the return address alone, and make no
    /// name out of pieces.
    fn template(
        &mut self,
        machine: &Machine,
        assembly: &Assembly<'t>,
        opened: usize,
    ) -> (usize, bool) {
        let (mut depth, mut is_straight) = (1, true);
        let body = &assembly.statements[opened + 1..];
        for (statement, length) in body.iter().zip(1..) {
            let text = assembly.text(statement);
            match statement.kind {
                Kind::Directive => match classify(text).0 {
                    Directive::EndBlock if depth == 1 => return (length, is_straight),
                    Directive::EndBlock => depth -= 1,
                    Directive::Macro | Directive::Repeat => {
                        (depth, is_straight) = (depth + 1, false)
                    }
                    Directive::Data | Directive::Text => {
                        is_straight &= !self.holds_code(self.contexts[opened].section)
                            && classify(assembly.text(&assembly.statements[opened])).0
                                == Directive::Repeat
                            && !joins_names(text);
                    }
                    _ => is_straight = false,
                },
                Kind::Instruction => {
                    let mnemonic = split(text).0;
                    let is_control =
                        self.macro_is_straight(mnemonic).map(|is_straight| !is_straight);
                    let link = machine.convention().and_then(|rules| rules.link);
                    is_straight &= is_control.or(machine.is_control(mnemonic)) == Some(false)
                        && !words(text)
                            .any(|word| link.is_some() && machine.register(word) == link)
                        && !joins_names(text);
                }
                Kind::Unclear(reason) => self.doubt(opened + length, reason),
                Kind::Label | Kind::Conditional { .. } => is_straight = false,
                Kind::Inline(_) | Kind::Off(_) | Kind::Remark => {}
            }
        }
        self.doubt(opened, "a block that is not closed");
        (body.len(), false)
    }
}

/// The name and the value of a [`Directive::Assignment`].
pub(super) fn assignment(operands: &str) -> (&str, &str) {
    let (name, value) = operands.split_once([',', '=']).unwrap_or((operands, ""));
    (name.trim().trim_matches('"'), value.trim_start_matches('=').trim())
}

/// Whether a macro's argument is pasted onto other text, as in `.Lcase\n`.
fn joins_names(text: &str) -> bool {
    text.match_indices('\\').any(|(at, _)| {
        text[..at].ends_with(is_name_char) || !text[at + 1..].starts_with(is_name_char)
    })
}
