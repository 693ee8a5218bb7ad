//! Loads a constant in few instructions, by a beam search backwards from it.
//!
//! A step back asks which word some instruction would turn into this one. The simplest words
//! are kept, until one instruction can make one of them from nothing.

use rustc_hash::FxHashSet;
use synth_isa::Operand;
use synth_isa::term::budget::{Limit, Meter};
use synth_isa::term::{Width, mask, to_signed};
use synth_program::{Class, Graph, Node, Slot, Value};

use super::backward::{Backward, Wanted, significant_bits};
use super::operation::{Operation, Operations, Price};
use crate::alphabet::Domain;
use crate::config::CONFIG;

/// An operation with at most one immediate. All its other arguments are one word.
#[derive(Clone, Copy)]
struct Form<'a> {
    operation: &'a Operation<'a>,
    immediate: Option<(usize, Domain)>,
}

/// Instructions that each read the result of the next, and the word that the last one reads.
#[derive(Clone)]
struct Chain<'a> {
    steps: Vec<(Form<'a>, u64)>,
    price: Price,
    word: u64,
}

/// The instructions that can build a constant in a register of one class.
pub struct Loader<'a> {
    forms: Vec<Form<'a>>,
    zero: Option<Value>,
    width: Width,
}

impl<'a> Loader<'a> {
    pub fn new(operations: &'a Operations<'a>, class: Class) -> Self {
        let Class::Register(file) = class else { unreachable!("only a register holds a constant") };
        let form = |operation: &'a Operation<'a>| {
            let args = operation.signature.args.iter().enumerate();
            let mut immediates = args.filter_map(|(slot, arg)| Some((slot, Domain::of(arg.1)?)));
            let immediate = immediates.next();
            (operation.plain == Some(class) && immediates.next().is_none())
                .then_some(Form { operation, immediate })
        };
        let registers = &operations.dataflow.machine[file];
        Loader {
            forms: operations.searched().filter_map(form).collect(),
            zero: registers.zero.map(|_| Value::Zero(file)),
            width: registers.width,
        }
    }

    /// Appends nodes to `graph` that compute `word` for less than `bound`, and gives the result.
    pub fn load(
        &self,
        word: u64,
        bound: Price,
        graph: &mut Graph,
        meter: &Meter<'_>,
    ) -> Result<Option<Value>, Limit> {
        if word == 0 && self.zero.is_some() {
            return Ok(self.zero);
        }
        let chain = self.chain(word, bound, meter)?;
        let bound = chain.as_ref().map_or(bound, |chain| chain.price);
        if let Some((form, [rest, low])) = self.halves(word, bound, meter)? {
            let args = [self.emit(&rest, graph), self.emit(&low, graph)];
            return Ok(Some(form.append(args.into_iter().collect(), graph)));
        }
        Ok(chain.map(|chain| self.emit(&chain, graph)))
    }

