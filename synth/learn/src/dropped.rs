//! What a run found and left out of its table.

use std::fmt;

use synth_isa::RuleText;
use synth_reports::csv_of;

/// A rule, or a candidate for one, that is not in the table.
#[derive(Clone, Debug)]
pub struct Dropped {
    /// It is proved only if the reason says so.
    pub rule: RuleText,
    /// Why it was left out.
    pub reason: Reason,
}

/// Why something was left out.
#[derive(Clone, Debug)]
pub enum Reason {
    /// It is proved, and these rules do as much.
    Needless(Vec<RuleText>),
    /// It is proved, and has only this generality.
    Seldom(f64),
    /// It passed the tests, and works for too few other constants to be worth a proof.
    Narrow,
    /// The solver gave up on it.
    Undecided,
}

impl Reason {
    /// A word for it.
    pub fn name(&self) -> &'static str {
        match self {
            Reason::Needless(_) => "needless",
            Reason::Seldom(_) => "seldom",
            Reason::Narrow => "narrow",
            Reason::Undecided => "undecided",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Reason::Needless(others) if others.is_empty() => {
                f.write_str("proved; removing copies and repeats does as much")
            }
            Reason::Needless(others) => {
                write!(
                    f,
                    "proved; follows from {}",
                    Vec::from_iter(others.iter().map(RuleText::to_string)).join("  and  ")
                )
            }
            Reason::Seldom(generality) => write!(f, "proved; its generality is only {generality}"),
            Reason::Narrow => f.write_str("only tested; it works for few other constants"),
            Reason::Undecided => f.write_str("only tested; the solver gave up"),
        }
    }
}

/// The bytes of a CSV file. It is no table, since most of its rows are not proved.
pub fn dropped_csv(dropped: &[Dropped]) -> Vec<u8> {
    let row = |Dropped { rule, reason }: &Dropped| {
        let [dead, unused] = rule.dead_and_unused();
        [
            &rule.pattern,
            &rule.replacement,
            &rule.condition,
            dead,
            unused,
            reason.name(),
            &reason.to_string(),
        ]
        .map(String::from)
    };
    csv_of(
        &["before", "after", "condition", "dead", "unused", "reason", "detail"],
        dropped.iter().map(row),
    )
}
