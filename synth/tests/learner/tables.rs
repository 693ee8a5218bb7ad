//! What a learned table holds, and what it does not.

use synth_check::prove;
use synth_isa::description::Description;
use synth_isa::{Metric, Operand};
use synth_learn::{Settings, learn};
use synth_reports::{Kind, RuleText, Technique};
use synth_search::rewrite::Reason;
use synth_solver::Options;

use crate::{Learned, learned, settings};

fn holds(learned: &Learned, rules: &[(&str, Technique)]) {
    let texts = learned.texts();
    for &(text, technique) in rules {
        let found = texts.iter().position(|rule| rule == text);
        let pattern = text.split("=>").next().unwrap();
        let found = found.unwrap_or_else(|| {
            panic!(
                "{text} is missing; there is {:#?}",
                texts.iter().filter(|rule| rule.starts_with(pattern)).collect::<Vec<_>>()
            )
        });
        assert_eq!(learned.table.rules[found].technique, technique, "{text}");
    }
}

#[test]
fn the_classic_rules_are_learned_in_general_form() {
    use Technique::*;
    holds(
        &learned("risc", None, &settings(2, "add sub shl mul ld st push pop")),
        &[
            ("add r0, r0, 0  =>  (nothing)", NullSequence),
            ("mul r1, r0, C  =>  shl r1, r0, log2(C)  if is_pow2(C)", StrengthReduction),
            ("add r1, r0, C1; add r2, r1, C2  =>  add r2, r0, C1 + C2", ConstantFolding),
            ("sub r1, r0, C  =>  add r1, r0, -C", CanonicalForm),
            ("sub r2, r0, r1  =>  mov r2, r0  if bits r1 | -r1 of r2 are unused", KnownBits),
            (
                "mul r1, r0, C  =>  shl r1, r0, log2(1 - C); sub r1, r0, r1  if is_pow2(1 - C)",
                StrengthReduction,
            ),
            ("st r0, [r1+C]; ld r2, [r1+C]  =>  st r0, [r1+C]; mov r2, r0", Memory),
            ("st r0, [r1+C]; st r2, [r1+C]  =>  st r2, [r1+C]", Memory),
            ("push r0; pop r1  =>  mov r1, r0", Stack),
        ],
    );
    holds(
        &learned("risc", None, &settings(3, "not and or xor")),
        &[
            ("not r2, r0; not r3, r1; and r4, r2, r3  =>  or r2, r0, r1; not r4, r2", AlgebraicLaw),
            ("xor r1, r0, -1  =>  not r1, r0", CanonicalForm),
        ],
    );
    holds(
        &learned("rv32i", None, &settings(3, "xori and or")),
        &[("not a2, a0; not a3, a1; and a4, a2, a3  =>  or a2, a0, a1; not a4, a2", AlgebraicLaw)],
    );
}

#[test]
fn related_constants_are_tried_however_many_instructions_there_are() {
    holds(
        &learned("risc", None, &settings(3, "mul add sub shl")),
        &[
            (
                "mul r1, r0, C1; mul r2, r0, C2; add r3, r1, r2  =>  mul r3, r0, C1 + C2",
                Technique::ConstantFolding,
            ),
            (
                "shl r2, r0, C; shl r3, r1, C; add r4, r2, r3  =>  add r2, r0, r1; shl r4, r2, C",
                Technique::AlgebraicLaw,
            ),
        ],
    );
}

#[test]
fn rows_come_in_order_of_generality_and_patterns_are_canonical() {
    let learned = learned("risc", None, &settings(2, "li not add sub xor"));
    let rules = &learned.table.rules;
    assert!(
        rules.is_sorted_by(|a, b| a.generality >= b.generality)
            && rules.iter().all(|rule| rule.generality > 0.0)
    );
    let applier = learned.applier();
    for entry in rules.iter().filter(|entry| entry.rule.pattern.len() > 1) {
        let graph =
            applier.0.dataflow().lift(&entry.rule.pattern, &entry.rule.live(&learned.machine)).0;
        assert!(
            !applier.0.rewriter().respells(&graph),
            "{}",
            RuleText::new(&learned.machine, &entry.rule)
        );
    }
}

#[test]
fn special_instructions_are_rediscovered() {
    let learned = learned(
        "rv64i_zba_zbb_zbs",
        None,
        &settings(2, "slli srli andi xori add and addw addiw sh2add zext.h andn bexti"),
    );
    holds(
        &learned,
        &[
            (
                "slli a2, a0, 2; add a3, a1, a2  =>  sh2add a3, a0, a1",
                Technique::SpecialInstruction,
            ),
            ("slli a1, a0, 48; srli a2, a1, 48  =>  zext.h a2, a0", Technique::SpecialInstruction),
            ("not a2, a0; and a3, a1, a2  =>  andn a3, a1, a0", Technique::SpecialInstruction),
            (
                "srli a1, a0, C1; andi a2, a1, C2  =>  bexti a2, a0, C1  if (C2 << C1) == (1 << C1)",
                Technique::SpecialInstruction,
            ),
            ("addw a2, a0, a1; sext.w a3, a2  =>  addw a3, a0, a1", Technique::AlgebraicLaw),
        ],
    );
}

