//! What is saved does not depend on the size of the input, on any kind of machine.

use serde_json::Value;

use crate::binary::synth;

fn json(file: &str, text: &str, options: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("byte.toml"), crate::BYTE).unwrap();
    std::fs::write(folder.path().join(file), text).unwrap();
    let (code, out, err) = synth(&folder, &format!("{options} --json {file}"));
    assert_eq!(code, 0, "{err}");
    serde_json::from_str(out.lines().next().unwrap()).unwrap()
}

#[test]
fn ten_times_the_code_saves_the_same_share() {
    for (isa, unit) in [
        ("risc", "not r0, r0; add r0, r0, 1; st r0, [r1]; ld r2, [r1]; mul r0, r2, r3"),
        ("stack", "LOV a; LOC 3; ADD; LOC 4; ADD; LOV b; MUL; STV a"),
        ("rv32im", "not a0, a0; addi a0, a0, 1; sw a0, 0(a1); lw a0, 4(a1)"),
        ("rv64gc_zbb", "slli a0, a0, 48; srli a0, a0, 48; sd a0, 0(a1); ld a0, 8(a1)"),
        ("byte.toml", "add r0, r1; sub r0, r1; shr r0, 1; xor r0, r2; add r2, r0"),
    ] {
        let [small, large] = [30, 300].map(|count| {
            let text = format!("{}\n", unit.replace("; ", "\n")).repeat(count);
            let report = json("code.s", &text, &format!("optimize --isa {isa}"));
            1.0 - report["cost_after"].as_f64().unwrap() / report["cost_before"].as_f64().unwrap()
        });
        assert!(small > 0.1 && (small - large).abs() < 0.02, "{isa}: {small}, {large}");
    }
}

#[test]
fn so_does_ir() {
    let [small, large] = [30, 300].map(|count| {
        let step = |n| {
            format!(
                "%n{n} = xor i32 %x{n}, -1\n%m{n} = add i32 %n{n}, 1\n%x{} = mul i32 %m{n}, %y\n",
                n + 1
            )
        };
        let body: String = (0..count).map(step).collect();
        let text = format!("define i32 @f(i32 %x0, i32 %y) {{\n{body}ret i32 %x{count}\n}}\n");
        json("f.ll", &text, "optimize")["saved"].as_f64().unwrap() / f64::from(count)
    });
    assert!(small >= 1.0 && (small - large).abs() < 0.05, "{small}, {large}");
}

#[test]
fn a_machine_with_flags_has_windows() {
    let window = json("code.s", "add r0, r1\nadc r2, r3\n", "harvest --isa byte.toml");
    assert_eq!(window["length"], 2);
}
