//! A rule table that was read from a file: its rules for a machine, ready to apply or to verify.

mod descent;

use std::borrow::Cow;
use std::sync::OnceLock;

use rayon::prelude::*;
use synth_check::dataflow;
use synth_isa::term::Width;
use synth_isa::{Error, Machine, Metric, Rule, RuleText};
use synth_program::Dataflow;
use synth_reports::{Kind, Origin, Table, TableRow};
use synth_search::rewrite::{CompiledRule, Reason, Rewriter};

/// A machine, and the rules to apply to its code.
#[derive(Debug)]
pub struct Rulebook<'a> {
    table: Option<&'a Table>,
    dataflow: Dataflow<'a>,
    rewriter: Rewriter<'a>,
    /// The rules that are judged at each place: those with context, and those that only shorten.
    contextual: Rewriter<'a>,
    /// The most instructions in the pattern of one of those.
    contextual_length: usize,
    metric: Metric,
    left_out: usize,
    /// By rule, where rules are applied at several widths: whether its row lists this width.
    is_listed: Vec<bool>,
    at_least_sizes: OnceLock<Machine>,
}

impl<'a> Rulebook<'a> {
    /// Equalities that save nothing never fire, nor do the rules of another machine that this one
    /// cannot read.
    pub fn new(
        machine: &'a Machine,
        table: Option<&'a Table>,
        metric: Metric,
    ) -> Result<Self, Error> {
        let rules = table.map_or_else(Vec::new, |table| each(table, machine));
        let left_out = rules.iter().filter(|rule| rule.is_err()).count();
        if let Some(table) = table
            && left_out > 0
            && (left_out == rules.len() || foreign(table, machine)?.is_none())
        {
            return Err(Error::all(rules).expect_err("some rule is an error"));
        }
        let rules = rules.into_par_iter().map(Result::ok);
        Ok(Rulebook { left_out, ..Rulebook::compile(machine, table, rules, metric) })
    }

    /// The rules of a table for `base`, once at each of `widths`, on a machine of named values.
    /// Each use is proved, so they are also tried at the widths that they do not list.
    pub(crate) fn at_widths(
        machine: &'a mut Machine,
        base: &Machine,
        table: Option<&'a Table>,
        widths: &[Width],
        metric: Metric,
    ) -> Self {
        let rows = |width| table.into_iter().flat_map(Table::rows).map(move |row| (row, width));
        let rows: Vec<(TableRow<'_>, Width)> = widths.iter().copied().flat_map(rows).collect();
        let texts: Vec<RuleText> =
            rows.par_iter().map(|&(row, width)| row.text().at_width(base, width)).collect();
        texts.iter().flat_map(RuleText::code).for_each(|code| _ = machine.fit(&code));
        let lists = |(row, width): (TableRow<'_>, _)| {
            width == base.word() || row.widths().is_ok_and(|listed| listed.contains(&width))
        };
        let machine = &*machine;
        let rules = texts.par_iter().map(|text| text.parse(machine).ok());
        Rulebook {
            is_listed: rows.into_iter().map(lists).collect(),
            ..Rulebook::compile(machine, table, rules, metric)
        }
    }

    fn compile(
        machine: &'a Machine,
        table: Option<&'a Table>,
        rules: impl IndexedParallelIterator<Item = Option<Rule>>,
        metric: Metric,
    ) -> Self {
        let dataflow = dataflow(machine);
        let compile = |(position, rule): (usize, Option<Rule>)| {
            let (rule, table) = (rule?, table?);
            let kind = Some(table.row(position % table.rows().len()).kind())
                .filter(|&kind| kind != Kind::Equal)?;
            Some((CompiledRule::new(&dataflow, &rule)?, kind == Kind::Shorter))
        };
        let [mut rewriter, mut contextual] = [(); 2].map(|()| Rewriter::new(&dataflow, metric));
        let mut contextual_length = 0;
        for compiled in rules.enumerate().map(compile).collect::<Vec<_>>() {
            let judged =
                compiled.as_ref().filter(|(rule, is_shorter)| *is_shorter || rule.has_context());
            contextual_length =
                contextual_length.max(judged.map_or(0, |(rule, _)| rule.pattern.nodes.len()));
            contextual.add_compiled(judged.map(|(rule, _)| rule.clone()));
            rewriter
                .add_compiled(compiled.filter(|(_, is_shorter)| !is_shorter).map(|(rule, _)| rule));
        }
        let (left_out, is_listed, at_least_sizes) = Default::default();
        Rulebook {
            table,
            dataflow,
            rewriter,
            contextual,
            contextual_length,
            metric,
            left_out,
            is_listed,
            at_least_sizes,
        }
    }

    /// The machine.
    pub fn machine(&self) -> &'a Machine {
        self.dataflow.machine
    }

    /// The cost that is lowered.
    pub fn metric(&self) -> Metric {
        self.metric
    }

    /// The machine's opcodes as dataflow.
    pub fn dataflow(&self) -> &Dataflow<'a> {
        &self.dataflow
    }

    /// The rules, indexed. Its rule n is row n.
    pub fn rewriter(&self) -> &Rewriter<'a> {
        &self.rewriter
    }

    /// The rules that are judged at each place, and the length of their longest pattern.
    pub(crate) fn contextual(&self) -> (&Rewriter<'a>, usize) {
        (&self.contextual, self.contextual_length)
    }

    /// The machine with each opcode at its least size, so that a search also finds what only a
    /// short form gains.
    pub(crate) fn at_least_sizes(&self) -> Dataflow<'_> {
        self.dataflow.repriced(self.at_least_sizes.get_or_init(|| self.machine().at_least_sizes()))
    }

    /// Whether a step is said to be right, so that it is a fault if it is refuted.
    pub(crate) fn vouches_for(&self, reason: Reason) -> bool {
        reason.rule().and_then(|rule| self.is_listed.get(rule)) != Some(&false)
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
    match table.rows().find(|&row| named(row).is_ok_and(|other| other != first)) {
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
    if table
        .rows()
        .next()
        .map(TableRow::origin)
        .transpose()?
        .is_some_and(|origin| !origin.is_complete)
    {
        caveats.push("The table is incomplete: the run that made it was cut short.".into());
    }
    caveats.extend(foreign(table, machine)?.map(|origins| {
        let [theirs, ours] = origins.map(|origin| format!("{} {}", origin.machine, origin.params));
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
    let differs = |origin: &Origin| !origin.machine.is_empty() && !origin.is_machine_of(&ours);
    Ok(theirs.filter(differs).map(|theirs| [theirs, ours]))
}
