//! The front end for LLVM IR: hands the regions of each function to the [`Optimizer`], and writes
//! its changes back.
//!
//! A region is a connected part of a function's def-use graph, wherever its values are defined. New
//! code goes where the value that it replaces was defined, and reads only that value's direct and
//! indirect operands, which dominate it. It refines the old code for any inputs, so the new function
//! refines the old.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use synth_check::Widths;
use synth_corpus::ir::{
    Body, Region, RegionCode, functions, unwrapped, with_names, without_use_lists, wrapped,
};
use synth_isa::description::Description;
use synth_isa::term::Width;
use synth_isa::{Claim, Cost, Error, Instruction, Live, Machine, Metric, Source};
use synth_program::{transfer_backward, writes};
use synth_reports::Table;
use synth_search::rewrite::Reason;

use crate::config::CONFIG;
use crate::log::Log;
use crate::optimizer::{Optimizer, Options};
use crate::rules::Rulebook;

/// Applies a table to IR, and searches for more.
#[derive(Clone, Debug)]
pub struct IrOptimizer<'a> {
    /// The machine's description, from which it is built at other widths.
    pub description: &'a Description,
    /// Changes to its parameters.
    pub params: &'a [(String, i128)],
    /// The machine, at any width.
    pub machine: &'a Machine,
    /// Rules to apply. [`Reason::Rule`] has a position among its rows.
    pub table: Option<&'a Table>,
    /// The cost to lower.
    pub metric: Metric,
    /// What may be done.
    pub options: Options,
}

/// A file after its changes.
#[derive(Clone, Debug, Default)]
pub struct Rewritten {
    /// What was not changed is as it was, byte for byte.
    pub text: String,
    /// By function, in the order in which they were made.
    pub changes: Vec<Change>,
    /// How many changes were refuted, and left out. Each is a bug in a rule or in synth.
    pub refuted: usize,
    /// How many could not be proved within the budget.
    pub undecided: usize,
}

/// One value that is now computed another way, or not at all.
#[derive(Clone, Debug)]
pub struct Change {
    /// The line of the original on which the value is defined.
    pub line: usize,
    /// Why the new code is cheaper.
    pub reasons: Vec<Reason>,
    /// The instructions that went away, and their cost.
    pub removed: (Vec<String>, Cost),
    /// The instructions that came in, and their cost.
    pub added: (Vec<String>, Cost),
}

/// The optimizer's log of a region, as text in the region's names.
#[derive(Default)]
struct Script {
    changes: Vec<Change>,
    refuted: usize,
    undecided: usize,
}

/// One function under change.
struct Work<'a> {
    body: Body<'a>,
    /// Those that are still to be optimized.
    regions: Vec<Region>,
    /// The `line` of each change is still an offset in the file.
    done: Script,
}

impl IrOptimizer<'_> {
    /// Rewrites every function of `sources`.
    pub fn optimize(&self, sources: &[Source]) -> Result<Vec<Rewritten>, Error> {
        let ambiguous: Vec<_> =
            sources.iter().map(|source| Body::ambiguous_names(&source.text)).collect();
        let mut files = Vec::new();
        for (source, ambiguous) in sources.iter().zip(&ambiguous) {
            let switched_off = Body::switched_off(&source.text);
            let work = |function| {
                let body =
                    Body::new(self.machine, &source.text, &function, ambiguous, &switched_off);
                Work { regions: body.regions(), body, done: Script::default() }
            };
            files.push(functions(source)?.into_par_iter().map(work).collect::<Vec<_>>());
        }
        let mut scripts = FxHashMap::default();
        for round in 0..CONFIG.ir_rounds {
            let regions =
                files.iter().flatten().flat_map(|work| &work.regions).map(|region| &region.code);
            let new: BTreeSet<_> = regions.filter(|&code| !scripts.contains_key(code)).collect();
            scripts.extend(self.scripts(new)?);
            files.par_iter_mut().flatten().for_each(|work| work.follow(&scripts, round == 0));
        }
        Ok(sources
            .iter()
            .zip(files)
            .map(|(source, works)| rewritten(&source.text, works))
            .collect())
    }

    /// Rewrites bare instructions, of which the values `live` matter, or else the last.
    pub fn optimize_code(&self, code: &Source, live: &Source) -> Result<Rewritten, Error> {
        let (machine, Claim { before, mut live, .. }) =
            Claim::read(self.machine, code, None, live, &[])?;
        let kept = machine.written(&before).into_iter().filter(|&reg| live.contains(reg));
        let kept: Vec<_> =
            kept.map(|reg| (machine[reg].name.clone(), machine[reg].width)).collect();
        let mut lines = vec![String::new(); before.len()];
        for (line, instruction) in lines.iter_mut().zip(&before).rev() {
            if writes(&machine, instruction).any(|reg| live.contains(reg)) {
                transfer_backward(&machine, instruction, &mut live);
                *line = machine.print(instruction);
            }
        }
        let result = self.optimize(&[Source::new(&code.name, wrapped(&lines, &kept))])?.remove(0);
        Ok(Rewritten { text: unwrapped(&result.text, &kept), ..result })
    }

    /// Optimizes each region on a machine that has all its widths.
    fn scripts(&self, regions: BTreeSet<&RegionCode>) -> Result<Vec<(RegionCode, Script)>, Error> {
        // A search runs twice as many tests at once if all its values are narrow.
        let key =
            |region: &RegionCode| region.widths.last().copied().filter(|_| self.options.searches);
        let mut groups = BTreeMap::<Option<Width>, Vec<&RegionCode>>::new();
        regions.into_iter().for_each(|region| groups.entry(key(region)).or_default().push(region));
        let mut scripts = Vec::new();
        for regions in groups.into_values() {
            let widths: BTreeSet<Width> =
                regions.iter().flat_map(|region| &region.widths).copied().chain([1]).collect();
            let widths = Vec::from_iter(widths);
            let mut machine = Widths::machine_at(
                self.description,
                self.params,
                self.machine,
                widths[widths.len() - 1],
            );
            let source = |region: &RegionCode| Source::new("a region", &region.text);
            regions.iter().for_each(|region| _ = machine.fit(&source(region)));
            machine.search_at(&widths);
            let book =
                Rulebook::at_widths(&mut machine, self.machine, self.table, &widths, self.metric);
            Optimizer::with(&book, &self.options, |optimizer| {
                let (machine, rows) =
                    (book.machine(), self.table.map_or(1, |table| table.rows().len()));
                let script = |region: &RegionCode| {
                    // What the machine cannot take, such as a cast to the same width, stays.
                    let code = machine.parse(&source(region)).ok()?;
                    let results = region.live_out.iter().flat_map(|&at| writes(machine, &code[at]));
                    let live = Live::of(machine, results);
                    Some(Script::new(machine, optimizer.straight(code, &live).log, rows))
                };
                let regions = regions.into_par_iter().with_max_len(4);
                scripts.par_extend(
                    regions.map(|region| (region.clone(), script(region).unwrap_or_default())),
                );
            })?;
        }
        Ok(scripts)
    }
}

