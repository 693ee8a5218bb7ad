//! The bundled machines: their names, costs, widths, and text that reads back.

use fastrand::Rng;
use synth_isa::description::{BUNDLED, Description};
use synth_isa::expr::Expr;
use synth_isa::term::mask;
use synth_isa::{Cost, Instruction, Machine, Operand, OperandType, Source};

use crate::fixture::{cause, load, parse, result, risc, valid};

/// A word with long runs of equal bits, as constants in code have.
fn pattern(rng: &mut Rng) -> u64 {
    let run = |rng: &mut Rng| (rng.i64(..) >> rng.u8(..64) << (rng.u8(..64) * rng.u8(..2))) as u64;
    run(rng) ^ (run(rng) * rng.u64(..2))
}

fn operand(rng: &mut Rng, machine: &Machine, kind: &OperandType, symbolic: bool) -> Operand {
    let symbols = [
        "K",
        "-K",
        "~K",
        "K - 1",
        "-K + L",
        "-K / 2",
        "-(K / 2)",
        "K << 1",
        "K == 0 ? 1 : L",
        "log2(K)",
    ];
    match kind {
        OperandType::Register(file) => {
            let registers = &machine[*file].registers;
            let among = if rng.bool() { 2 } else { registers.len() };
            Operand::Register(registers[rng.usize(..among)])
        }
        OperandType::Immediate(_) if symbolic => {
            Operand::Symbolic(Expr::parse(rng.choice(symbols).unwrap()).unwrap())
        }
        OperandType::Immediate(kind) => {
            let values = [0, 1, -1, 255, kind.min, kind.max, rng.i128(kind.min..=kind.max)];
            let value = rng.choice(values).unwrap().clamp(kind.min, kind.max);
            Operand::Constant(value as u64 & mask(kind.width))
        }
    }
}

#[test]
fn every_opcode_prints_as_text_that_reads_back() {
    let names = BUNDLED.iter().map(|(name, _)| *name).chain(["rv32i", "rv32imb_zicond", "rv64i"]);
    let machines = names.map(|name| valid(Machine::load(name))).chain([3, 5, 8, 64].map(risc));
    let mut rng = Rng::with_seed(3);
    for machine in machines {
        for (opcode, round) in machine.opcodes().flat_map(|id| (0..100).map(move |n| (id, n))) {
            // Constants go to the aliases of an opcode that is not searched.
            let symbolic = round % 4 == 0 || !machine[opcode].searched;
            let kinds = machine[opcode].operands().iter();
            let is_bit =
                |kind: &OperandType| matches!(kind, OperandType::Immediate(imm) if imm.width == 1);
            let symbolic = symbolic && !kinds.clone().any(is_bit);
            let operands = kinds.map(|kind| operand(&mut rng, &machine, kind, symbolic)).collect();
            let mut instruction = Instruction { opcode, operands };
            // A named value is defined once, and is no constant.
            if machine.values().is_some()
                && let OperandType::Register(file) = machine[opcode].operands()[0]
            {
                let unused = machine[file]
                    .scratch
                    .iter()
                    .map(|&reg| Operand::Register(reg))
                    .find(|operand| !instruction.operands.contains(operand));
                instruction.operands[0] = unused.unwrap();
            }
            let text = machine.print(&instruction);
            assert_eq!(valid(parse(&machine, &text)), [instruction], "{text}");
        }
    }
}

#[test]
fn li_gives_its_value() {
    let mut rng = Rng::with_seed(4);
    for (name, longest) in [("rv32i", 2), ("rv64i", 8)] {
        let machine = valid(Machine::load(name));
        for _ in 0..3000 {
            let value = pattern(&mut rng) & mask(machine.word());
            let code = format!("li a0, {value:#x}");
            assert_eq!(result(&machine, &[("a0", 77)], &code, "a0"), value, "{code}");
            assert!(valid(parse(&machine, &code)).len() <= longest, "{code}");
        }
    }
}

#[test]
fn ctzw_stops_at_32() {
    let machine = valid(Machine::load("rv64i_zbb"));
    for (code, expected) in [("ctzw a0, a1", 32), ("ctz a0, a1", 63)] {
        assert_eq!(result(&machine, &[("a1", 1 << 63)], code, "a0"), expected);
    }
}

