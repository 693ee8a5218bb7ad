//! Estimates how generally a rule applies: in how many of a million places of random code.
//!
//! In that code every opcode is as likely as any other, and constants are such as programs have.

use fastrand::Rng;
use rustc_hash::FxHashMap;
use synth_isa::term::KnownBits;
use synth_isa::term::inputs::interesting;
use synth_isa::{Metric, Operand, Rule};
use synth_program::{Around, Class, Dataflow, Graph, Value};
use synth_search::alphabet::{Domain, domains};
use synth_search::rewrite::{CompiledRule, Rewriter};

use crate::Learned;
use crate::config::CONFIG;
use crate::constants::{draw_tuple, with_unshared_immediates};

pub(super) struct Generality<'a> {
    dataflow: &'a Dataflow<'a>,
    opcodes: usize,
    /// How often each word came in [`CONFIG`]`.literal_draws` draws from each domain.
    literals: FxHashMap<(Domain, u64), u32>,
}

/// The chance that random code with a graph's opcodes is also wired as it is.
pub(super) fn wiring(dataflow: &Dataflow<'_>, graph: &Graph) -> f64 {
    let is_register = |&value: &Value| {
        graph.class(dataflow, value).is_some_and(|class| {
            matches!(class, Class::Register(_)) && !dataflow.is_exclusive(class)
        })
    };
    let reads: Vec<Value> =
        graph.nodes.iter().flat_map(|node| node.args.iter().copied()).filter(is_register).collect();
    let chance = |(position, value): (usize, &Value)| match value {
        Value::Input(_) if !reads[..position].contains(value) => CONFIG.fresh_read,
        Value::Result(..) if !reads[..position].contains(value) => CONFIG.result_read,
        _ => CONFIG.repeated_read,
    };
    let results = graph.outputs.iter().copied().filter(is_register).count().max(1);
    reads.iter().enumerate().map(chance).product::<f64>()
        * CONFIG.repeated_read.powi(results as i32 - 1)
}

impl<'a> Generality<'a> {
    pub fn new(dataflow: &'a Dataflow<'a>) -> Self {
        let machine = dataflow.machine;
        let opcodes: Vec<_> =
            machine.opcodes().filter(|&opcode| machine[opcode].searched).collect();
        let slots = opcodes.iter().flat_map(|&opcode| &dataflow.signature(opcode).args);
        let domains: rustc_hash::FxHashSet<Domain> =
            slots.filter_map(|&(_, slot)| Domain::of(slot)).collect();
        let mut literals = FxHashMap::default();
        for domain in domains {
            let mut rng = Rng::with_seed(0);
            for _ in 0..CONFIG.literal_draws {
                *literals
                    .entry((domain, draw_tuple(&mut rng, &[domain], 0.0, true)[0]))
                    .or_default() += 1;
            }
        }
        Generality { dataflow, opcodes: opcodes.len(), literals }
    }

    /// Whether a rule is not worth its row.
    pub fn is_rare(&self, learned: &Learned) -> bool {
        let (rule, machine) = (&learned.rule, self.dataflow.machine);
        self.is_low(rule, learned.generality)
            && self.may_be_rare(&self.dataflow.lift(&rule.pattern, &rule.live(machine)).0)
    }

    /// Whether `generality` is low for a rule of that length.
    pub fn is_low(&self, rule: &Rule, generality: f64) -> bool {
        let share =
            rule.pattern.iter().fold(generality / 1e6, |share, _| share * self.opcodes as f64);
        share > 0.0 && share < CONFIG.rare_share
    }

    /// Whether a rule for just these constants would not be.
    pub fn is_rare_with(&self, pattern: &Graph, tuple: &[u64]) -> bool {
        let words = domains(self.dataflow, pattern).zip(tuple.iter().copied());
        self.may_be_rare(pattern)
            && wiring(self.dataflow, pattern) * self.literals(words) < CONFIG.rare_share
    }

    /// Only long arithmetic with constants has endless rules. The others are few, and all are kept.
    fn may_be_rare(&self, pattern: &Graph) -> bool {
        pattern.nodes.len() > 2
            && !pattern.immediates.is_empty()
            && !self.dataflow.machine.is_partial()
            && pattern.nodes.iter().all(|node| self.dataflow.is_pure(node.opcode))
    }

    /// The chance of just these immediates. Code that has a constant often has it again.
    fn literals(&self, words: impl Iterator<Item = (Domain, u64)>) -> f64 {
        let words = Vec::from_iter(words);
        let chance = |(position, &(domain, word)): (usize, &(Domain, u64))| {
            if words[..position].contains(&(domain, word)) {
                CONFIG.repeated_read
            } else {
                self.literal(domain, word)
            }
        };
        words.iter().enumerate().map(chance).product()
    }

    /// The chance that an immediate is `word`.
    fn literal(&self, domain: Domain, word: u64) -> f64 {
        let count = domain.admit(word).and_then(|word| self.literals.get(&(domain, word)));
        f64::from(count.copied().unwrap_or(1)) / f64::from(CONFIG.literal_draws)
    }

    /// To three digits; 0 for a rule that is never applied.
    pub fn of(&self, rule: &Rule) -> f64 {
        let Some(compiled) = CompiledRule::new(self.dataflow, rule) else { return 0.0 };
        let (mut pattern, mut rng) =
            (with_unshared_immediates(self.dataflow, &compiled.pattern), Rng::with_seed(0));
        let domains: Vec<Domain> = domains(self.dataflow, &pattern).collect();
        let mut chance = 1e6 * wiring(self.dataflow, &pattern)
            / (0..pattern.nodes.len()).map(|_| self.opcodes as f64).product::<f64>();
        let given = pattern.immediates.clone();
        let literal = |(operand, &domain): (&Operand, _)| {
            if let &Operand::Constant(word) = operand { Some((domain, word)) } else { None }
        };
        chance *= self.literals(given.iter().zip(&domains).filter_map(literal));
        let mut rewriter = Rewriter::new(self.dataflow, Metric::default());
        rewriter.add_compiled(Some(compiled));
        let width = self.dataflow.machine.word();
        let mut applies = || {
            let drawn = draw_tuple(&mut rng, &domains, CONFIG.related_share, true)
                .into_iter()
                .map(Operand::Constant);
            let either = |(given, drawn): (&Operand, _)| {
                if matches!(given, Operand::Constant(_)) { given.clone() } else { drawn }
            };
            pattern.immediates = given.iter().zip(drawn).map(either).collect();
            // Most code tells nothing of its neighbours' bits.
            let mut bits = || {
                if rng.f32() < CONFIG.context_share {
                    interesting(&mut rng, width)
                } else {
                    u64::MAX
                }
            };
            let known: Vec<_> =
                pattern.inputs.iter().map(|_| KnownBits { certain: 0, possible: bits() }).collect();
            rewriter.applies_to_all_of(&pattern, Around { known: &known, demanded: &[bits()] })
        };
        let hits = (0..CONFIG.generality_draws).filter(|_| applies()).count();
        chance *= (hits as f64).max(0.5) / f64::from(CONFIG.generality_draws);
        format!("{chance:.2e}").parse().expect("a number reads back")
    }
}
