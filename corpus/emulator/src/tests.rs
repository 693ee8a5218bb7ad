//! The builder, the interpreter and the compiler agree with the plain evaluator.

use fastrand::Rng;
use synth_isa::Machine;
use synth_isa::term::{
    BinaryOp, CompareOp, MemoryId, TermId, Terms, UnaryOp, Valuation, Width, mask,
};

use super::block::{Block, Exit, Fault, Frame, Trap};
use super::builder::Builder;
use super::compile::{Compiler, recorded_fault};
use super::memory::{Memory, PAGE, READ, SPACE, WRITE};
use super::native::Native;
use super::slots::{Slot, Slots};

const START: u64 = 0x1000;
const WIDTHS: [Width; 9] = [1, 5, 8, 16, 31, 32, 33, 64, 64];

/// Runs a block both ways.
struct Bench {
    slots: Slots,
    memory: Memory,
    compiler: Compiler,
    native: Native,
    frame: Box<Frame>,
}

impl Bench {
    fn new() -> Self {
        let slots = Slots::new(&Machine::load("risc").unwrap());
        Bench {
            frame: Box::new([0; _]),
            native: Native::default(),
            slots,
            memory: Memory::new(64).unwrap(),
            compiler: Compiler::new().unwrap(),
        }
    }

    fn compile(&mut self, block: &Block) -> u32 {
        self.native.add(&self.compiler.compile(std::slice::from_ref(block))).unwrap()
    }

    /// The slots after each way of running, or the fault.
    fn run(&mut self, block: &Block, region: u32) -> [Result<Slots, Fault>; 2] {
        let (mut interpreted, mut compiled) = (self.slots.clone(), self.slots.clone());
        let first = block.interpret(&mut self.frame, &mut interpreted, &mut self.memory);
        self.native.run(region, 0, &mut compiled, &mut self.memory);
        [first.map(|_| interpreted), recorded_fault(&compiled).map_or(Ok(compiled), Err)]
    }
}

fn word(rng: &mut Rng, width: Width) -> u64 {
    let corners = [0, 1, u64::MAX, 1 << (width - 1), width.into(), rng.u64(..70), rng.u64(..)];
    corners[rng.usize(..corners.len())] & mask(width)
}

fn term(terms: &mut Terms, rng: &mut Rng, width: Width, depth: u32) -> TermId {
    if depth == 0 {
        return if rng.bool() { terms.var(width) } else { terms.constant(word(rng, width), width) };
    }
    let (kind, other) = (rng.u8(..10), rng.choice(WIDTHS).unwrap());
    let (unary, binary) = (rng.choice(UnaryOp::ALL).unwrap(), rng.choice(BinaryOp::ALL).unwrap());
    let (compare, low) =
        (rng.choice(CompareOp::ALL).unwrap(), rng.u32(..=other.saturating_sub(width)));
    let mut part = |terms: &mut Terms, width| {
        let depth = rng.u32(..depth);
        term(terms, rng, width, depth)
    };
    match kind {
        0 => {
            let a = part(terms, width);
            terms.unary(unary, a)
        }
        1 => {
            let [bit, a, b] = [1, width, width].map(|width| part(terms, width));
            terms.ite(bit, a, b)
        }
        2..6 if width == 1 => {
            let [a, b] = [other; 2].map(|width| part(terms, width));
            terms.compare(compare, a, b)
        }
        2 if other < width => {
            let [high, low] = [other, width - other].map(|width| part(terms, width));
            terms.concat(high, low)
        }
        3 | 4 => match part(terms, other) {
            a if other >= width => terms.extract(a, low * u32::from(kind == 3), width),
            a if kind == 3 => terms.sign_extend(a, width),
            a => terms.zero_extend(a, width),
        },
        _ => {
            let [a, b] = [width; 2].map(|width| part(terms, width));
            terms.binary(binary, a, b)
        }
    }
}

#[test]
fn random_terms_keep_their_values() {
    let (mut rng, mut bench) = (Rng::with_seed(1), Bench::new());
    for _ in 0..300 {
        let mut terms = Terms::default();
        let roots = WIDTHS.map(|width| term(&mut terms, &mut rng, width, 5));
        let inputs: Vec<Slot> = terms.vars().iter().map(|_| bench.slots.add(0)).collect();
        let outputs = roots.map(|_| bench.slots.add(0));
        let mut builder = Builder::default();
        let copies = builder.perform(&terms, |builder, var| {
            let position = terms.vars().iter().position(|&known| known == var).unwrap();
            builder.get(inputs[position], terms.width(var))
        });
        outputs.iter().zip(roots).for_each(|(&slot, root)| builder.set(slot, copies.of(root)));
        let block = builder.finish(START, Exit::Jump(0)).unwrap();
        let region = bench.compile(&block);
        for _ in 0..20 {
            let vars = terms.vars().iter().map(|&var| word(&mut rng, terms.width(var))).collect();
            let valuation = Valuation { vars, ..Valuation::default() };
            inputs.iter().zip(&valuation.vars).for_each(|(&slot, &word)| bench.slots[slot] = word);
            let expected = roots.map(|root| terms.evaluate(&valuation).word(root));
            for slots in bench.run(&block, region).map(Result::unwrap) {
                assert_eq!(outputs.map(|slot| slots[slot]), expected, "{block:?}");
            }
        }
    }
}

