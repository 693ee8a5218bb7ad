//! Finds and proves cheaper code for windows, on the machine of their widest value.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use synth_isa::description::Description;
use synth_isa::term::{Width, mask};
use synth_isa::{Claim, Cost, Error, Instruction, Live, Machine, Metric, Source};
use synth_program::Dataflow;
use synth_reports::Table;

use synth_check::Widths;
use synth_check::check;
use synth_check::{dataflow, tightened, within};
use synth_search::alphabet::Repertoire;
use synth_search::rewrite::{CompiledRule, Reason, Rewriter};
use synth_search::superopt::{Aim, Options, Superoptimizer};

/// The work of a search, for each unit of time that the window takes.
const SEARCH_WORK: u64 = 3_000;
/// The work for one proof.
const PROOF_WORK: u64 = 200_000;

/// How windows are improved.
#[derive(Clone, Copy, Debug)]
pub struct Solver<'a> {
    /// The machine.
    pub description: &'a Description,
    /// Changes to its parameters.
    pub params: &'a [(String, i128)],
    /// Rules to apply. [`Reason::Rule`] has a position among its rows.
    pub table: Option<&'a Table>,
    /// Whether to search as well.
    pub searches: bool,
    /// The instructions that may come in.
    pub repertoire: &'a Repertoire,
    /// The cost to lower.
    pub metric: Metric,
}

/// Code that is proved to refine a window.
pub(super) struct Solution {
    pub steps: Vec<Step>,
    /// Of each of the window's own instructions.
    pub costs: Vec<Cost>,
    pub reasons: Vec<Reason>,
}

pub(super) struct Step {
    pub name: String,
    pub text: String,
    /// The name or constant that it only stands for.
    pub copy_of: Option<String>,
    pub cost: Cost,
}

impl Solver<'_> {
    pub(super) fn solve_all(
        &self,
        base: &Machine,
        windows: BTreeSet<String>,
    ) -> Result<Vec<(String, Option<Solution>)>, Error> {
        let mut groups = BTreeMap::<BTreeSet<Width>, Vec<Source>>::new();
        for text in windows {
            let values = text.lines().flat_map(|line| base.values_in(line).unwrap_or_default());
            let widths = values.map(|(_, width)| width).chain([1]).collect();
            groups.entry(widths).or_default().push(Source::new("a window", text));
        }
        let mut solved = Vec::new();
        for (widths, windows) in groups {
            let widths = Vec::from_iter(widths);
            let mut machine =
                Widths::machine_at(self.description, self.params, base, widths[widths.len() - 1]);
            // What the machine cannot take, such as a cast to the same width, is not solved.
            windows.iter().for_each(|window| _ = machine.fit(window));
            machine.search_at(&widths);
            let dataflow = dataflow(&machine);
            let rewriter = self.rewriter(base, &dataflow);
            let opcodes = [
                self.repertoire.opcodes(&machine, false)?,
                self.repertoire.opcodes(&machine, true)?,
            ];
            let searchers = self.searches.then(|| {
                opcodes.map(|opcodes| Superoptimizer::new(&dataflow, &opcodes, self.metric))
            });
            let solve = |window: Source| {
                let solution = solve(&dataflow, &rewriter, searchers.as_ref(), self, &window);
                (window.text, solution)
            };
            solved.par_extend(windows.into_par_iter().with_max_len(4).map(solve));
        }
        Ok(solved)
    }

    /// The table's rules at this machine's width. Each use is proved, so none need be right there.
    fn rewriter<'m>(&self, base: &Machine, dataflow: &Dataflow<'m>) -> Rewriter<'m> {
        let (machine, mut rewriter) = (dataflow.machine, Rewriter::new(dataflow, self.metric));
        let Some(table) = self.table else { return rewriter };
        let recipe = |position| {
            let row = Some(table.row(position)).filter(|row| !row.is_equality())?;
            CompiledRule::new(
                dataflow,
                &row.text().retyped(base, machine.word()).parse(machine).ok()?,
            )
        };
        let recipes: Vec<_> = (0..table.rows().len()).into_par_iter().map(recipe).collect();
        recipes.into_iter().for_each(|recipe| rewriter.add_compiled(recipe));
        rewriter
    }
}

fn solve(
    dataflow: &Dataflow<'_>,
    rewriter: &Rewriter<'_>,
    searchers: Option<&[Superoptimizer<'_>; 2]>,
    &Solver { metric, repertoire, .. }: &Solver<'_>,
    window: &Source,
) -> Option<Solution> {
    let machine = dataflow.machine;
    let before = machine.parse(window).ok()?;
    // What one use of a value chose, its other users outside the window must still see.
    let chooses = |own: &Instruction| {
        machine[own.opcode].effect.partial.as_ref().is_some_and(|own| own.chooses())
    };
    (!before.iter().any(chooses)).then_some(())?;
    let (root, mut live) = (*machine.written(&before).last()?, Live::none(machine));
    live.set(root, mask(machine[root].width));

    // Rules have their constants on the right.
    let ordered = |own: &Instruction| {
        let mut own = own.clone();
        if let Some(opcode) = dataflow.commuted(own.opcode) {
            own.opcode = opcode;
            own.operands.swap(1, 2);
        }
        own
    };
    let ordered: Vec<Instruction> = before.iter().map(ordered).collect();
    let ((graph, mut boundary), mut reasons) = (dataflow.lift(&ordered, &live), Vec::new());
    let graph = rewriter.improve(graph, |reason| {
        reasons.push(reason);
        true
    });
    boundary.writable.retain(|&own| !boundary.inputs.contains(&Some(own)));
    let after = machine.single_assignment(&dataflow.regalloc(&graph, &boundary)?.0, &[]);
    let mut claim = Claim { before, after, live, assumptions: Vec::new() };
    if let Some(searchers) = searchers {
        let divides = claim.before.iter().any(|inst| machine[inst.opcode].divides());
        let superoptimizer = &searchers[usize::from(divides)];
        let budget =
            within(SEARCH_WORK * u64::from(machine.cost(&claim.before).time.max(1))).budget;
        let options = Options { budget, aim: Aim::Cheaper, ..Options::default() };
        let found = superoptimizer.search(&claim, &options, &|_| {}).ok()?.code;
        if metric.prefers(machine.cost(&found), machine.cost(&claim.after)) {
            (claim.after, reasons) = (found, vec![Reason::Search]);
        }
    }
    let is_proved = |after: &[Instruction]| {
        let claim = Claim { after: after.to_vec(), ..claim.clone() };
        claim
            .obligation(machine)
            .is_ok_and(|own| check(&own, &within(PROOF_WORK)).is_ok_and(|own| own.holds()))
    };
    metric.prefers(machine.cost(&claim.after), machine.cost(&claim.before)).then_some(())?;
    if !repertoire.admits(machine, claim.before.iter(), claim.after.iter())
        || !is_proved(&claim.after)
    {
        return None;
    }
    let step = |own: &Instruction| {
        let (opcode, name) = (&machine[own.opcode], machine.written(std::slice::from_ref(own)));
        let copy_of = opcode.is_free_copy().then(|| machine.print_operand(own, 1));
        Some(Step {
            name: machine[*name.first()?].name.clone(),
            text: machine.print(own),
            copy_of,
            cost: opcode.cost,
        })
    };
    let after = tightened(machine, &claim.after, &claim.before, is_proved);
    let costs = claim.before.iter().map(|own| machine[own.opcode].cost).collect();
    Some(Solution { steps: after.iter().map(step).collect::<Option<_>>()?, costs, reasons })
}
