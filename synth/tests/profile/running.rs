//! What passes through, and every way in which a run ends.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use crate::assembler::START;
use crate::{Built, listed};

/// Has a finding before whatever follows it.
const LOOP: &str = "li s1, 3000; loop: sext.w a1, s1; addi s1, s1, -1; bne s1, zero, @loop";

const ECHO: &str = "li a0, 0; lui a1, 0x18; li a2, 64; li a7, 63; ecall
                    add a2, a0, zero; li a0, 1; li a7, 64; ecall";

fn spawn(built: &Built, arguments: &[&str]) -> std::process::Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_synth"));
    command.current_dir(&built.0).arg("profile").args(arguments);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn input_output_arguments_and_status_pass_through() {
    for (machine, load) in [("rv64gc", "ld"), ("rv32imc", "lw")] {
        let built = Built::on(machine, &format!("{ECHO}; {load} a0, 0(sp); exit"));
        let mut child = spawn(&built, &["p", "--findings", "-h", ""]);
        child.stdin.take().unwrap().write_all(b"hello").unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(4), &b"hello"[..]));
    }
}

#[test]
fn a_run_that_ends_early_says_why_and_keeps_its_findings() {
    for (code, status, message) in [
        ("ld a0, 8(zero)", 139, "cannot read 0x8, at 0x1000"),
        ("li a0, -8; sd a0, 0(a0)", 139, "cannot write 0xfffffffffffffff8"),
        ("jalr zero, 0(sp)", 139, "there is no code to run"),
        (".word 0x0000000b", 132, "unsupported instruction 0x000b"),
        (".word 0x00100073", 133, "breakpoint"),
        ("addi a0, sp, 2; .word 0x0005202f", 135, "not aligned"),
        (".word 0x0022d073; .word 0x02007053", 132, "rounding mode"),
        ("li a7, 198; ecall", 2, "system call 198 is not supported"),
        ("li a0, 0; li a1, 7; mv a2, sp; li a3, 0; li a7, 261; ecall", 2, "resource limit"),
        ("li a0, 0x10f00; li a7, 220; ecall", 2, "second thread"),
        ("li a7, 172; ecall; li a1, 6; li a7, 129; ecall", 134, "aborted"),
    ] {
        let built = Built::new(&format!("{LOOP}; {code}; exit"));
        let (ended, _, said) = built.profile("p");
        assert!(ended == status && said.contains(message), "{code}: {ended} {said}");
        assert_eq!(
            listed(&built.findings("--look-for redundant-extension p")),
            ["3000 sext.w a1, s1"]
        );
    }
}

#[test]
fn compiled_code_faults_at_the_right_instruction() {
    let built = Built::new("lui a0, 0x18; loop: addi a0, a0, 1; lw a1, 0(a0); jal zero, @loop");
    let (status, _, said) = built.profile("p");
    let expected = format!("cannot read 0x1fffd, at {:#x}", START + 4);
    assert!(status == 139 && said.contains(&expected), "{said}");
}

