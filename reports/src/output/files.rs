//! Keeps the files of one command apart, under whatever names they are given.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use synth_isa::{Error, ErrorKind, Source};

use super::{OutputFile, fault, resolve};
use crate::Sheet;

/// The inputs and outputs of one command. In whatever order they are declared, no output is an
/// input, another output, or a file that standard output or standard error is sent to.
#[derive(Debug, Default)]
pub struct Files {
    roles: HashMap<Identity, Role>,
    reads_standard_input: bool,
    writes_standard_output: bool,
}

/// What identifies an ordinary file. Devices have none, so many outputs can go to `/dev/null`.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Identity {
    Path(PathBuf),
    /// Finds hard links, and what a standard stream is redirected to.
    #[cfg_attr(not(unix), expect(dead_code))]
    Inode(u64, u64),
}

#[derive(Clone, Debug)]
enum Role {
    Input,
    Output(PathBuf),
    Redirected(&'static str),
}

impl Files {
    /// Starts with only the files that standard output and standard error are sent to.
    pub fn new() -> Self {
        let streams = [
            (redirection(io::stderr()), Role::Redirected("standard error")),
            (redirection(io::stdout()), Role::Redirected("standard output")),
        ];
        let roles = streams.into_iter().filter_map(|(file, role)| Some((file?, role)));
        Files { roles: roles.collect(), ..Files::default() }
    }

    /// Declares a file that is read, or standard input for `-`. Tells whether it is a new one.
    pub fn input(&mut self, path: &Path) -> Result<bool, Error> {
        if path == "-" && std::mem::replace(&mut self.reads_standard_input, true) {
            return Err(Error::new("only one input can be standard input"));
        }
        match self.assign(identities(path), &Role::Input) {
            None => Ok(true),
            Some(Role::Input) => Ok(false),
            Some(Role::Output(output)) => Err(clash(&output, "it is also an input")),
            Some(Role::Redirected(stream)) => {
                Err(clash(stream.as_ref(), format!("it is also an input, {}", path.display())))
            }
        }
    }

    /// Keeps later outputs off a file that something else may read, if there is such a file.
    pub fn spare(&mut self, path: &Path) {
        if path == "-" || path.exists() {
            self.assign(identities(path), &Role::Input);
        }
    }

    /// Declares and checks an output. It may not replace a rule table, which can be hours of work.
    pub fn output(&mut self, path: &Path) -> Result<OutputFile, Error> {
        let file = self.table(path)?;
        match file.is_file() && is_rule_table(path) {
            true => Err(clash(path, "it is a rule table, and only a table may replace that")),
            false => Ok(file),
        }
    }

    /// Declares and checks an output that is a rule table.
    pub fn table(&mut self, path: &Path) -> Result<OutputFile, Error> {
        let file = OutputFile::new(path)?;
        if file.is_standard_output() {
            return match std::mem::replace(&mut self.writes_standard_output, true) {
                true => Err(clash(path, "it is named for two outputs")),
                false => Ok(file),
            };
        }
        match self.assign(identities(path), &Role::Output(path.into())) {
            None => Ok(file),
            Some(Role::Input) => Err(clash(path, "it is also an input")),
            Some(Role::Output(_)) => Err(clash(path, "it is named for two outputs")),
            Some(Role::Redirected(_)) if !file.is_file() => Ok(file),
            Some(Role::Redirected(stream)) => Err(clash(path, format!("{stream} goes there too"))),
        }
    }

    /// Whether an output goes to standard output, so that nothing else should.
    pub fn has_standard_output(&self) -> bool {
        self.writes_standard_output
    }

    /// Gives a file its role, unless it has one, which is returned.
    fn assign(&mut self, identities: Vec<Identity>, role: &Role) -> Option<Role> {
        let old = identities.iter().find_map(|identity| self.roles.get(identity)).cloned();
        if old.is_none() {
            self.roles.extend(identities.into_iter().map(|identity| (identity, role.clone())));
        }
        old
    }
}

/// That `path` cannot be an output, because of what else it is.
fn clash(path: &Path, cause: impl std::fmt::Display) -> Error {
    fault(ErrorKind::Input, path, cause)
}

fn identities(path: &Path) -> Vec<Identity> {
    if path == "-" {
        return Vec::from_iter(redirection(io::stdin()));
    }
    let found = fs::metadata(path).ok();
    if found.as_ref().is_some_and(|found| !found.is_file()) {
        return Vec::new();
    }
    found.as_ref().and_then(inode).into_iter().chain(resolve(path).map(Identity::Path)).collect()
}

/// Whether the file is a rule table, even a damaged one or one in a later format.
fn is_rule_table(path: &Path) -> bool {
    Source::open(path).is_ok_and(|old| Sheet::has_header(&old, &["pattern", "replacement"]))
}

#[cfg(unix)]
fn inode(found: &Metadata) -> Option<Identity> {
    use std::os::unix::fs::MetadataExt;
    found.is_file().then(|| Identity::Inode(found.dev(), found.ino()))
}

#[cfg(unix)]
fn redirection(stream: impl std::os::fd::AsFd) -> Option<Identity> {
    inode(&super::duplicate(stream).ok()?.metadata().ok()?)
}

#[cfg(not(unix))]
fn inode(_: &Metadata) -> Option<Identity> {
    None
}

#[cfg(not(unix))]
fn redirection<T>(_: T) -> Option<Identity> {
    None
}
