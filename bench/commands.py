#!/usr/bin/env python3
"""Times every command on every bundled machine, as whole processes, with peers beside them.

Each job has a small input, a large one, and one ten times as large. The inputs are random code
from `--seed`, and SQLite as gcc and clang compile it. Fails if a command does.
"""

from __future__ import annotations

import argparse
import csv
import json
import random
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import superopt_cegis
from blocks import DIALECTS, Dialect
from measure import ROOT, TIMED_OUT, Word, binary, duration, heading, measure, row, run, timed
from peers import bitwuzla
from programs import Build

RV64 = "rv64gc_zba_zbb_zbs_zicond"
SQLITE = Build("sqlite")
# The lines of SQLite's assembly and IR that each size takes.
LINES = (300, 25_000, 250_000)
# The patterns grow a hundredfold with each length, so learning has no tenfold step.
LENGTHS = {"risc": (1, 2, 3), "stack": (2, 3, 4), "rv32im_zba_zbb": (1, 2), RV64: (1, 2)}
LENGTHS["llvm"] = (1, 2)
# Seconds that a peer gets.
PATIENCE = 10

# The seconds that another tool takes over the same job, or None if it ran out of time.
Peer = Callable[[], float | None]


@dataclass(frozen=True)
class Job:
    """One run of synth. Jobs with the same name and machine share a row."""

    name: str
    machine: str
    size: str
    arguments: Sequence[Word]
    peers: dict[str, Peer] = field(default_factory=dict)


def process(*command: Word) -> Peer:
    def seconds() -> float | None:
        usage = measure(*command, limit=PATIENCE)
        if usage.status not in (0, TIMED_OUT):
            sys.exit(f"{command} ended with {usage.status}: {usage.said[-2000:].decode()}")
        return None if usage.status else usage.seconds

    return seconds


def write(name: str, text: str) -> Path:
    Path(name).write_text(text)
    return Path(name)


def write_code(dialect: Dialect, name: str, code: str) -> Path:
    return write(name + (".ll" if dialect.is_ssa else ".s"), code.replace("; ", "\n") + "\n")


def on(dialect: Dialect) -> list[str]:
    return ["--isa", dialect.isa, *["--live-out", dialect.live_out] * bool(dialect.live_out)]


def learning(isa: str, length: int) -> list[Word]:
    return ["--isa", isa, "--max-length", str(length), "-o", f"{isa}-{length}.csv"]


def table(isa: str, length: int) -> Path:
    """The table that `learn` left, or else a new one."""
    path = Path(f"{isa}-{length}.csv")
    if not path.exists():
        run(binary(), *learning(isa, length))
    return path


@cache
def assembly(lines: int) -> Path:
    """SQLite's first functions, and the constants that they name."""
    text = SQLITE.assembly()[0].read_text()
    ends = [end.end() for end in re.finditer(r"\t\.size\t(\S+), \.-\1\n", text)]
    cut = len("\n".join(text.split("\n", lines)[:lines]))
    return write(f"sqlite-{lines}.s", text[: next((end for end in ends if end >= cut), ends[-1])])


@cache
def ir(lines: int) -> Path:
    [whole] = Build("sqlite", "clang", ("-O2", "-emit-llvm")).assembly()
    names, path = [], Path(f"sqlite-{lines}.ll")
    for function in re.finditer(
        r"^define [^@]*@([\w.]+)\(.*?^}", whole.read_text(), re.MULTILINE | re.DOTALL
    ):
        names += [f"--func={function[1]}"] * (lines > 0)
        lines -= function[0].count("\n")
    run("llvm-extract-19", "-S", *names, whole, "-o", path)
    return path


def lines_of(path: Path) -> str:
    return f"{len(path.read_text().splitlines()):,} lines"


def learn(_: random.Random) -> Iterator[Job]:
    for isa, lengths in LENGTHS.items():
        yield from (Job("learn", isa, f"length {n}", learning(isa, n)) for n in lengths)
    for path in map(assembly, LINES):
        arguments: list[Word] = ["--isa", RV64, "--corpus", path, "-o", "corpus.csv"]
        yield Job("learn --corpus", RV64, lines_of(path), arguments)


