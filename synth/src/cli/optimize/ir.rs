//! `synth optimize` on LLVM IR.

use anyhow::{Result, bail};
use serde_json::json;
use synth_corpus::ir::is_module;
use synth_isa::description::Description;
use synth_isa::{Cost, Error, Machine, Source};
use synth_optimize::ir::{Change, IrOptimizer, Rewritten};
use synth_optimize::rules;
use synth_reports::{Row, Table, TableRow};
use synth_search::rewrite::Reason;

use super::{Args, Done, describe, explain, left_out};
use crate::cli::batch::RowResult;
use crate::cli::table::tell_caveats;
use crate::cli::{Status, tell};

pub struct Job<'a> {
    args: &'a Args,
    optimizer: IrOptimizer<'a>,
}

impl<'a> Job<'a> {
    pub fn new(
        args: &'a Args,
        table: Option<&'a Table>,
        description: &'a Description,
        machine: &'a Machine,
    ) -> Self {
        let (params, metric) = (&args.machine.params.settings, args.cost.metric);
        Job {
            args,
            optimizer: IrOptimizer {
                description,
                params,
                machine,
                table,
                metric,
                options: args.options(),
            },
        }
    }

    pub fn files(&self, sources: &[Source]) -> Result<Vec<Done>> {
        let Job { args, optimizer } = self;
        if args.findings.path.is_some() || args.html.path.is_some() {
            bail!("--findings and --html are for assembly; --explain lists the changes to IR");
        }
        if let Some(table) = optimizer.table {
            tell_caveats(table, optimizer.machine)?;
            rules::read(table, &rules::fitted(table, optimizer.machine))?;
        }
        let results = match sources {
            [code] if !is_module(&code.text) => {
                vec![optimizer.optimize_code(code, &args.live.source())?]
            }
            _ if args.live.live_out.is_some() => {
                bail!("--live-out is for bare instructions, not for functions")
            }
            _ => optimizer.optimize(sources)?,
        };
        Ok(sources
            .iter()
            .zip(results)
            .map(|(source, result)| self.done(&source.name, result))
            .collect())
    }

    pub fn row(&self, row: Row<'_>) -> Result<RowResult, Error> {
        let code = row.source("before");
        let result = self.optimizer.optimize_code(&code, &row.source("live_out"))?;
        self.remarks(&row.place(), &result).into_iter().for_each(tell);
        let after = Source::new("the result", &result.text);
        let machine = self.optimizer.machine.fitted(&[&code, &after])?;
        let (before, after) = (machine.parse(&code)?, machine.parse(&after)?);
        let cells = json!({
            "after": machine.print_all(&after),
            "cost_before": self.args.cost.metric.of(machine.cost(&before)),
            "cost_after": self.args.cost.metric.of(machine.cost(&after)),
            "rules": self.fired(&result).join(" "),
            "refuted": result.refuted,
        });
        Ok((Status::Success, cells))
    }

    fn done(&self, name: &str, result: Rewritten) -> Done {
        let (metric, changes) = (self.args.cost.metric, result.changes.len());
        let total = |side: fn(&Change) -> Cost| metric.of(result.changes.iter().map(side).sum());
        let saved = total(|change| change.removed.1) - total(|change| change.added.1);
        let json = || {
            let rules = self.fired(&result);
            json!({"name": name, "after": result.text, "changes": changes, "saved": saved, "rules": rules, "refuted": result.refuted})
        };
        Done {
            json: self.args.json.on.then(json).into(),
            remarks: self.remarks(name, &result),
            summary: format!("{name}: {changes} changes lower the {metric} by {saved}"),
            text: result.text,
        }
    }

    fn rule(&self, reason: Reason) -> Option<TableRow<'a>> {
        Some(self.optimizer.table?.row(reason.rule()?))
    }

    /// The id of each rule that fired, in order.
    fn fired(&self, result: &Rewritten) -> Vec<String> {
        let reasons = result.changes.iter().flat_map(|change| &change.reasons);
        reasons.filter_map(|&reason| Some(self.rule(reason)?.name())).collect()
    }

    fn remarks(&self, name: &str, result: &Rewritten) -> Vec<String> {
        let remark = |Change { line, reasons, removed, added }: &Change| {
            let why = describe(reasons, |reason| self.rule(reason));
            explain(format!("{name}: at line {line}"), &why, &removed.0, &added.0)
        };
        result
            .changes
            .iter()
            .filter(|_| self.args.explain)
            .map(remark)
            .chain(left_out(name, result.refuted, result.undecided))
            .collect()
    }
}
