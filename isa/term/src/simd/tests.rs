//! Every lane agrees with the plain evaluator, on random terms of every operator and width.

use fastrand::Rng;

use super::kernel::start_cell;
use super::{Evaluator, LANES, Lane, Lanes};
use crate::inputs::interesting;
use crate::{BinaryOp, CompareOp, Inputs, MemoryId, TermId, Terms, UnaryOp, VarId, Width};

struct OneLane<'a, L>(&'a [Lanes<L>], usize);

impl<L: Lane> Inputs for OneLane<'_, L> {
    fn var(&self, var: VarId) -> u64 {
        self.0[var.index()][self.1].get()
    }

    fn cell(&self, memory: MemoryId, address: u64) -> u64 {
        start_cell(memory.0, L::new(address), self.1)
    }
}

/// Returns the states of memory.
fn random_terms(rng: &mut Rng, terms: &mut Terms, width: Width) -> Vec<TermId> {
    let mut words: Vec<TermId> = (0..3).map(|_| terms.var(width)).collect();
    let cell = rng
        .choice(
            (1..=width)
                .filter(|cell| width.is_multiple_of(*cell) && width / cell <= 4)
                .collect::<Vec<_>>(),
        )
        .unwrap();
    let address = width.min(3);
    let mut memories = vec![terms.memory(MemoryId(1), address, cell)];
    for _ in 0..24 {
        let [a, b, c] = [(); 3].map(|()| words[rng.usize(..words.len())]);
        let (low, memory) = (rng.u32(0..width), memories[rng.usize(..memories.len())]);
        let (part, place) =
            (terms.extract(a, low, rng.u32(1..=width - low)), terms.extract(b, 0, address));
        let access = cell * rng.u32(1..=width / cell);
        let word = match rng.u8(0..12) {
            0 => terms.constant(interesting(rng, width), width),
            1 => terms.unary(rng.choice(UnaryOp::ALL).unwrap(), a),
            2 => {
                let bit = terms.compare(rng.choice(CompareOp::ALL).unwrap(), a, b);
                terms.ite(bit, b, c)
            }
            3 => terms.sign_extend(part, width),
            4 if terms.width(part) < width => {
                let high = terms.extract(b, 0, width - terms.width(part));
                terms.concat(high, part)
            }
            5 => terms.load(memory, place, access),
            6 => {
                let value = terms.extract(c, 0, access);
                memories.push(terms.store(memory, place, value));
                continue;
            }
            _ => terms.binary(rng.choice(BinaryOp::ALL).unwrap(), a, b),
        };
        words.push(terms.zero_extend(word, width));
    }
    memories
}

fn agrees_with_the_plain_evaluator<L: Lane>() {
    let (mut rng, mut evaluator) = (Rng::with_seed(L::BITS.into()), Evaluator::<L>::default());
    for width in (1..=L::BITS).cycle().take(640) {
        let mut terms = Terms::default();
        let memories = random_terms(&mut rng, &mut terms, width);
        let mut inputs = vec![Lanes::<L>::default(); 3];
        evaluator.load(&terms);
        // After the first run only one variable changes, and only its users run again.
        for changed in [0..3, 1..2] {
            for var in changed {
                inputs[var] = Lanes(std::array::from_fn(|_| L::new(interesting(&mut rng, width))));
                evaluator.set(terms.vars()[var], &inputs[var]);
            }
            evaluator.run(&terms);
            for lane in 0..LANES {
                let inputs = OneLane(&inputs, lane);
                let (values, in_lane) =
                    (terms.evaluate(&inputs), |id| evaluator.lanes(id)[lane].get());
                for id in terms.ids().filter(|&id| !terms[id].is_memory()) {
                    assert_eq!(in_lane(id), values.word(id), "{:?} at width {width}", terms[id]);
                }
                for pair in memories.windows(2) {
                    assert_eq!(
                        in_lane(pair[0]) == in_lane(pair[1]),
                        values.equal(pair[0], pair[1]),
                        "width {width}"
                    );
                }
            }
        }
    }
}

#[test]
fn narrow_lanes_agree_with_the_plain_evaluator() {
    agrees_with_the_plain_evaluator::<u32>();
}

#[test]
fn wide_lanes_agree_with_the_plain_evaluator() {
    agrees_with_the_plain_evaluator::<u64>();
}
