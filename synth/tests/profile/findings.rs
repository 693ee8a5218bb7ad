//! Each planted redundancy stands beside a near miss.

use crate::{Built, listed};

/// Runs `body` a million times, with `s1` counting down to 1. `t6` is 1 once, late in the run,
/// and else 0.
fn million(body: &str) -> String {
    format!(
        "addi sp, sp, -64; li s1, 1000000
         loop: addi t6, s1, -7; sltiu t6, t6, 1
         {body}
         addi s1, s1, -1; bne s1, zero, @loop; li a0, 0; exit"
    )
}

/// The findings are the same whether the code is interpreted or compiled.
fn check(options: &str, code: &str, expected: &[&str]) {
    let built = Built::on("rv64gc_zba_zbb", code);
    built.write("silent.toml", include_str!("../../../examples/silent-stores.toml"));
    for after in [1, 1000, u64::MAX] {
        let found =
            built.findings(&format!("--isa rv64gc_zba_zbb --compile-after {after} {options} p"));
        assert_eq!(listed(&found), expected, "compiled after {after}");
    }
}

#[test]
fn extensions() {
    let body = "slli t5, t6, 31; or t5, t5, s1; srli t4, s1, 13; slli t3, t6, 32; or t3, t3, t4
                sext.w a0, s1; sext.w a1, t5
                zext.w a0, t5; zext.w a1, t3
                sext.b a0, t4; sext.b a1, t3; zext.h a0, t4; zext.h a1, t3
                zext.b a0, t4; zext.b a1, t3; andi a1, t4, 127";
    let expected = [
        "1000000 sext.w a0, s1",
        "1000000 zext.w a0, t5",
        "1000000 sext.b a0, t4",
        "1000000 zext.h a0, t4",
        "1000000 zext.b a0, t4",
    ];
    check("--look-for redundant-extension", &million(body), &expected);
}

#[test]
fn two_shifts() {
    let body = "slli t5, t6, 31; or t5, t5, s1
                add a0, t5, zero; slli a0, a0, 32; addi a3, a3, 1; srli a0, a0, 32
                slli a1, t5, 32; srai a1, a1, 32
                slli a1, s1, 32; srli a1, a1, 31
                slli a1, s1, 32; ori a1, a1, 0; srli a1, a1, 32
                slliw a2, t6, 16; sraiw a4, a2, 16
                beq t6, zero, @whole; li a5, 3; jal zero, @middle
                whole: slli a5, s1, 32; middle: srli a5, a5, 32";
    let expected =
        ["1000000 slli a0, a0, 32; srli a0, a0, 32", "1000000 slliw a2, t6, 16; sraiw a4, a2, 16"];
    check("--look-for redundant-extension", &million(body), &expected);
}

#[test]
fn spills() {
    let body = "li t0, 5; sd t0, 0(sp); sd t6, 8(sp)
                slli t1, t6, 32; sw t1, 16(sp); sd t1, 24(sp)
                addi s0, sp, 64; sw t0, -4(s0); sw t6, -8(s0)
                lui s0, 0x18; sw t0, -4(s0)
                beq t6, zero, @skip; sd t0, 32(sp); skip:";
    let expected = ["1000000 sd t0, 0(sp)", "1000000 sw t1, 16(sp)", "1000000 sw t0, -4(s0)"];
    check("--look-for constant-spill", &million(body), &expected);
}

#[test]
fn silent_stores_are_a_users_pattern() {
    let body = "ld t0, 0(sp); sd t0, 0(sp); sd t6, 8(sp); slli t1, t6, 8; sb t1, 16(sp)";
    let expected = ["1000000 sd t0, 0(sp)", "1000000 sb t1, 16(sp)"];
    check("--patterns silent.toml --look-for silent-store", &million(body), &expected);
}

#[test]
fn copies_hold_only_if_every_executed_path_keeps_both_registers() {
    let body = "addi s2, s1, 1; addi s3, s1, 2; addi s4, s1, 3; addi s5, s1, 4
        mv a0, s2; beq s1, zero, @never; jal zero, @a; never: addi s2, s2, 1; a: xor t0, a0, s1
        mv a1, s3; beq t6, zero, @b; xori s3, s3, 0x10; xori s3, s3, 0x10; b: xor t0, a1, s1
        mv a2, s4; beq t6, zero, @c; addi a2, s1, 3; c: xor t0, a2, s1
        mv a3, s4; beq t6, zero, @d; mv a3, s5; d: xor t0, a3, s1
        mv a4, s4; beq t6, zero, @e; mv a4, s4; e: xor t0, a4, s1
        mv a5, s5; addi s5, s5, 1; xor t0, a5, s1";
    let expected = ["1000000 mv a0, s2; xor t0, a0, s1", "1000000 mv a4, s4; xor t0, a4, s1"];
    check("--look-for copy-propagation", &million(body), &expected);
}

