//! Random terms, and questions about them whose answers are known by brute force.

use fastrand::Rng;
use synth_term::{
    BinaryOp, CompareOp, MemoryId, Question, Term, TermId, Terms, UnaryOp, Valuation, Width, mask,
};

/// Terms that share operands freely.
pub struct Pool {
    pub terms: Terms,
    pub words: Vec<TermId>,
    memories: Vec<TermId>,
    width: Width,
    /// A few operators, so that pools differ in kind and identities turn up.
    operators: Vec<BinaryOp>,
    rng: Rng,
}

impl Pool {
    /// A pool with about ten bits of input.
    pub fn tiny(seed: u64) -> Pool {
        Pool::new(seed, [2, 3, 4, 4, 5, 8][seed as usize % 6], 45)
    }

    pub fn new(seed: u64, width: Width, size: usize) -> Pool {
        use BinaryOp::*;
        let mut rng = Rng::with_seed(seed);
        let common = [Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr];
        let choices = [&common[..], &common, &BinaryOp::ALL].concat();
        let operators = (0..rng.usize(3..9)).map(|_| choices[rng.usize(..choices.len())]).collect();
        let mut terms = Terms::default();
        let (vars, memory) = match width {
            2 => (2, Some((2, 1))),
            3 => (3, None),
            4 | 5 => (2, None),
            8 => (1, None),
            _ => (3, rng.bool().then_some((width, [8, width][rng.usize(..2)]))),
        };
        let words = (0..vars).map(|_| terms.var(width)).collect();
        let memories = memory.map(|(address, cell)| terms.memory(MemoryId(0), address, cell));
        let mut pool =
            Pool { terms, words, memories: memories.into_iter().collect(), width, operators, rng };
        for _ in 0..size {
            let word = pool.grow();
            pool.words.push(word);
        }
        pool
    }

    pub fn all_inputs(&self) -> impl Iterator<Item = Valuation> {
        Pool::inputs_of(&self.terms)
    }

    /// Every value of every variable and every cell.
    pub fn inputs_of(terms: &Terms) -> impl Iterator<Item = Valuation> {
        let mut cells = Vec::new();
        for id in terms.ids() {
            if let Term::Memory(memory, bits) = terms[id] {
                cells.extend((0..=mask(bits)).map(|address| ((memory, address), terms.width(id))));
            }
        }
        let vars = || terms.vars().iter().map(|&var| terms.width(var));
        let total = vars().chain(cells.iter().map(|&(_, width)| width)).sum();
        (0..=mask(total)).map(move |mut bits| {
            let mut take = |width| {
                let value = bits & mask(width);
                bits >>= width;
                value
            };
            let vars = vars().map(&mut take).collect();
            Valuation {
                vars,
                cells: cells.iter().map(|&(cell, width)| (cell, take(width))).collect(),
            }
        })
    }

    /// Questions that hold or nearly do, each with the number of inputs that refute it.
    pub fn close_questions(mut self) -> Vec<(Question, usize)> {
        let assumptions: Vec<TermId> =
            (0..self.rng.usize(..4).saturating_sub(1)).map(|_| self.condition()).collect();
        let inputs: Vec<Valuation> = self.all_inputs().collect();
        let mut runs: Vec<_> = inputs.iter().map(|inputs| self.terms.evaluate(inputs)).collect();
        runs.retain(|values| assumptions.iter().all(|&bit| values.word(bit) == 1));
        let mut close = Vec::new();
        for group in [&self.words, &self.memories] {
            for (index, &a) in group.iter().enumerate() {
                for &b in group[..index].iter().filter(|&&b| b != a) {
                    let misses = runs.iter().filter(|values| !values.equal(a, b));
                    let misses = misses.take(runs.len() / 8 + 2).count();
                    if misses <= runs.len() / 8 + 1 {
                        close.push((misses, a, b));
                    }
                }
            }
        }
        self.rng.shuffle(&mut close);
        let (true_claims, mut misses): (Vec<_>, Vec<_>) =
            close.into_iter().partition(|pair| pair.0 == 0);
        misses.sort_by_key(|pair| pair.0);
        let question = |&(misses, a, b): &(usize, TermId, TermId)| {
            let (terms, assumptions) = (self.terms.clone(), assumptions.clone());
            (Question { terms, assumptions, pairs: vec![(a, b)] }, misses)
        };
        true_claims.iter().take(5).chain(misses.iter().take(5)).map(question).collect()
    }

