"""Running sums on RISC-V: each loop must lose its multiplication, and do under QEMU what it did."""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

from verdicts import synth

# Each is f(count, factor, out), and returns what the multiple was left as.
LOOPS = {
    "textbook": """li t0, 0; li a3, 0; li a0, 10; li t1, 4
        .LA: bge t0, a0, .LB; mul a3, t0, t1; sd a3, 0(a2); addi a2, a2, 8; addi t0, t0, 1; j .LA
        .LB: mv a0, a3; ret""",
    "any_count": """li t0, 0; li a3, -7
        .LA: bge t0, a0, .LB; mul a3, t0, a1; sd a3, 0(a2); addi a2, a2, 8; addi t0, t0, 1; j .LA
        .LB: mv a0, a3; ret""",
    "guarded": """li t0, 0; li a3, 1; blez a0, .LB
        .LA: mul a3, t0, a1; sd a3, 0(a2); addi a2, a2, 8; addi t0, t0, 1; bne t0, a0, .LA
        .LB: mv a0, a3; ret""",
    "two_exits": """li t0, 0; li a3, 5; li t1, 11; li t2, 70
        .LA: addiw t0, t0, 2; bge t0, a0, .LB; mulw a3, t0, t1; bge a3, t2, .LB
        addi a3, a3, 1; sd a3, 0(a2); addi a2, a2, 8; j .LA
        .LB: mv a0, a3; ret""",
}
DRIVER = """
#include <stdio.h>
long f(long, long, long *);
int main(void) {
    long factors[] = {0, 3, -5, 0x4000000000000001};
    for (long count = -1; count < 12; count++)
        for (int n = 0; n < 4; n++) {
            long out[16] = {0};
            printf("%ld:", f(count, factors[n], out));
            for (int at = 0; at < 16; at++) printf(" %ld", out[at]);
            puts("");
        }
}
"""


def output(folder: Path, assembly: str) -> str:
    (folder / "f.s").write_text(assembly)
    build = ["riscv64-linux-gnu-gcc", "-static", "main.c", "f.s", "-o", "f"]
    subprocess.run(build, cwd=folder, check=True)
    return subprocess.check_output(["qemu-riscv64", "./f"], cwd=folder, text=True)


def is_reduced(folder: Path, name: str) -> bool:
    lines = [part.strip() for line in LOOPS[name].split("\n") for part in line.split(";")]
    body = "\n".join(lines).replace(": ", ":\n")
    before = f".text\n.globl f\n.type f, @function\nf:\n{body}\n.size f, .-f\n"
    after = synth("optimize", "--isa", "rv64im", "--trust-convention", "-", text=before)
    loop = itertools.dropwhile(lambda line: line != ".LA:", after.split("\n"))
    multiplies = any(line.startswith(("mul", "sll")) for line in loop)
    old, new = output(folder, before), output(folder, after)
    print(f"{name}: {'still multiplies' if multiplies else 'a running sum'}, alike: {old == new}")
    return old == new and not multiplies and (name != "textbook" or new.startswith("36:"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        (Path(temporary) / "main.c").write_text(DRIVER)
        results = [is_reduced(Path(temporary), name) for name in LOOPS]
    sys.exit(not all(results))
