//! Reports and exports through the command line. `checks/oracles/` gives them to their real consumers.

use std::fs;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::binary::synth;

const TABLE: &str = r#"id,pattern,replacement,condition,dead,machine,params
shift,"mul r1, r0, C","shl r1, r0, log2(C)",is_pow2(C),,risc,W=16
fold,"add r1, r0, C1; sub r2, r1, C2","add r2, r0, C1 - C2",,r1,risc,W=16
undo,"xor r1, r0, C; xor r2, r1, C","mov r2, r0",,r1,risc,W=16
none,"add r0, r0, 0",,,,risc,W=16
"</script> ""two""","st r1, [r0+C]; ld r2, [r0+C]","st r1, [r0+C]; mov r2, r1",,,risc,W=16
"#;

fn with_table(table: &str) -> TempDir {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("t.csv"), table).unwrap();
    folder
}

/// The data of a report.
fn page(folder: &TempDir, name: &str) -> Value {
    let html = fs::read_to_string(folder.path().join(name)).unwrap();
    let (_, data) = html.split_once("type=\"application/json\">").unwrap();
    serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn egg_gets_what_it_can_express_and_names_the_rest() {
    let (code, out, err) = synth(&with_table(TABLE), "export t.csv --format egg");
    assert!(code == 0 && err.contains("Exported 3 of 5 rules"), "{err}");
    let expected = [
        "; shift is left out: it has a condition",
        "; fold is left out: it computes an immediate",
        "undo: (xor.rri (xor.rri ?r0 ?C) ?C) => (mov ?r0)",
        "none: (add.rri ?r0 0) => ?r0",
        "__script___two_: ?0 = (st.rri ?r1 ?r0 ?C ?mem), ?1 = (ld.rri ?r0 ?C (st.rri ?r1 ?r0 ?C ?mem)) \
         => ?0 = (st.rri ?r1 ?r0 ?C ?mem), ?1 = (mov ?r1)",
    ];
    assert_eq!(out.lines().skip(1).collect::<Vec<_>>(), expected);
}

#[test]
fn egg_does_not_get_an_immediate_that_may_not_fit() {
    let table = "pattern|replacement|dead\naddi a1, zero, K; sll a2, a0, a1|slli a2, a0, K|a1";
    let (_, out, _) = synth(&with_table(table), "export t.csv -f egg --isa rv32i");
    assert!(out.contains("needs an immediate to fit a narrower range"), "{out}");
}

#[test]
fn egg_gets_no_mere_refinement() {
    let folder = with_table(
        "id,pattern,replacement\none,LOC 1; DIV,\nsame,DUP 2; DIV,LOC 0; MUL; LOC 1; ADD",
    );
    let (_, out, _) = synth(&folder, "export t.csv -f egg --isa stack");
    assert!(out.contains("one: (DIV (LOC 1 ?stack)) => ?stack"), "{out}");
    assert!(out.contains("same is left out: it is not known to hold both ways"), "{out}");
}

#[test]
fn llvm_pairs_read_back_and_hold() {
    let folder = with_table(
        "id|pattern|replacement|condition|example_pattern|example_replacement\n\
 a|%r = mul i8 %x, C|%r = shl i8 %x, log2(C)|is_pow2(C)|%r = mul i8 %x, 4|%r = shl i8 %x, 2\n\
 b|%r = call i8 @llvm.umin.i8(i8 %x, i8 -1)|%r = bitcast i8 %x to i8\n\
 c|%r = mul i8 %x, C|%r = add i8 %x, 0|C == 1\n\
 d|%r = mul i8 %x, 2|%r = add i8 %x, %x",
    );
    let (_, _, err) = synth(&folder, "export t.csv --isa llvm -o t.ll");
    assert!(err.contains("such as c, which has symbols, and no example"), "{err}");
    let text = fs::read_to_string(folder.path().join("t.ll")).unwrap();
    assert!(
        text.contains("define i8 @tgt_a(i8 %x) {\n  %r = shl i8 %x, 2\n  ret i8 %r\n}"),
        "{text}"
    );
    assert!(text.ends_with("declare i8 @llvm.umin.i8(i8, i8)\n"), "{text}");
    // The last is wrong where the input is undef, which one formula cannot show.
    let (code, out, _) = synth(&folder, "check --isa llvm t.ll");
    assert!(code == 1 && out.matches("different").count() == 1, "{out}");
    let (_, script, _) = synth(&folder, "export t.csv --isa llvm -f smtlib");
    assert!(script.contains("; d is left out") && script.matches("(check-sat)").count() == 3);
    assert!(synth(&with_table(TABLE), "export t.csv -f llvm").2.contains("only rules for llvm"));
}

#[test]
fn findings_are_reported_with_their_places() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("f.s"), "f:\n  li a1, 8\n  mul a0, a0, a1\n  li a1, 0\n  ret\n")
        .unwrap();
    let (code, _, err) =
        synth(&folder, "optimize --isa rv64im f.s --findings f.csv --html direct.html");
    assert_eq!(code, 0, "{err}");
    assert_eq!(synth(&folder, "report f.csv").0, 0);
    let report = page(&folder, "f.html");
    assert_eq!(report, page(&folder, "direct.html"));
    let row = &report["rows"][0];
    assert!(row[1][4].as_str().unwrap().starts_with("f.s:3 f"), "{row}");
    assert_eq!(row[2][1][0][0][0], "slli");
}

