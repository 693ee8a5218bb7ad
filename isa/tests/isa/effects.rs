//! Machines of many shapes do what their descriptions say.

use synth_isa::{Claim, Cost, Machine, Source};

use crate::fixture::{HEAD, alias, cause, instruction, load, parse, result, valid};

fn machine(head: &str, instructions: &[(&str, &str)]) -> Machine {
    let entries = instructions.iter().map(|(syntax, effect)| instruction(syntax, effect));
    valid(load(&format!("{head}{}", entries.collect::<String>())))
}

#[test]
fn a_first_sketch_needs_no_declarations() {
    let sketch = valid(load(include_str!("sketch.toml")));
    let given = [("r1", 5), ("r2", 7)];
    assert_eq!(result(&sketch, &given, "add r1, r2; ld r0, [r1-2]", "r0"), 10);
    let code = valid(parse(&sketch, "add r1, r2; ld r0, [r1]"));
    assert_eq!(sketch.cost(&code), Cost { time: 3, size: 8, memory: 1 });
}

#[test]
fn flags_and_two_address_forms() {
    let head = format!("{HEAD}C = {{ kind = \"register\", width = 1 }}\n");
    let adc = "let c = zext(rd, 17) + zext(rs, 17) + zext(C, 17); rd = c[15:0]; C = c[16]";
    let machine =
        machine(&head, &[("adc {rd}, {rs}", adc), ("setz {rd}", "rd = rd - 1; C = rd == 0")]);
    for (r0, code, register, expected) in [
        (0x8000, "adc r0, r0", "C", 1),
        (0x7fff, "adc r0, r0", "C", 0),
        (0x8000, "adc r0, r0; adc r1, r1", "r1", 1),
        (0x7fff, "adc r0, r0; adc r1, r1", "r1", 0),
        (1, "setz r0", "C", 1),
        (0, "setz r0", "C", 0),
    ] {
        assert_eq!(result(&machine, &[("r0", r0)], code, register), expected, "{code} on {r0}");
    }
}

#[test]
fn operands_are_read_before_any_is_written() {
    let machine = machine(HEAD, &[("divmod {rq}, {rr}, {ra}, {rb}", "rq = ra / rb; rr = ra % rb")]);
    let given = [("r0", 17), ("r1", 5)];
    assert_eq!(result(&machine, &given, "divmod r0, r1, r0, r1", "r0"), 3);
    assert_eq!(result(&machine, &given, "divmod r0, r1, r0, r1", "r1"), 2);
    assert_eq!(result(&machine, &given, "divmod r2, r2, r0, r1", "r2"), 2);
}

#[test]
fn register_files_are_kept_apart() {
    let head = format!(
        "{HEAD}rw = {{ kind = \"registers\", names = \"nil wide\", width = 32, zero = \"nil\" }}\n"
    );
    let machine = machine(
        &head,
        &[("mov {rwd}, {rs}", "rwd = sext(rs)"), ("mov {rd}, {rws}", "rd = rws[31:16]")],
    );
    let given = [("r1", 0x8000)];
    assert_eq!(result(&machine, &given, "mov rw1, r1; mov r0, wide", "r0"), 0xffff);
    assert_eq!(result(&machine, &given, "mov rw0, r1; mov r0, nil", "r0"), 0);
    assert_eq!(
        cause(parse(&machine, "mov r0, r1")),
        "code: expected a register of `rw`, found `r1` (write `mov {rwd}, {rs}` or `mov {rd}, {rws}`)"
    );
}

#[test]
fn both_byte_orders_wrap() {
    for (endian, loaded, wrapped, first) in
        [("little", 0x0201, 0x00ff, 0xcd), ("big", 0x0102, 0xff00, 0xab)]
    {
        let machine = machine(
            &HEAD.replace("cell = 8", &format!("cell = 8, endian = \"{endian}\"")),
            &[
                ("lb {rd}, {imm}", "rd = zext(mem[imm])"),
                ("lw {rd}, {imm}", "rd = mem[imm, 16]"),
                ("sw {rs}, {imm}", "mem[imm, 16] = rs"),
            ],
        );
        let r0 = |code| result(&machine, &[("r1", 0xabcd)], code, "r0");
        assert_eq!(r0("lw r0, 1"), loaded);
        assert_eq!(r0("lw r0, -1"), wrapped);
        assert_eq!(r0("sw r1, 4; lb r0, 4"), first);
        assert_eq!(r0("sw r1, 4; lw r0, 4"), 0xabcd);
    }
}

#[test]
fn pops_run_from_left_to_right() {
    let machine = machine(
        &format!("{HEAD}s = {{ kind = \"stack\", width = 16 }}\n"),
        &[
            ("rsub", "push(pop() - pop())"),
            ("pair {imm}", "push(imm); push(imm + 5)"),
            ("get {rd}", "rd = pop()"),
        ],
    );
    for (code, expected) in
        [("rsub; get r0", 0xffff), ("pair 1; rsub; get r0", 5), ("rsub; get r0; get r0", 102)]
    {
        assert_eq!(result(&machine, &[], code, "r0"), expected, "{code}");
    }
}

