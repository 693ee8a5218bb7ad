//! Whatever goes wrong with an output, every command ends cleanly and loses nothing.
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::sync::LazyLock;

use synth_isa::Machine;
use tempfile::{TempDir, tempdir};

use crate::shell::{bash, run};

/// Each command, a file that it reads, and its output options.
const COMMANDS: &[(&str, &str, &[&str])] = &[
    ("--isa m.toml --max-length 1 --only mul", "m.toml", &["-o", "--html", "--state", "--dropped"]),
    ("--isa m.toml --max-length 1 --only mul --shard 0/1", "m.toml", &["-o", "--state"]),
    ("--isa risc --corpus a.s", "a.s", &["-o", "--html", "--state"]),
    ("merge --isa risc all.part", "all.part", &["-o", "--html", "--state", "--dropped"]),
    ("check --isa risc a.s b.s", "b.s", &["--smtlib", "--dimacs"]),
    ("check --batch cases.csv", "cases.csv", &[]),
    ("superopt --isa risc a.s", "a.s", &[]),
    ("generalize --isa risc a.s b.s --live-out r0", "a.s", &["-o"]),
    ("superopt --batch cases.csv", "cases.csv", &[]),
    ("optimize --isa risc a.s", "a.s", &["-o", "--findings", "--html"]),
    ("optimize --isa risc --diff a.s --rules t.csv", "t.csv", &["-o", "--findings", "--html"]),
    ("optimize --isa llvm --json f.ll", "f.ll", &["-o"]),
    ("optimize --batch cases.csv", "cases.csv", &[]),
    ("harvest --isa risc a.s", "a.s", &["-o"]),
    ("profile p", "p", &["--findings", "--counts", "--html", "--state"]),
    ("profile --compare found.csv found.csv", "found.csv", &[]),
    ("verify t.csv", "t.csv", &[]),
    ("compare risc m.toml --no-rules", "m.toml", &["-o"]),
    ("report t.csv", "t.csv", &["-o"]),
    ("export -f json t.csv", "t.csv", &["-o"]),
    ("isa print m.toml", "m.toml", &[]),
    ("completions bash", "", &[]),
    ("man", "", &[]),
];

type Contents = BTreeMap<String, Vec<u8>>;

static INPUTS: LazyLock<Contents> = LazyLock::new(|| {
    let folder = Folder(tempdir().unwrap());
    let program = crate::assembler::program(&Machine::load("rv64gc").unwrap(), "li a0, 0; exit");
    for (name, contents) in [
        ("a.s", "mul r0, r1, 2\nadd r0, r0, 0\n".as_bytes()),
        ("b.s", b"add r0, r1, r1\n"),
        ("f.ll", b"define i8 @f(i8 %x) {\n  %y = mul i8 %x, 2\n  ret i8 %y\n}\n"),
        ("t.csv", b"pattern,replacement,machine\n\"add r0, r0, 0\",,risc\n"),
        ("cases.csv", b"id,isa,before,after\nc,risc,\"add r0, r0, 0\",\n"),
        ("old", b"mine"),
        ("p", &program),
    ] {
        fs::write(folder.0.path().join(name), contents).unwrap();
    }
    folder.succeeds("synth isa print risc > m.toml");
    folder.succeeds("synth --isa risc --max-length 1 --only mul --shard 0/1 -o all.part");
    folder.succeeds("synth profile --findings found.csv p");
    folder.contents()
});

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = tempdir().unwrap();
        INPUTS.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        Folder(folder)
    }

    fn contents(&self) -> Contents {
        let file = |entry: std::io::Result<fs::DirEntry>| {
            let entry = entry.unwrap();
            (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap_or_default())
        };
        fs::read_dir(&self.0).unwrap().map(file).collect()
    }

    #[track_caller]
    fn succeeds(&self, line: &str) -> String {
        let (code, out, err) = run(&mut bash(self.0.path(), line));
        assert_eq!(code, 0, "{line}: {err}");
        out
    }

    /// The error is all that it says, so no work was done; and no file is changed or made.
    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let before = self.contents();
        let (code, out, err) = run(&mut bash(self.0.path(), line));
        let is_clean = err.starts_with("error: cannot write ") && err.lines().count() == 1;
        assert!(code == 2 && out.is_empty() && is_clean && err.contains(cause), "{line}: {err}");
        assert!(self.contents() == before, "{line} changed the folder");
    }
}

