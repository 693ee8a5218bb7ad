#!/usr/bin/env python3
"""Measures the learner through the command line, and prints the tables."""

from __future__ import annotations

import argparse
import csv
import io
import json
import multiprocessing
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path

import improvable
from measure import ROOT, binary, duration, heading, measure, row

RULER = f"--isa {ROOT}/examples/ruler.toml --equal-cost --max-inputs 3 --jobs 1"
RUNS = {
    "default": "--isa risc",
    "one-thread": "--isa risc --jobs 1",
    "all-widths": "--isa risc --all-widths",
    "complete": "--isa risc --complete",
    "length-4": "--isa risc --max-length 4 --no-constants",
    "rv32": "--isa rv32im --max-length 2",
    "rv64": "--isa rv64im_zba_zbb_zbs --max-length 2",
    "ruler-2": f"{RULER} --max-length 2",
    "ruler-3": f"{RULER} --max-length 3",
}


def learn(synth: str, name: str, folder: Path) -> None:
    usage = measure(synth, *RUNS[name].split(), "--json", "-o", folder / f"{name}.csv")
    report = json.loads(usage.output)
    counts = report["patterns"], report["rules"], len(report["undecided"])
    options = f"`{RUNS[name].replace(f'{ROOT}/', '')}`"
    times = duration(usage.seconds), duration(usage.cpu)
    row(options, *times, f"{usage.mebibytes:.0f}", *(f"{count:,}" for count in counts))


def time_of(code: str) -> int:
    return sum(3 if line.split()[0] == "mul" else 1 for line in code.split(";") if line.strip())


def coverage(synth: str, folder: Path) -> None:
    """How often the default table alone does as well as the known cheaper form."""
    if not (folder / "default.csv").exists():
        learn(synth, "default", folder)
    sample = (ROOT / "checks/cases" / "improvable.csv").read_text()
    arguments = ["optimize", "--rules", str(folder / "default.csv"), "--no-search"]
    for title, cases in ("improvable.csv", sample), ("fresh", improvable.table(synth, 4000, 7)):
        rows, met = Counter[str](), Counter[str]()
        results = improvable.batch(synth, arguments, cases)
        for case, result in zip(csv.DictReader(io.StringIO(cases)), results, strict=True):
            rows[case["kind"]] += 1
            met[case["kind"]] += int(result["cost_after"]) <= time_of(case["after"])
        shares = ", ".join(f"{kind} {met[kind]}/{rows[kind]}" for kind in sorted(rows))
        print(f"{title}: {shares}; {sum(int(row['refuted']) for row in results)} refuted")


def identities(synth: str, folder: Path) -> None:
    """Those with all rows matched: by the default table, and by the rule made of their first row."""
    if not (folder / "default.csv").exists():
        learn(synth, "default", folder)
    groups = defaultdict[str, list[dict[str, str]]](list)
    for case in csv.DictReader(io.StringIO((ROOT / "checks/cases/identities.csv").read_text())):
        name = case.pop("identity")
        groups[name].append({**case, "kind": name})

    def matches(table: Path, cases: list[dict[str, str]]) -> bool:
        arguments = ["optimize", "--rules", str(table), "--no-search"]
        results = improvable.batch(synth, arguments, improvable.to_csv(cases))
        pairs = zip(cases, results, strict=True)
        return all(int(found["cost_after"]) <= time_of(case["after"]) for case, found in pairs)

    short = {name: cases for name, cases in groups.items() if cases[0]["before"].count(";") < 3}
    missed = [name for name, cases in short.items() if not matches(folder / "default.csv", cases)]
    print(f"The table misses {len(missed)} of {len(short)} identities: {missed}")
    missed, slowest, rule = [], 0.0, folder / "rule.csv"
    for name, cases in groups.items():
        sides = ["-e", cases[0]["before"], "-e", cases[0]["after"], "--live-out", "r0"]
        usage = measure(synth, "generalize", "--isa", "risc", *sides, "-o", rule)
        slowest = max(slowest, usage.seconds)
        missed += [] if matches(rule, cases) else [name]
    print(
        f"generalize misses {len(missed)} of {len(groups)}, in {duration(slowest)} at most: {missed}"
    )


