//! How much work a pattern gets. Patterns multiply with the instruction set, so on a large one
//! each gets less, and narrow rules with symbols are not sought.

use synth_isa::term::{BinaryOp, Term};
use synth_program::Graph;

use super::constants::Breadth;
use super::generality::wiring;
use super::shapes::Grammar;
use crate::config::CONFIG;

#[derive(Clone, Copy, Debug)]
pub(super) struct Effort {
    /// How many tuples are drawn, besides the seeds.
    pub draws: usize,
    /// Whether the fixed probes are tried too.
    pub probes: bool,
    /// The constants that a short pattern with one immediate, or only shift counts, is tried with.
    pub breadth: Breadth,
    /// The share of everyday constants, in percent, that makes a rule common.
    pub common_percent: usize,
    /// The least share of everyday constants, in percent, for a rule that shortens a pair.
    pub short_percent: usize,
    /// The solver's allowance for the first general rule of a short pattern.
    pub short_work: u64,
    /// The solver's allowance for any other rule with symbols.
    pub general_work: u64,
    /// The solver's allowance for a rule without symbols.
    pub concrete_work: u64,
    /// Whether constants that work only as they are get a rule.
    pub keeps_isolated: bool,
    /// How often a given rewrite is generalized from new samples before it is left as it is.
    pub seeds: u64,
}

impl Effort {
    /// For one rewrite that a user waits for.
    pub const PATIENT: Effort = Effort {
        draws: 0,
        probes: false,
        breadth: Breadth::Wide,
        common_percent: 0,
        short_percent: 0,
        short_work: CONFIG.short_work,
        general_work: CONFIG.short_work,
        concrete_work: CONFIG.patient_work,
        keeps_isolated: true,
        seeds: 3,
    };

    /// For each of the many rewrites of a corpus.
    pub const BRISK: Effort = Effort {
        short_work: CONFIG.general_work,
        general_work: CONFIG.general_work,
        concrete_work: CONFIG.short_work,
        seeds: 2,
        ..Effort::PATIENT
    };

    pub fn new(grammar: Grammar<'_>, pattern: &Graph) -> Self {
        use BinaryOp::*;
        let machine = grammar.dataflow.machine;
        let thrift = (grammar.opcodes.len().pow(2) / CONFIG.small_set.pow(2)).max(1);
        let has = |wanted: fn(Term) -> bool| {
            let mut arenas = pattern.nodes.iter().map(|node| &machine[node.opcode].effect.terms);
            arenas.any(|terms| terms.ids().any(|id| wanted(terms[id])))
        };
        let divides = has(|term| {
            matches!(term, Term::Binary(UMulHigh | SMulHigh | UDiv | URem | SDiv | SRem, ..))
        });
        // Code holds more constants than repeated registers, so shapes with more get more draws.
        let draws = match (pattern.nodes.len(), pattern.outputs.len(), pattern.immediates.len()) {
            (_, _, 0) => 0,
            (2, 1, _) if has(Term::is_memory) => 600,
            (2, 1, _) => 2000,
            (2, ..) => 100,
            (3, 1, 1) => 8,
            (3, 1, 2) => 36,
            (3, 1, _) => 100,
            _ => 0,
        };
        // The more contrived its wiring, the more constants a long pattern's rule must cover.
        let common_percent = match pattern.nodes.len() {
            3.. if pattern.is_expression(grammar.dataflow) && thrift == 1 => {
                ((100.0 * CONFIG.common_share / wiring(grammar.dataflow, pattern)) as usize)
                    .max(CONFIG.least_percent)
            }
            _ => CONFIG.common_percent,
        };
        let draws = if common_percent > CONFIG.common_percent {
            draws * CONFIG.common_percent / common_percent
        } else {
            draws
        };
        // Where a division can be undefined or exact, its own rules are worth the wait.
        let is_lone = pattern.nodes.len() == 1 && machine.is_partial();
        let work =
            |most: u64| if divides && !is_lone { most.min(CONFIG.division_work) } else { most };
        Effort {
            keeps_isolated: machine.values().is_none() || is_lone,
            seeds: 1,
            draws: draws / thrift,
            common_percent: common_percent.min(100),
            probes: draws > 0 || pattern.outputs.len() == 1,
            breadth: if thrift == 1 { Breadth::Wide } else { Breadth::Common },
            short_percent: (thrift - 1).min(CONFIG.common_percent),
            short_work: work(CONFIG.short_work),
            general_work: work(CONFIG.general_work / thrift.isqrt() as u64),
            concrete_work: work(CONFIG.concrete_work / thrift.pow(2).min(40) as u64),
        }
    }
}