def check(rng: random.Random) -> Iterator[Job]:
    """The solvers get the question as SMT-LIB, ready made."""

    def in_process(script: Path) -> float | None:
        verdict, seconds = bitwuzla(script.read_text(), PATIENCE)
        return None if verdict == "unknown" else seconds

    for dialect in DIALECTS:
        for length in 10, 1_000, 10_000:
            sides = zip(("before", "after"), dialect.pair(length, 0.01, rng), strict=True)
            files = [write_code(dialect, name, code) for name, code in sides]
            arguments: list[Word] = ["check", *on(dialect), *files]
            script = Path("question.smt2")
            timed(binary(), *arguments, "--smtlib", script, "--timeout", "0.001")
            peers = {"Yices": process("yices-smt2", script), "Z3": process("z3", script)}
            peers["Bitwuzla"] = partial(in_process, script)
            yield Job("check", dialect.isa, f"{length:,} instructions", arguments, peers)


def superopt(rng: random.Random) -> Iterator[Job]:
    """Each fragment is searched until its best form is shown optimal."""

    def cegis(fragments: list[tuple[str, str]]) -> float | None:
        code = fragments[0][0]
        found = run(binary(), "superopt", "--json", "--isa", "rv32im_zba_zbb", "-e", code)
        alphabet, spent = json.loads(found)["scope"]["instructions"], 0.0
        for code, result in fragments:
            answer = superopt_cegis.search(code, result, 3, alphabet, PATIENCE - spent)
            spent += answer.seconds
            if not answer.optimal:
                return None
        return spent

    for dialect in DIALECTS:
        for count in 1, 50, 500:
            fragments = [dialect.fragment(rng) for _ in range(count)]
            with Path("fragments.csv").open("w", newline="") as file:
                csv.writer(file).writerows([("before", "live_out"), *fragments])
            arguments = ["superopt", "--isa", dialect.isa, "--batch", "fragments.csv"]
            peers: dict[str, Peer] = {"CEGIS": partial(cegis, fragments)}
            peers = peers if dialect.isa.startswith("rv32") else {}
            yield Job(
                "superopt", dialect.isa, f"{count:,} fragment" + "s" * (count > 1), arguments, peers
            )


def optimize(rng: random.Random) -> Iterator[Job]:
    """Where no other tool does the job, the baseline only reads the same file."""

    def jobs(isa: str, path: Path, options: list[str], peers: dict[str, Peer]) -> Iterator[Job]:
        arguments: list[Word] = ["optimize", *options, path, "-o", f"optimized{path.suffix}"]
        rules: list[Word] = ["--no-search", "--rules", table(isa, 2)]
        yield Job("optimize --no-search", isa, lines_of(path), [*arguments, *rules], peers)
        yield Job("optimize", isa, lines_of(path), arguments)

    for dialect in DIALECTS[:3]:
        for length in 10, 1_000, 10_000:
            path = write_code(dialect, "block", dialect.pair(length, 0.1, rng)[1])
            yield from jobs(dialect.isa, path, on(dialect), {})
    for path in map(assembly, LINES):
        assemble = process("riscv64-linux-gnu-as", path, "-o", "sqlite.o")
        yield from jobs(RV64, path, ["--isa", RV64], {"as": assemble})
    for path in map(ir, LINES):
        combine = ["opt-19", "-S", "-passes=instcombine<no-verify-fixpoint>"]
        peers = {"InstCombine": process(*combine, path, "-o", "combined.ll")}
        yield from jobs("llvm", path, ["--isa", "llvm"], peers)


def verify(_: random.Random) -> Iterator[Job]:
    for isa, lengths in LENGTHS.items():
        for rules in (table(isa, length) for length in lengths):
            run(binary(), "export", rules, "-o", "rules.smt2")
            peers = {"Z3": process("z3", "rules.smt2")}
            yield Job("verify", isa, lines_of(rules), ["verify", "--isa", isa, rules], peers)


def reports(_: random.Random) -> Iterator[Job]:
    for isa, lengths in LENGTHS.items():
        for rules in (table(isa, length) for length in lengths):
            yield Job("report", isa, lines_of(rules), ["report", rules, "-o", "report.html"])
            yield Job("export", isa, lines_of(rules), ["export", rules, "-o", "rules.smt2"])


