"""RISC-V semantics agree with QEMU, and pseudo-instructions expand as the GNU assembler's do.

Each trial is one instruction, the values of four registers and a small buffer. A program runs
all trials under QEMU and writes out each end state. synth must then prove that, from the same
start state, the instruction is equivalent to code that sets the end state outright.
"""

import json
import random
import re
import struct
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from verdicts import Case, all_right, synth

TRIALS_PER_FORM = 40
REGISTERS = ["a3", "a4", "a5", "s1"]
BUFFER, BUFFER_BYTES = 0x40000, 16
TOOLS = "riscv64-linux-gnu-"

# The least XLEN, whether it needs B, the mnemonics and their operands.
PSEUDO = [
    (32, False, "nop", ""),
    (32, False, "mv not neg seqz snez sltz sgtz sext.b sext.h zext.b zext.h", "{rd}, {rs}"),
    (32, False, "sgt sgtu", "{rd}, {rs1}, {rs2}"),
    (32, False, "add and or xor slt sltu", "{rd}, {rs1}, {imm}"),
    (32, False, "sll srl sra", "{rd}, {rs1}, {shamt}"),
    (64, False, "negw sext.w zext.w", "{rd}, {rs}"),
    (64, False, "addw", "{rd}, {rs1}, {imm}"),
    (64, False, "sllw srlw sraw", "{rd}, {rs1}, {shamtw}"),
    (32, True, "ror bclr bset binv bext", "{rd}, {rs1}, {shamt}"),
    (64, True, "rorw", "{rd}, {rs1}, {shamtw}"),
]


@dataclass(frozen=True)
class State:
    registers: list[int]
    buffer: bytes


@dataclass(frozen=True)
class Trial:
    instruction: str
    start: State


@dataclass(frozen=True)
class Target:
    xlen: int
    has_b: bool

    @property
    def isa(self) -> str:
        return f"rv{self.xlen}im" + "_zba_zbb_zbs" * self.has_b

    def forms(self) -> list[str]:
        """The syntax of each instruction as synth lists it, and of each pseudo-instruction."""
        listed = json.loads(synth("isa", "check", "--json", self.isa))["instructions"]
        pseudo = [
            f"{mnemonic} {operands}"
            for xlen, needs_b, mnemonics, operands in PSEUDO
            if xlen <= self.xlen and needs_b <= self.has_b
            for mnemonic in mnemonics.split()
        ]
        constants = ["li {rd}, {value}"] * 25
        return [instruction["syntax"] for instruction in listed] + pseudo + constants


def word(rng: random.Random, bits: int) -> int:
    """A corner value, a run of ones, or anything."""
    power = 1 << rng.choice([0, 7, 11, 12, 15, 31, 32, bits - 1, rng.randrange(bits)])
    field = rng.getrandbits(rng.randint(1, bits)) << rng.randrange(bits)
    near = rng.randint(-1, 1)
    kinds = [0, -1, 1 << (bits - 1), power + near, near - power, power - (1 << rng.randrange(bits))]
    kinds += [field, ~field, rng.getrandbits(bits), rng.getrandbits(bits)]
    return rng.choice(kinds) % (1 << bits)


def trial(rng: random.Random, form: str, xlen: int) -> Trial:
    values = [word(rng, xlen) for _ in REGISTERS]
    operands: dict[str, object] = {
        name: rng.choice([*REGISTERS * 3, "zero"]) for name in ["rd", "rs", "rs1", "rs2"]
    }
    offset = word(rng, 12)
    offset -= (offset & 0x800) << 1
    operands |= {"imm": offset, "offset": offset, "upper": word(rng, 20)}
    operands |= {"shamt": word(rng, 6) % xlen, "shamtw": word(rng, 5)}
    operands["value"] = hex(word(rng, xlen))
    if "{value}" in form:
        # GNU as pads `li zero, 0x1000` with a second instruction; synth does not.
        operands["rd"] = rng.choice(REGISTERS)
    if form.startswith("ctzw"):
        # QEMU 7.2 counts on into the high half of a register whose low half is 0.
        values = [value if value % (1 << 32) else 0 for value in values]
    if "{offset}" in form:
        base = rng.randrange(len(REGISTERS))
        operands["rs1"] = REGISTERS[base]
        values[base] = BUFFER + rng.randint(0, BUFFER_BYTES - 8) - offset
    buffer = rng.randbytes(BUFFER_BYTES) if "{offset}" in form else b""
    return Trial(form.format(**operands), State(values, buffer))


def program(trials: list[Trial], xlen: int) -> str:
    """Each trial loads its record at `s2`, and stores its end state over it."""
    load, store, size = ("lw", "sw", 4) if xlen == 32 else ("ld", "sd", 8)
    cells = range(0, BUFFER_BYTES, size)
    slots = [(name, BUFFER_BYTES + n * size) for n, name in enumerate(REGISTERS)]
    lines = [".option norelax", ".globl _start", "_start:", "la s2, records", f"li s3, {BUFFER}"]
    data = []
    for n, each in enumerate(trials):
        lines += [f"{load} t0, {at}(s2); {store} t0, {at}(s3)" for at in cells]
        lines += [f"{load} {name}, {at}(s2)" for name, at in slots]
        lines += [f"trial_{n}: {each.instruction}", f"end_{n}:"]
        lines += [f"{store} {name}, {at}(s2)" for name, at in slots]
        lines += [f"{load} t0, {at}(s3); {store} t0, {at}(s2)" for at in cells]
        lines += [f"addi s2, s2, {BUFFER_BYTES + size * len(REGISTERS)}"]
        data += [".byte " + ",".join(map(str, each.start.buffer.ljust(BUFFER_BYTES, b"\0")))]
        data += [f".{size}byte " + ",".join(map(hex, each.start.registers))]
    lines += ["li a0, 1; la a1, records; sub a2, s2, a1; li a7, 64; ecall"]
    lines += ["li a0, 0; li a7, 93; ecall", '.section .buffer, "aw"', f".zero {BUFFER_BYTES}"]
    return "\n".join([*lines, ".data", "records:", *data, ""])


