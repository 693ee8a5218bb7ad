#!/usr/bin/env python3
"""CPU time of one run, against preparing, the shards and the merge: shards.py [OPTION...]"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from measure import binary, heading, row, timed

DEFAULT = "--max-length 4 --no-constants --without sar,or,push,pop"
SHARDS = 16


def cpu_seconds(*arguments: str) -> float:
    """Of one command, on one thread."""
    usage = timed(binary(), *arguments, "--isa", "risc", "--jobs", "1")
    if usage.status:
        sys.exit(usage.said.decode())
    return usage.cpu


def main(options: list[str]) -> None:
    binary()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        single = cpu_seconds(*options, "-o", "single.csv")
        prepare = cpu_seconds(*options, "--prepare", "--state", "shared.db")
        shard = [*options, "--prepared", "shared.db", "--shard"]
        shards = [cpu_seconds(*shard, f"{k}/{SHARDS}", "-o", str(k)) for k in range(SHARDS)]
        merge = cpu_seconds("merge", *map(str, range(SHARDS)), "-o", "merged.csv")
        if Path("single.csv").read_bytes() != Path("merged.csv").read_bytes():
            sys.exit("the tables differ")
        shared = Path("shared.db").stat().st_size / 1e6
    total = prepare + sum(shards) + merge
    heading("One run", "Prepare", "Shards", "Slowest", "Merge", "Ratio", "Shared MB", left=0)
    times = (f"{seconds:.1f}" for seconds in (single, prepare, sum(shards), max(shards), merge))
    row(*times, f"{total / single:.2f}", f"{shared:.0f}")


if __name__ == "__main__":
    main(sys.argv[1:] or DEFAULT.split())
