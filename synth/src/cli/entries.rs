//! A rule table, read for a report or an export.

use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use synth::isa::description::Description;
use synth::isa::{Error, Machine, Rule};
use synth::prove::dataflow;
use synth::reports::{Entry, Origin, Table, TableRow};

use super::flow::flows;
use super::options::{MachineArgs, setting};
use super::table;

/// Every row with its rule and its dataflow, or else every error. The machine must be
/// [fitted](table::fitted).
pub fn entries<'t>(table: &'t Table, machine: &Machine) -> Result<Vec<Entry<'t>>, Error> {
    let dataflow = dataflow(machine);
    let entry =
        |(row, rule): (_, Rule)| Entry { flows: flows(&dataflow, &rule.claim(machine)), row, rule };
    Ok(table::rules(table, machine)?.into_par_iter().map(entry).collect())
}

/// The machine of `--isa`, or else the one that the table names.
pub fn machine(table: &Table, args: &MachineArgs) -> Result<(Description, Machine)> {
    let is_unlike = |row: &TableRow<'_>| {
        let own =
            |row: TableRow<'_>| row.origin().ok().map(|origin| (origin.machine, origin.params));
        own(*row) != own(table.row(0))
    };
    if let Some(row) = table.rows().find(is_unlike) {
        bail!(
            "rule {} is for another machine or other parameters than the first; keep a table for each",
            row.name()
        );
    }
    let origin = table.rows().next().map(TableRow::origin).transpose()?;
    let (name, params) =
        origin.map_or(Default::default(), |Origin { machine, params, .. }| (machine, params));
    named(&name, &params, args)
}

/// The machine of `--isa`, or else `name`: a file in this folder, or a bundled one. If it is
/// `name` either way, it has `params` where `--set` does not say otherwise.
pub fn named(name: &str, params: &str, args: &MachineArgs) -> Result<(Description, Machine)> {
    let description = match &args.isa {
        None if !name.is_empty() => {
            Description::locate(&format!("{name}.toml")).ok().with_context(|| {
                format!("the file is about {name}; say where that is described with --isa")
            })?
        }
        _ => args.description()?,
    };
    let machine = description.build(&args.params.settings)?;
    if machine.name() != name {
        return Ok((description, machine));
    }
    let mut settings: Vec<_> = params.split(' ').filter_map(|own| setting(own).ok()).collect();
    settings.retain(|(own, _)| machine.params().any(|(known, _)| known == own));
    settings.extend(args.params.settings.iter().cloned());
    let machine = description.build(&settings)?;
    Ok((description, machine))
}
