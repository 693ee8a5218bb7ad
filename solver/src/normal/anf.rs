//! Algebraic normal form (ANF) on words: for bitwise logic, masks, extensions and constant shifts.
//!
//! Each bit of a word is an exclusive or of products of bits of atoms. Positions that use the same
//! product, up to sliding along the atoms, share one entry and a mask. A word has no width here:
//! bits that no mask covers are 0.
//!
//! ```text
//! (x | y >> 1) & 15   is   x ^ (y >> 1) ^ (x & y >> 1), with the mask 15 on each product
//! ```

use smallvec::SmallVec;
use synth_term::{KnownBits, TermId, Width, mask};

/// Which bit of an atom a position reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tap {
    /// Every position reads this one bit. It is never used for a single position.
    Fixed(u8),
    /// Position `p` reads bit `p + offset`, which exists wherever the mask is set.
    Sliding(i8),
}

/// A variable of the ANF: for each position, one bit of an atom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BitSource {
    pub tap: Tap,
    pub atom: TermId,
}

/// The and of some sources, at the positions in `mask`. With no sources it is a constant.
#[derive(Debug, PartialEq, Eq)]
pub struct Product {
    /// Sorted and distinct.
    pub sources: SmallVec<BitSource, 2>,
    pub mask: u64,
}

/// Products sorted by their sources, which are distinct. No mask is 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Anf(SmallVec<Product, 2>);

impl Clone for Product {
    fn clone(&self) -> Self {
        self.at(self.mask)
    }
}

impl BitSource {
    /// The bit of the atom that `position` reads.
    pub fn bit_at(self, position: Width) -> Width {
        match self.tap {
            Tap::Fixed(bit) => bit.into(),
            Tap::Sliding(offset) => position.wrapping_add_signed(offset.into()),
        }
    }

    /// The positions that read one of `bits` of the atom.
    pub fn positions_of(self, bits: u64) -> u64 {
        match self.tap {
            Tap::Fixed(bit) => (bits >> bit & 1).wrapping_neg(),
            Tap::Sliding(offset) => slide(bits, offset.into()),
        }
    }
}

impl Product {
    fn at(&self, mask: u64) -> Product {
        Product { sources: SmallVec::from(&self.sources[..]), mask }
    }

    fn with_sources(sources: impl IntoIterator<Item = BitSource>, mask: u64) -> Product {
        let mut sources: SmallVec<BitSource, 2> = sources.into_iter().collect();
        if sources.len() > 1 {
            sources.sort_unstable();
            sources.dedup();
        }
        Product { sources, mask }
    }

    fn replacing(&self, old: BitSource, tap: Tap, mask: u64) -> Product {
        let replace =
            |&source: &BitSource| if source == old { BitSource { tap, ..old } } else { source };
        Product::with_sources(self.sources.iter().map(replace), mask)
    }
}

impl FromIterator<Product> for Anf {
    /// The exclusive or of the products.
    fn from_iter<I: IntoIterator<Item = Product>>(products: I) -> Anf {
        let mut bits = Anf::default();
        for product in products {
            if product.mask != 0 {
                bits.0.push(product);
            }
        }
        bits.merge();
        let is_fixed = |source: &BitSource| matches!(source.tap, Tap::Fixed(_));
        if bits.0.iter().any(|product| product.sources.first().is_some_and(is_fixed)) {
            let fixed: SmallVec<BitSource, 8> =
                bits.sources().into_iter().filter(is_fixed).collect();
            bits.settle_taps(&fixed);
        }
        bits
    }
}

impl Anf {
    pub fn constant(value: u64) -> Anf {
        if value == 0 {
            return Anf::default();
        }
        Anf(SmallVec::from([Product { sources: SmallVec::new(), mask: value }]))
    }

    /// The bits `mask` of an atom, in place.
    pub fn atom(atom: TermId, mask: u64) -> Anf {
        Anf::source(BitSource { tap: Tap::Sliding(0), atom }, mask)
    }

    pub fn source(source: BitSource, mask: u64) -> Anf {
        [Product { sources: SmallVec::from([source]), mask }].into_iter().collect()
    }

    pub fn products(&self) -> &[Product] {
        &self.0
    }

    /// The products that are not constant.
    pub fn varying(&self) -> &[Product] {
        &self.0[usize::from(self.constant_part() != 0)..]
    }

