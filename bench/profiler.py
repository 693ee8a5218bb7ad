#!/usr/bin/env python3
"""Measures `synth profile` against QEMU, and compares gcc with clang."""

from __future__ import annotations

import argparse
import json
import random
from pathlib import Path

from measure import ROOT, binary, heading, measure, row, run
from programs import CACHE, COMPILERS, Build

# Arguments for which each takes QEMU a second or more.
SCALES = {"zlib": 60, "lz4": 16, "bzip2": 30, "lua": 20}
# Functions of about 200 instructions, and how often each is called.
BRANCHY = [(250, 12000), (1000, 1200), (1000, 8000), (2500, 600)]


def branchy(functions: int) -> Path:
    """A program with no hot spot: short blocks of random instructions, all run alike."""
    rng, output = random.Random(functions), CACHE / f"branchy-{functions}"
    forms = [
        "add {d}, {a}, {b}", "xor {d}, {a}, {b}", "subw {d}, {a}, {b}", "addi {d}, {a}, {n}",
        "mv {d}, {a}", "li {d}, {n}", "sext.w {d}, {a}", "slli {d}, {a}, 32; srli {d}, {d}, 32",
        "ld {d}, {slot}(sp)", "lw {d}, {slot}(sp)", "sd {a}, {slot}(sp)", "add {d}, {a}, s0",
    ]  # fmt: skip
    lines = [".globl work", "work: addi sp, sp, -16; sd ra, 0(sp); sd s0, 8(sp); mv s0, a0"]
    lines += [f"call f{number}" for number in range(functions)]
    lines.append("ld ra, 0(sp); ld s0, 8(sp); addi sp, sp, 16; li a0, 0; ret")
    for number in range(functions):
        lines.append(f"f{number}: addi sp, sp, -64")
        for _ in range(32):
            lines.append(f"andi t0, s0, {1 << rng.randrange(11)}; beqz t0, 1f")
            for form in rng.choices(forms, k=4):
                d, a, b = (f"a{rng.randrange(8)}" for _ in range(3))
                lines.append(
                    form.format(d=d, a=a, b=b, n=rng.randrange(99), slot=8 * rng.randrange(8))
                )
            lines.append("1:")
        lines.append(f"addi sp, sp, 64; ret; .size f{number}, . - f{number}")
        lines.append(f".type f{number}, @function")
    main = "int main(int n, char **v) { for (int i = atoi(v[1]); i--;) work(i); }"
    CACHE.mkdir(parents=True, exist_ok=True)
    output.with_suffix(".s").write_text("\n".join(lines) + "\n")
    output.with_suffix(".c").write_text(f"#include <stdlib.h>\nvoid work(long);\n{main}\n")
    sources = [output.with_suffix(suffix) for suffix in (".c", ".s")]
    run(*COMPILERS["gcc"], "-O2", "-static", *sources, "-o", output)
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest of these counts")
    parser.add_argument("only", nargs="?", default="", help="only runs with this in their name")
    options = parser.parse_args()
    synth = [binary(), "profile"]
    every = [*synth, "--json", "--patterns", str(ROOT / "examples/silent-stores.toml")]
    runs = [
        (f"{program}, {compiler}", Build(program, compiler).executable(), scale)
        for program, scale in SCALES.items()
        for compiler in COMPILERS
    ]
    runs += [(f"branchy, {count} x {calls}", branchy(count), calls) for count, calls in BRANCHY]

    heading("Program", "Instructions", "QEMU", "No patterns", "All", "All ÷ QEMU", "MiB")
    totals = {}
    for name, program, scale in runs:
        if options.only not in name:
            continue
        ways = (["qemu-riscv64"], [*synth, "--look-for", "none"], every)
        rounds = [
            [measure(*way, program, str(scale)) for way in ways] for _ in range(options.repeats)
        ]
        qemu, plain, full = (min(usages, key=lambda usage: usage.cpu) for usages in zip(*rounds))
        assert qemu.output == plain.output == full.output
        report = json.loads(full.said)
        totals[name] = report["totals"]
        times = (f"{usage.cpu:.2f} s" for usage in (qemu, plain, full))
        executed = f"{report['executed'] / 1e6:,.0f} M"
        row(name, executed, *times, f"{full.cpu / qemu.cpu:.1f}x", f"{full.mebibytes:.0f}")

    patterns = sorted({pattern for found in totals.values() for pattern in found})
    heading("Program", *patterns)
    for name, found in totals.items():
        cells = (found.get(pattern, {"share": 0, "sites": 0, "proved": 0}) for pattern in patterns)
        shares = (f"{cell['share']:.2%} ({cell['sites']}, {cell['proved']})" for cell in cells)
        row(name, *shares)


if __name__ == "__main__":
    main()
