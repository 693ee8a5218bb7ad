//! Dataflow graphs as terms for the evaluator, with every output a word that can be compared.

use smallvec::SmallVec;
use synth_isa::term::simd::{Block, Evaluator, Lane, UNKNOWNS};
use synth_isa::term::{BinaryOp, TermId, Terms, Width};
use synth_isa::{Machine, Port, Word};
use synth_program::{Class, Dataflow, Graph, Slot, Value};

/// An arena of graphs that share their inputs.
#[derive(Clone, Debug, Default)]
pub struct Lowered {
    /// The terms of all the graphs.
    pub terms: Terms,
    /// For each input, its variable or start memory; nothing for the stack.
    pub inputs: SmallVec<Option<TermId>, 8>,
    /// The variable of each value under the start of the stack, from the top.
    slots: SmallVec<TermId, 4>,
}

/// The terms of one graph.
#[derive(Clone, Debug, Default)]
pub struct LoweredGraph {
    /// A variable for each immediate.
    pub immediates: SmallVec<TermId, 4>,
    /// For each output, a word that is equal where the outputs are.
    pub outputs: SmallVec<TermId, 4>,
    /// Every result that is a word, and every address.
    pub inner: SmallVec<TermId, 8>,
    /// A bit that is 0 where it is undefined or an output is poison; `None` if it never is.
    pub care: Option<TermId>,
}

#[derive(Clone, Debug)]
enum Held {
    Term(Word),
    Stack { popped: usize, pushed: SmallVec<TermId, 4> },
}

impl Lowered {
    /// The widths of a machine's unknowns.
    pub fn widths(machine: &Machine) -> Vec<Width> {
        let mut widths: Vec<Width> =
            machine.files().map(|file| machine[file].width).chain(machine.stack()).collect();
        widths.sort_unstable();
        widths.dedup();
        widths
    }

    /// The widest term of any opcode, which lanes must hold.
    pub fn widest(machine: &Machine) -> Width {
        let arenas = machine.opcodes().map(|id| machine[id].effect.all_terms());
        let terms = arenas.flat_map(|terms| terms.ids().map(|id| terms.width(id)));
        terms.chain(Self::widths(machine)).max().unwrap_or(1)
    }

    /// Empties the arena, for graphs with these inputs.
    pub fn reset(&mut self, machine: &Machine, inputs: &[Class]) {
        self.terms.clear();
        self.slots.clear();
        let terms = &mut self.terms;
        let input = |&class: &Class| match class {
            Class::Register(file) => Some(terms.var(machine[file].width)),
            Class::Memory(id) => Some(terms.memory(id, machine[id].address, machine[id].cell)),
            Class::Stack => None,
        };
        self.inputs = inputs.iter().map(input).collect();
    }

    /// Adds a graph over the arena's inputs. Its immediates become variables.
    pub fn add(&mut self, dataflow: &Dataflow<'_>, graph: &Graph) -> LoweredGraph {
        let mut lowered = LoweredGraph::default();
        let mut immediates: SmallVec<_, 4> = graph.immediates.iter().map(|_| None).collect();
        let mut results = SmallVec::<SmallVec<Held, 2>, 4>::new();
        for node in &graph.nodes {
            let (signature, effect) =
                (dataflow.signature(node.opcode), &dataflow.machine[node.opcode].effect);
            let mut stack = None;
            let mut leaves = SmallVec::<(Port, Word), 4>::new();
            for (&arg, &(port, slot)) in node.args.iter().zip(&signature.args) {
                match (arg, slot) {
                    (Value::Immediate(index), Slot::Immediate(kind, _)) => {
                        let var = &mut immediates[usize::from(index)];
                        let var = *var.get_or_insert_with(|| self.terms.var(kind.width));
                        leaves.push((port, var.into()));
                    }
                    _ => match self.held(dataflow.machine, &results, arg) {
                        Held::Term(term) => leaves.push((port, term)),
                        Held::Stack { popped, pushed } => stack = Some((popped, pushed)),
                    },
                }
            }
            let (mut popped, mut pushed) = stack.unwrap_or_default();
            for &(port, leaf) in effect.reads.iter().filter(|read| matches!(read.0, Port::Stack(_)))
            {
                let top = pushed.pop().unwrap_or_else(|| {
                    popped += 1;
                    self.slot(popped - 1, effect.terms.width(leaf))
                });
                leaves.push((port, top.into()));
            }
            let arg = |read: &(Port, _)| {
                leaves.iter().find(|given| given.0 == read.0).expect("an argument").1
            };
            let args: SmallVec<Word, 4> = effect.reads.iter().map(arg).collect();
            let applied =
                effect.apply(&mut self.terms, &args, |terms, width| terms.constant(0, width));
            lowered.care = self.terms.both(lowered.care, applied.defined);
            let mut written = SmallVec::new();
            for (&(port, _), &word) in effect.writes.iter().zip(&applied.writes) {
                if let Port::Stack(_) = port {
                    pushed.push(word.value)
                } else {
                    written.push(Held::Term(word))
                }
                lowered.inner.extend((!self.terms[word.value].is_memory()).then_some(word.value));
            }
            let address = |&access: &TermId| self.terms[access].operands()[1];
            lowered.inner.extend(applied.accesses.iter().map(address));
            if written.len() < signature.results.len() {
                written.push(Held::Stack { popped, pushed });
            }
            results.push(written);
        }
        for &output in &graph.outputs {
            let output = match self.held(dataflow.machine, &results, output) {
                Held::Term(word) => {
                    lowered.care = self.terms.both(lowered.care, word.sound);
                    word.value
                }
                Held::Stack { popped, pushed } => self.digest(popped, &pushed),
            };
            lowered.outputs.push(output);
        }
        lowered.immediates =
            immediates.into_iter().map(|var| var.unwrap_or_else(|| self.terms.var(64))).collect();
        lowered
    }

