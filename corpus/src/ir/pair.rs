//! Two straight-line functions, as the claim that one refines the other.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use synth_isa::term::Width;
use synth_isa::{Claim, Diagnostic, Error, Machine, Source, name_at, span_in};

use super::plain::{Plain, Typed};
use super::{Function, defined, functions, is_debug, label, marks, renamed};

/// The value that stands for what a function returns.
const RESULT: &str = "%.result";

/// Attributes of a function or a call under which its instructions do not say what it does.
const BINDING: [&str; 5] = ["noreturn", "speculatable", "naked", "prologue", "\"interrupt\""];

/// A function and its replacement, each with its file.
#[derive(Clone, Debug)]
pub struct Pair<'a>([(Arc<Module<'a>>, usize); 2]);

/// A file, and what it defines.
#[derive(Debug)]
struct Module<'a> {
    source: &'a Source,
    functions: Vec<Function>,
    positions: HashMap<String, usize>,
    /// The attributes that `#0` and the like stand for.
    groups: HashMap<&'a str, &'a str>,
}

/// Writes one function as bare instructions, each on the line that it came from.
struct Writer<'a> {
    machine: &'a Machine,
    module: &'a Module<'a>,
    text: &'a str,
    code: String,
    /// How much of `text` has had its line ends copied.
    copied: usize,
    /// What each name so far is now called, and its width.
    values: HashMap<String, (String, Width)>,
    /// The names of BEFORE's parameters, which both sides go by.
    inputs: &'a [String],
}

impl<'a> Pair<'a> {
    /// Each `@src…` of a file with its `@tgt…`.
    pub fn within(source: &'a Source) -> Result<Vec<Self>, Error> {
        let module = Module::read(source)?;
        for suffix in module.functions.iter().filter_map(|after| after.name.strip_prefix("tgt")) {
            module.find(&format!("src{suffix}"))?;
        }
        let pair = |(position, before): (usize, &Function)| {
            let after = module.find(&format!("tgt{}", before.name.strip_prefix("src")?));
            Some(after.map(|after| Pair([(module.clone(), position), (module.clone(), after)])))
        };
        let pairs = module.functions.iter().enumerate().filter_map(pair);
        match pairs.collect::<Result<Vec<_>, _>>()? {
            none if none.is_empty() => {
                Err(Error::new(format!("{} defines no `@src`", source.name)))
            }
            pairs => Ok(pairs),
        }
    }

    /// Each function of `before` with its namesake in `after`, or the only one with the only one.
    pub fn between(before: &'a Source, after: &'a Source) -> Result<Vec<Self>, Error> {
        let (old, new) = (Module::read(before)?, Module::read(after)?);
        if old.functions.is_empty() {
            return Err(Error::new(format!("{} defines no function", before.name)));
        }
        let is_lone = old.functions.len() == 1 && new.functions.len() == 1;
        let pair = |(position, function): (usize, &Function)| {
            let other = if is_lone { 0 } else { new.find(&function.name)? };
            Ok(Pair([(old.clone(), position), (new.clone(), other)]))
        };
        old.functions.iter().enumerate().map(pair).collect()
    }

    /// The name of the original.
    pub fn name(&self) -> &str {
        &self.sides()[0].1.name
    }

    /// The claim, and the machine that is fitted to it.
    pub fn claim(
        &self,
        machine: &Machine,
        assumptions: &[Source],
    ) -> Result<(Machine, Claim), Error> {
        let [old, new] = self.signatures()?;
        let inputs = parameter_names(&old[1..]);
        // What neither may be called with need not be tried, in either direction.
        let is_defined: Vec<bool> =
            old.iter().zip(&new).skip(1).map(|(a, b)| a.is_noundef && b.is_noundef).collect();
        let live = Source::new("", if old[0].width.is_some() { RESULT } else { "none" });
        let read = |keeps_lines: bool| {
            let code = |side: usize, signature: &[Typed<'_>]| {
                let (module @ Module { source, .. }, function) = self.sides()[side];
                let (text, (code, values)) = (&source.text[..], Default::default());
                let copied = if keeps_lines { 0 } else { function.result.start };
                let writer =
                    Writer { machine, module, text, code, copied, values, inputs: &inputs };
                let code = writer.write(function, signature, &is_defined);
                code.map(|code| Source::new(&source.name, code))
                    .map_err(|fault| fault.in_source(source))
            };
            Claim::read(machine, &code(0, &old)?, Some(&code(1, &new)?), &live, assumptions)
        };
        // Only a message needs the lines above the function.
        let (machine, claim) = read(false).or_else(|_| read(true))?;
        let mut machine = machine.into_owned();
        for register in machine.registers() {
            let input = inputs.iter().position(|name| *name == machine[register].name);
            if input.is_some_and(|input| is_defined[input]) {
                machine.assume_defined(register);
            }
        }
        Ok((machine, claim))
    }