    /// The value when all atoms are 0.
    pub fn constant_part(&self) -> u64 {
        self.0.first().filter(|first| first.sources.is_empty()).map_or(0, |first| first.mask)
    }

    pub fn as_const(&self) -> Option<u64> {
        self.varying().is_empty().then(|| self.constant_part())
    }

    /// The source and mask of a word that is just one masked source.
    pub fn as_source(&self) -> Option<(BitSource, u64)> {
        let [Product { sources, mask }] = &self.0[..] else { return None };
        (sources.len() == 1).then(|| (sources[0], *mask))
    }

    /// The positions that may be set.
    pub fn support(&self) -> u64 {
        self.0.iter().fold(0, |all, product| all | product.mask)
    }

    pub fn known(&self) -> KnownBits {
        let varying = self.varying().iter().fold(0, |all, product| all | product.mask);
        KnownBits { certain: self.constant_part() & !varying, possible: self.support() }
    }

    /// Every source, sorted and distinct.
    pub fn sources(&self) -> SmallVec<BitSource, 8> {
        let mut all = SmallVec::<BitSource, 8>::new();
        for product in &self.0 {
            all.extend(&product.sources);
        }
        all.sort_unstable();
        all.dedup();
        all
    }

    /// The positions at which `source` is used.
    pub fn uses(&self, source: BitSource) -> u64 {
        let users = self.0.iter().filter(|product| product.sources.contains(&source));
        users.fold(0, |all, product| all | product.mask)
    }

    /// The positions at which this word has a product with the same sources.
    pub fn mask_of(&self, like: &Product) -> u64 {
        self.0.iter().find(|product| product.sources == like.sources).map_or(0, |found| found.mask)
    }

    pub fn xor(&self, other: &Anf) -> Anf {
        self.0.iter().chain(&other.0).cloned().collect()
    }

