//! How instructions are written: the patterns that a description gives, which `parse` reads
//! text by and `print` writes it by.

mod alias;
mod gnu;
mod operand;
mod parse;
mod print;
mod short;

use std::ops::{Range, RangeInclusive};

pub(crate) use alias::Alias;
pub(crate) use parse::too_long;
pub use parse::{MAX_INSTRUCTIONS, Statement};
use rustc_hash::FxHashMap;
pub(crate) use short::Short;

use super::encoding::Encoding;
use crate::expr::lex::{is_name, is_name_byte, lex};
use crate::{Diagnostic, Machine, OpcodeId, Operand, OperandType};

pub(crate) const MAX_OPERANDS: usize = 8;

/// Everything that the parser knows about mnemonics. Keys are in lower case.
#[derive(Clone, Debug, Default)]
pub(crate) struct Grammar {
    /// The forms of each mnemonic, in the order in which they are tried.
    pub forms: FxHashMap<String, Vec<SyntaxForm>>,
    pub aliases: Vec<Alias>,
    /// Mnemonics that these parameters leave out, each with the condition that failed.
    pub disabled: FxHashMap<String, String>,
    pub unmodelled: Vec<Unmodelled>,
    /// In the order in which they are tried.
    pub encodings: Vec<(SyntaxForm, Encoding)>,
    /// The short forms of each opcode, the smallest first.
    pub shorts: Vec<Vec<Short>>,
    /// What starts a comment.
    pub comment: String,
    /// Whether arithmetic on numbers in code is that of the GNU assembler.
    pub has_gnu_arithmetic: bool,
}

/// A mnemonic that exists but has no effect in the description.
#[derive(Clone, Debug)]
pub(crate) struct Unmodelled {
    /// It may end in `*`.
    pub pattern: String,
    /// What it is, for messages.
    pub what: String,
    pub touches: Touches,
    /// It may touch anything unless an operand that is none of the machine's registers starts so.
    pub with: Option<String>,
}

/// What an instruction that is not reasoned about may do, besides using memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touches {
    /// It may read and write any register, and jump.
    Anything,
    /// It may read and write the registers that it names.
    Operands,
    /// As `Operands`, and the code from here to the next `Release` must stay as it is.
    Reserve,
    /// As `Operands`, and it ends what `Reserve` began.
    Release,
    /// It may read any register, and returns from an interrupt.
    Resume,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SyntaxForm {
    Opcode(OpcodeId),
    Alias(usize),
}

/// A pattern such as `ld {rd}, [{ra}+{imm}]`.
#[derive(Clone, Debug)]
pub(crate) struct Syntax {
    pub pattern: String,
    pub mnemonic: String,
    pub operands: Vec<OperandType>,
    pub names: Vec<String>,
    /// The operands that take only some registers of their file, with the numbers of those.
    pub ranges: Vec<(usize, RangeInclusive<u16>)>,
    /// One more than there are operands: what stands before each, and after the last.
    gaps: Vec<Gap>,
}

/// The fixed text between operands.
#[derive(Clone, Debug)]
struct Gap {
    /// As printed.
    text: String,
    /// As matched.
    tokens: Vec<String>,
    /// It ended in a `+`, which belongs to the immediate that follows and may be `-`.
    sign_follows: bool,
}

impl Syntax {
    /// Reads a pattern, with `type_of` giving the type of each `{name}`.
    pub(crate) fn parse(
        pattern: &str,
        type_of: impl Fn(&str, Range<usize>) -> Result<OperandType, Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let mnemonic = mnemonic(pattern, 0..pattern.len());
        if mnemonic.is_empty() || pattern[mnemonic.clone()].contains(['{', '}', ';', ',']) {
            return Err(Diagnostic::new(mnemonic, "a syntax starts with a mnemonic, then a space"));
        }
        let mut syntax = Syntax {
            pattern: pattern.trim().into(),
            mnemonic: pattern[mnemonic.clone()].into(),
            operands: Vec::new(),
            names: Vec::new(),
            ranges: Vec::new(),
            gaps: Vec::new(),
        };
        let mut start = mnemonic.end;
        for hole in holes(pattern)? {
            let name = pattern[hole.clone()].trim();
            let fault = |message: String| Err(Diagnostic::new(hole.clone(), message));
            let touches = |at: usize| {
                pattern.as_bytes().get(at).is_some_and(|&byte| is_name_byte(byte) || byte == b'{')
            };
            if !is_name(name) {
                return fault("expected the name of an operand".into());
            } else if syntax.names.iter().any(|known| known == name) {
                return fault(format!("`{name}` stands twice in the syntax"));
            } else if touches(hole.start - 2) || touches(hole.end + 1) {
                return fault(format!(
                    "`{name}` needs a space, or a mark other than `.`, `_` and `$`, on each side"
                ));
            } else if syntax.names.len() == MAX_OPERANDS {
                return fault(format!("an instruction has at most {MAX_OPERANDS} operands"));
            }
            let operand = type_of(name, hole.clone())?;
            let before_immediate = matches!(operand, OperandType::Immediate(_));
            syntax.gaps.push(Gap::new(pattern, start..hole.start - 1, before_immediate)?);
            syntax.operands.push(operand);
            syntax.names.push(name.into());
            start = hole.end + 1;
        }
        syntax.gaps.push(Gap::new(pattern, start..pattern.trim_end().len(), false)?);
        Ok(syntax)
    }

