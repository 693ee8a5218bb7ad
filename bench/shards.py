#!/usr/bin/env python3
"""CPU time of one run, against preparing, the shards and the merge: shards.py [OPTION...]"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SYNTH = str(Path(os.environ.get("SYNTH", ROOT / "target/release/synth")).resolve())
DEFAULT = "--max-length 4 --no-constants --without sar,or,push,pop"
SHARDS = 16


def cpu_seconds(folder: str, *arguments: str) -> float:
    """Of one command, on one thread."""
    before = os.times()
    command = [SYNTH, *arguments, "--isa", "risc", "--jobs", "1"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def main(options: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        single = cpu_seconds(folder, *options, "-o", "single.csv")
        prepare = cpu_seconds(folder, *options, "--prepare", "--state", "shared.db")
        shard = [*options, "--prepared", "shared.db", "--shard"]
        shards = [cpu_seconds(folder, *shard, f"{k}/{SHARDS}", "-o", str(k)) for k in range(SHARDS)]
        merge = cpu_seconds(folder, "merge", *map(str, range(SHARDS)), "-o", "merged.csv")
        if Path(folder, "single.csv").read_bytes() != Path(folder, "merged.csv").read_bytes():
            sys.exit("the tables differ")
        shared = Path(folder, "shared.db").stat().st_size / 1e6
    total = prepare + sum(shards) + merge
    print("| One run | Prepare | Shards | Least, most | Merge | Total | Ratio | Shared MB |")
    print("| ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
    print(
        f"| {single:.1f} | {prepare:.1f} | {sum(shards):.1f} | {min(shards):.1f}, {max(shards):.1f} "
        f"| {merge:.1f} | {total:.1f} | {total / single:.2f} | {shared:.0f} |"
    )


if __name__ == "__main__":
    main(sys.argv[1:] or DEFAULT.split())
