//! A machine whose immediates have several widths.

use tempfile::{TempDir, tempdir};

use crate::binary::synth;

fn with_machine() -> TempDir {
    let folder = tempdir().unwrap();
    std::fs::write(folder.path().join("pair.toml"), include_str!("../data/pair.toml")).unwrap();
    folder
}

#[test]
fn constants_are_split_and_joined() {
    let folder = with_machine();
    assert_eq!(synth(&folder, "--isa pair.toml --max-length 2").0, 0);
    assert_eq!(synth(&folder, "verify --isa pair.toml pair-rules.csv").0, 0);
    for (code, live, expected) in [
        ("ldw r0, r1, 0x1234", "r0", "ldi r0, 18"),
        ("ldw r0, r1, 0x1234", "r1", "ldi r1, 52"),
        ("ldi r0, 0x12; ldi r1, 0x34", "r0,r1", "ldw r0, r1, 4660"),
        ("ldw r0, r1, 0x12ff; addi r1, 2", "r0,r1", "ldw r0, r1, 4609"),
    ] {
        for command in ["optimize --rules pair-rules.csv --no-search", "superopt"] {
            let line = format!("{command} --isa pair.toml --live-out {live} -e '{code}'");
            assert_eq!(synth(&folder, &line).1.lines().next(), Some(expected), "{line}");
        }
    }
}

#[test]
fn a_symbol_has_the_width_of_the_operand_that_it_comes_from() {
    let folder = with_machine();
    for (before, after, status) in [
        ("ldw r0, r1, C", "ldi r0, C[15:8]; ldi r1, C[7:0]", 0),
        ("ldw r0, r1, C", "ldi r0, C[14:7]; ldi r1, C[7:0]", 1),
        ("ldw r0, r1, C", "ldi r0, C[16:9]", 2),
        ("ldi r0, C", "ldi r0, C[15:8]", 2),
        ("ldi r0, A; ldi r1, B", "ldw r0, r1, concat(A, B)", 0),
        ("ldi r0, A; ldi r1, B", "ldw r0, r1, concat(B, A)", 1),
    ] {
        let line = format!("check --isa pair.toml -e '{before}' -e '{after}'");
        assert_eq!(synth(&folder, &line).0, status, "{line}");
    }
}
