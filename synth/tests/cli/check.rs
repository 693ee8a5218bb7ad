//! `synth check`: what it can be told, what it can prove, and how it is audited.

use std::fs;

use tempfile::tempdir;

use crate::binary::synth;

const RV64: &str = "check --isa rv64im_zbb --timeout 60";

/// BEFORE, AFTER, the options under which they are equivalent, and a near miss of those.
const CONDITIONAL: &[[&str; 4]] = &[
    ["sext.w a1, a0; slti a1, a1, 0", "slti a1, a0, 0", "--assume 'a0 == sext(a0[31:0])'", ""],
    ["addi a0, a0, 3", "ori a0, a0, 3", "--assume 'a0 & 3 == 0'", "--assume 'a0 & 1 == 0'"],
    ["andi a0, a0, 255", "nop", "--assume 'a0 < 256'", "--assume 'a0 <= 256'"],
    [
        "addi a0, a0, 1; slli a1, a0, 2",
        "addi a0, a0, 1; addi a1, a1, 4",
        "--assume 'a1 == 4 * a0'",
        "",
    ],
    [
        "sw a2, 0(a0); sw a3, 0(a1)",
        "sw a3, 0(a1); sw a2, 0(a0)",
        "--assume 'a0 - a1 >= 4' --assume 'a1 - a0 >= 4'",
        "--assume 'a0 != a1'",
    ],
    ["addw a0, a0, a1", "add a0, a0, a1", "--live-out a0[31:0]", "--live-out a0[32:0]"],
    [
        "mul a0, a0, a1",
        "ctz t0, a1; sll a0, a0, t0",
        "--live-out a0 --assume 'popcount(a1) == 1'",
        "--live-out a0 --assume 'a1 & (a1 - 1) == 0'",
    ],
    ["ori a0, a0, C; andi a0, a0, D", "andi a0, a0, D", "--assume 'C & D == 0'", ""],
];

#[test]
fn assumptions_and_partly_live_results_decide_the_verdict() {
    let folder = tempdir().unwrap();
    for [before, after, enough, too_little] in CONDITIONAL {
        for (options, expected) in [(enough, 0), (too_little, 1)] {
            let line = format!("{RV64} -e '{before}' -e '{after}' {options}");
            assert_eq!(synth(&folder, &line).0, expected, "{line}");
        }
    }
}

#[test]
fn assumptions_that_nothing_meets_are_an_error_however_the_proof_is_made() {
    let folder = tempdir().unwrap();
    for audit in ["", "--sat-only", "--proof p"] {
        let line =
            format!("{RV64} -e 'li a0, 1' -e 'li a0, 2' --assume 'a1 < 3 && a1 > 2' {audit}");
        let (code, out, err) = synth(&folder, &line);
        assert_eq!((code, &*out), (2, ""));
        assert!(err.contains("no start state meets the assumptions"), "{err}");
    }
}

/// BEFORE, an AFTER with the same results that could fault, what is said of it, and a safe AFTER.
const ACCESSES: &[[&str; 4]] = &[
    [
        "lbu a1, 0(a0)",
        "lw a1, 0(a0); andi a1, a1, 255",
        "mem[1] is untouched in BEFORE and touched in AFTER",
        "lb a1, 0(a0); andi a1, a1, 255",
    ],
    [
        "lw a1, 0(a0)",
        "lw a1, 0(a0); sw a1, 0(a0)",
        "mem[0] is unwritten in BEFORE and written in AFTER",
        "lw a1, 0(a0); lw a1, 0(a0)",
    ],
    [
        "sw zero, 0(a0); sw zero, 4(a0)",
        "sd zero, 0(a0)",
        "the access to mem[4..11] is aligned in BEFORE and misaligned in AFTER",
        "sh zero, 0(a0); sh zero, 2(a0); addi t0, a0, 8; sw zero, -4(t0)",
    ],
    [
        "add t0, a0, a2; ld t1, 0(t0); srli a1, t1, 8; zext.h a1, a1",
        "add t0, a2, a0; lhu a1, 1(t0)",
        "misaligned in AFTER",
        "add t0, a2, a0; lwu t1, 0(t0); srli a1, t1, 8; zext.h a1, a1",
    ],
];

#[test]
fn an_access_that_could_fault_only_in_after_is_a_difference() {
    let folder = tempdir().unwrap();
    for [before, faulting, said, safe] in ACCESSES {
        let check = |after, option| {
            synth(&folder, &format!("{RV64} --live-out a1 -e '{before}' -e '{after}' {option}"))
        };
        let (code, out, _) = check(faulting, "");
        assert!(code == 1 && out.contains(said), "{faulting}: {out}");
        assert_eq!(check(faulting, "--sat-only").0, 1, "{faulting}");
        assert_eq!(check(faulting, "--ignore-accesses").1, "equivalent\n", "{faulting}");
        assert_eq!(check(safe, "").1, "equivalent\n", "{safe}");

        let row = format!("before,after,live_out\n\"{before}\",\"{faulting}\",a1");
        fs::write(folder.path().join("cases.csv"), row).unwrap();
        let (code, out, _) = synth(&folder, &format!("{RV64} --batch cases.csv"));
        assert!(code == 1 && out.contains("the accesses differ"), "{out}");
        assert_eq!(synth(&folder, &format!("{RV64} --batch cases.csv --ignore-accesses")).0, 0);

        let table = format!("pattern,replacement,dead\n\"{before}\",\"{faulting}\",t0 t1");
        fs::write(folder.path().join("rules.csv"), table).unwrap();
        let (code, out, _) = synth(&folder, "verify --isa rv64im_zbb rules.csv");
        assert!(code == 1 && out.contains(said), "{out}");
    }
}

