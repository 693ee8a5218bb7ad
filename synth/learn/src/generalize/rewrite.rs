//! Generalizes rewrites that are given, as Hydra does (Mukherjee and Regehr, 2024).
//!
//! The inputs that a rewrite assumes something of are treated as more constants, so that condition
//! inference finds the context too:
//!
//! ```text
//! or a0, a1, a2 => add a0, a1, a2    given (a1 & 0xff) == 0 && a2 <= 0xff
//! or a2, a0, a1 => add a2, a0, a1    if (a0 & a1) == 0
//! ```

use std::collections::BTreeMap;

use fastrand::Rng;
use rayon::prelude::*;
use smallvec::SmallVec;
use synth_check::{Proved, Verdict, prove, within};
use synth_isa::execute::{Start, Unknown};
use synth_isa::expr::Expr;
use synth_isa::term::simd::{Lane, Tests};
use synth_isa::term::{Question, Valuation, mask};
use synth_isa::{Claim, Error, Immediate, Machine, Metric, Operand, Reg, Rule, RuleText};
use synth_program::{Around, Dataflow, Graph, MAX_BLOCK, Slot, Value, WindowCode};
use synth_search::alphabet::{Domain, domains};
use synth_search::lower::Lowered;
use synth_search::rewrite::Rewriter;
use synth_solver::{Answer, decide};

use super::{Generalizer, Setting};
use crate::config::CONFIG;
use crate::constants::{Tuple, constants, draw_tuple, with_unshared_immediates};
use crate::discover::Pattern;
use crate::effort::Effort;
use crate::pair_evaluator::{Context, plain_naming};

/// A rule that was made from given rewrites.
#[derive(Clone, Debug)]
pub struct General {
    /// The rule.
    pub rule: Proved<Rule>,
    /// The first rewrite, in the rule's registers.
    pub example: Rule,
    /// The positions of the rewrites that it covers.
    pub covers: Vec<usize>,
}

/// A claim as two graphs over the same inputs, in which each use of a constant has its own immediate.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Rewrite {
    pattern: Graph,
    replacement: Graph,
    /// The bits of each output that matter.
    demanded: SmallVec<u64, 4>,
    /// Conjuncts over the inputs, which have the names that [`input_name`] gives.
    assumptions: Vec<Expr>,
}

/// The most general rule that is found for `claim`, which should be proved already.
pub fn generalize(dataflow: &Dataflow<'_>, claim: &Claim) -> Result<General, Error> {
    let rewrite = Rewrite::new(dataflow, claim).map_err(Error::new)?;
    let (rule, example) = rewrite.generalized(dataflow, Effort::PATIENT).ok_or_else(|| {
        let concrete = rewrite.concrete(dataflow).map(|(rule, _)| prove(dataflow.machine, rule, &within(CONFIG.short_work)));
        Error::new(match concrete {
            None => "the registers do not suffice to write it as a rule",
            Some(Ok(Err(Verdict::Different(_)))) => {
                "it does not hold as a rule, which may touch no other address, must let two variables \
                 be one, and can assume only what is about the registers that BEFORE reads"
            }
            Some(_) => "its proof as a rule is too hard",
        })
    })?;
    Ok(General { rule, example, covers: vec![0] })
}

