use synth_corpus::Assembly;
use synth_isa::{Machine, Source};
use synth_program::Surroundings;

use crate::{TRUSTING, Told, optimized};

const PLAIN: Told = Told { plain_memory: true, ..TRUSTING };

/// Statements are separated by `|`. `f!` starts a function, and `f!!` one that is exported.
pub fn text(short: &str) -> String {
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
pub fn check_with(told: Told, cases: &[&str]) {
    let machine = Machine::load("rv64gc").unwrap();
    for case in cases {
        let (head, rest) = case.split_once('{').unwrap();
        let ((hazard, harmless), tail) =
            rest.split_once('}').map(|(both, tail)| (both.split_once('/').unwrap(), tail)).unwrap();
        for (middle, stays) in [(hazard, true), (harmless, false)] {
            let program = text(&[head, middle, tail].concat());
            let watched = program.split(['[', ']']).nth(1).unwrap().to_owned();
            let result = &optimized(&machine, told, &[program.replace(['[', ']'], "")])[0];
            assert_eq!(
                result.lines().any(|line| line == watched),
                stays,
                "{program}\nbecame\n{result}"
            );
        }
    }
}

#[track_caller]
pub fn check(cases: &[&str]) {
    check_with(TRUSTING, cases);
}

#[test]
fn every_access_stays_unless_memory_is_plain() {
    let program = [text("f! | lw a2, 0(a0) | sw a1, 0(a0) | sw a1, 0(a0) | lw a0, 0(a0) | ret")];
    let accesses = |told| {
        optimized(&Machine::load("rv64gc").unwrap(), told, &program)[0].matches("(a0)").count()
    };
    assert_eq!([TRUSTING, PLAIN].map(accesses), [4, 1]);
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
        PLAIN,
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
    check_with(PLAIN, &["f! | [addi {sp, sp/a5, a5}, -16] | sd a0, 0(sp) | addi sp, sp, 16 | ret"]);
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
        "h! | [li t4, 1] | ret | g! | {beqz a0, 1f/nop} | li t4, 2 | 1: | ret | f! | call h | call g | mv a0, t4 | ret",
        "h! | [li t4, 1] | ret | f! | call h | lla t5, .L1 | jr t5 | .L1: | mv a0, {t4/t3} | ret",
        "h! | [li t4, 1] | ret | g! | lla t5, .L1 | jr t5 | .L1: | mv a0, {t4/t3} | ret | f! | call h | call g | ret",
        "g! | ret | .set h, g | f! | [li t4, 1] | call {h/k} | ret",
        "f! | lw a5, 0(a0) | {call g/fence} | [sext.w a0, a5] | ret",
    ]);
}

#[test]
fn no_convention_is_assumed_by_default() {
    check_with(
        Told::default(),
        &[
            // A third result, wiping, a static chain, and global register variables.
            "f! | [snez a2, a1] | {nop/li a2, 0} | ret",
            "f! | [li t2, 0] | {ret/li t2, 1} | ret",
            "f! | [mv t3, a0] | {call g/li t3, 0} | li t3, 0 | ret",
            "f! | li s11, 1 | {call g/nop} | [slli a0, s11, 1] | ret",
            // A callee in the file is taken at what it does, unless another can take its place.
            "g! | {mv a0, t3/li t3, 0} | ret | f! | [li t3, 1] | call g | ret",
            "g! | li {s1/a0}, 3 | ret | f! | lw s1, 0(a0) | call g | [sext.w s1, s1] | ret",
            "g{!!/!} | li t3, 0 | ret | f! | [li t3, 1] | call g | ret",
            ".{weak/local} g | g! | li t3, 0 | ret | f! | [li t3, 1] | call g | ret",
            "f! | [li a0, 5] | {nop/li a0, 6} | .L1: | j .L1",
        ],
    );
}

