//! Comparing machines, and proposing instructions.

use std::fs;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::binary::synth;

/// `hot` indexes an array. `cold` does too, extends two words, and adds two constants in turn.
const CODE: &str = "
.globl hot
.type hot, @function
hot:
    slli a2, a2, 3
    add  a0, a0, a2
    ret
.size hot, .-hot
.globl cold
.type cold, @function
cold:
    slli a2, a2, 32
    srli a2, a2, 32
    sd   a2, 0(a0)
    slli a3, a3, 32
    srli a3, a3, 32
    sd   a3, 8(a0)
    slli a6, a6, 32
    srli a6, a6, 32
    sd   a6, 32(a0)
    slli a4, a4, 3
    add  a4, a4, a5
    sd   a4, 16(a0)
    addi a1, a1, 1
    addi a1, a1, 2
    ret
.size cold, .-cold
";

const COUNTS: &str = "address,count,function,format\n0x10,1000,hot,1\n0x20,1,cold,1\n";

fn folder() -> TempDir {
    let folder = tempdir().unwrap();
    let plus = include_str!("../../../examples/risc-plus.toml");
    for (name, text) in [("code.s", CODE), ("counts.csv", COUNTS), ("plus.toml", plus)] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

fn compare(folder: &TempDir, line: &str) -> Value {
    let (code, out, err) = synth(folder, &format!("compare {line} --json"));
    assert_eq!(code, 0, "{line}: {err}");
    serde_json::from_str(&out).unwrap()
}

fn column<'a>(rows: &'a Value, name: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[name]).collect()
}

#[test]
fn rules_are_gained_one_way_and_lost_the_other() {
    let folder = folder();
    let forth = compare(&folder, "risc plus.toml --only add,shl");
    assert_eq!((&forth["added"], &forth["rules_lost"]), (&json!(["lea"]), &json!([])));
    let gained = &forth["rules_gained"];
    assert!(column(gained, "needs").iter().all(|&needs| *needs == json!(["lea"])));
    assert!(
        column(gained, "pattern").contains(&&json!("shl r2, r0, 2; add r3, r1, r2")),
        "{gained}"
    );
    let back = compare(&folder, "plus.toml risc --only add,shl");
    assert_eq!((&back["rules_lost"], &back["rules_gained"]), (gained, &json!([])));
}

#[test]
fn a_rule_is_lost_where_its_instruction_costs_or_means_something_else() {
    let folder = folder();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let (_, risc, _) = synth(&folder, "isa print risc");
    write("odd.toml", &risc.replace("a - b", "b - a").replace("1   3\"", "1   1\""));
    write(
        "a.csv",
        "pattern|replacement\nsub r1, r0, 0; mov r0, r1|mov r1, r0\nmul r1, r0, 2|shl r1, r0, 1\nadd r0, r0, 0|",
    );
    write("b.csv", "pattern|replacement\n");
    let found = compare(&folder, "risc odd.toml --rules a.csv b.csv");
    let lost = column(&found["rules_lost"], "pattern");
    assert_eq!(lost, ["mul r1, r0, 2", "sub r1, r0, 0; mov r0, r1"]);
}

#[test]
fn an_instruction_is_credited_only_with_what_the_base_cannot_save() {
    let found =
        compare(&folder(), "rv64im rv64im_zba --no-rules --corpus code.s --profile counts.csv");
    let saved = |places: f64, executed: f64| json!({"places": places, "instructions": places, "bytes": 4.0 * places, "time": places, "executed": executed});
    let savings = &found["savings"];
    assert_eq!(savings["instructions"]["sh3add"], saved(2.0, 1001.0));
    assert_eq!(savings["instructions"]["add.uw"], saved(3.0, 3.0));
    assert_eq!(savings["instructions"]["sh1add"], saved(0.0, 0.0));
    assert_eq!(savings["total"], saved(5.0, 1004.0));
    assert_eq!(found["proposals"], json!([]), "what is left needs no new instruction");
}

