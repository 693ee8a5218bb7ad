//! Learning a table, verifying it and applying it, through the command line.

use std::fs;

use tempfile::{TempDir, tempdir};

use crate::binary::synth;

const LEARN: &str = "--isa risc.toml --max-length 2 --only add,sub,shl,mul";
const OPTIMIZE: &str = "optimize --isa risc --rules risc-rules.csv --no-search";

fn with_table() -> (TempDir, String) {
    let folder = tempdir().unwrap();
    let (code, out, err) = synth(&folder, LEARN);
    assert_eq!(code, 0, "{err}");
    assert!(out.starts_with("Learned ") && err.contains("using the bundled machine"), "{out}{err}");
    let table = fs::read_to_string(folder.path().join("risc-rules.csv")).unwrap();
    (folder, table)
}

#[test]
fn a_table_is_replaced_only_by_its_like_or_by_name() {
    let (folder, table) = with_table();
    let read = || fs::read_to_string(folder.path().join("risc-rules.csv")).unwrap();
    assert_eq!(synth(&folder, &format!("{LEARN} --jobs 1")).0, 0);
    assert_eq!(read(), table);
    for other in ["--cost size", "--set W=8", "--no-constants"] {
        let (code, _, err) = synth(&folder, &format!("{LEARN} {other}"));
        assert!(code == 2 && err.contains("-o risc-rules.csv"), "{err}");
        assert_eq!(read(), table);
    }
    assert_eq!(synth(&folder, &format!("{LEARN} --no-constants -o risc-rules.csv")).0, 0);
    assert_ne!(read(), table);
}

#[test]
fn an_edited_table_is_replaced_only_by_name() {
    let (folder, table) = with_table();
    let path = folder.path().join("risc-rules.csv");
    let rows: Vec<&str> = table.split_inclusive('\n').collect();
    for edited in [
        table.replace('\n', ",note\n"),
        table.replacen("constant folding", "my favourite", 1),
        [rows[0], &rows[2..].concat()].concat(),
        rows[..rows.len() - 1].concat(),
        [&table, rows[1]].concat(),
        [rows[0], rows[2], rows[1], &rows[3..].concat()].concat(),
    ] {
        fs::write(&path, &edited).unwrap();
        let (code, _, err) = synth(&folder, LEARN);
        assert!(
            code == 2 && err.contains("was edited") && err.contains("-o risc-rules.csv"),
            "{err}"
        );
        assert_eq!(fs::read_to_string(&path).unwrap(), edited);
    }
    assert_eq!(synth(&folder, &format!("{LEARN} -o risc-rules.csv")).0, 0);
    assert_eq!(fs::read_to_string(&path).unwrap(), table);

    // A table that nobody touched follows its description.
    let description = synth(&folder, "isa print risc").1;
    fs::write(folder.path().join("risc.toml"), description.replace("a - b", "a | b")).unwrap();
    assert_eq!(synth(&folder, LEARN).0, 0);
    assert_ne!(fs::read_to_string(&path).unwrap(), table);
}

