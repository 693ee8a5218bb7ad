//! A rule as two graphs over the same inputs, with its expressions ready to evaluate.

use smallvec::SmallVec;
use synth_isa::execute::{Start, Unknown};
use synth_isa::expr::Kind;
use synth_isa::term::{BinaryOp, Inputs, KnownBits, MemoryId, TermId, Terms, Valuation, VarId};
use synth_isa::{Cost, Metric, Operand, Rule};
use synth_program::{Dataflow, Graph, GraphBits, MAX_BLOCK, Node, Value};

use super::context::{Context, Discharge};
use super::index::{Bound, Match, alike};
use crate::alphabet::immediates;

/// A rule in the form that the rewriter applies.
#[derive(Clone, Debug)]
pub struct CompiledRule {
    /// The pattern. Its immediates are constants and bare symbols.
    pub pattern: Graph,
    /// The replacement, over the pattern's inputs and with an output for each of the pattern's.
    pub replacement: Graph,
    /// The pattern's values, in the order in which a match binds them.
    pub(super) seen: Vec<Value>,
    formulas: Terms,
    /// For each variable of `formulas`, the immediate of the pattern that it is.
    symbols: Vec<Value>,
    /// The symbols that are the addresses of variables.
    variables: Vec<Value>,
    /// The condition, and that the replacement's immediates are in range.
    guard: Option<TermId>,
    /// For each immediate of the replacement, its term.
    computed: Vec<Option<TermId>>,
    costs: [Cost; 2],
    context: Option<Context>,
    /// Whether it respells one instruction at the same cost.
    pub(super) is_canonical: bool,
}

impl CompiledRule {
    /// `None` if the rule needs more than a match tells: a register that the pattern does not read,
    /// or a symbol that is not an operand on its own.
    pub fn new(dataflow: &Dataflow<'_>, rule: &Rule) -> Option<Self> {
        let machine = dataflow.machine;
        if rule.pattern.len().max(rule.replacement.len()) > MAX_BLOCK {
            return None;
        }
        let live = rule.live(machine);
        let (pattern, outer) = dataflow.lift(&rule.pattern, &live);
        let (replacement, inner) = dataflow.lift(&rule.replacement, &live);
        let (mut pattern, mut replacement) =
            (pattern.without_copies(dataflow), replacement.without_copies(dataflow));

        let input = |class, register| {
            let is_it = |n: &usize| pattern.inputs[*n] == class && outer.inputs[*n] == register;
            Some(Value::Input((0..pattern.inputs.len()).find(is_it)? as u16))
        };
        let renamed: Option<Vec<Value>> =
            replacement.inputs.iter().zip(&inner.inputs).map(|(&c, &r)| input(c, r)).collect();
        let renamed = renamed?;
        replacement.redirect(|value| {
            if let Value::Input(n) = value { renamed[usize::from(n)] } else { value }
        });
        replacement.inputs = pattern.inputs.clone();
        let output = |(&value, &register): (&Value, &_)| {
            let class = pattern.class(dataflow, value)?;
            let is_it = |&(&value, &place): &(&Value, &_)| {
                place == register && replacement.class(dataflow, value) == Some(class)
            };
            let written = replacement.outputs.iter().zip(&inner.outputs).find(is_it);
            written.map(|(&value, _)| value).or_else(|| input(class, register))
        };
        replacement.outputs =
            pattern.outputs.iter().zip(&outer.outputs).map(output).collect::<Option<_>>()?;

        let mut start = Start::new(machine);
        let (mut symbols, mut variables) = (Vec::new(), Vec::new());
        for (index, kind) in immediates(dataflow, &pattern) {
            let Operand::Symbolic(expr) = &pattern.immediates[index] else { continue };
            let known = start.terms.vars().len();
            let term = start.immediate(expr, kind.width).ok()?;
            if expr.names().iter().all(|(name, _)| !machine.is_free_name(name)) {
                pattern.immediates[index] =
                    Operand::Constant(start.terms.evaluate(&Valuation::default()).word(term));
            } else if !matches!(expr.kind(), Kind::Name(_)) {
                return None;
            } else if start.terms.vars().len() > known {
                symbols.push(Value::Immediate(index as u16));
                variables.extend(symbols.last().filter(|_| kind.variable));
            }
        }
        let [condition, _] = rule.condition_parts(machine);
        let mut guard = condition.map(|condition| start.lower(&condition, 1)).transpose().ok()?;
        let mut computed = vec![None; replacement.immediates.len()];
        for (index, kind) in immediates(dataflow, &replacement) {
            let Operand::Symbolic(expr) = &replacement.immediates[index] else { continue };
            let term = *computed[index].insert(start.immediate(expr, kind.width).ok()?);
            if !kind.is_any_word() {
                let fits = kind.accepts_term(&mut start.terms, term);
                guard =
                    Some(guard.map_or(fits, |rest| start.terms.binary(BinaryOp::And, rest, fits)));
            }
        }
        let only_symbols = start.unknowns().all(|unknown| matches!(unknown, Unknown::Symbol(_)));
        let reads_memory = start.terms.ids().any(|id| start.terms[id].is_memory());
        if !only_symbols || reads_memory || start.terms.vars().len() != symbols.len() {
            return None;
        }
        let costs = [pattern.cost(dataflow), replacement.cost(dataflow)];
        let context = match rule.has_context(machine) {
            true => Some(Context::new(dataflow, rule, &pattern, &outer)?),
            false => None,
        };
        let is_lone = |graph: &Graph| graph.nodes.len() == 1 && graph.is_expression(dataflow);
        let is_canonical = is_lone(&pattern) && is_lone(&replacement) && costs[0] == costs[1];
        Some(CompiledRule {
            pattern,
            replacement,
            seen: Vec::new(),
            formulas: start.terms,
            symbols,
            variables,
            guard,
            computed,
            costs,
            context,
            is_canonical,
        })
    }

