//! An instruction as the machine writes it, apart from its attributes and metadata.

use synth_isa::span_in;
use synth_isa::term::Width;

use super::{defined, list, marks};

/// Words before a type or a value that say nothing of what an integer is.
const IDLE: &str = "define call tail notail musttail dso_local dso_preemptable internal private \
    external weak weak_odr linkonce linkonce_odr available_externally hidden protected default \
    ccc immarg";

/// Words that say how a value is passed. Caller and callee must agree on them.
const PASSING: [&str; 5] = ["fastcc", "coldcc", "signext", "zeroext", "inreg"];

/// A parameter, an argument or a result, such as `i8 noundef range(i8 0, 9) %x`.
#[derive(Clone, Debug, Default)]
pub struct Typed<'a> {
    /// `None` for `void`.
    pub width: Option<Width>,
    pub value: Option<&'a str>,
    pub is_noundef: bool,
    /// The bounds, as they are written.
    pub range: Option<(&'a str, &'a str)>,
    /// Its words among [`PASSING`].
    pub passing: Vec<&'a str>,
}

#[derive(Clone, Debug, Default)]
pub struct Plain<'a> {
    pub text: String,
    /// Of a call.
    pub result: Typed<'a>,
    pub arguments: Vec<Typed<'a>>,
    /// Such as `!dbg !7`.
    pub metadata: Vec<&'a str>,
    /// A call's own attributes, such as `#2`.
    pub groups: &'a str,
}

impl<'a> Typed<'a> {
    /// Fails with the first word that is not understood.
    pub fn read(text: &'a str) -> Result<Self, &'a str> {
        let (mut typed, mut rest, mut has_type) = (Typed::default(), text.trim(), false);
        while !rest.is_empty() {
            let length = match rest.strip_prefix("range(").and_then(|inside| inside.find(')')) {
                Some(inside) => "range(".len() + inside + 1,
                None if rest.starts_with('%') => synth_isa::name_at(rest, 0).len(),
                None => rest.find(char::is_whitespace).unwrap_or(rest.len()),
            };
            let word = &rest[..length];
            rest = rest[length..].trim_start();
            let width = word.strip_prefix('i').and_then(|digits| digits.parse().ok());
            if let Some(bounds) = word.strip_prefix("range(") {
                let (low, high) = bounds.trim_end_matches(')').split_once(',').ok_or(word)?;
                typed.range = Some((low.split_whitespace().nth(1).ok_or(word)?, high.trim()));
            } else if word == "noundef" {
                typed.is_noundef = true;
            } else if !has_type && (width.is_some() || word == "void") {
                (typed.width, has_type) = (width, true);
            } else if PASSING.contains(&word) {
                typed.passing.push(word);
            } else if IDLE.split(' ').any(|idle| idle == word) {
            } else if has_type && rest.is_empty() {
                typed.value = Some(word);
            } else {
                return Err(word);
            }
        }
        if has_type { Ok(typed) } else { Err(text) }
    }

    pub fn has_attributes(&self) -> bool {
        self.is_noundef || self.range.is_some()
    }

    /// The type, as it is written.
    pub fn kind(&self) -> String {
        self.width.map_or("void".into(), |width| format!("i{width}"))
    }
}

impl<'a> Plain<'a> {
    /// Fails with the first word of a call that is not understood.
    pub fn read(line: &'a str) -> Result<Self, &'a str> {
        let metadata: Vec<&str> = list(line).filter(|part| part.starts_with('!')).collect();
        let end = metadata.first().map_or(line.len(), |first| span_in(line, first).start);
        let line = line[..end].trim_end().trim_end_matches(',');
        let name = defined(line);
        let rest = line[name.map_or(0, str::len)..].trim_start().trim_start_matches('=');
        let is_call = rest.split_whitespace().take(2).any(|word| word == "call");
        let callee = marks(rest, 0).find(|&(_, mark, _)| mark == b'@').filter(|_| is_call);
        let Some((at, ..)) = callee else {
            return Ok(Plain { text: line.into(), metadata, ..Plain::default() });
        };
        let result = Typed::read(&rest[..at])?;
        let (callee, rest) = rest[at..].split_once('(').ok_or(rest)?;
        let close = marks(rest, 0).find(|&(_, _, depth)| depth < 0).ok_or(rest)?.0;
        let (inside, groups) = (&rest[..close], &rest[close + 1..]);
        if let Some(bundles) = groups.find('[') {
            return Err(&groups[bundles..]);
        } else if let Some(word) = groups.split_whitespace().find(|word| !word.starts_with('#')) {
            return Err(word);
        }
        let arguments = list(inside).map(Typed::read).collect::<Result<Vec<_>, _>>()?;
        // No intrinsic is declared with such a word, so the call would be undefined.
        if let Some(word) =
            arguments.iter().chain([&result]).find_map(|typed| typed.passing.first())
        {
            return Err(word);
        }
        let spell = |typed: &Typed<'_>| format!("{} {}", typed.kind(), typed.value.unwrap_or(""));
        let text = format!(
            "{}call {} {callee}({})",
            name.map_or(String::new(), |name| format!("{name} = ")),
            result.kind(),
            arguments.iter().map(spell).collect::<Vec<_>>().join(", ")
        );
        Ok(Plain { text, result, arguments, metadata, groups })
    }

    /// Metadata that can make poison or be undefined.
    pub fn binding_metadata(&self) -> Option<&'a str> {
        let binds = |item: &&str| item.starts_with("!range") || item.starts_with("!noundef");
        self.metadata.iter().copied().find(binds)
    }

    /// Whether `text` says all that it does.
    pub fn is_complete(&self) -> bool {
        !self.arguments.iter().chain([&self.result]).any(Typed::has_attributes)
            && self.binding_metadata().is_none()
    }
}