    fn sides(&self) -> [(&Module<'a>, &Function); 2] {
        self.0.each_ref().map(|(module, position)| (&**module, &module.functions[*position]))
    }

    /// Of each side. A caller of the one must be able to call the other.
    fn signatures(&self) -> Result<[Vec<Typed<'a>>; 2], Error> {
        let sides @ [(_, before), (module, after)] = self.sides();
        let [old, new] = sides.map(|(module, function)| {
            module.signature(function).map_err(|fault| fault.in_source(module.source))
        });
        let (old, new) = (old?, new?);
        if !old.iter().map(|typed| typed.width).eq(new.iter().map(|typed| typed.width)) {
            let [has, wanted] = [&new, &old].map(|side| {
                let parameters: Vec<String> = side[1..].iter().map(Typed::kind).collect();
                format!("`{} ({})`", side[0].kind(), parameters.join(", "))
            });
            let message = format!(
                "`@{}` has the type {has}, and `@{}` has {wanted}",
                after.name, before.name
            );
            return Err(Diagnostic::new(after.result.clone(), message).in_source(module.source));
        }
        for ((module, _), side, other) in [(sides[0], &old, &new), (sides[1], &new, &old)] {
            for (typed, other) in side.iter().zip(other) {
                if let Some(word) = typed.passing.iter().find(|word| !other.passing.contains(word))
                {
                    let message = format!("only one of the two functions has `{word}` here");
                    let help =
                        "they are called in different ways, so neither can stand for the other";
                    let fault = Diagnostic::new(span_in(&module.source.text, word), message);
                    return Err(fault.help(help.to_owned()).in_source(module.source));
                }
            }
        }
        Ok([old, new])
    }
}

impl<'a> Module<'a> {
    fn read(source: &'a Source) -> Result<Arc<Self>, Error> {
        let (text, functions) = (&source.text[..], functions(source)?);
        let (mut positions, mut groups) = (HashMap::new(), HashMap::new());
        for (position, function) in functions.iter().enumerate() {
            if positions.insert(function.name.clone(), position).is_some() {
                let message = format!("`@{}` is defined twice", function.name);
                return Err(Diagnostic::new(function.result.clone(), message).in_source(source));
            }
        }
        let mut outer = marks(text, 0).filter(|&(_, _, depth)| depth == 0);
        while let Some((at, ..)) = outer.find(|&(_, mark, _)| mark == b'#') {
            if text[..at].trim_end().ends_with("attributes") {
                let end =
                    outer.find(|&(_, mark, _)| mark == b'}').map_or(text.len(), |mark| mark.0);
                groups.insert(name_at(text, at), &text[at..end]);
            }
        }
        Ok(Arc::new(Module { source, functions, positions, groups }))
    }

    fn find(&self, name: &str) -> Result<usize, Error> {
        let missing = || Error::new(format!("{} defines no `@{name}`", self.source.name));
        self.positions.get(name).copied().ok_or_else(missing)
    }

    /// The result, and then the parameters.
    fn signature(&self, function: &Function) -> Result<Vec<Typed<'a>>, Diagnostic> {
        let text = &self.source.text[..];
        self.check_attributes(&text[function.attributes.clone()])?;
        let parts = [&function.result].into_iter().chain(&function.parameters);
        let read = |span: &Range<usize>| Typed::read(&text[span.clone()]);
        parts.map(read).collect::<Result<_, _>>().map_err(|word| not_understood(text, word))
    }

    /// Refuses those of a function or a call that are [`BINDING`].
    fn check_attributes(&self, attributes: &'a str) -> Result<(), Diagnostic> {
        let words = |text: &'a str| text.split(|c: char| c.is_whitespace() || "{=".contains(c));
        let mut all =
            words(attributes).flat_map(|word| words(self.groups.get(word).unwrap_or(&word)));
        let binding = all.find(|word| BINDING.contains(word));
        binding.map_or(Ok(()), |word| Err(not_understood(&self.source.text, word)))
    }
}

fn not_understood(text: &str, word: &str) -> Diagnostic {
    if word.starts_with('[') && word.contains("\"(") {
        return Diagnostic::new(span_in(text, word), "operand bundles are not reasoned about");
    }
    Diagnostic::new(span_in(text, word), format!("`{word}` is not reasoned about"))
        .help("types are integers, and attributes are `noundef` and `range`".to_owned())
}

/// Those without a name are numbered.
fn parameter_names(parameters: &[Typed<'_>]) -> Vec<String> {
    let mut next = 0u64;
    let name = |typed: &Typed<'_>| {
        let name = typed.value.map_or_else(|| format!("%{next}"), String::from);
        next = name
            .trim_start_matches('%')
            .parse()
            .map_or(next, |number: u64| number.saturating_add(1));
        name
    };
    parameters.iter().map(name).collect()
}

