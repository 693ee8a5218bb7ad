//! Bit-blasting: a question as gates, term by term, with no reasoning on words.
//!
//! Stores are taken out first. Each cell read from a start memory is then a new input, unless
//! its address equals that of an earlier read (Ackermann's reduction).

use rustc_hash::FxHashMap;
use synth_term::budget::{Limit, Meter, Ticks};
use synth_term::{BinaryOp, CompareOp, MemoryId, Question, Term, TermId, Terms, Valuation};

use crate::attempt::Summary;
use crate::config::CONFIG;
use crate::gates::{Bus, Gates, Wire};
use crate::stores;

/// A question is refuted when `assumed` and any of `differences` are true.
pub struct Circuit {
    pub gates: Gates,
    pub assumed: Wire,
    /// One for each bit of each pair, low bits first.
    pub differences: Vec<Wire>,
    /// The inputs of each variable; none if the question does not use it.
    vars: Vec<Bus>,
    reads: Vec<Read>,
}

/// A cell of a start memory. `value` counts only if no earlier read has the same address.
struct Read {
    memory: MemoryId,
    address: Bus,
    value: Bus,
}

impl Circuit {
    pub fn new(question: &Question, meter: &Meter) -> Result<Circuit, Limit> {
        if stores::are_in(question) {
            return Circuit::new(&stores::eliminate(question, meter)?, meter);
        }
        let terms = &question.terms;
        let mut blaster = Blaster {
            terms,
            meter,
            gates: Gates::new(),
            charged: 0,
            buses: Vec::with_capacity(terms.ids().len()),
            cells: FxHashMap::default(),
            reads: Vec::new(),
        };
        let used = terms.reachable(question.roots());
        for id in terms.ids() {
            let bus = if used[id.index()] { blaster.term(id)? } else { Bus::new() };
            blaster.buses.push(bus);
        }
        let Blaster { mut gates, buses, reads, .. } = blaster;
        let differ = |&(a, b): &(TermId, TermId)| {
            gates.binary(BinaryOp::Xor, &buses[a.index()], &buses[b.index()])
        };
        let differences = question.pairs.iter().flat_map(differ).collect();
        let assumed = !gates.any(question.assumptions.iter().map(|bit| !buses[bit.index()][0]));
        let vars = terms.vars().iter().map(|var| buses[var.index()].clone()).collect();
        Ok(Circuit { gates, assumed, differences, vars, reads })
    }

    /// The wire that is true exactly when the question is refuted.
    pub fn refuted(&mut self) -> Wire {
        let differs = self.gates.any(self.differences.iter().copied());
        self.gates.and(self.assumed, differs)
    }

    /// The words and cells that an assignment to the input gates stands for.
    pub fn valuation(&self, is_true: impl Fn(usize) -> bool) -> Valuation {
        let values = self.gates.simulate(|input| u64::from(is_true(input)));
        let word = |bus: &Bus| bus.iter().rfold(0, |high, bit| high << 1 | bit.read(&values) & 1);
        let latest_first = self.reads.iter().rev();
        let mut inputs =
            Valuation { vars: self.vars.iter().map(word).collect(), ..Valuation::default() };
        for read in latest_first {
            inputs.cells.insert((read.memory, word(&read.address)), word(&read.value));
        }
        inputs
    }
}

impl Summary for Circuit {
    fn summary(&self) -> String {
        format!("{} gates", self.gates.all().len())
    }
}

struct Blaster<'a> {
    terms: &'a Terms,
    meter: &'a Meter<'a>,
    gates: Gates,
    /// How many gates the meter has been told of.
    charged: usize,
    /// By term; empty for a memory.
    buses: Vec<Bus>,
    /// What a start memory holds at an address.
    cells: FxHashMap<(MemoryId, Bus), Bus>,
    reads: Vec<Read>,
}

impl Blaster<'_> {
    fn term(&mut self, id: TermId) -> Result<Bus, Limit> {
        let width = self.terms.width(id) as usize;
        let Blaster { gates, buses, .. } = self;
        let bus = |id: TermId| &buses[id.index()][..];
        let result = match self.terms[id] {
            Term::Const(value) => Gates::constant(value, width),
            Term::Var(_) => self.inputs(width),
            Term::Unary(op, a) => gates.unary(op, bus(a)),
            Term::Binary(op, a, b) => gates.binary(op, bus(a), bus(b)),
            Term::Compare(op, a, b) => vec![gates.compare(op, bus(a), bus(b))],
            Term::Ite(bit, a, b) => gates.select(bus(bit)[0], bus(a), bus(b)),
            Term::Extract(a, low) => bus(a)[low as usize..][..width].to_vec(),
            Term::ZeroExtend(a) => Gates::extend(bus(a), width, false),
            Term::SignExtend(a) => Gates::extend(bus(a), width, true),
            Term::Concat(high, low) => [bus(low), bus(high)].concat(),
            Term::Memory(..) | Term::Store(..) => Bus::new(),
            Term::Load(memory, address) => {
                let (address, cell) = (bus(address).to_vec(), self.terms.width(memory) as usize);
                let mut loaded = Bus::new();
                for distance in 0..width / cell {
                    let distance = Gates::constant(distance as u64, address.len());
                    let address = self.gates.binary(BinaryOp::Add, &address, &distance);
                    loaded.extend(self.start_cell(self.terms.memory_of(memory), &address, cell));
                }
                loaded
            }
        };
        self.charge()?;
        Ok(result)
    }

    fn start_cell(&mut self, memory: MemoryId, address: &Bus, width: usize) -> Bus {
        let key = (memory, address.clone());
        if let Some(known) = self.cells.get(&key) {
            return known.clone();
        }
        let value = self.inputs(width);
        let mut result = value.clone();
        for earlier in self.reads.iter().rev().filter(|read| read.memory == memory) {
            let same = self.gates.compare(CompareOp::Eq, &earlier.address, address);
            result = self.gates.select(same, &earlier.value, &result);
        }
        self.reads.push(Read { memory, address: address.clone(), value });
        self.cells.insert(key, result.clone());
        result
    }

    fn inputs(&mut self, width: usize) -> Bus {
        (0..width).map(|position| self.gates.input(position as u8)).collect()
    }

    fn charge(&mut self) -> Result<(), Limit> {
        let built = self.gates.all().len();
        let new = built - std::mem::replace(&mut self.charged, built);
        self.meter.charge((new as Ticks + 10) * CONFIG.ticks_per_built_gate)
    }
}
