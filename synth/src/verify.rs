//! Proves again all that the rows of a table say.

use std::collections::BTreeSet;

use rayon::prelude::*;
use synth_check::{Counterexample, Verdict, Widths, check};
use synth_isa::description::Description;
use synth_isa::term::{MAX_WIDTH, Width};
use synth_isa::{Error, Instruction, Machine, Operand, Rule};
use synth_reports::{Kind, RuleText, Table, TableRow};
use synth_solver::Options;

/// Why a row is not proved, in words that follow its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Something that it says is false.
    Wrong(String),
    /// Nothing is known to be false, but the budget ran out.
    Unknown(String),
}

/// The rows that are not proved: the rule at each width that it lists and at that of `params`, its
/// costs and its example.
/// `options` is called for each question, so that each can have a deadline of its own.
pub fn verify<'t>(
    description: &Description,
    params: &[(String, i128)],
    table: &'t Table,
    options: &(dyn Fn() -> Options + Sync),
) -> Result<Vec<(TableRow<'t>, Fault)>, Error> {
    let asked = description.build(params)?;
    // Types, costs and examples are written for the table's width, so it is read at that.
    let word = learned_word(description, table, &asked)?.unwrap_or(asked.word());
    let machine = Widths::machine_at(description, params, &asked, word);
    let machine = &*synth_optimize::rules::fitted(table, &machine);
    let (mut widths, mut listed) = (Widths::new(description, params, machine), BTreeSet::new());
    for row in table.rows() {
        listed.extend(row.widths()?.into_iter().filter(|&width| width <= MAX_WIDTH));
    }
    listed
        .into_iter()
        .chain([asked.word()])
        .for_each(|width| widths.add(description, params, width));
    let verifier = Verifier {
        machine,
        widths,
        asked: asked.word(),
        options,
        has_examples: synth_optimize::rules::foreign(table, machine)?.is_none(),
    };
    let examine = |(row, rule)| Ok(verifier.fault(row, &rule)?.map(|fault| (row, fault)));
    let rules = synth_optimize::rules::read(table, machine)?.into_par_iter().with_max_len(8);
    rules.map(examine).filter_map(Result::transpose).collect()
}

/// The width of the word that the table was learned for, if it was learned for `machine`.
fn learned_word(
    description: &Description,
    table: &Table,
    machine: &Machine,
) -> Result<Option<Width>, Error> {
    let Some([origin, _]) = synth_optimize::rules::foreign(table, machine)? else {
        return Ok(None);
    };
    let setting = |text: &str| {
        let (name, value) = text.split_once('=')?;
        Some((name.to_owned(), value.parse().ok()?))
    };
    let params: Vec<_> = origin.params.split(' ').filter_map(setting).collect();
    let is_named = origin.machine == machine.name() && !params.is_empty();
    Ok(description.build(&params).ok().filter(|_| is_named).map(|learned| learned.word()))
}

struct Verifier<'a> {
    machine: &'a Machine,
    widths: Widths<'a>,
    /// The width of the machine that the user named.
    asked: Width,
    options: &'a (dyn Fn() -> Options + Sync),
    /// An example has the constants of one machine, and says nothing of another.
    has_examples: bool,
}

