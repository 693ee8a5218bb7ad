//! Every technique alone, against brute force at small widths.
//!
//! `decide` refutes most false claims by testing, which would hide a technique that proves
//! too much. So each is handed near misses directly. `SYNTH_TEST_SCALE=100` runs a hundred
//! times as many.

mod random;

use random::Pool;
use synth_term::budget::{Budget, MICROSECOND, Meter, Ticks};
use synth_term::{BinaryOp, Question, Terms, Width, mask};

use crate::attempt::{Attempt, Decision};
use crate::blast::Circuit;
use crate::normal::normalise;
use crate::sat_sweeping::Sweep;
use crate::trials::Trial;
use crate::{
    Certificate, bdd, bit_by_bit, cases, exhaustive, integers, plain, simplify, stores, strategy,
};

const ALLOWANCE: Ticks = 2000 * MICROSECOND;

type Decider = fn(&Question, &Meter) -> Attempt;

fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("SYNTH_TEST_SCALE").map_or(1, |scale| scale.parse().expect("a number"))
}

fn closed(normal: &Question) -> Option<Decision> {
    normal.pairs.is_empty().then_some(Decision::Equal)
}

fn with_diagrams(question: &Question, order: bdd::Order, meter: &Meter) -> Attempt {
    bdd::decide(&Circuit::new(question, meter)?, order, meter)
}

const TECHNIQUES: [(&str, Decider); 14] = [
    ("plain", |q, meter| plain::decide(q, meter).map(Some)),
    ("strategy", |q, meter| strategy::decide(q, meter).map(Some)),
    ("certificates", |q, _| {
        let certificate = Certificate::find(q, &Budget::default())?;
        Ok(certificate.map(|found| found.check(q).map(|_| Decision::Equal).expect("it is sound")))
    }),
    ("normal forms", |q, meter| Ok(closed(&normalise(q, meter)?))),
    ("normal forms, then SAT", |q, meter| plain::decide(&normalise(q, meter)?, meter).map(Some)),
    ("SAT sweeping", |q, meter| {
        let sweep = Sweep { allowance: ALLOWANCE, thorough: true, nested: true, meter };
        plain::decide(&sweep.run(q)?, meter).map(Some)
    }),
    ("integers", |q, meter| meter.within(ALLOWANCE, || integers::prove(q, meter))),
    ("normal forms, then integers", |q, meter| {
        meter.within(ALLOWANCE, || integers::prove(&normalise(q, meter)?, meter))
    }),
    ("cases", |q, meter| {
        cases::decide_with(&normalise(q, meter)?, meter, |case| {
            plain::decide(case, meter).map(Some)
        })
    }),
    ("nested cases", |q, meter| {
        let normal = normalise(&stores::eliminate(q, meter)?, meter)?;
        meter.within(4 * ALLOWANCE, || cases::decide(&normal, meter))
    }),
    ("diagrams by position", |q, meter| with_diagrams(q, bdd::Order::ByPosition, meter)),
    ("diagrams by use", |q, meter| with_diagrams(q, bdd::Order::ByUse, meter)),
    ("exhaustive", |q, meter| exhaustive::decide(&mut Circuit::new(q, meter)?, ALLOWANCE, meter)),
    ("bit by bit", |q, meter| bit_by_bit::decide(&Circuit::new(q, meter)?, meter).map(Some)),
];

/// Runs a technique, checks it against the truth, and says whether it gave a proof.
fn proves(name: &str, technique: Decider, question: &Question, holds: bool) -> bool {
    let show = || format!("{name}:\n{}", question.to_smtlib(|var| var.0.to_string()));
    match technique(question, &Meter::new(&Budget::default())).expect("there is no limit") {
        Some(Decision::Equal) => assert!(holds, "a false claim was proved by {}", show()),
        Some(Decision::Differ(inputs)) => {
            assert!(question.is_refuted_by(&inputs), "a wrong counterexample from {}", show());
            return false;
        }
        None => return false,
    }
    true
}

#[test]
fn every_technique_agrees_with_brute_force() {
    let (mut proofs, mut true_claims, mut near_misses) = ([0; TECHNIQUES.len()], 0, 0);
    for seed in seeds(400) {
        for (question, refutations) in Pool::tiny(seed).close_questions() {
            true_claims += usize::from(refutations == 0);
            near_misses += usize::from(refutations == 1);
            for (count, (name, technique)) in proofs.iter_mut().zip(TECHNIQUES) {
                *count += usize::from(proves(name, technique, &question, refutations == 0));
            }
        }
    }
    println!("{true_claims} true claims, {near_misses} that fail on one input, proofs: {proofs:?}");
    assert!(near_misses > 50 && proofs.iter().all(|&count| count > 50), "{near_misses} {proofs:?}");
    assert_eq!(proofs[..3], [true_claims; 3]);
}