def vectors(_synth: str, _folder: Path) -> None:
    """The same execution test, with the compiler's vectorizers on and off."""
    rates = []
    for flags in [], ["-Cno-vectorize-loops", "-Cno-vectorize-slp"]:
        build = "cargo rustc -q --release -p risc-synth --bench execution --message-format json --"
        messages = subprocess.check_output([*build.split(), *flags], cwd=ROOT, text=True)
        built = (json.loads(line).get("executable") for line in messages.splitlines())
        program = next(path for path in built if path and "execution" in path)
        lines = subprocess.check_output([program], text=True).splitlines()
        rates.append({name: float(rate) for name, rate in map(str.split, lines)})
    for name, fast in rates[0].items():
        slow = rates[1][name]
        print(
            f"{name}: {fast / 1e6:.1f} M candidates/s, scalar {slow / 1e6:.1f}, {fast / slow:.1f}x"
        )


def cvc5_rewrites(operators: int, found: Synchronized[int]) -> None:
    """cvc5's rewrite synthesis on Ruler's grammar. Each rewrite is checked by its solver."""
    import cvc5

    terms = cvc5.TermManager()
    solver = cvc5.Solver(terms)
    options = {"sygus": "true", "incremental": "true", "sygus-rr-synth-check": "true"}
    for name, value in {**options, "sygus-abort-size": str(operators)}.items():
        solver.setOption(name, value)
    solver.setLogic("BV")
    word = terms.mkBitVectorSort(32)
    variables, start = [terms.mkVar(word, name) for name in "abc"], terms.mkVar(word, "start")
    arities = dict.fromkeys(["NOT", "NEG"], 1)
    arities |= dict.fromkeys(["ADD", "SUB", "MULT", "AND", "OR", "SHL", "LSHR"], 2)
    kinds = {getattr(cvc5.Kind, f"BITVECTOR_{name}"): arity for name, arity in arities.items()}
    grammar = terms.mkGrammar(variables, [start])
    grammar.addRules(start, variables + [terms.mkTerm(k, *[start] * n) for k, n in kinds.items()])
    try:
        rewrite = solver.findSynth(cvc5.FindSynthTarget.REWRITE, grammar)
        while not rewrite.isNull():
            found.value += 1
            rewrite = solver.findSynthNext()
    except RuntimeError as error:
        if "Maximum term size" not in str(error):
            raise


def peer(_synth: str, _folder: Path, limit: float = 60) -> None:
    for operators in 2, 3:
        found = multiprocessing.Value("i", 0)
        process = multiprocessing.Process(target=cvc5_rewrites, args=(operators, found))
        started = time.perf_counter()
        process.start()
        process.join(limit)
        ended = "stopped" if process.is_alive() else f"exit code {process.exitcode}"
        process.kill()
        seconds = time.perf_counter() - started
        print(f"cvc5, {operators} operators: {found.value} rewrites in {seconds:.1f} s, {ended}")


PARTS: dict[str, Callable[[str, Path], None]] = {
    "coverage": coverage,
    "identities": identities,
    "simd": vectors,
    "cvc5": peer,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join([*RUNS, *PARTS])}; default all")
    parts, synth = parser.parse_args().parts or [*RUNS, *PARTS], binary()
    heading("Options", "Time", "CPU", "MiB", "Patterns", "Rules", "Undecided")
    with tempfile.TemporaryDirectory() as folder:
        for part in parts:
            if part in RUNS:
                learn(synth, part, Path(folder))
            else:
                PARTS[part](synth, Path(folder))


if __name__ == "__main__":
    main()
