//! What learning and merging share: the files of a run, and what is said at its end.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use indicatif::HumanCount;
use serde_json::{Value, json};
use synth::report::rules_page;
use synth_isa::{Error, Machine, Source};
use synth_learn::state::Memo;
use synth_learn::{Progress, Run, Shard, Table, dropped_csv, to_csv};
use synth_reports::{Origin, OutputFile};

use super::replace::replaceable;
use super::summary;
use super::watch::Watch;
use crate::cli::options::{DroppedArgs, HtmlArgs, JobsArgs};
use crate::cli::report::funnel;
use crate::cli::{Io, is_closed_pipe, tell};

pub struct Job<'a> {
    pub machine: &'a Machine,
    pub origin: Origin,
    pub output: Option<&'a Path>,
    pub html: &'a HtmlArgs,
    pub dropped: &'a DroppedArgs,
    pub state: Option<&'a Path>,
    pub prepared: Option<&'a Path>,
    pub jobs: &'a JobsArgs,
    pub json: bool,
}

impl Job<'_> {
    /// Has `learn` make a table, writes it and prints its summary.
    pub fn table(
        &self,
        io: &mut Io,
        learn: impl FnOnce(&dyn Progress, &Memo) -> Result<Table, Error> + Send,
    ) -> Result<()> {
        let Job { machine, origin, .. } = self;
        let path = self.path()?;
        let (output, html) = (io.files.table(&path)?, io.optional(&self.html.path)?);
        let dropped = io.optional(&self.dropped.path)?;
        let ((table, bytes, sent), reused) = self.watch(Some(&output), io, |progress, memo| {
            let table = learn(progress, memo)?;
            let bytes = to_csv(machine, origin, &table.rules);
            // It may have been edited during the run.
            self.path()?;
            match output.write(&bytes) {
                Err(error) if !is_closed_pipe(&error) => Err(error.into()),
                sent => Ok((table, bytes, sent)),
            }
        })?;
        let summary = summary::to_json(machine, &table, &path);
        if let Some(file) = dropped {
            file.write(&dropped_csv(&table.dropped))?;
        }
        if let Some(file) = html {
            let rows =
                synth_reports::Table::read(&Source::read(path.display().to_string(), &bytes[..])?)?;
            let stages = funnel(&summary).unwrap_or_default();
            let page = self.jobs.install(|| Ok(rules_page(&rows, machine, &stages)?))?;
            file.write(page.to_html().as_bytes())?;
        }
        sent?;
        match self.json {
            true => print_json(summary, reused, io),
            false => summary::summarize(machine, &table, &path, io),
        }
    }

    pub fn part(&self, run: Run<'_>, shard: Shard, io: &mut Io) -> Result<()> {
        let (index, count) = shard.place();
        let default = PathBuf::from(format!("{}-{index}-of-{count}.part", self.machine.name()));
        let output = io.files.output(self.output.unwrap_or(&default))?;
        let (rules, reused) = self.watch(Some(&output), io, |progress, memo| {
            let part = Run { progress, memo, ..run }.part(shard)?;
            output.write(part.to_text().as_bytes())?;
            Ok(part.rule_count())
        })?;
        let path = output.path().display().to_string();
        if self.json {
            return print_json(json!({"shard": shard, "part": path, "rules": rules}), reused, io);
        }
        Ok(writeln!(io, "Shard {shard} proved {} rules, in {path}", HumanCount(rules as u64))?)
    }

    pub fn prepare(&self, run: Run<'_>, io: &mut Io) -> Result<()> {
        let state = self.state.context("--prepare needs --state")?.display().to_string();
        let (rules, reused) =
            self.watch(None, io, |progress, memo| Ok(Run { progress, memo, ..run }.prepare()?))?;
        if self.json {
            return print_json(json!({"state": state, "rules": rules}), reused, io);
        }
        let rules = HumanCount(rules as u64);
        Ok(writeln!(
            io,
            "Prepared {rules} shorter rules and all graphs; give shards `--prepared {state}`"
        )?)
    }

    /// Does `work`, whose result goes to `output`, and counts the pieces of saved work that it used.
    fn watch<T: Send>(
        &self,
        output: Option<&OutputFile>,
        io: &mut Io,
        work: impl FnOnce(&dyn Progress, &Memo) -> Result<T> + Send,
    ) -> Result<(T, u64)> {
        if let Some(state) = self.state {
            // SQLite keeps the others beside its file, and deletes them at the end.
            for end in ["", "-wal", "-shm", "-journal"] {
                let mut path = state.to_owned();
                path.as_mut_os_string().push(end);
                io.state(&path)?;
            }
        }
        let (memo, default) = (Memo::open(self.state, self.prepared)?, self.default_name());
        let beside = output.map_or(self.state, |file| file.is_file().then(|| file.path()));
        let watch = Watch::new(self.machine, &self.origin, beside.unwrap_or(&default));
        let result = watch.over(|| self.jobs.install(|| work(&watch, &memo)))?;
        match (memo.reused(), self.prepared) {
            (0, None) => {}
            (0, Some(prepared)) => tell(format_args!(
                "Nothing in {} was of use: it is for another machine, options or build of synth.",
                prepared.display()
            )),
            (pieces, _) => {
                tell(format_args!("Reused {} pieces of saved work.", HumanCount(pieces)))
            }
        }
        Ok((result, memo.reused()))
    }

    fn default_name(&self) -> PathBuf {
        format!("{}-rules.csv", self.origin.machine).into()
    }

    /// What `-o` names, or else `<machine>-rules.csv` unless something in that would be lost.
    fn path(&self) -> Result<PathBuf> {
        let path = self.output.map_or_else(|| self.default_name(), PathBuf::from);
        if self.output.is_none()
            && path.is_file()
            && let Err(cause) = replaceable(&path, &self.origin)
        {
            bail!("{cause}; give `-o {}` to replace it, or -o another file", path.display());
        }
        Ok(path)
    }
}

fn print_json(mut summary: Value, reused: u64, io: &mut Io) -> Result<()> {
    summary["reused"] = reused.into();
    Ok(writeln!(io, "{summary}")?)
}