    pub fn and(&self, other: &Anf) -> Anf {
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)));
        let both = |(a, b): (&Product, &Product)| {
            Product::with_sources(a.sources.iter().chain(&b.sources).copied(), a.mask & b.mask)
        };
        pairs.filter(|(a, b)| a.mask & b.mask != 0).map(both).collect()
    }

    /// With the positions in `mask` inverted.
    pub fn flip(&self, mask: u64) -> Anf {
        self.xor(&Anf::constant(mask))
    }

    /// With only the positions in `mask`.
    pub fn keep(&self, mask: u64) -> Anf {
        self.remask(|product| product.mask & mask)
    }

    /// The same products at other positions.
    pub fn remask(&self, mask: impl Fn(&Product) -> u64) -> Anf {
        self.0.iter().map(|product| product.at(mask(product))).collect()
    }

    /// Shifted right by `offset`, or left if that is negative, keeping the positions `kept`.
    pub fn slide(&self, offset: i32, kept: u64) -> Anf {
        let retap = |source: &BitSource| match source.tap {
            Tap::Fixed(_) => *source,
            Tap::Sliding(old) => BitSource { tap: Tap::Sliding(old + offset as i8), ..*source },
        };
        let moved = |product: &Product| {
            let mask = slide(product.mask, offset) & kept;
            (mask != 0)
                .then(|| Product { sources: product.sources.iter().map(retap).collect(), mask })
        };
        self.0.iter().filter_map(moved).collect()
    }

    /// `width` bits from `low` upwards.
    pub fn field(&self, low: Width, width: Width) -> Anf {
        self.slide(low as i32, mask(width))
    }

    /// Shifted left, within `width` bits.
    pub fn raise(&self, by: Width, width: Width) -> Anf {
        self.slide(-(by as i32), mask(width))
    }

    /// The bit at `position`, copied to each of the positions `to`.
    pub fn spread(&self, position: Width, to: u64) -> Anf {
        let fix = |source: &BitSource| BitSource {
            tap: Tap::Fixed(source.bit_at(position) as u8),
            ..*source
        };
        let here = self.0.iter().filter(|product| product.mask >> position & 1 == 1);
        here.map(|product| Product::with_sources(product.sources.iter().map(fix), to)).collect()
    }

    /// A word of `from` bits, with its top bit copied up to `to` bits.
    pub fn sign_extend(&self, from: Width, to: Width) -> Anf {
        if from == to {
            return self.clone();
        }
        self.xor(&self.spread(from - 1, mask(to) & !mask(from)))
    }

    /// The fewest low bits of which this word of `width` bits is visibly the sign extension.
    pub fn signed_length(&self, width: Width) -> Width {
        let changes = self.0.iter().fold(0, |changes, Product { sources, mask }| {
            let slides = sources.last().is_some_and(|last| matches!(last.tap, Tap::Sliding(_)));
            changes | if slides { mask | mask << 1 } else { mask ^ mask << 1 }
        });
        bit_length(changes & mask(width)).max(1)
    }

    /// Sets of positions that share no product. Positions that are constant are in none.
    pub fn groups(&self) -> SmallVec<u64, 4> {
        let mut groups = SmallVec::<u64, 4>::new();
        for product in self.varying() {
            let touched = groups.iter().filter(|&&group| group & product.mask != 0);
            let joined = touched.fold(product.mask, |joined, group| joined | group);
            groups.retain(|group| *group & joined == 0);
            groups.push(joined);
        }
        groups.sort_unstable();
        groups
    }

    /// `(a, b)` such that this word is `a ^ (b & source)`, and neither mentions `source`.
    pub fn factor(&self, source: BitSource) -> (Anf, Anf) {
        let has = |product: &&Product| product.sources.contains(&source);
        let without = |product: &Product| {
            let others = product.sources.iter().copied().filter(|&other| other != source);
            Product { sources: others.collect(), mask: product.mask }
        };
        let all = || self.0.iter();
        (all().filter(|p| !has(p)).cloned().collect(), all().filter(has).map(without).collect())
    }

    /// With `value` in place of `atom`.
    pub fn substitute(&self, atom: TermId, value: &Anf) -> Anf {
        let expand = |product: &Product| {
            let others = product.sources.iter().copied().filter(|source| source.atom != atom);
            let rest =
                Anf(SmallVec::from([Product { sources: others.collect(), mask: product.mask }]));
            let replaced = product.sources.iter().filter(|source| source.atom == atom);
            let whole = replaced.fold(rest, |so_far, source| {
                so_far.and(&match source.tap {
                    Tap::Fixed(bit) => value.spread(bit.into(), product.mask),
                    Tap::Sliding(offset) => value.slide(offset.into(), product.mask),
                })
            });
            whole.0
        };
        self.0.iter().flat_map(expand).collect()
    }

    /// Sorts the products, and cancels repeats.
    fn merge(&mut self) {
        if self.0.is_sorted_by(|a, b| a.sources < b.sources) {
            return;
        }
        self.0.sort_unstable_by(|a, b| a.sources.cmp(&b.sources));
        self.0.dedup_by(|next, kept| {
            let same = next.sources == kept.sources;
            kept.mask ^= if same { next.mask } else { 0 };
            same
        });
        self.0.retain(|product| product.mask != 0);
    }

    /// One bit of an atom can be read through either kind of tap. Moves every read of the
    /// `fixed` bits to the fixed tap, so that they can cancel, then lone reads back.
    fn settle_taps(&mut self, fixed: &[BitSource]) {
        let mut changed = false;
        for &target in fixed {
            let bit = 1 << target.bit_at(0);
            let mut index = 0;
            while let Some(product) = self.0.get_mut(index) {
                let reads = |source: &BitSource| source.positions_of(bit) & product.mask;
                let mut aliases = product.sources.iter().filter(|s| s.atom == target.atom);
                let Some(&alias) = aliases.find(|&s| *s != target && reads(s) != 0) else {
                    index += 1;
                    continue;
                };
                let moved = product.replacing(alias, target.tap, reads(&alias));
                product.mask &= !moved.mask;
                self.0.push(moved);
                changed = true;
            }
        }
        if changed {
            self.0.retain(|product| product.mask != 0);
            self.merge();
        }
        for &source in fixed {
            let uses = self.uses(source);
            if uses.is_power_of_two() {
                let tap = Tap::Sliding(source.bit_at(0) as i8 - uses.ilog2() as i8);
                for product in &mut self.0 {
                    *product = product.replacing(source, tap, product.mask);
                }
                self.merge();
            }
        }
    }
}

/// The position just above the highest set bit.
pub fn bit_length(value: u64) -> Width {
    u64::BITS - value.leading_zeros()
}

fn slide(bits: u64, offset: i32) -> u64 {
    if offset >= 0 {
        bits.unbounded_shr(offset as u32)
    } else {
        bits.unbounded_shl(offset.unsigned_abs())
    }
}
