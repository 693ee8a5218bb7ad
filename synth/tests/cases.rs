//! The questions in `cases/`, through the binary, against their known answers.

use std::path::Path;
use std::process::Command;

use synth::isa::Source;
use synth::reports::Sheet;

/// Fails on a wrong verdict, and gives the id of each row that got none.
fn undecided(file: &str, timeout: &str) -> Vec<String> {
    let path = Path::new("../cases").join(file);
    let mut command = Command::new(env!("CARGO_BIN_EXE_synth"));
    let output =
        command.args(["check", "--timeout", timeout, "--batch"]).arg(&path).output().unwrap();
    let answers = Source::read("the answers".into(), &output.stdout[..]).unwrap();
    let answers = Sheet::read(&answers, &["id", "verdict"]).unwrap();
    let cases = Sheet::read(&Source::open(&path).unwrap(), &["id", "expected"]).unwrap();
    assert_eq!(answers.rows().len(), cases.rows().len());
    let mut undecided = Vec::new();
    for (case, answer) in cases.rows().zip(answers.rows()) {
        assert_eq!(answer.cell("id"), case.cell("id"));
        match answer.cell("verdict") {
            "unknown" => undecided.push(case.cell("id").to_owned()),
            verdict => assert_eq!(verdict, case.cell("expected"), "{}", case.place()),
        }
    }
    undecided
}

#[test]
fn every_verdict_is_right() {
    for file in ["risc.csv", "riscv.csv", "reports.csv"] {
        assert_eq!(undecided(file, "60"), [""; 0], "{file}");
    }
}

#[test]
fn no_verdict_on_compiler_output_is_wrong() {
    // Far more than are ever left: this only keeps the test from passing on no verdicts.
    let left = undecided("compiler-pairs.csv", "1");
    assert!(left.len() < 100, "{left:?}");
}
