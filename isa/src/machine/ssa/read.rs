//! Reads code over named values, by matching each statement against the templates.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::SPECIAL;
use super::instance::Instance;
use super::template::{Piece, Template, tokens};
use crate::expr::lex::is_name_byte;
use crate::term::{MAX_WIDTH, Width};
use crate::{Diagnostic, Immediate, Instruction, Machine, Operand, suggest};

/// The most named values, with the scratch ones.
const MAX_NAMES: usize = u16::MAX as usize / 2;

/// A statement that fits a template. Its names need not be known yet.
struct Reading {
    instance: Instance,
    operands: SmallVec<Written, 4>,
}

/// An operand's place and width, and its value if it is a constant.
type Written = (Range<usize>, Width, Option<Operand>);

struct Cursor<'a> {
    /// Up to the end of the statement.
    text: &'a str,
    at: usize,
}

/// The name that the `%` or other sigil at `at` starts.
pub fn name_at(text: &str, at: usize) -> &str {
    let rest = &text[at + 1..];
    let length = match rest.strip_prefix('"').and_then(|quoted| quoted.find('"')) {
        Some(inside) => inside + 2,
        None => rest.bytes().take_while(|&byte| is_name_byte(byte) || byte == b'-').count(),
    };
    &text[at..=at + length]
}

impl Machine {
    /// Whether what follows a `;` is a statement, and no comment.
    pub(crate) fn is_statement(&self, text: &str) -> bool {
        if text.starts_with('%') {
            return text[name_at(text, 0).len()..].trim_start().starts_with('=');
        }
        // One that only lacks its `%` is an error, and must not vanish as a comment.
        let mended = format!("%{text}");
        self.ssa().templates.iter().any(|template| {
            let text = if template.has_result { &mended } else { text };
            Cursor { text, at: 0 }.follow(template, &mut Instance::default()).is_ok()
        })
    }

    /// Adds the opcode and the names of the statement at `span`.
    pub(super) fn admit(&mut self, text: &str, span: Range<usize>) -> Result<(), Diagnostic> {
        let Reading { instance, operands } = self.reading(text, span.clone())?;
        let fault = |message: String| Diagnostic::new(span.clone(), message);
        let cause = |faults: Vec<Diagnostic>| fault(faults[0].message.clone());
        if self.instantiate(instance).map_err(cause)?.is_none() {
            let Template { name, when, .. } = &self.ssa().templates[instance.template];
            let help = when.as_ref().map(|when| format!("its widths must meet `{when}`"));
            return Err(fault(format!("there is no `{name}` of these widths")).help(help));
        }
        for (place, width, _) in operands.into_iter().filter(|operand| operand.2.is_none()) {
            let (name, file) = (&text[place], self.file_of(width));
            if self.registers.len() > MAX_NAMES {
                return Err(Diagnostic::limit(span, format!("code has at most {MAX_NAMES} names")));
            } else if self.named(name, width).is_none() && name.starts_with('%') {
                self.add_value(name.into(), file, self.ssa().holds);
            }
            // A name that the code has is no longer spare.
            for register in self.ssa().named.get(name).cloned().unwrap_or_default() {
                let file = usize::from(self[register].file.0);
                self.files[file].scratch.retain(|&spare| spare != register);
            }
        }
        Ok(())
    }

    /// The place and width of each value that a statement names, its result first.
    pub fn values_in(&self, statement: &str) -> Result<Vec<(Range<usize>, Width)>, Diagnostic> {
        let operands = self.reading(statement, 0..statement.len())?.operands.into_iter();
        Ok(operands
            .filter(|operand| operand.2.is_none())
            .map(|(place, width, _)| (place, width))
            .collect())
    }

