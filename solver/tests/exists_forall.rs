//! The loop for questions with choices, against trying every input and every choice.

use fastrand::Rng;
use synth_solver::{Answer, Options, decide_exists_forall};
use synth_term::{BinaryOp, Choice, CompareOp, Question, TermId, Terms, Valuation};

const WIDTH: u32 = 3;

fn random_term(rng: &mut Rng, terms: &mut Terms, vars: &[TermId], depth: u32) -> TermId {
    let mut operand = |rng: &mut Rng| random_term(rng, terms, vars, depth - 1);
    match rng.u8(0..8) {
        0 => terms.constant(rng.u64(..), WIDTH),
        _ if depth == 0 => vars[rng.usize(..vars.len())],
        1 => {
            let [a, b, c] = [(); 3].map(|()| operand(rng));
            let less = terms.compare(CompareOp::ULt, a, b);
            terms.ite(less, c, a)
        }
        _ => {
            let [a, b] = [(); 2].map(|()| operand(rng));
            terms.binary(rng.choice(BinaryOp::ALL).unwrap(), a, b)
        }
    }
}

/// Variables 0 and 1 are inputs, and 2 and 3 are choices.
fn can_serve(question: &Question, is_free: bool, inputs: [u64; 2]) -> bool {
    let words: Vec<u64> = if is_free { (0..1 << WIDTH).collect() } else { inputs.into() };
    let mut pairs = words.iter().flat_map(|&a| words.iter().map(move |&b| [a, b]));
    pairs.any(|chosen| {
        !question
            .is_refuted_by(&Valuation { vars: [inputs, chosen].concat(), ..Valuation::default() })
    })
}

#[test]
fn every_answer_agrees_with_enumeration() {
    let (mut rng, mut proved) = (Rng::with_seed(7), 0);
    for round in 0..600 {
        let mut terms = Terms::default();
        let vars = [(); 4].map(|()| terms.var(WIDTH));
        let [before, after, limit] = [&vars[1..], &vars[..2], &vars[..]]
            .map(|vars| random_term(&mut rng, &mut terms, vars, 2));
        let assumptions =
            Vec::from_iter(rng.bool().then(|| terms.compare(CompareOp::ULt, limit, vars[0])));
        let (question, is_free) =
            (Question { terms, assumptions, pairs: vec![(before, after)] }, round % 3 > 0);
        let choices = [2, 3].map(|n| Choice { var: vars[n], kin: vars[..2].into(), is_free });
        match decide_exists_forall(
            &question,
            &choices,
            &Options { sat_only: round % 4 == 0, ..Options::default() },
        ) {
            Answer::Equal(_) => {
                assert!(
                    (0..64).all(|both| can_serve(&question, is_free, [both / 8, both % 8])),
                    "{round}"
                );
                proved += 1;
            }
            Answer::Differ(found) => {
                assert!(!can_serve(&question, is_free, [found.vars[0], found.vars[1]]), "{round}")
            }
            Answer::Unknown(limit) => panic!("{limit}"),
        }
    }
    assert!((100..500).contains(&proved), "{proved}");
}
