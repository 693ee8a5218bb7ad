//! Applying a table to code: the hazards one by one, and then random code.

use std::sync::LazyLock;

use fastrand::Rng;
use synth_isa::term::inputs::interesting;
use synth_isa::{Instruction, Live, Machine, Operand, OperandType};

use crate::{FLAGS, Learned, learned, settings};

static RISC: LazyLock<Learned> = LazyLock::new(|| learned("risc", None, &settings(2, "")));
static RV32: LazyLock<Learned> =
    LazyLock::new(|| learned("rv32i", None, &settings(2, "add addi sub xor slli andi lw sw")));

fn expect(learned: &Learned, cases: &[(&str, &str, &str)]) {
    let applier = learned.applier();
    for &(before, live, after) in cases {
        let result = applier.optimize(&learned.parse(before), &learned.live(live));
        assert_eq!(
            learned.machine.print_all(&result.code()),
            if after == "=" { before } else { after },
            "{before}"
        );
    }
}

#[test]
fn instructions_need_not_be_adjacent() {
    expect(
        &RISC,
        &[(
            "add r2, r1, 7; st r5, [r6]; xor r3, r4, r5; sub r0, r2, 5",
            "r0,r3",
            "st r5, [r6]; xor r3, r4, r5; add r0, r1, 2",
        )],
    );
}

#[test]
fn a_source_may_be_overwritten_in_between() {
    expect(
        &RISC,
        &[
            ("add r2, r1, 1; li r1, 5; add r0, r2, 1", "r0,r1", "add r0, r1, 2; li r1, 5"),
            ("not r2, r1; li r1, 5; not r0, r2", "r0,r1", "mov r0, r1; li r1, 5"),
        ],
    );
}

#[test]
fn two_variables_may_be_one_register() {
    expect(
        &RISC,
        &[
            ("add r2, r1, r1; sub r0, r2, r1", "r0", "mov r0, r1"),
            ("add r1, r1, r1; sub r0, r1, r1", "r0", "li r0, 0"),
        ],
    );
}

#[test]
fn a_canonical_form_stays_only_where_a_cheaper_rule_uses_it() {
    expect(
        &RISC,
        &[
            ("sub r0, r1, 3", "r0", "="),
            ("sub r2, r1, 3; sub r0, r2, 5", "r0", "add r0, r1, -8"),
            (
                "sub r3, r3, 1; sub r2, r1, 3; add r0, r2, 5",
                "r0,r3",
                "sub r3, r3, 1; add r0, r1, 2",
            ),
        ],
    );
}

#[test]
fn known_and_unused_bits_discharge_a_context() {
    expect(
        &RISC,
        &[
            (
                "add r2, r1, 256; sub r3, r2, r4; shl r0, r3, 24",
                "r0",
                "sub r3, r1, r4; shl r0, r3, 24",
            ),
            ("add r2, r1, 128; sub r3, r2, r4; shl r0, r3, 24", "r0", "="),
            ("add r0, r0, 256", "r0[7:0]", ""),
            ("add r0, r0, 256", "r0[8:0]", "="),
        ],
    );
}

#[test]
fn an_inner_value_may_have_another_user() {
    expect(
        &RISC,
        &[
            ("add r2, r1, 1; add r0, r2, 1", "r0,r2", "="),
            ("add r2, r1, 1; add r0, r2, 1", "r0", "add r0, r1, 2"),
            ("neg r2, r1; mul r0, r2, -1", "r0,r2", "neg r2, r1; mov r0, r1"),
        ],
    );
}

#[test]
fn a_store_or_load_may_come_in_between() {
    expect(
        &RISC,
        &[
            ("st r1, [r2]; st r3, [r4]; ld r0, [r2]", "r0", "="),
            (
                "st r1, [r2]; ld r5, [r4]; ld r0, [r2]",
                "r0,r5",
                "st r1, [r2]; ld r5, [r4]; mov r0, r1",
            ),
            ("st r1, [r2]; ld r0, [r4]; st r3, [r2]", "r0", "="),
            ("st r1, x; ld r0, x", "r0", "st r1, x; mov r0, r1"),
            ("st r1, x; ld r0, y", "r0", "="),
        ],
    );
}

#[test]
fn the_zero_register_is_zero() {
    expect(
        &RV32,
        &[
            ("addi zero, a0, 5; addi a0, zero, 1", "a0", "addi zero, a0, 5; li a0, 1"),
            ("li a1, 3; addi a0, a1, 4", "a0", "li a0, 7"),
        ],
    );
}

