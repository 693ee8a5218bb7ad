//! Code and lists of live registers, as people write them.

use synth_isa::{Claim, Live, Machine, Source};

use crate::fixture::{HEAD, cause, instruction, load, parse, result, risc, valid};

#[test]
fn every_spelling_reads_as_the_printed_one() {
    let [risc, riscv] = ["risc", "riscv"].map(|name| valid(Machine::load(name)));
    for (machine, written, printed) in [
        (&risc, "ADD R0,R1", "add r0, r0, r1"),
        (&risc, "\tnot\u{a0}r0 # one; two\r\n\r\n;neg r1;", "not r0, r0; neg r1, r1"),
        (&risc, "# nothing", ""),
        (&risc, "li r0, 0xffffffff", "li r0, -1"),
        (&risc, "li r0, -0x80000000", "li r0, 0x80000000"),
        (&risc, "li r0, (1 << (W - 1)) - 1", "li r0, 0x7fffffff"),
        (&risc, "li r0, 1 | 2 | 4", "li r0, 7"),
        (&risc, "ld r0, [ r1 + 0 ]", "ld r0, [r1]"),
        (&risc, "ld r0, [r1+-4]", "ld r0, [r1-4]"),
        (&risc, "ld r0, [r1-4+6]", "ld r0, [r1+2]"),
        (&risc, "ld r0, [r1-8/2]", "ld r0, [r1-4]"),
        (&risc, "st r0, x+1", "st r0, x + 1"),
        (&riscv, "add x8, fp, x31", "add s0, s0, t6"),
        (&riscv, "add sp,sp,-16", "addi sp, sp, -16"),
        (&riscv, "lw a0, (a1)", "lw a0, 0(a1)"),
        (&riscv, "lw a0, (2+2)(a1)", "lw a0, 4(a1)"),
        (&riscv, "lw a0, K(a1)", "lw a0, K(a1)"),
        (&riscv, "addi a0, a1, 0; addi a0, a1, 1", "mv a0, a1; addi a0, a1, 1"),
        (&riscv, "sub a0, x0, a1; sub a0, a1, x0", "neg a0, a1; sub a0, a1, zero"),
        (&riscv, "li a0, 0x12345", "lui a0, 18; addiw a0, a0, 837"),
    ] {
        assert_eq!(machine.print_all(&valid(parse(machine, written))), printed);
    }
}

#[test]
fn an_offset_subtracts_a_whole_product() {
    let address = |code| result(&risc(32), &[("r1", 100), ("K", 8)], code, "r0");
    assert_eq!(address("ld r0, [r1-K/2+1]"), 97);
    assert_eq!(address("ld r0, [r1+(-K/2)+1]"), 0x8000_0061);
}

#[test]
fn bad_code_is_refused_with_its_cause() {
    let [risc, rv32] = ["risc", "rv32i"].map(|name| valid(Machine::load(name)));
    let scope = "(only straight-line code over ordinary memory is reasoned about)";
    let order = "assemblers differ on the order of these operators";
    for (machine, code, expected) in [
        (&risc, "mvo r0, r1", "unknown instruction `mvo` (did you mean `mov`?)"),
        (&risc, "mov r0", "expected `,`, found nothing (write `mov {rd}, {rs}`)"),
        (&risc, "mov r0, 1", "expected a register, found `1` (write `mov {rd}, {rs}`)"),
        (&risc, "pop r0, r1", "expected the end of the instruction, found `,` (write `pop {rd}`)"),
        (
            &risc,
            "ld r0, r16",
            "`r16` is neither a register of risc nor a number (did you mean `r1`?)",
        ),
        (&risc, "li r0, r1", "expected a number, found `r1` (write `li {rd}, {addr}`)"),
        (&risc, "li r0, 1 + r1", "`r1` is not a constant (write `li {rd}, {addr}`)"),
        (
            &risc,
            "li r0, 0x100000000",
            "0x100000000 is not from -0x80000000 to 0xffffffff (write `li {rd}, {addr}`)",
        ),
        (&risc, "li r0, 1 + 2 << 3", &format!("{order} (add brackets, as in `(1 + 2) << 3`)")),
        (&risc, "li r0, (1 | 2 & 4)", &format!("{order} (add brackets, as in `1 | (2 & 4)`)")),
        (
            &rv32,
            "addi a0, a0, 2048",
            "2048 is not from -2048 to 2047 (write `addi {rd}, {rs1}, {imm}`)",
        ),
        (&rv32, "slli a0, a0, 32", "32 is not from 0 to 31 (write `slli {rd}, {rs1}, {shamt}`)"),
        (&rv32, "ld a0, 0(a1)", "`ld` is not part of rv32i (it needs `XLEN >= 64`)"),
        (&rv32, "beq a0, a1, 1f", &format!("`beq` is a branch {scope}")),
        (&rv32, "amoadd.w a0, a1, (a2)", &format!("`amoadd.w` is an atomic instruction {scope}")),
        (&rv32, "main: nop", &format!("`main:` is a label {scope}")),
        (&rv32, ".text", &format!("`.text` is a directive {scope}")),
    ] {
        assert_eq!(cause(parse(machine, code)), format!("code: {expected}"));
    }
}

#[test]
fn every_bad_line_is_reported() {
    assert_eq!(
        cause(parse(&risc(8), "xyzzy\r\n\r\nnot r0\r\nnot r0; li r0, 08")),
        "code, line 1: unknown instruction `xyzzy`; \
         code, line 4: `08` could be octal or decimal: drop the zero, or use `0x`"
    );
}

