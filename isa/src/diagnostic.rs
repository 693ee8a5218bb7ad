//! Errors: found with a kind and a span, then shown with their line and a likely mend.

mod source;

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
pub use source::{Source, code_bytes, line_ends, span_in};

use crate::config::CONFIG;

/// What went wrong, for a program that must tell errors apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is malformed, or asks for what cannot be done.
    #[default]
    Input,
    /// The system could not read or write a file.
    Io,
    /// The input is larger than synth takes.
    Limit,
    /// A search would need more memory than it may use.
    SearchTooLarge,
    /// The code was built for other registers than the machine has.
    WrongMachine,
    /// The code has compressed instructions, whose sizes the machine does not know.
    NoShortForms,
    /// A dynamically linked program was given no sysroot.
    NoSysroot,
    /// Another run is using the saved state.
    StateInUse,
}

/// Where an error lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// The name of the [`Source`].
    pub source: String,
    /// The line on which it starts, counted from 1.
    pub line: usize,
    /// The bytes at fault, in the source's text.
    pub bytes: Range<usize>,
}

/// A fault in some text that the finder may not know the origin of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// What kind of fault it is.
    pub kind: ErrorKind,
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
        Diagnostic { kind: ErrorKind::Input, span, message: message.into(), help: None }
    }

    /// A fault of the kind [`ErrorKind::Limit`].
    pub fn limit(span: Range<usize>, message: impl Into<String>) -> Self {
        Diagnostic { kind: ErrorKind::Limit, ..Diagnostic::new(span, message) }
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
    kind: ErrorKind,
    span: Option<Span>,
    /// The fault as it was found. Each member of a family may find it again.
    diagnostic: Option<Diagnostic>,
    brief: String,
    shown: String,
}

impl Error {
    /// An error of the kind [`ErrorKind::Input`], with no line to show.
    pub fn new(message: impl Into<String>) -> Self {
        Error::of(ErrorKind::Input, message)
    }

    /// An error of the kind [`ErrorKind::Io`].
    pub fn io(message: impl Into<String>) -> Self {
        Error::of(ErrorKind::Io, message)
    }

    /// An error of the kind [`ErrorKind::Limit`].
    pub fn limit(message: impl Into<String>) -> Self {
        Error::of(ErrorKind::Limit, message)
    }

    /// An error of any kind, with no line to show.
    pub fn of(kind: ErrorKind, message: impl Into<String>) -> Self {
        let brief = message.into();
        let shown = format!("error: {brief}");
        Error { problems: vec![Problem { kind, span: None, diagnostic: None, brief, shown }] }
    }

    /// The same error at `span`, for one whose message already says where it lies.
    pub fn at(mut self, span: Span) -> Self {
        self.problems.iter_mut().for_each(|problem| problem.span = Some(span.clone()));
        self
    }

    /// The kind of its first fault.
    pub fn kind(&self) -> ErrorKind {
        self.faults().next().unwrap_or_default().0
    }

    /// Where its first fault lies, if that is in some text.
    pub fn span(&self) -> Option<&Span> {
        self.faults().next()?.1
    }

    /// The kind and the span of each fault, in the order in which they are shown.
    pub fn faults(&self) -> impl Iterator<Item = (ErrorKind, Option<&Span>)> {
        self.problems.iter().map(|problem| (problem.kind, problem.span.as_ref()))
    }

    /// Adds a fault, unless it is there already.
    pub fn add(&mut self, source: &Source, diagnostic: Diagnostic) {
        let is_same = |known: &Problem| {
            known.diagnostic.as_ref() == Some(&diagnostic)
                && known.span.as_ref().is_some_and(|span| span.source == source.name)
        };
        if !self.is_full() && !self.problems.iter().any(is_same) {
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
        let span = Some(Span { source: source.name.clone(), line, bytes: span });
        let help = help.map_or(String::new(), |help| format!(" ({help})"));
        let line = if end - start < text.len() { format!(", line {line}") } else { String::new() };
        let brief = format!("{}{line}: {message}{help}", source.name);
        Problem { kind: diagnostic.kind, span, diagnostic: Some(diagnostic), brief, shown }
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
