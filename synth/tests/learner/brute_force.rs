//! A brute force over real registers, with an interpreter of its own and no pruning at all,
//! finds no sequence to improve that the table leaves alone.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use synth_check::{Verdict, check};
use synth_isa::{Claim, Metric};
use synth_learn::Settings;
use synth_solver::Options;

use crate::{learned, settings};

const BINARY: [&str; 9] = ["add", "sub", "and", "or", "xor", "shl", "shr", "sar", "mul"];

/// `risc` with words of two bits.
#[derive(Clone, Copy, Hash)]
struct State {
    registers: [u8; 3],
    memory: [u8; 4],
    stack: [u8; 7],
    top: usize,
}

struct Inst {
    text: String,
    run: Box<dyn Fn(&mut State)>,
}

fn binary(op: &str) -> fn(u8, u8) -> u8 {
    match op {
        "add" => |a, b| a + b,
        "sub" => |a, b| a + 4 - b,
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "shl" => |a, b| a << (b % 2),
        "shr" => |a, b| a >> (b % 2),
        "sar" => |a, b| if b % 2 == 1 { a >> 1 | a & 2 } else { a },
        "mul" => |a, b| a * b,
        other => panic!("{other}"),
    }
}

/// Every instruction over the first `registers` registers and the immediates 0, 1 and -1.
fn insts(only: &str, registers: usize) -> Vec<Inst> {
    let mut insts = Vec::new();
    let mut add = |text: String, run: Box<dyn Fn(&mut State)>| {
        if only.split(' ').any(|mnemonic| text.split(' ').next() == Some(mnemonic)) {
            insts.push(Inst { text, run });
        }
    };
    let immediates = [(0, 0), (1, 1), (-1, 3)];
    for d in 0..registers {
        add(
            format!("push r{d}"),
            Box::new(move |s| (s.stack[s.top], s.top) = (s.registers[d], s.top + 1)),
        );
        add(
            format!("pop r{d}"),
            Box::new(move |s| (s.registers[d], s.top) = (s.stack[s.top - 1], s.top - 1)),
        );
        for (text, word) in immediates {
            add(format!("li r{d}, {text}"), Box::new(move |s| s.registers[d] = word));
            add(
                format!("ld r{d}, {text}"),
                Box::new(move |s| s.registers[d] = s.memory[word as usize]),
            );
            add(
                format!("st r{d}, {text}"),
                Box::new(move |s| s.memory[word as usize] = s.registers[d]),
            );
        }
        for a in 0..registers {
            add(format!("mov r{d}, r{a}"), Box::new(move |s| s.registers[d] = s.registers[a]));
            add(format!("not r{d}, r{a}"), Box::new(move |s| s.registers[d] = 3 - s.registers[a]));
            add(
                format!("neg r{d}, r{a}"),
                Box::new(move |s| s.registers[d] = (4 - s.registers[a]) % 4),
            );
            for (text, word) in immediates {
                let cell = move |s: &State| ((s.registers[a] + word) % 4) as usize;
                add(
                    format!("ld r{d}, [r{a}+{text}]"),
                    Box::new(move |s| s.registers[d] = s.memory[cell(s)]),
                );
                add(
                    format!("st r{d}, [r{a}+{text}]"),
                    Box::new(move |s| s.memory[cell(s)] = s.registers[d]),
                );
            }
            for (op, f) in BINARY.map(|op| (op, binary(op))) {
                for b in 0..registers {
                    add(
                        format!("{op} r{d}, r{a}, r{b}"),
                        Box::new(move |s| s.registers[d] = f(s.registers[a], s.registers[b]) % 4),
                    );
                }
                for (text, word) in immediates {
                    add(
                        format!("{op} r{d}, r{a}, {text}"),
                        Box::new(move |s| s.registers[d] = f(s.registers[a], word) % 4),
                    );
                }
            }
        }
    }
    insts
}

/// Calls `visit` with every sequence of up to `more` further steps, and its end states.
fn enumerate(
    insts: &[Inst],
    code: &mut Vec<usize>,
    states: &[State],
    more: usize,
    visit: &mut impl FnMut(&[usize], &[State]),
) {
    visit(code, states);
    for (position, inst) in insts.iter().enumerate().filter(|_| more > 0) {
        let mut next = states.to_vec();
        next.iter_mut().for_each(&inst.run);
        code.push(position);
        enumerate(insts, code, &next, more - 1, visit);
        code.pop();
    }
}

fn observe(states: &[State], live: usize) -> u64 {
    let mut hasher = DefaultHasher::new();
    for state in states {
        let registers = (0..3).filter(|r| live >> r & 1 == 1).map(|r| state.registers[r]);
        let cells = registers.chain(state.memory).chain(state.stack[..state.top].iter().copied());
        cells.fold(1u32, |packed, cell| packed << 2 | u32::from(cell)).hash(&mut hasher);
    }
    hasher.finish()
}