    /// Reads one statement. `widths` has the width of each name met so far.
    pub(crate) fn parse_value<'t>(
        &self,
        text: &'t str,
        span: Range<usize>,
        widths: &mut FxHashMap<&'t str, Width>,
    ) -> Result<Instruction, Diagnostic> {
        let reading = self.reading(text, span.clone())?;
        let has_result = self.ssa().templates[reading.instance.template].has_result;
        let unfitted = || Diagnostic::new(span.clone(), "no search proposes this form");
        let opcode = *self.ssa().opcodes.get(&reading.instance).ok_or_else(unfitted)?;
        let mut operands = SmallVec::new();
        for (position, (place, width, constant)) in reading.operands.into_iter().enumerate().rev() {
            let name = &text[place.clone()];
            let fault = |message: String| Diagnostic::new(place.clone(), message);
            match name.starts_with('%').then(|| widths.insert(name, width)).flatten() {
                Some(_) if has_result && position == 0 => {
                    return Err(fault(format!("`{name}` is defined twice, or after its use")));
                }
                Some(other) if other != width => {
                    return Err(fault(format!("`{name}` has {other} bits, not {width}")));
                }
                _ => {}
            }
            let register = || self.named(name, width).map(Operand::Register);
            let unknown = || fault(format!("`{name}` is not a value of {}", self.name));
            operands.insert(0, constant.or_else(register).ok_or_else(unknown)?);
        }
        Ok(Instruction { opcode, operands })
    }

    fn reading(&self, text: &str, span: Range<usize>) -> Result<Reading, Diagnostic> {
        let (text, templates) = (&text[..span.end], &self.ssa().templates);
        let statement = &text[span.start..];
        let defined = if statement.starts_with('%') { name_at(statement, 0).len() } else { 0 };
        let rest = statement[defined..].trim_start().trim_start_matches('=').trim_start();
        let keyword = tokens(rest).next().unwrap_or("");
        let mut nearest: Option<Diagnostic> = None;
        for (number, template) in templates.iter().enumerate() {
            if template.keyword() != Some(keyword) {
                continue;
            }
            let mut instance = Instance { template: number, ..Instance::default() };
            match (Cursor { text, at: span.start }).follow(template, &mut instance) {
                Ok(places) => return self.with_operands(text, template, instance, places),
                Err(fault)
                    if nearest.as_ref().is_none_or(|best| best.span.start < fault.span.start) =>
                {
                    let form = template.spell(|piece| match *piece {
                        Piece::Operand(at) => format!("%{}", template.operands[at].0),
                        Piece::Width(_) => "N".into(),
                        Piece::Flags | Piece::Text(_) => String::new(),
                    });
                    nearest = Some(fault.help(format!("the nearest form is `{form}`")));
                }
                Err(_) => {}
            }
        }
        Err(nearest.unwrap_or_else(|| {
            let (start, known) =
                (text.len() - rest.len(), templates.iter().filter_map(Template::keyword));
            let scope = || "only straight-line code over integers is reasoned about".into();
            let message = format!("`{keyword}` is not an instruction of {}", self.name);
            Diagnostic::new(start..start + keyword.len(), message)
                .help(suggest(keyword, known).unwrap_or_else(scope))
        }))
    }

    fn with_operands(
        &self,
        text: &str,
        template: &Template,
        mut instance: Instance,
        places: Vec<Range<usize>>,
    ) -> Result<Reading, Diagnostic> {
        let mut operands = SmallVec::new();
        for (position, place) in places.into_iter().enumerate() {
            let (word, width) =
                (&text[place.clone()], instance.width(template.operands[position].1));
            let constant = match word {
                _ if word.starts_with('%') => None,
                _ if position == 0 && template.has_result => {
                    return Err(Diagnostic::new(place, "the name of a value starts with `%`"));
                }
                _ if SPECIAL.iter().any(|&(name, _)| name == word) => None,
                "true" | "false" if width == 1 => Some(Operand::Constant((word == "true").into())),
                _ => Some(self.immediate(text, place.clone(), &Immediate::any_word(width))?),
            };
            instance.constants |= u8::from(constant.is_some()) << position;
            instance.is_bounded |= template.count == Some(position)
                && match constant {
                    Some(Operand::Constant(count)) => count < width.into(),
                    _ => constant.is_some(),
                };
            operands.push((place, width, constant));
        }
        Ok(Reading { instance, operands })
    }
}