/// Options go before the command's own, since a program's arguments come last.
fn with(command: &str, options: &str) -> String {
    match command.split_once(' ').filter(|_| !command.starts_with('-')) {
        Some((name, rest)) => format!("synth {name} {options} {rest}"),
        None => format!("synth {command} {options}"),
    }
}

/// Each output option of each command, with a file that the command reads.
fn outputs() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    COMMANDS
        .iter()
        .flat_map(|&(command, input, all)| all.iter().map(move |&option| (command, input, option)))
}

#[test]
fn every_command_is_in_the_table() {
    for name in crate::help::subcommands("") {
        assert!(COMMANDS.iter().any(|case| case.0.split(' ').next() == Some(&name)), "{name}");
    }
}

#[test]
fn an_unwritable_output_is_found_before_the_work() {
    let folder = Folder::new();
    folder.succeeds("chmod a-w old; ln -s loop loop");
    for (command, _, option) in outputs() {
        for (path, cause) in [
            ("no/x", "no/x: there is no folder no"),
            ("old", "old: it is read-only"),
            ("new/", "it does not name a file"),
            ("a.s/x", "Not a directory"),
            ("loop", "symbolic links"),
            ("/dev/full", "/dev/full: No space left"),
        ] {
            folder.refuses(&with(command, &format!("{option} {path}")), cause);
        }
    }
    for (command, ..) in COMMANDS {
        folder.refuses(&format!("synth {command} > /dev/full"), "standard output: No space left");
    }
    folder.refuses("synth check --isa risc a.s b.s --proof no/q", "there is no folder no");
    folder.refuses("synth optimize --isa risc a.s b.s -o a.s/x", "Not a directory");
    folder.refuses("synth man -o a.s/x", "Not a directory");
}

#[test]
fn an_input_is_never_written_over() {
    for (command, input, option) in outputs() {
        let folder = Folder::new();
        symlink(input, folder.0.path().join("soft")).unwrap();
        folder.succeeds(&format!("ln {input} hard; ln -s . here"));
        for path in [input, "soft", "hard", &format!("here/{input}"), &format!("\"$PWD\"/{input}")]
        {
            folder.refuses(&with(command, &format!("{option} {path}")), "also an input");
        }
        if !["m.toml", "p"].contains(&input) {
            let line = with(&command.replace(input, "-"), &format!("{option} {input}"));
            folder.refuses(&format!("{line} < {input}"), "also an input");
        }
    }
    let folder = Folder::new();
    for (command, input, _) in COMMANDS.iter().filter(|case| !case.1.is_empty()) {
        folder.refuses(&format!("synth {command} >> {input}"), "also an input");
    }
    folder.succeeds("cp a.s q.cnf; printf 'name = \"n\"\nextends = \"m.toml\"' > n.toml");
    for line in [
        "check --isa risc q.cnf b.s --proof q",
        "check --isa n.toml a.s b.s --smtlib m.toml",
        "optimize --isa risc a.s -o .",
        "export /dev/stdin -f json -o t.csv < t.csv",
        "profile --findings old p old",
        "profile --findings old p < old",
        "--isa risc --prepared old -o old",
    ] {
        folder.refuses(&format!("synth {line}"), "also an input");
    }
}

