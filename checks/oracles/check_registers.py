"""`synth profile` computes what QEMU computes, register by register.

A program runs pieces of code, each from many start states, and writes out every register, the
floating-point status and some memory after each. A piece is one floating-point, atomic or status
instruction, or a random run of all kinds with branches. Both the interpreter and the compiler run.
"""

import itertools
import json
import os
import random
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from check_qemu import word
from verdicts import synth

STATES = 150
RANDOM_PIECES = 100
SEED = int(os.environ.get("SEED", "1"))
# `s0` points to the memory, `sp` to the state, and `gp` and `tp` belong to the loop.
INTEGERS = [f"x{number}" for number in (1, 5, 6, 7, *range(9, 32))]
FLOATS = [f"f{number}" for number in range(32)]
MEMORY = [f"memory[{8 * number}]" for number in range(4)]
STATE = [*MEMORY, *INTEGERS, *FLOATS, "fcsr"]
MODES = ["dyn", "rne", "rtz", "rdn", "rup", "rmm"]
FORMATS = {"s": (8, 23), "d": (11, 52)}


def undescribed_forms(xlen: int) -> Iterator[str]:
    """The instructions that the description does not have."""
    for f in FORMATS:
        for op in ("fadd", "fsub", "fmul", "fdiv"):
            yield f"{op}.{f} {{f}}, {{f}}, {{f}}, {{mode}}"
        for op in ("fmadd", "fmsub", "fnmadd", "fnmsub"):
            yield f"{op}.{f} {{f}}, {{f}}, {{f}}, {{f}}, {{mode}}"
        for op in ("fmin", "fmax", "fsgnj", "fsgnjn", "fsgnjx"):
            yield f"{op}.{f} {{f}}, {{f}}, {{f}}"
        yield from (f"{op}.{f} {{r}}, {{f}}, {{f}}" for op in ("feq", "flt", "fle"))
        yield from (f"fsqrt.{f} {{f}}, {{f}}, {{mode}}", f"fclass.{f} {{r}}, {{f}}")
        for integer in ["w", "wu", "l", "lu"][: xlen // 16]:
            yield f"fcvt.{integer}.{f} {{r}}, {{f}}, {{mode}}"
            is_exact = f == "d" and "w" in integer
            yield f"fcvt.{f}.{integer} {{f}}, {{r}}" + ", {mode}" * (not is_exact)
    yield from ("fcvt.s.d {f}, {f}, {mode}", "fcvt.d.s {f}, {f}")
    for size, base in itertools.product("wd", ("s0", "sp")):
        yield from (f"f{op}{size} {{f}}, {{slot}}({base})" for op in "ls")
    for size in "wd"[: xlen // 32]:
        yield from (f"fmv.x.{size} {{r}}, {{f}}", f"fmv.{size}.x {{f}}, {{r}}")
        for op in ("swap", "add", "xor", "and", "or", "min", "max", "minu", "maxu"):
            yield f"amo{op}.{size} {{r}}, {{r}}, (s0)"
        yield f"lr.{size} {{r}}, (s0)" + f"; sc.{size} {{r}}, {{r}}, (s0)" * 2
    for op in ("csrrw", "csrrs", "csrrc"):
        yield from (f"{op} {{r}}, fflags, {{r}}", f"{op}i {{r}}, fflags, {{shamtw}}")
        yield f"{op} {{r}}, fcsr, {{r}}; frrm {{r}}; fsrmi {{r}}, 2"
    yield "fence"


def described_forms(machine: str) -> Iterator[str]:
    for instruction in json.loads(synth("isa", "check", "--json", machine))["instructions"]:
        syntax = instruction["syntax"]
        if "{near}" in syntax:
            yield syntax.replace("{near}", "1f") + "; xori {r}, {r}, {imm}; 1:"
        elif syntax.startswith("ctzw"):
            # QEMU 7.2 counts on into the high half of a register whose low half is 0.
            yield "zext.w t0, {r}; ctzw {r}, t0"
        elif not re.search(r"\{(far|symbol)\}|^jalr", syntax):
            yield syntax.replace("{offset}({rs1})", "{slot}(s0)")


def filled(rng: random.Random, form: str, xlen: int) -> str:
    def operand(hole: re.Match[str]) -> str:
        # The registers that short forms can name come up more often.
        registers = ["zero", *INTEGERS, *INTEGERS[4:11] * 6]
        numbers = {
            "imm": rng.choice([rng.randint(-2048, 2047), rng.randint(-32, 31), 0]),
            "upper": word(rng, 20),
            "value": word(rng, xlen),
            "shamt": rng.randrange(xlen),
            "shamtw": rng.randrange(32),
            "slot": 8 * rng.randrange(len(MEMORY)),
        }
        names = {"f": FLOATS + FLOATS[8:16] * 6, "mode": MODES}
        return str(numbers.get(hole[1], rng.choice(names.get(hole[1], registers))))

    return re.sub(r"\{(\w+)\}", operand, form)


def number(rng: random.Random, kind: str) -> int:
    """A number at or near an edge of its format, where rounding is hard."""
    exponent_bits, fraction_bits = FORMATS[kind]
    top, bias = 2**exponent_bits - 1, 2 ** (exponent_bits - 1) - 1
    edges = [0, 0, 1, top - 1, top, bias // 2, bias + 31, bias + 63, bias - 126, bias + 127]
    exponent = rng.choice([*edges, *[bias] * 6, bias - fraction_bits, rng.randint(0, top)])
    exponent = min(max(exponent + rng.choice([0, 0, -1, 1]), 0), top)
    ones = 2**fraction_bits - 1
    fraction = rng.choice([0, ones, word(rng, fraction_bits), rng.getrandbits(fraction_bits)])
    box = 0xFFFF_FFFF << 32 if kind == "s" else 0
    return box | (rng.getrandbits(1) << exponent_bits | exponent) << fraction_bits | fraction


def start_state(rng: random.Random, xlen: int) -> bytes:
    kind = rng.choice("sd")
    words = [word(rng, 64) for _ in MEMORY] + [word(rng, xlen) for _ in INTEGERS]
    words += [number(rng, kind) for _ in FLOATS]
    words.append(rng.choice([0, 1, rng.randrange(5) << 5, rng.randrange(5 << 5)]))
    return struct.pack(f"<{len(STATE)}Q", *words)


def program(pieces: list[str], xlen: int, states: Path) -> str:
    size, w = 8 * len(STATE), "d" if xlen == 64 else "w"

    def each(integer: str, floating: str) -> str:
        moves = [(integer, name) for name in INTEGERS] + [(floating, name) for name in FLOATS]
        return "\n".join(f"{op} {name}, {8 * STATE.index(name)}(sp)" for op, name in moves)

    table = "\n".join(f".word piece{position}" for position in range(len(pieces)))
    code = "\n".join(f"piece{at}: {piece}\nj done" for at, piece in enumerate(pieces))
    return f"""
        .globl _start
        _start: la tp, pieces
        next_piece: la t0, states; la t1, ends; la t2, states + {size * STATES}; mv sp, t1
        1: lw t3, 0(t0); sw t3, 0(t1); addi t0, t0, 4; addi t1, t1, 4; bne t0, t2, 1b
        next_state: lw t0, {size - 8}(sp); fscsr t0; mv s0, sp
        {each(f"l{w}", "fld")}
        lw gp, 0(tp); jr gp
        {code}
        done: {each(f"s{w}", "fsd")}
        frcsr t0; sw t0, {size - 8}(sp)
        addi sp, sp, {size}; la t0, ends + {size * STATES}; bne sp, t0, next_state
        li a0, 1; la a1, ends; li a2, {size * STATES}; li a7, 64; ecall
        addi tp, tp, 4; la t0, states; bne tp, t0, next_piece
        li a0, 0; li a7, 93; ecall
        .data
        .balign 8
        pieces: {table}
        states: .incbin "{states}"
        .bss
        .balign 8
        ends: .zero {size * STATES}
    """


def agrees(xlen: int, folder: Path) -> bool:
    rng, machine = random.Random(SEED), f"rv{xlen}gc_zba_zbb_zbs"
    forms = list(undescribed_forms(xlen))
    pieces = [
        filled(rng, form.replace("{mode}", mode), xlen)
        for form in forms
        for mode in (MODES if "{mode}" in form else ["", ""])
    ]
    forms += described_forms(machine)
    for _ in range(RANDOM_PIECES):
        pieces.append("; ".join(filled(rng, form, xlen) for form in rng.sample(forms, 12)))
    (folder / "states").write_bytes(b"".join(start_state(rng, xlen) for _ in range(STATES)))
    (folder / "p.s").write_text(program(pieces, xlen, folder / "states"))
    flags = [f"-march={machine}", f"-mabi={'lp64d' if xlen == 64 else 'ilp32d'}", "-mno-relax"]
    build = ["riscv64-linux-gnu-gcc", *flags, "-fno-pic", "-static", "-nostdlib", "p.s", "-o", "p"]
    subprocess.run(build, cwd=folder, check=True)

    def output(*command: str) -> bytes:
        return subprocess.run([*command, "p"], cwd=folder, check=True, capture_output=True).stdout

    expected, wrong = output(f"qemu-riscv{xlen}"), set()
    assert len(expected) == 8 * len(STATE) * STATES * len(pieces)
    for after in (2, 10**9):
        found = output(os.environ["SYNTH"], "profile", "--compile-after", str(after))
        words = zip(
            struct.iter_unpack("<Q", expected), struct.iter_unpack("<Q", found), strict=True
        )
        for position, ((right,), (ours,)) in enumerate(words if found != expected else []):
            piece, name = pieces[position // len(STATE) // STATES], STATE[position % len(STATE)]
            if right != ours and piece not in wrong:
                wrong.add(piece)
                print(f"  {piece}: {name} is {ours:#x}, and under QEMU {right:#x}")
    print(f"{machine}: {len(pieces)} pieces from {STATES} states each, {len(wrong)} wrong")
    return not wrong


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = [agrees(xlen, Path(scratch)) for xlen in (64, 32)]
    sys.exit(not all(results))