impl<'a> Cursor<'a> {
    /// Reads the whole statement as `template`, and gives the place of each operand.
    fn follow(
        mut self,
        template: &Template,
        instance: &mut Instance,
    ) -> Result<Vec<Range<usize>>, Diagnostic> {
        let mut places = Vec::new();
        for (position, piece) in template.pieces.iter().enumerate() {
            let next = template.pieces.get(position + 1);
            match *piece {
                Piece::Text(ref text) => {
                    let mut tokens = tokens(text).peekable();
                    while let Some(token) = tokens.next() {
                        let is_open =
                            tokens.peek().is_none() && matches!(next, Some(Piece::Width(_)));
                        if !self.eat(token, is_open) {
                            let what = if is_open {
                                "an integer type".into()
                            } else {
                                format!("`{token}`")
                            };
                            return Err(self.expected(&what));
                        }
                    }
                }
                Piece::Width(variable) => self.width(&mut instance.widths[variable])?,
                Piece::Flags => {
                    let flags = &template.flags;
                    while let Some(flag) = flags.iter().position(|(name, _)| self.eat(name, false))
                    {
                        instance.flags |= 1 << flag;
                    }
                }
                Piece::Operand(_) => {
                    let end =
                        if let Some(Piece::Text(text)) = next { tokens(text).next() } else { None };
                    places.push(self.operand(end)?);
                }
            }
        }
        instance.widths = instance.widths.map(|width| width.max(1));
        if self.rest().is_empty() {
            Ok(places)
        } else {
            Err(self.expected("the end of the instruction"))
        }
    }

    /// Skips spaces, and gives the text that is left.
    fn rest(&mut self) -> &'a str {
        self.at = self.text.len() - self.text[self.at..].trim_start().len();
        &self.text[self.at..]
    }

    /// Unless it `is_open`, a word must end where `token` does.
    fn eat(&mut self, token: &str, is_open: bool) -> bool {
        let is_word = |byte: Option<u8>| byte.is_some_and(is_name_byte);
        let found = self.rest().strip_prefix(token).is_some_and(|after| match is_open {
            true => after.starts_with(|c: char| c.is_ascii_digit()),
            false => !is_word(token.bytes().last()) || !is_word(after.bytes().next()),
        });
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn expected(&mut self, what: &str) -> Diagnostic {
        let found = tokens(self.rest()).next().unwrap_or("").to_owned();
        let span = self.at..self.at + found.len();
        let found = if found.is_empty() { "nothing".into() } else { format!("`{found}`") };
        Diagnostic::new(span, format!("expected {what}, found {found}"))
    }

    /// Reads a width into `known`. Unless that is 0, the two must agree.
    fn width(&mut self, known: &mut Width) -> Result<(), Diagnostic> {
        let digits = self.rest().bytes().take_while(u8::is_ascii_digit).count();
        let span = self.at..self.at + digits;
        self.at = span.end;
        match self.text[span.clone()].parse() {
            Ok(width @ 1..=MAX_WIDTH) if [0, width].contains(known) => *known = width,
            Ok(1..=MAX_WIDTH) => {
                return Err(Diagnostic::new(span, format!("expected the width {known}")));
            }
            _ => return Err(Diagnostic::new(span, format!("a width is from 1 to {MAX_WIDTH}"))),
        }
        Ok(())
    }

    /// A name, or else all up to the token `end` outside brackets.
    fn operand(&mut self, end: Option<&str>) -> Result<Range<usize>, Diagnostic> {
        let is_name = self.rest().starts_with('%');
        let (start, mut depth) = (self.at, 0);
        if is_name {
            self.at += name_at(self.text, start).len();
        }
        while !is_name
            && let Some(token) = tokens(self.rest()).next()
            && (depth > 0 || (Some(token) != end && token != ","))
        {
            depth += i32::from(token == "(") - i32::from(token == ")");
            self.at += token.len();
        }
        match self.text[start..self.at].trim_end() {
            "" | "%" => Err(self.expected("a value")),
            word => Ok(start..start + word.len()),
        }
    }
}
