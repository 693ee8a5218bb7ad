//! Help, completions and man pages. That the examples parse is tested beside the parser.

use std::path::Path;

use crate::shell::{bash, run};

fn output(line: &str) -> String {
    let (code, out, err) = run(&mut bash(Path::new("."), line));
    assert!(code == 0 || line.contains("2>&1"), "{line}: {err}");
    out
}

/// Those that the help of `command` lists.
pub fn subcommands(command: &str) -> Vec<String> {
    let help = output(&format!("synth {command} --help"));
    let list = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names =
        list.take_while(|line| !line.is_empty()).filter_map(|line| line[2..].split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).map(String::from).collect()
}

#[test]
fn every_command_has_a_man_page_and_is_completed() {
    let folder = tempfile::tempdir().unwrap();
    output(&format!("synth man -o '{}'", folder.path().display()));
    let page = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(page("synth.1"), output("synth man"));
    assert_eq!(page("synth-isa-print.1"), output("synth man isa print"));
    let names = subcommands("");
    assert!(names.len() > 10);
    let completed = |words: &str, last: &str, before: &str| {
        let call = format!("COMP_WORDS=(synth {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))");
        output(&format!(
            "source <(synth completions bash); {call}; _synth synth {last} {before}; echo ${{COMPREPLY[*]}}"
        ))
    };
    for name in names {
        assert!(page(&format!("synth-{name}.1")).contains(&format!("synth {name} ")), "{name}");
        assert!(completed(&name[..2], &name[..2], "synth").contains(&name), "{name}");
    }
    assert_eq!(completed("optimize --cost s", "s", "--cost"), "size\n");
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        assert!(output(&format!("synth completions {shell}")).contains("live-out"));
    }
}

#[test]
fn no_color_is_honoured() {
    let coloured = |setting: &str, line: &str| {
        output(&format!("env -u NO_COLOR CLICOLOR_FORCE=1 {setting} synth {line} 2>&1"))
            .contains('\x1b')
    };
    assert!(coloured("", "--help") && coloured("", "--wrong"));
    for line in
        ["--help", "check --help", "--wrong", "check --isa risc -e 'mull r0' -e ''", "verify x"]
    {
        assert!(!coloured("NO_COLOR=1", line), "{line}");
    }
}
