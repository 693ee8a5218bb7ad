//! Shares the work between iterative deepening and local search, in rounds that grow.

use synth_isa::term::budget::{Limit, Meter, Ticks};
use synth_isa::term::simd::Lane;

use super::cegis::Cegis;
use super::enumerate::MAX_LENGTH;
use super::immediates::Breadth;
use super::iterative_deepening::IterativeDeepening;
use super::local_search::{ALL_STAGES, LocalSearch, QUICK_STAGES};
use super::{Aim, Searched};
use crate::config::CONFIG;

/// Every way of searching, each where it left off.
struct Searches {
    standard: IterativeDeepening,
    narrow: IterativeDeepening,
    rich: IterativeDeepening,
    listing: Option<IterativeDeepening>,
    descent: LocalSearch,
    random_walk: LocalSearch,
}

/// Searches until `aim` is reached or `meter` runs out.
pub fn search<L: Lane>(cegis: &mut Cegis<'_>, aim: Aim, meter: &Meter<'_>) -> Searched {
    let mut searches = Searches {
        standard: IterativeDeepening::new(cegis, Breadth::Standard),
        narrow: IterativeDeepening::new(cegis, Breadth::Narrow),
        rich: IterativeDeepening::new(cegis, Breadth::Rich),
        listing: (aim == Aim::Every).then(|| IterativeDeepening::listing(cegis)),
        descent: LocalSearch::new(cegis),
        random_walk: LocalSearch::new(cegis),
    };
    let stopped = match aim {
        Aim::Cheaper => searches.descent.descend::<L>(cegis, QUICK_STAGES, meter),
        Aim::Cheapest | Aim::Every => searches.run::<L>(cegis, meter),
    };
    let Searches { standard, listing, .. } = searches;
    if let Err(limit) = stopped {
        tracing::debug!(%limit, ?aim, length = standard.reached(cegis), "the search stopped early");
    }
    let may_be_poison = standard.is_settled(cegis) && !cegis.original.is_exact();
    Searched {
        optimal: standard.is_settled(cegis) && !may_be_poison,
        listed_all: listing.is_some_and(|listing| listing.is_settled(cegis)) && !may_be_poison,
        may_be_poison,
        lengths: standard.reached(cegis),
        undecided: cegis.undecided.len(),
        scope: standard.scope,
        stopped: stopped.err(),
    }
}

/// Runs `job` on a share of the work. Only the end of all work is an error.
fn share<'b>(
    meter: &Meter<'b>,
    work: Ticks,
    job: impl FnOnce(&Meter<'b>) -> Result<(), Limit>,
) -> Result<(), Limit> {
    let _ = meter.with_share(work, job);
    meter.check()
}

impl Searches {
    fn run<L: Lane>(&mut self, cegis: &mut Cegis<'_>, meter: &Meter<'_>) -> Result<(), Limit> {
        // Most answers are short, and these passes take milliseconds.
        for length in 1..=2 {
            share(meter, 4 * CONFIG.first_round, |meter| {
                self.standard.advance::<L>(cegis, length, meter)
            })?;
            share(meter, 4 * CONFIG.first_round, |meter| {
                self.rich.advance::<L>(cegis, length, meter)
            })?;
        }
        let mut unit = CONFIG.first_round;
        while !self.is_over(cegis) {
            cegis.allowance = CONFIG.proof_work.max(2 * unit);
            self.round::<L>(cegis, unit, meter)?;
            unit = unit.saturating_mul(CONFIG.round_growth).min(Ticks::MAX / 16);
        }
        // Code outside the scope may be cheaper still. It gets as much again as has been spent.
        let last = meter.spent().clamp(8 * CONFIG.first_round, CONFIG.long_round);
        share(meter, last, |meter| self.descent.descend::<L>(cegis, QUICK_STAGES, meter))?;
        share(meter, last, |meter| self.rich.advance::<L>(cegis, CONFIG.rich_length, meter))?;
        if self.is_over(cegis) { Ok(()) } else { self.run::<L>(cegis, meter) }
    }

    fn is_over(&self, cegis: &Cegis<'_>) -> bool {
        let is_over = |search: &IterativeDeepening| {
            search.is_settled(cegis) || search.reached(cegis) > MAX_LENGTH
        };
        is_over(&self.standard) && self.listing.as_ref().is_none_or(is_over)
    }

    /// The searches that cannot settle anything get a smaller share once rounds take seconds.
    fn round<L: Lane>(
        &mut self,
        cegis: &mut Cegis<'_>,
        unit: Ticks,
        meter: &Meter<'_>,
    ) -> Result<(), Limit> {
        let part = unit.min((unit / 12).max(CONFIG.long_round));
        share(meter, 3 * part, |meter| self.descent.descend::<L>(cegis, ALL_STAGES, meter))?;
        share(meter, part, |meter| self.narrow.advance::<L>(cegis, MAX_LENGTH, meter))?;
        share(meter, 3 * unit, |meter| self.standard.advance::<L>(cegis, MAX_LENGTH, meter))?;
        if let Some(listing) = &mut self.listing {
            share(meter, 3 * unit, |meter| listing.advance::<L>(cegis, MAX_LENGTH, meter))?;
        }
        if !self.is_over(cegis) {
            share(meter, part, |meter| self.rich.advance::<L>(cegis, CONFIG.rich_length, meter))?;
            share(meter, part, |meter| self.random_walk.random_walk::<L>(cegis, meter))?;
            share(meter, unit, |meter| cegis.retry_undecided(meter))?;
        }
        Ok(())
    }
}
