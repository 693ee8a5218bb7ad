//! Files of LLVM IR: pairs to check, rules to learn, and functions to rewrite.

use crate::{folder, output, rules, synth};

/// Checks `@src` and `@tgt`, each given from its result's attributes to its `ret`.
fn check(source: &str, target: &str) -> (i32, String) {
    let text =
        format!("; a pair\r\ndefine {source}\r\n}}\n\ndefine dso_local {target} ; done\n}}\n");
    let (code, out, err) = synth(&folder(&[("pair.ll", &text)]), "check --isa llvm pair.ll");
    (code, out + &err)
}

#[test]
fn attributes_say_what_an_input_or_a_result_may_be() {
    let double = "i8 @tgt(i8 %y) {\nentry:\n%x = add i8 %y, %y, !dbg !3\nret i8 %x";
    let shift = "i8 @src(i8 noundef %x) {\n%r = shl i8 %x, 1\nret i8 %r";
    let same = "i8 @src(i8) {\nret i8 %0";
    let count = "i8 @src(i8 %x) {\n%r = tail call i8 @llvm.ctpop.i8(i8 %x) #2\nret i8 %r";
    let bounded = |high| {
        format!(
            "i8 @tgt(i8 %x) {{\n%r = call range(i8 0, {high}) i8 @llvm.ctpop.i8(i8 %x)\nret i8 %r"
        )
    };
    for (source, target, expected) in [
        (shift, double, "refines"),
        (shift, &double.replace("i8 %y)", "i8 noundef %y)"), "equivalent"),
        ("i8 @src(i8 noundef %x) {\nret i8 %x", "i8 @tgt(i8 %x) {\nret i8 %x", "refines"),
        ("i8 @src(i8 %x) {\n%r = shl i8 %x, 1\nret i8 %r", double, "Start:  %x = undef"),
        (same, "i8 @tgt(i8 noundef %x) {\nret i8 %x", "AFTER is undefined"),
        (same, "noundef i8 @tgt(i8 %x) {\nret i8 %x", "AFTER is undefined"),
        (
            "noundef i8 @src(i8 %x) {\n%r = freeze i8 %x\nret i8 %r",
            "i8 @tgt(i8 %x) {\nret i8 %x",
            "AFTER is poison",
        ),
        (
            "i1 @src(i8 range(i8 0, 4) %x) {\n%r = icmp ult i8 %x, 4\nret i1 %r",
            "i1 @tgt(i8 %x) {\nret i1 true",
            "refines",
        ),
        (
            "fastcc i8 @src(i8 signext %x) {\nret i8 %x",
            "fastcc i8 @tgt(i8 signext %x) {\nret i8 %x",
            "equivalent",
        ),
        (count, &bounded(9), "equivalent"),
        (count, &bounded(8), "AFTER is poison"),
        (
            "i1 @src(i1 %c) {\ncall void @llvm.assume(i1 %c)\nret i1 %c",
            "i1 @tgt(i1 %c) {\nret i1 true",
            "refines",
        ),
    ] {
        let (code, text) = check(source, target);
        assert!(code < 2 && text.contains(expected), "{source}\n{target}\n{text}");
    }
}

#[test]
fn a_target_without_its_source_is_refused() {
    let same = "i8 @src(i8 %x) {\nret i8 %x";
    let targets = "i8 @tgt(i8 %x) {\nret i8 %x\n}\ndefine i8 @tgt2(i8 %x) {\nret i8 0";
    let (code, text) = check(same, targets);
    assert!(code == 2 && text.contains("defines no `@src2`"), "{text}");
}