def build(target: Target, trials: list[Trial], folder: Path) -> Path:
    source, binary = folder / "trials.s", folder / "trials"
    source.write_text(program(trials, target.xlen))
    options = [f"-march={target.isa}", "-mabi=ilp32" if target.xlen == 32 else "-mabi=lp64"]
    options += ["-nostdlib", "-static", "-Wl,--build-id=none,-Ttext=0x100000"]
    options += [f"-Wl,--section-start=.buffer={BUFFER:#x}"]
    subprocess.run([f"{TOOLS}gcc", *options, source, "-o", binary], check=True)
    return binary


def end_states(binary: Path, xlen: int) -> Iterator[State]:
    cpu = f"rv{xlen},zba=true,zbb=true,zbs=true"
    output = subprocess.check_output([f"qemu-riscv{xlen}", "-cpu", cpu, str(binary)])
    layout = f"<{BUFFER_BYTES}s{len(REGISTERS)}{'I' if xlen == 32 else 'Q'}"
    for buffer, *registers in struct.iter_unpack(layout, output):
        yield State(registers, buffer)


def expansions(binary: Path) -> list[list[str]]:
    """The real instructions that the assembler made of each trial."""
    options = ["-d", "-M", "no-aliases", "--no-show-raw-insn", "--no-addresses"]
    listing = subprocess.check_output([f"{TOOLS}objdump", *options, str(binary)], text=True)
    blocks = re.findall(r"<trial_\d+>:\n((?:\t.*\n)+)", listing)
    return [[line.split("#")[0].strip() for line in block.splitlines()] for block in blocks]


def question(target: Target, each: Trial, end: State) -> Case:
    start = each.start
    known = [
        f"{name} == {value:#x}" for name, value in zip(REGISTERS, start.registers, strict=True)
    ]
    known += [f"mem[{BUFFER + at}] == {byte}" for at, byte in enumerate(start.buffer)]
    # Only what changed is set, so synth also has to agree on what did not.
    code = [
        f"li a3, {BUFFER + at}; li a4, {new}; sb a4, 0(a3)"
        for at, (old, new) in enumerate(zip(start.buffer, end.buffer, strict=False))
        if old != new
    ]
    code += [f"li {name}, {value:#x}" for name, value in zip(REGISTERS, end.registers, strict=True)]
    return Case(target.isa, each.instruction, "; ".join(code), assume=" && ".join(known))


def near_miss(rng: random.Random, target: Target, each: Trial, end: State) -> Case:
    """The question with one bit of the end state wrong."""
    registers, buffer = list(end.registers), bytearray(end.buffer)
    if each.start.buffer and rng.getrandbits(1):
        buffer[rng.randrange(BUFFER_BYTES)] ^= 1 << rng.randrange(8)
    else:
        registers[rng.randrange(len(REGISTERS))] ^= 1 << rng.randrange(target.xlen)
    return replace(question(target, each, State(registers, bytes(buffer))), expected="different")


def counting_machine(target: Target, folder: Path) -> str:
    """The machine with a register `steps`, to which every instruction adds 1."""
    text = synth("isa", "print", target.isa)
    text, count = re.subn(r'(?m)^(effect\s*= ")', r"\1steps = steps + 1; ", text)
    assert count == len(tomllib.loads(text)["instruction"])
    path = folder / "counting.toml"
    path.write_text(text + '\n[state.steps]\nkind = "register"\nwidth = 8\n')
    return str(path)


def check(target: Target, folder: Path) -> bool:
    rng = random.Random(target.isa)
    trials = [trial(rng, form, target.xlen) for form in target.forms() * TRIALS_PER_FORM]
    binary = build(target, trials, folder)
    runs = list(zip(trials, end_states(binary, target.xlen), strict=True))
    meanings = [question(target, *run) for run in runs]
    meanings += [near_miss(rng, target, *run) for run in rng.sample(runs, len(runs) // 8)]

    isa = counting_machine(target, folder)
    expanded = zip(trials, expansions(binary), strict=True)
    lengths = [Case(isa, each.instruction, "; ".join(real)) for each, real in expanded]
    for case in rng.sample(lengths, len(lengths) // 8):
        lengths.append(replace(case, after=f"{case.after}; nop", expected="different"))
    agrees = all_right(f"{target.isa} against QEMU", meanings)
    return all_right(f"{target.isa} against GNU as", lengths) and agrees


def main() -> bool:
    print("Zicond is left out, since QEMU 7.2 lacks it; check_vectors.py covers it.")
    print("So is ctzw with only high bits set, which QEMU 7.2 gets wrong; a Rust test covers it.")
    targets = [Target(xlen, has_b) for xlen in (32, 64) for has_b in (False, True)]
    with tempfile.TemporaryDirectory() as folder:
        results = [check(target, Path(folder)) for target in targets]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
