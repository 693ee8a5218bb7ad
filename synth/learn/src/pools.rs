//! The constants that are worth trying with each opcode, given the rules known so far.

use rustc_hash::{FxHashMap, FxHashSet};
use synth_isa::{OpcodeId, Operand};
use synth_program::{Class, Graph, Node, Slot, Value};
use synth_search::alphabet::Domain;
use synth_search::rewrite::Rewriter;

use super::constants::{Breadth, Product, pool};
use super::shapes::Grammar;
use crate::config::CONFIG;

#[derive(Clone, Debug)]
pub(super) struct Pools {
    pools: FxHashMap<(OpcodeId, Domain, Breadth), Vec<u64>>,
    /// Constants with which an opcode is improved or respelled on its own, whatever surrounds it.
    pointless: FxHashSet<(OpcodeId, u64)>,
}

impl Pools {
    /// Without `constants`, only address offsets are left, and they are 0.
    pub fn new(grammar: Grammar<'_>, rewriter: Option<&Rewriter<'_>>, constants: bool) -> Self {
        let (mut pools, mut pointless) = (FxHashMap::default(), FxHashSet::default());
        for &opcode in grammar.opcodes {
            let mut alone = alone(grammar, opcode);
            for (_, domain) in grammar.immediates(&alone) {
                for breadth in [Breadth::Seeds, Breadth::Common, Breadth::Wide] {
                    let mut words =
                        if constants { pool(domain, breadth) } else { domain.select([0]) };
                    words.retain(|&word| {
                        let ([only], Some(rewriter)) = (&mut alone.immediates[..], rewriter) else {
                            return true;
                        };
                        *only = Operand::Constant(word);
                        let is_improved = rewriter.respells(&alone)
                            || rewriter.step(&alone, |next, _| next.nodes.len() <= 1).is_some();
                        pointless.extend(is_improved.then_some((opcode, word)));
                        !is_improved
                    });
                    pools.insert((opcode, domain, breadth), words);
                }
            }
        }
        Pools { pools, pointless }
    }

    /// All tuples for these immediates: of `breadth`, or of a lesser one if those are too many.
    pub fn product(&self, immediates: &[(OpcodeId, Domain)], breadth: Breadth) -> Product<'_> {
        let pool = |&(opcode, domain): &(_, _)| &self.pools[&(opcode, domain, breadth)][..];
        let product = Product(immediates.iter().map(pool).collect());
        match breadth {
            _ if product.count() <= CONFIG.tuples_per_shape => product,
            Breadth::Wide => self.product(immediates, Breadth::Common),
            Breadth::Common => self.product(immediates, Breadth::Seeds),
            Breadth::Seeds => product,
        }
    }

    pub fn is_pointless(&self, opcode: OpcodeId, word: u64) -> bool {
        self.pointless.contains(&(opcode, word))
    }
}

/// One node on inputs of its own, with all of its results live.
pub(super) fn alone(grammar: Grammar<'_>, opcode: OpcodeId) -> Graph {
    let mut graph = Graph::default();
    let mut input = |class: Class| {
        graph.inputs.push(class);
        Value::Input(graph.inputs.len() as u16 - 1)
    };
    let mut immediates = 0..;
    let mut arg = |&(_, slot)| match slot {
        Slot::Value(class) => input(class),
        Slot::Immediate(..) => Value::Immediate(immediates.next().expect("an endless range")),
    };
    let args = grammar.dataflow.signature(opcode).args.iter().map(&mut arg).collect();
    graph.immediates = (0..immediates.start).map(|_| Operand::Constant(0)).collect();
    graph.nodes.push(Node { opcode, args, home: None });
    graph.outputs = graph.results(grammar.dataflow, 0).map(|(result, _)| result).collect();
    graph
}
