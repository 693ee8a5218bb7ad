//! Reports and exports through the command line. `oracles/` gives them to their real consumers.

mod binary;

use std::fs;

use binary::synth;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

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
        ("--isa risc -o new.csv --html ./new.csv", "needs a file of its own"),
    ] {
        let (code, _, err) = synth(&folder, line);
        assert!(code == 2 && err.contains(cause), "{line}: {err}");
    }
    assert_eq!(fs::read_to_string(folder.path().join("t.html")).unwrap(), "<p>Mine</p>");
}
