//! All that a command reads and writes. Every file passes through here, so none is written over
//! by accident; and a command asks for its outputs before it starts on its work.

use std::fs::File;
use std::io::{self, BufWriter, Read, Stdout, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use synth_corpus::harvest::CorpusFile;
use synth_isa::description::Description;
use synth_isa::{Error, ErrorKind, Source};
use synth_reports::{Files, OutputFile};

/// The largest program that is read.
const MAX_PROGRAM_BYTES: u64 = 1 << 30;

/// What is written to it goes to standard output, or to standard error if a file goes there.
pub struct Io {
    pub files: Files,
    out: BufWriter<Stdout>,
}

/// Writes a line to standard error. A message that nobody can read is no reason to stop.
pub fn tell(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

pub fn tell_error(error: &anyhow::Error) {
    match error.downcast_ref::<Error>() {
        Some(error) => {
            tell(error);
            if let Some(help) = error.faults().find_map(|(kind, _)| option_help(kind)) {
                tell(format_args!("help: {help}"));
            }
        }
        None => tell(format_args!("error: {error:#}")),
    }
}

/// The options that mend an error of this kind. The library knows of none.
fn option_help(kind: ErrorKind) -> Option<&'static str> {
    Some(match kind {
        ErrorKind::SearchTooLarge => {
            "lower --max-length, choose fewer instructions with --only or --without, or give \
             --no-constants or --max-inputs"
        }
        ErrorKind::WrongMachine => {
            "leave out `--isa`, or give the `-march` that it was compiled with"
        }
        ErrorKind::NoShortForms => "add `c` to `--isa`",
        ErrorKind::NoSysroot => "say with --sysroot where its libraries are",
        ErrorKind::StateInUse => "runs can share work with --prepared",
        _ => return None,
    })
}

/// Whether the reader has had enough, which is no fault.
pub fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// Writes each file, whatever becomes of the others.
pub fn write_each<'a, T: AsRef<[u8]>>(
    files: impl IntoIterator<Item = Option<(&'a OutputFile, T)>>,
) -> io::Result<()> {
    let write = |(file, contents): (&OutputFile, T)| file.write(contents.as_ref());
    let mut errors: Vec<_> =
        files.into_iter().flatten().filter_map(|file| write(file).err()).collect();
    errors.sort_by_key(|error| !is_closed_pipe(error));
    let last = errors.pop();
    errors.iter().for_each(|error| tell(format_args!("error: {error}")));
    last.map_or(Ok(()), Err)
}

impl Io {
    pub fn new() -> Self {
        Io { files: Files::new(), out: BufWriter::new(io::stdout()) }
    }

    /// Reads a file, or standard input for `-`.
    pub fn read(&mut self, path: &Path) -> Result<Source, Error> {
        self.files.input(path)?;
        if path == "-" { Source::read(name(path), io::stdin()) } else { Source::open(path) }
    }

    /// As `read`, but comments and strings may hold any bytes.
    pub fn read_code(&mut self, path: &Path) -> Result<Source, Error> {
        self.files.input(path)?;
        if path == "-" {
            Source::read_code(name(path), io::stdin())
        } else {
            Source::open_code(path)
        }
    }

    /// Reads programs in any form. One that is named twice counts once.
    pub fn read_corpus(&mut self, paths: &[PathBuf]) -> Result<Vec<CorpusFile>, Error> {
        let read = |path: &PathBuf| self.files.input(path)?.then(|| read_program(path)).transpose();
        Ok(Error::all(paths.iter().map(read))?.into_iter().flatten().collect())
    }

    /// Finds a machine, and says so if what looks like a file is a bundled one.
    pub fn locate(&mut self, name: &str) -> Result<Description, Error> {
        let description = Description::locate(name)?;
        if name.to_lowercase().ends_with(".toml") && description.paths().next().is_none() {
            tell(format_args!("There is no file {name} here: using the bundled machine."));
        }
        self.declare(description)
    }

    /// Counts the files of a description among the inputs.
    pub fn declare(&mut self, description: Description) -> Result<Description, Error> {
        Error::all(description.paths().map(|path| self.files.input(path)))?;
        Ok(description)
    }

    /// The output of an option, if that was given.
    pub fn optional(&mut self, path: &Option<PathBuf>) -> Result<Option<OutputFile>, Error> {
        path.as_ref().map(|path| self.files.output(path)).transpose()
    }

    /// An output that the next run reads.
    pub fn state(&mut self, path: &Path) -> Result<OutputFile> {
        let file = self.files.output(path)?;
        ensure!(file.is_file(), "cannot write {}: a state needs an ordinary file", path.display());
        Ok(file)
    }

    pub fn make_folder(&self, path: &Path) -> Result<()> {
        std::fs::create_dir_all(path).with_context(|| format!("cannot write {}", path.display()))
    }

    fn print<T>(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> io::Result<T> {
        if self.files.has_standard_output() {
            return write(&mut io::stderr());
        }
        write(&mut self.out).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write standard output: {error}"))
        })
    }
}

impl Write for Io {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.print(|out| out.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.print(|out| out.flush())
    }
}

fn name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

fn read_program(path: &Path) -> Result<CorpusFile, Error> {
    let (name, mut bytes) = (name(path), Vec::new());
    let mut read =
        |stream: &mut dyn Read| stream.take(MAX_PROGRAM_BYTES + 1).read_to_end(&mut bytes);
    let length = match path == "-" {
        true => read(&mut io::stdin()),
        false => File::open(path).and_then(|mut file| read(&mut file)),
    };
    match length {
        Ok(length) if length as u64 <= MAX_PROGRAM_BYTES => Ok(CorpusFile { name, bytes }),
        Ok(_) => {
            Err(Error::limit(format!("{name} is larger than {} MiB", MAX_PROGRAM_BYTES >> 20)))
        }
        Err(error) => Err(Error::io(format!("cannot read {name}: {error}"))),
    }
}
