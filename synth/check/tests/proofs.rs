//! A proof counts only for the question that it was found for.

use synth_check::{Verdict, unless_vacuous};
use synth_isa::term::Choice;
use synth_isa::{Claim, Machine, Obligation, Source};
use synth_solver::{Answer, Options, decide, decide_exists_forall};

fn doubling<'m>(machine: &'m Machine, after: &str) -> Obligation<'m> {
    let [before, after, live] = ["add a0, a1, a1", after, "a0"].map(|text| Source::new("", text));
    Claim::parse(machine, &before, &after, &live, &[]).unwrap().obligation(machine).unwrap()
}

/// The verdict on `after`, given the proof that a shift by 1 doubles.
fn with_proof_of_shift(after: &str) -> Verdict {
    let (machine, options) = (Machine::load("rv32i").unwrap(), Options::default());
    let question = doubling(&machine, "slli a0, a1, 1").question();
    let Answer::Equal(proof) = decide(&question, &options) else { panic!("it holds") };
    unless_vacuous(proof, &doubling(&machine, after), &options).unwrap()
}

#[test]
fn a_proof_serves_its_question() {
    assert!(with_proof_of_shift("slli a0, a1, 1").holds());
}

#[test]
#[should_panic = "the proof is of another question"]
fn a_proof_serves_no_other_question() {
    _ = with_proof_of_shift("slli a0, a1, 2");
}

#[test]
fn a_proof_for_some_values_is_none_for_all() {
    let question = doubling(&Machine::load("rv32i").unwrap(), "li a0, 0").question();
    let choice = Choice { var: question.terms.vars()[0], kin: Vec::new(), is_free: true };
    let answer = decide_exists_forall(&question, &[choice], &Options::default());
    assert!(matches!(answer, Answer::Equal(proof) if !proof.proves(&question)));
}
