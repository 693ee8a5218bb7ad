//! When to give up. Every stage reports its work to one [`Meter`], in steps that depend only
//! on the question, so a run budgeted in work repeats exactly.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// Limits on one question. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Budget {
    /// Deterministic work, of which one unit is very roughly a microsecond.
    pub work: Option<u64>,
    /// When to stop by the clock.
    pub deadline: Option<Instant>,
    /// Stops the search once set.
    pub cancel: Option<Arc<AtomicBool>>,
}

impl Budget {
    /// Fails once the flag is set or the deadline has passed.
    #[cold]
    pub fn poll(&self) -> Result<(), Limit> {
        if self.cancel.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            Err(Limit::Cancelled)
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Limit::Deadline)
        } else {
            Ok(())
        }
    }
}

/// The part of a [`Budget`] that ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// All of the work was spent.
    Work,
    /// The deadline passed.
    Deadline,
    /// The cancel flag was set.
    Cancelled,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Limit::Work => "the work allowed was spent",
            Limit::Deadline => "time ran out",
            Limit::Cancelled => "the search was cancelled",
        })
    }
}

impl std::error::Error for Limit {}

/// Work as the stages count it: very roughly a nanosecond.
pub type Ticks = u64;

/// The ticks in one unit of [`Budget::work`].
pub const MICROSECOND: Ticks = 1000;
/// A thousand units of [`Budget::work`].
pub const MILLISECOND: Ticks = 1000 * MICROSECOND;

/// How much work passes between looks at the clock and the cancel flag.
const POLL_INTERVAL: Ticks = 50 * MICROSECOND;

/// Counts work against a budget.
pub struct Meter<'a> {
    budget: &'a Budget,
    spent: Cell<Ticks>,
    cap: Cell<Ticks>,
    next_poll: Cell<Ticks>,
}

impl<'a> Meter<'a> {
    /// One that has spent nothing.
    pub fn new(budget: &'a Budget) -> Self {
        let cap = budget.work.map_or(Ticks::MAX, |work| work.saturating_mul(MICROSECOND));
        Meter { budget, spent: Cell::new(0), cap: Cell::new(cap), next_poll: Cell::new(0) }
    }

    /// The work so far.
    pub fn spent(&self) -> Ticks {
        self.spent.get()
    }

    /// The work that may still be done.
    pub fn left(&self) -> Ticks {
        self.cap.get().saturating_sub(self.spent.get())
    }

    /// Records work that is already done. If it was too much, the next charge fails.
    pub fn record(&self, ticks: Ticks) {
        self.spent.set(self.spent.get() + ticks);
    }

    /// Records work, and fails if no more may be done.
    #[inline]
    pub fn charge(&self, ticks: Ticks) -> Result<(), Limit> {
        let spent = self.spent.get() + ticks;
        self.spent.set(spent);
        if spent > self.cap.get() {
            return Err(Limit::Work);
        }
        if spent >= self.next_poll.get() {
            self.budget.poll()?;
            self.next_poll.set(spent + POLL_INTERVAL);
        }
        Ok(())
    }

    /// Fails if no more work may be done. Unlike a charge, it always looks at the clock.
    pub fn check(&self) -> Result<(), Limit> {
        self.budget.poll().and_then(|()| self.charge(0))
    }

    /// A budget of `ticks`, with this meter's deadline and cancel flag.
    pub fn budget(&self, ticks: Ticks) -> Budget {
        Budget { work: Some(ticks / MICROSECOND), ..self.budget.clone() }
    }

    /// A separate meter for at most `allowance` of what is left. Its work is not recorded here.
    pub fn share(&self, allowance: Ticks) -> Self {
        Meter { cap: Cell::new(allowance.min(self.left())), ..Meter::new(self.budget) }
    }

    /// Runs `job` on a [`Meter::share`], and records what it spent.
    pub fn with_share<T>(&self, allowance: Ticks, job: impl FnOnce(&Self) -> T) -> T {
        let share = self.share(allowance);
        let result = job(&share);
        self.record(share.spent());
        result
    }

    /// Runs an attempt with at most `allowance` more work. Using that up gives `None`.
    pub fn within<T>(
        &self,
        allowance: Ticks,
        attempt: impl FnOnce() -> Result<Option<T>, Limit>,
    ) -> Result<Option<T>, Limit> {
        let outer = self.cap.get();
        self.cap.set(outer.min(self.spent.get().saturating_add(allowance)));
        let result = attempt();
        self.cap.set(outer);
        match result {
            Err(Limit::Work) => self.charge(0).map(|()| None),
            other => other,
        }
    }
}
