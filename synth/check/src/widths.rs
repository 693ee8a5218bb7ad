//! Proves rules again at other widths, for a machine whose width is a parameter.
//!
//! A rule holds at a width if its text, read by the machine of that width, is proved there.

use std::borrow::Cow;

use synth_isa::description::Description;
use synth_isa::expr::{Expr, Infix, Kind};
use synth_isa::term::{MAX_WIDTH, Width, mask};
use synth_isa::{Error, Instruction, Machine, Operand, Rule, RuleText};
use synth_solver::Options;

use crate::config::CONFIG;
use crate::{Proved, Verdict, prove, within};

const WIDTHS: [Width; 4] = [8, 16, 32, 64];

/// What a rule comes to at each width that was tried, from the narrowest.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct ByWidth {
    /// Where it holds.
    pub proved: Vec<Width>,
    /// Where it has a counterexample, or cannot even be read.
    pub refuted: Vec<Width>,
    /// Where the solver gave up.
    pub undecided: Vec<Width>,
}

/// A machine, and the same machine at other widths.
#[derive(Clone, Debug)]
pub struct Widths<'a> {
    machine: &'a Machine,
    parameter: Option<String>,
    /// Those of `WIDTHS` come first, from the narrowest.
    others: Vec<Machine>,
}

impl<'a> Widths<'a> {
    /// The width parameter is one that equals the word's width, and changes it.
    pub fn new(description: &Description, params: &[(String, i128)], machine: &'a Machine) -> Self {
        let others = |name: &str| {
            let at = |width: Width| with_word(description, params, name, width);
            WIDTHS
                .into_iter()
                .filter(|&width| width != machine.word())
                .filter_map(at)
                .collect::<Vec<_>>()
        };
        let found = as_wide_as_the_word(machine)
            .map(|name| (Some(name.into()), others(name)))
            .find(|(_, others)| !others.is_empty());
        let (parameter, others) = found.unwrap_or_default();
        Widths { machine, parameter, others }
    }

    /// Also takes in every other width from 1 to 64 that the machine can have.
    pub fn with_all(mut self, description: &Description, params: &[(String, i128)]) -> Self {
        if let Some(name) = &self.parameter {
            let others = (1..=MAX_WIDTH).filter(|&width| width != self.machine.word());
            self.others =
                others.filter_map(|width| with_word(description, params, name, width)).collect();
        }
        self
    }

    /// `machine` with a word of `width`, or as it is if no parameter gives that.
    pub fn machine_at(
        description: &Description,
        params: &[(String, i128)],
        machine: &Machine,
        width: Width,
    ) -> Machine {
        as_wide_as_the_word(machine)
            .find_map(|name| with_word(description, params, name, width))
            .unwrap_or_else(|| machine.clone())
    }

    /// Adds the machine of `width`, if some parameter gives that.
    pub fn add(&mut self, description: &Description, params: &[(String, i128)], width: Width) {
        if self.others.iter().chain([self.machine]).all(|machine| machine.word() != width) {
            self.others.push(Self::machine_at(description, params, self.machine, width));
        }
    }

    /// A rule's text as the machine of `width` reads it, with that machine.
    pub fn read(&self, text: &RuleText, width: Width) -> Result<(Cow<'_, Machine>, Rule), Error> {
        let machine =
            self.others.iter().chain([self.machine]).find(|machine| machine.word() == width);
        let machine = machine.ok_or_else(|| {
            Error::new(format!("{} cannot be {width} bits wide", self.machine.name()))
        })?;
        let text = text.retyped(self.machine, width);
        let machine = machine.fitted(&text.code().each_ref())?;
        let rule = text.parse(&machine)?;
        Ok((machine, rule))
    }

    /// Decides a rule's text at `width`.
    fn decide(&self, text: &RuleText, width: Width, options: &Options) -> Result<Verdict, Error> {
        let _span = tracing::debug_span!("other_width", width).entered();
        let (machine, rule) = self.read(text, width)?;
        Ok(prove(&machine, rule, options)?.err().unwrap_or(Verdict::Equivalent))
    }

