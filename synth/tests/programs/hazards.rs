use synth::corpus::Assembly;
use synth::isa::{Live, Machine, Source};

use crate::optimized;

/// Statements are separated by `|`. `f!` starts a function, and `f!!` one that is exported.
fn text(short: &str) -> String {
    let line = |statement: &str| match statement.trim().split_once('!') {
        Some((name, "!")) => format!(".globl {name}\n.type {name}, @function\n{name}:\n"),
        Some((name, _)) => format!(".type {name}, @function\n{name}:\n"),
        None => format!("{}\n", statement.trim()),
    };
    short.split('|').map(line).collect()
}

/// In each case the statement in `[]` must stay as it is. With the first of `{hazard/harmless}`
/// replaced by the second, it must not.
#[track_caller]
fn check_with(plain_memory: bool, cases: &[&str]) {
    let machine = Machine::load("rv64gc").unwrap();
    for case in cases {
        let (head, rest) = case.split_once('{').unwrap();
        let ((hazard, harmless), tail) =
            rest.split_once('}').map(|(both, tail)| (both.split_once('/').unwrap(), tail)).unwrap();
        for (middle, stays) in [(hazard, true), (harmless, false)] {
            let program = text(&[head, middle, tail].concat());
            let watched = program.split(['[', ']']).nth(1).unwrap().to_owned();
            let result = &optimized(&machine, plain_memory, &[program.replace(['[', ']'], "")])[0];
            assert_eq!(
                result.lines().any(|line| line == watched),
                stays,
                "{program}\nbecame\n{result}"
            );
        }
    }
}

#[track_caller]
fn check(cases: &[&str]) {
    check_with(false, cases);
}

#[test]
fn every_access_stays_unless_memory_is_plain() {
    let program = [text("f! | lw a2, 0(a0) | sw a1, 0(a0) | sw a1, 0(a0) | lw a0, 0(a0) | ret")];
    let accesses = |plain| {
        optimized(&Machine::load("rv64gc").unwrap(), plain, &program)[0].matches("(a0)").count()
    };
    assert_eq!([false, true].map(accesses), [4, 1]);
}

#[test]
fn what_the_assembler_may_read_otherwise_stays() {
    check(&[
        ".set K, 1 | f! | [addi a0, a0, {K/1}] | .set K, 5 | addi a0, a0, 2 | ret",
        "f! | [li a2, {1<2/1<<2}] | addi a0, a2, 1 | ret",
        "f! | [li a2, {-7%2/-7*2}] | addi a0, a2, 1 | ret",
        ".data | .MACRO {NEG/OTHER} a, b | .endm | .text | f! | [neg a0, a0] | neg a0, a0 | ret",
        "{.include \"macros.s\"/.text} | f! | [neg a0, a0] | neg a0, a0 | ret",
    ]);
}

#[test]
fn a_relocated_operand_is_opaque() {
    check(&[
        "f! | [lui a5, {%hi(x)/1}] | li a0, 0 | ret",
        "f! | lui a5, {%hi(x)/1} | [andi a0, a5, 255] | ret",
        "f! | [addi a0, a5, {%lo(x)/4}] | addi a0, a0, 8 | ret",
        "f! | lw a5, 0(a0) | {fld fa0, .LC2, a5/fld fa0, 0(a0)} | [sext.w a0, a5] | ret",
    ]);
}

#[test]
fn code_that_counts_on_its_layout_is_left_alone() {
    check(&[
        "f! | beqz a0, {6/.L1} | [li a5, 1] | .L1: | ret",
        "f! | beqz a0, {.+6/.L1} | [li a5, 1] | .L1: | ret",
        "f! | .L2: | auipc a0, {0/%pcrel_hi(x)} | [li a5, 1] | ret",
        "f! | .L1: | [li a5, 1] | ret | .section .rodata | .word .L1{+2/-f}",
        "f! | {.word 0x00050463/.p2align 2} | [li a5, 1] | ret",
        "f! | lla a2, {.L1/x} | addi a2, a2, 4 | jr a2 | .L1: | [li a5, 1] | ret",
        "g! | jalr zero, {4/0}(ra) | f! | call g | [li a5, 1] | ret",
    ]);
}

