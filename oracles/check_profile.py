"""Whole programs give the same output and exit status under `synth profile` as under QEMU."""

import csv
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from check_programs import BARE, HAZARDS

sys.path.append(str(Path(__file__).resolve().parent.parent / "bench"))
from measure import run
from programs import COMPILERS, PROGRAMS, Build

SYSROOT = "/usr/riscv64-linux-gnu"
SOURCES = Path(__file__).resolve().parent / "programs"


def outcome(folder: Path, *command: str | Path) -> tuple[int, bytes]:
    """The exit status as a shell gives it, and the output."""
    environment = {**os.environ, "GREETING": "hello"}
    done = subprocess.run(
        command, cwd=folder, env=environment, input=b"a line\n", capture_output=True, check=False
    )
    return (done.returncode if done.returncode >= 0 else 128 - done.returncode), done.stdout


def profile(folder: Path, *command: str | Path) -> tuple[int, bytes]:
    options = ["--sysroot", SYSROOT, "--findings", "found.csv"]
    return outcome(folder, os.environ["SYNTH"], "profile", *options, *command)


def agrees(folder: Path, program: Path, argument: str, bits: int = 64) -> bool:
    expected = outcome(folder, f"qemu-riscv{bits}", "-L", SYSROOT, program, argument)
    found = profile(folder, program, argument)
    is_same = found == expected and bool(expected[1])
    print(f"{program.parent.name}/{program.name} {argument}: {'same' if is_same else 'DIFFERENT'}")
    if not is_same:
        print(f"  QEMU: {expected}\n  synth: {found}")
    return is_same


def names_planted_findings(folder: Path, compiler: str, linking: str) -> bool:
    """Each line of planted.c that ends in a comment has that finding, and no other line any."""
    source = SOURCES / "planted.c"
    run(*COMPILERS[compiler], "-O2", "-gdwarf-4", linking, source, "-o", folder / "planted")
    profile(folder, "--look-for", "redundant-extension", "./planted")
    with (folder / "found.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if "planted.c" in row["source"]]
    found = {row["source"]: f"{row['function']} {row['count']} {row['status']}" for row in rows}
    expected = {
        f"{source}:{number}": line.partition("// ")[2]
        for number, line in enumerate(source.read_text().splitlines(), 1)
        if "// " in line
    }
    print(f"planted.c, {compiler} {linking}: {'as planted' if found == expected else found}")
    return found == expected


def main(folder: Path) -> bool:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    builds = [Build(program, compiler) for program in PROGRAMS for compiler in COMPILERS]
    programs = [build.executable() for build in builds]
    programs.append(Build("lua").executable(static=False))
    programs.append(Build("lz4", flags=("-O2", "-march=rv64gc_zba_zbb_zbs")).executable())
    results = [agrees(folder, program, "2") for program in programs]
    for linking in ("-static", "-pie"):
        system = folder / f"system{linking}"
        run(*COMPILERS["gcc"], "-O1", "-w", linking, SOURCES / "system.c", "-lm", "-o", system)
        results += [agrees(folder, system, ending) for ending in ("return", "abort", "constant")]
        results += [names_planted_findings(folder, compiler, linking) for compiler in COMPILERS]
    bare = [*BARE.split(), "-O2", "-w", "-nostartfiles", f"-T{HAZARDS}/bare.ld"]
    run(*bare, HAZARDS / "bare.c", HAZARDS / "control.c", "-o", folder / "bare")
    return all([*results, agrees(folder, folder / "bare", "", bits=32)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch)))
