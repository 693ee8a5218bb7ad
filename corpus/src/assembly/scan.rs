//! Splits text into statements, and operands into names.

use std::ops::Range;

use super::{Kind, Statement};

const PREPROCESSOR: [&str; 8] =
    ["if", "ifdef", "ifndef", "elif", "else", "endif", "include", "define"];

pub(super) fn statements(text: &str, comment: &str) -> Vec<Statement> {
    let (mut all, mut start, mut in_comment) = (Vec::new(), 0, false);
    let lines = text.split_inclusive('\n').flat_map(|line| match line.trim_end().contains('\r') {
        true => line.split_inclusive(&['\r'][..]),
        false => line.split_inclusive(&[][..]),
    });
    for (line, number) in lines.zip(1..) {
        let mut add = |kind, span: Range<usize>| {
            all.push(Statement {
                kind,
                span: start + span.start..start + span.end,
                line: number,
                position: None,
            });
        };
        match line.trim().strip_prefix('#').filter(|_| !in_comment) {
            Some(mark @ ("APP" | "NO_APP")) => add(Kind::Inline(mark == "APP"), 0..0),
            Some(rest)
                if rest
                    .split(char::is_whitespace)
                    .next()
                    .is_some_and(|word| PREPROCESSOR.contains(&word)) =>
            {
                add(Kind::Preprocessor, 0..line.trim_end().len());
            }
            _ => parts(line, comment, &mut in_comment, |part| labelled(line, part, &mut add)),
        }
        start += line.len();
    }
    all
}

/// Each stretch of a line between separators and comments.
fn parts(line: &str, comment: &str, in_comment: &mut bool, mut found: impl FnMut(Range<usize>)) {
    let bytes = line.as_bytes();
    let (mut start, mut at, mut in_string) = (0, 0, false);
    while at < bytes.len() {
        let starts = |mark: &str| bytes[at..].starts_with(mark.as_bytes());
        match bytes[at] {
            b'*' if *in_comment && starts("*/") => {
                (*in_comment, at, start) = (false, at + 1, at + 2)
            }
            _ if *in_comment => {}
            b'\\' if in_string => at += 1,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'\'' if bytes.get(at + 2) == Some(&b'\'') => at += 2,
            b';' => found(std::mem::replace(&mut start, at + 1)..at),
            // Within an instruction it is left in, so that the instruction is not read in halves.
            b'/' if starts("/*") => match end_inside(line, start, at) {
                Some(last) => at = last,
                None => {
                    found(start..at);
                    (*in_comment, at) = (true, at + 1);
                }
            },
            byte if byte == comment.as_bytes()[0] && starts(comment) => return found(start..at),
            _ => {}
        }
        at += 1;
    }
    if !*in_comment {
        found(start..line.len());
    }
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

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$') || !c.is_ascii() && !c.is_whitespace()
}

/// Each name or number in `text`, with what follows it.
pub(super) fn words(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let from = &rest[rest.find(is_name_char)?..];
        let word;
        (word, rest) = from.split_at(from.find(|c| !is_name_char(c)).unwrap_or(from.len()));
        Some((word, rest))
    })
}

/// `text` with a symbol in place of each relocation such as `%lo(x+4)`, if it has one.
pub(super) fn without_relocations(text: &str) -> Option<String> {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((head, tail)) = rest.split_once('%') {
        let (operator, inner) = tail.split_once('(')?;
        (operator.starts_with(char::is_alphabetic) && operator.chars().all(is_name_char))
            .then_some(())?;
        let mut depth = 1;
        let end = inner.find(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        })?;
        plain.extend([head, "Relocated"]);
        rest = &inner[end + 1..];
    }
    (!plain.is_empty()).then(|| plain + rest)
}
