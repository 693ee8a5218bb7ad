//! Converts between ANF and polynomials. What one form cannot describe becomes an atom of it.
//!
//! Low bits of a sum depend only on low bits of its factors, so each atom is narrowed to the
//! bits that are used. That is what makes `addw` and `add` agree under a mask.

use std::rc::Rc;

use smallvec::SmallVec;
use synth_term::{TermId, Width, mask, to_signed};

use super::Form;
use super::anf::{Anf, BitSource, Tap, bit_length};
use super::atoms::{Atom, AtomKind, Atoms};
use super::sum::Sum;
use crate::config::CONFIG;

impl Atoms {
    /// The low `width` bits of a form.
    pub fn anf(&mut self, form: &Form, width: Width) -> Anf {
        match form {
            Form::Anf(bits) => bits.clone(),
            Form::Sum(sum) => self.anf_of_sum(sum, width),
        }
    }

    /// A sum that agrees with a form in its low `width` bits.
    pub fn sum(&mut self, form: &Form, width: Width) -> Sum {
        match form {
            Form::Anf(bits) => self.sum_of_anf(bits, width),
            Form::Sum(sum) => sum.clone(),
        }
    }

    pub fn anf_of_sum(&mut self, sum: &Sum, width: Width) -> Anf {
        let sum = self.narrow_factors(sum, width);
        let low = sum.constant_bits();
        if low >= width {
            return Anf::constant(sum.constant_part());
        }
        let (rest, rest_width) = (sum.map(|coefficient| coefficient >> low), width - low);
        let negative = rest.leads_negative(rest_width);
        let complement = rest.complement().reduce(rest_width);
        let (plain, inverted) = if negative { (complement, rest) } else { (rest, complement) };
        let (bits, invert) = if let Some(bits) = self.without_carries(&plain, rest_width) {
            (bits, negative)
        } else if let Some(bits) = self.without_carries(&inverted, rest_width) {
            (bits, !negative)
        } else {
            (self.atom_of_sum(&plain, rest_width), negative)
        };
        let flips = if invert { mask(rest_width) << low } else { 0 };
        let flips = flips | sum.constant_part() & mask(low);
        if low == 0 && flips == 0 { bits } else { bits.raise(low, width).flip(flips) }
    }

    /// The bits of a sum whose parts never carry into one another.
    pub fn without_carries(&mut self, sum: &Sum, width: Width) -> Option<Anf> {
        let constant = sum.constant_part();
        let is_bit = |factor: &TermId| width == 1 || self[*factor].possible == 1;
        let mut taken = constant;
        let mut places = SmallVec::<u64, 4>::new();
        for monomial in sum.varying() {
            let coefficient = monomial.coefficient;
            let mut words = monomial.factors.iter().filter(|factor| !is_bit(factor));
            let place = match (words.next(), words.next()) {
                // One bit chooses between two constants.
                (None, _) if sum.varying().len() == 1 => {
                    taken = 0;
                    constant ^ constant.wrapping_add(coefficient)
                }
                (None, _) => coefficient,
                (Some(&word), None) if coefficient.is_power_of_two() => {
                    self[word].possible.wrapping_mul(coefficient)
                }
                _ => return None,
            };
            // A carry out of the top bit is lost.
            if taken & place & mask(width - 1) != 0 {
                return None;
            }
            taken |= place;
            places.push(place & mask(width));
        }
        let mut whole = Anf::constant(constant);
        for (monomial, place) in sum.varying().iter().zip(places) {
            let mut part = Anf::constant(place);
            for factor in &monomial.factors {
                let bits = self.anf_of_factor(*factor);
                part = part.and(&if is_bit(factor) {
                    bits.spread(0, place)
                } else {
                    bits.raise(monomial.coefficient.ilog2(), width)
                });
                if part.products().len() > CONFIG.anf_products {
                    return None;
                }
            }
            whole = whole.xor(&part);
        }
        (whole.products().len() <= 2 * CONFIG.anf_products).then_some(whole)
    }

