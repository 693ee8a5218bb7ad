"""Programs that are easy to optimize wrongly do under QEMU what they did, by every cost.

In `miscompiles`, NAME.c has its compiler flags on its first line, and is linked with NAME.main.c
if there is one. NAME.s and NAME.S are whole programs. In keep-NAME.s each line marked `# keep`
must stay, and no mnemonic may start with a word of a first line `# never: WORD...`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
from measure import Word, binary, run

CASES = Path(__file__).resolve().parent / "miscompiles"
GCC = "riscv64-linux-gnu-gcc"


def behaviour(assembly: Path, others: list[Word]) -> tuple[int, bytes]:
    program = assembly.with_suffix(".elf")
    run(GCC, "-w", "-static", assembly, *others, "-o", program)
    done = subprocess.run(["qemu-riscv64", program], capture_output=True, timeout=60, check=False)
    return done.returncode, done.stdout


def keeps_its_lines(before: Path, after: Path) -> bool:
    old, new = before.read_text().splitlines(), after.read_text().splitlines()
    banned = tuple(old[0].split()[2:]) if old[0].startswith("# never:") else ()
    kept = all(line in new for line in old if "# keep" in line)
    return kept and not any(line.strip().startswith(banned) for line in new)


def survives(case: Path, folder: Path) -> bool:
    suffix = ".S" if case.suffix == ".S" else ".s"
    before, after = folder / f"before{suffix}", folder / f"after{suffix}"
    others: list[Word] = ["-nostdlib"]
    if case.suffix == ".c":
        flags = case.read_text().splitlines()[0].split()[2:]
        others = [*flags, *CASES.glob(f"{case.stem}.main.c")]
        run(GCC, *flags, "-w", "-S", case, "-o", before)
    else:
        before.write_bytes(case.read_bytes())
    expected = None if case.name.startswith("keep-") else behaviour(before, others)
    for cost in ("time", "size", "memory"):
        run(binary(), "optimize", "--isa", "rv64gc", "--cost", cost, before, "-o", after)
        if not (
            behaviour(after, others) == expected if expected else keeps_its_lines(before, after)
        ):
            return False
    return True


if __name__ == "__main__":
    cases = sorted(case for case in CASES.glob("*.[csS]") if ".main" not in case.name)
    with tempfile.TemporaryDirectory() as scratch:
        wrong = [case.name for case in cases if not survives(case, Path(scratch))]
    print(f"{len(cases) - len(wrong)} of {len(cases)} programs survive", *wrong)
    sys.exit(bool(wrong) or not cases)
