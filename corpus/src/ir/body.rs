//! The values of a function, as a graph that can be changed and written back.
//!
//! Every line keeps its text until it is changed. A name is used wherever it is written, so
//! instructions that are not understood keep their operands alive.

mod regions;

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use petgraph::graph::{DiGraph, NodeIndex};
pub use regions::{Region, RegionCode};
use rustc_hash::FxHashMap;
use synth_isa::Machine;
use synth_isa::term::Width;

use super::plain::Plain;
use super::{Function, defined, is_debug, label, names, renamed};
use crate::config::CONFIG;

/// One function's lines.
#[derive(Clone, Debug)]
pub struct Body<'a> {
    machine: &'a Machine,
    text: &'a str,
    lines: Vec<Line>,
    /// In no order.
    definitions: FxHashMap<String, Definition>,
    /// The lines that have each name as an operand.
    users: FxHashMap<String, BTreeSet<usize>>,
    /// Names that must keep their text: a type has one too, or a `blockaddress`.
    ambiguous: &'a HashSet<&'a str>,
    /// The line of each value that was defined anew since copies were last propagated.
    changed: FxHashMap<String, usize>,
    /// Values whose lines must stay: other text depends on them without naming them, or they never had a use.
    fixed: HashSet<&'a str>,
    /// Each with the number of its strongly connected component.
    blocks: DiGraph<usize, ()>,
    /// The names of the file that look like invented ones.
    taken: HashSet<&'a str>,
    invented: usize,
}

#[derive(Clone, Debug)]
struct Line {
    /// `None` once it is deleted.
    text: Option<String>,
    /// The line of the file that it is, or that it stands in front of.
    span: Range<usize>,
    is_new: bool,
    block: NodeIndex,
}

/// A value whose instruction the machine understands, and that no attribute can make poison.
#[derive(Clone, Debug)]
struct Definition {
    /// The instruction, without attributes or metadata.
    text: String,
    /// The place in `text` and the width of each value that it names, its own first.
    values: Vec<(Range<usize>, Width)>,
    line: usize,
}

impl Definition {
    fn operands(&self) -> impl Iterator<Item = &str> {
        self.values[1..].iter().map(|(place, _)| &self.text[place.clone()])
    }
}

/// The name or the constant after the `=` of a copy.
fn copied(line: &str) -> Option<&str> {
    let source = line[defined(line)?.len()..].strip_prefix(" = ")?;
    (source.starts_with('%') || !source.contains(' ')).then_some(source)
}

/// Values that go on over another line or are used by a huge one, and numbered ones if a value or
/// a block takes its number from them without saying so.
fn fixed_values<'a>(lines: &[&'a str]) -> HashSet<&'a str> {
    const NO_VALUE: &str = "store br ret switch unreachable fence resume cleanup catch filter ]";
    fn first(line: &str) -> &str {
        line.split([' ', ',']).next().unwrap_or("")
    }
    let is_unnamed_value = |line: &&str| {
        let is_known = defined(line).is_some() || label(line).is_some() || is_debug(line);
        let is_void = line.split(['(', '@']).next().is_some_and(|head| head.contains(" void "));
        let is_case = line.contains("label %") && !line.contains('(');
        !(is_known || is_void || is_case || NO_VALUE.split(' ').any(|word| word == first(line)))
    };
    let is_unnamed_block = |pair: &[&str]| {
        let jumps = ["ret", "unreachable", "resume", "]"].contains(&first(pair[0]))
            || pair[0].contains("label %");
        let goes_on =
            pair[1].starts_with(']') || (pair[1].starts_with('i') && pair[1].contains(", label %"));
        jumps && !goes_on && label(pair[1]).is_none()
    };
    let counts = lines.iter().any(is_unnamed_value) || lines.windows(2).any(is_unnamed_block);
    let is_numbered = |name: &&str| counts && name[1..].bytes().all(|byte| byte.is_ascii_digit());
    let is_continued = |pair: &&[&str]| pair[0].ends_with(',') || pair[1].starts_with(',');
    let continued = lines.windows(2).filter(is_continued).filter_map(|pair| defined(pair[0]));
    let huge = lines.iter().filter(|line| {
        line.len() > CONFIG.line_names && names(line).nth(CONFIG.line_names).is_some()
    });
    let crowded = huge.flat_map(|&line| names(line).map(move |place| &line[place]));
    let numbered = lines.iter().filter_map(|line| defined(line)).filter(is_numbered);
    numbered.chain(continued).chain(crowded).collect()
}

