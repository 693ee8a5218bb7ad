//! Groups the changes to some programs by what was missed, each cut down to what it needs.

use std::cmp::Reverse;
use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use synth_isa::term::mask;
use synth_isa::{Claim, Instruction, Machine};
use synth_program::Assumption;

use crate::config::CONFIG;
use crate::log::{Gain, Pass};
use crate::memo::Memo;
use crate::replacement::{Replacement, Ruling};

/// Changes that do alike for alike reasons.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The general rule, or else the mnemonics that go and come and what that relies on.
    pub rule: String,
    /// Of all its places, by the weight given.
    pub saving: u64,
    /// The position of each among the gains, with the least case that shows it. The heaviest is first.
    pub places: Vec<(usize, Arc<Replacement>)>,
}

/// Names the general rule that each of some claims is an instance of, where there is one.
pub type RuleNames<'a> = dyn Fn(&[Claim]) -> Vec<Option<String>> + 'a;

/// The replacement of each gain, cut down to what it needs.
pub fn minimized(machine: &Machine, gains: &[&Gain]) -> Vec<Arc<Replacement>> {
    let least = Memo::default();
    let minimized = |gain: &&Gain| match gain.pass {
        // What both sides start with is the invariant, without which the replacement says nothing.
        Pass::StrengthReduction => gain.replacement.clone(),
        _ => least.get(gain.replacement.clone(), || {
            Arc::new(minimize(machine, (*gain.replacement).clone()))
        }),
    };
    gains.par_iter().map(minimized).collect()
}

/// The findings of `gains`, the heaviest first.
pub fn findings(
    machine: &Machine,
    gains: &[&Gain],
    names: &RuleNames<'_>,
    weight: impl Fn(usize) -> u64,
) -> Vec<Finding> {
    let cases = minimized(machine, gains);
    let rewrites: Vec<usize> =
        (0..gains.len()).filter(|&at| gains[at].pass.rewrites_expressions()).collect();
    let claims: Vec<Claim> = rewrites.iter().map(|&at| cases[at].claim(machine)).collect();
    let mut general: FxHashMap<usize, Option<String>> =
        rewrites.into_iter().zip(names(&claims)).collect();
    let mut groups = IndexMap::<String, Vec<_>>::new();
    for (position, case) in cases.into_iter().enumerate() {
        let name = general
            .remove(&position)
            .flatten()
            .unwrap_or_else(|| rule(machine, gains[position], &case));
        groups.entry(name).or_default().push((position, case));
    }
    let finding = |(rule, mut places): (String, Vec<(usize, Arc<Replacement>)>)| {
        places.sort_by_key(|(position, case)| (Reverse(weight(*position)), case.before.len()));
        Finding { rule, saving: places.iter().map(|&(position, _)| weight(position)).sum(), places }
    };
    let mut all: Vec<Finding> = groups.into_iter().map(finding).collect();
    all.sort_by_key(|finding| Reverse((finding.saving, finding.places.len())));
    all
}

/// Drops the instructions that both sides share and the assumptions, and makes registers wholly
/// live, each as far as the case stays proved.
fn minimize(machine: &Machine, mut case: Replacement) -> Replacement {
    let attempt = |case: &mut Replacement, change: &dyn Fn(&mut Replacement)| {
        let mut next = case.clone();
        change(&mut next);
        let written = [machine.written(&next.before), machine.written(&next.after)].concat();
        machine
            .registers()
            .filter(|reg| !written.contains(reg))
            .for_each(|reg| next.live.set(reg, 0));
        if next != *case && next.decide(machine) == Ruling::Proved {
            *case = next;
        }
    };
    let drop_assumptions = |case: &mut Replacement| {
        for position in (0..case.assumptions.len()).rev() {
            attempt(case, &|next| {
                next.assumptions.remove(position);
            });
        }
    };
    drop_assumptions(&mut case);
    let length = case.before.len();
    for position in (0..length).rev().take_while(|_| length <= CONFIG.minimized_length) {
        let shared = case.before[position].clone();
        // With what only it reads dead, a change could seem right that says nothing.
        let reads: Vec<_> = synth_program::reads(machine, &shared).collect();
        let is_changed = |code: &[Instruction], other: &[Instruction]| {
            code.iter()
                .filter(|inst| !other.contains(inst))
                .any(|inst| synth_program::writes(machine, inst).any(|to| reads.contains(&to)))
        };
        if !is_changed(&case.before, &case.after)
            && let Some(twin) = case.after.iter().rposition(|inst| *inst == shared)
        {
            attempt(&mut case, &|next| {
                next.before.remove(position);
                next.after.remove(twin);
            });
        }
    }
    if case.before.len() < length {
        drop_assumptions(&mut case);
    }
    for register in machine.registers() {
        if case.live.contains(register) {
            attempt(&mut case, &|next| next.live.set(register, mask(machine[register].width)));
        }
    }
    case
}

fn rule(machine: &Machine, gain: &Gain, case: &Replacement) -> String {
    let mnemonics = |code: &[Instruction]| -> Vec<String> {
        code.iter()
            .filter_map(|inst| machine.print(inst).split_whitespace().next().map(str::to_owned))
            .collect()
    };
    let (mut removed, mut added) = (mnemonics(&gain.removed), mnemonics(&gain.added));
    let is_same = removed == added;
    // What stands on both sides was only written anew.
    if !is_same {
        removed.retain(|old| {
            added.iter().position(|new| new == old).map(|kept| added.remove(kept)).is_none()
        });
    }
    let list =
        |names: &[String]| if names.is_empty() { "nothing".into() } else { names.join("; ") };
    let mut text = match gain.pass {
        Pass::Renaming if is_same => "another register allows short forms".into(),
        Pass::Renaming => format!("{} => {}, computed in place", list(&removed), list(&added)),
        Pass::Substitution if is_same => format!("{} from another register", list(&removed)),
        Pass::StrengthReduction => {
            format!("{} => {}, as a running sum", list(&removed), list(&added))
        }
        Pass::DeadCode => format!("{} is not used", list(&removed)),
        Pass::Windows | Pass::Peephole | Pass::Substitution | Pass::CopyPropagation => {
            format!("{} => {}", list(&removed), list(&added))
        }
    };
    let known = |assumption: &Assumption| match *assumption {
        Assumption::Bits { register, mask: known, .. }
            if known == mask(machine[register].width) =>
        {
            "a known constant"
        }
        Assumption::Bits { .. } => "known bits",
        Assumption::Extended(..) => "an extended input",
        Assumption::Offset(..) => "a related register",
    };
    let mut context: Vec<&str> = case.assumptions.iter().map(known).collect();
    let is_partial =
        |reg| case.live.contains(reg) && case.live.bits(reg) != mask(machine[reg].width);
    context.extend(machine.registers().any(is_partial).then_some("unused bits"));
    context.sort_unstable();
    context.dedup();
    if !context.is_empty() && !matches!(gain.pass, Pass::Renaming) {
        text += &format!(", given {}", context.join(" and "));
    }
    text
}
