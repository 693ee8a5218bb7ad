//! Sections, and what directives and operands say of each name.

use rustc_hash::{FxHashMap, FxHashSet};

use super::scan::words;
use super::split;

/// The section that statements go to.
#[derive(Clone, Debug)]
pub(super) struct Sections<'t> {
    /// The current one and the one before it, for each `.pushsection` and then for now.
    stack: Vec<[&'t str; 2]>,
    executable: FxHashSet<&'t str>,
}

impl<'t> Sections<'t> {
    pub fn new() -> Self {
        Sections { stack: vec![[".text"; 2]], executable: FxHashSet::default() }
    }

    pub fn current(&self) -> &'t str {
        self.stack[self.stack.len() - 1][0]
    }

    pub fn is_code(&self) -> bool {
        self.current().starts_with(".text") || self.executable.contains(self.current())
    }

    /// Follows a directive, and says whether it was about sections.
    pub fn follow(&mut self, directive: &'t str) -> bool {
        let (name, operands) = split(directive);
        let top = self.stack.len() - 1;
        let [current, previous] = self.stack[top];
        let mut parts = operands.split(',').map(|part| part.trim().trim_matches('"'));
        match name {
            ".text" | ".data" | ".bss" | ".rodata" | ".sdata" => {
                self.stack[top] = [directive, current]
            }

            ".previous" => self.stack[top] = [previous, current],
            ".popsection" => self.stack.truncate(top.max(1)),
            ".section" | ".pushsection" => {
                self.stack.extend((name == ".pushsection").then_some([current, previous]));
                let top = self.stack.len() - 1;
                self.stack[top] = [parts.next().unwrap_or(""), current];
                if parts.next().is_some_and(|flags| flags.contains('x')) && !self.is_code() {
                    self.executable.insert(self.current());
                }
            }
            _ => return false,
        }
        true
    }
}

/// What is said of one name.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Symbol {
    pub is_function: bool,
    pub is_global: bool,
    pub is_hidden: bool,
    pub is_weak: bool,
    /// It is another name for something in this file.
    pub is_alias: bool,

    /// Something other than a jump of its own function holds its address.
    pub escapes: bool,
    /// An instruction takes its address.
    pub is_taken: bool,
    /// A constant is added to it.
    pub has_offset: bool,
}

#[derive(Debug, Default)]
pub(super) struct Symbols<'t> {
    names: FxHashMap<&'t str, Symbol>,
    /// In lower case.
    macros: FxHashSet<String>,
    /// Text that is not in the file may give any word another meaning.
    pub has_hidden_text: bool,
}

impl<'t> Symbols<'t> {
    pub fn get(&self, name: &str) -> Symbol {
        self.names.get(name).copied().unwrap_or_default()
    }

    /// Whether a mnemonic is a macro's name, whatever instruction has it too.
    pub fn is_macro(&self, mnemonic: &str) -> bool {
        !self.macros.is_empty() && self.macros.contains(&mnemonic.to_lowercase())
    }

    /// Notes that an instruction takes the address of each name in `operands`.
    pub fn take(&mut self, operands: &'t str) {
        self.mention(operands);
        for (word, _) in words(operands).take_while(|&(word, _)| word != "pcrel_lo") {
            self.names.entry(word).and_modify(|symbol| symbol.is_taken = true);
        }
    }

    pub fn aliases(&self) -> impl Iterator<Item = &'t str> {
        self.names.iter().filter(|(_, symbol)| symbol.is_alias).map(|(&name, _)| name)
    }

    /// Takes in a directive of any section but debug information.
    pub fn declare(&mut self, directive: &'t str) {
        let (name, operands) = split(directive);
        let mut each = |set: fn(&mut Symbol), count| {
            words(operands)
                .take(count)
                .for_each(|(word, _)| set(self.names.entry(word).or_default()));
        };
        match &*name.to_ascii_lowercase() {
            ".type" if operands.contains("function") || operands.contains("FUNC") => {
                each(|own| own.is_function = true, 1)
            }
            ".globl" | ".global" => each(|own| own.is_global = true, usize::MAX),
            ".hidden" | ".internal" | ".protected" => each(|own| own.is_hidden = true, usize::MAX),
            ".weak" => each(|own| own.is_weak = true, usize::MAX),
            ".macro" => {
                self.macros.extend(words(operands).take(1).map(|(word, _)| word.to_lowercase()))
            }
            ".include" => self.has_hidden_text = true,
            ".set" | ".equ" | ".equiv" => {
                each(|own| own.is_alias = true, 1);
                self.mention(operands);
            }
            ".type" | ".size" | ".loc" | ".file" | ".ident" | ".ascii" | ".asciz" | ".string" => {}
            _ if name.starts_with('.') && !directive.contains('=') => self.mention(operands),
            _ => {
                words(directive)
                    .take(1)
                    .for_each(|(word, _)| self.names.entry(word).or_default().is_alias = true);
                self.mention(directive);
            }
        }
    }

    /// Notes that each name in `text` escapes. The label of a `%pcrel_lo` only marks its partner.
    pub fn mention(&mut self, text: &'t str) {
        let (mut partner, mut added_to) = (false, false);
        for (word, rest) in words(text) {
            let is_number = word.starts_with(|c: char| c.is_ascii_digit());
            let operand = rest.trim_start().strip_prefix(['+', '-']).map(str::trim_start);
            if !is_number && !partner {
                let symbol = self.names.entry(word).or_default();
                symbol.escapes = true;
                symbol.has_offset |= added_to
                    || operand.is_some_and(|next| {
                        next.starts_with(|c: char| c.is_ascii_digit() || c == '(')
                    });
            }
            (partner, added_to) =
                (word == "pcrel_lo", is_number && rest.trim_start().starts_with('+'));
        }
    }
}