#[test]
fn a_function_that_is_not_understood_is_refused_at_its_line() {
    let target = "i8 @tgt(i8 %x) {\nret i8 %x";
    for (source, line, cause) in [
        ("i8 @src(i8 %x) noreturn {\nret i8 0", 2, "`noreturn` is not reasoned about"),
        ("i8 @src(i8 %x) {\rret i8 0", 2, "a carriage return alone"),
        ("i8 @src(ptr %x) {\nret i8 0", 2, "`ptr` is not reasoned about"),
        ("i8 @src(i8 %x) {\nbr label %next\nnext:\nret i8 %x", 3, "of one block"),
        ("i8 @src(i8 %x) {\n%r = add i8 %y, 1\nret i8 %r", 3, "`%y` is not defined"),
        ("i8 @src(i8 %x) {\n%r = call i8 @g(i8 %x)\nret i8 %r", 3, "found `@g`"),
        ("i8 @src(i8 %x) {\nret i16 0", 3, "expected `ret i8`"),
        ("i8 @src(i8 %x) {\n%r = add i8 %x, 1", 2, "does not end with `ret`"),
        ("i8 @src(i9 %x) {\nret i8 0", 6, "type `i8 (i8)`, and `@src` has `i8 (i9)`"),
        ("i8 @src(i8 signext %x) {\nret i8 %x", 2, "only one of the two functions has `signext`"),
        ("zeroext i8 @src(i8 %x) {\nret i8 %x", 2, "only one of the two functions has `zeroext`"),
        ("fastcc i8 @src(i8 %x) {\nret i8 %x", 2, "only one of the two functions has `fastcc`"),
        ("i8 @src(i8 %x) naked {\nret i8 %x", 2, "`naked` is not reasoned about"),
        ("i8 @src(i8 %x) {\n%r = call coldcc i8 @llvm.ctpop.i8(i8 %x)\nret i8 %x", 3, "`coldcc`"),
        (
            "i8 @src(i8 %x) {\ncall void @llvm.assume(i1 true) [\"a\"(i8 %x)]\nret i8 %x",
            3,
            "operand bundles",
        ),
        (
            "i8 @src(i8 %x) {\ncall void @llvm.assume(i1 true) #1\nret i8 %x\n}\nattributes #1={\nnoreturn",
            7,
            "`noreturn`",
        ),
        (
            "i8 @src(i8 %x) {\nret i8 %x\n} define i8 @src(i8 %x) {\nret i8 0",
            4,
            "`@src` is defined twice",
        ),
    ] {
        let (code, text) = check(source, target);
        let is_placed = text.contains(&format!("pair.ll:{line}:"));
        assert!(code == 2 && is_placed && text.contains(cause), "{source}\n{text}");
    }
}

#[test]
fn two_frozen_values_do_not_stand_for_every_read_of_undef() {
    let pick = "%a = freeze i2 poison; %b = freeze i2 poison; %r = select i1 undef, i2 %a, i2 %b";
    let masked = "%f = freeze i8 %x; %r = and i8 %f, %y";
    let cancelled = "%t = or i8 %x, 1; %m = mul i8 %t, 3; %f = freeze i8 %m; %z = sub i8 %f, %f; \
        %r = add i8 %t, %z";
    for (before, after, verdict) in [
        (pick, "%r = bitcast i2 undef to i2", "unknown"),
        (pick, "%r = freeze i2 undef", "refines"),
        ("%f = freeze i8 undef; %r = add i8 %f, %y", "%r = add i8 %y, 0", "refines"),
        (masked, "%f = freeze i8 %x; %r = and i8 %y, %f", "equivalent"),
        (cancelled, "%r = or i8 %x, 1", "equivalent"),
    ] {
        let line = format!("check --isa llvm --live-out %r -e '{before}' -e '{after}'");
        let (_, out, err) = synth(&folder(&[]), &line);
        assert!(out.starts_with(verdict), "{line}\n{out}{err}");
    }
}

#[test]
fn a_result_of_another_width_is_named() {
    let line = "check --isa llvm -e '%r = add i8 %x, 1' -e '%r = zext i8 %x to i16'";
    assert!(synth(&folder(&[]), line).2.contains("`%r`, of 8 bits, has 16 bits in AFTER"));
}

const MODULE: &str = "\
; ModuleID = 'm.c'
define i64 @f(i64 %x, i32 %a, i32 %b, ptr %p) #0 {
entry:
  %m = mul nuw i64 8, %x, !dbg !7
  %na = xor i32 %a, -1 ; far from its user
    #dbg_value(i32 %na, !1, !DIExpression(), !7)
  %idle = add i64 %m, 0, !dbg !8
  %shared = xor i32 %b, -1
  call void @g(i32 %shared, ptr @\"%idle\")
  br label %next

next:
  %nb = xor i32 %b, -1
  %both = and i32 %na, %nb
  store i32 %both, ptr %p
  ret i64 %idle
}

define i32 @hoisted(i32 %a, i32 %b, i1 %c) {
  %na = xor i32 %a, -1
  %nb = xor i32 %b, -1
  br label %loop
loop:
  %both = and i32 %na, %nb
  br i1 %c, label %loop, label %out
out:
  ret i32 %both
}
";

#[test]
fn learned_rules_follow_operands_across_blocks_and_leave_the_rest() {
    let folder = folder(&[("m.ll", MODULE)]);
    output(&folder, "--isa llvm --only bitcast,and,or,xor --max-inputs 2 -o logic.csv");
    output(&folder, "--isa llvm --only bitcast,add,mul,shl --max-length 1 -o single.csv");
    let [logic, single] = ["logic.csv", "single.csv"]
        .map(|file| std::fs::read_to_string(folder.path().join(file)).unwrap());
    std::fs::write(folder.path().join("all.csv"), logic + single.split_once('\n').unwrap().1)
        .unwrap();
    output(&folder, "verify --isa llvm all.csv");

    let expected = MODULE
        .replace("  %m = mul nuw i64 8, %x, !dbg !7\n", "")
        .replacen("  %na = xor i32 %a, -1 ; far from its user\n", "", 1)
        .replace("(i32 %na,", "(i32 poison,")
        .replace("add i64 %m, 0", "shl nuw i64 %x, 3")
        .replace(
            "next:\n  %nb = xor i32 %b, -1\n  %both = and i32 %na, %nb",
            "next:\n  %synth.1 = or i32 %a, %b\n  %both = xor i32 %synth.1, -1",
        );
    let rewritten = output(&folder, "optimize --isa llvm --rules all.csv --no-search m.ll");
    assert_eq!(rewritten.replace("or i32 %b, %a", "or i32 %a, %b"), expected);
    let searched = output(&folder, "optimize --isa llvm m.ll");
    assert!(
        searched.contains("%idle = shl nuw i64 %x, 3, !dbg !8") && !searched.contains("%m ="),
        "{searched}"
    );
}