#[test]
fn every_rule_is_cheaper_has_an_example_and_is_needed() {
    let learned = learned(
        "risc",
        None,
        &Settings { metric: Metric::Size, ..settings(3, "add xor shl ld st") },
    );
    let (machine, applier) = (&learned.machine, learned.applier());
    assert!(learned.table.rules.len() > 100);
    let mut served_by_others = Vec::new();
    for (number, entry) in learned.table.rules.iter().enumerate() {
        let text = RuleText::new(machine, &entry.rule);
        let [before, after] =
            [&entry.rule.pattern, &entry.rule.replacement].map(|code| machine.cost(code));
        match entry.kind {
            Kind::Canonical => assert!(before == after && entry.rule.pattern.len() == 1, "{text}"),
            _ => assert!(Metric::Size.prefers(after, before), "{text}"),
        }
        let example = &entry.example;
        let operands = example
            .pattern
            .iter()
            .chain(&example.replacement)
            .flat_map(|instruction| &instruction.operands);
        assert!(
            operands.into_iter().all(|operand| !matches!(operand, Operand::Symbolic(_))),
            "{text}"
        );
        assert!(prove(machine, example.clone(), &Options::default()).unwrap().is_ok(), "{text}");

        let graph = applier.0.dataflow().lift(&example.pattern, &example.live(machine)).0;
        let by = |allowed: &dyn Fn(Reason) -> bool| {
            Metric::Size.rank(
                applier.0.rewriter().improve(graph.clone(), allowed).cost(applier.0.dataflow()),
            )
        };
        let is_plain = example.pattern == entry.rule.pattern && example.pattern.len() > 2;
        if is_plain && by(&|reason| reason != Reason::Rule(number)) <= by(&|_| true) {
            served_by_others.push(text.to_string());
        }
    }
    assert_eq!(served_by_others, [""; 0]);
}

#[test]
fn widths_are_those_at_which_the_text_holds() {
    let learned = learned("risc", None, &settings(2, "shl shr sar and"));
    let widths = |pattern: &str| {
        &learned.table.rules
            [learned.texts().iter().position(|rule| rule.starts_with(pattern)).unwrap()]
        .widths
    };
    assert_eq!(widths("and r1, r0, C1; and r2, r1, C2"), &[8, 16, 32, 64]);
    assert_eq!(widths("shr r1, r0, C1; shr r2, r1, C2  =>  shr r2, r0, C1 + C2"), &[8, 16, 32]);
    assert!(learned.table.rules.iter().all(|rule| rule.widths.contains(&32)));
}

#[test]
fn every_width_is_proved_refuted_or_undecided() {
    let learned =
        learned("risc", None, &Settings { all_widths: true, ..settings(1, "mul sub add shl") });
    for entry in &learned.table.rules {
        let mut all = [&entry.widths[..], &entry.refuted_widths, &entry.undecided_widths].concat();
        all.sort_unstable();
        assert_eq!(all, Vec::from_iter(1..=64));
    }
    let position =
        learned.texts().iter().position(|rule| rule.starts_with("add r1, r0, r0 ")).unwrap();
    // In one bit, a shift by 1 is a shift by 0.
    assert_eq!(learned.table.rules[position].refuted_widths, [1]);
}

#[test]
fn one_thread_and_many_give_the_same_table() {
    let with = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            learned("risc", None, &Settings { equal_cost: true, ..settings(3, "sub and shr") })
                .texts()
        })
    };
    assert_eq!(with(1), with(5));
}

#[test]
fn equalities_are_learned_only_on_request() {
    let is_equality =
        |learned: &Learned, text: &str| learned.texts().iter().any(|rule| rule == text);
    let plain = Settings { constants: false, ..settings(2, "add sub") };
    let (without, with) = (
        learned("risc", None, &plain),
        learned("risc", None, &Settings { equal_cost: true, ..plain }),
    );
    for text in [
        "add r2, r0, r1  =>  add r2, r1, r0",
        "add r3, r0, r1; add r4, r3, r2  =>  add r3, r0, r2; add r4, r3, r1",
    ] {
        assert!(is_equality(&with, text) && !is_equality(&without, text), "{text}");
    }
    assert!(with.table.rules.len() <= without.table.rules.len() + 10);
}

#[test]
fn a_search_that_is_too_large_is_refused() {
    let error =
        learn(&Description::locate("risc").unwrap(), &[], &settings(5, ""), &()).unwrap_err();
    assert_eq!(error.kind(), synth_isa::ErrorKind::SearchTooLarge, "{error}");
}

/// Many constants pass the tests beside the one that a comparison needs.
#[test]
fn an_example_has_the_constants_of_its_rule() {
    let settings = Settings {
        max_length: 2,
        only: ["slti", "sub", "mulh"].map(String::from).into(),
        ..Settings::default()
    };
    let Learned { machine, table, .. } = learned("rv32im", None, &settings);
    let has_product = |code: &[_]| machine.print_all(code).contains("mulh");
    let examples: Vec<_> = table
        .rules
        .iter()
        .map(|found| &found.example)
        .filter(|rule| {
            has_product(&rule.pattern)
                && rule.pattern.len() == 2
                && machine.print(&rule.pattern[0]).starts_with("slti")
        })
        .collect();
    assert!(!examples.is_empty());
    for example in examples {
        assert!(
            prove(&machine, example.clone(), &Options::default()).unwrap().is_ok(),
            "{}",
            machine.print_all(&example.replacement)
        );
    }
}
