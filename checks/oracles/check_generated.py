"""Random functions do under QEMU what they did before `synth optimize`, and every pass fires.

They are loops over arrays, through gcc and clang at each level, and hand-written assembly. Each
file is optimized by every cost, with options that take turns. Give a number to try that many
functions, and a second for a seed.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from random import Random

import array_loops
import hand_written

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
from measure import Word, binary, run
from programs import COMPILERS

LEVELS = ["-O0", "-Og", "-O1", "-Os", "-Oz", "-O2", "-O3"]
BUILDS = [*itertools.product(COMPILERS, LEVELS), *[("hand", "")] * 7]
OPTIONS = [
    "",
    "--trust-convention",
    "--plain-memory",
    "--trust-convention --plain-memory --allow-division",
    "--rules TABLE --no-search --trust-convention",
]
PASSES = {
    "dead code",
    "windows",
    "peephole",
    "copy propagation",
    "substitution",
    "renaming",
    "strength reduction",
    "table",
}
WIDER = "rv64gc_zba_zbb_zbs"
PER_FILE = 40


@dataclass(frozen=True)
class Trial:
    """One file. Its number chooses how it is built and optimized."""

    number: int
    seed: int
    folder: Path

    @property
    def compiler(self) -> list[str]:
        return COMPILERS.get(BUILDS[self.number % len(BUILDS)][0], COMPILERS["gcc"])

    def write(self, options: str) -> tuple[Path, list[Word]]:
        """The assembly, and what it is linked with."""
        rng, (name, level) = Random(f"{self.seed} {self.number}"), BUILDS[self.number % len(BUILDS)]
        source = self.folder / "main.c"
        if name == "hand":
            text, driver = hand_written.program(rng, PER_FILE, "--trust-convention" in options)
            (self.folder / "before.S").write_text(text)
            source.write_text(driver)
            return self.folder / "before.S", [source]
        source.write_text(array_loops.program(rng, PER_FILE))
        before = self.folder / "before.s"
        run(*self.compiler, level, *array_loops.FLAGS, "-w", "-S", source, "-o", before)
        return before, []

    def output(self, assembly: Path, others: list[Word]) -> list[str]:
        program = self.folder / "program"
        run(*self.compiler, "-w", "-static", f"-march={WIDER}", assembly, *others, "-o", program)
        qemu = ["qemu-riscv64", "-cpu", "rv64,zba=true,zbb=true,zbs=true", str(program)]
        done = subprocess.run(qemu, capture_output=True, text=True, timeout=60, check=False)
        return [*done.stdout.splitlines(), f"status {done.returncode}"]

    def fired(self, table: Path) -> Counter[str]:
        """How often each pass fired. Fails if some function differs."""
        options = OPTIONS[self.number % len(OPTIONS)].replace("TABLE", str(table))
        isa = WIDER if self.number // len(OPTIONS) % 2 else "rv64gc"
        before, others = self.write(options)
        after, expected = before.with_stem("after"), self.output(before, others)
        if len(expected) != PER_FILE + 1 or expected[-1] != "status 0":
            raise RuntimeError(f"{self} fails as it is: {expected[-2:]}")
        fired: Counter[str] = Counter()
        for cost in ("time", "size", "memory"):
            command = ["optimize", "--isa", isa, "--cost", cost, *options.split(), "--jobs", "1"]
            report = json.loads(run(binary(), *command, "--json", before, "-o", after))
            found = self.output(after, others)
            if report["refuted"] or found != expected:
                differing = [line for line in expected if line not in found]
                raise RuntimeError(f"{self} with {command}: {differing[:3]}")
            fired.update(report["passes"], table=len(report["rules"]))
            fired["left alone"] += len(report["left_alone"])
        return fired


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else PER_FILE * len(BUILDS)
    seed = int(sys.argv[2]) if sys.argv[2:] else 1
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "rules.csv")
        corpus, _ = Trial(len(BUILDS) - 1, -seed, Path(scratch)).write("")
        run(binary(), "--isa", "rv64gc", "--max-length", "2", "--corpus", corpus, "-o", table)

        def attempt(number: int) -> Counter[str]:
            with tempfile.TemporaryDirectory() as folder:
                return Trial(number, seed, Path(folder)).fired(table)

        files = -(-count // PER_FILE)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            fired: Counter[str] = sum(pool.map(attempt, range(files)), Counter())
    print(f"{files * PER_FILE} functions, by three costs, do what they did:", dict(fired))
    if silent := PASSES - fired.keys():
        sys.exit(f"never fired, and so not tested: {', '.join(sorted(silent))}")


if __name__ == "__main__":
    main()
