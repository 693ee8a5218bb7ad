//! LLVM's textual IR: the functions of a file, line by line.
//!
//! Only the frame is understood here. What an instruction means is the machine's to say, once
//! `plain` has taken off what surrounds it. `pair` makes a claim of two functions, and `body`
//! follows and changes the values of one.

mod body;
mod pair;
mod plain;

use std::ops::Range;

pub use body::{Body, Region, RegionCode};
pub use pair::Pair;
use synth_isa::term::Width;
use synth_isa::{Diagnostic, Error, Source, name_at, span_in};

/// A function with a body. Spans are in its file.
#[derive(Clone, Debug)]
pub struct Function {
    /// Without the `@`.
    pub name: String,
    /// From `define` to the name: the result's attributes and type.
    result: Range<usize>,
    parameters: Vec<Range<usize>>,
    /// Between the parameters and the body.
    attributes: Range<usize>,
    /// Each line of the body that is not blank, without its comment.
    lines: Vec<Range<usize>>,
}

/// Whether `text` is a file of IR, and not bare instructions.
pub fn is_module(text: &str) -> bool {
    let starts = ["define", "declare", "target", "source_filename", "; ModuleID"];
    text.lines().any(|line| starts.iter().any(|start| line.trim_start().starts_with(start)))
}

/// The functions that `source` defines.
pub fn functions(source: &Source) -> Result<Vec<Function>, Error> {
    let text = &source.text[..];
    if let Some((at, _)) =
        text.match_indices('\r').find(|found| !text[found.0 + 1..].starts_with('\n'))
    {
        let fault = Diagnostic::new(at..at, "this line ends with a carriage return alone");
        return Err(fault.help("save the file with LF or CRLF".to_owned()).in_source(source));
    }
    let (mut functions, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let end = if rest
            .strip_prefix("define")
            .is_some_and(|after| after.starts_with(char::is_whitespace))
        {
            let (function, end) = Function::read(text, start).ok_or_else(|| {
                let line = span_in(text, rest.lines().next().unwrap_or(rest));
                Diagnostic::new(line, "expected `@name(…) {`, a body and `}`").in_source(source)
            })?;
            functions.push(function);
            end + 1
        } else {
            rest.find('\n').map_or(text.len(), |length| start + length)
        };
        rest = text[end..].trim_start();
    }
    Ok(functions)
}

/// Bare instructions as a function that uses the values `kept`, so that they can be optimized as one.
pub fn wrapped(code: &[String], kept: &[(String, Width)]) -> String {
    let uses = kept.iter().map(|(name, _)| format!("keep {name}"));
    format!(
        "define void @code() {{ {}\n}}",
        code.iter().cloned().chain(uses).collect::<Vec<_>>().join("\n")
    )
}

/// `text` without its `uselistorder` directives. They mean nothing, and LLVM refuses one that counts
/// a value's uses wrongly, as it may after any change.
pub fn without_use_lists(text: &str) -> String {
    let is_directive = |line: &&str| {
        matches!(line.split_whitespace().next(), Some("uselistorder" | "uselistorder_bb"))
    };
    text.split_inclusive('\n').filter(|line| !is_directive(line)).collect()
}

/// The instructions of a [`wrapped`] function, which define each of `kept` again.
pub fn unwrapped(function: &str, kept: &[(String, Width)]) -> String {
    let (body, mut kept) = (function.split_once('{').map_or("", |parts| parts.1), kept.iter());
    let instruction = |line: &str| match line.strip_prefix("keep ") {
        Some(value) => {
            let (name, width) = kept.next().filter(|entry| entry.0 != value)?;
            Some(format!("{name} = bitcast i{width} {value} to i{width}\n"))
        }
        None => Some(format!("{line}\n")),
    };
    body.lines()
        .map(str::trim)
        .filter(|line| !["", "}"].contains(line))
        .filter_map(instruction)
        .collect()
}

