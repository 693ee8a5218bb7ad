//! Rules as egg's patterns, over a language with an operator for each opcode.
//!
//! Memory and the stack are values, as in a dataflow graph. A rule with several results becomes
//! a multi-pattern. Conditions and arithmetic on immediates need Rust, which no text can carry.

use std::collections::{BTreeMap, BTreeSet};

use synth_isa::expr::Kind;
use synth_isa::{Immediate, Machine, OpcodeId, Operand, OperandType};

use super::{Entry, Unfit};
use crate::config::CONFIG;
use crate::{Flow, FlowWire};

pub(super) const HEADING: &str = "Each line is `name: searcher => applier`.";

/// The operator of each opcode.
pub(super) struct Language(BTreeMap<OpcodeId, String>);

impl Language {
    /// Opcodes that share a mnemonic are told apart by their operands, as in `add.rri`, and
    /// failing that by a number.
    pub(super) fn new(machine: &Machine) -> Self {
        let mut forms = BTreeMap::<&str, usize>::new();
        machine.opcodes().for_each(|id| *forms.entry(machine[id].mnemonic()).or_default() += 1);
        let mut taken = BTreeSet::new();
        let operator = |id: OpcodeId| {
            let mut name = word(machine[id].mnemonic());
            if forms[machine[id].mnemonic()] > 1 {
                let letter = |kind: &_| if let OperandType::Register(_) = kind { 'r' } else { 'i' };
                name.push('.');
                name.extend(machine[id].operands().iter().map(letter));
            }
            let numbered = (2..).map(|number| format!("{name}.{number}"));
            let mut names = std::iter::once(name.clone()).chain(numbered);
            (id, names.find(|name| taken.insert(name.clone())).expect("an endless range"))
        };
        Language(machine.opcodes().map(operator).collect())
    }

    pub(super) fn rule(&self, entry: &Entry<'_>) -> Result<String, Unfit> {
        let is_short = |sides: &&[Flow; 2]| {
            sides.iter().all(|side| side.nodes.len() <= CONFIG.egg_instructions)
        };
        let [before, after] = entry.flows.as_ref().filter(is_short).ok_or("is too long")?;
        if entry.rule.condition.is_some() || !entry.rule.unused.is_empty() {
            return Err("has a condition");
        }
        let (mut bound, mut used) = (Vec::new(), Vec::new());
        let (mut searchers, mut appliers) = (Vec::new(), Vec::new());
        for ((_, old), (_, new)) in before.outputs.iter().zip(&after.outputs) {
            let (old, new) =
                (self.term(before, old, &mut bound)?, self.term(after, new, &mut used)?);
            if old.starts_with('?') {
                return Err("sets a place that its pattern leaves alone");
            }
            searchers.push(old);
            appliers.push(new);
        }
        for (name, kind) in &used {
            let mut sources = bound.iter().filter(|(known, _)| known == name).peekable();
            sources.peek().ok_or("uses a value that its pattern does not")?;
            let fits = |(_, source): &Variable| match (source, kind) {
                (Some(source), Some(kind)) => source.width == kind.width && holds(kind, source),
                _ => true,
            };
            if !sources.any(fits) {
                return Err("needs an immediate to fit a narrower range");
            }
        }
        if searchers == appliers {
            return Err("changes nothing in a dataflow graph");
        }
        let [searcher, applier] = [searchers, appliers].map(|terms| match &terms[..] {
            [only] => only.clone(),
            _ => {
                let bind = |(n, term)| format!("?{n} = {term}");
                terms.iter().enumerate().map(bind).collect::<Vec<_>>().join(", ")
            }
        });
        Ok(format!("{}: {searcher} => {applier}\n", entry.name()))
    }

    /// Adds the term's variables to `variables`. A second result of `op` is `op/1`.
    fn term(
        &self,
        flow: &Flow,
        wire: &FlowWire,
        variables: &mut Vec<Variable>,
    ) -> Result<String, Unfit> {
        let name = wire.name().unwrap_or_default();
        let kind = match wire {
            &FlowWire::Result(node, result) => {
                let (opcode, args) = &flow.nodes[node];
                let mut term = format!("({}", self.0[opcode]);
                if result > 0 {
                    term += &format!("/{result}");
                }
                for arg in args {
                    term += &format!(" {}", self.term(flow, arg, variables)?);
                }
                return (term.len() < CONFIG.egg_bytes).then(|| term + ")").ok_or("is too long");
            }
            FlowWire::Fixed(_) => return Ok(word(&name)),
            FlowWire::Input(_) => None,
            FlowWire::Immediate(Operand::Symbolic(expr), kind) => match expr.kind() {
                Kind::Name(_) => Some(*kind),
                _ => return Err("computes an immediate"),
            },
            FlowWire::Immediate(..) => return Ok(name),
        };
        let variable = format!("?{}", word(&name));
        variables.push((name, kind));
        Ok(variable)
    }
}

/// A name, and for a symbol what its operand can hold.
type Variable = (String, Option<Immediate>);

/// Whether every value of `source` can stand in `target`.
fn holds(target: &Immediate, source: &Immediate) -> bool {
    let is_within = target.min <= source.min && source.max <= target.max;
    let is_aligned = (source.min - target.min) % i128::from(target.step) == 0;
    target.is_any_word() || (is_within && is_aligned && target.step <= source.step)
}

/// A name with nothing in it that egg's syntax uses.
fn word(name: &str) -> String {
    let plain = |c: char| match c.is_alphanumeric() || "_.".contains(c) {
        true => c.to_string(),
        false => format!("%{:02x}", u32::from(c)),
    };
    name.chars().map(plain).collect()
}
