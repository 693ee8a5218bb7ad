//! The arena of normal terms, and how forms are written into it.
//!
//! Every atom has one width, the widest in the question, and narrower words are masked
//! from it. So `x + y` is one atom whether 8 or 64 of its bits are wanted. Writing a form is
//! deterministic and the arena is hash-consed, so equal forms get equal ids.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use synth_term::{BinaryOp, Term, TermId, Terms, UnaryOp, Width, mask, to_signed};

use super::Form;
use super::anf::{Anf, BitSource, Product, Tap};
use super::facts::ProductFact;
use super::sum::{Monomial, Sum};

/// How a term that forms refer to was made.
#[derive(Clone)]
pub enum AtomKind {
    /// A variable, or an operator that no form describes.
    Opaque,
    Anf(Rc<Anf>),
    /// Its coefficients are sign-extended to 64 bits.
    Sum(Rc<Sum>),
    /// 1 if the word is 0, else 0.
    ZeroTest(Rc<Anf>),
    /// 1 if the first word is below the second, else 0.
    Below(Rc<[Anf; 2]>),
    /// What is left over by this division.
    Remainder(Rc<(BinaryOp, Form, Form)>),
}

#[derive(Clone)]
pub struct Atom {
    pub kind: AtomKind,
    /// The bits that may be set.
    pub possible: u64,
    /// Nothing is gained by narrowing it to this many bits or more.
    pub narrowest: Width,
}

pub struct Atoms {
    pub terms: Terms,
    /// The width of every atom.
    pub width: Width,
    /// What the assumptions say that some atoms equal.
    pub facts: FxHashMap<TermId, Anf>,
    /// What the assumptions say that some products equal.
    pub products: Vec<ProductFact>,
    /// The low bits of atoms, as far as they have been asked for.
    pub narrowed: FxHashMap<(TermId, Width), Form>,
    /// How many narrowings are in progress, one inside another.
    pub depth: u32,
    /// How many products and monomials have been handled, as a measure of work.
    pub steps: usize,
    table: Vec<Option<Atom>>,
}

impl std::ops::Index<TermId> for Atoms {
    type Output = Atom;

    fn index(&self, id: TermId) -> &Atom {
        self.get(id).expect("forms refer only to recorded atoms")
    }
}

impl Atoms {
    pub fn new(width: Width, capacity: usize) -> Self {
        Atoms {
            terms: Terms::with_capacity(capacity),
            width,
            facts: FxHashMap::default(),
            products: Vec::new(),
            narrowed: FxHashMap::default(),
            depth: 0,
            steps: 0,
            table: Vec::with_capacity(capacity),
        }
    }

    pub fn get(&self, id: TermId) -> Option<&Atom> {
        self.table.get(id.index())?.as_ref()
    }

    /// Notes how `id` was made, unless that is known.
    pub fn record(&mut self, id: TermId, atom: Atom) {
        if self.table.len() <= id.index() {
            self.table.resize(id.index() + 1, None);
        }
        let narrowest = atom.narrowest;
        let known = self.table[id.index()].get_or_insert(atom);
        known.narrowest = known.narrowest.min(narrowest);
    }

    /// The form of a term that is not looked into, and can only have the bits `possible`.
    pub fn opaque(&mut self, id: TermId, kind: AtomKind, possible: u64) -> Anf {
        let id = self.terms.zero_extend(id, self.width);
        self.record(id, Atom { kind, possible, narrowest: 0 });
        self.facts.get(&id).cloned().unwrap_or_else(|| Anf::atom(id, possible))
    }

    /// A factor with the value of `bits`, which is in normal form down to `narrowest` bits.
    pub fn factor(&mut self, bits: &Anf, narrowest: Width) -> TermId {
        let id = self.write(bits);
        if let Some(Some(known)) = self.table.get_mut(id.index()) {
            known.narrowest = known.narrowest.min(narrowest);
        } else {
            let kind = AtomKind::Anf(Rc::new(bits.clone()));
            self.record(id, Atom { kind, possible: bits.support(), narrowest });
        }
        id
    }

