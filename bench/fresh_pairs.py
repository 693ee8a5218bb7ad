#!/usr/bin/env python3
"""Writes fresh questions for `synth check --batch`: random C through gcc and through clang.

Each row pairs the two compilers' code for one function, or a corruption of it. Nothing
vouches for a verdict here; the benchmark and the oracles compare with SMT solvers.
"""

from __future__ import annotations

import argparse
import csv
import io
import random
import re
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass, fields, replace

from blocks import riscv
from reference import Unsupported, difference

EXTENSIONS = "im_zba_zbb_zbs_zicond"
FLAGS = ["-O2", "-S", "-fwrapv", "-fno-strict-aliasing", "-w", "-x", "c", "-", "-o", "-"]
PRELUDE = """
typedef unsigned long W; typedef long S;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef signed char s8; typedef short s16; typedef int s32;
#if __riscv_xlen == 64
typedef unsigned __int128 WW; typedef __int128 SS;
#else
typedef unsigned long long WW; typedef long long SS;
#endif
"""
NARROW = ["u8", "u16", "u32", "s8", "s16", "s32"]

Code = list[str]


@dataclass(frozen=True)
class Case:
    id: str
    kind: str
    isa: str
    before: str
    after: str
    live_out: str = "a0"


class Program:
    """A random function, free of undefined behaviour. Every expression has the type W."""

    def __init__(self, rng: random.Random, xlen: int) -> None:
        self.rng, self.xlen = rng, xlen
        self.names = ["a", "b", "c"]

    def constant(self) -> str:
        rng, bit = self.rng, 1 << self.rng.randrange(self.xlen)
        choices = [rng.randrange(-128, 128), rng.randrange(2048), bit, bit - 1, rng.getrandbits(32)]
        return f"{rng.choice(choices) % (1 << self.xlen)}ul"

    def count(self) -> int:
        return self.rng.randrange(1, self.xlen)

    def alu(self, x: str, y: str) -> str:
        rng, top = self.rng, self.xlen - 1
        forms = [
            *(f"{x} {op} {y}" for op in "++--&|^^"),
            f"{x} {rng.choice('+&|^')} {self.constant()}",
            f"{x} {rng.choice(['<<', '>>'])} {self.count()}",
            f"({x} << {rng.randint(1, 3)}) + {y}",
            f"(S){x} >> {self.count()}",
            f"{x} {rng.choice(['<<', '>>'])} ({y} & {top})",
            f"({rng.choice(NARROW)}){x}",
            f"(s32)((u32){x} {rng.choice('+-')} (u32){y})",
            f"~{x} {rng.choice('&|+')} {y}",
            f"-{x}",
            self.comparison(x, y),
        ]
        return rng.choice(forms)

    def comparison(self, x: str, y: str) -> str:
        rng = self.rng
        cast, other = rng.choice(["W", "W", "S", *NARROW]), rng.choice([y, y, self.constant()])
        return f"({cast}){x} {rng.choice(['<', '<=', '>', '==', '!='])} ({cast}){other}"

    def select(self, x: str, y: str) -> str:
        rng = self.rng
        z, cast = rng.choice(self.names), rng.choice(["W", "S", "s32", "u32"])
        chosen = f"-(W)({self.comparison(x, z)})"
        forms = [
            f"{y} & {chosen} | {rng.choice([z, self.constant()])} & ~{chosen}",
            f"({cast}){x} {rng.choice('<>')} ({cast}){y} ? ({cast}){x} : ({cast}){y}",
            f"(S){x} < 0 ? -{x} : {x}",
            f"{x} & -(W)({self.comparison(y, z)})",
            f"({self.comparison(x, y)}) {rng.choice('&|')} ({self.comparison(y, z)})",
        ]
        return rng.choice(forms)

    def bits(self, x: str, y: str) -> str:
        rng, n, w, field = self.rng, self.count(), self.xlen, self.constant()
        forms = [
            f"{x} << {n} | {x} >> {w - n}",
            f"{x} >> ({y} & {w - 1}) | {x} << (-{y} & {w - 1})",
            f"{x} >> {n} & {(1 << self.count()) - 1}ul",
            f"{x} & {field} | {y} << {n} & ~{field}",
            f"{x} {rng.choice(['|', '^', '& ~'])} (1ul << ({y} & {w - 1}))",
            f"{x} >> ({y} & {w - 1}) & 1",
            f"__builtin_bswap{rng.choice([16, 32])}({x})",
            f"__builtin_popcountl({x})",
            f"__builtin_{rng.choice(['clzl', 'ctzl'])}({x} | {1 << n}ul)",
            f"({x} & {y}) * 2 + ({x} ^ {y})",
            f"({x} | {y}) - ({x} & {y})",
        ]
        return rng.choice(forms)

    def times_constant(self, x: str, _: str) -> str:
        factor = self.rng.choice([self.rng.randrange(3, 300), self.rng.randrange(-9999, 9999)])
        return f"({self.rng.choice(['W', 'W', 's32', 'u16'])}){x} * {factor}"

    def times_variable(self, x: str, y: str) -> str:
        z, cast, w = self.rng.choice(self.names), self.rng.choice(NARROW), self.xlen
        forms = [
            f"{x} * {y}",
            f"{x} * {z} + {y} * {z}",
            f"({x} + {self.rng.randrange(9)}) * ({y} << {self.rng.randrange(5)})",
            f"({cast}){x} * ({cast}){y}",
            f"(WW){x} * {y} >> {w}",
            f"(SS)(S){x} * (S){y} >> {w}",
        ]
        return self.rng.choice(forms)

    def divide_constant(self, x: str, _: str) -> str:
        rng = self.rng
        divisor = rng.choice(
            [rng.randrange(2, 30), rng.randrange(2, 2000), 1 << rng.randint(1, 12)]
        )
        cast = rng.choice(["W", "S", "u32", "s32", *NARROW])
        sign = "-" if cast[0] in "sS" and rng.random() < 0.2 else ""
        return f"({cast}){x} {rng.choice('//%')} {sign}{divisor}"

    def expression(self, depth: int, special: Shape, share: float) -> str:
        if depth == 0:
            return self.rng.choice(self.names[-6:])
        x, y = (self.expression(d, special, share) for d in (depth - 1, self.rng.randrange(depth)))
        shape = special if self.rng.random() < share else Program.alu
        return f"(W)({shape(self, f'({x})', f'({y})')})"

    def place(self) -> str:
        cell = self.rng.choice([*NARROW, "W"])
        return f"(({cell} *){self.rng.choice('pq')})[{self.rng.randrange(4)}]"

    def body(self, recipe: Recipe) -> str:
        lines = []
        for step in range(self.rng.randint(*recipe.statements)):
            value = self.expression(recipe.depth, self.rng.choice(recipe.shapes), recipe.share)
            if self.rng.random() < recipe.accesses:
                lines.append(f"{self.place()} = {value};")
                value = f"{self.names[-1]} {self.rng.choice('+-^')} {self.place()}"
            elif step:
                value = f"{self.names[-1]} {self.rng.choice('+-^')} {value}"
            lines.append(f"W v{step} = {value};")
            self.names.append(f"v{step}")
        return " ".join([*lines, f"return {self.names[-1]};"])


