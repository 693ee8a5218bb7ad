//! Reads the rule table that a command is given.

use std::borrow::Cow;

use rayon::prelude::*;
use synth::corpus::Dataflow;
use synth::isa::{Error, Machine, Metric, Rule};
use synth::reports::{Origin, Table, TableRow};
use synth::rewrite::{Recipe, Rewriter};

use super::tell;

/// The machine with the names and forms that the table has. Its faults show when it is read.
pub fn fitted<'m>(table: &Table, machine: &'m Machine) -> Cow<'m, Machine> {
    let mut machine = Cow::Borrowed(machine);
    if machine.values().is_some() {
        let code = table.rows().flat_map(|row| row.text().code());
        code.for_each(|source| _ = machine.to_mut().fit(&source));
    }
    machine
}

/// Every row with its rule, read for `machine`, or else every error.
pub fn rules<'t>(table: &'t Table, machine: &Machine) -> Result<Vec<(TableRow<'t>, Rule)>, Error> {
    tell_if_foreign(table, machine)?;
    Ok(table.rows().zip(Error::all(read(table, machine))?).collect())
}

/// A rewriter whose rule n is row n. Equalities that save nothing never fire, nor do the rules
/// of another machine that this one cannot read.
pub fn rewriter<'m>(
    table: Option<&Table>,
    dataflow: &Dataflow<'m>,
    metric: Metric,
) -> Result<Rewriter<'m>, Error> {
    let mut rewriter = Rewriter::new(dataflow, metric);
    let Some(table) = table else { return Ok(rewriter) };
    let is_foreign = tell_if_foreign(table, dataflow.machine)?;
    let rules = read(table, dataflow.machine);
    let unread = rules.iter().filter(|rule| rule.is_err()).count();
    if unread > 0 && (!is_foreign || unread == rules.len()) {
        return Error::all(rules).map(|_| rewriter);
    } else if unread > 0 {
        tell(format_args!("{unread} of its rules do not fit, and are left out."));
    }
    let recipe = |(position, rule): (usize, &Result<Rule, Error>)| {
        Recipe::new(dataflow, rule.as_ref().ok().filter(|_| !table.row(position).is_equality())?)
    };
    let recipes: Vec<Option<Recipe>> = rules.par_iter().enumerate().map(recipe).collect();
    recipes.into_iter().for_each(|recipe| rewriter.add_recipe(recipe));
    Ok(rewriter)
}

fn read(table: &Table, machine: &Machine) -> Vec<Result<Rule, Error>> {
    (0..table.rows().len())
        .into_par_iter()
        .map(|position| table.row(position).rule(machine))
        .collect()
}

/// Whether the table was learned for another machine, or other parameters.
fn tell_if_foreign(table: &Table, machine: &Machine) -> Result<bool, Error> {
    let Some(theirs) = table.rows().next().map(TableRow::origin).transpose()? else {
        return Ok(false);
    };
    if !theirs.is_complete {
        tell("The table is incomplete: the run that made it was cut short.");
    }
    let ours = Origin::new(machine, theirs.metric, theirs.options.clone());
    let is_foreign = !theirs.machine.is_empty()
        && (&theirs.machine, &theirs.params) != (&ours.machine, &ours.params);
    if is_foreign {
        let [theirs, ours] = [theirs, ours].map(|own| format!("{} {}", own.machine, own.params));
        tell(format_args!(
            "The table was learned for {}; it is read here for {}.",
            theirs.trim(),
            ours.trim()
        ));
    }
    Ok(is_foreign)
}
