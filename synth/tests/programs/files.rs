//! `optimize`, `harvest` and `--corpus` as a user runs them.

use std::fs;

use synth_isa::Source;
use synth_reports::Sheet;
use tempfile::{TempDir, tempdir};

use crate::binary::synth;

const PROGRAM: &str = "\t.attribute arch, \"rv64i2p1_m2p0_c2p0_zicsr2p0\"\r\n\t.file 1 \"src\" \"index.c\"\r\n\
    \t.type\tat, @function\r\nat:  # keeps  its   spacing\r\n\t.loc 1 7 3\r\n\tlw\ta1,0(a1)\r\n\tsext.w\ta1,a1\r\n\
    \tslli\ta1,a1,3\r\n\tfrob\t\r\n\tslli\ta5,a1,3\r\n\tadd\ta0,a0,a5 # scaled\r\n\tRET\r\n";

fn folder() -> TempDir {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("at.s"), PROGRAM).unwrap();
    folder
}

fn sheet(text: &str) -> Sheet {
    Sheet::read(&Source::new("sheet", text), &[]).unwrap()
}

#[test]
fn only_changed_lines_change_and_the_attribute_follows_the_machine() {
    let (folder, shorter) = (folder(), PROGRAM.replace("\tsext.w\ta1,a1\r\n", ""));
    let (status, out, err) = synth(&folder, "optimize --isa rv64imc at.s");
    assert_eq!((status, out.replace("a5,a1,3", "a1,a1,3").contains("sext.w")), (0, false));
    assert!(
        out.starts_with(&shorter[..shorter.find("frob").unwrap()])
            && out.ends_with(" # scaled\r\n\tRET\r\n"),
        "{out}"
    );
    assert!(err.contains("1 not reasoned about, and kept as barriers (1 frob)"), "{err}");
    let wider = shorter
        .replace("zicsr2p0", "zicsr2p0_zba1p0")
        .replace("slli\ta5,a1,3\r\n\tadd\ta0,a0,a5", "sh3add\ta0,a1,a0");
    assert_eq!(synth(&folder, "optimize --isa rv64imc_zba --trust-convention at.s").1, wider);
    assert!(
        synth(&folder, "optimize --isa rv64imc at.s --diff").1.contains("\n-\tsext.w\ta1,a1\r\n")
    );
}

#[test]
fn the_machine_comes_from_the_file_and_gains_only_what_is_used() {
    let folder = folder();
    assert_eq!(synth(&folder, "optimize at.s").1, synth(&folder, "optimize --isa rv64imc at.s").1);
    let (_, out, err) = synth(&folder, "optimize --isa rv64gc_zba_zbb_zbs --trust-convention at.s");
    assert!(out.contains("zicsr2p0_zba1p0\"") && err.contains("now needs zba,"), "{out}{err}");
    assert!(synth(&folder, "harvest at.s").1.contains("slli a0, a1, 3; add"));

    let tenth = ".attribute arch, \"rv32e2p0_zmmul1p0\"\nf:\nli a5, 0xcccccccd\nmulhu a5, a0, a5\nli a4, 10\nsrli a5, a5, 3\nmul a5, a4, a5\nsub a0, a0, a5\nli a4, 0\nli a5, 0\nret\n";
    fs::write(folder.path().join("tenth.s"), tenth).unwrap();
    let optimize =
        |options: &str| synth(&folder, &format!("optimize --cost size tenth.s {options}"));
    for options in
        ["--allow-division", "--isa rv32emc", "--isa rv32em --allow-division --without divu,remu"]
    {
        let out = optimize(options).1;
        assert!(out.contains("mulhu") && out.contains("rv32e2p0_zmmul1p0"), "{options}: {out}");
    }
    for options in ["--allow-division", "--only remu,addi"] {
        let out = optimize(&format!("--isa rv32em {options}")).1;
        assert!(out.contains("remu") && out.contains("rv32e2p0_m2p0_zmmul1p0"), "{out}");
    }
    let (status, _, err) = synth(&folder, "optimize at.s tenth.s -o out");
    assert!(status == 2 && err.contains("and tenth.s for rv32e2p0_zmmul1p0"), "{err}");
}

#[test]
fn bytes_that_are_not_utf8_pass_through() {
    let folder = tempdir().unwrap();
    let rest = b"ret # caf\xe9 \xf4\x8f\xb9\x81\n.data\n.string \"\xff\xfe\"\n";
    fs::write(folder.path().join("a.s"), [b"f:\nmv a0, a0\n", &rest[..]].concat()).unwrap();
    assert_eq!(synth(&folder, "optimize --isa rv64gc a.s -o b.s").0, 0);
    assert_eq!(fs::read(folder.path().join("b.s")).unwrap(), [b"f:\n", &rest[..]].concat());
}

