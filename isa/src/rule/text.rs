//! A rule as text, as tables and saved work hold it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Rule;
use crate::term::mask;
use crate::{Claim, Error, Machine, Source};

/// The most instructions on a side of a rule.
const MAX_SIDE: usize = 256;

/// A rule as its cells spell it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleText {
    /// Instructions, with `;` between them.
    pub pattern: String,
    /// Instructions, with `;` between them; empty for nothing.
    pub replacement: String,
    /// Empty if there is none.
    pub condition: String,
    /// Registers, with spaces between them.
    pub dead: String,
}

impl RuleText {
    /// Prints a rule.
    pub fn new(machine: &Machine, rule: &Rule) -> Self {
        let dead: Vec<&str> =
            rule.dead.iter().map(|&register| machine[register].name.as_str()).collect();
        let condition = rule.condition.as_ref().map_or(String::new(), ToString::to_string);
        RuleText {
            pattern: machine.print_all(&rule.pattern),
            replacement: machine.print_all(&rule.replacement),
            // A spreadsheet would take a leading sign for a formula.
            condition: if condition.starts_with('-') {
                format!("({condition})")
            } else {
                condition
            },
            dead: dead.join(" "),
        }
    }

    /// Reads it as a claim about `machine`.
    pub fn parse(&self, machine: &Machine) -> Result<Rule, Error> {
        let dead = Source::new("dead", if self.dead.is_empty() { "none" } else { &self.dead });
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
            return Err(Error::new("dead: a temporary is a whole register"));
        }
        Ok(Rule { pattern: before, replacement: after, condition: assumptions.pop(), dead })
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
        if self.condition.is_empty() { Ok(()) } else { write!(f, "  if {}", self.condition) }
    }
}