#[test]
fn no_search_widens_an_access_that_may_be_misaligned() {
    let folder = tempdir().unwrap();
    let code = "--isa rv64i -e 'sb zero, 0(a0); sb zero, 1(a0)'";
    let search = |options| synth(&folder, &format!("superopt {code} {options}")).1;
    assert!(search("--assume 'a0 & 1 == 0'").starts_with("sh zero, 0(a0)"));
    let kept = search("");
    assert!(kept.starts_with("sb zero") && kept.contains("optimal: yes"), "{kept}");
}

#[test]
fn where_memory_cannot_fault_another_access_is_pointed_out() {
    let folder = tempdir().unwrap();
    let line = "check --isa risc --live-out r0 -e 'li r0, 0' -e 'ld r1, [r2]; li r0, 0'";
    let (code, out, _) = synth(&folder, line);
    assert!(code == 0 && out.contains("AFTER can touch memory"), "{out}");
    let faulting = "name = 'm'\nextends = 'risc'\n[state]\n\
                    mem = { kind = 'memory', address = 'W', cell = 'W', faults = true }";
    fs::write(folder.path().join("m.toml"), faulting).unwrap();
    assert_eq!(synth(&folder, &line.replace("risc", "m.toml")).0, 1);
}

#[test]
fn a_saved_register_is_no_temporary() {
    let folder = tempdir().unwrap();
    for (register, is_temporary) in [("t0", true), ("s1", false), ("sp", false), ("ra", false)] {
        let after = format!("li {register}, 2; mul a0, a0, {register}");
        let (code, out, _) = synth(&folder, &format!("{RV64} -e 'slli a0, a0, 1' -e '{after}'"));
        assert_eq!((code, out.contains("Only temporaries differ")), (1, is_temporary), "{out}");
    }
}

#[test]
fn a_certificate_is_accepted_only_whole_and_for_its_own_question() {
    let folder = tempdir().unwrap();
    let run = |after: &str, option: &str| {
        synth(&folder, &format!("{RV64} -e 'add a0, a0, a1' -e '{after}' --live-out a0 {option}"))
    };
    let right = "and t0, a0, a1; or a0, a0, a1; add a0, a0, t0";
    let wrong = "and t0, a0, a1; xor a0, a0, a1; add a0, a0, t0";
    assert_eq!(run(wrong, "--proof p").0, 1);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    assert_eq!(run(right, "--proof p").0, 0);
    assert_eq!(run(right, "--check-proof p"), (0, "equivalent\n".into(), String::new()));

    let rejects = |after, cause: &str| {
        let (code, out, err) = run(after, "--check-proof p");
        assert!(code == 2 && out.is_empty() && err.contains(cause), "{code}: {out}{err}");
    };
    rejects(wrong, "not the one for this question");
    let [cnf, lrat] = ["p.cnf", "p.lrat"].map(|name| folder.path().join(name));
    let steps = fs::read_to_string(&lrat).unwrap();
    let steps: Vec<&str> = steps.lines().collect();
    let half = steps.len() / 2;
    for (kept, cause) in [(&steps[..half], "ends before"), (&steps[half..], "does not follow")] {
        fs::write(&lrat, kept.join("\n")).unwrap();
        rejects(right, cause);
    }
    fs::write(&cnf, "p cnf 1 2\n1 0\n-1 0\n").unwrap();
    fs::write(&lrat, "3 0 1 2 0\n").unwrap();
    rejects(right, "not the one for this question");
}

#[test]
fn what_only_words_can_prove_gets_no_certificate() {
    let folder = tempdir().unwrap();
    let line = "check --isa risc --timeout 0.5 -e 'mul r0, r0, r1; mul r0, r0, r2' \
                -e 'mul r3, r1, r2; mul r0, r0, r3' --live-out r0";
    for (audit, expected) in [("", 0), ("--sat-only", 3), ("--proof p", 3)] {
        assert_eq!(synth(&folder, &format!("{line} {audit}")).0, expected, "{audit}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn exports_are_unsimplified_and_never_replace_an_input() {
    let folder = tempdir().unwrap();
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    fs::write(folder.path().join("before.s"), "mul r0, r1, 8").unwrap();
    let line = "check --isa risc before.s -e 'shl r0, r1, 3'";
    assert_eq!(synth(&folder, &format!("{line} --smtlib q.smt2 --dimacs q.cnf")).0, 0);
    assert!(["bvmul", "bvshl", "; r1\n"].iter().all(|part| read("q.smt2").contains(part)));
    assert!(read("q.cnf").starts_with("p cnf "));
    let (code, _, err) = synth(&folder, &format!("{line} --smtlib before.s"));
    assert!(code == 2 && err.contains("also an input"), "{err}");
    assert_eq!(read("before.s"), "mul r0, r1, 8");
}
