//! The options of `synth check` that let someone else judge its answer.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use synth::check::{Verdict, compare, unless_vacuous};
use synth::isa::term::Question;
use synth::isa::{Claim, Obligation, Source};
use synth::reports::OutputFile;
use synth::solver::{Certificate, Options, dimacs};

use crate::cli::tell;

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

impl AuditArgs {
    pub fn is_wanted(&self) -> bool {
        [&self.smtlib, &self.dimacs, &self.proof, &self.check_proof].iter().any(|own| own.is_some())
    }

    /// The verdict, after writing the files that were asked for. None may be among `inputs`.
    pub fn check(
        &self,
        claim: &Claim,
        obligation: &Obligation<'_>,
        options: &Options,
        inputs: &[&Path],
        notes: &mut Vec<String>,
    ) -> Result<Verdict> {
        let question = obligation.question();
        if self.is_wanted() && !obligation.is_one_question() {
            bail!(
                "BEFORE can choose here, or AFTER uses an input twice that may be undef, so no one formula decides it"
            );
        }
        let stored = self.check_proof.as_deref().map(certificate_paths);
        let inputs = || inputs.iter().copied().chain(stored.iter().flatten().map(PathBuf::as_path));
        let output = |path: &PathBuf| OutputFile::new(path, inputs());
        let smtlib = self.smtlib.as_ref().map(output).transpose()?;
        let cnf = self.dimacs.as_ref().map(output).transpose()?;
        let proof = match self.proof.as_deref().map(certificate_paths) {
            Some([cnf, lrat]) => Some([output(&cnf)?, output(&lrat)?]),
            None => None,
        };
        if let Some(file) = smtlib {
            let start = &obligation.start;
            let names: Vec<_> =
                start.unknowns().map(|unknown| unknown.name(start.machine)).collect();
            file.write(question.to_smtlib(|var| names[var.index()].clone()).as_bytes())?;
        }
        if let Some(file) = cnf {
            match dimacs(&question, &options.budget) {
                Ok(formula) => file.write(formula.as_bytes())?,
                Err(limit) => {
                    notes.push(format!("{} was not written.", file.path().display()));
                    return Ok(Verdict::Unknown(limit));
                }
            }
        }
        if let Some([cnf, lrat]) = &stored {
            let certificate =
                Certificate { cnf: Source::open(cnf)?.text, lrat: Source::open(lrat)?.text };
            let rejected = || format!("the certificate {} is rejected", lrat.display());
            let proof = certificate.check(&question).with_context(rejected)?;
            return Ok(unless_vacuous(proof, obligation, options)?);
        }
        match (compare(claim, obligation, options)?, proof) {
            (verdict, Some(files)) if verdict.holds() => {
                certify(verdict, &question, options, &files, notes)
            }
            (verdict, files) => {
                files.inspect(|_| tell("No certificate was written."));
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
