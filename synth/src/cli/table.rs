//! Tells the user what to know of the rule table that a command is given.

use synth_isa::{Error, Machine, Metric};
use synth_optimize::rules::{self, Rulebook};
use synth_reports::Table;

use super::tell;

pub fn tell_caveats(table: &Table, machine: &Machine) -> Result<(), Error> {
    rules::caveats(table, machine).map(|all| all.into_iter().for_each(tell))
}

pub fn rulebook<'a>(
    machine: &'a Machine,
    table: Option<&'a Table>,
    metric: Metric,
) -> Result<Rulebook<'a>, Error> {
    table.map(|table| tell_caveats(table, machine)).transpose()?;
    let book = Rulebook::new(machine, table, metric)?;
    if let count @ 1.. = book.left_out() {
        tell(format_args!("{count} of its rules do not fit, and are left out."));
    }
    Ok(book)
}
