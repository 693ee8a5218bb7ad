#!/usr/bin/env python3
"""Optimizes clang's .ll files of the real programs, verifies them, and runs the result.

Options that are not listed here go to `synth optimize`.
"""

import argparse
import json
import resource
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from measure import binary, run
from programs import COMPILERS, PROGRAMS, Build


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def runs_alike(program: str, flags: Sequence[str], options: Sequence[str]) -> bool:
    """Whether something is changed, and the program prints what it did. Prints a line of counts."""
    plain = Build(program, "clang", tuple(flags))
    files = Build(program, "clang", (*flags, "-emit-llvm")).assembly()
    with tempfile.TemporaryDirectory() as name:
        folder, started = Path(name), cpu_seconds()
        command = [binary(), "optimize", "--isa", "llvm", "--json", *options]
        reports = [json.loads(line) for line in run(*command, *files, "-o", folder).splitlines()]
        seconds = cpu_seconds() - started
        objects = [folder / f"{file.stem}.o" for file in files]
        for file, output in zip(files, objects, strict=True):
            run("opt-19", "-passes=verify", "-disable-output", folder / file.name)
            run(*COMPILERS["clang"], "-w", "-c", "-x", "ir", folder / file.name, "-o", output)
        executables = [plain.executable(), plain.link(objects, folder / program)]
        before, after = (run("qemu-riscv64", executable, "1") for executable in executables)
    changes, saved = (sum(report[key] for report in reports) for key in ("changes", "saved"))
    lines = sum(file.read_text().count("\n") for file in files)
    print(
        f"{program} {' '.join(flags)}: {lines} lines, {changes} changes save time {saved}, "
        f"{seconds:.1f} CPU seconds, {'the same' if before == after else 'ANOTHER'} output"
    )
    return changes > 0 and before == after


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", default=" ".join(PROGRAMS))
    parser.add_argument("--flags", default="-O0", help="clang's, as in --flags='-O2 -g'")
    known, options = parser.parse_known_args()
    results = [runs_alike(own, known.flags.split(), options) for own in known.programs.split()]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
