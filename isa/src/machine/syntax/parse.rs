//! Reads straight-line code. Aliases are expanded, so the result holds only opcodes.

use std::ops::Range;

use super::alias::Filling;
use super::operand::{Matcher, Mismatch};
use super::{Alias, Syntax, SyntaxForm, Touches, Unmodelled, mnemonic};
use crate::expr::is_builtin;
use crate::expr::lex::{Token, lex};
use crate::expr::parse::Parser;
use crate::machine::lower_case;
use crate::term::mask;
use crate::{
    Diagnostic, Error, Immediate, Instruction, Machine, Opcode, Operand, OperandType, Port, Source,
    span_in, suggest,
};

/// The longest sequence that is read.
pub const MAX_INSTRUCTIONS: usize = 20_000;

/// How many aliases one line may expand through.
const MAX_EXPANSIONS: u32 = 64;

const SCOPE: &str = "only straight-line code over ordinary memory is reasoned about";

/// One instruction's text, split but not yet understood.
struct Line<'a> {
    text: &'a str,
    mnemonic: Range<usize>,
    tokens: &'a [Token],
    holes: &'a [Filling],
}

/// One instruction of a program, read.
#[derive(Clone, Debug)]
pub struct Statement {
    /// What it expands to.
    pub code: Vec<Instruction>,
    /// Whether every assembler gives its operands the same values. They differ on comparisons,
    /// divisions and right shifts.
    pub is_portable: bool,
}

impl Machine {
    /// Reads instructions that are separated by `;` or line ends.
    pub fn parse(&self, source: &Source) -> Result<Vec<Instruction>, Error> {
        let (text, mut widths) = (source.text.as_str(), Default::default());
        let (mut code, mut errors) = (Vec::new(), Error::default());
        for span in self.statements(text) {
            let read = match self.values {
                Some(_) => {
                    self.parse_value(text, span.clone(), &mut widths).map(|inst| code.push(inst))
                }
                None => self.parse_straight(text, span.clone(), &mut code),
            };
            read.unwrap_or_else(|fault| errors.add(source, fault));
            if code.len() > MAX_INSTRUCTIONS {
                errors.add(source, too_long(span));
                break;
            } else if errors.is_full() {
                break;
            }
        }
        errors.or(code)
    }

    /// The span of each instruction in `text`, without comments. Where code names values, a `;`
    /// that no instruction follows starts a comment too.
    pub fn statements(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let lines = text.split(['\n', '\r']).filter(|line| !line.is_empty());
        let parts = lines.flat_map(move |line| {
            let code = line.split_once(self.comment()).map_or(line, |(code, _)| code);
            let goes_on = move |&(position, part): &(usize, &str)| match self.values {
                Some(_) => !part.is_empty() && (position == 0 || self.is_statement(part)),
                None => true,
            };
            code.split(';').map(str::trim).enumerate().take_while(goes_on)
        });
        parts.filter(|(_, part)| !part.is_empty()).map(|(_, part)| span_in(text, part))
    }

    /// Reads one instruction of a program, where it may also jump or name a label.
    pub fn parse_statement(&self, text: &str) -> Result<Statement, Diagnostic> {
        let mut code = Vec::with_capacity(1);
        let is_portable = self.parse_line(text, 0..text.len(), &mut code)?;
        Ok(Statement { code, is_portable })
    }

    /// What an instruction that cannot be read may do, given the names among its operands.
    pub fn touches(&self, mnemonic: &str, names: &[&str]) -> Touches {
        let name = lower_case(mnemonic);
        let is_explicit = |form: &SyntaxForm| match *form {
            SyntaxForm::Opcode(id) => {
                let effect = &self[id].effect;
                let mut ports = effect.reads.iter().chain(&effect.writes);
                effect.control.is_none_or(|control| control.jump.is_none())
                    && ports.all(|(port, _)| matches!(port, Port::Operand(_) | Port::Memory(_)))
            }
            SyntaxForm::Alias(_) => true,
        };
        let is_opcode = |form: &SyntaxForm| matches!(form, SyntaxForm::Opcode(_));
        match self.grammar.forms.get(&*name) {
            Some(forms) if forms.iter().any(is_opcode) && forms.iter().all(is_explicit) => {
                Touches::Operands
            }
            Some(_) => Touches::Anything,
            None => {
                let is_named = |start: &String| {
                    names
                        .iter()
                        .any(|name| name.starts_with(start) && self.register(name).is_none())
                };
                let entry = self.unmodelled(&name).filter(|entry| entry.with.iter().all(is_named));
                entry.map_or(Touches::Anything, |entry| entry.touches)
            }
        }
    }

