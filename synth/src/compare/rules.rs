//! Which rules one machine has and the other does not.
//!
//! Two tables also differ by chance, in the constants that were sampled. So a rule counts only if
//! it is no saving at all on the other machine.

use std::borrow::Cow;

use rayon::prelude::*;
use synth_check::{prove, within};
use synth_isa::{Machine, Metric, OpcodeId, Rule};
use synth_reports::RuleText;

use super::added;
use crate::config::CONFIG;

/// A rule that holds and saves something on only one of two machines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnRule {
    /// The rule.
    pub text: RuleText,
    /// Whether the other machine has its pattern, so that it bears on code for both.
    pub is_of_shared_code: bool,
    /// The opcodes in it that the other machine lacks.
    pub needs: Vec<OpcodeId>,
}

/// Those of `machine`'s rules that are not proved to be savings on `other`. The most telling come
/// first: rules about shared code, with short replacements and no conditions.
pub fn own_rules(
    machine: &Machine,
    rules: &[(RuleText, Rule)],
    other: &Machine,
    metric: Metric,
) -> Vec<OwnRule> {
    let added = added(machine, other);
    let examine = |(text, rule): &(RuleText, Rule)| {
        let used = rule.pattern.iter().chain(&rule.replacement).map(|inst| inst.opcode);
        let mut needs: Vec<OpcodeId> = used.filter(|id| added.contains(id)).collect();
        needs.sort_unstable();
        needs.dedup();
        let saves = |machine: &Machine, rule: &Rule| {
            metric.prefers(machine.cost(&rule.replacement), machine.cost(&rule.pattern))
        };
        let other = other.fitted(&text.code().each_ref()).unwrap_or(Cow::Borrowed(other));
        let other = &*other;
        let holds_there = text.parse(other).is_ok_and(|there| {
            saves(other, &there)
                && (needs.is_empty()
                    || matches!(prove(other, there, &within(CONFIG.rule_work)), Ok(Ok(_))))
        });
        let is_of_shared_code = rule.pattern.iter().all(|inst| !added.contains(&inst.opcode));
        let order =
            (!is_of_shared_code, rule.replacement.len(), rule.pattern.len(), text.condition.len());
        (saves(machine, rule) && !holds_there)
            .then(|| (order, OwnRule { text: text.clone(), is_of_shared_code, needs }))
    };
    let mut found: Vec<_> = rules.par_iter().filter_map(examine).collect();
    found.sort_by_key(|&(order, _)| order);
    found.into_iter().map(|(_, rule)| rule).collect()
}
