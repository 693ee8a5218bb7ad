"""Learned tables load in pandas, and an independent model of the machines refutes no example."""

import operator
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pandas as pd
from verdicts import synth

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
from peers import bitwuzla
from reference import ABI, difference

SAMPLE = 1000
TABLES = {
    "risc": ([f"r{number}" for number in range(16)], "--max-length 3"),
    "rv32im": (ABI, "--max-length 2"),
}


def symbols(pattern: str, example: str) -> dict[str, int]:
    """Of a rule with context, whose pattern is one instruction."""
    constant = {"C": int(example.split()[-1], 0)} if pattern.endswith(" C") else {}
    return {"W": 32, "XLEN": 32, **constant}


def holds(isa: str, registers: list[str], options: str, folder: str) -> bool:
    path = f"{folder}/{isa}.csv"
    synth("--isa", isa, *options.split(), "-o", path)
    table = pd.read_csv(path, keep_default_na=False)
    costs = [
        [f"{cost}_{side}" for cost in ("time", "size", "memory")] for side in ("after", "before")
    ]
    orders = {"cheaper": operator.lt, "canonical": operator.eq}
    cheaper = all(
        orders[row["kind"]](list(row[costs[0]]), list(row[costs[1]])) for _, row in table.iterrows()
    )
    sample = table.sample(min(SAMPLE, len(table)), random_state=1)
    sample = pd.concat([sample, table[table["unused"] != ""]]).drop_duplicates()
    verdicts, misses = Counter[str](), Counter[str]()
    for _, row in sample.iterrows():
        live = " ".join(name for name in registers if name not in row["dead"].split())
        before, after = row["example_pattern"], row["example_replacement"]
        bits = re.sub(r"\[(\d+):(\d+)]", r": (2 << \1) - (1 << \2)", row["unused"])
        unused = (bits, symbols(row["pattern"], before)) if bits else None
        verdict = bitwuzla(difference(isa, before, after, live, unused=unused), 1)[0]
        verdicts[verdict] += 1
        if verdict == "different":
            print(f"  refuted: {row['id']}: {before} => {after}")
        spoiled = f"{after}; not {registers[15]}, {registers[15]}"
        misses[bitwuzla(difference(isa, before, spoiled, live), 1)[0]] += 1
    again = synth("verify", "--isa", isa, path).splitlines()[-1]
    print(f"{isa}: {len(table)} rules; sample {dict(verdicts)}; spoiled {dict(misses)}; {again}")
    agrees = not verdicts["different"] and not misses["equivalent"] and verdicts["equivalent"] > 0
    proved = again == f"{len(table)} proved, 0 wrong, 0 unknown"
    return cheaper and table["id"].is_unique and agrees and proved


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = [holds(isa, *details, scratch) for isa, details in TABLES.items()]
    sys.exit(not all(results))
