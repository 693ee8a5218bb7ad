//! Values during lowering. A literal, or an extension with no stated width, stays open
//! until its surroundings fix a width. Nothing is ever resized silently.

use std::ops::Range;
use std::rc::Rc;

use crate::Diagnostic;
use crate::term::{TermId, Terms, Width};

type Build = dyn Fn(&mut Terms, Width) -> Result<TermId, Diagnostic>;

#[derive(Clone)]
pub(crate) enum Value {
    /// An exact integer.
    Number(i128),
    /// A word of known width.
    Word(TermId),
    /// A word that can be built at the width that is asked for.
    Open(Rc<Open>),
}

pub(crate) struct Open {
    build: Box<Build>,
    /// Nested functions share values; rebuilding them for each use would be exponential.
    built: std::cell::Cell<Option<TermId>>,
}

/// A value and where it was written.
#[derive(Clone)]
pub(crate) struct Located {
    pub value: Value,
    pub span: Range<usize>,
}

impl Value {
    pub(crate) fn open(
        build: impl Fn(&mut Terms, Width) -> Result<TermId, Diagnostic> + 'static,
    ) -> Self {
        Value::Open(Rc::new(Open { build: Box::new(build), built: None.into() }))
    }
}

/// Whether `value` is a word of `width` bits, read as signed or as unsigned.
pub(crate) fn fits(value: i128, width: Width) -> bool {
    (-(1 << (width - 1))..1 << width).contains(&value)
}

impl Located {
    pub(crate) fn fault(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.span.clone(), message)
    }

    /// The width, if it is settled.
    pub(crate) fn width(&self, terms: &Terms) -> Option<Width> {
        if let Value::Word(word) = self.value { Some(terms.width(word)) } else { None }
    }

    /// The term, which must be `width` bits wide.
    pub(crate) fn at(&self, terms: &mut Terms, width: Width) -> Result<TermId, Diagnostic> {
        match &self.value {
            &Value::Number(value) if fits(value, width) => Ok(terms.constant(value as u64, width)),
            Value::Number(value) => {
                Err(self.fault(format!("{value} does not fit in {}", bits(width))))
            }
            &Value::Word(word) if terms.width(word) == width => Ok(word),
            &Value::Word(word) => {
                let found = terms.width(word);
                let help = match (found < width, width) {
                    (true, _) => "widen it with `zext(…)` or `sext(…)`".to_owned(),
                    (false, 1) => {
                        "compare it, as in `… != 0`, or take one bit with `[0]`".to_owned()
                    }
                    (false, _) => format!("take its low bits with `[{}:0]`", width - 1),
                };
                Err(self
                    .fault(format!("expected {}, found {}", bits(width), bits(found)))
                    .help(help))
            }
            Value::Open(open) => match open.built.get() {
                Some(word) if terms.width(word) == width => Ok(word),
                _ => (open.build)(terms, width).inspect(|&word| open.built.set(Some(word))),
            },
        }
    }

    /// The term at its own width, or else at `default`.
    pub(crate) fn settled(&self, terms: &mut Terms, default: Width) -> Result<TermId, Diagnostic> {
        self.at(terms, self.width(terms).unwrap_or(default))
    }

    /// A number that the description fixes, within `range`.
    pub(crate) fn number(
        &self,
        what: &str,
        range: std::ops::RangeInclusive<Width>,
    ) -> Result<Width, Diagnostic> {
        let Value::Number(value) = self.value else {
            return Err(self.fault(format!("{what} must be a fixed number")));
        };
        Width::try_from(value).ok().filter(|value| range.contains(value)).ok_or_else(|| {
            self.fault(format!(
                "{what} must be from {} to {}, not {value}",
                range.start(),
                range.end()
            ))
        })
    }
}

fn bits(width: Width) -> String {
    if width == 1 { "1 bit".into() } else { format!("{width} bits") }
}

/// Combines operands that share a width with the result; open if none of them settles it.
pub(crate) fn uniform<const N: usize>(
    terms: &mut Terms,
    operands: [Located; N],
    combine: impl Fn(&mut Terms, [TermId; N]) -> Result<TermId, Diagnostic> + 'static,
) -> Result<Value, Diagnostic> {
    let width = operands.iter().find_map(|operand| operand.width(terms));
    let build = move |terms: &mut Terms, width| {
        let words: Result<Vec<_>, _> = operands.iter().map(|o| o.at(terms, width)).collect();
        combine(terms, words?.try_into().expect("one word for each operand"))
    };
    match width {
        Some(width) => build(terms, width).map(Value::Word),
        None => Ok(Value::open(build)),
    }
}
