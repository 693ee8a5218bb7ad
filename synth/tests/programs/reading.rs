//! Code changes only where it is read as the preprocessor and the assembler read it.

use synth_corpus::Assembly;
use synth_isa::{Machine, Source};
use synth_program::Surroundings;

use crate::hazards::{check, text};
use crate::{TRUSTING, Told, optimized};

#[test]
fn the_preprocessor_is_followed() {
    check(&[
        "f! | {# ifndef BIG/# unless big} | [li a0, 1] | # else | li a0, 2 | #  endif | ret",
        "f! | {#if(BIG)/# when big} | [li a0, 1] | #else | li a0, 2 | #endif | ret",
        "f! | # if it is big | [li a5, 1] | {#endif/# end} | ret",
        "{# define li lui/# defined below} | f! | [li a5, 1] | ret",
        "{  #include<x.h>/# included} | f! | [li a5, 1] | ret",
        "f! | [li a0, 1] | # note {\\/.} | li a0, 2 | ret",
        "f! | [li a5, 1] | add a0, a0, {REG/a1} | ret",
        "f! | [li a5, 1] | ret | .data | .word {__LINE__/3}",
    ]);
}

#[test]
fn a_comment_is_no_code() {
    let machine = Machine::load("rv64gc").unwrap();
    let count = |body: &str| {
        let source = Source::new("f.S", format!("f:\n{body}\nret\n"));
        let assembly =
            Assembly::read(&machine, &source, &Surroundings::conventional(&machine)).unwrap();
        let function = &assembly.program.functions[0];
        function.frozen.is_none().then(|| function.steps().count() - 1)
    };
    assert_eq!(count("// old: li a2, 0; li a1, 5"), Some(0));
    assert_eq!(count("li a2, 0 // ; li a1, 5"), Some(1));
    assert_eq!(count("li a2, ';'; li a1, '\\''; li a3, '#; nop"), Some(4));
    assert_eq!(count("/* li a2, 0\nli a1, 5 */ nop"), Some(1));
    assert_eq!(count("li a2, 1 /*\n*/ + 2"), None);
    assert_eq!(count("# see /* this\nnop\n# and */ that"), None);
    assert_eq!(count("# one\rnop"), None);
}

#[test]
fn a_macro_must_be_known_to_go_straight_on() {
    check(&[
        ".macro m n | {j .Lcase\\n/addi a0, a0, \\n} | .endm | f! | m 1 | [li a5, 1] | .Lcase1: | ret",
        ".macro m | {.option norvc/nop} | .endm | f! | m | ret | g! | [li a5, 1] | ret",
        ".macro m | j g | .endm | f! | {m/nop} | [li a5, 1] | ret",
        ".macro i | ret | .endm | .macro m | {i/nop} | .endm | f! | m | [li a5, 1] | ret",
        "f! | .irp n, 1 | {j .Lcase\\n/nop} | .endr | [li a5, 1] | .Lcase1: | ret",
        "f! | {.if 0/nop} | [li a0, 1] | .endif | li a0, 2 | ret",
        ".macro {slli/shift} a | nop | .endm | f! | [li a5, 1] | ret",
        ".data | {.altmacro/.word 1} | .text | f! | [li a5, 1] | ret",
    ]);
}

#[test]
fn an_address_of_code_must_reach_its_jump_unchanged() {
    let steps = "1: | [li a5, 1] | nop | nop | ret";
    let cases = [
        "f! | j 1f{+4/}",
        "f! | j {4+1f/1f}",
        "f! | la t0, 1f | {add t0, t0, a1/mv t0, t0} | jr t0",
        "f! | la t0, 1f | jalr {4/0}(t0)",
        "f! | la t0, 1f | {addi t0, t0, 4/nop} | sd t0, 0(a0) | ret",
        "f! | la t0, 1f | {jr(t0)/jr t0}",
        "f! | 2: | auipc t0, %pcrel_hi(1f) | {jr a3, %pcrel_lo(2b)/jr t0}",
        "f! | lui t0, %hi(1f) | {add t0, t0, a1/nop} | jalr zero, %lo(1f)(t0)",
        ".data | p: .dword 1f | .text | g! | ld t0, p | {add t0, t0, a1/nop} | c.jr t0 | f!",
        ".data | .dword .text{+4/} | .text | f!",
        ".set next, 1f | f! | j next{+4/}",
        "f! | {cv.setup 0, a1, 1f/cv.setup 0, a1, a2}",
    ];
    check(&cases.map(|case| format!("{case} | {steps}")).each_ref().map(String::as_str));
    // A jump table of distances is no such arithmetic.
    check(&["f! | lla a4, .LT | add a5, a4, a0 | lw a5, 0(a5) | add a5, a5, {a1/a4} | jr a5 \
        | .section .rodata | .LT: .word .L1-.LT | .text | .L1: | [li a5, 1] | ret"]);
}

