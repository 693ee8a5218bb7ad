//! Input at a limit is read and input past it is refused, on a test's 2 MiB stack.

use fastrand::Rng;
use synth_isa::description::BUNDLED;
use synth_isa::execute::Start;
use synth_isa::{MAX_INSTRUCTIONS, Machine};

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
        bounded(127, 100_000, 7, TOO_DEEP, make);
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

/// `text` with a few short stretches replaced, by parts of itself or by what often goes wrong.
fn mutated(rng: &mut Rng, text: &str) -> String {
    let pieces = "0|1|-1|64|65|0xffffffffffffffff|(|)|[|]|{|}|\"|$|;|,|:|?|+|-|<<|=|\n|\r|\t|\0|é|\u{202e}|K|pop()|signed(| |";
    let pieces: Vec<&str> = pieces.split('|').collect();
    let mut text = text.to_owned();
    for _ in 0..rng.u8(1..3) {
        let mut stretch = |longest| {
            let start = text.floor_char_boundary(rng.usize(..=text.len()));
            start..text.floor_char_boundary(start + rng.usize(..longest))
        };
        let (old, copied) = (stretch(4), stretch(12));
        let new = if rng.bool() { &text[copied] } else { rng.choice(&pieces).unwrap() }.to_owned();
        text.replace_range(old, &new);
    }
    text
}

/// Whether `text` is code. If so, it must run, and print as text that reads back.
fn survives(machine: &Machine, text: &str) -> bool {
    let Ok(code) = parse(machine, text) else { return false };
    Start::new(machine).run(&code).unwrap();
    assert_eq!(valid(parse(machine, &machine.print_all(&code))), code, "{text}");
    true
}

#[test]
fn mutated_descriptions_load_or_are_refused() {
    let mut rng = Rng::with_seed(5);
    for (_, text) in BUNDLED {
        let loaded = (0..1000).filter(|_| load(&mutated(&mut rng, text)).is_ok()).count();
        assert!((1..1000).contains(&loaded), "{loaded}");
    }
}

#[test]
fn mutated_code_is_read_or_refused() {
    let mut rng = Rng::with_seed(6);
    for (name, text) in [
        ("risc", "ld r0, [r1-K*2+4]; st r0, x+1; li r2, ~(3 << 4)"),
        ("riscv", "li a0, 0x123456789; sd a0, -8(sp); andi a1, a0, log2(K[7:0] == 1 ? K : 4)"),
    ] {
        let machine = valid(Machine::load(name));
        let read = (0..20_000).filter(|_| survives(&machine, &mutated(&mut rng, text))).count();
        assert!((1..20_000).contains(&read), "{read}");
    }
}
