//! Decides a circuit with binary decision diagrams.
//!
//! Sums, comparisons, counts and logic on aligned words have diagrams of about linear size,
//! however they are written, and these are built much faster than SAT learns the same facts.
//! Products do not, and run into the allowance.

mod diagram;

use diagram::{Diagram, Edge};
use synth_term::budget::{Limit, Meter};

use crate::attempt::{Attempt, Decision};
use crate::blast::Circuit;
use crate::config::CONFIG;
use crate::gates::{Cone, Gate, Gates, Wire};

/// How to order the inputs. Either way, low bits go at the bottom, where carries are shared,
/// and inputs that steer many gates go on top.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Bits of equal weight together.
    ByPosition,
    /// As the outputs come to need them, which lines up words that are shifted.
    ByUse,
}

impl Order {
    pub const ALL: [Order; 2] = [Order::ByPosition, Order::ByUse];
}

pub fn decide(circuit: &Circuit, order: Order, meter: &Meter) -> Attempt {
    let roots = [&circuit.differences[..], &[circuit.assumed]].concat();
    let Some(mut builder) = Builder::new(&circuit.gates, &roots, order, meter)? else {
        return Ok(None);
    };
    let assumed = builder.build(circuit.assumed)?;
    for &difference in &circuit.differences {
        let differs = builder.build(difference)?;
        let refuted = builder.diagram.and(assumed, differs)?;
        if let Some(set) = builder.example(refuted) {
            return Ok(Some(Decision::Differ(circuit.valuation(|input| set.contains(&input)))));
        }
    }
    Ok(Some(Decision::Equal))
}

struct Builder<'a> {
    gates: &'a Gates,
    diagram: Diagram<'a>,
    /// The input gate at each level, from the bottom.
    inputs: Vec<usize>,
    built: Cone,
    /// By gate.
    edges: Vec<Edge>,
}

impl<'a> Builder<'a> {
    fn new(
        gates: &'a Gates,
        roots: &[Wire],
        order: Order,
        meter: &'a Meter,
    ) -> Result<Option<Self>, Limit> {
        meter.charge(gates.all().len() as u64 * 15)?;
        let inputs = arrange(gates, roots, order);
        if inputs.len() > CONFIG.bdd_inputs {
            return Ok(None);
        }
        let mut diagram = Diagram::new(meter);
        let mut edges = vec![Edge::FALSE; gates.all().len()];
        for (level, &input) in (1..).zip(&inputs) {
            edges[input] = diagram.variable(level);
        }
        Ok(Some(Builder { gates, diagram, inputs, built: Cone::default(), edges }))
    }

    fn build(&mut self, wire: Wire) -> Result<Edge, Limit> {
        let Builder { gates, diagram, edges, .. } = self;
        let edge = |edges: &[Edge], wire: Wire| edges[wire.index()].invert_if(wire.is_inverted());
        for index in self.built.extend(gates, wire) {
            let edge = |wire| edge(edges, wire);
            edges[index] = match gates.all()[index] {
                Gate::False | Gate::Input(_) => continue,
                Gate::And(a, b) => diagram.and(edge(a), edge(b))?,
                Gate::Xor(a, b) => diagram.choose(edge(a), !edge(b), edge(b))?,
                Gate::Mux(select, a, b) => diagram.choose(edge(select), edge(a), edge(b))?,
                Gate::Majority(a, b, c) => {
                    let disagree = diagram.choose(edge(a), !edge(b), edge(b))?;
                    diagram.choose(disagree, edge(c), edge(a))?
                }
            };
        }
        Ok(edge(edges, wire))
    }

    /// The input gates that are true in some solution; the rest are false.
    fn example(&self, edge: Edge) -> Option<Vec<usize>> {
        let levels = self.diagram.example(edge)?;
        Some(levels.into_iter().map(|level| self.inputs[level as usize - 1]).collect())
    }
}

/// The inputs under `roots`, from the bottom of the diagram to the top.
fn arrange(gates: &Gates, roots: &[Wire], order: Order) -> Vec<usize> {
    let all = gates.all();
    let mut depths = Vec::<u32>::with_capacity(all.len());
    for gate in all {
        depths.push(gate.operands().iter().map(|wire| depths[wire.index()] + 1).max().unwrap_or(0));
    }
    // Following the deepest operand first walks down a carry chain before taking any input.
    let mut cone = Cone::default();
    let used: Vec<usize> =
        roots.iter().flat_map(|&root| cone.extend_by(gates, root, |gate| depths[gate])).collect();
    let mut users = vec![0u32; all.len()];
    for wire in used.iter().flat_map(|&index| all[index].operands()) {
        users[wire.index()] += 1;
    }
    let mut steering = Cone::default();
    for &index in used.iter().filter(|&&index| users[index] >= 16 && depths[index] <= 7) {
        steering.extend(gates, Wire::of(index));
    }
    let rank = |index: usize| {
        let Gate::Input(position) = all[index] else { return None };
        Some((steering.contains(index), if order == Order::ByPosition { position } else { 0 }))
    };
    let mut inputs: Vec<usize> = used.into_iter().filter(|&index| rank(index).is_some()).collect();
    inputs.sort_by_key(|&index| rank(index));
    inputs
}
