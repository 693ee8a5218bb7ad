//! Descriptions that build on others.

use std::fs;

use synth_isa::description::Description;
use synth_isa::{Error, Machine, Source};

use crate::fixture::{HEAD, cause, instruction, load, parse, result, valid};

/// Saves the files in a new folder and loads the first. Causes leave the folder out.
fn load_files(files: &[(impl AsRef<str>, String)]) -> Result<Machine, Error> {
    let folder = tempfile::tempdir().unwrap();
    let prefix = format!("{}/", folder.path().display());
    for (name, text) in files {
        let path = folder.path().join(name.as_ref());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let loaded = Machine::load(&format!("{prefix}{}", files[0].0.as_ref()));
    loaded.map_err(|error| Error::new(error.brief().replace(&prefix, "")))
}

fn extending(base: &str, rest: &str) -> String {
    format!("name = \"top\"\nextends = \"{base}\"\n{rest}")
}

#[test]
fn a_path_starts_at_the_file_that_has_it() {
    let files = |base: &'static str| {
        [
            ("top.toml", extending("lib/middle.toml", &instruction("dec {rd}", "rd = rd - 1"))),
            ("lib/middle.toml", extending("base.toml", "")),
            (base, [HEAD, &instruction("double {rd}", "rd = rd * 2")].concat()),
        ]
    };
    let machine = valid(load_files(&files("lib/base.toml")));
    assert_eq!(machine.name(), "top");
    assert_eq!(result(&machine, &[("r0", 5)], "double r0; dec r0", "r0"), 9);
    assert_eq!(
        cause(load_files(&files("base.toml"))),
        "lib/middle.toml, line 2: `base.toml` is neither a file nor a bundled machine; `synth isa` lists the bundled ones"
    );
}

#[test]
fn a_bundled_base_keeps_what_its_name_chose() {
    let average = instruction("avg {rd}, {rs1}, {rs2}", "rd = (rs1 + rs2) >> 1");
    let machine = valid(load(&extending("rv32i", &format!("params.Zbb = true\n{average}"))));
    assert_eq!(result(&machine, &[("a1", 8)], "avg a0, a1, zero; clz a0, a0", "a0"), 29);
    assert_eq!(
        cause(parse(&machine, "mul a0, a0, a0")),
        "code: `mul` is not part of top (it needs `M || Zmmul`)"
    );
}

#[test]
fn a_name_chooses_the_parameters_of_a_file() {
    let riscv = valid(valid(Description::locate("riscv")).text(&[]));
    let chosen =
        |name: &str| load_files(&[("top.toml", extending(name, "")), ("mine.toml", riscv.clone())]);
    let machine = valid(chosen("mine.toml:rv32i_zbb"));
    assert_eq!(result(&machine, &[], "clz a0, zero", "a0"), 32);
    assert!(parse(&machine, "mul a0, a0, a0").is_err());
    for (typed, meant) in [
        ("mine.toml:rv23i", "rv32i"),
        ("mien.toml", "mine.toml"),
        ("rsic", "risc"),
        ("rv46gc_zba", "rv64gc_zba"),
        ("rva22u46", "rva22u64"),
    ] {
        let cause = cause(chosen(typed));
        assert!(cause.ends_with(&format!("did you mean `{meant}`?")), "{cause}");
    }
}

#[test]
fn functions_and_state_can_be_replaced_and_instructions_cannot() {
    let changes = "state.r = { kind = \"registers\", count = 32, width = 32 }\nfunctions.\"count(b)\" = \"b\"";
    let machine = valid(load(&extending("risc", changes)));
    assert_eq!(result(&machine, &[("r31", 1)], "shl r31, 32", "r31"), 0);
    assert_eq!(result(&valid(load(&extending("risc", ""))), &[("r1", 1)], "shl r1, 32", "r1"), 1);
    assert_eq!(
        cause(load(&extending("risc", &instruction("mov {ra}, {rb}", "rb = ra")))),
        "m.toml, line 4: `mov {ra}, {rb}` is defined twice"
    );
}

#[test]
fn a_fault_in_the_base_is_shown_there() {
    let base = [HEAD, &instruction("bad {rd}", "rd = 65536")].concat();
    let loaded = load_files(&[("top.toml", extending("base.toml", "")), ("base.toml", base)]);
    assert_eq!(cause(loaded), "base.toml, line 7: 65536 does not fit in 16 bits");
}

#[test]
fn cycles_and_long_chains_are_refused() {
    let chain = |length: usize, last: &str| {
        let base = |n| if n == length { last.into() } else { format!("{}.toml", n + 1) };
        let files = (1..=length).map(|n| (format!("{n}.toml"), extending(&base(n), "")));
        cause(load_files(&files.collect::<Vec<_>>()))
    };
    let refusal = "line 2: descriptions extend each other in a cycle, or over 16 deep";
    assert_eq!(chain(15, "risc"), "no error");
    assert_eq!(chain(16, "risc"), format!("16.toml, {refusal}"));
    assert_eq!(chain(2, "1.toml"), format!("2.toml, {refusal}"));
}

#[test]
fn printing_never_drops_a_setting() {
    let print = |rest| {
        let source = Source::new("m.toml", extending("risc", rest));
        valid(Description::from_source(source)).text(&[("W".into(), 8)])
    };
    assert_eq!(valid(print("params.W = 16")), extending("risc", "params.W = 8"));
    assert_eq!(cause(print("")), "m.toml inherits `W`; to change it, add it to its `[params]`");
}
