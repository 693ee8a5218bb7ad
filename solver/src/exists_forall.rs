//! Questions with one quantifier alternation, "for all inputs there exist choices", by CEGIS
//! (counterexample-guided inductive synthesis).
//!
//! A *witness* is a Skolem function: it gives each choice a term over the inputs. The loop asks for
//! inputs on which its witnesses fail, then for choices that work on those inputs, and makes a new
//! witness of them. It ends when either does not exist. Witnesses are terms and not numbers, so one
//! often *serves* (works on) every input, and then normal forms can finish the proof.
//!
//! ```text
//! for all x, y there is a c with x + c == y:  the witness is c = y - x
//! ```

mod align;
mod formula;
mod units;
mod witness;

use synth_term::budget::{Limit, Meter};
use synth_term::{Choice, Question, Valuation};
use units::Units;
use witness::{Witness, Witnesses};

use crate::attempt::Decision;

/// Decides a question that has no choices.
pub type Search = fn(&Question, &Meter) -> Result<Decision, Limit>;

pub fn decide(
    question: &Question,
    choices: &[Choice],
    search: Search,
    meter: &Meter,
) -> Result<Decision, Limit> {
    let units = Units::of(question, choices);
    let question = &units.applied(question);
    let reached = question.terms.reachable(question.roots());
    let choices: Vec<Choice> =
        choices.iter().filter(|choice| reached[choice.var.index()]).cloned().collect();
    let decision = match &choices[..] {
        [] => search(&question.compacted(), meter)?,
        choices => find_witnesses(question, choices, search, meter)?,
    };
    Ok(match decision {
        Decision::Equal => Decision::Equal,
        Decision::Differ(inputs) => Decision::Differ(units.restored(question, inputs)),
    })
}

fn find_witnesses(
    question: &Question,
    choices: &[Choice],
    search: Search,
    meter: &Meter,
) -> Result<Decision, Limit> {
    let mut witnesses = Witnesses::new(question, choices);
    let mut tried: Vec<Witness> = vec![witnesses.improve(witnesses.first(), meter)?];
    loop {
        let _span = tracing::debug_span!("cegis", round = tried.len()).entered();
        let last = &tried[tried.len() - 1..];
        let open = if witnesses.unserved(last, meter)?.is_none() { last } else { &tried[..] };
        let mut inputs = match witnesses.unserved(open, meter)? {
            Some(inputs) => inputs,
            None => match search(&formula::any_serves(&witnesses, open), meter)? {
                Decision::Equal => return Ok(Decision::Equal),
                Decision::Differ(inputs) => inputs,
            },
        };
        inputs.vars.resize(question.terms.vars().len(), 0);
        witnesses.must_serve(inputs.clone());
        let mut next = witnesses.improve(last[0].clone(), meter)?;
        if !witnesses.serves(&next, &inputs) {
            let Some(words) = answer(question, choices, &inputs, search, meter)? else {
                return Ok(Decision::Differ(witnesses.chosen(&next, &inputs)));
            };
            let general = witnesses.generalize(&words, &inputs, &next);
            next = witnesses.improve(general, meter)?;
        }
        tried.push(next);
    }
}

/// A word for each choice with which `inputs` do not refute the question, if there are such.
pub fn answer(
    question: &Question,
    choices: &[Choice],
    inputs: &Valuation,
    search: Search,
    meter: &Meter,
) -> Result<Option<Vec<u64>>, Limit> {
    Ok(match search(&formula::none_serves(question, choices, inputs), meter)? {
        Decision::Equal => None,
        Decision::Differ(found) => {
            let values = question.terms.evaluate(&found);
            Some(choices.iter().map(|choice| values.word(choice.var)).collect())
        }
    })
}