/// The names that are spelled in several ways, as `%a`, `%"a"` and `%"\61"` are one name.
fn respelled<'a>(lines: &[&'a str]) -> impl Iterator<Item = &'a str> + use<'a> {
    let mut spellings = FxHashMap::<_, BTreeSet<&str>>::default();
    for name in lines.iter().flat_map(|&line| names(line).map(move |place| &line[place])) {
        let mut parts = name[1..].trim_matches('"').split('\\');
        let mut plain = Vec::from(parts.next().unwrap_or(""));
        for part in parts {
            let escaped = part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
            plain.extend(escaped.into_iter().chain(part.bytes().skip(escaped.map_or(0, |_| 2))));
        }
        // Merging too many names only loses gains.
        plain.retain(|&byte| byte != b'\\');
        let zeros = plain.iter().take_while(|&&byte| byte == b'0').count();
        spellings.entry(plain.split_off(zeros)).or_default().insert(name);
    }
    spellings.into_values().filter(|names| names.len() > 1).flatten()
}

impl<'a> Body<'a> {
    /// The names in a file that may not be what they seem where a function has them too.
    pub fn ambiguous_names(text: &str) -> HashSet<&str> {
        let is_type = |line: &&str| {
            defined(line).is_some_and(|name| {
                line[name.len()..].trim_start_matches([' ', '=']).starts_with("type ")
            })
        };
        let addresses = text.split("blockaddress(").skip(1);
        let labels = addresses.filter_map(|rest| names(rest).next().map(|place| &rest[place]));
        text.lines().filter(is_type).filter_map(defined).chain(labels).collect()
    }

    /// The parts of a file that comments turn `optimize` off for.
    pub fn switched_off(text: &str) -> Vec<Range<usize>> {
        let (mut parts, mut start) = (Vec::new(), None);
        for line in text.lines() {
            let span = synth_isa::span_in(text, line);
            match line.rsplit_once(';').and_then(|(_, comment)| crate::turns_off(comment)) {
                Some(true) => start = start.or(Some(span.start)),
                Some(false) => parts.extend(start.take().map(|start| start..span.end)),
                None => {}
            }
        }
        parts.extend(start.map(|start| start..text.len()));
        parts
    }

    /// `function`, which lies in `text`.
    pub fn new(
        machine: &'a Machine,
        text: &'a str,
        function: &Function,
        ambiguous: &'a HashSet<&'a str>,
        switched_off: &[Range<usize>],
    ) -> Self {
        let (lines, definitions, users, changed, blocks) = Default::default();
        let texts: Vec<&str> = function.lines.iter().map(|span| &text[span.clone()]).collect();
        let mut fixed = fixed_values(&texts);
        fixed.extend(respelled(&texts));
        let off = function
            .lines
            .iter()
            .zip(&texts)
            .filter(|(span, _)| switched_off.iter().any(|off| off.contains(&span.start)));
        fixed.extend(off.flat_map(|(_, &line)| names(line).map(move |place| &line[place])));
        let parameters = function.parameters.iter().map(|span| &text[span.clone()]);
        let words = parameters.chain(texts).filter(|line| line.contains("synth."));
        let taken = words
            .flat_map(|line| line.split(|c: char| c != '.' && !c.is_ascii_alphanumeric()))
            .collect();
        let mut body = Body {
            machine,
            text,
            lines,
            definitions,
            users,
            ambiguous,
            changed,
            fixed,
            blocks,
            taken,
            invented: 0,
        };
        let (mut labels, mut block) = (FxHashMap::default(), body.blocks.add_node(0));
        for span in &function.lines {
            let line = &text[span.clone()];
            if let Some(name) = label(line) {
                block = body.blocks.add_node(0);
                labels.insert(format!("%{name}"), block);
            }
            body.lines.push(Line { text: None, span: span.clone(), is_new: false, block });
            body.set(body.lines.len() - 1, Some(line.into()));
        }
        for name in function.lines.iter().filter_map(|span| defined(&text[span.clone()])) {
            if body.users_of(name).next().is_none() {
                body.definitions.remove(name);
                body.fixed.insert(name);
            }
        }
        for Line { span, block, .. } in &body.lines {
            let line = &text[span.clone()];
            let targets = names(line).filter(|place| line[..place.start].ends_with("label "));
            for target in targets.filter_map(|place| labels.get(&line[place])) {
                body.blocks.add_edge(*block, *target, ());
            }
        }
        for (number, component) in
            petgraph::algo::kosaraju_scc(&body.blocks).into_iter().enumerate()
        {
            component.into_iter().for_each(|block| body.blocks[block] = number);
        }
        body
    }

    /// A name that the function does not have.
    pub fn invent_name(&mut self) -> String {
        loop {
            self.invented += 1;
            let name = format!("%synth.{}", self.invented);
            if !self.taken.contains(&name[1..]) {
                return name;
            }
        }
    }

