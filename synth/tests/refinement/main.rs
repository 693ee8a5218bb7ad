//! Refinement, and the machines that need it, through the binary.

#[path = "../binary/mod.rs"]
mod binary;
mod checking;
mod ir;
mod stack;

use std::fs;

use binary::synth;
use tempfile::{TempDir, tempdir};

/// A folder with these files.
fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

/// The standard output of a command that succeeds.
#[track_caller]
fn output(folder: &TempDir, line: &str) -> String {
    let (code, out, err) = synth(folder, line);
    assert_eq!(code, 0, "{line}\n{out}{err}");
    out
}

/// Each rule of a table, as `pattern => replacement if condition`.
fn rules(folder: &TempDir, file: &str) -> Vec<String> {
    let source = synth_isa::Source::open(&folder.path().join(file)).unwrap();
    let table = synth_reports::Table::read(&source).unwrap();
    table.rows().map(|row| row.text().to_string().replace("  ", " ")).collect()
}
