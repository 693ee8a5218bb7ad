//! Watches a run: draws its progress, and saves what it has proved if it is cut short.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use anyhow::Result;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};
use synth_isa::{Machine, Rule};
use synth_learn::{Learned, Progress, Stage, to_csv};
use synth_reports::{Origin, OutputFile, RuleText};

use super::replace::replaceable;
use crate::cli::{tell, tell_error};

/// How soon a signal is noticed.
const POLL: Duration = Duration::from_millis(20);

pub struct Watch<'a> {
    machine: &'a Machine,
    /// Marked as incomplete.
    origin: Origin,
    /// Where an incomplete table goes.
    path: PathBuf,
    /// Draws only on a terminal.
    bar: ProgressBar,
    proved: Mutex<HashMap<Rule, Learned>>,
}

impl<'a> Watch<'a> {
    /// An incomplete table is named after the file `beside`.
    pub fn new(machine: &'a Machine, origin: &Origin, beside: &Path) -> Self {
        let style = ProgressStyle::with_template(
            "{msg:22} {wide_bar} {human_pos}/{human_len}  {rate}/s  {eta} left",
        );
        let rate = |state: &indicatif::ProgressState, out: &mut dyn std::fmt::Write| {
            _ = write!(out, "{}", HumanCount(state.per_sec() as u64))
        };
        let is_csv =
            beside.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
        let mut path =
            if is_csv { beside.with_extension("") } else { beside.into() }.into_os_string();
        path.push(".incomplete.csv");
        Watch {
            machine,
            origin: Origin { is_complete: false, ..origin.clone() },
            path: path.into(),
            bar: ProgressBar::new(0)
                .with_style(style.expect("a valid template").with_key("rate", rate)),
            proved: Mutex::default(),
        }
    }

    /// Does `work`, which must also write its result. If it fails, or on Ctrl-C or SIGTERM, the
    /// rules so far are saved. The search is not asked to stop: the process ends by the signal.
    pub fn over<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let (caught, is_over) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, Arc::clone(&is_over))?;
            flag::register_usize(signal, Arc::clone(&caught), signal as usize)?;
        }
        let result = std::thread::scope(|scope| {
            let (alive, ended) = mpsc::channel::<()>();
            let worker = scope.spawn(move || (work(), alive).0);
            while ended.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
                if let signal @ 1.. = caught.load(Ordering::Relaxed) {
                    self.bar.finish_and_clear();
                    tell("Interrupted.");
                    self.save();
                    low_level::emulate_default_handler(signal as i32)?;
                }
            }
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        is_over.store(true, Ordering::Relaxed);
        self.bar.finish_and_clear();
        match &result {
            Ok(_) if self.saved().is_some() => _ = std::fs::remove_file(&self.path),
            Ok(_) => {}
            Err(_) => self.save(),
        }
        result
    }

    /// How many rules the file has, if an interrupted run like this one left it so.
    fn saved(&self) -> Option<usize> {
        replaceable(&self.path, &self.origin).ok().filter(|&rules| rules > 0)
    }

    fn save(&self) {
        let mut rules: Vec<Learned> = self.proved().values().cloned().collect();
        rules.sort_by_cached_key(|learned| {
            (learned.rule.pattern.len(), RuleText::new(self.machine, &learned.rule).to_string())
        });
        let (count, path) = (HumanCount(rules.len() as u64), self.path.display());
        match self.saved() {
            _ if rules.is_empty() => {}
            Some(saved) if saved > rules.len() => {
                tell(format_args!("{path} has more rules, from an earlier run, and is kept."))
            }
            None if self.path.exists() => tell(format_args!(
                "The {count} rules proved so far are not written: {path} holds something else."
            )),
            _ => match self.write(&rules) {
                Ok(()) => tell(format_args!("The {count} rules proved so far are in {path}.")),
                Err(error) => tell_error(&error),
            },
        }
    }

    fn write(&self, rules: &[Learned]) -> Result<()> {
        Ok(OutputFile::new(&self.path)?.write(&to_csv(self.machine, &self.origin, rules))?)
    }

    fn proved(&self) -> std::sync::MutexGuard<'_, HashMap<Rule, Learned>> {
        self.proved.lock().expect("no thread panics while it adds a rule")
    }
}

impl Progress for Watch<'_> {
    fn begin(&self, stage: Stage, length: Option<usize>, steps: usize) {
        self.bar.reset();
        self.bar.set_length(steps as u64);
        self.bar
            .set_message(length.map_or(stage.name().into(), |length| {
                format!("{}, length {length}", stage.name())
            }));
    }

    fn advance(&self, steps: usize) {
        self.bar.inc(steps as u64);
    }

    fn proved(&self, learned: &Learned) {
        self.proved().entry(Rule::clone(&learned.rule)).or_insert_with(|| learned.clone());
    }
}
