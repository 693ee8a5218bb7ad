#!/usr/bin/env python3
"""Times `synth check` beside Bitwuzla, Yices and Z3, on one thread, and prints the tables.

With no files it takes checks/cases/compiler-pairs.csv, and fresh questions from gcc and clang.
A question that is not decided counts as the whole time limit. Fails if verdicts clash.
"""

from __future__ import annotations

import argparse
import csv
import io
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import fresh_pairs
from measure import ROOT, binary, heading, row
from peers import PEERS, yices_errs
from reference import difference

TITLES = {"synth": "synth", "bitwuzla": "Bitwuzla", "yices": "Yices", "z3": "Z3", "best": "Best"}


@dataclass(frozen=True)
class Result:
    verdict: str
    seconds: float

    @staticmethod
    def within(limit: float, verdict: str, seconds: float) -> Result:
        in_time = verdict != "unknown" and seconds <= limit
        return Result(verdict, max(seconds, 1e-6)) if in_time else Result("unknown", limit)


def measure(synth: str, cases: str, limit: float) -> dict[str, list[dict[str, Result]]]:
    """For each kind, and for all together: each question's result from each checker."""
    command = [synth, "check", "--batch", "-", "--jobs", "1", "--timeout", str(limit)]
    # The peers are asked only about the end states.
    command.append("--ignore-accesses")
    answers = subprocess.run(command, input=cases, stdout=subprocess.PIPE, text=True, check=False)
    rows = zip(
        *(csv.DictReader(io.StringIO(text)) for text in (cases, answers.stdout)), strict=True
    )
    kinds = defaultdict(list)
    for case, ours in rows:
        script = difference(case["isa"], case["before"], case["after"], case["live_out"])
        results = {name: Result.within(limit, *run(script, limit)) for name, run in PEERS.items()}
        results["best"] = min(results.values(), key=lambda result: result.seconds)
        results["synth"] = Result.within(limit, ours["verdict"], float(ours["seconds"]))
        compare(case, script, results)
        kinds[case.get("kind", "other")].append(results)
    return {**kinds, "**all**": [results for kind in kinds.values() for results in kind]}


def compare(case: dict[str, str], script: str, results: dict[str, Result]) -> None:
    """Fails if synth is contradicted, unless by a model that can be shown to be wrong."""
    verdicts = {name: results[name].verdict for name in ["synth", *PEERS]}
    verdicts["expected"] = case.get("expected") or "unknown"
    if (verdicts["synth"], verdicts["yices"]) == ("equivalent", "different") and yices_errs(script):
        print(f"Yices calls {case['id']} different, but its model is no solution.\n")
        del verdicts["yices"]
    if len(set(verdicts.values()) - {"unknown"}) > 1:
        sys.exit(f"The verdicts on {case['id']} clash: {verdicts}")


def print_table(kinds: dict[str, list[dict[str, Result]]]) -> None:
    heading("Kind", "Questions", *TITLES.values(), "Best ÷ synth")
    for kind, questions in kinds.items():
        means = {name: geometric_mean(q[name].seconds for q in questions) for name in TITLES}
        cells = [kind, str(len(questions))]
        for name, mean in means.items():
            undecided = sum(q[name].verdict == "unknown" for q in questions)
            cells.append(f"{float(f'{mean * 1000:.3g}'):g}" + f" ({undecided})" * bool(undecided))
        row(*cells, f"{means['best'] / means['synth']:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="cases in the --batch format")
    parser.add_argument("--timeout", type=float, default=2, help="seconds for each question")
    parser.add_argument("--count", type=int, default=10, help="fresh rows of each kind and width")
    parser.add_argument("--seed", type=int, default=2, help="for the fresh questions")
    args = parser.parse_args()
    files = args.files or [ROOT / "checks/cases" / "compiler-pairs.csv"]
    suites = {path.name: path.read_text() for path in files}
    if not args.files:
        suites[f"Fresh questions, seed {args.seed}"] = fresh_pairs.table(args.count, args.seed)
    synth = binary()
    for title, cases in suites.items():
        print(f"\n{title}: geometric mean in ms, with the number undecided in brackets")
        print_table(measure(synth, cases, args.timeout))


if __name__ == "__main__":
    main()