#[test]
fn bad_options_are_refused_before_the_run() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("mine.toml"), "name = 'mine'\nextends = 'risc'").unwrap();
    for (line, cause) in [
        ("--isa risc --only ad", "did you mean `add`?"),
        ("--isa risc --only add --without add", "no instruction is left"),
        ("--isa risc -o missing/rules.csv", "cannot write missing/rules.csv"),
        ("--isa mine.toml -o mine.toml", "it is also an input"),
        ("--isa risc --max-length 6", "lower --max-length"),
    ] {
        let (code, _, err) = synth(&folder, line);
        assert!(code == 2 && err.contains(cause), "{line}: {err}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn verify_finds_what_was_tampered_with() {
    let (folder, table) = with_table();
    let (code, out, _) = synth(&folder, "verify --isa risc risc-rules.csv");
    assert_eq!(
        (code, out),
        (0, format!("{} proved, 0 wrong, 0 unknown\n", table.lines().count() - 1))
    );
    for (old, new, expected, cause) in [
        ("C1 + C2", "C2 - C1", 1, "Differs:"),
        (",is_pow2(C),", ",,", 1, "Differs:"),
        (",is_pow2(C),", ",C != C,", 1, "nothing meets"),
        (",r1,,constant folding", ",,,constant folding", 1, "Differs:  r1"),
        ("r2: r1 | -r1,", "r2: r1,", 1, "Differs:"),
        ("r2: r1 | -r1,", "r2: D,", 2, "unused: "),
        (",3,1,4,4,", ",3,0,4,4,", 1, "`time_after`"),
        ("8 16 32 64", "8 16 32 65", 1, "65 bits"),
        ("shl r1", "shift r1", 2, "bad.csv, line"),
        (",2,risc,", ",3,risc,", 2, "format is `3`"),
    ] {
        assert!(table.contains(old), "{old}");
        fs::write(folder.path().join("bad.csv"), table.replacen(old, new, 1)).unwrap();
        let (code, out, err) = synth(&folder, "verify --isa risc bad.csv");
        assert!(
            code == expected && (out.clone() + &err).contains(cause),
            "{new}: {code} {out}{err}"
        );
    }
}

#[test]
fn a_table_of_format_1_opens_whole() {
    let table = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/rules-format-1.csv");
    let (code, out, _) = synth(&tempdir().unwrap(), &format!("verify --isa risc '{table}'"));
    let rules = fs::read_to_string(table).unwrap().lines().count() - 1;
    assert_eq!((code, out), (0, format!("{rules} proved, 0 wrong, 0 unknown\n")));
}

#[test]
fn optimize_applies_the_table_and_says_how() {
    let (folder, _) = with_table();
    let code = "add r2, r1, 7; mul r3, r4, 8; sub r0, r2, 5; xor r0, r3";
    let (status, out, err) =
        synth(&folder, &format!("{OPTIMIZE} --live-out r0 --explain -e '{code}'"));
    assert_eq!((status, &*out), (0, "shl r3, r4, 3\nadd r0, r1, 2\nxor r0, r0, r3\n"));
    assert!(
        err.contains("at instruction 2: r") && err.contains("- mul r3, r4, 8\n  + shl r3, r4, 3"),
        "{err}"
    );

    fs::write(
        folder.path().join("cases.csv"),
        "id,before,live_out\na,\"mul r0, 4\",\nb,\"ADD r0,r1\",r0\nc,mul,\n",
    )
    .unwrap();
    let (status, out, _) = synth(&folder, &format!("{OPTIMIZE} --batch cases.csv"));
    let starts = [
        "id,after,cost_before,cost_after,seconds",
        "a,\"shl r0, r0, 2\",3,1,",
        "b,\"ADD r0,r1\",1,1,",
        "c,,,,",
    ];
    assert!(
        status == 2
            && out.lines().zip(starts).filter(|(line, start)| line.starts_with(start)).count() == 4,
        "{out}"
    );
}

#[test]
fn a_table_for_another_width_gives_the_rules_that_fit() {
    let (folder, _) = with_table();
    let (status, out, err) = synth(&folder, &format!("{OPTIMIZE} --set W=4 -e 'mul r0, r1, 4'"));
    assert_eq!((status, &*out), (0, "shl r0, r1, 2\n"));
    assert!(err.contains("learned for risc W=32"), "{err}");
}

#[test]
fn a_wrong_rule_is_never_applied() {
    let folder = tempdir().unwrap();
    let rules = "pattern,replacement\n\"mul r1, r0, C\",\"shl r1, r0, log2(C)\"\n";
    fs::write(folder.path().join("risc-rules.csv"), rules).unwrap();
    let (status, out, err) =
        synth(&folder, &format!("{OPTIMIZE} -e 'mul r0, r1, 7; mul r2, r1, 8'"));
    assert_eq!((status, &*out), (0, "mul r0, r1, 7\nshl r2, r1, 3\n"));
    assert!(err.contains("failed their proof"), "{err}");
}

#[test]
fn volatile_accesses_stay_unless_memory_is_plain() {
    let folder = tempdir().unwrap();
    let line = "optimize --isa rv32i --live-out a0 -e 'lw a1, 0(a2); lw a3, 0(a2); sub a0, a1, a3'";
    assert_eq!(synth(&folder, line).1, "lw a1, 0(a2); lw a3, 0(a2); sub a0, a1, a3\n");
    assert_eq!(synth(&folder, &format!("{line} --plain-memory")).1.lines().count(), 1);
}
