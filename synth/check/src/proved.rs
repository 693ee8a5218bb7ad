//! Proved rules, which are all that a table is written from, and budgets for proving them.

use std::ops::Deref;

use serde::{Deserialize, Serialize};
use synth_isa::{Error, Instruction, Machine, Rule, RuleText};
use synth_program::Dataflow;
use synth_solver::{Answer, Budget, Options, decide};

use crate::config::CONFIG;
use crate::{Verdict, check};

/// Something that was proved. Only this module makes one.
#[derive(Clone, Debug)]
pub struct Proved<T>(T);

impl<T> Deref for Proved<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// The text of a proved rule, to be saved under a key that names its machine and
/// the build of the prover. Only this module makes one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProvedText(RuleText);

impl ProvedText {
    /// The rule, on the machine that it was written for.
    pub fn read(&self, machine: &Machine) -> Result<Proved<Rule>, Error> {
        self.0.parse(machine).map(Proved)
    }

    /// The text as a mere claim, for when another prover made it.
    pub fn claim(&self) -> &RuleText {
        &self.0
    }
}

impl Proved<Rule> {
    /// The rule with every flag on its replacement that is quickly proved, and `example` likewise.
    pub fn tightened(self, machine: &Machine, mut example: Rule) -> (Self, Rule) {
        let with = |code: &[Instruction]| Rule { replacement: code.to_vec(), ..self.0.clone() };
        let holds =
            |code: &[_]| matches!(prove(machine, with(code), &within(CONFIG.flag_work)), Ok(Ok(_)));
        let rule = with(&tightened(machine, &self.replacement, &self.pattern, holds));
        for (inst, general) in example.replacement.iter_mut().zip(&rule.replacement) {
            if machine.relaxations(general.opcode).any(|opcode| opcode == inst.opcode) {
                inst.opcode = general.opcode;
            }
        }
        (Proved(rule), example)
    }

    /// Its text, if what that reads back as is proved.
    pub fn to_text(&self, machine: &Machine) -> Option<ProvedText> {
        let text = RuleText::new(machine, self);
        let read = text.parse(machine).ok()?;
        let holds = read == self.0
            || self.respelled(machine, Rule::clone).is_some()
            || matches!(prove(machine, read, &within(CONFIG.reread_work)), Ok(Ok(_)));
        holds.then_some(ProvedText(text))
    }

    /// The rule as `respell` writes it, if that changes nothing that was proved: every operand
    /// and the condition must lower to the very same terms.
    pub fn respelled(&self, machine: &Machine, respell: impl Fn(&Rule) -> Rule) -> Option<Self> {
        let rule = respell(self);
        let read = RuleText::new(machine, &rule).parse(machine).ok()?;
        let (old, new) = (self.obligation(machine).ok()?, read.obligation(machine).ok()?);
        (old.question() == new.question()).then_some(Proved(rule))
    }
}

/// Options that give the same answer on every run. A unit is very roughly a microsecond.
pub fn within(work: u64) -> Options {
    Options { budget: Budget { work: Some(work), ..Budget::default() }, ..Options::default() }
}

/// The rule, if it is proved, and else the verdict.
pub fn prove(
    machine: &Machine,
    rule: Rule,
    options: &Options,
) -> Result<Result<Proved<Rule>, Verdict>, Error> {
    Ok(match check(&rule.obligation(machine)?, options)? {
        Verdict::Equivalent | Verdict::Refines => Ok(Proved(rule)),
        other => Err(other),
    })
}

/// `code` with as many flags as `holds` allows on each instruction that is not among `kept`.
pub fn tightened(
    machine: &Machine,
    code: &[Instruction],
    kept: &[Instruction],
    holds: impl Fn(&[Instruction]) -> bool,
) -> Vec<Instruction> {
    let mut code = code.to_vec();
    for position in 0..code.len() {
        let with = |opcode| {
            let mut changed = code.clone();
            changed[position].opcode = opcode;
            changed
        };
        let stricter =
            machine.tightenings(code[position].opcode).filter(|_| !kept.contains(&code[position]));
        if let Some(stricter) = stricter.map(with).find(|code| holds(code)) {
            code = stricter;
        }
    }
    code
}

/// The machine's opcodes as dataflow, with what can be proved of each.
pub fn dataflow(machine: &Machine) -> Dataflow<'_> {
    Dataflow::new(machine, |question| {
        matches!(decide(question, &within(CONFIG.opcode_work)), Answer::Equal(_))
    })
}