#[test]
fn what_an_unwinder_reads_stays() {
    check_with(
        true,
        &[
            "f! | addi sp, sp, -16 | sd s0, 0(sp) | [addi s0, {sp/a0}, 16] | ld s0, 0(sp) | addi sp, sp, 16 | ret",
            "f! | addi s0, {sp/a1}, 16 | call g | [addi s0, a0, 1] | addi a0, s0, 1 | ld s0, 0(sp) | ret",
            "f! | [addi t0, sp, 64] | {.cfi_def_cfa 5, 0/.cfi_def_cfa_offset 0} | ret",
            "f! | [ld {s1/a5}, 0(sp)] | li s1, 0 | ret",
            "f! | sd s1, 0(sp) | [li s1, 1] | {.cfi_lsda 0x1b, .LLSDA0/.cfi_undefined 1} | lw a0, 0(a0) | ld s1, 0(sp) | ret",
        ],
    );
}

#[test]
fn nothing_is_kept_below_the_stack_pointer() {
    check_with(true, &["f! | [addi {sp, sp/a5, a5}, -16] | sd a0, 0(sp) | addi sp, sp, 16 | ret"]);
}

#[test]
fn calls_and_returns_keep_what_they_may_need() {
    check(&[
        "f! | [li {a7/t3}, 1] | call g | ret",
        "f! | [li {t2/t3}, 1] | call g@plt | ret",
        "f! | [li {a1/a2}, 1] | ret",
        "f! | [li {s3/t3}, 1] | call g | li s3, 0 | ret",
        "f! | [li {a5/t4}, 1] | tail g",
        "f! | [li t4, 1] | call {t0, __riscv_save_0/g} | ret",
        "f! | [li t4, 1] | {mret/ret}",
        "f! | [li t4, 1] | {ecall/fence} | ret",
        "g! | {mv a0, t4/li a0, 3} | ret | f! | [li t4, 1] | call g | ret",
        "g! | li a0, 3 | ret | f! | [li t4, 1] | call g | {add a0, a0, t4/nop} | ret",
        "g{!!/!} | li a0, 3 | ret | f! | [li a5, 1] | call g | ret",
        "g! | ret | .set h, g | f! | [li t4, 1] | call {h/k} | ret",
        "f! | lw a5, 0(a0) | {call g/fence} | [sext.w a0, a5] | ret",
    ]);
}

#[test]
fn a_global_register_variable_shows_in_its_file() {
    check(&[
        "set! | [mv t3, a0] | ret | get! | mv a0, {t3/a1} | ret",
        "set! | [mv t3, a0] | ret | get! | call g | mv a0, {t3/a1} | ret",
        "set! | [mv a7, a0] | ret | get! | call g | mv a0, {a7/a1} | ret",
        "count! | [addi t3, {t3/a0}, 1] | call g | ret",
        "set! | [mv t3, a0] | ret | get! | jr a0 | case: | mv a0, {t3/a1} | ret",
        "set! | [mv t3, a0] | ret | {.ident/.file} \"GCC\"",
        "set! | [mv a6, a0] | ret | {.ident/.file} \"GCC\"",
        "# options passed: {-ffixed-t3/-O2} | set! | [addi t3, a0, 1] | mv a0, t3 | ret",
        "f! | {nop/sd s11, 0(sp)} | lw s11, 0(a0) | call g | [sext.w a0, s11] | ret",
    ]);
}

#[test]
fn a_temporary_is_an_argument_register_or_one_that_its_file_writes() {
    let machine = Machine::load("rv64gc").unwrap();
    let source = Source::new("", text("f! | call g | ret | h! | li t4, 1 | ret"));
    let assembly = Assembly::read(&machine, &source, &Live::all(&machine)).unwrap();
    let f = &assembly.program.functions[0];
    for list in [&f.scratch, &f.spare] {
        let has = |name| list.contains(&machine.register(name).unwrap());
        assert_eq!(["a7", "t3", "t4"].map(has), [true, false, true]);
    }
}

