#!/usr/bin/env python3
"""Benchmarks `synth superopt` on one thread.

    superopt.py delight    Hacker's Delight, beside a CEGIS synthesizer on Bitwuzla
    superopt.py known      reports, compiler pairs and improvable code: is the known answer matched?
    superopt.py fresh      the same on new gcc and clang output, and on new random code

Bitwuzla checks every answer against the reference model. The exit status is 1 if one is wrong.
"""

from __future__ import annotations

import argparse
import csv
import json
import random
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import superopt_cegis
from fresh_pairs import generate
from measure import ROOT, binary, heading
from peers import bitwuzla
from reference import difference

CHECK_SECONDS = 2.0

Row = dict[str, str]


def cases(name: str) -> list[Row]:
    with (ROOT / "checks/cases" / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@dataclass
class Bench:
    synth: str
    timeout: float
    wrong: int = 0
    unchecked: int = 0

    def batch(self, rows: list[Row], timeout: float) -> list[dict[str, Any]]:
        with tempfile.NamedTemporaryFile("w", suffix=".csv", newline="") as file:
            writer = csv.DictWriter(
                file, ["id", "isa", "before", "live_out"], extrasaction="ignore"
            )
            writer.writeheader()
            writer.writerows(rows)
            file.flush()
            command = [
                self.synth,
                "superopt",
                "--batch",
                file.name,
                "--json",
                "-j1",
                f"--timeout={timeout}",
            ]
            output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return [json.loads(line) for line in output.splitlines()]

    def known_costs(self, rows: list[Row]) -> list[int]:
        return [
            own["cost_before"]
            for own in self.batch([{**row, "before": row["after"]} for row in rows], 1e-6)
        ]

    def check(self, row: Row, found: dict[str, Any]) -> None:
        if found["after"] != row["before"]:
            verdict, _ = bitwuzla(
                difference(row["isa"], row["before"], found["after"], row["live_out"]),
                CHECK_SECONDS,
            )
            self.wrong += verdict == "different"
            self.unchecked += verdict == "unknown"
            if verdict == "different":
                print(f"WRONG {row['id']}: {row['before']} => {found['after']}")

    def delight(self, baseline_seconds: float, only: list[str]) -> None:
        rows = [row for row in cases("hackers-delight") if not only or row["id"] in only]
        heading(
            "Problem", "Given", "Known", "Found", "Optimal", "CPU s", "CEGIS", "Optimal", "CPU s"
        )
        for row, known in zip(rows, self.known_costs(rows), strict=True):
            started = children_seconds()
            [found] = self.batch([row], self.timeout)
            ours = (
                f"{found['cost_after']} | {found['optimal']} | {children_seconds() - started:.3f}"
            )
            self.check(row, found)
            alphabet = found["scope"]["instructions"]
            base = superopt_cegis.search(
                row["before"], row["live_out"], found["cost_before"], alphabet, baseline_seconds
            )
            theirs = f"{base.cost} | {'yes' if base.optimal else 'no'} | {base.seconds:.2f}"
            print(
                f"| {row['id']} | {found['cost_before']} | {known} | {ours} | {theirs} |",
                flush=True,
            )

    def match(self, title: str, rows: list[Row]) -> None:
        """Prints how often the search does as well as each row's `after`."""
        results, known = self.batch(rows, self.timeout), self.known_costs(rows)
        for row, found, cost in zip(rows, results, known, strict=True):
            self.check(row, found)
            if found["cost_after"] > cost:
                print(f"missed {row['id']}: {row['before']} => {row['after']}", file=sys.stderr)
        matched = sum(
            found["cost_after"] <= cost for found, cost in zip(results, known, strict=True)
        )
        beaten = sum(found["cost_after"] < cost for found, cost in zip(results, known, strict=True))
        optimal = sum(found["optimal"] == "yes" for found in results)
        times = [1000 * found["seconds_to_best"] for found in results]
        cells = [
            title,
            len(rows),
            matched,
            beaten,
            optimal,
            f"{sum(times) / len(times):.1f}",
            f"{max(times):.0f}",
        ]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def short(rows: Iterable[Row]) -> list[Row]:
    """The rows whose answer has at most four instructions."""
    return [row for row in rows if row["after"].count(";") < 4]


def arithmetic(rows: Iterable[Row]) -> list[Row]:
    return short(
        row
        for row in rows
        if row["kind"] in ("small", "alu") and row.get("expected") != "different"
    )


def planted(count: int, seed: int) -> Iterator[Row]:
    """Random `risc` code of two instructions, and a longer spelling that hides its constants."""
    rng = random.Random(seed)

    def word() -> int:
        bit = 1 << rng.randrange(32)
        return rng.choice([rng.randrange(256), bit, bit - 1, rng.getrandbits(32)])

    def step(to: str, source: str) -> tuple[str, str]:
        op, a, b = (
            rng.choice(["add", "xor", "and", "or", "mul", "shl", "shr", "sub"]),
            word(),
            word(),
        )
        if op == "sub":
            return f"neg {to}, {source}; add {to}, {to}, r2", f"sub {to}, r2, {source}"
        if op in ("shl", "shr"):
            a, b = a % 16, b % 16
        both = {"xor": a ^ b, "and": a & b, "or": a | b, "mul": a * b}.get(op, a + b) % (1 << 32)
        return f"{op} {to}, {source}, {a}; {op} {to}, {to}, {b}", f"{op} {to}, {source}, {both}"

    for number in range(count):
        before, after = (
            "; ".join(side) for side in zip(step("r4", "r1"), step("r0", "r4"), strict=True)
        )
        yield {
            "id": f"r{number}",
            "isa": "risc",
            "before": before,
            "after": after,
            "live_out": "r0",
        }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("suite", choices=["delight", "known", "fresh"])
    parser.add_argument("problems", nargs="*", help="for delight: only these, such as P19")
    parser.add_argument("--timeout", type=float, default=10, help="seconds for each fragment")
    parser.add_argument(
        "--baseline", type=float, default=10, help="CPU seconds for the baseline on each"
    )
    parser.add_argument(
        "--count", type=int, default=50, help="fresh functions of each kind at each width"
    )
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    bench = Bench(binary(), args.timeout)
    if args.suite == "delight":
        bench.delight(args.baseline, args.problems)
    else:
        heading("Cases", "Rows", "Matched", "Beaten", "Optimal", "Mean ms to best", "Most")
    if args.suite == "known":
        bench.match("Reports", short(row for row in cases("reports") if row["id"].startswith("M")))
        bench.match("Compiler pairs", arithmetic(cases("compiler-pairs")))
        bench.match("Improvable", cases("improvable"))
    if args.suite == "fresh":
        bench.match(
            "Fresh compiler pairs", arithmetic(map(asdict, generate(args.count, args.seed)))
        )
        bench.match("Fresh `risc` code", list(planted(4 * args.count, args.seed)))
    print(f"\nBitwuzla refuted {bench.wrong} answers, and left {bench.unchecked} undecided.")
    sys.exit(1 if bench.wrong else 0)


if __name__ == "__main__":
    main()