Shape = Callable[[Program, str, str], str]


@dataclass(frozen=True)
class Recipe:
    shapes: list[Shape]
    share: float = 0.5
    statements: tuple[int, int] = (1, 2)
    depth: int = 2
    accesses: float = 0.0


MIXED: list[Shape] = [Program.select, Program.bits, Program.times_constant, Program.times_variable]
RECIPES = {
    "alu": Recipe([Program.alu], statements=(1, 3)),
    "select": Recipe([Program.select]),
    "bits": Recipe([Program.bits]),
    "memory": Recipe([Program.alu], statements=(2, 5), depth=1, accesses=0.8),
    "times-constant": Recipe([Program.times_constant]),
    "times-variable": Recipe([Program.times_variable]),
    "divide-constant": Recipe([Program.divide_constant], share=0.7, statements=(1, 1)),
    "long": Recipe(MIXED, share=0.15, statements=(8, 30), accesses=0.1),
}


def compile_all(compiler: list[str], source: str) -> dict[str, Code]:
    """The instructions of each function that is straight-line and leaves the stack alone."""
    text = subprocess.run(
        compiler + FLAGS, input=source, capture_output=True, text=True, check=True
    ).stdout
    functions = {}
    for name, body in re.findall(r"^(f\d+):(.*?)^\s*\.size", text, re.DOTALL | re.MULTILINE):
        lines = (" ".join(line.split("#")[0].split()) for line in body.splitlines())
        code = [re.sub(r", ?", ", ", line) for line in lines if line and line[0] != "."]
        if code[-1] == "ret" and not re.search(r"\bsp\b|\.L|%|call", " ".join(code)):
            functions[name] = code[:-1]
    return functions


