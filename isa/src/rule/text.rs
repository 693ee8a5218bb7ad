//! A rule as text, as tables and saved work hold it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Rule;
use crate::expr::{Expr, Kind};
use crate::term::mask;
use crate::{Claim, Error, Live, Machine, Source};

/// The most instructions on a side of a rule.
const MAX_SIDE: usize = 256;

/// What comes between the dead registers and the unused bits.
const UNUSED: &str = " | ";

/// A rule as its cells spell it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleText {
    /// Instructions, with `;` between them.
    pub pattern: String,
    /// Instructions, with `;` between them; empty for nothing.
    pub replacement: String,
    /// Empty if there is none.
    pub condition: String,
    /// The dead registers, and then any unused bits, as in `r1 r2 | r3[31:16]; r4: C | -C`.
    pub dead: String,
}

impl RuleText {
    /// Prints a rule.
    pub fn new(machine: &Machine, rule: &Rule) -> Self {
        let dead: Vec<String> =
            rule.dead.iter().map(|&register| machine[register].name.clone()).collect();
        let print = |expr: &Expr| match machine.values() {
            Some(_) => expr.to_string().replace('$', "%"),
            None => expr.to_string(),
        };
        let unused = rule.unused.iter().map(|(register, bits)| match bits.kind() {
            &Kind::Number(bits) => {
                let mut unused = Live::none(machine);
                unused.set(*register, bits as u64);
                unused.print(machine, [*register]).replace(',', " ")
            }
            _ => format!("{}: {}", machine[*register].name, print(bits)),
        });
        let condition = rule.condition.as_ref().map_or(String::new(), print);
        RuleText {
            pattern: machine.print_all(&rule.pattern),
            replacement: machine.print_all(&rule.replacement),
            // A spreadsheet would take a leading sign for a formula.
            condition: if condition.starts_with('-') {
                format!("({condition})")
            } else {
                condition
            },
            dead: Self::joined(&dead.join(" "), &Vec::from_iter(unused).join("; ")),
        }
    }

    /// The two parts of [`RuleText::dead`].
    pub fn dead_and_unused(&self) -> [&str; 2] {
        self.dead.split_once(UNUSED).unwrap_or((&self.dead, "")).into()
    }

    /// [`RuleText::dead`] from its two parts.
    pub fn joined(dead: &str, unused: &str) -> String {
        if unused.is_empty() { dead.into() } else { format!("{dead}{UNUSED}{unused}") }
    }

    /// Reads it as a claim about `machine`.
    pub fn parse(&self, machine: &Machine) -> Result<Rule, Error> {
        let [dead, unused] = self.dead_and_unused();
        let dead = Source::new("dead", if dead.is_empty() { "none" } else { dead });
        let conditions = if self.condition.is_empty() {
            vec![]
        } else {
            vec![Source::new("condition", &self.condition)]
        };
        let [pattern, replacement] = self.code();
        let Claim { before, after, live, mut assumptions } =
            Claim::parse(machine, &pattern, &replacement, &dead, &conditions)?;
        if before.len().max(after.len()) > MAX_SIDE {
            return Err(Error::limit(format!(
                "a side of a rule has at most {MAX_SIDE} instructions"
            )));
        }
        let dead: Vec<_> =
            machine.registers().filter(|&register| live.contains(register)).collect();
        if dead.iter().any(|&register| live.bits(register) != mask(machine[register].width)) {
            return Err(Error::new(
                "dead: a temporary is a whole register; list bits under `unused`",
            ));
        }
        let mut rule = Rule {
            pattern: before,
            replacement: after,
            condition: assumptions.pop(),
            dead,
            unused: Vec::new(),
        };
        for part in unused.split(';').map(str::trim).filter(|part| !part.is_empty()) {
            read_unused(machine, part, &mut rule)?;
        }
        Ok(rule)
    }

    /// The pattern and the replacement.
    pub fn code(&self) -> [Source; 2] {
        [Source::new("pattern", &self.pattern), Source::new("replacement", &self.replacement)]
    }

    /// The rule of `machine` with its types changed to a word of `width`, if its code has types.
    pub fn retyped(&self, machine: &Machine, width: u32) -> Self {
        let [pattern, replacement] =
            [&self.pattern, &self.replacement].map(|side| machine.retyped(side, width).into());
        RuleText { pattern, replacement, ..self.clone() }
    }

    /// [`RuleText::retyped`], in a form that one machine can read at several widths: with a number
    /// for the parameter that is the width, and with value names that no other width has.
    pub fn at_width(&self, machine: &Machine, width: u32) -> Self {
        let is_mark = |c: char| !c.is_alphanumeric() && !"_%.".contains(c);
        let resolve = |piece: &str| match piece.split_at(piece.trim_end_matches(is_mark).len()) {
            (word, mark) if word.len() > 1 && word.starts_with('%') => {
                format!("{word}_{width}{mark}")
            }
            (word, mark)
                if machine.params().any(|param| param == (word, machine.word().into())) =>
            {
                format!("{width}{mark}")
            }
            _ => piece.into(),
        };
        let RuleText { pattern, replacement, condition, dead } = self.retyped(machine, width);
        let [pattern, replacement, condition, dead] = [pattern, replacement, condition, dead]
            .map(|text| text.split_inclusive(is_mark).map(resolve).collect());
        RuleText { pattern, replacement, condition, dead }
    }
}

impl fmt::Display for RuleText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}  =>  {}",
            self.pattern,
            if self.replacement.is_empty() { "(nothing)" } else { &self.replacement }
        )?;
        let unused =
            self.dead_and_unused()[1].split(';').map(str::trim).filter(|part| !part.is_empty());
        let unused = unused.map(|part| match computed(part) {
            Some((register, bits)) => format!("bits {} of {register} are unused", bits.trim()),
            None => format!("{part} is unused"),
        });
        let needs = Vec::from_iter(
            Some(self.condition.clone()).filter(|text| !text.is_empty()).into_iter().chain(unused),
        );
        if needs.is_empty() { Ok(()) } else { write!(f, "  if {}", needs.join(", and ")) }
    }
}

/// The two parts of `r1: C | -C`; `None` for a list such as `r1[31:16]`.
fn computed(part: &str) -> Option<(&str, &str)> {
    part.split_once(':').filter(|(register, _)| !register.contains('['))
}

/// Adds one part of the cell `unused` to `rule`.
fn read_unused(machine: &Machine, part: &str, rule: &mut Rule) -> Result<(), Error> {
    let (registers, bits) =
        computed(part).map_or((part, None), |(register, bits)| (register, Some(bits)));
    let listed = Live::parse(machine, &Source::new("unused", registers))?;
    let bits = bits
        .map(|bits| machine.read_with_names(&Source::new("unused", bits), Expr::parse))
        .transpose()?;
    for register in machine.registers().filter(|&register| listed.contains(register)) {
        if rule.unused.iter().any(|&(other, _)| other == register) {
            return Err(Error::new(format!("unused: {} is listed twice", machine[register].name)));
        }
        rule.unused.push((
            register,
            bits.clone().unwrap_or_else(|| Kind::Number(listed.bits(register).into()).into()),
        ));
    }
    rule.obligation(machine)
        .map(drop)
        .map_err(|error| Error::new(format!("unused: {}", error.brief())))
}
