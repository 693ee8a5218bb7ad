"""Bitwuzla, Z3 and cadical read what `synth check` exports, and agree with its verdicts.

Each equivalent pair also gets a certificate, which must be accepted whole and rejected once a
step is taken out.
"""

import csv
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "bench"))

from peers import bitwuzla, z3

SECONDS = 2
STRIDES = {"risc.csv": 1, "riscv.csv": 1, "reports.csv": 1, "compiler-pairs.csv": 13}
EXIT_CODES = {0: "equivalent", 1: "different", 2: "rejected", 3: "unknown"}


def check(case: dict[str, str], *options: str | Path) -> str:
    command: list[str | Path] = [os.environ["SYNTH"], "check", "--isa", case["isa"], *options]
    command += ["-e", case["before"], "-e", case["after"], "--live-out", case["live_out"]]
    command += ["--timeout", str(SECONDS), *case["options"].split()]
    return EXIT_CODES[subprocess.run(command, capture_output=True, check=False).returncode]


def cadical(path: Path) -> str:
    command: list[str | Path] = ["cadical", "-q", "-t", str(SECONDS), path]
    code = subprocess.run(command, capture_output=True, check=False).returncode
    return {0: "unknown", 10: "different", 20: "equivalent"}[code]


def opinions(case: dict[str, str], folder: Path) -> dict[str, str]:
    script, formula, stem = folder / "q.smt2", folder / "q.cnf", folder / "proof"
    found = {"synth": check(case, "--smtlib", script, "--dimacs", formula)}
    found["Bitwuzla"] = bitwuzla(script.read_text(), SECONDS)[0]
    found["Z3"] = z3(script.read_text(), SECONDS)[0]
    found["cadical"] = cadical(formula)
    if check(case, "--proof", stem) == "equivalent":
        found["certificate"] = check(case, "--check-proof", stem)
        lrat = stem.with_suffix(".lrat")
        steps = lrat.read_text().splitlines()
        lrat.write_text("\n".join(step for step in steps if step.split()[1] != "0"))
        if check(case, "--check-proof", stem) != "rejected":
            found["certificate"] = "accepted without its last step"
    return found


def main() -> int:
    agreed = Counter[str]()
    questions = clashes = 0
    for name, stride in STRIDES.items():
        with (ROOT / "checks/cases" / name).open(newline="") as file:
            cases = list(csv.DictReader(file))[::stride]
        for case in cases:
            case["options"] = "--ignore-accesses" if name == "compiler-pairs.csv" else ""
            with tempfile.TemporaryDirectory() as folder:
                found = opinions(case, Path(folder))
            questions += 1
            agreed.update(judge for judge, verdict in found.items() if verdict == case["expected"])
            if set(found.values()) - {case["expected"], "unknown"}:
                clashes += 1
                print(f"  {name} {case['id']} is {case['expected']}: {found}")
    print(f"{questions} questions, {clashes} with a clash; agreed: {dict(agreed)}")
    judges = ["synth", "Bitwuzla", "Z3", "cadical", "certificate"]
    return int(clashes > 0 or any(agreed[judge] < questions // 3 for judge in judges))


if __name__ == "__main__":
    sys.exit(main())
