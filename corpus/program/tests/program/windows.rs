//! What joins a window, and what it then leaves.

use synth_program::{BitLiveness, MAX_WINDOW, Program, Windows};

use crate::{dataflow, machine, parse};

#[test]
fn a_window_has_what_only_its_root_needs() {
    // The machine, the code and what is live; the last step's members, context and number of outputs.
    let cases: [(_, _, _, &[usize], &[usize], _); _] = [
        ("risc", "not r2, r1; li r3, 5; neg r0, r2", "r0,r3", &[0, 2], &[], 1),
        ("risc", "not r2, r1; neg r0, r2", "r0,r2", &[1], &[0], 1),
        ("risc", "st r1, [r2]; ld r0, [r2]", "r0", &[0, 1], &[], 2),
        ("risc", "st r1, [r3]; ld r0, [r2]", "r0", &[1], &[], 1),
        ("risc", "st r1, [r2]; ld r4, [r3]; ld r0, [r2]", "r0,r4", &[2], &[], 1),
        ("rv64i", "lw a0, 0(a1); addi a0, a0, 1", "a0", &[1], &[], 1),
        ("stack", "LOV a; INV b; LOC 1; ADD", "", &[0, 2, 3], &[], 1),
        ("byte", "add r0, r1; adc r2, r3", "r0,r2,carry", &[0, 1], &[], 3),
        ("byte", "add r0, r1; adc r2, r3; neg r0", "r0,r2", &[2], &[], 1),
    ];
    for (name, text, live, members, context, outputs) in cases {
        let machine = machine(name);
        let (dataflow, (code, live)) = (&dataflow(&machine), parse(&machine, text, live));
        let function = &Program::straight(&machine, code, &live).functions[0];
        let block = function.blocks.node_indices().next().unwrap();
        let live = &BitLiveness::of(&machine, function).within(&machine, function, block);
        let windows =
            Windows { dataflow, steps: &function.blocks[block].steps, live, keeps_accesses: true };
        let root = windows.steps.len() - 1;
        let window = windows.at(root, MAX_WINDOW).unwrap();
        assert_eq!((&window.members[..], window.outputs.len()), (members, outputs), "{text}");
        let shared = windows.with_context(root).map(|window| window.context).unwrap_or_default();
        assert_eq!(&shared[..], context, "{text}");
    }
}
