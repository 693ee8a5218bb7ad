//! `synth optimize` on LLVM IR.

use std::io::Write;

use anyhow::{Result, bail};
use serde_json::json;
use synth::corpus::ir::is_module;
use synth::ir::{Change, Rewritten, Solver, optimize, optimize_code};
use synth::isa::description::Description;
use synth::isa::{Cost, Error, Machine, Source};
use synth::reports::{OutputFile, Row, Table};
use synth::rewrite::Reason;

use super::Args;
use crate::cli::batch::Outcome;
use crate::cli::options::locate;
use crate::cli::{Status, table, tell};

pub struct Job<'a> {
    pub args: &'a Args,
    pub table: Option<&'a Table>,
    pub machine: &'a Machine,
}

impl<'a> Job<'a> {
    /// Rewrites each of `sources` to its output, or else to `out`.
    pub fn files(
        &self,
        description: &Description,
        sources: &[Source],
        outputs: &[Option<OutputFile>],
        out: &mut impl Write,
    ) -> Result<Status> {
        let (args, solver) = (self.args, self.solver(description));
        if args.findings.is_some() || args.html.html.is_some() {
            bail!("--findings and --html are for assembly; --explain lists the changes to IR");
        }
        self.table.map(|own| table::rules(own, &table::fitted(own, self.machine))).transpose()?;
        let live = Source::new("--live-out", args.live_out.as_deref().unwrap_or(""));
        let results = match sources {
            [code] if !is_module(&code.text) => {
                vec![optimize_code(self.machine, code, &live, &solver)?]
            }
            _ if args.live_out.is_some() => {
                bail!("--live-out is for bare instructions, not for functions")
            }
            _ => optimize(self.machine, sources, &solver)?,
        };
        for ((source, result), output) in sources.iter().zip(results).zip(outputs) {
            let (name, text) = (&source.name, &result.text);
            output.as_ref().map(|file| file.write(text.as_bytes())).transpose()?;
            let total =
                |side: fn(&Change) -> Cost| args.cost.of(result.changes.iter().map(side).sum());
            let (changes, saved) =
                (result.changes.len(), total(|own| own.removed.1) - total(|own| own.added.1));
            if args.run.json {
                let rules = self.fired(&result);
                writeln!(
                    out,
                    "{}",
                    json!({"name": name, "after": text, "changes": changes, "saved": saved, "rules": rules})
                )?;
            } else if args.diff {
                write!(
                    out,
                    "{}",
                    similar::TextDiff::from_lines(&source.text, text)
                        .unified_diff()
                        .header(name, name)
                )?;
            } else if output.is_none() {
                write!(out, "{text}")?;
            }
            out.flush()?;
            result
                .changes
                .iter()
                .filter(|_| args.explain)
                .for_each(|own| tell(self.explain(name, own)));
            if !args.run.json {
                tell(format_args!("{name}: {changes} changes lower the {} by {saved}", args.cost));
            }
        }
        Ok(Status::Success)
    }

    pub fn row(&self, row: Row<'_>) -> Result<Outcome, Error> {
        let name = Some(row.cell("isa")).filter(|own| !own.is_empty()).or(self
            .args
            .machine
            .isa
            .as_deref());
        let (description, code) =
            (locate(name.expect("its machine was found"))?, row.source("before"));
        let result = optimize_code(
            self.machine,
            &code,
            &row.source("live_out"),
            &self.solver(&description),
        )?;
        let after = Source::new("the result", &result.text);
        let machine = self.machine.fitted(&[&code, &after])?;
        let (before, after) = (machine.parse(&code)?, machine.parse(&after)?);
        let [cost_before, cost_after] =
            [&before, &after].map(|own| self.args.cost.of(machine.cost(own)));
        let (after, rules) = (machine.print_all(&after), self.fired(&result).join(" "));
        Ok((
            Status::Success,
            json!({"after": after, "cost_before": cost_before, "cost_after": cost_after, "rules": rules, "refuted": 0}),
        ))
    }

    fn solver(&self, description: &'a Description) -> Solver<'a> {
        let Args { machine, no_search, cost, .. } = self.args;
        Solver {
            description,
            params: &machine.params.settings,
            table: self.table,
            searches: !no_search,
            metric: *cost,
        }
    }

    fn rule(&self, reason: &Reason) -> Option<String> {
        Some(self.table?.row(reason.rule()?).name())
    }

    /// The id of each rule that fired, in order.
    fn fired(&self, result: &Rewritten) -> Vec<String> {
        result
            .changes
            .iter()
            .flat_map(|own| &own.reasons)
            .filter_map(|own| self.rule(own))
            .collect()
    }

    fn explain(&self, file: &str, change: &Change) -> String {
        let describe = |reason: &Reason| match (self.rule(reason), reason) {
            (Some(rule), _) => rule,
            (None, Reason::Copy) => "a needless copy".into(),
            (None, Reason::Repeat) => "a repeated instruction".into(),
            (None, Reason::Search | Reason::Rule(_)) => "found by search".into(),
        };
        let why = change.reasons.iter().map(describe).collect::<Vec<_>>().join(", then ");
        let lines = |sign, code: &[String]| {
            code.iter().map(|own| format!("\n  {sign} {own}")).collect::<String>()
        };
        format!(
            "{file}: at line {}: {why}{}{}",
            change.line,
            lines('-', &change.removed.0),
            lines('+', &change.added.0)
        )
    }
}