#[test]
fn slots_are_written_at_once() {
    let mut bench = Bench::new();
    let [a, b] = [1, 2].map(|word| bench.slots.add(word));
    let mut builder = Builder::default();
    let [first, second] = [a, b].map(|slot| builder.get(slot, 64));
    builder.set(a, second);
    builder.set(b, first);
    let block = builder.finish(START, Exit::Jump(0)).unwrap();
    let region = bench.compile(&block);
    for slots in bench.run(&block, region).map(Result::unwrap) {
        assert_eq!([slots[a], slots[b]], [2, 1]);
    }
}

/// Around every edge of a writable page, a read-only one, and the space itself.
#[test]
fn an_access_faults_exactly_if_one_of_its_bytes_may_not_be_touched() {
    let mut bench = Bench::new();
    let (writable, readable) = (2 * PAGE..4 * PAGE, 2 * PAGE..5 * PAGE);
    let last = bench.memory.find_free(PAGE).unwrap();
    bench.memory.map(&readable, READ);
    bench.memory.map(&writable, WRITE);
    bench.memory.map(&last, WRITE);
    let [address, loaded] = [0, 0].map(|word| bench.slots.add(word));
    let edges = [0, 2 * PAGE, 3 * PAGE, 4 * PAGE, 5 * PAGE, last.end, SPACE, SPACE + 3 * PAGE];
    for (size, trap) in
        [1, 2, 3, 4, 8].into_iter().flat_map(|s| [(s, Trap::Read), (s, Trap::Write)])
    {
        let mut terms = Terms::default();
        let (memory, at) = (terms.memory(MemoryId(0), 64, 8), terms.var(64));
        let pattern = terms.constant(0x0807_0605_0403_0201, 8 * size);
        let memory = if trap == Trap::Write { terms.store(memory, at, pattern) } else { memory };
        let word = terms.load(memory, at, 8 * size);
        let mut builder = Builder::default();
        let word = builder.perform(&terms, |builder, _| builder.get(address, 64)).of(word);
        builder.set(loaded, word);
        let block = builder.finish(START, Exit::Jump(0)).unwrap();
        let region = bench.compile(&block);
        for at in
            edges.into_iter().flat_map(|edge| (-9..2).map(move |by| edge.wrapping_add_signed(by)))
        {
            bench.slots[address] = at;
            let open = if trap == Trap::Write { &writable } else { &readable };
            let mut bytes = (0..size).map(|offset| at.wrapping_add(offset.into()));
            let is_allowed = bytes.all(|byte| open.contains(&byte) || last.contains(&byte));
            for outcome in bench.run(&block, region) {
                match outcome {
                    Err(fault) => assert!(!is_allowed && fault.trap == trap, "{fault:?}"),
                    Ok(slots) if trap == Trap::Write => {
                        assert!(is_allowed && Some(slots[loaded]) == terms.as_const(pattern));
                    }
                    Ok(slots) => {
                        assert!(is_allowed && slots[loaded] == bench.memory.peek(at, size as u8))
                    }
                }
            }
        }
    }
}

#[test]
fn unmapped_memory_comes_back_as_zeros_and_its_neighbours_stay() {
    let mut memory = Memory::new(32).unwrap();
    let all = memory.find_free(100 * PAGE).unwrap();
    memory.map(&all, WRITE);
    memory.bytes_mut(all.start, 100 * PAGE, WRITE).unwrap().fill(7);
    let middle = all.start + PAGE..all.end - 3 * PAGE;
    memory.unmap(&middle);
    assert_eq!(memory.find_free(96 * PAGE), Some(middle.clone()));
    assert_eq!(memory.find_free(97 * PAGE).unwrap().end, all.start);
    memory.map(&middle, READ);
    for (address, &byte) in all.clone().zip(memory.bytes(all.start, 100 * PAGE, READ).unwrap()) {
        assert_eq!(byte, if middle.contains(&address) { 0 } else { 7 });
    }
}
