//! Runs enumeration tasks in parallel until a candidate is decided, with the same result on any
//! number of threads.
//!
//! Threads run later tasks speculatively. Their reports are then read in order, and whatever one
//! thread would not have reached with the work allowed is thrown away.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use synth_isa::term::budget::{Limit, Meter, Ticks};
use synth_isa::term::simd::Lane;
use synth_program::Graph;

use super::cegis::Decision;
use super::enumerate::{Enumerator, Halt, Pass, Visitor};
use super::synthesis_problem::SynthesisProblem;
use crate::config::CONFIG;

/// Verifies a graph that passed the samples. A decision ends the search.
pub type Verifier<'r> = dyn Fn(Graph, &Meter<'_>) -> Option<Decision> + Sync + 'r;

/// What one task came to, and the work until then.
struct Report {
    task: usize,
    end: Result<Option<Decision>, Limit>,
    /// The work up to the decision, if there is one, and the work in all.
    work: (Ticks, Ticks),
}

/// Runs the tasks from `*next` on, and leaves `next` at the first that is not finished.
pub fn find_first<L: Lane>(
    problem: &SynthesisProblem<'_, L>,
    pass: Pass,
    next: &mut usize,
    threads: usize,
    meter: &Meter<'_>,
    verifier: &Verifier<'_>,
) -> Result<Option<Decision>, Limit> {
    let (mut enumerator, work) = Enumerator::new(problem, pass);
    meter.charge(work)?;
    let started = meter.spent();
    while *next < enumerator.tasks() {
        let reports = if threads > 1 && meter.spent() - started > CONFIG.serial_work {
            run_ahead(problem, pass, *next, threads, meter, verifier)
        } else {
            vec![run(&mut enumerator, *next, meter.share(Ticks::MAX), verifier)]
        };
        for Report { end, work: (until_decision, in_all), .. } in reports {
            if until_decision > meter.left() {
                meter.record(meter.left() + 1);
                return Err(Limit::Work);
            }
            meter.record(in_all);
            match end? {
                Some(decision) => return Ok(Some(decision)),
                None => *next += 1,
            }
        }
    }
    Ok(None)
}

fn run<L: Lane>(
    enumerator: &mut Enumerator<'_, L>,
    task: usize,
    meter: Meter<'_>,
    verifier: &Verifier<'_>,
) -> Report {
    let mut decided = None;
    let mut visit = |graph, meter: &Meter<'_>| {
        let before = meter.spent();
        decided = verifier(graph, meter).map(|decision| (decision, before));
        if decided.is_some() { Err(Halt::Asked) } else { Ok(meter.charge(0)?) }
    };
    let mut visitor = Visitor { meter, visit: &mut visit };
    let (flow, spent) = (enumerator.run(task, &mut visitor), visitor.meter.spent());
    match (decided, flow) {
        (Some((decision, before)), _) => {
            Report { task, end: Ok(Some(decision)), work: (before, spent) }
        }
        (None, Err(Halt::Limit(limit))) => Report { task, end: Err(limit), work: (spent, spent) },
        (None, _) => Report { task, end: Ok(None), work: (spent, spent) },
    }
}

/// The reports of `first` and some tasks after it, in order.
fn run_ahead<L: Lane>(
    problem: &SynthesisProblem<'_, L>,
    pass: Pass,
    first: usize,
    threads: usize,
    meter: &Meter<'_>,
    verifier: &Verifier<'_>,
) -> Vec<Report> {
    let (next, spent, over) = (AtomicUsize::new(first), AtomicU64::new(0), AtomicBool::new(false));
    let work = |meter: Meter<'_>| {
        let (mut enumerator, mut reports) = (Enumerator::new(problem, pass).0, Vec::new());
        while !over.load(SeqCst) {
            // Read first, so that it counts only earlier tasks and the allowance is never short.
            let allowance = meter.left().saturating_sub(spent.load(SeqCst));
            let task = next.fetch_add(1, SeqCst);
            if task >= enumerator.tasks() {
                break;
            }
            let report = run(&mut enumerator, task, meter.share(allowance), verifier);
            over.fetch_or(!matches!(report.end, Ok(None)), SeqCst);
            spent.fetch_add(report.work.1, SeqCst);
            reports.push(report);
        }
        reports
    };
    // Not the shared pool: a thread that waits there takes up other rows of a batch.
    let mut reports = std::thread::scope(|scope| {
        let shares = (1..threads).map(|_| meter.share(Ticks::MAX));
        let others: Vec<_> = shares.map(|share| scope.spawn(move || work(share))).collect();
        let mut reports = work(meter.share(Ticks::MAX));
        reports.extend(others.into_iter().flat_map(|other| other.join().expect("a search thread")));
        reports
    });
    reports.sort_by_key(|report| report.task);
    reports
}
