//! Finds cheaper graphs for windows. Programs repeat themselves, so each is solved once, in its
//! canonical registers.

use std::collections::BTreeSet;
use std::sync::Arc;

use synth_check::within;
use synth_isa::term::Width;
use synth_isa::{Claim, Error, Instruction, Live, Metric, OpcodeId, OperandType};
use synth_program::{Assumption, Class, Dataflow, Graph, WindowCode};
use synth_search::alphabet::Repertoire;
use synth_search::rewrite::Reason;
use synth_search::superopt::{Aim, Options, Superoptimizer};

use crate::config::CONFIG;
use crate::memo::Memo;
use crate::rules::Rulebook;

/// Finds the cheapest code for a claim's original that it can in its budget.
type Search<'a> = dyn Fn(&Claim) -> Option<Vec<Instruction>> + Sync + 'a;

pub struct WindowSolver<'a> {
    book: &'a Rulebook<'a>,
    search: Option<&'a Search<'a>>,
    codes: Memo<Graph, Option<Arc<WindowCode>>>,
    rewritten: Memo<Graph, Option<Arc<Solution>>>,
    searched: Memo<Task, Option<Arc<Solution>>>,
}

/// A window to search, in the registers of its [`WindowCode`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Task {
    pub graph: Graph,
    /// What is known of its inputs.
    pub assumptions: Vec<Assumption>,
    /// The bits of its outputs that matter, and the registers that it must leave alone.
    pub live: Live,
}

/// A cheaper graph with a window's inputs and outputs.
pub struct Solution {
    pub graph: Graph,
    pub reasons: Vec<Reason>,
}

impl<'a> WindowSolver<'a> {
    pub fn new(book: &'a Rulebook<'a>, search: Option<&'a Search<'a>>) -> Self {
        let (codes, rewritten, searched) = Default::default();
        WindowSolver { book, search, codes, rewritten, searched }
    }

    pub fn code(&self, graph: &Graph) -> Option<Arc<WindowCode>> {
        self.codes.get(graph.clone(), || self.book.dataflow().window_code(graph).map(Arc::new))
    }

    pub fn by_rules(&self, graph: &Graph, window: &WindowCode) -> Option<Arc<Solution>> {
        self.rewritten.get(graph.clone(), || {
            let (code, reasons) =
                self.book.rewritten(&window.code, &window.live(self.book.machine()));
            Some(Arc::new(Solution {
                graph: self.book.dataflow().replacement(graph, window, &code)?,
                reasons,
            }))
        })
    }

    pub fn by_search(&self, task: Task, window: &WindowCode) -> Option<Arc<Solution>> {
        self.searched.get(task.clone(), || {
            let machine = self.book.machine();
            let assumptions = task.assumptions.iter().map(|known| known.expr(machine)).collect();
            let (before, after) = (window.code.clone(), window.code.clone());
            let claim = Claim { before, after, live: task.live, assumptions };
            let code = self.search?(&claim)?;
            let graph = self.book.dataflow().replacement(&task.graph, window, &code)?;
            Some(Arc::new(Solution { graph, reasons: vec![Reason::Search] }))
        })
    }
}

/// The superoptimizer, with the opcodes that suit each window. SSA form has opcodes for every width,
/// and those for widths that a window lacks would only slow its search.
pub fn window_search<'a>(
    dataflow: &'a Dataflow<'a>,
    repertoire: &Repertoire,
    metric: Metric,
) -> Result<Box<Search<'a>>, Error> {
    let machine = dataflow.machine;
    let opcodes = [repertoire.opcodes(machine, false)?, repertoire.opcodes(machine, true)?];
    let widths_of = |opcode: OpcodeId| {
        let operands = machine[opcode].operands().iter().filter(|_| machine.values().is_some());
        operands.map(|operand| match *operand {
            OperandType::Register(file) => machine[file].width,
            OperandType::Immediate(kind) => kind.width,
        })
    };
    let searchers = Memo::default();
    Ok(Box::new(move |claim| {
        let code = &claim.before;
        let widths: BTreeSet<Width> =
            code.iter().flat_map(|inst| widths_of(inst.opcode)).chain([1]).collect();
        let divides = code.iter().any(|inst| machine[inst.opcode].divides());
        let searcher = searchers.get((divides, widths.clone()), || {
            let mut opcodes = opcodes[usize::from(divides)].clone();
            opcodes.retain(|&opcode| widths_of(opcode).all(|width| widths.contains(&width)));
            Arc::new(Superoptimizer::new(dataflow, &opcodes, metric))
        });
        let computing = code.iter().filter(|inst| {
            machine[inst.opcode].effect.accesses.is_empty()
                || dataflow.reads(inst).any(|read| read.class == Class::Stack)
        });
        let budget = within(match machine.values() {
            Some(_) => CONFIG.ssa_search_work * u64::from(machine.cost(code).time.max(1)),
            None => CONFIG.search_work * computing.count().max(1) as u64,
        })
        .budget;
        let options = Options { budget, aim: Aim::Cheaper, ..Options::default() };
        // It fails only on code that never runs, or that is always undefined.
        let found = searcher.search(claim, &options, &|_| {}).ok()?;
        let (window, best) = (code, &found.code);
        tracing::debug!(window = machine.print_all(window), best = machine.print_all(best), stopped = ?found.searched.stopped, "searched");
        Some(found.code)
    }))
}