#[test]
fn a_changed_return_address_freezes_the_callers() {
    let caller = "f! | call g | [li a5, 1] | ret";
    let cases = [
        "g! | addi {ra, ra/a0, a0}, 4 | ret",
        "g! | mv t0, ra | jr {4/0}(t0)",
        "g! | sd ra, -8(sp) | addi sp, sp, -16 | ld t0, {8/0}(sp) | addi t0, t0, 4 | sd t0, 0(a0) | ret",
        "g! | lw a0, 0({ra/a1}) | ret",
        ".macro skip | addi {ra, ra/a0, a0}, 2 | .endm | g! | skip | ret",
        "g! | mv t3, ra | call h | jr t3 | h: | addi t3, {t3/a0}, 2 | ret",
        "g! | sd ra, 0({a2/sp}) | ret",
    ];
    check(&cases.map(|case| format!("{case} | {caller}")).each_ref().map(String::as_str));
}

#[test]
fn a_comment_that_moves_becomes_no_directive() {
    let machine = Machine::load("rv64gc").unwrap();
    let before = "f:\nmv a1, a1 # if 0\nmv a1, a1; # else\nmv a1, a1 // endif\nret\n";
    let after = "f:\n## if 0\n; # else\n// endif\nret\n";
    assert_eq!(optimized(&machine, Told::default(), &[before.into()]), [after]);
}

#[test]
fn a_callee_is_trusted_only_as_far_as_it_is_known() {
    let machine = Machine::load("rv64gc").unwrap();
    let stays = |told, line: &str, code: &str| {
        let code = code.replace(" | ", "\n") + "\n";
        optimized(&machine, told, std::slice::from_ref(&code))[0].matches(line).count()
            == code.matches(line).count()
    };
    for (frame, is_kept) in [("addi sp, sp, -16", true), ("nop", false)] {
        let code = format!("f: | mv t3, sp | call g | ld a0, 0(t3) | ret | g: | {frame} | ret");
        assert_eq!(stays(Told::default(), "0(t3)", &code), is_kept, "{code}");
    }
    for (section, is_kept) in [(r#".text.g,"axG",@progbits,g,comdat"#, true), (".text.g", false)] {
        let callee = format!(".section {section} | .globl g | .hidden g | g: | ret");
        let code = format!("f: | li a0, 1 | call g | li a0, 1 | ret | {callee}");
        assert_eq!(stays(Told::default(), "li a0, 1", &code), is_kept, "{code}");
    }
    // A result may outlive a call to a function that is left alone, or be its argument.
    for (user, frozen) in [("add a0, a0, t0", "nop"), ("li t0, 0", "mv a0, t0")] {
        let code = format!(
            "f: | call g | call h | {user} | ret | g: | li t0, 5 | ret | h: | {frozen} | ret | .word 0"
        );
        assert!(stays(TRUSTING, "li t0, 5", &code), "{code}");
    }
    let unwound = "f: | mv t0, ra | .cfi_register ra, t0 | addi a0, a0, 1 | li t0, 0 | ret";
    assert!(stays(Told::default(), "mv t0, ra", unwound));
}

#[test]
fn an_option_counts_in_any_section() {
    check(&[
        ".data | .option {norvc/norelax} | .text | f! | [li a5, 1] | ret",
        ".section .debug_info | .OPTION {arch, +zdinx/pic} | .text | f! | [li a5, 1] | ret",
    ]);
}

#[test]
fn a_comment_turns_it_off_for_a_stretch() {
    check(&[
        "f! | # synth: {off/offers} | [li a5, 1] | # synth: on | ret",
        "f! | // SYNTH off | nop | {nop/# synth: on} | [li a5, 1] | ret",
        "f! | [li a5, 1] | {# synth: off/nop} | nop | ret",
        "# {Start of file scope inline assembly/remark} | f! | [li a5, 1] | ret",
    ]);
}

#[test]
fn only_the_function_at_fault_is_left_alone_with_its_line() {
    let machine = Machine::load("rv64gc").unwrap();
    for (body, reason) in [
        ("#ifdef A | nop | #endif", "conditional assembly"),
        ("j .L1+2 | .L1: | nop | nop", "arithmetic on a label"),
        (".word 0", "data among the code"),
    ] {
        let source = Source::new("f.S", text(&format!("f! | {body} | ret | g! | ret")));
        let assembly =
            Assembly::read(&machine, &source, &Surroundings::conventional(&machine)).unwrap();
        let frozen = assembly.program.functions.iter().map(|function| function.frozen);
        let frozen: Vec<_> =
            frozen.map(|why| why.map(|why| (assembly.line(why.origin), why.reason))).collect();
        assert_eq!(frozen, [Some((3, reason)), None]);
    }
}
