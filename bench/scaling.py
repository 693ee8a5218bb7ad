#!/usr/bin/env python3
"""Times `synth optimize` on one large file, with a table alone and with search.

The file is gcc's output for all the programs, at -O2 and then at other levels, so that little of
it is the same code twice.
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import count, product
from pathlib import Path

from checker import binary
from programs import PROGRAMS, Build, run

ISA = "rv64gc_zba_zbb_zbs"


def texts() -> Iterator[str]:
    """Assembly files without end, each with names of its own."""
    numbers = count()
    while True:
        for level, program in product(["-O2", "-Os", "-O0"], PROGRAMS):
            for file in Build(program, "gcc", (level,)).assembly():
                text, suffix = file.read_text(), f"_{next(numbers)}"
                own = set(re.findall(r"^([\w.$]+):", text, re.MULTILINE))
                yield "".join(
                    word + suffix * (word in own) for word in re.split(r"([\w.$]+)", text)
                )


def write(path: Path, lines: int) -> int:
    written = 0
    with path.open("w") as file:
        for text in texts():
            written += text.count("\n")
            file.write(text)
            if written >= lines:
                break
    return written


def timed(*command: str | Path) -> str:
    started = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    wall, busy = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return f"{wall:.2f} s ({busy:.1f} CPU s), {usage.ru_maxrss >> 10} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lines", type=int, nargs="*", default=[25_000, 250_000, 2_500_000])
    parser.add_argument("--rules", type=Path, help="a table, in place of one learned from zlib")
    parser.add_argument("--no-search", action="store_true")
    options, synth = parser.parse_args(), binary()
    with tempfile.TemporaryDirectory() as folder:
        code, table = Path(folder, "code.s"), options.rules or Path(folder, "rules.csv")
        if not options.rules:
            run(synth, "--isa", ISA, "-o", table, "--corpus", *Build("zlib").assembly())
        command: list[str | Path] = [synth, "optimize", "--isa", ISA, "--cost", "size", code]
        print("| Lines | Table alone | Search |")
        for lines in options.lines:
            written = write(code, lines)
            alone = timed(*command, "--rules", table, "--no-search")
            searched = "-" if options.no_search else timed(*command)
            print(f"| {written:,} | {alone} | {searched} |", flush=True)


if __name__ == "__main__":
    main()