    fn grow(&mut self) -> TermId {
        let (a, width) = (self.word(), self.width);
        let part = [self.rng.u32(1..width), width / 2][self.rng.usize(..2)];
        match self.rng.u32(..20) {
            0 => self.terms.unary(UnaryOp::ALL[self.rng.usize(..5)], a),
            1 => self.terms.unary(UnaryOp::ALL[self.rng.usize(..2)], a),
            2 => {
                let (bit, b) = (self.condition(), self.operand());
                let (a, b) = match self.terms[bit] {
                    Term::Compare(_, x, y) if self.rng.bool() => (x, y),
                    _ => (a, b),
                };
                self.terms.ite(bit, a, b)
            }
            3 => {
                let bit = self.condition();
                self.extend(bit)
            }
            4 => {
                let field = self.terms.extract(a, self.rng.u32(..=width - part), part);
                self.extend(field)
            }
            5 => {
                let b = self.word();
                let (high, low) =
                    (self.terms.extract(a, 0, part), self.terms.extract(b, part, width - part));
                self.terms.concat(high, low)
            }
            6 | 7 => {
                let b = self.operand();
                let [a, b] = [a, b].map(|word| self.terms.extract(word, 0, part));
                let narrow = self.binary(a, b);
                self.extend(narrow)
            }
            8..12 if !self.memories.is_empty() => self.access(a),
            _ => {
                let b = self.operand();
                self.binary(a, b)
            }
        }
    }

    fn access(&mut self, value: TermId) -> TermId {
        let memory = self.memories[self.memories.len().saturating_sub(self.rng.usize(1..3))];
        let base =
            if self.rng.u32(..8) == 0 { self.word() } else { self.words[self.rng.usize(..2)] };
        let offset = self.terms.constant(self.rng.i64(-3..10) as u64, self.width);
        let address = self.terms.binary(BinaryOp::Add, base, offset);
        let cell = self.terms.width(memory);
        let size = cell * self.rng.u32(1..=self.width / cell);
        if self.rng.bool() {
            let value = self.terms.extract(value, 0, size);
            self.memories.push(self.terms.store(memory, address, value));
        }
        let loaded = self.terms.load(memory, address, size);
        self.extend(loaded)
    }

    fn condition(&mut self) -> TermId {
        let (a, b) = (self.word(), self.operand());
        let (a, b) = if self.rng.u32(..4) == 0 { (b, a) } else { (a, b) };
        let bit = self.terms.compare(CompareOp::ALL[self.rng.usize(..3)], a, b);
        if self.rng.u32(..4) == 0 { self.terms.unary(UnaryOp::Not, bit) } else { bit }
    }

    fn binary(&mut self, a: TermId, b: TermId) -> TermId {
        self.terms.binary(self.operators[self.rng.usize(..self.operators.len())], a, b)
    }

    fn extend(&mut self, a: TermId) -> TermId {
        let extend = if self.rng.bool() { Terms::sign_extend } else { Terms::zero_extend };
        extend(&mut self.terms, a, self.width)
    }

    fn word(&mut self) -> TermId {
        let count = self.words.len();
        let start = if self.rng.bool() { count.saturating_sub(4) } else { 0 };
        self.words[self.rng.usize(start..count)]
    }

    fn operand(&mut self) -> TermId {
        let count = self.rng.u32(..=self.width);
        let value = match self.rng.u32(..12) {
            0 | 1 => count.into(),
            2 => mask(count),
            3 => !mask(count),
            4 => 1u64.unbounded_shl(count),
            5 => self.rng.u64(..),
            _ => return self.word(),
        };
        self.terms.constant(value, self.width)
    }
}
