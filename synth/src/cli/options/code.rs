//! Code on the command line: files, and text after `-e`.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use synth_isa::{Error, Source};

use crate::cli::Io;

/// Pieces of code, as files and `-e` texts in the order in which they were given.
pub struct CodeArgs(pub Vec<Code>);

pub enum Code {
    File(PathBuf),
    Inline(String),
}

impl Code {
    /// Inline text is called `label` in messages.
    pub fn read(&self, label: &str, io: &mut Io) -> Result<Source, Error> {
        match self {
            Code::File(path) => io.read_code(path),
            Code::Inline(text) => Ok(Source::new(label, text)),
        }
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
