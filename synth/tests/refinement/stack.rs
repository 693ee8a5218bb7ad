//! The stack machine: its classic table, and running sums in its loops.

use std::collections::BTreeMap;

use crate::{folder, output, rules, synth};

/// The variables at the end and the time taken, by an interpreter that shares nothing with synth.
fn run(program: &str, start: &[(&str, u16)]) -> (BTreeMap<String, u16>, u32) {
    let lines: Vec<&str> =
        program.split(['\n', ';']).map(str::trim).filter(|line| !line.is_empty()).collect();
    let mut variables: BTreeMap<String, u16> =
        start.iter().map(|&(name, word)| (name.into(), word)).collect();
    let (mut stack, mut next, mut time) = (Vec::<u16>::new(), 0, 0);
    while let Some(line) = lines.get(next) {
        let (name, operand) = line.split_once(' ').unwrap_or((line, ""));
        let target = lines.iter().position(|line| *line == format!("{operand}:"));
        let mut top_two = || (stack.pop().unwrap(), stack.pop().unwrap());
        next += 1;
        match name {
            _ if name.ends_with(':') => continue,
            "BRA" => next = target.unwrap(),
            "BGE" => {
                next = Some(top_two()).filter(|(b, a)| a >= b).map_or(next, |_| target.unwrap())
            }
            "LOC" => stack.push(operand.parse::<i32>().unwrap() as u16),
            "LOV" => stack.push(variables[operand]),
            "STV" => _ = variables.insert(operand.into(), stack.pop().unwrap()),
            "ZRV" => _ = variables.insert(operand.into(), 0),
            "INV" => _ = variables.insert(operand.into(), variables[operand].wrapping_add(1)),
            "DUP" => stack.push(*stack.last().unwrap()),
            _ => {
                let (b, a) = top_two();
                stack.push(match name {
                    "ADD" => a.wrapping_add(b),
                    "SUB" => a.wrapping_sub(b),
                    "MUL" => a.wrapping_mul(b),
                    "SHL" => a.unbounded_shl(b.into()),
                    _ => panic!("{line}"),
                });
            }
        }
        time += [("LOV", 2), ("STV", 2), ("ZRV", 2), ("INV", 3), ("MUL", 4)]
            .iter()
            .find(|entry| entry.0 == name)
            .map_or(1, |entry| entry.1);
    }
    assert!(stack.is_empty());
    (variables, time)
}

/// Optimizes a counted loop and runs both. Gives the new text, and `A` after it for `N = 10`.
fn optimized(limit: &str, body: &str) -> (String, u16) {
    let before = format!("ZRV I; ZRV A; top:; LOV I; {limit}; BGE done; {body}; BRA top; done:;")
        .replace(';', "\n");
    let after = output(&folder(&[("loop.s", &before)]), "optimize --isa stack loop.s");
    let runs = [0, 1, 10].map(|count| {
        let start = [("I", 77), ("A", 78), ("S", 5), ("K", 7), ("N", count)];
        let (old, new) = (run(&before, &start), run(&after, &start));
        assert_eq!(new.0, old.0, "{after}");
        assert!(count < 10 || new.1 <= old.1, "{after}");
        new.0["A"]
    });
    (after, runs[2])
}

#[test]
fn a_multiple_of_the_counter_becomes_a_running_sum() {
    let sum = "LOV S; LOV A; ADD; STV S";
    for (body, last) in [
        (format!("LOV I; LOC 4; MUL; STV A; {sum}; INV I"), 36),
        (format!("LOC 11; LOV I; MUL; STV A; {sum}; LOV I; LOC 3; ADD; STV I"), 99),
        (format!("INV I; LOV I; LOC 7; MUL; STV A; {sum}"), 70),
    ] {
        let (after, a) = optimized("LOC 10", &body);
        let inside = after.split_once("top:").unwrap().1;
        assert!(a == last && !inside.contains("MUL") && !inside.contains("SHL"), "{after}");
    }
}

#[test]
fn no_sum_is_kept_where_its_start_could_be_seen() {
    let multiple = "LOV I; LOC 7; MUL; STV A";
    for (limit, body) in [
        // The loop may not run; the old value is read; the multiple is not always computed.
        ("LOV N", format!("{multiple}; INV I")),
        ("LOC 10", format!("LOV S; LOV A; ADD; STV S; {multiple}; INV I")),
        ("LOC 10", format!("LOV S; LOV N; BGE skip; {multiple}; skip:; INV I")),
        ("LOC 10", format!("{multiple}; INV A; LOV A; STV S; INV I")),
    ] {
        optimized(limit, &body);
    }
}

#[test]
fn different_names_are_different_variables() {
    let code = |line: &str| synth(&folder(&[]), &format!("check --isa stack {line}"));
    assert_eq!(code("-e 'ZRV A; INV a' -e 'INV a; ZRV A'").0, 0);
    assert_eq!(code("-e 'ZRV A; INV 7; LOC A' -e 'INV 7; ZRV A; LOC A'").0, 0);
    assert_eq!(code("-e 'ZRV A; INV B+1' -e 'INV B+1; ZRV A'").0, 1);
    assert!(code("-e 'INV A' -e 'INV B'").1.contains("A is 1 in BEFORE and 0 in AFTER"));
    assert!(code("-e 'BRA out' -e 'INV B'").2.contains("`BRA` is a jump"));
    let best = output(&folder(&[]), "superopt --isa stack --jobs 1 -e 'LOV A; LOC 1; ADD; STV A'");
    assert!(best.starts_with("INV A\n\n"), "{best}");
}

#[test]
fn the_classic_table_is_learned_and_applies_to_names() {
    let folder = folder(&[]);
    output(&folder, "--isa stack --max-length 4 --without DIV,SHR,DUP -o t.csv");
    let rules = rules(&folder, "t.csv");
    for wanted in [
        "LOC 0; ADD => (nothing)",
        "LOC C1; LOC C2; ADD => LOC C1 + C2",
        "LOC C1; ADD; LOC C2; SUB => LOC C1 - C2; ADD",
        "LOC C; MUL => LOC ctz(C); SHL if (C & -C) == C",
        "LOV C; LOC 1; ADD; STV C => INV C",
        "LOC 0; STV C => ZRV C",
    ] {
        assert!(rules.iter().any(|rule| rule == wanted), "{wanted}");
    }
    let code = "LOV A; LOC 7; ADD; LOC 6; SUB; STV A; LOV B; ZRV A2; STV B; LOV B; LOC 8; MUL";
    let out =
        output(&folder, &format!("optimize --isa stack --rules t.csv --no-search -e '{code}'"));
    assert_eq!(out, "INV A\nZRV A2\nLOV B\nLOC 3\nSHL\n");
    let beside_a_division = "--no-search -e 'LOV a; LOC 1; MUL; LOV b; DIV'";
    let out = output(&folder, &format!("optimize --isa stack --rules t.csv {beside_a_division}"));
    assert_eq!(out, "LOV a\nLOV b\nDIV\n");
}
