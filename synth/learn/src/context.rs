//! Learns when one instruction may give way to an operand or a constant, in the manner of a
//! compiler's demanded-bits simplifier. One such rule stands for every neighbour that gives it
//! its context, and so for hundreds of longer rules.
//!
//! ```text
//! add r1, r0, C  =>  mov r1, r0    if bits C | -C of r1 are unused
//! ```
//!
//! The unused bits must cover those in which the two sides differ. Expressions are enumerated by
//! size, and of those that do, the one that known bits make the most of is proved.

use std::cmp::Reverse;

use fastrand::Rng;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use synth_check::{Proved, prove, within};
use synth_isa::execute::Unknown;
use synth_isa::expr::{Expr, Infix, Kind, Prefix};
use synth_isa::term::inputs::interesting;
use synth_isa::term::simd::Lane;
use synth_isa::term::{BinaryOp, KnownBits, UnaryOp, Valuation, Width, mask};
use synth_isa::{OpcodeId, Operand, Rule};
use synth_program::{Class, Graph, Node, Slot, Value};
use synth_search::alphabet::Domain;

use super::Learner;
use super::constants::draw_tuple;
use super::generalize::symbol_names;
use super::pools::alone;
use super::record::{Found, Inferred};
use super::shapes::Outline;
use super::to_rule::allocate;
use crate::config::CONFIG;

/// An expression over an instruction's operands. In each sample it has a value, and what an analysis
/// would know of that. In the even samples, nothing is known of one of the registers.
#[derive(Clone)]
struct Mask {
    expr: Expr,
    words: Vec<u64>,
    known: Vec<KnownBits>,
}

impl Mask {
    fn constant(word: i128, width: Width) -> Self {
        let bits = word as u64 & mask(width);
        let (words, known) =
            (vec![bits; CONFIG.mask_samples], vec![KnownBits::constant(bits); CONFIG.mask_samples]);
        Mask { expr: Kind::Number(word).into(), words, known }
    }

    fn unary(&self, (op, prefix): (UnaryOp, Prefix), width: Width) -> Self {
        Mask {
            expr: Kind::Prefix(prefix, self.expr.clone()).into(),
            words: self.words.iter().map(|&word| op.apply(word, width)).collect(),
            known: self.known.iter().map(|&known| KnownBits::unary(op, known, width)).collect(),
        }
    }

    fn binary(&self, (op, infix): (BinaryOp, Infix), other: &Mask, width: Width) -> Self {
        Mask {
            expr: Expr::infix(infix, &self.expr, &other.expr),
            words: self
                .words
                .iter()
                .zip(&other.words)
                .map(|(&a, &b)| op.apply(a, b, width))
                .collect(),
            known: self
                .known
                .iter()
                .zip(&other.known)
                .map(|(&a, &b)| KnownBits::binary(op, a, b, width))
                .collect(),
        }
    }

    /// How many bits it is known to leave out, over all samples.
    fn clear_bits(&self, width: Width) -> u32 {
        self.known.iter().map(|known| width - known.possible.count_ones()).sum()
    }
}

/// The shortest expression over `leaves` for each behaviour, the shortest first.
fn masks(leaves: Vec<Mask>, width: Width) -> Vec<Mask> {
    use BinaryOp::*;
    let (neg, or) = ((UnaryOp::Neg, Prefix::Minus), (Or, Infix::Or));
    let binary = [
        (And, Infix::And),
        or,
        (Xor, Infix::Xor),
        (Sub, Infix::Sub),
        (Mul, Infix::Mul),
        (Shl, Infix::Shl),
        (LShr, Infix::Shr),
    ];
    // All bits from the lowest one up, which is how far a carry can go.
    let smeared = |a: &Mask| a.binary(or, &a.unary(neg, width), width);
    let mut seen: FxHashSet<Vec<u64>> = leaves.iter().map(|leaf| leaf.words.clone()).collect();
    let mut sizes = vec![Vec::new(), leaves];
    for size in 2..=CONFIG.mask_size {
        let mut level = Vec::new();
        let mut add = |new: Mask| {
            if !new.expr.names().is_empty() && seen.insert(new.words.clone()) {
                level.push(new);
            }
        };
        for a in &sizes[size - 1] {
            [(UnaryOp::Not, Prefix::Invert), neg]
                .into_iter()
                .for_each(|op| add(a.unary(op, width)));
        }
        sizes[size - 2].iter().for_each(|a| add(smeared(a)));
        for left in 1..size - 1 {
            for (a, b) in
                sizes[left].iter().flat_map(|a| sizes[size - 1 - left].iter().map(move |b| (a, b)))
            {
                binary.into_iter().for_each(|op| add(a.binary(op, b, width)));
            }
        }
        sizes.push(level);
    }
    // An operand's own bits, and the carries that some others start.
    let mut all = sizes.concat();
    for start in sizes[..=3].iter().flatten() {
        let carries = smeared(start);
        all.extend(sizes[1].iter().map(|leaf| leaf.binary(or, &carries, width)));
    }
    all
}