    /// The bits of a factor.
    pub fn anf_of_factor(&self, factor: TermId) -> Anf {
        match &self[factor].kind {
            AtomKind::Anf(bits) => Anf::clone(bits),
            _ => Anf::atom(factor, self[factor].possible),
        }
    }

    /// A term of `width` bits for `bits`.
    pub fn term(&mut self, bits: &Anf, width: Width) -> TermId {
        if let Some(value) = bits.as_const() {
            return self.terms.constant(value, width);
        }
        let narrowed = self.narrow_atoms(bits.clone());
        let opened = self.open(&narrowed, width);
        let wide = self.write(&opened);
        match self.terms[wide] {
            Term::ZeroExtend(inner) if self.terms.width(inner) == width => inner,
            _ => self.terms.extract(wide, 0, width),
        }
    }

    /// The simplest word with the same low `width` bits: a mask that reaches the top is extended.
    pub fn open(&self, bits: &Anf, width: Width) -> Anf {
        bits.remask(|product| {
            let reaches_top = product.mask >> (width - 1) & 1 == 1;
            product.mask | if reaches_top { self.extent(product) & !mask(width) } else { 0 }
        })
    }

    /// The term for a polynomial. The constant comes last, so an address shows its offset.
    pub fn write_sum(&mut self, sum: &Sum) -> TermId {
        self.steps += sum.monomials().len();
        let is_negative = |monomial: &&Monomial| (monomial.coefficient as i64) < 0;
        let (added, taken) = (sum.varying().iter(), sum.varying().iter());
        let mut total = None;
        for monomial in added.filter(|monomial| !is_negative(monomial)) {
            let part = self.write_monomial(monomial);
            total = Some(self.join(BinaryOp::Add, total, part));
        }
        for monomial in taken.filter(is_negative) {
            let part = self.write_monomial(&monomial.with(monomial.coefficient.wrapping_neg()));
            let from = total.unwrap_or_else(|| self.constant(0));
            total = Some(self.terms.binary(BinaryOp::Sub, from, part));
        }
        match total {
            Some(total) if sum.constant_part() == 0 => total,
            _ => {
                let constant = self.constant(sum.constant_part());
                self.join(BinaryOp::Add, total, constant)
            }
        }
    }

    /// The least and greatest values of `sum` over the integers, if they are of modest size.
    pub fn range(&self, sum: &Sum) -> Option<(i64, i64)> {
        let constant = sum.constant_part() as i64;
        sum.varying().iter().try_fold((constant, constant), |(low, high), monomial| {
            let mut factors = monomial.factors.iter();
            let extreme = factors.try_fold(monomial.coefficient as i64, |product, &factor| {
                product.checked_mul(self[factor].possible.try_into().ok()?)
            })?;
            Some((low.checked_add(extreme.min(0))?, high.checked_add(extreme.max(0))?))
        })
    }

    fn write_monomial(&mut self, monomial: &Monomial) -> TermId {
        let mut product = None;
        for &factor in &monomial.factors {
            if self.exponent(factor).is_none() {
                product = Some(self.join(BinaryOp::Mul, product, factor));
            }
        }
        let zeros = monomial.coefficient.trailing_zeros();
        let odd = to_signed(monomial.coefficient, 64) >> zeros;
        if odd != 1 {
            let odd = self.constant(odd as u64);
            product = Some(self.join(BinaryOp::Mul, product, odd));
        }
        // A shifter is far smaller than a multiplier.
        for &factor in &monomial.factors {
            if let Some(count) = self.exponent(factor) {
                let shift = |value| self.terms.binary(BinaryOp::Shl, value, count);
                product = Some(product.map_or(factor, shift));
            }
        }
        self.slid(product.expect("the monomial is not constant"), -(zeros as i8))
    }

