//! The questions in `checks/cases/`, through the binary, against their known answers.

use std::path::Path;
use std::process::Command;

use synth_isa::Source;
use synth_reports::Sheet;

#[test]
fn every_verdict_is_right() {
    for file in [
        "risc",
        "riscv",
        "reports",
        "compiler-pairs",
        "hackers-delight",
        "symbolic",
        "stack",
        "llvm",
    ] {
        let path = Path::new("../checks/cases").join(file).with_extension("csv");
        let mut command = Command::new(env!("CARGO_BIN_EXE_synth"));
        command.args(["check", "--timeout", "60", "--batch"]).arg(&path);
        // Its answers are about the end states alone.
        command.args((file == "compiler-pairs").then_some("--ignore-accesses"));
        let output = command.output().unwrap();
        let answers = Source::read("the answers".into(), &output.stdout[..]).unwrap();
        let answers = Sheet::read(&answers, &["id", "verdict"]).unwrap();
        let cases = Sheet::read(&Source::open(&path).unwrap(), &["id", "expected"]).unwrap();
        assert_eq!(answers.rows().len(), cases.rows().len());
        for (case, answer) in cases.rows().zip(answers.rows()) {
            assert_eq!(answer.cell("id"), case.cell("id"));
            assert_eq!(answer.cell("verdict"), case.cell("expected"), "{}", case.place());
        }
    }
}
