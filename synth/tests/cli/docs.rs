//! The manual is run: each page from top to bottom, in a folder with `examples/` and `checks/cases/`.
//!
//! | A block marked | Is |
//! | --- | --- |
//! | `sh` | run by bash, and must succeed |
//! | `console` | a `$ command`, then what it must print; `…` stands for any text, or any lines |
//! | `file=NAME`, `append=NAME` | written to that file |
//! | `slow` | run only by `checks/oracles/check_docs.py`, since it takes long or needs outside tools |
//! | `not-run: REASON` | not run, but its calls of synth must parse |
//! | `rust` | the same as an example in the crate's documentation, which is run |
#![cfg(target_os = "linux")]

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::shell::{bash, run};

struct Block<'a> {
    language: &'a str,
    marks: Vec<&'a str>,
    lines: Vec<&'a str>,
}

/// `SYNTH_PAGE` chooses one page by its name.
fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir("../docs").unwrap().map(|entry| entry.unwrap().path());
    let others =
        ["README", "CHANGELOG", "checks/cases/README"].map(|name| format!("../{name}.md").into());
    let wanted = std::env::var("SYNTH_PAGE").unwrap_or_default() + ".md";
    let paths = docs.chain(others).filter(|path| path.to_string_lossy().ends_with(&wanted));
    let pages: Vec<_> =
        paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect();
    assert!(!pages.is_empty());
    pages
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let (mut lines, mut blocks) = (page.lines(), Vec::new());
    while let Some(info) = lines.find_map(|line| line.trim_start().strip_prefix("```")) {
        let mut words = info.split_whitespace();
        let lines = lines.by_ref().take_while(|line| line.trim_start() != "```").collect();
        blocks.push(Block { language: words.next().unwrap_or(""), marks: words.collect(), lines });
    }
    blocks
}

/// Fails with the faults of every page at once.
fn each_page(test: impl Fn(&Path, &str) -> Result<(), String> + Sync) {
    let fault = |(path, text): &(PathBuf, String)| {
        test(path, text).err().map(|fault| format!("{}: {fault}", path.display()))
    };
    let faults: Vec<String> = pages().par_iter().with_max_len(1).filter_map(fault).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n\n"));
}

#[test]
fn the_quick_commands_do_what_the_manual_says() {
    each_page(|_, text| follow(blocks(text).iter().filter(|block| !block.is_slow())));
}

#[test]
#[ignore = "needs compilers and QEMU; checks/oracles/check_docs.py runs it"]
fn the_slow_commands_do_what_the_manual_says() {
    each_page(|_, text| match blocks(text) {
        all if all.iter().any(Block::is_slow) => follow(all.iter()),
        _ => Ok(()),
    });
}

fn follow<'a>(mut blocks: impl Iterator<Item = &'a Block<'a>>) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let copy = format!("cp -r --parents examples checks/cases '{}'", folder.path().display());
    assert_eq!(run(&mut bash("..".as_ref(), &copy)).0, 0);
    blocks.try_for_each(|block| block.follow(folder.path()))
}

impl Block<'_> {
    fn is_slow(&self) -> bool {
        self.marks == ["slow"]
    }

    fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{line}\n")).collect()
    }

    fn follow(&self, folder: &Path) -> Result<(), String> {
        let text = self.text();
        match (self.language, &self.marks[..]) {
            ("sh", [] | ["slow"]) => expect(folder, &format!("set -e\n{text}"), None),
            ("console", [] | ["slow"]) if text.starts_with("$ ") => {
                format!("\n{text}").split("\n$ ").skip(1).try_for_each(|call| {
                    let call = call.replace("\\\n", "");
                    let (command, shown) = call.split_once('\n').unwrap_or((&call, ""));
                    expect(folder, command, Some(shown))
                })
            }
            ("sh" | "console", ["not-run:", _, ..]) => parse(folder, &text),
            (_, [mark]) if let Some((how @ ("file" | "append"), name)) = mark.split_once('=') => {
                let path = folder.join(name);
                let old = if how == "file" {
                    String::new()
                } else {
                    fs::read_to_string(&path).unwrap() + "\n"
                };
                fs::write(path, old + &text).map_err(|error| error.to_string())
            }
            ("rust", []) => {
                let library = fs::read_to_string("src/lib.rs").unwrap();
                let comments = library.lines().filter_map(|line| line.strip_prefix("//!"));
                let docs: Vec<_> =
                    comments.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
                let is_run = docs.join("\n").contains(&format!("```\n{text}```"));
                is_run.then_some(()).ok_or(format!("this is no example of src/lib.rs:\n{text}"))
            }
            (language, []) if !["", "console", "bash", "shell"].contains(&language) => Ok(()),
            _ => Err(format!("this block is not marked in a known way:\n{text}")),
        }
    }
}