#[test]
fn proposals_are_ranked_and_can_be_pasted() {
    let folder = folder();
    let [extend, index] = ["xd = zext(xa[31:0], 64)", "xd = (xa << 3) + xb"];
    let effects = |line| {
        let found = compare(&folder, line);
        column(&found["proposals"], "effect").into_iter().cloned().collect::<Vec<_>>()
    };
    assert_eq!(effects("rv64gc --corpus code.s"), [extend, index]);
    assert_eq!(effects("rv64gc --corpus code.s --profile counts.csv"), [index, extend]);

    let (_, toml, _) = synth(&folder, "compare rv64gc --corpus code.s");
    fs::write(
        folder.path().join("more.toml"),
        format!("name = 'more'\nextends = 'rv64gc'\n{toml}"),
    )
    .unwrap();
    let found = compare(&folder, "rv64gc more.toml --no-rules --corpus code.s");
    assert_eq!(found["savings"]["instructions"]["slli_srli"]["instructions"], 3.0);
    assert_eq!(found["savings"]["instructions"]["slli_add"]["instructions"], 2.0);
}

#[test]
fn bad_input_is_refused() {
    let folder = folder();
    fs::write(folder.path().join("other.csv"), COUNTS.replace("hot", "a").replace("cold", "b"))
        .unwrap();
    for (line, cause) in [
        ("risc", "give a second machine"),
        ("risc nothing.toml", "nothing.toml"),
        ("rv64gc --corpus absent.s", "cannot read absent.s"),
        ("rv64gc --corpus code.s --profile other.csv", "no code of the corpus ran"),
        ("risc plus.toml --only ad", "did you mean `add`?"),
    ] {
        let (code, _, err) = synth(&folder, &format!("compare {line}"));
        assert!(code == 2 && err.contains(cause), "{line}: {err}");
    }
}

#[test]
fn a_proposal_saves_only_the_bytes_that_its_places_have() {
    let folder = folder();
    for (register, saves) in [("a0", false), ("a5", true)] {
        let code = format!("f:\nslli {register},a0,2\nadd a0,{register},a1\nret\n");
        fs::write(folder.path().join("z.s"), code).unwrap();
        let out = synth(&folder, "compare rv64gc --cost size --corpus z.s").1;
        assert_eq!(out.contains("# Saves"), saves, "{out}");
    }
}

#[test]
fn counts_by_address_must_be_of_the_same_build() {
    let listing = |padding: u64| {
        let function = |name: &str, at: u64| {
            let code = ["00361613 \tsll\ta2,a2,0x3", "00c50533 \tadd\ta0,a0,a2", "00008067 \tret"];
            let line = |(text, at): (&&str, u64)| format!("  {at:x}:\t{text}\n");
            let lines: String = code.iter().zip((at..).step_by(4)).map(line).collect();
            format!("\n{at:016x} <{name}>:\n{lines}")
        };
        let functions = function("hot", 0x100 + padding) + &function("cold", 0x10c + padding);
        format!(
            "\np:     file format elf64-littleriscv\n\nDisassembly of section .text:\n{functions}"
        )
    };
    let folder = folder();
    let rows = [("hot", 0x100, 50, ""), ("cold", 0x10c, 2, ""), ("hot", 0x900, 7, "libother.so")];
    let rows = rows.map(|(name, at, count, object)| {
        [0, 4, 8].map(|offset| format!("{},{count},{name},{object},1\n", at + offset)).concat()
    });
    let counts = format!("address,count,function,object,format\n{}", rows.concat());
    fs::write(folder.path().join("counts.csv"), counts).unwrap();
    let harvest = |padding| {
        fs::write(folder.path().join("p.txt"), listing(padding)).unwrap();
        synth(&folder, "harvest --isa rv64im --profile counts.csv p.txt")
    };
    assert!(harvest(0).1.contains("\nw1,2,52,2,"), "{:?}", harvest(0));
    for renamed in ["<hot@@V1>", "<.text>"] {
        fs::write(folder.path().join("q.txt"), listing(0).replace("<hot>", renamed)).unwrap();
        assert!(
            synth(&folder, "harvest --isa rv64im --profile counts.csv q.txt").1.contains(",2,52,")
        );
    }
    assert!(synth(&folder, "harvest --isa rv32im p.txt").2.contains("lists RV64 code"));
    fs::write(folder.path().join("c.c"), "int f(int x) {\nend:\n  return x;\n}\n").unwrap();
    assert_eq!(synth(&folder, "harvest --isa rv64im c.c").0, 2);
    for padding in [2, 4, 12] {
        let (code, _, err) = harvest(padding);
        assert!(code == 2 && err.contains("the profile is not of p.txt"), "{padding}: {err}");
    }
}
