//! Encodings, short forms and jumps. `checks/oracles/check_encodings.py` holds them against assemblers.

use fastrand::Rng;
use synth_isa::{Machine, Touches};

use crate::fixture::{HEAD, cause, instruction, load, parse, valid};

fn bytes(machine: &str, text: &str) -> Vec<u8> {
    let machine = valid(Machine::load(machine));
    let code = machine.parse_statement(text).unwrap().code;
    code.iter().flat_map(|instruction| machine.encode(instruction).unwrap()).collect()
}

#[test]
fn an_instruction_takes_a_short_form_where_its_operands_allow() {
    assert_eq!(bytes("rv64gc", "addi a0, a0, 31"), [0x7d, 0x05]);
    assert_eq!(bytes("rv64gc", "addi a0, a0, 32"), [0x13, 0x05, 0x05, 0x02]);
    assert_eq!(bytes("rv64g", "addi a0, a0, 31"), [0x13, 0x05, 0xf5, 0x01]);
    assert_eq!(bytes("rv64gc", "and a0, a1, a0"), bytes("rv64gc", "c.and a0, a1"));
    assert_eq!(bytes("rv64gc", "and a0, a6, a0").len(), 4);
    assert_eq!(bytes("rv64gc", "lui sp, 1").len(), 4);
    assert_eq!(bytes("rv64gc", "ret"), [0x82, 0x80]);
    assert_eq!(bytes("rv64gc", "beq a0, a1, -4"), [0xe3, 0x0e, 0xb5, 0xfe]);
}

#[test]
fn what_is_decoded_encodes_to_the_same_instruction() {
    let mut rng = Rng::with_seed(1);
    for machine in ["riscv", "rv32gcb", "rv64im"].map(|name| valid(Machine::load(name))) {
        let words = (0..=0xffff).chain((0..100_000).map(|_| rng.u32(..) | 3));
        let decoded: Vec<_> =
            words.filter_map(|word| machine.decode(&word.to_le_bytes())).collect();
        assert!(decoded.len() > 10_000);
        for found in decoded {
            let bytes = machine.encode(&found.instruction).unwrap();
            assert!(bytes.len() as u32 <= found.size);
            assert_eq!(bytes.len() as u32, machine.exact_cost(&found.instruction).size);
            assert_eq!(machine.decode(&bytes).unwrap().instruction, found.instruction);
        }
    }
}

#[test]
fn a_faulty_encoding_has_its_cause() {
    for (encoding, expected) in [
        ("0000 {rd} {ra}", "no error"),
        ("000 {rd} {ra}", "an encoding is whole bytes, and this has 7 bits"),
        ("00000 {rd} {ra[0]}", "too few bits of `ra`"),
        ("0000 {rd} {rd}", "a bit of `rd` stands twice"),
        ("0000 {rd} {rb}", "the syntax has no operand `rb`"),
        ("0002 {rd} {ra}", "expected binary digits"),
        ("0000 {rd} {ra[0:1]}", "write its bits as"),
    ] {
        let entry = instruction("mov {rd}, {ra}", "rd = ra");
        let found = cause(load(&format!("{HEAD}{entry}encoding = \"{encoding}\"")));
        assert!(found.contains(expected), "{encoding}: {found}");
    }
}

#[test]
fn only_a_program_may_jump() {
    let machine = valid(Machine::load("rv64gc"));
    for (text, what) in [
        ("bnez a0, .L1", "a branch"),
        ("call f@plt", "a jump"),
        ("ret", "a jump"),
        ("auipc a0, 0", "dependent on its own address"),
        ("ld a0, table+8", "dependent on the address of a label"),
    ] {
        assert!(machine.parse_statement(text).is_ok(), "{text}");
        assert!(cause(parse(&machine, text)).contains(what), "{text}");
    }
    assert!(cause(parse(&machine, "j 1f")).contains("a jump"));
    assert_eq!(machine.touches("fadd.d", &["fa0", "fa1", "fa2"]), Touches::Operands);
    assert_eq!(machine.touches("lr.w.aq", &[]), Touches::Reserve);
    for mnemonic in ["ecall", "j", "vsetvli", "fadd.d", "amocas.q"] {
        assert_eq!(machine.touches(mnemonic, &["fp", "a2"]), Touches::Anything, "{mnemonic}");
    }
    for (mnemonics, is_control) in [
        ("jr c.beqz RET tail auipc bgt", Some(true)),
        ("li mv sd lla fadd.d ecall", Some(false)),
        ("vsetvli", None),
    ] {
        for mnemonic in mnemonics.split(' ') {
            assert_eq!(machine.is_control(mnemonic), is_control, "{mnemonic}");
        }
    }
}

#[test]
fn the_name_of_an_extension_is_a_symbol_in_code() {
    for name in ["rv64i", "rv64gc"] {
        let machine = valid(Machine::load(name));
        let code = valid(parse(&machine, "ori a0, a0, C; andi a0, a0, M"));
        assert_eq!(machine.print_all(&code), "ori a0, a0, C; andi a0, a0, M");
    }
}

#[test]
fn a_short_form_of_another_width_keeps_its_number() {
    let text = r#"
        operands.tiny = { width = 4, min = -8, max = 7 }
        instruction = [{ syntax = "li {imm}", effect = "r0 = imm", encoding = "00000000 {imm[15:0]}" }]
        alias = [{ syntax = "c.li {tiny}", means = "li {tiny}", encoding = "1111 {tiny[3:0]}" }]
    "#;
    let machine = valid(load(&[text, HEAD].concat()));
    for (code, bytes) in [("li -1", &[0xff][..]), ("li 7", &[0xf7]), ("li 17", &[17, 0, 0])] {
        let instruction = valid(parse(&machine, code)).remove(0);
        assert_eq!(machine.encode(&instruction).unwrap(), bytes, "{code}");
        assert_eq!(machine.decode(bytes).unwrap().instruction, instruction, "{code}");
    }
}