#[test]
fn an_equality_outlives_a_comparison_with_zero() {
    check(&[
        "f! | {ld a1, 0(a2)/mv a1, a0} | beqz a0, .L1 | sd a1, 0(a2) | .L1: | [sub a0, a1, a0] | ret",
    ]);
}

#[test]
fn a_comment_stays_with_its_instruction_or_alone() {
    let (machine, all) =
        (Machine::load("rv64gc").unwrap(), "f: nop; li a0, 1 # one\n  li a1, 2 # two\n");
    let source = Source::new("", all);
    let assembly = Assembly::read(&machine, &source, &Live::all(&machine)).unwrap();
    for (origins, expected) in [
        ([3, 3], "f: nop; \n # one\n  li a0, 1\n  li a1, 2 # two\n"),
        ([2, 2], "f: nop; li a0, 1 # one\n li a1, 2\n  # two\n"),
        ([3, 2], "f: nop; \n # one\n li a1, 2\n  # two\n  li a0, 1\n"),
    ] {
        let mut functions = assembly.program.functions.clone();
        let steps = &mut functions[0].blocks.node_weights_mut().next().unwrap().steps[1..];
        steps.iter_mut().zip(origins).for_each(|(step, origin)| step.origin = origin);
        assert_eq!(assembly.rewritten(&machine, &functions), expected);
    }
}

#[test]
fn where_a_successor_is_unknown_all_is_live() {
    check(&[
        "f! | [li t4, 1] | jr {a5/ra}",
        "f! | [li t4, 1] | beqz a0, {.Lcold/.L1} | .L1: | ret",
        "f! | [li t4, 1] | beqz a0, {1f/.L1} | 1: | .L1: | ret",
        "f! | lw a0, 0(a0) | .L1: | [sext.w a0, a0] | ret | .section {.rodata/.debug_info} | .dword .L1",
        "f! | lw a0, 0(a0) | .L1: | [sext.w a0, a0] | ret | g! | {j .L1/ret}",
        "f! | lw a0, 0(a0) | .L1: | [sext.w a0, a0] | sd a0, 0(a1) | {addi/addiw} a0, a0, 1 | bnez a2, .L1 | li a0, 0 | ret",
    ]);
}

#[test]
fn a_temporary_takes_only_a_register_that_no_caller_counts_on() {
    check(&["f! | {mv t1, a0/li a5, 0} | [lw t0, 0(a0)] | sw t0, 0(a1) | ret"]);
}

#[test]
fn reservations_and_inline_assembly_stay() {
    check(&[
        "f! | .L1: | {lr.w/amoswap.w} a5, (a0) | [li t4, 1] | sc.w a4, a1, (a0) | bnez a4, .L1 | ret",
        "f! | {#APP/# remark} | [li t4, 1] | ret",
        "f! | [li t4, 1] | {vsetvli a0, a1, e8/fadd.d fa0, fa0, fa1} | ret",
        "f! | .option push | .option {norvc/norelax} | [li t4, 1] | .option pop | ret",
        "f! | [addi {zero, zero/a0, a0}, 0] | ret",
    ]);
}

#[test]
fn fewer_instructions_are_not_taken_for_more_bytes() {
    let machine = Machine::load("rv64gc").unwrap();
    let program =
        [text("f! | addi a0, a0, 31 | addi a0, a0, 31 | addi a1, a1, 15 | addi a1, a1, 16 | ret")];
    let result = &optimized(&machine, false, &program)[0];
    assert!(result.contains("addi a1, a1, 31\n"), "{result}");
    check(&["f! | [mv a5, {a6/a4}] | lw a0, 0(a5) | lw a1, 4(a5) | ret"]);
}

#[test]
fn an_immediate_must_still_fit() {
    check(&[
        "f! | [addi a0, a0, {2047/47}] | lw a0, 2000(a0) | ret",
        "f! | lui a0, {0x80000/0x70000} | addi a0, a0, -1 | sd a0, 0(a1) | [sext.w a0, a0] | ret",
    ]);
}