/// Of the improvable sequences, one in `stride` goes through the optimizer.
fn misses_nothing(only: &str, registers: usize, length: usize, metric: Metric, stride: usize) {
    let learned = learned("risc", Some(2), &Settings { metric, ..settings(length, only) });
    let (machine, applier, insts) = (&learned.machine, learned.applier(), insts(only, registers));
    let parsed: Vec<_> = insts.iter().map(|inst| learned.parse(&inst.text).remove(0)).collect();
    let code = |insts: &[usize]| insts.iter().map(|&inst| parsed[inst].clone()).collect::<Vec<_>>();
    let mut rng = fastrand::Rng::with_seed(2);
    let mut cell = || rng.u8(0..4);
    let state = |n: u8| State {
        registers: [n % 4, n / 4 % 4, n / 16 % 4],
        memory: [(); 4].map(|()| cell()),
        stack: [(); 7].map(|()| cell()),
        top: 3,
    };
    let states: Vec<State> = (0..64).map(state).collect();

    let mut alike = HashMap::<(usize, u64), Vec<Vec<usize>>>::new();
    // By symmetry, the live registers can be the first.
    let lives: Vec<usize> = (0..=registers).map(|count| (1 << count) - 1).collect();
    enumerate(&insts, &mut Vec::new(), &states, length, &mut |code, states| {
        lives.iter().for_each(|&live| {
            alike.entry((live, observe(states, live))).or_default().push(code.to_vec())
        });
    });
    let (mut improvable, mut lost_to_copies, mut missed) = (0, 0, Vec::new());
    for ((live, _), mut sequences) in alike {
        let mut observed = learned.live("");
        observed.set(machine.register("r15").unwrap(), 0);
        machine
            .registers()
            .take(registers)
            .filter(|r| live >> r.index() & 1 == 0)
            .for_each(|r| observed.set(r, 0));
        let cost = |insts: &[usize]| {
            metric.rank(insts.iter().map(|&inst| machine[parsed[inst].opcode].cost).sum())
        };
        sequences.sort_by_cached_key(|insts| cost(insts));
        for before in
            sequences.iter().filter(|insts| cost(insts) > cost(&sequences[0])).step_by(stride)
        {
            improvable += 1;
            if applier.optimize(&code(before), &observed).code() != code(before) {
                continue;
            }
            // The table may have a cheaper dataflow that would need a copy in these registers.
            let graph = applier.0.dataflow().lift(&code(before), &observed).0;
            if applier.0.rewriter().gain(&graph, |_, _| true).is_some() {
                lost_to_copies += 1;
                continue;
            }
            let replaces = |after: &&Vec<usize>| {
                let claim = Claim {
                    before: code(before),
                    after: code(after),
                    live: observed.clone(),
                    assumptions: Vec::new(),
                };
                let mut obligation = claim.obligation(machine).unwrap();
                obligation.observe_footprint();
                matches!(check(&obligation, &Options::default()).unwrap(), Verdict::Equivalent)
            };
            // A copy that only another order of the same dataflow saves is no matter for a rule.
            let dataflow_cost = |insts: &[usize]| {
                let dataflow = applier.0.dataflow();
                metric.rank(
                    dataflow
                        .lift(&code(insts), &observed)
                        .0
                        .without_copies(dataflow)
                        .cost(dataflow),
                )
            };
            let cheaper = sequences.iter().take_while(|after| cost(after) < cost(before));
            let better =
                cheaper.filter(|after| dataflow_cost(after) < dataflow_cost(before)).find(replaces);
            let show = |insts: &[usize]| machine.print_all(&code(insts));
            missed.extend(
                better.map(|after| format!("{}  =>  {}  live {live:b}", show(before), show(after))),
            );
        }
    }
    missed.sort();
    assert!(
        improvable > 1000 && lost_to_copies * 2000 < improvable,
        "{lost_to_copies} of {improvable}"
    );
    assert!(
        missed.is_empty(),
        "{} of {improvable}:\n{}",
        missed.len(),
        missed.iter().step_by(missed.len().div_ceil(25)).cloned().collect::<Vec<_>>().join("\n")
    );
}

#[test]
fn every_instruction_at_length_two() {
    misses_nothing(
        "li mov not neg add sub and or xor shl shr sar mul ld st push pop",
        2,
        2,
        Metric::Time,
        1,
    );
}

#[test]
fn three_registers_at_length_two() {
    misses_nothing("li mov not neg add sub xor and mul", 3, 2, Metric::Size, 3);
}

#[test]
fn arithmetic_at_length_three() {
    misses_nothing("li mov not neg sub and", 2, 3, Metric::Time, 4);
    misses_nothing("li neg mul shr", 2, 3, Metric::Time, 2);
}

#[test]
fn memory_and_stack_at_length_three() {
    misses_nothing("mov ld st push pop", 2, 3, Metric::Memory, 1);
}
