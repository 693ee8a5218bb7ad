//! Input past a limit is refused, and input at one is read, under a cap on memory and CPU time.
#![cfg(target_os = "linux")]

use std::fs;

use tempfile::tempdir;

use crate::shell::{bash, run};

/// Runs `synth ARGUMENTS` in a shell, beside a file `in` that holds `text`.
#[track_caller]
fn capped(text: &str, arguments: &str, status: i32, expected: &str) {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("in"), text).unwrap();
    let script = format!("ulimit -v 2500000; ulimit -t 20; exec synth {arguments} 2>&1");
    let mut shell = bash(folder.path(), &script);
    // Each thread reserves addresses of its own.
    let (code, said, _) = run(shell.env("RAYON_NUM_THREADS", "2").env("MALLOC_ARENA_MAX", "1"));
    assert!(code == status && said.contains(expected), "{arguments}: {said}");
}

#[test]
fn endless_input_is_refused() {
    for arguments in [
        "isa check /dev/zero",
        "check --isa risc /dev/zero in",
        "check --jobs 1 --batch - </dev/zero",
        "harvest --jobs 1 --isa rv64gc /dev/zero",
    ] {
        capped("", arguments, 2, "is larger than");
    }
    capped("name = 'm'\nextends = '/dev/zero'", "isa check in", 2, "is larger than");
}

#[test]
fn input_past_a_limit_is_refused() {
    let rule = format!("pattern,replacement\n{},", "not r0;".repeat(257));
    for (text, arguments, expected) in [
        ("name = 'm'\nextends = 'in'".into(), "isa check in", "in a cycle"),
        ("=\n".repeat(1 << 20), "isa check in", "in:1:1"),
        (String::new(), "isa check risc --set W=65", "from 1 to 64, found 65"),
        ("not r0;".repeat(1 << 20), "check --isa risc in in", "at most 20000 instructions"),
        ("%a = add i8 %b, 1\n".repeat(1 << 20), "check --isa llvm in in", "at most 20000"),
        (format!("li r0, {}", "(".repeat(50_000)), "check --isa risc in in", "128 levels deep"),
        (format!("li r0, {}", "1+".repeat(1 << 23)), "check --isa risc in in", "65536 tokens"),
        (",".repeat(50 << 20), "check --jobs 1 --batch in", "a line of over 8 MiB"),
        (rule, "verify --jobs 1 --isa risc in", "at most 256 instructions"),
    ] {
        capped(&text, arguments, 2, expected);
    }
}

#[test]
fn input_at_a_limit_is_read() {
    let lines = |each: fn(usize) -> String| (0..20_000).map(each).collect::<String>();
    let symbols = lines(|n| format!("add r0, r0, K{n}\n"));
    capped(&symbols, "check --jobs 1 --isa risc in in", 0, "equivalent");
    let values = lines(|n| format!("%x{} = xor i32 %x{n}, {n}\n", n + 1));
    capped(&values, "check --jobs 1 --isa llvm in in", 0, "equivalent");
    let swapped = "<(sed '1s/%x0, 0/0, %x0/' in)";
    capped(&values, &format!("check --jobs 1 --isa llvm in {swapped}"), 3, "unknown");
    let last = format!("check --jobs 1 --isa llvm --live-out %x20000 in {swapped}");
    capped(&values, &last, 0, "equivalent");
}

#[test]
fn accesses_are_not_compared_pair_by_pair() {
    let loads = "lw t0, 0(a0); addi a0, a0, 4\n".repeat(10_000);
    for (edit, status, expected) in [("s/lw/lh/", 0, "equivalent"), ("s/0(/4(/", 1, "untouched")] {
        let arguments = format!("check --isa rv64i --live-out none in <(sed '{edit}' in)");
        capped(&loads, &arguments, status, expected);
    }
}
