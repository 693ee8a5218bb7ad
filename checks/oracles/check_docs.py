"""The manual's slow commands, and those that need outside tools, do what it says."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

if __name__ == "__main__":
    command = "cargo test --quiet --locked --workspace --test cli -- --ignored docs::"
    done = subprocess.run(command.split(), cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    print(done.stdout.strip())
    sys.exit("ok. 1 passed" not in done.stdout)
