#!/usr/bin/env python3
"""Fetches zlib, lz4, bzip2, Lua and SQLite, and builds them for RISC-V, each with a small driver.

A driver prints checksums. Its one argument scales its work, and is 2 if left out. Everything is
kept under the target folder, or under SYNTH_PROGRAMS.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from measure import ROOT, TARGET, run

CACHE = Path(os.environ.get("SYNTH_PROGRAMS", TARGET / "programs")).resolve()
DRIVERS = ROOT / "bench" / "drivers"
COMPILERS = {"gcc": ["riscv64-linux-gnu-gcc"], "clang": ["clang-19", "--target=riscv64-linux-gnu"]}

# The crates that carry the C sources, and each program's folder and files in them.
CRATES = {
    "libz-sys": "1.1.33",
    "lz4-sys": "1.11.1",
    "bzip2-sys": "0.1.13",
    "lua-src": "551.1.1",
    "libsqlite3-sys": "0.41.0",
}
PROGRAMS = {
    "zlib": ("libz-sys/src/zlib", "*"),
    "lz4": ("lz4-sys/liblz4/lib", "*"),
    "bzip2": ("bzip2-sys/bzip2-1.0.8", "blocksort bzlib *compress *table huffman"),
    "lua": ("lua-src/lua-5.4.9", "*"),
}
# SQLite takes minutes to compile, so it is used only where it is named.
SOURCES = {**PROGRAMS, "sqlite": ("libsqlite3-sys/sqlite3", "sqlite3")}
DEFINES = ["-DZ_HAVE_UNISTD_H", "-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION"]


def source_folder(program: str) -> Path:
    """Fetches the sources, if they are not there."""
    folder = CACHE / "sources" / SOURCES[program][0]
    if not folder.exists():
        package = CACHE / "fetch"
        package.mkdir(parents=True, exist_ok=True)
        pins = "".join(f'{crate} = "={version}"\n' for crate, version in CRATES.items())
        head = '[workspace]\n[package]\nname = "fetch"\n[lib]\npath = "lib.rs"\n[dependencies]\n'
        (package / "Cargo.toml").write_text(head + pins)
        run("cargo", "vendor", "--respect-source-config", "vendor", cwd=package)
        (CACHE / "sources").mkdir(exist_ok=True)
        for crate in CRATES:
            if not (CACHE / "sources" / crate).exists():
                (package / "vendor" / crate).rename(CACHE / "sources" / crate)
    return folder


@dataclass(frozen=True)
class Build:
    """One program through one compiler."""

    program: str
    compiler: str = "gcc"
    flags: tuple[str, ...] = ("-O2",)

    @property
    def folder(self) -> Path:
        return CACHE / "".join([self.program, "-", self.compiler, *self.flags]).replace("=", "-")

    def assembly(self) -> list[Path]:
        """The program's own code as the compiler writes it, without the driver."""
        sources = source_folder(self.program)
        stems = SOURCES[self.program][1].split()
        files = sorted({file for stem in stems for file in sources.glob(f"{stem}.c")})
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(lambda file: self.compile(file, f"{file.stem}.s"), files))

    def compile(self, file: Path, name: str) -> Path:
        """Compiles a C file, unless that has been done."""
        output = self.folder / name
        if not output.exists() or output.stat().st_mtime < file.stat().st_mtime:
            output.parent.mkdir(parents=True, exist_ok=True)
            partial = output.with_suffix(f".{os.getpid()}.tmp")
            options = ["-S", "-w", *DEFINES, "-I", str(source_folder(self.program))]
            run(*COMPILERS[self.compiler], *self.flags, *options, file, "-o", partial)
            partial.rename(output)
        return output

    def link(self, assembly: Sequence[Path], output: Path, static: bool = True) -> Path:
        """Assembles and links the driver and `assembly`, in that order."""
        driver = self.compile(DRIVERS / f"{self.program}.c", "driver/main.s")
        machine = [flag for flag in self.flags if flag.startswith("-march")]
        options = [*machine, *["-static"] * static, "-lm"]
        partial = output.with_suffix(f".{os.getpid()}.tmp")
        run(*COMPILERS[self.compiler], driver, *assembly, *options, "-o", partial)
        return partial.rename(output)

    def executable(self, static: bool = True) -> Path:
        """The program as it was compiled."""
        output = self.folder / (self.program if static else f"{self.program}-dynamic")
        return output if output.exists() else self.link(self.assembly(), output, static)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=PROGRAMS, help=", ".join(SOURCES))
    parser.add_argument("--compiler", choices=COMPILERS, default="gcc")
    parser.add_argument("--flags", default="-O2", help="as in --flags='-Os -g'")
    options = parser.parse_args()
    for program in options.programs:
        print(Build(program, options.compiler, tuple(options.flags.split())).executable())


if __name__ == "__main__":
    main()
