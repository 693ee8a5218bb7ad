"""Programs that `synth optimize` has rewritten assemble, link, and do the same under QEMU.

They are those in `hazards`, random ones from Csmith, and bzip2. Give a number to try that many
random ones.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from verdicts import synth

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
from measure import run
from programs import COMPILERS, Build
from real_code import TRUST, Bench

HAZARDS = Path(__file__).resolve().parent / "hazards"
WIDER = "_zba_zbb_zbs"
BARE = "riscv64-unknown-elf-gcc --specs=picolibc.specs -march=rv32imac -mabi=ilp32"
CSMITH = "--max-funcs 4 --max-block-depth 4 --max-array-dim 2 --no-argc"


@dataclass(frozen=True)
class Trial:
    """A way to compile a program, and a way to optimize it."""

    compiler: str
    flags: str
    options: str = "--cost size"
    extensions: str = ""

    @property
    def command(self) -> list[str]:
        return COMPILERS.get(self.compiler, BARE.split())

    def run(self, assembly: Path, seconds: float) -> tuple[int, bytes]:
        program, bits = assembly.with_suffix(""), 64 if self.compiler in COMPILERS else 32
        bare = ["-nostartfiles", f"-T{HAZARDS}/bare.ld"]
        linked = ["-static", "-lstdc++", "-latomic"] if bits == 64 else [*bare, HAZARDS / "bare.c"]
        # GNU ld 2.40 cannot link the debug information of clang 19.
        linked += ["-fuse-ld=lld-19"] if self.compiler == "clang" else []
        run(*self.command, "-w", assembly, *linked, "-o", program)
        qemu = [f"qemu-riscv{bits}", "-cpu", f"rv{bits},zba=true,zbb=true,zbs=true", str(program)]
        done = subprocess.run(qemu, capture_output=True, timeout=seconds, check=False)
        return done.returncode, done.stdout

    def changes(self, source: Path, folder: Path) -> int:
        """How many changes were made; none to a program that runs too long. Fails if it differs."""
        before, after = folder / "before.s", folder / "after.s"
        flags = [*self.flags.split(), "-w", "-I/usr/include/csmith"]
        run(*self.command, *flags, "-S", source, "-o", before)
        try:
            expected = self.run(before, 5)
        except subprocess.TimeoutExpired:
            if source.parent == HAZARDS:
                raise
            return 0
        isa = ("rv64gc" if self.compiler in COMPILERS else "rv32imac") + self.extensions
        options = ["--isa", isa, *self.options.split(), "--json", "--jobs", "1"]
        report = json.loads(synth("optimize", *options, str(before), "-o", str(after)))
        if report["refuted"] or expected[0] or not expected[1] or self.run(after, 60) != expected:
            raise RuntimeError(f"{source.name} differs or fails with {self}")
        return int(report["changes"])


TRIALS = [
    Trial("gcc", "-O2 -g", f"--cost size {TRUST}"),
    Trial("clang", "-O2 -g", extensions=WIDER),
    Trial("gcc", "-O0 -fno-pie", f"--cost time {TRUST}", WIDER),
    Trial("bare", "-Os -msave-restore", f"--cost size {TRUST}", WIDER),
    Trial("clang", "-O0", "--cost size"),
    Trial("gcc", "-O3 -fPIC -fno-omit-frame-pointer -fnon-call-exceptions", TRUST),
    Trial("clang", "-Os -fno-pie", f"--cost memory {TRUST}"),
    Trial("gcc", "-O1 -msave-restore -funwind-tables", "--cost size --plain-memory", WIDER),
]


def attempt(job: tuple[Path | int, Trial]) -> int:
    source, trial = job
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if isinstance(source, int):
            text = run("csmith", "--seed", str(source), *CSMITH.split(), cwd=folder)
            source = folder / f"seed-{source}.c"
            source.write_text(text)
        return trial.changes(source, folder)


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else len(TRIALS)
    hosted = [trial for trial in TRIALS if trial.compiler in COMPILERS]
    groups: dict[str, Sequence[tuple[Path | int, Trial]]] = {
        "hazards": [(HAZARDS / "control.c", trial) for trial in TRIALS]
        + [(HAZARDS / "exceptions.cpp", trial) for trial in hosted],
        "Csmith": [(seed, TRIALS[seed % len(TRIALS)]) for seed in range(1, count + 1)],
    }
    for title, jobs in groups.items():
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            changes = list(pool.map(attempt, jobs))
        changed = sum(map(bool, changes))
        print(f"{title}: {changed} of {len(jobs)} programs changed, in {sum(changes)} places")
        if 2 * changed < len(jobs):
            sys.exit("too few were changed to show anything")
    bench, build = Bench(os.environ["SYNTH"]), Build("bzip2")
    before, after = bench.original(build), bench.optimized(build, "rv64gc")
    print(f"bzip2: {before.size} bytes become {after.size}")
    sys.exit(after.size >= before.size)


if __name__ == "__main__":
    main()
