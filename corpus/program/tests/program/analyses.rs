//! Bit liveness and the abstract state: some exact answers, and soundness against the solver.

use fastrand::Rng;
use synth_isa::{Claim, Instruction, Live, Operand};
use synth_program::{AbstractState, live_before};

use crate::{holds, is_equivalent, machine, parse, random_code};

#[test]
fn liveness_follows_bits() {
    for (name, code, after, before) in [
        ("rv64i", "slli a0, a1, 48", "a0", "a1[15:0]"),
        ("rv64i", "add a0, a1, a2; sb a0, 0(a3)", "none", "a1[7:0],a2[7:0],a3"),
        ("rv64i", "li a0, 1; mv a1, a0", "a1,a2", "a2"),
        ("byte", "adc r0, r1", "r0", "r0,r1,carry"),
        ("byte", "add r2, r2; adc r0, r1", "r0", "r0,r1,r2"),
    ] {
        let machine = machine(name);
        let (code, after) = parse(&machine, code, after);
        assert_eq!(live_before(&machine, &code, &after), parse(&machine, "", before).1, "{before}");
    }
}

#[test]
fn a_dead_bit_never_matters() {
    let (machine, mut rng) = (machine("rv32i"), Rng::with_seed(1));
    for _ in 0..300 {
        let (code, live) = random_code(&machine, &mut rng);
        let reg = machine.registers().nth(rng.usize(1..4)).unwrap();
        let dead = !live_before(&machine, &code, &live).bits(reg) as u32;
        let (mut flip, _) = parse(&machine, &format!("li t6, {dead}; xor a0, a0, t6"), "");
        let xor: &mut Instruction = flip.last_mut().unwrap();
        xor.operands[..2].fill(Operand::Register(reg));
        let (mut live, after) = (live, [flip, code.clone()].concat());
        live.set(machine.register("t6").unwrap(), 0);
        let claim = Claim { before: code, after, live, assumptions: Vec::new() };
        assert!(is_equivalent(&machine, &claim), "{}", machine.print_all(&claim.after));
    }
}

#[test]
fn the_abstract_state_holds_on_every_input() {
    for machine in ["rv32i", "byte"].map(machine) {
        let (mut rng, mut known) = (Rng::with_seed(2), 0);
        for _ in 0..300 {
            let (code, _) = random_code(&machine, &mut rng);
            let mut state = AbstractState::unknown(&machine);
            code.iter().for_each(|inst| state.run(&machine, inst));
            let claim = Claim {
                before: code,
                after: Vec::new(),
                live: Live::none(&machine),
                assumptions: Vec::new(),
            };
            let mut obligation = claim.obligation(&machine).unwrap();
            obligation.pairs.clear();
            for reg in machine.written(&claim.before) {
                let (bits, width) = (state.get(reg).known, machine[reg].width);
                let value = obligation.before.register(&mut obligation.start, reg);
                let mut question = obligation.question();
                let [mask, certain] = [!bits.varying(), bits.certain]
                    .map(|word| question.terms.constant(word, width));
                question.pairs = vec![(
                    question.terms.binary(synth_isa::term::BinaryOp::And, value, mask),
                    certain,
                )];
                assert!(holds(&question), "{}", machine.print_all(&claim.before));
                known += usize::from(state.get(reg).has_bits(width));
            }
        }
        assert!(known > 50, "{known}");
    }
}
