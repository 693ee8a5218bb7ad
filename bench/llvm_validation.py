#!/usr/bin/env python3
"""Validates InstCombine: does what it makes of each random function refine that function?

Refuted and undecided pairs are printed, or kept as .ll files.
"""

import argparse
import csv
import io
import re
import resource
import statistics
import subprocess
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from llvm_functions import draw
from measure import binary

# A function that takes longer than this in the batch is timed again on its own.
QUICK = 0.3


@dataclass(frozen=True)
class Result:
    """One function, before and after, and what synth says of the two."""

    name: str
    before: str
    after: str
    verdict: str
    note: str
    seconds: float

    @property
    def is_changed(self) -> bool:
        return self.before.split("\n")[1:] != self.after.split("\n")[1:]

    @property
    def file(self) -> str:
        sides = [(self.before, "@src("), (self.after, "@tgt(")]
        return "\n".join(text.replace(f"@{self.name}(", name) for text, name in sides)


def instcombine(functions: list[str]) -> list[str]:
    command = ["opt-19", "-S", "-passes=instcombine<no-verify-fixpoint>"]
    text = "\n".join(functions)
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    return re.findall(r"^define .*?^}\n", done.stdout, re.MULTILINE | re.DOTALL)


def check(names: list[str], pairs: list[tuple[str, str]], timeout: float) -> list[Result]:
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["id", "before", "after"])
    writer.writerows((name, *pair) for name, pair in zip(names, pairs, strict=True))
    command = [binary(), "check", "--isa", "llvm", "--batch", "-", "--jobs", "1"]
    command += ["--timeout", str(timeout)]
    done = subprocess.run(
        command, input=table.getvalue(), capture_output=True, text=True, check=False
    )
    rows = zip(csv.DictReader(io.StringIO(done.stdout)), pairs, strict=True)
    return [
        Result(row["id"], *pair, row["verdict"], row["note"], float(row["seconds"]))
        for row, pair in rows
    ]


def validate(seeds: range, timeout: float) -> list[Result]:
    functions = [draw(seed) for seed in seeds]
    before = [function.text for function in functions]
    pairs = list(zip(before, instcombine(before), strict=True))
    return check([function.name for function in functions], pairs, timeout)


def retimed(result: Result, limit: int) -> Result:
    """In a process of its own and by CPU time, which other work on the machine does not change."""
    command = [binary(), "check", "--isa", "llvm", "--timeout", "1e6", "-"]
    started = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        command,
        input=result.file,
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (limit, limit)),
    )
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = ended.ru_utime + ended.ru_stime - started.ru_utime - started.ru_stime
    return replace(result, verdict=done.stdout.partition("\n")[0] or "unknown", seconds=seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="the first function's")
    parser.add_argument("--timeout", type=int, default=10, help="CPU seconds for each")
    parser.add_argument("--keep", type=Path, help="a folder for refuted and slow pairs")
    options = parser.parse_args()
    results = validate(range(options.seed, options.seed + options.count), QUICK)
    results = [own if own.seconds < QUICK else retimed(own, options.timeout) for own in results]
    for result in results:
        if result.verdict not in ("equivalent", "refines") or result.seconds > 1:
            print(f"{result.name}: {result.verdict} in {result.seconds:.2f} s  {result.note}")
            if options.keep:
                options.keep.mkdir(exist_ok=True)
                (options.keep / f"{result.name}.ll").write_text(result.file)
    seconds = [result.seconds for result in results]
    quick = [r for r in results if r.seconds <= 1 and r.verdict not in ("unknown", "error")]
    print(f"{len(results)} functions, of which {sum(r.is_changed for r in results)} were changed")
    print(", ".join(f"{n} {word}" for word, n in Counter(r.verdict for r in results).most_common()))
    print(f"decided within a second: {len(quick) / len(results):.2%}")
    print(f"median {statistics.median(seconds) * 1000:.2f} ms, total {sum(seconds):.1f} s")


if __name__ == "__main__":
    main()