impl Function {
    /// The function that starts at `start`, and where it ends.
    fn read(text: &str, start: usize) -> Option<(Self, usize)> {
        let at = marks(text, start).find(|&(_, mark, _)| mark == b'@')?.0;
        let name = name_at(text, at);
        let mut rest = marks(text, at + name.len());
        let open = rest.next().filter(|&(_, mark, _)| mark == b'(')?.0;
        let close = rest.find(|&(_, mark, depth)| mark == b')' && depth == 0)?.0;
        let body = rest.find(|&(_, mark, depth)| mark == b'{' && depth == 0)?.0 + 1;
        let end = rest.find(|&(_, mark, depth)| mark == b'}' && depth == 0)?.0;
        let code = |line: &str| {
            let comment = marks(line, 0).find(|&(_, mark, _)| mark == b';');
            span_in(text, line[..comment.map_or(line.len(), |mark| mark.0)].trim())
        };
        let function = Function {
            name: name[1..].trim_matches('"').into(),
            result: start..at,
            attributes: close + 1..body - 1,
            parameters: list(&text[open + 1..close])
                .map(|parameter| span_in(text, parameter))
                .collect(),
            lines: text[body..end].lines().map(code).filter(|line| !line.is_empty()).collect(),
        };
        Some((function, end))
    }
}

/// Each mark from `start` on that is not in a string or a comment, with its place and the number
/// of brackets around it.
fn marks(text: &str, start: usize) -> impl Iterator<Item = (usize, u8, i32)> {
    let (mut depth, mut until) = (0, None);
    text.bytes().enumerate().skip(start).filter_map(move |(at, byte)| {
        if until.is_some() {
            until = until.filter(|&end| end != byte);
            return None;
        }
        until = [(b'"', b'"'), (b';', b'\n')].iter().find(|pair| pair.0 == byte).map(|pair| pair.1);
        depth -= i32::from(b")]}".contains(&byte));
        let mark = byte.is_ascii_punctuation().then_some((at, byte, depth));
        depth += i32::from(b"([{".contains(&byte));
        mark
    })
}

/// The parts of `text` between its outermost commas.
fn list(text: &str) -> impl Iterator<Item = &str> {
    let commas = marks(text, 0).filter(|&(_, mark, depth)| mark == b',' && depth == 0);
    let mut start = 0;
    let part = move |end: usize| text[std::mem::replace(&mut start, end + 1)..end].trim();
    commas.map(|comma| comma.0).chain([text.len()]).map(part).filter(|part| !part.is_empty())
}

/// The place of each `%name` in a line.
fn names(line: &str) -> impl Iterator<Item = Range<usize>> {
    let sigils = marks(line, 0).filter(|&(_, mark, _)| mark == b'%');
    sigils.map(|(at, ..)| at..at + name_at(line, at).len())
}

/// An instruction with each of its names changed, from left to right.
pub fn with_names(line: &str, mut change: impl FnMut(&str) -> String) -> String {
    renamed(line, |place| Some(change(&line[place])))
}

/// `line` with the names that `change` knows replaced.
fn renamed(line: &str, mut change: impl FnMut(Range<usize>) -> Option<String>) -> String {
    let (mut text, mut done) = (String::new(), 0);
    for place in names(line) {
        if let Some(new) = change(place.clone()) {
            text.extend([&line[done..place.start], &new]);
            done = place.end;
        }
    }
    text + &line[done..]
}

/// The label that a line is.
fn label(line: &str) -> Option<&str> {
    line.strip_suffix(':').filter(|name| name.starts_with('"') || !name.contains(' '))
}

/// Debug information mentions a value without using it.
fn is_debug(line: &str) -> bool {
    let callee = marks(line, 0).find(|&(_, mark, _)| mark == b'@');
    line.starts_with("#dbg_") || callee.is_some_and(|(at, ..)| line[at..].starts_with("@llvm.dbg."))
}

/// The value that a line defines.
fn defined(line: &str) -> Option<&str> {
    let name = name_at(line.starts_with('%').then_some(line)?, 0);
    line[name.len()..].trim_start().starts_with('=').then_some(name)
}
