//! Each rule's obligation as SMT-LIB, with nothing simplified.

use synth_isa::{Error, Machine};

use super::{Entry, Unfit};
use crate::RuleText;

pub(super) const HEADING: &str = "A rule holds if its answer is unsat.";

/// `reset` rather than `push` and `pop`, under which solvers turn off much of their preprocessing.
pub(super) fn rule(machine: &Machine, entry: &Entry<'_>) -> Result<Result<String, Unfit>, Error> {
    let obligation = entry.rule.obligation(machine).map_err(|error| entry.row.0.locate(&error))?;
    if !obligation.is_one_question() {
        return Ok(Err("involves a choice or an undef input, which no one formula decides"));
    }
    let names: Vec<_> = obligation.start.unknowns().map(|unknown| unknown.name(machine)).collect();
    let script = obligation.question().to_smtlib(|var| names[var.index()].clone());
    let text = RuleText::new(machine, &entry.rule).to_string().replace(char::is_control, " ");
    Ok(Ok(format!("\n; {text}\n(echo \"{}\")\n{script}(reset)\n", entry.name())))
}