    /// The rule and the widths at which it is proved. Numbers such as the width less one are
    /// written with the parameter, if that makes it hold at some other width. `remembered` may give
    /// the widths of a rule's text from an earlier run, in place of working them out.
    pub fn generalize(
        &self,
        rule: Proved<Rule>,
        remembered: impl Fn(&RuleText, &dyn Fn() -> ByWidth) -> Result<ByWidth, Error>,
    ) -> Result<(Proved<Rule>, ByWidth), Error> {
        let Some(parameter) = &self.parameter else { return Ok((rule, ByWidth::default())) };
        let work = if rule.pattern.len() <= CONFIG.short_rule {
            CONFIG.short_width_work
        } else {
            CONFIG.width_work
        };
        let decide_all = |text: &RuleText| {
            let mut widths = ByWidth { proved: vec![self.machine.word()], ..ByWidth::default() };
            for width in self.others.iter().map(Machine::word) {
                match self.decide(text, width, &within(work)) {
                    Ok(Verdict::Equivalent | Verdict::Refines) => widths.proved.push(width),
                    Ok(Verdict::Unknown(_)) => widths.undecided.push(width),
                    Ok(Verdict::Different(_)) | Err(_) => widths.refuted.push(width),
                }
            }
            widths.proved.sort_unstable();
            widths
        };
        let proved_at = |rule: &Rule| {
            let text = RuleText::new(self.machine, rule);
            remembered(&text, &|| decide_all(&text))
        };
        let respelled = rule.respelled(self.machine, |rule| {
            respell(rule, &Expr::name(parameter), self.machine.word())
        });
        if let Some(scaled) = respelled.filter(|scaled| **scaled != *rule) {
            let widths = proved_at(&scaled)?;
            if widths.proved.len() > 1 {
                return Ok((scaled, widths));
            }
        }
        proved_at(&rule).map(|widths| (rule, widths))
    }
}

/// The parameters that may be what sets the width.
fn as_wide_as_the_word(machine: &Machine) -> impl Iterator<Item = &str> {
    machine.params().filter(|&(_, value)| value == machine.word().into()).map(|(name, _)| name)
}

fn with_word(
    description: &Description,
    params: &[(String, i128)],
    parameter: &str,
    width: Width,
) -> Option<Machine> {
    let params: Vec<_> = params.iter().cloned().chain([(parameter.into(), width.into())]).collect();
    description.build(&params).ok().filter(|other| other.word() == width)
}

fn respell(rule: &Rule, parameter: &Expr, width: Width) -> Rule {
    let number = |value: i128| Expr::from(Kind::Number(value));
    let less = |by: i128| Expr::infix(Infix::Sub, parameter, &number(by));
    let sign = || Expr::infix(Infix::Shl, &number(1), &less(1));
    let spell = |value: i128| match i128::from(width) - value {
        _ if width < 8 => None,
        0 => Some(parameter.clone()),
        by @ (1 | 2) => Some(less(by)),
        _ if value == 1 << (width - 1) => Some(sign()),
        _ if value == mask(width - 1).into() => Some(Expr::infix(Infix::Sub, &sign(), &number(1))),
        _ => None,
    };
    let expr = |expr: &Expr| {
        expr.replace_leaves(&|leaf| {
            if let Kind::Number(value) = leaf { spell(*value) } else { None }
        })
    };
    let operand = |operand: &Operand| match operand {
        Operand::Constant(word) => spell((*word).into()).map_or(operand.clone(), Operand::Symbolic),
        Operand::Symbolic(symbolic) => Operand::Symbolic(expr(symbolic)),
        Operand::Register(_) => operand.clone(),
    };
    let instruction = |old: &Instruction| Instruction {
        operands: old.operands.iter().map(operand).collect(),
        ..*old
    };
    let code = |code: &[Instruction]| code.iter().map(instruction).collect();
    Rule {
        pattern: code(&rule.pattern),
        replacement: code(&rule.replacement),
        condition: rule.condition.as_ref().map(expr),
        unused: rule
            .unused
            .iter()
            .map(|(register, bits)| {
                (*register, if bits.names().is_empty() { bits.clone() } else { expr(bits) })
            })
            .collect(),
        ..rule.clone()
    }
}
