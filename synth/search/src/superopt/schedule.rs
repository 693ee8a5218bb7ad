//! Shares the work between the ways of searching, in rounds that grow.

use synth_solver::Limit;

use super::deepen::Deepening;
use super::immediates::Breadth;
use super::judge::Judge;
use super::meter::{MILLISECOND, Meter, Ticks};
use super::refine::{ALL_STAGES, QUICK_STAGES, Refiner};
use super::walk::MAX_LENGTH;
use super::{Aim, Searched};
use synth_isa::term::simd::Lane;

/// The unit of work in the first round, and how it grows.
const FIRST_ROUND: Ticks = 4 * MILLISECOND;
const GROWTH: Ticks = 3;

/// The least that one proof may take.
pub const FIRST_ALLOWANCE: Ticks = 30 * MILLISECOND;

/// Solving for constants is too slow for longer code.
const RICH_LENGTH: usize = 3;

/// Every way of searching, each where it left off.
struct Searches {
    standard: Deepening,
    narrow: Deepening,
    rich: Deepening,
    listing: Option<Deepening>,
    windows: Refiner,
    walk: Refiner,
}

/// Searches until `aim` is reached or `meter` runs out.
pub fn search<L: Lane>(judge: &mut Judge<'_>, aim: Aim, meter: &mut Meter<'_>) -> Searched {
    let mut searches = Searches {
        standard: Deepening::new(judge, Breadth::Standard),
        narrow: Deepening::new(judge, Breadth::Narrow),
        rich: Deepening::new(judge, Breadth::Rich),
        listing: (aim == Aim::Every).then(|| Deepening::listing(judge)),
        windows: Refiner::new(judge),
        walk: Refiner::new(judge),
    };
    let stopped = match aim {
        Aim::Cheaper => searches.windows.descend::<L>(judge, QUICK_STAGES, meter),
        Aim::Cheapest | Aim::Every => searches.run::<L>(judge, meter),
    };
    let Searches { standard, listing, .. } = searches;
    let may_be_poison = standard.is_settled(judge) && !judge.original.is_exact();
    Searched {
        optimal: standard.is_settled(judge) && !may_be_poison,
        listed_all: listing.is_some_and(|listing| listing.is_settled(judge)) && !may_be_poison,
        may_be_poison,
        lengths: standard.reached(judge),
        undecided: judge.doubts.len(),
        scope: standard.scope,
        stopped: stopped.err(),
    }
}

/// Runs `job` on a share of the work. Only the end of all work is an error.
fn share<'b>(
    meter: &mut Meter<'b>,
    work: Ticks,
    job: impl FnOnce(&mut Meter<'b>) -> Result<(), Limit>,
) -> Result<(), Limit> {
    let _ = meter.within(work, job);
    meter.check()
}

impl Searches {
    fn run<L: Lane>(&mut self, judge: &mut Judge<'_>, meter: &mut Meter<'_>) -> Result<(), Limit> {
        // Most answers are short, and these passes take milliseconds.
        for length in 1..=2 {
            share(meter, 4 * FIRST_ROUND, |meter| {
                self.standard.advance::<L>(judge, length, meter)
            })?;
            share(meter, 4 * FIRST_ROUND, |meter| self.rich.advance::<L>(judge, length, meter))?;
        }
        let mut unit = FIRST_ROUND;
        while !self.is_over(judge) {
            judge.allowance = FIRST_ALLOWANCE.max(2 * unit);
            self.round::<L>(judge, unit, meter)?;
            unit = unit.saturating_mul(GROWTH).min(Ticks::MAX / 16);
        }
        // Code outside the scope may be cheaper still. It gets as much again as has been spent.
        let last = meter.spent.clamp(8 * FIRST_ROUND, 1000 * MILLISECOND);
        share(meter, last, |meter| self.windows.descend::<L>(judge, QUICK_STAGES, meter))?;
        share(meter, last, |meter| self.rich.advance::<L>(judge, RICH_LENGTH, meter))?;
        if self.is_over(judge) { Ok(()) } else { self.run::<L>(judge, meter) }
    }

    fn is_over(&self, judge: &Judge<'_>) -> bool {
        let is_over =
            |search: &Deepening| search.is_settled(judge) || search.reached(judge) > MAX_LENGTH;
        is_over(&self.standard) && self.listing.as_ref().is_none_or(is_over)
    }

    /// The searches that cannot settle anything get a smaller share once rounds take seconds.
    fn round<L: Lane>(
        &mut self,
        judge: &mut Judge<'_>,
        unit: Ticks,
        meter: &mut Meter<'_>,
    ) -> Result<(), Limit> {
        let part = unit.min((unit / 12).max(1000 * MILLISECOND));
        share(meter, 3 * part, |meter| self.windows.descend::<L>(judge, ALL_STAGES, meter))?;
        share(meter, part, |meter| self.narrow.advance::<L>(judge, MAX_LENGTH, meter))?;
        share(meter, 3 * unit, |meter| self.standard.advance::<L>(judge, MAX_LENGTH, meter))?;
        if let Some(listing) = &mut self.listing {
            share(meter, 3 * unit, |meter| listing.advance::<L>(judge, MAX_LENGTH, meter))?;
        }
        if !self.is_over(judge) {
            share(meter, part, |meter| self.rich.advance::<L>(judge, RICH_LENGTH, meter))?;
            share(meter, part, |meter| self.walk.wander::<L>(judge, meter))?;
            share(meter, unit, |meter| judge.reconsider(meter))?;
        }
        Ok(())
    }
}
