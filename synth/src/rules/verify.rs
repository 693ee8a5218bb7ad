//! Proves again all that the rows of a table say.

use rayon::prelude::*;
use synth_isa::description::Description;
use synth_isa::{Error, Instruction, Machine, Operand, Rule};
use synth_reports::{RuleText, Table, TableRow};
use synth_solver::Options;

use crate::check::{Counterexample, Verdict, check};
use crate::learn::Widths;

/// Why a row is not proved, in words that follow its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Something that it says is false.
    Wrong(String),
    /// Nothing is known to be false, but the budget ran out.
    Unknown(String),
}

/// The rows that are not proved: the rule at each width that it lists, its costs and its example.
/// `options` is called for each question, so that each can have a deadline of its own.
pub fn verify<'t>(
    description: &Description,
    params: &[(String, i128)],
    table: &'t Table,
    options: &(dyn Fn() -> Options + Sync),
) -> Result<Vec<(TableRow<'t>, Fault)>, Error> {
    let machine = description.build(params)?;
    let machine = &*super::fitted(table, &machine);
    let verifier = Verifier {
        machine,
        widths: Widths::new(description, params, machine),
        options,
        has_examples: super::foreign(table, machine)?.is_none(),
    };
    let examine = |(row, rule)| Ok(verifier.fault(row, &rule)?.map(|fault| (row, fault)));
    let rules = super::read(table, machine)?.into_par_iter().with_max_len(8);
    rules.map(examine).filter_map(Result::transpose).collect()
}

struct Verifier<'a> {
    machine: &'a Machine,
    widths: Widths<'a>,
    options: &'a (dyn Fn() -> Options + Sync),
    /// An example has the constants of one machine, and says nothing of another.
    has_examples: bool,
}

impl Verifier<'_> {
    fn fault(&self, row: TableRow<'_>, rule: &Rule) -> Result<Option<Fault>, Error> {
        let own = self.proof(self.machine, rule, "").map_err(|error| row.0.locate(&error))?;
        let others = row.widths()?.into_iter().filter(|&width| width != self.machine.word());
        let faults = own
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

    /// `subject` leads up to what is said of `rule`.
    fn proof(&self, machine: &Machine, rule: &Rule, subject: &str) -> Result<Option<Fault>, Error> {
        let obligation = rule.obligation(machine)?;
        Ok(match check(&obligation, &(self.options)()) {
            Ok(Verdict::Equivalent | Verdict::Refines) => None,
            Ok(Verdict::Different(inputs)) => {
                let example = Counterexample::new(&rule.claim(machine), &obligation, inputs);
                Some(Fault::Wrong(format!("{subject}is wrong\n{example}")))
            }
            Ok(Verdict::Unknown(_)) => {
                Some(Fault::Unknown(format!("{subject}is not decided in the time allowed")))
            }
            Err(_) => Some(Fault::Wrong(format!("{subject}has a condition that nothing meets"))),
        })
    }

    fn cost(&self, row: TableRow<'_>, rule: &Rule) -> Result<Option<Fault>, Error> {
        let [before, after] = [&rule.pattern, &rule.replacement].map(|own| self.machine.cost(own));
        let metric = row.origin()?.metric;
        let cause = match row.wrong_cost(self.machine, rule) {
            Some(column) => format!("does not cost what `{column}` says"),
            None if row.is_equality() || metric.prefers(after, before) => return Ok(None),
            None => format!("saves no {metric}, and is not marked `equal`"),
        };
        Ok(Some(Fault::Wrong(cause)))
    }

    fn at_width(&self, row: TableRow<'_>, width: u32) -> Option<Fault> {
        Some(match self.widths.decide(&row.text(), width, &(self.options)()) {
            Ok(Verdict::Equivalent | Verdict::Refines) => return None,
            Ok(Verdict::Different(_)) => Fault::Wrong(format!("is wrong at {width} bits")),
            Ok(Verdict::Unknown(_)) => {
                Fault::Unknown(format!("is not decided at {width} bits in the time allowed"))
            }
            Err(error) => {
                Fault::Wrong(format!("cannot be read at {width} bits: {}", error.brief()))
            }
        })
    }

    /// An example must have the rule's instructions, and is proved on its own.
    fn example(&self, row: TableRow<'_>, rule: &Rule) -> Option<Fault> {
        let [pattern, replacement] =
            ["example_pattern", "example_replacement"].map(|column| row.0.cell(column).to_owned());
        if !self.has_examples || (pattern.is_empty() && replacement.is_empty()) {
            return None;
        }
        let text = RuleText { pattern, replacement, condition: String::new(), ..row.text() };
        let examine = || {
            let machine = &*self.machine.fitted(&text.code().each_ref())?;
            let example = text.parse(machine)?;
            if example == *rule {
                Ok(None)
            } else if is_instance(&example.pattern, &rule.pattern)
                && is_instance(&example.replacement, &rule.replacement)
            {
                self.proof(machine, &example, &format!("has the example {text}, which "))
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
    let fits = |(own, general): (&Operand, &Operand)| {
        own == general || !matches!(general, Operand::Register(_))
    };
    code.len() == general.len()
        && code.iter().zip(general).all(|(own, general)| {
            own.opcode == general.opcode && own.operands.iter().zip(&general.operands).all(fits)
        })
}
