#!/usr/bin/env python3
"""Shrinks zlib, lz4, bzip2 and Lua with `synth optimize --cost size`, and runs them under QEMU.

Bytes are those of the programs' own functions after linking. Any change in output is an error.
"""

from __future__ import annotations

import argparse
import json
import re
import resource
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from measure import binary, heading, run
from programs import COMPILERS, PROGRAMS, Build

BASE, WIDER = "rv64gc", "rv64gc_zba_zbb_zbs"
TRUST = "--trust-convention"
QEMU = ["qemu-riscv64", "-cpu", "rv64,zba=true,zbb=true,zbs=true"]


@dataclass(frozen=True)
class Measure:
    """Of one linked program, or the sum of several."""

    size: int = 0
    executed: int = 0
    seconds: float = 0

    def __add__(self, other: Measure) -> Measure:
        return Measure(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def against(self, original: Measure) -> str:
        def saved(old: int, new: int) -> str:
            return f"{100 * (old - new) / old:.2f}%" if old else "-"

        return f"{saved(original.size, self.size)} / {saved(original.executed, self.executed)}"


@dataclass(frozen=True)
class Bench:
    synth: str
    counts: bool = False

    def measure(self, program: Path, assembly: Sequence[Path], seconds: float = 0) -> Measure:
        texts = "".join(file.read_text() for file in assembly)
        own = set(re.findall(r"\.type\s+(\S+?),\s*@function", texts))
        symbols = (line.split() for line in run("riscv64-linux-gnu-nm", "-S", program).splitlines())
        size = sum(int(row[1], 16) for row in symbols if len(row) == 4 and row[3] in own)
        return Measure(size, self.executed(program) if self.counts else 0, seconds)

    def executed(self, program: Path) -> int:
        with tempfile.TemporaryDirectory() as folder:
            counts = Path(folder, "counts.csv")
            run(self.synth, "profile", "--isa", WIDER, "--counts", counts, program)
            return sum(int(row.split(",")[1]) for row in counts.read_text().splitlines()[1:])

    def original(self, build: Build) -> Measure:
        return self.measure(build.executable(), build.assembly())

    def optimized(self, build: Build, isa: str, *options: str | Path) -> Measure:
        """Fails unless the rewritten program does what the original does."""
        with tempfile.TemporaryDirectory() as name:
            folder, files = Path(name), build.assembly()
            command = [self.synth, "optimize", "--isa", isa, "--cost", "size", "--json", *options]
            started = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
            rows = [json.loads(row) for row in run(*command, *files, "-o", folder).splitlines()]
            seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - started
            if any(row["refuted"] for row in rows):
                raise RuntimeError(f"{build}: a change failed its proof")
            assembly = [folder / file.name for file in files]
            program = build.link(assembly, folder / "program")
            if output(program) != output(build.executable()):
                raise RuntimeError(f"{build}: the output differs on {isa}")
            return self.measure(program, assembly, seconds)


def output(program: Path) -> tuple[int, bytes]:
    done = subprocess.run([*QEMU, program], capture_output=True, check=False, timeout=120)
    return done.returncode, done.stdout


def savings(bench: Bench, programs: Sequence[str], compiler: str, level: str) -> str:
    """A row of the table."""
    builds = [Build(program, compiler, (level,)) for program in programs]
    wider = [Build(program, compiler, (level, f"-march={WIDER}")) for program in programs]
    original = sum(map(bench.original, builds), Measure())
    default = sum((bench.optimized(build, BASE) for build in builds), Measure())
    same = sum((bench.optimized(build, BASE, TRUST) for build in builds), Measure())
    widened = sum((bench.optimized(build, WIDER, TRUST) for build in builds), Measure())
    recompiled = sum(map(bench.original, wider), Measure())
    cells = " | ".join(own.against(original) for own in (default, same, widened, recompiled))
    return f"| {compiler} `{level}` | {original.size:,} | {cells} | {same.seconds:.1f} |"


def held_out(bench: Bench, program: str) -> str:
    """A row for a table that is learned from the other programs, and applied without search."""
    build = Build(program)
    corpus = [file for other in PROGRAMS if other != program for file in Build(other).assembly()]
    original, cells = bench.original(build), []
    for isa in (BASE, WIDER):
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder, "rules.csv")
            learn = [bench.synth, "--isa", isa, "--cost", "size", "--json", "-o", str(table)]
            rules = json.loads(run(*learn, "--corpus", *corpus))["rules"]
            result = bench.optimized(build, isa, "--rules", table, "--no-search", TRUST)
            cells += [str(rules), result.against(original)]
    return f"| {program} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", nargs="+", default=list(PROGRAMS))
    parser.add_argument("--compilers", nargs="+", default=list(COMPILERS))
    parser.add_argument("--levels", nargs="+", default=["0", "s", "2"])
    parser.add_argument("--counts", action="store_true", help="also count executed instructions")
    parser.add_argument("--held-out", action="store_true", help="measure learned tables instead")
    options = parser.parse_args()
    bench = Bench(binary(), options.counts)
    if options.held_out:
        heading("Held out", f"Rules, {BASE}", "Saved", f"Rules, {WIDER}", "Saved")
        for program in options.programs:
            print(held_out(bench, program), flush=True)
        return
    heading("Build", "Bytes", "By default", BASE, WIDER, "Recompiled for it", "CPU s")
    for compiler in options.compilers:
        for level in options.levels:
            print(savings(bench, options.programs, compiler, f"-O{level}"), flush=True)


if __name__ == "__main__":
    main()