#[test]
fn a_running_sum_leaves_every_value_that_the_loop_reads() {
    let optimize = |more: &str| {
        let text = format!(
            "f: li a0, 0; li a1, 0; .L1: slli t0, a1, 3; add t1, t0, a3; add a0, a0, t1; {more} \
            addi a1, a1, 1; bne a1, a3, .L1; ret"
        );
        let folder = tempdir().unwrap();
        let out = synth(
            &folder,
            &format!("optimize --isa rv64gc --trust-convention -e '{text}' --findings f.csv"),
        )
        .1;
        let found = sheet(&fs::read_to_string(folder.path().join("f.csv")).unwrap());
        let sum = found.rows().find(|row| row.cell("rule").contains("running sum"));
        (
            out.split_once(".L1:").unwrap().1.contains("slli"),
            sum.map(|row| row.cell("check").to_owned()),
        )
    };
    assert_eq!(optimize("add a0, a0, t0;"), (true, None));
    let (shifts, check) = optimize("");
    let check = check.unwrap();
    assert!(!shifts);
    assert_eq!(synth(&folder(), &check["synth ".len()..]).1, "equivalent\n");
    // The command would notice if the temporary mattered.
    let stricter = check.replace("--live-out ", "--live-out t0,");
    assert!(synth(&folder(), &stricter["synth ".len()..]).1.starts_with("different"), "{check}");
}

#[test]
fn code_for_another_machine_is_refused() {
    for (options, cause) in [
        ("rv32imc", "this is RV64 code"),
        ("rv64im --cost size", "add `c` to `--isa`"),
        ("rv64imc --findings at.s", "at.s"),
    ] {
        let (status, out, err) = synth(&folder(), &format!("optimize at.s --isa {options}"));
        assert!(status == 2 && out.is_empty() && err.contains(cause), "{err}");
    }
    let (status, _, err) = synth(&folder(), "optimize --isa rv64imc -e 'addd a0, a0, a1'");
    assert!(status == 2 && err.contains("unknown instruction `addd`"), "{err}");
}

#[test]
fn each_finding_has_its_place_and_a_command_that_proves_it() {
    let folder = folder();
    synth(&folder, "optimize --isa rv64imc_zba --trust-convention at.s --findings found.csv");
    let found = sheet(&fs::read_to_string(folder.path().join("found.csv")).unwrap());
    let rows: Vec<_> = found
        .rows()
        .map(|row| {
            ["rule", "line", "lines", "function", "source"].map(|column| row.cell(column)).join("|")
        })
        .collect();
    assert_eq!(
        rows,
        [
            "slli a2, a0, 3; add a3, a1, a2  =>  sh3add a3, a0, a1|11|10 11|at|index.c:7",
            "sext.w a1, a0; slli a2, a1, 3  =>  slli a2, a0, 3  if a0 == sext(a0[31:0], 64)|7|7|at|index.c:7"
        ]
    );
    for row in found.rows() {
        assert_eq!(synth(&folder, &row.cell("check")["synth ".len()..]).1, "equivalent\n");
    }
}

#[test]
fn a_finding_names_the_line_that_its_code_came_from() {
    let folder = tempdir().unwrap();
    let text = "f:\nlbu a5,1(a0)\nlbu a6,0(a0)\nslliw a5,a5,8\nor a5,a5,a6\nremuw a5,a5,a7\n\
        slli a5,a5,32\nsrli a5,a5,30\nlw a0,0(a5)\nret\n";
    fs::write(folder.path().join("a.s"), text).unwrap();
    synth(&folder, "optimize --isa rv64gc --cost size --trust-convention a.s --findings f.csv");
    let found = sheet(&fs::read_to_string(folder.path().join("f.csv")).unwrap());
    let or = found.rows().find(|row| row.cell("rule").starts_with("or ")).unwrap();
    assert_eq!([or.cell("line"), or.cell("lines")], ["5", "5"]);
}

#[test]
fn windows_are_counted_whatever_their_registers_order_and_spacing() {
    let folder = tempdir().unwrap();
    let text = "f:\nslli a5,a1,2\nadd a0,a0,a5\nret\ng:\nslli t0,a2,2\nlw a1,0(a3)\nadd a0,t0,a4\nret\nh:\nslli a1,a1,2\nadd a0,a0,a1\nret\n";
    let listing = "Disassembly of section .text:\n\n0000000000000000 <f>:\n   0:\t00259793          \tsll\ta5,a1,0x2\n   4:\t953e                \tadd\ta0,a0,a5\n   6:\t8082                \tret\n";
    fs::write(folder.path().join("a.s"), text).unwrap();
    fs::write(folder.path().join("a.lst"), listing).unwrap();
    let out = synth(&folder, "harvest --isa rv64gc a.s a.lst").1;
    assert_eq!(
        out.lines().skip(1).collect::<Vec<_>>(),
        ["w1,3,,2,\"slli a0, a1, 2; add a0, a0, a2\",a0,a.s:3"]
    );
}