#[test]
fn two_outputs_never_share_a_file() {
    let folder = Folder::new();
    folder.succeeds("ln -s new ahead; ln old hard");
    for &(command, _, options) in COMMANDS {
        for (position, first) in options.iter().enumerate() {
            folder.refuses(&(with(command, &format!("{first} old")) + " >> old"), "goes there too");
            for second in &options[..position] {
                for (one, other) in
                    [("new", "./new"), ("new", "ahead"), ("old", "hard"), ("-", "/dev/stdout")]
                {
                    let line = with(command, &format!("{first} {one} {second} {other}"));
                    let is_stream_state = one == "-" && *first == "--state";
                    folder.refuses(&line, if is_stream_state { "" } else { "two outputs" });
                }
            }
        }
    }
    folder.refuses("synth --isa risc --state s -o s-wal", "two outputs");
    folder.refuses("synth check --isa risc a.s b.s --proof q --dimacs q.cnf", "two outputs");
    folder.refuses("synth optimize --isa risc a.s --findings -", "two outputs");
    folder.succeeds("synth optimize --isa risc a.s -o /dev/null --findings /dev/null");
}

#[test]
fn only_a_table_replaces_a_table() {
    let folder = Folder::new();
    folder.succeeds("printf 'pattern,replacement,format\\na,b,99\\n' > later.csv");
    for (command, _, option) in outputs() {
        let learns = command.starts_with(['-', 'g', 'm']) && !command.contains("--shard");
        if !(learns && option == "-o") {
            folder.refuses(&with(command, &format!("{option} later.csv")), "it is a rule table");
        }
    }
    folder.succeeds("synth merge --isa risc all.part -o later.csv");
}

#[test]
fn a_closed_pipe_is_quiet_and_costs_no_file() {
    for &(command, _, options) in COMMANDS {
        let files: String = options.iter().map(|option| format!("{option} out{option} ")).collect();
        let piped = options.first().map(|first| files.replacen(&format!("out{first}"), "-", 1));
        for (files, kept) in [(files, 0)].into_iter().chain(piped.map(|files| (files, 1))) {
            let (folder, line) = (Folder::new(), with(command, &files));
            let (_, writer) = std::io::pipe().unwrap();
            let (code, _, err) = run(bash(folder.0.path(), &line).stdout(writer));
            assert!([0, 141].contains(&code) && !err.contains("error"), "{line}: {code} {err}");
            let written = folder.contents();
            for option in &options[kept..] {
                assert!(written.contains_key(&format!("out{option}")), "{line}: {option}");
            }
        }
    }
}

#[test]
fn a_disk_that_fills_up_leaves_the_old_file_whole() {
    for (command, _, option) in outputs().filter(|case| case.2 != "--state") {
        let folder = Folder::new();
        // Room for the probe, and not for the result.
        let line =
            format!("trap '' XFSZ; prlimit --fsize=2 {}", with(command, &format!("{option} old")));
        let (code, _, err) = run(&mut bash(folder.0.path(), &line));
        assert!(code == 2 && err.contains(": File too large"), "{line}: {err}");
        assert!(folder.contents() == *INPUTS, "{line} changed the folder");
    }
}

#[test]
fn a_file_on_standard_output_has_it_to_itself() {
    let folder = Folder::new();
    folder.succeeds("synth merge --isa risc all.part -o plain.csv");
    let table = folder.succeeds("cat plain.csv");
    assert_eq!(folder.succeeds("synth merge --isa risc all.part -o -"), table);
    for name in ["/dev/stdout >> log", "/dev/fd/3 3>> log > /dev/null"] {
        let line = format!("echo first > log; synth merge --isa risc all.part -o {name}; cat log");
        assert_eq!(folder.succeeds(&line), format!("first\n{table}"));
    }
}

#[test]
fn an_input_counts_once() {
    let folder = Folder::new();
    let [once, twice] =
        ["a.s", "a.s ./a.s"].map(|inputs| format!("synth harvest --isa risc {inputs}"));
    assert_eq!(folder.succeeds(&once), folder.succeeds(&twice));
    let (code, _, err) =
        run(&mut bash(folder.0.path(), "synth optimize --isa risc --rules - - < t.csv"));
    assert!(code == 2 && err.contains("only one input can be standard input"), "{err}");
}
