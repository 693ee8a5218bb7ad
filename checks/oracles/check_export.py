"""Each export is taken by its real consumer, and a table survives a spreadsheet."""

import csv
import io
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from verdicts import synth

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "bench"))
from peers import bitwuzla, z3

OPTIONS = "--max-length 2 --without mul"
SAMPLE = 150
WORD = 2**32 - 1

# What the operators of the exported patterns mean, apart from synth's description of them.
OPERATORS: dict[str, Callable[..., int]] = {
    "li": lambda a: a,
    "mov": lambda a: a,
    "not": lambda a: ~a,
    "neg": lambda a: -a,
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "shl": lambda a, b: a << b % 32,
    "shr": lambda a, b: a >> b % 32,
    "sar": lambda a, b: (a - (a >> 31 << 32)) >> b % 32,
}


def rows(table: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(table.read_text(encoding="utf-8-sig"))))


def check_json(table: Path) -> bool:
    rules = json.loads(synth("export", str(table), "--format", "json"))["rules"]
    ours = [(own["id"], "; ".join(own["pattern"]), own["after"]["time"]) for own in rules]
    print(f"JSON: {len(rules)} rules")
    return ours == [(row["id"], row["pattern"], int(row["time_after"])) for row in rows(table)]


def check_smtlib(table: Path) -> bool:
    """Both solvers prove a sample, and refute a rule whose condition is taken away."""
    wrong = table.with_name("wrong.csv")
    wrong.write_text('pattern,replacement\n"mul r1, r0, C","shl r1, r0, log2(C)"\n')
    scripts, (spoiled,) = (
        synth("export", "--isa", "risc", str(own), "--format", "smtlib").split("(reset)")[:-1]
        for own in (table, wrong)
    )
    is_right = len(scripts) == len(rows(table))
    sample = random.Random(1).sample(scripts, SAMPLE)
    for solve in (z3, bitwuzla):
        verdicts = Counter(solve(re.sub(r"\(echo .*", "", own), 10)[0] for own in sample)
        refuted = solve(re.sub(r"\(echo .*", "", spoiled), 10)[0]
        print(f"SMT-LIB, {solve.__name__}: {dict(verdicts)}; the wrong rule is {refuted}")
        is_right &= verdicts["equivalent"] == SAMPLE and refuted == "different"
    whole = "(reset)".join(sample[:20])
    answers = subprocess.run(["z3", "-in"], input=whole, capture_output=True, text=True, check=True)
    return is_right and answers.stdout.split()[1::2] == ["unsat"] * 20


def evaluate(tokens: list[str], values: dict[str, int]) -> int:
    """Consumes one s-expression."""
    token = tokens.pop(0)
    if token != "(":
        return values[token] if token.startswith("?") else int(token) & WORD
    operator, arguments = OPERATORS[tokens.pop(0).split(".")[0]], []
    while tokens[0] != ")":
        arguments.append(evaluate(tokens, values))
    tokens.pop(0)
    return operator(*arguments) & WORD


def holds(sides: str, rng: random.Random) -> bool:
    values = {
        name: rng.choice([0, 1, WORD, rng.getrandbits(32)]) for name in re.findall(r"\?\w+", sides)
    }
    before, after = (
        [
            evaluate(re.findall(r"[()]|[^\s()]+", term.split(" = ")[-1]), values)
            for term in side.split(", ")
        ]
        for side in sides.split(" => ")
    )
    return before == after


def check_egg(table: Path) -> bool:
    path = table.with_suffix(".egg")
    path.write_text(text := synth("export", str(table), "--format", "egg"))
    rules = [line.split(": ")[1] for line in text.splitlines() if not line.startswith(";")]
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"), "egg")
    cargo = ["cargo", "run", "--quiet", "--locked", "--example=load", f"--target-dir={target}"]
    expressions = ["(sub.rrr (add.rrr a (not (not b))) a)", "(ld.rri p 4 (st.rri v p 4 m))"]
    said = subprocess.check_output(
        [*cargo, "--", str(path), *expressions], cwd=ROOT / "checks/oracles/egg", text=True
    )
    rng = random.Random(1)
    plain = [sides for sides in rules if not re.search(r"\?(mem|stack)", sides)]
    wrong = [sides for sides in plain if not all(holds(sides, rng) for _ in range(20))]
    left_out = text.count(" is left out: ")
    print(f"egg: {said.splitlines()}; {left_out} left out; of {len(plain)} run, wrong: {wrong}")
    is_whole = len(rules) + left_out == len(rows(table))
    return is_whole and not wrong and said.splitlines()[:2] == [f"{len(rules)} rules", "b"]


def check_llvm(beside: Path) -> bool:
    """LLVM's parser and verifier take every pair, and synth proves what LLVM writes back."""
    table, pairs, again = (beside.with_name(own) for own in ("llvm.csv", "pairs.ll", "again.ll"))
    synth("--isa", "llvm", "--max-length", "2", "--only", "xor,umin,zext,select", "-o", str(table))
    pairs.write_text(text := synth("export", str(table), "--format", "llvm"))
    subprocess.run(["opt-19", "-passes=verify", "-S", pairs, "-o", again], check=True)
    verdicts = Counter(
        re.findall(
            r"\b(equivalent|refines|different|unknown)\b",
            synth("check", "--isa", "llvm", str(again)),
        )
    )
    count = text.count(" @src_")
    print(f"LLVM: {count} pairs for {len(rows(table))} rules; {dict(verdicts)}")
    return verdicts["equivalent"] + verdicts["refines"] == count >= len(rows(table)) > 0


def check_spreadsheet(table: Path) -> bool:
    """Gnumeric opens it, saves it as a workbook, and saves that as CSV."""
    book, again = table.with_suffix(".xlsx"), table.with_name("again.csv")
    for source, target in ((table, book), (book, again)):
        subprocess.run(["ssconvert", source, target], check=True, capture_output=True)
    exports = [synth("export", str(own), "--format", "json") for own in (table, again)]
    print(f"Spreadsheet: the same rules: {exports[0] == exports[1]}")
    return exports[0] == exports[1]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        learned = Path(folder, "rules.csv")
        synth("--isa", "risc", *OPTIONS.split(), "-o", str(learned))
        checks = (check_json, check_smtlib, check_egg, check_llvm, check_spreadsheet)
        results = [check(learned) for check in checks]
    sys.exit(not all(results))