#[test]
fn a_table_from_a_corpus_is_general_counted_and_the_same_on_any_threads() {
    let folder = tempdir().unwrap();
    let function = |n| format!("f{n}:\nadd r2, r1, {n}\nsub r0, r2, 3\nst r0, x\nli r2, 0\n");
    fs::write(folder.path().join("a.s"), (5..8).map(function).collect::<String>()).unwrap();
    let learn = |jobs| {
        assert_eq!(synth(&folder, &format!("--isa risc --jobs {jobs} --corpus a.s")).0, 0);
        fs::read_to_string(folder.path().join("risc-rules.csv")).unwrap()
    };
    let table = learn(1);
    assert_eq!(learn(3), table);
    assert_eq!(sheet(&table).rows().map(|row| row.cell("occurrences")).collect::<Vec<_>>(), ["3"]);
    let apply = "optimize --isa risc --rules risc-rules.csv --no-search --live-out r0 -e 'add r3, r4, 90; sub r0, r3, 1'";
    assert_eq!(synth(&folder, apply).1, "add r0, r4, 89\n");
}

#[test]
fn the_sample_programs_get_cheaper() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/programs")).unwrap();
    for sample in
        files.map(|file| file.unwrap().path()).filter(|file| file.extension().unwrap() == "s")
    {
        let line = format!("optimize --isa risc --live-out r0 --json '{}'", sample.display());
        let report: serde_json::Value = serde_json::from_str(&synth(&folder(), &line).1).unwrap();
        assert!(
            report["cost_after"].as_u64().unwrap() < report["cost_before"].as_u64().unwrap(),
            "{report}"
        );
    }
}

#[test]
fn a_machine_of_ones_own_has_jumps_and_a_skip_freezes_its_code() {
    let folder = tempdir().unwrap();
    let entry =
        |syntax, effect| format!("[[instruction]]\nsyntax = '{syntax}'\neffect = '{effect}'\n");
    let machine = [
        "name = 'm'\noperands.to.label = true\nstate.r = { kind = 'registers', count = 4, width = 8 }\n".into(),
        entry("li {rd}, {imm}", "rd = imm"),
        entry("add {rd}, {ra}, {rb}", "rd = ra + rb"),
        entry("jz {ra}, {to}", "goto to if ra == 0"),
        entry("skz {ra}", "goto next_pc + 4 if ra == 0"),
    ];
    fs::write(folder.path().join("m.toml"), machine.concat()).unwrap();
    let optimize = |first| {
        synth(
            &folder,
            &format!("optimize --isa m.toml -e 'f: {first}; li r0, 2; add r0, r0, r0; end:'"),
        )
        .1
    };
    assert_eq!(optimize("jz r1, end"), "f: jz r1, end; li r0, 4; end:\n");
    assert_eq!(optimize("skz r1"), "f: skz r1; li r0, 2; add r0, r0, r0; end:\n");
}

#[test]
fn odd_input_is_read_or_refused_with_its_cause() {
    let folder = tempdir().unwrap();
    assert_eq!(synth(&folder, "optimize --isa rv64gc -e 'li a0, K'").1, "li a0, K\n");
    fs::write(folder.path().join("a.s"), b"f:\nret # \0\n").unwrap();
    fs::write(folder.path().join("a.lst"), "Disassembly of section .text:\n<f>:\n\t8082\tret\n")
        .unwrap();
    for (options, cause) in [
        ("a.s", "line 2 has a zero byte"),
        ("a.lst", "plain `objdump -dr`"),
        ("a.s --min-length 7", "more than --max-length"),
    ] {
        let (status, _, err) = synth(&folder, &format!("harvest --isa rv64gc {options}"));
        assert!(status == 2 && err.contains(cause), "{err}");
    }
}

#[test]
fn the_rules_that_the_manual_lists_are_proved() {
    let rows = include_str!("../../../docs/optimize.md")
        .lines()
        .skip_while(|line| !line.contains("# What gcc and clang miss"))
        .filter(|line| line.starts_with("| ") && line.contains('`'));
    let verdict = |row: &str| {
        let cells: Vec<&str> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
        let [before, after, assume, live] = [2, 3, 4, 5].map(|column| cells[column]);
        let assume = if assume.is_empty() { String::new() } else { format!("--assume '{assume}'") };
        synth(
            &folder(),
            &format!("check --isa rv64gc -e '{before}' -e '{after}' --live-out '{live}' {assume}"),
        )
        .1
    };
    assert_eq!(rows.map(verdict).collect::<Vec<_>>(), ["equivalent\n"; 10]);
}