#[test]
fn what_a_files_own_calls_show_counts_even_under_the_convention() {
    check(&[
        "f! | jal divmod | mv a0, {a2/a1} | ret | divmod: | [rem a2, a0, a1] | div a0, a0, a1 | ret",
        "f! | call g | mv a0, {a2/a1} | ret | g! | tail h | h! | [li a2, 1] | ret",
        "f! | li a5, 7 | {call helper/nop} | mv a0, a5 | ret | helper: | [lw t1, 0(a0)] | sw t1, 0(a0) | ret",
        ".type g, @{gnu_indirect_function/function} | g: | li a0, 0 | ret | f! | [li a5, 1] | call g | ret",
        // Millicode and handlers, a return to somewhere else, and a call by hand.
        "f! | call {t0, save/save} | ret | save! | [li t1, 1] | ret",
        "f! | [li t4, 1] | call g | li t4, 2 | {mret/ret}",
        "f! | [li a5, 1] | ld ra, 0({a0/sp}) | ret",
        "f! | [li t4, 1] | lla {ra/a0}, .L1 | j g | .L1: | ret",
    ]);
}

#[test]
fn an_address_keeps_its_dependence_unless_memory_is_plain() {
    let load = "add a1, a1, t0 | lw a0, 0(a1) | ret";
    let cases = [
        format!("f! | lw a2, 0(a0) | [xor] t0, a2, a2 | {load}"),
        format!("f! | [sub] t0, a2, a2 | {load}"),
        format!(
            "f! | lw a3, 0(a0) | addi a2, a3, [99] | beqz a4, .L1 | .L1: | andi t0, a2, 0 | {load}"
        ),
        "f! | lw a2, 0(a0) | [sltu] a0, a2, a2 | ret".into(),
        "f! | lw a2, 0(a0) | [xor] t0, a2, a2 | bnez t0, .L1 | sw a1, 0(a3) | .L1: | ret".into(),
        "f! | ld a6, 0(a0) | bne a6, a1, .L1 | ld a0, [8(a6)] | .L1: | mv a1, a6 | ret".into(),
        // A mask that guards against speculation past the bounds check.
        format!("f! | li a5, 256 | bgeu a2, a5, .L1 | [andi] t0, a2, 255 | {load} | .L1: | ret"),
    ];
    let machine = Machine::load("rv64gc").unwrap();
    for program in cases.map(|case| text(&case)) {
        let watched = program.split(['[', ']']).nth(1).unwrap();
        let stays = |told| {
            optimized(&machine, told, &[program.replace(['[', ']'], "")])[0].contains(watched)
        };
        assert_eq!([TRUSTING, PLAIN].map(stays), [true, false], "{program}");
    }
    check(&["f! | [xor a0, a2, a2] | {lw a0, 0(a0)/nop} | ret"]);
}

#[test]
fn a_hint_stays_with_what_it_reads() {
    check(&["f! | [addi a5, a0, 64] | ori {x0/a4}, a5, 1 | ld a0, 0(a0) | ret"]);
    check_with(Told::default(), &["[slli {x0, x0, 0x1f/a0, a0, 0}] | ebreak | srai x0, x0, 7"]);
}

#[test]
fn an_instruction_that_may_take_register_pairs_is_a_full_barrier() {
    check(&[
        "f! | [li a3, 1] | {amocas.q/amoadd.d} a2, a4, (a0) | ret",
        "f! | [li a3, 1] | {fadd.d a0, a2, a4/fcvt.d.w fa0, a2} | ret",
    ]);
}

#[test]
fn a_temporary_is_an_argument_register_or_one_that_its_file_writes() {
    let machine = Machine::load("rv64gc").unwrap();
    let source = Source::new("", text("f! | call g | ret | h! | li t4, 1 | ret"));
    let assembly =
        Assembly::read(&machine, &source, &Surroundings::conventional(&machine)).unwrap();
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
    let assembly =
        Assembly::read(&machine, &source, &Surroundings::conventional(&machine)).unwrap();
    for (origins, expected) in [
        ([3, 3], "f: nop; \n ## one\n  li a0, 1\n  li a1, 2 # two\n"),
        ([2, 2], "f: nop; li a0, 1 # one\n li a1, 2\n  ## two\n"),
        ([3, 2], "f: nop; \n ## one\n li a1, 2\n  ## two\n  li a0, 1\n"),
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
        "f! | [li t4, 1] | 1: | beqz a0, {1f/1b} | ret | g! | 1: | ret",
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
    let result = &optimized(&machine, TRUSTING, &program)[0];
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
