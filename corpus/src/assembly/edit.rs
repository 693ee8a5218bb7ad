//! Writes changed functions back into their text. Every other byte stays.

use std::collections::BTreeMap;
use std::ops::Range;

use synth_isa::{Instruction, Machine};

use super::{Assembly, split};
use crate::{Function, Step};

impl Assembly<'_> {
    /// The text, with `functions` in place of the program's own.
    pub fn rewritten(&self, machine: &Machine, functions: &[Function]) -> String {
        let steps = || functions.iter().flat_map(Function::steps);
        let has_spans = self.statements.iter().any(|statement| !statement.span.is_empty());
        if !has_spans && !steps().eq(self.program.functions.iter().flat_map(Function::steps)) {
            return steps()
                .filter_map(Step::instruction)
                .map(|own| machine.print(own) + "\n")
                .collect();
        }
        let mut edits = Vec::new();
        for (old, new) in self.program.functions.iter().zip(functions) {
            if old.steps().eq(new.steps()) {
                continue;
            }
            let (old, mut new) = (by_origin(old), by_origin(new));
            for (origin, before) in old {
                let after = new.remove(&origin).unwrap_or_default();
                edits.extend((after != before).then(|| self.edit(machine, origin, &after)));
            }
        }
        if let Some(architecture) = self.architecture.as_ref().filter(|_| !edits.is_empty()) {
            edits.extend(
                architecture.widened(machine).map(|name| (architecture.span.clone(), name)),
            );
        }
        edits.sort_by_key(|(span, _)| span.start);
        let (text, mut done) = (&self.source.text, 0);
        let mut result = String::with_capacity(text.len());
        for (span, replacement) in edits {
            result.extend([&text[done..span.start.max(done)], &replacement]);
            done = span.end;
        }
        result + &text[done..]
    }

    /// What to put in place of a statement, written in its manner.
    fn edit(
        &self,
        machine: &Machine,
        origin: u64,
        code: &[&Instruction],
    ) -> (Range<usize>, String) {
        let (text, span) = (&self.source.text, self.statements[origin as usize].span.clone());
        let start = text[..span.start].rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let end = text[span.end..].find(['\n', '\r']).map_or(text.len(), |at| span.end + at);
        let (lead, trail) = (&text[start..span.start], text[span.end..end].trim_start());
        let ending = ["\r\n", "\n", "\r"].into_iter().find(|mark| text[end..].starts_with(mark));
        let is_alone =
            lead.trim().is_empty() && (trail.is_empty() || trail.starts_with(machine.comment()));
        if code.is_empty() {
            // A comment stays.
            let next = end - trail.strip_prefix(';').unwrap_or(trail).trim_start().len();
            let whole = start..end + ending.map_or(0, str::len);
            return (
                if is_alone && trail.is_empty() { whole } else { span.start..next },
                String::new(),
            );
        }
        let old = &text[span.clone()];
        let (mnemonic, operands) = split(old);
        let gap =
            Some(&old[mnemonic.len()..old.len() - operands.len()]).filter(|gap| !gap.is_empty());
        let is_tight = operands.contains(',') && !operands.contains(", ");
        let print = |instruction: &&Instruction| match split(&machine.print(instruction)) {
            (mnemonic, "") => mnemonic.to_owned(),
            (mnemonic, own) => [
                mnemonic,
                gap.unwrap_or(" "),
                &own.replace(", ", if is_tight { "," } else { ", " }),
            ]
            .concat(),
        };
        let between =
            if is_alone { format!("{}{lead}", ending.unwrap_or("\n")) } else { "; ".into() };
        (span, code.iter().map(print).collect::<Vec<_>>().join(&between))
    }
}

fn by_origin(function: &Function) -> BTreeMap<u64, Vec<&Instruction>> {
    let mut statements = BTreeMap::<_, Vec<_>>::new();
    for step in function.steps() {
        step.instruction().inspect(|&own| statements.entry(step.origin).or_default().push(own));
    }
    statements
}
