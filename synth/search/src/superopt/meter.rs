//! Counts a search's work, in steps that depend only on the problem, and watches the clock.

use synth_solver::{Budget, Limit};

/// Work: very roughly a nanosecond.
pub type Ticks = u64;

/// The ticks in one unit of [`Budget::work`].
pub const MICROSECOND: Ticks = 1000;
pub const MILLISECOND: Ticks = 1000 * MICROSECOND;

/// How much work passes between looks at the clock and the cancel flag.
const POLL_INTERVAL: Ticks = 200 * MICROSECOND;

/// An allowance of work within a [`Budget`].
#[derive(Clone, Debug)]
pub struct Meter<'a> {
    budget: &'a Budget,
    pub spent: Ticks,
    cap: Ticks,
    next_poll: Ticks,
}

impl<'a> Meter<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        let cap = budget.work.map_or(Ticks::MAX, |work| work.saturating_mul(MICROSECOND));
        Meter { budget, spent: 0, cap, next_poll: 0 }
    }

    /// A meter of its own for at most `cap` of what is left here.
    pub fn share(&self, cap: Ticks) -> Self {
        Meter { budget: self.budget, spent: 0, cap: cap.min(self.left()), next_poll: 0 }
    }

    /// Runs `job` on a share, and pays for what it spent.
    pub fn within<T>(&mut self, cap: Ticks, job: impl FnOnce(&mut Self) -> T) -> T {
        let mut share = self.share(cap);
        let result = job(&mut share);
        self.spent += share.spent;
        result
    }

    pub fn left(&self) -> Ticks {
        self.cap.saturating_sub(self.spent)
    }

    /// The same clock and cancel flag for the solver, with `work` to spend.
    pub fn budget(&self, work: Ticks) -> Budget {
        Budget { work: Some(work / MICROSECOND), ..self.budget.clone() }
    }

    /// Records work, and fails if no more may be done.
    #[inline]
    pub fn charge(&mut self, ticks: Ticks) -> Result<(), Limit> {
        self.spent += ticks;
        if self.spent > self.cap || self.spent >= self.next_poll { self.check() } else { Ok(()) }
    }

    /// Fails if no more may be done.
    #[cold]
    pub fn check(&mut self) -> Result<(), Limit> {
        self.budget.poll()?;
        if self.spent > self.cap {
            return Err(Limit::Work);
        }
        self.next_poll = self.spent + POLL_INTERVAL;
        Ok(())
    }
}
