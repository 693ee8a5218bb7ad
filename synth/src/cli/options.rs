//! Options that mean the same in every command.

use std::fs::File;
use std::io::{self, Read};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use synth::isa::description::Description;
use synth::isa::{Error, Machine, Source};

use super::tell;

#[derive(Args)]
pub struct MachineArgs {
    /// The machine: a TOML file, or a bundled name such as risc or rv64gc_zba
    #[arg(long, value_name = "MACHINE")]
    pub isa: Option<String>,
    #[command(flatten)]
    pub params: ParamArgs,
}

#[derive(Args)]
pub struct ParamArgs {
    /// Changes a parameter of the machine, as in --set W=8
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    pub settings: Vec<(String, i128)>,
}

#[derive(Args)]
pub struct RunArgs {
    /// How many threads to use [default: all]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Prints JSON, for scripts
    #[arg(long)]
    pub json: bool,
}

impl MachineArgs {
    pub fn description(&self) -> Result<Description> {
        let name =
            self.isa.as_deref().context("say which machine with --isa; `synth isa` lists them")?;
        Ok(locate(name)?)
    }

    pub fn load(&self) -> Result<Machine> {
        Ok(self.description()?.build(&self.params.settings)?)
    }
}

/// Finds a machine, and says so if what looks like a file is a bundled one.
pub fn locate(name: &str) -> Result<Description, Error> {
    let description = Description::locate(name)?;
    if name.to_lowercase().ends_with(".toml") && description.paths().next().is_none() {
        tell(format_args!("There is no file {name} here: using the bundled machine."));
    }
    Ok(description)
}

impl RunArgs {
    /// Runs `work` with as many threads as were asked for.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        rayon::ThreadPoolBuilder::new().num_threads(self.threads()).build()?.install(work)
    }

    pub fn threads(&self) -> usize {
        let all = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.jobs.map_or_else(all, usize::from)
    }
}

pub fn setting(text: &str) -> Result<(String, i128), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    let value = value.trim().parse().map_err(|_| format!("`{value}` is not a whole number"))?;
    Ok((name.trim().into(), value))
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds @ 0.0..=1e9) if seconds > 0.0 => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("expected a number of seconds above 0".into()),
    }
}

/// Reads a file, or standard input for `-`.
pub fn read(path: &Path) -> Result<Source, Error> {
    if path == "-" {
        Source::read("standard input".into(), io::stdin())
    } else {
        Source::open(path)
    }
}

/// The name and the bytes of a file, or of standard input for `-`.
pub fn read_bytes(path: &Path) -> Result<(String, Vec<u8>), Error> {
    const MAX_BYTES: u64 = 1 << 30;
    let (name, stream): (_, io::Result<Box<dyn Read>>) = match path == "-" {
        true => ("standard input".into(), Ok(Box::new(io::stdin()))),
        false => (path.display().to_string(), File::open(path).map(|file| Box::new(file) as _)),
    };
    let mut bytes = Vec::new();
    match stream.and_then(|stream| stream.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 <= MAX_BYTES => Ok((name, bytes)),
        Ok(_) => Err(Error::new(format!("{name} is larger than {} MiB", MAX_BYTES >> 20))),
        Err(error) => Err(Error::new(format!("cannot read {name}: {error}"))),
    }
}

/// Pieces of code, as files and `-e` texts in the order in which they were given.
pub struct CodeArgs(pub Vec<Code>);

pub enum Code {
    File(PathBuf),
    Inline(String),
}

impl Code {
    /// Inline text is called `label` in messages.
    pub fn read(&self, label: &str) -> Result<Source, Error> {
        match self {
            Code::File(path) => read(path),
            Code::Inline(text) => Ok(Source::new(label, text)),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        if let Code::File(path) = self { Some(path) } else { None }
    }

    pub fn is_standard_input(&self) -> bool {
        matches!(self, Code::File(path) if path == Path::new("-"))
    }
}

impl Args for CodeArgs {
    fn augment_args(command: Command) -> Command {
        let files = Arg::new("files").value_name("CODE").value_parser(value_parser!(PathBuf));
        let inline = Arg::new("inline").short('e').value_name("TEXT");
        command
            .arg(files.action(ArgAction::Append).help("A file of code, or - for standard input"))
            .arg(
                inline
                    .action(ArgAction::Append)
                    .help("Code in place of a file, with ; between instructions"),
            )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for CodeArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let files = matches.get_many("files").into_iter().flatten().cloned().map(Code::File);
        let inline = matches.get_many("inline").into_iter().flatten().cloned().map(Code::Inline);
        let mut code: Vec<_> =
            places("files").zip(files).chain(places("inline").zip(inline)).collect();
        code.sort_by_key(|&(place, _)| place);
        Ok(CodeArgs(code.into_iter().map(|(_, code)| code).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|code| *self = code)
    }
}
