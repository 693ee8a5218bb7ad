#!/usr/bin/env python3
"""Prints random `risc` code that has a cheaper form, in the format of checks/cases/improvable.csv.

The cheaper form is what `synth superopt` finds, which knows nothing of any rule table.
"""

from __future__ import annotations

import argparse
import csv
import io
import random
import subprocess
import sys

from measure import binary

COLUMNS = ["id", "kind", "isa", "before", "after", "live_out"]
SHIFTS = ["shl", "shr", "sar"]
OPERATORS = ["add", "sub", "and", "or", "xor", "mul", *SHIFTS, "not", "neg"]


def constant(rng: random.Random, operator: str) -> int:
    if operator in SHIFTS:
        return rng.choice([1, 31, *(rng.randrange(1, 32) for _ in range(4))])
    bit = 1 << rng.randrange(1, 31)
    small, word = rng.randint(-300, 300), rng.randrange(-(2**31), 2**31)
    return rng.choice(
        [rng.randint(-1, 2), rng.choice([0, 1, -1, 255]), bit, bit - 1, -bit, small, word]
    )


def code(rng: random.Random, length: int) -> tuple[str, str]:
    """The kind and text of code in which every result is used."""
    while True:
        values, unused, lines, kind = ["r1", "r1", "r2", "r3"], set[str](), [], "registers"
        for result in [*["r4", "r5"][: length - 1], "r0"]:
            operator = rng.choice(OPERATORS)
            operands = [rng.choice(values)]
            if operator not in ("not", "neg") and rng.random() < 0.55:
                operands.append(str(constant(rng, operator)))
                kind = "constants"
            elif operator not in ("not", "neg"):
                operands.append(rng.choice(values))
            unused = unused - set(operands) | {result}
            values += [result] * 3
            lines.append(f"{operator} {', '.join([result, *operands])}")
        if unused == {"r0"}:
            return f"{length}-{kind}", "; ".join(lines)


def to_csv(rows: list[dict[str, str]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def batch(synth: str, arguments: list[str], cases: str) -> list[dict[str, str]]:
    command = [synth, *arguments, "--batch", "-"]
    done = subprocess.run(command, input=cases, stdout=subprocess.PIPE, text=True, check=True)
    return list(csv.DictReader(io.StringIO(done.stdout)))


def table(synth: str, count: int, seed: int) -> str:
    """Of `count` sequences of each length, those that are improvable."""
    rng = random.Random(seed)
    drawn = [code(rng, length) for length in (2, 3) for _ in range(count)]
    rows = [
        {"id": f"f{number}", "kind": kind, "isa": "risc", "before": text, "live_out": "r0"}
        for number, (kind, text) in enumerate(drawn)
    ]
    found = batch(synth, ["superopt", "--timeout", "0.1"], to_csv(rows))
    return to_csv(
        [
            {**row, "after": best["after"]}
            for row, best in zip(rows, found, strict=True)
            if int(best["cost_after"]) < int(best["cost_before"])
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000, help="sequences of each length")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    sys.stdout.write(table(binary(), options.count, options.seed))