#[test]
fn a_parameter_hides_a_memory_of_its_name() {
    let head = format!("{HEAD}[functions]\n\"low(mem)\" = \"mem[1]\"\n\"cell(a)\" = \"mem[1]\"\n");
    let machine =
        machine(&head, &[("low {rd}", "rd = zext(low(rd))"), ("cell {rd}", "rd = zext(cell(rd))")]);
    assert_eq!(result(&machine, &[], "low r0", "r0"), 0);
    assert_eq!(result(&machine, &[], "cell r0", "r0"), 1);
}

#[test]
fn an_effect_reads_registers_through_a_function_and_an_immediate_does_not() {
    let head = format!("{HEAD}[functions]\n\"based(a)\" = \"r3 + a\"\n");
    let machine = machine(&head, &[("lea {rd}, {imm}", "rd = based(imm)")]);
    assert_eq!(result(&machine, &[("r3", 5), ("K", 2)], "lea r0, K", "r0"), 7);
    assert_eq!(
        cause(parse(&machine, "lea r0, based(K)")),
        "code: in `based`: unknown name `r3` (write `lea {rd}, {imm}`)"
    );
}

const NARROW: &str =
    "[operands]\nsigned = { width = 8, min = -128, max = 127 }\nsmall = { max = 3 }\n";

#[test]
fn a_narrow_immediate_keeps_its_sign() {
    let head = [HEAD, NARROW, &alias("wide {rd}, {signed}", "li {rd}, {signed}")].concat();
    let machine = machine(
        &head,
        &[("li {rd}, {imm}", "rd = imm"), ("lis {rd}, {signed}", "rd = sext(signed)")],
    );
    for mnemonic in ["lis", "wide"] {
        assert_eq!(result(&machine, &[], &format!("{mnemonic} r0, -1"), "r0"), 0xffff);
        assert_eq!(result(&machine, &[], &format!("{mnemonic} r0, 127"), "r0"), 127);
        assert_eq!(
            cause(parse(&machine, &format!("{mnemonic} r0, 255"))),
            format!("code: 255 is not from -128 to 127 (write `{mnemonic} {{rd}}, {{signed}}`)")
        );
    }
}

#[test]
fn an_alias_passes_on_a_symbol_only_as_it_is() {
    let aliases = [
        alias("same {imm}", "li r0, {imm}"),
        alias("two {imm}, {imm2}", "li r0, {imm}; li r1, {imm2 + 1}"),
        alias("widened {signed}", "li r0, {signed}"),
        alias("limited {small}", "li r0, {small}"),
    ];
    let machine =
        machine(&[HEAD, NARROW, &aliases.concat()].concat(), &[("li {rd}, {imm}", "rd = imm")]);
    assert_eq!(result(&machine, &[("K", 9)], "same K + 1", "r0"), 10);
    assert_eq!(result(&machine, &[], "two K, 4", "r1"), 5);
    let changes = "code: a symbol cannot pass through an alias that changes its width or range";
    for (code, expected) in [
        (
            "two 4, K",
            "code: no form of this instruction takes these operands (write `two {imm}, {imm2}`)"
                .into(),
        ),
        ("widened K", format!("{changes} (write `li {{rd}}, {{imm}}`)")),
        ("limited K", format!("{changes} (write `li {{rd}}, {{imm}}`)")),
    ] {
        assert_eq!(cause(parse(&machine, code)), expected);
    }
}

#[test]
fn a_symbol_has_one_width() {
    let machine = machine(
        &[HEAD, NARROW].concat(),
        &[("a {imm}", "r0 = imm"), ("b {signed}", "r0 = sext(signed)")],
    );
    let claim = |after| {
        let [before, after, live] = ["a K", after, ""].map(|text| Source::new("code", text));
        cause(valid(Claim::parse(&machine, &before, &after, &live, &[])).obligation(&machine))
    };
    assert_eq!(claim("b L"), "no error");
    assert_eq!(claim("b K"), "`K` is used at two widths: expected 8 bits, found 16 bits");
}

#[test]
fn operands_may_be_separated_by_anything() {
    let head =
        format!("comment = \"//\"\n{HEAD}[operands]\neven = {{ min = -4, max = 6, step = 2 }}\n");
    let machine = machine(
        &head,
        &[
            ("pair {imm} {imm2}", "r0 = imm * 10 + imm2"),
            ("scale #{even}*{ra} lsl", "r0 = even * ra"),
        ],
    );
    for (code, expected) in
        [("pair 1 -2", 8), ("pair (1 - 2) 12", 2), ("scale #6 * r1 LSL // six", 18)]
    {
        assert_eq!(result(&machine, &[("r1", 3)], code, "r0"), expected, "{code}");
    }
    assert_eq!(machine.print_all(&valid(parse(&machine, "pair (K+1) -L"))), "pair (K + 1) -L");
    assert_eq!(
        cause(parse(&machine, "scale #3*r1 lsl")),
        "code: 3 is not from -4 to 6 in steps of 2 (write `scale #{even}*{ra} lsl`)"
    );
}