/// Joining the executed edges into a graph would lose this one.
#[test]
fn copies_follow_paths_not_edges() {
    let body = "addi s2, s1, 1; andi t0, s1, 1; mv a0, s2
                beq t0, zero, @kept; addi s2, s2, 1
                kept: bne t0, zero, @skip; xor t1, a0, s1; skip:";
    check("--look-for copy-propagation", &million(body), &["500000 mv a0, s2; xor t1, a0, s1"]);
}

#[test]
fn copies_pass_through_calls_and_indirect_jumps_but_not_system_calls() {
    let body = "jal s6, @over
                beq t6, zero, @back; addi s3, s3, 1; back: jalr zero, 0(ra)
                over: addi s2, s1, 1; addi s3, s1, 2; mv a2, s2; mv a3, s3
                jalr ra, 0(s6); xor t0, a2, s1; xor t0, a3, s1
                mv a0, s2; beq t6, zero, @f; li a7, 172; ecall; f: xor t0, a0, s1";
    check("--look-for copy-propagation", &million(body), &["1000000 mv a2, s2; xor t0, a2, s1"]);
}

#[test]
fn a_constant_is_found_only_where_an_instruction_could_hold_it() {
    let body = "li a0, 5; sub t0, s1, a0; li a1, 8; mul t0, s1, a1; li a2, 0; sd a2, 0(sp)
                li a3, 7; mul t0, s1, a3; sd a3, 0(sp); beq a3, s1, @next; next:
                lui a4, 0x12345; add t0, s1, a4; addi t0, a4, 1
                li a5, 1; beq t6, zero, @g; li a5, 2; g: add t0, s1, a5";
    let built = Built::new(&million(body));
    let mut found = built.findings("--look-for constant-propagation p").findings;
    found.retain(|finding| finding.count > 1);
    let details: Vec<_> = found.iter().map(|f| f.detail.split(';').next().unwrap()).collect();
    let expected = [
        "a0 is 5, so `addi t0, s1, -5` would do",
        "a1 is 8, so `slli t0, s1, 3` would do",
        "a2 is 0, so `sd zero, 0(sp)` would do",
    ];
    assert_eq!(details, expected);
}

#[test]
fn findings_are_ranked_and_scored() {
    let code = "li s1, 100
                loop: andi t0, s1, 3; bne t0, zero, @often; sext.w a1, s1
                often: slli a0, s1, 32; srli a0, a0, 32; addi s1, s1, -1; bne s1, zero, @loop; exit";
    let profile = Built::new(code).findings("--look-for redundant-extension p");
    assert_eq!((profile.executed, profile.hottest), (1 + 600 + 25 + 2, 100));
    let scores: Vec<_> = profile.findings.iter().map(|f| profile.hot_score(f)).collect();
    assert_eq!(scores, [1.0, 0.25]);
    assert_eq!(profile.totals()["redundant-extension"].instructions, 225);
}

#[test]
fn a_finding_is_proved_only_if_every_path_shows_it() {
    let code = "lw a0, 0(sp); ld a1, 0(sp); lw a2, 0(sp); mv a3, a1; mv a4, a1; li a5, 4; li a6, 4
                bne a0, zero, @join; ld a2, 0(sp); addi a4, a4, 1; li a6, 5
                join: sext.w t0, a0; sext.w t0, a1; sext.w t0, a2
                xor t0, a3, a0; xor t0, a4, a0; sll t0, a0, a5; sll t0, a0, a6; exit";
    let profile = Built::new(code).findings("p");
    let statuses: Vec<_> =
        profile.findings.iter().map(|f| (f.instructions.as_str(), f.status())).collect();
    let expected = [
        ("sext.w t0, a0", "proved"),
        ("sext.w t0, a1", "observed"),
        ("sext.w t0, a2", "observed"),
        ("mv a3, a1; xor t0, a3, a0", "proved"),
        ("mv a4, a1; xor t0, a4, a0", "observed"),
        ("li a5, 4; sll t0, a0, a5", "proved"),
        ("li a6, 4; sll t0, a0, a6", "observed"),
    ];
    assert_eq!(statuses, expected);
}

#[test]
fn a_call_or_a_far_jump_into_a_block_is_one_of_its_paths() {
    for (way_in, status) in [
        ("nop", "proved"),
        ("jal ra, @site", "observed"),
        ("auipc t1, 0; jalr zero, 10(t1)", "observed"),
    ] {
        let code = format!(
            "ld a0, 0(sp); beq sp, zero, @other; bne sp, zero, @usual; other: {way_in}; usual: li a0, 0; site: sext.w a1, a0; exit"
        );
        let profile = Built::new(&code).findings("--look-for redundant-extension p");
        assert_eq!(profile.findings[0].status(), status, "{way_in}");
    }
}