#[test]
fn an_immediate_must_still_fit() {
    expect(
        &RV32,
        &[
            ("addi a1, a0, 2000; addi a0, a1, 47", "a0", "addi a0, a0, 2047"),
            ("addi a1, a0, 2000; addi a0, a1, 48", "a0", "="),
        ],
    );
}

#[test]
fn only_dead_registers_are_scratch() {
    expect(
        &RISC,
        &[("mul r0, r0, 9", "", "="), ("mul r0, r0, 9", "r0,r1", "shl r2, r0, 3; add r0, r0, r2")],
    );
}

#[test]
fn a_live_flag_keeps_a_rule_from_firing() {
    let flags = learned(FLAGS, None, &settings(2, ""));
    expect(
        &flags,
        &[
            ("add r0, r1; sub r0, r1", "r0,r1", ""),
            ("add r0, r1; sub r0, r1", "r0,r1,C", "add r0, r1; sub r0, r1"),
        ],
    );
}

#[test]
fn an_instruction_may_have_two_results() {
    let machine = r#"
        name = "pairs"
        state.r = { kind = "registers", count = 4, width = 8 }
        instruction = [
            { syntax = "swap {ra}, {rb}", effect = "let t = ra; ra = rb; rb = t" },
            { syntax = "both {rd}, {re}, {ra}", effect = "rd = -ra; re = ~ra" },
        ]"#;
    let pairs = learned(machine, None, &settings(2, ""));
    expect(&pairs, &[("both r2, r2, r3; swap r0, r1; swap r0, r1", "", "both r2, r2, r3")]);
}

fn random_code(
    machine: &Machine,
    rng: &mut Rng,
    length: usize,
    registers: usize,
) -> Vec<Instruction> {
    let opcodes: Vec<_> = machine.opcodes().filter(|&id| machine[id].searched).collect();
    let instruction = |_| {
        let opcode = opcodes[rng.usize(..opcodes.len())];
        let operand = |kind: &OperandType| match kind {
            OperandType::Register(file) => {
                Operand::Register(machine[*file].registers[rng.usize(..registers)])
            }
            OperandType::Immediate(kind) => {
                let mut words = std::iter::repeat_with(|| {
                    if rng.bool() { rng.u64(0..3) } else { interesting(rng, kind.width) }
                });
                Operand::Constant(words.find(|&word| kind.accepts(word)).unwrap())
            }
        };
        Instruction { opcode, operands: machine[opcode].operands().iter().map(operand).collect() }
    };
    (0..length).map(instruction).collect()
}

/// `optimize` fails the test if any application is refuted.
fn random_applications_are_proved(learned: &Learned, programs: usize, longest: usize) {
    let (machine, applier, mut rng) = (&learned.machine, learned.applier(), Rng::with_seed(7));
    let mut fired = 0;
    for _ in 0..programs {
        let (length, registers) = (rng.usize(1..=longest), rng.usize(2..=4));
        let code = random_code(machine, &mut rng, length, registers);
        let mut live = Live::all(machine);
        machine
            .registers()
            .filter(|_| rng.u8(0..3) == 0)
            .for_each(|register| live.set(register, 0));
        let result = applier.optimize(&code, &live);
        assert!(
            result.code() == code
                || learned.metric.prefers(machine.cost(&result.code()), machine.cost(&code))
        );
        fired += result
            .log
            .gains
            .iter()
            .filter(|change| change.reasons.iter().any(|reason| reason.rule().is_some()))
            .count();
    }
    assert!(fired > programs / 20, "{fired}");
}

#[test]
fn random_risc_code_is_rewritten_soundly() {
    random_applications_are_proved(&RISC, 3000, 12);
}

#[test]
fn long_code_is_rewritten_soundly() {
    random_applications_are_proved(
        &learned("risc", Some(8), &settings(2, "li add sub xor not ld st push pop")),
        3,
        700,
    );
}

#[test]
fn random_riscv_code_is_rewritten_soundly() {
    random_applications_are_proved(&RV32, 2000, 12);
}

#[test]
fn random_two_address_code_is_rewritten_soundly() {
    random_applications_are_proved(&learned(FLAGS, None, &settings(3, "")), 3000, 10);
}
