//! The solver's tuned numbers. They decide how soon an answer comes, never whether it is right.
//!
//! `strategy`, `portfolio` and `goals` give each technique a multiple of these allowances.

use synth_term::budget::{MICROSECOND, Ticks};

pub(crate) struct Config {
    /// The work that a technique gets in the first round.
    pub first_allowance: Ticks,
    /// By what factor an allowance grows from round to round.
    pub growth: Ticks,
    /// A question of at most this many terms has little for SAT sweeping to cut away.
    pub small_terms: usize,
    /// A question of more terms than this is swept before much else is tried.
    pub long_terms: usize,
    /// The work for the first try at each goal of a refinement.
    pub goal_allowance: Ticks,
    /// Before a long refinement is split into goals, it gets the work of this many evaluations.
    pub goal_evaluations: Ticks,
    /// On how many random inputs two terms must agree to be taken for a likely pair.
    pub signature_trials: u64,

    /// How many comparisons value propagation tries to flip, from the last one back.
    pub propagation_targets: usize,
    /// How many corrections value propagation makes to one input.
    pub propagation_moves: usize,
    /// How many rare comparisons a complete technique is asked to flip.
    pub solved_targets: usize,
    /// How many earlier terms that simulate alike are tried against a new one.
    pub sweep_candidates: usize,
    /// How many allowances a sweep may spend on unproved pairs, for each `long_terms` terms.
    pub sweep_waste: Ticks,
    /// How many random inputs a witness is tested on, besides the counterexamples of CEGIS.
    pub witness_samples: u64,
    /// How many of the question's terms are candidates for a free choice.
    pub witness_terms: usize,

    /// How many case splits are tried, one after another.
    pub splits: usize,
    /// The depth that a case split uses up. One on an equality uses 1, as it settles later tests.
    pub split_price: u32,
    /// The depth that nested case splits may use up.
    pub split_depth: u32,
    /// A word that is assumed to be below a bound of at most this is split on.
    pub split_bound: u64,
    /// A word with at most this many unknown bits is split on.
    pub split_bits: u32,

    /// The most products that an ANF may have before its operands become atoms.
    pub anf_products: usize,
    /// The most monomials that a sum may have before its operands become atoms.
    pub sum_monomials: usize,
    /// The most monomials to which a product of two sums is multiplied out.
    pub product_monomials: usize,
    /// The highest degree to which a product of polynomials is multiplied out.
    pub degree: usize,
    /// How many levels of atoms are narrowed at once. It bounds the recursion.
    pub narrowing_depth: u32,
    /// How many levels of sums are expanded, to cancel identities that mix arithmetic with logic.
    pub expansion_depth: u32,
    /// The most products of an ANF that is expanded into a sum.
    pub expansion_products: usize,
    /// The most monomials of an expanded sum.
    pub expansion_monomials: usize,
    /// The most monomials of a polynomial over the integers.
    pub integer_monomials: usize,
    /// The most inputs of a BDD. Its operations recurse once for each.
    pub bdd_inputs: usize,
    /// The most nodes of a BDD. None is ever freed, so this bounds the memory, to about 100 MB.
    pub bdd_nodes: usize,

    /// The work of evaluating a term.
    pub ticks_per_evaluated_term: Ticks,
    /// The allowance that value propagation needs for each target and term.
    pub ticks_per_target_term: Ticks,
    /// The work of copying a term in a sweep.
    pub ticks_per_swept_term: Ticks,
    /// The work of handling a product or a monomial of a normal form.
    pub ticks_per_normal_step: Ticks,
    /// The work of bounding a monomial over the integers.
    pub ticks_per_integer_step: Ticks,
    /// The work of comparing a load with one stored cell.
    pub ticks_per_stored_cell: Ticks,
    /// The work of building a gate.
    pub ticks_per_built_gate: Ticks,
    /// The work of running a gate on 64 inputs.
    pub ticks_per_simulated_gate: Ticks,
    /// The work of one BDD operation that is not cached.
    pub ticks_per_bdd_step: Ticks,
    /// The work of handing a clause to varisat.
    pub ticks_per_clause: Ticks,
    /// The work of varisat's search, for each byte of proof that it writes.
    pub ticks_per_proof_byte: Ticks,
}

pub(crate) const CONFIG: Config = Config {
    first_allowance: 800 * MICROSECOND,
    growth: 4,
    small_terms: 80,
    long_terms: 1200,
    goal_allowance: 10_000 * MICROSECOND,
    goal_evaluations: 10_000,
    signature_trials: 24,
    propagation_targets: 48,
    propagation_moves: 6,
    solved_targets: 4,
    sweep_candidates: 4,
    sweep_waste: 24,
    witness_samples: 48,
    witness_terms: 24,
    splits: 4,
    split_price: 24,
    split_depth: 3 * 24 + 16,
    split_bound: 16,
    split_bits: 6,
    anf_products: 40,
    sum_monomials: 64,
    product_monomials: 32,
    degree: 8,
    narrowing_depth: 8,
    expansion_depth: 2,
    expansion_products: 8,
    expansion_monomials: 512,
    integer_monomials: 256,
    bdd_inputs: 1024,
    bdd_nodes: 1 << 21,
    ticks_per_evaluated_term: 6,
    ticks_per_target_term: 20,
    ticks_per_swept_term: 80,
    ticks_per_normal_step: 220,
    ticks_per_integer_step: 350,
    ticks_per_stored_cell: 80,
    ticks_per_built_gate: 35,
    ticks_per_simulated_gate: 2,
    ticks_per_bdd_step: 50,
    ticks_per_clause: 120,
    ticks_per_proof_byte: 50,
};