    fn atom_of_sum(&mut self, sum: &Sum, width: Width) -> Anf {
        let sum = sum.map(|coefficient| to_signed(coefficient, width) as u64);
        let id = self.write_sum(&sum);
        let range = self.range(&sum);
        let possible = match range {
            Some((0.., high)) => mask(bit_length(high as u64).min(self.width)),
            _ => mask(self.width),
        };
        self.record(id, Atom { kind: AtomKind::Sum(Rc::new(sum)), possible, narrowest: width });
        if let Some(known) = self.facts.get(&id) {
            return known.keep(mask(width));
        }
        match range.filter(|&(low, _)| low < 0).map(signed_length) {
            Some(length) if length < width => {
                Anf::atom(id, mask(length)).sign_extend(length, width)
            }
            _ => Anf::atom(id, possible & mask(width)),
        }
    }

    pub fn sum_of_anf(&mut self, bits: &Anf, width: Width) -> Sum {
        if let Some(value) = bits.as_const() {
            return Sum::constant(value);
        }
        if let Some((BitSource { tap: Tap::Sliding(0), atom }, kept)) = bits.as_source()
            && kept == self[atom].possible & mask(width)
            && matches!(self[atom].kind, AtomKind::Opaque)
        {
            return Sum::factor(atom);
        }
        let bits = self.narrow_atoms(bits.clone());
        if let [choice] = bits.varying()
            && let [source @ BitSource { tap: Tap::Fixed(_), .. }] = choice.sources[..]
        {
            let (if_clear, if_set) = (bits.constant_part(), bits.constant_part() ^ choice.mask);
            let bit = self.sum_of_fields(&Anf::source(source, 1), width);
            return Sum::constant(if_clear).add(&bit, if_set.wrapping_sub(if_clear));
        }
        // Copies of a sign bit get a monomial of their own, which vanishes on narrowing.
        let top = bit_length(bits.support());
        let length = bits.signed_length(top);
        if length >= top {
            return self.sum_of_fields(&bits, width);
        }
        let sign = self.sum_of_fields(&bits.field(length - 1, 1), width - length);
        self.sum_of_fields(&bits.keep(mask(length)), width).add(&sign, mask(top) & !mask(length))
    }

    /// Adds up the parts of a word that lie side by side.
    fn sum_of_fields(&mut self, bits: &Anf, width: Width) -> Sum {
        let mut total = Sum::constant(bits.known().certain);
        for group in bits.groups() {
            let low = group.trailing_zeros();
            let field = bits.slide(low as i32, group >> low);
            total = if field.constant_part() & 1 == 1 {
                let plain = self.sum_of_field(&field.flip(group >> low), width - low);
                total.add(&Sum::constant(group >> low).subtract(&plain), 1 << low)
            } else {
                total.add(&self.sum_of_field(&field, width - low), 1 << low)
            };
        }
        total
    }

    /// A field as one factor, or as the sum that it came from if no bit of that was lost.
    fn sum_of_field(&mut self, field: &Anf, width: Width) -> Sum {
        if let Some((BitSource { tap: Tap::Sliding(0), atom }, kept)) = field.as_source()
            && let AtomKind::Sum(sum) = &self[atom].kind
        {
            if self[atom].possible & mask(width) & !kept == 0 {
                return Sum::clone(sum);
            }
            let length = bit_length(kept);
            if kept == mask(length) && self.range(sum).map(signed_length) == Some(length) {
                let sum = Rc::clone(sum);
                let sign = self.opened_factor(&field.field(length - 1, 1), width - length);
                return sum.add(&sign, 1 << length);
            }
        }
        self.opened_factor(field, width)
    }

    fn opened_factor(&mut self, field: &Anf, width: Width) -> Sum {
        let opened = self.open(field, width);
        Sum::factor(self.factor(&opened, width))
    }

