//! A profile's findings and counts read back as they were written.

use synth_isa::Source;
use synth_reports::{
    Counts, FunctionCount, InstructionCount, PatternTotal, Profile, ProfileFinding,
};

fn profile() -> Profile {
    let finding = |pattern: &str, address, count, length, proved| ProfileFinding {
        pattern: pattern.into(),
        proved,
        count,
        length,
        address,
        function: "=main".into(),
        instructions: "mv a0, a1; add a2, a0, a0".into(),
        ..ProfileFinding::default()
    };
    Profile {
        program: "a.out".into(),
        machine: "rv64gc".into(),
        executed: 1000,
        hottest: 200,
        findings: vec![
            finding("copy", 0x10, 100, 1, false),
            finding("copy", 0x10, 100, 1, true),
            finding("extension", 0x20, 50, 2, false),
        ],
    }
}

fn source(csv: Vec<u8>) -> Source {
    Source::new("p.csv", String::from_utf8(csv).unwrap())
}

#[test]
fn findings_read_back_and_add_up() {
    let profile = profile();
    assert_eq!(Profile::read(&source(profile.to_csv())).unwrap(), profile);
    assert_eq!(profile.hot_score(&profile.findings[2]), 0.25);
    let totals = profile.totals();
    assert_eq!(totals["copy"], PatternTotal { sites: 1, proved: 1, instructions: 100 });
    assert_eq!(totals["extension"], PatternTotal { sites: 1, proved: 0, instructions: 100 });
}

#[test]
fn bad_rows_are_named() {
    let good = source(profile().to_csv()).text;
    for (old, new, cause) in [
        ("observed,50", "guessed,50", "line 4: `guessed` is neither"),
        ("observed,50", "observed,5e1", "line 4: `count` is `5e1`"),
        (",1,a.out", ",2,a.out", "line 2: the format is `2`"),
        ("1000,200\nextension", "999,200\nextension", "line 3: the row is from another run"),
    ] {
        let error = Profile::read(&Source::new("p.csv", good.replace(old, new))).unwrap_err();
        assert!(error.brief().contains(cause), "{error}");
    }
    let error = Counts::read(&Source::new("p.csv", good)).unwrap_err();
    assert!(error.brief().contains("not of its counts"), "{error}");
}

#[test]
fn counts_are_found_by_address_and_function() {
    let row = |object: &str, address, count, function: &str| InstructionCount {
        object: object.into(),
        address,
        count,
        function: function.into(),
        source: String::new(),
    };
    let counts =
        Counts::new(vec![row("libc.so.6", 8, 1, ""), row("", 12, 5, "f"), row("", 8, 7, "f")]);
    assert_eq!(Counts::read(&source(counts.to_csv())).unwrap(), counts);
    assert_eq!([counts.at("", 8), counts.at("libc.so.6", 8), counts.at("", 10)], [7, 1, 0]);
    assert_eq!(counts.executed(), 13);
    let functions: Vec<_> = counts.functions().into_iter().collect();
    assert_eq!(functions, [("f", FunctionCount { executed: 12, instructions: 2 })]);
}