    /// Whether some form of a mnemonic jumps or reads its own address; `None` if it is not known.
    pub fn is_control(&self, mnemonic: &str) -> Option<bool> {
        // A store to a symbol reads its own address too, but only to reach the symbol.
        let is_control = |opcode: &Opcode| {
            let control = opcode.effect.control;
            control.is_some_and(|control| control.jump.is_some() || opcode.label().is_none())
        };
        let (mut pending, mut seen) = (vec![lower_case(mnemonic)], Vec::new());
        while let Some(name) = pending.pop() {
            let Some(forms) = self.grammar.forms.get(&*name) else {
                return self.unmodelled(&name).map(|_| false);
            };
            seen.push(name);
            for &form in forms {
                match form {
                    SyntaxForm::Opcode(id) if is_control(&self[id]) => return Some(true),
                    SyntaxForm::Opcode(_) => {}
                    SyntaxForm::Alias(index) => {
                        let alias = &self.grammar.aliases[index];
                        let meant = alias.lines.iter().map(|(span, _)| &alias.means[span.clone()]);
                        pending.extend(meant.map(lower_case).filter(|name| !seen.contains(name)));
                    }
                }
            }
        }
        Some(false)
    }

    /// Whether the description lists a mnemonic as one that it does not model.
    pub fn is_unmodelled(&self, mnemonic: &str) -> bool {
        self.unmodelled(&lower_case(mnemonic)).is_some()
    }

    fn unmodelled(&self, name: &str) -> Option<&Unmodelled> {
        self.grammar.unmodelled.iter().find(|Unmodelled { pattern, .. }| {
            pattern.strip_suffix('*').map_or(pattern == name, |stem| name.starts_with(stem))
        })
    }

    fn parse_straight(
        &self,
        text: &str,
        range: Range<usize>,
        code: &mut Vec<Instruction>,
    ) -> Result<(), Diagnostic> {
        let start = code.len();
        let parsed = self.parse_line(text, range.clone(), code).map(drop);
        let mnemonic = mnemonic(text, range);
        let typed = &text[mnemonic.clone()];
        let obstacle = match parsed {
            Ok(()) => code[start..].iter().find_map(|read| self[read.opcode].obstacle()),
            Err(_) => self.obstacle(typed, 0),
        };
        obstacle.map_or(parsed, |what| {
            Err(Diagnostic::new(mnemonic, format!("`{typed}` is {what}")).help(SCOPE.to_owned()))
        })
    }

