//! Errors in users' text: found with a span, then shown with their line and a likely mend.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::Source;

/// More errors than this are not collected.
const MAX_SHOWN: usize = 50;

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
    let typed = typed.to_lowercase();
    let near = |name: &&str| name.len().abs_diff(typed.len()) <= 3;
    let scored = known.into_iter().filter(near);
    let scored = scored.map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name));
    let (distance, name) = scored.min()?;
    (distance <= typed.len().div_ceil(3) && distance < typed.len())
        .then(|| format!("did you mean `{name}`?"))
}

/// Everything that is wrong with some input. It displays ready for a terminal.
#[derive(Clone, Debug, Default)]
pub struct Error {
    problems: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Problem {
    brief: String,
    shown: String,
}

impl Error {
    /// An error with no line to show.
    pub fn new(message: impl Into<String>) -> Self {
        let brief = message.into();
        Error { problems: vec![Problem { shown: format!("error: {brief}"), brief }] }
    }

    /// Adds a fault, unless it is there already.
    pub fn add(&mut self, source: &Source, diagnostic: Diagnostic) {
        if self.is_full() {
            return;
        }
        let Diagnostic { span, message, help } = diagnostic;
        let text = &source.text;
        let span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
        let start = text[..span.start].rfind('\n').map_or(0, |at| at + 1);
        let end = text[span.start..].find('\n').map_or(text.len(), |at| span.start + at);
        let marked = span.start - start..span.end.min(end) - start;
        let line = 1 + text[..start].matches('\n').count();
        let snippet = Snippet::source(&text[start..end])
            .path(&source.name)
            .line_start(line)
            .fold(false)
            .annotation(AnnotationKind::Primary.span(marked));
        let report = Level::ERROR.primary_title(&message).element(snippet);
        let report = report.elements(help.iter().map(|help| Level::HELP.message(help)));
        let shown = Renderer::plain().render(&[report]);
        let help = help.map_or(String::new(), |help| format!(" ({help})"));
        let line = if text.contains('\n') { format!(", line {line}") } else { String::new() };
        let problem = Problem { brief: format!("{}{line}: {message}{help}", source.name), shown };
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    /// Adds all of `other`.
    pub fn merge(&mut self, other: Error) {
        self.problems.extend(other.problems);
    }

    /// Whether there is no point in looking for more.
    pub fn is_full(&self) -> bool {
        self.problems.len() >= MAX_SHOWN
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

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<&str> = self.problems.iter().map(|p| p.shown.as_str()).collect();
        f.write_str(&shown.join("\n\n"))?;
        if self.is_full() {
            write!(f, "\n\nStopped after {MAX_SHOWN} errors.")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
