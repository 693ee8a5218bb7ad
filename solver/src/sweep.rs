//! Merges inner terms that are equal though their normal forms differ.
//!
//! Simulation proposes the pairs. Each is proved on a small window cut from the graph, and
//! the later term then takes the earlier one's form, so that normalising carries the
//! equality upwards. One long proof becomes many short ones.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use synth_isa::term::{Inputs, Question, TermId};

use crate::budget::{Limit, Meter, Ticks};
use crate::normal::{Normaliser, normalise, normalise_with};
use crate::trials::{Trial, charge_evaluation, scramble};
use crate::window::Window;
use crate::{Outcome, aim, strategy, trials};

const TRIALS: u64 = 32;
/// How many of the earlier terms that simulate alike are tried.
const CANDIDATES: usize = 2;
/// How many allowances may go on proofs that do not finish.
const FAILURES: u32 = 4;

/// The normal form of `question`, with the merges that `allowance` for each could prove.
pub fn sweep(question: &Question, allowance: Ticks, meter: &Meter) -> Result<Question, Limit> {
    let signatures = signatures(question, allowance, meter)?;
    let mut classes = FxHashMap::<u64, SmallVec<[TermId; 2]>>::default();
    let mut prover = Prover { allowance, meter, failures: 0, tried: FxHashMap::default() };
    normalise_with(question, meter, |normaliser, id| {
        if question.terms[id].is_memory() {
            return Ok(());
        }
        let class = classes.entry(signatures[id.index()]).or_default();
        for &earlier in class.iter().rev().take(CANDIDATES) {
            let pair = normaliser.padded([earlier, id]);
            if pair[0] == pair[1] {
                return Ok(());
            } else if question.terms.as_const(id).is_none() && prover.proves(normaliser, pair)? {
                normaliser.merge(id, earlier);
                return Ok(());
            }
        }
        class.push(id);
        Ok(())
    })
}

/// For each term, a hash of its values. Aimed inputs tell rare conditions from constants.
fn signatures(question: &Question, allowance: Ticks, meter: &Meter) -> Result<Vec<u64>, Limit> {
    fn absorb(hashes: &mut [u64], question: &Question, inputs: &impl Inputs) {
        let values = question.terms.evaluate(inputs);
        for (id, hash) in question.terms.ids().zip(hashes) {
            *hash = scramble(*hash ^ values.word(id));
        }
    }
    let mut hashes = vec![0; question.terms.ids().len()];
    for number in 0..TRIALS + trials::affordable(question, allowance / 64).min(1024) {
        charge_evaluation(question, meter)?;
        absorb(&mut hashes, question, &Trial { terms: &question.terms, number });
    }
    for inputs in aim::inputs(question, meter) {
        absorb(&mut hashes, question, &inputs?);
    }
    Ok(hashes)
}

struct Prover<'a> {
    allowance: Ticks,
    meter: &'a Meter<'a>,
    failures: u32,
    tried: FxHashMap<[TermId; 2], bool>,
}

impl Prover<'_> {
    fn proves(&mut self, normaliser: &Normaliser, pair: [TermId; 2]) -> Result<bool, Limit> {
        if let Some(&proved) = self.tried.get(&pair) {
            return Ok(proved);
        }
        let proved = self.failures < FAILURES && self.widen_until_proved(normaliser, pair)?;
        self.tried.insert(pair, proved);
        Ok(proved)
    }

    /// A window that is refuted may have cut too much away, so the next one goes deeper.
    fn widen_until_proved(
        &mut self,
        normaliser: &Normaliser,
        pair: [TermId; 2],
    ) -> Result<bool, Limit> {
        let meter = self.meter;
        for depth in [0, 1, 2, 4, 8] {
            let window = Window::new(normaliser, pair, depth, meter)?;
            let mut outcome = trials::refute(&window.question, 0..2, meter)?;
            if outcome.is_none() {
                let normal = normalise(&window.question, meter)?;
                outcome = match strategy::glance(&normal, meter)? {
                    None => strategy::directly(&normal, self.allowance, meter)?,
                    decided => decided,
                };
            }
            match outcome {
                Some(Outcome::Equal) => return Ok(true),
                Some(Outcome::Differ(_)) if window.can_deepen => {}
                Some(Outcome::Differ(_)) => break,
                None => {
                    self.failures += 1;
                    break;
                }
            }
        }
        Ok(false)
    }
}
