//! Normal forms on words. Most true claims end here, with both sides the same term.
//!
//! Each term gets a [`Form`]: an ANF of bitwise logic ([`anf`]), or a polynomial ([`sum`]), over
//! atoms that are themselves normal terms. The forms are not complete, and need not be: equal
//! words that end up different are left to later stages.

mod anf;
mod atoms;
mod compare;
mod convert;
mod expand;
mod facts;
mod memory;
mod operators;
mod sum;

use std::rc::Rc;

use anf::Anf;
use atoms::{AtomKind, Atoms};
use memory::WriteLog;
use rustc_hash::FxHashMap;
use sum::Sum;
use synth_term::budget::{Budget, Limit, Meter, Ticks};
use synth_term::{CompareOp, Question, Term, TermId, Terms, UnaryOp, Width, mask};

use crate::config::CONFIG;

/// A question with the same variables and the same counterexamples. It has no pairs if
/// nothing is left to prove.
pub fn normalise(question: &Question, meter: &Meter) -> Result<Question, Limit> {
    let mut normaliser = Normaliser::new(&question.terms);
    let mut assumptions = Vec::new();
    let mut bits = question.terms.conjuncts(&question.assumptions);
    // Equalities, which teach most, go first.
    bits.sort_by_key(|&bit| !matches!(question.terms[bit], Term::Compare(CompareOp::Eq, ..)));
    for bit in bits {
        normaliser.visit([bit], meter)?;
        let normal = normaliser.assume(bit);
        match normaliser.atoms.terms.as_const(normal) {
            Some(0) => return Ok(Question::default()),
            Some(_) => {}
            None => assumptions.push(normal),
        }
    }
    let open = || question.pairs.iter().filter(|(a, b)| a != b);
    normaliser.visit(open().flat_map(|&(a, b)| [a, b]), meter)?;
    let pairs = open().filter_map(|&(a, b)| normaliser.residue(a, b)).collect();
    Ok(Question { terms: normaliser.atoms.terms, assumptions, pairs })
}

pub fn simplify(terms: &Terms, roots: &[TermId]) -> (Terms, Vec<TermId>) {
    let (mut normaliser, unlimited) = (Normaliser::new(terms), Budget::default());
    let visited = normaliser.visit(roots.iter().copied(), &Meter::new(&unlimited));
    visited.expect("there is no limit");
    let roots = roots.iter().map(|&root| normaliser.term(root)).collect();
    (normaliser.atoms.terms, roots)
}

/// A word, in whichever form its last operator gave it. `Anf` has no position beyond the
/// word's width; `Sum` is right modulo 2 to that width.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Form {
    Anf(Anf),
    Sum(Sum),
}

impl Form {
    fn constant(value: u64) -> Form {
        Form::Anf(Anf::constant(value))
    }

    fn of_sum(sum: &Sum, width: Width) -> Form {
        let sum = sum.reduce(width);
        if sum.varying().is_empty() { Form::constant(sum.constant_part()) } else { Form::Sum(sum) }
    }

    fn as_const(&self) -> Option<u64> {
        match self {
            Form::Anf(bits) => bits.as_const(),
            Form::Sum(_) => None,
        }
    }

    fn truncate(&self, width: Width) -> Form {
        match self {
            Form::Anf(bits) => Form::Anf(bits.keep(mask(width))),
            Form::Sum(sum) => Form::of_sum(sum, width),
        }
    }
}

/// Gives forms to the terms of one arena, and writes them into another.
struct Normaliser<'a> {
    source: &'a Terms,
    atoms: Atoms,
    /// By source term. Only what the last visit reached is meaningful.
    forms: Vec<Form>,
    memories: FxHashMap<TermId, Rc<WriteLog>>,
    /// Source terms that an assumption equates with a constant.
    pinned: FxHashMap<TermId, u64>,
}

impl<'a> Normaliser<'a> {
    fn new(source: &'a Terms) -> Self {
        let widest = source.ids().map(|id| source.width(id)).max().unwrap_or(1);
        let mut atoms = Atoms::new(widest, 2 * source.ids().len());
        for &var in source.vars() {
            atoms.terms.var(source.width(var));
        }
        let forms = Vec::with_capacity(source.ids().len());
        Normaliser { source, atoms, forms, memories: <_>::default(), pinned: <_>::default() }
    }

    /// The normal term for a source term that has been visited.
    fn term(&mut self, id: TermId) -> TermId {
        if self.source[id].is_memory() {
            return self.memories[&id].term(&mut self.atoms);
        }
        let bits = self.anf(id);
        self.atoms.term(&bits, self.source.width(id))
    }

    /// Gives a form to everything under `roots`, afresh.
    fn visit(
        &mut self,
        roots: impl IntoIterator<Item = TermId>,
        meter: &Meter,
    ) -> Result<(), Limit> {
        let reached = self.source.reachable(roots);
        meter.charge(reached.len() as Ticks * 5)?;
        self.forms.clear();
        for id in self.source.ids() {
            if !reached[id.index()] {
                self.forms.push(Form::constant(0));
                continue;
            }
            let form = match self.pinned.get(&id) {
                Some(&value) => Form::constant(value),
                None => self.form(id),
            };
            self.atoms.steps += match &form {
                Form::Anf(bits) => bits.products().len(),
                Form::Sum(sum) => sum.monomials().len(),
            };
            self.forms.push(form);
            meter.charge(
                (1 + std::mem::take(&mut self.atoms.steps)) as Ticks * CONFIG.ticks_per_normal_step,
            )?;
        }
        Ok(())
    }