impl<L: Lane> Learner<'_, L> {
    /// Rules for every instruction that computes a word from words.
    pub(super) fn context_rules(&self) -> Inferred {
        let (dataflow, opcodes) = (self.dataflow, self.shapes.grammar.opcodes);
        // Without immediates, hardly a bit is ever known or unused.
        let mut slots = opcodes.iter().flat_map(|&opcode| &dataflow.signature(opcode).args);
        let has_context =
            self.settings.constants && slots.any(|&(_, slot)| Domain::of(slot).is_some());
        let is_wanted = |&&opcode: &&OpcodeId| {
            has_context && !dataflow.machine.is_partial() && dataflow.is_pure(opcode)
        };
        let rules: Vec<Found> = opcodes
            .par_iter()
            .filter(is_wanted)
            .flat_map_iter(|&opcode| self.rules_for(opcode).unwrap_or_default())
            .collect();
        let mut inferred = Inferred { rules, ..Inferred::default() };
        inferred.counts.proved = inferred.rules.len() as u64;
        inferred
    }

    fn rules_for(&self, opcode: OpcodeId) -> Option<Vec<Found>> {
        let (dataflow, machine, width) =
            (self.dataflow, self.dataflow.machine, self.dataflow.machine.word());
        let mut pattern = alone(self.shapes.grammar, opcode);
        let names = symbol_names(machine, pattern.immediates.len());
        pattern.immediates =
            names.into_iter().map(|name| Operand::Symbolic(Expr::name(name))).collect();
        if pattern.inputs.is_empty()
            || pattern.copied_by(dataflow, &pattern.nodes[0]).is_some()
            || self.rewriter.respells(&pattern)
        {
            return None;
        }
        let rules = self
            .simplest(&pattern)
            .into_iter()
            .filter_map(|simple| Some(allocate(dataflow, &pattern, &simple, false)?.rule));
        let rules: Vec<Rule> = rules
            .filter(|rule| {
                !self
                    .settings
                    .metric
                    .prefers(machine.cost(&rule.pattern), machine.cost(&rule.replacement))
            })
            .collect();
        let leaves = self.operands(&pattern, rules.first()?)?;
        let constants = [-1, 1].map(|word| Mask::constant(word, width));
        let masks = masks(leaves.iter().cloned().chain(constants).collect(), width);

        let (mut found, mut covered) = (Vec::new(), vec![0; CONFIG.mask_samples]);
        for rule in rules {
            let Some((rule, bits)) = self.with_unused(rule, &leaves, &masks) else { continue };
            // Where all inputs are known in some bits, they give way to constants themselves.
            let mut news = 0;
            for (covered, known) in covered.iter_mut().zip(&bits.known).step_by(2) {
                // Many operators agree in one bit, by accident.
                news += (!known.possible & mask(width) & !*covered).count_ones().saturating_sub(1)
                    as usize;
                *covered |= !known.possible;
            }
            if 100 * news >= CONFIG.mask_percent * width as usize * CONFIG.mask_samples / 2 {
                let mut instance = rule.pattern.clone();
                let immediates = instance[0]
                    .operands
                    .iter_mut()
                    .filter(|operand| matches!(operand, Operand::Symbolic(_)));
                let domains = self.shapes.grammar.immediates(&pattern);
                immediates.zip(domains).for_each(|(operand, (_, domain))| {
                    *operand = Operand::Constant(
                        domain
                            .admit(CONFIG.example_constant)
                            .unwrap_or(domain.kind.min as u64 & mask(width)),
                    );
                });
                let example = rule.instance(machine, instance, rule.replacement.clone());
                found.push(Found {
                    rule,
                    example,
                    outline: Outline::of_window(machine, &pattern),
                    covers: Vec::new(),
                });
            }
        }
        Some(found)
    }

    /// Each operand of `pattern`, 0 and -1, and each unary instruction on an operand, as graphs over its inputs.
    fn simplest(&self, pattern: &Graph) -> Vec<Graph> {
        let (dataflow, signature) =
            (self.dataflow, self.dataflow.signature(pattern.nodes[0].opcode));
        let class @ Class::Register(file) = signature.results[0].1 else { return Vec::new() };
        let giving = |value| Graph {
            inputs: pattern.inputs.clone(),
            outputs: [value].into(),
            ..Graph::default()
        };
        let twin = signature.commutes.map(|(_, second)| pattern.nodes[0].args[second]);
        let inputs = pattern.nodes[0]
            .args
            .iter()
            .filter(|&&arg| pattern.class(dataflow, arg) == Some(class) && Some(arg) != twin);
        let inputs: Vec<Value> = inputs.copied().collect();
        let mut graphs: Vec<Graph> = inputs.iter().copied().map(giving).collect();
        let zero = dataflow.machine[file].zero.map(|_| Value::Zero(file));
        graphs.extend(zero.map(giving));
        for word in [0, mask(dataflow.machine[file].width)].into_iter().skip(zero.iter().len()) {
            let loading = |&opcode: &OpcodeId| {
                let arg = |&(_, slot): &(_, Slot)| match Domain::of(slot) {
                    Some(domain) => domain.admit(word).map(|_| Value::Immediate(0)),
                    None => zero,
                };
                let node = Node {
                    opcode,
                    args: dataflow.signature(opcode).args.iter().map(arg).collect::<Option<_>>()?,
                    home: None,
                };
                let graph = Graph {
                    nodes: [node].into(),
                    immediates: [Operand::Constant(word)].into(),
                    ..giving(Value::Result(0, 0))
                };
                let known = synth_program::GraphBits::of(dataflow, &graph, Default::default())
                    .known(&graph, Value::Result(0, 0));
                (dataflow.is_pure(opcode)
                    && dataflow.signature(opcode).results[0].1 == class
                    && known.as_const() == Some(word))
                .then_some(graph)
            };
            let loads = self.shapes.grammar.opcodes.iter().filter_map(loading);
            graphs
                .extend(loads.min_by_key(|graph| self.settings.metric.rank(graph.cost(dataflow))));
        }
        let is_unary = |&&opcode: &&OpcodeId| {
            let signature = dataflow.signature(opcode);
            dataflow.is_pure(opcode)
                && !dataflow.is_copy(opcode)
                && signature.results[0].1 == class
                && matches!(signature.args[..], [(_, slot)] if slot == Slot::Value(class))
        };
        for &opcode in
            self.shapes.grammar.opcodes.iter().filter(is_unary).filter(|_| signature.args.len() > 1)
        {
            let applied = |&arg| Graph {
                nodes: [Node { opcode, args: [arg].into(), home: None }].into(),
                ..giving(Value::Result(0, 0))
            };
            graphs.extend(inputs.iter().map(applied));
        }
        graphs
    }

    /// Samples of the operands of a rule's pattern. A shift count is what the instruction reads of it.
    fn operands(&self, pattern: &Graph, rule: &Rule) -> Option<Vec<Mask>> {
        let (machine, node, mut rng) =
            (self.dataflow.machine, &pattern.nodes[0], Rng::with_seed(0));
        let width = machine.word();
        let mut read = synth_isa::Live::of(machine, machine.written(&rule.pattern));
        synth_program::transfer_backward(machine, &rule.pattern[0], &mut read);
        let mut leaves = Vec::new();
        for (&arg, &(port, slot)) in
            node.args.iter().zip(&self.dataflow.signature(node.opcode).args)
        {
            let (expr, bits, used) = match (Domain::of(slot), pattern.immediate(arg)) {
                (Some(domain), Some(Operand::Symbolic(symbol))) => (
                    symbol.clone(),
                    domain.width(),
                    domain
                        .period
                        .filter(|period| period.is_power_of_two())
                        .map(|period| period - 1),
                ),
                _ => {
                    let register = rule.pattern[0].register(port)?;
                    (
                        machine.register_expr(register),
                        machine[register].width,
                        Some(read.bits(register)).filter(|&bits| bits < width.into()),
                    )
                }
            };
            let draw = |sample: usize| {
                let Some(domain) = Domain::of(slot) else {
                    let is_unknown = sample.is_multiple_of(2)
                        && arg == Value::Input((sample / 2 % pattern.inputs.len()) as u16);
                    let (word, open) = (
                        interesting(&mut rng, width),
                        if is_unknown { mask(width) } else { interesting(&mut rng, width) },
                    );
                    // Shifts and masks leave zeros, so fewer bits are known to be ones.
                    let certain = if sample.is_multiple_of(3) { word & !open } else { 0 };
                    return (
                        word & open | certain,
                        KnownBits { certain, possible: certain | open },
                    );
                };
                let word = draw_tuple(&mut rng, &[domain], 0.0, true)[0];
                (word, KnownBits::constant(word))
            };
            let (words, known) = (0..CONFIG.mask_samples).map(draw).unzip();
            let whole = (bits == width).then_some(Mask { expr, words, known })?;
            leaves.push(match used {
                Some(used) => whole.binary(
                    (BinaryOp::And, Infix::And),
                    &Mask::constant(used.into(), width),
                    width,
                ),
                None => whole,
            });
        }
        Some(leaves)
    }

    /// `rule` with the best of `masks` that it is proved for.
    fn with_unused<'m>(
        &self,
        rule: Rule,
        leaves: &[Mask],
        masks: &'m [Mask],
    ) -> Option<(Proved<Rule>, &'m Mask)> {
        let (machine, width) = (self.dataflow.machine, self.dataflow.machine.word());
        let mut obligation = rule.obligation(machine).ok()?;
        let result = *machine
            .written(&rule.pattern)
            .first()
            .filter(|&&result| machine[result].width == width)?;
        let [old, new] = [&obligation.before, &obligation.after]
            .map(|run| run.register(&mut obligation.start, result));
        let leaf = |unknown: &Unknown| {
            leaves.iter().find(|leaf| {
                leaf.expr.names().iter().any(|(name, _)| *name == unknown.name(machine))
            })
        };
        let leaves: Vec<Option<&Mask>> = obligation.start.unknowns().map(leaf).collect();
        let difference = |sample: usize| {
            let vars =
                leaves.iter().map(|leaf| leaf.map_or(0, |leaf| leaf.words[sample])).collect();
            let inputs = Valuation { vars, ..Valuation::default() };
            let values = obligation.start.terms.evaluate(&inputs);
            values.word(old) ^ values.word(new)
        };
        let differences: Vec<u64> = (0..CONFIG.mask_samples).map(difference).collect();
        let covers = |bits: &&Mask| {
            bits.words.iter().zip(&differences).all(|(word, differs)| differs & !word == 0)
        };
        let mut ranked: Vec<&Mask> =
            masks.iter().filter(covers).filter(|bits| bits.clear_bits(width) > 0).collect();
        ranked.sort_by_key(|bits| Reverse(bits.clear_bits(width)));
        ranked.into_iter().take(CONFIG.attempts).find_map(|bits| {
            let rule = Rule { unused: vec![(result, bits.expr.clone())], ..rule.clone() };
            Some((prove(machine, rule, &within(CONFIG.general_work)).ok()?.ok()?, bits))
        })
    }
}
