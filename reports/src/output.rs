//! Files that appear whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use synth_isa::Error;
use tempfile::NamedTempFile;

/// A path that was found to be writable, before the work whose result goes there.
#[derive(Debug)]
pub struct OutputFile {
    shown: PathBuf,
    /// With links followed, so that a link is written through and not replaced.
    target: PathBuf,
}

impl OutputFile {
    /// Checks that `path` can be written and is none of `inputs`. It changes nothing.
    pub fn new<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Self, Error> {
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let file = OutputFile { shown: path.into(), target };
        if inputs
            .into_iter()
            .any(|input| fs::canonicalize(input).is_ok_and(|input| input == file.target))
        {
            return Err(file.fault("it is also an input"));
        }
        let is_unnamed = path.to_string_lossy().chars().last().is_none_or(std::path::is_separator);
        match fs::metadata(&file.target) {
            Ok(found) if found.is_dir() => Err(file.fault("it is a folder")),
            _ if is_unnamed => Err(file.fault("it does not name a file")),
            Ok(found) if found.permissions().readonly() => Err(file.fault("it is read-only")),
            Ok(found) if !found.is_file() => Ok(file),
            _ => file.temporary().map_err(|error| file.fault(error.kind())).map(|_| file),
        }
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        &self.shown
    }

    /// Replaces the file with `contents` in one step. A device or a pipe is written to directly.
    pub fn write(&self, contents: &[u8]) -> Result<(), Error> {
        self.replace(contents).map_err(|error| self.fault(error.kind()))
    }

    fn replace(&self, contents: &[u8]) -> io::Result<()> {
        let old = fs::metadata(&self.target).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return fs::write(&self.target, contents);
        }
        let mut temporary = self.temporary()?;
        temporary.write_all(contents)?;
        if let Some(old) = old {
            temporary.as_file().set_permissions(old.permissions())?;
        }
        temporary.as_file().sync_all()?;
        temporary.persist(&self.target)?;
        Ok(())
    }

    fn temporary(&self) -> io::Result<NamedTempFile> {
        let folder = self.target.parent().filter(|folder| !folder.as_os_str().is_empty());
        // `create_new` gives the permissions of an ordinary file, not those of a private one.
        let create = |path: &Path| fs::File::create_new(path);
        tempfile::Builder::new().prefix(".synth").make_in(folder.unwrap_or(Path::new(".")), create)
    }

    fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(format!("cannot write {}: {cause}", self.shown.display()))
    }
}