    fn form(&mut self, id: TermId) -> Form {
        let Normaliser { source, atoms, forms, memories, .. } = self;
        let width = source.width(id);
        let form = |id: TermId| &forms[id.index()];
        let anf = |atoms: &mut Atoms, id| atoms.anf(form(id), source.width(id));
        Form::Anf(match source[id] {
            Term::Const(value) => Anf::constant(value),
            Term::Var(var) => {
                atoms.opaque(atoms.terms.vars()[var.index()], AtomKind::Opaque, mask(width))
            }
            Term::Unary(op, a) => return atoms.unary(op, form(a), width),
            Term::Binary(op, a, b) => return atoms.binary(op, form(a), form(b), width),
            Term::Compare(CompareOp::Eq, count, one)
                if let Term::Unary(UnaryOp::Popcount, word) = source[count]
                    && source.as_const(one) == Some(1) =>
            {
                atoms.is_power_of_two(form(word), source.width(word))
            }
            Term::Compare(op, a, b) => atoms.compare(op, form(a), form(b), source.width(a)),
            Term::Ite(bit, a, b) => return self.select(bit, a, b),
            Term::Extract(a, 0) => return form(a).truncate(width),
            Term::Extract(a, low) => anf(atoms, a).field(low, width),
            Term::ZeroExtend(a) => anf(atoms, a),
            Term::SignExtend(a) => anf(atoms, a).sign_extend(source.width(a), width),
            Term::Concat(high, low) => {
                let (above, below) = (anf(atoms, high), anf(atoms, low));
                atoms.logic(above.raise(source.width(low), width), below, Anf::xor)
            }
            Term::Load(memory, address) => memories[&memory].load(atoms, form(address), width),
            Term::Memory(memory, address_width) => {
                let start = atoms.terms.memory(memory, address_width, width);
                memories.insert(id, Rc::new(WriteLog::new(start, address_width, width)));
                Anf::default()
            }
            Term::Store(earlier, address, value) => {
                let (mut memory, stored) =
                    (WriteLog::clone(&memories[&earlier]), anf(atoms, value));
                memory.store(atoms, form(address), &stored, source.width(value));
                memories.insert(id, Rc::new(memory));
                Anf::default()
            }
        })
    }

    /// A minimum or maximum can compare its operands either way round. This picks one way.
    fn select(&mut self, bit: TermId, a: TermId, b: TermId) -> Form {
        let (width, condition) = (self.source.width(a), self.source[bit]);
        let mut rank = |id: TermId| (self.forms[id.index()].as_const().is_some(), self.term(id));
        if let Term::Compare(op @ (CompareOp::ULt | CompareOp::SLt), x, y) = condition
            && [(a, b), (b, a)].contains(&(x, y))
            && rank(x) > rank(y)
        {
            let [x, y, a, b] = [x, y, a, b].map(|id| &self.forms[id.index()]);
            let reversed = Form::Anf(self.atoms.compare(op, y, x, width));
            return self.atoms.select(&reversed, b, a, width);
        }
        let [bit, a, b] = [bit, a, b].map(|id| &self.forms[id.index()]);
        self.atoms.select(bit, a, b, width)
    }

    /// Takes a visited bit to be 1 from now on. Returns its normal term from before that.
    fn assume(&mut self, bit: TermId) -> TermId {
        let (normal, form) = (self.term(bit), self.anf(bit));
        self.atoms.assume(&form);
        if let Term::Compare(CompareOp::Eq, word, value) = self.source[bit]
            && let Some(value) = self.source.as_const(value)
        {
            if let Term::Unary(op @ (UnaryOp::Ctz | UnaryOp::Clz), counted) = self.source[word] {
                let bits = self.anf(counted);
                self.atoms.assume_zero_count(op, &bits, self.source.width(word), value);
            }
            self.pinned.insert(word, value);
        }
        normal
    }

    /// What is left to prove of a pair, if anything.
    fn residue(&mut self, a: TermId, b: TermId) -> Option<(TermId, TermId)> {
        let (left, right) = if self.source[a].is_memory() {
            let (a, b) = (self.term(a), self.term(b));
            let terms = &self.atoms.terms;
            match (terms[a], terms[b]) {
                (Term::Store(m, p, x), Term::Store(n, q, y))
                    if (m, p, terms.width(x)) == (n, q, terms.width(y)) =>
                {
                    (x, y)
                }
                _ => (a, b),
            }
        } else {
            let (width, atoms) = (self.source.width(a), &mut self.atoms);
            let (a, b) = (&self.forms[a.index()], &self.forms[b.index()]);
            if a == b {
                return None;
            }
            let (left, right) = atoms.cancel(a, b, width);
            let (left, right) = (atoms.term(&left, atoms.width), atoms.term(&right, atoms.width));
            if left != right && atoms.expand_alike(a, b, width) {
                return None;
            }
            (left, right)
        };
        (left != right).then_some((left, right))
    }

    fn anf(&mut self, id: TermId) -> Anf {
        self.atoms.anf(&self.forms[id.index()], self.source.width(id))
    }
}
