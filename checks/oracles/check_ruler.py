"""Each equality that Ruler learns follows from ours, by plain rewriting in either direction."""

import csv
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import TypeAlias

from verdicts import synth

Term: TypeAlias = "str | tuple[Term, ...]"
Rule: TypeAlias = tuple[Term, Term]

MACHINE = Path(__file__).resolve().parents[2] / "examples" / "ruler.toml"
NAMES = {"~": "not", "-": "neg", "+": "add", "--": "sub", "*": "mul", "&": "and", "|": "or"}
NAMES |= {"<<": "shl", ">>": "shr"}


def read(tokens: list[str]) -> Term:
    token = tokens.pop(0)
    if token != "(":
        return NAMES.get(token, token)
    parts = []
    while tokens[0] != ")":
        parts.append(read(tokens))
    tokens.pop(0)
    return tuple(parts)


def theirs(line: str) -> Rule:
    left, right = (read(re.findall(r"[()]|[^\s()]+", side)) for side in re.split("[<=]=>", line))
    return left, right


def ours(row: dict[str, str]) -> Iterator[Rule]:
    def run(code: str) -> dict[str, Term]:
        values: dict[str, Term] = {}
        for line in filter(None, code.split("; ")):
            name, result, *operands = line.replace(",", "").split()
            values[result] = (name, *(values.get(operand, operand) for operand in operands))
        return values

    before, after = run(row["pattern"]), run(row["replacement"])
    for register in before.keys() - row["dead"].split():
        yield before[register], after.get(register, register)


def size(term: Term) -> int:
    return 0 if isinstance(term, str) else 1 + sum(map(size, term[1:]))


def variables(term: Term) -> set[str]:
    return {term} if isinstance(term, str) else set().union(*map(variables, term[1:]))


def match(pattern: Term, term: Term, bound: dict[str, Term]) -> bool:
    if isinstance(pattern, str):
        return bound.setdefault(pattern, term) == term
    same_top = not isinstance(term, str) and term[0] == pattern[0]
    return same_top and all(match(p, t, bound) for p, t in zip(pattern[1:], term[1:], strict=True))


def fill(pattern: Term, bound: dict[str, Term]) -> Term:
    if isinstance(pattern, str):
        return bound[pattern]
    return (pattern[0], *(fill(part, bound) for part in pattern[1:]))


def steps(term: Term, rules: list[Rule]) -> Iterator[Term]:
    for left, right in rules:
        bound: dict[str, Term] = {}
        if match(left, term, bound):
            free = sorted(variables(right) - bound.keys())
            for choice in product(["?a", "?b", "?c"], repeat=len(free)):
                yield fill(right, bound | dict(zip(free, choice, strict=True)))
    if not isinstance(term, str):
        for at in range(1, len(term)):
            yield from ((*term[:at], part, *term[at + 1 :]) for part in steps(term[at], rules))


def follows(goal: Rule, rules: list[Rule]) -> bool:
    """Whether a chain of steps joins the sides, through terms of at most two operators."""
    seen, pending = {goal[0]}, [goal[0]]
    while pending and goal[1] not in seen:
        new = {term for term in steps(pending.pop(), rules) if size(term) <= 2} - seen
        seen |= new
        pending += new
    return goal[1] in seen


def main() -> bool:
    folder = os.environ.get("SYNTH_REFERENCE_DATA")
    if not folder:
        print("*** NOT RUN: set SYNTH_REFERENCE_DATA to a folder with ruler-bv32.rules ***")
        return True
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "rules.csv"
        options = ["--equal-cost", "--max-inputs", "3", "--max-length", "2", "-o", str(path)]
        synth("--isa", str(MACHINE), *options)
        rules = [
            rule for row in csv.DictReader(path.read_text().splitlines()) for rule in ours(row)
        ]
    rules += [(right, left) for left, right in rules]
    goals = (Path(folder) / "ruler-bv32.rules").read_text().splitlines()
    missing = [line for line in goals if not follows(theirs(line), rules)]
    print(f"Ruler: {len(goals) - len(missing)} of {len(goals)} follow", *missing, sep="\n  ")
    return bool(goals) and not missing and not follows(theirs("(-- ?a ?b) ==> (-- ?b ?a)"), rules)


if __name__ == "__main__":
    sys.exit(not main())
