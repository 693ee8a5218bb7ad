//! `synth isa`, and the examples of the page on descriptions.

use std::fs;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::binary::synth;

fn report(folder: &TempDir, line: &str) -> Value {
    serde_json::from_str(&synth(folder, &format!("{line} --json")).1).unwrap()
}

#[test]
fn every_listed_machine_is_valid() {
    let folder = tempdir().unwrap();
    let (code, list, _) = synth(&folder, "isa");
    let names: Vec<&str> = list.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!((code, &names[..2]), (0, &["risc", "riscv"][..]));
    for (position, name) in names.iter().enumerate() {
        assert_eq!(report(&folder, "isa list")[position]["name"], *name);
        let (code, out, err) = synth(&folder, &format!("isa check {name}"));
        assert_eq!((code, &*err), (0, ""));
        assert!(out.starts_with(&format!("{name} is a valid description.\n")), "{out}");
    }
}

#[test]
fn a_printed_machine_is_the_same_machine() {
    let folder = tempdir().unwrap();
    for which in ["risc --set W=8", "rv32im_zbb"] {
        fs::write(folder.path().join("mine.toml"), synth(&folder, &format!("isa print {which}")).1)
            .unwrap();
        assert_eq!(
            report(&folder, "isa check mine.toml"),
            report(&folder, &format!("isa check {which}"))
        );
    }
    let risc = report(&folder, "isa check risc --set W=8");
    assert_eq!(risc["params"], json!({"W": 8}));
    let huge = report(&folder, "isa check riscv --set M=18446744073709551616");
    assert_eq!(huge["params"]["M"], "18446744073709551616");
    assert_eq!(
        risc["instructions"][0],
        json!({"syntax": "li {rd}, {addr}", "time": 1, "size": 4, "memory": 0})
    );
}

#[test]
fn a_file_comes_before_a_bundled_machine() {
    let folder = tempdir().unwrap();
    let (_, text, err) = synth(&folder, "isa print risc.toml");
    assert_eq!(err, "There is no file risc.toml here: using the bundled machine.\n");
    fs::write(folder.path().join("risc.toml"), text.replace("W = 32", "W = 5")).unwrap();
    assert_eq!(synth(&folder, "isa check risc.toml").2, "");
    assert_eq!(report(&folder, "isa check risc.toml")["params"]["W"], 5);
    assert_eq!(report(&folder, "isa check risc")["params"]["W"], 32);
}

#[test]
fn bad_input_exits_2_with_its_cause() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("bad.toml"), "name = \"bad\"\nextends = \"risc\"\nparam.W = 8\n")
        .unwrap();
    for (line, expected) in [
        ("isa check bad.toml", "error: unknown key `param`\n --> bad.toml:3:1\n"),
        (
            "isa print rsic",
            "error: `rsic` is neither a file nor a bundled machine; did you mean `risc`?\n",
        ),
        ("isa check risc --set X=1", "error: risc has no parameter `X`; it has W\n"),
        (
            "isa check risc --set W=65",
            "error: expected a number from 1 to 64, found 65\n --> risc.toml:7:",
        ),
    ] {
        let (code, out, err) = synth(&folder, line);
        assert_eq!((code, &*out), (2, ""), "{line}");
        assert!(err.starts_with(expected), "{err}");
    }
}

#[test]
fn the_documented_examples_load_and_run() {
    let folder = tempdir().unwrap();
    let page = fs::read_to_string("../docs/descriptions.md").unwrap();
    let blocks =
        |fence| page.split(fence).skip(1).map(|rest: &str| rest.split_once("```").unwrap().0);
    for (file, text) in blocks("```toml file=").map(|block| block.split_once('\n').unwrap()) {
        fs::write(folder.path().join(file), text).unwrap();
        assert_eq!(synth(&folder, &format!("isa check {file}")).2, "");
    }
    let commands: Vec<&str> =
        blocks("```console\n").flat_map(|text| text.split("$ synth ").skip(1)).collect();
    assert!(!commands.is_empty());
    for (line, shown) in commands.iter().map(|command| command.split_once('\n').unwrap()) {
        let (_, out, err) = synth(&folder, line);
        assert!(out.starts_with(shown.trim_end_matches("…\n")), "{line}\n{out}{err}");
    }
}