impl Verifier<'_> {
    fn fault(&self, row: TableRow<'_>, rule: &Rule) -> Result<Option<Fault>, Error> {
        let at_word =
            self.proof(self.machine, rule, "", "").map_err(|error| row.0.locate(&error))?;
        let others = BTreeSet::from_iter(row.widths()?.into_iter().chain([self.asked]));
        let others = others.into_iter().filter(|&width| width != self.machine.word());
        let faults = at_word
            .into_iter()
            .chain(self.cost(row, rule)?)
            .chain(others.filter_map(|width| self.at_width(row, width)))
            .chain(std::iter::once_with(|| self.example(row, rule)).flatten());
        let mut unknown = None;
        for fault in faults {
            match fault {
                Fault::Wrong(_) => return Ok(Some(fault)),
                Fault::Unknown(_) => unknown = unknown.or(Some(fault)),
            }
        }
        Ok(unknown)
    }

    /// `subject` leads up to what is said of `rule`, and `place` follows it.
    fn proof(
        &self,
        machine: &Machine,
        rule: &Rule,
        subject: &str,
        place: &str,
    ) -> Result<Option<Fault>, Error> {
        let (options, obligation) = ((self.options)(), rule.obligation(machine)?);
        Ok(match check(&obligation, &options) {
            Ok(Verdict::Equivalent | Verdict::Refines) => None,
            Ok(Verdict::Different(inputs)) => {
                let claim = rule.claim(machine);
                let example = Counterexample::within(&claim, &obligation, inputs, &options.budget);
                Some(Fault::Wrong(format!("{subject}is wrong{place}\n{example}")))
            }
            Ok(Verdict::Unknown(_)) => {
                Some(Fault::Unknown(format!("{subject}is not decided{place} in the time allowed")))
            }
            Err(_) => {
                Some(Fault::Wrong(format!("{subject}has a condition that nothing meets{place}")))
            }
        })
    }

    fn cost(&self, row: TableRow<'_>, rule: &Rule) -> Result<Option<Fault>, Error> {
        let [before, after] =
            [&rule.pattern, &rule.replacement].map(|code| self.machine.cost(code));
        let metric = row.origin()?.metric;
        let cause = match row.wrong_cost(self.machine, rule) {
            Some(column) => format!("does not cost what `{column}` says"),
            None if row.kind() != Kind::Cheaper || metric.prefers(after, before) => {
                return Ok(None);
            }
            None => format!(
                "saves no {metric}, and is not marked `equal`, `canonical` or `shorter` in the column `kind`"
            ),
        };
        Ok(Some(Fault::Wrong(cause)))
    }

    fn at_width(&self, row: TableRow<'_>, width: Width) -> Option<Fault> {
        let place = format!(" at {width} bits");
        let read = self.widths.read(&row.text(), width);
        read.and_then(|(machine, rule)| self.proof(&machine, &rule, "", &place)).unwrap_or_else(
            |error| Some(Fault::Wrong(format!("cannot be read{place}: {}", error.brief()))),
        )
    }

    /// An example must have the rule's instructions, and is proved on its own.
    fn example(&self, row: TableRow<'_>, rule: &Rule) -> Option<Fault> {
        let [pattern, replacement] =
            ["example_pattern", "example_replacement"].map(|column| row.0.cell(column).to_owned());
        if !self.has_examples || (pattern.is_empty() && replacement.is_empty()) {
            return None;
        }
        let text = RuleText { pattern, replacement, condition: String::new(), dead: String::new() };
        let examine = || {
            let machine = &*self.machine.fitted(&text.code().each_ref())?;
            let Rule { pattern, replacement, .. } = text.parse(machine)?;
            let example = rule.instance(machine, pattern, replacement);
            if example == *rule {
                Ok(None)
            } else if is_instance(&example.pattern, &rule.pattern)
                && is_instance(&example.replacement, &rule.replacement)
            {
                self.proof(machine, &example, &format!("has the example {text}, which "), "")
            } else {
                Ok(Some(Fault::Wrong(format!("has the example {text}, which is other code"))))
            }
        };
        examine().unwrap_or_else(|error: Error| {
            Some(Fault::Wrong(format!("has an example that cannot be read: {}", error.brief())))
        })
    }
}

fn is_instance(code: &[Instruction], general: &[Instruction]) -> bool {
    // Constants are left to the proof, since a shift by -1 may be one by 31.
    let fits = |(given, general): (&Operand, &Operand)| {
        given == general || !matches!(general, Operand::Register(_))
    };
    code.len() == general.len()
        && code.iter().zip(general).all(|(given, general)| {
            given.opcode == general.opcode && given.operands.iter().zip(&general.operands).all(fits)
        })
}
