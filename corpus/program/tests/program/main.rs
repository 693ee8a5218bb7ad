//! The analyses, the window cutter and register allocation, on straight-line code.

mod analyses;
mod regalloc;
mod windows;

use fastrand::Rng;
use synth_isa::description::Description;
use synth_isa::term::Question;
use synth_isa::term::inputs::interesting;
use synth_isa::{Claim, Instruction, Live, Machine, OpcodeId, Operand, OperandType, Source};
use synth_program::Dataflow;
use synth_solver::{Answer, Options, decide};

/// A bundled machine, or `byte`: two-address code with flags, on four registers.
fn machine(name: &str) -> Machine {
    if name != "byte" {
        return Machine::load(name).unwrap();
    }
    let source = Source::new("byte.toml", include_str!("../../../../examples/byte.toml"));
    Description::from_source(source).unwrap().build(&[]).unwrap()
}

fn holds(question: &Question) -> bool {
    matches!(decide(question, &Options::default()), Answer::Equal(_))
}

fn dataflow(machine: &Machine) -> Dataflow<'_> {
    Dataflow::new(machine, holds)
}

fn parse(machine: &Machine, code: &str, live: &str) -> (Vec<Instruction>, Live) {
    let [code, live] = [code, live].map(|text| Source::new("test", text));
    (machine.parse(&code).unwrap(), Live::parse(machine, &live).unwrap())
}

fn is_equivalent(machine: &Machine, claim: &Claim) -> bool {
    holds(&claim.obligation(machine).unwrap().question())
}

/// Code on the first four registers with no division or multiplication, and what is live after it.
fn random_code(machine: &Machine, rng: &mut Rng) -> (Vec<Instruction>, Live) {
    let is_quick = |&id: &OpcodeId| machine[id].searched && machine[id].cost.time <= 2;
    let opcodes: Vec<_> = machine.opcodes().filter(is_quick).collect();
    let mut code = Vec::new();
    for _ in 0..rng.usize(1..10) {
        let opcode = *rng.choice(&opcodes).unwrap();
        let operand = |kind: &OperandType| match kind {
            OperandType::Register(file) => {
                Operand::Register(machine[*file].registers[rng.usize(..4)])
            }
            OperandType::Immediate(kind) => {
                let mut words = std::iter::repeat_with(|| interesting(rng, kind.width));
                Operand::Constant(words.find(|&word| kind.accepts(word)).unwrap())
            }
        };
        code.push(Instruction {
            opcode,
            operands: machine[opcode].operands().iter().map(operand).collect(),
        });
    }
    (code, Live::of(machine, machine.registers().filter(|_| rng.bool())))
}