    /// `count`, if `factor` is `1 << count`.
    fn exponent(&self, factor: TermId) -> Option<TermId> {
        let Term::Binary(BinaryOp::Shl, one, count) = self.terms[factor] else { return None };
        (self.terms.as_const(one) == Some(1)).then_some(count)
    }

    /// The term for a word, exactly as it stands.
    pub fn write(&mut self, bits: &Anf) -> TermId {
        self.steps += bits.products().len();
        let products = bits.products();
        let mut whole = None;
        if products.iter().all(|product| product.sources.len() < 2) || products.len() == 1 {
            for product in products.iter().rev() {
                let part = self.write_product(product);
                whole = Some(self.join(BinaryOp::Xor, whole, part));
            }
            return whole.unwrap_or_else(|| self.constant(0));
        }
        let groups = bits.groups();
        if groups.len() == 1 {
            return self.write_factored(bits);
        }
        let constant = bits.known().certain;
        for group in groups.into_iter().chain((constant != 0).then_some(constant)) {
            let part = self.write(&bits.keep(group));
            whole = Some(self.join(BinaryOp::Xor, whole, part));
        }
        whole.expect("some product varies")
    }

    /// Pulls out the commonest source, which recovers the ors and selections that were
    /// multiplied out. SAT finds those much easier.
    fn write_factored(&mut self, bits: &Anf) -> TermId {
        let count = |source: &BitSource| {
            let users = bits.products().iter().filter(|product| product.sources.contains(source));
            (users.count(), matches!(source.tap, Tap::Fixed(_)))
        };
        let pivot = bits.sources().into_iter().max_by_key(count).expect("some product varies");
        let (if_clear, change) = bits.factor(pivot);
        let if_set = if_clear.xor(&change);
        let pivot = self.write_source(pivot);
        let selects = if_set.products().len() < change.products().len();
        let selected = self.write(if selects { &if_set } else { &change });
        let selected = self.terms.binary(BinaryOp::And, pivot, selected);
        if if_clear.support() == 0 {
            return selected;
        }
        let base = self.write(&if_clear);
        if !selects {
            return self.terms.binary(BinaryOp::Xor, selected, base);
        }
        let clear = self.terms.unary(UnaryOp::Not, pivot);
        let base = self.terms.binary(BinaryOp::And, clear, base);
        self.terms.binary(BinaryOp::Or, selected, base)
    }

    fn write_product(&mut self, product: &Product) -> TermId {
        let mut whole = None;
        for &source in &product.sources {
            let part = self.write_source(source);
            whole = Some(self.join(BinaryOp::And, whole, part));
        }
        match whole {
            Some(whole) if self.extent(product) & !product.mask == 0 => whole,
            _ => {
                let mask = self.constant(product.mask);
                self.join(BinaryOp::And, whole, mask)
            }
        }
    }

    fn write_source(&mut self, BitSource { tap, atom }: BitSource) -> TermId {
        match tap {
            Tap::Sliding(offset) => self.slid(atom, offset),
            Tap::Fixed(bit) => {
                let bit = self.terms.extract(atom, bit.into(), 1);
                self.terms.sign_extend(bit, self.width)
            }
        }
    }

    /// The positions at which a product could be set if it had no mask.
    pub fn extent(&self, product: &Product) -> u64 {
        let positions = |source: &BitSource| source.positions_of(self[source.atom].possible);
        product.sources.iter().map(positions).fold(mask(self.width), |all, some| all & some)
    }

    fn slid(&mut self, word: TermId, offset: i8) -> TermId {
        if offset == 0 {
            return word;
        }
        let count = self.constant(offset.unsigned_abs().into());
        self.terms.binary(if offset > 0 { BinaryOp::LShr } else { BinaryOp::Shl }, word, count)
    }

    fn join(&mut self, op: BinaryOp, so_far: Option<TermId>, next: TermId) -> TermId {
        so_far.map_or(next, |so_far| self.terms.binary(op, so_far, next))
    }

    pub fn constant(&mut self, value: u64) -> TermId {
        self.terms.constant(value, self.width)
    }
}
