"""Whole programs give the same output and exit status under `synth profile` as under QEMU."""

import csv
import itertools
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from check_programs import BARE, HAZARDS

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
from measure import run
from programs import COMPILERS, PROGRAMS, Build

SYSROOT = "/usr/riscv64-linux-gnu"
SOURCES = Path(__file__).resolve().parent / "programs"


def outcome(folder: Path, *command: str | Path) -> tuple[int, bytes]:
    """The exit status as a shell gives it, and the output to descriptors 1 and 3."""
    environment = {**os.environ, "GREETING": "hello"}
    terminal = os.openpty()
    shell = ["bash", "-c", f"trap '' HUP; exec \"$@\" 3>&1 4<{os.ttyname(terminal[1])}", "bash"]
    done = subprocess.run(
        [*shell, *command],
        cwd=folder,
        env=environment,
        input=b"a line\n",
        capture_output=True,
        check=False,
    )
    for end in terminal:
        os.close(end)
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


def with_sysroot(tree: Path, is_on_host: bool, *command: str | Path) -> object:
    """Runs on a fresh `tree`, which has a sysroot. Gives the outcome, and the files afterwards."""
    shutil.rmtree(tree, ignore_errors=True)
    host, shadow = tree / "host", Path(f"{tree}/sysroot{tree}/host")
    host.mkdir(parents=True)
    for side, text in [(shadow, "shadow"), *[(host, "host")] * is_on_host]:
        (side / "folder").mkdir(parents=True)
        (side / "file").write_text(text)
        (side / "link").symlink_to(text)
    ended = outcome(tree, *command)
    files = {path: path.lstat() for path in tree.rglob("*")}
    return ended, {path: (s.st_mode, s.st_size, s.st_mtime == 1) for path, s in files.items()}


def sysroot_agrees(folder: Path) -> bool:
    """Each call reaches the sysroot's file or the host's, whichever it does under QEMU."""
    source, program, tree = SOURCES / "sysroot.c", folder / "sysroot", folder / "tree"
    run(*COMPILERS["gcc"], "-w", "-static", source, "-o", program)
    calls = re.findall(r'CASE\("(\w+)"', source.read_text())
    cases = list(itertools.product(calls, ("file", "folder", "link"), (False, True)))
    emulators = (["qemu-riscv64", "-L"], [os.environ["SYNTH"], "profile", "--sysroot"])
    different = []
    for call, name, is_on_host in cases:
        rest = (tree / "sysroot", program, call, tree / "host" / name, tree / "host/new")
        expected, found = (with_sysroot(tree, is_on_host, *start, *rest) for start in emulators)
        if found != expected:
            different.append((call, name, is_on_host))
    print(f"sysroot.c, {len(cases)} cases: {different or 'same'}")
    return bool(cases) and not different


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
    results.append(sysroot_agrees(folder))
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
