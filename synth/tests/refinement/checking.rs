//! Undefined behaviour, poison and choice, on a machine of the user's and on `llvm`.

use crate::{folder, output, synth};

const HAZARDS: &str = r#"
name = "hazards"
[state]
r   = { kind = "registers", count = 4, width = 16 }
mem = { kind = "memory", address = 16, cell = 16 }
[[instruction]]
for.name   = ["li", "addi"]
for.effect = ["rd = imm", "rd = rd + imm"]
syntax     = "$name {rd}, {imm}"
effect     = "$effect"
[[instruction]]
for.name = "mov add and addx div frz ld st"
for.effect = [
  "rd = rs", "rd = rd + rs", "rd = rd & rs", "poison if rd + rs < rd; rd = rd + rs",
  "undefined if rs == 0; rd = rd / rs", "rd = freeze(rs)", "rd = mem[rs]", "mem[rd] = rs",
]
syntax = "$name {rd}, {rs}"
effect = "$effect"
[[instruction]]
syntax = "any {rd}"
effect = "rd = any()"
"#;

/// The verdict, and the kind of a counterexample.
fn verdict(isa: &str, before: &str, after: &str, options: &str) -> String {
    let line =
        format!("check --isa {isa} --json --timeout 100 -e '{before}' -e '{after}' {options}");
    let (code, out, err) = synth(&folder(&[("h.toml", HAZARDS)]), &line);
    if code == 2 {
        return err;
    }
    let report: serde_json::Value = serde_json::from_str(&out).unwrap();
    let word = report["counterexample"]["kind"].as_str().or(report["verdict"].as_str());
    assert_eq!(code, i32::from(report["verdict"] == "different"));
    word.unwrap().into()
}

#[test]
fn a_rewrite_may_remove_behaviours_and_must_add_none() {
    let (undefined, poison, values) =
        ("AFTER is undefined", "AFTER is poison", "the values differ");
    for (before, after, forwards, backwards) in [
        ("div r0, r0", "li r0, 1", "refines", undefined),
        ("addx r0, r1", "add r0, r1", "refines", poison),
        ("and r0, r1; li r1, 0; and r0, r1", "li r0, 0; li r1, 0", "refines", poison),
        ("mov r0, r1", "frz r0, r1", "refines", poison),
        ("any r0", "li r0, 7", "refines", values),
        ("any r0", "any r0; addi r0, 5", "equivalent", "equivalent"),
        ("any r0", "any r0; add r0, r0", "refines", values),
        ("any r0; any r1", "any r0; mov r1, r0", "refines", values),
        ("frz r1, r1; any r0; add r0, r1", "frz r1, r1; li r0, 9", "refines", values),
        ("any r0; st r1, r0; li r0, 0", "li r0, 0; st r1, r1", "refines", values),
        ("any r0; ld r0, r0", "li r0, 3; ld r0, r0", "refines", values),
        ("any r0; ld r0, r0", "li r0, 3", values, values),
        (
            "addx r0, r1; st r2, r0; li r0, 0",
            "add r0, r1; st r2, r0; li r0, 0",
            "refines",
            undefined,
        ),
    ] {
        assert_eq!(verdict("h.toml", before, after, ""), forwards, "{before} => {after}");
        assert_eq!(verdict("h.toml", after, before, ""), backwards, "{after} => {before}");
    }
}

#[test]
fn each_use_of_undef_is_its_own_until_it_is_frozen() {
    let frozen = "%f = freeze i32 %x; %r = add i32 %f, %f";
    for (before, after, expected) in [
        ("%r = add i32 %x, %x", "%r = shl i32 %x, 1", "refines"),
        (frozen, "%f = freeze i32 %x; %r = shl i32 %f, 1", "equivalent"),
        ("%r = shl i32 %x, 1", "%t = or i32 %x, 0; %r = add i32 %t, %t", "the values differ"),
        ("%r = freeze i32 undef", "%r = add i32 undef, 0", "the values differ"),
        ("%r = add i32 undef, 0", "%r = freeze i32 undef", "refines"),
        ("%r = xor i32 %x, undef", "%r = add i32 undef, 0", "refines"),
        ("%r = select i1 %c, i32 %x, i32 undef", "%r = add i32 %x, 0", "AFTER is poison"),
        (
            "%t = mul i64 %x, %y; %r = sub i64 %t, %x",
            "%u = mul i64 %y, %x; %r = sub i64 %u, %x",
            "equivalent",
        ),
    ] {
        assert_eq!(
            verdict("llvm", before, after, "--live-out %r"),
            expected,
            "{before} => {after}"
        );
    }
}

