//! Solves for a constant in one of the last two instructions, so that it need not be listed.
//!
//! Each sample, run backwards, pins down some of its bits. A constant that fits no immediate is
//! loaded into a register.

use synth_isa::Operand;
use synth_isa::term::simd::{Lane, Lanes};
use synth_program::{Graph, Node, Value};

use super::ends::End;
use super::{Enumerator, Flow, Position, Visitor};
use crate::alphabet::Domain;
use crate::config::CONFIG;
use crate::superopt::backward::Wanted;
use crate::superopt::constant;
use crate::superopt::operation::Operation;
use crate::superopt::synthesis_problem::{Args, Choice};
use crate::superopt::values::ValueId;

/// Stands for the constant in a graph, until it is known how that is made.
const CONSTANT: Value = Value::Immediate(u16::MAX);

/// An instruction over a constant and at most one value.
#[derive(Clone, Copy)]
struct Sketch<'a> {
    operation: &'a Operation<'a>,
    /// The argument that is the constant.
    slot: usize,
    /// `None` if the constant is in a register.
    domain: Option<Domain>,
    /// Its other argument, if it has one.
    value: ValueId,
}

impl<'a, L: Lane> Enumerator<'a, L> {
    /// Reports endings of `at.left` plain instructions, the first of which has a solved constant.
    pub(super) fn solve(
        &mut self,
        goal: usize,
        at: Position,
        visitor: &mut Visitor<'_, '_>,
    ) -> Flow {
        let sketches = self.sketches(goal, at);
        if at.left == 1 {
            return sketches.into_iter().try_for_each(|sketch| {
                self.solve_for(sketch, None, &mut Vec::new(), goal, at, visitor)
            });
        }
        self.update_ends(goal);
        let mut needs = Vec::new();
        for end in 0..self.ends.all.len() {
            let end = self.ends.all[end];
            let is_telling = |wanted: Wanted| wanted.care != 0;
            let probes = &self.problem.probes[..CONFIG.constant_probes];
            self.work += 200;
            if probes.iter().any(|&lane| self.wanted_of(end, lane).is_some_and(is_telling)) {
                needs.clear();
                for &sketch in &sketches {
                    self.solve_for(sketch, Some(end), &mut needs, goal, at, visitor)?;
                }
            }
        }
        Ok(())
    }

    fn sketches(&mut self, goal: usize, at: Position) -> Vec<Sketch<'a>> {
        let (problem, class) = (self.problem, self.values[self.problem.goals[goal].value].class);
        let mut sketches = Vec::new();
        for shape in problem.shapes.iter().filter(|shape| shape.slots.len() <= 2) {
            let is_value = |slot: &Choice| matches!(slot, Choice::Value(_));
            for (slot, choice) in shape.slots.iter().enumerate() {
                let other = shape.slots.get(1 - slot);
                let (domain, loading) = match choice {
                    Choice::Immediate(domain, _) if domain.counts().is_none() => (Some(*domain), 0),
                    Choice::Value(_) if other.is_some() => (None, problem.cheapest),
                    _ => continue,
                };
                let fits = |id: &&ValueId| match other {
                    None => **id == self.held[0],
                    Some(other) => {
                        is_value(other)
                            && self.values[**id].class == class
                            && (at.left > 1 || at.unread & !self.values[**id].source == 0)
                    }
                };
                for &operation in &shape.operations {
                    let repeats =
                        domain.is_none() && slot == 0 && operation.signature.commutes.is_some();
                    if operation.plain == class
                        && !repeats
                        && problem.has_use_for(operation, self.pass.length)
                        && !operation.is_count[slot]
                        && self.affords(at, operation.price + loading)
                    {
                        let sketch = |&value| Sketch { operation, slot, domain, value };
                        sketches.extend(self.held.iter().filter(fits).map(sketch));
                    }
                }
            }
        }
        self.work += 300;
        sketches
    }

    fn solve_for(
        &mut self,
        sketch: Sketch<'a>,
        end: Option<End<'a>>,
        needs: &mut Vec<Option<Wanted>>,
        goal: usize,
        at: Position,
        visitor: &mut Visitor<'_, '_>,
    ) -> Flow {
        let Sketch { operation, slot, domain, value } = sketch;
        let reads = end.map_or(0, |end| end.reads)
            | if operation.leaves.len() > 1 { self.values[value].source } else { 0 };
        let spent = at.spent + operation.price + end.map_or(0, |end| end.operation.price);
        if at.unread & !reads != 0 || spent >= self.pass.bound {
            return Ok(());
        }
        let Some(wanted) = self.constant_of(sketch, end, needs, goal) else {
            return self.charge_work(visitor);
        };
        for word in wanted.completions(domain.map_or(operation.width(), Domain::width)) {
            if domain.is_some_and(|domain| domain.admit(word).is_none()) {
                continue;
            }
            let constant = self.values.push(None, &[Lanes::splat(word)]);
            self.values.label(constant, CONSTANT, 0);
            let mut args: Args = [value; _];
            args[slot] = constant;
            let mut steps = vec![(operation, args)];
            steps.extend(end.map(|end| (end.operation, end.args)));
            let graph = self.finish(&steps, goal);
            self.values.truncate(constant);
            let Some(mut graph) = graph else { continue };
            let made = if domain.is_some() {
                Some(graph.add_immediate(Operand::Constant(word)))
            } else {
                self.charge_work(visitor)?;
                let class = operation.plain.expect("a plain operation");
                let loader = constant::Loader::new(self.problem.operations, class);
                loader.load(word, self.pass.bound - spent, &mut graph, &visitor.meter)?
            };
            if let Some(made) = made {
                graph.redirect(|value| if value == CONSTANT { made } else { value });
                let (old, new) = (self.problem.base.nodes.len(), self.path.len() + steps.len());
                return self.report(loads_first(graph, old, new), visitor);
            }
        }
        Ok(())
    }

    /// What every sample requires of the constant. `needs` caches what `end` requires, by probe.
    fn constant_of(
        &mut self,
        sketch: Sketch<'_>,
        end: Option<End<'_>>,
        needs: &mut Vec<Option<Wanted>>,
        goal: usize,
    ) -> Option<Wanted> {
        let (problem, mut constant) = (self.problem, Wanted::default());
        for (probe, &lane) in problem.probes.iter().enumerate() {
            self.work += if end.is_some() { 60 } else { 30 };
            if let Some(end) = end.filter(|_| probe == needs.len()) {
                needs.push(self.wanted_of(end, lane));
            }
            let wanted = if end.is_some() { needs[probe]? } else { self.wanted(goal, lane) };
            let arg = |position| {
                (position != sketch.slot).then(|| self.values.word(sketch.value)[lane].get())
            };
            constant = constant.and(self.backward.solve(sketch.operation, arg, wanted)?)?;
            if probe + 1 >= CONFIG.constant_probes && constant.care == 0 {
                return None;
            }
        }
        Some(constant)
    }
}

/// Moves the nodes that follow the first `old + new` ahead of the `new` ones, which read them.
fn loads_first(mut graph: Graph, old: usize, new: usize) -> Graph {
    let added: &mut [Node] = &mut graph.nodes[old..];
    let (all, loads) = (added.len(), added.len() - new);
    added.rotate_right(loads);
    graph.redirect(|value| match value {
        Value::Result(node, result) if usize::from(node) >= old => {
            Value::Result((old + (usize::from(node) - old + loads) % all) as u16, result)
        }
        other => other,
    });
    graph
}