#[test]
fn a_false_rule_is_counted_and_left_out() {
    let table = "pattern,replacement\n\"%v1 = mul i32 %v0, 3\",\"%v1 = shl i32 %v0, 1\"\n";
    let line = "optimize --isa llvm --rules t.csv --no-search --json -e '%r = mul i32 %x, 3'";
    let (_, out, err) = synth(&folder(&[("t.csv", table)]), line);
    assert!(out.contains(r#""refuted":1"#) && out.contains("mul i32 %x, 3"), "{out}{err}");
}

#[test]
fn undefined_behaviour_on_another_path_proves_nothing() {
    let text = "define i8 @f(i8 %x, i1 %c) {\n%a = add i8 %x, 1\nbr i1 %c, label %t, label %e\nt:\n\
        %n = sub nsw i8 %x, 127\n%d = udiv i8 1, %n\nret i8 %d\ne:\n%r = add i8 %a, -2\nret i8 %r\n}\n";
    assert!(output(&folder(&[("f.ll", text)]), "optimize f.ll").contains("%r = add i8 %x, -1\n"));
}

#[test]
fn rules_rely_on_flags_and_keep_them() {
    let folder = folder(&[]);
    output(&folder, "--isa llvm --set W=8 --only bitcast,shl,lshr,udiv --max-length 2 -o t.csv");
    let rules = rules(&folder, "t.csv");
    let has = |rule: &str| rules.iter().any(|known| known.replace("i8 ", "") == rule);
    assert!(
        has("%v2 = shl nuw %v0, %v1; %v3 = lshr %v2, %v1 => %v3 = bitcast %v0 to i8"),
        "{rules:#?}"
    );
    assert!(!has("%v2 = shl %v0, %v1; %v3 = lshr %v2, %v1 => %v3 = bitcast %v0 to i8"));
    assert!(has(
        "%v1 = shl nuw %v0, C1; %v2 = lshr %v1, C2 => %v2 = shl nuw %v0, C1 - C2 if C1 - C2 <= 7"
    ));
    assert!(has("%v1 = udiv %v0, %v0 => %v1 = bitcast 1 to i8"));
}

#[test]
fn a_line_that_other_text_counts_on_stays() {
    for body in [
        "%1 = add i8 %x, 0\ncall i8 @g(i8 %1)\nret i8 %2",
        "%1 = add i8 %x, 0\nbr label %2\nret i8 %1",
        "%r = add i8 %x, 0\n, !note !0\nret i8 %r",
        "%a = add i8 %x, 0\ncall void @g(i8 %\"a\")\nret i8 %a",
        "%a = add i8 %x, 0\n#dbg_value(i8 %\"\\61\", !5, !DIExpression(), !6)\nret i8 %a",
    ] {
        let text = format!("define i8 @f(i8 %x) {{\n{body}\n}}\n");
        assert_eq!(output(&folder(&[("f.ll", &text)]), "optimize --isa llvm f.ll"), text);
    }
}

#[test]
fn use_lists_go_from_a_file_that_changes() {
    let text =
        "define i8 @f(i8 %x) {\n%a = xor i8 %x, %x\nret i8 %a\nuselistorder i8 %x, { 1, 0 }\n}\n";
    let out = output(&folder(&[("f.ll", text)]), "optimize f.ll");
    assert_eq!(out, "define i8 @f(i8 %x) {\nret i8 0\n}\n");
}

#[test]
fn a_frozen_value_keeps_its_one_choice() {
    let code = "%f = freeze i8 poison; %r = add i8 %f, 1; %s = sub i8 %f, 0";
    let out = output(&folder(&[]), &format!("optimize --isa llvm --live-out %r,%s -e '{code}'"));
    assert_eq!(out, "%f = freeze i8 poison\n%r = add i8 %f, 1\n%s = bitcast i8 %f to i8\n");
}

#[test]
fn an_example_has_the_right_constant_of_one_bit() {
    let folder = folder(&[]);
    output(&folder, "--isa llvm --max-length 2 --only bitcast,zext,icmp,xor -o t.csv");
    assert!(rules(&folder, "t.csv").iter().any(|rule| rule.contains("[0:0]")));
    assert!(output(&folder, "verify t.csv").ends_with(" 0 wrong, 0 unknown\n"));
}
