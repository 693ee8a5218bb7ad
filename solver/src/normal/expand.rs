//! A stronger test for zero, for sums that mix arithmetic with logic and fields.
//!
//! Over the integers `a ^ b` is `a + b - 2(a & b)`, and bits `i..j` of `a` are
//! `(a >> i) - 2^(j-i) (a >> j)`. Written so, the factors that remain are independent, and
//! mixed identities cancel. The result is a poor circuit, so it is used for this test alone.

use synth_term::{TermId, Width, mask};

use super::Form;
use super::anf::{Anf, BitSource, Product, Tap, bit_length};
use super::atoms::{AtomKind, Atoms};
use super::compare::without_sign_copies;
use super::sum::Sum;
use crate::config::CONFIG;

impl Atoms {
    /// Whether `a - b` expands to nothing.
    pub fn expand_alike(&mut self, a: &Form, b: &Form, mut width: Width) -> bool {
        let [mut a, mut b] = [a, b].map(Form::clone);
        if let (Form::Anf(x), Form::Anf(y)) = (&a, &b) {
            // Where both are extended alike, the high bits follow from the low ones.
            width = bit_length(without_sign_copies(&x.xor(y)).support()).max(1);
            (a, b) = (a.truncate(width), b.truncate(width));
        }
        let difference = self.sum(&a, width).subtract(&self.sum(&b, width));
        let difference = self.narrow_factors(&difference, width);
        self.expand(&difference, width).is_some_and(|expanded| expanded == Sum::default())
    }

    fn expand(&mut self, sum: &Sum, width: Width) -> Option<Sum> {
        let mut total = Sum::default();
        for monomial in sum.monomials() {
            let mut product = Sum::constant(monomial.coefficient);
            for &factor in &monomial.factors {
                let expanded = self.expand_factor(factor, width)?;
                if product.monomials().len() * expanded.monomials().len()
                    > CONFIG.expansion_monomials
                {
                    return None;
                }
                product = product.multiply(&expanded).reduce(width);
            }
            total = total.add(&product, 1).reduce(width);
            self.steps += total.monomials().len();
        }
        Some(total)
    }

    fn expand_factor(&mut self, factor: TermId, width: Width) -> Option<Sum> {
        let bits = self.anf_of_factor(factor).keep(mask(width));
        if bits.products().len() > CONFIG.expansion_products {
            return Some(Sum::factor(factor));
        }
        // The word so far, as a weighted sum of single products.
        let mut parts: Vec<(Anf, u64)> = Vec::new();
        for product in bits.products() {
            let next: Anf = [product.clone()].into_iter().collect();
            let overlaps =
                parts.iter().map(|(part, weight)| (part.and(&next), weight.wrapping_mul(!1)));
            let overlaps: Vec<_> = overlaps.filter(|(part, _)| part.support() != 0).collect();
            parts.extend(overlaps);
            parts.push((next, 1));
        }
        let mut total = Sum::default();
        for (part, weight) in parts {
            // Settling taps can split a product, but into parts that share no position.
            for product in part.products() {
                total = total.add(&self.expand_product(product, width), weight);
            }
            self.steps += total.monomials().len();
        }
        (total.monomials().len() <= CONFIG.expansion_monomials).then_some(total)
    }

    fn expand_product(&mut self, product: &Product, width: Width) -> Sum {
        let alone: Anf = [product.clone()].into_iter().collect();
        if product.sources.is_empty() {
            return Sum::constant(product.mask);
        }
        if product.sources.iter().all(|source| matches!(source.tap, Tap::Fixed(_))) {
            let bit = alone.spread(product.mask.ilog2(), 1);
            return self.expand_product(&bit.products()[0], width).scale(product.mask);
        }
        let mut total = Sum::default();
        let mut edges = (product.mask ^ product.mask << 1) & mask(width);
        while edges != 0 {
            let edge = edges.trailing_zeros();
            edges &= edges - 1;
            let weight = if product.mask >> edge & 1 == 1 { 1 << edge } else { u64::MAX << edge };
            total = total.add(&self.tail(product, edge), weight);
        }
        total
    }

    /// A product's bits from `position` upwards, with no mask.
    fn tail(&mut self, product: &Product, position: Width) -> Sum {
        let sources = product.sources.iter().map(|&source| match source.tap {
            Tap::Fixed(_) => source,
            Tap::Sliding(_) => {
                BitSource { tap: Tap::Sliding(source.bit_at(position) as i8), ..source }
            }
        });
        let moved = Product { sources: sources.collect(), mask: 0 };
        let tail: Anf = [Product { mask: self.extent(&moved), ..moved }].into_iter().collect();
        if tail.support() == 0 {
            return Sum::default();
        }
        let factor = self.factor(&tail, self.width);
        match self[factor].kind.clone() {
            AtomKind::Sum(sum) => self.expand_inner(&sum),
            AtomKind::Remainder(parts) => {
                let (divide, a, b) = &*parts;
                let quotient = self.binary(*divide, a, b, self.width);
                let [quotient, a, b] = [&quotient, a, b].map(|form| self.sum(form, self.width));
                self.expand_inner(&a.subtract(&quotient.multiply(&b)))
            }
            AtomKind::Opaque | AtomKind::Anf(_) | AtomKind::ZeroTest(_) | AtomKind::Below(_) => {
                None
            }
        }
        .unwrap_or_else(|| Sum::factor(factor))
    }

    fn expand_inner(&mut self, sum: &Sum) -> Option<Sum> {
        if self.depth >= CONFIG.expansion_depth {
            return None;
        }
        self.depth += 1;
        let expanded = self.expand(sum, self.width);
        self.depth -= 1;
        expanded
    }
}
