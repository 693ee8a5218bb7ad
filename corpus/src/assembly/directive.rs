//! What each directive of the GNU assembler means for the code around it.

use super::scan::is_name_char;

/// A directive, by what it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Directive {
    /// It chooses the section.
    Section,
    /// It says something of a symbol.
    Declaration,
    /// It gives a name the value of an expression.
    Assignment,
    /// It is for a debugger, an unwinder, the linker or the reader, and puts nothing in the section.
    Annotation,
    /// It pads with instructions that do nothing.
    Alignment,
    /// It changes how instructions are assembled.
    Option,
    /// It puts the values of expressions in the section.
    Data,
    /// It puts text in the section.
    Text,
    /// It opens a conditional.
    If,
    /// It starts another arm of one.
    Else,
    /// It closes one.
    EndIf,
    /// It opens a macro's definition.
    Macro,
    /// It opens a block that is repeated.
    Repeat,
    /// It closes either.
    EndBlock,
    /// It could do anything.
    Unknown,
}

const NAMES: [(Directive, &str); 14] = [
    (Directive::Annotation, "loc file size ident attribute addrsig addrsig_sym cg_profile"),
    (Directive::Data, "byte half word dword 2byte 4byte 8byte short hword int long quad octa"),
    (Directive::Data, "uleb128 sleb128 float single double dtprelword dtpreldword"),
    (Directive::Data, "zero space skip fill org insn nop nops"),
    (Directive::Text, "ascii asciz string string8 string16 string32 string64 base64 incbin"),
    (Directive::Section, "section text data bss rodata sdata previous pushsection popsection"),
    (Directive::Declaration, "type globl global local weak hidden internal protected extern"),
    (Directive::Declaration, "comm lcomm tls_common symver variant_cc"),
    (Directive::Assignment, "set equ equiv eqv weakref"),
    (Directive::Alignment, "align balign p2align"),
    (Directive::Annotation, "error warning print version stabs stabn stabd gnu_attribute end"),
    (Directive::Else, "else elseif"),
    (Directive::Repeat, "rept irp irpc"),
    (Directive::EndBlock, "endm endr"),
];

/// A directive's kind, its name in lower case without the dot, and its operands. `x = 1` is given
/// as `set`, with the whole text for operands.
pub(super) fn classify(text: &str) -> (Directive, String, &str) {
    let (name, operands) = text.split_at(text.find(|c| !is_name_char(c)).unwrap_or(text.len()));
    let operands = operands.trim_start();
    if operands.starts_with('=') || !name.starts_with('.') {
        let moves_counter = name == ".";
        return (
            if moves_counter { Directive::Data } else { Directive::Assignment },
            "set".into(),
            text,
        );
    }
    let name = name[1..].to_ascii_lowercase();
    let kind = match &*name {
        _ if name.starts_with("cfi_") => Directive::Annotation,
        _ if name.starts_with("if") => Directive::If,
        "endif" => Directive::EndIf,
        "macro" => Directive::Macro,
        "option" => Directive::Option,
        _ => {
            let listed =
                NAMES.iter().find(|(_, names)| names.split(' ').any(|known| known == name));
            listed.map_or(Directive::Unknown, |&(kind, _)| kind)
        }
    };
    // A second operand is the value to pad with, which need not be an instruction.
    let has_filler = operands.split(',').nth(1).is_some_and(|value| !value.trim().is_empty());
    (
        if kind == Directive::Alignment && has_filler { Directive::Data } else { kind },
        name,
        operands,
    )
}

/// The section that statements go to.
#[derive(Clone, Debug)]
pub(super) struct Sections<'t> {
    /// The current one and the one before it, for each `.pushsection` and then for now.
    stack: Vec<[Section<'t>; 2]>,
}

/// A section's name, and whatever tells it from others of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Section<'t>(&'t str, &'t str);

impl Section<'_> {
    /// Whether the assembler makes it executable, with no flag to say so.
    pub fn is_text(self) -> bool {
        [".text", ".init", ".fini"].contains(&self.0) || self.0.starts_with(".text.")
    }

    pub fn name(&self) -> &str {
        self.0
    }

    pub fn is_debug(self) -> bool {
        self.0.starts_with(".debug")
    }
}

impl<'t> Sections<'t> {
    pub fn new() -> Self {
        Sections { stack: vec![[Section(".text", ""); 2]] }
    }

    pub fn current(&self) -> Section<'t> {
        self.stack[self.stack.len() - 1][0]
    }

    /// Follows a [`Directive::Section`], and gives the flags that it states.
    pub fn follow(&mut self, name: &str, operands: &'t str) -> &'t str {
        let depth = self.stack.len();
        let [current, previous] = self.stack[depth - 1];
        let mut parts = operands.split(',').map(|part| part.trim().trim_matches('"'));
        let next = match name {
            "popsection" => {
                self.stack.truncate((depth - 1).max(1));
                return "";
            }
            "previous" => previous,
            "section" | "pushsection" => {
                let unique = operands.split_once("unique").map_or("", |(_, number)| number);
                Section(parts.next().unwrap_or(""), unique)
            }
            "text" => Section(".text", operands),
            _ => Section(".data", operands),
        };
        if name != "pushsection" {
            self.stack.pop();
        }
        self.stack.push([next, current]);
        parts.next().unwrap_or("")
    }
}