/// Few rules that cover most of `claims`. Within a shape, the most frequent rewrite is generalized
/// first, and then those that no rule covers yet.
pub fn general_rules(dataflow: &Dataflow<'_>, claims: &[Claim]) -> Vec<General> {
    let rewrites: Vec<_> =
        claims.par_iter().map(|claim| Rewrite::new(dataflow, claim).ok()).collect();
    let mut shapes = BTreeMap::<_, indexmap::IndexMap<&Rewrite, Vec<usize>>>::new();
    for (position, rewrite) in rewrites.iter().enumerate() {
        let Some(rewrite @ Rewrite { pattern, replacement, .. }) = rewrite else { continue };
        let shape = (&pattern.nodes, &pattern.outputs, &replacement.nodes, &replacement.outputs);
        shapes.entry(shape).or_default().entry(rewrite).or_default().push(position);
    }
    let of_shape = |mut rewrites: indexmap::IndexMap<&Rewrite, Vec<usize>>| {
        rewrites.sort_by_cached_key(|_, places| std::cmp::Reverse(places.len()));
        let (mut rules, mut rewriter) =
            (Vec::<General>::new(), Rewriter::new(dataflow, Metric::default()));
        let mut attempts = 0..CONFIG.attempts_per_shape;
        for (rewrite, places) in rewrites {
            let around = Around { known: &[], demanded: &rewrite.demanded };
            let known =
                rewriter.whole_matches(&rewrite.pattern, around).into_iter().find(|found| {
                    let is_implied = |(concrete, _): (Rule, _)| {
                        implies(dataflow.machine, &concrete, &rules[found.rule].rule)
                    };
                    constants(&with_unshared_immediates(dataflow, &found.graph))
                        == constants(&rewrite.replacement)
                        && (found.is_settled || rewrite.concrete(dataflow).is_some_and(is_implied))
                });
            if let Some(found) = known {
                rules[found.rule].covers.extend(places);
            } else if attempts.next().is_some()
                && let Some((rule, example)) = rewrite.generalized(dataflow, Effort::BRISK)
            {
                rewriter.add(&rule);
                rules.push(General { rule, example, covers: places });
            }
        }
        rules
    };
    Vec::from_iter(shapes.into_values())
        .into_par_iter()
        .with_max_len(1)
        .flat_map_iter(of_shape)
        .collect()
}

/// Stands for an input until the rule has registers.
fn input_name(position: usize) -> String {
    format!("input {position}")
}

