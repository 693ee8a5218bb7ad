//! The definitions of the options, held to each other and to their examples.

use std::collections::HashMap;

use clap::{Arg, Command, CommandFactory};

use super::Cli;

/// Each command with its words, such as `synth isa print`.
fn commands() -> Vec<(String, Command)> {
    let mut all = vec![("synth".to_owned(), Cli::command())];
    let mut next = 0;
    while let Some((name, command)) = all.get(next).cloned() {
        all.extend(
            command.get_subcommands().map(|inner| (format!("{name} {inner}"), inner.clone())),
        );
        next += 1;
    }
    all
}

#[test]
fn every_help_has_an_example_that_parses() {
    Cli::command().debug_assert();
    for (name, command) in commands() {
        let help = command.get_after_help().expect(&name).to_string();
        let examples = help.lines().filter(|line| line.starts_with("  "));
        let calls = examples.flat_map(|line| line.split(['|', '&', '>'])).map(str::trim);
        let calls: Vec<&str> = calls.filter(|call| call.starts_with("synth ")).collect();
        assert!(calls.iter().any(|call| call.starts_with(&name)), "{name} has no example");
        for call in calls {
            let parsed = Cli::command().try_get_matches_from(shell_words::split(call).unwrap());
            assert!(parsed.is_ok(), "{call}: {}", parsed.unwrap_err());
        }
    }
}

#[test]
fn an_option_is_described_alike_in_every_command() {
    // The one takes a table for each machine, and the other a folder.
    const OWN: [(&str, &str); 2] = [("synth compare", "rules"), ("synth man", "output")];
    let meaning = |arg: &Arg| {
        let help = arg.get_help().expect("help").to_string();
        let help = help.split(" [default: ").next().map(String::from);
        (help, arg.get_short(), format!("{:?}", arg.get_value_names()))
    };
    let mut known = HashMap::new();
    for (name, command) in commands() {
        for (long, arg) in command.get_arguments().filter_map(|arg| Some((arg.get_long()?, arg))) {
            if !OWN.contains(&(&name, long)) {
                let first = known.entry(long.to_owned()).or_insert_with(|| meaning(arg));
                assert_eq!(*first, meaning(arg), "{name} --{long}");
            }
        }
    }
}
