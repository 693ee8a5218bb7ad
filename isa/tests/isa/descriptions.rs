//! What is wrong with a description is said exactly, with its line.

use synth_isa::Source;
use synth_isa::description::Description;

use crate::fixture::{HEAD, cause, load, valid};

/// Each case below breaks this in one way.
const SOUND: &str = r#"format = 1
name = "m"
params = { W = 16 }
[state]
r = { kind = "registers", count = 2, width = "W", zero = "r0" }
c = { kind = "register", width = 1 }
mem = { kind = "memory", address = "W", cell = 8, endian = "big" }
[operands]
shift = { min = 0, max = "W - 1", step = 1 }
[functions]
"twice(a)" = "a + a"
[[instruction]]
for.op = "shl shr"
for.mark = "<< >>"
syntax = "$op {rd}, {shift}"
effect = "rd = rd $mark shift"
[[instruction]]
syntax = "double {rd}"
effect = "rd = twice(rd)"
time = 2
[[alias]]
syntax = "half {rd}"
means = "shr {rd}, 1"
"#;

const FAULTS: &[(&str, &str, u32, &str)] = &[
    ("format = 1", "format = 2", 1, "this release of synth reads format 1"),
    ("format = 1", "fromat = 1", 1, "unknown key `fromat` (did you mean `format`?)"),
    ("format = 1", "naming.base = {}", 1, "unknown key `base` (did you mean `bases`?)"),
    ("format = 1", "comment = \";\"", 1, "a comment starts with a mark other than `;`"),
    ("name = \"m\"", "", 1, "`name` is missing"),
    (
        "\"m\"",
        "\"../m\"",
        2,
        "a name is letters and digits, with `_`, `-`, `.` or `+` after the first",
    ),
    ("W = 16", "W = 16, V = 1.5", 3, "expected a whole number, found float"),
    ("count = 2", "count = 257", 5, "expected a number from 1 to 256, found 257"),
    ("count = 2", "count = 2, names = \"a\"", 5, "expected 2 names, found 1"),
    ("count = 2", "names = \"a A\"", 5, "two registers are named `A`"),
    ("count = 2", "names = \"a none\"", 5, "`none` cannot name a register"),
    ("zero = \"r0\"", "zero = \"c9\"", 5, "`c9` is not a register of `r`"),
    ("width = 1", "width = 65", 6, "expected a number from 1 to 64, found 65"),
    ("\"register\"", "\"regster\"", 6, "unknown kind `regster` (did you mean `register`?)"),
    (", cell = 8", "", 7, "`cell` is missing"),
    ("\"big\"", "\"Big\"", 7, "expected \"little\" or \"big\""),
    ("min = 0", "min = 16", 9, "expected a number from 16 to 65535, found 15"),
    ("step = 1", "step = 3", 9, "a step is a power of two"),
    ("step = 1", "stp = 1", 9, "unknown key `stp` (did you mean `step`?)"),
    (
        "[functions]",
        "[functions]\n\"clz(a)\" = \"a\"",
        11,
        "`clz` is built in (choose another name)",
    ),
    ("[functions]", "[functions]\n\"f(a, a)\" = \"a\"", 11, "two parameters have one name"),
    (
        "[functions]",
        "[functions]\nf = \"1\"",
        11,
        "expected a name with parameters, such as \"f(a, b)\"",
    ),
    ("\"<< >>\"", "\"<<\"", 14, "`mark` has 1 values, and `op` has 2"),
    ("time = 2", "for.op = \"\"", 20, "expected 1 to 256 values, found 0"),
    ("$op", "$opi", 15, "`for` has no `opi` (before a letter, write a variable as `${name}`)"),
    ("shl shr", "shr shr", 15, "`shr {rd}, {shift}` is defined twice"),
    ("double {rd}", "double {rd", 18, "this brace is never closed"),
    ("double {rd}", "{rd} double", 18, "a syntax starts with a mnemonic, then a space"),
    ("double {rd}", "double {rd}, {rd}", 18, "`rd` stands twice in the syntax"),
    (
        "double {rd}",
        "double {rd}, {count}",
        18,
        "unknown operand `count` (declare it under `[operands]`)",
    ),
    (
        "double {rd}",
        "double {rd}.w",
        18,
        "`rd` needs a space, or a mark other than `.`, `_` and `$`, on each side",
    ),
    (
        "double {rd}",
        "double {rd}, #1",
        18,
        "`#` starts a comment (choose another mark at the top, as in `comment = \"//\"`)",
    ),
    ("rd = rd $mark shift", "shift = rd", 16, "`shift` is an immediate, and cannot be assigned"),
    ("twice(rd)", "twise(rd)", 19, "unknown function `twise` (did you mean `twice`?)"),
    (
        "twice(rd)",
        "mem[rd]",
        19,
        "expected 16 bits, found 8 bits (widen it with `zext(…)` or `sext(…)`)",
    ),
    (
        "a + a",
        "a + c",
        19,
        "in `twice`: expected 16 bits, found 1 bit (widen it with `zext(…)` or `sext(…)`)",
    ),
    ("rd = twice(rd)", "rd += 1", 19, "expected `=`, found `+`"),
    (
        "rd = twice(rd)",
        "total = 1",
        19,
        "`total` is not an operand or a register (name a value with `let total = …`)",
    ),
    ("rd = twice(rd)", "let c = 1", 19, "`let c` would hide another `c`"),
    ("rd = twice(rd)", "push(rd)", 19, "the machine has no stack"),
    ("\"rd = twice(rd)\"", "\"\"\"\nrd = 1\nc = 2\"\"\"", 21, "2 does not fit in 1 bit"),
    ("time = 2", "time = -1", 20, "expected a number from 0 to 10000, found -1"),
    ("time = 2", "search = 0", 20, "expected a number from 1 to 255, found 0"),
    ("time = 2", "when = \"rd\"", 20, "unknown name `rd`"),
    ("shr {rd}, 1", "shrr {rd}, 1", 23, "unknown instruction `shrr` (did you mean `shr`?)"),
    ("shr {rd}, 1", "shr {rd}, 16", 23, "16 is not from 0 to 15 (write `shr {rd}, {shift}`)"),
    ("shr {rd}, 1", "shr {rd}, {rd + 1}", 23, "unknown name `rd`"),
    ("[[alias]]", "[alias]", 21, "write `[[alias]]`, with two brackets"),
    ("shr {rd}, 1", "half {rd}", 23, "this expands through more than 64 aliases"),
];

