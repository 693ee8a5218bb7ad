//! Memory is exact: accesses of any width may overlap, and addresses wrap.

use synth_solver::{Answer, Options, decide};
use synth_term::{BinaryOp, CompareOp, MemoryId, Question, TermId};

/// Whether a question about a byte memory and two pointers holds, by both paths.
fn holds(build: impl Fn(&mut Question, TermId, [TermId; 2])) -> bool {
    let mut question = Question::default();
    let memory = question.terms.memory(MemoryId(0), 32, 8);
    let pointers = [question.terms.var(32), question.terms.var(32)];
    build(&mut question, memory, pointers);
    let [fast, plain] = [false, true].map(|sat_only| {
        match decide(&question, &Options { sat_only, ..Options::default() }) {
            Answer::Equal(_) => true,
            Answer::Differ(_) => false,
            Answer::Unknown(limit) => panic!("{limit}"),
        }
    });
    assert_eq!(fast, plain);
    fast
}

fn offset(question: &mut Question, pointer: TermId, by: i64) -> TermId {
    let by = question.terms.constant(by as u64, 32);
    question.terms.binary(BinaryOp::Add, pointer, by)
}

#[test]
fn a_store_disturbs_exactly_the_loads_that_it_overlaps() {
    for distance in -5..6 {
        let undisturbed = holds(|question, memory, [p, value]| {
            let stored = question.terms.store(memory, p, value);
            let at = offset(question, p, distance);
            let [a, b] = [memory, stored].map(|memory| question.terms.load(memory, at, 16));
            question.pairs.push((a, b));
        });
        assert_eq!(undisturbed, !(-1..4).contains(&distance), "at a distance of {distance}");
    }
}

#[test]
fn stores_commute_only_when_they_are_apart() {
    for (distance, expected) in [(None, false), (Some(3), false), (Some(4), true)] {
        let commute = holds(|question, memory, [p, q]| {
            if let Some(distance) = distance {
                let at = offset(question, p, distance);
                question.assumptions.push(question.terms.compare(CompareOp::Eq, q, at));
            }
            let [a, b] = [[p, q], [q, p]].map(|order| {
                order.iter().fold(memory, |memory, &at| question.terms.store(memory, at, at))
            });
            question.pairs.push((a, b));
        });
        assert_eq!(commute, expected, "at a distance of {distance:?}");
    }
}

#[test]
fn storing_what_was_loaded_changes_nothing() {
    for same_place in [true, false] {
        let unchanged = holds(|question, memory, [p, q]| {
            let loaded = question.terms.load(memory, p, 16);
            let stored = question.terms.store(memory, if same_place { p } else { q }, loaded);
            question.pairs.push((memory, stored));
        });
        assert_eq!(unchanged, same_place);
    }
}
