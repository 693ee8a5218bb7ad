//! Splits a function's def-use graph into its connected parts, each as straight-line code.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};
use synth_isa::term::Width;

use super::{Body, Definition};
use crate::config::CONFIG;
use crate::ir::{defined, is_debug, with_names};

/// Values that are computed from each other, wherever they are defined.
#[derive(Clone, Debug)]
pub struct Region {
    /// The same for every naming of them.
    pub code: RegionCode,
    /// The function's name for each name of the code.
    pub names: FxHashMap<String, String>,
}

/// A region as straight-line code with canonical names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegionCode {
    /// One instruction on each line.
    pub text: String,
    /// The positions of the instructions whose values must stay.
    pub live_out: Vec<usize>,
    /// The widths of its values, in rising order.
    pub widths: Vec<Width>,
}

type Member<'b> = (&'b str, &'b Definition);

impl Body<'_> {
    /// A value that is used above its definition is in none, so the text's order is a topological
    /// one. That also breaks the cycles that unreachable code may have.
    pub fn regions(&self) -> Vec<Region> {
        let mut values: Vec<Member<'_>> =
            self.definitions.iter().map(|(name, def)| (&**name, def)).collect();
        values.retain(|(_, def)| {
            let mut operands = def.operands().filter_map(|name| self.definitions.get(name));
            operands.all(|operand| self.order(operand.line) < self.order(def.line))
        });
        values.sort_by_key(|(_, def)| self.order(def.line));
        let positions: FxHashMap<&str, usize> =
            values.iter().map(|&(name, _)| name).zip(0..).collect();
        let mut sets = UnionFind::new(values.len());
        for (user, (_, def)) in values.iter().enumerate() {
            def.operands()
                .filter_map(|name| positions.get(name))
                .for_each(|&operand| _ = sets.union(user, operand));
        }
        let mut parts = BTreeMap::<usize, Vec<Member<'_>>>::new();
        for (set, value) in sets.into_labeling().into_iter().zip(values) {
            parts.entry(set).or_default().push(value);
        }
        parts
            .values()
            .flat_map(|part| part.chunks(CONFIG.region_values))
            .map(|members| self.region(members))
            .collect()
    }

    fn region(&self, members: &[Member<'_>]) -> Region {
        // Each width is numbered by itself, so that a machine needs few names to read all regions.
        let (mut plain, mut counts) =
            (FxHashMap::<String, String>::default(), BTreeMap::<Width, usize>::new());
        let mut lines = Vec::new();
        for (_, def) in members {
            for (place, width) in &def.values {
                plain.entry(def.text[place.clone()].into()).or_insert_with(|| {
                    let count = counts.entry(*width).or_default();
                    *count += 1;
                    format!("%r{width}.{count}")
                });
            }
            lines.push(with_names(&def.text, |name| {
                plain.get(name).map_or(name, |plain| plain).into()
            }));
        }
        // What is computed outside a loop must not pay for more work inside it, so it counts as needed.
        let inside: FxHashMap<usize, &Definition> =
            members.iter().map(|&(_, def)| (def.line, def)).collect();
        let stays = |(name, def): Member<'_>| {
            self.users_of(name)
                .any(|line| inside.get(&line).is_none_or(|user| self.runs_more_often(user, def)))
        };
        let code = RegionCode {
            text: lines.join("\n"),
            live_out: (0..members.len()).filter(|&at| stays(members[at])).collect(),
            widths: counts.into_keys().collect(),
        };
        Region { code, names: plain.into_iter().map(|(name, plain)| (plain, name)).collect() }
    }

    /// The lines that use a value. Debug information only mentions it.
    pub(super) fn users_of(&self, name: &str) -> impl Iterator<Item = usize> {
        let is_use = |text: &str| defined(text).is_some() || !is_debug(text);
        let lines = self.users.get(name).into_iter().flat_map(BTreeSet::iter).copied();
        lines.filter(move |&line| self.lines[line].text.as_deref().is_some_and(is_use))
    }

    /// Whether `late` can run again before `early`, which dominates it, does.
    fn runs_more_often(&self, late: &Definition, early: &Definition) -> bool {
        let [late, early] = [late, early].map(|def| self.lines[def.line].block);
        let (mut pending, mut seen) = (vec![late], FxHashSet::from_iter([early]));
        while let Some(block) = pending.pop().filter(|_| late != early) {
            for next in
                self.blocks.neighbors(block).filter(|&next| self.blocks[next] == self.blocks[late])
            {
                if next == late || seen.len() > CONFIG.loop_blocks {
                    return true;
                }
                pending.extend(seen.insert(next).then_some(next));
            }
        }
        false
    }
}