fn expect(folder: &Path, script: &str, shown: Option<&str>) -> Result<(), String> {
    let mut command = bash(folder, &format!("exec 2>&1\n{script}"));
    let (code, said, _) = run(command.env("HOME", folder).env_remove("CLICOLOR_FORCE"));
    // A pipeline hides the exit status of all but its last command.
    let has_error = |text: &str| text.lines().any(|line| line.starts_with("error"));
    let is_right = match shown {
        None => code == 0 && !has_error(&said),
        Some(shown) => {
            let [wanted, found] = [shown, &said]
                .map(|text| Vec::from_iter(text.trim_end().lines().map(str::trim_end)));
            let has_failed = has_error(&said) || ![0, 1, 3].contains(&code);
            has_failed == has_error(shown) && lines_match(&wanted, &found)
        }
    };
    is_right
        .then_some(())
        .ok_or(format!("`{}` ended with {code}, and printed\n{said}", script.trim()))
}

fn lines_match(wanted: &[&str], found: &[&str]) -> bool {
    match (wanted, found) {
        ([any, rest @ ..], _) if any.trim() == "…" => {
            (0..=found.len()).any(|skipped| lines_match(rest, &found[skipped..]))
        }
        ([line, rest @ ..], [first, others @ ..]) => {
            line_matches(line, first) && lines_match(rest, others)
        }
        _ => wanted.is_empty() && found.is_empty(),
    }
}

fn line_matches(wanted: &str, found: &str) -> bool {
    let Some((head, rest)) = wanted.split_once('…') else { return wanted == found };
    found.strip_prefix(head).is_some_and(|tail| {
        (0..=tail.len()).filter_map(|at| tail.get(at..)).any(|end| line_matches(rest, end))
    })
}

/// A command whose standard output is full ends once its options are read.
fn parse(folder: &Path, text: &str) -> Result<(), String> {
    let text = text.replace("\\\n", "");
    let calls = text.split(['\n', '|', '&', '>']).map(|call| call.trim_start_matches(['$', ' ']));
    calls.filter(|call| call.starts_with("synth ")).try_for_each(|call| {
        expect(folder, &format!("> /dev/full {call}"), Some("error: cannot write standard output…"))
    })
}

#[test]
fn the_tutorial_builds_the_machine_of_the_examples() {
    let page = fs::read_to_string("../docs/tutorial.md").unwrap();
    let parts: Vec<_> =
        blocks(&page).iter().filter(|block| block.language == "toml").map(Block::text).collect();
    assert_eq!(parts.join("\n"), fs::read_to_string("../examples/byte.toml").unwrap());
}

#[test]
fn a_wildcard_matches_no_more_than_it_says() {
    assert!(lines_match(&["a … c", "…", "z"], &["a b c", "x", "y", "z"]));
    assert!(!lines_match(&["a … c", "…"], &["a b d", "c"]));
    assert!(!lines_match(&["a"], &["a", "b"]) && !lines_match(&["…", "b"], &["a"]));
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let anchor = |heading: &str| -> String {
        let kept = heading.trim().chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let readme = fs::read_to_string("../README.md").unwrap();
    each_page(|path, text| {
        let prose = text.split("```").step_by(2).flat_map(|part| part.split('`').step_by(2));
        let links = prose
            .flat_map(|part| part.split("](").skip(1))
            .filter_map(|part| part.split(')').next());
        let is_broken = |link: &&str| {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { path.into() } else { path.with_file_name("").join(file) };
            let page = fs::read_to_string(&target).unwrap_or_default();
            let mut headings = page.lines().filter(|line| line.starts_with('#'));
            let is_wanted = |line: &str| anchor(line.trim_start_matches('#')) == wanted;
            !(target.exists() && (wanted.is_empty() || headings.any(is_wanted)))
        };
        let broken: Vec<&str> =
            links.filter(|link| !link.contains("://")).filter(is_broken).collect();
        match path.strip_prefix("../docs") {
            Ok(name) if !readme.contains(&format!("](docs/{}) |", name.display())) => {
                Err("the README's table lacks it".into())
            }
            _ => broken.is_empty().then_some(()).ok_or(format!("broken links: {broken:?}")),
        }
    });
}
