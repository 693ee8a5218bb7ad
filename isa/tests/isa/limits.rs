//! Input at a limit is read and input past it is refused, on a test's 2 MiB stack.

use synth_isa::description::Description;
use synth_isa::{Claim, Error, MAX_INSTRUCTIONS, Machine, Source};

use crate::fixture::{HEAD, alias, cause, instruction, load, parse, risc, valid};

const TOO_DEEP: &str = "the expression is more than 128 levels deep";
const TOO_FAR: &str =
    "the expression expands without end, or too far (a function may not call itself for ever)";

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), core, &close.repeat(depth)].concat()
}

fn numbered(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect()
}

/// Checks that `make(within)` loads, and that `make(past)` fails on `line` with `expected`.
#[track_caller]
fn bounded(
    within: usize,
    past: usize,
    line: usize,
    expected: &str,
    make: impl Fn(usize) -> String,
) {
    valid(load(&[HEAD, &make(within)].concat()));
    assert_eq!(
        cause(load(&[HEAD, &make(past)].concat())),
        format!("m.toml, line {line}: {expected}")
    );
}

#[test]
fn deep_expressions() {
    for (open, close) in
        [("(", ")"), ("~", ""), ("clz(", ")"), ("", " + 1"), ("1 ? 1 : ", ""), ("", "[15:0]")]
    {
        let make =
            |depth| instruction("i {rd}", &format!("rd = {}", nested(open, "rd", close, depth)));
        bounded(127, 128, 7, TOO_DEEP, make);
        bounded(127, 10_000, 7, TOO_DEEP, make);
    }
}

#[test]
fn functions_that_expand_too_far() {
    let calling = |body: &str, call: &str| {
        format!(
            "[functions]\n\"f(a, n)\" = \"{body}\"\n{}",
            instruction("i {rd}", &format!("rd = {call}"))
        )
    };
    let in_f = format!("in `f`: {TOO_FAR}");
    bounded(100, 1000, 9, &in_f, |n| calling("n == 0 ? a : f(a, n - 1)", &format!("f(rd, {n})")));
    bounded(8, 60, 9, &in_f, |n| {
        calling("n == 0 ? a : f(a, n - 1) + f(a, n - 1)", &format!("f(rd, {n})"))
    });
    let inversions = nested("~", "a", "", 120);
    bounded(4, 120, 9, TOO_FAR, |n| calling(&inversions, &nested("f(", "zext(rd)", ", 0)", n)));
    bounded(100, 128, 9, TOO_DEEP, |n| calling("a + a", &nested("f(", "zext(rd)", ", 0)", n)));
}

#[test]
fn too_many_of_anything() {
    let nop = instruction("nop", "");
    let operands = |n| numbered(n, |n| format!(" {{r_{n}}}"));
    bounded(8, 9, 6, "an instruction has at most 8 operands", |n| {
        instruction(&format!("i{}", operands(n)), "")
    });
    bounded(4, 5, 11, "a printed alias has at most 4 operands", |n| {
        format!("{nop}{}print = true", alias(&format!("a{}", operands(n)), "nop"))
    });
    bounded(64, 65, 10, "an alias means at most 64 instructions", |n| {
        nop.clone() + &alias("a", &"nop;".repeat(n))
    });
    bounded(4096, 4097, 12293, "a machine has at most 4096 instructions", |n| {
        numbered(n, |n| instruction(&format!("i{n}"), ""))
    });
    bounded(4096, 4097, 12296, "a machine has at most 4096 aliases", |n| {
        nop.clone() + &numbered(n, |n| alias(&format!("a{n}"), "nop"))
    });
    bounded(256, 257, 8, "expected 1 to 256 values, found 257", |n| {
        format!("{}for.n = \"{}\"", instruction("i$n", ""), numbered(n, |n| format!("{n} ")))
    });
    bounded(64, 65, 7, "this expands to more than 64 KiB", |n| {
        format!("{}for.gap = [\"{}\"]", instruction("i", &"$gap".repeat(n)), " ".repeat(1024))
    });
    bounded(15, 16, 8, "an instruction pops and pushes fewer than 16 values", |n| {
        "s = { kind = \"stack\", width = 16 }\n".to_owned()
            + &instruction("i", &"r0 = pop();".repeat(n))
    });
}

