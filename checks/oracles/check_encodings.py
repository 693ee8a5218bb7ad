"""RISC-V's encodings and short forms are those of llvm-mc, and its sizes those of the GNU assembler."""

import json
import random
import re
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from verdicts import synth

TRIALS_PER_FORM = 300
REGISTERS = ["zero", "ra", "sp", "t0", "s0", "s1", "a0", "a5", "a6", "t6"]

# The least and greatest value of each kind of immediate, and its step.
RANGES = {
    "imm": (-2048, 2047, 1),
    "offset": (-2048, 2047, 1),
    "upper": (0, 0xFFFFF, 1),
    "shamtw": (0, 31, 1),
    "near": (-4096, 4094, 2),
    "far": (-(2**20), 2**20 - 2, 2),
}

# Where only llvm-mc finds a short form, by reading the instruction as another. synth counts those
# that both assemblers take.
ONLY_LLVM = re.compile(r"add \w+, \w+, zero|addiw \w+, zero, .*|b(eq|ne) zero, .*")


def operand(rng: random.Random, name: str, xlen: int, chosen: list[str]) -> str:
    if name.startswith("r"):
        chosen.append(rng.choice(chosen if chosen and rng.random() < 0.4 else REGISTERS))
        return chosen[-1]
    least, most, step = RANGES.get(name, (0, xlen - 1, 1))
    small = rng.randint(-40, 70) * rng.choice([1, 1, 4, 8, 16]) * step
    value = rng.choice([least, most, 0, rng.randrange(least, most + 1, step), *[small] * 4])
    return str(value % (most + 1) if least == 0 else max(least, min(most, value)))


def lines(isa: str, xlen: int) -> list[str]:
    rng, machine = random.Random(xlen), json.loads(synth("isa", "check", isa, "--json"))
    forms = [row["syntax"] for row in machine["instructions"] + machine["only_in_programs"]]

    def fill(form: str) -> str:
        chosen: list[str] = []
        return re.sub(r"\{(\w+)\}", lambda hole: operand(rng, hole[1], xlen, chosen), form)

    encoded = [form for form in forms if not re.search(r"\{(symbol|value)\}", form)]
    return sorted({fill(form) for form in encoded for _ in range(TRIALS_PER_FORM)})


def by_synth(isa: str, code: list[str]) -> list[bytes]:
    rows = synth("isa", "encode", isa, "-", "--json", text="\n".join(code)).splitlines()
    return [bytes.fromhex(json.loads(row)["bytes"]) for row in rows]


def by_llvm(xlen: int, code: list[str]) -> list[bytes]:
    features = "-mattr=+m,+c,+zba,+zbb,+zbs,+zicond"
    command = ["llvm-mc-19", f"-triple=riscv{xlen}", features, "-show-encoding"]
    text = subprocess.check_output(command, input="\n".join(code), text=True)
    found = re.findall(r"encoding: \[(.*)\]", text)
    return [bytes(int(byte, 16) for byte in own.split(",")) for own in found]


def gnu_sizes(xlen: int, code: list[str]) -> list[int]:
    body = "".join(f"at{n}: {line}\n" for n, line in enumerate([*code, ""]))
    with tempfile.TemporaryDirectory() as folder:
        made = Path(folder, "code.o")
        assemble = ["riscv64-linux-gnu-as", f"-march=rv{xlen}gc_zba_zbb_zbs", "-o", str(made)]
        subprocess.run(assemble, input=body.encode(), check=True)
        symbols = subprocess.check_output(["riscv64-linux-gnu-nm", "-n", made], text=True)
    addresses = [int(own, 16) for own in re.findall(r"(\w+) t at\d+", symbols)]
    return [end - start for start, end in pairwise(addresses)]


def agrees(xlen: int) -> bool:
    isa = f"rv{xlen}gc_zba_zbb_zbs_zicond"
    code = [line for line in lines(isa, xlen) if not ONLY_LLVM.fullmatch(line)]
    ours = dict(zip(code, by_synth(isa, code), strict=True))
    theirs = zip(code, by_llvm(xlen, code), strict=True)
    wrong = [f"{line}: llvm-mc has {own.hex()}" for line, own in theirs if ours[line] != own]
    # The GNU assembler reads a number after a jump as an address, shortens `jalr` only as `jr` or
    # with one operand, and lacks Zicond in 2.40.
    plain = [line for line in code if not re.match(r"czero|jalr? |b(eq|ne|lt|ge)", line)]
    sizes = zip(plain, gnu_sizes(xlen, plain), strict=True)
    wrong += [f"{line}: as has {size} bytes" for line, size in sizes if len(ours[line]) != size]
    for line in wrong[:: max(1, len(wrong) // 20)]:
        print(f"  {line}")
    short = sum(len(own) == 2 for own in ours.values())
    print(f"{isa}: {len(code)} instructions, {short} of them short, {len(wrong)} wrong")
    return short > 0 and not wrong


if __name__ == "__main__":
    results = [agrees(32), agrees(64)]
    sys.exit(not all(results))
