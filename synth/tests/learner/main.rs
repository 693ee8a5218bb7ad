//! The learner, and the optimizer that applies what it learns.

mod applying;
mod brute_force;
mod tables;

use synth_check::dataflow;
use synth_isa::description::Description;
use synth_isa::{Instruction, Live, Machine, Metric, Source};
use synth_learn::{Settings, Table, learn};
use synth_optimize::optimize::{Optimized, Optimizer};
use synth_program::Dataflow;
use synth_reports::RuleText;
use synth_search::rewrite::Rewriter;

/// An 8-bit machine with two-address forms and a carry flag.
const FLAGS: &str = r#"
name = "flags"
[state]
r = { kind = "registers", count = 4, width = 8 }
C = { kind = "register", width = 1 }
[[instruction]]
syntax = "mov {rd}, {rs}"
effect = "rd = rs"
[[instruction]]
syntax = "li {rd}, {imm}"
effect = "rd = imm"
[[instruction]]
syntax = "add {rd}, {rs}"
effect = "C = rd + rs < rs; rd = rd + rs"
[[instruction]]
syntax = "sub {rd}, {rs}"
effect = "C = rd < rs; rd = rd - rs"
[[instruction]]
syntax = "adc {rd}, {rs}"
effect = "let sum = zext(rd, 9) + zext(rs) + zext(C); rd = sum[7:0]; C = sum[8]"
[[instruction]]
syntax = "xor {rd}, {rs}"
effect = "rd = rd ^ rs"
"#;

struct Learned {
    machine: Machine,
    metric: Metric,
    table: Table,
}

struct Applier<'a> {
    dataflow: Dataflow<'a>,
    rewriter: Rewriter<'a>,
    metric: Metric,
}

fn settings(max_length: usize, only: &str) -> Settings {
    Settings {
        max_length,
        only: only.split_whitespace().map(String::from).collect(),
        ..Settings::default()
    }
}

/// `machine` is a bundled name or a description.
fn learned(machine: &str, width: Option<i128>, settings: &Settings) -> Learned {
    let description = match machine.contains('\n') {
        true => Description::from_source(Source::new("test.toml", machine)),
        false => Description::locate(machine),
    };
    let (description, params) =
        (description.unwrap(), Vec::from_iter(width.map(|width| ("W".to_owned(), width))));
    let table = learn(&description, &params, settings, &()).unwrap();
    Learned { machine: description.build(&params).unwrap(), metric: settings.metric, table }
}

impl Learned {
    fn texts(&self) -> Vec<String> {
        self.table
            .rules
            .iter()
            .map(|learned| RuleText::new(&self.machine, &learned.rule).to_string())
            .collect()
    }

    /// The rules go through their text, as they do for users.
    fn applier(&self) -> Applier<'_> {
        let dataflow = dataflow(&self.machine);
        let mut rewriter = Rewriter::new(&dataflow, self.metric);
        for learned in &self.table.rules {
            rewriter
                .add(&RuleText::new(&self.machine, &learned.rule).parse(&self.machine).unwrap());
        }
        Applier { dataflow, rewriter, metric: self.metric }
    }

    fn parse(&self, code: &str) -> Vec<Instruction> {
        self.machine.parse(&Source::new("code", code)).unwrap()
    }

    fn live(&self, registers: &str) -> Live {
        Live::parse(&self.machine, &Source::new("live", registers)).unwrap()
    }
}

impl Applier<'_> {
    fn optimize(&self, code: &[Instruction], live: &Live) -> Optimized {
        let Applier { dataflow, rewriter, metric } = self;
        let result =
            Optimizer { dataflow, rewriter, metric: *metric }.optimize(code, live).unwrap();
        assert_eq!(result.refuted, 0, "{}", dataflow.machine.print_all(code));
        result
    }
}