    /// What a mnemonic is, if straight-line code may hold none of its forms.
    fn obstacle(&self, mnemonic: &str, depth: u32) -> Option<&'static str> {
        let of_form = |form: &SyntaxForm| match *form {
            SyntaxForm::Opcode(id) => Some(self[id].obstacle()),
            SyntaxForm::Alias(index) => {
                let alias = &self.grammar.aliases[index];
                let next = &alias.means[alias.lines.last()?.0.clone()];
                (depth < 2 && next != mnemonic).then(|| self.obstacle(next, depth + 1))
            }
        };
        let forms = self.grammar.forms.get(&*lower_case(mnemonic))?;
        forms.iter().filter_map(of_form).reduce(Option::and)?
    }

    /// Adds to `code`, and says whether the operands are portable.
    pub(super) fn parse_line(
        &self,
        text: &str,
        range: Range<usize>,
        code: &mut Vec<Instruction>,
    ) -> Result<bool, Diagnostic> {
        let mnemonic = mnemonic(text, range.clone());
        let forms = self.forms(text, &mnemonic)?;
        let tokens = lex(text, mnemonic.end..range.end)?;
        self.read(forms, &Line { text, mnemonic, tokens: &tokens, holes: &[] }, code, &mut 0)
    }

    pub(super) fn is_function(&self, name: &str) -> bool {
        is_builtin(name) || self.library.functions.contains_key(name)
    }

    pub(crate) fn syntax(&self, form: SyntaxForm) -> &Syntax {
        match form {
            SyntaxForm::Opcode(id) => &self[id].syntax,
            SyntaxForm::Alias(index) => &self.grammar.aliases[index].syntax,
        }
    }

    fn forms(&self, text: &str, mnemonic: &Range<usize>) -> Result<&[SyntaxForm], Diagnostic> {
        let typed = &text[mnemonic.clone()];
        let (name, grammar) = (lower_case(typed), &self.grammar);
        if let Some(forms) = grammar.forms.get(&*name) {
            return Ok(forms);
        }
        let fault = |message: String| Diagnostic::new(mnemonic.clone(), message);
        let scope = SCOPE.to_owned();
        Err(if let Some(Unmodelled { what, .. }) = self.unmodelled(&name) {
            fault(format!("`{typed}` is {what}")).help(scope)
        } else if let Some(condition) = grammar.disabled.get(&*name) {
            fault(format!("`{typed}` is not part of {}", self.name))
                .help(format!("it needs `{condition}`"))
        } else if typed.ends_with(':') {
            fault(format!("`{typed}` is a label")).help(scope)
        } else if typed.starts_with('.') {
            fault(format!("`{typed}` is a directive")).help(scope)
        } else {
            let known = grammar.forms.keys().map(String::as_str);
            fault(format!("unknown instruction `{typed}`")).help(suggest(typed, known))
        })
    }

    fn read(
        &self,
        forms: &[SyntaxForm],
        line: &Line<'_>,
        code: &mut Vec<Instruction>,
        expansions: &mut u32,
    ) -> Result<bool, Diagnostic> {
        let whole =
            line.mnemonic.start..line.tokens.last().map_or(line.mnemonic.end, |t| t.span.end);
        let is_function = |name: &str| self.is_function(name);
        let mut nearest: Option<(Matcher<'_>, Mismatch<'_>)> = None;
        for &form in forms {
            self.library.fuel.spend(1, whole.clone())?;
            let parser = Parser::new(line.text, line.tokens, whole.end, &is_function);
            let mut matcher = Matcher::new(self, parser, line.holes);
            match (matcher.operands(self.syntax(form)), form) {
                (Ok(operands), SyntaxForm::Opcode(opcode)) => {
                    code.push(Instruction { opcode, operands });
                    return Ok(matcher.is_portable);
                }
                (Ok(operands), SyntaxForm::Alias(index)) => {
                    let alias = &self.grammar.aliases[index];
                    self.library.fuel.spend(alias.size(), whole.clone())?;
                    if let Some(holes) = alias.fill(self, &operands) {
                        let expanded = self.expand(alias, &holes, code, expansions);
                        expanded.map_err(|fault| Diagnostic { span: whole, ..fault })?;
                        return Ok(matcher.is_portable);
                    }
                }
                (Err(mismatch), _) => {
                    let reached = matcher.progress(&mismatch);
                    if nearest.as_ref().is_none_or(|(best, why)| reached > best.progress(why)) {
                        nearest = Some((matcher, mismatch));
                    }
                }
            }
        }
        let fault = match nearest {
            Some((matcher, mismatch)) => matcher.explain(mismatch),
            None => Diagnostic::new(whole, "no form of this instruction takes these operands"),
        };
        let mut patterns: Vec<String> =
            forms.iter().map(|&f| format!("`{}`", self.syntax(f).pattern)).collect();
        patterns.dedup();
        let help = fault.help.clone().unwrap_or_else(|| format!("write {}", patterns.join(" or ")));
        Err(fault.help(help))
    }

    pub(super) fn expand(
        &self,
        alias: &Alias,
        holes: &[Filling],
        code: &mut Vec<Instruction>,
        expansions: &mut u32,
    ) -> Result<(), Diagnostic> {
        *expansions += 1;
        if *expansions > MAX_EXPANSIONS {
            let message = format!("this expands through more than {MAX_EXPANSIONS} aliases");
            return Err(Diagnostic::limit(0..alias.means.len(), message));
        }
        for (mnemonic, tokens) in &alias.lines {
            let line = Line { text: &alias.means, mnemonic: mnemonic.clone(), tokens, holes };
            self.read(self.forms(line.text, mnemonic)?, &line, code, expansions)?;
        }
        Ok(())
    }

    /// Expands an alias on sample operands, so that its faults show when it is loaded.
    pub(crate) fn try_alias(&self, alias: &Alias) -> Result<(), Diagnostic> {
        for (mnemonic, _) in &alias.lines {
            self.forms(&alias.means, mnemonic)?;
        }
        let attempt = |pick: &fn(&Immediate) -> i128| {
            let sample = |operand: &OperandType| match operand {
                OperandType::Register(file) => Operand::Register(self[*file].registers[0]),
                OperandType::Immediate(kind) => {
                    Operand::Constant(pick(kind) as u64 & mask(kind.width))
                }
            };
            let operands: Vec<Operand> = alias.syntax.operands.iter().map(sample).collect();
            Some(self.expand(alias, &alias.fill(self, &operands)?, &mut Vec::new(), &mut 0))
        };
        // An earlier alias may take some values away from this one, so one success is enough.
        let picks: [fn(&Immediate) -> i128; 3] =
            [|kind| kind.min.max(0), |kind| kind.min, |kind| kind.max];
        picks.iter().filter_map(attempt).reduce(Result::or).unwrap_or(Ok(()))
    }
}

pub(crate) fn too_long(span: Range<usize>) -> Diagnostic {
    Diagnostic::limit(span, format!("a sequence has at most {MAX_INSTRUCTIONS} instructions"))
}
