//! `synth completions` and `synth man`, both made from the definitions of the options.

use std::io::Write;

use anyhow::{Result, bail};
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use super::options::OutputArgs;
use super::{Cli, Io, Status};

/// Prints a script that completes commands and options in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    synth completions bash > ~/.local/share/bash-completion/completions/synth\n  \
    synth completions fish > ~/.config/fish/completions/synth.fish")]
pub struct CompletionsArgs {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

/// Prints a man page, or writes them all to a folder
#[derive(clap::Args)]
#[command(
    mut_arg("output", |arg| arg.value_name("FOLDER").help("Writes every page there")),
    after_help = "Examples:\n  synth man check | man -l -\n  synth man -o ~/.local/share/man/man1"
)]
pub struct ManArgs {
    /// The command whose page to print [default: synth itself]
    #[arg(conflicts_with = "output")]
    command: Vec<String>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn completions(args: &CompletionsArgs, io: &mut Io) -> Result<Status> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "synth", &mut script);
    io.write_all(&script)?;
    Ok(Status::Success)
}

pub fn man(args: &ManArgs, io: &mut Io) -> Result<Status> {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let mut commands = vec![&root];
    match args.output.path.as_ref().filter(|folder| *folder != "-") {
        Some(folder) => {
            io.make_folder(folder)?;
            while let Some(command) = commands.pop() {
                let (name, text) = page(command)?;
                io.files.output(&folder.join(name))?.write(&text)?;
                commands.extend(command.get_subcommands());
            }
        }
        None => {
            let found =
                args.command.iter().try_fold(&root, |command, name| command.find_subcommand(name));
            let Some(command) = found else {
                bail!("there is no command `{}`; `synth --help` lists them", args.command.join(" "))
            };
            io.write_all(&page(command)?.1)?;
        }
    }
    Ok(Status::Success)
}

/// Its file name, and its text.
fn page(command: &clap::Command) -> Result<(String, Vec<u8>)> {
    let source = concat!("synth ", env!("CARGO_PKG_VERSION"));
    let (man, mut text) = (Man::new(command.clone()).source(source), Vec::new());
    man.render(&mut text)?;
    Ok((man.get_filename(), text))
}
