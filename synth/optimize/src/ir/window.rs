//! Cuts windows out of a function, and puts their solutions in.

use std::collections::HashMap;
use std::ops::Range;

use synth_corpus::ir::{Body, Definition, with_names};
use synth_isa::{Cost, Metric};

use super::Change;
use super::solve::{Solution, Step};

/// The most instructions in a window whose values nothing else uses.
const MAX_PRIVATE: usize = 6;
/// The most in one that also has values which stay.
const MAX_SHARED: usize = 3;

pub(super) struct Window {
    /// Its code. Inputs are `%a0` and so on, and member n is `%m<n>`.
    pub text: String,
    /// The values that it defines, each after its operands. The last is the root.
    members: Vec<String>,
    /// The function's name for each of the window's.
    names: HashMap<String, String>,
}

impl Window {
    /// The windows that end in `root`, the most promising first.
    pub fn around(body: &Body<'_>, root: &str) -> Vec<Window> {
        if body.definition(root).is_none() || body.is_used_only_by(root, &[]) {
            return Vec::new();
        }
        let private = cone(body, root, MAX_PRIVATE, |own, cone| body.is_used_only_by(own, cone));
        let shared = cone(body, root, MAX_SHARED, |_, _| true);
        let shared = shared.iter().any(|own| !private.contains(own)).then_some(shared);
        [private].into_iter().chain(shared).filter_map(|cone| Window::new(body, &cone)).collect()
    }

    /// `None` if the values depend on each other, as they may in code that cannot be reached.
    fn new(body: &Body<'_>, cone: &[String]) -> Option<Window> {
        let (mut members, mut plain) = (Vec::<String>::new(), HashMap::new());
        let mut lines = Vec::new();
        while members.len() < cone.len() {
            let is_pending =
                |name: &str| cone.iter().any(|own| own == name) && !plain.contains_key(name);
            let is_ready = |name: &&String| {
                is_pending(name) && !definition(body, name).operands().any(|own| is_pending(own.0))
            };
            let name = cone.iter().rev().find(is_ready)?;
            plain.insert(name.clone(), format!("%m{}", members.len()));
            members.push(name.clone());
            lines.push(with_names(&definition(body, name).text, |name| {
                let input = format!("%a{}", plain.len() - members.len());
                plain.entry(name.into()).or_insert(input).clone()
            }));
        }
        let names = plain.into_iter().map(|(own, plain)| (plain, own)).collect();
        Some(Window { text: lines.join("\n"), members, names })
    }

    /// Changes the function, if that pays once the values with other users are counted. Gives the
    /// place of the root, for which the change has no line yet.
    pub fn apply(
        &self,
        body: &mut Body<'_>,
        solution: &Solution,
        metric: Metric,
    ) -> Option<(Range<usize>, Change)> {
        let (root, inner) = self.members.split_last()?;
        let (mut names, mut added, mut cost) = (self.names.clone(), Vec::new(), Cost::default());
        let (mut used, mut stand_in) = (Vec::new(), None);
        for Step { name, text, copy_of, cost: own } in &solution.steps {
            let is_root = self.names.get(name) == Some(root);
            let as_value = |defined: &str| {
                with_names(
                    text,
                    |own| if own == name { defined.into() } else { names[own].clone() },
                )
            };
            let is_same = |member: &&String| {
                let old = definition(body, member);
                old.is_complete && old.text == as_value(member)
            };
            let copied = copy_of.as_ref().map(|word| names.get(word).unwrap_or(word));
            let value = match copied.or_else(|| inner.iter().find(is_same)).cloned() {
                Some(known) => {
                    stand_in = is_root.then(|| known.clone());
                    known
                }
                None => {
                    let value = if is_root { root.clone() } else { body.invent_name() };
                    added.push(as_value(&value));
                    cost = cost + *own;
                    value
                }
            };
            used.push(value.clone());
            names.insert(name.clone(), value);
        }
        let mut dying = vec![root.clone()];
        for member in inner.iter().rev().filter(|&member| !used.contains(member)) {
            dying.extend(body.is_used_only_by(member, &dying).then(|| member.clone()));
        }
        let cost_of = |name: &String| {
            solution.costs[self.members.iter().position(|own| own == name).expect("a member")]
        };
        let saved: Cost = dying.iter().map(cost_of).sum();
        metric.prefers(cost, saved).then_some(())?;
        // What was computed outside a loop does not pay for more work inside it.
        let is_as_hot =
            |own: &&String| !body.runs_more_often(definition(body, root), definition(body, own));
        (!metric.prefers(dying.iter().filter(is_as_hot).map(cost_of).sum(), cost)).then_some(())?;

        let place = body.span(definition(body, root));
        let removed = dying.iter().rev().map(|own| definition(body, own).text.clone()).collect();
        body.replace(root, &added, stand_in.as_deref());
        dying[1..].iter().for_each(|member| body.delete(member));
        let reasons = solution.reasons.clone();
        Some((place, Change { line: 0, reasons, removed: (removed, saved), added: (added, cost) }))
    }
}

fn definition<'a>(body: &'a Body<'_>, name: &str) -> &'a Definition {
    body.definition(name).expect("a member is defined")
}

/// `root`, and the nearest of the values behind it that `joins` lets in.
fn cone(
    body: &Body<'_>,
    root: &str,
    most: usize,
    joins: impl Fn(&str, &[String]) -> bool,
) -> Vec<String> {
    let mut cone = vec![root.to_owned()];
    while cone.len() < most {
        let mut operands = cone.iter().flat_map(|own| definition(body, own).operands());
        let is_next = |name: &str| {
            !cone.iter().any(|own| own == name)
                && body.definition(name).is_some()
                && joins(name, &cone)
        };
        let Some((next, _)) = operands.find(|own| is_next(own.0)) else { break };
        cone.push(next.into());
    }
    cone
}
