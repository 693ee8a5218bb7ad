//! Checks an LRAT refutation. It shares no code with the solver, and reads only text.
//!
//! The formula's clauses are numbered from 1. Each line of the refutation either deletes
//! clauses, or adds one with a list of hints. Suppose every literal of the new clause false:
//! each hint in turn must then have just one literal that is not false, which becomes true,
//! until a hint has none. The refutation must add the empty clause. Steps that need more than
//! this (RAT steps) are rejected; varisat makes none.

use rustc_hash::{FxHashMap, FxHashSet};

/// Why a certificate proves nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// It may be sound, but it is about something else.
    #[error("its formula is not the one for this question")]
    OtherFormula,
    /// The line with this number is neither an addition nor a deletion.
    #[error("line {0} is not a step of an LRAT proof")]
    Malformed(usize),
    /// The clause on the line with this number does not follow from its hints.
    #[error("the clause on line {0} does not follow from its hints")]
    Unjustified(usize),
    /// Every step is right, but none is the empty clause.
    #[error("it ends before reaching a contradiction")]
    Incomplete,
}

type Clauses = FxHashMap<i64, Vec<i64>>;

/// `cnf` is a header line, then one clause a line.
pub fn check(cnf: &str, lrat: &str) -> Result<(), Rejection> {
    let mut clauses = Clauses::default();
    for (id, line) in (1..).zip(cnf.lines().skip(1)) {
        let [clause] = lists(line).ok_or(Rejection::OtherFormula)?;
        clauses.insert(id, clause);
    }
    for (number, line) in (1..).zip(lrat.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let malformed = || Rejection::Malformed(number);
        let (id, step) = line.trim_start().split_once(' ').ok_or_else(malformed)?;
        let id: i64 = id.parse().map_err(|_| malformed())?;
        if let Some(deleted) = step.trim_start().strip_prefix('d') {
            let [deleted] = lists(deleted).ok_or_else(malformed)?;
            deleted.iter().for_each(|id| drop(clauses.remove(id)));
            continue;
        }
        let [clause, hints] = lists(step).ok_or_else(malformed)?;
        if !follows(&clauses, &clause, &hints) {
            return Err(Rejection::Unjustified(number));
        } else if clause.is_empty() {
            return Ok(());
        }
        clauses.insert(id, clause);
    }
    Err(Rejection::Incomplete)
}

fn follows(clauses: &Clauses, clause: &[i64], hints: &[i64]) -> bool {
    let mut false_literals: FxHashSet<i64> = clause.iter().copied().collect();
    for hint in hints {
        let Some(hint) = clauses.get(hint) else { return false };
        let mut open = hint.iter().filter(|literal| !false_literals.contains(literal));
        match (open.next(), open.next()) {
            (None, _) => return true,
            (Some(&forced), None) => false_literals.insert(-forced),
            (Some(_), Some(_)) => return false,
        };
    }
    false
}

/// Exactly `N` lists of numbers, each ended by a 0.
fn lists<const N: usize>(text: &str) -> Option<[Vec<i64>; N]> {
    let number = |word: &str| word.parse().ok().filter(|&number| number != i64::MIN);
    let numbers: Vec<i64> = text.split_ascii_whitespace().map(number).collect::<Option<_>>()?;
    let lists = numbers.strip_suffix(&[0])?.split(|&number| number == 0);
    lists.map(<[i64]>::to_vec).collect::<Vec<_>>().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL_FOUR: &str = "p cnf 2 4\n1 2 0\n1 -2 0\n-1 2 0\n-1 -2 0\n";

    #[test]
    fn only_a_whole_and_justified_refutation_is_accepted() {
        use Rejection::*;
        for (lrat, expected) in [
            ("5 1 0 1 2 0\n5 d 1 2 0\n6 0 5 3 4 0\n", Ok(())),
            ("", Err(Incomplete)),
            ("5 1 0 1 2 0\n", Err(Incomplete)),
            ("5 0 0\n", Err(Unjustified(1))),
            ("5 0 1 2 3 4 0\n", Err(Unjustified(1))),
            ("5 1 0 1 0\n", Err(Unjustified(1))),
            ("5 -1 0 1 2 0\n", Err(Unjustified(1))),
            ("5 1 0 1 -2 0\n", Err(Unjustified(1))),
            ("5 1 0 5 0\n", Err(Unjustified(1))),
            ("4 d 2 0\n5 1 0 1 2 0\n", Err(Unjustified(2))),
            ("5 1 0 1 2\n", Err(Malformed(1))),
            ("5 one 0 1 2 0\n", Err(Malformed(1))),
            ("5 -9223372036854775808 0 1 0\n", Err(Malformed(1))),
        ] {
            assert_eq!(check(ALL_FOUR, lrat), expected, "{lrat}");
        }
    }
}
