//! Outputs that are checked before the work, and then appear whole or not at all.

mod files;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub use files::Files;
use synth_isa::{Error, ErrorKind};
use tempfile::NamedTempFile;

/// The longest chain of symbolic links that is followed.
const MAX_LINKS: usize = 40;

/// A path that was found to be writable, before the work whose result goes there.
#[derive(Debug)]
pub struct OutputFile {
    shown: PathBuf,
    target: Target,
}

#[derive(Debug)]
enum Target {
    /// With links followed, so that a link is written through and not replaced.
    File(PathBuf),
    /// A device, a pipe or an inherited descriptor, which can only be added to.
    Stream,
    StandardOutput,
    StandardError,
}

impl OutputFile {
    /// Checks that `path`, or standard output for `-`, can be written. It changes nothing.
    /// [`Files::output`] also keeps it apart from a command's other files.
    pub fn new(path: &Path) -> Result<Self, Error> {
        let target = Target::of(path).map_err(|error| fault(ErrorKind::Io, path, error))?;
        let file = OutputFile { shown: path.into(), target };
        file.probe().map_err(|error| fault(ErrorKind::Io, path, error))?;
        Ok(file)
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        &self.shown
    }

    /// Whether it is an ordinary file, which can be read again.
    pub fn is_file(&self) -> bool {
        matches!(self.target, Target::File(_))
    }

    /// Whether it is `-`, or another name of that.
    pub fn is_standard_output(&self) -> bool {
        matches!(self.target, Target::StandardOutput)
    }

    /// Replaces the file with `contents` in one step. An error names the file, and keeps its kind.
    pub fn write(&self, contents: &[u8]) -> io::Result<()> {
        let send =
            |stream: &mut dyn Write| stream.write_all(contents).and_then(|()| stream.flush());
        let written = match &self.target {
            Target::File(path) => replace(path, contents),
            Target::Stream => self.open().and_then(|mut file| send(&mut file)),
            Target::StandardOutput => send(&mut io::stdout()),
            Target::StandardError => send(&mut io::stderr()),
        };
        written.map_err(|error| {
            io::Error::new(error.kind(), fault(ErrorKind::Io, &self.shown, &error).brief())
        })
    }

    fn probe(&self) -> io::Result<()> {
        match &self.target {
            // One byte, so that a disk that is full already is found too.
            Target::File(path) => temporary(path)?.as_file_mut().write_all(b"\n"),
            // To open a pipe and close it would end its reader.
            Target::Stream if is_pipe(&self.shown) => Ok(()),
            Target::Stream => self.open()?.write(&[]).map(drop),
            #[cfg(unix)]
            Target::StandardOutput => duplicate(io::stdout())?.write(&[]).map(drop),
            _ => Ok(()),
        }
    }

    fn open(&self) -> io::Result<File> {
        File::options().append(true).open(&self.shown)
    }
}

impl Target {
    fn of(path: &Path) -> io::Result<Self> {
        let refuse = |cause| Err(io::Error::other(cause));
        let descriptor =
            ["/dev/fd", "/proc/self/fd"].iter().find_map(|folder| path.strip_prefix(folder).ok());
        match descriptor.unwrap_or(path).to_str() {
            Some("-" | "/dev/stdout") => return Ok(Target::StandardOutput),
            Some("/dev/stderr") => return Ok(Target::StandardError),
            Some("1") if descriptor.is_some() => return Ok(Target::StandardOutput),
            Some("2") if descriptor.is_some() => return Ok(Target::StandardError),
            _ => {}
        }
        let is_unnamed = path.to_string_lossy().chars().last().is_none_or(std::path::is_separator);
        match fs::metadata(path) {
            Ok(found) if found.is_dir() => refuse("it is a folder"),
            _ if is_unnamed => refuse("it does not name a file"),
            Ok(found) if !found.is_file() || descriptor.is_some() => Ok(Target::Stream),
            Ok(found) if found.permissions().readonly() => refuse("it is read-only"),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => resolve(path).map(Target::File),
        }
    }
}

/// The one spelling of a file, whether or not it exists yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(next) = fs::read_link(&path) else { break };
        path = folder(&path).join(next);
    }
    let real = fs::canonicalize(folder(&path)).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            io::Error::other(format!("there is no folder {}", folder(&path).display()))
        }
        _ => error,
    })?;
    Ok(real.join(path.file_name().unwrap_or_default()))
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut temporary = temporary(path)?;
    temporary.as_file_mut().write_all(contents)?;
    if let Ok(old) = fs::metadata(path) {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    Ok(())
}

fn temporary(beside: &Path) -> io::Result<NamedTempFile> {
    // `create_new` gives the permissions of an ordinary file, not those of a private one.
    let create = |path: &Path| File::create_new(path);
    tempfile::Builder::new().prefix(".synth").make_in(folder(beside), create)
}

#[cfg(unix)]
fn duplicate(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

#[cfg(unix)]
fn is_pipe(path: &Path) -> bool {
    use std::os::unix::fs::FileTypeExt;
    fs::metadata(path).is_ok_and(|found| found.file_type().is_fifo())
}

#[cfg(not(unix))]
fn is_pipe(_: &Path) -> bool {
    true
}

fn fault(kind: ErrorKind, path: &Path, cause: impl std::fmt::Display) -> Error {
    let name = if path == "-" { "standard output".as_ref() } else { path };
    Error::of(kind, format!("cannot write {}: {cause}", name.display()))
}
