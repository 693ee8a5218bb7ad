"""On a real Slurm, with a task killed on the way, shards give the bytes of a single run.

There are more shards than one array may have. A job that keeps dying is not requeued for ever.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from verdicts import synth

ROOT = Path(__file__).resolve().parents[2]
SYNTH = os.environ["SYNTH"]
OPTIONS = ["--max-length", "2", "--only", "add,sub,shl,shr,and,or,xor"]
SHARDS = 3
PATIENCE = 300
# How often a job runs if synth always ends by this signal.
DEATHS = {"SEGV": 1, "KILL": 2}


def output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def until(what: str, is_done: Callable[[], bool], pause: float) -> None:
    deadline = time.monotonic() + PATIENCE
    while not is_done():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}:\n{output('squeue')}")
        time.sleep(pause)


def kill_at_work(state: Path) -> bool:
    """Kills the process that keeps `state`, once it has saved a rule there."""
    log = Path(f"{state}-wal")
    if not log.exists() or b"; " not in log.read_bytes():
        return False
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if bytes(state) in (process / "cmdline").read_bytes().split(b"\0"):
                os.kill(int(process.name), signal.SIGKILL)
                return True
        except OSError:
            continue
    return False


def is_drained() -> bool:
    """Also cuts short the two minutes for which Slurm holds a requeued job."""
    jobs = [line.split() for line in output("squeue", "-h", "-r", "-o", "%i %r").splitlines()]
    for job, reason, *_ in jobs:
        if reason == "BeginTime":
            subprocess.run(["scontrol", "update", f"JobId={job}", "StartTime=now"], check=False)
    return not jobs


def on_slurm(folder: Path) -> None:
    """Runs under with-slurm."""
    script = str(ROOT / "examples/slurm/learn.sh")
    output("env", f"SYNTH={SYNTH}", script, str(SHARDS), str(folder), "risc", *OPTIONS)
    until("shard 1 to start", lambda: kill_at_work(folder / "1.db"), 0.005)
    until("the merge", is_drained, 0.5)
    for name in DEATHS:
        dying = folder / f"{name}.sh"
        dying.write_text(f'#!/bin/sh\necho "ran with $SLURM_MEM_PER_NODE MB"\nkill -{name} $$\n')
        dying.chmod(0o755)
        output("env", f"SYNTH={dying}", "MEMORY=100M", script, "1", str(folder / name), "risc")
    until("the jobs that die", is_drained, 0.5)


def read_logs(folder: Path) -> str:
    return "".join(log.read_text() for log in sorted(folder.glob("*.log")))


def check_slurm(scratch: Path, expected: bytes) -> bool:
    folder = scratch / "on a cluster"
    root = [] if os.geteuid() == 0 else ["sudo", f"SYNTH={SYNTH}"]
    inner = [sys.executable, __file__, str(folder)]
    subprocess.run([*root, ROOT / "checks/oracles/with-slurm", *inner], cwd=scratch, check=True)
    logs = read_logs(folder)
    table = folder / "rules.csv"
    requeued = logs.count("Cut short with status 137")
    is_same = table.exists() and table.read_bytes() == expected
    print(f"Slurm: {requeued} task killed and requeued; the same bytes: {is_same}")
    if not (is_same and requeued == 1):
        print(logs)
    runs = {name: read_logs(folder / name).count("ran with 100 MB") for name in DEATHS}
    print(f"Slurm: runs of a job that always dies: {runs}")
    return is_same and requeued == 1 and runs == DEATHS


if __name__ == "__main__":
    if len(sys.argv) > 1:
        on_slurm(Path(sys.argv[1]))
        sys.exit()
    with tempfile.TemporaryDirectory() as temporary:
        single = Path(temporary, "single.csv")
        synth("--isa", "risc", *OPTIONS, "-o", str(single))
        sys.exit(not check_slurm(Path(temporary), single.read_bytes()))