    /// `sum` modulo 2^`width`, with each factor cut down to the bits that still matter.
    pub fn narrow_factors(&mut self, sum: &Sum, width: Width) -> Sum {
        self.steps += sum.monomials().len();
        let sum = sum.reduce(width);
        let needed = |coefficient: u64| width - coefficient.trailing_zeros();
        let is_narrow = sum.varying().iter().all(|monomial| {
            monomial.factors.iter().all(|&f| self[f].narrowest <= needed(monomial.coefficient))
        });
        if is_narrow {
            return sum;
        }
        let mut parts = Vec::with_capacity(sum.monomials().len());
        for monomial in sum.monomials() {
            let mut product = Sum::constant(monomial.coefficient);
            for &factor in &monomial.factors {
                let narrowed = match self.narrow(factor, needed(monomial.coefficient), true) {
                    Some(Form::Sum(narrowed)) if can_multiply(&product, &narrowed) => narrowed,
                    _ => Sum::factor(factor),
                };
                product = product.multiply(&narrowed).reduce(width);
            }
            parts.extend_from_slice(product.monomials());
        }
        let narrowed = parts.into_iter().collect::<Sum>().reduce(width);
        if narrowed.monomials().len() > 2 * CONFIG.sum_monomials { sum } else { narrowed }
    }

    /// `bits`, with each sum among its atoms cut down to the bits that are read.
    pub fn narrow_atoms(&mut self, mut bits: Anf) -> Anf {
        let limit = bits.products().len().max(CONFIG.anf_products);
        let mut done = None;
        // Latest first, since narrowing an atom can bring in earlier ones.
        while let Some((atom, need)) = self.latest_sum(&bits, done) {
            done = Some(atom);
            self.steps += bits.products().len() / 8;
            if let Some(Form::Anf(narrowed)) = self.narrow(atom, need, false)
                && narrowed != Anf::atom(atom, self[atom].possible & mask(need))
            {
                self.steps += 2 * bits.products().len();
                let replaced = bits.substitute(atom, &narrowed);
                if replaced.products().len() <= limit {
                    bits = replaced;
                }
            }
        }
        bits
    }

    /// The latest sum in `bits` that comes before `done`, and how many of its bits are read.
    fn latest_sum(&self, bits: &Anf, done: Option<TermId>) -> Option<(TermId, Width)> {
        let mut latest = None;
        for product in bits.varying() {
            for source in &product.sources {
                let is_sum = matches!(self[source.atom].kind, AtomKind::Sum(_));
                if is_sum && done.is_none_or(|done| source.atom < done) {
                    latest =
                        latest.max(Some((source.atom, source.bit_at(product.mask.ilog2()) + 1)));
                }
            }
        }
        latest
    }

    /// The low `width` bits of an atom, as a sum or as bits, unless nothing can be gained.
    fn narrow(&mut self, atom: TermId, width: Width, as_sum: bool) -> Option<Form> {
        if self[atom].narrowest <= width || self.depth == CONFIG.narrowing_depth {
            return None;
        }
        let form = self.narrowed.get(&(atom, width)).cloned().unwrap_or_else(|| {
            self.depth += 1;
            let form = match self[atom].kind.clone() {
                AtomKind::Sum(sum) => Form::Anf(self.anf_of_sum(&sum, width)),
                AtomKind::Anf(bits) => Form::Sum(self.sum_of_anf(&bits.keep(mask(width)), width)),
                _ => unreachable!("other atoms are as narrow as they can be"),
            };
            self.depth -= 1;
            self.narrowed.insert((atom, width), form.clone());
            form
        });
        (matches!(form, Form::Sum(_)) == as_sum).then_some(form)
    }
}

/// Whether multiplying out keeps a sum small.
pub fn can_multiply(a: &Sum, b: &Sum) -> bool {
    let size = a.monomials().len() * b.monomials().len();
    a.varying().is_empty()
        || b.varying().is_empty()
        || size <= CONFIG.product_monomials && a.degree() + b.degree() <= CONFIG.degree
}

/// The bits that two's complement needs for a range.
fn signed_length((low, high): (i64, i64)) -> Width {
    bit_length((low ^ low >> 63 | high ^ high >> 63) as u64) + 1
}
