//! `synth profile` on small programs whose findings and counts are known.
#![cfg(target_os = "linux")]

mod assembler;
#[path = "../binary/mod.rs"]
mod binary;
mod files;
mod findings;
mod running;

use std::fs;

use synth_isa::{Machine, Source};
use synth_reports::Profile;
use tempfile::TempDir;

/// A folder that holds a program called `p`.
struct Built(TempDir);

impl Built {
    fn new(code: &str) -> Self {
        Self::on("rv64gc", code)
    }

    fn on(machine: &str, code: &str) -> Self {
        let built = Built(TempDir::new().unwrap());
        built.write("p", assembler::program(&Machine::load(machine).unwrap(), code));
        built
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Source {
        Source::open(&self.0.path().join(name)).unwrap()
    }

    /// The exit status, standard output and standard error of `synth profile`.
    fn profile(&self, arguments: &str) -> (i32, String, String) {
        binary::synth(&self.0, &format!("profile {arguments}"))
    }

    fn findings(&self, arguments: &str) -> Profile {
        let (_, _, said) = self.profile(&format!("--findings found.csv {arguments}"));
        assert!(said.contains(" ran "), "{said}");
        Profile::read(&self.read("found.csv")).unwrap()
    }
}

/// Each finding as `count instructions`, in the order of the text.
fn listed(profile: &Profile) -> Vec<String> {
    let mut findings: Vec<_> = profile.findings.iter().collect();
    findings.sort_by_key(|finding| finding.address);
    findings.iter().map(|finding| format!("{} {}", finding.count, finding.instructions)).collect()
}
