"""RISC-V semantics agree with the operand and result vectors of the riscv-tests suite."""

import csv
import os
import random
import sys
from collections.abc import Iterator
from pathlib import Path

from verdicts import Case, all_right

IMMEDIATE_ENDINGS = ("i", "iu", "iw", "i.uw")


def cases(vector: dict[str, str], rng: random.Random) -> Iterator[Case]:
    """The vector as a question, and with one bit of its result wrong."""
    xlen, op, second = int(vector["xlen"]), vector["op"], vector["rs2_or_imm"]
    assume, operands = f"a1 == {vector['rs1']}", "a0, a1"
    if op.endswith(IMMEDIATE_ENDINGS):
        operands += f", {second}"
    elif second:
        assume, operands = f"{assume} && a2 == {second}", f"{operands}, a2"
    result = int(vector["expected"], 16)
    wrong = result ^ (1 << rng.randrange(xlen))
    for value, expected in (result, "equivalent"), (wrong, "different"):
        isa = f"rv{xlen}im_zba_zbb_zbs_zicond"
        yield Case(isa, f"{op} {operands}", f"li a0, {value:#x}", expected, assume=assume)


def main() -> bool:
    folder = os.environ.get("SYNTH_REFERENCE_DATA")
    if not folder:
        print("*** NOT RUN: set SYNTH_REFERENCE_DATA to a folder with riscv-vectors.csv ***")
        return True
    rng = random.Random(1)
    with (Path(folder) / "riscv-vectors.csv").open(newline="") as file:
        questions = [case for vector in csv.DictReader(file) for case in cases(vector, rng)]
    return all_right("riscv-tests vectors", questions)


if __name__ == "__main__":
    sys.exit(not main())
