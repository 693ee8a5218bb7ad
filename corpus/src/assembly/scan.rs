//! Splits text into statements, as the C preprocessor and then the assembler would.

use std::ops::Range;

use super::{Kind, Statement};

/// The preprocessor's directives that can give any word of the file another meaning.
const REDEFINING: [&str; 5] = ["define", "include", "include_next", "import", "embed"];

/// What a stretch of a line is.
enum Part {
    Code(Range<usize>),
    Comment(Range<usize>),
    /// Two tools that may read the file would not agree on it.
    Unclear(&'static str),
}

struct Scanner<'a> {
    /// What starts a comment on this machine.
    comment: &'a str,
    is_preprocessed: bool,
    /// Within `/* */`: whether an instruction stood in front of it.
    block_comment: Option<bool>,
}

/// The statements of `text`. The preprocessor's directives count in any file. It also reads some
/// comments differently from the assembler, which matters only if the file `is_preprocessed`.
pub(super) fn statements(text: &str, comment: &str, is_preprocessed: bool) -> Vec<Statement> {
    let mut scanner = Scanner { comment, is_preprocessed, block_comment: None };
    let (mut all, mut start, mut open_conditionals) = (Vec::new(), 0, Vec::new());
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    for (line, number) in text.split_inclusive(line_end).zip(1..) {
        let first = all.len();
        let statement = |kind, span: Range<usize>| Statement {
            kind,
            span: start + span.start..start + span.end,
            line: number,
            position: None,
        };
        let mark = |kind| statement(kind, 0..0);
        if line.trim().contains('\r') {
            all.push(mark(Kind::Unclear("a carriage return within a line")));
        }
        if is_preprocessed && line.contains("__LINE__") {
            all.push(mark(Kind::Unclear("text that depends on its line number")));
        }
        let mut has_code = false;
        scanner.parts(line, |part| match part {
            Part::Code(span) => {
                has_code |= !line[span.clone()].trim().is_empty();
                labelled(line, span, &mut |kind, span| all.push(statement(kind, span)));
            }
            Part::Unclear(reason) => all.push(mark(Kind::Unclear(reason))),
            Part::Comment(span) => match (switch(&line[span.clone()]), has_code) {
                // A switch beside an instruction covers that instruction.
                (Some(Kind::Off(true)), _) => all.insert(first, mark(Kind::Off(true))),
                (Some(kind), _) => all.push(mark(kind)),
                (None, true) => {}
                (None, false) => match preprocessor_word(&line[span]).unwrap_or("") {
                    "if" | "ifdef" | "ifndef" => open_conditionals.push(first),
                    // Without its partner, either is only a comment that starts with that word.
                    "endif" if let Some(opened) = open_conditionals.pop() => {
                        all.push(mark(Kind::Conditional { opened }));
                    }
                    word if REDEFINING.contains(&word) => {
                        all.push(mark(Kind::Unclear("text that the preprocessor replaces")));
                    }
                    _ => {}
                },
            },
        });
        if open_conditionals.last() == Some(&first) {
            all.push(mark(Kind::Remark));
        }
        start += line.len();
    }
    all
}

/// The word after the `#` of what may be a directive of the preprocessor.
fn preprocessor_word(comment: &str) -> Option<&str> {
    let mut rest = comment.strip_prefix('#').or(comment.strip_prefix("%:"))?.trim_start();
    while let Some((_, after)) = rest.strip_prefix("/*").and_then(|inner| inner.split_once("*/")) {
        rest = after.trim_start();
    }
    rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()
}

/// What a comment turns on or off.
fn switch(comment: &str) -> Option<Kind> {
    match comment.trim_end() {
        "#APP" | "# Start of file scope inline assembly" => Some(Kind::Inline(true)),
        "#NO_APP" | "# End of file scope inline assembly" => Some(Kind::Inline(false)),
        _ => crate::turns_off(comment).map(Kind::Off),
    }
}