def compiled(kind: str, xlen: int, count: int, rng: random.Random) -> Iterator[Case]:
    isa = f"rv{xlen}{EXTENSIONS}"
    abi = "-mabi=ilp32" if xlen == 32 else "-mabi=lp64"
    gcc_march = f"-march=rv{xlen}im_zba_zbb"  # gcc 12 lacks Zicond, and crashes on Zbs.
    # Optimising for size keeps gcc's divisions, which clang turns into multiplications.
    size = '__attribute__((optimize("Os", "wrapv")))' if kind == "divide-constant" else ""
    while count:
        bodies = (Program(rng, xlen).body(RECIPES[kind]) for _ in range(count + 5))
        source = PRELUDE + "\n".join(
            f"{size} W f{n}(W a, W b, W c, char *p, char *q) {{ {body} }}"
            for n, body in enumerate(bodies)
        )
        gcc = compile_all(["riscv64-linux-gnu-gcc", gcc_march, abi], source)
        clang = compile_all(["clang-19", f"--target=riscv{xlen}", f"-march={isa}", abi], source)
        for name, before in gcc.items():
            after = clang.get(name, before)
            if count and before != after and max(len(before), len(after)) <= 200:
                case = Case("", kind, isa, "; ".join(before), "; ".join(after))
                if is_modelled(case):
                    count -= 1
                    yield case


def is_modelled(case: Case) -> bool:
    try:
        difference(case.isa, case.before, case.after, case.live_out)
    except Unsupported:
        return False
    return True


def near_miss(code: Code, rng: random.Random) -> Code:
    """Drops, swaps or alters one instruction. That may well change nothing."""
    code = code.copy()
    at = rng.randrange(len(code))
    near = {"add": "or", "or": "xor", "xor": "add", "srai": "srli", "srli": "srai", "slt": "sltu"}
    near |= {"sltu": "slt", "addw": "add", "lb": "lbu", "lhu": "lh", "min": "minu", "mulh": "mulhu"}
    mnemonic, _, operands = code[at].partition(" ")
    if mnemonic in near:
        code[at] = f"{near[mnemonic]} {operands}"
    elif re.search(r", [1-9]\d*$", operands):
        code[at] = re.sub(r"\d+$", lambda number: str(int(number[0]) - 1), code[at])
    elif at and rng.random() < 0.5:
        code[at - 1], code[at] = code[at], code[at - 1]
    else:
        del code[at]
    return code


def corrupt(case: Case, rng: random.Random) -> Case:
    return replace(case, kind="corrupted", after="; ".join(near_miss(case.after.split("; "), rng)))


def needle(case: Case, rng: random.Random) -> Case:
    """Flips a bit of the result when a mixture of the arguments has one particular value."""
    steps = ["add s2, s2, a2", "xor s2, s2, a1", "sub s2, a1, s2", "sh3add s2, s2, s2"]
    steps += [f"rori s2, s2, {rng.randrange(1, 32)}", "srli s3, s2, 9; xor s2, s2, s3"]
    probe = ["mv s2, a0", *rng.sample(steps, rng.randint(1, 3))]
    probe += [f"li s3, {rng.getrandbits(31)}", "xor s2, s2, s3", "seqz s2, s2"]
    return replace(case, kind="needle", after="; ".join([*probe, case.after, "xor a0, a0, s2"]))


def edited(xlen: int, rng: random.Random) -> Case:
    """A block of 1,000 instructions, and a copy with one step in a hundred written another way."""
    dialect = riscv(f"rv{xlen}{EXTENSIONS}")
    return Case("", "thousand", dialect.isa, *dialect.pair(1000, 0.01, rng), dialect.live_out)


def generate(count: int, seed: int) -> Iterator[Case]:
    rng = random.Random(seed)
    for xlen in (32, 64):
        honest = [case for kind in RECIPES for case in compiled(kind, xlen, count, rng)]
        yield from honest
        yield from (corrupt(case, rng) for case in rng.sample(honest, count))
        yield from (needle(case, rng) for case in rng.sample(honest, count))
        yield from (edited(xlen, rng) for _ in range(max(1, count // 10)))


def table(count: int, seed: int) -> str:
    text = io.StringIO()
    out = csv.writer(text, lineterminator="\n")
    out.writerow(field.name for field in fields(Case))
    for number, case in enumerate(generate(count, seed), 1):
        out.writerow(astuple(replace(case, id=f"f{number}")))
    return text.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20, help="rows of each kind at each width")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    print(table(args.count, args.seed), end="")


if __name__ == "__main__":
    main()
