//! Runs terms on many inputs at once, with the widest vector instructions that the CPU has.
//!
//! This is only ever a filter: what passes here is still proved.

mod blocks;
mod kernel;

pub use blocks::{Block, Tests, UNKNOWNS};
pub use kernel::{LANES, Lane, Lanes};
use pulp::{Arch, Simd, WithSimd};

use crate::{Term, TermId, Terms};

/// The lanes of every term of an arena. After some variables change, only what depends on
/// them is computed again, so runs share the work on their common part.
#[derive(Clone, Debug, Default)]
pub struct Evaluator<L: Lane> {
    values: Vec<Lanes<L>>,
    /// For each term, a bit for each variable that it depends on; the last bit is shared.
    depends: Vec<u64>,
    /// The bits of the variables that were set since the last run.
    changed: u64,
}

/// Every term depends on this, which changes only when an arena is loaded.
const FRESH: u64 = 1;

/// Calls `work` compiled for this CPU. Everything that it calls must be inlined into it.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    struct Work<F>(F);
    impl<T, F: FnOnce() -> T> WithSimd for Work<F> {
        type Output = T;

        #[inline(always)]
        fn with_simd<S: Simd>(self, _: S) -> T {
            self.0()
        }
    }
    static ARCH: std::sync::LazyLock<Arch> = std::sync::LazyLock::new(Arch::new);
    ARCH.dispatch(Work(work))
}

/// Computes the terms `ids` in `values`, which has the lanes of every term by index.
pub fn compute<L: Lane>(terms: &Terms, ids: impl Iterator<Item = TermId>, values: &mut [Lanes<L>]) {
    vectorized(
        #[inline(always)]
        || {
            for id in ids {
                let (operands, rest) = values.split_at_mut(id.index());
                kernel::compute(terms, id, operands, &mut rest[0]);
            }
        },
    );
}

impl<L: Lane> Evaluator<L> {
    /// Prepares for `terms`, whose widths must fit in `L`. Variables keep no value.
    pub fn load(&mut self, terms: &Terms) {
        self.depends.clear();
        for id in terms.ids() {
            let direct = if let Term::Var(var) = terms[id] { 2 << var.0.min(62) } else { FRESH };
            let inherited = terms[id]
                .operands()
                .iter()
                .fold(direct, |bits, operand| bits | self.depends[operand.index()]);
            self.depends.push(inherited);
        }
        if self.values.len() < self.depends.len() {
            self.values.resize(self.depends.len(), Lanes::default());
        }
        self.changed = u64::MAX;
    }

    /// Gives a variable a value in each lane. They must be masked to its width.
    #[inline(always)]
    pub fn set(&mut self, var: TermId, lanes: &Lanes<L>) {
        self.values[var.index()] = *lanes;
        self.changed |= self.depends[var.index()];
    }

    /// Gives a variable that is only ever set this way one value in all lanes.
    #[inline(always)]
    pub fn set_all(&mut self, var: TermId, value: u64) {
        if self.changed == u64::MAX || self.values[var.index()][0].get() != value {
            self.set(var, &Lanes::splat(value));
        }
    }

    /// Brings every term up to date. A memory's lanes are a hash of how it has changed.
    pub fn run(&mut self, terms: &Terms) {
        let stale = terms.ids().filter(|id| self.depends[id.index()] & self.changed != 0);
        compute(terms, stale, &mut self.values);
        self.changed = 0;
    }

    /// The value of a term in each lane, as of the last run.
    #[inline(always)]
    pub fn lanes(&self, id: TermId) -> &Lanes<L> {
        &self.values[id.index()]
    }

    /// A hash of a term's lanes.
    pub fn fingerprint(&self, id: TermId) -> u64 {
        self.lanes(id).fingerprint()
    }
}

#[cfg(test)]
mod tests;
