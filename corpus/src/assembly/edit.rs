//! Writes changed functions back into their text. Every other byte stays.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashSet;
use synth_isa::{Instruction, Machine, Operand};
use synth_program::{Function, Step, writes};

use super::{Assembly, split};

const LINE_ENDS: [char; 2] = ['\n', '\r'];

impl Assembly<'_> {
    /// The text, with `functions` in place of the program's own.
    pub fn rewritten(&self, machine: &Machine, functions: &[Function]) -> String {
        let steps = || functions.iter().flat_map(Function::steps);
        let has_spans = self.statements.iter().any(|statement| !statement.span.is_empty());
        if !has_spans && !steps().eq(self.program.functions.iter().flat_map(Function::steps)) {
            return steps()
                .filter_map(Step::instruction)
                .map(|inst| machine.print(inst) + "\n")
                .collect();
        }
        let mut edits = Vec::new();
        for (old, new) in self.program.functions.iter().zip(functions) {
            if old.steps().eq(new.steps()) {
                continue;
            }
            let (old, new) = (by_origin(old), by_origin(new));
            let mut rest = &new[..];
            for before in old.chunk_by(|a, b| a.0 == b.0) {
                let (origin, last) = before[before.len() - 1];
                let after;
                (after, rest) =
                    rest.split_at(rest.iter().take_while(|step| step.0 <= origin).count());
                if after != before {
                    let code: Vec<&Instruction> = after.iter().map(|step| step.1).collect();
                    edits.push(self.edit(machine, origin, &code, heir(machine, last, &code)));
                }
            }
        }
        if let (Some(architecture), added @ [_, ..]) =
            (&self.architecture, &self.added_extensions(machine, functions)[..])
        {
            edits.push((architecture.span.clone(), architecture.widened(added)));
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

    /// The extensions that new instructions of `functions` need, and that the text does not state.
    pub fn added_extensions(&self, machine: &Machine, functions: &[Function]) -> Vec<String> {
        let Some(architecture) = &self.architecture else { return Vec::new() };
        let mut opcodes = BTreeSet::new();
        for (old, new) in self.program.functions.iter().zip(functions) {
            if !old.steps().eq(new.steps()) {
                let old: FxHashSet<_> = by_origin(old).into_iter().collect();
                let added = by_origin(new).into_iter().filter(|step| !old.contains(step));
                opcodes.extend(added.map(|(_, instruction)| instruction.opcode));
            }
        }
        let missing =
            opcodes.into_iter().filter_map(|opcode| architecture.missing_for(machine, opcode));
        missing.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// What to put in place of a statement, written in its manner. Its comment stays beside the
    /// `heir`, or else gets a line of its own.
    fn edit(
        &self,
        machine: &Machine,
        origin: u64,
        code: &[&Instruction],
        heir: Option<usize>,
    ) -> (Range<usize>, String) {
        let (text, span) = (&self.source.text, self.statements[origin as usize].span.clone());
        let is_blank = |c: char| c.is_whitespace() && !LINE_ENDS.contains(&c);
        let above = text[..span.start].trim_end_matches(is_blank);
        let rest = text[span.end..].trim_start_matches(is_blank);
        let has_comment = rest.starts_with(machine.comment()) || rest.starts_with("//");
        let (comment, below) =
            rest.split_at(if has_comment { rest.find(LINE_ENDS).unwrap_or(rest.len()) } else { 0 });
        let ending = ["\r\n", "\n", "\r"].into_iter().find(|mark| below.starts_with(mark));
        let is_first = above.is_empty() || above.ends_with(LINE_ENDS);
        let is_alone = is_first && (ending.is_some() || below.is_empty());
        let end = text.len() - below.len();
        let new_line = [ending.unwrap_or("\n"), &text[above.len()..span.start]].concat();

        let mut lines: Vec<String> = code
            .iter()
            .map(|inst| in_manner_of(&text[span.clone()], &machine.print(inst)))
            .collect();
        if has_comment {
            // In front of a line, one `#` could make a directive or a line marker of the comment.
            let moved =
                if comment.starts_with('#') { format!("#{comment}") } else { comment.into() };
            match heir {
                Some(heir) => lines[heir] += &text[span.end..end],
                None if above.ends_with(';') => lines.insert(0, new_line.clone() + &moved),
                None => lines.insert(0, moved),
            }
            (span.start..end, lines.join(&new_line))
        } else if !lines.is_empty() {
            (span, lines.join(if is_alone { &new_line } else { "; " }))
        } else if is_alone {
            (above.len()..end + ending.map_or(0, str::len), String::new())
        } else {
            let next = rest.strip_prefix(';').unwrap_or(rest).trim_start_matches(is_blank);
            let shields_comment = next.lines().next().is_some_and(|line| line.contains('#'));
            (span.start..text.len() - next.len(), if shields_comment { "; " } else { "" }.into())
        }
    }
}

/// The instruction `new`, spaced as `old` is.
fn in_manner_of(old: &str, new: &str) -> String {
    let (mnemonic, operands) = split(old);
    let gap = Some(&old[mnemonic.len()..old.len() - operands.len()]).filter(|gap| !gap.is_empty());
    let comma = if operands.contains(',') && !operands.contains(", ") { "," } else { ", " };
    match split(new) {
        (mnemonic, "") => mnemonic.into(),
        (mnemonic, operands) => {
            [mnemonic, gap.unwrap_or(" "), &operands.replace(", ", comma)].concat()
        }
    }
}

/// The position in `code` of what does the work of `old`: itself, whatever gives its result, or
/// the same over other registers.
fn heir(machine: &Machine, old: &Instruction, code: &[&Instruction]) -> Option<usize> {
    let has_result = writes(machine, old).next().is_some();
    let gives_result = |new: &&Instruction| {
        writes(machine, new).eq(writes(machine, old)) && (has_result || new.opcode == old.opcode)
    };
    let is_renamed = |new: &&Instruction| {
        let is_alike = |(a, b): (&Operand, &Operand)| a == b || matches!(a, Operand::Register(_));
        new.opcode == old.opcode && new.operands.iter().zip(&old.operands).all(is_alike)
    };
    let same = code.iter().position(|&new| new == old);
    same.or_else(|| code.iter().rposition(gives_result))
        .or_else(|| code.iter().position(is_renamed))
}

fn by_origin(function: &Function) -> Vec<(u64, &Instruction)> {
    let mut code: Vec<_> =
        function.steps().filter_map(|step| Some((step.origin, step.instruction()?))).collect();
    code.sort_by_key(|step| step.0);
    code
}