impl Script {
    /// The rulebook has a table of `rows` once for each width.
    fn new(machine: &Machine, log: Log, rows: usize) -> Self {
        let print = |inst: &Instruction| match machine[inst.opcode].is_free_copy() {
            true => [0, 1].map(|at| machine.print_operand(inst, at)).join(" = "),
            false => machine.print(inst),
        };
        let side = |code: &[Instruction]| (code.iter().map(print).collect(), machine.cost(code));
        let in_table =
            |&reason: &Reason| reason.rule().map_or(reason, |rule| Reason::Rule(rule % rows));
        let changes = log.gains.iter().map(|gain| Change {
            line: 0,
            reasons: gain.reasons.iter().map(in_table).collect(),
            removed: side(&gain.removed),
            added: side(&gain.added),
        });
        Script { changes: changes.collect(), refuted: log.refuted, undecided: log.undecided }
    }
}

impl Work<'_> {
    /// Makes the changes of each region, and cuts new regions if there were any. What is left out
    /// of a region would be left out in every round, so it counts only in the first.
    fn follow(&mut self, scripts: &FxHashMap<RegionCode, Script>, is_first: bool) {
        let (body, done) = (&mut self.body, self.done.changes.len());
        for Region { code, mut names } in std::mem::take(&mut self.regions) {
            let script = &scripts[&code];
            if is_first {
                self.done.refuted += script.refuted;
                self.done.undecided += script.undecided;
            }
            for Change { reasons, removed, added, .. } in &script.changes {
                let mut renamed = |code: &[String]| -> Vec<String> {
                    let mut real = |name: &str| {
                        names.entry(name.into()).or_insert_with(|| body.invent_name()).clone()
                    };
                    code.iter().map(|line| with_names(line, &mut real)).collect()
                };
                let (removed, added) =
                    ((renamed(&removed.0), removed.1), (renamed(&added.0), added.1));
                let line = body.replace(&removed.0, &added.0);
                self.done.changes.push(Change { line, reasons: reasons.clone(), removed, added });
            }
        }
        if self.done.changes.len() > done {
            body.propagate_copies();
            self.regions = body.regions();
        }
    }
}

fn rewritten(old: &str, works: Vec<Work<'_>>) -> Rewritten {
    let (mut result, mut copied) = (Rewritten::default(), 0);
    let line_ends: Vec<usize> = old.match_indices('\n').map(|(at, _)| at).collect();
    for Work { body, done, .. } in works {
        for (span, new) in body.edits() {
            result.text.extend([&old[copied..span.start], &new]);
            copied = span.end;
        }
        let on_line = |change: Change| Change {
            line: line_ends.partition_point(|&end| end < change.line) + 1,
            ..change
        };
        result.changes.extend(done.changes.into_iter().map(on_line));
        result.refuted += done.refuted;
        result.undecided += done.undecided;
    }
    result.text += &old[copied..];
    if !result.changes.is_empty() {
        result.text = without_use_lists(&result.text);
    }
    result
}
