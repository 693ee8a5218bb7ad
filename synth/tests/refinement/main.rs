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
    let source = synth::isa::Source::open(&folder.path().join(file)).unwrap();
    let table = synth::reports::Table::read(&source).unwrap();
    table.rows().map(|row| row.text().to_string().replace("  ", " ")).collect()
}

/// A page's blocks of code in one language.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Each command of a page must print what the page shows, and may go on.
fn run_commands(page: &str, folder: &TempDir) {
    let commands = blocks(page, "console").concat();
    assert!(commands.starts_with("$ synth "));
    for command in commands.split("$ synth ").skip(1) {
        let (line, shown) = command.split_once('\n').unwrap();
        let (_, out, err) = synth(folder, line);
        assert!(out.starts_with(shown.trim_end()), "{line}\n{out}{err}");
    }
}

#[test]
fn the_documented_examples_run() {
    for page in ["refinement", "llvm"] {
        let page = fs::read_to_string(format!("../docs/{page}.md")).unwrap();
        run_commands(&page, &folder(&[("pair.ll", &blocks(&page, "llvm").concat())]));
    }
}

#[test]
fn the_tutorial_runs_as_it_is_written() {
    let page = fs::read_to_string("../docs/tutorial.md").unwrap();
    let description = blocks(&page, "toml").join("\n");
    assert_eq!(description, fs::read_to_string("../examples/byte.toml").unwrap());
    let folder = folder(&[("byte.toml", &description)]);
    run_commands(&page, &folder);
    let table = fs::read_to_string(folder.path().join("byte-rules.csv")).unwrap();
    let shown: Vec<&str> = page.lines().filter(|line| line.starts_with("| `")).collect();
    assert!(shown.iter().any(|row| row.contains("carry")));
    for row in shown {
        let cells: Vec<&str> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
        let wanted = format!(",{},{},,{},", cells[1], cells[2], cells[3]);
        assert!(table.replace('"', "").contains(&wanted), "{row}");
    }
}
