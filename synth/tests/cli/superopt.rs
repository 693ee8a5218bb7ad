//! `synth superopt`, and the search of `synth optimize`, as a user runs them.

use std::fs;
use std::process::Command;

use serde_json::Value;

/// The exit code, standard output and standard error, with `code` as the last argument.
fn synth(options: &str, code: &str) -> (i32, String, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_synth"))
        .args(options.split(' '))
        .arg(code)
        .output()
        .unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, err)
}

#[test]
fn the_result_states_its_scope_and_reads_back_as_code() {
    let (status, out, err) = synth("superopt --isa risc --live-out r0 -e", "mul r0, r1, 9");
    assert_eq!(status, 0);
    assert!(err.contains("time 2: "), "{err}");
    for part in [
        "# time 3 -> 2",
        "# optimal: yes",
        "# instructions: li mov",
        "every shift count, ",
        "# cost:",
    ] {
        assert!(out.contains(part), "{out}");
    }
    assert_eq!(synth("check --isa risc --live-out r0 -e mul\tr0,r1,9 -e", &out).1, "equivalent\n");
}

#[test]
fn options_reach_the_search() {
    let report = |options: &str, code| -> Value {
        serde_json::from_str(
            &synth(&format!("superopt --isa risc --json --live-out r0 {options} -e"), code).1,
        )
        .unwrap()
    };
    assert_eq!(report("--without shl", "mul r0, r1, 2")["after"], "add r0, r1, r1");
    assert_eq!(report("--only shl,mul", "mul r0, r1, 2")["after"], "shl r0, r1, 1");
    assert_eq!(report("--cost size", "mul r0, r1, 9")["cost_after"], 4);
    assert_eq!(report("--assume r1==r0", "mov r0, r1")["after"], "");
    assert_eq!(report("--set W=8", "shl r0, r0, 4; shl r0, r0, 4")["after"], "li r0, 0");
    assert_eq!(report("--all", "mul r0, r1, 2")["all"].as_array().unwrap().len(), 2);
}

#[test]
fn a_time_out_says_how_far_the_search_got() {
    let (status, out, _) =
        synth("superopt --isa rv64im --live-out a0 --timeout 0.05 -e", "divu a0, a0, a1");
    assert_eq!(status, 0);
    assert!(
        out.starts_with("divu a0, a0, a1\n") && out.contains("# optimal: no; out of time; "),
        "{out}"
    );
}

#[test]
fn bad_input_is_named() {
    for (options, code, cause) in [
        ("--isa rv32im", "beq a0, a1, out", "a branch"),
        ("--isa risc --only shll", "mov r0, r1", "shll"),
        ("--isa risc --assume r1!=r1", "mov r0, r1", "no start state"),
        ("--isa risc", &"not r0, r0;".repeat(300), "`synth optimize`"),
    ] {
        let (status, out, err) = synth(&format!("superopt {options} -e"), code);
        assert!(status == 2 && out.is_empty() && err.contains(cause), "{err}");
    }
}

#[test]
fn a_batch_goes_on_after_a_bad_row() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cases.csv");
    let rows = "id,isa,before,live_out\na,,\"mul r0, r1, 8\",r0\nb,,nonsense,\nc,rv32im,\"add a0,a0,a1\",\n";
    fs::write(&path, rows).unwrap();
    let (status, out, _) = synth("superopt --isa risc --batch", path.to_str().unwrap());
    let lines: Vec<&str> = out.lines().collect();
    assert_eq!((status, lines.len()), (2, 4));
    assert!(
        lines[0].starts_with("id,after,cost_before,cost_after,optimal,seconds_to_best,seconds")
    );
    assert!(lines[1].starts_with("a,\"shl r0, r1, 3\",3,1,yes,"), "{out}");
    assert!(lines[2].starts_with("b,") && lines[2].contains(",error,"), "{out}");
    assert!(lines[3].starts_with("c,\"add a0,a0,a1\",1,1,yes,"), "{out}");
}

#[test]
fn optimize_searches_without_a_table() {
    let code = "not r2, r0; st r1, [r5]; not r3, r1; and r2, r2, r3; not r0, r2;".repeat(10);
    let runs = [1, 3].map(|jobs| {
        synth(&format!("optimize --isa risc --explain --jobs {jobs} --live-out r0 -e"), &code)
    });
    assert_eq!(runs[0], runs[1]);
    let (status, out, err) = &runs[0];
    assert!(*status == 0 && err.contains("found by search"), "{err}");
    assert!(out.lines().count() <= 6, "{out}");
}

#[test]
fn a_table_is_applied_first() {
    let folder = tempfile::tempdir().unwrap();
    let table = folder.path().join("rules.csv");
    let table = table.to_str().unwrap();
    assert_eq!(synth("--isa risc --max-length 1 -o", table).0, 0);
    // A search would take the two one at a time.
    let options = "superopt --isa risc -e mul\tr0,r0,8;mul\tr1,r1,4 --rules";
    let (status, _, err) = synth(options, table);
    assert!(status == 0 && err.lines().count() == 1 && err.contains("time 2: "), "{err}");
}

#[cfg(unix)]
#[test]
fn ctrl_c_gives_the_best_so_far() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    let mut search = Command::new(env!("CARGO_BIN_EXE_synth"))
        .args(["superopt", "--isa", "rv64im", "--live-out", "a0", "-j1", "-e"])
        .arg("divu a0, a0, a1; addi a0, a0, 0")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let first = BufReader::new(search.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(first.contains("time 20: "), "{first}");
    Command::new("sh").args(["-c", &format!("kill -INT {}", search.id())]).status().unwrap();
    let output = search.wait_with_output().unwrap();
    let out = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && out.starts_with("divu a0, a0, a1\n\n"), "{out}");
    assert!(out.contains("# optimal: no; interrupted"), "{out}");
}

#[test]
fn a_symbol_moves_to_any_operand_that_it_is_sure_to_fit() {
    let options = |bound| format!("superopt --isa rv32i --live-out a0 --assume C<{bound} -e");
    let code = |bound| synth(&options(bound), "addi t0, zero, C; sll a0, a0, t0").1;
    assert!(code(32).starts_with("slli a0, a0, C\n"), "{}", code(32));
    assert!(!code(33).starts_with("slli"), "{}", code(33));
}

#[test]
fn a_name_stays_out_of_an_operand_that_takes_none() {
    for command in ["superopt", "optimize"] {
        let options = format!("{command} --isa risc --live-out r1 -e");
        let (_, out, _) = synth(&options, "li r1, x; add r1, r2, r1");
        assert!(out.starts_with("li r1, x") && out.contains("add r1, r2, r1"), "{out}");
    }
}

#[test]
fn immediates_are_as_wide_as_the_code() {
    for width in [8, 13, 32, 33, 64] {
        let code =
            format!("%c = icmp eq i{width} %x, -1; %r = select i1 %c, i{width} -2, i{width} %x");
        let (_, out, _) = synth("superopt --isa llvm -e", &code);
        assert!(
            out.contains(&format!("@llvm.umin.i{width}")) && out.contains("optimal: yes"),
            "{out}"
        );
    }
}