impl Writer<'_> {
    fn write(
        mut self,
        function: &Function,
        signature: &[Typed<'_>],
        is_defined: &[bool],
    ) -> Result<String, Diagnostic> {
        self.move_to(function.result.start);
        let (result, parameters) = (&signature[0], &signature[1..]);
        for (position, name) in parameter_names(parameters).into_iter().enumerate() {
            let mut typed = parameters[position].clone();
            typed.is_noundef &= !is_defined[position] || typed.range.is_some();
            let value = self.restricted(&self.inputs[position], &typed);
            self.values.insert(name, (value, typed.width.unwrap_or(0)));
        }
        let skip = function.lines.first().and_then(|first| label(&self.text[first.clone()]));
        let lines = &function.lines[usize::from(skip.is_some())..];
        for (position, span) in lines.iter().enumerate() {
            let (line, is_last) = (&self.text[span.clone()], position + 1 == lines.len());
            let fault = |message: &str| Diagnostic::new(span.clone(), message);
            self.move_to(span.start);
            if is_debug(line) {
                continue;
            }
            let plain = Plain::read(line).map_err(|word| not_understood(self.text, word))?;
            self.module.check_attributes(plain.groups)?;
            if let Some(metadata) = plain.binding_metadata() {
                return Err(not_understood(self.text, metadata));
            } else if is_last && (line == "unreachable" || line.starts_with("ret ")) {
                return self.finish(&plain.text, result).map_err(|message| fault(&message));
            } else if label(line).is_some() || line.starts_with("br ") || line.starts_with("ret ") {
                return Err(fault("only a function of one block is reasoned about"));
            }
            self.instruction(&plain).map_err(|message| fault(&message))?;
        }
        Err(Diagnostic::new(function.result.clone(), "the function does not end with `ret`"))
    }

    /// `end` is a `ret` or `unreachable`.
    fn finish(mut self, end: &str, result: &Typed<'_>) -> Result<String, String> {
        let (kind, returned) = (result.kind(), end.strip_prefix("ret "));
        let value = match returned.map(Typed::read) {
            Some(Ok(typed)) if typed.width == result.width => typed.value.unwrap_or(""),
            Some(_) => return Err(format!("expected `ret {kind}`")),
            None => {
                self.emit("noundef i1 poison, poison");
                "poison"
            }
        };
        if let Some(width) = result.width {
            let value = self.restricted(&self.operand(value, width)?, result);
            self.emit(&format!("{RESULT} = bitcast {kind} {value} to {kind}"));
        }
        Ok(self.code)
    }

    fn instruction(&mut self, plain: &Plain<'_>) -> Result<(), String> {
        let text = &plain.text;
        let places =
            self.machine.values_in(text).map_err(|Diagnostic { message, help, .. }| {
                help.map_or(message.clone(), |help| format!("{message}; {help}"))
            })?;
        let (name, mut new) = (defined(text), HashMap::new());
        for (place, width) in &places[usize::from(name.is_some())..] {
            new.insert(place.start, self.operand(&text[place.clone()], *width)?);
        }
        for argument in plain.arguments.iter().filter(|argument| argument.has_attributes()) {
            if argument.range.is_some() {
                return Err("`range` on an argument is not reasoned about".into());
            }
            let value = self.operand(argument.value.unwrap_or(""), argument.width.unwrap_or(0))?;
            self.restricted(&value, argument);
        }
        let Some(name) = name else {
            self.emit(&renamed(text, |place| new.remove(&place.start)));
            return Ok(());
        };
        if self.values.contains_key(name) {
            return Err(format!("`{name}` is defined twice"));
        }
        let is_taken = name == RESULT || self.inputs.iter().any(|input| input == name);
        let inner = if is_taken { self.fresh() } else { name.into() };
        new.insert(0, inner.clone());
        self.emit(&renamed(text, |place| new.remove(&place.start)));
        let value = self.restricted(&inner, &plain.result);
        self.values.insert(name.into(), (value, places[0].1));
        Ok(())
    }

    /// What a name is now called. A constant stays as it is.
    fn operand(&self, word: &str, width: Width) -> Result<String, String> {
        match self.values.get(word) {
            Some((name, bits)) if *bits == width => Ok(name.clone()),
            Some((_, bits)) => Err(format!("`{word}` has {bits} bits, not {width}")),
            None if word.starts_with('%') => Err(format!("`{word}` is not defined")),
            None => Ok(word.into()),
        }
    }

    /// Writes out the attributes of `value`, and gives the value that has them.
    fn restricted(&mut self, value: &str, typed: &Typed<'_>) -> String {
        let (mut value, kind) = (value.to_owned(), typed.kind());
        if let Some((low, high)) = typed.range {
            let within = self.fresh();
            self.emit(&format!("{within} = range {kind} {value}, {low}, {high}"));
            value = within;
        }
        if typed.is_noundef {
            self.emit(&format!("noundef {kind} {value}, {value}"));
        }
        value
    }

    fn fresh(&self) -> String {
        format!("%.{}", self.code.len())
    }

    fn emit(&mut self, instruction: &str) {
        if !self.code.is_empty() && !self.code.ends_with('\n') {
            self.code += "; ";
        }
        self.code += instruction;
    }

    fn move_to(&mut self, place: usize) {
        self.code.extend(self.text[self.copied..place].matches('\n'));
        self.copied = place;
    }
}
