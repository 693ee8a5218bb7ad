//! The options of `synth check` that let someone else judge its answer.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use synth_check::{Verdict, compare, unless_vacuous};
use synth_isa::term::Question;
use synth_isa::{Claim, Obligation};
use synth_reports::OutputFile;
use synth_solver::{Certificate, Options, dimacs};

use crate::cli::io::write_each;
use crate::cli::{Io, tell};

#[derive(clap::Args)]
#[command(next_help_heading = "Audit")]
pub struct AuditArgs {
    /// Writes the question as SMT-LIB, before any simplification; unsat means equivalent
    #[arg(long, value_name = "FILE", conflicts_with = "batch")]
    smtlib: Option<PathBuf>,
    /// Writes the plain bit-blast as DIMACS CNF; unsatisfiable means equivalent
    #[arg(long, value_name = "FILE", conflicts_with = "batch")]
    dimacs: Option<PathBuf>,
    /// Writes a certificate of equivalence as STEM.cnf and STEM.lrat, after checking it
    #[arg(long, value_name = "STEM", conflicts_with = "batch")]
    proof: Option<PathBuf>,
    /// Checks the certificate in STEM.cnf and STEM.lrat against the code, in place of solving
    #[arg(long, value_name = "STEM", conflicts_with_all = ["batch", "proof"])]
    check_proof: Option<PathBuf>,
}

/// The files of an audit, before the check.
pub struct Audit {
    smtlib: Option<OutputFile>,
    dimacs: Option<OutputFile>,
    proof: Option<[OutputFile; 2]>,
    /// With the name of its refutation.
    stored: Option<(String, Certificate)>,
}

impl AuditArgs {
    pub fn open(&self, io: &mut Io) -> Result<Audit> {
        let (smtlib, dimacs) = (io.optional(&self.smtlib)?, io.optional(&self.dimacs)?);
        let mut audit = Audit { smtlib, dimacs, proof: None, stored: None };
        if let Some([cnf, lrat]) = self.proof.as_deref().map(certificate_paths) {
            audit.proof = Some([io.files.output(&cnf)?, io.files.output(&lrat)?]);
        }
        if let Some([cnf, lrat]) = self.check_proof.as_deref().map(certificate_paths) {
            let (cnf, lrat) = (io.read(&cnf)?, io.read(&lrat)?);
            audit.stored = Some((lrat.name, Certificate { cnf: cnf.text, lrat: lrat.text }));
        }
        Ok(audit)
    }
}

impl Audit {
    pub fn is_wanted(&self) -> bool {
        self.smtlib.is_some()
            || self.dimacs.is_some()
            || self.proof.is_some()
            || self.stored.is_some()
    }

    /// The verdict, after writing the files that were asked for.
    pub fn check(
        &self,
        claim: &Claim,
        obligation: &Obligation<'_>,
        options: &Options,
        notes: &mut Vec<String>,
    ) -> Result<Verdict> {
        let question = obligation.question();
        if self.is_wanted() && !obligation.is_one_question() {
            bail!(
                "BEFORE can choose here, or AFTER uses an input twice that may be undef, so no one formula decides it"
            );
        }
        let script = self.smtlib.as_ref().map(|file| {
            let start = &obligation.start;
            let names: Vec<_> =
                start.unknowns().map(|unknown| unknown.name(start.machine)).collect();
            (file, question.to_smtlib(|var| names[var.index()].clone()))
        });
        let formula = self.dimacs.as_ref().map(|file| (file, dimacs(&question, &options.budget)));
        let (formula, verdict) = match formula {
            Some((file, Err(limit))) => {
                notes.push(format!("{} was not written.", file.path().display()));
                (None, Some(Verdict::Unknown(limit)))
            }
            Some((file, Ok(formula))) => (Some((file, formula)), None),
            None => (None, None),
        };
        // A closed pipe is reported last, so that it costs no certificate.
        let written = write_each([script, formula]);
        let verdict =
            verdict.map_or_else(|| self.decide(claim, obligation, &question, options, notes), Ok);
        written?;
        verdict
    }

    fn decide(
        &self,
        claim: &Claim,
        obligation: &Obligation<'_>,
        question: &Question,
        options: &Options,
        notes: &mut Vec<String>,
    ) -> Result<Verdict> {
        if let Some((name, certificate)) = &self.stored {
            let rejected = || format!("the certificate {name} is rejected");
            let proof = certificate.check(question).with_context(rejected)?;
            return Ok(unless_vacuous(proof, obligation, options)?);
        }
        match (compare(claim, obligation, options)?, &self.proof) {
            (verdict, Some(files)) if verdict.holds() => {
                certify(verdict, question, options, files, notes)
            }
            (verdict, files) => {
                files.as_ref().inspect(|_| tell("No certificate was written."));
                Ok(verdict)
            }
        }
    }
}

/// Only a certificate that has been checked counts as the proof that was asked for.
fn certify(
    verdict: Verdict,
    question: &Question,
    options: &Options,
    [cnf, lrat]: &[OutputFile; 2],
    notes: &mut Vec<String>,
) -> Result<Verdict> {
    let certificate = match Certificate::find(question, &options.budget) {
        Ok(found) => found.expect("SAT refutes nothing that the checker has proved"),
        Err(limit) => {
            notes.push(
                "The checker finds the two equivalent, but plain SAT gave no certificate.".into(),
            );
            return Ok(Verdict::Unknown(limit));
        }
    };
    certificate.check(question).expect("varisat's refutations are sound");
    cnf.write(certificate.cnf.as_bytes())?;
    lrat.write(certificate.lrat.as_bytes())?;
    let [cnf, lrat] = [cnf, lrat].map(|file| file.path().display());
    tell(format_args!("Checked the certificate, and wrote it to {cnf} and {lrat}."));
    Ok(verdict)
}

fn certificate_paths(stem: &Path) -> [PathBuf; 2] {
    ["cnf", "lrat"].map(|extension| stem.with_added_extension(extension))
}