    fn chain(
        &self,
        word: u64,
        mut bound: Price,
        meter: &Meter<'_>,
    ) -> Result<Option<Chain<'a>>, Limit> {
        let cheapest = self.forms.iter().map(|form| form.operation.price).min().unwrap_or(bound);
        let (mut backward, mut seen) = (Backward::default(), FxHashSet::from_iter([word]));
        let (mut beam, mut best) = (vec![Chain { steps: Vec::new(), price: 0, word }], None);
        for _ in 0..CONFIG.constant_steps {
            for chain in &beam {
                meter.charge(40 * self.forms.len() as u64)?;
                if let Some(whole) =
                    self.start(chain, &mut backward).filter(|whole| whole.price < bound)
                {
                    bound = whole.price;
                    best = Some(whole);
                }
            }
            let mut earlier = Vec::new();
            for chain in &beam {
                let fits = |form: &&Form<'_>| chain.price + form.operation.price + cheapest < bound;
                for &form in self.forms.iter().filter(fits) {
                    for immediate in form.immediates_for(chain.word) {
                        meter.charge(60)?;
                        let mut words = form.operands_for(chain.word, immediate, &mut backward);
                        words.retain(|&word| seen.insert(word));
                        earlier.extend(words.iter().map(|&word| (chain, form, immediate, word)));
                    }
                }
            }
            // Half are kept for being short, and half for being short but for trailing zeros.
            let length = |word: u64| significant_bits(word, self.width);
            let mut next = Vec::new();
            for zeros_count in [true, false] {
                let span = |word: u64| length(word) - word.trailing_zeros().min(length(word));
                earlier.sort_by_key(|&(chain, form, _, word)| {
                    let bits = if zeros_count { length(word) } else { span(word) };
                    (chain.price + form.operation.price, bits, length(word))
                });
                let kept = earlier.drain(..earlier.len().min(CONFIG.constant_beam / 2));
                next.extend(
                    kept.map(|(chain, form, immediate, word)| chain.then(form, immediate, word)),
                );
            }
            beam = next;
        }
        Ok(best)
    }

    /// `chain` with the cheapest instruction that makes its word from nothing.
    fn start(&self, chain: &Chain<'a>, backward: &mut Backward) -> Option<Chain<'a>> {
        let starts =
            |form: &&Form<'a>| self.zero.is_some() || form.operation.reads().next().is_none();
        let made = |&form: &Form<'a>| {
            let (slot, domain) = form.immediate?;
            let whole = Wanted::new(chain.word, mask(self.width));
            let arg = |position| (position != slot).then_some(0);
            let wanted = backward.solve(form.operation, arg, whole)?;
            let is_free_count = domain.counts().is_some() && wanted.care == 0;
            let count = is_free_count.then(|| u64::from(chain.word.trailing_zeros()));
            let words = wanted.completions(domain.width()).chain(count);
            let mut words = words.filter_map(|word| domain.admit(word));
            Some((form, words.find(|&immediate| form.run(0, immediate, backward) == chain.word)?))
        };
        let options = self.forms.iter().filter(starts).filter_map(made);
        let (form, immediate) = options.min_by_key(|(form, _)| form.operation.price)?;
        Some(chain.then(form, immediate, 0))
    }

    /// A dense word is cheaper as two halves, joined by one instruction.
    fn halves(
        &self,
        word: u64,
        mut bound: Price,
        meter: &Meter<'_>,
    ) -> Result<Option<(Form<'a>, [Chain<'a>; 2])>, Limit> {
        let low = to_signed(word, self.width.div_ceil(2)) as u64 & mask(self.width);
        let joins = |form: &&Form<'a>| form.immediate.is_none() && form.operation.leaves.len() == 2;
        let cheapest = self.forms.iter().map(|form| form.operation.price).min().unwrap_or(bound);
        let is_worthwhile = low != word && 4 * cheapest < bound;
        let Some(low_chain) =
            is_worthwhile.then(|| self.chain(low, bound, meter)).transpose()?.flatten()
        else {
            return Ok(None);
        };
        let (mut backward, mut best) = (Backward::default(), None);
        for &form in self.forms.iter().filter(joins) {
            let arg = |position| (position == 1).then_some(low);
            let wanted = backward.solve(form.operation, arg, Wanted::new(word, mask(self.width)));
            let spent = low_chain.price + form.operation.price;
            if let Some(Wanted { bits, .. }) = wanted
                && bits.trailing_zeros() >= self.width / 2
                && spent < bound
                && backward.run(form.operation, |position| [bits, low][position]) == word
                && let Some(rest) = self.chain(bits, bound - spent, meter)?
            {
                bound = spent + rest.price;
                best = Some((form, [rest, low_chain.clone()]));
            }
        }
        Ok(best)
    }

    fn emit(&self, chain: &Chain<'_>, graph: &mut Graph) -> Value {
        let emit = |value: Option<Value>, &(form, immediate): &(Form<'_>, u64)| {
            let arg = |&(_, slot): &(_, Slot)| match slot {
                Slot::Value(_) => value.expect("a chain starts from nothing"),
                Slot::Immediate(..) => graph.add_immediate(Operand::Constant(immediate)),
            };
            let args = form.operation.signature.args.iter().map(arg).collect();
            Some(form.append(args, graph))
        };
        chain.steps.iter().rev().fold(self.zero, emit).expect("a chain has a step")
    }
}

impl<'a> Chain<'a> {
    fn then(&self, form: Form<'a>, immediate: u64, word: u64) -> Self {
        let steps = [&self.steps[..], &[(form, immediate)]].concat();
        Chain { steps, price: self.price + form.operation.price, word }
    }
}

impl Form<'_> {
    /// Adds a node to `graph`, and gives its result.
    fn append(&self, args: smallvec::SmallVec<Value, 4>, graph: &mut Graph) -> Value {
        graph.nodes.push(Node { opcode: self.operation.opcode, args, home: None });
        Value::Result(graph.nodes.len() as u16 - 1, 0)
    }

    fn is_immediate(&self, position: usize) -> bool {
        self.immediate.is_some_and(|(slot, _)| slot == position)
    }

    fn run(&self, word: u64, immediate: u64, backward: &mut Backward) -> u64 {
        let arg = |position| if self.is_immediate(position) { immediate } else { word };
        backward.run(self.operation, arg)
    }

    /// Every count, or else the immediates that account for the low bits of `result`.
    fn immediates_for(&self, result: u64) -> Vec<u64> {
        let Some((_, domain)) = self.immediate else { return vec![0] };
        let (least, values) =
            (domain.kind.min as u64, (domain.kind.max - domain.kind.min + 1) as u128);
        let congruent =
            |word: u64| least.wrapping_add((u128::from(word.wrapping_sub(least)) % values) as u64);
        match domain.counts() {
            Some(counts) => (0..counts).collect(),
            None => domain.select(
                [result, !result, result.wrapping_add(1), result.wrapping_neg()].map(congruent),
            ),
        }
    }

    /// Words that this turns into `result`.
    fn operands_for(&self, result: u64, immediate: u64, backward: &mut Backward) -> Vec<u64> {
        let width = self.operation.width();
        let arg = |position| self.is_immediate(position).then_some(immediate);
        let wanted = backward.solve(self.operation, arg, Wanted::new(result, mask(width)));
        let mut words: Vec<u64> = match wanted {
            // A word that is read twice, as in a multiple of itself, is found from its low end.
            Some(Wanted { care: 0, .. }) if self.immediate.is_none() => {
                let extend = |word: u64, bit: Width| {
                    let fits =
                        |&word: &u64| (self.run(word, 0, backward) ^ result) & mask(bit + 1) == 0;
                    [word, word | 1 << bit].into_iter().find(fits)
                };
                (0..width).try_fold(0, extend).into_iter().collect()
            }
            _ => wanted.iter().flat_map(|wanted| wanted.completions(width)).collect(),
        };
        words.retain(|&word| {
            self.operation.reads().next().is_some() && self.run(word, immediate, backward) == result
        });
        words
    }
}
