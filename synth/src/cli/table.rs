//! Reads the rule table that a command is given.

use rayon::prelude::*;
use synth::corpus::Dataflow;
use synth::isa::{Error, Machine, Metric, Rule};
use synth::reports::{Origin, Table, TableRow};
use synth::rewrite::{Recipe, Rewriter};

use super::tell;

/// Every row with its rule, read for `machine`, or else every error.
pub fn rules<'t>(table: &'t Table, machine: &Machine) -> Result<Vec<(TableRow<'t>, Rule)>, Error> {
    let rows: Vec<TableRow<'_>> = table.rows().collect();
    if let Some(origin) = rows.first().map(|row| row.origin()).transpose()? {
        let own = Origin::new(machine, origin.metric, origin.options.clone());
        if !origin.machine.is_empty() && origin != own {
            let (theirs, ours) = (
                format!("{} {}", origin.machine, origin.params),
                format!("{} {}", own.machine, own.params),
            );
            tell(format_args!(
                "The table was learned for {}; it is read here for {}.",
                theirs.trim(),
                ours.trim()
            ));
        }
    }
    let read: Vec<Result<Rule, Error>> = rows.par_iter().map(|row| row.rule(machine)).collect();
    let mut errors = Error::default();
    let mut rules = Vec::new();
    for (row, rule) in rows.into_iter().zip(read) {
        match rule {
            Ok(rule) => rules.push((row, rule)),
            Err(error) if !errors.is_full() => errors.merge(error),
            Err(_) => {}
        }
    }
    errors.or(rules)
}

/// A rewriter whose rule n is row n. Equalities that save nothing never fire.
pub fn rewriter<'m>(
    table: Option<&Table>,
    dataflow: &Dataflow<'m>,
    metric: Metric,
) -> Result<Rewriter<'m>, Error> {
    let rules = table.map_or(Ok(Vec::new()), |table| rules(table, dataflow.machine))?;
    let recipe = |(row, rule): &(TableRow<'_>, Rule)| {
        if row.is_equality() { None } else { Recipe::new(dataflow, rule) }
    };
    let recipes: Vec<Option<Recipe>> = rules.par_iter().map(recipe).collect();
    let mut rewriter = Rewriter::new(dataflow, metric);
    recipes.into_iter().for_each(|recipe| rewriter.add_recipe(recipe));
    Ok(rewriter)
}
