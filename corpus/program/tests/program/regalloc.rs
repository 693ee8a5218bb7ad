//! Register allocation gives code that does what its graph does, within its boundary.

use fastrand::Rng;
use synth_isa::Claim;

use crate::{dataflow, is_equivalent, machine, parse, random_code};

#[test]
fn random_graphs_get_equivalent_code() {
    for machine in ["risc", "rv32i", "byte"].map(machine) {
        let (dataflow, mut rng, mut allocated) = (dataflow(&machine), Rng::with_seed(3), 0);
        for _ in 0..500 {
            let (before, live) = random_code(&machine, &mut rng);
            let (graph, boundary) = dataflow.lift(&before, &live);
            assert_eq!(dataflow.regalloc(&graph, &boundary).unwrap().0, before);

            let mut graph = graph.without_copies(&dataflow);
            graph.nodes.iter_mut().for_each(|node| node.home = None);
            let Some((after, _)) = dataflow.regalloc(&graph, &boundary) else { continue };
            assert!(machine.written(&after).iter().all(|reg| boundary.writable.contains(reg)));
            let claim = Claim { before, after, live, assumptions: Vec::new() };
            assert!(is_equivalent(&machine, &claim), "{}", machine.print_all(&claim.before));
            allocated += 1;
        }
        assert!(allocated > 400, "{allocated}");
    }
}

#[test]
fn copies_are_added_only_where_they_are_needed() {
    for (name, before, live, after) in [
        ("risc", "mov r2, r1; add r0, r2, 1", "r0", "add r0, r1, 1"),
        (
            "risc",
            "mov r2, r0; mov r0, r1; mov r1, r2",
            "r0,r1",
            "mov r2, r0; mov r0, r1; mov r1, r2",
        ),
        ("byte", "mov r2, r0; add r2, r1; mov r0, r2", "r0", "add r0, r1"),
        ("byte", "mov r2, r0; add r2, r1", "r0,r2", "mov r2, r0; add r2, r1"),
    ] {
        let machine = machine(name);
        let (dataflow, (code, live)) = (dataflow(&machine), parse(&machine, before, live));
        let (graph, boundary) = dataflow.lift(&code, &live);
        let (code, _) = dataflow.regalloc(&graph.without_copies(&dataflow), &boundary).unwrap();
        assert_eq!(machine.print_all(&code), after);
    }
}