impl Rewrite {
    fn new(dataflow: &Dataflow<'_>, claim: &Claim) -> Result<Self, &'static str> {
        let machine = dataflow.machine;
        if claim.before.len().max(claim.after.len()) > CONFIG.rewrite_length.min(MAX_BLOCK) {
            return Err("the code is too long to generalize");
        }
        let (graph, boundary) = dataflow.lift(&claim.before, &claim.live);
        let mut pattern = graph.without_dead_nodes();
        let code = WindowCode {
            code: claim.before.clone(),
            inputs: boundary.inputs,
            outputs: boundary.outputs,
        };
        if pattern.nodes.is_empty() {
            return Err("BEFORE has no live result");
        } else if claim.after == claim.before {
            return Err("AFTER is BEFORE");
        }
        let mut replacement = dataflow.replacement(&pattern, &code, &claim.after).ok_or(
            "a rule's AFTER may read only what its BEFORE reads, and leave only what BEFORE leaves",
        )?;
        pattern.nodes.iter_mut().for_each(|node| node.home = None);
        number_variables(dataflow, [&mut pattern, &mut replacement])?;
        let input = |name: &str| {
            let register = machine.register(name)?;
            Some(Expr::name(input_name(
                code.inputs.iter().position(|&input| input == Some(register))?,
            )))
        };
        let is_of_inputs = |part: &&Expr| {
            part.names().iter().all(|(name, _)| {
                input(name).is_some()
                    || machine.register(name).is_none() && !machine.is_free_name(name)
            })
        };
        let conjuncts = claim.assumptions.iter().flat_map(Expr::conjuncts).filter(is_of_inputs);
        let [pattern, replacement] =
            [pattern, replacement].map(|graph| with_unshared_immediates(dataflow, &graph));
        if pattern == replacement {
            return Err(
                "the two sides differ only in their registers, of which a rule does not speak",
            );
        }
        Ok(Rewrite {
            pattern,
            replacement,
            demanded: code
                .outputs
                .iter()
                .map(|output| output.map_or(u64::MAX, |reg| claim.live.bits(reg)))
                .collect(),
            assumptions: conjuncts.map(|part| part.substitute(&input)).collect(),
        })
    }

    /// The rule and an example. It is the rewrite itself, with the least context, if none is more general.
    fn generalized(&self, dataflow: &Dataflow<'_>, effort: Effort) -> Option<(Proved<Rule>, Rule)> {
        let mut least = self.clone();
        let concrete = least.minimize_context(dataflow, effort.concrete_work)?;
        let general = match Lowered::widest(dataflow.machine) {
            ..=32 => least.with_symbols::<u32>(dataflow, effort, &concrete),
            _ => least.with_symbols::<u64>(dataflow, effort, &concrete),
        };
        general
            .or_else(|| Some((concrete.clone(), Rule { condition: None, ..(*concrete).clone() })))
    }

    /// Drops each assumption, and demands as many low bits, as the proof allows.
    fn minimize_context(&mut self, dataflow: &Dataflow<'_>, work: u64) -> Option<Proved<Rule>> {
        let proved = |rewrite: &Rewrite| {
            prove(dataflow.machine, rewrite.concrete(dataflow)?.0, &within(work)).ok()?.ok()
        };
        let mut best = proved(self)?;
        let mut attempt = |rewrite: &mut Rewrite, change: &dyn Fn(&mut Rewrite)| {
            let mut next = rewrite.clone();
            change(&mut next);
            next == *rewrite || proved(&next).map(|rule| (*rewrite, best) = (next, rule)).is_some()
        };
        for position in (0..self.assumptions.len()).rev() {
            attempt(self, &|next| _ = next.assumptions.remove(position));
        }
        for output in 0..self.demanded.len() {
            if !attempt(self, &|next| next.demanded[output] = u64::MAX) {
                let mut bits = 0;
                for step in [32, 16, 8, 4, 2, 1] {
                    bits += step
                        * u32::from(attempt(self, &|next| {
                            next.demanded[output] |= mask(bits + step)
                        }));
                }
            }
        }
        Some(best)
    }

    /// The rewrite as a rule with no symbols, and the register of each input.
    fn concrete(&self, dataflow: &Dataflow<'_>) -> Option<(Rule, Vec<Option<Reg>>)> {
        let allocated =
            crate::to_rule::allocate(dataflow, &self.pattern, &self.replacement, false)?;
        let register = |name: &str| {
            let position = (0..allocated.inputs.len()).find(|&at| input_name(at) == name)?;
            Some(dataflow.machine.register_expr(allocated.inputs[position]?))
        };
        let conjuncts = self.assumptions.iter().map(|part| part.substitute(&register));
        let condition = Expr::conjunction(conjuncts);
        let rule = Rule {
            condition,
            unused: allocated.unused(dataflow.machine, &self.demanded),
            ..allocated.rule
        };
        Some((rule, allocated.inputs))
    }

    fn with_symbols<L: Lane>(
        &self,
        dataflow: &Dataflow<'_>,
        effort: Effort,
        concrete: &Rule,
    ) -> Option<(Proved<Rule>, Rule)> {
        let (machine, registers) = (dataflow.machine, self.concrete(dataflow)?.1);
        let is_assumed = |&(at, _): &(usize, Reg)| {
            self.assumptions.iter().flat_map(Expr::names).any(|(name, _)| name == input_name(at))
        };
        let inputs = registers.iter().enumerate().filter_map(|(at, &reg)| Some((at, reg?)));
        let context = Context {
            inputs: inputs.filter(is_assumed).collect(),
            demanded: self.demanded.clone(),
        };
        let any_word = |&(_, reg): &(_, Reg)| {
            Domain::of(Slot::Immediate(Immediate::any_word(machine[reg].width), None))
        };
        let mut pattern = Pattern {
            domains: domains(dataflow, &self.pattern)
                .chain(context.inputs.iter().filter_map(any_word))
                .collect(),
            namings: vec![plain_naming(dataflow, &self.pattern.inputs)],
            graph: self.pattern.clone(),
            effort,
            seed: 0,
            context,
        };
        let tests = &Tests::<L>::new(&Lowered::widths(machine), CONFIG.test_blocks);
        let setting = Setting { dataflow, tests, metric: None, has_constants: true };
        (0..effort.seeds).find_map(|seed| {
            pattern.seed = seed;
            let tuples = witnesses(machine, &pattern, concrete);
            let solution = constants(&self.replacement);
            let relatives: Vec<_> =
                tuples.iter().map(|tuple| (tuple.clone(), solution.clone())).collect();
            let witness = tuples.first().filter(|tuple| !tuple.is_empty())?;
            let (rule, example) = Generalizer::new(setting, &pattern).given(
                witness,
                &self.replacement,
                &relatives,
            )?;
            let covers = implies(machine, concrete, &rule);
            tracing::debug!(rule = %RuleText::new(machine, &rule), covers, "a given rewrite is generalized");
            covers.then_some((rule, example))
        })
    }
}

/// Gives each named variable a number of its own, so that the learner can vary it like a constant.
fn number_variables(dataflow: &Dataflow<'_>, graphs: [&mut Graph; 2]) -> Result<(), &'static str> {
    let mut names = Vec::new();
    for graph in graphs {
        for node in &graph.nodes {
            for (&arg, &(_, slot)) in node.args.iter().zip(&dataflow.signature(node.opcode).args) {
                let (Value::Immediate(at), Slot::Immediate(kind, _)) = (arg, slot) else {
                    continue;
                };
                let operand = &mut graph.immediates[usize::from(at)];
                if let Operand::Symbolic(name) = operand {
                    if !kind.variable {
                        return Err(
                            "give numbers for the immediates: the symbols are found from those",
                        );
                    }
                    names.extend((!names.contains(name)).then(|| name.clone()));
                    *operand = Operand::Constant(
                        names.iter().take_while(|&known| known != name).count() as u64,
                    );
                }
            }
        }
    }
    Ok(())
}

/// The pattern's constants, with some values for its context that meet the concrete rule's condition.
fn witnesses(machine: &Machine, pattern: &Pattern, concrete: &Rule) -> Vec<Tuple> {
    let (given, mut start) = (constants(&pattern.graph), Start::new(machine));
    let Some(condition) = &concrete.condition else { return vec![given] };
    pattern.context.inputs.iter().for_each(|&(_, reg)| _ = start.register(reg));
    let Ok(holds) = start.lower(condition, 1) else { return Vec::new() };
    if !start.unknowns().all(|unknown| matches!(unknown, Unknown::Register(_))) {
        return Vec::new();
    }
    let (domains, mut rng) = (&pattern.domains[given.len()..], Rng::with_seed(pattern.seed));
    let meets = |words: &Tuple| {
        start
            .terms
            .evaluate(&Valuation { vars: words.to_vec(), ..Valuation::default() })
            .word(holds)
            == 1
    };
    let draws = (0..CONFIG.context_draws).map(|_| draw_tuple(&mut rng, domains, 0.3, true));
    let mut found: Vec<Tuple> = draws.filter(meets).take(CONFIG.relatives).collect();
    // Atoms must hold for the first, so it should have few coincidences such as zeros.
    found.sort_by_key(|words| {
        std::cmp::Reverse(words.iter().map(|word| (word ^ word >> 1).count_ones()).min())
    });
    found.iter().map(|words| given.iter().chain(words).copied().collect()).collect()
}

/// Whether the context of `concrete` gives what `general` asks of its inputs there.
fn implies(machine: &Machine, concrete: &Rule, general: &Rule) -> bool {
    let (given, wanted) = (
        concrete.condition.as_ref(),
        general.instance(machine, concrete.pattern.clone(), Vec::new()).condition,
    );
    let (Some(wanted), mut start) = (wanted, Start::new(machine)) else { return true };
    let (Ok(given), Ok(wanted)) =
        (given.map(|given| start.lower(given, 1)).transpose(), start.lower(&wanted, 1))
    else {
        return false;
    };
    let pairs = vec![(start.terms.constant(1, 1), wanted)];
    let question = Question { terms: start.terms, assumptions: Vec::from_iter(given), pairs };
    matches!(decide(&question, &within(CONFIG.short_work)), Answer::Equal(_))
}
