//! Random functions with loops and calls, on a plain interpreter.

use fastrand::Rng;
use synth_corpus::Assembly;
use synth_isa::description::Description;
use synth_isa::term::inputs::interesting;
use synth_isa::term::{Inputs, MemoryId, Term, VarId, mask, to_signed};
use synth_isa::{Binding, Instruction, Machine, Source};
use synth_program::{AbstractState, Action, Branches, Edge, Function, Surroundings};

use crate::{BYTE, TRUSTING, optimized};

const REGISTERS: [&str; 8] = ["a0", "a1", "a4", "a5", "a6", "t1", "t3", "s1"];

/// How many blocks a run may enter.
const FUEL: usize = 60;

fn function(rng: &mut Rng) -> String {
    let mut text = ".type f, @function\nf:\n".to_owned();
    for label in 0..5 {
        text += &format!(".L{label}:\n");
        for _ in 0..rng.usize(1..7) {
            let [d, a, b] = [(); 3].map(|()| rng.choice(REGISTERS).unwrap());
            let a = if rng.bool() { d } else { a };
            let (small, count) =
                (rng.choice([0, 1, -1, 8, 255, -16]).unwrap(), rng.choice([32, 48, 56]).unwrap());
            let forms = [
                format!(
                    "{} {d}, {a}, {b}",
                    rng.choice(["add", "addw", "subw", "and", "or", "xor", "sltu", "sraw"])
                        .unwrap()
                ),
                format!(
                    "{} {d}, {a}, {small}",
                    rng.choice(["addi", "addiw", "andi", "ori"]).unwrap()
                ),
                format!(
                    "{} {d}, {a}, {}",
                    rng.choice(["slli", "srli", "srai", "slliw", "srliw"]).unwrap(),
                    rng.u8(1..32)
                ),
                format!(
                    "slli {d}, {a}, {count}\n{} {d}, {d}, {count}",
                    rng.choice(["srli", "srai"]).unwrap()
                ),
                format!("sext.w {d}, {a}"),
                format!("mv {d}, {b}"),
                format!("li {d}, {small}"),
                format!(
                    "{} {d}, {small}({b})",
                    rng.choice(["lw", "lwu", "lbu", "lh", "ld"]).unwrap()
                ),
                format!("{} {d}, {small}({b})", rng.choice(["sb", "sh", "sw", "sd"]).unwrap()),
            ];
            text += if rng.u8(..40) == 0 { "call g" } else { rng.choice(&forms).unwrap() };
            text += "\n";
        }
        let [a, b] = [rng.choice(REGISTERS).unwrap(), rng.choice(["zero", "a5", "t1"]).unwrap()];
        let branch = rng.choice(["beq", "bne", "bltu", "bgeu", "blt", "bge"]).unwrap();
        text += &format!("{branch} {a}, {b}, .L{}\n", rng.u8(..5));
    }
    text + "ret\n"
}

/// Code for `byte.toml` with branches on its flags, which may be read blocks after they are set.
fn function_with_flags(rng: &mut Rng) -> String {
    let mut text = String::new();
    for label in 0..4 {
        text += &format!("L{label}:\n");
        for _ in 0..rng.usize(1..8) {
            let [d, s] = [(); 2].map(|()| rng.u8(..4));
            let binary =
                rng.choice(["mov", "add", "adc", "sub", "sbc", "and", "or", "xor"]).unwrap();
            text += &match rng.u8(..10) {
                0 => format!("ldi r{d}, {}\n", rng.choice([0, 1, 128, 255]).unwrap()),
                1 => format!("neg r{d}\n"),
                2 => format!("shr r{d}, {}\n", rng.u8(1..8)),
                _ => format!("{binary} r{d}, r{s}\n"),
            };
        }
        text += &format!("{} L{}\n", rng.choice(["bcs", "beq"]).unwrap(), rng.u8(..4));
    }
    text
}

/// One instruction's inputs. Memory gives something new each time that it is read.
struct Operands<'a>(&'a Machine, &'a Instruction, &'a [u64], u64);

impl Inputs for Operands<'_> {
    fn var(&self, var: VarId) -> u64 {
        let Operands(machine, instruction, registers, _) = *self;
        let effect = &machine[instruction.opcode].effect;
        match instruction.binding(effect, effect.terms.vars()[var.index()]) {
            Some(Binding::Register(register)) => registers[register.index()],
            Some(Binding::Constant(word)) => word,
            _ => 0,
        }
    }

    fn cell(&self, _: MemoryId, address: u64) -> u64 {
        Rng::with_seed(address ^ self.3).choice([0, 0, 1, 0x80, 0xff, 0x35]).unwrap()
    }
}

