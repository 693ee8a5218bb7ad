//! The execution test alone: how many candidates a second are run and fingerprinted.
//!
//! `bench/learner.py` builds this with and without vector instructions.

use std::hint::black_box;
use std::time::Instant;

use fastrand::Rng;
use synth_check::dataflow;
use synth_isa::term::simd::{Evaluator, Lane, Tests};
use synth_isa::{Instruction, Live, Machine, Operand, OperandType};
use synth_search::lower::Lowered;

const GRAPHS: usize = 4000;
const RUNS: usize = 256;

/// Three instructions, each of which reads the result of the one before.
fn random_chain(machine: &Machine, rng: &mut Rng) -> Vec<Instruction> {
    let opcodes: Vec<_> = machine.opcodes().filter(|&id| machine[id].searched).collect();
    let instruction = |_| {
        let opcode = opcodes[rng.usize(..opcodes.len())];
        let operand = |(kind, position): (&OperandType, usize)| match kind {
            OperandType::Register(file) => {
                Operand::Register(machine[*file].scratch[position / 2 * rng.usize(..3)])
            }
            OperandType::Immediate(_) => Operand::Constant(rng.u64(..32)),
        };
        Instruction {
            opcode,
            operands: machine[opcode].operands().iter().zip(0..).map(operand).collect(),
        }
    };
    (0..3).map(instruction).collect()
}

fn rate<L: Lane>(machine: &Machine) -> f64 {
    let (dataflow, mut rng) = (dataflow(machine), Rng::with_seed(1));
    let tests = Tests::<L>::new(&Lowered::widths(machine), 2);
    let (mut lowered, mut evaluator) = (Lowered::default(), Evaluator::default());
    let naming: Vec<u8> = (0..8).collect();
    let started = Instant::now();
    for _ in 0..GRAPHS {
        let (graph, _) = dataflow.lift(&random_chain(machine, &mut rng), &Live::all(machine));
        lowered.reset(machine, &graph.inputs);
        let function = lowered.add(&dataflow, &graph);
        evaluator.load(&lowered.terms);
        for run in 0..RUNS {
            lowered.feed(&mut evaluator, &tests.blocks[run % 2], &naming);
            function.immediates.iter().for_each(|&var| evaluator.set_all(var, run as u64 % 32));
            evaluator.run(&lowered.terms);
            function
                .outputs
                .iter()
                .for_each(|&output| _ = black_box(evaluator.fingerprint(output)));
        }
    }
    (GRAPHS * RUNS) as f64 / started.elapsed().as_secs_f64()
}

fn main() {
    let load = |name| Machine::load(name).expect("a bundled machine");
    println!("risc {:.0}", rate::<u32>(&load("risc")));
    println!("rv64i {:.0}", rate::<u64>(&load("rv64i")));
}