impl Scanner<'_> {
    fn parts(&mut self, line: &str, mut found: impl FnMut(Part)) {
        let bytes = line.as_bytes();
        let (mut start, mut at, mut in_string, mut was_split) = (0, 0, false, false);
        let is_directive = |part: &str| part.trim_start().starts_with("%:");
        while at < bytes.len() {
            let starts = |mark: &str| bytes[at..].starts_with(mark.as_bytes());
            match (bytes[at], self.block_comment) {
                (b'*', Some(follows_code)) if starts("*/") => {
                    found(Part::Comment(start..at));
                    (self.block_comment, at, start) = (None, at + 1, at + 2);
                    was_split = follows_code;
                }
                (_, Some(_)) => {}
                (b'\\', _) if in_string => at += 1,
                (b'"', _) => in_string = !in_string,
                _ if in_string => {}
                (b'\'', _) => at += character_length(&bytes[at..]) - 1,
                (b';', _) => found(Part::Code(std::mem::replace(&mut start, at + 1)..at)),
                // Within an instruction it is left in, so that the instruction is not read in halves.
                (b'/', _) if starts("/*") => match end_inside(line, start, at) {
                    Some(last) => at = last,
                    None => {
                        let before = line[start..at].trim();
                        self.block_comment = Some(!before.is_empty() && !before.ends_with(':'));
                        found(Part::Code(start..at));
                        (start, at) = (at, at + 1);
                    }
                },
                (byte, _) if byte == b'/' && starts("//") || starts(self.comment) => break,
                _ => {}
            }
            at += 1;
        }
        if self.block_comment.is_some() {
            return found(Part::Comment(start..line.len()));
        }
        let at = at.min(line.len());
        let (code, comment) = (&line[start..at], &line[at..]);
        match is_directive(code) {
            true => found(Part::Comment(at - code.trim_start().len()..at)),
            false => found(Part::Code(start..at)),
        }
        if !comment.is_empty() {
            found(Part::Comment(at..line.len()));
        }
        let opens_comment = !comment.starts_with("//")
            && comment.rsplit_once("/*").is_some_and(|(_, rest)| !rest.contains("*/"));
        let continues = line.trim_end().ends_with('\\');
        if in_string {
            found(Part::Unclear("a string that is not closed"));
        } else if was_split && !code.trim().is_empty() {
            found(Part::Unclear("a comment that splits a statement"));
        } else if continues && (self.is_preprocessed || comment.is_empty()) {
            found(Part::Unclear("a line that the preprocessor joins to the next"));
        } else if opens_comment && self.is_preprocessed {
            found(Part::Unclear("a comment that only the preprocessor continues"));
        }
    }
}

/// The bytes of a character constant. The GNU assembler needs no closing quote.
fn character_length(bytes: &[u8]) -> usize {
    let open = if bytes.get(1) == Some(&b'\\') { 3 } else { 2 };
    open + usize::from(bytes.get(open) == Some(&b'\''))
}

/// The last byte of the comment that starts `at`, if code stands on both sides of it.
fn end_inside(line: &str, start: usize, at: usize) -> Option<usize> {
    let (before, (_, after)) = (line[start..at].trim_end(), line[at + 2..].split_once("*/")?);
    let is_inside = !before.is_empty() && !before.ends_with(':') && !after.trim_start().is_empty();
    is_inside.then(|| line.len() - after.len() - 1)
}

/// The labels at the start of a part, and the statement after them.
fn labelled(line: &str, mut part: Range<usize>, add: &mut impl FnMut(Kind, Range<usize>)) {
    loop {
        let text = line[part.clone()].trim_start();
        let start = part.end - text.len();
        let name = match text.strip_prefix('"').and_then(|rest| rest.find('"')) {
            Some(length) => length + 2,
            None => text.find(|c| !is_name_char(c)).unwrap_or(text.len()),
        };
        let rest = text[name..].trim_start();
        if name > 0 && rest.starts_with(':') {
            add(Kind::Label, start..start + name);
            part.start = part.end - rest.len() + 1;
        } else {
            let is_directive = text.starts_with('.') || (name > 0 && rest.starts_with('='));
            if !text.is_empty() {
                add(
                    if is_directive { Kind::Directive } else { Kind::Instruction },
                    start..start + text.trim_end().len(),
                );
            }
            return;
        }
    }
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$') || !c.is_ascii() && !c.is_whitespace()
}

/// Each name or number in `text`.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_name_char(c)).filter(|word| !word.is_empty())
}