    /// Whether it asks something of the code around a match.
    pub fn has_context(&self) -> bool {
        self.context.is_some()
    }

    /// How far what is known of `graph` discharges its context at a match.
    pub(super) fn discharge<'b>(
        &self,
        graph: &Graph,
        bound: &[Bound],
        bits: impl Fn() -> &'b GraphBits,
    ) -> Discharge {
        let Some(context) = &self.context else { return Discharge::Wholly };
        let bits = bits();
        let known = |value| match self.bound(bound, value)? {
            Bound::Constant(word) => Some(KnownBits::constant(word)),
            Bound::Value(value) => Some(bits.known(graph, value)),
        };
        context.discharge(known, |result| {
            self.matched(bound, result).map_or(u64::MAX, |value| bits.demanded(value))
        })
    }

    /// The node that a canonical rule makes of a match. Its immediates are added to `graph`.
    pub(super) fn respelled(&self, graph: &mut Graph, found: &Match) -> Option<Node> {
        let (node, immediates) =
            (&self.replacement.nodes[0], self.add_immediates(graph, &found.bound)?);
        let arg = |&arg: &Value| match arg {
            Value::Immediate(index) => Some(immediates[usize::from(index)]),
            Value::Input(_) => self.matched(&found.bound, arg),
            Value::Zero(_) | Value::Result(..) => Some(arg),
        };
        let home = graph.nodes[usize::from(found.last())].home;
        Some(Node {
            opcode: node.opcode,
            args: node.args.iter().map(arg).collect::<Option<_>>()?,
            home,
        })
    }

    /// What it saves if all of its pattern goes away.
    pub(super) fn saving(&self, metric: Metric) -> [i64; 3] {
        let [before, after] = self.costs.map(|cost| metric.rank(cost));
        std::array::from_fn(|n| i64::from(before[n]) - i64::from(after[n]))
    }

    fn bound(&self, bound: &[Bound], value: Value) -> Option<Bound> {
        self.seen.iter().position(|&seen| seen == value).map(|n| bound[n])
    }

    /// The value of each symbol, if all are known. A named variable gets an address of its own.
    fn constants(&self, bound: &[Bound]) -> Option<Constants> {
        let known = |&symbol: &Value| match self.bound(bound, symbol)? {
            Bound::Constant(word) => Some(word),
            Bound::Value(Value::Immediate(name)) if self.variables.contains(&symbol) => {
                Some(!u64::from(name))
            }
            Bound::Value(_) => None,
        };
        self.symbols.iter().map(known).collect::<Option<_>>().map(Constants)
    }

    /// Whether the guard is known to hold for a match.
    pub(super) fn applies(&self, bound: &[Bound]) -> bool {
        self.guard.is_none_or(|guard| {
            self.constants(bound)
                .is_some_and(|known| self.formulas.evaluate(&known).word(guard) == 1)
        })
    }

    fn matched(&self, bound: &[Bound], value: Value) -> Option<Value> {
        if let Bound::Value(value) = self.bound(bound, value)? { Some(value) } else { None }
    }

    /// Adds the replacement's immediates for a match to `graph`.
    fn add_immediates(&self, graph: &mut Graph, bound: &[Bound]) -> Option<SmallVec<Value, 4>> {
        let constants = self.constants(bound);
        let values = constants.as_ref().map(|constants| self.formulas.evaluate(constants));
        let is_variable = |term| {
            let mut symbols = self.formulas.vars().iter().zip(&self.symbols);
            symbols.any(|(&var, symbol)| var == term && self.variables.contains(symbol))
        };
        let operand = |(operand, term): (&Operand, &Option<TermId>)| match (*term, &values) {
            (None, _) => Some(operand.clone()),
            (Some(term), Some(values)) if !is_variable(term) => {
                Some(Operand::Constant(values.word(term)))
            }
            // An address given by name can still be passed on as it is.
            (Some(term), _) => {
                let symbol = self.formulas.vars().iter().position(|&var| var == term)?;
                match self.bound(bound, self.symbols[symbol])? {
                    Bound::Constant(word) => Some(Operand::Constant(word)),
                    Bound::Value(value) => graph.immediate(value).cloned(),
                }
            }
        };
        let operands = self.replacement.immediates.iter().zip(&self.computed).map(operand);
        let operands: SmallVec<Operand, 4> = operands.collect::<Option<_>>()?;
        Some(operands.into_iter().map(|operand| graph.add_immediate(operand)).collect())
    }

    /// `graph` with the replacement's nodes at its end, and used in place of the match's outputs.
    pub(super) fn instantiate(
        &self,
        dataflow: &Dataflow<'_>,
        graph: &Graph,
        found: &Match,
    ) -> Option<Graph> {
        let bound = &found.bound;
        let mut next = graph.clone();
        let immediates = self.add_immediates(&mut next, bound)?;
        let matched = |value| self.matched(bound, value);
        // A node that the match already has stays where it is.
        let mut positions = SmallVec::<u16, 4>::new();
        let mut added = SmallVec::<Node, 4>::new();
        let place = |value, positions: &[u16]| match value {
            Value::Input(_) => matched(value),
            Value::Result(node, result) => {
                Some(Value::Result(positions[usize::from(node)], result))
            }
            Value::Zero(_) => Some(value),
            Value::Immediate(index) => Some(immediates[usize::from(index)]),
        };
        for node in &self.replacement.nodes {
            let args: Option<_> = node.args.iter().map(|&arg| place(arg, &positions)).collect();
            let node = Node { opcode: node.opcode, args: args?, home: None };
            let is_twin = |&&position: &&u16| {
                alike(dataflow, &next, &node, &graph.nodes[usize::from(position)])
            };
            positions.push(found.nodes.iter().find(is_twin).copied().unwrap_or_else(|| {
                added.push(node);
                (graph.nodes.len() + added.len() - 1) as u16
            }));
        }
        let mut changes = SmallVec::<(Value, Value), 4>::new();
        for (&old, &new) in self.pattern.outputs.iter().zip(&self.replacement.outputs) {
            let Value::Result(..) = old else { continue };
            let change = (matched(old)?, place(new, &positions)?);
            if let (Value::Result(old, 0), Value::Result(new, 0)) = change
                && let Some(node) = usize::from(new).checked_sub(graph.nodes.len())
            {
                added[node].home = graph.nodes[usize::from(old)].home;
            }
            changes.push(change);
        }
        next.redirect(|value| {
            changes.iter().find(|change| change.0 == value).map_or(value, |change| change.1)
        });
        next.nodes.extend(added);
        Some(next)
    }
}

struct Constants(SmallVec<u64, 4>);

impl Inputs for Constants {
    fn var(&self, var: VarId) -> u64 {
        self.0[var.index()]
    }

    fn cell(&self, _: MemoryId, _: u64) -> u64 {
        unreachable!("a rule's formulas read no memory")
    }
}
