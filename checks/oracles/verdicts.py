"""Asks the binary that SYNTH names many questions whose answers are known."""

import csv
import io
import os
import subprocess
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields


@dataclass(frozen=True)
class Case:
    """A row for `synth check --batch`."""

    isa: str
    before: str
    after: str
    expected: str = "equivalent"
    live_out: str = ""
    assume: str = ""


def synth(*arguments: str, text: str = "") -> str:
    """The standard output of a command, whatever its verdict."""
    command = [os.environ["SYNTH"], *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode not in range(4) or not done.stdout:
        raise RuntimeError(f"{command} ended with {done.returncode}: {done.stderr}")
    return done.stdout


def all_right(title: str, cases: Sequence[Case]) -> bool:
    """Whether every case gets its expected verdict. Prints a count, and the first that do not."""
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(field.name for field in fields(Case))
    writer.writerows(map(astuple, cases))
    rows = csv.DictReader(io.StringIO(synth("check", "--batch", "-", text=table.getvalue())))
    answers = zip(cases, rows, strict=True)
    wrong = [(case, row) for case, row in answers if row["verdict"] != case.expected]
    for case, row in wrong[:10]:
        print(f"  {row['verdict']} {row['note']}: {case}")
    misses = sum(case.expected == "different" for case in cases)
    print(f"{title}: {len(cases) - misses} cases and {misses} near misses, {len(wrong)} wrong")
    return bool(cases) and not wrong
