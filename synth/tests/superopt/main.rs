//! What the search finds on the bundled machines. Every budget is in work, so runs repeat.

mod brute_force;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fastrand::Rng;
use synth_check::{Verdict, check, dataflow, within};
use synth_isa::{Claim, Machine, Metric, Source};
use synth_search::alphabet::opcodes;
use synth_search::superopt::{Aim, Options, Outcome, Progress, Pruning, Superoptimizer};
use synth_solver::Limit;

const ZBB: &str = "rv32im_zbb_zicond";
const RV64: &str = "rv64im_zba_zbb_zbs";

/// A question. Its results are checked again by the plain solver.
#[derive(Clone)]
struct Case {
    machine: Machine,
    claim: Claim,
    metric: Metric,
    only: Vec<String>,
    options: Options,
}

fn case(isa: &str, code: &str, live: &str) -> Case {
    assuming(isa, code, live, &[])
}

fn assuming(isa: &str, code: &str, live: &str, assumptions: &[&str]) -> Case {
    let (machine, source) = (Machine::load(isa).unwrap(), |text: &str| Source::new("test", text));
    let assumptions: Vec<Source> = assumptions.iter().map(|text| source(text)).collect();
    let claim =
        Claim::parse(&machine, &source(code), &source(code), &source(live), &assumptions).unwrap();
    let options = Options { budget: within(1_000_000).budget, ..Options::default() };
    Case { machine, claim, metric: Metric::Time, only: Vec::new(), options }
}

