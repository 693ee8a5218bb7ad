//! Proposes instructions: common windows that the machine has no cheaper code for.

use std::cmp::Reverse;
use std::collections::HashSet;

use indexmap::IndexMap;
use rayon::prelude::*;
use synth_check::within;
use synth_isa::{Claim, Cost, Error, Machine, Metric, Operand, Reg};
use synth_program::{Census, Dataflow, Graph, Tally, WindowCode};
use synth_search::alphabet;
use synth_search::superopt::{Options, Superoptimizer};

use super::effect::effect;
use crate::config::CONFIG;

/// An instruction that would do a window's work.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// A mnemonic that the machine does not have.
    pub mnemonic: String,
    /// The names of its operands, the result first.
    pub operands: Vec<String>,
    /// A statement that is proved to do what the window does.
    pub effect: String,
    /// That of the window's slowest and largest instructions.
    pub cost: Cost,
    /// The window.
    pub window: WindowCode,
    /// Where that stands, together with others of the same effect and cost.
    pub tally: Tally,
    /// The cost saved, times the window's weight.
    pub saving: u64,
    /// Whether the search for cheaper code got to its end.
    pub is_optimal: bool,
}

/// The `wanted` proposals that save most. Windows overlap, so their savings do not add up.
pub fn propose(
    dataflow: &Dataflow<'_>,
    census: &Census,
    metric: Metric,
    wanted: usize,
) -> Result<Vec<Proposal>, Error> {
    let machine = dataflow.machine;
    let mut drafts: Vec<Proposal> = census
        .ranked()
        .into_par_iter()
        .filter_map(|(graph, tally)| draft(dataflow, graph, tally, metric))
        .collect();
    drafts.sort_by_key(|proposal| Reverse(proposal.saving));
    drafts.truncate(wanted.saturating_mul(CONFIG.proposal_windows));
    let describe = |mut proposal: Proposal| {
        let value = effect(machine, &proposal.window, &proposal.operands[1..])?;
        proposal.effect = format!("{} = {value}", proposal.operands[0]);
        Some(proposal)
    };
    let mut distinct = IndexMap::<_, Proposal>::new();
    for proposal in drafts.into_par_iter().filter_map(describe).collect::<Vec<_>>() {
        let key = (proposal.effect.clone(), metric.rank(machine.cost(&proposal.window.code)));
        if let Some(first) = distinct.get_mut(&key) {
            first.saving = first.saving.saturating_add(proposal.saving);
            first.tally.count += proposal.tally.count;
            first.tally.weight = first.tally.weight.saturating_add(proposal.tally.weight);
        } else {
            distinct.insert(key, proposal);
        }
    }
    let mut candidates: Vec<Proposal> = distinct.into_values().collect();
    candidates.sort_by_key(|proposal| Reverse(proposal.saving));

    let searcher = Superoptimizer::new(dataflow, &alphabet::proposed(machine, &[], &[])?, metric);
    let mut proposals = Vec::new();
    for chunk in candidates.chunks(wanted.max(1)) {
        if proposals.len() < wanted {
            let kept = chunk
                .par_iter()
                .with_max_len(1)
                .map(|proposal| unbeaten(machine, &searcher, proposal));
            proposals.extend(kept.collect::<Result<Vec<_>, _>>()?.into_iter().flatten());
        }
    }
    proposals.truncate(wanted);
    let mut taken: HashSet<String> =
        machine.opcodes().map(|id| machine[id].mnemonic().into()).collect();
    for proposal in &mut proposals {
        let numbered = (2..).map(|number| format!("{}_{number}", proposal.mnemonic));
        let mut names = std::iter::once(proposal.mnemonic.clone()).chain(numbered);
        proposal.mnemonic =
            names.find(|name| taken.insert(name.clone())).expect("an endless range");
    }
    Ok(proposals)
}

/// All but the effect, if the window could be one instruction and that would save something.
fn draft(
    dataflow: &Dataflow<'_>,
    graph: &Graph,
    tally: &Tally,
    metric: Metric,
) -> Option<Proposal> {
    let machine = dataflow.machine;
    let is_known = graph.immediates.iter().all(|operand| matches!(operand, Operand::Constant(_)));
    let fits = graph.nodes.len() > 1 && (1..=CONFIG.proposal_inputs).contains(&graph.inputs.len());
    if !is_known || !fits || !graph.is_expression(dataflow) {
        return None;
    }
    let window = dataflow.window_code(graph)?;
    let costs = || graph.nodes.iter().map(|node| machine[node.opcode].cost);
    let cost = Cost {
        time: costs().map(|cost| cost.time).max()?,
        size: costs().map(|cost| cost.size).max()?,
        memory: 0,
    };
    let saving = match metric {
        // Short forms depend on the registers that each place has.
        Metric::Size => tally.excess,
        Metric::Time | Metric::Memory => {
            let before = metric.of(machine.cost(&window.code));
            u64::from(before.saturating_sub(metric.of(cost))).saturating_mul(tally.weight)
        }
    };
    // An operand that starts with a file's name is a register of that file.
    let operand = |(&register, letter): (&Reg, char)| {
        format!("{}{letter}", machine[machine[register].file].name)
    };
    let registers = window.outputs.iter().chain(&window.inputs).flatten();
    let mnemonics = graph.nodes.iter().map(|node| machine[node.opcode].mnemonic().replace('.', ""));
    (saving > 0).then_some(Proposal {
        mnemonic: mnemonics.collect::<Vec<_>>().join("_"),
        operands: registers.zip("dab".chars()).map(operand).collect(),
        effect: String::new(),
        cost,
        window,
        tally: tally.clone(),
        saving,
        is_optimal: false,
    })
}

/// The proposal, unless the search finds cheaper code for its window.
fn unbeaten(
    machine: &Machine,
    searcher: &Superoptimizer<'_>,
    proposal: &Proposal,
) -> Result<Option<Proposal>, Error> {
    let (code, live) = (&proposal.window.code, proposal.window.live(machine));
    let claim = Claim { before: code.clone(), after: code.clone(), live, assumptions: Vec::new() };
    let options = Options { budget: within(CONFIG.proposal_work).budget, ..Options::default() };
    let outcome = searcher.search(&claim, &options, &|_| {})?;
    Ok((outcome.code == *code)
        .then(|| Proposal { is_optimal: outcome.searched.optimal, ..proposal.clone() }))
}

impl Proposal {
    /// An entry to paste into a description.
    pub fn to_toml(&self) -> String {
        let operands: Vec<String> =
            self.operands.iter().map(|name| format!("{{{name}}}")).collect();
        let Proposal { mnemonic, effect, cost: Cost { time, size, .. }, .. } = self;
        format!(
            "[[instruction]]\nsyntax = \"{mnemonic} {}\"\neffect = \"{effect}\"\ntime   = {time}\nsize   = {size}\n",
            operands.join(", ")
        )
    }
}
