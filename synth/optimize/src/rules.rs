//! A rule table that was read from a file: its rules for a machine, ready to apply or to verify.

use std::borrow::Cow;

use rayon::prelude::*;
use synth_isa::{Error, Machine, Metric, Rule};
use synth_program::Dataflow;
use synth_reports::{Origin, Table, TableRow};

use crate::optimize::Optimizer;
use synth_check::dataflow;
use synth_search::rewrite::{CompiledRule, Reason, Rewriter};

/// A machine, and the rules to apply to its code.
#[derive(Debug)]
pub struct Rulebook<'a> {
    table: Option<&'a Table>,
    dataflow: Dataflow<'a>,
    /// Its rule n is row n.
    rewriter: Rewriter<'a>,
    metric: Metric,
    left_out: usize,
}

impl<'a> Rulebook<'a> {
    /// Equalities that save nothing never fire, nor do the rules of another machine that this one
    /// cannot read.
    pub fn new(
        machine: &'a Machine,
        table: Option<&'a Table>,
        metric: Metric,
    ) -> Result<Self, Error> {
        let dataflow = dataflow(machine);
        let (mut rewriter, mut left_out) = (Rewriter::new(&dataflow, metric), 0);
        if let Some(table) = table {
            let rules = each(table, machine);
            left_out = rules.iter().filter(|rule| rule.is_err()).count();
            if left_out > 0 && (left_out == rules.len() || foreign(table, machine)?.is_none()) {
                return Err(Error::all(rules).expect_err("some rule is an error"));
            }
            let recipe = |(position, rule): (usize, &Result<Rule, Error>)| {
                let rule = rule.as_ref().ok().filter(|_| !table.row(position).is_equality())?;
                CompiledRule::new(&dataflow, rule)
            };
            let recipes: Vec<Option<CompiledRule>> =
                rules.par_iter().enumerate().map(recipe).collect();
            recipes.into_iter().for_each(|recipe| rewriter.add_compiled(recipe));
        }
        Ok(Rulebook { table, dataflow, rewriter, metric, left_out })
    }

    /// The machine.
    pub fn machine(&self) -> &'a Machine {
        self.dataflow.machine
    }

    /// The cost that is lowered.
    pub fn metric(&self) -> Metric {
        self.metric
    }

    /// What applies the rules to straight-line code.
    pub fn optimizer(&self) -> Optimizer<'_> {
        Optimizer { dataflow: &self.dataflow, rewriter: &self.rewriter, metric: self.metric }
    }

    /// The row that a step applied, if it applied one.
    pub fn row(&self, reason: Reason) -> Option<TableRow<'a>> {
        Some(self.table?.row(reason.rule()?))
    }

    /// How many rules are for another machine, and do not fit this one.
    pub fn left_out(&self) -> usize {
        self.left_out
    }
}

/// The machine with the names and forms that the table has. Its faults show when it is read.
pub fn fitted<'m>(table: &Table, machine: &'m Machine) -> Cow<'m, Machine> {
    let mut machine = Cow::Borrowed(machine);
    if machine.values().is_some() {
        let code = table.rows().flat_map(|row| row.text().code());
        code.for_each(|source| _ = machine.to_mut().fit(&source));
    }
    machine
}

/// Every row with its rule, or else every error. The machine must be [`fitted`].
pub fn read<'t>(table: &'t Table, machine: &Machine) -> Result<Vec<(TableRow<'t>, Rule)>, Error> {
    Ok(table.rows().zip(Error::all(each(table, machine))?).collect())
}

/// The name and the parameters of the machine that all rows are for; empty if they name none.
pub fn machine_of(table: &Table) -> Result<(String, String), Error> {
    let named = |row: TableRow<'_>| row.origin().map(|origin| (origin.machine, origin.params));
    let first = table.rows().next().map(named).transpose()?.unwrap_or_default();
    match table.rows().find(|&row| named(row).is_ok_and(|own| own != first)) {
        Some(row) => Err(Error::new(format!(
            "rule {} is for another machine or other parameters than the first; keep a table for each",
            row.name()
        ))),
        None => Ok(first),
    }
}

/// What a user should know who takes `table` for `machine`.
pub fn caveats(table: &Table, machine: &Machine) -> Result<Vec<String>, Error> {
    let mut caveats = Vec::new();
    if table.rows().next().map(TableRow::origin).transpose()?.is_some_and(|own| !own.is_complete) {
        caveats.push("The table is incomplete: the run that made it was cut short.".into());
    }
    caveats.extend(foreign(table, machine)?.map(|origins| {
        let [theirs, ours] = origins.map(|own| format!("{} {}", own.machine, own.params));
        format!("The table was learned for {}; it is read here for {}.", theirs.trim(), ours.trim())
    }));
    Ok(caveats)
}

fn each(table: &Table, machine: &Machine) -> Vec<Result<Rule, Error>> {
    let positions = (0..table.rows().len()).into_par_iter();
    positions.map(|position| table.row(position).rule(machine)).collect()
}

/// The table's origin and `machine`'s, if they differ in name or parameters.
pub fn foreign(table: &Table, machine: &Machine) -> Result<Option<[Origin; 2]>, Error> {
    let theirs = table.rows().next().map(TableRow::origin).transpose()?;
    let ours = Origin::new(machine, Metric::default(), String::new());
    let differs = |own: &Origin| !own.machine.is_empty() && !own.is_machine_of(&ours);
    Ok(theirs.filter(differs).map(|theirs| [theirs, ours]))
}