#[test]
fn normal_forms_keep_every_value_on_every_small_input() {
    for seed in seeds(1500) {
        let pool = Pool::tiny(seed);
        let (normal, roots) = simplify(&pool.terms, &pool.words);
        for inputs in pool.all_inputs() {
            let (before, after) = (pool.terms.evaluate(&inputs), normal.evaluate(&inputs));
            for (&word, &root) in pool.words.iter().zip(&roots) {
                assert_eq!(
                    before.word(word),
                    after.word(root),
                    "seed {seed}, {word:?}, {inputs:?}"
                );
            }
        }
    }
}

#[test]
fn normal_forms_keep_every_value_at_full_width() {
    for seed in seeds(4000) {
        let size = if seed % 50 == 0 { 600 } else { 40 };
        let pool = Pool::new(seed, [8, 13, 32, 64][seed as usize % 4], size);
        let (once, roots) = simplify(&pool.terms, &pool.words);
        let (twice, roots) = simplify(&once, &roots);
        for number in 0..24 {
            let inputs = Trial { terms: &pool.terms, number };
            let (before, after) = (pool.terms.evaluate(&inputs), twice.evaluate(&inputs));
            for (&word, &root) in pool.words.iter().zip(&roots) {
                assert_eq!(
                    before.word(word),
                    after.word(root),
                    "seed {seed}, {word:?}, trial {number}"
                );
            }
        }
    }
}

/// `x / divisor` against the compilers' multiply and shift, with the correction for a sign.
fn reciprocal(width: Width, signed: bool, divisor: u64, magic: u64, shift: u64) -> Question {
    use BinaryOp::*;
    let mut terms = Terms::default();
    let x = terms.var(width);
    let mut with = |op, a, b| {
        let b = terms.constant(b, width);
        terms.binary(op, a, b)
    };
    let quotient = with(if signed { SDiv } else { UDiv }, x, divisor);
    let high = with(if signed { SMulHigh } else { UMulHigh }, x, magic);
    let shifted = with(if signed { AShr } else { LShr }, high, shift);
    let sign = with(LShr, high, u64::from(width - u32::from(signed)));
    let pairs = vec![(quotient, terms.binary(Add, shifted, sign))];
    Question { terms, assumptions: Vec::new(), pairs }
}

#[test]
fn integers_prove_only_the_right_reciprocals() {
    const WIDTH: Width = 6;
    let (name, technique) = TECHNIQUES.into_iter().find(|&(name, _)| name == "integers").unwrap();
    let (mut right, mut proved) = (0, 0);
    for case in 0..1 << (2 * WIDTH + 3) {
        let (divisor, magic) = (case & mask(WIDTH), case >> WIDTH & mask(WIDTH));
        let question = reciprocal(WIDTH, case >> 14 == 1, divisor, magic, case >> 12 & 3);
        let holds = Pool::inputs_of(&question.terms).all(|inputs| !question.is_refuted_by(&inputs));
        right += usize::from(holds);
        proved += usize::from(proves(name, technique, &question, holds));
    }
    assert!(proved > 20 && proved <= right, "{proved} of {right}");
}

#[test]
fn a_carry_has_one_normal_form_and_its_near_misses_keep_theirs() {
    use synth_term::CompareOp::{SLt, ULt};
    let unlimited = Budget::default();
    for (op, sign, has_constant) in
        [ULt, SLt].into_iter().flat_map(|op| (0..4).map(move |n| (op, n & 1, n > 1)))
    {
        let mut terms = Terms::default();
        let (x, y) = (terms.var(4), if has_constant { terms.constant(5, 4) } else { terms.var(4) });
        let sum = terms.binary([BinaryOp::Add, BinaryOp::Sub][sign], x, y);
        let pairs = vec![(terms.compare(op, sum, x), terms.compare(op, sum, y))];
        let question = Question { terms, assumptions: Vec::new(), pairs };
        let normal = normalise(&question, &Meter::new(&unlimited)).unwrap();
        assert_eq!(normal.pairs.is_empty(), op == ULt && sign == 0);
        for both in 0..256 {
            let inputs =
                synth_term::Valuation { vars: vec![both & 15, both >> 4], ..<_>::default() };
            assert_eq!(normal.is_refuted_by(&inputs), question.is_refuted_by(&inputs));
        }
    }
}
