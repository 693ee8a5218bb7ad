//! `synth generalize`, and tables with context that come from a corpus.

use std::fs;

use tempfile::tempdir;

use crate::binary::synth;

fn generalized(options: &str) -> (i32, String) {
    let (status, out, err) = synth(&tempdir().unwrap(), &format!("generalize {options}"));
    (status, out + &err)
}

#[test]
fn one_rewrite_gives_symbols_constants_and_a_condition() {
    for (options, rule) in [
        (
            "--isa risc -e 'mul r0, r1, 8' -e 'shl r0, r1, 3'",
            "mul r1, r0, C  =>  shl r1, r0, log2(C)  if is_pow2(C)\nThe condition is proved to be the weakest.",
        ),
        (
            "--isa risc -e 'add r2, r1, 8; add r0, r2, 9' --live-out r0",
            "add r1, r0, C1; add r2, r1, C2  =>  add r2, r0, C1 + C2\nDead afterwards: r1.",
        ),
        (
            "--isa stack -e 'LOC 3; ADD; LOC 4; ADD' -e 'LOC 7; ADD'",
            "LOC C1; ADD; LOC C2; ADD  =>  LOC C1 + C2; ADD",
        ),
        ("--isa llvm -e '%a = xor i8 %x, 5; %r = xor i8 %a, 6' -e '%r = xor i8 %x, 3'", "C1 ^ C2"),
        (
            "--isa rv64gc -e 'addw a0, a1, a2' -e 'add a0, a1, a2' --live-out a0[7:0]",
            "addw a2, a0, a1  =>  add a2, a0, a1  if a2[63:32] is unused",
        ),
        (
            "--isa rv64gc -e 'or a0, a1, a2' -e 'add a0, a1, a2' --assume '(a1 & 255) == 0 && a2 < 256'",
            "if (a0 & a1) == 0",
        ),
        ("--isa risc -e 'shl r0, r1, 33; shl r0, r0, 2' -e 'shl r0, r1, 3'", "shl r2, r0, C1 + C2"),
        (
            "--isa risc -e 'add r0, r1, 256' -e 'mov r0, r1' --live-out r0[7:0]",
            "if (C & 255) == 0, and r1[31:8] is unused",
        ),
        ("--isa risc --json -e 'sub r0, r1, 5' -e 'add r0, r1, -5'", r#""kind":"canonical""#),
        (
            "--isa rv64gc --json -e 'addw a0, a1, a2' -e 'add a0, a1, a2' --live-out a0[7:0]",
            r#""kind":"shorter""#,
        ),
        ("--isa stack -e 'ZRV A; LOV B' -e 'LOV B; ZRV A' --assume 'A != B'", "if C1 != C2"),
        ("--isa risc -e 'mov r0, r1' -e 'mul r0, r1, 1'", "It saves nothing"),
    ] {
        let (status, text) = generalized(options);
        assert!(status == 0 && text.contains(rule), "{options}\n{text}");
    }
}

#[test]
fn what_is_no_rewrite_gets_a_verdict() {
    for (options, verdict) in [
        ("--isa risc -e 'mul r0, r1, 8' -e 'shl r0, r1, 2'", "different\n"),
        ("--isa risc -e 'add r0, r1, r2' --live-out r0", "No cheaper code"),
    ] {
        let (status, text) = generalized(options);
        assert!(status == 1 && text.starts_with(verdict), "{options}\n{text}");
    }
}

#[test]
fn what_no_rule_can_say_is_refused_with_the_cause() {
    for (options, cause) in [
        ("--isa risc -e 'li r0, 5' -e 'mov r0, r1' --assume 'r1 == 5'", "may read only what"),
        (
            "--isa risc -e 'not r1, r0; neg r0, r1' -e 'not r0, r0; neg r0, r0' --live-out r0",
            "only in their registers",
        ),
    ] {
        let (status, text) = generalized(options);
        assert!(status == 2 && text.contains(cause), "{options}\n{text}");
    }
}

#[test]
fn the_rule_is_a_table_that_is_verified_and_applied() {
    let folder = tempdir().unwrap();
    let rewrite = "-e 'sext.w a0, a0' -e '' --assume 'a0 == sext(a0[31:0])'";
    assert_eq!(synth(&folder, &format!("generalize --isa rv64gc {rewrite} -o t.csv")).0, 0);
    assert_eq!(synth(&folder, "verify t.csv").1, "1 proved, 0 wrong, 0 unknown\n");
    for (load, stays) in [("lw", false), ("ld", true), ("lwu", true)] {
        let line = format!(
            "optimize --isa rv64gc --rules t.csv --no-search -e '{load} a0, 0(a1); sext.w a0, a0'"
        );
        let (_, out, err) = synth(&folder, &line);
        assert!(out.contains("sext.w") == stays && !err.contains("proof"), "{out}{err}");
    }
}

#[test]
fn a_corpus_teaches_rules_that_only_shorten() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("a.s"), "f:\nslliw a0, a0, 3\nsw a0, 0(a1)\nli a0, 0\nret\n")
        .unwrap();
    assert_eq!(synth(&folder, "--isa rv64gc --cost size --corpus a.s -o t.csv").0, 0);
    assert!(fs::read_to_string(folder.path().join("t.csv")).unwrap().contains(",shorter,"));
    for (store, opcode) in [("sh", "slli "), ("sd", "slliw ")] {
        let options = "--isa rv64gc --cost size --rules t.csv --no-search --live-out none";
        let (_, out, _) =
            synth(&folder, &format!("optimize {options} -e 'slliw a2, a2, 5; {store} a2, 0(a3)'"));
        assert!(out.starts_with(opcode), "{out}");
    }
}

#[test]
fn what_is_dropped_is_listed_with_its_reason() {
    let folder = tempdir().unwrap();
    assert_eq!(synth(&folder, "--isa risc --only add,and,shl --dropped d.csv").0, 0);
    let dropped = fs::read_to_string(folder.path().join("d.csv")).unwrap();
    assert!(dropped.contains(",needless,") && dropped.contains(",narrow,"), "{dropped}");
}