#[test]
fn an_input_may_be_partly_undef() {
    let (before, after) = ("%r = shl nsw i8 %x, 1", "%r = add nsw i8 %x, %x");
    let (code, out, _) =
        synth(&folder(&[]), &format!("check --isa llvm -e '{before}' -e '{after}'"));
    assert!(code == 1 && out.contains("%x = partly undef ("), "{out}");
    assert_eq!(verdict("llvm", after, before, ""), "refines");
    // An assumption holds of each word that the input may be.
    let (before, after) = ("%r = lshr i8 %x, 4", "%s = or i8 %x, %x; %r = lshr i8 %s, 5");
    assert_eq!(verdict("llvm", before, after, "--assume '%x < 16'"), "equivalent");
    assert_eq!(verdict("llvm", before, after, "--assume '%x < 17'"), "the values differ");
}

#[test]
fn what_makes_a_proof_hollow_is_pointed_out() {
    let notes = |before, after| {
        output(&folder(&[]), &format!("check --isa llvm -e '{before}' -e '{after}'"))
    };
    assert!(notes("%r = urem i8 %x, 0", "%r = or i8 %x, 1").contains("always undefined"));
    assert!(notes("%r = shl i8 %x, 8", "%r = or i8 %x, 1").contains("always poison"));
    assert_eq!(notes("%r = urem i8 %x, %x", "%r = and i8 %x, 0"), "refines\n");
}

#[test]
fn values_can_be_assumed_and_constants_be_symbols() {
    let (before, after) = ("%r = sdiv i16 %x, 4", "%r = ashr i16 %x, 2");
    assert_eq!(verdict("llvm", before, after, "--assume '%x % 4 == 0'"), "equivalent");
    assert_eq!(verdict("llvm", before, after, "--assume '%x % 2 == 0'"), "the values differ");
    let (before, after) = ("%r = mul nuw i8 %x, C", "%r = shl nuw i8 %x, log2(C)");
    assert_eq!(verdict("llvm", before, after, "--assume is_pow2(C)"), "equivalent");
}

#[test]
fn bad_code_is_refused_with_its_cause() {
    let slip = verdict("llvm", "%a = add i8 %x, 1; r = add i8 %a, 5", "%a = add i8 %x, 1", "");
    assert!(slip.starts_with("error"), "{slip}");
    let good = "%r = add i8 %x, 1";
    for (before, after, cause) in [
        ("%r = add i128 %x, 1", good, "a width is from 1 to 64"),
        ("%r = add i8 %x, 256", good, "256 is not from -128 to 255"),
        ("%r = add exact i8 %x, 1", good, "expected an integer type, found `exact`"),
        ("%r = ad i8 %x, 1", good, "did you mean `add`?"),
        ("%r = load i8, ptr %x", good, "`load` is not an instruction of llvm"),
        ("%r = zext i8 %x to i8", good, "there is no `zext` of these widths"),
        ("%r = add i8 %r, 1", good, "defined twice, or after its use"),
        ("%t = add i9 %x, 1; %r = add i8 %t, 1", good, "`%t` has 9 bits, not 8"),
        ("%r = trunc i9 %x to i8", good, "has another width in BEFORE"),
        (good, "%s = add i8 %x, 1", "AFTER does not define it"),
        ("%t = add i8 %x, 1; %r = add i8 %t, 0", "%r = or i8 %t, 0", "is defined by BEFORE"),
    ] {
        let message = verdict("llvm", before, after, "");
        assert!(message.contains(cause), "{before}: {message}");
    }
}

#[test]
fn a_search_uses_what_is_undefined_and_adds_no_poison() {
    let best = |options: &str| {
        let out = output(&folder(&[("h.toml", HAZARDS)]), &format!("superopt --jobs 1 {options}"));
        out.split("\n\n").next().unwrap().replace('\n', "; ")
    };
    assert_eq!(best("--isa h.toml -e 'div r0, r0; addi r0, 1'"), "li r0, 2");
    assert_eq!(best("--isa h.toml -e 'add r0, r1; addi r0, 0'"), "add r0, r1");
    assert_eq!(
        best("--isa llvm -e '%t = mul nsw i8 %x, 2; %r = ashr i8 %t, 1'"),
        "%r = bitcast i8 %x to i8"
    );
    assert_eq!(best("--isa llvm -e '%t = shl i8 1, %x; %r = add i8 %t, %t'"), "%r = shl i8 2, %x");
    assert_eq!(best("--isa llvm -e '%r = mul i64 %x, 2'"), "%r = shl i64 %x, 1");
    assert_eq!(best("--isa llvm -e '%r = sdiv exact i64 %x, 8'"), "%r = ashr i64 %x, 3");
}