#[test]
fn each_fault_has_its_cause_and_line() {
    valid(load(SOUND));
    for (old, new, line, expected) in FAULTS {
        assert_eq!(SOUND.matches(old).count(), 1, "{old}");
        let found = cause(load(&SOUND.replace(old, new)));
        assert_eq!(found, format!("m.toml, line {line}: {expected}"), "{new}");
    }
}

#[test]
fn faults_come_all_at_once_with_their_lines_shown() {
    let text = SOUND
        .replace("$mark shift", "$mark shfit")
        .replace("time", "tme")
        .replace("twice(rd)", "c");
    let expected = r#"error: unknown key `tme`
  --> m.toml:20:1
   |
20 | tme = 2
   | ^^^
   |
   = help: did you mean `time`?

error: unknown name `shfit`
  --> m.toml:16:10
   |
16 | effect = "rd = rd $mark shfit"
   |          ^^^^^^^^^^^^^^^^^^^^^
   |
   = help: did you mean `shift`?

error: expected 16 bits, found 1 bit
  --> m.toml:19:16
   |
19 | effect = "rd = c"
   |                ^
   |
   = help: widen it with `zext(…)` or `sext(…)`"#;
    assert_eq!(load(&text).unwrap_err().to_string(), expected);
}

#[test]
fn a_machine_needs_state_and_instructions() {
    assert_eq!(
        cause(load("name = \"m\"")),
        "m.toml: a machine needs a `[state]` with 1 to 64 entries"
    );
    assert_eq!(cause(load(HEAD)), "m.toml, line 1: a machine needs an `[[instruction]]`");
}

#[test]
fn a_setting_changes_a_parameter() {
    let description = valid(Description::from_source(Source::new("m.toml", SOUND)));
    let set = |name: &str| description.build(&[(name.into(), 8)]);
    assert_eq!(valid(set("W")).word(), 8);
    assert_eq!(valid(set("w")).word(), 8);
    assert_eq!(cause(set("XLEN")), "m has no parameter `XLEN`; it has W");
    assert_eq!(valid(description.text(&[("W".into(), 8)])), SOUND.replace("W = 16", "W = 8"));
}

#[test]
fn files_may_be_saved_as_windows_saves_them() {
    let text =
        format!("\u{feff}{}", SOUND.replace("\"rd = twice(rd)\"", "\"\"\"\nrd = 1\nc = 0\"\"\""));
    let text = text.replace('\n', "\r\n");
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), utf16] {
        let source = valid(Source::read("m.toml".into(), &bytes[..]));
        assert_eq!(valid(valid(Description::from_source(source)).build(&[])).opcodes().len(), 3);
    }
    let latin1 = Source::read("m.toml".into(), &b"# caf\xe9\n"[..]);
    assert_eq!(cause(latin1), "cannot read m.toml: line 1 is not UTF-8 text");
}