    /// The syntax of an opcode over named values. Its template does the reading and printing.
    pub(crate) fn named_values(
        pattern: String,
        mnemonic: String,
        names: Vec<String>,
        operands: Vec<OperandType>,
    ) -> Self {
        Syntax { pattern, mnemonic, operands, names, ranges: Vec::new(), gaps: Vec::new() }
    }

    /// The least and greatest number that an operand can be, and the step between them.
    pub(crate) fn numbers(&self, machine: &Machine, position: usize) -> (i128, i128, u64) {
        let range = self.ranges.iter().find(|(at, _)| *at == position);
        match (self.operands[position], range) {
            (OperandType::Immediate(kind), _) => (kind.min, kind.max, kind.step),
            (_, Some((_, range))) => ((*range.start()).into(), (*range.end()).into(), 1),
            (OperandType::Register(file), None) => {
                (0, machine[file].registers.len() as i128 - 1, 1)
            }
        }
    }

    /// Whether `operand`, which is of the right kind, is in range. A label is taken to be.
    pub(crate) fn allows(&self, machine: &Machine, position: usize, operand: &Operand) -> bool {
        match (self.operands[position], machine.number(operand)) {
            (OperandType::Immediate(kind), word) => {
                word.map_or(kind.label, |word| kind.accepts(word))
            }
            (OperandType::Register(_), number) => {
                let (least, most, _) = self.numbers(machine, position);
                number.is_some_and(|number| (least..=most).contains(&number.into()))
            }
        }
    }

    /// The token after an operand: `None` at the end, and empty if another operand is next.
    fn after(&self, position: usize) -> Option<&str> {
        let token = self.gaps[position + 1].tokens.first().map(String::as_str);
        token.or((position + 1 < self.operands.len()).then_some(""))
    }

    /// Whether the two read exactly the same texts.
    pub(crate) fn same_shape(&self, other: &Syntax) -> bool {
        let same_gap =
            |(a, b): (&Gap, &Gap)| a.tokens == b.tokens && a.sign_follows == b.sign_follows;
        self.operands == other.operands && self.gaps.iter().zip(&other.gaps).all(same_gap)
    }
}

impl Gap {
    fn new(
        pattern: &str,
        mut range: Range<usize>,
        before_immediate: bool,
    ) -> Result<Self, Diagnostic> {
        let text = pattern[range.clone()].trim_end();
        if text.contains([';', '\n']) {
            return Err(Diagnostic::new(range, "`;` and line ends separate instructions"));
        }
        let sign_follows = before_immediate && text.ends_with('+');
        if sign_follows {
            range.end = range.start + text.len() - 1;
        }
        let tokens = lex(pattern, range.clone())?;
        let tokens = tokens.into_iter().map(|token| pattern[token.span].into()).collect();
        Ok(Gap { text: pattern[range].into(), tokens, sign_follows })
    }
}

/// The first word of `text[range]`.
pub(crate) fn mnemonic(text: &str, range: Range<usize>) -> Range<usize> {
    let rest = text[range.clone()].trim_start();
    let start = range.end - rest.len();
    start..start + rest.find(char::is_whitespace).unwrap_or(rest.len())
}

/// What stands between each pair of braces.
pub(crate) fn holes(text: &str) -> Result<Vec<Range<usize>>, Diagnostic> {
    let mut holes = Vec::new();
    let mut open = None;
    for (at, brace) in text.match_indices(['{', '}']) {
        match (brace, open.take()) {
            ("{", None) => open = Some(at),
            ("}", Some(start)) => holes.push(start + 1..at),
            _ => return Err(Diagnostic::new(at..at + 1, "the braces do not match")),
        }
    }
    open.map_or(Ok(holes), |at| Err(Diagnostic::new(at..at + 1, "this brace is never closed")))
}
