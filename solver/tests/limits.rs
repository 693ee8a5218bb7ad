//! Budgets stop a hard question, work repeats exactly, and long chains need no deep stack.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use synth_solver::{Answer, Budget, Limit, Options, decide};
use synth_term::{BinaryOp, CompareOp, Question, Valuation};

/// That `number` is no product of two words of `width` bits, other than with 1.
fn is_prime(number: u64, width: u32) -> Question {
    let mut question = Question::default();
    let terms = &mut question.terms;
    let [one, number] = [1, number].map(|value| terms.constant(value, 64));
    let [a, b] = [terms.var(width), terms.var(width)].map(|var| terms.zero_extend(var, 64));
    let product = terms.binary(BinaryOp::Mul, a, b);
    question.assumptions = [a, b].map(|factor| terms.compare(CompareOp::ULt, one, factor)).into();
    question.pairs = vec![(terms.compare(CompareOp::Eq, product, number), terms.constant(0, 1))];
    question
}

fn outcome(
    question: &Question,
    budget: Budget,
    sat_only: bool,
) -> Result<Option<Valuation>, Limit> {
    match decide(question, &Options { budget, sat_only }) {
        Answer::Equal(_) => Ok(None),
        Answer::Differ(inputs) => Ok(Some(inputs)),
        Answer::Unknown(limit) => Err(limit),
    }
}

fn work(units: u64) -> Budget {
    Budget { work: Some(units), ..Budget::default() }
}

#[test]
fn each_limit_stops_a_hard_question() {
    let hard = is_prime((1 << 61) - 1, 32);
    for sat_only in [false, true] {
        let deadline = Some(Instant::now() + Duration::from_millis(50));
        let cancel = Some(Arc::new(AtomicBool::new(true)));
        for (budget, limit) in [
            (Budget { deadline, ..Budget::default() }, Limit::Deadline),
            (Budget { cancel, ..Budget::default() }, Limit::Cancelled),
            (work(0), Limit::Work),
            (work(50_000), Limit::Work),
        ] {
            assert_eq!(outcome(&hard, budget, sat_only), Err(limit));
        }
    }
}

#[test]
fn a_budget_of_work_gives_the_same_answer_on_every_thread() {
    let question = is_prime(12_007 * 15_013, 14);
    let run = || (4..26).map(|bits| outcome(&question, work(1 << bits), false)).collect::<Vec<_>>();
    let (here, there) = std::thread::scope(|scope| {
        let there = scope.spawn(run);
        (run(), there.join().unwrap())
    });
    assert_eq!(here, there);
    assert!(here[0].is_err() && matches!(here.last(), Some(Ok(Some(_)))), "{here:?}");
}

#[test]
fn a_long_chain_is_proved_on_a_small_stack() {
    use BinaryOp::*;
    let mut question = Question::default();
    let terms = &mut question.terms;
    let (x, y) = (terms.var(32), terms.var(32));
    let [mut plain, mut spelled] = [x, x];
    for step in 0..10_000 {
        let key = terms.constant(step * 0x9e37_79b9, 32);
        let [a, b] = [plain, spelled].map(|word| terms.binary(Xor, word, key));
        plain = terms.binary(Add, a, y);
        let [both, either] = [And, Or].map(|op| terms.binary(op, b, y));
        spelled =
            if step % 500 == 0 { terms.binary(Add, both, either) } else { terms.binary(Add, b, y) };
    }
    question.pairs.push((plain, spelled));
    let small = std::thread::Builder::new().stack_size(512 << 10);
    let answer = small.spawn(move || outcome(&question, work(20_000_000), false));
    assert_eq!(answer.unwrap().join().unwrap(), Ok(None));
}