#[test]
fn json_and_smtlib_are_for_the_machine_that_the_table_names() {
    let folder = with_table(TABLE);
    let (_, out, _) = synth(&folder, "export t.csv --format json");
    let document: Value = serde_json::from_str(&out).unwrap();
    assert_eq!(document["params"], json!({"W": 16}));
    assert_eq!(document["rules"][1]["pattern"], json!(["add r1, r0, C1", "sub r2, r1, C2"]));
    assert_eq!(document["rules"][3]["replacement"], json!([]));
    assert_eq!(synth(&folder, "export t.csv -o t.smt2").0, 0);
    let script = fs::read_to_string(folder.path().join("t.smt2")).unwrap();
    assert_eq!(script.matches("(check-sat)").count(), 5);
    assert!(script.contains("(_ BitVec 16)") && script.contains("(echo \"__script___two_\")"));
    assert!(synth(&folder, "export t.csv -f smtlib --set W=8").1.contains("(_ BitVec 8)"));
}

#[test]
fn a_report_holds_every_rule_with_its_dataflow() {
    let saved = format!("\u{feff}My rules\r\n\r\n{}", TABLE.replace('\n', "\r\n"));
    let folder = with_table(&saved);
    assert_eq!(synth(&folder, "report t.csv").0, 0);
    let rows = &page(&folder, "t.html")["rows"];
    assert_eq!(rows[4][1][0], "</script> \"two\"");
    let [before, after] = [json!([["add", ["r0", ["0"]]]]), json!([])];
    assert_eq!(rows[3][2], json!([[before, [["r0", 0]]], [after, [["r0", "r0"]]]]));
}

#[test]
fn learning_gives_the_report_of_its_table_and_summary() {
    let folder = tempdir().unwrap();
    let learn = "--isa risc --max-length 2 --only add,neg --no-constants -o t.csv --json";
    let (_, summary, _) = synth(&folder, &format!("{learn} --html direct.html"));
    fs::write(folder.path().join("t.json"), summary).unwrap();
    assert_eq!(synth(&folder, "report t.csv --summary t.json").0, 0);
    assert_eq!(page(&folder, "t.html"), page(&folder, "direct.html"));
    assert_eq!(page(&folder, "t.html")["charts"][2]["title"], "Search funnel");
}

#[test]
fn bad_input_is_refused_and_nothing_is_written_over() {
    let folder = with_table(TABLE);
    for (name, text) in [
        ("t.html", "<p>Mine</p>".into()),
        ("other.csv", "a,b\n1,2".into()),
        ("mine.csv", TABLE.replace("risc", "mine")),
        ("typo.csv", TABLE.replace("mul", "mull")),
    ] {
        fs::write::<_, String>(folder.path().join(name), text).unwrap();
    }
    for (line, cause) in [
        ("report t.csv", "give `-o t.html` to replace it"),
        ("report t.csv -o t.csv", "it is also an input"),
        ("report t.csv --summary t.csv -o new.html", "t.csv is not what learning prints"),
        ("report other.csv", "other.csv is not a rule table"),
        ("report mine.csv", "say where that is described with --isa"),
        ("export typo.csv -f json", "typo.csv, line 2"),
        ("export t.csv -o t.txt", "say which format"),
        ("export t.csv -f json -o t.csv", "it is also an input"),
        ("--isa risc -o new.csv --html ./new.csv", "named for two outputs"),
    ] {
        let (code, _, err) = synth(&folder, line);
        assert!(code == 2 && err.contains(cause), "{line}: {err}");
    }
    assert_eq!(fs::read_to_string(folder.path().join("t.html")).unwrap(), "<p>Mine</p>");
}

#[test]
fn a_table_of_two_machines_is_not_exported_as_one() {
    let folder = with_table(&TABLE.replacen("W=16", "W=8", 1));
    let (status, _, err) = synth(&folder, "export t.csv -o t.json");
    assert!(status == 2 && err.contains("rule fold is for another machine"), "{err}");
}
