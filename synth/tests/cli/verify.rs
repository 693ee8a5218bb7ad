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