impl Case {
    fn watch(&self, progress: &(dyn Fn(Progress<'_>) + Sync)) -> Outcome {
        let (machine, dataflow) = (&self.machine, dataflow(&self.machine));
        let opcodes = opcodes(machine, &self.only, &[]).unwrap();
        let outcome = Superoptimizer::new(&dataflow, &opcodes, self.metric)
            .search(&self.claim, &self.options, progress)
            .unwrap();
        for code in outcome.equals.iter().chain([&outcome.code]) {
            let mut obligation =
                Claim { after: code.clone(), ..self.claim.clone() }.obligation(machine).unwrap();
            obligation.observe_footprint();
            let verdict = check(&obligation, &synth_solver::Options::default()).unwrap();
            assert!(matches!(verdict, Verdict::Equivalent), "{}", machine.print_all(code));
        }
        outcome
    }

    fn search(&self) -> Outcome {
        self.watch(&|_| {})
    }

    fn with_work(mut self, work: u64) -> Self {
        self.options.budget.work = Some(work);
        self
    }

    #[track_caller]
    fn is_optimal_at(&self, cost: u32) -> String {
        let outcome = self.search();
        let text = self.machine.print_all(&outcome.code);
        assert_eq!(
            (self.metric.of(self.machine.cost(&outcome.code)), outcome.searched.optimal),
            (cost, true),
            "{text}"
        );
        text
    }

    #[track_caller]
    fn reaches(&self, cost: u32) {
        let code = self.search().code;
        assert!(
            self.metric.of(self.machine.cost(&code)) <= cost,
            "{}",
            self.machine.print_all(&code)
        );
    }
}

#[test]
fn bit_tricks_become_single_instructions() {
    let maximum = "xor t0, a0, a1; sltu t1, a0, a1; neg t1, t1; and t0, t0, t1; xor a0, a0, t0";
    assert_eq!(case(ZBB, maximum, "a0").is_optimal_at(1), "maxu a0, a0, a1");
    case(ZBB, "srai t0, a0, 31; xor t1, a0, t0; sub a0, t1, t0", "a0").is_optimal_at(2);
}

#[test]
fn optimal_code_is_kept_as_it_is() {
    let average = "and t0, a0, a1; xor t1, a0, a1; srli t1, t1, 1; add a0, t0, t1";
    assert_eq!(case(ZBB, average, "a0").is_optimal_at(4), average);
}

#[test]
fn the_metric_decides_between_a_multiply_and_shifts() {
    let by_time = case("risc", "mul r0, r1, 9", "r0");
    by_time.is_optimal_at(2);
    assert_eq!(Case { metric: Metric::Size, ..by_time }.is_optimal_at(4), "mul r0, r1, 9");
    Case { metric: Metric::Memory, ..case("risc", "st r1, [r2]; ld r0, [r2]", "r0") }
        .is_optimal_at(1);
}

#[test]
fn only_dead_registers_are_scratch() {
    assert_eq!(case("risc", "mul r0, r0, 9", "all").is_optimal_at(3), "mul r0, r0, 9");
    case("risc", "mul r0, r0, 9", "r0").is_optimal_at(2);
}

#[test]
fn constants_are_solved_for() {
    case("risc", "add r4, r1, 123456; shl r4, r4, 3; sub r0, r4, 999", "r0").is_optimal_at(2);
    case("risc", "xor r4, r2, 0x1234; not r4, r4; xor r4, r4, 0x70001; shl r0, r4, r4", "r0")
        .is_optimal_at(2);
    // The sum fits no immediate, and takes a register.
    case("rv32im", "addi a0, a0, 2000; addi a0, a0, 2000; addi a0, a0, 2000; addi a0, a0, 2000; addi a0, a0, 192", "a0").is_optimal_at(2);
}

#[test]
fn a_rare_input_is_not_overlooked() {
    // On all but one input this is 0.
    case("rv32im", "lui t0, 0x12345; addi t0, t0, 0x678; xor a0, a0, t0; seqz a0, a0", "a0")
        .is_optimal_at(4);
}

#[test]
fn wide_constants_load_in_few_instructions() {
    let load = |isa, word: u64| case(isa, &format!("li a0, {word}"), "a0").with_work(200_000);
    load("rv64im", 0x0000_00ff_ffff_ffff).is_optimal_at(2);
    load(RV64, 0xf000_0000_0000_000f).is_optimal_at(2);
    load("rv64im", 0x5555_5555_5555_5555).reaches(4);
    let mut rng = Rng::with_seed(3);
    (0..4).for_each(|_| load("rv64im", rng.u64(..)).reaches(6));
}

#[test]
fn several_results_share_their_work() {
    case("risc", "add r2, r0, r1; add r3, r0, r1; add r3, r3, 1; sub r2, r3, 1", "r2, r3")
        .is_optimal_at(2);
    // The graph of an exchange is empty, and the registers still take three instructions.
    case("risc", "xor r0, r0, r1; xor r1, r0, r1; xor r0, r0, r1", "all").is_optimal_at(3);
}

#[test]
fn memory_and_the_stack() {
    assert_eq!(case("risc", "push r1; pop r0", "r0").is_optimal_at(1), "mov r0, r1");
    assert_eq!(case("risc", "pop r3; push r3", "none").is_optimal_at(0), "");
    assert_eq!(
        case("risc", "st r1, x; st r2, y; st r3, x", "all").is_optimal_at(4),
        "st r2, y; st r3, x"
    );
    assert_eq!(
        case("rv64im", "addi t0, a1, 8; lw t0, 4(t0); andi a0, t0, 255", "a0").is_optimal_at(2),
        "lbu a0, 12(a1)"
    );
    assert_eq!(
        case("rv64im", "ld t0, 96(a1); srli a0, t0, 48", "a0").is_optimal_at(2),
        "lhu a0, 102(a1)"
    );
    // The second store may hit the cell of the first.
    case("risc", "st r1, [r2]; st r3, [r4]; ld r0, [r2]", "r0").reaches(6);
}

#[test]
fn no_new_address_is_touched() {
    // One wide load would do if the byte between the two could be read, and it were aligned.
    let bytes = |offset| {
        format!("lbu t0, 0(a1); lbu t1, {offset}(a1); slli t1, t1, {}; or a0, t0, t1", 8 * offset)
    };
    let aligned = |offset, live| assuming("rv32im", &bytes(offset), live, &["a1 & 3 == 0"]);
    assert_eq!(aligned(1, "a0").is_optimal_at(2), "lhu a0, 0(a1)");
    for kept in [aligned(2, "a0[23:16], a0[7:0]"), case("rv32im", &bytes(1), "a0")] {
        let kept = kept.with_work(200_000);
        assert_eq!(kept.machine.cost(&kept.search().code).memory, 2);
    }
}

#[test]
fn assumptions_and_live_bits_are_used() {
    let rounded = "addi a0, a0, 3; andi a0, a0, -4";
    assert_eq!(assuming("rv32im", rounded, "a0", &["a0 & 3 == 0"]).is_optimal_at(0), "");
    case("rv32im", rounded, "a0").is_optimal_at(2);
    assuming("risc", "mul r0, r1, r2", "r0", &["r2 == 4096"]).is_optimal_at(1);
    case("rv64im", "slli a0, a1, 32; srli a0, a0, 32; addi a0, a0, 1", "a0[31:0]").is_optimal_at(1);
}

#[test]
fn a_long_fragment_improves_window_by_window() {
    let step = |n: u32| {
        let (rotate, mix) = (3 + n, 2 + n % 3);
        format!(
            "slli t0, a0, {rotate}; srli t1, a0, {}; or t0, t0, t1; not t1, a1; and t1, t1, a{mix}; add a0, t0, t1; xor a1, a1, a0",
            32 - rotate
        )
    };
    let code = (0..7).map(step).collect::<Vec<_>>().join("; ");
    case(ZBB, &code, "a0, a1").reaches(7 * 4);
}

#[test]
fn a_window_solves_for_a_constant_behind_a_shift() {
    let code = "lui a5, 0x69000; slli a0, a0, 24; xor a0, a0, a5; addi a5, a0, -1; and a0, a5, a0";
    case(ZBB, code, "a0").is_optimal_at(4);
}

#[test]
fn every_cheapest_form_is_listed() {
    let mut doubling = case("risc", "mul r0, r1, 2", "r0");
    doubling.options.aim = Aim::Every;
    let outcome = doubling.search();
    let mut forms: Vec<String> = outcome
        .equals
        .iter()
        .chain([&outcome.code])
        .map(|code| doubling.machine.print_all(code))
        .collect();
    forms.sort();
    assert_eq!(forms, ["add r0, r1, r1", "shl r0, r1, 1"]);
    assert!(outcome.searched.optimal && outcome.searched.listed_all);
}

#[test]
fn the_scope_follows_the_chosen_instructions() {
    let without_shifts = Case { only: vec!["add".into()], ..case("risc", "mul r0, r1, 4", "r0") };
    assert_eq!(without_shifts.is_optimal_at(2), "add r0, r1, r1; add r0, r0, r0");
    let scope = without_shifts.search().searched.scope.unwrap();
    assert_eq!(scope.instructions, ["add"]);
    assert!([-2, -1, 0, 1, 2, 4].iter().all(|word| scope.immediates.contains(word)));
}

const EXCHANGE_BITS: &str = "srl t0, a0, a2; xor t0, a0, t0; and t0, t0, a1; sll t1, t0, a2; xor t0, t0, t1; xor a0, a0, t0";

#[test]
fn a_search_that_is_cut_short_claims_nothing() {
    let searched = case(ZBB, EXCHANGE_BITS, "a0").with_work(100_000).search().searched;
    assert_eq!((searched.optimal, searched.stopped), (false, Some(Limit::Work)));
    assert!((2..6).contains(&searched.lengths));
}

#[test]
fn cancelling_keeps_the_best_so_far() {
    let (mut slow, cancel) = (
        case(ZBB, &format!("{EXCHANGE_BITS}; not a0, a0; not a0, a0"), "a0"),
        Arc::new(AtomicBool::new(false)),
    );
    slow.options.budget =
        synth_solver::Budget { cancel: Some(Arc::clone(&cancel)), ..Default::default() };
    let outcome = slow.watch(&|news| {
        _ = cancel.fetch_or(matches!(news, Progress::Improved(_)), Ordering::Relaxed)
    });
    assert!(outcome.code.len() < 8);
    assert_eq!(
        (outcome.searched.optimal, outcome.searched.stopped),
        (false, Some(Limit::Cancelled))
    );
}

#[test]
fn threads_change_nothing() {
    let selection =
        "xor t0, a0, a3; seqz t0, t0; neg t0, t0; xor t1, a1, a3; and t0, t0, t1; xor a0, t0, a3";
    for (code, work) in [(selection, 70_000), (selection, 400_000), (EXCHANGE_BITS, 250_000)] {
        let mut case = case(ZBB, code, "a0").with_work(work);
        let alone = case.search();
        case.options.helpers = 3;
        assert_eq!(case.search(), alone);
    }
}

#[test]
fn no_pruning_changes_a_cost_at_full_width() {
    let binary = ["add", "sub", "and", "xor", "sltu", "sll", "minu", "czero.eqz", "andn", "rol"];
    let mut rng = Rng::with_seed(11);
    for _ in 0..25 {
        let mut line = |to, from: &str| match rng.u8(0..3) {
            0 => format!(
                "{} {to}, {from}, {}",
                rng.choice(["slli", "srai", "xori", "addi"]).unwrap(),
                rng.u8(0..32)
            ),
            _ => format!("{} {to}, {from}, a{}", rng.choice(binary).unwrap(), rng.u8(0..2)),
        };
        let code = [line("t0", "a0"), line("t0", "t0"), line("a0", "t0")].join("; ");
        let (mut case, all) = (case(ZBB, &code, "a0").with_work(20_000_000), Pruning::default());
        let costs = [all, Pruning { merge: false, meet: false, unread: false }].map(|pruning| {
            case.options.pruning = pruning;
            let outcome = case.search();
            assert!(outcome.searched.optimal, "{code}");
            case.machine.cost(&outcome.code)
        });
        assert_eq!(costs[0], costs[1], "{code}");
    }
}
