"""What the benchmarks share: the binary, the cost of a command, and Markdown tables."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
# A command is repeated until it has run for this long, or this often.
ENOUGH_SECONDS, MOST_REPEATS = 1.0, 50
# The exit status of `timeout`.
TIMED_OUT = 124

Word = str | Path


@dataclass(frozen=True)
class Usage:
    """Of one whole process."""

    seconds: float
    cpu: float
    mebibytes: float
    status: int
    output: bytes
    said: bytes


@cache
def binary() -> str:
    """The program that SYNTH names, or else a fresh release build."""
    if "SYNTH" in os.environ:
        return str(Path(os.environ["SYNTH"]).resolve())
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    return str(TARGET / "release" / "synth")


def run(*command: Word, cwd: Path | None = None) -> str:
    """The standard output of a command that must succeed."""
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command} ended with {done.returncode}: {done.stderr[-2000:]}")
    return done.stdout


def timed(*command: Word) -> Usage:
    """One run, without its memory: a child's peak counts that of the Python that started it."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as said:
        streams = [(os.POSIX_SPAWN_DUP2, file.fileno(), n) for n, file in ((1, output), (2, said))]
        started = time.perf_counter()
        child = os.posix_spawnp(command[0], command, os.environ, file_actions=streams)
        _, status, usage = os.wait4(child, 0)
        seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
        output.seek(0)
        said.seek(0)
        return Usage(seconds, cpu, 0, os.waitstatus_to_exitcode(status), output.read(), said.read())


def measure(*command: Word, limit: float = 3600) -> Usage:
    """The peak memory of one run and, if that was short, the fastest of some more."""
    with tempfile.NamedTemporaryFile("r") as peak:
        gnu_time: list[Word] = ["time", "--quiet", "--format=%M", "--output", peak.name]
        runs = [timed(*gnu_time, "timeout", str(limit), *command)]
        mebibytes = int(peak.read()) / 1024
    while sum(own.seconds for own in runs) < ENOUGH_SECONDS and len(runs) < MOST_REPEATS:
        runs.append(timed(*command))
    return replace(min(runs, key=lambda own: own.seconds), mebibytes=mebibytes)


def duration(seconds: float) -> str:
    """With two or three digits."""
    value, unit = (seconds, "s") if seconds >= 1 else (seconds * 1000, "ms")
    return f"{value:.1f} {unit}" if value < 100 else f"{value:.0f} {unit}"


def heading(*titles: str, left: int = 1) -> None:
    """Starts a table whose first `left` columns hold text, and the others numbers."""
    print()
    row(*titles)
    row(*("---" if column < left else "---:" for column in range(len(titles))))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
