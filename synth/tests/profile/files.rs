//! The state, counts, comparisons and files of patterns.

use synth_reports::Counts;

use crate::assembler::START;
use crate::{Built, listed};

/// With an argument, the second extension changes its value, and the second store differs from
/// a run without one.
const BY_ARGUMENTS: &str = "ld s2, 0(sp); slli s3, s2, 30; li s1, 10
    loop: sext.w a0, s1; sext.w a1, s3; sd zero, 0(sp); sd s2, 8(sp)
    addi s1, s1, -1; bne s1, zero, @loop; exit";

#[test]
fn runs_add_up_and_a_cleared_site_stays_cleared() {
    let built = Built::new(BY_ARGUMENTS);
    let run = |arguments| {
        built.findings(&format!(
            "--look-for redundant-extension,constant-spill --state s {arguments}"
        ))
    };
    let first = ["10 sext.w a0, s1", "10 sext.w a1, s3", "10 sd zero, 0(sp)", "10 sd s2, 8(sp)"];
    assert_eq!(listed(&run("p")), first);
    assert_eq!(listed(&run("p more")), ["20 sext.w a0, s1", "20 sd zero, 0(sp)"]);
    let third = run("--counts counts.csv p");
    assert_eq!(listed(&third), ["30 sext.w a0, s1", "30 sd zero, 0(sp)"]);
    let counts = Counts::read(&built.read("counts.csv")).unwrap();
    assert_eq!([third.executed, counts.executed(), counts.at("", START)], [3 * 65, 3 * 65, 3]);
}

#[test]
fn a_state_of_the_first_release_goes_on() {
    let built = Built::new("exit");
    built.write("p", include_bytes!("../data/profiled"));
    // Its one claim is about the first pattern, and goes if that is now another.
    for (options, is_found) in [
        ("", true),
        ("--isa rv64gc_zbb", true),
        ("--look-for constant-spill", false),
        ("--look-for none", false),
    ] {
        built.write("s", include_str!("../data/profile-format-1.state"));
        for runs in [2, 3] {
            let profile = built.findings(&format!("{options} --counts counts.csv --state s p"));
            let expected = is_found.then(|| format!("{} sext.w a0, s1", 10 * runs));
            assert_eq!(listed(&profile), Vec::from_iter(expected), "{options}");
            assert_eq!(Counts::read(&built.read("counts.csv")).unwrap().executed(), runs * 34);
        }
    }
}

/// No change to synth's source or to the bundled machine may make this file stale.
#[test]
fn a_state_of_format_2_goes_on() {
    let built = Built::new("exit");
    built.write("p", include_bytes!("../data/profiled"));
    built.write("s", include_str!("../data/profile-format-2.state"));
    assert_eq!(listed(&built.findings("--isa rv64gc --state s p")), ["20 sext.w a0, s1"]);
}

#[test]
fn a_state_knows_a_description_by_its_data() {
    let built = Built::new("exit");
    let text = "name = 'mine'\nextends = 'rv64gc'\n[[instruction]]\nsyntax = 'one {rd}'\neffect = 'rd = 1'";
    for (text, status) in [
        (text.into(), 0),
        (format!("# A remark.\n{}", text.replace(" = ", "  =  ")), 0),
        (text.replace("= 1", "= 2"), 2),
    ] {
        built.write("mine.toml", text);
        assert_eq!(built.profile("--isa mine.toml --state s p").0, status);
    }
}

#[test]
fn runs_at_the_same_time_all_count() {
    let built = Built::new(BY_ARGUMENTS);
    std::thread::scope(|scope| {
        (0..4).for_each(|_| _ = scope.spawn(|| built.profile("--state s p")))
    });
    assert_eq!(built.findings("--state s p").executed, 5 * 65);
}

#[test]
fn a_state_that_does_not_fit_is_refused_and_kept() {
    let built = Built::new(BY_ARGUMENTS);
    built.write("q", std::fs::read(Built::new("exit").0.path().join("p")).unwrap());
    built.profile("--state s p");
    let saved = built.read("s").text;
    built.write("edited", saved.replace("\"count\":10", "\"count\":11"));
    built.write("newer", saved.replace("\"format\":2", "\"format\":3"));
    built.write("notes", "my notes");
    for (arguments, message) in [
        ("s q", "another binary"),
        ("s --look-for none p", "other patterns"),
        ("s --isa rv64gc_zbb p", "another machine"),
        ("edited p", "changed or damaged"),
        ("newer p", "has format 3"),
        ("notes p", "is not the state of a profile"),
    ] {
        let (status, _, said) = built.profile(&format!("--state {arguments}"));
        assert!(status == 2 && said.contains(message), "{arguments}: {said}");
    }
    assert_eq!([built.read("s").text, built.read("notes").text], [saved, "my notes".into()]);
}

#[test]
fn builds_stand_side_by_side() {
    let built = Built::new(BY_ARGUMENTS);
    built.profile("--look-for redundant-extension --findings a.csv p");
    built.profile("--look-for redundant-extension --findings b.csv p more");
    let (status, table, _) = built.profile("--compare a.csv b.csv");
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!((status, &rows[0][..]), (0, &["a.csv", "b.csv"][..]));
    assert_eq!(rows[2..4], [["redundant-extension", "30.77%", "15.38%"], ["sites", "2", "1"]]);
}

#[test]
fn a_name_that_stands_twice_is_one_register_with_one_value() {
    let code = "li s1, 5; loop: add a0, s1, a2; sub a1, a0, a2
                add a0, s1, a2; sub a1, a0, a3
                add a0, s1, a2; xor a2, a2, a4; sub a1, a0, a2
                addi s1, s1, -1; bne s1, zero, @loop; exit";
    let built = Built::new(code);
    let shape = "add {rt}, {rx}, {ry}; sub {rd}, {rt}, {ry}";
    built.write(
        "p.toml",
        format!(
            "\u{feff}[[pattern]]\r\nname = 'undone'\r\nshape = '{shape}'\r\nalways = 'rd == rx'"
        ),
    );
    let found = built.findings("--patterns p.toml --look-for undone p");
    assert_eq!(listed(&found), ["5 add a0, s1, a2; sub a1, a0, a2"]);
}

#[test]
fn a_bad_pattern_is_refused_with_its_line() {
    let built = Built::new("exit");
    for (shape, rest, message) in [
        ("ad {rd}, {ra}, {rb}", "always = 'rd == ra'", "did you mean `add`?"),
        ("add {d}, {rx}, {ry}", "always = 'd == rx'", "starts with `r` is a register"),
        ("add {rd}, {rx}, {ry}", "", "needs `always`, `same` or both"),
        ("add {rd}, {rx}, {ry}", "always = 'rd == rz'", "`rz`"),
        ("add {rd}, {rx}, {ry}", "always = 'rd'", "bit"),
        ("add {rd}, {rx}, {ry}", "same = 'rd'\nif = 'rx == 0'", "`rx`"),
        ("add {rd}, {rx}, {ry}", "alway = 'rd == rx'", "did you mean `always`?"),
        ("addi {rd}, {rx}, {n} + 1", "same = 'rd'", "one name in braces"),
        ("mv {rd}, {rx}; mv {re}, {rx}", "same = 'rd'", "instruction 1 writes no named register"),
    ] {
        built.write("p.toml", format!("[[pattern]]\nname = 'mine'\nshape = '{shape}'\n{rest}"));
        let (status, _, said) = built.profile("--patterns p.toml p");
        assert!(
            status == 2 && said.contains(message) && said.contains("p.toml:"),
            "{shape}: {said}"
        );
    }
}