    /// Gives input n the values of unknown `naming[n]` of `block`. Stack slots have fixed unknowns.
    pub fn feed<L: Lane>(&self, evaluator: &mut Evaluator<L>, block: &Block<L>, naming: &[u8]) {
        for (var, unknown) in self.unknowns(naming) {
            evaluator.set(var, block.lanes(self.terms.width(var), unknown));
        }
    }

    /// Each variable that tests give a value, and which unknown of a block it is.
    pub fn unknowns(&self, naming: &[u8]) -> impl Iterator<Item = (TermId, usize)> {
        let named = self.inputs.iter().zip(naming);
        let words = named.filter_map(|(&input, &name)| Some((input?, name.into())));
        let slots =
            self.slots.iter().zip(0..).map(|(&var, depth)| (var, Self::slot_unknown(depth)));
        words.filter(|&(input, _)| !self.terms[input].is_memory()).chain(slots)
    }

    /// Which unknown of a block the value at `depth` in the stack is.
    pub fn slot_unknown(depth: usize) -> usize {
        UNKNOWNS - 1 - depth % UNKNOWNS
    }

    fn held(&mut self, machine: &Machine, results: &[SmallVec<Held, 2>], value: Value) -> Held {
        match value {
            Value::Input(input) => self.inputs[usize::from(input)]
                .map_or(Held::Stack { popped: 0, pushed: SmallVec::new() }, |term| {
                    Held::Term(term.into())
                }),
            Value::Result(node, result) => results[usize::from(node)][usize::from(result)].clone(),
            Value::Zero(file) => Held::Term(self.terms.constant(0, machine[file].width).into()),
            Value::Immediate(_) => unreachable!("an immediate fills only an immediate's slot"),
        }
    }

    fn slot(&mut self, depth: usize, width: Width) -> TermId {
        while self.slots.len() <= depth {
            self.slots.push(self.terms.var(width));
        }
        self.slots[depth]
    }

    /// A hash of how the stack has changed, which is 0 if it has not.
    fn digest(&mut self, popped: usize, pushed: &[TermId]) -> TermId {
        let width = pushed.first().map_or(0, |&top| self.terms.width(top)).max(32);
        let growth = pushed.len().wrapping_sub(popped) as u32;
        let mut sum = self.terms.constant(growth.wrapping_mul(0x9e37_79b9).into(), width);
        for (&value, height) in pushed.iter().zip(-(popped as i64)..) {
            let old = (height < 0).then(|| self.slot(!height as usize, self.terms.width(value)));
            let terms = &mut self.terms;
            let change = old.map_or(value, |old| terms.binary(BinaryOp::Xor, value, old));
            let key = terms.constant((height as u64).mix() | 1, width);
            let (wide, half) =
                (terms.zero_extend(change, width), terms.constant(u64::from(width / 2), width));
            let high = terms.binary(BinaryOp::LShr, wide, half);
            let folded = terms.binary(BinaryOp::Xor, wide, high);
            let keyed = terms.binary(BinaryOp::Mul, folded, key);
            sum = terms.binary(BinaryOp::Add, sum, keyed);
        }
        sum
    }
}