#[test]
fn ctrl_c_ends_a_loop_and_a_wait() {
    for rest in ["spin: jal zero, @spin", ECHO] {
        let announce = "li a0, 1; mv a1, sp; li a2, 1; li a7, 64; ecall";
        let built = Built::new(&format!("{LOOP}; {announce}; {rest}; exit"));
        let mut child = spawn(&built, &["--findings", "found.csv", "p"]);
        let _still_open = child.stdin.take();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let interrupt = format!("kill -INT {}", child.id());
        assert!(Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert!(built.read("found.csv").text.contains("sext.w a1, s1"));
    }
}

#[test]
fn the_program_cannot_open_our_memory_or_close_our_streams() {
    let open_argument = "li a0, 2; li a7, 57; ecall
                         li a0, -100; ld a1, 16(sp); li a2, 0; li a7, 56; ecall; exit";
    let built = Built::new(open_argument);
    std::os::unix::fs::symlink("/proc/self/mem", built.0.path().join("link")).unwrap();
    let refused = 256 - 13;
    for (path, status) in [("/proc/self/mem", refused), ("link", refused), ("p", 2)] {
        let (ended, _, said) = built.profile(&format!("p {path}"));
        assert!(ended == status && said.contains("instructions"), "{path}: {ended} {said}");
    }
}

#[test]
fn code_that_the_program_rewrites_is_fetched_again() {
    let code = "jal s2, @start; .word 0x00150513; jalr zero, 0(ra)
                start: li a0, 0; li s3, 2
                round: li s1, 2560; calls: jalr ra, 0(s2); addi s1, s1, -1; bne s1, zero, @calls
                li t0, 0x00350513; sw t0, 0(s2); .word 0x0000100f
                addi s3, s3, -1; bne s3, zero, @round; srli a0, a0, 8; exit";
    assert_eq!(Built::new(code).profile("p").0, 10 * (1 + 3));
}

#[test]
fn a_custom_instruction_runs_from_its_description() {
    let built = Built::new("li a0, 10; li a1, 31; .word 0x00b5050b; exit");
    built.write(
        "mine.toml",
        r#"name = "mine"
           extends = "rv64gc"
           [[instruction]]
           syntax   = "avg {rd}, {rs1}, {rs2}"
           effect   = "rd = (rs1 & rs2) + ((rs1 ^ rs2) >> 1)"
           encoding = "0000000 {rs2} {rs1} 000 {rd} 0001011""#,
    );
    assert_eq!(built.profile("p").0, 132);
    assert_eq!(built.profile("--isa mine.toml p").0, 20);
    assert_eq!(built.profile("--isa mine.toml --compile-after 0 p").0, 20);
}

#[test]
fn what_cannot_run_is_bad_input() {
    let built = Built::new("exit");
    let program = std::fs::read(built.0.path().join("p")).unwrap();
    built.write("script", "#!/bin/sh\n");
    built.write("cut", &program[..program.len() - 10]);
    built.write("other", [&program[..18], &[62], &program[19..]].concat());
    for (arguments, message) in [
        ("missing", "cannot run missing"),
        (".", "it is not a file"),
        ("script", "not an ELF file"),
        ("cut", "damaged or cut short"),
        ("other", "not for RISC-V"),
        ("--isa risc p", "risc is not RISC-V"),
        ("--isa rv32im p", "the program has 64 bits, and rv32im has 32"),
        ("--look-for constant-spil p", "did you mean `constant-spill`?"),
        ("--findings p p", "it is also an input"),
        ("--findings a --counts ./a p", "named for two outputs"),
        ("--sysroot nowhere p", "is not a folder"),
    ] {
        let (status, _, said) = built.profile(arguments);
        assert!(status == 2 && said.contains(message), "{arguments}: {said}");
    }
}

#[test]
fn discarded_pages_are_cleared_only_if_they_are_private() {
    for (flags, access, kept) in [(0x21, 3, 7), (0x22, 3, 0), (0x22, 1, 0)] {
        let code = format!(
            "li a0, 0; lui a1, 1; li a2, 3; li a3, {flags}; li a4, -1; li a5, 0; li a7, 222; ecall
             mv s1, a0; li a2, 7; sd a2, 0(s1); li a2, {access}; li a7, 226; ecall
             mv a0, s1; li a2, 4; li a7, 233; ecall; ld a0, 0(s1); exit"
        );
        assert_eq!(Built::new(&code).profile("p").0, kept);
    }
}

#[test]
fn what_is_not_served_ends_the_run() {
    for (number, [a, b, c, d], message) in [
        (233, [START, 4096, 4, 0], "discarding changes to a mapped file"),
        (233, [START, 4096, 9, 0], "`madvise` with advice 9"),
        (222, [0, 4096, 3, 0x122], "`mmap` with flags 0x100"),
        (216, [START, 4096, 4096, 3], "`mremap` with flags 0x3"),
        (29, [1, 0x5452, START, 0], "`ioctl` with request 0x5452"),
        (25, [1, 4, 0o20000, 0], "`O_ASYNC`"),
        (98, [START, 6, 0, 0], "`futex` with operation 6"),
        (113, [11, START, 0, 0], "clock 11"),
    ] {
        let code =
            format!("li a0, {a}; li a1, {b}; li a2, {c}; li a3, {d}; li a7, {number}; ecall; exit");
        let (status, _, said) = Built::new(&code).profile("p");
        assert!(status == 2 && said.contains(message), "{message}: {said}");
    }
}

#[test]
fn the_program_gets_inherited_descriptors_and_none_of_the_profiler() {
    let write = |number| format!("li a0, {number}; ld a1, 8(sp); li a2, 1; li a7, 64; ecall");
    let built = Built::new(&format!("{}; {}; neg a0, a0; exit", write(3), write(4)));
    let mut shell = Command::new("sh");
    shell.args(["-c", "exec \"$0\" profile --state s p 3>three 4>&-", env!("CARGO_BIN_EXE_synth")]);
    let bad_descriptor = Some(9);
    assert_eq!(shell.current_dir(&built.0).output().unwrap().status.code(), bad_descriptor);
    assert_eq!(built.read("three").text, "p");
}

/// Opens the program's first argument as `s1`.
fn open(flags: u32) -> String {
    format!("li a0, -100; ld a1, 16(sp); li a2, {flags}; li a7, 56; ecall; mv s1, a0")
}

#[test]
fn the_program_reads_its_own_maps() {
    let copy = "lui a1, 0x18; li a2, 2000; li a7, 63; ecall; mv a2, a0; li a0, 1; li a7, 64; ecall";
    let (_, out, _) =
        Built::new(&format!("{}; {copy}; exit", open(0))).profile("p /proc/self/maps");
    let spans: Vec<&str> = out.lines().map(|line| line.split(" 0000").next().unwrap()).collect();
    assert_eq!(
        spans,
        ["00010000-00020000 rwxp", "fff6ff000-fff7ff000 ---p", "fff7ff000-ffffff000 rw-p"]
    );
}

#[test]
fn a_mapped_file_ends_where_it_does_and_may_not_change_unseen() {
    let beyond = "lui a0, 1; add a0, a0, s2; lbu a0, 0(a0)";
    let write = "mv a0, s1; mv a1, sp; li a2, 1; li a7, 64; ecall";
    let protect = "mv a0, s2; lui a1, 2; li a2, 3; li a7, 226; ecall";
    let (shared, private) = (1, 2);
    for (flags, then, status, message) in [
        (private, "lbu a0, 0(s2); lbu a1, 2000(s2); add a0, a0, a1", b'x'.into(), ""),
        (private, beyond, 135, "beyond the end of a mapped file"),
        (private, &format!("{protect}; {beyond}"), 135, "beyond the end"),
        (private, write, 1, ""),
        (shared, write, 2, "changing a file that has a shared mapping"),
        (shared, &open(0o1002), 2, "changing a file that has a shared mapping"),
        (shared, protect, 2, "through a shared mapping"),
        (shared, "lui a2, 3; li a3, 1; li a7, 216; ecall", 2, "enlarging a mapping"),
        (shared, &format!("li a7, 215; ecall; {write}"), 1, ""),
    ] {
        let map = format!(
            "li a0, 0; lui a1, 2; li a2, 1; li a3, {flags}; mv a4, s1; li a5, 0; li a7, 222; ecall"
        );
        let built = Built::new(&format!("{}; {map}; mv s2, a0; {then}; exit", open(2)));
        built.write("data", "x");
        let (ended, _, said) = built.profile("p data");
        assert!(ended == status && said.contains(message), "{then}: {ended} {said}");
    }
}

#[test]
fn no_output_replaces_a_file_that_the_program_opened() {
    // Its argument less the first letter, so that the command line does not name the file.
    let built = Built::new(&format!("{}; exit", open(0).replace("li a2", "addi a1, a1, 1; li a2")));
    built.write("data", "precious");
    let (status, _, said) = built.profile("--counts data --findings found.csv p xdata");
    assert!(status == 2 && said.contains("cannot write data: the program opened it"), "{said}");
    assert_eq!(built.read("data").text, "precious");
    assert!(built.read("found.csv").text.starts_with("pattern"));
}