#[test]
fn costs_are_as_documented() {
    let time = |name, mnemonic: &str| match (name, mnemonic) {
        ("risc", "mul") => 3,
        ("risc", "ld" | "st" | "push" | "pop") => 2,
        (_, "lb" | "lh" | "lw" | "ld" | "lbu" | "lhu" | "lwu" | "sb" | "sh" | "sw" | "sd") => 2,
        _ if mnemonic.starts_with("mul") => 4,
        _ if mnemonic.starts_with("div") || mnemonic.starts_with("rem") => 20,
        _ => 1,
    };
    for name in ["risc", "riscv"] {
        let machine = valid(Machine::load(name));
        for opcode in machine.opcodes().map(|id| &machine[id]) {
            let time = time(name, opcode.mnemonic());
            let memory = (time == 2 && !["push", "pop"].contains(&opcode.mnemonic())).into();
            assert_eq!(opcode.cost, Cost { time, size: 4, memory }, "{}", opcode.pattern());
        }
    }
}

#[test]
fn a_pseudo_instruction_costs_what_it_expands_to() {
    for (name, code, count) in [
        ("rv32i", "li a0, 2047", 1),
        ("rv32i", "li a0, 2048", 2),
        ("rv32i", "li a0, 0xffffffff", 1),
        ("rv64i", "li a0, 0xffffffff", 3),
        ("rv64i", "li a0, -0x80000000", 1),
        ("rv64i", "li a0, -0x80000001", 3),
        ("rv64i", "li a0, K", 1),
        ("rv64i", "zext.w a0, a1", 2),
        ("rv64i_zba", "zext.w a0, a1", 1),
    ] {
        let machine = valid(Machine::load(name));
        let cost = machine.cost(&valid(parse(&machine, code)));
        assert_eq!(cost, Cost { time: count, size: 4 * count, memory: 0 }, "{code} on {name}");
    }
}

#[test]
fn risc_shifts_modulo_any_width() {
    for width in [1, 2, 3, 5, 8, 32, 64] {
        let (machine, ones) = (risc(width), mask(width));
        let top = 1 << (width - 1);
        for count in (0..=ones.min(130)).chain([ones]) {
            let by = count % u64::from(width);
            let given = [("r1", ones), ("r2", count), ("r3", top)];
            let r0 = |code| result(&machine, &given, code, "r0");
            assert_eq!(r0("shl r0, r1, r2"), ones << by & ones);
            assert_eq!(r0("shr r0, r3, r2"), top >> by);
            assert_eq!(r0("sar r0, r3, r2"), ones & !((top >> by) - 1));
        }
    }
}

#[test]
fn a_name_chooses_the_parameters() {
    let chosen = |machine: Machine| {
        let on = machine.params().filter(|&(_, value)| value == 1).map(|(name, _)| name);
        format!("{} {} {}", machine.name(), machine.word(), on.collect::<Vec<_>>().join(" "))
    };
    for (name, expected) in [
        ("rv32i", "rv32i 32 "),
        ("RV32IM", "rv32im 32 M"),
        ("rv64gc_zbb_zicond", "rv64gc_zbb_zicond 64 M C Zbb Zicond"),
        ("rv64ib_zicsr.toml", "rv64ib_zicsr 64 Zba Zbb Zbs"),
        ("riscv", "riscv 64 M C Zba Zbb Zbs Zicond"),
        ("rv64gczbazbb", "rv64gczbazbb 64 M C Zba Zbb"),
        ("rv64i2p1_m2p0_c2p0_zba1p0", "rv64i2p1_m2p0_c2p0_zba1p0 64 M C Zba"),
        ("rv32i2m2p0", "rv32i2m2p0 32 M"),
        ("rv64gv_zvl128b_zbc_svinval_xtheadba", "rv64gv_zvl128b_zbc_svinval_xtheadba 64 M"),
        ("rv32i_zbkb_zcmop_smmpm", "rv32i_zbkb_zcmop_smmpm 32 "),
        ("rv32e_zmmul_zca", "rv32e_zmmul_zca 32 C Zmmul E"),
        ("RVA22U64_v_zicond", "rva22u64_v_zicond 64 M C Zba Zbb Zbs Zicond"),
    ] {
        assert_eq!(chosen(valid(Machine::load(name))), expected);
        let printed = valid(valid(Description::locate(name)).text(&[]));
        assert_eq!(chosen(valid(load(&printed))), expected);
    }
    assert!(cause(Machine::load("rv64gc-v")).starts_with("`rv64gc-v` has the unknown extension"));
    let reads = |name, code| valid(Machine::load(name)).parse(&Source::new("", code)).is_ok();
    assert!(reads("rv32e", "add a5, a5, x15") && !reads("rv32e", "add a5, a5, a6"));
    assert!(reads("rv32i_zmmul", "mulh a0, a0, a1") && !reads("rv32i_zmmul", "divu a0, a0, a1"));
    assert_eq!(
        cause(Machine::load("rics")),
        "`rics` is neither a file nor a bundled machine; did you mean `risc`?"
    );
}