    /// Deletes the definitions `old`, and puts `new` where the last of them stood. Gives that
    /// offset in the file. Until [`Body::propagate_copies`], a copy may be written as `%a = %b`.
    pub fn replace(&mut self, old: &[String], new: &[String]) -> usize {
        let (mut at, mut root) = (0, "");
        for name in old.iter().filter_map(|line| defined(line)) {
            (at, root) =
                (self.changed.remove(name).unwrap_or_else(|| self.definitions[name].line), name);
            self.set(at, None);
            if new.iter().all(|line| defined(line) != Some(name)) {
                self.changed.insert(name.into(), at);
            }
        }
        let place = self.lines[at].clone();
        let metadata = Plain::read(&self.text[place.span.clone()]).unwrap_or_default().metadata;
        let position = metadata.iter().find(|item| item.starts_with("!dbg "));
        let position = position.map_or(String::new(), |item| format!(", {item}"));
        for text in new {
            let name = defined(text).expect("new code defines values");
            let line = if name == root { at } else { self.lines.len() };
            self.lines.extend((line != at).then(|| Line { is_new: true, ..place.clone() }));
            self.set(
                line,
                Some(if copied(text).is_some() {
                    text.clone()
                } else {
                    format!("{text}{position}")
                }),
            );
            self.changed.insert(name.into(), line);
        }
        place.span.start
    }

    /// Has the users of each new copy read its source, and the debug records of each deleted value
    /// read `poison`.
    pub fn propagate_copies(&mut self) {
        for (name, line) in std::mem::take(&mut self.changed) {
            let text = self.lines[line].text.clone();
            if let Some(source) = text.as_deref().map_or(Some("poison"), copied) {
                self.set(line, None);
                self.redirect(&name, source);
            }
        }
    }

    /// Each changed stretch of the file, in order, with its new text.
    pub fn edits(&self) -> Vec<(Range<usize>, String)> {
        // A new line goes after those that it uses, and a later one in front of its user.
        let mut order: Vec<usize> = (0..self.lines.len()).collect();
        order.sort_by_key(|&line| self.order(line));
        let mut edits = Vec::new();
        for group in order.chunk_by(|&a, &b| self.lines[a].span == self.lines[b].span) {
            let span = self.lines[group[0]].span.clone();
            let start = self.text[..span.start].rfind('\n').map_or(0, |at| at + 1);
            let end = self.text[span.end..].find('\n').map_or(span.end, |at| span.end + at + 1);
            let (indent, rest) = (&self.text[start..span.start], &self.text[span.end..end]);
            let mut texts = Vec::new();
            group.iter().for_each(|&line| self.list(line, group, &mut texts));
            let texts: Vec<&str> =
                texts.iter().filter_map(|&line| self.lines[line].text.as_deref()).collect();
            let is_alone = indent.trim().is_empty() && !rest.contains('}');
            let newline = if rest.ends_with("\r\n") { "\r\n" } else { "\n" };
            match texts[..] {
                [only] if only == &self.text[span.clone()] => {}
                [] if is_alone => edits.push((start..end, String::new())),
                _ if is_alone => edits.push((span, texts.join(&format!("{newline}{indent}")))),
                _ => edits.push((span, texts.join(newline))),
            }
        }
        edits
    }

    /// Adds `line` to `listed`, after the lines of `group` that it uses.
    fn list(&self, line: usize, group: &[usize], listed: &mut Vec<usize>) {
        let Some(text) = self.lines[line].text.as_deref().filter(|_| !listed.contains(&line))
        else {
            return;
        };
        for place in names(text).filter(|place| place.start > 0) {
            let early = self.definitions.get(&text[place]).map(|def| def.line);
            if let Some(early) = early.filter(|&at| self.lines[at].is_new && group.contains(&at)) {
                self.list(early, group, listed);
            }
        }
        listed.push(line);
    }

    fn order(&self, line: usize) -> (usize, bool, usize) {
        (self.lines[line].span.start, !self.lines[line].is_new, line)
    }

    fn redirect(&mut self, name: &str, stand_in: &str) {
        for line in self.users.remove(name).unwrap_or_default() {
            let change =
                |text: &str| renamed(text, |place| (text[place] == *name).then(|| stand_in.into()));
            self.set(line, self.lines[line].text.as_deref().map(change));
        }
    }

    /// Changes a line, and what is known from it.
    fn set(&mut self, line: usize, text: Option<String>) {
        let used = |text: &str| {
            let places = names(text).skip(usize::from(defined(text).is_some()));
            places.map(|place| text[place].to_owned()).collect::<Vec<_>>()
        };
        if let Some(old) = self.lines[line].text.take() {
            defined(&old).map(|name| self.definitions.remove(name));
            for name in used(&old) {
                self.users.entry(name).or_default().remove(&line);
            }
        }
        let Some(text) = text else { return };
        used(&text)
            .into_iter()
            .for_each(|name| _ = self.users.entry(name).or_default().insert(line));
        if let Some(name) = defined(&text)
            .filter(|name| !self.ambiguous.contains(name) && !self.fixed.contains(name))
            && let Ok(plain) = Plain::read(&text)
            && plain.is_complete()
            && let Ok(values) = self.machine.values_in(&plain.text)
        {
            self.definitions.insert(name.into(), Definition { text: plain.text, values, line });
        }
        self.lines[line].text = Some(text);
    }
}
