//! `synth verify` holds a row's example to its rule.

use std::fs;

use crate::binary::synth;

#[test]
fn an_example_must_be_a_true_instance() {
    let folder = tempfile::tempdir().unwrap();
    for (pattern, replacement, options, said) in [
        ("mul r1, r0, 8", "shl r1, r0, 3", "", "1 proved"),
        ("", "", "", "1 proved"),
        ("mul r1, r0, 8", "shl r1, r0, 2", "", "which is wrong"),
        ("mul r1, r0, 2", "add r1, r0, r0", "", "which is other code"),
        ("mul r2, r0, 8", "shl r2, r0, 3", "", "which is other code"),
        ("mul r1, r0, 8", "", "", "which is other code"),
        ("mull r1, r0, 8", "shl r1, r0, 3", "", "has an example that cannot be read"),
        ("mul r1, r0, 256", "shl r1, r0, 8", "--isa risc --set W=8", "1 proved"),
    ] {
        let table = format!(
            "pattern,replacement,condition,machine,params,example_pattern,example_replacement\n\
             \"mul r1, r0, C\",\"shl r1, r0, log2(C)\",is_pow2(C),risc,W=32,\"{pattern}\",\"{replacement}\"\n"
        );
        fs::write(folder.path().join("t.csv"), table).unwrap();
        let (code, out, err) = synth(&folder, &format!("verify t.csv {options}"));
        assert!(out.contains(said), "{pattern} => {replacement}: {out}{err}");
        assert_eq!(code, i32::from(said != "1 proved"));
    }
}

#[test]
fn an_example_may_spell_a_count_in_another_way() {
    let folder = tempfile::tempdir().unwrap();
    let table = "pattern,replacement,example_pattern,example_replacement\n\
        \"mul r1, r0, 0x80000000\",\"shl r1, r0, 31\",\"mul r1, r0, 0x80000000\",\"shl r1, r0, -1\"";
    fs::write(folder.path().join("t.csv"), table).unwrap();
    assert!(synth(&folder, "verify --isa risc t.csv").1.contains("1 proved"));
}

#[test]
fn a_rule_is_read_at_any_width_that_is_listed_or_asked_for() {
    let folder = tempfile::tempdir().unwrap();
    let (twice, top) =
        ("\"mul r1, r0, 2\",\"add r1, r0, r0\"", "\"mul r1, r0, 4096\",\"shl r1, r0, -4\"");
    let least = "\"%r = icmp slt i32 %x, 1 << (W - 1)\",\"%r = bitcast i1 false to i1\"";
    for (rule, machine, widths, options, said) in [
        (twice, "risc,W=32", "13 32", "", "1 proved"),
        (twice, "risc,W=13", "13", "--isa risc", "1 proved"),
        (top, "risc,W=16", "16", "", "1 proved"),
        (top, "risc,W=16", "13 16", "", "is wrong at 13 bits"),
        (top, "risc,W=16", "16", "--set W=13", "is wrong at 13 bits"),
        (twice, "risc,W=32", "65", "", "cannot be 65 bits wide"),
        (least, "llvm,W=32", "13 32", "", "1 proved"),
        (least, "llvm,W=32", "32", "--set W=13", "1 proved"),
        (&least.replace("i32", "i13"), "llvm,W=13", "13", "--isa llvm", "1 proved"),
        (&least.replace("1 << (W - 1)", "-4096"), "llvm,W=32", "32", "--set W=13", "is wrong"),
    ] {
        let table = format!("pattern,replacement,machine,params,widths\n{rule},{machine},{widths}");
        fs::write(folder.path().join("t.csv"), &table).unwrap();
        let (code, out, err) = synth(&folder, &format!("verify t.csv {options}"));
        assert!(out.contains(said), "{table} {options}: {out}{err}");
        assert_eq!(code, i32::from(said != "1 proved"));
    }
}
