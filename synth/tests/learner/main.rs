//! The learner, and the optimizer that applies what it learns.

mod applying;
mod brute_force;
mod tables;

use synth_isa::description::Description;
use synth_isa::{Instruction, Live, Machine, Metric, Source};
use synth_learn::{Settings, Table, learn, to_csv};
use synth_optimize::rules::Rulebook;
use synth_optimize::{Improved, Optimizer, Options};
use synth_reports::{Origin, RuleText};
use synth_search::alphabet::Repertoire;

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
    /// The rules go through their text, as they do for users.
    csv: synth_reports::Table,
}

struct Applier<'a>(Rulebook<'a>);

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
    let (machine, metric) = (description.build(&params).unwrap(), settings.metric);
    let csv = to_csv(&machine, &Origin::new(&machine, metric, settings.options()), &table.rules);
    let csv =
        synth_reports::Table::read(&Source::new("rules.csv", String::from_utf8(csv).unwrap()))
            .unwrap();
    Learned { machine, metric, table, csv }
}

impl Learned {
    fn texts(&self) -> Vec<String> {
        self.table
            .rules
            .iter()
            .map(|learned| RuleText::new(&self.machine, &learned.rule).to_string())
            .collect()
    }

    fn applier(&self) -> Applier<'_> {
        Applier(Rulebook::new(&self.machine, Some(&self.csv), self.metric).unwrap())
    }

    fn parse(&self, code: &str) -> Vec<Instruction> {
        self.machine.parse(&Source::new("code", code)).unwrap()
    }

    fn live(&self, registers: &str) -> Live {
        Live::parse(&self.machine, &Source::new("live", registers)).unwrap()
    }
}

impl Applier<'_> {
    fn optimize(&self, code: &[Instruction], live: &Live) -> Improved {
        let options =
            Options { searches: false, plain_memory: true, repertoire: Repertoire::any() };
        let result =
            Optimizer::with(&self.0, &options, |optimizer| optimizer.straight(code.to_vec(), live))
                .unwrap();
        assert_eq!(result.log.refuted, 0, "{}", self.0.machine().print_all(code));
        result
    }
}