/// All that can be seen of a run: accesses, calls, the path and the results. Every fact is
/// checked on the way.
fn trace(machine: &Machine, function: &Function, seed: u64) -> Vec<u64> {
    let states = AbstractState::of(machine, function, Branches::Trusted);
    let mut rng = Rng::with_seed(seed);
    let mut registers: Vec<u64> = machine
        .registers()
        .map(|reg| if machine[reg].zero { 0 } else { interesting(&mut rng, machine[reg].width) })
        .collect();
    let (mut block, mut seen) = (function.blocks.node_indices().next().unwrap(), Vec::new());
    for _ in 0..FUEL {
        let (mut known, mut edge) = (states[block.index()].clone(), Edge::Next);
        for step in &function.blocks[block].steps {
            for reg in machine.registers() {
                let (fact, word) = (known.get(reg), registers[reg.index()]);
                let (extended, all) = (
                    to_signed(word, machine[reg].width + 1 - fact.signs),
                    mask(machine[reg].width),
                );
                assert!(fact.known.admits(word) && extended as u64 & all == word);
                let holds = |other| {
                    known
                        .difference(machine, reg, other)
                        .is_none_or(|by| word == registers[other.index()].wrapping_add(by) & all)
                };
                assert!(machine.registers().all(holds));
            }
            known.step(machine, step);
            let Some(instruction) = step.instruction() else {
                let Action::Barrier(barrier) = &step.action else { unreachable!() };
                let convention = machine.convention().unwrap();
                let passed = if barrier.clobbers.is_empty() {
                    &convention.results
                } else {
                    &convention.arguments
                };
                seen.extend(
                    passed.iter().chain(&convention.saved).map(|reg| registers[reg.index()]),
                );
                barrier.clobbers.iter().for_each(|reg| registers[reg.index()] = rng.u64(..));
                continue;
            };
            let (effect, before) = (&machine[instruction.opcode].effect, registers.clone());
            let inputs = Operands(machine, instruction, &before, seen.len() as u64);
            let values = effect.terms.evaluate(&inputs);
            for &(_, access) in &effect.accesses {
                seen.extend(values.addresses(access));
                if let Term::Store(_, _, value) = effect.terms[access] {
                    seen.push(values.word(value));
                }
            }
            for &(port, value) in &effect.writes {
                instruction
                    .register(port)
                    .inspect(|reg| registers[reg.index()] = values.word(value));
            }
            if let Some(bit) = effect.control.and_then(|control| control.jump?.condition) {
                seen.push(values.word(bit));
                edge = if values.word(bit) == 1 { Edge::Taken } else { Edge::Next };
            }
        }
        let mut edges = function.blocks.raw_edges().iter();
        let Some(next) = edges.find(|link| link.source() == block && link.weight == edge) else {
            // With no convention, code runs off its end and shows every register.
            seen.extend(registers.iter().filter(|_| machine.convention().is_none()));
            break;
        };
        block = next.target();
    }
    seen
}

/// Optimizes each text, runs its functions before and after, and counts those that shrank.
fn shrunk(machine: &Machine, texts: &[String]) -> u64 {
    let (mut changed, all) = (0, Surroundings::conventional(machine));
    for (before, after) in texts.iter().zip(optimized(machine, TRUSTING, texts)) {
        let sources = [before, &after].map(|text| Source::new("f.s", text));
        let [old, new] = [0, 1]
            .map(|side| Assembly::read(machine, &sources[side], &all).unwrap().program.functions);
        for (old, new) in old.iter().zip(&new) {
            changed += u64::from(new.cost(machine).size < old.cost(machine).size);
            assert!(new.cost(machine).size <= old.cost(machine).size);
            let differs =
                (0..20).find(|&seed| trace(machine, old, seed) != trace(machine, new, seed));
            assert_eq!(differs, None, "{} of\n{before}", old.name);
        }
    }
    changed
}

fn count() -> u64 {
    std::env::var("SYNTH_RANDOM_FUNCTIONS").map_or(120, |text| text.parse().unwrap())
}

#[test]
fn facts_hold_and_rewritten_functions_do_the_same() {
    let mut rng = Rng::with_seed(count());
    let numbered = |n| {
        let text = function(&mut rng).replace(".L", &format!(".L{n}_"));
        text.replace("f:", &format!("f{n}:")).replace(" f,", &format!(" f{n},"))
    };
    let text = (0..count()).map(numbered).collect();
    assert!(shrunk(&Machine::load("rv64gc").unwrap(), &[text]) > count() * 9 / 10);
}

#[test]
fn so_do_those_of_a_machine_with_flags() {
    let branches = r#"
        [[instruction]]
        for.name = "bcs beq"
        for.flag = "carry zero"
        syntax = "$name {label}"
        effect = "goto label if $flag == 1""#;
    let text = BYTE.replace("[operands]", "[operands]\nlabel = { label = true }") + branches;
    let machine =
        Description::from_source(Source::new("byte.toml", text)).unwrap().build(&[]).unwrap();
    let mut rng = Rng::with_seed(count());
    let texts = Vec::from_iter((0..count()).map(|_| function_with_flags(&mut rng)));
    assert!(shrunk(&machine, &texts) > count() / 2);
}