#[test]
fn live_registers_read_and_print() {
    let machine = risc(8);
    for (text, expected) in [
        ("", "r0,r1,r2"),
        ("ALL", "r0,r1,r2"),
        ("none", "none"),
        ("R2 r0", "r0,r2"),
        ("r1[3:0], r1[7]; r2[W - 1:0]", "r1[3:0],r1[7:7],r2"),
        (",", "live: expected a register, found `,`"),
        ("r0, flags", "live: `flags` is not a register of risc"),
        ("r0[8:0]", "live: expected bits within `[7:0]`, the high end first"),
        ("r0[0:3]", "live: expected bits within `[7:0]`, the high end first"),
    ] {
        let live = Live::parse(&machine, &Source::new("live", text));
        let print = |live: Live| live.print(&machine, machine.registers().take(3));
        assert_eq!(live.map_or_else(|error| error.brief(), print), expected);
    }
}

#[test]
fn a_mistyped_value_gets_a_suggestion() {
    let (llvm, code) = (valid(Machine::load("llvm")), Source::new("", "%sum = add i8 %left, 1"));
    let read = |live, assumed| {
        let [live, assumed] = [live, assumed].map(|text| Source::new("option", text));
        cause(Claim::read(&llvm, &code, None, &live, &[assumed]))
    };
    assert_eq!(read("%smu", "1"), "option: the code has no `%smu` (did you mean `%sum`?)");
    assert_eq!(read("", "1 < %lfet"), "option: the code has no `%lfet` (did you mean `%left`?)");
}

#[test]
fn arithmetic_on_numbers_is_the_assemblers() {
    for (isa, text, same) in [
        ("rv64i", "li a0, (1<2)", "li a0, -1"),
        ("rv64i", "li a0, -1 < 2", "li a0, -1"),
        ("rv64i", "li a0, 2 && 3", "li a0, 1"),
        ("rv64i", "li a0, -7 / 2", "li a0, -3"),
        ("rv64i", "lw a0, (-7 % 2)(a1)", "lw a0, -1(a1)"),
        ("rv64i", "li a0, -16>>2", "li a0, 0x3ffffffffffffffc"),
        ("rv32i", "li a0, -16>>2", "li a0, -4"),
        ("rv32i", "li a0, -16>>40", "li a0, 0xffffff"),
        ("rv32i", "li a0, 0xffffffff < 0", "li a0, 0"),
        // What no assembler reads is in the language of descriptions, as a rule's immediates are.
        ("rv32i", "li a0, -16 >> (XLEN - 30)", "li a0, 0x3ffffffc"),
        ("rv32i", "li a0, zext(1 < 2)", "li a0, 1"),
        ("risc", "li r0, (1<2)", "li r0, 1"),
    ] {
        let machine = valid(Machine::load(isa));
        let [read, expected] = [text, same].map(|text| machine.parse_statement(text).unwrap().code);
        assert_eq!(read, expected, "{isa}: {text}");
    }
    let rv32 = valid(Machine::load("rv32i"));
    for (text, expected) in [
        ("li a0, 1 << 64", "assemblers differ on a shift count"),
        ("li a0, 1 >> -1", "assemblers differ on a shift count"),
        ("li a0, 1 / 0", "assemblers differ on a division"),
        ("li a0, (1 << 63) % -1", "assemblers differ on a division"),
        ("li a0, 1 << 32", "is not from"),
        ("addi a0, a0, -16>>2", "is not from"),
    ] {
        let message = rv32.parse_statement(text).unwrap_err().message;
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn operators_on_which_assemblers_differ_are_told_apart() {
    let riscv = valid(Machine::load("riscv"));
    for (text, expected) in [
        ("li a0, (1 << 4) | ~(2 * -3)", true),
        ("li a0, 0x123456789", true),
        ("call f@plt", true),
        ("li a0, 16 >> 2", false),
        ("lw a0, (8 / 2)(a1)", false),
        ("addi a0, a0, 2 == 1", false),
        ("j f>>1", false),
        ("addi a0, a0, XLEN - 1", false),
    ] {
        assert_eq!(riscv.parse_statement(text).unwrap().is_portable, expected, "{text}");
    }
}

#[test]
fn a_form_that_reads_as_something_else_is_not_searched() {
    let operands = "[operands]\nsmall = { max = 15 }\n";
    for (first, effect, hidden) in [
        ("put {rd}, {small}", "rd = small", None),
        ("put {rd}, {small}", "rd = small + 1", Some("put r0, 0")),
        ("put {rd}, 77", "rd = 77", None),
        ("put {rd}, 77", "rd = 0", Some("put r0, 77")),
        ("put r3, {imm}", "mem[imm] = 0", Some("put r3, 0")),
        ("put {rd}, [{imm}]", "rd = 0", None),
    ] {
        let forms = instruction(first, effect) + &instruction("put {rd}, {imm}", "rd = imm");
        let machine = valid(load(&[HEAD, operands, &forms].concat()));
        assert_eq!(machine.overlaps().first().map(|first| &first.text[..]), hidden, "{forms}");
        let searched: Vec<bool> = machine.opcodes().map(|id| machine[id].searched).collect();
        assert_eq!(searched, [true, hidden.is_none()], "{forms}");
    }
    for name in ["risc", "riscv", "rv32gc", "stack", "llvm"] {
        assert_eq!(valid(Machine::load(name)).overlaps(), []);
    }
}
