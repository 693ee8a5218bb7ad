//! Runs that are resumed, interrupted and sharded give the table of a plain run.

use std::fs;

use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::binary::synth;

const SHORT: &str = "--isa risc --max-length 2 --only add,shl,and,ld,st --equal-cost";
const LONG: &str = "--isa risc --only add,sub,xor,neg,not,and --no-constants";

/// Runs a command that must succeed, and gives its summary.
fn summary(folder: &TempDir, line: &str) -> Value {
    let (code, out, err) = synth(folder, &format!("{line} --json"));
    assert_eq!(code, 0, "{line}: {err}");
    serde_json::from_str(&out).unwrap()
}

fn refusal(folder: &TempDir, line: &str) -> String {
    let (code, _, err) = synth(folder, line);
    assert_eq!(code, 2, "{line}: {err}");
    err
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

fn write(folder: &TempDir, name: &str, contents: impl AsRef<[u8]>) {
    fs::write(folder.path().join(name), contents).unwrap();
}

#[test]
fn shards_merge_into_the_table_of_one_run() {
    let partial =
        ["--isa stack --max-length 2", "--isa llvm --max-length 2 --only xor,select,zext"];
    for options in [SHORT, LONG].iter().chain(&partial) {
        let (folder, isa) = (tempdir().unwrap(), options.split(' ').nth(1).unwrap());
        let whole = summary(&folder, &format!("{options} -o whole.csv"));
        summary(&folder, &format!("{options} --prepare --state shared.db"));
        for (shard, shared) in [(0, "shared.db"), (1, "absent.db"), (2, "shared.db")] {
            let part =
                summary(&folder, &format!("{options} --shard {shard}/3 --prepared {shared}"));
            assert_eq!(part["reused"] == 0, shared == "absent.db");
            assert!(part["rules"].as_u64() < whole["proved"].as_u64());
        }
        let parts = [2, 0, 1].map(|shard| format!("{isa}-{shard}-of-3.part")).join(" ");
        let merged = summary(&folder, &format!("merge --isa {isa} {parts} -o merged.csv"));
        assert_eq!(read(&folder, "merged.csv"), read(&folder, "whole.csv"));
        for count in ["graphs", "patterns", "known", "proved", "refuted", "redundant"] {
            assert_eq!(merged[count], whole[count], "{count}");
        }
    }
}

#[test]
fn merge_names_the_part_that_is_wrong() {
    let folder = tempdir().unwrap();
    let tiny = "--isa risc --set W=16 --max-length 2 --only add,sub --no-constants";
    for (name, shard) in
        [("a", "0/3"), ("b", "1/3"), ("c", "2/3"), ("d", "2/4"), ("e", "2/3 --cost size")]
    {
        summary(&folder, &format!("{tiny} --shard {shard} -o {name}"));
    }
    summary(&folder, &format!("{} --shard 2/3 -o narrow", tiny.replace("16", "8")));
    let text = read(&folder, "c");
    write(&folder, "cut", &text[..text.len() / 2]);
    write(&folder, "edited", text.replace("2/3", "1/3"));
    write(&folder, "mailed", text.replace('\n', "\r\n"));
    write(&folder, "table.csv", "pattern,replacement\n");
    for (parts, cause) in [
        ("a c", "no part is given for shard 1/3"),
        ("a b c mailed", "mailed repeats shard 2/3, which is c"),
        ("d a b", "d is shard 2/4, and a is one of 3"),
        ("e a b", "e was made with `cost=size"),
        ("narrow a b", "narrow was made for another description of risc, or other parameters"),
        ("a b c --set W=32", "a was made for another description"),
        ("a b cut", "cut is damaged"),
        ("a b edited", "edited is damaged"),
        ("a b table.csv", "table.csv is not a part"),
        ("a b c -o b", "it is also an input"),
    ] {
        let err = refusal(&folder, &format!("merge --isa risc {parts}"));
        assert!(err.contains(cause), "{parts}: {err}");
    }
    assert!(refusal(&folder, "merge --isa rv32i a b c").contains("error"));
    assert!(refusal(&folder, &format!("{tiny} --shard 3/3")).contains("K goes from 0 to 2"));
    assert!(
        refusal(&folder, &format!("{tiny} --shard 0/3 -o table.csv")).contains("is a rule table")
    );
    assert!(!folder.path().join("risc-rules.csv").exists());
    summary(&folder, "merge --isa risc a b mailed");
    assert!(read(&folder, "risc-rules.csv").contains("W=16"));
}

#[test]
fn parts_of_the_first_release_merge_and_are_proved_again() {
    let folder = tempdir().unwrap();
    let tiny = "--isa risc --max-length 2 --only add,sub --no-constants";
    write(&folder, "a", include_str!("../data/format-1-0-of-2.part"));
    write(&folder, "b", include_str!("../data/format-1-1-of-2.part"));
    summary(&folder, &format!("{tiny} -o whole.csv"));
    let merged = summary(&folder, "merge --isa risc a b -o merged.csv");
    assert_eq!(read(&folder, "merged.csv"), read(&folder, "whole.csv"));

    summary(&folder, &format!("{tiny} --shard 1/2 -o new"));
    assert!(refusal(&folder, "merge --isa risc a new").contains("new was made by synth"));
    assert!(refusal(&folder, "merge --isa risc --set W=8 a b").contains("other parameters"));

    // Their description cannot be told from one in which opcodes have other numbers or meanings.
    let (_, text, _) = synth(&folder, "isa print risc");
    let first = "[[instruction]]\nsyntax = 'clear {rd}'\neffect = 'rd = 0'\n[[instruction]]";
    for (text, is_same) in [
        (text.replacen("[[instruction]]", first, 1), true),
        (text.replace("a - b", "a | b"), false),
    ] {
        write(&folder, "mine.toml", text);
        let other = summary(&folder, "merge --isa mine.toml a b -o other.csv");
        assert_eq!(other["refuted"] == merged["refuted"], is_same);
        assert!(!is_same || other["rules"].as_u64() >= merged["rules"].as_u64());
        assert_eq!(synth(&folder, "verify --isa mine.toml other.csv").0, 0);
    }
}

#[test]
fn a_longer_run_reuses_a_shorter_one() {
    let folder = tempdir().unwrap();
    let options = "--isa risc --only sub,not --no-constants --max-inputs 2";
    let run = |rest: &str| summary(&folder, &format!("{options} {rest}"))["reused"].as_u64();
    run("--max-length 5 -o plain.csv");
    assert_eq!(run("--max-length 4 --state s.db -o short.csv"), Some(0));
    assert!(run("--max-length 5 --state s.db -o long.csv") > Some(0));
    assert_eq!(read(&folder, "long.csv"), read(&folder, "plain.csv"));
}

#[test]
fn learning_from_a_corpus_reuses_the_work_on_a_part_of_it() {
    let folder = tempdir().unwrap();
    write(&folder, "a.s", "mul r1, r1, 8\nadd r2, r2, 1\nadd r2, r2, 2\n");
    write(&folder, "b.s", "xor r3, r3, r4\nxor r3, r3, r4\nnot r5, r5\nadd r5, r5, 1\n");
    let run = |rest: &str| summary(&folder, &format!("--isa risc {rest}"));
    assert!(run("-o plain.csv --corpus a.s b.s")["rules"].as_u64() > Some(2));
    assert_eq!(run("--state s.db -o some.csv --corpus a.s")["reused"], 0);
    assert_ne!(run("--state s.db -o all.csv --corpus a.s b.s")["reused"], 0);
    assert_eq!(read(&folder, "all.csv"), read(&folder, "plain.csv"));
}

#[test]
fn state_is_keyed_by_meaning_and_options() {
    let folder = tempdir().unwrap();
    let (_, text, _) = synth(&folder, "isa print risc");
    let run = |text: &str, rest: &str| {
        write(&folder, "mine.toml", text);
        let line = "--isa mine.toml --max-length 2 --only add,sub --no-constants --state s.db";
        summary(&folder, &format!("{line} -o rules.csv {rest}"))["reused"] != 0
    };
    assert!(!run(&text, ""));
    let table = read(&folder, "rules.csv");
    assert!(run(&format!("# A remark.\n\n{}", text.replace('\n', "  \r\n")), ""));
    assert_eq!(read(&folder, "rules.csv"), table);
    assert!(!run(&text, "--set W=12"));
    let wrong = format!("{text}\n[[instruction]]\nsyntax = 'sub {{rd}}'\neffect = 'rd = 0'");
    assert!(!run(&wrong, ""));
    assert!(!run(&text.replace("a - b", "a | b"), ""));
    assert_eq!(synth(&folder, "verify --isa mine.toml rules.csv").0, 0);
    assert_ne!(read(&folder, "rules.csv"), table);
}

#[test]
fn what_is_not_a_sound_state_is_refused_and_kept() {
    let folder = tempdir().unwrap();
    let tiny = "--isa risc --max-length 2 --only add,sub --no-constants --state";
    write(&folder, "notes.txt", "Not a database, but worth keeping.");
    assert!(refusal(&folder, &format!("{tiny} notes.txt")).contains("not a state file"));
    assert_eq!(read(&folder, "notes.txt"), "Not a database, but worth keeping.");
    assert!(refusal(&folder, &format!("{tiny} no/such.db")).contains("no/such.db"));
    assert!(refusal(&folder, &format!("{tiny} s.db -o s.db")).contains("two outputs"));

    summary(&folder, &format!("{tiny} s.db"));
    summary(&folder, &format!("{tiny} s.db --prepared ./s.db --shard 0/2"));
    let held = synth_learn::state::Memo::open(Some(&folder.path().join("s.db")), None).unwrap();
    assert!(refusal(&folder, &format!("{tiny} s.db")).contains("another run is using it"));
    drop(held);
    let mut bytes = fs::read(folder.path().join("s.db")).unwrap();
    for at in 0..bytes.len() - 5 {
        if &bytes[at..at + 5] == b"sub r" {
            bytes[at..at + 3].copy_from_slice(b"add");
        }
    }
    write(&folder, "s.db", bytes);
    assert!(refusal(&folder, &format!("{tiny} s.db")).contains("it is damaged"));
}

#[cfg(unix)]
mod interrupted {
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Output, Stdio};

    use super::*;

    const OPTIONS: &str = "--isa risc --max-length 2 --only add,sub,shl,shr,and,or,xor -j 1";

    /// Starts a run with a state, from a shell that first does `setup`.
    fn start(folder: &TempDir, setup: &str) -> std::process::Child {
        let script = format!("{setup}; exec \"$0\" {OPTIONS} --state s.db -o rules.csv");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_synth")]).current_dir(folder);
        shell.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Sends `signal` once the state's log holds a rule of two instructions that it did not.
    fn interrupt(folder: &TempDir, signal: i32) -> Output {
        let rules = || {
            let log = fs::read(folder.path().join("s.db-wal")).unwrap_or_default();
            log.windows(2).filter(|&pair| pair == b"; ").count()
        };
        let (before, mut child) = (rules(), start(folder, ":"));
        while rules() < before + 40 {
            assert!(child.try_wait().unwrap().is_none(), "the run ended too soon");
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        let kill = format!("kill -{signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        child.wait_with_output().unwrap()
    }

    #[test]
    fn a_run_resumes_after_signals_and_a_full_disk() {
        let folder = tempdir().unwrap();
        summary(&folder, &format!("{OPTIONS} -o rules.csv"));
        let table = read(&folder, "rules.csv");
        let incomplete = folder.path().join("rules.incomplete.csv");

        let full = start(&folder, "trap '' XFSZ; ulimit -f 200").wait_with_output().unwrap();
        let err = String::from_utf8_lossy(&full.stderr);
        assert!(full.status.code() == Some(2) && err.contains("run again to resume"), "{err}");
        for signal in [2, 9, 15] {
            _ = fs::remove_file(&incomplete);
            assert_eq!(interrupt(&folder, signal).status.signal(), Some(signal));
            assert_eq!(read(&folder, "rules.csv"), table);
            assert_eq!(incomplete.exists(), signal != 9);
        }
        let saved = read(&folder, "rules.incomplete.csv");
        assert!(saved.lines().skip(1).all(|row| row.contains(",incomplete")), "{saved}");
        let (code, _, err) = synth(&folder, "verify --isa risc rules.incomplete.csv");
        assert!(code == 0 && err.contains("The table is incomplete"), "{err}");

        fs::remove_file(folder.path().join("rules.csv")).unwrap();
        let resumed = summary(&folder, &format!("{OPTIONS} --state s.db -o rules.csv"));
        assert!(resumed["reused"].as_u64() > Some(10));
        assert_eq!(read(&folder, "rules.csv"), table);
        assert!(!incomplete.exists());

        let edited = saved.replace('\n', ",note\n");
        write(&folder, "rules.incomplete.csv", &edited);
        summary(&folder, &format!("{OPTIONS} --state s.db -o rules.csv"));
        assert_eq!(read(&folder, "rules.incomplete.csv"), edited);
    }

    #[test]
    fn an_interrupted_state_is_read_where_no_file_can_be_made() {
        let folder = tempdir().unwrap();
        interrupt(&folder, 9);
        // Unlike a folder's permissions, a link to nowhere stops root too.
        std::os::unix::fs::symlink("no/where", folder.path().join("s.db-shm")).unwrap();
        let files = || ["s.db", "s.db-wal"].map(|name| fs::read(folder.path().join(name)).unwrap());
        let before = files();
        let part = summary(&folder, &format!("{OPTIONS} --prepared s.db --shard 0/50"));
        assert!(part["reused"].as_u64() > Some(0));
        assert!(files() == before);
    }
}