#[test]
fn a_free_copy_is_used_only_where_nothing_else_gives_the_result() {
    for (code, cost) in [
        ("%t = xor i32 %x, %y; %r = xor i32 %t, %y", 0),
        ("%t = and i32 %x, %y; %u = xor i32 %t, %x; %r = xor i32 %u, %x", 1),
        ("%t = and i32 %x, %y; %u = xor i32 %t, %x; %r = xor i32 %u, %y", 1),
        ("%t = and i32 %x, %y; %u = xor i32 %t, %z; %r = xor i32 %u, 5", 3),
    ] {
        let out = output(&folder(&[]), &format!("superopt --isa llvm --json -e '{code}'"));
        let report: serde_json::Value = serde_json::from_str(&out).unwrap();
        assert!(report["cost_after"] == cost && report["optimal"] == "yes", "{code}: {out}");
    }
}

#[test]
fn long_blocks_are_decided() {
    let block = |step: &str| -> String {
        let variables = ["a", "b", "c"].into_iter().cycle();
        let steps = variables.clone().zip(variables.skip(1)).take(300).enumerate();
        let last = |n| if n % 50 == 7 { step } else { "ADD" };
        steps
            .map(|(n, (x, y))| format!("LOV {x}; LOV {y}; MUL; LOC {n}; {}; STV {x};", last(n)))
            .collect()
    };
    let found = verdict("stack", &block("ADD; LOC 4; DIV"), &block("ADD; LOC 2; SHR"), "");
    assert_eq!(found, "equivalent");
    assert_eq!(verdict("stack", "LOC 0; MUL; LOV a; DIV", "LOC 0; MUL", ""), "refines");
}

#[test]
fn a_value_whose_bits_are_all_masked_can_still_spread_poison() {
    let more = "[operands]\nto = { label = true }\n\
        [[instruction]]\nsyntax = 'j {to}'\neffect = 'goto to'\n\
        [[instruction]]\nsyntax = 'andi {rd}, {imm}'\neffect = 'rd = rd & imm'";
    let (machine, code) = (HAZARDS.to_owned() + more, "li r0, 5\nj on\non:\nandi r0, 0\n");
    let folder = folder(&[("h.toml", &machine), ("a.s", code), ("t.csv", "pattern,replacement")]);
    let optimize = |line| output(&folder, &format!("optimize --no-search --rules t.csv {line}"));
    assert_eq!(optimize("--isa h.toml a.s"), code);
    let frozen = optimize("--isa llvm -e '%t = freeze i8 %x; %r = and i8 %t, 0'");
    assert_eq!(frozen, "%t = freeze i8 %x\n%r = and i8 %t, 0\n");
}

#[test]
fn poison_neither_stalls_a_search_nor_lets_it_claim_too_much() {
    let search = |options: &str| -> serde_json::Value {
        let line = format!("superopt --isa llvm --json --jobs 1 {options}");
        serde_json::from_str(&output(&folder(&[]), &line)).unwrap()
    };
    let sign = search("-e '%c = icmp slt i32 %x, 0; %r = sext i1 %c to i32'");
    assert!(sign["after"] == "%r = ashr i32 %x, 31" && sign["optimal"] == "yes", "{sign}");
    for (flag, optimal) in [("nuw", "no"), ("", "yes")] {
        let two = format!("--live-out %a,%b -e '%a = add i32 %x, 1; %b = sub {flag} i32 0, %x'");
        assert_eq!(search(&two)["optimal"], optimal);
    }
    let code = "%c = icmp eq i8 %x, %x; %a = select i1 %c, i8 2, i8 7; %b = shl nuw i8 %a, 7";
    let found = search(&format!("--live-out %a,%b -e '{code}'"));
    let after = found["after"].as_str().unwrap();
    assert_eq!(verdict("llvm", code, after, "--live-out %a,%b"), "refines", "{after}");
}

#[test]
fn a_program_may_jump_over_what_is_always_undefined() {
    let code = "BRA on\nLOC 0\nDIV\non:\n";
    assert_eq!(output(&folder(&[("a.s", code)]), "optimize --isa stack a.s"), code);
}