#[test]
fn large_texts() {
    assert_eq!(cause(load(&" ".repeat((4 << 20) + 1))), "m.toml is larger than 4 MiB");
    let keys = numbered(4097, |n| format!("p{n} = 1\n"));
    assert_eq!(cause(load(&format!("[params]\n{keys}"))).matches("at most 4096 keys").count(), 1);
    assert!(load(&format!("name = {}", "[".repeat(100_000))).is_err());
    let machine = risc(8);
    valid(parse(&machine, &"not r0\n".repeat(MAX_INSTRUCTIONS)));
    assert_eq!(
        cause(parse(&machine, &"not r0\n".repeat(1_000_000))),
        "code, line 20001: a sequence has at most 20000 instructions"
    );
    let shown = parse(&machine, &"?\n".repeat(1_000_000)).unwrap_err().to_string();
    assert!(shown.ends_with("Stopped after 50 errors."), "{shown}");
}

#[test]
fn limits_do_not_multiply() {
    let family = format!("for.n = \"{}\"\n", numbered(256, |n| format!("{n} ")));
    let doubling = "[functions]\n\"f(a, n)\" = \"n == 0 ? a : f(a, n - 1) + f(a, n - 1)\"\n";
    let families = |entry: String| [HEAD, doubling, &(entry + &family).repeat(16)].concat();
    let flags = "flags = { p = \"a == 1\", q = \"a == 2\", r = \"a == 3\", s = \"a == 4\" }\n";
    let template = instruction("{d} = i$n {flags} i{T} {a}", "d = a") + flags + &family;
    for text in [
        families(instruction("i$n {rd}", "rd = f(rd, 9)")),
        families(instruction("i$n", "") + "when = \"0 * f(1, 9)\"\n"),
        families(instruction("i$n", &" ".repeat(100_000))),
        families(alias("a m$n", &"a m255;".repeat(60))) + &instruction("nop", ""),
        "name = \"m\"\nstate.v = { kind = \"values\", width = 8 }\n".to_owned()
            + &template.repeat(16),
    ] {
        let cause = cause(load(&text));
        assert!(cause.contains("the file expands to more than 2000000 parts"), "{cause}");
    }
}

#[test]
fn long_lines_give_short_messages() {
    let machine = risc(8);
    for (code, expected) in [
        ("x;".repeat(1 << 20), "Stopped after 50 errors."),
        ("x".repeat(1 << 20), "xx…xx"),
        (format!("li r0, concat({}1)", "K,".repeat(1 << 20)), "more than 65536 tokens"),
        ("not r0\r\rnot\x1b r0".into(), "`not\\u{1b}`\n --> code:3:1"),
    ] {
        let shown = parse(&machine, &code).unwrap_err().to_string();
        assert!(shown.contains(expected) && shown.len() < 5000, "{shown}");
    }
}

fn obligation(machine: &Machine, code: &str) -> Result<bool, Error> {
    let (code, live) = (Source::new("code", code), Source::new("live", ""));
    let (machine, claim) = Claim::read(machine, &code, Some(&code), &live, &[])?;
    claim.obligation(&machine).map(|obligation| obligation.overflowed())
}

#[test]
fn named_values() {
    let llvm = valid(Machine::load("llvm"));
    let doubled = numbered(200, |n| format!("%x{} = add i8 %x{n}, %x{n}\n", n + 1));
    assert!(valid(obligation(&llvm, &format!("%x0 = add i8 undef, 1\n{doubled}"))));
    let chain = |length| numbered(length, |n| format!("%x{} = add i8 %x{n}, 1\n", n + 1));
    assert!(!valid(obligation(&llvm, &chain(MAX_INSTRUCTIONS))));
    assert!(cause(obligation(&llvm, &chain(100_000))).ends_with("at most 20000 instructions"));
}

#[test]
fn variables() {
    let stack = |width| valid(valid(Description::locate("stack")).build(&[("W".into(), width)]));
    let code = |count| numbered(count, |n| format!("ZRV V{n}\n"));
    valid(obligation(&stack(16), &code(MAX_INSTRUCTIONS)));
    assert_eq!(
        cause(obligation(&stack(16), &(code(1025) + "LOC V0"))),
        "code that computes with addresses has at most 1024 variables"
    );
    // More variables than addresses.
    valid(obligation(&stack(2), &(code(3) + "ZRV 0; ZRV 1")));
}
