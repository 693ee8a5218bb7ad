//! Errors in users' text: found with a span, then shown with their line and a likely mend.

mod source;

use std::fmt;
use std::ops::Range;

use crate::config::CONFIG;
use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};

pub use source::{Source, code_bytes, line_ends, span_in};

/// A fault in some text that the finder may not know the origin of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The bytes at fault.
    pub span: Range<usize>,
    /// The cause.
    pub message: String,
    /// A likely mend.
    pub help: Option<String>,
}

impl Diagnostic {
    /// A fault with no known mend.
    pub fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Diagnostic { span, message: message.into(), help: None }
    }

    /// Adds a mend.
    pub fn help(self, help: impl Into<Option<String>>) -> Self {
        Diagnostic { help: help.into(), ..self }
    }

    /// The same fault in a text that has `offset` more bytes in front.
    pub fn shifted(self, offset: usize) -> Self {
        Diagnostic { span: self.span.start + offset..self.span.end + offset, ..self }
    }

    /// Places the fault in its source.
    pub fn in_source(self, source: &Source) -> Error {
        let mut error = Error::default();
        error.add(source, self);
        error
    }
}

/// "did you mean …?", if one of `known` is close to `typed`.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(typed, known).map(|name| format!("did you mean `{name}`?"))
}

/// The one of `known` that is closest to `typed`, if any is close.
pub(crate) fn nearest<'a>(
    typed: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let typed = (typed.len() <= CONFIG.mistyped_bytes).then(|| typed.to_lowercase())?;
    let near = |name: &&str| name.len().abs_diff(typed.len()) <= 3;
    let scored = known.into_iter().filter(near);
    let scored = scored.map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name));
    let (distance, name) = scored.min()?;
    (distance <= typed.len().div_ceil(3) && distance < typed.len()).then_some(name)
}

/// Everything that is wrong with some input. It displays ready for a terminal.
#[derive(Clone, Debug, Default)]
pub struct Error {
    problems: Vec<Problem>,
}

#[derive(Clone, Debug)]
struct Problem {
    /// By which a fault is known when it is found again, as by each member of a family.
    origin: Option<(String, Diagnostic)>,
    brief: String,
    shown: String,
}

impl Error {
    /// An error with no line to show.
    pub fn new(message: impl Into<String>) -> Self {
        let brief = message.into();
        Error { problems: vec![Problem { origin: None, shown: format!("error: {brief}"), brief }] }
    }

    /// Adds a fault, unless it is there already.
    pub fn add(&mut self, source: &Source, diagnostic: Diagnostic) {
        let is_same = |(name, known): &(String, _)| *name == source.name && *known == diagnostic;
        if !self.is_full() && !self.problems.iter().flat_map(|problem| &problem.origin).any(is_same)
        {
            self.problems.push(Problem::new(source, diagnostic));
        }
    }

    /// Adds all of `other`.
    pub fn merge(&mut self, other: Error) {
        self.problems.extend(other.problems);
    }

    /// Whether there is no point in looking for more.
    pub fn is_full(&self) -> bool {
        self.problems.len() >= CONFIG.shown_errors
    }

    /// `value` if nothing was added.
    pub fn or<T>(self, value: T) -> Result<T, Error> {
        if self.problems.is_empty() { Ok(value) } else { Err(self) }
    }

    /// Every value, or else every error.
    pub fn all<T>(results: impl IntoIterator<Item = Result<T, Error>>) -> Result<Vec<T>, Error> {
        let (mut values, mut errors) = (Vec::new(), Error::default());
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(error) if !errors.is_full() => errors.merge(error),
                Err(_) => {}
            }
        }
        errors.or(values)
    }

    /// The causes on one line, for a cell of a table.
    pub fn brief(&self) -> String {
        let briefs: Vec<&str> = self.problems.iter().map(|p| p.brief.as_str()).collect();
        briefs.join("; ")
    }
}

impl Problem {
    fn new(source: &Source, diagnostic: Diagnostic) -> Self {
        let (text, span) = (&source.text, &diagnostic.span);
        let (message, help) =
            (legible(&diagnostic.message), diagnostic.help.as_deref().map(legible));
        let span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
        let is_end = |byte: u8| byte == b'\n' || byte == b'\r';
        let start = text[..span.start].bytes().rposition(is_end).map_or(0, |at| at + 1);
        let end =
            text[span.start..].bytes().position(is_end).map_or(text.len(), |at| span.start + at);
        let line = 1 + line_ends(&text.as_bytes()[..start]);
        let title = Level::ERROR.primary_title(&message);
        let report = if end - start > CONFIG.quoted_bytes {
            let column = 1 + text[start..span.start].chars().count();
            title.element(Origin::path(&source.name).line(line).char_column(column))
        } else {
            let marked =
                AnnotationKind::Primary.span(span.start - start..span.end.min(end) - start);
            let snippet = Snippet::source(&text[start..end]).path(&source.name);
            title.element(snippet.line_start(line).fold(false).annotation(marked))
        };
        let report = report.elements(help.iter().map(|help| Level::HELP.message(help)));
        let shown = Renderer::plain().render(&[report]);
        let help = help.map_or(String::new(), |help| format!(" ({help})"));
        let line = if end - start < text.len() { format!(", line {line}") } else { String::new() };
        let brief = format!("{}{line}: {message}{help}", source.name);
        Problem { origin: Some((source.name.clone(), diagnostic)), brief, shown }
    }
}

/// A message, which quotes its input, made short and safe for a terminal.
fn legible(message: &str) -> String {
    if message.len() > CONFIG.quoted_bytes {
        let head = &message[..message.floor_char_boundary(CONFIG.quoted_bytes / 8)];
        let tail = &message[message.ceil_char_boundary(message.len() - CONFIG.quoted_bytes / 8)..];
        return legible(&format!("{head}…{tail}"));
    }
    let visible = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    message.chars().map(visible).collect()
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<&str> = self.problems.iter().map(|p| p.shown.as_str()).collect();
        f.write_str(&shown.join("\n\n"))?;
        if self.is_full() {
            write!(f, "\n\nStopped after {} errors.", CONFIG.shown_errors)?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