def merge(_: random.Random) -> Iterator[Job]:
    for length in LENGTHS["stack"]:
        options = ["--isa", "stack", "--max-length", str(length), "--state", "shared.db"]
        parts = [f"stack-{length}-{shard}.part" for shard in range(4)]
        for shard, part in enumerate(parts):
            run(binary(), *options, "--shard", f"{shard}/4", "-o", part)
        arguments = ["merge", "--isa", "stack", *parts, "-o", "merged.csv"]
        yield Job("merge", "stack", f"length {length}", arguments)


def harvest(_: random.Random) -> Iterator[Job]:
    for path in map(assembly, LINES):
        peers = {"as": process("riscv64-linux-gnu-as", path, "-o", "sqlite.o")}
        yield Job("harvest", RV64, lines_of(path), ["harvest", "--isa", RV64, path], peers)


def compare(_: random.Random) -> Iterator[Job]:
    for length in 1, 2:
        machines: list[Word] = ["risc", ROOT / "examples/risc-plus.toml"]
        arguments = ["compare", *machines, "--max-length", str(length)]
        yield Job("compare", "risc", f"length {length}", arguments)
    for path in map(assembly, LINES):
        arguments = ["compare", "rv64gc", "rv64gc_zba", "--no-rules", "--corpus", path]
        yield Job("compare --corpus", "rv64gc", lines_of(path), arguments)


def profile(_: random.Random) -> Iterator[Job]:
    for scale in 1, 200, 2_000:
        program: list[Word] = [SQLITE.executable(), str(scale)]
        peers = {"QEMU": process("qemu-riscv64", *program)}
        yield Job("profile", "rv64gc", f"{100 * scale:,} rows", ["profile", *program], peers)


def isa(_: random.Random) -> Iterator[Job]:
    for dialect in DIALECTS:
        yield Job("isa check", dialect.isa, "as bundled", ["isa", "check", dialect.isa])


SUITES = {
    suite.__name__: suite
    for suite in (learn, check, superopt, optimize, verify, reports)
    + (merge, harvest, compare, profile, isa)
}


def cell(job: Job, limit: float, with_peers: bool) -> str:
    """The size, synth's time and memory, and how many times as long the fastest peer takes."""
    usage = measure(binary(), *job.arguments, limit=limit)
    if usage.status not in (0, 3, TIMED_OUT):
        sys.exit(
            f"{job} ended with {usage.status}: {(usage.said or usage.output)[-2000:].decode()}"
        )
    ending = {0: "", 3: ", undecided", TIMED_OUT: ", stopped"}[usage.status]
    text = f"{job.size}: **{duration(usage.seconds)}**{ending}, {usage.mebibytes:,.0f} MiB"
    print(job.name, job.machine, text, f"{duration(usage.cpu)} CPU", file=sys.stderr)
    if not with_peers or not job.peers:
        return text
    times = {name: seconds for name, peer in job.peers.items() if (seconds := peer())}
    if not times:
        return f"{text}<br>{', '.join(job.peers)} over {PATIENCE} s"
    name, seconds = min(times.items(), key=lambda peer: peer[1])
    ratio = seconds / usage.seconds
    return f"{text}<br>{name} {duration(seconds)} ({ratio:.{0 if ratio >= 10 else 2}f}x)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; default all")
    parser.add_argument("--machine", default="", help="only machines with this in their name")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--limit", type=float, default=300, help="seconds for each run of synth")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder to work in, whose tables are reused")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    binary()
    heading("Command", "Machine", "Small", "Large", "Larger", left=5)
    with tempfile.TemporaryDirectory() as scratch, chdir(options.keep or scratch):
        for name in options.suites or SUITES:
            rows: dict[tuple[str, str], list[str]] = {}
            for job in SUITES[name](random.Random(options.seed)):
                if options.machine in job.machine:
                    measured = cell(job, options.limit, not options.no_peers)
                    rows.setdefault((job.name, job.machine), []).append(measured)
            for (command, machine), cells in sorted(rows.items(), key=lambda own: own[0][0]):
                row(f"`{command}`", f"`{machine}`", *cells, *[""] * (3 - len(cells)))


if __name__ == "__main__":
    main()
